"""REML and BLUP, for trials and genomic models alike. Arrays only."""
