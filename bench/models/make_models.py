"""Exports the main benchmark models, with seeded random weights, in ONNX's test-data layout."""

import tempfile
from pathlib import Path

import torch
import transformers as hf
from export_util import (
    BATCH,
    BATCH_SEQ,
    Builder,
    Call,
    Export,
    Feed,
    condition,
    decoder,
    images,
    main,
    tokens,
    vision,
)
from onnxruntime import quantization as quant
from torch import nn
from transformers.models.whisper.modeling_whisper import WhisperEncoder


def minilm() -> Export:
    config = hf.BertConfig(
        hidden_size=384, num_hidden_layers=6, num_attention_heads=12, intermediate_size=1536
    )
    model = condition(hf.BertModel(config, add_pooling_layer=False))
    inputs = tokens(config.vocab_size, 128, padding=8)
    inputs["token_type_ids"] = torch.zeros(1, 128, dtype=torch.long)
    call = Call(model, lambda m, ids, mask, types: m(ids, mask, types).last_hidden_state)
    return Export(call, inputs, dict.fromkeys([*inputs, "output"], BATCH_SEQ))


def whisper_encoder() -> Export:
    config = hf.WhisperConfig(
        d_model=384, encoder_layers=4, encoder_attention_heads=6, encoder_ffn_dim=1536
    )
    call = Call(condition(WhisperEncoder(config)), lambda m, x: m(x).last_hidden_state)
    return Export(
        call,
        {"input_features": torch.randn(1, 80, 3000)},
        {"input_features": BATCH, "output": BATCH},
    )


def distilgpt2_decode() -> Export:
    model = condition(hf.GPT2LMHeadModel(hf.GPT2Config(n_layer=6, attn_implementation="eager")))
    return decoder(model, [464], past=127)


def mlp() -> Export:
    model = nn.Sequential(
        nn.Linear(32, 64),
        nn.ReLU(),
        nn.Linear(64, 64),
        nn.ReLU(),
        nn.Linear(64, 10),
        nn.Softmax(-1),
    )
    return Export(
        condition(model), {"input": torch.randn(1, 32)}, {"input": BATCH, "output": BATCH}
    )


def lstm() -> Export:
    call = Call(condition(nn.LSTM(128, 256, num_layers=2, batch_first=True)), lambda m, x: m(x)[0])
    return Export(
        call, {"input": torch.randn(1, 100, 128)}, {"input": BATCH_SEQ, "output": BATCH_SEQ}
    )


class Calibration(quant.CalibrationDataReader):
    def __init__(self) -> None:
        self.feeds = ({"input": image[None].numpy()} for image in images(8))

    def get_next(self) -> Feed | None:
        return next(self.feeds, None)


def int8(name: str, static: bool, reduce_range: bool = True) -> Builder:
    """Quantises a float model. 7-bit weights (reduce_range) are ONNX Runtime's advice for AVX2,
    where its vpmaddubsw saturates."""

    def build(path: Path) -> Feed:
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "float.onnx")
            feed = MODELS[name](source)
            if static:
                quant.quant_pre_process(source, source, skip_symbolic_shape=True)
                quant.quantize_static(
                    source,
                    path,
                    Calibration(),
                    quant.QuantFormat.QDQ,
                    per_channel=True,
                    reduce_range=reduce_range,
                    activation_type=quant.QuantType.QUInt8,
                )
            else:
                quant.quantize_dynamic(source, path, reduce_range=reduce_range)
        return feed

    return build


MODELS: dict[str, Builder] = {
    "mobilenet_v2": lambda path: vision("mobilenet_v2", 17).write(path),
    "resnet50": lambda path: vision("resnet50", 17).write(path),
    "efficientnet_b0": lambda path: vision("efficientnet_b0", None).write(path),
    "minilm": lambda path: minilm().write(path),
    "vit_b_16": lambda path: vision("vit_b_16", 17).write(path),
    "whisper_tiny_encoder": lambda path: whisper_encoder().write(path),
    "distilgpt2_decode": lambda path: distilgpt2_decode().write(path),
    "mlp": lambda path: mlp().write(path),
    "lstm": lambda path: lstm().write(path),
    "minilm_int8": int8("minilm", static=False),
    "mobilenet_v2_qdq": int8("mobilenet_v2", static=True),
    "resnet50_qdq": int8("resnet50", static=True),
    "minilm_int8_full_range": int8("minilm", static=False, reduce_range=False),
    "mobilenet_v2_qdq_full_range": int8("mobilenet_v2", static=True, reduce_range=False),
    "resnet50_qdq_full_range": int8("resnet50", static=True, reduce_range=False),
}

if __name__ == "__main__":
    main(MODELS, __doc__)
