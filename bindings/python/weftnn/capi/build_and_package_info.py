"""What clients read to tell ONNX Runtime's packages apart."""

from .. import __version__, package_name

__all__ = ["__version__", "package_name"]
