"""Building networks as ONNX graphs and running them without torch."""
