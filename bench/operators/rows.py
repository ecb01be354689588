"""A row of the operator benchmark, and the model that it stands for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from cases import FLOAT_TOLERANCE
from onnx import helper, numpy_helper

from operators.data import reseed

DOMAINS = {"": "", "ms": "com.microsoft", "ml": "ai.onnx.ml"}
OPSET = 23

Feed = dict[str, Any]
Operator = tuple[str, str]  # domain and name
Maker = Callable[[Operator], tuple[onnx.GraphProto, Feed]]


@dataclass(frozen=True)
class Row:
    """`name` starts with the operator, after `ms.` or `ml.` if it is in one of those domains.

    `at_scale` takes 1 or 10, and the work should grow in step with it. `opset` is that of the
    operator's domain. A `random` operator's outputs are compared by their mean and spread.
    """

    name: str
    at_scale: Callable[[int], Maker]
    opset: int | None = None
    tolerance: float = FLOAT_TOLERANCE
    random: bool = False

    @property
    def operator(self) -> Operator:
        prefix, _, name = self.name.split()[0].rpartition(".")
        return DOMAINS[prefix], name

    def build(self, scale: int) -> tuple[onnx.ModelProto, Feed]:
        reseed()
        body, feed = self.at_scale(scale)(self.operator)
        versions = {"": OPSET, "com.microsoft": 1, "ai.onnx.ml": 3}
        if self.opset:
            versions[self.operator[0]] = self.opset
        opsets = [helper.make_opsetid(*pair) for pair in versions.items()]
        return helper.make_model(body, opset_imports=opsets, ir_version=10), feed


def each(names: str, at_scale: Callable[[int], Maker], variant: str = "", **how: Any) -> list[Row]:
    """The same operands for several operators."""
    return [Row(f"{name} {variant}".strip(), at_scale, **how) for name in names.split()]


def declare(name: str, x: Any, dynamic: bool) -> onnx.ValueInfoProto:
    if isinstance(x, dict):
        key = onnx.TensorProto.STRING if isinstance(next(iter(x)), str) else onnx.TensorProto.INT64
        floats = helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, [])
        return helper.make_value_info(name, helper.make_map_type_proto(key, floats))
    shape = [f"{name}_{axis}" for axis in range(x.ndim)] if dynamic else x.shape
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), shape)


def node(
    *operands: Any,
    fed: int | Sequence[int] = 1,
    outputs: int | Sequence[str] = 1,
    dynamic: bool = False,
    **attributes: Any,
) -> Maker:
    """One node. `fed` counts or lists the operands that a run gives, and the rest are constants.

    An absent operand is None. `outputs` is a count, or names of which some may be empty.
    """

    def make(operator: Operator) -> tuple[onnx.GraphProto, Feed]:
        names = ["" if x is None else f"x{k}" for k, x in enumerate(operands)]
        given = {
            name: x if isinstance(x, dict) else np.asarray(x)
            for name, x in zip(names, operands, strict=True)
            if name
        }
        places = range(fed) if isinstance(fed, int) else fed
        feed = {names[k]: given.pop(names[k]) for k in places if names[k]}
        results = [f"y{k}" for k in range(outputs)] if isinstance(outputs, int) else outputs
        only = helper.make_node(operator[1], names, results, domain=operator[0], **attributes)
        ports = [declare(name, x, dynamic) for name, x in feed.items()]
        untyped = [onnx.ValueInfoProto(name=name) for name in results if name]
        return helper.make_graph([only], "case", ports, untyped, constants(given)), feed

    return make


def constants(arrays: Mapping[str, Any]) -> list[onnx.TensorProto]:
    return [numpy_helper.from_array(np.asarray(x), name) for name, x in arrays.items()]


def graph(outputs: str, nodes: str, stored: Feed | None = None, **inputs: Any) -> Maker:
    """Several nodes in ONNX's text form. `outputs` declares the results as that form does."""

    def make(_: Operator) -> tuple[onnx.GraphProto, Feed]:
        body = onnx.parser.parse_graph(f"case () => ({outputs}) {{ {nodes} }}")
        feed = {name: np.asarray(x) for name, x in inputs.items()}
        body.input.extend(declare(name, x, False) for name, x in feed.items())
        body.initializer.extend(constants(stored or {}))
        return body, feed

    return make
