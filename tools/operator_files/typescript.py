"""The TypeScript declarations of the Node builder's operators."""

from collections.abc import Iterator

from operator_files.layout import NOTICE, fill
from operator_files.table import Kind, Operator, Parameter, structs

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
