"""ONNX Runtime's lesser operators and the retired ones, over random attributes, against it."""

import os
import random
import re

import numpy as np
import onnxruntime
import pytest
from conversion import convert
from in_process import open_model
from operator_cases import Cases, by_runtime, declare_types, one_node, property_test
from runtime_oracle import open_session, save_model
from test_onnx_bad_nodes import write_spoiled
from test_onnx_node_suite import parse_report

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
    c.add(c.pick("MemcpyFromHost", "MemcpyToHost"), [x], [x])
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
    bounds = np.int32([0, c.int(1, 2 * length - 1), 2 * length])
    operands[0], operands[-1] = operands[0].ravel(), c.pick(None, optional[-1].ravel())
    operands.insert(3, bounds)
    c.add(MS + "VarlenNGramHashMapping", operands, outputs=2, pad_id=7, **fields)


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


@property_test(10)
def test_murmur_hash(c):
    x = c.ints(0, 2**40, 2, 3).astype(c.pick(np.int32, np.uint32, np.int64, np.float32, np.float64))
    c.add(MS + "MurmurHash3", [x], seed=c.pick(0, 42, -7), positive=c.int(0, 1))


def test_murmur_hash_of_strings(tmp_path):
    words = np.array(["", "a", "ab", "abc", "four", "naïve", "a\0b", "日本語" * 9], object)
    model, feed = one_node(MS + "MurmurHash3", [words], seed=3, positive=0)
    expected = by_runtime(model, feed)
    declare_types(model, expected)
    np.testing.assert_array_equal(open_model(save_model(tmp_path, model))(feed), expected)


@property_test(30, atol=1e-4)
def test_gated_delta_net(c):
    key_heads, depth, width, form = c.int(1, 2), 8, 4, c.pick("ragged", "even", "batch")
    heads, rule = key_heads * c.int(1, 2), c.pick("linear", "gated", "delta", "gated_delta")
    bounds = np.int32([0, c.int(1, 5), 6]) if form == "ragged" else None
    tokens = (2, 3) if form == "batch" else (6,)
    parts = [c.floats(*tokens, key_heads, depth) / 4 for _ in "qk"] + [
        c.floats(*tokens, heads, width)
    ]
    packed = np.concatenate([x.reshape(*tokens, -1) for x in parts], -1)
    operands = [*c.pick(parts, [packed, None, None]), bounds]
    activation, each = c.pick("none", "softplus", "sigmoid"), c.pick([], [depth])
    operands.append(-np.abs(c.floats(*tokens, heads, *each)) if "gated" in rule else None)
    operands.append(c.floats(*tokens, heads) / 2 if "delta" in rule else None)
    operands.append(c.floats(2, heads, width, depth))
    fields = {"update_rule": rule, "qk_l2_norm": c.int(0, 1), "scale": c.pick(0.0, 0.5)}
    if "gated" in rule and activation != "none":
        operands += [c.floats(heads), c.floats(heads, *each)]
        fields["gate_activation"] = activation
    if "delta" in rule:
        fields["beta_activation"] = c.pick("none", "sigmoid")
    c.add(MS + "GatedDeltaNet", operands, outputs=2, **fields)


@property_test(10)
def test_packed_causal_convolution(c):
    size, dilation = c.int(2, 4), c.int(1, 2)
    operands = [c.floats(7, 3), c.floats(3, 1, size), np.int32([0, c.int(1, 3), c.int(4, 6), 7])]
    operands += [c.pick(None, c.floats(3)), c.floats(3, 3, (size - 1) * dilation)]
    fields = {"dilation": dilation, "activation": c.pick("none", "silu")}
    c.add(MS + "VarlenCausalConvWithState", operands, outputs=2, **fields)


@property_test(2)
def test_gather_packed(c):
    """Bytes without bit 6 keep each float small. A row has 256 elements."""
    row_bytes = {0: 1024, 1: 512, 30: 512, 2: 144, 6: 176, 8: 272, 13: 176, 14: 210, 20: 144}
    for code, count in (row_bytes | {23: 136, 42: 72}).items():
        table = c.ints(0, 255, 3, count, dtype=np.uint8) & 0xBF
        operands = [table, c.ints(-1, 3, 2, 2)]
        c.add(MS + "GatherPacked", operands, packed_type=code, K=256, output_dtype=1)


def with_shared_caches(model, feed):
    """ONNX Runtime's SparseAttention runs only with its outputs bound over the past caches."""
    session = open_session(model.SerializeToString())
    binding = session.io_binding()
    held = {name: onnxruntime.OrtValue.ortvalue_from_numpy(x.copy()) for name, x in feed.items()}
    for name, value in held.items():
        binding.bind_ortvalue_input(name, value)
    binding.bind_output("y0")
    binding.bind_ortvalue_output("y1", held["x3"])
    binding.bind_ortvalue_output("y2", held["x4"])
    session.run_with_iobinding(binding)
    return [x.copy() for x in binding.copy_outputs_to_cpu()]


def item_by_item(model, feed):
    """In a batch of unequal lengths, ONNX Runtime's result for an item is not that for it alone."""
    for port in model.graph.input:
        port.type.tensor_type.ClearField("shape")
    results = []
    for item, length in enumerate(feed["x8"]):
        own = {
            k: feed[k][item : item + 1] for k in feed.keys() & {"x0", "x1", "x2", "x3", "x4", "x8"}
        }
        results.append(with_shared_caches(model, feed | own | {"x7": np.array(length)}))
    return [np.concatenate(parts) for parts in zip(*results, strict=True)]


@property_test(10, atol=1e-4)
def test_sparse_attention(c):
    groups, (rows, lengths) = c.int(1, 2), c.pick((40, [40, 40]), (1, [50, 21]))
    layouts = [np.tril(c.ints(0, 1, 4, 4)) | np.eye(4, dtype=np.int64) for _ in range(2)]
    starts = np.int32([[0, *np.cumsum(layout.sum(1))] for layout in layouts])
    columns = np.int32([[*layout.nonzero()[1], *[0] * 10][:10] for layout in layouts])
    parts = [c.floats(2, rows, n * 16) for n in (4, groups, groups)]
    filled = np.arange(64)[:, None] < np.reshape(lengths, (2, 1, 1, 1)) - rows
    operands = c.pick(parts, [np.concatenate(parts, 2), None, None])
    operands += [c.floats(2, groups, 64, 16) * filled for _ in "kv"]
    operands += [starts, columns, np.int32(max(lengths)), np.int32(lengths)]
    fields = {"num_heads": 4, "kv_num_heads": groups, "sparse_block_size": 16}
    if c.int(0, 1):
        operands += [np.cos(angles := c.floats(64, 8)), np.sin(angles)]
        fields |= {"do_rotary": 1, "rotary_interleaved": c.int(0, 1)}
    c.add(MS + "SparseAttention", operands, item_by_item, outputs=3, **fields)


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    """The folders of one round of each property test here."""
    cases = Cases(tmp_path_factory.mktemp("samples"), 0)
    for test in list(globals().values()):
        if hasattr(test, "add_cases"):
            test.add_cases(cases)
    return sorted(cases.folder.iterdir())


def test_conversion_to_onnx_keeps_the_results(weftnn, samples, tmp_path):
    for source in samples:
        # The hash is refused by name, and so are axes and numbers of heads that only a run tells.
        if re.search("MurmurHash3|_fed|GatedDeltaNet_dynamic", source.name):
            continue
        (tmp_path / source.name).mkdir()
        (tmp_path / source.name / "test_data_set_0").symlink_to(source / "test_data_set_0")
        convert(source / "model.onnx", tmp_path / source.name / "model.onnx")
    result = weftnn("check", tmp_path, "--rtol", 1e-3, "--atol", 1e-4, status=None)
    assert result.returncode == 0, result.stdout


def test_spoiled_nodes_never_crash(weftnn, samples, tmp_path):
    rng, rounds = random.Random(0), 60 if os.environ.get("WEFT_TEST_FULL") == "1" else 6
    sources = [source for source in samples if source.name.endswith("_fed")]
    for source in sources:
        for k in range(rounds):
            write_spoiled(rng, source, tmp_path / f"{source.name}_{k}")
    run = weftnn("check", tmp_path, "--max-memory", "200M", "--timeout", 5, status=1)
    assert len(parse_report(run.stdout)) == rounds * len(sources)
