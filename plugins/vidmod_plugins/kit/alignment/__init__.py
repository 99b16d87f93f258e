"""What matchers share: similarity maps, runs through them, and calibrated scores."""
