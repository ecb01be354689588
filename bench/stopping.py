"""How long a cancellation takes to end a load, and a run of one long step.

Each is cancelled at several moments spread over its length. The time is the CPU's, from the request
to the exception, at one thread; it includes freeing what a load had made.
"""

import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import built
import numpy as np
import onnx
import onnx.parser
from invocation import make_folders_parser, model_files, positive
from onnx import numpy_helper
from report import number, table

weftnn = built.package()

# Each is a node, the shape of its input x, and that of its weights w. They take some seconds each.
STEPS = {
    "Convolution, 9x9 dilated": (
        "Conv<dilations = [2, 2], strides = [4, 4]>(x, w)",
        (2, 256, 512, 512),
        (1024, 256, 9, 9),
    ),
    "Convolution, 3x3": ("Conv(x, w)", (1, 1024, 256, 256), (2048, 1024, 3, 3)),
    "Matrix product": ("MatMul(x, w)", (8192, 8192), (8192, 4096)),
    "Attention": ("Attention(x, x, x)", (1, 2, 32768, 64), (1,)),
    "Pool": ("MaxPool<kernel_shape = [99, 99]>(x)", (1, 64, 512, 512), (1,)),
    "Determinant": ("Det(x)", (3000, 3000), (1,)),
    "Element-wise": ("Pow(x, x)", (128, 1 << 20), (1,)),
}


def one_thread() -> Any:
    return weftnn.SessionOptions(intra_op_num_threads=1)


def latency(call: Callable[[], object], cancel: Callable[[], object], delay: float) -> float | None:
    """None if the call ended first."""
    clock = time.pthread_getcpuclockid(threading.get_ident())
    start, asked, ended = time.clock_gettime(clock), [], threading.Event()

    def wait_and_cancel() -> None:
        while time.clock_gettime(clock) < start + delay and not ended.wait(0.001):
            pass
        asked.append(time.clock_gettime(clock))
        cancel()

    waiter = threading.Thread(target=wait_and_cancel)
    waiter.start()
    try:
        call()
    except weftnn.AbortError:
        return float(time.clock_gettime(clock) - asked[0])
    finally:
        ended.set()
        waiter.join()
    return None


def stop_load(path: Path, delay: float) -> float | None:
    options = one_thread()
    load = partial(weftnn.InferenceSession, path, options)
    return latency(load, partial(options.set_load_cancellation_flag, True), delay)


def stop_run(session: Any, x: object, delay: float) -> float | None:
    options = weftnn.RunOptions()
    run = partial(session.run, None, {"x": x}, options)
    return latency(run, partial(setattr, options, "terminate", True), delay)


def measure(name: str, stop: Callable[[float], float | None], span: float, count: int) -> list[str]:
    found = [stop(span * (k + 0.5) / count) for k in range(count)]
    times = [1000 * x for x in found if x is not None]
    figures = [number(float(f(times))) if times else "" for f in (np.median, np.max)]
    return [name, str(len(times)), *figures]


def measure_load(path: Path, count: int) -> list[str]:
    start = time.thread_time()
    weftnn.InferenceSession(path, one_thread())
    span = time.thread_time() - start
    return measure(f"Load of {path.parent.name}", partial(stop_load, path), span, count)


def measure_step(name: str, count: int, span: float) -> list[str]:
    node, x_shape, w_shape = STEPS[name]
    model = onnx.parser.parse_model(
        '<ir_version: 11, opset_import: ["": 23]>'
        f"g (float{list(x_shape)} x) => (float[] y) {{ y = {node} }}"
    )
    random = np.random.default_rng(0)
    weights = random.standard_normal(w_shape, np.float32)
    model.graph.initializer.append(numpy_helper.from_array(weights, "w"))
    session = weftnn.InferenceSession(model.SerializeToString(), one_thread())
    return measure(
        name, partial(stop_run, session, random.random(x_shape, np.float32)), span, count
    )


def main() -> None:
    parser = make_folders_parser(__doc__)
    add = parser.add_argument
    add("--moments", type=positive, default=10, help="for each case (default: %(default)s)")
    add("--seconds", type=float, default=2, help="of a step, to spread them over (default: 2)")
    args = parser.parse_args()
    chosen = [
        path for path in model_files(args) if not args.names or path.parent.name in args.names
    ]
    rows = [measure_load(path, args.moments) for path in chosen]
    rows += [measure_step(name, args.moments, args.seconds) for name in STEPS]
    print(table(["Time to stop (ms)", "Stopped", "Median", "Most"], rows))


if __name__ == "__main__":
    main()
