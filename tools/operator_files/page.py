"""The operator page."""

import textwrap
from collections.abc import Iterator

from operator_files.layout import NOTICE, WIDTH
from operator_files.table import WITHOUT_DEFAULT, Kind, Operator, Parameter, default

PROSE = {
    Kind.OPERAND: "operand",
    Kind.OPERANDS: "operands",
    Kind.BOOL: "bool",
    Kind.INT: "signed integer",
    Kind.UINT: "integer",
    Kind.REAL: "real",
    Kind.NUMBER: "number",
    Kind.CHOICE: "one of",
    Kind.DATA_TYPE: "data type",
    Kind.UINTS: "integers",
    Kind.UINT_OR_UINTS: "a count, or integers",
    Kind.REALS: "reals",
    Kind.CHOICES: "a list of",
    Kind.TEXT: "string",
}


def table_row(p: Parameter, role: str) -> str:
    takes = PROSE[p.kind]
    if p.kind in (Kind.OPERAND, Kind.OPERANDS):
        low, high = p.ranks
        ranks = str(low) if low == high else f"{low} to {high}"
        takes += f" of rank {ranks}: {', '.join(p.choices)}"
    elif p.kind in (Kind.CHOICE, Kind.CHOICES):
        takes += " " + ", ".join(f"`{choice}`" for choice in p.choices)
    if p.dynamic:
        takes += " (may be dynamic)"
    initial = f"`{default(p)}`" if role == "option" and p.kind not in WITHOUT_DEFAULT else ""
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
