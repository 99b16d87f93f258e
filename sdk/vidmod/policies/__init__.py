"""Policies: setting them, keeping their features up to date, and trying them out."""
