"""weftnn's exceptions under ONNX Runtime's names."""

from weftnn import _errors

Fail = _errors.Error
InvalidArgument = _errors.InvalidArgument
InvalidGraph = InvalidProtobuf = _errors.DataError
NoSuchFile = _errors.NotFoundError
NotImplemented = _errors.NotSupportedError
RuntimeException = EPFail = _errors.OperationError
