"""WebNN's contexts, tensors and graphs. Calls block where the specification has promises."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypeVar, get_args

from . import _native
from ._arrays import Array, DataType, from_dense, to_array, to_dense, type_name
from ._errors import InvalidArgument
from ._model import Model, ValueInfo
from ._table import support_limits

PowerPreference: TypeAlias = Literal["default", "high-performance", "low-power"]
T = TypeVar("T")


def expect(value: object, kind: type[T], what: str) -> T:
    if isinstance(value, kind):
        return value
    raise InvalidArgument(f"{what} is a {type(value).__name__}, expected an {kind.__name__}")


def constant_parts(data: object, data_type: DataType | None) -> tuple[str, tuple[int, ...], Array]:
    name = None if data_type is None else type_name(data_type)
    array = to_array(data, name, "the constant")
    name = name or array.dtype.name
    return name, *to_dense(array, name, "the constant")


class MLTensor:
    """Memory on a context's device, from `MLContext.create_tensor`."""

    def __init__(self, handle: object) -> None:
        self._handle = handle
        description = _native.describe_tensor(handle)
        self.data_type, self.shape, self.readable, self.writable, self.constant = description

    def destroy(self) -> None:
        _native.destroy_tensor(self._handle)


class MLGraph:
    """A compiled graph, from `MLGraphBuilder.build`."""

    def __init__(self, handle: object) -> None:
        self._handle = handle
        self._model: Model | None = Model(_native.graph_model(handle))
        self.inputs = self._model.inputs
        # The model gives the uint8 result of a logical operator as a bool.
        self.outputs = [
            ValueInfo(name, "uint8" if data_type == "bool" else data_type, shape)
            for name, data_type, shape, *_ in self._model.outputs
        ]

    def run(self, inputs: Mapping[str, Any]) -> dict[str, Array]:
        """Runs on arrays in place, with no tensors. Any number of threads may do so at once."""
        handle = _native.graph_model(self._handle)  # It fails once the graph is destroyed.
        outputs = (self._model or Model(handle)).run(inputs)
        return {name: x.view("uint8") if x.dtype == bool else x for name, x in outputs.items()}

    def compute_shapes(self, inputs: Mapping[str, Sequence[int]]) -> dict[str, tuple[int, ...]]:
        """The outputs' shapes, given those of the inputs that have a dynamic dimension."""
        outputs = [(info.name, ()) for info in self.outputs]
        return dict(_native.compute_shapes(self._handle, inputs.items(), outputs))

    def destroy(self) -> None:
        _native.destroy_graph(self._handle)
        self._model = None


class MLContext:
    """A device to build and run graphs on, from `create_context`."""

    def __init__(self, handle: object) -> None:
        self._handle = handle
        self.device, self.accelerated, _ = _native.describe_context(handle)

    @property
    def lost(self) -> str | None:
        """None while the context is usable, and afterwards the reason."""
        return _native.describe_context(self._handle)[2]

    def op_support_limits(self) -> dict[str, Any]:
        return support_limits()

    def create_tensor(
        self,
        data_type: DataType,
        shape: Sequence[int],
        *,
        readable: bool = False,
        writable: bool = False,
    ) -> MLTensor:
        name = type_name(data_type)
        return MLTensor(_native.create_tensor(self._handle, name, shape, readable, writable))

    def create_constant_tensor(self, data: Any, data_type: DataType | None = None) -> MLTensor:
        parts = constant_parts(data, data_type)
        return MLTensor(_native.create_constant_tensor(self._handle, *parts))

    def write_tensor(self, tensor: MLTensor, data: Any) -> None:
        """Copies in an array of the tensor's type, which is flat or has its shape, or its bytes."""
        expect(tensor, MLTensor, "the tensor")
        if not isinstance(data, bytes | bytearray):
            shape, data = to_dense(data, tensor.data_type, "the data")
            if len(shape) > 1 and shape != tensor.shape:
                raise InvalidArgument(f"the data has shape {shape}, expected {tensor.shape}")
        _native.write_tensor(self._handle, tensor._handle, data)

    def read_tensor(self, tensor: MLTensor) -> Array:
        data = _native.read_tensor(self._handle, expect(tensor, MLTensor, "the tensor")._handle)
        return from_dense(data, tensor.data_type, tensor.shape)

    def dispatch(
        self, graph: MLGraph, inputs: Mapping[str, MLTensor], outputs: Mapping[str, MLTensor]
    ) -> None:
        named_inputs, named_outputs = (
            [(name, expect(x, MLTensor, repr(name))._handle) for name, x in dict(group).items()]
            for group in (inputs, outputs)
        )
        handle = expect(graph, MLGraph, "the graph")._handle
        _native.dispatch(self._handle, handle, named_inputs, named_outputs)

    def destroy(self) -> None:
        """Destroys the context's graphs and tensors too, and stops a dispatch in progress."""
        _native.destroy_context(self._handle)


def create_context(
    *,
    power_preference: PowerPreference = "default",
    accelerated: bool = True,
    device: str | None = None,
    threads: int = 0,
    reference: bool = False,
    allow_tf32: bool = False,
    plain_sums: bool = False,
) -> MLContext:
    """WebNN's `ml.createContext`. With no `device`, the first two options choose one."""
    preferences = get_args(PowerPreference)
    if power_preference not in preferences:
        expected = ", ".join(preferences)
        raise InvalidArgument(f"power_preference is {power_preference!r}, expected {expected}")
    power = preferences.index(power_preference)
    handle = _native.create_context(
        power, accelerated, device, threads, reference, allow_tf32, plain_sums
    )
    return MLContext(handle)
