"""Breeding programmes with known true values, for the demo, tests and benchmarks."""
