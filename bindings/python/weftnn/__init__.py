"""A neural-network inference engine, with ONNX Runtime's interface and the WebNN API."""

from weftnn._builder import Dim, MLGraphBuilder, MLOperand
from weftnn._context import MLContext, MLGraph, MLTensor, create_context
from weftnn._errors import (
    AbortError,
    DataError,
    Error,
    InvalidArgument,
    InvalidStateError,
    NotFoundError,
    NotSupportedError,
    OperationError,
    OutOfMemoryError,
)
from weftnn._model import ContainerInfo, Model, State, ValueInfo, load
from weftnn._native import memory_in_use, set_memory_limit
from weftnn._network import Descriptor, Network, convert, infer_shapes, load_network
from weftnn._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
)
from weftnn._providers import get_all_providers, get_available_providers, get_device
from weftnn._session import (
    InferenceSession,
    ModelMetadata,
    NodeArg,
    accept_and_ignore,
    get_version_string,
)

__version__ = get_version_string()

disable_telemetry_events = enable_telemetry_events = preload_dlls = accept_and_ignore
set_default_logger_severity = set_default_logger_verbosity = accept_and_ignore

__all__ = [
    "AbortError",
    "ContainerInfo",
    "DataError",
    "Descriptor",
    "Dim",
    "Error",
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "InferenceSession",
    "InvalidArgument",
    "InvalidStateError",
    "MLContext",
    "MLGraph",
    "MLGraphBuilder",
    "MLOperand",
    "MLTensor",
    "Model",
    "ModelMetadata",
    "Network",
    "NodeArg",
    "NotFoundError",
    "NotSupportedError",
    "OperationError",
    "OutOfMemoryError",
    "RunOptions",
    "SessionOptions",
    "State",
    "ValueInfo",
    "convert",
    "create_context",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "get_version_string",
    "infer_shapes",
    "load",
    "load_network",
    "memory_in_use",
    "preload_dlls",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_memory_limit",
]
