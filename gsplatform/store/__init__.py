"""The record: immutable versions, snapshots, the journal, and the warehouse built from them."""
