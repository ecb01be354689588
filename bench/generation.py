"""Times text generation beside ONNX Runtime and llama.cpp, in turns, and compares the logits.

The models are those of `make decoders`. The tables go to standard output and the output folder.
"""

import argparse
import contextlib
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import decoders
import invocation
import paired
from cases import model_bytes
from decoders import PROMPT_TOKENS, Facts, Job, Layout
from engines import BASELINE, LLAMA_CPP, ORT, WEFTNN, Setup
from folders import BUILD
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


def measure(folder: Path, threads: int, args: argparse.Namespace) -> list[Result]:
    """A result for each rival, all from the same rounds."""
    layout = decoders.read_layout(folder / "model.onnx")
    setups = [Setup(WEFTNN, threads)]
    setups += [Setup(rival, threads, build=args.baseline or BUILD) for rival in args.rivals]
    turns = *args.contexts, 0
    samples: list[dict[int, paired.Samples]] = [{turn: [] for turn in turns} for _ in setups]
    for launch in range(invocation.launches(args)):
        with contextlib.ExitStack() as stack:
            workers = []
            for setup in in_launch_order(setups, launch):
                job = Job(folder, layout, setup, args.contexts, args.rounds)
                python = args.llama_cpp if setup.engine == LLAMA_CPP else sys.executable
                workers.append(Process(decoders.__file__, job, setup.build, python))
                stack.callback(workers[-1].close)
            if args.baseline and threads == 1:
                share_a_cpu(workers, launch)
            for turn in turns:
                times = interleave(workers, args.rounds, turn)
                for kept, rounds in zip(in_launch_order(samples, launch), times, strict=True):
                    kept[turn].append(rounds)
    ours, *others = (worker.greeting for worker in in_launch_order(workers, launch))
    return [
        Result(folder, layout, threads, ours, facts, {t: (samples[0][t], times[t]) for t in turns})
        for facts, times in zip(others, samples[1:], strict=True)
    ]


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
    files = model_bytes(result.folder)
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
    parser.add_argument("--llama-cpp", metavar="PYTHON", help="one that has llama-cpp-python")
    args = invocation.parse(parser, "reference.npz")
    args.rivals = [BASELINE] if args.baseline else [ORT, LLAMA_CPP] if args.llama_cpp else [ORT]
    if LLAMA_CPP in args.rivals and not (args.models / decoders.GGUF).exists():
        parser.error(f"{args.models} has no {decoders.GGUF}; run `make bench-generation`")
    return args


def describe_rival(rival: str, args: argparse.Namespace) -> str:
    if rival != LLAMA_CPP:
        return rival
    command = args.llama_cpp, "-c", "import llama_cpp; print(llama_cpp.__version__, end='')"
    return f"{rival}, of llama-cpp-python {subprocess.check_output(command, text=True)}"


def main() -> None:
    args = parse_arguments()
    results = []
    for name in args.names:
        for threads in args.threads:
            print(f"{name}, {threads_text(threads)}", file=sys.stderr)
            results.append(measure(args.models / name, threads, args))
    parts = [invocation.describe_run(args, [] if args.baseline else [ORT])]
    for rival, own in zip(args.rivals, zip(*results, strict=True), strict=True):
        parts += [
            f"Each pair is {WEFTNN} / {describe_rival(rival, args)}.",
            speed_table(list(own), args.contexts, rival),
            facts_table(list(own), max(args.contexts)),
        ]
    text = "\n\n".join(parts) + "\n"
    invocation.publish(text, args.output / "generation.md")


if __name__ == "__main__":
    main()
