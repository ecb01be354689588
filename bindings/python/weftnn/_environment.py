"""ONNX Runtime's functions that concern the whole process."""

import platform

from . import _native
from ._providers import get_available_providers

ONNXRUNTIME_VERSION = "1.32.0+weftnn"


def get_version_string() -> str:
    """The stand-in for ONNX Runtime is these same files, in a package of that name."""
    return ONNXRUNTIME_VERSION if __package__ == "onnxruntime" else _native.VERSION


def get_build_info() -> str:
    return f"weftnn {_native.VERSION}, in place of ONNX Runtime {ONNXRUNTIME_VERSION}"


def print_debug_info() -> None:
    print(get_build_info())
    print(f"Python {platform.python_version()} on {platform.platform()}")
    print("Providers:", ", ".join(get_available_providers()))


def has_collective_ops() -> bool:
    return False


def accept_and_ignore(*arguments: object, **options: object) -> None:
    """Has no effect: weftnn has no log and no telemetry, finds drivers by itself, and manages its
    own memory and threads."""
