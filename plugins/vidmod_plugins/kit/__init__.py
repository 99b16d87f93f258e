"""Code for any plugin: devices, models, weights, alignment, and edits to train on."""
