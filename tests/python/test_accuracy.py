"""A faster method may change rounding and nothing else; and integers never pass through floats."""

import math
import os
import platform

import numpy as np
import onnx.parser
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from onnx import TensorProto
from operator_cases import Cases, one_node

FULL = os.environ.get("WEFT_TEST_FULL") == "1"
ISAS = [None, "avx2" if platform.machine() == "x86_64" else None]
NO_DATA = [np.nan, np.inf, -np.inf, -3.4e38, 9.96921e36, -9999, -999, 1e9]


@pytest.fixture
def compute(weftnn, tmp_path):
    """Gives one node's output. Its later operands are constants, unless `form` is "fed"."""

    def run(op, operands, *flags, form="fixed", isa=None, **fields):
        model, feed = one_node(op, operands, form, **fields)
        (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
        for k, x in enumerate(feed.values()):
            np.save(tmp_path / f"input_{k}.npy", x)
        env = os.environ | ({"WEFT_ISA": isa} if isa else {})
        weftnn("run", "model.onnx", "--inputs", ".", "-o", ".", *flags, cwd=tmp_path, env=env)
        return np.load(tmp_path / "output_0.npy")

    return run


def plain_convolution(x, w):
    windows = sliding_window_view(np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)]), (3, 3), (2, 3))
    with np.errstate(all="ignore"):
        return np.einsum("nchwij,ocij->nohw", np.float64(windows), np.float64(w), optimize=True)


@pytest.fixture(params=range(40 if FULL else 6))
def image_case(request, compute):
    """A generator, the shapes of an image and a filter that suit Winograd's method, and Conv."""
    rng = np.random.default_rng(request.param)
    channels, filters = rng.choice([24, 32, 45, 64], 2)
    size = rng.integers(8, 12, 2) if request.param % 3 == 0 else rng.integers(15, 34, 2)
    how = {"form": rng.choice(["fixed", "dynamic"]), "isa": ISAS[request.param % 2]}

    def convolve(x, w):
        return compute("Conv", [np.float32(x), np.float32(w)], pads=[1] * 4, **how)

    return rng, (2, channels, *size), (filters, channels, 3, 3), convolve


def test_counting_a_mask_is_exact(image_case):
    rng, image, filters, convolve = image_case
    mask = np.broadcast_to(rng.random((2, 1, *image[2:])) < 0.1, image)
    for w in (np.ones(filters), rng.integers(-3, 4, filters), rng.integers(-90, 90, filters) / 8):
        np.testing.assert_array_equal(convolve(mask, w), plain_convolution(mask, w))


def test_a_filter_of_one_sign_keeps_signs_and_zeros(image_case):
    rng, image, filters, convolve = image_case
    x = rng.random(image) * (rng.random((2, 1, *image[2:])) < 0.1)
    w = rng.random(filters) * rng.choice([-1, 1], (filters[0], 1, 1, 1))
    np.testing.assert_allclose(convolve(x, w), plain_convolution(x, w), rtol=1e-5)


def test_a_no_data_pixel_reaches_only_its_own_windows(image_case):
    rng, image, filters, convolve = image_case
    x, w = rng.normal(size=image), rng.normal(size=filters) / np.sqrt(9 * image[1])
    for value in NO_DATA:
        spoilt, holes = x.copy(), np.zeros((2, 1, *image[2:]))
        for row, column in rng.integers(0, image[2:], (3, 2)):
            spoilt[0, rng.choice([slice(None), 5]), row, column] = value
            holes[0, 0, row, column] = 1
        reached = plain_convolution(holes, np.ones((filters[0], 1, 3, 3))) > 0
        found = convolve(spoilt, w)
        np.testing.assert_allclose(found[~reached], plain_convolution(x, w)[~reached], atol=2e-4)
        assert np.isfinite(value) or not np.isfinite(found[reached]).any()


def test_a_pruned_tap_does_not_see_a_no_data_block(image_case):
    rng, image, filters, convolve = image_case
    x, w = rng.normal(size=image), rng.normal(size=filters) * (rng.random(filters) < 0.4)
    x[:, 5, 3:8, 2:] = -1e20
    error = np.abs(convolve(x, w) - plain_convolution(x, w))
    assert (error <= 1e-5 * plain_convolution(np.abs(x), np.abs(w))).all()


def test_a_huge_channel_does_not_hide_an_outlier(image_case):
    rng, image, filters, convolve = image_case
    x, w = rng.normal(size=image), rng.normal(size=filters) / np.sqrt(9 * image[1])
    x[:, -1], w[1:, -1], x[:, 3, 5, 5] = 1e6, 0, 1e6
    error = np.abs(convolve(x, w) - plain_convolution(x, w))
    assert (error <= 1e-4 * plain_convolution(np.abs(x), np.abs(w))).all()


@pytest.mark.parametrize("step", [1, 1 / 2, 1 / 128, 3 / 256])
def test_fixed_point_filters_that_fill_int8_are_exact(image_case, step):
    rng, image, filters, convolve = image_case
    x, w = rng.integers(-8, 9, image), rng.integers(-127, 128, filters)
    w[:, :2, 0, 0], w[:, 0, 1, 1] = 0, 127
    np.testing.assert_array_equal(convolve(x, w * step), plain_convolution(x, w * step))


def test_windows_of_zeros_give_zero_under_trained_filters(image_case):
    rng, image, filters, convolve = image_case
    x = rng.normal(size=image) * (rng.random((2, 1, *image[2:])) < 0.1)
    w = rng.normal(size=filters)
    np.testing.assert_array_equal(convolve(x, w) == 0, plain_convolution(x, w) == 0)


def plain_line_convolution(x, w, dilation):
    reach = (w.shape[2] - 1) * dilation + 1
    windows = sliding_window_view(np.float64(x), reach, 2)[..., ::dilation]
    with np.errstate(all="ignore"):
        return np.einsum("ncxk,ock->nox", windows, np.float64(w), optimize=True)


@pytest.fixture(params=[(3, 1), (5, 2), (7, 3), (11, 1)], ids=str)
def line_case(request, compute):
    """Lines and a filter that suit Toom-Cook's method, Conv, and the same in float64."""
    taps, dilation = request.param
    rng = np.random.default_rng(taps)
    x, w = rng.normal(size=(2, 64, 300)), rng.normal(size=(72, 64, taps)) / np.sqrt(64 * taps)

    def convolve(x, w, *flags):
        how = {"dilations": [dilation], "isa": ISAS[dilation % 2]}
        return compute("Conv", [np.float32(x), np.float32(w)], *flags, **how)

    return x, w, convolve, lambda x, w: plain_line_convolution(x, w, dilation)


def test_lines_round_differently_and_hardly_more(line_case):
    x, w, convolve, exact = line_case
    fast, plain = convolve(x, w), convolve(x, w, "--plain-sums")
    assert not np.array_equal(fast, plain)
    assert np.std(fast - exact(x, w)) < 4 * np.std(plain - exact(x, w))


def test_designed_filters_and_silence_are_exact_on_lines(line_case):
    x, w, convolve, exact = line_case
    counts, steps = np.round(4 * x), np.round(40 * w)
    np.testing.assert_array_equal(convolve(counts, steps), exact(counts, steps))
    x[..., np.arange(300) % 37 > 2] = 0
    np.testing.assert_array_equal(convolve(x, w) == 0, exact(x, w) == 0)


def test_a_no_data_sample_reaches_only_its_own_windows(line_case):
    x, w, convolve, exact = line_case
    spoilt, places = x.copy(), 20 + 33 * np.arange(len(NO_DATA))
    spoilt[0, 5, places], spoilt[1][:, places] = NO_DATA, NO_DATA
    clean = exact(spoilt != x, np.ones_like(w)) == 0
    np.testing.assert_allclose(convolve(spoilt, w)[clean], exact(x, w)[clean], atol=5e-5)


@pytest.mark.parametrize("apart", [72, 4])
def test_an_outlier_that_few_filters_read_is_found_on_a_line(line_case, apart):
    x, w, convolve, exact = line_case
    w[np.arange(72) % apart > 0, -1], spoilt = 0, x.copy()
    spoilt[:, -1, 20::33] = np.logspace(9, 4, 9)
    clean = exact(spoilt != x, np.abs(w)) == 0
    np.testing.assert_allclose(convolve(spoilt, w)[clean], exact(x, w)[clean], atol=5e-5)


def terms(kind, *shape):
    """Equal terms are the worst case, since every addition rounds the same way."""
    if kind == "equal":
        return np.full(shape, 0.1, np.float32)
    return np.random.default_rng(0).random(shape, np.float32)


KINDS = pytest.mark.parametrize("kind", ["equal", "uniform"])


@KINDS
@pytest.mark.parametrize("form", ["fixed", "fed"])
@pytest.mark.parametrize(
    ("rows", "depth", "columns"), [(1, 8_000_000, 1), (3, 1_000_003, 5), (1, 90_000, 70)]
)
def test_a_deep_product(compute, kind, form, rows, depth, columns):
    a, b = terms(kind, rows, depth), terms(kind, depth, columns)
    expected = np.float64(a) @ np.float64(b)
    np.testing.assert_allclose(compute("MatMul", [a, b], form=form), expected, rtol=2e-5)


LONG = 2**21 + 3
LONG_SUMS = {
    "ReduceSum": (lambda x, axis: x.sum(axis, keepdims=True), "axes"),
    "ReduceMean": (lambda x, axis: x.mean(axis, keepdims=True), "axes"),
    "ReduceL2": (lambda x, axis: np.sqrt((x * x).sum(axis, keepdims=True)), "axes"),
    "CumSum": (np.cumsum, "axis"),
    "Softmax": (lambda x, axis: np.exp(x) / np.exp(x).sum(axis, keepdims=True), None),
}


@KINDS
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("op", LONG_SUMS)
def test_a_long_axis(compute, op, axis, kind):
    function, operand = LONG_SUMS[op]
    x = terms(kind, *((LONG, 2), (2, LONG))[axis])
    if operand:
        found = compute(op, [x, np.int64([axis] if operand == "axes" else axis)])
    else:
        found = compute(op, [x], axis=axis)
    np.testing.assert_allclose(found, function(np.float64(x), axis), rtol=2e-5)


@KINDS
def test_a_transposed_convolution_over_many_channels(compute, kind):
    x, w = terms(kind, 1, 1 << 20, 1, 2), terms(kind, 1 << 20, 3, 1, 1)
    expected = np.einsum("nchw,co->nohw", np.float64(x), np.float64(w[..., 0, 0]))
    np.testing.assert_allclose(compute("ConvTranspose", [x, w]), expected, rtol=2e-5)


@KINDS
def test_a_window_as_large_as_the_image(compute, kind):
    x = terms(kind, 1, 2, 1500, 1500)
    mean = np.float64(x).mean((2, 3), keepdims=True)
    np.testing.assert_allclose(compute("GlobalAveragePool", [x]), mean, rtol=2e-5)
    np.testing.assert_allclose(compute("AveragePool", [x], kernel_shape=[1500] * 2), mean, 2e-5)
    found = compute("Conv", [x, np.ones((2, 1, 1500, 1500), np.float32)], group=2)
    np.testing.assert_allclose(found, mean * 1500**2, rtol=2e-5)


@KINDS
@pytest.mark.parametrize("queries", [1, 19])
@pytest.mark.parametrize("keys", [12288, 16384, 2 * 12288, 2**20 + 5])
def test_attention_over_many_keys(compute, kind, queries, keys):
    q, k, v = (terms(kind, 1, 1, count, 5) for count in (queries, keys, keys))
    if kind == "uniform":  # The largest score keeps changing.
        k = k + np.linspace(0, 2, keys, dtype=np.float32)[:, None]
    weights = np.exp(np.float64(q[0, 0]) @ k[0, 0].T / 5**0.5)
    expected = weights @ v[0, 0] / weights.sum(1, keepdims=True)
    np.testing.assert_allclose(compute("Attention", [q, k, v], form="fed")[0, 0], expected, 2e-5)


@pytest.mark.parametrize("queries", [1, 19])
def test_attention_that_masks_many_keys(compute, queries):
    q, k, v = (terms("uniform", 1, 1, count, 5) for count in (queries, 40000, 40000))
    keep = np.zeros((queries, 40000), bool)
    keep[:, 30000] = True
    keep[1:2] = False
    expected = np.where(keep[:, 30000, None], v[0, 0, 30000], 0)
    np.testing.assert_allclose(compute("Attention", [q, k, v, keep])[0, 0], expected, 1e-6)


@pytest.mark.parametrize("path", [[], ["--reference"]], ids=["tuned", "reference"])
def test_a_64_bit_integer_rounds_once(compute, path):
    """Each is just past halfway between two floats, by less than a float64 can hold."""
    for dtype, powers in ((np.uint64, range(54, 64)), (np.int64, range(54, 63))):
        x = np.array([2**p + 2 ** (p - 24) + 1 for p in powers], dtype)
        found = compute("Cast", [x], *path, to=TensorProto.FLOAT)
        assert [int(y) for y in found] == [2**p + 2 ** (p - 23) for p in powers]


def toward_zero(total, count):
    return np.int64(np.sign(total) * (abs(total) // count))


def add_large_integers(c):
    x, y = (c.ints(2**54, 2**60, 2, 3) * c.pick(1, -1) for _ in "xy")
    small, start = c.ints(-2, 2, 3, 2), int(x[0, 0])
    c.add("MatMul", [x, small], [x @ small])
    c.add("Gemm", [x, small, y[:, :2]], [x @ small - y[:, :2]], beta=-1.0)
    c.add("Einsum", [x, small], [x @ small], equation="ij,jk")
    c.add("ReduceMean", [x, np.int64([1])], [toward_zero(x.sum(1, keepdims=True), 3)])
    c.add("ReduceSum", [x, np.int64([1])], [x.sum(1, keepdims=True)])
    c.add("ReduceMax", [x, np.int64([1])], [x.max(1, keepdims=True)])
    c.add("ReduceL1", [x, np.int64([1])], [abs(x).sum(1, keepdims=True)])
    c.add("CumSum", [x, np.int64(1)], [x.cumsum(1)])
    c.add("Div", [x, np.int64(7)], [toward_zero(x, 7)])
    c.add("Mod", [x, np.int64(7)], [x % 7])
    c.add("Mod", [x, np.int64(7)], [np.fmod(x, 7)], fmod=1)
    model, feed = one_node("Pow", [x >> 30, np.float32(2)], "fixed")
    c.write(f"square_{start}", model, feed.values(), [(x >> 30) ** 2])
    c.add("Pow", [x >> 30, np.int32(2)], [(x >> 30) ** 2])
    c.add("Clip", [x, x[0, 0] + 1, x[0, 0] + 3], [x.clip(start + 1, start + 3)])
    c.add("Max", [x, x + 1], [x + 1])
    c.add("ArgMax", [start + np.int64([0, 1, 0])], [np.int64([1])])
    c.add("TopK", [start + np.int64([0, 1, 0]), np.int64([1])], [[start + 1], [1]], outputs=2)
    c.add("Pad", [x, np.int64([0, 1, 0, 0]), y[0, 0]], [np.insert(x, 0, y[0, 0], 1)])
    c.add("Range", [x[0, 0], x[0, 0] + 5, np.int64(2)], [start + np.int64([0, 2, 4])])


def test_large_integers_are_exact(weftnn, tmp_path):
    cases = Cases(tmp_path, 0)
    for _ in range(3):
        add_large_integers(cases)
    cases.check(weftnn)


def test_a_whole_float_exponent_is_exact(compute):
    base = np.int64([3, -3, 2**60 + 1, 7, -1, 16, 2, 1])
    exponent = np.float32([39, 39, 1, 0, 65, 0.5, -1, np.nan])
    found = compute("Pow", [base, exponent], form="fed")
    assert found.tolist() == [3**39, -(3**39), 2**60 + 1, 1, -1, 4, 0, 1]


@pytest.mark.parametrize("dtype", [np.int32, np.uint32, np.int64, np.uint64])
def test_an_integer_norm_is_exact(compute, dtype):
    rng, rows = np.random.default_rng(0), [[0, 0, 0]]
    sign = -1 if np.iinfo(dtype).min else 1
    for bits in range(1, 8 * np.dtype(dtype).itemsize - 1):
        for _ in range(8):
            a, b, c = rng.integers(0, 2**bits, 3).tolist()
            m = math.isqrt(a // 2)  # The last row's sum of squares is 1 less than a square.
            rows += [[a, sign * b, c], [sign * a, 0, 0], [2 * m * m, 2 * m, 0]]
    found = compute("ReduceL2", [np.array(rows, dtype), np.int64([1])], keepdims=0)
    assert found.tolist() == [math.isqrt(sum(x * x for x in row)) for row in rows]


# What PyTorch exports for atan2(y, x), when "x" fills the gap.
ATAN2 = """zero = Constant<value_float = 0.0>() pi = Constant<value_float = 3.14159265>()
    slope = Div(y, x) angle = Atan(slope) up = Add(angle, pi) down = Sub(angle, pi)
    above = Greater(y, zero) turned = Where(above, up, down)
    left = Less(%s, zero) phase = Where(left, turned, angle)"""


@pytest.mark.parametrize("flags", [[], ["--reference"]])
@pytest.mark.parametrize("tested", ["x", "y"])
def test_an_exported_atan2_is_0_at_the_origin(weftnn, tmp_path, tested, flags):
    """With the sign of `y` tested the nodes are no atan2, and 0 / 0 stays NaN."""
    model = onnx.parser.parse_model(f"""<ir_version: 8, opset_import: ["": 17]>
        g (float[6] y, float[6] x) => (float[6] phase) {{ {ATAN2 % tested} }}""")
    onnx.save(model, tmp_path / "model.onnx")
    y, x = np.float32([[0, 1, 0, 2, -1, np.nan], [0, 0, 3, -1, -1, 1]])
    np.save(tmp_path / "input_0.npy", y)
    np.save(tmp_path / "input_1.npy", x)
    weftnn("run", "model.onnx", "--inputs", ".", "-o", ".", *flags, cwd=tmp_path)
    found = np.load(tmp_path / "output_0.npy")
    if tested == "x":
        np.testing.assert_allclose(found, np.arctan2(y, x), rtol=1e-6)
    else:
        assert np.isnan(found[0])


def test_a_part_of_an_exported_atan2_keeps_its_nan(weftnn, tmp_path):
    """These nodes come from a formula, whose author saw NaN at the origin."""
    nodes = (ATAN2 % "x").replace("Where(left, turned,", "Where(left, up,")
    model = onnx.parser.parse_model(f"""<ir_version: 8, opset_import: ["": 17]>
        g (float[2] y, float[2] x) => (float[2] phase) {{ {nodes} }}""")
    onnx.save(model, tmp_path / "model.onnx")
    weftnn("run", "model.onnx", "-i", "y=0,-1", "-i", "x=0,-1", "-o", ".", cwd=tmp_path)
    np.testing.assert_allclose(np.load(tmp_path / "output_0.npy"), [np.nan, 1.25 * np.pi], 1e-6)


def test_an_exported_logsigmoid_stays_finite(weftnn, tmp_path):
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 17]>
        g (float[7] x) => (float[7] y) { gate = Sigmoid(x) y = Log(gate) }""")
    onnx.save(model, tmp_path / "model.onnx")
    x = np.float32([-1e4, -110, -90, -3, 0, 3, 20])
    np.save(tmp_path / "input_0.npy", x)
    weftnn("run", "model.onnx", "--inputs", ".", "-o", ".", cwd=tmp_path)
    np.testing.assert_allclose(np.load(tmp_path / "output_0.npy"), -np.logaddexp(0, -x), rtol=1e-6)


@pytest.mark.parametrize("flags", [[], ["--reference"]])
@pytest.mark.parametrize("length", [6, 15, 20, 64, 97, 194, 400])
def test_a_negative_real_bin_has_a_phase_of_pi(weftnn, tmp_path, length, flags):
    """As in PyTorch. With -pi there, a vocoder that reads the phase speaks in another voice."""
    model = onnx.parser.parse_model(f"""<ir_version: 8, opset_import: ["": 17]>
        g (float[1, {9 * length}, 1] signal) => (float[1, B, 9] phase) {{
          length = Constant<value_int = {length}>() frames = STFT(signal, length, "", length)
          bins = Transpose<perm = [0, 2, 1, 3]>(frames)
          first = Constant<value_int = 0>() second = Constant<value_int = 1>()
          x = Gather<axis = 3>(bins, first) y = Gather<axis = 3>(bins, second) {ATAN2 % "x"} }}""")
    onnx.save(model, tmp_path / "model.onnx")
    frames = np.random.default_rng(length).standard_normal((9, length), np.float32)
    np.save(tmp_path / "input_0.npy", frames.reshape(1, -1, 1))
    weftnn("run", "model.onnx", "--inputs", ".", "-o", ".", *flags, cwd=tmp_path)
    expected = np.angle(np.fft.rfft(np.float64(frames))).T
    assert (expected[0] == np.pi).any()
    np.testing.assert_allclose(np.load(tmp_path / "output_0.npy")[0], expected, atol=1e-3)
