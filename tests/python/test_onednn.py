"""The oneDNN back end: its declarations, the conformance cases and whole models."""

import json
import os
import subprocess

import pytest

pytestmark = pytest.mark.unsanitized

DECLARATIONS = """
#include <oneapi/dnnl/dnnl.h>
#include "backends/onednn/dnnl_api.h"
#define SAME(ours, theirs, value) _Static_assert((int)ours == (int)theirs, #theirs);
DNNL_CONSTANTS(SAME)
#define EXISTS(result, name, ...) _Static_assert(sizeof(&dnnl_##name), #name);
DNNL_FUNCTIONS(EXISTS)
_Static_assert(sizeof(dnnl_argument) == sizeof(dnnl_exec_arg_t), "argument");
"""


@pytest.fixture(autouse=True)
def _installed(weftnn):
    if "oneDNN 3." not in weftnn("devices").stdout:
        pytest.skip("oneDNN is not installed; `make drivers` installs it")


def test_declarations_match_the_header(root):
    headers = root / ".drivers" / "include"
    if not headers.is_dir():
        pytest.skip("`make drivers` has not installed oneDNN's headers")
    command = ["cc", "-fsyntax-only", f"-I{headers}", f"-I{root}/src", "-xc", "-"]
    subprocess.run(command, input=DECLARATIONS, text=True, check=True)


@pytest.mark.full
def test_wpt_passes(build, test_data):
    env = {**os.environ, "WEFT_TEST_DEVICE": "mkldnn", "WEFT_TEST_DATA": str(test_data)}
    subprocess.run([build / "tests" / "test_wpt"], env=env, check=True)


@pytest.mark.full
@pytest.mark.parametrize("name", ["mobilenet_v2", "resnet50", "minilm"])
def test_a_model_is_right(weftnn, cache, name):
    folder = cache / "models" / name
    weftnn("check", folder, "--device=mkldnn", "--atol=2e-4")
    flags = ["--inputs", folder / "test_data_set_0", "--device=ideep", "--runs=1", "--json"]
    figures = json.loads(weftnn("bench", folder / "model.onnx", *flags).stdout)
    assert figures["steps"] - figures["cpu_steps"] >= 36
