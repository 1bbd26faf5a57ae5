"""Genomic prediction models behind one fit and predict protocol."""
