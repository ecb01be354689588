"""What ONNX Runtime's optimisers and quantisers make of small models loads, and matches it."""

import numpy as np
import onnx
import onnxruntime
import pytest
from cases import relative_error
from in_process import open_model
from model_sources import MINILM, export, hub_file
from onnx import helper, numpy_helper
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType
from onnxruntime.quantization.matmul_bnb4_quantizer import MatMulBnb4Quantizer
from runtime_oracle import open_session, parse

CONVOLUTIONAL = """g (float[n, 4, 12, 12] x) => (float[n, 5] y) {
    a = Conv <pads = [1, 1, 1, 1]> (x, w_8_4_3_3, b_8)
    b = Relu(a)
    c = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (b)
    d = Conv <group = 8, pads = [1, 1, 1, 1]> (c, w_8_1_3_3)
    e = LeakyRelu <alpha = 0.1> (d)
    f = Add(c, e)
    s = Sigmoid(f)
    m = Mul(f, s)
    even = Constant <value = bool[6] {1, 0, 1, 0, 1, 0}> ()
    o = Where(even, m, e)
    j = Concat <axis = 1> (o, c)
    p = AveragePool <kernel_shape = [2, 2]> (j)
    q = Conv(p, w_16_16_1_1)
    r = GlobalAveragePool(q)
    t = Flatten(r)
    u = Gemm <transB = 1> (t, w_5_16, b_5)
    y = Softmax(u)
}"""

RECURRENT = """g (float[t, n, 8] x) => (float[2, n, 5] y) {
    a, h = LSTM <hidden_size = 16, direction = "bidirectional"> (x, w_2_64_8, w_2_64_16, b_2_128)
    b = MatMul(h, w_16_5)
    y = Add(b, b_5)
}"""

# A BERT layer as the transformers optimiser leaves it, with an unfused feed-forward part.
TRANSFORMER = """g (int32[n, t] x) => (float[n, t, 32] y) {
    e, lengths = com.microsoft.EmbedLayerNormalization(x, "", w_20_32, w_9_32, "", gain_32, b_32)
    a = com.microsoft.Attention <num_heads = 4> (e, w_32_96, b_96)
    p = MatMul(a, w_32_32)
    s = Add(p, e)
    l = LayerNormalization(s, gain_32, b_32)
    u = MatMul(l, w_32_64)
    v = Add(u, b_64)
    g = com.microsoft.Gelu(v)
    d = MatMul(g, w_64_32)
    y = Add(d, l)
}"""

MODELS = {
    "convolutional": (CONVOLUTIONAL, lambda rng: rng.standard_normal((2, 4, 12, 12), np.float32)),
    "recurrent": (RECURRENT, lambda rng: rng.standard_normal((6, 2, 8), np.float32)),
    "transformer": (TRANSFORMER, lambda rng: rng.integers(0, 20, (2, 7), np.int32)),
}


def build(text, rng):
    """A name that no node defines is a weight, whose sizes it lists."""
    model = parse(text)
    model.opset_import.add(domain="com.microsoft", version=1)
    known = {"", "x", *(name for node in model.graph.node for name in node.output)}
    for name in sorted({name for node in model.graph.node for name in node.input} - known):
        values = rng.normal(name.startswith("gain"), 0.2, [int(n) for n in name.split("_")[1:]])
        model.graph.initializer.append(numpy_helper.from_array(np.float32(values), name))
    # The quantisers need each node's name and type, which ONNX cannot infer in other domains.
    for node in model.graph.node:
        node.name = node.output[0]
        if node.domain:
            typed = helper.make_tensor_value_info(node.name, onnx.TensorProto.FLOAT, None)
            model.graph.value_info.append(typed)
    return model


class Feeds(quantization.CalibrationDataReader):
    def __init__(self, feeds):
        self.feeds = iter(feeds)

    def get_next(self):
        return next(self.feeds, None)


# Weights of 7 bits do not saturate in ONNX Runtime.
QUANTIZING = {"reduce_range": True, "extra_options": {"DefaultTensorType": onnx.TensorProto.FLOAT}}
EVERYTHING = {"reduce_range": True, "extra_options": {"ForceQuantizeNoInputCheck": True}}


def dynamic(**options):
    return lambda source, target, _: quantization.quantize_dynamic(
        source, target, **options, **QUANTIZING
    )


def static(form, **options):
    return lambda source, target, feeds: quantization.quantize_static(
        source, target, Feeds(feeds), form, **options, **EVERYTHING
    )


def four_bits(kind):
    def quantize(source, target, _):
        quantizer = MatMulBnb4Quantizer(onnx.load(source), kind, 16)
        quantizer.process()
        onnx.save(quantizer.model.model, target)

    return quantize


TOOLS = {
    "float": lambda source, target, _: onnx.save(onnx.load(source), target),
    "dynamic": dynamic(),
    "dynamic_channels": dynamic(per_channel=True),
    "dynamic_unsigned": dynamic(weight_type=QuantType.QUInt8),
    "qdq": static(QuantFormat.QDQ),
    "qdq_channels": static(QuantFormat.QDQ, per_channel=True, activation_type=QuantType.QUInt8),
    "qoperator": static(QuantFormat.QOperator, activation_type=QuantType.QUInt8),
    "fp4": four_bits(MatMulBnb4Quantizer.FP4),
    "nf4": four_bits(MatMulBnb4Quantizer.NF4),
}

# What shows that a tool has done its work, in its own file or in the optimised one.
WRITTEN = {
    ("convolutional", "float"): {"FusedConv"},
    ("convolutional", "qoperator"): {"QLinearWhere", "QLinearConv", "QGemm"},
    ("recurrent", "dynamic"): {"DynamicQuantizeLSTM"},
    ("transformer", "dynamic"): {"QAttention", "QEmbedLayerNormalization"},
    ("transformer", "nf4"): {"MatMulBnb4"},
}


def optimize(source, target):
    """Every rewrite but that into the nchwc domain, whose layout depends on the CPU."""
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath, options.log_severity_level = str(target), 3
    onnxruntime.InferenceSession(source, options, disabled_optimizers=["NchwcTransformer"])
    return target


def operators(*paths):
    return {node.op_type for path in paths for node in onnx.load(path).graph.node}


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize("name", MODELS)
def test_small_model(weftnn, tmp_path, name, tool):
    text, draw = MODELS[name]
    rng = np.random.default_rng(0)
    onnx.save(build(text, rng), source := tmp_path / "source.onnx")
    feeds = [{"x": draw(rng)} for _ in range(3)]
    TOOLS[tool](source, written := tmp_path / "written.onnx", feeds)
    paths = written, optimize(written, tmp_path / "optimized.onnx")
    assert WRITTEN.get((name, tool), set()) <= operators(*paths)
    # A rounding that falls the other way moves a result by a few of its 255 levels.
    tolerance = 1e-4 if tool in ("float", "fp4", "nf4") else 0.02
    for path in paths:
        ours, theirs = open_model(path), open_session(path)
        for feed in feeds:
            assert relative_error(ours(feed), theirs.run(None, feed)) <= tolerance
        if tool.startswith(("dynamic", "q")):
            assert "integer gemm" in weftnn("inspect", path, "--device", "cpu").stdout


@pytest.mark.full
@pytest.mark.unsanitized
def test_minilm_through_the_transformers_optimiser(tmp_path):
    fused, quantized = tmp_path / "fused.onnx", tmp_path / "quantized.onnx"
    source = hub_file(MINILM, "onnx/model.onnx")
    export("tests/python/export_optimized.py", source, fused)
    dynamic(per_channel=True)(fused, quantized, None)
    assert {"QAttention", "QEmbedLayerNormalization"} <= operators(quantized)
    ids = np.random.default_rng(0).integers(1000, 9000, (2, 24))
    mask = np.int64(np.arange(24) < [[24], [15]])
    feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
    exact = open_session(source).run(None, feed)
    assert relative_error(open_model(fused)(feed), exact) <= 1e-4
    ours, theirs = open_model(quantized)(feed), open_session(quantized).run(None, feed)
    assert np.linalg.norm(ours[0] - exact[0]) <= 1.1 * np.linalg.norm(theirs[0] - exact[0])
