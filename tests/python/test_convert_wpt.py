"""Every conformance graph of the Web Platform Tests, from the builder to each form."""

import json
from collections import Counter

import numpy as np
import onnx
import pytest
from conversion import convert, run_elsewhere
from wpt_builder import build_network, wpt_array

pytestmark = pytest.mark.unsanitized

# ONNX Runtime's Sigmoid is not accurate relative to a result near 0, so onnx.reference judges this.
BEYOND_RUNTIME = {"batchNormalization default + sigmoid"}


def ordinal(x):
    """Neighbouring floats have neighbouring ordinals."""
    bits = np.abs(x).view(f"uint{8 * x.itemsize}").astype(np.int64)
    return np.where(np.signbit(x), -bits, bits)


def distance(found, entry, metric):
    expected = wpt_array(entry)
    if entry["dataType"].endswith("int4"):
        found = found.astype(expected.dtype)
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    differing = found != expected
    found, expected = found[differing], expected[differing]
    if metric == "ATOL":
        gaps = np.abs(found.astype(np.float64) - wpt_array(entry, np.float64)[differing])
    elif found.dtype.kind == "f":
        gaps = np.abs(ordinal(found) - ordinal(expected))
    else:
        gaps = [abs(int(a) - int(b)) for a, b in zip(found, expected, strict=True)]
    return np.max(gaps, initial=0)


def check_case(case, folder):
    network = build_network(case)
    network.save(folder / "built.onnx")
    onnx.checker.check_model(folder / "built.onnx", full_check=True)
    used = {port.name for port in onnx.load(folder / "built.onnx").graph.input}
    feed = {name: wpt_array(entry) for name, entry in case["inputs"].items() if name in used}
    network.save(folder / "first.webnn")
    convert(folder / "first.webnn", folder / "first.json")
    convert(folder / "first.json", folder / "second.webnn")
    assert (folder / "first.webnn").read_bytes() == (folder / "second.webnn").read_bytes()
    convert(folder / "second.webnn", folder / "read.onnx")
    tolerance = case["tolerance"]
    for name in ("read.onnx", "built.onnx"):
        with np.errstate(all="ignore"):
            outputs, engine = run_elsewhere(folder / name, feed, case["name"] not in BEYOND_RUNTIME)
            for found, entry in zip(outputs, case["expectedOutputs"].values(), strict=True):
                gap = distance(np.asarray(found), entry, tolerance["metric"])
                assert gap <= tolerance["value"], f"{name} in {engine}: {gap}, above {tolerance}"
    return engine


@pytest.mark.parametrize("step", [8, pytest.param(1, marks=pytest.mark.full)])
def test_graphs_give_the_expected_values_in_other_engines(test_data, tmp_path, step):
    folders = [test_data / "wpt-webnn" / name for name in ("conformance", "int4")]
    files = sorted(path for folder in folders for path in folder.glob("*.json"))
    engines, faults = Counter(), []
    for case in (case for path in files for case in json.loads(path.read_text())["cases"][::step]):
        try:
            engines[check_case(case, tmp_path)] += 1
        except Exception as error:
            faults.append(f"{case['name']}: {str(error)[:200]}")
        for path in tmp_path.iterdir():
            path.unlink()
    print(dict(engines))
    assert engines and not faults, "\n" + "\n".join(faults)
