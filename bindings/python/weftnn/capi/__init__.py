"""The inner modules from which ONNX Runtime's clients import.

A program may have put this package's parent in `sys.modules` under another name. The folders below
it therefore import only `from ..` itself, which loads no module a second time.
"""

from . import _pybind_state, onnxruntime_inference_collection, onnxruntime_pybind11_state

__all__ = ["_pybind_state", "onnxruntime_inference_collection", "onnxruntime_pybind11_state"]
