"""Checks a GPU's results, and times it beside PyTorch eager in float32.

It needs no network: it builds the project, and exports its models from torchvision and
transformers with random weights. Both engines are timed from inputs in ordinary host memory to
outputs in host memory, with TF32 off and then on.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch

ROOT = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(ROOT / "bench"), str(ROOT / "bench" / "models")]

import built  # noqa: E402
from cases import FLOAT_TOLERANCE, Tensor, relative_error  # noqa: E402
from export_util import Export, images, vision  # noqa: E402
from folders import BUILD  # noqa: E402
from make_models import minilm  # noqa: E402

MODELS: dict[str, Callable[[], Export]] = {
    "mobilenet_v2": lambda: vision("mobilenet_v2", 17),
    "resnet50": lambda: vision("resnet50", 17),
    "minilm": minilm,
    "vit_b_16": lambda: vision("vit_b_16", 17),
}
# This one has products for cuBLASLt at any batch with TF32, and at batch 32 also without.
LIBRARY_MODEL = "vit_b_16"
BATCHES = (1, 32)
TESTS = ("test_gpu_kernels", "test_gpu_tensors", "test_wpt")


def succeeds(*command: object, **variables: str) -> bool:
    environment = {**os.environ, **variables}
    return subprocess.run(list(map(str, command)), env=environment, check=False).returncode == 0


def is_cuda(device: str) -> bool:
    return device.lower().startswith("cuda")


def build(_: argparse.Namespace) -> bool:
    targets = ("weftnn", "python_module", *TESTS)
    options = ("--log-level=WARNING", f"-DPython_EXECUTABLE={sys.executable}")
    return succeeds("cmake", "-S", ROOT, "-B", BUILD, *options) and succeeds(
        "cmake", "--build", BUILD, "--parallel", os.cpu_count(), "--target", *targets
    )


def run_tests(args: argparse.Namespace, *prefix: object) -> bool:
    data = BUILD / "gpu_check" / "data"
    data.mkdir(parents=True, exist_ok=True)
    (data / "wpt-webnn").unlink(missing_ok=True)
    (data / "wpt-webnn").symlink_to(args.wpt.resolve())
    variables = {"WEFT_TEST_DEVICE": args.device, "WEFT_TEST_DATA": str(data)}
    results = [succeeds(*prefix, BUILD / "tests" / test, **variables) for test in TESTS]
    return all(results)


def export(name: str) -> tuple[Export, Path]:
    torch.manual_seed(0)
    torch.backends.mha.set_fastpath_enabled(False)  # The fused kernel has no ONNX export.
    source, path = MODELS[name](), BUILD / "gpu_check" / f"{name}.onnx"
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists():
        source.write(path)
    torch.backends.mha.set_fastpath_enabled(True)
    return source, path


def make_feed(source: Export, batch: int) -> dict[str, Tensor]:
    """Each row of a batch differs from the others."""
    return {
        name: (
            images(batch) if x.is_floating_point() else torch.cat([x.roll(k) for k in range(batch)])
        ).numpy()
        for name, x in source.inputs.items()
    }


def median_ms(run: Callable[[], object], seconds: float = 1.5) -> float:
    for _ in range(10):
        run()
    samples: list[float] = []
    while sum(samples) < seconds:
        start = time.perf_counter()
        run()
        samples.append(time.perf_counter() - start)
    return statistics.median(samples) * 1e3


def dim_flags(name: str, batch: int) -> list[str]:
    return [f"--dim=batch={batch}", *(["--dim=sequence=128"] if name == "minilm" else [])]


def count_cpu_steps(device: str, path: Path, batch: int) -> int:
    """Leaves out the checks of indices, which are always the CPU's."""
    command = [str(BUILD / "weftnn"), "bench", str(path), "--device", device, "--json", "--runs=1"]
    report = subprocess.check_output([*command, "--profile", *dim_flags(path.stem, batch)])
    steps = json.loads(report)["profile"]
    return sum(step["device"] == "cpu" and step["kernel"] != "check" for step in steps)


def compare(device: str, source: Export, path: Path, batch: int) -> bool:
    """Errors are against PyTorch on the CPU. With TF32, ours may be twice PyTorch's own."""
    feed = make_feed(source, batch)
    host = [torch.from_numpy(x) for x in feed.values()]
    expected = [source.module.cpu()(*host).numpy()]
    module = source.module.cuda()
    resident = [x.cuda() for x in host]
    errors: set[float] = set()

    def is_right(tf32: bool) -> bool:
        model = built.package().load(path, device=device, allow_tf32=tf32)
        ours = median_ms(lambda: model.run(feed))
        error = relative_error(list(model.run(feed).values())[:1], expected)
        errors.add(error)

        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = tf32
        theirs = median_ms(lambda: module(*(x.cuda() for x in host)).cpu())
        bare = median_ms(lambda: (module(*resident), torch.cuda.synchronize()))
        their_error = relative_error([module(*resident).cpu().numpy()], expected)
        print(
            f"| {path.stem} | {batch} | {'on' if tf32 else 'off'} | {ours:.2f} | {theirs:.2f} "
            f"| {theirs / ours:.2f}x | {bare:.2f} | {error:.1e} | {their_error:.1e} |"
        )
        return error < FLOAT_TOLERANCE + (2 * their_error if tf32 else 0)

    results = [is_right(tf32) for tf32 in (False, True)]
    if is_cuda(device) and path.stem == LIBRARY_MODEL and len(errors) == 1:
        print("TF32 changed nothing, so cuBLASLt was not used; is it installed?")
        return False
    if cpu_steps := count_cpu_steps(device, path, batch):
        print(f"{path.stem} has {cpu_steps} steps on the CPU")
    return all(results) and not cpu_steps


def benchmark(args: argparse.Namespace) -> bool:
    torch.backends.cudnn.benchmark = True
    exports = [export(name) for name in MODELS]
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    print(
        "| Model | Batch | TF32 | weftnn ms | PyTorch ms | Speed | PyTorch, no copies "
        "| Error | PyTorch's error |"
    )
    with torch.inference_mode():
        results = [compare(args.device, *model, batch) for model in exports for batch in BATCHES]
    return all(results)


def sanitize(args: argparse.Namespace) -> bool:
    if not shutil.which("compute-sanitizer") or not is_cuda(args.device):
        print("skipped: this needs compute-sanitizer and a cuda device")
        return True
    sanitizer = ("compute-sanitizer", "--error-exitcode=1")
    results = [run_tests(args, *sanitizer)]
    kernels = BUILD / "tests" / "test_gpu_kernels"
    results.append(succeeds(*sanitizer, "--tool=racecheck", kernels, WEFT_TEST_DEVICE=args.device))
    for name in MODELS:
        bench = ("bench", export(name)[1], "--device", args.device, "--json", "--runs=3")
        for batch in BATCHES:
            results.append(succeeds(*sanitizer, BUILD / "weftnn", *bench, *dim_flags(name, batch)))
        rounded = (*dim_flags(name, max(BATCHES)), "--tf32")
        results.append(succeeds(*sanitizer, BUILD / "weftnn", *bench, *rounded))
    return all(results)


STAGES: dict[str, Callable[[argparse.Namespace], bool]] = {
    "build": build,
    "conformance": run_tests,
    "sanitizer": sanitize,
    "benchmark": benchmark,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wpt", type=Path, help="the folder of WPT cases, which holds conformance/")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--stages", nargs="+", choices=STAGES, default=STAGES)
    args = parser.parse_args()
    if not (args.wpt / "conformance").is_dir():
        parser.error(f"'{args.wpt}' has no folder named conformance")
    os.environ.setdefault("VIRTUAL_ENV", sys.prefix)  # where NVIDIA's libraries may be
    failed = []
    for stage in args.stages:
        print(f"== {stage}", flush=True)
        if not STAGES[stage](args):
            failed.append(stage)
        if "build" in failed:
            break
    print(f"failed: {', '.join(failed)}" if failed else "all passed")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
