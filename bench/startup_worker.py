"""One start of one engine, for startup.py."""

import hashlib
import os
import pickle
import time
from typing import IO, NamedTuple

import numpy as np
import worker
from cases import Case, model_bytes
from engines import IMPORTERS, Setup


class Request(NamedTuple):
    case: Case
    setup: Setup
    cache: str
    cpu_time: bool


def use_and_free(size: int) -> None:
    """A virtual machine may give free pages back to its host, after which their first use costs
    several times as much. Without this, only the first engine to start would get pages that the
    last launch had just freed."""
    np.ones(size, np.uint8)


def serve(requests: IO[bytes], answers: IO[bytes]) -> None:
    case, setup, cache, cpu_time = pickle.load(requests)
    os.environ["WEFT_MODEL_CACHE"] = cache
    clock = time.process_time if cpu_time else time.perf_counter
    load = IMPORTERS[setup.engine]()
    use_and_free(3 * model_bytes(case.path.parent))
    held = worker.memory_mib("RssAnon")
    before, start = worker.start_peak(), clock()
    loaded = load(case, setup)
    first_result = clock() - start
    peak = worker.memory_mib("VmHWM") - before
    digest = hashlib.sha256(b"".join(x.tobytes() for x in loaded.outputs())).hexdigest()
    worker.send(answers, (first_result, peak, digest, held))
    while True:
        worker.send(answers, worker.time_runs(loaded.run, pickle.load(requests), clock))


if __name__ == "__main__":
    worker.main(serve)
