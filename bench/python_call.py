"""Times InferenceSession.run on a tiny model, in the Python package and in ONNX Runtime.

Usage: python_call.py MODEL_FOLDER
"""

import functools
import statistics
import sys
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import built
from cases import Case, load_case
from engines import onnxruntime_module

ROUNDS, CALLS = 31, 1000


def prepare(module: Any, case: Case, threads: int) -> Callable[[], object]:
    options = module.SessionOptions()
    options.intra_op_num_threads = threads
    session = module.InferenceSession(case.path, options, providers=["CPUExecutionProvider"])
    if case.error(session.run(None, case.feed)) > case.tolerance:
        sys.exit(f"{module.__name__} gave wrong outputs")
    return functools.partial(session.run, None, case.feed)


def main() -> None:
    case = load_case(Path(sys.argv[1]))
    calls = [prepare(module, case, threads=1) for module in (built.package(), onnxruntime_module())]
    rounds = [[timeit.timeit(call, number=CALLS) for call in calls] for _ in range(ROUNDS)]
    ours, theirs = (statistics.median(times) / CALLS * 1e6 for times in zip(*rounds, strict=True))
    print(
        f"A Python `run` of {case.name} at 1 thread: weftnn {ours:.1f} us, "
        f"ONNX Runtime {theirs:.1f} us ({ours / theirs:.2f} of its time)"
    )


if __name__ == "__main__":
    main()
