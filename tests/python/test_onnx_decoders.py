"""The operators of GenAI's decoders over random attributes, against ONNX Runtime."""

import numpy as np
import pytest
from in_process import package
from operator_cases import Cases, by_runtime, declare_types, one_node, property_test
from runtime_oracle import open_session, save_model

MS = "com.microsoft."


@property_test(16)
def test_causal_convolution(c):
    batch, channels, length, taps = c.int(1, 2), c.pick(2, 18), c.pick(1, 2, 7), c.int(1, 4)
    fields = {"activation": c.pick("none", "silu", "swish"), "dilation": c.pick(1, 1, 2)}
    x = c.floats(batch, channels, length)
    state = c.floats(batch, channels, (taps - 1) * fields["dilation"])
    if c.int(0, 2) == 0:
        fields["channels_last"] = 1
        x, state = (
            y.swapaxes(1, 2).reshape(batch, y.shape[2], 2, channels // 2) for y in (x, state)
        )
    operands = [x, c.floats(channels, 1, taps), c.pick(None, c.floats(channels))]
    c.add(MS + "CausalConvWithState", [*operands, c.pick(None, state, state)], outputs=2, **fields)


def linear_attention_case(c):
    batch, length, depth, width = c.int(1, 2), c.pick(1, 5), c.pick(4, 8), c.pick(4, 20)
    queries, keys, heads = c.pick((2, 2, 2), (4, 2, 2), (2, 2, 4), (3, 1, 1), (2, 4, 4))
    rule = c.pick("linear", "gated", "delta", "gated_delta")
    operands = [
        c.floats(batch, length, n) / 2 for n in (queries * depth, keys * depth, heads * width)
    ]
    operands.append(c.pick(None, c.floats(batch, heads, depth, width)))
    decay = -abs(c.floats(batch, length, c.pick(heads, heads * depth)))
    rate = abs(c.floats(batch, length, c.pick(1, heads))) / 2
    operands += [decay if "gated" in rule else None, rate if "delta" in rule else None]
    fields = {"q_num_heads": queries, "kv_num_heads": heads, "scale": c.pick(0.0, 0.3)}
    return MS + "LinearAttention", operands, fields | {"update_rule": rule, "outputs": 2}


@property_test(24)
def test_linear_attention(c):
    op, operands, fields = linear_attention_case(c)
    c.add(op, operands, **fields)


@property_test(6)
def test_gates(c):
    a, b = c.floats(2, 3, 12) * 10, c.floats(2, 3, 12)
    c.add(MS + "LinearAttentionGate", [a, c.floats(12), c.floats(12), b], outputs=2)
    c.add(MS + "LinearAttentionGate", [a, c.floats(12), c.floats(12)])
    fields = c.pick({}, {"activation": "sigmoid", "epsilon": 0.5}, {"activation": "swish"})
    c.add(MS + "GatedRMSNorm", [b, c.floats(c.pick(4, 12)), a], **fields)
    c.add(MS + "GatedAdd", [a, b, c.floats(2, 3, 1)])


@property_test(8)
def test_multimodal_rotary_embedding(c):
    x, pairs = c.pick(c.floats(2, 3, 32), c.floats(2, 2, 3, 16)), c.pick(8, 6)
    angles, height, width = c.floats(9, pairs), c.int(0, 3), c.int(0, 2)
    fields = {"mrope_section": [pairs - height - width, height, width], "mrope_layout": c.int(0, 1)}
    fields |= {"rotary_embedding_dim": 2 * pairs, "num_heads": 2, "interleaved": c.int(0, 1)}
    operands = [x, c.ints(0, 8, 3, 2, 3), np.cos(angles), np.sin(angles)]
    c.add(MS + "MRotaryEmbedding", operands, **fields)


def mixture(c, activations):
    """A mixture's input and scores, the shapes of its two products' weights, and its attributes."""
    experts, hidden, inner = c.int(2, 5), c.pick(32, 64), c.pick(32, 96)
    x = c.floats(*c.pick((1,), (7,), (2, 9)), hidden)
    fields = {"k": c.int(1, 2), "normalize_routing_weights": c.int(0, 1)}
    fields["activation_type"] = c.pick(*activations)
    is_gated = fields["activation_type"] == "swiglu"
    if is_gated:
        fields["swiglu_fusion"] = 1
        fields |= c.pick({}, {"activation_alpha": 1.7, "activation_beta": 1.0, "swiglu_limit": 0.9})
    shapes = [(experts, inner * (1 + is_gated), hidden), (experts, hidden, inner)]
    return [x, c.floats(x.size // hidden, experts)], shapes, fields


def float_experts_case(c, activations=("relu", "gelu", "silu", "identity", "swiglu", "swiglu")):
    operands, shapes, fields = mixture(c, activations)
    for shape in shapes:
        operands += [c.floats(*shape) / 8, c.pick(None, c.floats(*shape[:2]))]
    return MS + "MoE", operands, fields


def quantized_experts_case(c):
    operands, shapes, fields = mixture(c, ["swiglu"])
    # ONNX Runtime rounds the input of 8-bit blocks to bytes, so it cannot judge those.
    bits, block = c.pick((4, 0), (4, 16), (4, 32), (8, 0), (2, 16))
    fields |= {"expert_weight_bits": bits} | ({"block_size": block} if block else {})
    zeros, has_zeros = [], c.int(0, 1)
    for experts, columns, depth in shapes:
        scales = c.floats(experts, columns, *([depth // block] if block else [])) / 2 ** (bits + 1)
        levels = c.ints(0, 255, experts, columns, depth * bits // 8, dtype=np.uint8)
        operands += [levels, scales, c.pick(None, c.floats(experts, columns))]
        packed = (*scales.shape[:-1], -(-scales.shape[-1] * bits // 8))
        zeros.append(c.ints(0, 255, *packed, dtype=np.uint8) if has_zeros else None)
    shares = c.pick(None, abs(c.floats(*operands[1].shape)))
    return MS + "QMoE", [*operands, None, None, None, *zeros, None, shares], fields


@property_test(20, atol=1e-4)
def test_experts(c):
    op, operands, fields = float_experts_case(c)
    c.add(op, operands, **fields)


@property_test(24, atol=1e-4)
def test_quantized_experts(c):
    op, operands, fields = quantized_experts_case(c)
    c.add(op, operands, **fields)


@property_test(2, atol=1e-4)
def test_two_bit_experts_in_wide_blocks(c):
    """ONNX Runtime multiplies these by tables that it rounds, so it gets the weights as floats."""
    block = c.pick(32, 64)
    packed = [c.floats(7, 64), c.floats(7, 3)]
    plain = list(packed)
    for columns in (128, 64):
        levels = c.ints(0, 255, 3, columns, 16, dtype=np.uint8)
        scales = c.floats(3, columns, 64 // block) / 8
        numbers = (levels[..., None] >> np.arange(0, 8, 2) & 3).reshape(3, columns, 64)
        packed += [levels, scales, None]
        plain += [np.float32((numbers - 2) * scales.repeat(block, 2)), None]
    fields = {"k": 2, "normalize_routing_weights": 1, "activation_type": "swiglu"}
    fields["swiglu_fusion"] = 1
    expected = c.expected(MS + "MoE", plain, **fields)
    c.add(MS + "QMoE", packed, expected, expert_weight_bits=2, block_size=block, **fields)


@property_test(10, atol=1e-4)
def test_equal_scores_choose_the_last_expert(c):
    op, operands, fields = c.pick(float_experts_case, quantized_experts_case)(c)
    operands[1] = np.float32(operands[1] > 0)
    c.add(op, operands, **fields)


@pytest.mark.parametrize("seed", range(12))
def test_experts_in_legacy_shapes(weftnn, tmp_path, seed):
    c = Cases(tmp_path, seed)
    op, operands, fields = (quantized_experts_case if seed % 2 else float_experts_case)(c)
    packed = 8 // fields.get("expert_weight_bits", 8)
    for index in (2, 5 if seed % 2 else 4):
        experts, columns, _ = operands[index].shape
        operands[index] = operands[index].reshape(experts, -1, columns // packed)
    c.add(op, operands, dynamic=op.endswith("QMoE"), **fields)
    c.check(weftnn, atol=1e-4)


@property_test(4, atol=1e-4)
def test_the_layouts_of_swiglu_agree(c):
    """ONNX Runtime's CPU provider has only the interleaved one."""
    op, (x, scores, first, _, second, _), fields = float_experts_case(c, ["swiglu"])
    expected = c.expected(op, [x, scores, first, None, second], **fields)
    gate, linear = first[:, ::2], first[:, 1::2]
    joined = [x, scores, np.concatenate([gate, linear], 1), None, second]
    c.add(op, joined, expected, **fields | {"swiglu_fusion": 2})
    c.add(
        op, [x, scores, gate, None, second, None, linear], expected, **fields | {"swiglu_fusion": 0}
    )


def test_float16_experts_round_once(weftnn, tmp_path):
    c = Cases(tmp_path, 0)
    op, operands, fields = float_experts_case(c, ["swiglu"])
    halves = [x if x is None else np.float16(x) for x in operands]
    (expected,) = c.expected(op, [x if x is None else np.float32(x) for x in halves], **fields)
    c.add(op, halves, [np.float16(expected)], **fields)
    c.check(weftnn)


def test_the_sparse_mixer_shares_among_close_scores(weftnn, tmp_path):
    scores = np.float32([[1, 3, 2, 0], [2, 2, 1, 2], [1, 1, 3, 0]])
    shares = np.float32([[0, 1, 1, 0], [1 / 3, 1 / 2, 0, 0], [1 / 2, 0, 1, 0]])
    # Expert i gives the i-th unit vector.
    operands = [np.ones((3, 4), "f4"), scores, np.full((4, 1, 4), 0.25, "f4"), None]
    c = Cases(tmp_path, 0)
    c.add(
        MS + "MoE", [*operands, np.eye(4, dtype="f4")[..., None]], [shares], k=2, use_sparse_mixer=1
    )
    c.check(weftnn)


def by_typed_runtime(model, feed):
    """ONNX Runtime cannot infer the type of `qk`."""
    declare_types(model, [feed["x0"]] * len(model.graph.output))
    return by_runtime(model, feed)


@property_test(8, atol=1e-4)
def test_scores_of_multi_head_attention(c):
    rows, past = c.int(1, 4), c.pick(0, 3)
    operands = [*(c.floats(2, rows, 8) for _ in "qkv"), None]
    operands.append(
        c.pick(None, c.ints(0, 1, 2, past + rows, dtype=np.int32) | np.int32([[1], [0]]))
    )
    operands.append(c.pick(None, c.floats(2, 2, rows, past + rows)))
    operands += [c.floats(2, 2, past, 4) for _ in "kv" if past]
    c.add(MS + "MultiHeadAttention", operands, by_typed_runtime, outputs=4, num_heads=2)


def groups_case(c, batch, rows, cached, lengths):
    operands = [c.floats(batch, rows, heads * 16) for heads in (4, 2, 2)]
    operands += [c.floats(batch, 2, cached, 16) for _ in "kv"]
    angles = c.floats(64, 8)
    operands += [np.int32(lengths) - 1, np.int32(max(lengths)), np.cos(angles), np.sin(angles)]
    return operands, {"num_heads": 4, "kv_num_heads": 2, "do_rotary": 1}


@property_test(6, atol=1e-4)
def test_query_and_key_norms(c):
    """ONNX Runtime's CPU provider lacks them, so it gets normalised operands."""
    operands, fields = groups_case(c, 1, 3, 4, [7])
    scales, epsilons = c.floats(2, 16), [0.5, c.pick(0.5, 0.1)]
    plain = list(operands)
    for i in range(2):
        heads = operands[i].reshape(1, 3, -1, 16)
        root = np.sqrt(np.mean(heads**2, -1, keepdims=True) + np.float32(epsilons[i]))
        plain[i] = (heads / root * scales[i]).reshape(operands[i].shape)
    expected = c.expected(MS + "GroupQueryAttention", plain, outputs=3, **fields)
    fields |= {"qk_norm_epsilon": 0.5, "k_norm_epsilon": epsilons[1]}
    fields |= {"sliding_window_cache": 0, "kv_cache_bit_width": 0}
    c.add(
        MS + "GroupQueryAttention", [*operands, *[None] * 5, *scales], expected, outputs=3, **fields
    )


def resident_rows(length, capacity, window):
    drop = capacity - window + 1
    return length - drop * -(-max(length - capacity, 0) // drop)


def window_case(c):
    window = c.int(1, 5)
    capacity = window + c.pick(0, 1, 4)
    rows, lengths = c.pick((1, c.ints(2, 30, 2)), (c.int(2, 12), None))
    lengths = [rows + c.pick(0, c.int(1, 20))] if lengths is None else lengths
    operands, fields = groups_case(c, len(lengths), rows, capacity, lengths)
    bias = c.pick(None, c.floats(1, c.pick(1, 4), rows, max(lengths)))
    operands += [None, bias, c.pick(None, None, c.floats(4))]
    fields |= {"local_window_size": window, "sliding_window_cache": 1, "outputs": 3}
    return MS + "GroupQueryAttention", operands, fields | {"softcap": c.pick(0.0, 0.0, 1.5)}


@property_test(40, atol=1e-4)
def test_sliding_window_cache(c):
    op, operands, fields = window_case(c)
    expected = c.expected(op, operands, **fields)
    for cache in expected[1:]:
        # ONNX Runtime leaves anything in the rows that are not in use.
        for item, last in zip(cache, operands[5], strict=True):
            item[:, resident_rows(last + 1, cache.shape[2], fields["local_window_size"]) :] = 0
    c.add(op, operands, expected, **fields)


def test_padded_chunks_match_in_their_valid_rows(tmp_path):
    c = Cases(tmp_path, 0)
    for window in ({}, {"local_window_size": 3, "sliding_window_cache": 1}):
        operands, fields = groups_case(c, 2, 4, 4 if window else 12, [9, 6])
        operands += [*[None] * 7, np.int32([4, 2])]
        model, feed = one_node(MS + "GroupQueryAttention", operands, outputs=3, **fields, **window)
        expected = by_runtime(model, feed)
        declare_types(model, expected)
        found = package().load(save_model(tmp_path, model)).run(feed)["y0"]
        for item, count in enumerate(operands[-1]):
            np.testing.assert_allclose(found[item, :count], expected[0][item, :count], atol=1e-4)


@pytest.mark.parametrize("softmax", [{}, {"softcap": 2.0, "smooth_softmax": 1}])
def test_a_tied_window_starts_empty_and_seldom_moves(tmp_path, softmax):
    c, window, row_bytes = Cases(tmp_path, 0), 48, 2 * 2 * 16 * 4
    operands, fields = groups_case(c, 1, 1, 0, [1])
    operands[7:9] = c.floats(2, 200, 8)
    fields |= {"local_window_size": window, "outputs": 3} | softmax
    models = []
    for slides in (0, 1):
        model, feed = one_node(
            MS + "GroupQueryAttention", operands, sliding_window_cache=slides, **fields
        )
        declare_types(model, operands[:3])
        for port, axis in zip(model.graph.input, (1, 1, 1, 2, 2), strict=False):
            port.type.tensor_type.shape.dim[axis].dim_param = ("new", "past")[axis - 1]
        models.append(model)
    whole = open_session(models[0].SerializeToString())
    state = package().load(save_model(tmp_path, models[1])).tie({"y1": "x3", "y2": "x4"})
    caches, length, copied = {name: feed.pop(name) for name in ("x3", "x4")}, 0, []
    for count in [5, 3, 3, *[1] * 50, 60, *[1] * 40]:
        length += count
        feed |= {f"x{k}": c.floats(1, count, operands[k].shape[2]) for k in range(3)}
        feed |= {"x5": np.int32([length - 1]), "x6": np.array(length, np.int32)}
        expected, caches["x3"], caches["x4"] = whole.run(None, feed | caches)
        np.testing.assert_allclose(state.run(feed)["y0"], expected, atol=1e-4)
        copied.append(state.bytes_copied // row_bytes)
    assert state.read("x3").shape[2] == window + 3
    assert sorted(copied[-40:])[29] <= 3, "three tokens in four touch only the spare rows"


CASES = [linear_attention_case, float_experts_case, quantized_experts_case, window_case]


@pytest.mark.parametrize("draw", CASES)
def test_tuned_steps_and_conversion(weftnn, tmp_path, draw):
    c = Cases(tmp_path, 1)
    for _ in range(5):
        op, operands, fields = draw(c)
        model, feed = one_node(op, operands, "fixed", **fields)
        expected = by_runtime(model, feed)
        declare_types(model, expected)
        path = save_model(tmp_path, model)
        assert "reference" not in weftnn("inspect", path, "--device", "cpu").stdout
        weftnn("convert", path, tmp_path / "copy.onnx")
        found = open_session(tmp_path / "copy.onnx").run(None, feed)
        np.testing.assert_allclose(found[0], expected[0], rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(
    ("draw", "change", "message"),
    [
        (linear_attention_case, {"state_window": 2}, "state_window"),
        (linear_attention_case, {"q_num_heads": 7}, "past_state|query's width"),
        (float_experts_case, {"k": 9}, "experts to pick k from"),
        (quantized_experts_case, {"quant_type": "fp4"}, "quant_type"),
        (quantized_experts_case, {"expert_weight_bits": 3}, "expert_weight_bits is 3"),
        (window_case, {"local_window_size": -1}, "local_window_size"),
    ],
)
def test_refusals_name_the_node_and_the_cause(tmp_path, draw, change, message):
    op, operands, fields = draw(Cases(tmp_path, 1))
    model, _ = one_node(op, operands, "fixed", name="culprit", **fields | change)
    with pytest.raises(package().Error, match=f"culprit.*({message})"):
        package().load(save_model(tmp_path, model))
