"""Fixtures that every Python test may use."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from folders import BUILD, CACHE, ROOT
from model_sources import export
from node_cases import write_node_cases

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def is_sanitized():
    cache = BUILD / "CMakeCache.txt"
    return cache.exists() and re.search(r"^WEFT_SANITIZE:\w+=.", cache.read_text(), re.MULTILINE)


# The binding's tests import the package as it is built. These builds have none.
sys.path.insert(0, str(BUILD / "python"))
if is_sanitized() or sys.version_info < (3, 11):
    collect_ignore_glob = ["test_binding_*"]


def pytest_collection_modifyitems(items):
    reasons = {}
    if os.environ.get("WEFT_TEST_FULL") != "1":
        reasons["full"] = "runs in `make test-full`"
    if "1" not in (os.environ.get("WEFT_TEST_FULL"), os.environ.get("WEFT_TEST_CLIENTS")):
        reasons["clients"] = "runs in `make test-clients`"
    if os.environ.get("WEFT_TEST_WEB") != "1":
        reasons["web"] = "runs in `make test-web`"
    if is_sanitized():
        reasons["unsanitized"] = "cannot run on a sanitized build"
    for item in items:
        for marker, reason in reasons.items():
            if item.get_closest_marker(marker):
                item.add_marker(pytest.mark.skip(reason=reason))


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def build():
    return BUILD


@pytest.fixture(scope="session")
def binding_environment():
    """The environment of a Python process that can import the package as it is built."""
    return os.environ | {"PYTHONPATH": str(BUILD / "python")}


@pytest.fixture(scope="session")
def test_data():
    """The folder of conformance data, which is kept outside the repository."""
    folder = os.environ.get("WEFT_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("WEFT_TEST_DATA does not name the folder of conformance data")
    return Path(folder)


@pytest.fixture(scope="session")
def cache():
    """The folder that keeps downloaded and exported models between runs."""
    CACHE.mkdir(parents=True, exist_ok=True)
    return CACHE


@pytest.fixture(scope="session")
def node_cases(cache):
    """The folder of the onnx package's operator tests."""
    return write_node_cases(cache)


@pytest.fixture(scope="session")
def weftnn():
    """Runs the command, and checks its exit status unless `status` is None."""

    def run(*arguments, status=0, **options):
        command = [BUILD / "weftnn", *map(str, arguments)]
        result = subprocess.run(
            command, capture_output=True, encoding="utf-8", errors="replace", **options
        )
        assert status in (None, result.returncode), f"exit {result.returncode}: {result.stderr}"
        # A sanitizer exits with 1, as bad input does.
        assert not re.search(r"Sanitizer|runtime error:", result.stderr), result.stderr
        return result

    return run


@pytest.fixture(scope="session")
def decoders_folder(cache):
    """SmolLM2-135M-Instruct, as `make decoders` exports it."""
    folder = cache / "decoders"
    if len(list(folder.glob("*_level4/reference.npz"))) < 2:
        export("bench/models/make_decoders.py", folder)
    return folder
