"""Changing what a store holds: adding items, bank settings, reindexing and health."""
