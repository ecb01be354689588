"""The files that are generated from the operator table, and the WebNN example."""

import re
import subprocess
import sys

import pytest


@pytest.mark.unsanitized
def test_generated_files_are_current(root, build):
    generator = root / "tools" / "generate_operators.py"
    command = [sys.executable, generator, build / "libweftnn.so", "--check"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_the_example_computes_xor(build):
    printed = subprocess.check_output([build / "examples" / "build_network"], text=True)
    assert printed == "0 xor 0 = 0\n0 xor 1 = 1\n1 xor 0 = 1\n1 xor 1 = 0\n"


def test_the_manual_names_only_what_the_headers_have(root):
    def names(text):
        return set(re.findall(r"\b(?:weft|WEFT)_\w+", text))

    headers = "".join(path.read_text() for path in (root / "include" / "weftnn").glob("*.h"))
    assert names((root / "docs" / "c-api.md").read_text()) - names(headers) == set()
