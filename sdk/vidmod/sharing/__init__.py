"""Sharing banks without their media."""
