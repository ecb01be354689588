"""Operators over random attributes: index limits, empty tensors, NaN, numerics and old opsets."""

import numpy as np
import onnx
import pytest
from operator_cases import by_reference, one_node, property_test

LIMITS = [2**63 - 1, -(2**63), 2**31 - 1, -(2**31), 10**9]


def any_shape(c, least_rank=0):
    """Scalars and empty tensors are common."""
    return c.ints(0, 3, c.int(least_rank, 3)).tolist()


def some_axes(c, rank, least=0):
    return [int(a) - rank * c.int(0, 1) for a in c.rng.permutation(rank)[: c.int(least, rank)]]


def sliced_places(size, start, end, step):
    start, end = (k + size if k < 0 else k for k in (start, end))
    if step > 0:
        return range(min(max(start, 0), size), min(max(end, 0), size), step)
    return range(min(max(start, 0), size - 1), min(max(end, -1), size - 1), step)


@property_test(80)
def test_slice_limits(c):
    y = x = c.floats(*c.ints(0, 6, c.int(1, 3)))
    axes = some_axes(c, x.ndim, 1)
    starts, ends = (
        [c.pick(c.int(-8, 8), c.int(-3, 3), c.pick(*LIMITS)) for _ in axes] for _ in "se"
    )
    steps = [c.pick(1, 1, 2, -1, -1, -3, *LIMITS[:2]) for _ in axes]
    for axis, *bounds in zip(axes, starts, ends, steps, strict=True):
        y = y.take(np.array(sliced_places(x.shape[axis], *bounds), np.int64), axis)
    c.add("Slice", [x, starts, ends, axes, steps], [y])
    c.add("Slice", [x], opset=9, starts=starts, ends=ends, axes=[a % x.ndim for a in axes])


@property_test(30)
def test_pad(c):
    x = c.floats(*c.ints(3, 5, c.int(1, 3)))
    pads, mode = c.ints(-1, 6, 2, x.ndim), c.pick("constant", "edge", "reflect", "wrap")
    cropped = x[
        tuple(slice(max(-b, 0), n - max(-a, 0)) for n, b, a in zip(x.shape, *pads, strict=True))
    ]
    fill = {"constant_values": 2.5} if mode == "constant" else {}
    y = np.pad(cropped, np.maximum(pads, 0).T, mode, **fill)
    c.add("Pad", [x, pads.ravel(), np.float32(2.5)], [y], mode=mode)
    beyond = np.int64(c.pick([-5, 4], [3, -4], [-3, 1]))
    c.add("Pad", [c.floats(3), beyond, np.float32(2.5)], [np.full(3 + beyond.sum(), 2.5, "f")])


REDUCTIONS = {
    "Sum": np.sum,
    "Prod": np.prod,
    "Max": lambda x, **k: np.max(x, initial=-np.inf, **k),
    "Min": lambda x, **k: np.min(x, initial=np.inf, **k),
    "L1": lambda x, **k: np.sum(np.abs(x), **k),
    "L2": lambda x, **k: np.sqrt(np.sum(x * x, **k)),
    "SumSquare": lambda x, **k: np.sum(x * x, **k),
    "LogSumExp": lambda x, **k: np.logaddexp.reduce(x, **k),
}


def with_nan(c, x):
    if x.size:
        x.flat[c.int(0, x.size - 1)] = np.nan
    return x


@property_test(80)
def test_reductions_by_opset(c):
    x = c.pick(c.floats(*any_shape(c)), with_nan(c, c.floats(c.int(1, 3), c.int(1, 70))))
    name, opset, axes = c.pick(*REDUCTIONS), c.pick(11, 13, 18), some_axes(c, x.ndim)
    fields, operands = {"keepdims": c.int(0, 1)}, [x]
    if opset >= (13 if name == "Sum" else 18):
        operands.append(np.array(axes, np.int64) if axes or c.int(0, 1) else None)
        fields["noop_with_empty_axes"] = c.int(0, 1)
    elif axes:
        fields["axes"] = axes
    reduced = axes if axes or fields.get("noop_with_empty_axes") else range(x.ndim)
    with np.errstate(invalid="ignore"):
        y = REDUCTIONS[name](x, axis=tuple(reduced), keepdims=bool(fields["keepdims"]))
    c.add(f"Reduce{name}", operands, [np.float32(y)], opset=opset, **fields)


@property_test(10)
def test_nan_propagates(c):
    a, b = (with_nan(c, c.floats(2, size)) for size in [c.int(1, 70)] * 2)
    c.add("Min", [a, b], [np.minimum(a, b)])
    c.add("Max", [a, b, b[0]], [np.maximum(np.maximum(a, b), b[0])])
    c.add("Relu", [a], [np.maximum(a, 0)])
    c.add("Clip", [a, np.float32(-1), np.float32(0.5)], [np.clip(a, -1, 0.5)])
    c.add("MaxPool", [a[None]], [a.max(1)[None, :, None]], kernel_shape=[a.shape[1]])


@property_test(15)
def test_empty_tensors_and_scalars(c):
    x = c.floats(*any_shape(c), dtype=c.pick(np.float32, np.float64))
    shape, axis = np.array(x.shape, np.int64), c.int(0, x.ndim)
    c.add(c.pick("Sigmoid", "Abs", "Shape", "Size", "IsNaN", "Transpose"), [x], by_reference)
    c.add("Add", [x, x.dtype.type(2)], [x + 2])
    c.add("ReduceL2", [np.float32(-2), [c.int(-1, 0)]], [np.float32(2)], opset=18)
    c.add("Expand", [x, [2, *[1] * x.ndim]], [np.stack([x, x])])
    c.add("Reshape", [x, shape[::-1]], [x.reshape(shape[::-1])], allowzero=1)
    c.add("Unsqueeze", [x, [axis]], [np.expand_dims(x, axis)])
    c.add("Squeeze", [x], [x.squeeze()])
    c.add("Flatten", [x], [x.reshape(shape[:axis].prod(), shape[axis:].prod())], axis=axis)
    c.add("ConstantOfShape", [shape], [np.zeros(shape, np.float32)])
    x = c.floats(*any_shape(c, 1))
    axis, repeats = c.int(0, x.ndim - 1), c.ints(0, 2, x.ndim)
    other = c.floats(*x.shape[:axis], c.int(0, 2), *x.shape[axis + 1 :])
    c.add("Concat", [x, other, x], [np.concatenate([x, other, x], axis)], axis=axis)
    c.add("Tile", [x, repeats], [np.tile(x, repeats)])
    c.add("CumSum", [x, axis], [np.cumsum(x, axis)])
    c.add("NonZero", [x > 0], [np.array(np.nonzero(x > 0))])
    c.add(
        "Gather", [x, np.zeros((2, 0), np.int64)], [x.take(np.zeros((2, 0), int), axis)], axis=axis
    )
    c.add("Softmax", [x], [np.exp(x) / np.exp(x).sum(axis, keepdims=True)], axis=axis)
    w = c.floats(x.shape[-1], *c.ints(0, 3, c.int(0, 1)))
    c.add("MatMul", [x, w], [x @ w])


@property_test(15)
def test_reshape_split_and_range(c):
    x = c.floats(*c.ints(1, 4, 3))
    c.add("Reshape", [x, c.pick([0, -1], [-1, 0, 1], [0, 0, 0], [-1], [1, 0, -1])])
    parts = c.int(1, 3)
    c.add("Split", [c.floats(2, c.int(7, 11))], outputs=parts, num_outputs=parts, axis=-1)
    dtype = c.pick(np.int32, np.int64, np.float32)
    c.add("Range", [dtype(c.int(-9, 9)), dtype(c.int(-9, 9)), dtype(c.pick(-3, -1, 1, 2))])
    name, axis = c.pick("Softmax", "LogSoftmax", "Hardmax"), c.int(-3, 2)
    c.add(name, [x], opset=c.pick(11, 13), axis=axis)


@property_test(2)
def test_batch_statistics_before_the_training_mode_attribute(c):
    """As PyTorch exports a layer that keeps no running statistics."""
    x, parameters = c.floats(2, 3, c.int(2, 5)), np.abs(c.floats(4, 3))
    c.add("BatchNormalization", [x, *parameters], opset=c.pick(7, 9, 13), outputs=5, epsilon=0.1)


@property_test(2, atol=2e-3)
def test_batch_statistics_beyond_the_range_of_the_input(c):
    x, one, zero = np.float16(c.floats(2, 3, 4) * 1000), np.ones(3, "f"), np.zeros(3, "f")
    c.add("BatchNormalization", [x, one, zero, zero, one * 1e6], [np.float16(np.float32(x) / 1000)])


@property_test(12, atol=2e-3)
def test_normalization_with_a_large_mean(c):
    """The inputs are exact in float32, and their variance is 1e-6 of their mean's square."""
    x = (c.pick(0, 1000) + c.ints(-64, 64, 2, 4, c.int(8, 70)) / 32).astype(np.float32)

    def normal(v, axes):
        v = v.astype(np.float64)
        return (v - v.mean(axes, keepdims=True)) / np.sqrt(v.var(axes, keepdims=True) + 1e-5)

    axis = c.int(0, 2)
    scale, bias = c.floats(*x.shape[c.int(axis, 2) :]), c.floats(*x.shape[axis:])
    y = normal(x, tuple(range(axis, 3))) * scale + bias
    c.add("LayerNormalization", [x, scale, bias], [np.float32(y)], axis=axis)
    scale, bias = c.floats(4), c.floats(4)
    y = normal(x, 2) * scale[:, None] + bias[:, None]
    c.add("InstanceNormalization", [x, scale, bias], [np.float32(y)])
    y = normal(x.reshape(2, 2, -1), 2).reshape(x.shape)
    per_channel = np.float32(y * scale[:, None] + bias[:, None])
    c.add("GroupNormalization", [x, scale, bias], [per_channel], num_groups=2)
    per_group = np.float32(y * scale[:2].repeat(2)[:, None] + bias[:2].repeat(2)[:, None])
    c.add("GroupNormalization", [x, scale[:2], bias[:2]], [per_group], opset=18, num_groups=2)


@property_test(15)
def test_integer_products_never_saturate(c):
    def extremes(*shape):
        limits = np.iinfo(c.pick(np.int8, np.uint8))
        return c.rng.choice([limits.min, limits.max, limits.max], shape).astype(limits.dtype)

    a = extremes(2, c.int(1, 5), c.int(1, 300))
    b = extremes(a.shape[2], c.int(1, 20))
    a_zero, b_zero = c.pick(a[0, 0, 0], a[0, :, 0]), c.pick(b[0, 0], b[0])
    y = (a.astype(np.int32) - a_zero.reshape(-1, 1)) @ (b.astype(np.int32) - b_zero)
    c.add("MatMulInteger", [a, b, a_zero, b_zero], [y])
    x, w = extremes(1, 40, 4, 4), extremes(3, 40, 3, 3)
    c.add("ConvInteger", [x, w, x.flat[0], w.flat[0]], by_reference, pads=[1, 0, 1, 2])
    big = c.ints(-(2**30), 2**30, 3, 4)
    c.add("MatMul", [big, big.T], [big @ big.T])


@property_test(20)
def test_wide_integer_products_wrap(c):
    kind = c.pick(np.int32, np.uint32, np.int64, np.uint64)
    limits = np.iinfo(kind)
    rows, depth, columns = c.int(1, 14), c.int(0, 300), c.int(1, 70)
    a, b, addend = (
        c.rng.integers(limits.min, limits.max, shape, kind)
        for shape in [(2, rows, depth), (depth, columns), columns]
    )
    c.add("MatMul", [a, b], [a @ b])
    c.add("MatMul", [a[0, 0], b], [a[0, 0] @ b])
    c.add("Gemm", [a[0], b.T.copy(), addend], [a[0] @ b + addend], transB=1)
    c.add("Einsum", [a, b], [np.einsum("bik,kj->bji", a, b)], equation="bik,kj->bji")


@property_test(15)
def test_quantization(c):
    x, axis, block = c.floats(5, c.int(2, 9)), c.int(-2, 1), c.pick(0, 2, 4)
    shape = [x.shape[axis]] if c.int(0, 1) else []
    if block:
        shape = list(x.shape)
        shape[axis] = -(-shape[axis] // block)
    scale = np.abs(c.floats(*shape)) / 50 + np.float32(0.01)
    zero = c.ints(0, 99, *shape, dtype=c.pick(np.int8, np.uint8, np.int16, np.uint16))
    fields = {"axis": axis, "block_size": block}
    (q,) = c.expected("QuantizeLinear", [x, scale, zero], by_reference, **fields)
    c.add("QuantizeLinear", [x, scale, zero], [q], **fields)
    c.add("DequantizeLinear", [q, scale, c.pick(zero, None)], by_reference, **fields)
    c.add("DynamicQuantizeLinear", [x * c.pick(0, 1, 1) + c.pick(0, 9)], outputs=3)


@property_test(25, atol=1e-4)
def test_einsum(c):
    sizes = dict(zip("abcdE", c.ints(1, 3, 5), strict=True))
    terms = ["".join(c.pick(*sizes) for _ in range(c.int(0, 3))) for _ in range(c.int(1, 3))]
    spread = c.pick("", "...")
    operands = [c.floats(*[2] * c.int(0, len(spread) // 3), *map(sizes.get, t)) for t in terms]
    labels = c.rng.permutation(sorted(set("".join(terms))))
    output = c.pick("", f" -> {''.join(labels[: c.int(0, len(labels))])}{spread}")
    equation = ",".join(spread + t for t in terms) + output
    c.add("Einsum", operands, [np.einsum(equation, *operands)], equation=equation or " ")


@property_test(15)
def test_selection(c):
    x, axis = np.round(c.floats(*c.ints(1, 9, 3))) + np.float32(0), c.int(-3, 2)
    c.add("TopK", [x, [c.int(0, x.shape[axis])]], outputs=2, axis=axis, largest=c.int(0, 1))
    c.add("Unique", [x], outputs=4, sorted=c.int(0, 1))
    c.add("Unique", [c.ints(0, 1, 2, 9)], outputs=4, axis=1, sorted=c.int(0, 1))
    c.add("Compress", [x, c.floats(c.int(0, x.shape[axis])) > 0], axis=axis)
    limits = [[c.int(0, 20)], np.float32([c.pick(0, 0.2, 0.5)]), c.pick(None, np.float32([0]))]
    operands = [np.abs(c.floats(2, 30, 4)), c.floats(2, 3, 30), *limits]
    c.add("NonMaxSuppression", operands, center_point_box=c.int(0, 1))


@property_test(10)
def test_diagonals_beside_and_beyond_the_matrix(c):
    shape, k = c.ints(0, 4, 2), c.int(-5, 5)
    c.add("EyeLike", [c.floats(*shape)], [np.eye(*shape, k, np.float32)], k=k)


@property_test(15, atol=1e-4)
def test_fourier_and_determinant(c):
    def parts(z):
        return np.stack([z.real, z.imag], -1).astype(np.float32)

    x, axis, length = c.floats(c.int(2, 9), c.int(2, 40), 2), c.int(0, 1), c.int(1, 40)
    z = x[..., 0].astype(np.float64) + 1j * x[..., 1]
    c.add("DFT", [x, length, axis], [parts(np.fft.fft(z, length, axis))])
    c.add("DFT", [x], [parts(np.fft.ifft(z, None, axis))], opset=17, axis=axis, inverse=1)
    c.add("DFT", [x[..., :1], length, axis], [parts(np.fft.rfft(z.real, length, axis))], onesided=1)
    real = np.float32(np.fft.irfft(z, length, axis))[..., None]
    c.add("DFT", [x, length, axis], [real], onesided=1, inverse=1)
    signal, window, step = c.floats(2, 50, 1), c.floats(length), c.int(1, 9)
    frames = np.lib.stride_tricks.sliding_window_view(signal[..., 0], length, 1)[:, ::step]
    c.add("STFT", [signal, step, window], [parts(np.fft.rfft(np.float64(frames) * window))])
    matrices = c.floats(2, *[c.int(0, 5)] * 2)
    c.add("Det", [matrices], [np.linalg.det(matrices)])


def attend(q, k, v, bias):
    """A row with no key left gives zeros."""
    k, v = (x.repeat(q.shape[1] // x.shape[1], 1) for x in (k, v))
    weights = np.exp(np.float64(q) @ k.swapaxes(2, 3) / np.sqrt(q.shape[3]) + bias)
    return np.float32(weights / np.maximum(weights.sum(3, keepdims=True), 1e-300) @ v)


@property_test(25)
def test_attention_masks(c):
    groups, rows, fresh, past = c.int(1, 2), c.int(1, 5), c.int(1, 5), c.int(0, 3)
    q = c.floats(2, groups * c.int(1, 2), rows, 8)
    k, v = c.floats(2, groups, past + fresh, 8), c.floats(2, groups, past + fresh, 4)
    keep = c.floats(*c.pick((), (2, 1)), rows, past + fresh) > 0
    keep[..., 0, :] = False
    bias, causal = np.where(keep, 0, -np.inf).astype(np.float32), c.int(0, 1)
    visible = np.tri(rows, past + fresh, past if causal else 99, dtype=bool)
    y = attend(q, k, v, np.where(visible, bias, -np.inf))
    operands = [
        q,
        k[:, :, past:],
        v[:, :, past:],
        c.pick(keep, bias),
        k[:, :, :past],
        v[:, :, :past],
    ]
    c.add("Attention", operands, [y, k, v], outputs=3, is_causal=causal)
    c.add("Attention", operands, [y], is_causal=causal, softcap=1e4)


@property_test(10)
def test_attention_on_a_partly_filled_cache(c):
    """The last query lines up with the last filled key, and scores are capped before masks."""
    rows, room, cap = c.pick(1, 1, 3), c.int(4, 7), c.pick(0.0, 0.5)
    q, k, v = c.floats(2, 2, rows, 8), c.floats(2, 2, room, 8), c.floats(2, 2, room, 4)
    filled, bias = c.ints(rows, room, 2), c.floats(rows, room)
    visible = np.arange(room) <= filled[:, None, None, None] - rows + np.arange(rows)[:, None]
    raw = q @ k.swapaxes(2, 3) / np.float32(8**0.5)
    capped = cap * np.tanh(raw / cap) if cap else raw
    masked = np.where(visible, capped + bias, np.float32(-np.inf))
    weights = np.exp(masked) / np.exp(masked).sum(-1, keepdims=True)
    operands, mode = [q, k, v, bias, None, None, filled], c.int(0, 3)
    fields = {"opset": 24, "is_causal": 1, "softcap": cap}
    c.add("Attention", operands, [weights @ v], **fields)
    fields |= {"outputs": ["y", "", "", "scores"], "qk_matmul_output_mode": mode}
    c.add("Attention", operands, [weights @ v, [raw, capped, masked, weights][mode]], **fields)


@property_test(4)
def test_attention_does_not_hide_a_nan(c):
    rows = c.pick(2, 40)
    q, k, v = (c.floats(1, 1, rows, 8) for _ in "qkv")
    keep = np.ones((rows, rows), bool)
    keep[0] = False
    y = attend(q, k, v, np.where(keep, 0, -np.inf))
    q[0, 0, 1, 3] = y[0, 0, 1] = np.nan
    c.add("Attention", [q, k, v, keep], [y])


def draw(weftnn, folder, op, operands=(), form="fixed", **fields):
    model, feed = one_node(op, operands, form, **fields)
    onnx.save(model, folder / "model.onnx")
    for k, x in enumerate(feed.values()):
        np.save(folder / f"input_{k}.npy", x)
    weftnn("run", folder / "model.onnx", "--inputs", folder, "-o", folder / "out")
    return np.load(folder / "out" / "output_0.npy")


def test_random_distributions(weftnn, tmp_path):
    """Each bound is above four standard errors of 40,000 draws."""
    shape, seed = [200, 200], {"seed": 1.0}
    y = draw(weftnn, tmp_path, "RandomNormal", shape=shape, mean=3.0, scale=2.0, **seed)
    np.testing.assert_allclose([y.mean(), y.std(), np.mean(y > 5)], [3, 2, 0.1587], atol=0.05)
    assert abs(np.corrcoef(y.flat[1:], y.flat[:-1])[0, 1]) < 0.025
    y = draw(weftnn, tmp_path, "RandomUniformLike", [y], low=-1.0, high=3.0, **seed)
    np.testing.assert_allclose(np.quantile(y, [0, 0.25, 1]), [-1, 0, 3], atol=0.04)
    chances = np.full(shape, 0.3, np.float32)
    assert abs(draw(weftnn, tmp_path, "Bernoulli", [chances], **seed).mean() - 0.3) < 0.01
    y = draw(weftnn, tmp_path, "Dropout", [chances, np.float32(0.25), True], seed=1)
    np.testing.assert_allclose([y.max(), np.mean(y == 0)], [0.4, 0.25], atol=0.01)
    logits = np.log(np.float32([[1, 2, 7]]))
    y = draw(weftnn, tmp_path, "Multinomial", [logits], sample_size=40000, **seed)
    np.testing.assert_allclose(np.bincount(y[0]) / y.size, [0.1, 0.2, 0.7], atol=0.01)


@pytest.mark.parametrize("form", ["fixed", "dynamic"])
@pytest.mark.parametrize("classes", [1, 2, 16, 17])
def test_multinomial_reaches_every_class(weftnn, tmp_path, classes, form):
    logits = np.where(np.eye(classes), 0, -np.inf).astype(np.float32)
    y = draw(weftnn, tmp_path, "Multinomial", [logits], form, sample_size=50)
    np.testing.assert_array_equal(y, np.arange(classes).repeat(50).reshape(-1, 50))


def test_only_a_seed_repeats_a_draw(weftnn, tmp_path):
    seeds = [{"seed": 1.0}, {"seed": 1.0}, {"seed": 2.0}, {}, {}]
    draws = [draw(weftnn, tmp_path, "RandomUniform", shape=[8], **s).tobytes() for s in seeds]
    assert draws[0] == draws[1]
    assert len(set(draws)) == 4
