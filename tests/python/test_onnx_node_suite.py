"""The operator tests that come with the onnx package, and the cases from other engines' faults."""

import re
import shutil
from pathlib import Path

import onnx
import pytest
from model_sources import wheel
from onnx import TensorProto

PATHS = pytest.mark.parametrize("path", [[], ["--reference"]], ids=["tuned", "reference"])

WEBNN_TYPES = {
    getattr(TensorProto, name)
    for name in ("FLOAT", "FLOAT16", "INT32", "UINT32", "INT64", "UINT64", "INT8", "UINT8", "BOOL")
}

# Each failure that is expected, as (the tests' names, the reason, a part of the message).
WRONG = "elements differ"
EXPECTED_FAILURES = [
    ("bernoulli.*", "the stored output is one draw from NumPy's generator", WRONG),
    (
        "training_dropout(_default)?(_mask)?",
        "the stored output is one draw from NumPy's generator",
        WRONG,
    ),
    ("cast(like)?_FLOAT(16)?_to_U?INT4.*", "a float outside the type's range is undefined", WRONG),
    (
        "averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True",
        "it counts what lies past the padding, which ONNX Runtime and PyTorch do not",
        WRONG,
    ),
    ("sce_small_loss_float32_sum.*", "log(1 + 2e-7) in float32, as in ONNX Runtime", WRONG),
    ("(adagrad|adam|momentum|nesterov_momentum).*", "training is left out", "preview.training"),
    ("image_decoder_.*", "ImageDecoder is left out", "ImageDecoder (domain"),
    (
        ".*(FLOAT[468]|INT2|e4m3|e5m2|e8m0|float4|int2).*",
        "floats of 8, 6 and 4 bits and integers of 2 are left out",
        "is not supported",
    ),
]

# These store float32 noise of 2e-7 where the answer is 0, which only float32 arithmetic meets.
NOISY = re.compile("test_dft_inverse(_opset19)?")

# The suite's tolerance is finer than one step of these cases' 16-bit types.
COARSE = re.compile(
    "test_(attention_.*_bf16.*|attention_4d_causal_fp16_expanded"
    "|logsoftmax_small_log_probability_float16.*_expanded(_ver18)?)"
)


def parse_report(stdout):
    """What `weftnn check` said of each case: None if it passed, else the message."""
    entries = re.findall(r"^(ok|FAIL) +(\S+)(.*(?:\n .*)*)", stdout, re.MULTILINE)
    return {Path(path).name: text if verdict == "FAIL" else None for verdict, path, text in entries}


def has_webnn_types(folder):
    graph = onnx.load(folder / "model.onnx").graph
    return all(v.type.tensor_type.elem_type in WEBNN_TYPES for v in [*graph.input, *graph.output])


def expected_message(name):
    for pattern, _, message in EXPECTED_FAILURES:
        if re.fullmatch(f"test_(?:{pattern})", name):
            return message
    return None


@PATHS
def test_node_suite(weftnn, node_cases, path, record_property):
    run = weftnn("check", node_cases, "--rtol", 1e-3, "--atol", 1e-7, *path, status=1)
    report = parse_report(run.stdout)
    assert len(report) == 2228
    # A draw of ten bits matches the stored one now and then, which counts for nothing.
    report |= {name: failure or WRONG for name, failure in report.items() if "bernoulli" in name}
    surprises = {}
    for name, failure in report.items():
        expected = expected_message(name)
        if COARSE.fullmatch(name) or (NOISY.fullmatch(name) and path and WRONG in (failure or "")):
            continue
        if (failure is None) != (expected is None) or (failure and expected not in failure):
            surprises[name] = failure or "passes, but is listed as a failure"
    assert not surprises
    weftnn("check", *(node_cases / name for name in report if COARSE.fullmatch(name)), *path)
    in_scope = [name for name in report if has_webnn_types(node_cases / name)]
    passed = sum(report[name] is None for name in in_scope)
    print(f"{passed} of {len(in_scope)}; {list(report.values()).count(None)} of {len(report)}")
    record_property("passed", passed)
    assert passed >= 1774


@pytest.mark.full
@pytest.mark.parametrize("suite", ["pytorch-converted", "pytorch-operator"])
def test_old_pytorch_exports(weftnn, tmp_path, suite):
    """Later releases of onnx no longer have these."""
    folder = f"onnx/backend/test/data/{suite}/"
    with wheel("onnx", "1.21.0") as files:
        files.extractall(tmp_path, [name for name in files.namelist() if name.startswith(folder)])
    weftnn("check", tmp_path / folder, "--rtol", 1e-3, "--atol", 1e-5)


def check_case(weftnn, folder, *path):
    output = onnx.load_tensor(folder / "test_data_set_0" / "output_0.pb")
    rtol, atol = (2e-3, 2e-3) if output.data_type == TensorProto.FLOAT16 else (1e-3, 1e-5)
    result = weftnn("check", folder, "--rtol", rtol, "--atol", atol, *path, status=None)
    assert result.returncode == 0, result.stdout


@PATHS
@pytest.mark.parametrize("suite", ["onnx-cases", "reported-cases/wrong", "reported-cases/refused"])
def test_reported_cases(weftnn, test_data, suite, path):
    folders = sorted(model.parent for model in (test_data / suite).glob("*/model.onnx"))
    assert folders
    for folder in folders:
        check_case(weftnn, folder, *path)


def test_files_that_releases_wrote(weftnn, test_data, tmp_path):
    forms = sorted((test_data / "released").glob("*/*/*/"))
    assert {form.name for form in forms} == {"text", "json", "raw", "onnx"}
    for number, form in enumerate(forms):
        case = test_data / "onnx-cases" / form.parent.name
        folder = shutil.copytree(form, tmp_path / str(number), copy_function=shutil.copyfile)
        folder.chmod(0o755)
        for data in case.glob("test_data_set_*"):
            (folder / data.name).symlink_to(data)
        check_case(weftnn, folder)
