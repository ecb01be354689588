"""The typed C functions and their option structs."""

from collections.abc import Iterable, Iterator

from operator_files.layout import NOTICE, fill
from operator_files.table import WITHOUT_DEFAULT, Kind, Operator, Parameter, default, snake, structs

C_TYPES = {
    Kind.OPERAND: "weft_operand",
    Kind.OPERANDS: "weft_operands",
    Kind.BOOL: "bool",
    Kind.INT: "int64_t",
    Kind.UINT: "int64_t",
    Kind.REAL: "double",
    Kind.NUMBER: "weft_number",
    Kind.DATA_TYPE: "weft_data_type",
    Kind.UINTS: "weft_ints",
    Kind.UINT_OR_UINTS: "weft_ints",
    Kind.REALS: "weft_reals",
    Kind.CHOICES: "weft_ints",
    Kind.TEXT: "const char *",
}

# The initialisers of options that have no default.
LEFT_OUT = {
    Kind.OPERAND: "{0}",
    Kind.NUMBER: "{WEFT_NUMBER_NONE, {0}}",
    Kind.UINTS: "{0, NULL}",
    Kind.REALS: "{0, NULL}",
    Kind.CHOICES: "{0, NULL}",
    Kind.TEXT: "NULL",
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


def constant(p: Parameter, choice: str) -> str:
    prefix = "" if p.kind == Kind.DATA_TYPE else ENUMS[p.choices[0]] + "_"
    return f"weft_{prefix}{snake(choice)}".upper()


def declaration(p: Parameter) -> str:
    c_type = f"weft_{ENUMS[p.choices[0]]}" if p.kind == Kind.CHOICE else C_TYPES[p.kind]
    return f"{c_type} {snake(p.name)}".replace("* ", "*")


def initialiser(p: Parameter) -> str:
    if p.kind in WITHOUT_DEFAULT:
        return LEFT_OUT[p.kind]
    named = p.kind in (Kind.CHOICE, Kind.DATA_TYPE)
    return constant(p, default(p)) if named else default(p)


def prototype(op: Operator, head: str, tail: str) -> str:
    result = "weft_results" if op.returns_list else "weft_operand"
    options = f"const weft_{op.struct} *options"
    parameters = ["weft_builder *builder", *map(declaration, op.positional), options]
    return fill(f"{head}{result} weft_{snake(op.name)}(", parameters, ")" + tail)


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
