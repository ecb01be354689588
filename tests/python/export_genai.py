"""Writes tiny random decoders with ONNX Runtime GenAI's builder: `export_genai.py FOLDER`.

Each goes to FOLDER/NAME_PRECISION/model.onnx. This runs in the environment that has PyTorch, with
the `onnxruntime_genai/models` folder of the package on its path.
"""

import sys
import tempfile
from pathlib import Path

import builder
import tokenizers
import torch
import transformers

COMMON = {
    "vocab_size": 96,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 128,
    "initializer_range": 0.1,
    "tie_word_embeddings": False,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
WINDOWED = {
    "head_dim": 16,
    "sliding_window": 8,
    "layer_types": ["sliding_attention", "full_attention"],
}
LINEAR = {
    "head_dim": 64,
    "layer_types": ["linear_attention", "full_attention"],
    "linear_key_head_dim": 16,
    "linear_value_head_dim": 32,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "rope_parameters": {
        "rope_type": "default",
        "rope_theta": 10000.0,
        "partial_rotary_factor": 0.25,
        "mrope_section": [3, 3, 2],
        "mrope_interleaved": True,
    },
}
VISION = {"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 2}
EXPERTS = {"num_experts": 6, "num_experts_per_tok": 2, "moe_intermediate_size": 32}

MODELS = {
    "gemma2": ("Gemma2ForCausalLM", COMMON | WINDOWED),
    "llama": ("LlamaForCausalLM", COMMON),
    "lfm2": ("Lfm2ForCausalLM", COMMON | {"layer_types": ["conv", "full_attention"]}),
    "lfm2_moe": (
        "Lfm2MoeForCausalLM",
        COMMON | EXPERTS | {"layer_types": ["conv", "full_attention"], "num_dense_layers": 1},
    ),
    "qwen3_5": (
        "Qwen3_5ForConditionalGeneration",
        {"text_config": COMMON | LINEAR, "vision_config": VISION},
    ),
    "qwen3_5_moe": (
        "Qwen3_5MoeForConditionalGeneration",
        {"text_config": COMMON | LINEAR | EXPERTS, "vision_config": VISION},
    ),
}


def export(name: str, folder: Path) -> None:
    architecture, settings = MODELS[name]
    kind = getattr(transformers, architecture)
    torch.manual_seed(0)
    model = kind(kind.config_class(**settings))
    with torch.no_grad():
        # Norms and biases start as ones or zeros, which would hide a mistake in their use.
        for parameter in model.parameters():
            parameter += 0.05 * torch.randn_like(parameter)
    with tempfile.TemporaryDirectory() as source:
        model.save_pretrained(source)
        words = tokenizers.models.WordLevel({f"w{i}": i for i in range(COMMON["vocab_size"])}, "w0")
        tokenizer = tokenizers.Tokenizer(words)
        transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(source)
        for precision in ("fp32", "int4"):
            target = folder / f"{name}_{precision}"
            target.mkdir(parents=True, exist_ok=True)
            cache = f"{source}/cache"
            options = builder.parse_extra_options(
                None, source, str(target), precision, "cpu", cache, ["hf_token=false"]
            )
            builder.create_model(None, source, str(target), precision, "cpu", cache, **options)


if __name__ == "__main__":
    for model_name in sys.argv[2:] or MODELS:
        export(model_name, Path(sys.argv[1]))
