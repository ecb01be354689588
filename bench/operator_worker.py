"""One engine in a process of its own, which loads and times one case after another.

Both engines are called through the same lines, with their default options but for the threads.
"""

import ctypes
import pickle
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

import built
import worker
from engines import WEFTNN, onnxruntime_module


@dataclass
class Load:
    """Answered with the outputs, and the peak memory in MiB that loading and one run added."""

    folder: Path  # It holds model.onnx and feed.pickle.
    threads: int


@dataclass
class Turn:
    """Answered with the median time of a run."""

    seconds: float
    by_cpu_time: bool


def serve(requests: IO[bytes], answers: IO[bytes]) -> None:
    engine = built.package() if pickle.load(requests) == WEFTNN else onnxruntime_module()
    engine.set_default_logger_severity(4)
    worker.send(answers, None)
    while True:
        request = pickle.load(requests)
        if hasattr(request, "folder"):
            run = outputs = None  # The last case's memory and threads go first.
            feed = pickle.loads((request.folder / "feed.pickle").read_bytes())
            ctypes.CDLL(None).malloc_trim(0)
            before = worker.start_peak()
            options = engine.SessionOptions()
            options.intra_op_num_threads = request.threads
            run = partial(
                engine.InferenceSession(request.folder / "model.onnx", options).run, None, feed
            )
            outputs = run()
            worker.send(answers, (outputs, worker.memory_mib("VmHWM") - before))
            outputs = None
        else:
            assert run
            clock = time.process_time if request.by_cpu_time else time.perf_counter
            worker.send(answers, worker.time_runs(run, request.seconds, clock))


if __name__ == "__main__":
    worker.main(serve)
