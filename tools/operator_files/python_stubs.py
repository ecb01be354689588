"""The type stubs of the Python builder's operators."""

import json
from collections.abc import Iterator

from operator_files.layout import NOTICE, fill
from operator_files.table import Kind, Operator, Parameter, snake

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


def python_parameter(p: Parameter) -> str:
    size = "int | Dim" if p.dynamic else "int"
    choice = f"Literal[{', '.join(json.dumps(choice) for choice in p.choices)}]"
    hint = PYTHON_TYPES[p.kind].format(size=size, choice=choice)
    return f"{snake(p.name)}: {hint}" + " | None = None" * p.optional


def python_stubs(operators: list[Operator]) -> Iterator[str]:
    yield f"# {NOTICE}\n# ruff: noqa: E501\n# fmt: off"
    yield "from collections.abc import Sequence\nfrom typing import Literal\n"
    yield "from ._arrays import DataType\nfrom ._builder import Dim, MLOperand\n"
    yield "class Operators:"
    for op in operators:
        positional, options = (map(python_parameter, ps) for ps in (op.positional, op.options))
        tail = f") -> {'list[MLOperand]' if op.returns_list else 'MLOperand'}: ..."
        items = ["self", *positional, "*", *options]
        yield fill(f"    def\0{snake(op.name)}(", items, tail.replace(" ", "\0"), indent=8)
