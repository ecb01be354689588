"""Times one mixture-of-experts layer and one linear attention layer beside ONNX Runtime.

    decoder_layers.py [THREADS...]

Each token chooses other experts, so their weights come from memory. Both engines keep the linear
state from one run to the next: weftnn by a tie, and ONNX Runtime by I/O binding.
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import built
import numpy as np
import onnx
from engines import onnxruntime_module, open_session
from onnx import helper, numpy_helper

HIDDEN, INNER, EXPERTS, CHOSEN, BLOCK = 2048, 512, 64, 8, 32
KEY_HEADS, HEADS, DEPTH = 16, 32, 128
ROUNDS, PROMPT = 5, 128

Arrays = dict[str, np.ndarray]
RNG = np.random.default_rng(0)


def floats(*shape: int) -> np.ndarray:
    return RNG.standard_normal(shape, np.float32) / np.float32(8)


def save(
    path: Path,
    op: str,
    inputs: list[str],
    widths: dict[str, list[Any]],
    stored: Arrays,
    **fields: Any,
) -> None:
    """`widths` has the shapes of the inputs that are fed, and of the outputs `y` and `present`."""
    ports = {name: helper.make_tensor_value_info(name, 1, shape) for name, shape in widths.items()}
    outputs = [ports.pop(name) for name in ("y", "present") if name in ports]
    node = helper.make_node(op, inputs, [x.name for x in outputs], domain="com.microsoft", **fields)
    constants = [numpy_helper.from_array(x, name) for name, x in stored.items()]
    graph = helper.make_graph([node], op, list(ports.values()), outputs, constants)
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)


def save_experts(path: Path, level: int | None) -> None:
    """With no accuracy level, the weights are floats."""
    shapes = {"x": [1, "n", HIDDEN], "scores": ["n", EXPERTS], "y": [1, "n", HIDDEN]}
    fields: dict[str, Any] = {"k": CHOSEN, "activation_type": "swiglu", "swiglu_fusion": 1}
    inputs, stored = ["x", "scores"], {}
    for name, columns, depth in (("up", 2 * INNER, HIDDEN), ("down", HIDDEN, INNER)):
        if level is None:
            stored[name] = floats(EXPERTS, columns, depth)
            inputs += [name, ""]
        else:
            stored[name] = RNG.integers(0, 256, (EXPERTS, columns, depth // 2), np.uint8)
            stored[f"{name}_scales"] = floats(EXPERTS, columns, depth // BLOCK) / 8
            inputs += [name, f"{name}_scales", ""]
            fields |= {"block_size": BLOCK, "accuracy_level": level}
    op = "MoE" if level is None else "QMoE"
    save(path, op, inputs, shapes, stored, normalize_routing_weights=1, **fields)


def save_linear_attention(path: Path) -> None:
    widths = {"q": KEY_HEADS * DEPTH, "k": KEY_HEADS * DEPTH, "v": HEADS * DEPTH}
    widths |= {"decay": HEADS, "rate": HEADS, "y": HEADS * DEPTH}
    shapes: dict[str, list[Any]] = {name: [1, "n", width] for name, width in widths.items()}
    shapes["past"] = shapes["present"] = [1, HEADS, DEPTH, DEPTH]
    inputs = ["q", "k", "v", "past", "decay", "rate"]
    save(path, "LinearAttention", inputs, shapes, {}, q_num_heads=KEY_HEADS, kv_num_heads=HEADS)


def open_engines(path: Path, threads: int) -> tuple[Any, list[Callable[[Arrays], object]]]:
    session = open_session(path, threads, {})
    model = built.package().load(path, threads=threads)
    if len(model.outputs) == 1:
        return session, [model.run, lambda feed: session.run(None, feed)]
    binding = session.io_binding()
    zeros = np.zeros((1, HEADS, DEPTH, DEPTH), np.float32)
    state = onnxruntime_module().OrtValue.ortvalue_from_numpy(zeros)
    binding.bind_ortvalue_input("past", state)
    binding.bind_ortvalue_output("present", state)

    def run_bound(feed: Arrays) -> None:
        for name, x in feed.items():
            binding.bind_cpu_input(name, x)
        binding.bind_output("y")
        session.run_with_iobinding(binding)

    return session, [model.tie({"present": "past"}).run, run_bound]


def random_feed(session: Any, tokens: int) -> Arrays:
    ports = (port for port in session.get_inputs() if port.name != "past")
    feed = {x.name: floats(*(tokens if n == "n" else n for n in x.shape)) for x in ports}
    return feed | (
        {"decay": -abs(feed["decay"]), "rate": abs(feed["rate"])} if "rate" in feed else {}
    )


def milliseconds(run: Callable[[Arrays], object], feeds: list[Arrays]) -> Iterator[float]:
    time.sleep(0.05)  # The other engine's threads stop spinning.
    for feed in feeds:
        start = time.perf_counter()
        run(feed)
        yield 1000 * (time.perf_counter() - start)


def compare(name: str, path: Path, threads: int) -> None:
    session, engines = open_engines(path, threads)
    cells = []
    for tokens, runs in ((1, 12), (PROMPT, 1)):
        feeds = [random_feed(session, tokens) for _ in range(runs)]
        times: list[list[float]] = [[], []]
        for _ in range(ROUNDS):
            for taken, run in zip(times, engines, strict=True):
                taken.extend(milliseconds(run, feeds))
        ours, theirs = map(statistics.median, times)
        cells.append(f"{ours:.3g} / {theirs:.3g}")
    print(f"| {name} | {threads} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    layers: dict[str, Callable[[Path], None]] = {
        "LinearAttention": save_linear_attention,
        "QMoE, level 4": lambda path: save_experts(path, 4),
        "QMoE, level 0": lambda path: save_experts(path, 0),
        "MoE": lambda path: save_experts(path, None),
    }
    print(f"| Milliseconds | Threads | One token | Prompt of {PROMPT} |\n| --- | --: | --: | --: |")
    for name, write in layers.items():
        with tempfile.TemporaryDirectory() as folder:
            write(path := Path(folder, "layer.onnx"))
            for threads in map(int, sys.argv[1:] or ["1", "2"]):
                compare(name, path, threads)


if __name__ == "__main__":
    main()
