"""The operator table, as the built library describes it."""

import ctypes as c
import re
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple


class Kind(IntEnum):
    """weft_parameter_kind"""

    OPERAND = 0
    OPERANDS = 1
    BOOL = 2
    INT = 3
    UINT = 4
    REAL = 5
    NUMBER = 6
    CHOICE = 7
    DATA_TYPE = 8
    UINTS = 9
    UINT_OR_UINTS = 10
    REALS = 11
    CHOICES = 12
    TEXT = 13


# An option of these kinds has no default of its own, and is just left out.
WITHOUT_DEFAULT = {Kind.OPERAND, Kind.NUMBER, Kind.UINTS, Kind.REALS, Kind.CHOICES, Kind.TEXT}


class ParameterInfo(c.Structure):
    """weft_parameter_info, with its nested structs spelled out."""

    _fields_ = (
        ("name", c.c_char_p),
        ("kind", c.c_int),
        ("optional", c.c_bool),
        ("dynamic", c.c_bool),
        ("default", c.c_double),
        ("choice_count", c.c_size_t),
        ("choices", c.POINTER(c.c_char_p)),
        ("types", c.c_uint32),
        ("min_rank", c.c_int),
        ("max_rank", c.c_int),
    )


class OperatorInfo(c.Structure):
    _fields_ = (
        ("name", c.c_char_p),
        ("parameters", c.POINTER(c.POINTER(ParameterInfo))),
        ("parameter_count", c.c_size_t),
        ("results", c.POINTER(c.POINTER(ParameterInfo))),
        ("result_count", c.c_size_t),
        ("returns_list", c.c_bool),
    )


class Parameter(NamedTuple):
    name: str
    kind: Kind
    optional: bool
    dynamic: bool
    default: float
    choices: tuple[str, ...]  # of an operand, its types
    ranks: tuple[int, int]


class Operator(NamedTuple):
    name: str
    positional: list[Parameter]
    options: list[Parameter]
    results: list[Parameter]
    returns_list: bool
    struct: str  # the name of its options struct, without "weft_"


def snake(name: str) -> str:
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name.replace("NaN", "Nan"))
    return words.replace("-", "_").lower()


def read_name(function: Any, value: int) -> str | None:
    name = c.c_char_p()
    return name.value.decode() if function(value, c.byref(name)) == 0 and name.value else None


def read_parameter(info: Any, type_names: list[str]) -> Parameter:
    kind = Kind(info.kind)
    choices = [choice.decode() for choice in info.choices[: info.choice_count]]
    choices += [name for bit, name in enumerate(type_names) if info.types >> bit & 1]
    if kind == Kind.DATA_TYPE:
        choices = type_names
    ranks = (info.min_rank, info.max_rank)
    name = info.name.decode()
    return Parameter(name, kind, info.optional, info.dynamic, info.default, tuple(choices), ranks)


def read_table(path: Path) -> list[Operator]:
    library = c.CDLL(str(path.resolve()))
    type_names = [
        name for bit in range(32) if (name := read_name(library.weft_data_type_name, bit))
    ]
    operators: list[Operator] = []
    pointer, family = c.POINTER(OperatorInfo)(), c.c_int()
    while library.weft_operator_describe(len(operators), c.byref(pointer)) == 0:
        info = pointer.contents
        name = info.name.decode()
        parameters, results = (
            [read_parameter(item.contents, type_names) for item in items]
            for items in (
                info.parameters[: info.parameter_count],
                info.results[: info.result_count],
            )
        )
        positional = [p for p in parameters if not p.optional]
        options = [p for p in parameters if p.optional]
        in_family = library.weft_operator_family(len(operators), c.byref(family)) == 0
        group = in_family and read_name(library.weft_family_name, family.value)
        struct = snake(group or name) + "_options" if len(options) > 1 else "operator_options"
        operators.append(Operator(name, positional, options, results, info.returns_list, struct))
    return operators


def default(p: Parameter) -> str:
    if p.kind in (Kind.CHOICE, Kind.DATA_TYPE):
        return p.choices[int(p.default)]
    return str(bool(p.default)).lower() if p.kind == Kind.BOOL else f"{p.default:g}"


def structs(operators: list[Operator]) -> dict[str, list[Parameter]]:
    return {op.struct: op.options for op in operators}
