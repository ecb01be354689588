"""Times weftnn beside ONNX Runtime and OpenVINO, in interleaved rounds, and checks their outputs.

Each peer is loaded with dynamic and with fixed shapes, and the faster of the two competes. weftnn
always keeps its dynamic shapes. The tables go to standard output, and with the chart and the raw
figures into the output folder.
"""

import argparse
import contextlib
import dataclasses
import json
import statistics
import subprocess
import sys
from collections.abc import Sequence

import built
import invocation
import paired
import report
from cases import Case, load_case
from chart import chart
from engines import BASELINE, PEER_PACKAGES, PEERS, WEFTNN, Setup
from folders import BUILD
from reference_share import reference_shares
from report import Figures, Result
from worker import EngineError, Worker, in_launch_order, interleave, share_a_cpu

AUDITION_ROUNDS = 3


def start_workers(
    case: Case, setup: Setup, result: Result, stack: contextlib.ExitStack
) -> list[Worker]:
    """The ways of setting up an engine that give the right outputs."""
    workers = []
    for fixed in (False, True) if setup.engine in PEERS and case.dims else (False,):
        try:
            worker = Worker(case, dataclasses.replace(setup, fixed_shapes=fixed))
        except EngineError as error:
            problem = " ".join(str(error).split())[:300]
            continue
        stack.callback(worker.close)
        problem = case.describe_error(worker.error)
        if worker.error <= case.tolerance:
            workers.append(worker)
    if not workers:
        result.problems[setup.column] = problem
    return workers


def audition(workers: Sequence[Worker], seconds: float) -> Worker:
    if len(workers) == 1:
        return workers[0]
    times = list(map(statistics.median, interleave(workers, AUDITION_ROUNDS, seconds)))
    return workers[times.index(min(times))]


def launch_once(
    case: Case, setups: Sequence[Setup], result: Result, launch: int, args: argparse.Namespace
) -> dict[str, Figures]:
    """Starts fresh processes for the engines, and gives each column's figures."""
    with contextlib.ExitStack() as stack:
        order = in_launch_order(setups, launch)
        teams = [team for setup in order if (team := start_workers(case, setup, result, stack))]
        chosen = [audition(team, args.turn / 2) for team in teams]
        if args.baseline and result.threads == 1:
            share_a_cpu(chosen, launch)
        times = interleave(chosen, args.rounds, args.turn)
    figures = {}
    for team, worker, rounds in zip(teams, chosen, times, strict=True):
        first_result = min(w.first_result for w in team)
        memory = min(w.memory_mib for w in team)
        seconds = statistics.median(rounds)
        figures[worker.setup.column] = Figures(
            seconds, first_result, memory, worker.error, [rounds]
        )
    return figures


def combine(launches: Sequence[Figures]) -> Figures:
    samples = [rounds for figures in launches for rounds in figures.samples]
    return Figures(
        paired.median_seconds(samples),
        statistics.median(figures.first_result for figures in launches),
        statistics.median(figures.memory_mib for figures in launches),
        max(figures.error for figures in launches),
        samples,
    )


def measure(case: Case, setups: Sequence[Setup], args: argparse.Namespace) -> Result:
    """An engine that fails in any launch is left out."""
    result = Result(case.name, setups[0].threads, case.flops, case.quantised)
    launches = []
    for launch in range(invocation.launches(args)):
        launches.append(launch_once(case, setups, result, launch, args))
        setups = [setup for setup in setups if setup.column not in result.problems]
    result.figures = {s.column: combine([x[s.column] for x in launches]) for s in setups}
    if BASELINE in result.figures and WEFTNN in result.figures:
        ours, theirs = result.figures[WEFTNN], result.figures[BASELINE]
        result.vs_baseline = paired.lead(ours.samples, theirs.samples)
    return result


def measure_peak(threads: int) -> float:
    """FLOP/s of so many threads at once, which may share cores."""
    program = BUILD / "bench" / "fma_peak"
    processes = [subprocess.Popen([program], stdout=subprocess.PIPE) for _ in range(threads)]
    return sum(float(process.communicate()[0]) for process in processes) * 1e9


def parse_arguments() -> argparse.Namespace:
    packages = list(PEER_PACKAGES.values())
    parser = invocation.make_parser(__doc__, "models", rounds=9)
    add = parser.add_argument
    add("--turn", type=float, default=0.1, help="an engine's seconds in a round (default: 0.1)")
    add("--device", nargs="+", default=[], help="devices to time weftnn on, besides the CPU")
    add("--peers", nargs="*", choices=packages, help="default: both, or none with --baseline")
    args = invocation.parse(parser, "model.onnx")
    if args.peers is None:
        args.peers = [] if args.baseline else packages
    return args


def main() -> None:
    args = parse_arguments()
    peers = [peer for peer in PEERS if PEER_PACKAGES[peer] in args.peers]
    setups = {
        threads: [Setup(WEFTNN, threads, device) for device in dict.fromkeys(["cpu", *args.device])]
        + ([Setup(BASELINE, threads, build=args.baseline)] if args.baseline else [])
        + [Setup(peer, threads) for peer in peers]
        for threads in args.threads
    }
    peaks = {threads: measure_peak(threads) for threads in setups}
    results = []
    for name in args.names:
        try:
            case = load_case(args.models / name)
        except built.package().Error as error:
            results.append(Result(name, max(setups), 0, False, problems={WEFTNN: str(error)}))
            continue
        case.path.read_bytes()  # No engine should pay for the disk.
        for threads, group in setups.items():
            results.append(measure(case, group, args))
            lead = report.headline(results[-1])
            print(f"{name}, {report.threads_text(threads)}: {lead}", file=sys.stderr)
        if timed := [result for result in results[-len(setups) :] if WEFTNN in result.figures]:
            shares = reference_shares(case.path)
            for result in timed:
                result.reference = shares

    columns = [setup.column for setup in setups[args.threads[0]]]
    text = f"{invocation.describe_run(args, peers)}\n\n{report.markdown(results, columns, peaks)}"
    invocation.publish(text, args.output / "results.md")
    (args.output / "results.json").write_text(json.dumps(results, default=dataclasses.asdict))
    (args.output / "chart.svg").write_text(chart(results))
    if any(column not in PEERS for result in results for column in result.problems):
        sys.exit("weftnn failed on some models")


if __name__ == "__main__":
    main()
