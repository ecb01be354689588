"""The builds for other systems that `make test-ports` has made, and how to run their programs."""

import os
import subprocess

import pytest
from folders import ROOT

BUILT = os.environ.get("WEFT_TEST_PORTS", "").split()
DIGITS = ROOT / "examples/digits"


def port(name):
    skip = pytest.mark.skipif(name not in BUILT, reason="runs in `make test-ports`")
    return pytest.param(name, marks=skip)


def for_ports(*names):
    return pytest.mark.parametrize("port", [port(name) for name in names])


def launcher(port):
    """What comes before a program, so that it runs with the port's own C library."""
    home = ROOT / ".ports" / port
    if port == "windows":
        return ["wine"]  # tools/with_wine has set its environment.
    if port.endswith("aarch64"):
        return ["qemu-aarch64", "-L", home / "libc"]
    if port == "manylinux":
        folder = home / "libc/lib64"
        return [folder / "ld-linux-x86-64.so.2", "--library-path", folder]
    return []


def run(*command, status=0, **options):
    """Gives all that it printed."""
    result = subprocess.run(
        list(map(str, command)),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        **options,
    )
    assert result.returncode == status, result.stdout
    return result.stdout


def weftnn(port, *arguments, **options):
    command = ROOT / f"build-{port}" / ("weftnn.exe" if port == "windows" else "weftnn")
    return run(*launcher(port), command, *arguments, **options)


def exported_symbols():
    return set((ROOT / "tests/exported_symbols.txt").read_text().split())
