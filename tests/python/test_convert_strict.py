"""The long forms of --strict, against the reference evaluator on the original model."""

import warnings

import numpy as np
import onnx
import pytest
from in_process import package
from ml_cases import LEVELS, features, indexed_trees, listed_trees, ml_node
from operator_cases import Cases, one_node
from test_onnx_decoders import linear_attention_case, window_case
from value_cases import parse

pytestmark = pytest.mark.unsanitized

ODD = [np.nan, np.inf, -np.inf, 0.0, -0.0]


@pytest.fixture
def c(tmp_path, request):
    return Cases(tmp_path, list(request.node.name.encode()))


def by_reference(path, feed):
    return list(package().load(path, reference=True).run(feed).values())


def check(c, model, *feeds, tolerance=0.0):
    """The tolerance is a share of each output's largest finite magnitude."""
    source, strict = c.folder / "source.onnx", c.folder / "strict.webnn"
    onnx.save(model, source)
    package().convert(source, strict, strict=True)
    converted = package().load(strict)
    for feed in feeds:
        for found, expected in zip(
            converted.run(feed).values(), by_reference(source, feed), strict=True
        ):
            if tolerance and expected.dtype.kind == "f":
                atol = tolerance * np.abs(expected[np.isfinite(expected)]).max(initial=1)
                np.testing.assert_allclose(found, expected, 0, atol, strict=True)
            else:
                np.testing.assert_array_equal(found, expected, strict=True)


def with_some(c, x, choices, share=0.15):
    return np.where(c.rng.random(x.shape) < share, c.rng.choice(choices, x.shape), x).astype(
        x.dtype
    )


@pytest.mark.parametrize("largest", [0, 1])
@pytest.mark.parametrize("dtype", ["float32", "float16", "int64", "uint64", "uint8", "int32"])
def test_top_k_keeps_ties_and_nan_in_order(c, dtype, largest):
    for size, k in (1, 1), (7, 7), (8, 3), (37, 1), (100, 17):
        axis = c.int(0, 2)
        x = np.moveaxis(c.ints(0, 5, size, 2, 3), 0, axis).astype(dtype)
        ends = ODD if x.dtype.kind == "f" else [np.iinfo(dtype).min, np.iinfo(dtype).max]
        x = with_some(c, x, np.array(ends, dtype), 0.4)
        check(c, *one_node("TopK", [x, [k]], "fixed", outputs=2, axis=axis, largest=largest))


@pytest.mark.parametrize("reduction", ["none", "add", "mul", "max", "min"])
@pytest.mark.parametrize("dtype", ["float32", "int64", "int8"])
def test_scatters_take_every_duplicate(c, dtype, reduction):
    def numbers(*shape):
        x = c.ints(-2, 2, *shape).astype(dtype)
        return with_some(c, x, ODD, 0.04) if dtype == "float32" else x

    for count in 1, 5, 16:
        operands = [numbers(4, 3, 2), c.ints(-3, 2, 3, count, 2), numbers(3, count, 2)]
        check(c, *one_node("ScatterElements", operands, axis=1, reduction=reduction))
        depth = c.int(1, 3)
        operands = [numbers(4, 3, 2), c.ints(-2, 1, 2, count, depth)]
        operands.append(numbers(2, count, *(4, 3, 2)[depth:]))
        check(c, *one_node("ScatterND", operands, reduction=reduction))


@pytest.mark.parametrize("corners", [0, 1])
@pytest.mark.parametrize("outside", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_grid_sample(c, mode, outside, corners):
    fields = {"mode": mode, "padding_mode": outside, "align_corners": corners}
    for image in (4, 5), (1, 8), (6,), (2, 3, 4):
        x = with_some(c, c.floats(2, 3, *image), ODD, 0.01)
        grid = c.floats(2, *(5, 4, 2)[: len(image)], len(image)) * 1.5
        grid = with_some(c, grid, np.arange(-12, 13) / 4, 0.3)  # on pixels, and between two
        grid = with_some(c, grid, ODD, 0.05)
        check(c, *one_node("GridSample", [x, grid], **fields), tolerance=1e-5)


@pytest.mark.parametrize("length", [1, 2, 15, 400, 521, 1024, 1030])
def test_dft(c, length):
    for parts, fields in (1, {"onesided": 1}), (1, {}), (2, {}), (2, {"inverse": 1}):
        check(c, *one_node("DFT", [c.floats(2, length, parts)], **fields), tolerance=1e-5)


@pytest.mark.parametrize(("length", "parts"), [(16, 1), (30, 2), (1200, 1)])
def test_stft(c, length, parts):
    operands = [c.floats(2, 3 * length + 1, parts), np.int64(length // 3), c.floats(length)]
    check(c, *one_node("STFT", operands, "fixed", onesided=2 - parts), tolerance=1e-5)


@pytest.mark.parametrize("reverse", [0, 1])
@pytest.mark.parametrize("exclusive", [0, 1])
def test_running_products(c, exclusive, reverse):
    fields = {"exclusive": exclusive, "reverse": reverse}
    for size in 1, 8, 13:
        for x in with_some(c, c.floats(9, size), ODD, 0.05), c.ints(-3, 3, 2, size):
            check(c, *one_node("CumProd", [x, np.int64(1)], "fixed", 26, **fields), tolerance=1e-6)
        x = with_some(c, c.floats(size, 9) * c.pick(1, 500), ODD)
        check(c, *one_node("LogCumSumExp", [x], opset=29, axis=0), tolerance=1e-6)


@pytest.mark.parametrize(
    "factors",
    [
        [1e-30, 1e30, 1e30, -1e-35, 1e-30, 1e38, 3],
        [1e30, 1e-30, 1e-30, 1e30, 0, 1e30, 1e30],
        [0] + [2] * 300,
        [1e-37] + [1.4] * 500,
        [3e38, 1e-20, 1e-20, np.inf, 1e-30, 1e-30],
    ],
)
def test_products_overflow_only_where_the_running_one_does(c, factors):
    x = np.float32(factors)
    expected = np.cumprod(x, dtype=np.float64)
    scattered = [x[:1], np.zeros(len(x) - 1, np.int64), x[1:]]
    for (model, feed), wanted in (
        (one_node("CumProd", [x, np.int64(0)], "fixed", 26), expected),
        (one_node("ScatterElements", scattered, reduction="mul"), expected[-1:]),
    ):
        onnx.save(model, c.folder / "a.onnx")
        package().convert(c.folder / "a.onnx", c.folder / "b.webnn", strict=True)
        [found] = package().load(c.folder / "b.webnn").run(feed).values()
        np.testing.assert_allclose(found, wanted, len(x) * np.finfo(np.float32).eps)


def test_half_precision_updates_are_summed_without_overflow(c):
    operands = [np.float16([-6e4]), np.int64([0, -1]), np.float16([6e4, 6e4])]
    check(c, *one_node("ScatterElements", operands, reduction="add"))


@pytest.mark.parametrize("size", [1, 2, 5, 12])
def test_elimination_pivots(c, size):
    x = c.rng.permutation(c.floats(size, size, 3) / 4 + 2 * np.eye(size)[..., None])
    x = np.moveaxis(x, 2, 0).astype(np.float32)
    check(c, *one_node("com.microsoft.Inverse", [x]), tolerance=1e-5)
    x[0, :, 0] = 0
    check(c, *one_node("Det", [x]), tolerance=1e-5)


@pytest.mark.parametrize("make", [linear_attention_case, window_case])
def test_decoder_layers(c, make):
    for _ in range(12):
        op, operands, fields = make(c)
        model, feed = one_node(op, operands, **fields)
        if "x6" in feed:  # The total length is a size.
            model.graph.initializer.append(onnx.numpy_helper.from_array(feed.pop("x6"), "x6"))
        check(c, model, feed, tolerance=1e-5)


@pytest.mark.parametrize("aggregate", ["SUM", "MIN", "MAX"])
def test_trees(c, aggregate):
    for _ in range(6):
        trees = listed_trees(c, "target", lambda: range(c.int(1, 3)), lambda: float(c.floats()))
        fields = trees | {"n_targets": 3, "aggregate_function": aggregate}
        x = features(c, np.float32)
        check(c, *ml_node("TreeEnsembleRegressor", [x], **fields), tolerance=1e-6)
        fields = indexed_trees(c, 2, np.float32, range(7))
        check(c, *ml_node("TreeEnsemble", [x], opset=5, **fields), tolerance=1e-6)


def test_lookup(c):
    x = c.rng.choice([*LEVELS, np.nan], (5, 9)).astype(np.float32)
    fields = {"keys_floats": [1, np.nan, 0, np.inf], "values_int64s": [5, 6, 7, 8]}
    check(c, *ml_node("LabelEncoder", [x], opset=4, **fields))


# ---- Control flow ----

X = np.float32([[1, -2, 3], [4, 5, -6]])

SCAN = """g (float[2, 3] x) => (float[2] last, float[2, 3] sums) <float[2] zero = {0, 0}> {
    last, sums = Scan <num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
        scan_output_axes = [1], body = b (float[2] sum, float[2] item) => (float[2] a, float[2] b) {
            a = Add (sum, item)
            b = Tanh (a)
        }> (zero, x)
}"""

# As TensorFlow writes one: a counter ends it. A value grows, and a slice follows the counter.
WHILE = """g (float[2, 3] x) => (float[2, n] y)
        <int64[1] zero = {0}, int64[1] one = {1}, int64[1] end = {3}, bool yes = {1}> {
    count, y = Loop <body = b (int64 i, bool go, int64[1] at, float[2, m] all)
            => (bool[1] again, int64[1] next, float[2, k] more) {
        next = Add (at, one)
        again = Less (next, end)
        column = Slice (x, at, next, one)
        more = Concat <axis = 1> (all, column)
    }> (, yes, zero, x)
}"""

BREAK = """g (float[2, 3] x) => (float[2, 3] y) <int64 most = {6}, float enough = {20}> {
    y = Loop <body = b (int64 i, bool go, float[2, 3] a) => (bool again, float[2, 3] b) {
        b = Add (a, a)
        top = ReduceMax <keepdims = 0> (b)
        again = Less (top, enough)
    }> (most, , x)
}"""

# As PyTorch writes a list that is appended to and stacked.
LIST = """g (float[2, 3] x) => (float[40, 2, 3] y) <int64 count = {40}> {
    none = SequenceEmpty <dtype = 1> ()
    last, all = Loop <body = b (int64 i, bool go, float[2, 3] a, seq(float[2, 3]) items)
            => (bool again, float[2, 3] b, seq(float[2, 3]) more) {
        again = Identity (go)
        b = Sin (a)
        more = SequenceInsert (items, b)
    }> (count, , x, none)
    y = ConcatFromSequence <axis = 0, new_axis = 1> (all)
}"""

NESTED = """g (float[2, 3] x) => (float[2, 3] y) <int64 count = {3}, float one = {1}> {
    y = Loop <body = b (int64 i, bool go, float[2, 3] a) => (bool again, float[2, 3] b) {
        again = Identity (go)
        top = ReduceMax <keepdims = 0> (a)
        is_large = Greater (top, one)
        b = If (is_large) <else_branch = e () => (float[2, 3] n) { n = Neg (a) },
            then_branch = t () => (float[2, 3] r) {
                r = Loop <body = c (int64 k, bool on, float[2, 3] p) => (bool more, float[2, 3] q) {
                    more = Identity (on)
                    q = Sub (p, one)
                }> (i, , a)
            }>
    }> (count, , x)
}"""

# As TorchScript writes `for i in range(6)` with a `break`: only a counter bounds it.
COUNTED = """g (float[2, 3] x) => (float[2, 3] y, int64 count)
        <int64 zero = {0}, int64 one = {1}, int64 most = {6}, float enough = {20}, bool yes = {1}> {
    y, count = Loop <body = b (int64 i, bool go, float[2, 3] a, int64 at)
            => (bool again, float[2, 3] b, int64 next) {
        b = Add (a, a)
        top = ReduceMax <keepdims = 0> (b)
        is_small = Less (top, enough)
        next = Add (at, one)
        is_early = Less (next, most)
        again = And (is_early, is_small)
    }> (, yes, x, zero)
}"""

SHORT_CIRCUIT = """If (is_small) <then_branch = t () => (bool p) { p = Identity (is_early) },
    else_branch = e () => (bool q) { q = Not (yes) }>"""

LOOPS = {
    "scan": SCAN,
    "while": WHILE,
    "break": BREAK,
    "list": LIST,
    "nested": NESTED,
    "counted": COUNTED,
    "short circuit": COUNTED.replace("And (is_early, is_small)", SHORT_CIRCUIT),
}


@pytest.mark.parametrize("name", LOOPS)
def test_loops_are_unrolled(c, name):
    check(c, parse(LOOPS[name]), *({"x": X * np.float32(k)} for k in (1, 9, 0.01)), tolerance=1e-6)


def choice(yes, no, ports="float[2, 3] x"):
    return parse(f"""g (bool c, {ports}) => (float[] y) <int64[1] zero = {{0}}> {{
        y = If (c) <then_branch = t () => (float[] a) {{ {yes} }},
                    else_branch = e () => (float[] b) {{ {no} }}>
    }}""")


def test_a_branch_that_is_not_taken_does_no_harm(c):
    risky = "q = Div (i, d) r = Gather (x, q) s = Log (r) a = Div (s, s)"
    model = choice(risky, "b = Neg (x)", "float[2, 3] x, int64[2] i, int64[2] d")
    check(
        c,
        model,
        {"c": np.array(True), "x": abs(X) + 1, "i": np.int64([2, 0]), "d": np.int64([2, 1])},
        {"c": np.array(False), "x": X, "i": np.int64([9, 99]), "d": np.int64([0, 1])},
    )


def test_a_branch_that_cannot_fit_the_sizes_gives_nan(c):
    with pytest.warns(match="the then branch of .* cannot run at these sizes"):
        check(c, choice("a = MatMul (x, x)", "b = Neg (x)"), {"c": np.array(False), "x": X})
    [found] = by_reference(c.folder / "strict.webnn", {"c": np.array(True), "x": X})
    assert np.isnan(found).all()


def after_a_misfit(output_type, then):
    return parse(f"""g (bool c, bool d, float[2, 3] x) => ({output_type}[] y, float[2, 3] z) {{
        either = If (c) <then_branch = t () => (float[] a) {{
            a = If (d) <then_branch = u () => (float[] p) {{ p = Abs (x) }},
                        else_branch = v () => (float[] q) {{ q = MatMul (x, x) }}>
        }}, else_branch = e () => (float[] b) {{ b = Neg (x) }}>
        {then}
        z = Relu (x)
    }}""")


def test_no_later_operator_makes_numbers_of_a_failed_run(c):
    model = after_a_misfit("float", "above = Greater (either, x) y = Cast <to = 1> (above)")
    feeds = [
        {"c": np.array(a), "d": np.array(b), "x": X} for a in (True, False) for b in (False, True)
    ]
    with pytest.warns(match="the else branch of .* NaN in every output"):
        check(c, model, *feeds[1:])
    assert np.isnan(by_reference(c.folder / "strict.webnn", feeds[0])).all()


def test_a_loop_may_end_before_an_iteration_that_cannot_run(c):
    """The search stops at the first row with a large element. It has a limit of 5, and 2 rows."""
    model = parse("""g (bool c, float[2, 3] x) => (float[3] y)
            <int64 most = {5}, float enough = {2}, float[3] zeros = {0, 0, 0}> {
        y = If (c) <else_branch = e () => (float[3] n) { n = Identity (zeros) },
            then_branch = t () => (float[3] r) {
                r = Loop <body = b (int64 i, bool go, float[3] a) => (bool again, float[3] row) {
                    row = Gather (x, i)
                    top = ReduceMax <keepdims = 0> (row)
                    again = Less (top, enough)
                }> (most, , zeros)
            }>
    }""")
    feeds = [{"c": np.array(True), "x": x} for x in (X, X / 2, X / 9)]
    with pytest.warns(match="an iteration of .* cannot run"):
        check(c, model, *feeds[:2], feeds[2] | {"c": np.array(False)})
    assert np.isnan(by_reference(c.folder / "strict.webnn", feeds[2])).all()


def test_ranks_may_differ_on_the_way_to_one_shape(c):
    model = choice("a = Unsqueeze (x, zero)", "b = Neg (x)")
    model.graph.node[0].output[0] = "either"
    model.graph.node.append(onnx.helper.make_node("ReduceMax", ["either"], ["y"], keepdims=0))
    check(c, model, *({"c": np.array(truth), "x": X} for truth in (True, False)))


def by_data(text):
    return parse(f"g (float[2, 3] x, int64[1] k) => (float[] y) {{ {text} }}")


# The parts fit the growing value only in the first iteration.
UNEVEN = """g (float[2, 3] x) => (float[2, n] y)
        <int64 count = {2}, int64 zero = {0}, int64[2] parts = {1, 2}> {
    y = Loop <body = b (int64 i, bool go, float[2, m] all) => (bool again, float[2, k] more) {
        again = Identity (go)
        pieces = SplitToSequence <axis = 1> (all, parts)
        first = SequenceAt (pieces, zero)
        more = Concat <axis = 1> (all, first)
    }> (count, , x)
}"""

REFUSED = {
    r"If at .* shape is \[3, 2\] or \[2, 3\]": choice("a = Transpose (x)", "b = Neg (x)"),
    "If at .* not fixed. --dim": choice("a = Abs (x)", "b = Neg (x)", "float[n] x"),
    "Loop at .* iterations depends on data": parse(BREAK.replace("(most,", "(,")),
    "output 'y', as int64 has no NaN": after_a_misfit("int64", "y = ArgMax (either)"),
    "gets an index .* out of range": parse(
        BREAK.replace("Less (top, enough)", "Identity (go)").replace(
            "b = Add (a, a)", "row = Gather (x, i) b = Add (a, row)"
        )
    ),
    "the sum of split is 3, expected 4": parse(UNEVEN),
    "the limit of 100000 added nodes": parse(NESTED.replace("{3}", "{999999}")),
    "ReduceSum at .* a rank or an axis depends on data": by_data("y = ReduceSum (x, k)"),
    "TopK at 'y', as it takes sizes or positions from data$": by_data("y, i = TopK (x, k)"),
    "express: the operator Slice at 'y', as [a-z ]*$": by_data(
        "end = Add (k, k) y = Slice (x, k, end)"
    ),
    "NonZero at 'a', as its result's size": by_data("a = NonZero (x) y = Cast <to = 1> (a)"),
    "the type float64 in the Cast at 'a'": by_data("a = Cast <to = 11> (x) y = Cast <to = 1> (a)"),
    "RoiAlign at .* sampling_ratio is 0": parse(
        "g (float[1, 1, 2, 2] x, float[1, 4] r, int64[1] b) => (float[] y)"
        " { y = RoiAlign (x, r, b) }"
    ),
    "Resize at .* scales or region come from data": parse(
        "g (float[2] x, float[2] r) => (float[] y) <int64[1] n = {3}> { y = Resize"
        ' <coordinate_transformation_mode = "tf_crop_and_resize"> (x, r, , n) }'
    ),
    "DFT at .* not fixed. --dim": parse("g (float[1, n, 1] x) => (float[] y) { y = DFT (x) }"),
    "prime factor .* 2048": parse("g (float[1, 2053, 1] x) => (float[] y) { y = DFT (x) }"),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals_give_the_reason(tmp_path, message):
    onnx.save(REFUSED[message], tmp_path / "a.onnx")
    for name, options in ("b.webnn", {"strict": True}), ("b.mjs", {}):
        with pytest.raises(package().Error, match=message):
            package().convert(tmp_path / "a.onnx", tmp_path / name, **options)
    assert [path.name for path in tmp_path.iterdir()] == ["a.onnx"]


def test_without_strict_extensions_stay_and_the_warning_names_the_option(c):
    model, _ = one_node("GridSample", [c.floats(1, 1, 2, 2), c.floats(1, 1, 1, 2)])
    onnx.save(model, c.folder / "a.onnx")
    with pytest.warns(match="GridSample.*--strict"):
        package().convert(c.folder / "a.onnx", c.folder / "b.webnn")
    assert "gridSample(" in (c.folder / "b.webnn").read_text()


@pytest.mark.parametrize("optimize", [False, True])
def test_onnx_keeps_an_axis_that_depends_on_data(tmp_path, optimize):
    model = parse("""g (float[n, m] x, int64[1] k) => (float[] y) <float two = {2}> {
        sums = ReduceSum <keepdims = 0> (x, k)
        y = Mul (sums, two)
    }""")
    source, again = tmp_path / "a.onnx", tmp_path / "b.onnx"
    onnx.save(model, source, save_as_external_data=True, size_threshold=0)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        package().convert(source, again, dims={"n": 2}, optimize=optimize)
    assert len(caught) == optimize
    sizes = onnx.load(again).graph.input[0].type.tensor_type.shape.dim
    assert [size.dim_value or size.dim_param for size in sizes] == [2, "m"]
    for axis in 0, 1:
        [found] = by_reference(again, {"x": X, "k": np.int64([axis])})
        np.testing.assert_array_equal(found, 2 * X.sum(axis))
