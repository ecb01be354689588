#!/usr/bin/env python3
"""Writes the C functions, the bindings' declarations and the operator page from the table.

Usage: generate_operators.py LIBRARY [--check]
"""

import argparse
import sys
from collections.abc import Iterable
from pathlib import Path

from operator_files.c_api import c_header, definitions, functions, option_types
from operator_files.page import page
from operator_files.python_stubs import python_stubs
from operator_files.table import Operator, read_table
from operator_files.typescript import typescript

ROOT = Path(__file__).resolve().parents[1]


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
