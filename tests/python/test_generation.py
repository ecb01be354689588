"""Weights in blocks, and a real language model against ONNX Runtime."""

import decoders
import numpy as np
import onnx
import pytest
from engines import ORT, WEFTNN, Setup
from in_process import open_model
from onnx import helper, numpy_helper
from runtime_oracle import open_session, save_model

COLUMNS = 300


def blocked_model(op, constants, depth, real=np.float32, **fields):
    """y = x @ weights, where the node 'blocks' has the constants."""
    if op == "MatMulNBits":
        fields |= {"domain": "com.microsoft", "K": depth, "N": COLUMNS}
        nodes = [helper.make_node(op, ["x", *constants], ["y"], "blocks", **fields)]
    else:
        nodes = [helper.make_node(op, [*constants], ["weights"], "blocks", **fields)]
        nodes.append(helper.make_node("MatMul", ["x", "weights"], ["y"]))
    code = helper.np_dtype_to_tensor_dtype(np.dtype(real))
    x = helper.make_tensor_value_info("x", code, ["n", depth])
    y = helper.make_tensor_value_info("y", code, ["n", COLUMNS])
    stored = [numpy_helper.from_array(array, name) for name, array in constants.items()]
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph(nodes, "g", [x], [y], stored)
    return helper.make_model(graph, ir_version=10, opset_imports=opsets)


def nbits_constants(depth, bits, real=np.float32):
    rng, blocks = np.random.default_rng(0), -(-depth // 32)
    return {
        "levels": rng.integers(0, 256, (COLUMNS, blocks, 4 * bits), np.uint8),
        "scales": (rng.random(COLUMNS * blocks) / 2**bits).astype(real),
        "zeros": rng.integers(0, 256, COLUMNS * -(-blocks * bits // 8), np.uint8),
    }


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    ("depth", "bits", "has_zeros", "real"),
    [(512, 4, False, "f"), (500, 4, True, "f"), (480, 4, True, "e"), (480, 8, True, "f")],
)
def test_an_accuracy_level_is_honoured_and_exported(weftnn, tmp_path, depth, bits, has_zeros, real):
    constants = dict(list(nbits_constants(depth, bits, real).items())[: 2 + has_zeros])
    paths = {}
    for level in 0, 4:
        fields = {"bits": bits, "block_size": 32, "accuracy_level": level}
        model = blocked_model("MatMulNBits", constants, depth, real, **fields)
        paths[level] = save_model(tmp_path / str(level), model)
        assert "compressed matmul" in weftnn("bench", paths[level], "--profile", "--runs", 1).stdout
    feed = {"x": np.random.default_rng(1).standard_normal((7, depth)).astype(real)}
    (expected,) = open_session(paths[0]).run(None, feed)
    (precise,), (rounded,) = (open_model(path)(feed) for path in paths.values())
    size = np.abs(expected).max()
    assert np.abs(precise - expected).max() < size * (1e-5 if real == "f" else 2e-3)
    assert np.abs(rounded - expected).max() < size * 1e-2
    assert not np.array_equal(precise, rounded)

    weftnn("convert", paths[4], again := tmp_path / "again.onnx")
    (node,) = onnx.load(again).graph.node
    assert helper.get_node_attr_value(node, "accuracy_level") == 4
    np.testing.assert_array_equal(open_model(again)(feed)[0], rounded)
    np.testing.assert_array_equal(
        *(open_session(path).run(None, feed) for path in (again, paths[4]))
    )
    weftnn("convert", paths[4], text := tmp_path / "plain.webnn", "--dim", "n=7", "--strict")
    np.testing.assert_allclose(open_model(text)(feed)[0], precise, atol=size * 2e-3)


def nbits_with(block_size=32, accuracy_level=0, **cuts):
    constants = {k: x.ravel()[: cuts.get(k)] for k, x in nbits_constants(96, 4).items()}
    fields = {"block_size": block_size, "accuracy_level": accuracy_level}
    return blocked_model("MatMulNBits", constants, 96, **fields)


def dequantize_with(scales=(3, COLUMNS), zeros=(3, COLUMNS), block_size=32):
    constants = {"levels": np.ones((96, COLUMNS), np.int8), "scales": np.ones(scales, np.float32)}
    constants["zeros"] = np.ones(zeros, np.int8)
    return blocked_model("DequantizeLinear", constants, 96, axis=0, block_size=block_size)


BAD_BLOCKS = {
    "number of scales is 899, expected 900": lambda: nbits_with(scales=899),
    "number of bytes of zero points is 450, expected 600": lambda: nbits_with(zeros=450),
    "number of weights is 28798, expected 28800": lambda: nbits_with(levels=-1),
    "number of weights is 28800, expected 38400": lambda: nbits_with(block_size=64),
    "block_size": lambda: nbits_with(block_size=0),
    "accuracy_level": lambda: nbits_with(accuracy_level=5),
    "number of blocks is 3, expected 6": lambda: dequantize_with(block_size=16),
    "number of blocks is 2, expected 3": lambda: dequantize_with(zeros=(2, COLUMNS)),
    "299": lambda: dequantize_with((3, 299), (3, 299)),
}


@pytest.mark.parametrize("message", BAD_BLOCKS)
def test_blocks_that_do_not_fit_are_refused_at_load(weftnn, tmp_path, message):
    result = weftnn("bench", save_model(tmp_path, BAD_BLOCKS[message]()), status=1)
    assert "'blocks'" in result.stderr
    assert message in result.stderr


def open_contexts(folder):
    path = folder / "model.onnx"
    layout = decoders.read_layout(path)
    for engine in WEFTNN, ORT:
        yield decoders.open_decoder(path, layout, Setup(engine, 1))(256)


@pytest.mark.full
@pytest.mark.unsanitized
@pytest.mark.parametrize("family", ["torch", "grouped"])
def test_greedy_decoding_gives_the_same_tokens(decoders_folder, family):
    texts = []
    for context in open_contexts(decoders_folder / f"{family}_float"):
        ids = np.load(decoders_folder / f"{family}_level0/reference.npz")["ids"][:40]
        texts.append([])
        for _ in range(40):
            context.read(ids)
            ids = context.logits()[-1:].argmax(-1)
            texts[-1].append(int(ids[0]))
    assert texts[0] == texts[1]
    assert len(set(texts[0])) > 10


@pytest.mark.full
@pytest.mark.unsanitized
@pytest.mark.parametrize(
    "name", ["torch_level0", "torch_level4", "grouped_level0", "grouped_level4"]
)
def test_four_bit_logits_are_as_close_as_the_peers(decoders_folder, name):
    folder = decoders_folder / name
    ours, theirs = (decoders.logit_errors(context, folder) for context in open_contexts(folder))
    for found, allowed in zip(ours, theirs, strict=True):
        assert found <= max(1.1 * allowed, 1e-4)
