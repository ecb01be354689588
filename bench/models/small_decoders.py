"""Exports small decoders with random weights, as each of PyTorch's exporters writes them."""

from pathlib import Path

import transformers as hf
from export_util import Builder, Feed, condition, decoder, main

SIZES = {"vocab_size": 128, "num_hidden_layers": 2, "num_attention_heads": 4, "hidden_size": 64}


def llama(attention: str, opset: int | None) -> Builder:
    def build(path: Path) -> Feed:
        config = hf.LlamaConfig(
            **SIZES, intermediate_size=96, num_key_value_heads=2, attn_implementation=attention
        )
        return decoder(condition(hf.LlamaForCausalLM(config)), [4, 3, 2], 5, opset).write(path)

    return build


MODELS = {
    f"{attention}_{exporter}": llama(attention, opset)
    for attention in ("eager", "sdpa")
    for exporter, opset in (("script", 17), ("dynamo", None))
}

if __name__ == "__main__":
    main(MODELS, __doc__)
