"""The paths from which ONNX Runtime's clients import its exceptions."""
