"""Another of ONNX Runtime's names for its inner module."""

from .onnxruntime_pybind11_state import *  # noqa: F403
