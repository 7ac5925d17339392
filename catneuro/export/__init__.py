"""Networks as ONNX files, without torch."""
