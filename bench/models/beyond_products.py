"""Models of the wide set that lean on 3-D windows, sampling, selection, transforms or loops."""

import os
import subprocess
from functools import partial
from pathlib import Path

import detectors
import torch
import transformers as hf
from export_util import BATCH, Builder, Call, Export, Feed, condition, images, without_close_ranks
from torch import Tensor, nn
from torchvision.models import optical_flow
from torchvision.models.video import resnet
from transformers import audio_utils

ROOT = Path(__file__).resolve().parents[2]


def activated(convolution: nn.Module) -> nn.Module:
    return nn.Sequential(convolution, nn.InstanceNorm3d(convolution.out_channels), nn.PReLU())


class Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.first = activated(nn.Conv3d(inputs, outputs, 3, stride, 1))
        self.second = activated(nn.Conv3d(outputs, outputs, 3, 1, 1))
        self.bypass = nn.Conv3d(inputs, outputs, 2 * stride - 1, stride, stride - 1)

    def forward(self, x: Tensor) -> Tensor:
        return self.second(self.first(x)) + self.bypass(x)


class VolumeUNet(nn.Module):
    """A level and those below it, as in MONAI: strided residual units, transposed convolutions."""

    def __init__(self, inputs: int, outputs: int, widths: list[int]) -> None:
        super().__init__()
        width, *rest = widths
        is_last = len(rest) == 1
        self.down = Residual(inputs, width, 2)
        self.below = Residual(width, rest[0], 1) if is_last else VolumeUNet(width, width, rest)
        joined = width + (rest[0] if is_last else width)
        self.up = activated(nn.ConvTranspose3d(joined, outputs, 3, 2, 1, 1))
        self.refine = activated(nn.Conv3d(outputs, outputs, 3, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        x = self.down(x)
        x = self.up(torch.cat([x, self.below(x)], 1))
        return x + self.refine(x)


def unet_3d() -> Export:
    model = condition(VolumeUNet(1, 2, [16, 32, 64, 128, 256]))
    return Export(model, {"input": torch.randn(1, 1, 64, 64, 64)}, {"input": BATCH})


def video_resnet() -> Export:
    def clips(count: int, size: int) -> Tensor:
        return images(8 * count, size).unflatten(0, (count, 8)).transpose(1, 2).contiguous()

    stages = [resnet.Conv3DSimple] * 4
    model = resnet.VideoResNet(resnet.BasicBlock, stages, [1] * 4, resnet.BasicStem)
    return Export(condition(model, clips(2, 64)), {"input": clips(1, 112)}, {"input": BATCH})


def raft() -> Export:
    model = condition(optical_flow.raft_small())
    flow = Call(model, lambda m, a, b: m(a, b, num_flow_updates=12)[-1])
    frame = images(1, 256).tanh()
    return Export(flow, {"first": frame, "second": frame.roll((3, 5), (2, 3))})


def rt_detr() -> Export:
    """Picks its queries with TopK, and attends with GridSample."""

    def detect(model: nn.Module, pixels: Tensor) -> tuple[Tensor, Tensor]:
        result = model(pixels)
        return result.logits, result.pred_boxes

    def best_scores(pixels: Tensor) -> Tensor:
        scores: Tensor = model(pixels).enc_outputs_class.amax(-1)
        return scores.topk(config.num_queries + 1).values

    backbone = hf.RTDetrResNetConfig(
        embedding_size=32,
        hidden_sizes=[32, 64, 128, 256],
        depths=[1] * 4,
        layer_type="basic",
        out_indices=[2, 3, 4],
    )
    config = hf.RTDetrConfig(
        backbone_config=backbone,
        freeze_backbone_batch_norms=False,
        encoder_in_channels=[64, 128, 256],
        encoder_hidden_dim=64,
        encoder_ffn_dim=256,
        d_model=64,
        decoder_in_channels=[64] * 3,
        decoder_ffn_dim=256,
        decoder_layers=2,
        num_queries=30,
        num_labels=20,
    )
    model = condition(hf.RTDetrForObjectDetection(config), images(2, 160))
    pixels = without_close_ranks(lambda: images(1, 160), best_scores, 2e-4)
    return Export(Call(model, detect), {"pixels": pixels}, {}, ("logits", "boxes"))


def retrieval() -> Export:
    def search(corpus: nn.Module, queries: Tensor) -> tuple[Tensor, ...]:
        return tuple(corpus(nn.functional.normalize(queries)).topk(100))

    corpus = condition(nn.Linear(128, 100000, bias=False))
    queries = without_close_ranks(lambda: torch.randn(4, 128), lambda x: search(corpus, x)[0], 3e-6)
    inputs = {"queries": queries}
    return Export(Call(corpus, search), inputs, {"queries": BATCH}, ("scores", "indices"))


def log_mel() -> Export:
    """A speech recogniser's features of ten seconds of sound: 25 ms windows, padded to 512."""
    bank = audio_utils.mel_filter_bank(257, 80, 0, 8000, 16000, "slaney", "slaney")
    filters, window = torch.tensor(bank.T).float(), torch.hann_window(400)

    def features(_: nn.Module, sound: Tensor) -> Tensor:
        spectrum = torch.stft(sound, 512, 160, 400, window, return_complex=False)
        levels = (filters @ spectrum.square().sum(-1)).clamp(min=1e-10).log10()
        return (torch.maximum(levels, levels.max() - 8) + 4) / 4

    inputs = {"sound": torch.randn(1, 160000) / 10}
    return Export(Call(nn.Identity(), features), inputs, {"sound": {0: "batch", 1: "samples"}})


def keras_loop(layer: str, path: Path) -> Feed:
    """TensorFlow has an environment of its own, which is made when it is first needed."""
    subprocess.run([ROOT / "tools/setup", "keras"], check=True)
    python = ROOT / f"{os.environ.get('VENV', '.venv')}-keras/bin/python"
    subprocess.run([python, ROOT / "bench/models/export_keras.py", layer, path], check=True)
    return {"input": torch.randn(1, 100, 64).numpy()}


MODELS: dict[str, Builder] = {
    "unet_3d": lambda path: unet_3d().write(path),
    "video_resnet": lambda path: video_resnet().write(path),
    "yolo_nms": lambda path: detectors.yolo().write(path),
    "ssdlite": lambda path: detectors.ssdlite().write(path),
    "raft": lambda path: raft().write(path),
    "rt_detr": lambda path: rt_detr().write(path),
    "retrieval": lambda path: retrieval().write(path),
    "log_mel": lambda path: log_mel().write(path),
    "keras_gru": partial(keras_loop, "GRU"),
    "keras_lstm": partial(keras_loop, "LSTM"),
}
