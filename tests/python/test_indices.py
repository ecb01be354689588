"""In an ONNX model an index out of range is an error, wherever it comes from and on any device."""

import os
import re

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from runtime_oracle import open_session, parse

# Each takes the indices `at` [2] into `table` [size].
USES = [
    "y = Gather(table, at)",
    "y = GatherElements(table, at)",
    "tuples = Unsqueeze(at, second) y = GatherND(table, tuples)",
    "y = ScatterElements(table, at, two)",
    'y = ScatterElements<reduction = "add">(table, at, two)',
    "tuples = Unsqueeze(at, second) y = ScatterND(table, tuples, two)",
]
# Each makes `at` equal the input `ids`.
SOURCES = [
    "at = Identity(ids)",
    "less = Sub(ids, one) at = Add(less, one)",
    "narrow = Cast<to = 6>(ids) at = Cast<to = 7>(narrow)",
    "real = Cast<to = 1>(ids) at = Cast<to = 7>(real)",
    "same = Equal(ids, ids) at = Where(same, ids, one)",
    "a, b = Split<num_outputs = 2>(ids) at = Concat<axis = 0>(a, b)",
]
# Each runs NODES, and gives their `y` as `out`. The input `zero` is 0.
PLACES = [
    "NODES out = Identity(y)",
    """on = Less(zero, one) out = If(on) <then_branch = t () => (float[] y) { NODES },
       else_branch = e () => (float[] other) { other = Identity(two) }>""",
    """trips = Add(zero, one) out = Loop(trips, "") <body =
       b (int64 i, bool go) => (bool more, float[] y) { more = Identity(go) NODES }>""",
    "ahead = CumSum(ids, zero) axes = Unsqueeze(zero, first) wide = Unsqueeze(ids, axes) DEFERRED",
]
CONSTANTS = "int64 one = {1}, int64[1] first = {0}, int64[1] second = {1}, float[2] two = {1, 2}"


def indexing_model(size, use, source, place):
    # An axis that is data puts what depends on it in a part that is compiled during the run.
    deferred = "back = Squeeze(wide, axes) " + source.replace("ids", "back") + f" {use} "
    nodes = place.replace("NODES", f"{source} {use}")
    nodes = nodes.replace("DEFERRED", deferred + "out = Identity(y)")
    model = parse(f"g (int64[2] ids, int64 zero) => (float[] out) <{CONSTANTS}> {{ {nodes} }}")
    table = np.arange(size, dtype=np.float32) + 5
    model.graph.initializer.append(numpy_helper.from_array(table, "table"))
    return model


@pytest.fixture
def run(weftnn, tmp_path):
    """Gives the model's output, or its error message."""

    def run_model(path, inputs, *flags):
        for k, x in enumerate(inputs):
            np.save(tmp_path / f"input_{k}.npy", x)
        result = weftnn("run", path, "--inputs", tmp_path, "-o", tmp_path, *flags, status=None)
        assert result.returncode in (0, 1), result.stderr
        return result.stderr if result.returncode else np.load(tmp_path / "output_0.npy")

    return run_model


@pytest.fixture
def saved(tmp_path):
    def save(model):
        onnx.save(parse(model) if isinstance(model, str) else model, tmp_path / "model.onnx")
        return tmp_path / "model.onnx"

    return save


def expect_range(run, path, size, *flags):
    session = open_session(path)
    for index in (size - 1, -size):
        ids = np.int64([index, size // 2 if size > 2 else index])
        (expected,) = session.run(None, {"ids": ids, "zero": np.array(0)})
        np.testing.assert_array_equal(run(path, [ids, np.int64(0)], *flags), expected)
    for index in (size, -size - 1, 2**20):
        message = f"'y': the index {index} is out of range for an axis of size {size}"
        assert message in str(run(path, [np.int64([0, index]), np.int64(0)], *flags))


@pytest.mark.parametrize("seed", range(144 if os.environ.get("WEFT_TEST_FULL") == "1" else 24))
def test_every_route(run, saved, seed):
    rng = np.random.default_rng(seed)
    size = int(rng.choice([1, 3, 16, 300]))
    model = indexing_model(size, USES[seed % 6], rng.choice(SOURCES), PLACES[seed // 6 % 4])
    expect_range(run, saved(model), size, *[[], ["--reference"]][rng.integers(2)])


@pytest.mark.unsanitized
@pytest.mark.parametrize("device", ["opencl", "opengl", "cuda"])
@pytest.mark.parametrize("case", range(3))
def test_on_a_device(weftnn, run, saved, device, case):
    if not re.search(rf"^{device}(:0)? +available", weftnn("devices").stdout, re.MULTILINE):
        pytest.skip(f"there is no {device} device")
    model = indexing_model(7, USES[2 * case + case // 2], SOURCES[1], PLACES[case])
    expect_range(run, saved(model), 7, "--device", device)


@pytest.mark.parametrize("index", [2**63 - 1, -(2**63), 2**32])
def test_the_extremes(run, saved, index):
    path = saved(indexing_model(3, USES[0], SOURCES[0], PLACES[0]))
    assert f"the index {index} is" in run(path, [np.int64([0, index]), np.int64(0)])


POSITIONS = """g (float[n] x) => (float[n] y) <int64 zero = {0}, int64 one = {1},
    float[4] table = {5, 6, 7, 8}> { shape = Shape(x) count = Squeeze(shape)
    places = Range(zero, count, one) rows = Gather(table, places) y = Add(x, rows) }"""


def test_a_text_longer_than_the_table_of_positions(run, saved):
    for count in (0, 1, 4):
        np.testing.assert_array_equal(run(saved(POSITIONS), [np.zeros(count, "f")]), 5 + np.r_[:count])
    message = run(saved(POSITIONS), [np.zeros(9, "f")])
    assert re.search(r"'rows': the index [4-8] is out of range for an axis of size 4", str(message))


def test_a_branch_that_is_not_taken_cannot_fail(run, saved):
    path = saved("""g (bool on) => (float y) <float[2] table = {5, 6}, int64 far = {9}> { y = If(on)
        <then_branch = t () => (float a) { a = Gather(table, far) },
         else_branch = e () => (float b) { b = ReduceSum<keepdims = 0>(table) }> }""")
    assert run(path, [np.array(False)]) == 11
    assert "the index 9 is out of range" in str(run(path, [np.array(True)]))


@pytest.mark.parametrize("op", ["Div", "Mod"])
def test_an_integer_divided_by_zero(run, saved, op):
    path = saved(f"g (int32[2] a, int32[2] b) => (int32[2] y) {{ y = {op}(a, b) }}")
    assert "'y': an integer is divided by 0" in str(run(path, np.int32([[4, 5], [2, 0]])))


@pytest.mark.parametrize("flags", [[], ["--optimize"]])
@pytest.mark.parametrize("use", USES)
def test_onnx_stays_checked_and_webnn_clamps(weftnn, run, saved, tmp_path, use, flags):
    source = saved(indexing_model(3, use, SOURCES[1], PLACES[0]))
    weftnn("convert", source, tmp_path / "copy.onnx", *flags)
    kinds = {node.op_type for node in onnx.load(tmp_path / "copy.onnx").graph.node}
    assert not kinds & {"Clip", "Min", "Max", "Where"}
    expect_range(run, tmp_path / "copy.onnx", 3)
    if "reduction" not in use:
        weftnn("convert", source, tmp_path / "copy.webnn", *flags)
        clamped = run(source, [np.int64([0, 2]), np.int64(0)])
        found = run(tmp_path / "copy.webnn", [np.int64([0, 7]), np.int64(0)])
        np.testing.assert_array_equal(found, clamped)
