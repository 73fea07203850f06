"""Rendering: planned segments become watts, through the ONNX generators and their scalers."""
