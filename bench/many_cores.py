"""Models the speed-up on more cores than this machine has. It does not measure it.

A step is taken to last its one-thread time x ceil(tasks / threads) / tasks, where `tasks` is what
it splits into for that many threads. So tasks are equal, and memory and waking cost nothing more.
"""

import argparse
import json
import math
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import built
import invocation
from cases import load_case
from folders import BUILD, CACHE
from report import number, table

MODELS = ("resnet50", "vit_b_16", "minilm")
TARGET_SPEED_UP, TARGET_THREADS, TARGET_BATCH = 11, 16, 8
LISTED_LIMITS = 5


@dataclass
class Step:
    kernel: str
    label: str
    shape: list[int]
    ms: float  # on one thread
    tasks: int


@dataclass
class Projection:
    """One model at one batch size and thread count."""

    model: str
    batch: int
    threads: int
    steps: list[Step]

    def modelled_ms(self, steps: Sequence[Step]) -> float:
        return sum(s.ms * math.ceil(s.tasks / self.threads) / s.tasks for s in steps)

    def idle_share(self, steps: Sequence[Step]) -> float:
        """The share of the modelled run that these steps would save by using every thread."""
        ideal = sum(s.ms for s in steps) / self.threads
        return (self.modelled_ms(steps) - ideal) / self.modelled_ms(self.steps)

    @property
    def one_thread_ms(self) -> float:
        return sum(s.ms for s in self.steps)

    @property
    def speed_up(self) -> float:
        return self.one_thread_ms / self.modelled_ms(self.steps)

    def limits(self) -> list[list[Step]]:
        """Groups of like steps that leave threads idle, the costliest first."""
        groups = defaultdict(list)
        for s in self.steps:
            if s.tasks % self.threads:
                groups[s.kernel, tuple(s.shape), s.tasks].append(s)
        return sorted(groups.values(), key=self.idle_share, reverse=True)[:LISTED_LIMITS]


def profile(path: Path, dims: Mapping[str, int], threads: int, runs: int) -> list[dict[str, Any]]:
    options = [f"--dim={name}={size}" for name, size in dims.items()]
    options += [f"--threads={threads}", f"--runs={runs}", "--profile", "--json"]
    return json.loads(built.command("bench", path, *options))["profile"]


def project(folder: Path, batch: int, args: argparse.Namespace) -> list[Projection]:
    """Sizes other than the batch are those of the model's stored inputs."""
    case = load_case(folder)
    if "batch" not in case.dims:
        sys.exit(f"{case.name} has no dimension named 'batch'")
    dims = case.dims | {"batch": batch}
    timed = profile(case.path, dims, 1, args.runs)
    projections = []
    for threads in args.threads:
        split = profile(case.path, dims, threads, 1)
        if [(s["kernel"], s["label"]) for s in split] != [(s["kernel"], s["label"]) for s in timed]:
            sys.exit(f"{case.name} compiles to other steps for {threads} threads than for one")
        steps = [
            Step(a["kernel"], a["label"], a["shape"], a["ms"], max(b["tasks"], 1))
            for a, b in zip(timed, split, strict=True)
        ]
        projections.append(Projection(case.name, batch, threads, steps))
    return projections


def speed_up_table(rows: Sequence[Sequence[Projection]]) -> str:
    """A row has one projection for each thread count."""
    return table(
        ["Model", "Batch", "1 thread (ms)", *(f"Modelled at {p.threads}" for p in rows[0])],
        (
            [row[0].model, str(row[0].batch), number(row[0].one_thread_ms)]
            + [f"{p.speed_up:.1f}x" for p in row]
            for row in rows
        ),
    )


def limits_table(p: Projection) -> str:
    def row(group: Sequence[Step]) -> list[str]:
        s = group[0]
        counts = (str(s.tasks), str(len(group)))
        return [s.kernel, str(s.shape), *counts, f"{p.idle_share(group):.1%}", s.label]

    return table(["Kernel", "Output", "Tasks", "Steps", "Idle", "First node"], map(row, p.limits()))


def verdict(projections: Sequence[Projection]) -> list[str]:
    judged = [p for p in projections if (p.threads, p.batch) == (TARGET_THREADS, TARGET_BATCH)]
    missed = ", ".join(p.model for p in judged if p.speed_up < TARGET_SPEED_UP)
    target = (
        f"The target of {TARGET_SPEED_UP}x at {TARGET_THREADS} threads and batch {TARGET_BATCH}"
    )
    return [f"{target} is {f'missed by {missed}' if missed else 'met'}."] if judged else []


def markdown(rows: Sequence[Sequence[Projection]]) -> str:
    projections = [p for row in rows for p in row]
    parts = [
        f"{invocation.describe_machine()}. The speed-ups are modelled, not measured.",
        speed_up_table(rows),
        *verdict(projections),
        "Idle is the share of the modelled run that those steps would save by using every thread.",
    ]
    for p in projections:
        parts += [f"### What limits {p.model} at batch {p.batch}, {p.threads} threads"]
        parts += [limits_table(p) if p.limits() else "No step leaves a thread idle."]
    return "\n\n".join(parts) + "\n"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.set_defaults(kind="models")
    add, positive = parser.add_argument, invocation.positive
    add("names", nargs="*", default=MODELS, help=f"default: {' '.join(MODELS)}")
    add("--models", type=Path, default=CACHE / "models", help="default: %(default)s")
    add("--threads", type=positive, nargs="+", default=[16, 64], help="default: 16 64")
    add("--batches", type=positive, nargs="+", default=[8, 1], help="default: 8 1")
    add("--runs", type=positive, default=3, help="timed on one thread (default: 3)")
    add("--output", type=Path, default=BUILD / "benchmark", help="default: %(default)s")
    return invocation.parse(parser, "model.onnx")


def main() -> None:
    args = parse_arguments()
    rows = []
    for batch in args.batches:
        for name in args.names:
            print(f"{name}, batch {batch}", file=sys.stderr)
            rows.append(project(args.models / name, batch, args))
    text = markdown(rows)
    invocation.publish(text, args.output / "many_cores.md")


if __name__ == "__main__":
    main()
