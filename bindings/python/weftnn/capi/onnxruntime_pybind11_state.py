"""All of the package's names, with its exceptions under those that ONNX Runtime gives them."""

from .. import *  # noqa: F403
from .. import _absent, _errors, _values

__getattr__ = _absent.refuse_attribute

OrtValueVector = _values.OrtValueVector

Fail = _errors.Error
InvalidGraph = _errors.InvalidGraph
InvalidProtobuf = _errors.DataError
NoSuchFile = NotFound = _errors.NotFoundError
NotImplemented = _errors.NotSupportedError
RuntimeException = EPFail = EngineError = DeviceReset = _errors.OperationError
NoModel = ModelLoaded = ModelRequiresCompilation = _errors.InvalidStateError
ModelLoadCanceled = _errors.AbortError
