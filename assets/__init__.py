"""Dagster's view of the steps. No computation belongs here."""
