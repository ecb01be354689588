"""The one part of ONNX Runtime's tools for transformers that its clients need at run time."""
