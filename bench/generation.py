"""Times text generation beside ONNX Runtime, in interleaved rounds, and compares the logits.

The models are those of `make decoders`. The tables go to standard output and the output folder.
"""

import argparse
import contextlib
import sys
from dataclasses import dataclass
from pathlib import Path

import decoders
import invocation
import native
from decoders import PROMPT_TOKENS, Facts, Job
from engines import BASELINE, ORT, WEFTNN, Setup
from report import number, ratio, table, threads_text
from worker import Process, interleave

MIB = 1 << 20


@dataclass
class Result:
    folder: Path
    network: native.Network
    threads: int
    ours: Facts
    theirs: Facts
    seconds: dict[int, list[float]]  # for one token, by the context's length; 0 is a prompt


def measure(folder: Path, threads: int, args: argparse.Namespace) -> Result:
    network = native.describe(folder / "model.onnx", {})
    with contextlib.ExitStack() as stack:
        workers = []
        rival = (
            Setup(WEFTNN, threads, build=args.baseline) if args.baseline else Setup(ORT, threads)
        )
        for setup in Setup(WEFTNN, threads), rival:
            job = Job(folder, network, setup, args.contexts, args.rounds)
            workers.append(Process(decoders.__file__, job, setup.build))
            stack.callback(workers[-1].close)
        seconds = {turn: interleave(workers, args.rounds, turn) for turn in (*args.contexts, 0)}
    return Result(folder, network, threads, workers[0].greeting, workers[1].greeting, seconds)


def speed_table(results: list[Result], contexts: list[int]) -> str:
    headings = [*(f"After {length} tokens" for length in contexts), f"Prompt of {PROMPT_TOKENS}"]
    rows = []
    for r in results:
        cells = [
            f"{number(1 / ours)} / {number(1 / theirs)} = {ratio(theirs / ours)}"
            for ours, theirs in r.seconds.values()
        ]
        binding = f"{max(r.ours.binding_shares.values()):.1%}"
        rows.append([f"{r.folder.name}, {threads_text(r.threads)}", *cells, binding])
    return table(["Tokens per second", *headings, "Binding"], rows)


def weights_and_cache_mib(result: Result, length: int) -> tuple[float, float]:
    files = sum(x.stat().st_size for x in result.folder.glob("model.onnx*"))
    presents = list(result.network.outputs.values())[1:]
    return files / MIB, sum(4 * heads * length * depth for _, heads, _, depth in presents) / MIB


def facts_table(results: list[Result], length: int) -> str:
    rows = []
    for r in results:
        errors = [f"{a:.2e} / {b:.2e}" for a, b in zip(r.ours.errors, r.theirs.errors, strict=True)]
        memory = f"{number(r.ours.memory_mib)} / {number(r.theirs.memory_mib)}"
        sizes = " + ".join(map(number, weights_and_cache_mib(r, length)))
        rows.append([f"{r.folder.name}, {threads_text(r.threads)}", *errors, memory, sizes])
    return table(["Model", "RMS error", "Worst error", "Peak MiB", "Weights + cache"], rows)


def parse_arguments() -> argparse.Namespace:
    parser = invocation.make_parser(__doc__, "decoders", rounds=5)
    parser.add_argument(
        "--contexts",
        type=invocation.positive,
        nargs="+",
        default=[128, 896],
        help="default: 128 896",
    )
    return invocation.parse(parser, "reference.npz")


def main() -> None:
    args = parse_arguments()
    results = []
    for name in args.names:
        for threads in args.threads:
            print(f"{name}, {threads_text(threads)}", file=sys.stderr)
            results.append(measure(args.models / name, threads, args))
    rival = BASELINE if args.baseline else ORT
    parts = (
        f"{invocation.describe_run(args, [ORT])} Each pair is {WEFTNN} / {rival}.",
        speed_table(results, args.contexts),
        facts_table(results, max(args.contexts)),
    )
    text = "\n\n".join(parts) + "\n"
    print(f"\n{text}")
    args.output.mkdir(parents=True, exist_ok=True)
    (args.output / "generation.md").write_text(text)


if __name__ == "__main__":
    main()
