"""One function an asset: load, compute, check, store."""
