"""What the export scripts share: weights, export, and ONNX's test-data layout."""

import argparse
import shutil
import sys
import time
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
import torch
import torchvision
import transformers as hf
from torch import Tensor, nn

Axes = dict[str, dict[int, str]]
Feed = dict[str, np.ndarray]
Builder = Callable[[Path], Feed]  # writes the model to the path, returns sample inputs
BATCH = {0: "batch"}
BATCH_SEQ = {0: "batch", 1: "sequence"}
BATCH_NORMS = nn.BatchNorm2d, nn.BatchNorm3d


@dataclass
class Export:
    """A module and how to export it. `opset=None` selects the dynamo exporter's default."""

    module: nn.Module
    inputs: dict[str, Tensor]
    axes: Axes = field(default_factory=dict)
    outputs: tuple[str, ...] = ("output",)
    opset: int | None = 17

    def write(self, path: Path) -> Feed:
        args = tuple(self.inputs.values())
        if self.opset is None:
            # torch.export specialises axes of size 1, so trace with batch 2.
            if self.axes:
                args = tuple(torch.cat([x, x]) for x in args)
            shapes: tuple[object, ...] = tuple(self.axes.get(name) for name in self.inputs)
            if isinstance(self.module, Call):
                shapes = (shapes,)
            options: dict[str, object] = {
                "dynamo": True,
                "external_data": False,
                "verbose": False,
                "dynamic_shapes": shapes if self.axes else None,
            }
        else:
            options = {"dynamo": False, "opset_version": self.opset, "dynamic_axes": self.axes}
        feed = {name: x.numpy() for name, x in self.inputs.items()}
        with torch.no_grad():
            torch.onnx.export(
                self.module.eval(),
                args,
                path,
                input_names=list(self.inputs),
                output_names=list(self.outputs),
                **options,
            )
            expected = self.module(*self.inputs.values())
        expected = (expected if isinstance(expected, Tensor) else expected[0]).numpy()
        error = np.abs(run(path, feed)[0] - expected).max() / np.abs(expected).max()
        if not error < 1e-3:
            raise ValueError(f"export differs from torch by {error:.1e} of the output range")
        return feed


class Call(nn.Module):
    """Exports `function(module, *inputs)`, to flatten keyword arguments and outputs."""

    def __init__(self, module: nn.Module, function: Callable[..., object]) -> None:
        super().__init__()
        self.module, self.function = module, function

    def forward(self, *inputs: Tensor) -> object:
        return self.function(self.module, *inputs)


@torch.no_grad()
def condition(module: nn.Module, calibration: Tensor | None = None) -> nn.Module:
    """Gives every parameter a distinct, unit-gain value and calibrates BatchNorm.

    Default inits have all-zero biases and heads, which exporters deduplicate and which hide
    bugs, and weights so small that attention is uniform.
    """
    for layer in module.modules():
        for name, p in layer.named_parameters(recurse=False):
            if isinstance(layer, nn.Embedding) or "relative_position" in name:
                p.normal_(0, 0.05 if p.shape[-1] > 32 else 0.5)
            elif name == "layer_scale":
                p.uniform_(0.1, 0.5)
            elif "bias" in name:
                p.normal_(0.5 if isinstance(layer, BATCH_NORMS) else 0, 0.1)
            elif p.ndim == 1:
                p.uniform_(*((0.3, 0.7) if isinstance(layer, BATCH_NORMS) else (0.8, 1.2)))
            elif "weight" in name and "original" not in name:
                transposed = type(layer).__name__ == "Conv1D"  # GPT-2 stores [in, out]
                p.normal_(0, (p.shape[0] if transposed else p[0].numel()) ** -0.5)
    module.eval()
    norms = [m for m in module.modules() if isinstance(m, BATCH_NORMS)]
    for norm in norms:
        norm.momentum = None
        norm.reset_running_stats()
        norm.train()
    if norms:
        module(calibration)
    return module.eval()


def images(count: int, size: int = 224) -> Tensor:
    """Noise with structure at several scales, so that pooled features depend on the input."""
    octaves = [torch.randn(count, 3, n, n) for n in (2, 8, 32, size)]
    return sum(nn.functional.interpolate(x, size, mode="bilinear") for x in octaves) * 0.65


@torch.no_grad()
def without_close_ranks(
    draw: Callable[[], Tensor], ranked_scores: Callable[[Tensor], Tensor], gap: float
) -> Tensor:
    """Draws inputs until the scores are so far apart that rounding cannot change their order."""
    while True:
        x = draw()
        if ranked_scores(x).diff().abs().min() > gap:
            return x


def vision(
    module: nn.Module | str, opset: int | None, size: int = 224, dynamic: bool = True
) -> Export:
    if isinstance(module, str):
        module = torchvision.models.get_model(module)
    axes = {"input": BATCH, "output": BATCH} if dynamic else {}
    return Export(condition(module, images(8, size)), {"input": images(1, size)}, axes, opset=opset)


def tokens(vocabulary: int, length: int, padding: int = 0) -> dict[str, Tensor]:
    mask = (torch.arange(length) < length - padding).long()[None]
    return {"input_ids": torch.randint(3, vocabulary, (1, length)) * mask, "attention_mask": mask}


def decoder(model: nn.Module, ids: list[int], past: int, opset: int | None = 17) -> Export:
    """A step of a causal language model, with its cache under the names that optimum gives it."""

    def step(model: nn.Module, ids: Tensor, mask: Tensor, at: Tensor, *kept: Tensor) -> object:
        cache = hf.DynamicCache()
        for i, layer in enumerate(zip(kept[::2], kept[1::2], strict=True)):
            cache.layers.append(hf.DynamicLayer())
            cache.layers[i].lazy_initialization(*layer)
            cache.layers[i].keys, cache.layers[i].values = layer
        logits = model(ids, past_key_values=cache, attention_mask=mask, position_ids=at).logits
        return logits, *(x for layer in cache.layers for x in (layer.keys, layer.values))

    config = model.config
    heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
    depth = getattr(config, "head_dim", config.hidden_size // config.num_attention_heads)
    slots = [f"{i}.{kind}" for i in range(config.num_hidden_layers) for kind in ("key", "value")]
    cache = {f"past_key_values.{slot}": torch.randn(1, heads, past, depth) for slot in slots}
    present = [f"present.{slot}" for slot in slots]
    inputs = {
        "input_ids": torch.tensor([ids]),
        "attention_mask": torch.ones(1, past + len(ids)).long(),
        "position_ids": torch.arange(past, past + len(ids))[None],
        **cache,
    }
    axes = (
        dict.fromkeys(["input_ids", "position_ids", "logits"], BATCH_SEQ)
        | {"attention_mask": {0: "batch", 1: "total"}}
        | {name: {0: "batch", 2: "past"} for name in cache}
        | {name: {0: "batch", 2: "total"} for name in present}
    )
    return Export(Call(model, step), inputs, axes, ("logits", *present), opset)


def run(path: Path, feed: Feed) -> list[np.ndarray]:
    options = ort.SessionOptions()
    # Else 8-bit weights saturate on x86 without VNNI, and the outputs depend on the CPU.
    options.add_session_config_entry("session.x64quantprecision", "1")
    return ort.InferenceSession(path, options, ["CPUExecutionProvider"]).run(None, feed)


def write_case(folder: Path, build: Builder) -> str:
    data = folder / "test_data_set_0"
    shutil.rmtree(data, ignore_errors=True)
    data.mkdir(parents=True)
    torch.manual_seed(0)
    path = folder / "model.onnx"
    feed = build(path)
    outputs = run(path, feed)
    graph = onnx.load(path).graph
    inputs = [feed[value.name] for value in graph.input]
    for kind, values, arrays in ("input", graph.input, inputs), ("output", graph.output, outputs):
        for i, (value, array) in enumerate(zip(values, arrays, strict=True)):
            onnx.save_tensor(
                onnx.numpy_helper.from_array(array, value.name), data / f"{kind}_{i}.pb"
            )
    return (
        f"{len(graph.node)} nodes, {path.stat().st_size / 1e6:.1f} MB, std {outputs[0].std():.3g}"
    )


def main(models: Mapping[str, Builder], description: str | None) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("output", type=Path, help="folder that gets one folder per model")
    parser.add_argument("names", nargs="*", help=f"default: all of {', '.join(models)}")
    parser.add_argument("--keep", action="store_true", help="skip models that are there already")
    args = parser.parse_args()
    if unknown := set(args.names) - set(models):
        parser.error(f"unknown models: {', '.join(sorted(unknown))}")
    ort.disable_telemetry_events()
    torch.set_num_threads(1)  # rounding, and so the files, depend on the thread count
    torch.backends.mha.set_fastpath_enabled(False)  # the fused kernel has no ONNX export
    failed = []
    for name in args.names or models:
        if args.keep and (args.output / name / "test_data_set_0" / "output_0.pb").exists():
            continue
        start = time.monotonic()
        try:
            summary = write_case(args.output / name, models[name])
            print(f"ok {name}: {summary}, {time.monotonic() - start:.0f} s", flush=True)
        except Exception:
            traceback.print_exc()
            failed.append(name)
    if failed:
        sys.exit(f"failed: {' '.join(failed)}")
