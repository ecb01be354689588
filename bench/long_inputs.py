"""Measures how a rotary-position decoder's time and memory grow with batch and length.

Usage: long_inputs.py MODEL.onnx [THREADS...]

The model takes `input_ids` and `attention_mask` of [batch, sequence], as `llama_dynamo` from
models/architectures.py does.
"""

import statistics
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import built
import numpy as np
from cases import Tensor
from report import table, threads_text

ROUNDS = 9
SHAPES = ((1, 128), (16, 128), (1, 1280))
MEMORY_LENGTHS = (1280, 2560, 5120)
STREAM_LENGTHS = (37, 150, 64, 211, 96, 128, 23, 180)
REPEATS = 3


def feed(batch: int, length: int) -> dict[str, Tensor]:
    ids = np.random.default_rng(0).integers(1, 1000, (batch, length))
    return {"input_ids": ids, "attention_mask": np.ones_like(ids)}


def seconds(model: Any, feeds: Sequence[dict[str, Tensor]]) -> float:
    start = time.perf_counter()
    for inputs in feeds:
        model.run(inputs)
    return time.perf_counter() - start


def ratios(jobs: Sequence[Callable[[], float]]) -> list[float]:
    """The median of each job's figure over the first's in the same round, after a warm-up."""
    rounds = [[job() for job in jobs] for _ in range(ROUNDS + 1)][1:]
    return [statistics.median(row[k] / row[0] for row in rounds) for k in range(1, len(jobs))]


def time_per_flop(path: Path, threads: int, batch: int, length: int) -> Callable[[], float]:
    model = built.package().load(path, threads=threads)
    flops = built.package().load_network(path, dims={"batch": batch, "sequence": length}).flops
    feeds = [feed(batch, length)] * -(-max(b * n for b, n in SHAPES) // (batch * length))
    return lambda: seconds(model, feeds) / len(feeds) / flops


def changing_over_fixed(path: Path, threads: int) -> float:
    """The same runs either way, but only the stream has to bind for each."""
    feeds = [feed(1, length) for length in STREAM_LENGTHS]
    model = built.package().load(path, threads=threads)

    def fixed() -> float:
        total = 0.0
        for inputs in feeds:
            seconds(model, [inputs])
            total += seconds(model, [inputs] * REPEATS)
        return total

    return ratios([fixed, lambda: seconds(model, feeds * REPEATS)])[0]


def run_memory(path: Path, threads: int, length: int) -> float:
    """The MiB that the engine holds after a run, beyond the loaded model and the outputs."""
    in_use = built.package().memory_in_use
    model = built.package().load(path, threads=threads)
    before = in_use()
    seconds(model, [feed(1, length)])
    return float(in_use() - before) / 2**20


def main() -> None:
    path = Path(sys.argv[1])
    rows = []
    for threads in map(int, sys.argv[2:] or ["1", "2"]):
        figures = ratios([time_per_flop(path, threads, *shape) for shape in SHAPES])
        figures.append(changing_over_fixed(path, threads))
        memory = " / ".join(f"{run_memory(path, threads, n):.1f}" for n in MEMORY_LENGTHS)
        rows.append([threads_text(threads), *(f"{x:.2f}x" for x in figures), memory])
    headings = [
        "",
        *(f"Time per FLOP, {batch} x {length}" for batch, length in SHAPES[1:]),
        "Changing over fixed lengths",
        f"MiB at {' / '.join(map(str, MEMORY_LENGTHS))} tokens",
    ]
    print(table(headings, rows))


if __name__ == "__main__":
    main()
