"""The operator benchmark's coverage, checks and arithmetic. Nothing here depends on a time."""

import json
import subprocess
import sys

import numpy as np
import onnx
import operator_report
import pytest
from operator_report import Outcome, Timing
from operator_speed import difference
from operators import ROWS
from operators.registry import without_a_case
from runtime_oracle import parse, save_model

pytestmark = pytest.mark.unsanitized


def script(root, name, *options):
    command = [sys.executable, root / "bench" / name, *map(str, options)]
    return subprocess.run(command, capture_output=True, text=True)


def test_every_operator_has_a_case():
    assert without_a_case(ROWS) == []
    left_out = ("Mish", "TopK", "ml.ZipMap", "ms.QMoE")
    others = [row for row in ROWS if not row.name.startswith(left_out)]
    assert without_a_case(others) == ["Mish", "TopK", "ai.onnx.ml.ZipMap", "com.microsoft.QMoE"]


def test_each_case_holds_its_operator():
    assert len({row.name for row in ROWS}) == len(ROWS)
    for row in ROWS:
        nodes = row.build(1)[0].graph.node
        assert row.operator in {(node.domain, node.op_type) for node in nodes}, row.name


def test_differences():
    x, ids = np.float32([1, 100]), np.int64([1, 10**6])
    assert difference([x + np.float32([1, 0]), [{"a": 2.0}]], [x, [{"a": 2.0}]]) == 0.01
    words = np.array(["a"], object)
    for found, expected in (ids + 1, ids), (x[:1], x), ([x], [x, x]), (words + "b", words):
        assert difference(found, expected) == np.inf
    a, b = np.random.default_rng(0).normal(size=(2, 10000))
    assert (difference(a, b, random=True), difference(2 * a, b, random=True)) == (0, np.inf)


def test_the_report_names_slow_and_steep_cases():
    def outcome(name, small, large, memory=1):
        times = Timing(1, 1, (small, 1), (1, 1), small)
        return Outcome(name, [times, Timing(10, 1, (large, 10), (memory, 10), large / 10)])

    cases = [outcome("even", 2, 20), outcome("steep", 0.25, 11), outcome("fat", 0.25, 1, 100)]
    sections = operator_report.markdown(cases).split("### ")
    steep, slow, summary = sections[3:]
    assert "steep" in steep and "fat" in steep and "even" not in steep
    assert "even" in slow and "steep" not in slow
    assert "1x, 1 thread | 0.50x | 1 | 1 | 2.00x (even)" in " ".join(summary.split())


def test_cases_are_compared_and_timed(root, tmp_path):
    names = ["Relu", "Loop counter", "StringConcat", "ml.ZipMap"]
    options = ["--rounds", 1, "--turn", 0, "--output", tmp_path, "--keep", tmp_path]
    finished = script(root, "operator_speed.py", f"^({'|'.join(names)})$", *options)
    assert finished.returncode == 0, finished.stderr
    results = json.loads((tmp_path / "results.json").read_text())
    assert [result["name"] for result in results] == names
    sizes = [(timing["scale"], timing["threads"]) for timing in results[0]["timings"]]
    assert sizes == [(1, 1), (1, 2), (10, 1), (10, 2)]
    assert not results[0]["reference"] and results[2]["reference"]
    assert onnx.load_tensor(tmp_path / "Relu_10x/test_data_set_0/input_0.pb").dims[0] == 10


@pytest.mark.full
def test_every_case_matches(root, tmp_path):
    options = ["--rounds", 1, "--turn", 0, "--scales", 1, "--threads", 2, "--output", tmp_path]
    finished = script(root, "operator_speed.py", *options)
    assert finished.returncode == 0, finished.stdout.partition("### Not timed")[2]


def test_a_model_on_the_reference_evaluator_is_flagged(root, tmp_path):
    save_model(tmp_path / "tuned", parse("g (float[999] x) => (float[999] y) { y = Relu(x) }"))
    assert script(root, "reference_share.py", tmp_path).returncode == 0
    text = "g (float[999] x) => (string[999] y) { y = Cast<to = 8>(x) }"
    path = save_model(tmp_path / "plain", parse(text))
    finished = script(root, "reference_share.py", tmp_path)
    assert (finished.returncode, finished.stderr) == (1, f"Over 1%: {path}\n")
    assert "100.0% (formatNumber 100.0%)" in finished.stdout


@pytest.mark.parametrize(
    ("name", "kernel"),
    [("QLinearConv depthwise", "integer depthwise"), ("ms.RotaryEmbedding", "rotate")],
)
def test_a_case_takes_its_kernel(weftnn, tmp_path, name, kernel):
    (row,) = (row for row in ROWS if row.name == name)
    path = save_model(tmp_path, row.build(1)[0])
    assert kernel in weftnn("inspect", path, "--device", "cpu").stdout
