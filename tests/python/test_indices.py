"""In an ONNX model an index out of range is an error, wherever it comes from and on any device."""

import itertools
import json
import os
import re

import numpy as np
import onnx
import pytest
from in_process import package
from onnx import numpy_helper
from operator_cases import one_node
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


@pytest.mark.parametrize("index", [0, 5, -1, 6])
def test_max_unpool_takes_only_positions(run, saved, index):
    path = saved(
        """g (float[1, 1, 3] x, int64[1, 1, 3] at) => (float[] y) {
           y = MaxUnpool<kernel_shape = [2], strides = [2]>(x, at) }"""
    )
    found = run(path, [np.float32([[[1, 2, 3]]]), np.int64([[[2, 0, index]]])])
    if index in (-1, 6):
        assert f"{index} is out of range" in str(found)
    else:
        expected = {0: [3, 0, 1, 0, 0, 0], 5: [2, 0, 1, 0, 0, 3]}[index]
        np.testing.assert_array_equal(found, [[expected]])


@pytest.mark.parametrize("index", [2**63 - 1, -(2**63), 2**32])
def test_the_extremes(run, saved, index):
    path = saved(indexing_model(3, USES[0], SOURCES[0], PLACES[0]))
    assert f"the index {index} is" in run(path, [np.int64([0, index]), np.int64(0)])


POSITIONS = """g (float[n] x) => (float[n] y) <int64 zero = {0}, int64 one = {1},
    float[4] table = {5, 6, 7, 8}> { shape = Shape(x) count = Squeeze(shape)
    places = Range(zero, count, one) rows = Gather(table, places) y = Add(x, rows) }"""


def test_a_text_longer_than_the_table_of_positions(run, saved):
    for count in (0, 1, 4):
        np.testing.assert_array_equal(
            run(saved(POSITIONS), [np.zeros(count, "f")]), 5 + np.r_[:count]
        )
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


@pytest.mark.parametrize("place", [0, 500, 1000])
@pytest.mark.parametrize("kind", ["int32", "int64"])
def test_one_bad_element_among_many(run, saved, kind, place):
    path = saved(f"""g ({kind}[1001] a) => (float[1001] y) <float[3] table = {{5, 6, 7}}>
        {{ one = Div(a, a) index = Mul(a, one) y = Gather(table, index) }}""")
    a = np.full(1001, 2, kind)
    for bad, message in [(0, "divided by 0"), (3, "the index 3 is"), (-4, "the index -4 is")]:
        a[place] = bad
        assert message in str(run(path, [a]))
    a[place] = -3
    np.testing.assert_array_equal(run(path, [a]), np.float32([5, 6, 7])[a])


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


def ones(*shape):
    return np.ones(shape, np.float32)


def checked_node(name, x):
    """A node that is no plain gather, with `x` as its position or length. It allows 0 to 3."""
    at, table = np.int64([x]), np.arange(8, dtype=np.float32).reshape(4, 2)
    op, operands, fields = {
        "reverse": ("ReverseSequence", [table[:3, :1], at], {}),
        "rotary": ("RotaryEmbedding", [ones(1, 1, 1, 4), table, table, at[None]], {}),
        "scatter": ("TensorScatter", [table[None], ones(1, 1, 2), at], {}),
        "attention": (
            "Attention",
            [ones(1, 1, 1, 2), *[table[None, None, :3]] * 2, None, None, None, at],
            {},
        ),
        "embed": (
            "com.microsoft.EmbedLayerNormalization",
            [np.int32([at]), None, table**2, table, None, ones(2), ones(2)],
            {},
        ),
        "loss": ("NegativeLogLikelihoodLoss", [table.T[:1], at], {}),
        "lstm": (
            "LSTM",
            [ones(3, 1, 1), ones(1, 4, 1), ones(1, 4, 1), None, np.int32(at)],
            {"hidden_size": 1},
        ),
    }[name]
    return one_node(op, operands, opset=24, **fields)


def count_nodes(path):
    return len(onnx.load(path).graph.node)


@pytest.mark.parametrize("flags", [[], ["--optimize"]])
@pytest.mark.parametrize(
    "name", ["reverse", "rotary", "scatter", "attention", "embed", "loss", "lstm"]
)
def test_a_converted_model_fails_where_its_source_does(weftnn, run, saved, tmp_path, name, flags):
    source = saved(checked_node(name, 1)[0])
    copy, again = tmp_path / "copy.onnx", tmp_path / "again.onnx"
    weftnn("convert", source, copy, *flags)
    weftnn("convert", copy, again, *flags)
    assert count_nodes(again) <= count_nodes(copy)
    for x in (1, 3, 4, -1, -4, 99):
        feed = checked_node(name, x)[1]
        expected = run(source, feed.values())
        assert isinstance(expected, str) == (x not in (1, 3))
        for path in (copy, again):
            found = run(path, feed.values())
            if isinstance(expected, str):
                assert "out of range" in str(found)
                with pytest.raises(Exception, match=r"out of|Invalid value"):
                    open_session(path).run(None, feed)
            else:
                np.testing.assert_allclose(found, expected, 1e-5)
                np.testing.assert_allclose(open_session(path).run(None, feed)[0], expected, 1e-5)


@pytest.mark.parametrize("form", ["fed", "dynamic"])
@pytest.mark.parametrize("size", [1000, 5000])
def test_converting_again_adds_nothing(weftnn, run, saved, tmp_path, size, form):
    model, _ = one_node("TensorScatter", [ones(1, size, 1), ones(1, 1, 1), np.int64([0])], opset=24)
    if form == "dynamic":
        model.graph.input[0].type.tensor_type.shape.dim[1].dim_param = "n"
    paths = [saved(model), *(tmp_path / f"{k}.onnx" for k in range(3))]
    for source, target in itertools.pairwise(paths):
        weftnn("convert", source, target)
    # Once, a dynamic size is spelt with one more node, and nodes that have no name gain one.
    counts = [count_nodes(path) for path in paths[1:]]
    assert counts[2] <= counts[1] <= counts[0] + (form == "dynamic")
    assert paths[3].stat().st_size < paths[1].stat().st_size + 200
    assert "out of range" in run(paths[3], [ones(1, size, 1), ones(1, 1, 1), np.int64([-1])])


@pytest.mark.parametrize("op", ["Gather", "GatherElements", "ScatterElements"])
def test_plain_indexing_gains_no_nodes(weftnn, saved, tmp_path, op):
    operands = [ones(3), np.int64([1]), ones(1)][: 2 + (op == "ScatterElements")]
    weftnn("convert", saved(one_node(op, operands)[0]), tmp_path / "copy.onnx")
    assert count_nodes(tmp_path / "copy.onnx") == 1


@pytest.mark.parametrize("constant", [False, True])
@pytest.mark.parametrize(
    ("use", "last"),
    [
        ("y = SequenceAt(s, at)", 2),
        ("t = SequenceErase(s, at) y = ConcatFromSequence<axis = 0>(t)", 2),
        ("t = SequenceInsert(s, x, at) y = ConcatFromSequence<axis = 0>(t)", 3),
    ],
)
def test_a_position_in_a_sequence(weftnn, run, saved, tmp_path, use, last, constant):
    for at in (-3, last, -5, last + 1):
        feed = {"x": np.float32([1, 2]), "i": np.array(at)}
        given = f"Constant<value_int = {at}>()" if constant else "Identity(i)"
        paths = [saved(f"""g (float[2] x, int64 i) => (float[] y) {{ at = {given} a = Neg(x)
            b = Add(x, x) s = SequenceConstruct(x, a, b) {use} }}""")]  # fmt: skip
        if not constant and last == 2:
            paths.append(tmp_path / "copy.onnx")
            weftnn("convert", *paths)
        for path in paths:
            found = run(path, feed.values())
            if -3 <= at <= last:
                np.testing.assert_array_equal(found, open_session(paths[0]).run(None, feed)[0])
            else:
                assert f"the index {at} is out of range for an axis of size 3" in str(found)


def test_a_refused_scatter_leaves_a_buffer_that_it_updates_in_place():
    weftnn = package()
    model = parse(
        "g (float[4] table, int64[2] at, float[2] new) => (float[4] out)"
        "{ out = ScatterElements(table, at, new) }"
    )
    session = weftnn.InferenceSession(model.SerializeToString())
    table = weftnn.OrtValue.ortvalue_from_numpy(np.zeros(4, np.float32))
    binding = session.io_binding()
    binding.bind_ortvalue_input("table", table)
    binding.bind_ortvalue_output("out", table)
    binding.bind_cpu_input("new", np.float32([1, 2]))
    binding.bind_cpu_input("at", np.array([0, 9]))
    with pytest.raises(Exception, match="the index 9 is out of range"):
        session.run_with_iobinding(binding)
    assert table.numpy().tolist() == [0, 0, 0, 0]
    binding.bind_cpu_input("at", np.array([0, 3]))
    session.run_with_iobinding(binding)
    assert table.numpy().tolist() == [1, 0, 0, 2]


@pytest.mark.parametrize("gap", [0, 1])
def test_a_flattened_index_is_checked_unless_sizes_prove_it(weftnn, run, saved, gap):
    """PyTorch exports x[rows, columns] so. On a GPU a check would cost a round trip."""
    path = saved(f"""g (float[r, c] x) => (float[r, c] y)
        <int64 zero = {{0}}, int64 one = {{1}}, int64 gap = {{{gap}}}, int64[1] last = {{-1}}> {{
        sizes = Shape(x) r = Gather(sizes, zero) c = Gather(sizes, one) pitch = Add(c, gap)
        rows = Range(zero, r, one) columns = Range(zero, c, one) upright = Unsqueeze(rows, last)
        starts = Mul(upright, pitch) at = Add(starts, columns)
        flat = Reshape(x, last) y = Gather(flat, at) }}""")
    x = np.float32([[1, 2, 3], [4, 5, 6]])
    np.testing.assert_array_equal(run(path, [x[:1]]), x[:1])
    if gap:
        assert "the index 6 is out of range for an axis of size 6" in run(path, [x])
    else:
        np.testing.assert_array_equal(run(path, [x]), x)
    report = weftnn("bench", path, "--reference", "--runs=1", "--profile", "--json").stdout
    assert ("check" in [step["kernel"] for step in json.loads(report)["profile"]]) == bool(gap)
