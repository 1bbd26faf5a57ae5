"""The genotype matrix, and what is computed from markers alone."""
