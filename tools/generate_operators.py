#!/usr/bin/env python3
"""Writes the C functions, the bindings' declarations and the operator page from the table.

Usage: generate_operators.py LIBRARY [--check]
"""

import argparse
import ctypes as c
import json
import re
import sys
import textwrap
from collections.abc import Iterable, Iterator
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[1]
NOTICE = "Generated from the operator table by tools/generate_operators.py."
WIDTH = 100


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


class Spelling(NamedTuple):
    c_type: str
    left_out: str  # the initialiser of an option with no default of its own
    prose: str


SPELLINGS = {
    Kind.OPERAND: Spelling("weft_operand", "{0}", "operand"),
    Kind.OPERANDS: Spelling("weft_operands", "", "operands"),
    Kind.BOOL: Spelling("bool", "", "bool"),
    Kind.INT: Spelling("int64_t", "", "signed integer"),
    Kind.UINT: Spelling("int64_t", "", "integer"),
    Kind.REAL: Spelling("double", "", "real"),
    Kind.NUMBER: Spelling("weft_number", "{WEFT_NUMBER_NONE, {0}}", "number"),
    Kind.CHOICE: Spelling("", "", "one of"),
    Kind.DATA_TYPE: Spelling("weft_data_type", "", "data type"),
    Kind.UINTS: Spelling("weft_ints", "{0, NULL}", "integers"),
    Kind.UINT_OR_UINTS: Spelling("weft_ints", "", "a count, or integers"),
    Kind.REALS: Spelling("weft_reals", "{0, NULL}", "reals"),
    Kind.CHOICES: Spelling("weft_ints", "{0, NULL}", "a list of"),
    Kind.TEXT: Spelling("const char *", "NULL", "string"),
}

PYTHON_TYPES = {
    Kind.OPERAND: "MLOperand",
    Kind.OPERANDS: "Sequence[MLOperand]",
    Kind.BOOL: "bool",
    Kind.INT: "int",
    Kind.UINT: "{size}",
    Kind.REAL: "float",
    Kind.NUMBER: "float",
    Kind.CHOICE: "{choice}",
    Kind.DATA_TYPE: "DataType",
    Kind.UINTS: "Sequence[{size}]",
    Kind.UINT_OR_UINTS: "int | Sequence[{size}]",
    Kind.REALS: "Sequence[float]",
    Kind.CHOICES: "Sequence[{choice}]",
    Kind.TEXT: "str",
}

# The C name of each enumeration, by its first choice.
ENUMS = {
    "nchw": "input_layout",
    "oihw": "filter_layout",
    "iohw": "transposed_layout",
    "floor": "rounding",
    "constant": "padding_mode",
    "nearest-neighbor": "interpolation",
    "forward": "direction",
    "zrn": "gru_layout",
    "iofg": "lstm_layout",
    "relu": "activation",
}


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


def fill(head: str, items: Iterable[str], tail: str, line_end: str = "", indent: int = 4) -> str:
    """Joins items with commas, and breaks lines only between them."""
    text = head + ", ".join(item.replace(" ", "\0") for item in items) + tail
    lines = textwrap.wrap(
        text,
        WIDTH - len(line_end),
        subsequent_indent=" " * indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return (line_end + "\n").join(lines).replace("\0", " ")


def constant(p: Parameter, choice: str) -> str:
    prefix = "" if p.kind == Kind.DATA_TYPE else ENUMS[p.choices[0]] + "_"
    return f"weft_{prefix}{snake(choice)}".upper()


def declaration(p: Parameter) -> str:
    c_type = SPELLINGS[p.kind].c_type or f"weft_{ENUMS[p.choices[0]]}"
    return f"{c_type} {snake(p.name)}".replace("* ", "*")


def default(p: Parameter) -> str:
    if p.kind in (Kind.CHOICE, Kind.DATA_TYPE):
        return p.choices[int(p.default)]
    return str(bool(p.default)).lower() if p.kind == Kind.BOOL else f"{p.default:g}"


def initialiser(p: Parameter) -> str:
    named = p.kind in (Kind.CHOICE, Kind.DATA_TYPE)
    return constant(p, default(p)) if named else SPELLINGS[p.kind].left_out or default(p)


def prototype(op: Operator, head: str, tail: str) -> str:
    result = "weft_results" if op.returns_list else "weft_operand"
    options = f"const weft_{op.struct} *options"
    parameters = ["weft_builder *builder", *map(declaration, op.positional), options]
    return fill(f"{head}{result} weft_{snake(op.name)}(", parameters, ")" + tail)


def structs(operators: list[Operator]) -> dict[str, list[Parameter]]:
    return {op.struct: op.options for op in operators}


def c_header(stem: str, summary: str, include: str, body: Iterable[str]) -> Iterator[str]:
    guard = f"WEFTNN_{stem.upper()}_H"
    yield f"/* {summary}\n * {NOTICE} */\n// clang-format off"
    yield f'#ifndef {guard}\n#define {guard}\n\n#include "weftnn/{include}.h"\n'
    yield '#ifdef __cplusplus\nextern "C" {\n#endif\n'
    yield from body
    yield "#ifdef __cplusplus\n}\n#endif\n#endif"


def c_enum(name: str, constants: Iterable[str]) -> str:
    values = (f"{constant} = {value}" for value, constant in enumerate(constants))
    return f"typedef enum weft_{name} {{\n{fill('    ', values, '')}\n}} weft_{name};\n"


def option_types(operators: list[Operator]) -> Iterator[str]:
    kinds = (Kind.CHOICE, Kind.CHOICES)
    enums = {p.choices: p for op in operators for p in op.options if p.kind in kinds}
    for choices, p in enums.items():
        yield c_enum(ENUMS[choices[0]], (constant(p, choice) for choice in choices))
    for name, options in structs(operators).items():
        yield f"typedef struct weft_{name} {{\n  size_t size;"
        yield from (f"  {declaration(p)};" for p in options)
        yield f"}} weft_{name};"
        values = [f"sizeof(weft_{name})", *map(initialiser, options)]
        yield fill(f"#define WEFT_{name.upper()}_INIT {{", values, "}", " \\") + "\n"


def functions(operators: list[Operator]) -> Iterator[str]:
    yield c_enum("operator", (f"WEFT_OP_{snake(op.name).upper()}" for op in operators))
    yield from (prototype(op, "WEFT_API ", ";") for op in operators)
    yield ""


def definitions(operators: list[Operator]) -> Iterator[str]:
    yield f'/* {NOTICE} */\n// clang-format off\n#include "api/webnn/typed.h"\n'
    for name, options in structs(operators).items():
        offsets = (f"offsetof(weft_{name}, {snake(p.name)})" for p in options)
        yield fill(f"static const size_t {name}_at[] = {{", offsets, "};")
    yield ""
    for op in operators:
        addresses = (f"&{snake(p.name)}" for p in op.positional)
        arguments = [snake(op.name).upper(), f"{op.struct}_at", *addresses]
        yield prototype(op, "", " {")
        yield fill("  return APPLY(", arguments, ");" if op.returns_list else ").first;")
        yield "}"


def table_row(p: Parameter, role: str) -> str:
    takes = SPELLINGS[p.kind].prose
    if p.kind in (Kind.OPERAND, Kind.OPERANDS):
        low, high = p.ranks
        ranks = str(low) if low == high else f"{low} to {high}"
        takes += f" of rank {ranks}: {', '.join(p.choices)}"
    elif p.kind in (Kind.CHOICE, Kind.CHOICES):
        takes += " " + ", ".join(f"`{choice}`" for choice in p.choices)
    if p.dynamic:
        takes += " (may be dynamic)"
    initial = f"`{default(p)}`" if role == "option" and not SPELLINGS[p.kind].left_out else ""
    return f"| `{p.name}` | {role} | {takes} | {initial} |"


def page(operators: list[Operator]) -> Iterator[str]:
    yield f"<!-- {NOTICE} -->\n# Operators\n"
    introduction = (
        f"The {len(operators)} operators of the builder, with the meanings that the "
        "[WebNN specification](https://www.w3.org/TR/webnn/) gives them. Operators with the same "
        "signature share a table. In C, `reduceL1` is `weft_reduce_l1`, and `keepDimensions` is "
        "`keep_dimensions` (see [the C API](c-api.md)). Every operator also has the option "
        "`label`, which names it in errors and profiles. A list that is left out takes the "
        "specification's default."
    )
    yield textwrap.fill(introduction, WIDTH, break_on_hyphens=False)
    tables: dict[str, list[str]] = {}
    for op in operators:
        rows = [table_row(p, "parameter") for p in op.positional]
        rows += [table_row(p, "option") for p in op.options if p.kind != Kind.TEXT]
        rows += [table_row(p, "optional result" if p.optional else "result") for p in op.results]
        tables.setdefault("\n".join(rows), []).append(op.name)
    for table, names in tables.items():
        yield f"\n## {', '.join(names)}\n"
        yield f"| Name | Role | Takes | Default |\n| --- | --- | --- | --- |\n{table}"


def python_parameter(p: Parameter) -> str:
    size = "int | Dim" if p.dynamic else "int"
    choice = f"Literal[{', '.join(json.dumps(choice) for choice in p.choices)}]"
    hint = PYTHON_TYPES[p.kind].format(size=size, choice=choice)
    return f"{snake(p.name)}: {hint}" + " | None = None" * p.optional


def python_stubs(operators: list[Operator]) -> Iterator[str]:
    yield f"# {NOTICE}\n# ruff: noqa: E501\n# fmt: off"
    yield "from collections.abc import Sequence\nfrom typing import Literal\n"
    yield "from weftnn._arrays import DataType\nfrom weftnn._builder import Dim, MLOperand\n"
    yield "class Operators:"
    for op in operators:
        positional, options = (map(python_parameter, ps) for ps in (op.positional, op.options))
        tail = f") -> {'list[MLOperand]' if op.returns_list else 'MLOperand'}: ..."
        items = ["self", *positional, "*", *options]
        yield fill(f"    def\0{snake(op.name)}(", items, tail.replace(" ", "\0"), indent=8)


TYPESCRIPT = {
    Kind.OPERAND: "MLOperand",
    Kind.OPERANDS: "readonly MLOperand[]",
    Kind.BOOL: "boolean",
    Kind.INT: "number",
    Kind.UINT: "number",
    Kind.REAL: "number",
    Kind.NUMBER: "MLNumber",
    Kind.CHOICE: "{choices}",
    Kind.DATA_TYPE: "MLOperandDataType",
    Kind.UINTS: "readonly number[]",
    Kind.UINT_OR_UINTS: "number | readonly number[]",
    Kind.REALS: "readonly number[]",
    Kind.CHOICES: "readonly ({choices})[]",
    Kind.TEXT: "string",
}


def typescript_member(p: Parameter) -> str:
    choices = " | ".join(f'"{choice}"' for choice in p.choices)
    return f"{p.name}{'?' if p.optional else ''}: {TYPESCRIPT[p.kind].format(choices=choices)}"


def typescript_options(struct: str) -> str:
    return "ML" + "".join(word.capitalize() for word in struct.split("_"))


def typescript(operators: list[Operator]) -> Iterator[str]:
    yield f"// {NOTICE}"
    yield 'import { MLNumber, MLOperand, MLOperandDataType, MLTensorLimits } from "./index.cjs";\n'
    for name, options in structs(operators).items():
        head = f"export interface {typescript_options(name)} {{ "
        yield fill(head, map(typescript_member, options), " }")
    yield "\nexport interface MLOperators {"
    for op in operators:
        members = map(typescript_member, op.positional)
        parameters = [*members, f"options?: {typescript_options(op.struct)}"]
        yield fill(f"  {op.name}(", parameters, f"): MLOperand{'[]' if op.returns_list else ''};")
    yield "}\n\nexport interface MLOperatorLimits {"
    for op in operators:
        every = op.positional + op.options + op.results
        names = " | ".join(f'"{p.name}"' for p in every if p.kind in (Kind.OPERAND, Kind.OPERANDS))
        yield f"  {op.name}: Record<{names}, MLTensorLimits>;"
    yield "}"


def generate(operators: list[Operator]) -> dict[str, Iterable[str]]:
    options_summary = "The operators' options. Start each struct from its _INIT macro."
    functions_summary = "A function for each operator. `options` may be NULL, for the defaults."
    return {
        "include/weftnn/operator_options.h": c_header(
            "operator_options", options_summary, "webnn", option_types(operators)
        ),
        "include/weftnn/operators.h": c_header(
            "operators", functions_summary, "operator_options", functions(operators)
        ),
        "src/api/webnn/operators.c": definitions(operators),
        "bindings/python/weftnn/_operators.pyi": python_stubs(operators),
        "bindings/node/types/operators.d.cts": typescript(operators),
        "docs/operators.md": page(operators),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="libweftnn.so, built from this checkout")
    parser.add_argument("--check", action="store_true", help="fail if a file is stale")
    arguments = parser.parse_args()
    stale = []
    for name, lines in generate(read_table(arguments.library)).items():
        path, text = ROOT / name, "\n".join(lines) + "\n"
        if not arguments.check:
            path.write_text(text)
        elif not path.exists() or path.read_text() != text:
            stale.append(name)
            print(f"{name} is stale: run {sys.argv[0]} {arguments.library}", file=sys.stderr)
    return 1 if stale else 0


if __name__ == "__main__":
    sys.exit(main())
