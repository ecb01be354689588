"""ONNX Runtime's lesser operators and the retired ones, over random attributes, against it."""

import numpy as np
from operator_cases import property_test

MS = "com.microsoft."


def scale(c, *shape):
    return c.rng.uniform(0.01, 0.03, shape).astype(np.float32)


def levels(c, dtype, *shape):
    """Weights of 7 bits, whose products do not saturate in ONNX Runtime."""
    return c.ints(*((-63, 63) if dtype == np.int8 else (65, 191)), *shape, dtype=dtype)


@property_test(6)
def test_retired_operators(c):
    x, old = c.floats(2, 3, 6, 7), {"opset": c.pick(7, 8, 9)}
    for op in "Affine", "ParametricSoftplus", "ScaledTanh":
        c.add(op, [x], alpha=float(c.floats()), beta=float(c.floats()), **old)
    c.add("Scale", [x], scale=float(c.floats()), **old)
    c.add("ImageScaler", [x], scale=float(c.floats()), bias=c.floats(3).tolist(), **old)
    c.add("Crop", [x], border=c.ints(0, 2, 4).tolist(), scale=c.pick(None, [2, 3]), **old)
    c.add("DynamicSlice", [x, c.ints(-3, 2, 2), c.ints(2, 9, 2), c.pick(None, [3, 1])], **old)
    flags = {"across_channels": c.int(0, 1), "normalize_variance": c.int(0, 1)}
    c.add("MeanVarianceNormalization", [x], opset=8, **flags)


@property_test(6)
def test_forerunners_of_standard_operators(c):
    x = c.floats(2, 3, 4, 5)
    fields = {"mode": c.pick("bilinear", "nearest", "bicubic"), "align_corners": c.int(0, 1)}
    fields["padding_mode"] = c.pick("zeros", "border", "reflection")
    c.add(MS + "GridSample", [x, c.floats(2, 3, 2, 2) / 2], **fields)
    c.add(MS + "Trilu", [x, c.pick(None, c.ints(-3, 3))], upper=c.int(0, 1))
    c.add(MS + "GatherND", [x, c.ints(-2, 1, 3, 2, dtype=c.pick(np.int32, np.int64))])
    c.add(MS + "Pad", [x, c.ints(0, 1, 8), c.floats(1)], mode=c.pick("constant", "edge"))
    kind = c.pick(np.int32, np.int64, np.float32)
    c.add(MS + "Range", [kind(c.int(-3, 3)), kind(9), *c.pick([], [kind(2)])])
    c.add(MS + "ExpandDims", [x, np.int32(c.int(-5, 4))])
    c.add(MS + "Unique", [c.ints(0, 5, 9).astype(np.float32)], outputs=3)
    c.add(MS + "TransposeMatMul", [x, c.floats(4, 2)], transA=1, alpha=0.5)
    operands = [x, c.floats(3, 2, 3, 3), c.ints(0, 2, 4), c.pick(None, c.floats(2))]
    c.add(MS + "ConvTransposeWithDynamicPads", operands, strides=[2, c.int(1, 2)])


@property_test(10, atol=1e-4)
def test_inverse_and_distances(c):
    size, kind = c.int(1, 7), c.pick(np.float32, np.float64)
    # A shuffled diagonal keeps the matrices far from singular, and calls for pivoting.
    x = c.floats(*c.pick((), (3,), (2, 2)), size, size) / 4 + 3 * c.rng.permutation(np.eye(size))
    c.add(MS + "Inverse", [x.astype(kind)])
    c.add(MS + "Inverse", [c.rng.permutation(np.eye(size, dtype=np.float16)) * 4])
    points = [c.floats(c.int(1, 6), size, dtype=kind) for _ in "ab"]
    c.add(MS + "CDist", points, metric=c.pick("euclidean", "sqeuclidean"))


@property_test(10)
def test_windows_and_crops(c):
    x = c.floats(2, 3, 6, 7)
    c.add(MS + "UnfoldTensor", [x], dim=c.pick(1, 2, -1), size=c.int(1, 3), step=c.int(1, 3))
    boxes = np.float32([[0, 0, 1, 1], *c.rng.uniform(-0.2, 1.2, (3, 4))])
    operands = [x, boxes, c.ints(0, 1, 4, dtype=np.int32), c.ints(1, 5, 2, dtype=np.int32)]
    c.add(
        MS + "CropAndResize", operands, mode=c.pick("bilinear", "nearest"), extrapolation_value=2.0
    )


def lstm_case(c, steps, batch, size):
    """The number of directions, the inputs from B to P, and the attributes."""
    direction = c.pick("forward", "reverse", "bidirectional")
    ways = 1 + (direction == "bidirectional")
    operands = [c.floats(ways, 8 * size), c.ints(1, steps, batch, dtype=np.int32)]
    operands += [c.floats(ways, batch, size), c.floats(ways, batch, size), c.floats(ways, 3 * size)]
    fields = {"hidden_size": size, "direction": direction, "input_forget": c.pick(0, 0, 1)}
    fields["clip"] = c.pick(None, 1.5)
    if c.int(0, 2) == 0:
        fields["activations"] = ["HardSigmoid", "ScaledTanh", "Softsign"] * ways
        fields |= {"activation_alpha": [0.3, 0.9] * ways, "activation_beta": [0.4, 0.8] * ways}
    return ways, [c.pick(None, x) for x in operands], fields


@property_test(30, atol=1e-4)
def test_dynamic_quantize_lstm(c):
    steps, batch, depth, size = c.int(1, 5), c.int(1, 3), c.int(1, 9), c.int(1, 9)
    ways, optional, fields = lstm_case(c, steps, batch, size)
    kind, shape = c.pick(np.int8, np.uint8), c.pick((ways,), (ways, 4 * size))
    operands = [c.floats(steps, batch, depth)]
    operands += [levels(c, kind, ways, rows, 4 * size) for rows in (depth, size)] + optional
    for _ in "WR":
        operands += [scale(c, *shape), np.full(shape, 0 if kind == np.int8 else 125, kind)]
    c.add(MS + "DynamicQuantizeLSTM", operands, outputs=3, **fields)


@property_test(16, atol=1e-4)
def test_attention_lstm(c):
    steps, batch, depth, size, places, memory, width = (c.int(1, 4) for _ in range(7))
    ways, optional, fields = lstm_case(c, steps, batch, size)
    mix = c.pick(None, c.floats(ways, size + memory, 3))
    operands = [c.floats(steps, batch, depth)]
    operands.append(c.floats(ways, 4 * size, depth + (memory if mix is None else 3)))
    operands += [c.floats(ways, 4 * size, size), *optional, c.floats(ways, size, width)]
    operands += [c.floats(ways, memory, width), c.floats(ways, width)]
    operands += [c.floats(batch, places, memory), c.ints(1, places, batch, dtype=np.int32), mix]
    c.add(MS + "AttnLSTM", operands, outputs=3, **fields)


@property_test(16, atol=1e-4)
def test_quantized_attention(c):
    heads, rows, past, kind = c.int(1, 3), c.int(1, 5), c.pick(0, 3), c.pick(np.int8, np.uint8)
    width, shape = 12 * heads, c.pick((), (12 * heads,))
    lengths = c.ints(1, past + rows, 2, dtype=np.int32)
    mask = c.pick(None, lengths, (np.arange(past + rows) < lengths[:, None]).astype(np.int32))
    operands = [c.ints(0, 255, 2, rows, 6, dtype=np.uint8), levels(c, kind, 6, width)]
    operands += [c.floats(width), scale(c), scale(c, *shape) / 2, mask, np.uint8(c.int(100, 150))]
    operands.append(np.full(shape, 0 if kind == np.int8 else 128, kind))
    operands.append(c.floats(2, 2, heads, past, 4) if past else None)
    fields = {"num_heads": heads, "unidirectional": c.int(0, 1), "scale": c.pick(None, 0.3)}
    c.add(MS + "QAttention", operands, outputs=1 + bool(past), **fields)


@property_test(8, atol=1e-4)
def test_quantized_embedding(c):
    kind, rows, segments = c.pick(np.int8, np.uint8), c.int(1, 5), c.int(0, 1)

    def five(make):
        shapes = (9, 8), (6, 8), (2, 8), (8,), (8,)
        return [make(s) if segments or i != 2 else None for i, s in enumerate(shapes)]

    operands = [c.ints(0, 8, 2, rows, dtype=np.int32)]
    operands.append(c.ints(0, 1, 2, rows, dtype=np.int32) if segments else None)
    operands += five(lambda shape: levels(c, kind, *shape))
    operands.append(c.pick(None, np.int32(np.arange(rows) < c.ints(1, rows, 2, 1))))
    operands += five(lambda _: scale(c)) + five(lambda _: levels(c, kind))
    c.add(MS + "QEmbedLayerNormalization", operands, outputs=2, epsilon=1e-5)


@property_test(10)
def test_operators_on_bytes(c):
    kind, axes, last = c.pick(np.int8, np.uint8), c.int(1, 2), c.int(0, 1)
    operands = [c.ints(0, 1, 3, 1).astype(bool)]
    for shape in (2, 3, 4), (4,):
        operands += [levels(c, kind, *shape), scale(c), levels(c, kind)]
    c.add(MS + "QLinearWhere", [*operands, scale(c), levels(c, kind)])
    x, groups = levels(c, kind, 2, 4, *[4] * axes), c.pick(1, 2, 4)
    window = {"pads": c.ints(0, 1, 2 * axes).tolist(), "strides": c.ints(1, 2, axes).tolist()}
    operands = [x, scale(c), levels(c, kind), levels(c, np.int8, 8, 4 // groups, *[3] * axes)]
    operands += [scale(c, *c.pick((), (8,))), np.int8(0), scale(c) * 10, levels(c, kind)]
    operands.append(c.pick(None, c.ints(-999, 999, 8, dtype=np.int32)))
    c.add(MS + "QLinearConv", operands, channels_last=last, group=groups, **window)
    c.add(MS + "NhwcMaxPool", [x], kernel_shape=[2] * axes, **window)
    c.add(
        MS + "MatMulInteger16",
        [c.ints(-9999, 9999, *s, dtype=np.int16) for s in [(2, 3, 4), (4, 5)]],
    )


@property_test(10, atol=1e-4)
def test_matmul_bnb4(c):
    depth, columns, block = c.int(1, 40), c.int(1, 9), c.pick(16, 32, 64)
    count = depth * columns
    operands = [c.floats(2, 3, depth), c.ints(0, 255, (count + 1) // 2, dtype=np.uint8)]
    operands.append(scale(c, -(-count // block)) * 50)
    c.add(MS + "MatMulBnb4", operands, K=depth, N=columns, block_size=block, quant_type=c.int(0, 1))


@property_test(16, atol=1e-4)
def test_residual_streams(c):
    count, width, flat = c.int(1, 3), c.int(4, 6), c.int(0, 1)
    x = c.floats(2, 3, *([count * width] if flat else [count, width]))
    fields = {"num_branches": count * flat}
    scales = c.pick(None, c.floats(width), c.floats(count, width), c.floats(count * width))
    c.add(MS + "BranchwiseRMSNorm", [x, scales], epsilon=0.01, **fields)
    weights = c.floats(2, 3, count, *c.pick([], [1], [width]))
    operands = [x, c.pick(weights, c.floats(*x.shape))]
    c.add(MS + "HyperConnectionPreMix", operands, reduction_scale=0.5, **fields)
    operands = [x, c.floats(2, 3, width), weights, c.pick(None, c.floats(2, 3, count, count))]
    c.add(MS + "HyperConnectionPostMix", operands, **fields)
    c.add(MS + "ScaledSiLU", [x, c.pick(None, c.floats())], alpha=0.7)
    operands = [c.floats(2, 3, count, width), c.floats(2, 3, count, width), c.floats(2, 3, width)]
    operands += [c.floats(count, width) for _ in range(3)]
    c.add(MS + "EngramGate", operands, outputs=c.int(1, 2))


@property_test(10, atol=1e-4)
def test_group_router(c):
    groups = c.pick(1, 2, 4)
    fields = {"n_group": groups, "topk_group": c.int(1, groups), "group_topk": c.int(1, 4)}
    operands = [c.floats(2, 3, 12), c.floats(12) / 4]
    c.add(MS + "MoEGroupRouter", operands, top_k=c.int(1, 3), router_sentinel=-50.0, **fields)
    operands = [c.floats(3, 256), c.floats(4), c.floats(4, 256) / 16]
    c.add(MS + "MoEGroupRouter", operands, top_k=2, outputs=["", "selection", "weights"])


@property_test(24)
def test_grams(c):
    operands = [c.ints(0, 2, 2, c.int(1, 9)), c.floats(2, 4)]
    c.add(MS + "NGramRepeatBlock", operands, ngram_size=c.int(1, 4))

    source, start = c.ints(0, 3, 9), c.int(0, 8)
    predicted = np.append(source[start:], 1)
    predicted[c.int(0, len(predicted) - 1)] = c.int(0, 4)
    operands = [source, c.ints(0, 3, c.int(1, 4)), np.int64([start]), c.pick(None, predicted)]
    sizes = {"min_ngram_size": c.int(1, 2), "max_ngram_size": c.int(2, 4)}
    c.add(MS + "BifurcationDetector", operands, outputs=2, **sizes)

    kind, reach, heads, length = c.pick(np.int32, np.int64), c.int(1, 3), c.int(1, 2), c.int(1, 7)
    operands = [c.ints(0, 4, 2, length, dtype=kind)]
    operands.append(c.ints(1, np.iinfo(kind).max, reach + c.int(1, 2), dtype=kind))
    operands.append(c.ints(2, 999, reach * heads, dtype=kind))
    optional = [
        c.ints(0, 4, 2, reach, dtype=kind),
        c.ints(0, 99, reach * heads, dtype=kind),
        kind(2),
    ]
    optional.append(c.ints(0, 1, 2, length, dtype=np.int32))
    fields = {"max_ngram_size": reach + 1, "n_head_per_ngram": heads, "reset_on_eos": c.int(0, 1)}
    operands += [c.pick(None, x) for x in optional]
    c.add(MS + "NGramHashMapping", operands, outputs=2, pad_id=7, **fields)


@property_test(6)
def test_word_embedding(c):
    """No word is empty, since ONNX Runtime leaves the result for one unwritten."""
    words = np.int32(c.ints(1, 5, 4, 6) * (np.arange(6) < c.ints(1, 6, 4, 1)))
    operands = [words, c.floats(3, 1, c.int(1, 3), 2) / 2, c.floats(3), c.floats(6, 2)]
    c.add(MS + "WordConvEmbedding", operands, embedding_size=3, char_embedding_size=2)


@property_test(16)
def test_dynamic_time_warping(c):
    shape = *c.pick([], [1]), c.int(1, 7), c.int(1, 9)
    c.add(MS + "DynamicTimeWarping", [c.pick(c.floats(*shape), np.float32(c.ints(0, 2, *shape)))])
