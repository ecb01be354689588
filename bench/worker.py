"""One engine with one model, in a process of its own that is frozen outside its turns.

A frozen process cannot disturb another with its spinning threads, so each engine may keep the
waiting policy that suits it best. A fresh process also gives honest start-up time and memory.
"""

import contextlib
import os
import pickle
import random
import re
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, Any, TypeVar

from cases import Case
from engines import IMPORTERS, Setup

# A run shorter than this is repeated once, untimed, to refill the caches after others' turns.
WARM_UP_BELOW_SECONDS = 0.1
PAGE_BYTES = 4096

T = TypeVar("T")


class EngineError(Exception):
    pass


def send(stream: IO[bytes], message: object) -> None:
    pickle.dump(message, stream)
    stream.flush()


class Process:
    """The parent's side of a script that calls `main`. `greeting` answers the first message."""

    def __init__(
        self, script: str, first_message: object, build: Path, python: str = sys.executable
    ) -> None:
        # The kernel moves each process's heap by whole pages. This moves what lies within a page.
        padding = "x" * random.randrange(PAGE_BYTES)
        variables = {"OPENBLAS_NUM_THREADS": "1", "WEFT_BUILD": str(build), "PADDING": padding}
        self.process = subprocess.Popen(
            [python, script],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | variables,
        )
        try:
            self.greeting = self.ask(first_message)
        except BaseException:
            self.close()
            raise

    def ask(self, message: object) -> Any:
        assert self.process.stdin and self.process.stdout
        self.process.send_signal(signal.SIGCONT)
        try:
            send(self.process.stdin, message)
            answer = pickle.load(self.process.stdout)
        except (EOFError, BrokenPipeError):
            raise EngineError(f"its process ended with status {self.process.wait()}") from None
        self.process.send_signal(signal.SIGSTOP)
        if isinstance(answer, str):
            raise EngineError(answer)
        return answer

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()


class Worker(Process):
    def __init__(self, case: Case, setup: Setup) -> None:
        super().__init__(__file__, (case, setup), setup.build)
        self.setup = setup
        self.first_result, self.memory_mib, self.error = self.greeting


def in_launch_order(items: Sequence[T], launch: int) -> Sequence[T]:
    """Reversed for every other launch: the first process to start gets the pick of the memory."""
    return items[::-1] if launch % 2 else items


def share_a_cpu(workers: Sequence[Process], launch: int) -> None:
    """For one-thread runs. A virtual machine's CPUs differ in speed from moment to moment."""
    cpus = sorted(os.sched_getaffinity(0))
    for worker in workers:
        os.sched_setaffinity(worker.process.pid, [cpus[launch // 2 % len(cpus)]])


def interleave(workers: Sequence[Process], rounds: int, turn: object) -> list[list[float]]:
    """Each worker's time in each round. The order rotates, so that no drift favours one."""
    times: list[list[float]] = [[] for _ in workers]
    for round_number in range(rounds):
        for place in range(len(workers)):
            k = (place + round_number) % len(workers)
            times[k].append(workers[k].ask(turn))
    return times


def memory_mib(field: str, listing: str = "self/status") -> float:
    match = re.search(rf"{field}:\s*(\d+)", Path("/proc", listing).read_text())
    assert match
    return int(match[1]) / 1024


def start_peak() -> float:
    """Forgets the peak so far, and gives the resident memory."""
    with contextlib.suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")
    return memory_mib("VmRSS")


def time_runs(
    run: Callable[[], object], seconds: float, clock: Callable[[], float] = time.perf_counter
) -> float:
    times = []
    end = clock() + seconds
    while True:
        start = clock()
        run()
        stop = clock()
        times.append(stop - start)
        if stop >= end and (len(times) > 1 or times[0] >= WARM_UP_BELOW_SECONDS):
            return statistics.median(times[1:] or times)


def serve(requests: IO[bytes], answers: IO[bytes]) -> None:
    case, setup = pickle.load(requests)
    before = start_peak()
    load = IMPORTERS[setup.engine]()
    start = time.perf_counter()
    loaded = load(case, setup)
    first_result = time.perf_counter() - start
    loaded.run()  # Some engines plan their memory on the second run.
    added = memory_mib("VmHWM") - before
    send(answers, (first_result, added, case.error(loaded.outputs())))
    while True:
        send(answers, time_runs(loaded.run, pickle.load(requests)))


def main(serve: Callable[[IO[bytes], IO[bytes]], None]) -> None:
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # An engine may print.
    try:
        serve(sys.stdin.buffer, answers)
    except Exception as error:
        send(answers, f"{type(error).__name__}: {error}")


if __name__ == "__main__":
    main(serve)
