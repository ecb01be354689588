"""Exports SmolLM2-135M-Instruct for text generation, in float32 and with 4-bit weights.

Each model gets a folder with its tokenizer. A 4-bit one also has some tokens, and the logits that
its weights give for them when they are dequantised and run in float32.
"""

import argparse
import logging
import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
import torch
import transformers as hf
from export_util import decoder
from grouped_decoder import Llama, grouped_decoder
from huggingface_hub import hf_hub_download
from onnx import helper, numpy_helper
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from prose import TEXT

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json")
BLOCK, REFERENCE_TOKENS = 32, 160


def export_with_torch(model: hf.LlamaForCausalLM, path: Path) -> None:
    decoder(model, [464, 318, 257], past=5).write(path)


def export_grouped(model: hf.LlamaForCausalLM, path: Path) -> None:
    c = model.config
    weights = {name: x.numpy() for name, x in model.state_dict().items()}
    sizes = c.num_hidden_layers, c.num_attention_heads, c.num_key_value_heads, c.head_dim
    rest = c.rope_parameters["rope_theta"], c.rms_norm_eps, c.max_position_embeddings
    onnx.save(grouped_decoder(Llama(weights, *sizes, *rest)), path)


def dequantize(model: onnx.ModelProto) -> None:
    """Turns each symmetric 4-bit MatMulNBits into a MatMul."""
    constants = {x.name: x for x in model.graph.initializer}
    for node in model.graph.node:
        if node.op_type != "MatMulNBits":
            continue
        a, stored, scales = node.input
        packed = numpy_helper.to_array(constants[stored])
        levels = np.stack([packed & 15, packed >> 4], -1).reshape(-1, BLOCK).astype(np.float32)
        weights = (levels - 8) * numpy_helper.to_array(constants[scales]).reshape(-1, 1)
        weights = weights.reshape(len(packed), -1).T[: helper.get_node_attr_value(node, "K")]
        constants[stored].CopyFrom(numpy_helper.from_array(weights, stored))
        node.CopyFrom(helper.make_node("MatMul", [a, stored], node.output))


def reference_logits(model: onnx.ModelProto, ids: np.ndarray) -> np.ndarray:
    dequantize(model)
    session = ort.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
    given = {
        "input_ids": ids[None],
        "attention_mask": np.ones_like(ids)[None],
        "position_ids": np.arange(len(ids))[None],
    }
    feed = {
        x.name: given[x.name] if x.name in given else np.zeros((1, x.shape[1], 0, x.shape[3]), "f")
        for x in session.get_inputs()
    }
    return session.run(["logits"], feed)[0][0]


def make_folder(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for name in TOKENIZER_FILES:
        shutil.copyfile(hf_hub_download(REPOSITORY, name), folder / name)
    return folder / "model.onnx"


def write_family(output: Path, family: str) -> None:
    source = make_folder(output / f"{family}_float")
    FAMILIES[family](
        hf.AutoModelForCausalLM.from_pretrained(REPOSITORY, dtype=torch.float32), source
    )
    ids = np.array(hf.AutoTokenizer.from_pretrained(REPOSITORY).encode(TEXT)[:REFERENCE_TOKENS])
    for level in 0, 4:
        quantizer = MatMulNBitsQuantizer(
            onnx.load(source), block_size=BLOCK, is_symmetric=True, accuracy_level=level
        )
        quantizer.process()
        path = make_folder(output / f"{family}_level{level}")
        onnx.save(quantizer.model.model, path)
        logits = reference_logits(quantizer.model.model, ids)
        np.savez(path.parent / "reference.npz", ids=ids, logits=logits)


FAMILIES: dict[str, Callable[[hf.LlamaForCausalLM, Path], None]] = {
    "torch": export_with_torch,
    "grouped": export_grouped,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="folder that gets one folder per model")
    output = parser.parse_args().output
    ort.disable_telemetry_events()
    ort.set_default_logger_severity(3)
    logging.disable(logging.INFO)  # The quantiser logs each node.
    for family in FAMILIES:
        if not (output / f"{family}_level4" / "reference.npz").exists():
            write_family(output, family)


if __name__ == "__main__":
    main()
