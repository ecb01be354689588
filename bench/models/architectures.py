"""Exports a wide set of architectures, with seeded random weights, through both PyTorch exporters.

Widths are those of published models, and depths are cut so that the set exports in minutes.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import beyond_products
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
    main,
    tokens,
    vision,
)
from torch import Tensor, nn
from torchvision import models
from torchvision.models import convnext, segmentation, swin_transformer

Opset = int | None
Architecture = Callable[[Opset], Export]

EXPORTERS: dict[str, Opset] = {"script": 17, "dynamo": None}
VOCABULARY = 4000
TOKENS = 128
ENCODER: dict[str, Any] = {
    "hidden_size": 384,
    "num_hidden_layers": 2,
    "num_attention_heads": 6,
    "intermediate_size": 1536,
}
TEXT_ENCODER = ENCODER | {"vocab_size": VOCABULARY}
DECODER = TEXT_ENCODER | {"num_key_value_heads": 2, "intermediate_size": 1024, "use_cache": False}


def with_biases(model: nn.Module) -> nn.Module:
    """The dynamo exporter mixes up the biases that it makes when it folds batch normalisation."""
    for layer in model.modules():
        if isinstance(layer, nn.Conv2d) and layer.bias is None:
            layer.bias = nn.Parameter(torch.empty(layer.out_channels))
    return model


def classifier(build: Callable[[], nn.Module], dynamic: bool = True) -> Architecture:
    return lambda opset: vision(with_biases(build()), opset, dynamic=dynamic)


def image_model(build: Callable[[], nn.Module], pick: Callable[[Any], Tensor]) -> Architecture:
    return lambda opset: vision(Call(build(), lambda model, x: pick(model(x))), opset)


def text_model(build: Callable[[], nn.Module]) -> Architecture:
    def export(opset: Opset) -> Export:
        call = Call(condition(build()), lambda m, ids, mask: m(ids, attention_mask=mask)[0])
        inputs = tokens(VOCABULARY, TOKENS, padding=8)
        return Export(call, inputs, dict.fromkeys([*inputs, "output"], BATCH_SEQ), opset=opset)

    return export


def t5(opset: Opset) -> Export:
    config = hf.T5Config(
        vocab_size=VOCABULARY,
        d_model=384,
        d_ff=1024,
        num_layers=2,
        num_heads=6,
        feed_forward_proj="gated-gelu",
        use_cache=False,
    )
    call = Call(
        condition(hf.T5Model(config)),
        lambda m, ids, mask, target: m(ids, mask, target).last_hidden_state,
    )
    inputs = tokens(VOCABULARY, TOKENS, padding=8)
    axes = dict.fromkeys(inputs, BATCH_SEQ)
    inputs["decoder_input_ids"] = tokens(VOCABULARY, 32)["input_ids"]
    axes |= {name: {0: "batch", 1: "target"} for name in ("decoder_input_ids", "output")}
    return Export(call, inputs, axes, opset=opset)


def wav2vec2(opset: Opset) -> Export:
    model = hf.Wav2Vec2Model(hf.Wav2Vec2Config(conv_dim=(256,) * 7, **ENCODER))
    call = Call(condition(model), lambda m, audio: m(audio).last_hidden_state)
    axes = {"audio": BATCH, "output": BATCH}
    return Export(call, {"audio": torch.randn(1, 32000)}, axes, opset=opset)


class UNet(nn.Module):
    """Group normalisation, skip concatenation and both kinds of upsampling."""

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList([self.block(3, 32), self.block(32, 64), self.block(64, 128)])
        self.enlarge = nn.ModuleList(
            [nn.ConvTranspose2d(128, 64, 2, 2), nn.Upsample(scale_factor=2)]
        )
        self.up = nn.ModuleList([self.block(128, 32), self.block(64, 32)])
        self.head = nn.Conv2d(32, 3, 1)

    @staticmethod
    def block(inputs: int, outputs: int) -> nn.Module:
        convolution = nn.Conv2d(inputs, outputs, 3, padding=1)
        return nn.Sequential(convolution, nn.GroupNorm(8, outputs), nn.SiLU())

    def forward(self, x: Tensor) -> Tensor:
        skips: list[Tensor] = []
        for block in self.down:
            x = block(nn.functional.max_pool2d(x, 2) if skips else x)
            skips.append(x)
        for enlarge, block, skip in zip(self.enlarge, self.up, skips[-2::-1], strict=True):
            x = block(torch.cat([enlarge(x), skip], 1))
        return torch.sigmoid(self.head(x))


def style_transfer() -> nn.Module:
    """Reflection padding, instance normalisation, PReLU and a pixel shuffle."""
    layers: list[nn.Module] = []
    for inputs, outputs, stride in (3, 32, 1), (32, 64, 2), (64, 64, 1):
        layers += [
            nn.ReflectionPad2d(1),
            nn.Conv2d(inputs, outputs, 3, stride),
            nn.InstanceNorm2d(outputs, affine=True),
            nn.PReLU(outputs),
        ]
    return nn.Sequential(*layers, nn.PixelShuffle(2), nn.Conv2d(16, 3, 3, padding=1))


def short_convnext() -> nn.Module:
    stages = [(96, 192, 1), (192, 384, 1), (384, 768, 2), (768, None, 1)]
    return convnext.ConvNeXt([convnext.CNBlockConfig(*stage) for stage in stages])


def short_swin() -> nn.Module:
    return swin_transformer.SwinTransformer([4, 4], 96, [2, 2], [3, 6], [7, 7])


def lraspp() -> nn.Module:
    return segmentation.lraspp_mobilenet_v3_large(weights_backbone=None)


def segformer() -> nn.Module:
    return hf.SegformerForSemanticSegmentation(hf.SegformerConfig(depths=[1] * 4, num_labels=19))


def clip_vision() -> nn.Module:
    return hf.CLIPVisionModel(hf.CLIPVisionConfig(patch_size=16, **ENCODER))


def distilbert() -> nn.Module:
    config = hf.DistilBertConfig(
        vocab_size=VOCABULARY,
        dim=384,
        n_layers=2,
        n_heads=6,
        hidden_dim=1536,
        attn_implementation="eager",
    )
    return hf.DistilBertModel(config)


def deberta() -> nn.Module:
    config = hf.DebertaV2Config(
        relative_attention=True, pos_att_type=["p2c", "c2p"], position_buckets=64, **TEXT_ENCODER
    )
    return hf.DebertaV2Model(config)


def modernbert() -> nn.Module:
    special = dict.fromkeys(
        ["pad_token_id", "bos_token_id", "eos_token_id", "cls_token_id", "sep_token_id"], 0
    )
    return hf.ModernBertModel(hf.ModernBertConfig(local_attention=32, **special, **TEXT_ENCODER))


def qwen3() -> nn.Module:
    return hf.Qwen3ForCausalLM(hf.Qwen3Config(head_dim=64, attn_implementation="eager", **DECODER))


def gpt_neox() -> nn.Module:
    return hf.GPTNeoXForCausalLM(hf.GPTNeoXConfig(use_cache=False, **TEXT_ENCODER))


ARCHITECTURES: dict[str, Architecture] = {
    "llama": text_model(lambda: hf.LlamaForCausalLM(hf.LlamaConfig(**DECODER))),
    "qwen3": text_model(qwen3),
    "gpt_neox": text_model(gpt_neox),
    "t5": t5,
    "distilbert": text_model(distilbert),
    "deberta_v2": text_model(deberta),
    "modernbert": text_model(modernbert),
    "wav2vec2": wav2vec2,
    "clip_vision": image_model(clip_vision, lambda result: result.last_hidden_state),
    "swin": classifier(short_swin, dynamic=False),
    "segformer": image_model(segformer, lambda result: result.logits),
    "convnext": classifier(short_convnext),
    "unet": lambda opset: vision(UNet(), opset, 128),
    "style_transfer": lambda opset: vision(style_transfer(), opset, 128),
    "shufflenet_v2": classifier(models.shufflenet_v2_x1_0),
    "squeezenet": classifier(models.squeezenet1_1),
    "densenet": classifier(lambda: models.DenseNet(block_config=(3, 4, 6, 4))),
    "googlenet": classifier(lambda: models.GoogLeNet(aux_logits=False, init_weights=False)),
    "resnext": classifier(
        lambda: models.ResNet(models.resnet.Bottleneck, [1, 1, 1, 1], groups=32, width_per_group=4)
    ),
    "regnet_y": classifier(models.regnet_y_400mf),
    "lraspp_mobilenet_v3": image_model(lraspp, lambda result: result["out"]),
}


def write(architecture: Architecture, opset: Opset, path: Path) -> Feed:
    return architecture(opset).write(path)


MODELS: dict[str, Builder] = {
    f"{name}_{exporter}": partial(write, architecture, opset)
    for exporter, opset in EXPORTERS.items()
    for name, architecture in ARCHITECTURES.items()
} | beyond_products.MODELS

if __name__ == "__main__":
    main(MODELS, __doc__)
