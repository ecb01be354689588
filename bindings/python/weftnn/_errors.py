"""The engine's failures. Each is also the built-in exception that Python would raise."""


class Error(Exception):
    """The base of every failure that the engine reports."""


class InvalidArgument(Error, TypeError, ValueError):
    """An argument has the wrong type, shape or value. It is WebNN's TypeError."""


class Misuse(InvalidArgument, RuntimeError):
    """The same of an OrtValue, an IOBinding or options, where ONNX Runtime has a RuntimeError."""


class InvalidStateError(Error, RuntimeError):
    """The object is destroyed, lost, or not ready for this call."""


class NotSupportedError(Error, NotImplementedError):
    """The request is valid, but not implemented or not available here."""


class OperationError(Error, RuntimeError):
    """The operating system or a driver failed."""


class InvalidGraph(Error):
    """A model that a session cannot load."""


class UnsupportedModel(NotSupportedError, InvalidGraph):
    """ONNX Runtime calls a model with an operator that it does not know invalid."""


class DataError(InvalidGraph, ValueError):
    """A file's content is malformed."""


class FaultyModel(DataError, InvalidArgument):
    """ONNX Runtime has InvalidProtobuf, InvalidGraph or InvalidArgument for a fault in a model, by
    which of its checks meets it first. A session's error is all three."""


class NotFoundError(Error, FileNotFoundError):
    """A file is missing or cannot be opened."""


class OutOfMemoryError(Error, MemoryError):
    """An allocation failed, or would pass the limit."""


class AbortError(Error, RuntimeError):
    """The run or the load was cancelled."""


# Indexed by weft_status.
BY_STATUS = (
    None,
    InvalidArgument,
    InvalidStateError,
    NotSupportedError,
    OperationError,
    DataError,
    NotFoundError,
    OutOfMemoryError,
    AbortError,
)
