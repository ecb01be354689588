"""Quantised model files: parameters that do not fit, and a published model's accuracy."""

import numpy as np
import onnx
import onnxruntime
import pytest
import small_models as models
from in_process import open_model
from model_sources import MINILM, hub_file
from onnx import helper


def scales(*shape):
    return np.full(shape, 0.1, np.float32)


def zeros(*shape, dtype=np.uint8):
    return np.zeros(shape, dtype)


ONE = [scales(), zeros()]
MATRIX, FILTER, NIBBLES = zeros(6, 5), zeros(5, 4, 1, 1), zeros(5, 1, 8)
N_BITS = {"domain": "com.microsoft", "K": 6, "N": 5, "bits": 4}

# The operator, the type of its [1, 4, 4, 6] input, its other operands, and its attributes.
MISFITS = {
    "scales": ("DequantizeLinear", "u1", [scales(3)], {}),
    "zero_points": ("DequantizeLinear", "u1", [scales(4), zeros(3)], {}),
    "zero_point_type": ("DequantizeLinear", "u1", [scales(), zeros(dtype=np.int8)], {}),
    "axis": ("QuantizeLinear", "f4", [scales(4), zeros(4)], {"axis": 4}),
    "quantizing_scales": ("QuantizeLinear", "f4", [scales(2), zeros(2)], {}),
    "blocks": ("DequantizeLinear", "u1", [scales(1, 4, 4, 2)], {"axis": 3, "block_size": 2}),
    "block_rows": ("DequantizeLinear", "u1", [scales(1, 4, 3, 3)], {"axis": 3, "block_size": 2}),
    "block_size": ("QuantizeLinear", "f4", [scales(1, 4, 4, 3)], {"axis": 3, "block_size": -2}),
    "column_zero_points": ("MatMulInteger", "u1", [MATRIX, zeros(), zeros(4)], {}),
    "column_scales": ("QLinearMatMul", "u1", [*ONE, MATRIX, scales(4), zeros(5), *ONE], {}),
    "filter_zero_points": ("ConvInteger", "u1", [FILTER, zeros(), zeros(4)], {}),
    "filter_scales": ("QLinearConv", "u1", [*ONE, FILTER, scales(4), zeros(5), *ONE], {}),
    "image_scales": ("QLinearConv", "u1", [scales(4), zeros(), FILTER, *ONE, *ONE], {}),
    "packed_blocks": ("MatMulNBits", "f4", [NIBBLES, scales(5)], N_BITS | {"block_size": 32}),
    "packed_scales": ("MatMulNBits", "f4", [NIBBLES, scales(4)], N_BITS | {"block_size": 16}),
}


@pytest.mark.parametrize("case", MISFITS)
def test_parameters_that_do_not_fit_are_refused_at_load(weftnn, tmp_path, case):
    operator, dtype, operands, attributes = MISFITS[case]
    stored = {f"p{k}": x for k, x in enumerate(operands)}
    node = helper.make_node(operator, ["x", *stored], ["y"], name="misfit", **attributes)
    inputs, outputs = (
        [models.value("x", dtype, [1, 4, 4, 6])],
        [helper.make_empty_tensor_value_info("y")],
    )
    path = models.save(tmp_path / "model.onnx", [node], inputs, outputs, stored)
    message = weftnn("validate", path, status=1).stderr
    assert f"{operator} node 'misfit'" in message


def test_check_points_to_the_tolerance_for_a_quantised_model(weftnn, tmp_path):
    data = models.save_tensors(tmp_path / "case" / "test_data_set_0", "input", [np.uint8([3, 9])])
    models.save_tensors(data, "output", [np.float32([0.3, 1])])
    node = helper.make_node("DequantizeLinear", ["x", "scale"], ["y"])
    values = [models.value("x", "u1", [2])], [models.value("y", "f4", [2])]
    models.save(data.parent / "model.onnx", [node], *values, {"scale": scales()})
    assert "Set yours with --atol" in weftnn("check", data.parent, status=1).stdout
    assert "--atol" not in weftnn("check", data.parent, "--atol", 0.05, status=1).stdout
    weftnn("check", data.parent, "--atol", 0.11)


def open_onnxruntime(path):
    session = onnxruntime.InferenceSession(path)
    return lambda feed: session.run(None, feed)


@pytest.fixture
def compare_embeddings(root, record_property):
    """Checks the mean distance of a MiniLM file's unit embeddings from the float model's."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hub_file(MINILM, "tokenizer.json"))
    tokenizer.no_padding()
    lines = (root / "LICENSE").read_text().splitlines()
    rows = [np.int64([tokenizer.encode(line).ids]) for line in lines if len(line) > 40][:80]
    feeds = [
        {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
        for ids in rows
    ]

    def embed(run):
        means = np.stack([run(feed)[0][0].mean(0) for feed in feeds])
        return means / np.linalg.norm(means, axis=1, keepdims=True)

    def compare(path):
        exact = embed(open_onnxruntime(hub_file(MINILM, "onnx/model.onnx")))
        ours, theirs = (
            float(np.linalg.norm(embed(engine(path)) - exact, axis=1).mean())
            for engine in (open_model, open_onnxruntime)
        )
        record_property("errors", (ours, theirs))
        # Roundings that fall the other way spread, so two exact engines differ a little.
        assert ours <= 1.05 * theirs

    return compare


@pytest.mark.full
@pytest.mark.unsanitized
@pytest.mark.parametrize("name", ["model_quantized", "model_fp16"])
def test_published_minilm_is_as_accurate_as_in_onnxruntime(compare_embeddings, name):
    from huggingface_hub.errors import LocalEntryNotFoundError

    try:
        path = hub_file(MINILM, f"onnx/{name}.onnx")
    except LocalEntryNotFoundError:
        pytest.skip(f"the hub does not serve {name}.onnx here")
    compare_embeddings(path)


@pytest.mark.full
@pytest.mark.unsanitized
@pytest.mark.parametrize("form", ["7 bits", "8 bits", "float16"])
def test_converted_minilm_is_as_accurate_as_in_onnxruntime(compare_embeddings, tmp_path, form):
    from onnxruntime.quantization import quantize_dynamic
    from onnxruntime.transformers.float16 import convert_float_to_float16

    source, path = onnx.load(hub_file(MINILM, "onnx/model.onnx")), tmp_path / "model.onnx"
    if form == "float16":
        onnx.save(convert_float_to_float16(source, keep_io_types=True), path)
    else:
        quantize_dynamic(source, path, per_channel=True, reduce_range=form == "7 bits")
    compare_embeddings(path)
