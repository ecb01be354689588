"""WebNN's graph builder and its operands."""

import inspect
import numbers
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _native
from ._arrays import DataType, check_range, type_name
from ._context import MLContext, MLGraph, MLTensor, constant_parts, expect
from ._errors import InvalidArgument
from ._network import Network
from ._table import OPERATORS, Kind, Operator, Parameter, make_argument, plain_number

if TYPE_CHECKING:
    from ._operators import Operators
else:
    Operators = object  # The methods are added below, from the operator table.

SIZE_INFERRED = -(2**63)  # WEFT_SIZE_INFERRED


@dataclass(frozen=True, repr=False)
class Dim:
    """A dynamic size, from `MLGraphBuilder.dim` or an operand's shape."""

    name: str = field(compare=False)
    _builder: "MLGraphBuilder"
    _token: int

    def __repr__(self) -> str:
        return f"Dim({self.name!r})"


def binary(name: str, reflected: bool = False) -> Callable[["MLOperand", Any], "MLOperand"]:
    def method(self: "MLOperand", other: Any) -> "MLOperand":
        if not isinstance(other, MLOperand):
            other = self._constant_like(other)
        return getattr(self._builder, name)(*((other, self) if reflected else (self, other)))

    return method


def unary(name: str) -> Callable[["MLOperand"], "MLOperand"]:
    return lambda self: getattr(self._builder, name)(self)


class MLOperand:
    """A value in a builder's graph. `==` compares identity; the builder has `equal`."""

    __array_ufunc__ = None  # So that `array + operand` comes here.

    def __init__(self, builder: "MLGraphBuilder", number: int) -> None:
        self._builder, self._id = builder, number
        _, self.data_type, sizes = _native.describe_operand(builder._handle, number)
        self.shape: tuple[int | Dim, ...] = tuple(
            size
            if isinstance(size, int)
            else Dim(str(size), builder, _native.operand_dim(builder._handle, number, axis))
            for axis, size in enumerate(sizes or ())
        )

    def __repr__(self) -> str:
        return f"<MLOperand {self.data_type} {list(self.shape)}>"

    def __bool__(self) -> bool:
        raise InvalidArgument("an operand has no truth value until its graph runs; use `where`")

    def _constant_like(self, value: Any) -> "MLOperand":
        if isinstance(value, numbers.Real) and "int" in self.data_type:
            # WebNN would round and clamp it, and `x > -1` would then be false for an unsigned 0.
            if not (isinstance(value, numbers.Integral) or float(value).is_integer()):
                raise InvalidArgument(
                    f"{value} cannot be combined with an operand of {self.data_type}"
                )
            check_range(np.array([value], object), self.data_type, f"the constant {value}")
        return self._builder.constant(value, self.data_type)

    __add__, __radd__ = binary("add"), binary("add", reflected=True)
    __sub__, __rsub__ = binary("sub"), binary("sub", reflected=True)
    __mul__, __rmul__ = binary("mul"), binary("mul", reflected=True)
    __truediv__, __rtruediv__ = binary("div"), binary("div", reflected=True)
    __pow__, __rpow__ = binary("pow"), binary("pow", reflected=True)
    __matmul__, __rmatmul__ = binary("matmul"), binary("matmul", reflected=True)
    __and__ = __rand__ = binary("logical_and")
    __or__ = __ror__ = binary("logical_or")
    __xor__ = __rxor__ = binary("logical_xor")
    __lt__, __le__ = binary("lesser"), binary("lesser_or_equal")
    __gt__, __ge__ = binary("greater"), binary("greater_or_equal")
    __neg__, __abs__, __invert__ = unary("neg"), unary("abs"), unary("logical_not")


class MLGraphBuilder(Operators):
    """Has a method for each WebNN operator. With no context, it can only `build_network`."""

    def __init__(self, context: MLContext | None = None) -> None:
        handles = [] if context is None else [expect(context, MLContext, "the context")._handle]
        self._handle = _native.create_builder(*handles)

    def dim(self, name: str, max_size: int = 0) -> Dim:
        """The dynamic dimension of this name. A `max_size` of 0 is no limit."""
        return Dim(name, self, _native.named_dim(self._handle, name, max_size))

    def input(self, name: str, data_type: DataType, shape: Sequence[int | Dim]) -> MLOperand:
        sizes = [self._size(size) for size in shape]
        return MLOperand(self, _native.add_input(self._handle, name, type_name(data_type), sizes))

    def constant(self, value: Any, data_type: DataType | None = None) -> MLOperand:
        """A copy of an array, a number or a constant tensor.

        Python's own numbers become `data_type`, which defaults to float32 or int32.
        """
        if isinstance(value, MLTensor):
            number = _native.add_constant_tensor(self._handle, value._handle)
        elif data_type is not None and isinstance(value, numbers.Real):
            number = _native.add_scalar(self._handle, type_name(data_type), plain_number(value))
        else:
            number = _native.add_constant(self._handle, *constant_parts(value, data_type))
        return MLOperand(self, number)

    def build(self, outputs: Mapping[str, MLOperand]) -> MLGraph:
        return MLGraph(self._finish(outputs, compiled=True))

    def build_network(self, outputs: Mapping[str, MLOperand]) -> Network:
        """The graph uncompiled, to be saved."""
        return Network(self._finish(outputs, compiled=False))

    def _finish(self, outputs: Mapping[str, MLOperand], compiled: bool) -> object:
        named = [(name, self._operand(x, f"output {name!r}")) for name, x in dict(outputs).items()]
        return _native.build(self._handle, named, compiled)

    def _operand(self, value: object, what: str) -> int:
        return expect(value, MLOperand, what)._id

    def _size(self, size: Any) -> Any:
        if not isinstance(size, Dim):
            if isinstance(size, numbers.Integral) and int(size) < 0:  # Tokens are negative.
                raise InvalidArgument(f"a size or index is {size}, expected at least 0")
            return size
        if size._builder is not self:
            raise InvalidArgument(f"the dimension '{size.name}' belongs to another builder")
        return size._token

    def _lower(self, op: Operator, parameter: Parameter, value: Any) -> Any:
        """Replaces operands and dimensions by the engine's numbers for them."""
        what = f"{op.name}: {parameter.name}"
        if parameter.kind == Kind.OPERAND:
            return self._operand(value, what)
        if parameter.kind == Kind.OPERANDS:
            return [self._operand(item, what) for item in value]
        if parameter.kind in (Kind.UINTS, Kind.UINT_OR_UINTS) and np.iterable(value):
            inferable = op.name == "reshape"
            return [SIZE_INFERRED if inferable and x == -1 else self._size(x) for x in value]
        return self._size(value) if isinstance(value, Dim) else value

    def _apply(self, op: Operator, values: Mapping[str, Any]) -> MLOperand | list[MLOperand]:
        arguments = []
        for name, parameter in op.parameters.items():
            value = values.get(name)
            if value is not None or not parameter.optional:
                arguments.append(make_argument(parameter, self._lower(op, parameter, value)))
        results = [MLOperand(self, n) for n in _native.apply(self._handle, op.code, arguments)]
        return results if op.returns_list else results[0]


def make_method(name: str, op: Operator) -> Callable[..., Any]:
    declare = inspect.Parameter
    parameters = [
        declare(key, declare.KEYWORD_ONLY, default=None)
        if parameter.optional
        else declare(key, declare.POSITIONAL_OR_KEYWORD)
        for key, parameter in op.parameters.items()
    ]
    signature = inspect.Signature([declare("self", declare.POSITIONAL_ONLY), *parameters])

    def method(self: MLGraphBuilder, /, *positional: Any, **options: Any) -> Any:
        try:
            bound = signature.bind(self, *positional, **options)
        except TypeError as error:
            raise InvalidArgument(f"{name}: {error}") from None
        return self._apply(op, bound.arguments)

    method.__name__, method.__qualname__ = name, f"MLGraphBuilder.{name}"
    method.__doc__ = f"WebNN's {op.name}."
    method.__dict__["__signature__"] = signature
    return method


for key, operator in OPERATORS.items():
    setattr(MLGraphBuilder, key, make_method(key, operator))
