"""Times each operator beside ONNX Runtime, at a realistic size and at ten times that.

It fails if an operator that both engines have has no case, or if their outputs differ.
"""

import argparse
import contextlib
import dataclasses
import json
import pickle
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import operator_report
import operator_worker
from cases import relative_error
from engines import ORT, WEFTNN
from folders import BUILD
from invocation import describe_machine, positive, publish
from operator_report import Outcome, Timing
from operator_worker import Load, Turn
from operators import ROWS
from operators.registry import without_a_case
from operators.rows import Row
from reference_share import reference_shares
from worker import EngineError, Process, interleave

# A case gets no further rounds once the medians of its turns add up to this.
ENOUGH_SECONDS = 0.25
SPREAD_TOLERANCE = 0.1  # of a random output's mean and deviation, as a share of the deviation


class Engines:
    """weftnn's process and ONNX Runtime's. One that fails is replaced."""

    def __init__(self) -> None:
        self.processes: dict[str, Process] = {}

    def load(self, engine: str, request: Load) -> tuple[list[Any], float]:
        if engine not in self.processes:
            self.processes[engine] = Process(operator_worker.__file__, engine, BUILD)
        try:
            return self.processes[engine].ask(request)
        except EngineError as error:
            self.processes.pop(engine).close()
            raise EngineError(f"{engine}: {error}") from None

    def close(self) -> None:
        while self.processes:
            self.processes.popitem()[1].close()


def difference(found: Any, expected: Any, random: bool = False) -> float:
    """As `relative_error`, but also through sequences, maps and strings."""
    if isinstance(expected, dict):
        if found.keys() != expected.keys():
            return np.inf
        found, expected = (np.array([x[key] for key in expected]) for x in (found, expected))
    if isinstance(expected, list):
        if len(found) != len(expected):
            return np.inf
        pairs = zip(found, expected, strict=True)
        return max((difference(a, b, random) for a, b in pairs), default=0)
    if (found.dtype, found.shape) != (expected.dtype, expected.shape):
        return np.inf
    if np.array_equal(found, expected):
        return 0
    if random:
        gaps = found.mean() - expected.mean(), found.std() - expected.std()
        return 0 if np.abs(gaps).max() <= SPREAD_TOLERANCE * expected.std() else np.inf
    if expected.dtype == object or (expected.dtype.kind in "iu" and expected.itemsize > 1):
        return np.inf
    return relative_error([found], [expected])


def write_case(row: Row, scale: int, folder: Path) -> dict[str, Any]:
    model, feed = row.build(scale)
    onnx.save(model, folder / "model.onnx")
    (folder / "feed.pickle").write_bytes(pickle.dumps(feed, protocol=5))
    return feed


def write_data_set(feed: dict[str, Any], data: Path) -> None:
    """The inputs as the command reads them."""
    shutil.rmtree(data, ignore_errors=True)
    data.mkdir()
    for k, (name, x) in enumerate(feed.items()):
        if isinstance(x, dict):
            proto: Any = onnx.numpy_helper.from_dict(
                {key: np.array(x[key], "f4") for key in x}, name
            )
        else:
            proto = onnx.numpy_helper.from_array(x, name)
        (data / f"input_{k}.pb").write_bytes(proto.SerializeToString())


def time_case(
    row: Row, scale: int, request: Load, engines: Engines, args: argparse.Namespace
) -> Timing:
    expected, their_memory = engines.load(ORT, request)
    found, our_memory = engines.load(WEFTNN, request)
    if not (error := difference(found, expected, row.random)) <= row.tolerance:
        raise EngineError(f"the outputs at {scale}x differ by {error:.1e} of their magnitude")
    pair = [engines.processes[name] for name in (WEFTNN, ORT)]
    rounds: list[tuple[float, float]] = []
    while len(rounds) < args.rounds and sum(map(sum, rounds)) < ENOUGH_SECONDS:
        order = -1 if len(rounds) % 2 else 1
        (ours,), (theirs,) = interleave(pair[::order], 1, Turn(args.turn, args.cpu_time))[::order]
        rounds.append((ours, theirs))
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    ratio = statistics.median(a / b for a, b in rounds)
    return Timing(scale, request.threads, (ours, theirs), (our_memory, their_memory), ratio)


def measure(row: Row, folder: Path, engines: Engines, args: argparse.Namespace) -> Outcome:
    outcome = Outcome(row.name)
    try:
        for scale in args.scales:
            feed = write_case(row, scale, folder)
            for threads in args.threads:
                outcome.timings.append(time_case(row, scale, Load(folder, threads), engines, args))
            write_data_set(feed, folder / "test_data_set_0")
            shares = reference_shares(folder / "model.onnx", runs=1)
            outcome.reference = max(outcome.reference, shares, key=lambda s: sum(s.values()))
    except (EngineError, subprocess.CalledProcessError) as error:
        outcome.problem = " ".join(str(error).split())[:400]
    return outcome


def choose(patterns: Sequence[re.Pattern[str]]) -> list[Row]:
    return [row for row in ROWS if not patterns or any(p.search(row.name) for p in patterns)]


def pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"'{text}' is no regular expression: {error}") from None


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "names", nargs="*", type=pattern, help="regular expressions for cases' names (default: all)"
    )
    add("--list", action="store_true", help="print the cases' names")
    add("--threads", type=positive, nargs="+", help="default: 1 2")
    add("--scales", type=int, nargs="+", choices=[1, 10], default=[1, 10], help="default: both")
    add("--cpu-time", action="store_true", help="time one thread by CPU time, for a busy machine")
    add("--rounds", type=positive, default=5, help="default: %(default)s")
    add("--turn", type=float, default=0.005, help="an engine's seconds in a round (default: 0.005)")
    add("--keep", type=Path, help="a folder that gets each case's model and inputs")
    add("--output", type=Path, default=BUILD / "benchmark-operators", help="default: %(default)s")
    args = parser.parse_args()
    args.threads = args.threads or ([1] if args.cpu_time else [1, 2])
    if args.cpu_time and args.threads != [1]:
        parser.error("--cpu-time is for one thread")
    args.scales, args.rows = sorted(set(args.scales)), choose(args.names)
    if not args.rows:
        parser.error("no case has such a name; --list prints them")
    return args


def keep(row: Row, scale: int, parent: Path) -> None:
    folder = parent / re.sub(r"[^\w.]+", "_", f"{row.name} {scale}x")
    folder.mkdir(parents=True, exist_ok=True)
    write_data_set(write_case(row, scale, folder), folder / "test_data_set_0")


def main() -> None:
    args = parse_arguments()
    if args.list:
        print(*(row.name for row in args.rows), sep="\n")
        return
    if missing := without_a_case(ROWS):
        sys.exit(f"These operators need a case in bench/operators/: {', '.join(missing)}")
    outcomes = []
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Engines()) as engines:
        for row in args.rows:
            for scale in args.scales if args.keep else ():
                keep(row, scale, args.keep)
            outcomes.append(outcome := measure(row, Path(folder), engines, args))
            ratios = " ".join(f"{t.ratio:.2f}x" for t in outcome.timings)
            print(f"{row.name}: {outcome.problem or ratios}", file=sys.stderr)

    clock = "CPU time" if args.cpu_time else "wall time"
    text = f"{describe_machine()}, {ORT} {version('onnxruntime')}, by {clock}.\n\n"
    text += operator_report.markdown(outcomes)
    publish(text, args.output / "results.md")
    (args.output / "results.json").write_text(json.dumps(outcomes, default=dataclasses.asdict))
    if any(outcome.problem for outcome in outcomes):
        sys.exit("Some cases could not be timed")


if __name__ == "__main__":
    main()
