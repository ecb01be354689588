"""A neural-network inference engine, with ONNX Runtime's interface and the WebNN API."""

from typing import TYPE_CHECKING

from . import _absent
from ._binding import IOBinding
from ._builder import Dim, MLGraphBuilder, MLOperand
from ._context import MLContext, MLGraph, MLTensor, create_context
from ._devices import (
    OrtAllocatorType,
    OrtArenaCfg,
    OrtDevice,
    OrtDeviceMemoryType,
    OrtDeviceVendorId,
    OrtEpDevice,
    OrtHardwareDevice,
    OrtHardwareDeviceType,
    OrtMemoryInfo,
    OrtMemoryInfoDeviceType,
    OrtMemType,
    get_ep_devices,
)
from ._environment import (
    accept_and_ignore,
    get_build_info,
    get_version_string,
    has_collective_ops,
    print_debug_info,
)
from ._errors import (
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
from ._model import ContainerInfo, Model, State, ValueInfo, load
from ._native import memory_in_use, set_memory_limit, set_seed
from ._network import Descriptor, Network, convert, infer_shapes, load_network
from ._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    OrtExecutionProviderDevicePolicy,
    RunOptions,
    SessionOptions,
)
from ._providers import get_all_providers, get_available_providers, get_device
from ._quantization import OutputError, QuantizationReport, WeightInfo
from ._session import InferenceSession, ModelMetadata, NodeArg
from ._values import OrtValue, copy_tensors

__version__ = version = get_version_string()
package_name, cuda_version = __name__, ""

SessionIOBinding = IOBinding
disable_telemetry_events = enable_telemetry_events = preload_dlls = accept_and_ignore
set_default_logger_severity = set_default_logger_verbosity = accept_and_ignore
set_default_logger_callback = set_global_thread_pool_sizes = accept_and_ignore
create_and_register_allocator = create_and_register_allocator_v2 = accept_and_ignore

if not TYPE_CHECKING:  # A type checker would accept any name.
    __getattr__ = _absent.refuse_attribute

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
    "IOBinding",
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
    "OrtAllocatorType",
    "OrtArenaCfg",
    "OrtDevice",
    "OrtDeviceMemoryType",
    "OrtDeviceVendorId",
    "OrtEpDevice",
    "OrtExecutionProviderDevicePolicy",
    "OrtHardwareDevice",
    "OrtHardwareDeviceType",
    "OrtMemType",
    "OrtMemoryInfo",
    "OrtMemoryInfoDeviceType",
    "OrtValue",
    "OutOfMemoryError",
    "OutputError",
    "QuantizationReport",
    "RunOptions",
    "SessionIOBinding",
    "SessionOptions",
    "State",
    "ValueInfo",
    "WeightInfo",
    "convert",
    "copy_tensors",
    "create_and_register_allocator",
    "create_and_register_allocator_v2",
    "create_context",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_build_info",
    "get_device",
    "get_ep_devices",
    "get_version_string",
    "has_collective_ops",
    "infer_shapes",
    "load",
    "load_network",
    "memory_in_use",
    "preload_dlls",
    "print_debug_info",
    "set_default_logger_callback",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_global_thread_pool_sizes",
    "set_memory_limit",
    "set_seed",
]

# It imports the names above.
from . import capi as capi  # noqa: E402
