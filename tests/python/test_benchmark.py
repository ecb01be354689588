"""The benchmark's own arithmetic and checks. Nothing here depends on a time."""

import json
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
import report
import small_models as models
from chart import chart
from engines import OPENVINO, ORT, WEFTNN


def test_ratios_and_means():
    def result(model, *times):
        figures = [report.Figures(t, t, 1, 0) for t in times]
        return report.Result(
            model, 1, 1e9, False, dict(zip((WEFTNN, ORT, OPENVINO), figures, strict=True))
        )

    results = [result("a<b", 1, 8, 2), result("c", 2, 1, 4), result("mlp", 1, 100, 100)]
    assert "2.00x (0.50x) |   1.00x (0.50x)" in report.summary_table(results)
    assert "8.00x |     2.00x |     50%" in report.speed_table(results, [WEFTNN], 2e9)
    words = [element.text for element in ElementTree.fromstring(chart(results))]
    assert {"a<b", "2.00x", "0.50x"} <= set(words)


@pytest.mark.parametrize(
    ("script", "options", "message"),
    [
        ("compare.py", ["--rounds", "0"], "'0' is not a whole number of at least 1"),
        ("compare.py", ["other"], "has only present"),
        ("generation.py", ["--contexts", "x"], "'x' is not a whole number"),
        ("generation.py", [], "has no models; run `make decoders`"),
    ],
)
def test_bad_options_are_named(root, tmp_path, script, options, message):
    (tmp_path / "present").mkdir()
    (tmp_path / "present/model.onnx").touch()
    command = [sys.executable, root / "bench" / script, "--models", tmp_path, *options]
    finished = subprocess.run(command, capture_output=True, text=True)
    assert finished.returncode == 2 and message in finished.stderr


@pytest.mark.unsanitized
def test_wrong_outputs_are_not_timed(root, tmp_path):
    x, b = np.ones((5, 3), np.float32), np.zeros(4, np.float32)
    y = x @ models.WEIGHT
    for name, outputs in {"right": [y, y > b], "wrong": [y + 0.01, y > b]}.items():
        data = models.save_tensors(tmp_path / name / "test_data_set_0", "input", [x, b])
        models.affine(models.save_tensors(data, "output", outputs).parent / "model.onnx")
    options = ["--threads", "1", "--rounds", "2", "--turn", "0.001", "--peers", "onnxruntime"]
    command = [
        sys.executable,
        root / "bench/compare.py",
        "--models",
        tmp_path,
        "--output",
        tmp_path,
    ]
    finished = subprocess.run([*command, *options], capture_output=True, text=True)
    assert "weftnn failed" in finished.stderr
    right, wrong = json.loads((tmp_path / "results.json").read_text())
    assert (set(right["figures"]), right["flops"]) == ({WEFTNN, ORT}, 2 * 5 * 3 * 4)
    assert wrong["figures"] == {}
    assert "outputs are off" in wrong["problems"][WEFTNN]
