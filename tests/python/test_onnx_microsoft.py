"""The com.microsoft operators over random attributes, against ONNX Runtime."""

import numpy as np
import pytest
from operator_cases import Cases, one_node, property_test

MS = "com.microsoft."


def padding_mask(c, batch, rows, keys):
    lengths = c.ints(1, keys, batch, dtype=np.int32)
    flags = (np.arange(keys) < lengths[:, None]).astype(np.int32)
    return c.pick(None, lengths, flags, flags[:, None].repeat(rows, 1))


@property_test(20, atol=1e-4)
def test_attention(c):
    heads, rows, past = c.int(1, 3), c.int(1, 5), c.pick(0, 3)
    width = heads * 4
    operands = [c.floats(2, rows, 6), c.floats(6, 3 * width) / 2, c.floats(3 * width)]
    operands.append(padding_mask(c, 2, rows, past + rows))
    if past:
        operands.append(c.floats(2, 2, heads, past, 4))
    elif c.int(0, 1):
        operands += [None, c.floats(c.int(1, 2), heads, rows, rows)]
    fields = {"num_heads": heads, "unidirectional": c.int(0, 1), "scale": c.pick(0.0, 0.3)}
    c.add(MS + "Attention", operands, outputs=1 + bool(past), **fields)
    operands = [operands[0], c.floats(6, 10 * heads) / 2, c.floats(10 * heads)]
    operands.append(np.int32([rows, rows, 0, rows - 1]))
    fields = {"num_heads": heads, "qkv_hidden_sizes": [width, width, 2 * heads]}
    c.add(MS + "Attention", operands, dynamic=False, **fields)


@property_test(20, atol=1e-4)
def test_multi_head_attention(c):
    heads, rows, past, causal = c.int(1, 3), c.int(1, 5), c.pick(0, 3), c.int(0, 1)
    width, keys = heads * 4, rows if causal or past else c.int(1, 6)
    operands = [c.floats(2, rows, width), c.floats(2, keys, width), c.floats(2, keys, width)]
    operands += [c.pick(None, c.floats(3 * width)), padding_mask(c, 2, rows, past + keys)]
    operands.append(c.pick(None, c.floats(1, heads, rows, past + keys)))
    if past:
        operands += [c.floats(2, heads, past, 4), c.floats(2, heads, past, 4)]
    fields = {"num_heads": heads, "unidirectional": causal}
    c.add(MS + "MultiHeadAttention", operands, outputs=3 if past else 1, **fields)

    q, k, v = (c.floats(2, rows, heads, 4) for _ in range(3))
    flat = [x.reshape(2, rows, width) for x in (q, k, v)]
    y = c.expected(MS + "MultiHeadAttention", flat, num_heads=heads)
    in_heads = [flat[0], k.swapaxes(1, 2), v.swapaxes(1, 2)]
    packings = [np.stack([q, k, v], 3)], [flat[0], np.stack([k, v], 3)], in_heads
    c.add(MS + "MultiHeadAttention", c.pick(*packings), y, num_heads=heads)


@property_test(30, atol=1e-4)
def test_group_query_attention(c):
    groups, depth = c.int(1, 2), 16
    heads = groups * c.int(1, 3)
    batch, rows, past = c.pick((2, 4, 0), (2, 1, 5), (1, 3, 4))  # prompt, step, later prompt
    lasts = np.int32([past + rows - 1, c.int(0, past) + rows - 1][:batch])
    parts = [c.floats(batch, rows, n * depth) for n in (heads, groups, groups)]
    operands = c.pick(parts, [np.concatenate(parts, 2), None, None])
    operands += [c.floats(batch, groups, past, depth) for _ in "kv"]
    operands += [lasts, np.int32(past + rows)]
    fields = {"num_heads": heads, "kv_num_heads": groups, "do_rotary": c.int(0, 1)}
    angles = c.floats(12, 8)
    operands += [np.cos(angles), np.sin(angles)] if fields["do_rotary"] else [None, None]
    positions = c.pick(None, c.ints(0, 7, batch, rows)) if fields["do_rotary"] else None
    operands += [positions, c.pick(None, c.floats(batch, 1, rows, past + rows))]
    operands.append(c.pick(None, None, c.floats(heads)))
    fields |= {
        "rotary_interleaved": c.int(0, 1),
        "local_window_size": c.pick(-1, 2),
        "softcap": c.pick(0.0, 0.0, 1.5),
        "smooth_softmax": c.pick(0, 0, 1),
    }
    c.add(MS + "GroupQueryAttention", operands, outputs=3, **fields)


@property_test(2)
def test_a_prompt_counts_up_from_its_first_position(c):
    angles = c.floats(12, 8)
    operands = [*(c.floats(2, 4, 16) for _ in "qkv"), None, None, np.int32([3, 3]), np.int32(4)]
    operands += [np.cos(angles), np.sin(angles), c.ints(0, 7, 2, 4)]
    c.add(MS + "GroupQueryAttention", operands, num_heads=1, kv_num_heads=1, do_rotary=1)


@property_test(10)
def test_rotary_embedding(c):
    x, rotated = c.pick(c.floats(2, 3, 16), c.floats(2, 2, 3, 8)), c.pick(0, 4)
    angles, positions = c.floats(9, rotated // 2 or 4), c.pick(c.ints(0, 5, 1), c.ints(0, 8, 2, 3))
    fields = {"rotary_embedding_dim": rotated, "num_heads": 2} if rotated else {}
    operands = [x, positions, np.cos(angles), np.sin(angles)]
    c.add(MS + "RotaryEmbedding", operands, interleaved=c.int(0, 1), **fields)


@property_test(6, atol=1e-4)
def test_normalizations(c):
    x, skip = c.floats(2, 3, 10), c.floats(*c.pick((2, 3, 10), (1, 3, 10), (3, 10)))
    gamma, beta, bias = c.floats(10), c.floats(10), c.pick(None, c.floats(10))
    fields = {"outputs": ["y", "", "", "sum"], "epsilon": 0.01}
    c.add(MS + "SkipLayerNormalization", [x, skip, gamma, beta, bias], **fields)
    c.add(MS + "SkipSimplifiedLayerNormalization", [x, skip, gamma, bias], **fields)
    c.add("SimplifiedLayerNormalization", [x, gamma], opset=17, epsilon=0.01)
    words, places = (c.ints(0, 4, 2, 3, dtype=np.int32) for _ in range(2))
    segments, segment_table = c.pick((None, None), (words % 2, c.floats(2, 10)))
    operands = [words, segments, c.floats(5, 10), c.floats(6, 10), segment_table, gamma, beta]
    operands += [c.pick(None, np.int32([[1, 1, 0], [1, 1, 1]])), c.pick(None, places)]
    c.add(MS + "EmbedLayerNormalization", operands, outputs=3)


@property_test(8, atol=1e-4)
def test_fused_activations_and_products(c):
    x = c.floats(2, 3, 10)
    c.add(MS + c.pick("Gelu", "FastGelu", "QuickGelu"), [x])
    c.add(MS + c.pick("BiasGelu", "FastGelu"), [x, c.floats(10)])
    name, parameters = c.pick(
        ("Relu", None), ("Tanh", None), ("LeakyRelu", [0.2]), ("Clip", [-1.0, 2.0]),
        ("HardSigmoid", [0.1, 0.4]),
    )  # fmt: skip
    operands = [c.floats(1, 3, 5, 5), c.floats(4, 3, 3, 3), c.floats(4)]
    operands.append(c.pick(None, c.floats(1, 4, 3, 3)))
    c.add(MS + "FusedConv", operands, activation=name, activation_params=parameters)
    fields = {"activation": "LeakyRelu", "activation_alpha": 0.3, "transB": 1}
    c.add(MS + "FusedGemm", [x[0], x[1], c.floats(3)], **fields)
    flags = {f"trans{part}": c.int(0, 1) for part in ("A", "B", "BatchA", "BatchB")}
    c.add(MS + "FusedMatMul", [c.floats(3, 3, 3, 3), c.floats(3, 3, 3, 3)], alpha=0.5, **flags)


def random_bytes(c, *shape):
    return c.ints(0, 255, *shape, dtype=np.uint8)


@property_test(20, atol=1e-3)
def test_block_quantized_weights(c):
    bits, block, depth, columns = (
        c.pick(2, 4, 4, 8),
        c.pick(16, 32),
        c.pick(32, 40, 96),
        c.int(1, 40),
    )
    blocks = -(-depth // block)
    weights, scales = random_bytes(c, columns, blocks, block * bits // 8), c.floats(columns, blocks)
    zeros = c.pick(None, random_bytes(c, columns, -(-blocks * bits // 8)))
    operands = [
        c.floats(2, 3, depth),
        weights,
        scales / 20,
        zeros,
        None,
        c.pick(None, c.floats(columns)),
    ]
    if bits == 4 and c.int(0, 2) == 0:
        operands[3] = c.floats(columns, blocks) + 8
    fields = {"bits": bits, "block_size": block}
    c.add(MS + "MatMulNBits", operands, K=depth, N=columns, **fields)
    operands = [weights.reshape(columns, -1), c.ints(-columns, columns - 1, 2, 3), scales, zeros]
    c.add(MS + "GatherBlockQuantized", operands, dynamic=False, **fields)


@property_test(6, atol=1e-4)
def test_integer_products_with_float_results(c):
    a, b, bias = random_bytes(c, 3, 20), random_bytes(c, 20, 5), c.floats(5)
    a_scale, b_scale = np.float32(0.02), np.abs(c.floats(*c.pick((), (5,)))) / 50
    a_zero, b_zero = random_bytes(c), random_bytes(c, *b_scale.shape)
    c.add(MS + "DynamicQuantizeMatMul", [c.floats(2, 3, 20), b, b_scale, b_zero, bias])
    c.add(MS + "MatMulIntegerToFloat", [a, b, a_scale, b_scale, a_zero, b_zero, bias])
    operands = [a, a_scale, a_zero, b.T, b_scale, b_zero, c.ints(-999, 999, 5, dtype=np.int32)]
    operands += c.pick([], [np.float32(0.5), np.uint8(128)])
    c.add(MS + "QGemm", operands, transB=1, alpha=0.5)


@property_test(3)
def test_quantized_operators(c):
    def parameters():
        return [np.float32(c.rng.uniform(0.02, 0.05)), random_bytes(c)]

    a, b = ([random_bytes(c, 1, 3, 4, 4), *parameters()] for _ in range(2))
    c.add(MS + c.pick("QLinearAdd", "QLinearMul"), a + b + parameters())
    c.add(MS + c.pick("QLinearSigmoid", "QLinearLeakyRelu"), a + parameters())
    c.add(MS + "QLinearConcat", parameters() + a + b, axis=1)
    layout = {"channels_last": c.int(0, 1)}
    c.add(MS + "QLinearGlobalAveragePool", a + parameters(), **layout)
    c.add(MS + "QLinearAveragePool", a + parameters(), kernel_shape=[2, 2], **layout)


@property_test(2)
def test_operators_judged_by_their_parts(c):
    """ONNX Runtime has no CPU kernel for the first, and approximates the second by a table."""
    x, bias = c.floats(2, 3, 8), c.floats(8)
    left, right = np.split(x + bias, 2, -1)
    c.add(MS + "BiasSplitGelu", [x, bias], [left * c.expected("Gelu", [right])[0]])
    source, target = [np.float32(0.05), np.uint8(9)], [np.float32(1 / 256), np.uint8(0)]
    operands = [random_bytes(c, 3, 8), *source]
    weights = c.expected("Softmax", c.expected("DequantizeLinear", operands))
    y = c.expected("QuantizeLinear", weights + target)
    c.add(MS + "QLinearSoftmax", operands + target, y, opset=13, attributes={"opset": 13})
    c.add(MS + "QuantizeLinear", weights + target, y)
    c.add(MS + "DequantizeLinear", operands)


IDS, TABLE, ROWS = np.int32([[0, 4]]), np.ones((4, 8), "f"), np.ones((1, 2, 16), "f")
PAST_THE_TABLE = {
    "GatherBlockQuantized": ([np.uint8(TABLE), IDS, TABLE[:, :1]], {"block_size": 16}),
    "EmbedLayerNormalization": ([IDS, None, TABLE, TABLE, None, TABLE[0], TABLE[0]], {}),
    "RotaryEmbedding": ([ROWS, np.int64(IDS), TABLE, TABLE], {}),
    "GroupQueryAttention": (
        [ROWS, ROWS, ROWS, None, None, np.int32([1]), np.int32(2), TABLE[:1], TABLE[:1]],
        {"num_heads": 1, "kv_num_heads": 1, "do_rotary": 1},
    ),
}


@pytest.mark.parametrize("op", PAST_THE_TABLE)
def test_a_token_or_position_past_its_table_is_an_error(weftnn, tmp_path, op):
    operands, fields = PAST_THE_TABLE[op]
    model, feed = one_node(MS + op, operands, **fields)
    Cases(tmp_path, 0).write("case", model, feed.values(), [ROWS])
    cause = (
        "cos_cache is 1, expected at least 2"
        if "Group" in op
        else "the index 4 is out of range for an axis of size 4"
    )
    assert cause in weftnn("check", tmp_path, status=1).stdout


@property_test(20)
def test_bifurcation_of_negative_tokens(c):
    operands = [c.ints(-2, 0, c.int(1, 8)), c.ints(-2, 0, c.int(1, 4)), np.int64([0])]
    c.add(MS + "BifurcationDetector", operands, outputs=2, min_ngram_size=c.int(1, 2))
