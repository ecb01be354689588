"""`weftnn convert --quantize`, and the same in Python: its files, and both engines on them."""

import os
from collections import Counter

import numpy as np
import onnx
import onnxruntime
import pytest
from in_process import open_model, package
from onnx import numpy_helper
from runtime_oracle import parse
from small_models import save_tensors

pytestmark = pytest.mark.unsanitized

# Rounding Gaussian weights leaves about 0.007, 0.08 and 0.0002 in each layer.
ERRORS = {"int8": 0.025, "int4": 0.15, "float16": 0.001}
SIZES = {"int8": 0.34, "int4": 0.3, "float16": 0.52}


def normal(*shape, real="f"):
    return (np.random.default_rng(shape).standard_normal(shape) / 8).astype(real)


def save(folder, text, opset=18, **weights):
    model = parse(text, opset)
    model.graph.initializer.extend(numpy_helper.from_array(x, name) for name, x in weights.items())
    onnx.save(model, folder / "in.onnx")
    return folder / "in.onnx"


def run_onnxruntime(path, feed):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(path, options).run(None, feed)


def distance(found, expected):
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    return np.linalg.norm(found.astype("d") - expected) / np.linalg.norm(expected.astype("d"))


def quantize(source, kind, feed, **options):
    """Checks the new file in both engines, and gives it with each weight's entry in the report."""
    target = source.with_name("out.onnx")
    expected = open_model(source)(feed)
    report = package().convert(source, target, quantize=kind, **options)
    onnx.checker.check_model(target)
    for outputs in open_model(target)(feed), run_onnxruntime(target, feed):
        for x, y in zip(outputs, expected, strict=True):
            assert distance(x, y) < ERRORS[kind]
    return onnx.load(target), {w.name: w for w in report.weights}


def operators(graph):
    return Counter(node.op_type for node in graph.node)


def layer(folder, w, real="float"):
    text = f"g ({real}[n, {len(w)}] x) => ({real}[n, {w.shape[1]}] y) {{ y = MatMul(x, w) }}"
    return save(folder, text, w=w), {"x": normal(7, len(w), real=w.dtype)}


@pytest.mark.parametrize("kind", ERRORS)
@pytest.mark.parametrize("shape", [(384, 200), (500, 131), (96, 33)])
def test_a_matrix_shrinks_and_keeps_its_answers(tmp_path, kind, shape):
    source, feed = layer(tmp_path, normal(*shape))
    model, weights = quantize(source, kind, feed)
    assert weights["w"].new_data_type == kind and weights["w"].reason is None
    assert model.ByteSize() < SIZES[kind] * source.stat().st_size
    assert operators(model.graph)["MatMulNBits"] == (kind != "float16")


def test_the_search_beats_a_grid_that_spans_each_block(tmp_path):
    w = normal(256, 64)
    source, _ = layer(tmp_path, w)
    package().convert(source, tmp_path / "out.onnx", quantize="int4")
    (found,) = open_model(tmp_path / "out.onnx")({"x": np.eye(256, dtype="f")})
    blocks = w.reshape(8, 32, 64)
    scale = np.ptp(blocks, axis=1, keepdims=True) / 15
    zero = np.round(-blocks.min(1, keepdims=True) / scale)
    plain = (np.clip(np.round(blocks / scale) + zero, 0, 15) - zero) * scale
    assert distance(found, w) < 0.98 * distance(plain, blocks)


def test_weights_that_meet_large_activations_count_more(tmp_path):
    gain = np.where(np.arange(256) % 32 == 5, 20, 1).astype("f")
    feed, errors = {"x": normal(50, 256)}, []
    for factor in "Mul(x, gain)", "Div(x, inverse)":
        text = f"g (float[n, 256] x) => (float[n, 64] y) {{ h = {factor} y = MatMul(h, w) }}"
        source = save(tmp_path, text, w=normal(256, 64), gain=gain, inverse=1 / gain)
        report = package().convert(source, tmp_path / "out.onnx", quantize="int4", inputs=feed)
        errors.append(report.errors["y"].relative)
    assert errors[0] < 0.6 * errors[1]


@pytest.mark.parametrize("kind", ["int8", "int4"])
@pytest.mark.parametrize(
    ("nodes", "depth", "transposed"),
    [
        ("y = MatMul(x, w)", 200, False),
        ("y = MatMul(x, w)", 12, False),
        ("y = Gemm<transB=1>(x, w)", 64, True),
        ("y = Gemm<transB=1, alpha=2.0>(x, w)", 64, True),
    ],
)
def test_features_in_very_different_units(tmp_path, kind, nodes, depth, transposed):
    units = np.logspace(-2, 4, depth, dtype="f")
    w = normal(depth, 300) / units[:, None]
    text = f"g (float[n, {depth}] x) => (float[n, 300] y) {{ {nodes} }}"
    source = save(tmp_path, text, w=w.T if transposed else w)
    assert quantize(source, kind, {"x": normal(7, depth) * units})[1]["w"].reason is None


def test_a_tied_table_with_columns_in_very_different_units(tmp_path):
    units = np.logspace(-2, 3, 100, dtype="f")
    text = """g (int64[3] ids, float[3, 100] x) => (float[3, 100] y, float[3, 300] z) {
        h = Gather(w, ids) y = Mul(h, x) t = Transpose(w) z = MatMul(x, t) }"""
    feed = {"ids": np.array([0, 7, -1]), "x": normal(3, 100) * units}
    _, weights = quantize(save(tmp_path, text, w=normal(300, 100) / units), "int8", feed)
    assert weights["w"].block_size > 0


@pytest.mark.parametrize("large", ["gain", "bias", None])
def test_only_large_channels_of_a_normalisation_are_balanced(tmp_path, large):
    vectors = {"gain": 1 + normal(256), "bias": normal(256)}
    w = normal(256, 256)
    if large:
        vectors[large][::64], w[::64] = 40, w[::64] / 40
    text = """g (float[n, 256] x) => (float[n, 256] y) {
        h = LayerNormalization(x, gain, bias) y = MatMul(h, w) }"""
    model, _ = quantize(save(tmp_path, text, w=w, **vectors), "int8", {"x": normal(9, 256)})
    assert operators(model.graph)["Mul"] == bool(large)


def test_a_scaler_is_not_taken_for_a_normalisation(tmp_path):
    units = np.logspace(-2, 4, 256, dtype="f")
    text = "g (float[n, 256] x) => (float[n, 256] y) { h = Mul(x, gain) y = MatMul(h, w) }"
    source = save(tmp_path, text, w=normal(256, 256), gain=1 / units)
    model, _ = quantize(source, "int8", {"x": normal(9, 256) * units})
    assert operators(model.graph)["Mul"] == 1


def test_each_channel_of_a_depthwise_transposed_convolution_has_a_scale(tmp_path):
    units = np.logspace(0, 3, 128, dtype="f").reshape(128, 1, 1)
    text = (
        "g (float[1, 128, 4, 4] x) => (float[a, b, c, d] y) { y = ConvTranspose<group=128>(x, w) }"
    )
    source = save(tmp_path, text, w=normal(128, 1, 4, 4) / units[:, None])
    assert quantize(source, "int8", {"x": normal(1, 128, 4, 4) * units})[1]["w"].reason is None


def test_a_table_that_holds_a_mask_stays(tmp_path):
    text = """g (int64[2] ids) => (float[2, 64] y) {
        h = Gather(scores, ids) p = Softmax(h) y = MatMul(p, w) }"""
    scores = np.where(np.tri(64), 8 * normal(64, 64), np.float32(-1e4))
    source = save(tmp_path, text, scores=scores, w=normal(64, 64))
    assert "mask" in quantize(source, "int8", {"ids": np.array([9, 40])})[1]["scores"].reason


def test_small_divisors_do_not_become_zeros(tmp_path):
    text = "g (float[64, 64] x) => (float[64, 64] y) { h = MatMul(x, w) y = Div(h, d) }"
    d = np.logspace(-9, 0, 4096, dtype="f").reshape(64, 64)
    source = save(tmp_path, text, w=normal(64, 64), d=d)
    assert "too small" in quantize(source, "float16", {"x": normal(64, 64)})[1]["d"].reason


@pytest.mark.parametrize("kind", ERRORS)
def test_a_weight_that_hides_an_outer_one(tmp_path, kind):
    model = parse("""g (float[64, 64] x, bool c) => (float[64, 64] y) {
        h = MatMul(x, w)
        y = If(c) <then_branch = a () => (float[64, 64] r) { r = MatMul(w, h) },
                   else_branch = b () => (float[64, 64] s) { s = MatMul(w, h) }> }""")
    for graph in model.graph, model.graph.node[1].attribute[0].g:
        graph.initializer.append(numpy_helper.from_array(normal(64, 64), "w"))
    onnx.save(model, source := tmp_path / "in.onnx")
    quantize(source, kind, {"x": normal(64, 64), "c": np.array(True)})


def test_a_name_to_keep_that_matches_nothing_is_reported(tmp_path):
    source, _ = layer(tmp_path, normal(64, 64))
    with pytest.warns(match="nothing is kept for 'head'"):
        package().convert(source, tmp_path / "out.onnx", quantize="int8", keep=["head"])


def test_a_vocabulary_layer_gets_8_bits(tmp_path):
    source, feed = layer(tmp_path, normal(32, 4096))
    assert quantize(source, "int4", feed)[1]["w"].new_data_type == "int8"


def test_a_narrow_matrix_beside_a_wide_one_gets_8_bits(tmp_path):
    text = """g (float[n, 64] x) => (float[n, 32] y, float[n, 32] z) {
        y = MatMul(x, narrow) h = MatMul(x, wide) z = MatMul(h, down) }"""
    source = save(tmp_path, text, narrow=normal(64, 32), wide=normal(64, 96), down=normal(96, 32))
    _, weights = quantize(source, "int4", {"x": normal(9, 64)})
    assert [w.new_data_type for w in weights.values()] == ["int8", "int4", "int4"]


@pytest.mark.parametrize("kind", ["int8", "int4"])
@pytest.mark.parametrize(
    ("attributes", "in_blocks"),
    [("transB=0", True), ("transB=1", True), ("alpha=0.5, transB=1", False), ("transA=1", False)],
)
def test_gemm(tmp_path, kind, attributes, in_blocks):
    w = normal(40, 64) if "transB=1" in attributes else normal(64, 40)
    text = f"g (float[64, 64] x) => (float[64, 40] y) {{ y = Gemm<{attributes}>(x, w, b) }}"
    model, weights = quantize(save(tmp_path, text, w=w, b=normal(40)), kind, {"x": normal(64, 64)})
    assert operators(model.graph)["MatMulNBits"] == in_blocks
    assert weights["w"].new_data_type == (kind if in_blocks else "int8")


OTHER_LAYERS = {
    "Conv(x, w)": ((1, 16, 9, 9), (24, 16, 3, 3)),
    "Conv<group=128>(x, w)": ((1, 128, 5, 5), (128, 1, 3, 3)),
    "ConvTranspose(x, w)": ((1, 16, 4, 4), (16, 24, 3, 3)),
    "MatMul(x, w)": ((2, 3, 5, 32), (3, 32, 24)),
    "MatMul(w, x)": ((1, 2, 32, 5), (40, 32)),
    "LSTM<hidden_size=32>(x, w, w)": ((3, 2, 32), (1, 128, 32)),
}


@pytest.mark.parametrize("opset", [9, 18])
@pytest.mark.parametrize("node", OTHER_LAYERS)
def test_other_weights_go_by_channel(tmp_path, node, opset):
    x, w = (normal(*shape) for shape in OTHER_LAYERS[node])
    text = f"g (float{list(x.shape)} x) => (float[a, b, c, d] y) {{ y = {node} }}"
    _, weights = quantize(save(tmp_path, text, opset, w=w), "int8", {"x": x})
    assert (weights["w"].new_data_type, weights["w"].block_size) == ("int8", 0)


@pytest.mark.parametrize("kind", ERRORS)
@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("shape", [(4096, 256), (700, 100)])
def test_a_table_is_stored_once(tmp_path, kind, tied, shape):
    head = "u = Identity(w) t = Transpose(u) y = MatMul(h, t)" if tied else "y = Relu(h)"
    text = f"g (int64[b, s] ids) => (float[b, s, c] y) {{ h = Gather(w, ids) {head} }}"
    source = save(tmp_path, text, w=normal(*shape))
    model, weights = quantize(source, kind, {"ids": np.array([[0, 699, -1], [5, 5, 6]])})
    narrowest = kind != "int4" or (shape[0] == 4096 and not tied)
    assert weights["w"].new_data_type == (kind if narrowest else "int8")
    assert model.ByteSize() < weights["w"].new_bytes + 2000 < 0.52 * source.stat().st_size
    assert operators(model.graph)["GatherBlockQuantized"] == (kind != "float16")


@pytest.mark.parametrize(
    "nodes",
    [
        "h = MatMul(x, w) t = Transpose(w) y = MatMul(h, t)",
        "a, b = Split<axis=1, num_outputs=2>(w) h = MatMul(x, a) i = MatMul(x, b) y = Add(h, i)",
        "s = Shape(w) h = MatMul(x, w) y = Reshape(h, s)",
    ],
)
def test_a_matrix_that_is_needed_as_floats_goes_by_channel(tmp_path, nodes):
    source = save(
        tmp_path, f"g (float[64, 64] x) => (float[a, b] y) {{ {nodes} }}", w=normal(64, 64)
    )
    _, weights = quantize(source, "int8", {"x": normal(1, 64, 64)[0]})
    assert (weights["w"].new_data_type, weights["w"].block_size) == ("int8", 0)


@pytest.mark.parametrize("kind", ERRORS)
def test_weights_in_branches_and_loops(tmp_path, kind):
    model = parse("""g (float[n, 64] x, bool c) => (float[n, 64] y) <int64 twice = {2}> {
        h = If(c) <then_branch = a () => (float[n, 64] r) { r = MatMul(x, w) },
                   else_branch = b () => (float[n, 64] s) { s = MatMul(x, own) }>
        y = Loop(twice, , h) <body = l (int64 i, bool go, float[n, 64] v)
            => (bool on, float[n, 64] z) {
            on = Identity(go) k = Constant<value = float {0}>()
            p = MatMul(v, k) z = Add(p, v) }> }""")
    branches, (body,) = ([a.g for a in node.attribute] for node in model.graph.node)
    model.graph.initializer.append(numpy_helper.from_array(normal(64, 64), "w"))
    branches[1].initializer.append(numpy_helper.from_array(-normal(64, 64), "own"))
    body.node[1].attribute[0].t.CopyFrom(numpy_helper.from_array(normal(64, 64).T / 4))
    onnx.save(model, source := tmp_path / "in.onnx")
    for choice in True, False:
        new, weights = quantize(source, kind, {"x": normal(3, 64), "c": np.array(choice)})
    assert {name: w.new_data_type for name, w in weights.items()} == dict.fromkeys(
        ["w", "own", "k"], kind
    )
    assert new.ByteSize() < 0.53 * model.ByteSize()


def test_weights_that_a_loop_carries(tmp_path):
    text = """g (float[n, 64] x) => (float[n, 64] y) <int64 twice = {2}> {
        y, last = Loop(twice, , x, w) <body = l (int64 i, bool go, float[n, 64] v, float[64, 64] k)
            => (bool on, float[n, 64] z, float[64, 64] same) {
            on = Identity(go) same = Identity(k) z = MatMul(v, k) }> }"""
    _, weights = quantize(save(tmp_path, text, w=normal(64, 64)), "int8", {"x": normal(3, 64)})
    assert (weights["w"].new_data_type, weights["w"].block_size) == ("int8", 0)


@pytest.mark.parametrize("masked", [False, True])
def test_rounded_filters_keep_the_fast_method_unless_masked(weftnn, tmp_path, masked):
    w = normal(32, 32, 3, 3)
    w[:, :, 2] *= not masked
    text = "g (float[1, 32, 34, 34] x) => (float[1, 32, 32, 32] y) { y = Conv(x, w) }"
    quantize(save(tmp_path, text, w=w), "int8", {"x": normal(1, 32, 34, 34)})
    printed = weftnn("bench", tmp_path / "out.onnx", "--profile", "--runs", 1).stdout
    assert ("winograd" in printed) != masked


@pytest.mark.parametrize("kind", ["int8", "int4"])
@pytest.mark.parametrize("size", [1, 1e-3])
def test_a_float16_model_keeps_its_type(tmp_path, kind, size):
    source, feed = layer(tmp_path, normal(256, 256, real="e") * np.float16(size), "float16")
    _, weights = quantize(source, kind, {"x": feed["x"] * 64})
    assert (weights["w"].data_type, weights["w"].new_data_type) == ("float16", kind)


def test_float16_weights_can_be_quantised_further(tmp_path):
    source, feed = layer(tmp_path, normal(64, 64))
    package().convert(source, source, quantize="float16")
    model, _ = quantize(source, "int8", feed)
    assert list(operators(model.graph)) == ["MatMulNBits"]


def with_element(x):
    w = normal(64, 64)
    w[3, 5] = x
    return w


@pytest.mark.parametrize(
    ("kind", "w", "reason"),
    [
        ("int8", with_element(np.nan), "NaN"),
        ("int4", with_element(-np.inf), "infinite"),
        ("float16", with_element(np.nan), "NaN"),
        ("float16", with_element(70000), "beyond the range of float16"),
        ("float16", normal(64, 64) * 1e-6, "too small for float16"),
        ("int8", with_element(3e38), "overflow"),
        ("int8", np.arange(4096, dtype="f").reshape(64, 64), "whole numbers"),
        ("int8", normal(8, 8), "too small"),
        ("int8", normal(64, 64, real="d"), "float64"),
    ],
)
def test_what_cannot_be_rounded_stays_and_says_why(tmp_path, kind, w, reason):
    source, _ = layer(tmp_path, w, "double" if w.dtype == "d" else "float")
    with pytest.warns(match="no weights that can be quantised"):
        report = package().convert(source, tmp_path / "out.onnx", quantize=kind)
    assert reason in report.weights[0].reason
    assert (tmp_path / "out.onnx").read_bytes() == source.read_bytes()


@pytest.mark.parametrize("kind", ["int8", "int4"])
@pytest.mark.parametrize("size", [1e-30, 1e5])
def test_blocks_of_zeros_and_extreme_sizes(tmp_path, kind, size):
    w = normal(256, 256) * np.float32(size)
    w[:128, :9], w[128:, 9:12] = 0, np.abs(w[128:, 9:12])
    source, feed = layer(tmp_path, w)
    assert quantize(source, kind, feed)[1]["w"].reason is None


@pytest.mark.parametrize("kind", ERRORS)
def test_a_quantised_model_is_left_alone(tmp_path, kind):
    source, _ = layer(tmp_path, normal(512, 256))
    package().convert(source, source, quantize="int8")
    with pytest.warns(match="no weights"):
        report = package().convert(source, tmp_path / "out.onnx", quantize=kind)
    assert "quantised already" in report.weights[0].reason
    assert (tmp_path / "out.onnx").read_bytes() == source.read_bytes()


def test_other_tensors_change_only_if_nothing_is_lost(tmp_path):
    text = (
        "g (float[64, 64] x) => (float[64, 64] y) { h = MatMul(x, w) i = Add(h, w) y = Add(i, p) }"
    )
    source = save(tmp_path, text, w=normal(64, 64), p=normal(64, 64, real="e").astype("f"))
    _, weights = quantize(source, "int4", feed := {"x": normal(64, 64)})
    assert [(w.new_data_type, w.reason) for w in weights.values()] == [
        (real, "read by Add, and not as weights") for real in ("float32", "float16")
    ]
    np.testing.assert_array_equal(*(open_model(p)(feed) for p in (source, tmp_path / "out.onnx")))


def test_all_else_stays_as_it_was_written(tmp_path):
    text = """g (float[batch, 64] x, float[64, 64] w) => (float[batch, 64] y) {
        [first] w_scales = MatMul(x, w) [second] h = com.microsoft.FastGelu(w_scales)
        [third] y = MatMul(h, v) }"""
    model = onnx.load(source := save(tmp_path, text, w=normal(64, 64), v=normal(64, 64).T))
    model.opset_import.add(domain="com.microsoft", version=1)
    model.producer_name, model.doc_string = "an exporter", "what it does"
    model.metadata_props.add(key="labels", value="a, b")
    onnx.save(model, source)
    new, weights = quantize(source, "int8", {"x": normal(3, 64)}, keep=["thi"], block_size=16)
    assert (weights["w"].block_size, weights["v"].reason) == (16, "kept by request")
    assert new.graph.node[0].name == "first" and new.graph.node[1:] == model.graph.node[1:]
    assert new.graph.input[:] == model.graph.input[:1] and new.graph.output == model.graph.output
    for either in model, new:
        either.ClearField("graph")
    assert new == model


@pytest.mark.parametrize("oddity", ["function", "version 3", "typed", "dims", "optimize"])
def test_unusual_files(tmp_path, oddity):
    text = "g (float[n, 64] x) => (float[n, 64] y) { t = Transpose(w) y = MatMul(x, t) }"
    model = onnx.load(source := save(tmp_path, text, 9, w=normal(64, 64)))
    if oddity == "function":
        header = '<domain: "own", opset_import: ["" : 9]>'
        model.functions.append(
            onnx.parser.parse_function(header + "f (a, b) => (c) { c = MatMul(a, b) }")
        )
        model.opset_import.add(domain="own", version=1)
        model.graph.node[1].domain, model.graph.node[1].op_type = "own", "f"
    elif oddity == "version 3":
        model.ir_version = 3
        model.graph.input.append(onnx.helper.make_tensor_value_info("w", 1, (64, 64)))
    elif oddity == "typed":
        model.graph.initializer[0].CopyFrom(
            onnx.helper.make_tensor("w", 1, (64, 64), normal(64, 64))
        )
    onnx.save(model, source)
    options = {"dims": {"dims": {"n": 3}}, "optimize": {"optimize": True}}.get(oddity, {})
    new, _ = quantize(source, "int8", {"x": normal(3, 64)}, **options)
    assert list(operators(new.graph)) == ["MatMulNBits"]
    assert new.graph.input[0].type.tensor_type.shape.dim[0].dim_value == (
        3 if oddity == "dims" else 0
    )


def test_a_use_that_comes_before_its_view_is_not_lost(tmp_path):
    text = """g (float[n, 64] x) => (float[n, 64] y) {
        h = MatMul(x, w) y = MatMul(h, t) t = Identity(w) }"""
    source = save(tmp_path, text, w=normal(64, 64))
    with pytest.warns(match="no weights"):
        report = package().convert(source, tmp_path / "out.onnx", quantize="int8")
    assert "out of order" in report.weights[0].reason
    new, _ = quantize(source, "int8", {"x": normal(3, 64)}, optimize=True)
    assert operators(new.graph) == {"MatMulNBits": 2}


def test_external_data(tmp_path):
    text = "g (float[64, 64] x) => (float[64, 64] y) { h = MatMul(x, w) y = Add(h, p) }"
    source = save(tmp_path, text, w=normal(64, 64), p=normal(64, 64).T)
    onnx.save(onnx.load(source), source, save_as_external_data=True, location="weights")
    (tmp_path / "weights").chmod(0o600)
    feed = {"x": normal(64, 64)}
    for external in False, True:
        quantize(source, "int8", feed, external_data=external)
        assert (tmp_path / "out.onnx.data").exists() == external
        assert (tmp_path / "out.onnx").stat().st_mode & 0o077 == 0
    (tmp_path / "weights").unlink()
    assert run_onnxruntime(tmp_path / "out.onnx", feed)


@pytest.mark.parametrize("kind", ERRORS)
def test_webnn_as_the_target_and_the_source(weftnn, tmp_path, kind):
    text = """g (int64[2, 3] ids, float[1, 16, 5, 5] x)
        => (float[2, 3, 300] y, float[a, b, c, d] z) {
        h = Gather(table, ids) y = MatMul(h, w) z = Conv(x, f) }"""
    source = save(
        tmp_path, text, table=normal(4096, 256), w=normal(256, 300), f=normal(8, 16, 3, 3)
    )
    feed = {"ids": np.array([[0, 1, 2], [4095, 7, 7]]), "x": normal(1, 16, 5, 5)}
    expected = open_model(source)(feed)
    weftnn("convert", source, tmp_path / "plain.webnn")
    for origin, target in (source, "small.webnn"), (tmp_path / "plain.webnn", "back.onnx"):
        package().convert(origin, tmp_path / target, quantize=kind, strict=True)
        for x, y in zip(open_model(tmp_path / target)(feed), expected, strict=True):
            assert distance(x, y) < ERRORS[kind]
    most = {"int8": 0.28, "int4": 0.17, "float16": 0.51}[kind] * source.stat().st_size
    assert all(
        (tmp_path / name).stat().st_size < most for name in ("small.safetensors", "back.onnx")
    )
    count = (tmp_path / "small.webnn").read_text().count("= dequantizeLinear(")
    assert count == (0 if kind == "float16" else 3)


def test_the_command_reports_what_python_does(weftnn, tmp_path):
    text = "g (float[n, 64] x) => (float[n, 64] y) { h = MatMul(x, w) y = Add(h, b) }"
    source, feed = save(tmp_path, text, w=normal(64, 64), b=normal(64)), {"x": normal(3, 64)}
    save_tensors(tmp_path / "data", "input", list(feed.values()))
    report = package().convert(source, other := tmp_path / "a.onnx", quantize="int4", inputs=feed)
    (expected,), (found,) = (open_model(path)(feed) for path in (source, other))
    assert report.errors["y"].relative == pytest.approx(distance(found, expected))
    assert (report.bytes, report.new_bytes) == (source.stat().st_size, other.stat().st_size)
    flags = "--quantize", "int4", "--inputs", tmp_path / "data", "--threads", 1
    printed = weftnn("convert", source, source, *flags).stdout
    assert source.read_bytes() == other.read_bytes()
    assert "int4, in blocks of 32" in printed and "a vector, or too small" in printed
    assert f"({report.new_bytes / report.bytes:.3f})" in printed
    assert f"y: relative error {report.errors['y'].relative:.3g}," in printed


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--quantize", "int3"], "expected int8, int4 or float16"),
        (["--quantize", "int4", "--block-size", 48], "block size is 48"),
        (["--quantize", "int8", "--inputs", "nowhere"], "nowhere"),
        (["--keep", "w"], "need --quantize"),
    ],
)
def test_bad_flags_write_nothing(weftnn, tmp_path, flags, message):
    source, _ = layer(tmp_path, normal(64, 64))
    result = weftnn("convert", source, tmp_path / "out.onnx", *flags, status=None)
    assert result.returncode != 0 and message in result.stderr
    assert os.listdir(tmp_path) == ["in.onnx"]


def test_progress_is_shown_and_can_stop_the_work(tmp_path):
    source, _ = layer(tmp_path, normal(64, 64))
    with pytest.raises(ZeroDivisionError):
        package().convert(
            source,
            tmp_path / "out.onnx",
            quantize="int8",
            progress=lambda done, total: total / done,
        )
    assert os.listdir(tmp_path) == ["in.onnx"]
    calls = []
    package().convert(
        source, tmp_path / "out.onnx", quantize="int8", progress=lambda *call: calls.append(call)
    )
    assert calls == [(0, 16384), (16384, 16384)]
