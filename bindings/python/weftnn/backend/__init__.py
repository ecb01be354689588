"""ONNX's back-end interface, as ONNX Runtime offers it. It needs the onnx package."""

from .backend import is_compatible, prepare, run, supports_device

__all__ = ["is_compatible", "prepare", "run", "supports_device"]
