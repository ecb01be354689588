"""Encodes the Web Platform Tests' graphs as fuzz_builder.c reads them."""

from weftnn._table import OPERATORS, Kind, snake
from wpt_builder import wpt_number

FIRST_OPERATOR, FIRST_DYNAMIC, REAL_ZERO, REAL_STEPS = 2, 230, 64, 8

# In the order of weft_data_type.
TYPES = ("float32", "float16", "int32", "uint32", "int64", "uint64", "int8", "uint8", "int4",
         "uint4")  # fmt: skip


def encode_list(kind, values, operands):
    return [len(values), *(byte for x in values for byte in encode(kind, x, operands))]


def encode(kind, x, operands):
    """Numbers become the nearest that a byte holds, and choices the first."""
    items = {Kind.OPERANDS: Kind.OPERAND, Kind.REALS: Kind.REAL}
    if isinstance(x, list):
        is_list = [1] if kind == Kind.UINT_OR_UINTS else []
        return is_list + encode_list(items.get(kind, Kind.UINT), x, operands)
    if kind == Kind.OPERAND:
        return [operands.index(x)]
    if kind == Kind.DATA_TYPE:
        return [TYPES.index(x)]
    if kind in (Kind.REAL, Kind.NUMBER):
        return [int(max(0, min(FIRST_DYNAMIC, float(wpt_number(x)) * REAL_STEPS + REAL_ZERO)))]
    number = 0 if isinstance(x, str) else max(0, min(FIRST_DYNAMIC - 1, int(x)))
    return [0, number] if kind == Kind.UINT_OR_UINTS else [number]


def encode_case(case):
    operands, script = list(case["inputs"]), []
    for entry in case["inputs"].values():
        script += [int(entry.get("constant", False)), TYPES.index(entry["dataType"])]
        script += encode(Kind.UINTS, entry["shape"], operands)
    for call in case["operators"]:
        op = OPERATORS[snake(call["name"])]
        given = {name: x for argument in call["arguments"] for name, x in argument.items()}
        given |= given.pop("options", {})
        script.append(FIRST_OPERATOR + op.code)
        for parameter in op.parameters.values():
            if parameter.optional:
                script.append(parameter.name in given)
            if parameter.name in given and parameter.kind != Kind.TEXT:
                script += encode(parameter.kind, given[parameter.name], operands)
        operands += call["outputs"] if isinstance(call["outputs"], list) else [call["outputs"]]
    return bytes(script)


def builder_seeds(cases):
    """Each graph of one operator's file, some dozens at most."""
    return [encode_case(case) for case in cases[:: 1 + len(cases) // 24]]
