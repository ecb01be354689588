"""The benchmark's own arithmetic and checks. Nothing here depends on a time."""

import json
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import accuracy
import many_cores
import numpy as np
import paired
import pytest
import report
import small_models as models
from cases import SPECTRUM_TOLERANCE, spectrum_error
from chart import chart
from engines import BASELINE, OPENVINO, ORT, WEFTNN
from in_process import package
from runtime_oracle import parse, save_model


def test_ratios_and_means():
    def result(model, *times):
        figures = [report.Figures(t, t, 1, 0) for t in times]
        return report.Result(
            model, 1, 1e9, False, dict(zip((WEFTNN, ORT, OPENVINO), figures, strict=True))
        )

    results = [result("a<b", 1, 8, 2), result("c", 2, 1, 4), result("mlp", 1, 100, 100)]
    assert "2.00x (0.50x) |   1.00x (0.50x)" in report.summary_table(results)
    assert "8.00x |     2.00x |     50%" in report.speed_table(results, [WEFTNN], 2e9)
    assert "reference evaluator" not in report.markdown(results, [WEFTNN], {1: 2e9})
    results[0].reference, results[1].reference = {"topK": 0.01}, {"topK": 0.008, "dft": 0.004}
    flagged = report.markdown(results, [WEFTNN], {1: 2e9}).split("reference evaluator\n\n")[1]
    assert flagged == "- c: 1.2% (topK 0.8%, dft 0.4%)\n"
    words = [element.text for element in ElementTree.fromstring(chart(results))]
    assert {"a<b", "2.00x", "0.50x"} <= set(words)


def test_a_lead_is_the_median_of_the_ratios_within_rounds():
    drifting = [1.0, 2.0, 3.0, 4.0, 5.0]
    disturbed = [1.02, 2.04, 30.0, 4.08, 5.1]  # The ratio of the medians is 1.36.
    assert paired.lead([drifting], [disturbed]) == paired.Lead(pytest.approx(1.02), None)


def test_a_leads_margin_is_that_of_its_launches():
    lead = paired.lead([[1.0] * 5] * 3, [[0.97] * 5, [1.0] * 5, [1.03] * 5])
    assert report.lead_text(lead) == f"1.000x ± {2 * 0.03 / 3**0.5:.3f}"


def test_spectra_ignore_phase_and_nothing_else():
    def error(found):
        return spectrum_error([found], [np.sin(angles)])

    angles = np.arange(4000.0) ** 1.5 / 100
    assert error(np.cos(angles)) < 0.05
    assert error(np.sin(angles) / 2) == pytest.approx(0.5)
    flawed = np.where(angles == 0, np.nan, np.sin(angles))
    for wrong in np.sin(angles) / 2, np.sin(angles[::-1]), np.sin(angles[1:]), flawed:
        assert error(wrong) > SPECTRUM_TOLERANCE


def test_the_model_of_many_cores():
    def step(kernel, ms, tasks):
        return many_cores.Step(kernel, "", [1], ms, tasks)

    even, ragged, serial = step("even", 160, 32), step("ragged", 17, 17), step("serial", 1.5, 1)
    projection = many_cores.Projection("m", 8, 16, [even, ragged, serial, serial])
    assert projection.speed_up == pytest.approx(180 / (10 + 2 + 3))
    assert projection.limits() == [[serial, serial], [ragged]]
    assert projection.idle_share([ragged]) == pytest.approx((2 - 17 / 16) / 15)
    assert many_cores.verdict([projection])[0].endswith("is met.")
    projection.steps.append(step("serial", 2, 1))
    assert many_cores.verdict([projection])[0].endswith("is missed by m.")


@pytest.mark.parametrize(
    ("script", "options", "message"),
    [
        ("compare.py", ["--rounds", "0"], "'0' is not a whole number of at least 1"),
        ("compare.py", ["other"], "has only present"),
        ("generation.py", ["--contexts", "x"], "'x' is not a whole number"),
        ("many_cores.py", [], "has only present"),
        ("generation.py", [], "has no models; run `make decoders`"),
    ],
)
def test_bad_options_are_named(root, tmp_path, script, options, message):
    (tmp_path / "present").mkdir()
    (tmp_path / "present/model.onnx").touch()
    command = [sys.executable, root / "bench" / script, "--models", tmp_path, *options]
    finished = subprocess.run(command, capture_output=True, text=True)
    assert finished.returncode == 2 and message in finished.stderr


@pytest.fixture
def benchmark(root, tmp_path):
    """Runs a script on the models in `tmp_path`, where its files go too."""
    package()

    def run(script, *options):
        command = [sys.executable, root / "bench" / script, *map(str, options)]
        folders = ["--models", tmp_path, "--output", tmp_path]
        return subprocess.run([*command, *folders], capture_output=True, text=True)

    return run


BRIEFLY = ("--threads", 1, "--rounds", 3, "--turn", 0.001)


def write_case(folder, error=0.0):
    x, b = np.ones((5, 3), np.float32), np.zeros(4, np.float32)
    y = x @ models.WEIGHT
    data = models.save_tensors(folder / "test_data_set_0", "input", [x, b])
    models.save_tensors(data, "output", [y + error, y > b])
    models.affine(folder / "model.onnx")


@pytest.mark.unsanitized
def test_wrong_outputs_are_not_timed(benchmark, tmp_path):
    write_case(tmp_path / "right")
    write_case(tmp_path / "wrong", error=0.01)
    assert "weftnn failed" in benchmark("compare.py", *BRIEFLY, "--peers", "onnxruntime").stderr
    right, wrong = json.loads((tmp_path / "results.json").read_text())
    assert (set(right["figures"]), right["flops"]) == ({WEFTNN, ORT}, 2 * 5 * 3 * 4)
    assert wrong["figures"] == {}
    assert "outputs are off" in wrong["problems"][WEFTNN]


@pytest.mark.unsanitized
def test_accuracy_is_judged_against_float64(benchmark, tmp_path):
    write_case(tmp_path / "right")
    write_case(tmp_path / "wrong", error=0.01)
    finished = benchmark("accuracy.py")
    assert finished.returncode == 1 and finished.stderr.endswith("failed: wrong\n")
    assert (tmp_path / "accuracy.md").read_text().count("passes") == 1


def test_an_error_may_be_four_times_that_of_plain_sums_or_small():
    def passes(fast, plain):
        return accuracy.Errors(fast, plain).share_of_limit <= 1

    assert passes(9e-6, 0) and passes(4e-4, 1e-4)
    assert not (passes(2e-5, 1e-6) or passes(5e-4, 1e-4) or passes(0, np.inf))
    exact = np.array([10.0, 14.0])
    assert accuracy.share_of_range(np.array([11.0, 14.0]), exact) == 0.25
    assert accuracy.share_of_range(np.array([np.nan, 14.0]), exact) == np.inf


@pytest.fixture
def slow_baseline(build, tmp_path_factory):
    """A build that lacks what only the build under test needs, and whose runs pause."""
    folder = tmp_path_factory.mktemp("baseline")
    shutil.copytree(build / "python", folder / "python")
    with open(folder / "python/weftnn/__init__.py", "a") as file:
        file.write(
            "import time\n"
            "del Network.flops, State.set_profiling, State.binding_seconds\n"
            "_run = _native.run\n"
            "_native.run = lambda *arguments: (time.sleep(0.002), _run(*arguments))[1]\n"
        )
    return folder


@pytest.mark.unsanitized
def test_a_baseline_is_launched_several_times(benchmark, slow_baseline, tmp_path):
    write_case(tmp_path / "model")
    finished = benchmark("compare.py", *BRIEFLY, "--baseline", slow_baseline, "--launches", 2)
    assert finished.returncode == 0, finished.stderr
    (result,) = json.loads((tmp_path / "results.json").read_text())
    samples = {name: figures["samples"] for name, figures in result["figures"].items()}
    assert {name: np.shape(x) for name, x in samples.items()} == {WEFTNN: (2, 3), BASELINE: (2, 3)}
    assert np.min(samples[BASELINE]) >= 0.002, "each launch ran the baseline's own package"
    assert report.lead_text(paired.lead(samples[WEFTNN], samples[BASELINE])) in finished.stdout


@pytest.mark.unsanitized
def test_a_baseline_without_the_package_is_not_timed(benchmark, tmp_path):
    write_case(tmp_path / "model")
    finished = benchmark("compare.py", *BRIEFLY, "--baseline", tmp_path, "--launches", 2)
    assert finished.returncode == 1 and "has no Python package" in finished.stdout


# Each token's logits are the sum of its id and those before it.
DECODER = """g (int64[1, n] input_ids, float[1, 1, past, 1] past_key_values)
    => (float[1, n, 1] logits, float[1, 1, ?, 1] present)
    <int64[2] axes = {1, 3}, int64[1] last = {2}, int64 along = {1}> {
  x = Cast<to = 1>(input_ids)
  rows = Unsqueeze(x, axes)
  present = Concat<axis = 2>(past_key_values, rows)
  before = ReduceSum<keepdims = 0>(past_key_values)
  sums = CumSum(x, along)
  totals = Add(sums, before)
  logits = Unsqueeze(totals, last)
}"""


@pytest.mark.unsanitized
@pytest.mark.parametrize("rival", [ORT, BASELINE])
def test_generation_follows_the_cache(benchmark, slow_baseline, tmp_path, rival):
    save_model(tmp_path / "sums", parse(DECODER))
    ids = np.arange(140)
    np.savez(tmp_path / "sums/reference.npz", ids=ids, logits=ids.cumsum()[:, None])
    options = ["--baseline", slow_baseline, "--launches", 2] if rival == BASELINE else []
    finished = benchmark("generation.py", "--threads", 1, "--contexts", 5, *options)
    assert finished.returncode == 0, finished.stderr
    assert f"{WEFTNN} / {rival}" in finished.stdout
    assert finished.stdout.count("0.00e+00 / 0.00e+00") == 2
    assert ("±" in finished.stdout) == (rival == BASELINE)


@pytest.mark.unsanitized
def test_a_model_too_small_to_split_gains_nothing_from_cores(benchmark, tmp_path):
    write_case(tmp_path / "small")
    finished = benchmark("many_cores.py", "small", "--threads", 16, "--batches", 8)
    assert finished.returncode == 0, finished.stderr
    text = (tmp_path / "many_cores.md").read_text()
    assert " 1.0x |" in text and "missed by small" in text and "[8, 4]" in text
