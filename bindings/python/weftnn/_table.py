"""The engine's operator table under Python's names, and the encoding of arguments for it."""

import copy
import numbers
import re
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from . import _native
from ._arrays import type_name
from ._errors import InvalidArgument

# weft_parameter_kind and weft_argument_kind.
Kind = IntEnum(
    "Kind",
    "OPERAND OPERANDS BOOL INT UINT REAL NUMBER CHOICE DATA_TYPE UINTS UINT_OR_UINTS REALS "
    "CHOICES TEXT",
    start=0,
)
Tag = IntEnum("Tag", "OPERAND OPERANDS BOOL NUMBER TEXT INTS REALS TEXTS", start=0)

LIST_TAGS = {
    Kind.OPERANDS: Tag.OPERANDS,
    Kind.UINTS: Tag.INTS,
    Kind.UINT_OR_UINTS: Tag.INTS,
    Kind.REALS: Tag.REALS,
    Kind.CHOICES: Tag.TEXTS,
}


class Parameter(NamedTuple):
    name: str  # as WebNN spells it
    kind: int
    optional: bool
    limits: dict[str, Any]


class Operator(NamedTuple):
    code: int
    name: str
    parameters: dict[str, Parameter]
    results: dict[str, Parameter]
    returns_list: bool


def snake(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name.replace("NaN", "Nan")).lower()


def read_table() -> dict[str, Operator]:
    table = {}
    for code, (name, *groups, returns_list) in enumerate(_native.operator_table()):
        parameters, results = ({snake(p[0]): Parameter(*p) for p in group} for group in groups)
        table[snake(name)] = Operator(code, name, parameters, results, returns_list)
    return table


OPERATORS = read_table()


def plain_number(value: Any) -> int | float:
    return int(value) if isinstance(value, numbers.Integral) else float(value)


def make_argument(parameter: Parameter, value: Any) -> tuple[str, int, object]:
    """Tags a value by its own type, so that the engine reports one of the wrong kind."""
    name = parameter.name
    if parameter.kind == Kind.OPERAND:
        return name, Tag.OPERAND, value
    if parameter.kind == Kind.DATA_TYPE:
        return name, Tag.TEXT, type_name(value)
    if isinstance(value, bool | np.bool_):
        return name, Tag.BOOL, bool(value)
    if isinstance(value, numbers.Real):
        return name, Tag.NUMBER, plain_number(value)
    if isinstance(value, str):
        return name, Tag.TEXT, value
    if np.iterable(value):
        return name, LIST_TAGS.get(Kind(parameter.kind), Tag.INTS), value
    raise InvalidArgument(f"{snake(name)} cannot be a {type(value).__name__}")


def support_limits() -> dict[str, Any]:
    limits = _native.support_limits()
    for name, op in OPERATORS.items():
        limits[name] = {
            key: copy.deepcopy(p.limits)
            for key, p in (op.parameters | op.results).items()
            if p.kind in (Kind.OPERAND, Kind.OPERANDS)
        }
    return limits
