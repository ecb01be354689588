"""ONNX Runtime's OrtValue, over NumPy's arrays. Its memory is always the host's."""

import math
import operator
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any, Self

import numpy as np

from . import _native
from ._absent import AbsentMember
from ._arrays import Array, Packed, from_dense
from ._devices import OrtMemoryInfo, OrtMemoryInfoDeviceType, find_device
from ._errors import Misuse
from ._model import ContainerInfo, ValueInfo
from ._providers import get_device

# By ONNX's number: the type's name, and the bits of an element.
ELEMENT_TYPES = {
    1: ("float32", 32),
    2: ("uint8", 8),
    3: ("int8", 8),
    4: ("uint16", 16),
    5: ("int16", 16),
    6: ("int32", 32),
    7: ("int64", 64),
    8: ("string", 0),
    9: ("bool", 8),
    10: ("float16", 16),
    11: ("float64", 64),
    12: ("uint32", 32),
    13: ("uint64", 64),
    16: ("bfloat16", 16),
    17: ("float8e4m3fn", 8),
    18: ("float8e4m3fnuz", 8),
    19: ("float8e5m2", 8),
    20: ("float8e5m2fnuz", 8),
    21: ("uint4", 4),
    22: ("int4", 4),
}
NUMBERS = {name: number for number, (name, _) in ELEMENT_TYPES.items()}
BITS = dict(ELEMENT_TYPES.values())
DTYPES = {name: np.dtype(name) for name, number in NUMBERS.items() if number < 16 and BITS[name]}
NAMES = {dtype: name for name, dtype in DTYPES.items()}
ONNX_NAMES = {"float32": "float", "float64": "double"}

# DLPack's codes for the types that NumPy lacks.
DLPACK_TYPES = {
    4: "bfloat16",
    10: "float8e4m3fn",
    11: "float8e4m3fnuz",
    12: "float8e5m2",
    13: "float8e5m2fnuz",
}
DLPACK_UNSIGNED, DLPACK_CPU = 1, (1, 0)


def tensor_text(data_type: str) -> str:
    return f"tensor({ONNX_NAMES.get(data_type, data_type)})"


def type_text(info: ValueInfo | ContainerInfo) -> str:
    """As ONNX writes it, but with no `optional` around it."""
    text = tensor_text(info.data_type)
    if isinstance(info, ValueInfo):
        return text
    if info.key_type:
        text = f"map({info.key_type},{text})"
    return f"seq({text})" if info.kind.endswith("sequence") else text


def element_name(element_type: Any) -> str:
    """From ONNX's number, or from whatever makes a dtype. Strings have no memory to share."""
    if isinstance(element_type, int | np.integer):
        name = ELEMENT_TYPES.get(int(element_type), ("",))[0]
    else:
        dtype = np.dtype(element_type)
        name = NAMES.get(dtype) or dtype.name.replace("_", "")  # as in ml_dtypes' float8_e5m2
    if not BITS.get(name):
        raise Misuse(f"{element_type!r} is not a type of number that a tensor can hold")
    return name


def checked_shape(shape: Sequence[int]) -> tuple[int, ...]:
    sizes = tuple(map(operator.index, shape))
    if sizes and min(sizes) < 0:
        raise Misuse(f"the shape {list(sizes)} has a negative size")
    return sizes


def byte_size(data_type: str, shape: tuple[int, ...]) -> int:
    return (math.prod(shape) * BITS[data_type] + 7) // 8


def array_at(address: int, dtype: np.dtype[Any], shape: tuple[int, ...], owner: object) -> Array:
    """Memory as a writable array, which keeps `owner` alive."""
    if 0 in shape:
        return np.empty(shape, dtype)
    interface = {"data": (address, False), "shape": shape, "typestr": dtype.str, "version": 3}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=owner))


def dense(array: object) -> Array:
    """The array itself if the engine can read it in place, and else a copy."""
    if not isinstance(array, np.ndarray):
        raise Misuse(f"found a {type(array).__name__}, expected a NumPy array")
    if array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative:
        return np.asarray(array)
    return np.array(array, array.dtype.newbyteorder("="), order="C")


def check_device(device_type: str) -> None:
    if find_device(device_type)[0] != OrtMemoryInfoDeviceType.CPU and get_device() == "CPU":
        raise Misuse(f"weftnn found no {device_type!r} device on this machine")


class DlpackSource:
    """Hands NumPy a producer's tensor or a capsule, with any type that NumPy lacks as integers."""

    def __init__(self, source: Any) -> None:
        self.source, self.data_type, self.is_versioned = source, "", False

    def __dlpack_device__(self) -> tuple[int, int]:
        return DLPACK_CPU  # NumPy checks the capsule's own.

    def __dlpack__(self, **options: Any) -> Any:
        is_producer = hasattr(self.source, "__dlpack__")
        capsule = self.source.__dlpack__(**options) if is_producer else self.source
        self.is_versioned = is_producer and "max_version" in options
        self.data_type = DLPACK_TYPES.get(_native.dlpack_code(capsule), "")
        if self.data_type:
            _native.set_dlpack_code(capsule, DLPACK_UNSIGNED)
        return capsule


class OrtValue:
    """A tensor, or a sequence, map or empty optional that a run gave. Its static methods make one.

    `_fed` is what a run is given for it: an array, a Packed for a type that NumPy lacks, a list, a
    dict or None."""

    __slots__ = ("__weakref__", "_data_type", "_fed", "_text")
    _fed: Any
    _data_type: str
    _text: str | None  # the type of one that is no tensor

    def __init__(self, ortvalue: "OrtValue", numpy_obj: object = None) -> None:
        other = expect_value(ortvalue, "the argument")
        self._fed, self._data_type, self._text = other._fed, other._data_type, other._text

    @classmethod
    def _of(cls, fed: object, data_type: str, text: str | None = None) -> Self:
        value = object.__new__(cls)
        value._fed, value._data_type, value._text = fed, data_type, text
        return value

    @classmethod
    def _over(cls, memory: Array, data_type: str, shape: tuple[int, ...]) -> Self:
        """`memory` is dense, and at least large enough."""
        data = memory.reshape(-1).view(np.uint8)[: byte_size(data_type, shape)]
        if data_type in DTYPES:
            return cls._of(data.view(DTYPES[data_type]).reshape(shape), data_type)
        return cls._of(Packed(data_type, shape, data), data_type)

    @classmethod
    def _at(
        cls, address: int, data_type: str, shape: tuple[int, ...], owner: object = None
    ) -> Self:
        if address <= 0 and 0 not in shape:
            raise Misuse(f"the address of a tensor that has elements is {address}")
        if address % max(BITS[data_type] // 8, 1) and 0 not in shape:
            raise Misuse(f"the address {address:#x} is not aligned for {data_type}")
        if data_type in DTYPES:
            return cls._of(array_at(address, DTYPES[data_type], shape, owner), data_type)
        memory = array_at(address, DTYPES["uint8"], (byte_size(data_type, shape),), owner)
        return cls._over(memory, data_type, shape)

    @classmethod
    def _from_output(cls, output: Any, info: ValueInfo | ContainerInfo) -> Self:
        if isinstance(output, np.ndarray):
            return cls._of(output, info.data_type)
        if not isinstance(output, tuple):
            return cls._of(output, info.data_type, type_text(info))
        data, data_type, shape = output
        if data_type == "string":
            return cls._of(from_dense(*output), data_type)
        return cls._over(np.frombuffer(data, np.uint8), data_type, shape)

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: Array, /, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> Self:
        """Shares the array's memory, if that is contiguous."""
        check_device(device_type)
        array = dense(numpy_obj)
        if array.dtype.kind in "OSUT":
            return cls._of(array, "string")
        data_type = element_name(array.dtype)
        if data_type in DTYPES:
            return cls._of(array.view(), data_type)
        if BITS[data_type] < 8:
            raise Misuse(f"an array of {data_type} has a byte for each element, expected half")
        return cls._over(array, data_type, array.shape)

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(cls, data: Array, /, onnx_element_type: int) -> Self:
        """Reads the array's bytes as that type. A 4-bit type takes the first half of them."""
        array, data_type = dense(data), element_name(onnx_element_type)
        size = max(BITS[data_type] // 8, 1)
        if array.itemsize != size or array.dtype.hasobject:
            raise Misuse(f"the array is of {array.dtype}, expected {size} bytes for {data_type}")
        return cls._over(array, data_type, array.shape)

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: Any,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
        memory_info: OrtMemoryInfo | None = None,
    ) -> Self:
        """A tensor of zeros."""
        check_device(device_type)
        data_type, sizes = element_name(element_type), checked_shape(shape)
        return cls._over(np.zeros(byte_size(data_type, sizes), np.uint8), data_type, sizes)

    @classmethod
    def from_dlpack(cls, data: object, is_bool_tensor: bool = False, /) -> Self:
        """Shares the memory of a contiguous tensor on the host, or of its capsule."""
        source = DlpackSource(data)
        array = np.from_dlpack(source)
        if not array.flags.c_contiguous:
            raise Misuse("the DLPack tensor is not contiguous")
        data_type = "bool" if is_bool_tensor else source.data_type or element_name(array.dtype)
        if array.itemsize * 8 != BITS[data_type]:
            raise Misuse(f"the DLPack tensor is of {array.dtype}, expected {data_type}")
        if source.is_versioned:
            return cls._over(array, data_type, array.shape)
        # NumPy takes memory for read-only unless the capsule is of a version that can tell.
        return cls._at(array.ctypes.data, data_type, array.shape, array)

    def _tensor(self) -> Array | Packed:
        if self._text is not None:
            found = self._text if self.has_value() else "nothing"
            raise Misuse(f"the OrtValue holds {found}, expected a tensor")
        return self._fed

    def _memory(self) -> Array:
        tensor = self._tensor()
        if self._data_type == "string":
            raise Misuse("a tensor of strings has no memory to share")
        return tensor.data if isinstance(tensor, Packed) else tensor

    def numpy(self) -> Array:
        """It shares the value's memory, but for 4-bit types. 8-bit floats are given as uint8."""
        tensor = self._tensor()
        if not isinstance(tensor, Packed):
            return tensor.view()
        data_type = "uint8" if BITS[tensor.data_type] == 8 else tensor.data_type
        return from_dense(tensor.data, data_type, tensor.shape)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.numpy(), dtype) if copy else np.asarray(self.numpy(), dtype)

    def __dlpack__(self, **options: Any) -> Any:
        memory = self._memory()
        if self._data_type in DTYPES:
            return memory.__dlpack__(**options)
        codes = [code for code, name in DLPACK_TYPES.items() if name == self._data_type]
        if not codes:
            raise Misuse(f"DLPack cannot pass {self._data_type}")
        integers = memory.view(f"uint{BITS[self._data_type]}").reshape(self.shape())
        capsule = integers.__dlpack__(**options)
        _native.set_dlpack_code(capsule, codes[0])
        return capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return DLPACK_CPU

    def to_dlpack(self) -> Any:
        return self.__dlpack__()

    def update_inplace(self, data: "Array | OrtValue") -> None:
        """Copies in as many elements as the value has, of its type or as their bits."""
        if not isinstance(data, np.ndarray | OrtValue):
            raise Misuse(f"found a {type(data).__name__}, expected a NumPy array or an OrtValue")
        source = data if isinstance(data, OrtValue) else OrtValue.ortvalue_from_numpy(data)
        memory, new = self._memory(), source._memory()
        is_bits = self._data_type not in DTYPES and source._data_type.startswith("uint")
        if new.nbytes != memory.nbytes or not (source._data_type == self._data_type or is_bits):
            raise Misuse(f"cannot update {self!r} with {source!r}")
        if not memory.flags.writeable:
            raise Misuse("cannot update an OrtValue over a read-only array")
        memory.reshape(-1).view(np.uint8)[:] = new.reshape(-1).view(np.uint8)

    def shape(self) -> list[int]:
        return list(self._tensor().shape)

    def data_type(self) -> str:
        return self._text or tensor_text(self._data_type)

    def element_type(self) -> int:
        """ONNX's number for it."""
        return NUMBERS[self._data_type]

    def data_ptr(self) -> int:
        return self._memory().ctypes.data

    def tensor_size_in_bytes(self) -> int:
        return self._memory().nbytes

    def device_name(self) -> str:
        return "cpu"

    def has_value(self) -> bool:
        return self._fed is not None

    def is_tensor(self) -> bool:
        return self._text is None

    def is_tensor_sequence(self) -> bool:
        return self.data_type().startswith("seq(tensor")

    def is_sparse_tensor(self) -> bool:
        return False

    as_sparse_tensor = AbsentMember("SparseTensor")
    ort_value_from_sparse_tensor = AbsentMember("SparseTensor")

    def _get_c_value(self) -> Self:
        """ONNX Runtime wraps an inner object, which its clients reach for."""
        return self

    _ortvalue = property(_get_c_value)

    def __repr__(self) -> str:
        return f"OrtValue({self.data_type()}{self.shape() if self.is_tensor() else ''})"


class OrtValueVector(list[OrtValue]):
    def push_back(self, value: object, is_bool_tensor: bool = False) -> None:
        """Takes an OrtValue or a DLPack capsule."""
        is_value = isinstance(value, OrtValue)
        self.append(value if is_value else OrtValue.from_dlpack(value, is_bool_tensor))  # type: ignore[arg-type]

    def reserve(self, count: int) -> None:
        """Has no effect."""

    def element_type_at(self, index: int) -> int:
        return self[index].element_type()

    def dlpack_at(self, index: int) -> Any:
        return self[index].to_dlpack()

    def to_dlpacks(self, to_tensor: Any) -> list[Any]:
        capsules = [value.to_dlpack() for value in self]
        return capsules if to_tensor is None else list(map(to_tensor, capsules))


def expect_value(value: object, what: str) -> OrtValue:
    if not isinstance(value, OrtValue):
        raise Misuse(f"{what} is a {type(value).__name__}, expected an OrtValue")
    return value


def copy_tensors(src: Sequence[OrtValue], dst: Sequence[OrtValue], stream: object = None) -> None:
    if len(src) != len(dst):
        raise Misuse(f"cannot copy {len(src)} tensors to {len(dst)}")
    for source, destination in zip(src, dst, strict=True):
        expect_value(destination, "a destination").update_inplace(source)
