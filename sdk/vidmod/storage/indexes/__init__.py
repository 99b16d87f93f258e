"""Keeping a store's indexes equal to its catalog, and reaching them from any process."""
