"""Policies: setting them, keeping their features up to date, and judging libraries by them."""
