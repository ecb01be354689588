"""Writes SmolLM2-135M-Instruct for llama.cpp, with the 4-bit weights of make_decoders.py's models.

As in those, every product's matrix is Q4_0 and the embedding table is float32. It has no tokenizer.
"""

import argparse
import json
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401 (it teaches NumPy the file's bfloat16)
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
Q4_0 = gguf.GGMLQuantizationType.Q4_0


def pair_halves(matrix: np.ndarray, depth: int) -> np.ndarray:
    """transformers rotates a head's two halves against each other, and llama.cpp its neighbours."""
    return matrix.reshape(-1, 2, depth // 2, matrix.shape[1]).swapaxes(1, 2).reshape(matrix.shape)


def write(path: Path) -> None:
    config = json.loads(Path(hf_hub_download(REPOSITORY, "config.json")).read_bytes())
    layers, depth = (
        config["num_hidden_layers"],
        config["hidden_size"] // config["num_attention_heads"],
    )
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config["vocab_size"])
    writer.add_block_count(layers)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])

    weights = load_file(hf_hub_download(REPOSITORY, "model.safetensors"))
    weights["lm_head.weight"] = weights["model.embed_tokens.weight"]
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
    for source, stored in weights.items():
        name, x = names.get_name(source, [".weight"]), stored.astype(np.float32)
        if source.endswith(("q_proj.weight", "k_proj.weight")):
            x = pair_halves(x, depth)
        if x.ndim == 1 or "embed_tokens" in source:
            writer.add_tensor(name, x)
        else:
            writer.add_tensor(name, gguf.quantize(x, Q4_0), raw_dtype=Q4_0)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the file, which is kept if it exists")
    output = parser.parse_args().output
    if not output.exists():
        write(output.with_suffix(".part"))
        output.with_suffix(".part").replace(output)


if __name__ == "__main__":
    main()
