"""Another of ONNX Runtime's names for its inner module."""

from .. import _absent
from .onnxruntime_pybind11_state import *  # noqa: F403

__getattr__ = _absent.refuse_attribute
