"""What opsets 25 to 29 add and change, against onnx.reference or NumPy."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from operator_cases import by_reference, one_node, property_test

GGUF_BLOCKS = {
    "q4_0": (32, 18), "q4_1": (32, 20), "q5_0": (32, 22), "q5_1": (32, 24), "q8_0": (32, 34),
    "q8_1": (32, 36), "q2_k": (256, 84), "q3_k": (256, 110), "q4_k": (256, 144),
    "q5_k": (256, 176), "q6_k": (256, 210), "q8_k": (256, 292), "iq4_nl": (32, 18),
    "iq4_xs": (256, 136), "tq1_0": (256, 54), "tq2_0": (256, 66), "mxfp4": (32, 17),
    "nvfp4": (64, 36), "q1_0": (128, 18), "q2_0": (64, 18),
}  # fmt: skip


@property_test(4, atol=1e-6)
def test_hamming_window_follows_its_opset(c):
    size, periodic = c.int(3, 20), c.int(0, 1)
    wave = np.cos(2 * np.pi * np.arange(size) / (size - 1 + periodic))
    for opset, alpha, beta, given in [
        (28, 25 / 46, 21 / 46, {}),
        (29, 0.54, 0.46, {}),
        (29, 0.75, 0.0, {"alpha": 0.75, "beta": 0.0}),
    ]:
        expected = [np.float32(alpha - beta * wave)]
        c.add("HammingWindow", [np.int64(size)], expected, opset=opset, periodic=periodic, **given)


@property_test(16)
def test_gemm_of_any_rank(c):
    rows, depth, columns = c.ints(1, 4, c.int(0, 3)).tolist(), c.int(1, 9), c.int(1, 9)
    a, b, flip_a, flip_b = c.floats(*rows, depth), c.floats(depth, columns), *c.ints(0, 1, 2)
    bias = c.floats(*[c.pick(1, size) for size in [*rows, columns]][c.int(0, len(rows) + 1) :])
    operands = [a.swapaxes(-1, -2) if flip_a and rows else a, b.T if flip_b else b, bias]
    fields = {"transA": int(flip_a), "transB": int(flip_b), "alpha": 0.5, "beta": 2.0}
    c.add("Gemm", operands, [np.float32(0.5 * a @ b + 2 * bias)], opset=29, **fields)


@property_test(12)
def test_scatter_mean_does_not_overflow(c):
    dtype = c.pick(np.int8, np.uint8, np.int32, np.int64, np.uint64)
    x, updates = (c.ints(np.iinfo(dtype).min, np.iinfo(dtype).max, 6, dtype=dtype) for _ in "xu")
    indices = c.ints(-6, 5, 6)
    groups = [[int(x[k]), *map(int, updates[indices % 6 == k])] for k in range(6)]
    expected = [np.array([sum(group) // len(group) for group in groups], dtype)]
    fields = {"opset": 29, "reduction": "mean"}
    c.add("ScatterElements", [x, indices, updates], expected, **fields)
    c.add("ScatterND", [x, np.int32(indices[:, None]), updates], expected, **fields)


@property_test(3)
def test_an_empty_index_tuple_scatters_to_the_whole_tensor(c):
    x = c.floats(*c.ints(1, 3, c.int(1, 3)))
    updates, indices = c.floats(2, *x.shape), np.zeros((2, 0), c.pick(np.int32, np.int64))
    total = x + updates.sum(0)
    c.add("ScatterND", [x, indices[0], updates[0]], [updates[0]], opset=29)
    c.add("ScatterND", [x, indices, updates], [total], opset=29, reduction="add")
    c.add("ScatterND", [x, indices, updates], [total / 3], opset=29, reduction="mean")


@property_test(8)
def test_signed_shifts(c):
    dtype = c.pick(np.int8, np.int16, np.int32, np.int64)
    info = np.iinfo(dtype)
    operands = [c.ints(info.min, info.max, 40, dtype=dtype), c.ints(-2, 66, 40, dtype=dtype)]
    c.add("BitShift", operands, by_reference, opset=28, direction=c.pick("LEFT", "RIGHT"))


@property_test(4, atol=0)
def test_log1p_and_expm1_keep_small_results(c):
    x = c.floats(300) * np.float32(10.0 ** c.ints(-30, 1, 300))
    x = np.concatenate([x, np.float32([0, -1, -2, 88, 100, -200, np.inf, -np.inf, np.nan])])
    with np.errstate(all="ignore"):
        c.add("Log1p", [x], [np.log1p(x)], opset=29)
        c.add("Expm1", [x], [np.expm1(x)], opset=29)


@property_test(6)
def test_small_operators(c):
    x, y, axis = c.floats(2, 3, 4, 6), c.floats(2, 3, 4, 6), c.int(-4, 3)
    c.add("LogCumSumExp", [x * 500], [np.logaddexp.accumulate(x * 500, axis)], opset=29, axis=axis)
    c.add("GeGLU", [x, y], by_reference, opset=29, approximate=c.pick("none", "tanh"))
    c.add("SwiGLU", [x, y], by_reference, opset=28, alpha=c.pick(1.0, 1.702))
    c.add("SpaceToDepth", [x], by_reference, opset=28, blocksize=2, mode=c.pick("DCR", "CRD"))
    normal = [(x - x.mean()) / (x.std() + np.float32(0.5))]
    every_axis = helper.make_attribute("axes", [], attr_type=onnx.AttributeProto.INTS)
    model, feed = one_node("MeanVarianceNormalization", [x], opset=29, epsilon=0.5)
    model.graph.node[0].attribute.append(every_axis)
    c.write(f"{next(c.numbers)}_every_axis", model, feed.values(), normal)


@property_test(10, atol=1e-4)
def test_grouped_matmul(c):
    rows, groups, depth, columns, flip = c.int(1, 20), c.int(1, 5), *c.ints(1, 70, 2), c.int(0, 1)
    x, w, bias = c.floats(rows, depth), c.floats(groups, depth, columns), c.floats(groups, columns)
    chosen = c.ints(0, groups - 1, rows, c.int(1, 3), dtype=c.pick(np.int32, np.int64))
    expected = np.einsum("mk,mskn->msn", x, w[chosen]) + bias[chosen]
    operands = [x, w.swapaxes(1, 2) if flip else w, chosen, bias]
    c.add("GroupedMatMul", operands, [expected], opset=29, transB=flip)


@property_test(24)
def test_pack_and_unpack(c):
    radix, group = c.pick(
        (3, 5), (3, 39), (5, 3), (6, 13), (256, 7), (2, 62), (2 ** c.int(1, 8), 1)
    )
    form = {"bits": radix.bit_length() - 1} if group == 1 else {"radix": radix, "group_size": group}
    shape, axis = [2, 3, 2], c.int(-3, 2)
    shape[axis] = c.int(1, 90)
    codes, word = c.ints(0, radix - 1, *shape, dtype=np.uint8), c.pick("UINT8", "UINT32")
    fields = {"opset": 29, "axis": axis, **form}
    packing = fields | {"output_type": getattr(TensorProto, word)}
    [words] = c.expected("Pack", [codes], by_reference, **packing)
    c.add("Pack", [codes], [words], **packing)
    c.add("Unpack", [words, np.int64(shape[axis])], [codes], **fields)


@property_test(1)
def test_gguf_blocks(c):
    for name, (elements, size) in GGUF_BLOCKS.items():
        fields = {"opset": 29, "format": f"gguf:{name}", "shape": [3, 2 * elements]}
        c.add(
            "DequantizePacked", [c.ints(0, 255, 6 * size, dtype=np.uint8)], by_reference, **fields
        )


@property_test(20)
def test_attention_windows(c):
    queries, keys, past, causal = c.int(1, 9), c.int(1, 9), c.int(1, 70), c.int(0, 1)
    operands = [c.floats(2, 4, queries, 8), c.floats(2, 2, keys, 8), c.floats(2, 2, keys, 8)]
    operands += c.pick(
        [],
        [None, c.floats(2, 2, past, 8), c.floats(2, 2, past, 8)],
        [None, None, None, c.ints(1, keys, 2)],
    )
    fields = {"left_window_size": c.int(-1, 5), "right_window_size": c.int(-1, 0 if causal else 3)}
    outputs = 3 if len(operands) == 6 else 1
    c.add(
        "Attention", operands, by_reference, opset=25, outputs=outputs, is_causal=causal, **fields
    )


@pytest.mark.parametrize("flip", [0, 1])
def test_stored_groups_get_the_tuned_kernel(weftnn, tmp_path, flip):
    operands = [np.ones((4, 64), np.float32), np.ones((8, 64, 64), np.float32), np.int64([[1]] * 4)]
    onnx.save(one_node("GroupedMatMul", operands, "fixed", 29, transB=flip)[0], tmp_path / "m.onnx")
    assert "expert matmul" in weftnn("inspect", tmp_path / "m.onnx", "--device", "cpu").stdout


BYTES = np.zeros(18, np.uint8)


@pytest.mark.parametrize(
    ("op", "operands", "fields", "message"),
    [
        ("DequantizePacked", [BYTES], {"format": "gguf:iq1_s", "shape": [256]}, "is 'gguf:iq1_s'"),
        ("DequantizePacked", [BYTES], {"format": "gguf:q4_0", "shape": [64]}, "is 18, expected 36"),
        ("DequantizePacked", [BYTES], {"format": "gguf:q4_0", "shape": [2, 16]}, "multiple of 32"),
        ("Pack", [BYTES], {"radix": 3, "group_size": 40}, "3^40, expected under 2^63"),
        ("Pack", [BYTES], {"radix": 3, "bits": 2}, "both bits and radix"),
        ("Unpack", [BYTES, np.int64(9)], {"bits": 3}, "words is 18, expected 4"),
        ("SwiGLU", [np.float32([1, 2]), np.float32([1])], {}, "a size of B is 1, expected 2"),
        ("HammingWindow", [np.int64(4)], {"alpha": 0.5, "opset": 28}, "'alpha' is not supported"),
    ],
)
def test_refusals(weftnn, tmp_path, op, operands, fields, message):
    onnx.save(one_node(op, operands, "fixed", **{"opset": 29} | fields)[0], tmp_path / "m.onnx")
    assert message in weftnn("validate", tmp_path / "m.onnx", status=1).stderr
