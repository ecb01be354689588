"""Start-up beside ONNX Runtime: without the model cache, while filling it, and with it warm.

Start-up is the time to the first result less one steady run, in a fresh process that has already
imported its engine. The models' files are in the page cache.
"""

import argparse
import contextlib
import statistics
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass

import startup_worker
import worker
from cases import Case, load_case, model_bytes
from engines import ORT, WEFTNN, Setup
from folders import BUILD
from invocation import describe_machine, make_folders_parser, model_files, positive
from report import CALL_OVERHEAD_MODEL, number, ratio, table
from startup_worker import Request

UNCACHED, COLD, WARM = "uncached", "cold", "warm"
SHARING_MODEL, SHARING_PROCESSES = "vit_b_16", 4
TURN_SECONDS = 0.05
# A model whose run takes longer than this is launched once, and has a single round.
SLOW_RUN_SECONDS = 0.5
MIB = 1 << 20


@dataclass
class Figures:
    start: float
    steady: float
    peak_mib: float
    digest: str


def start(stack: contextlib.ExitStack, request: Request) -> worker.Process:
    process = worker.Process(startup_worker.__file__, tuple(request), BUILD)
    stack.callback(process.close)
    return process


def launch(case: Case, args: argparse.Namespace) -> dict[str, Figures]:
    """A cold start has no steady runs of its own, as it ends with the model of a warm one."""
    with contextlib.ExitStack() as stack:
        cache = stack.enter_context(tempfile.TemporaryDirectory(dir=BUILD))
        ways = {ORT: "", UNCACHED: ""} | ({} if args.no_cache else {COLD: cache, WARM: cache})
        processes = {}
        for way, folder in ways.items():
            setup = Setup(ORT if way == ORT else WEFTNN, args.threads)
            processes[way] = start(stack, Request(case, setup, folder, args.cpu_time))
            if way == COLD:  # The warm process must not find the weights in the CPU's caches.
                processes[ORT].ask(0)
        timed = {way: process for way, process in processes.items() if way != COLD}
        rounds = 1 if processes[UNCACHED].ask(0) > SLOW_RUN_SECONDS else args.rounds
        times = worker.interleave(list(timed.values()), rounds, TURN_SECONDS)
    steady = dict(zip(timed, map(statistics.median, times), strict=True))
    figures = {}
    for way, process in processes.items():
        first_result, peak, digest, _ = process.greeting
        run = steady[WARM if way == COLD else way]
        figures[way] = Figures(first_result - run, run, peak, digest)
    return figures


def measure(case: Case, args: argparse.Namespace) -> dict[str, Figures]:
    launches = [launch(case, args)]
    if launches[0][UNCACHED].steady <= SLOW_RUN_SECONDS:
        launches += [launch(case, args) for _ in range(args.launches - 1)]
    if len({x.digest for found in launches for way, x in found.items() if way != ORT}) > 1:
        raise SystemExit(f"{case.name}: the results differ between launches")
    figures = {}
    for way, first in launches[0].items():
        steady = statistics.median(found[way].steady for found in launches)
        # A run's noise can exceed the start-up, which is therefore taken to be 1% of it at least.
        start_up = max(statistics.median(found[way].start for found in launches), steady / 100)
        figures[way] = Figures(start_up, steady, first.peak_mib, first.digest)
    return figures


def file_mib(case: Case) -> float:
    return model_bytes(case.path.parent) / MIB


def proportional_mib(process: worker.Process) -> float:
    return worker.memory_mib("Pss", f"{process.process.pid}/smaps_rollup")


def sharing(case: Case, threads: int) -> str:
    """The first process fills the cache. What Python and NumPy had allocated before the load is
    given apart."""
    rows = []
    with tempfile.TemporaryDirectory(dir=BUILD) as cache:
        for way, folder in {UNCACHED: "", WARM: cache}.items():
            request = Request(case, Setup(WEFTNN, threads), folder, False)
            with contextlib.ExitStack() as stack:
                processes = [start(stack, request) for _ in range(SHARING_PROCESSES)]
                total = sum(map(proportional_mib, processes))
            rest = total - sum(process.greeting[-1] for process in processes)
            rows.append([way, *(f"{x:.0f} ({ratio(x / file_mib(case))})" for x in (total, rest))])
    title = f"PSS of {SHARING_PROCESSES} processes on {case.name} (MiB, and by its file)"
    return table([title, "In all", "Less Python's heap"], rows)


def leads(found: dict[str, Figures]) -> dict[str, float]:
    ratios = {f"Lead, {way}": found[ORT].start / found[way].start
              for way in (UNCACHED, WARM) if way in found}  # fmt: skip
    if WARM in found:
        ratios["Warm speed"] = found[UNCACHED].steady / found[WARM].steady
    return ratios


def report(results: Sequence[tuple[Case, dict[str, Figures]]]) -> str:
    ways, kinds = list(results[0][1]), list(leads(results[0][1]))
    times = [
        [case.name, *(number(1000 * x.start) for x in found.values())]
        + [ratio(lead) for lead in leads(found).values()]
        for case, found in results
    ]
    if counted := [leads(found) for case, found in results if case.name != CALL_OVERHEAD_MODEL]:
        means = (statistics.geometric_mean(row[kind] for row in counted) for kind in kinds)
        times.append(["Geometric mean", *([""] * len(ways)), *map(ratio, means)])
    peaks = [
        [case.name, number(file_mib(case)), *(number(x.peak_mib) for x in found.values())]
        for case, found in results
    ]
    return "\n\n".join(
        [
            table(["Start-up (ms)", *ways, *kinds], times),
            table(["Added peak memory (MiB)", "File", *ways], peaks),
        ]
    )


def main() -> None:
    parser = make_folders_parser(__doc__)
    add = parser.add_argument
    add("--threads", type=positive, default=0, help="default: each engine's own choice")
    add("--launches", type=positive, default=2, help="for each model (default: %(default)s)")
    add("--rounds", type=positive, default=3, help="of steady runs (default: %(default)s)")
    add("--cpu-time", action="store_true", help="for a busy machine, with --threads 1")
    add("--no-cache", action="store_true", help="only loads without the cache")
    args = parser.parse_args()
    present = {path.parent.name: path.parent for path in model_files(args)}
    if not present or set(args.names) - set(present):
        parser.error(f"the folders have {', '.join(present) or 'no models'}")
    cases = [load_case(present[name]) for name in args.names or present]
    print(f"{describe_machine()}. The means leave out {CALL_OVERHEAD_MODEL}.\n")
    print(report([(case, measure(case, args)) for case in cases]))
    for case in cases:
        if case.name == SHARING_MODEL and not args.no_cache:
            print(f"\n{sharing(case, args.threads)}")


if __name__ == "__main__":
    main()
