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
import paired
from decoders import PROMPT_TOKENS, Facts, Job, Layout
from engines import BASELINE, ORT, WEFTNN, Setup
from report import lead_text, number, ratio, table, threads_text
from worker import Process, in_launch_order, interleave, share_a_cpu

MIB = 1 << 20


@dataclass
class Result:
    folder: Path
    layout: Layout
    threads: int
    ours: Facts
    theirs: Facts
    # Our and their times for one token, by the context's length; 0 is a prompt.
    samples: dict[int, tuple[paired.Samples, paired.Samples]]


def measure(folder: Path, threads: int, args: argparse.Namespace) -> Result:
    layout = decoders.read_layout(folder / "model.onnx")
    rival = Setup(BASELINE, threads, build=args.baseline) if args.baseline else Setup(ORT, threads)
    setups = Setup(WEFTNN, threads), rival
    samples: dict[int, tuple[paired.Samples, paired.Samples]] = {
        turn: ([], []) for turn in (*args.contexts, 0)
    }
    for launch in range(invocation.launches(args)):
        with contextlib.ExitStack() as stack:
            workers = []
            for setup in in_launch_order(setups, launch):
                job = Job(folder, layout, setup, args.contexts, args.rounds)
                workers.append(Process(decoders.__file__, job, setup.build))
                stack.callback(workers[-1].close)
            if args.baseline and threads == 1:
                share_a_cpu(workers, launch)
            for turn, both in samples.items():
                times = interleave(workers, args.rounds, turn)
                for kept, rounds in zip(in_launch_order(both, launch), times, strict=True):
                    kept.append(rounds)
    ours, theirs = (worker.greeting for worker in in_launch_order(workers, launch))
    return Result(folder, layout, threads, ours, theirs, samples)


def speed_cell(ours: paired.Samples, theirs: paired.Samples, rival: str) -> str:
    a, b = paired.median_seconds(ours), paired.median_seconds(theirs)
    lead = lead_text(paired.lead(ours, theirs)) if rival == BASELINE else ratio(b / a)
    return f"{number(1 / a)} / {number(1 / b)} = {lead}"


def speed_table(results: list[Result], contexts: list[int], rival: str) -> str:
    headings = [*(f"After {length} tokens" for length in contexts), f"Prompt of {PROMPT_TOKENS}"]
    rows = []
    for r in results:
        cells = [speed_cell(ours, theirs, rival) for ours, theirs in r.samples.values()]
        binding = f"{r.ours.binding_share:.1%}"
        rows.append([f"{r.folder.name}, {threads_text(r.threads)}", *cells, binding])
    return table(["Tokens per second", *headings, "Binding"], rows)


def weights_and_cache_mib(result: Result, length: int) -> tuple[float, float]:
    files = sum(x.stat().st_size for x in result.folder.glob("model.onnx*"))
    presents = result.layout.presents.values()
    return files / MIB, sum(4 * heads * length * depth for heads, depth in presents) / MIB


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
    rival, peers = (BASELINE, []) if args.baseline else (ORT, [ORT])
    parts = (
        f"{invocation.describe_run(args, peers)} Each pair is {WEFTNN} / {rival}.",
        speed_table(results, args.contexts, rival),
        facts_table(results, max(args.contexts)),
    )
    text = "\n\n".join(parts) + "\n"
    print(f"\n{text}")
    args.output.mkdir(parents=True, exist_ok=True)
    (args.output / "generation.md").write_text(text)


if __name__ == "__main__":
    main()
