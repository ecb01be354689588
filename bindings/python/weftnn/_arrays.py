"""From whatever a caller passes to the engine's dense data, and back.

NumPy has no 4-bit types, so their elements are given and returned as int8 or uint8. bfloat16 is the
dtype that the ml_dtypes package adds. Strings are returned as arrays of Python objects.
"""

import math
import numbers
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, NoReturn, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._errors import InvalidArgument, Misuse, NotSupportedError

Array: TypeAlias = NDArray[Any]
DataType: TypeAlias = DTypeLike  # or a name that NumPy lacks, such as "int4"
Part: TypeAlias = tuple[str, tuple[int, ...], Array | list[str]]  # a type, a shape and elements
NIBBLE_TYPES = {"int4": "int8", "uint4": "uint8"}
DEFAULT_TYPES = {"f": "float32", "i": "int32"}  # by NumPy's kind


class Packed(NamedTuple):
    """A tensor as the engine stores it, which needs no dtype."""

    data_type: str
    shape: tuple[int, ...]
    data: Array


def type_name(data_type: DataType) -> str:
    return data_type if isinstance(data_type, str) else np.dtype(data_type).name


def native_dtype(data_type: str) -> np.dtype[Any] | None:
    """NumPy's own dtype with the same bytes, if there is one."""
    return None if data_type in (*NIBBLE_TYPES, "bfloat16", "string") else np.dtype(data_type)


def element_dtype(data_type: str) -> np.dtype[Any]:
    if data_type != "bfloat16":
        try:
            return np.dtype(NIBBLE_TYPES.get(data_type, data_type))
        except TypeError:
            raise InvalidArgument(f"{data_type!r} is not a data type") from None
    try:
        import ml_dtypes
    except ImportError:
        raise NotSupportedError("bfloat16 arrays need the ml_dtypes package") from None
    return np.dtype(ml_dtypes.bfloat16)


def check_range(array: Array, data_type: str, what: str) -> None:
    """Refuses integers that a cast to an integer type would change."""
    if data_type in NIBBLE_TYPES:
        low, high = (-8, 7) if data_type == "int4" else (0, 15)
    elif element_dtype(data_type).kind in "iu":
        low, high = np.iinfo(data_type).min, np.iinfo(data_type).max
    else:
        return
    if array.size and (int(array.min()) < low or int(array.max()) > high):
        raise InvalidArgument(f"{what} has values outside {data_type}'s {low} to {high}")


def to_array(value: object, data_type: str | None, what: str) -> Array:
    """An array keeps its type. Python's own numbers, which have none, take `data_type`."""
    if not isinstance(value, np.ndarray) and hasattr(value, "__dlpack__"):
        return np.from_dlpack(value)  # type: ignore[arg-type, unused-ignore]
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise InvalidArgument(f"{what} is not an array: {error}") from None
    if isinstance(value, np.generic) or not isinstance(value, int | float | list | tuple):
        return array
    data_type = data_type or DEFAULT_TYPES.get(array.dtype.kind)
    if data_type is None:
        return array
    dtype = element_dtype(data_type)
    if array.dtype == dtype and data_type not in NIBBLE_TYPES:
        return array
    if array.size and array.dtype.kind not in ("biu" if dtype.kind in "biu" else "biuf"):
        # NumPy guesses float64 or object for a list with an integer past int64.
        found, array = array.dtype.name, np.array(value, object)
        if not all(isinstance(item, numbers.Integral) for item in array.flat):
            raise InvalidArgument(f"{what} holds {found} values, expected {data_type}")
    check_range(array, data_type, what)
    return array.astype(dtype)


def pack_nibbles(array: Array, data_type: str, what: str) -> Array:
    check_range(array, data_type, what)
    nibbles = np.zeros(array.size + array.size % 2, np.uint8)
    nibbles[: array.size] = array.ravel() & 15
    return nibbles[0::2] | nibbles[1::2] << 4


def to_dense(value: object, data_type: str, what: str) -> tuple[tuple[int, ...], Array]:
    """The value's shape and bytes. They are copied only if the engine cannot read them in place."""
    array, dtype = to_array(value, data_type, what), element_dtype(data_type)
    if array.dtype != dtype and array.dtype.name != dtype.name:
        found = type(value).__name__ if array.dtype == object else array.dtype.name
        raise InvalidArgument(f"{what} has type {found}, expected {data_type}")
    if data_type in NIBBLE_TYPES:
        return array.shape, pack_nibbles(array, data_type, what)
    return array.shape, np.require(array, dtype, ["C", "ALIGNED"]).reshape(-1).view(np.uint8)


def to_strings(value: object, what: str) -> tuple[tuple[int, ...], list[str]]:
    """Bytes are read as UTF-8. As in ONNX Runtime, any other object in an array of objects, such as
    the NaN that pandas has for a missing string, counts as its `str`."""
    typed = isinstance(value, np.ndarray | np.generic) or hasattr(value, "__array__")
    array = np.asarray(value) if typed else np.array(value, object)
    if array.dtype.kind not in "OSUT":
        raise InvalidArgument(f"{what} has type {array.dtype.name}, expected string")
    items = array.ravel().tolist()
    if set(map(type, items)) <= {str}:
        return array.shape, items
    for item in () if typed else items:
        if not isinstance(item, str | bytes):
            raise InvalidArgument(f"{what} holds a {type(item).__name__}, expected strings")
    return array.shape, [item.decode() if isinstance(item, bytes) else str(item) for item in items]


def to_part(value: object, data_type: str, what: str) -> Part:
    value = getattr(value, "_fed", value)  # what an OrtValue holds
    if isinstance(value, Packed):
        if value.data_type != data_type:
            raise InvalidArgument(f"{what} has type {value.data_type}, expected {data_type}")
        return value
    if data_type == "string":
        return (data_type, *to_strings(value, what))
    return (data_type, *to_dense(value, data_type, what))


def to_parts(value: object, info: tuple[Any, ...]) -> list[Part] | None:
    """The arrays of a C `weft_value`, for the input with this ValueInfo or ContainerInfo."""
    name, data_type = info[:2]
    kind, optional, key_type = info[3:] or ("tensor", False, "")
    what = f"input '{name}'"
    value = getattr(value, "_fed", value)
    if value is None and optional:
        return None
    if kind == "tensor":
        return [to_part(value, data_type, what)]
    if kind == "sequence" and isinstance(value, list | tuple):
        return [to_part(item, data_type, f"item {k} of {what}") for k, item in enumerate(value)]
    if kind == "map" and isinstance(value, Mapping):
        keys = to_part(list(value), key_type, f"the list of keys of {what}")
        return [keys, to_part(list(value.values()), data_type, f"the list of values of {what}")]
    expected = "dict" if kind == "map" else "list"
    raise InvalidArgument(f"{what} is a {type(value).__name__}, expected a {expected}")


def empty_strings(shape: tuple[int, ...]) -> Array:
    return np.empty(shape, object)


def from_dense(data: Any, data_type: str, shape: tuple[int, ...]) -> Array:
    """`data` is a tuple of strings, or else a buffer."""
    if isinstance(data, tuple):
        return np.fromiter(data, object, len(data)).reshape(shape)
    if data_type not in NIBBLE_TYPES:
        return np.ndarray(shape, element_dtype(data_type), data)
    pairs: Array = np.frombuffer(data, element_dtype(data_type))
    return (np.stack([pairs << 4, pairs], axis=1).ravel()[: math.prod(shape)] >> 4).reshape(shape)


def refuse_name(
    kind: str, name: object, names: Iterable[str], error: type[Exception] = InvalidArgument
) -> NoReturn:
    listed = ", ".join(names) or "none"
    raise error(f"the model has no {kind} {name!r}; it has {listed}") from None


def refuse_target(name: str, data_type: str, shape: tuple[int, ...], target: Part) -> NoReturn:
    raise Misuse(
        f"output {name!r} is {data_type}{list(shape)}, but is bound to {target[0]}{list(target[1])}"
    )
