"""Decisions: recording, explaining and verifying them."""
