"""Cells: a learned code for each part of a frame, which edits leave alone and movement changes."""
