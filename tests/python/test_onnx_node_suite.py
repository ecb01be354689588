"""The operator tests that come with the onnx package, and the cases from other engines' faults."""

import re
from functools import cache
from pathlib import Path

import onnx
import pytest
from onnx import TensorProto

DATA = Path(onnx.__file__).parent / "backend" / "test" / "data"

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
    ("dft_inverse(_opset19)?", "it stores float32 noise of 2e-7 where the answer is 0", WRONG),
    ("qlinearmatmul_.D_int8_.*", "the stored output wraps, where the text says saturate", WRONG),
    (
        "resize_downsample_scales_(cubic|linear)_align_corners",
        "it aligns to a fractional length; the text uses the whole one",
        WRONG,
    ),
    ("(adagrad|adam|momentum|nesterov_momentum).*", "training is left out", "preview.training"),
    ("ai_onnx_ml_.*", "ai.onnx.ml is left out", "domain ai.onnx.ml"),
    ("image_decoder_.*", "ImageDecoder is left out", "ImageDecoder (domain"),
    ("(string_|strnormalizer_|regex_).*", "strings are left out", "unsupported operator"),
    ("equal_string.*", "strings are left out", "string is not supported"),
    (
        ".*(FLOAT8|FLOAT4|INT2|e4m3|e5m2|e8m0|float4|int2).*",
        "floats of 8 and 4 bits and integers of 2 are left out",
        "is not supported",
    ),
    (
        "(sequence_|split_to_sequence|optional_(get|has)_element_(optional|sequence)|identity_"
        "(opt|sequence)|if_(seq|opt)|loop1[36]_seq).*|optional_has_element_(tensor|empty_optional)_input",
        "a model's inputs and outputs are tensors",
        "must be tensors",
    ),
]


def parse_report(stdout):
    """What `weftnn check` said of each case: None if it passed, else the message."""
    entries = re.findall(r"^(ok|FAIL) +(\S+)(.*(?:\n .*)*)", stdout, re.MULTILINE)
    return {Path(path).name: text if verdict == "FAIL" else None for verdict, path, text in entries}


@cache
def has_webnn_types(name):
    graph = onnx.load(DATA / "node" / name / "model.onnx").graph
    return all(v.type.tensor_type.elem_type in WEBNN_TYPES for v in [*graph.input, *graph.output])


def expected_message(name):
    for pattern, _, message in EXPECTED_FAILURES:
        if re.fullmatch(f"test_(?:{pattern})", name):
            return message
    return None


@pytest.mark.parametrize("path", [[], ["--reference"]], ids=["tuned", "reference"])
def test_node_suite(weftnn, path, record_property):
    run = weftnn("check", DATA / "node", "--rtol", 1e-3, "--atol", 1e-7, *path, status=1)
    report = parse_report(run.stdout)
    assert len(report) == 1678
    # A draw of ten bits matches the stored one now and then, which counts for nothing.
    report |= {name: failure or WRONG for name, failure in report.items() if "bernoulli" in name}
    surprises = {}
    for name, failure in report.items():
        expected = expected_message(name)
        if (failure is None) != (expected is None) or (failure and expected not in failure):
            surprises[name] = failure or "passes, but is listed as a failure"
    assert not surprises
    in_scope = [name for name in report if has_webnn_types(name)]
    passed = sum(report[name] is None for name in in_scope)
    print(f"{passed} of {len(in_scope)}; {list(report.values()).count(None)} of {len(report)}")
    record_property("passed", passed)
    assert len(in_scope) == 1355
    assert passed >= 1310


@pytest.mark.parametrize("suite", ["pytorch-converted", "pytorch-operator"])
def test_old_pytorch_exports(weftnn, suite):
    weftnn("check", DATA / suite, "--rtol", 1e-3, "--atol", 1e-5)


@pytest.mark.parametrize("path", [[], ["--reference"]], ids=["tuned", "reference"])
def test_cases_from_other_engines(weftnn, test_data, path):
    folders = sorted(model.parent for model in (test_data / "onnx-cases").glob("*/model.onnx"))
    assert folders
    for folder in folders:
        output = onnx.load_tensor(folder / "test_data_set_0" / "output_0.pb")
        rtol, atol = (2e-3, 2e-3) if output.data_type == TensorProto.FLOAT16 else (1e-3, 1e-5)
        weftnn("check", folder, "--rtol", rtol, "--atol", atol, *path)
