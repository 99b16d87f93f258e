"""What trainers share besides the loop: held-out parts, whitening and synthetic uploads."""
