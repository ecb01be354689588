"""Checks the error of the methods that save multiplications, and gives the memory that they add.

Each model runs as it is, with plain sums, and with all its floats made float64. Against the last,
each output's error must be at most 4 times that of plain sums, or 1e-5 of the output's range.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import built
import invocation
import numpy as np
import onnx
from cases import Case, Tensor, load_case
from engines import WEFTNN, Setup
from folders import BUILD, CACHE
from onnx import TensorProto, numpy_helper
from report import number, ratio, table
from worker import Worker

MOST_TIMES_PLAIN, MOST_SHARE_OF_RANGE = 4, 1e-5
TYPE_ATTRIBUTES = {"to", "dtype"}


def graphs_in(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs_in(attribute.g)


def widened(x: Tensor) -> Tensor:
    return x.astype(np.float64) if x.dtype == np.float32 else x


def widen_graph(graph: onnx.GraphProto) -> None:
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    for tensor in *graph.initializer, *(a.t for a in attributes if a.HasField("t")):
        if tensor.data_type == TensorProto.FLOAT:
            wide = widened(numpy_helper.to_array(tensor))
            tensor.CopyFrom(numpy_helper.from_array(wide, tensor.name))
    for attribute in attributes:
        if attribute.name in TYPE_ATTRIBUTES and attribute.i == TensorProto.FLOAT:
            attribute.i = TensorProto.DOUBLE
    for value in *graph.input, *graph.output, *graph.value_info:
        if value.type.tensor_type.elem_type == TensorProto.FLOAT:
            value.type.tensor_type.elem_type = TensorProto.DOUBLE


def outputs_of(path: Path, feed: dict[str, Tensor], threads: int, plain: bool) -> list[Tensor]:
    return list(built.package().load(path, threads=threads, plain_sums=plain).run(feed).values())


def float64_outputs(case: Case, threads: int) -> list[Tensor]:
    model = onnx.load(case.path)
    for graph in graphs_in(model.graph):
        widen_graph(graph)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.onnx"
        onnx.save(model, path, save_as_external_data=True)
        return outputs_of(path, {name: widened(x) for name, x in case.feed.items()}, threads, True)


def share_of_range(found: Tensor, exact: Tensor) -> float:
    """The worst difference. It is infinite for another shape or a result that is not finite."""
    if found.shape != exact.shape:
        return np.inf
    worst = np.nan_to_num(np.abs(found.astype(np.float64) - exact).max(initial=0), nan=np.inf)
    return float(worst and worst / (np.ptp(exact) or np.abs(exact).max() or 1))


@dataclass
class Errors:
    fast: float
    plain: float

    @property
    def share_of_limit(self) -> float:
        limit = max(MOST_TIMES_PLAIN * self.plain, MOST_SHARE_OF_RANGE)
        return self.fast / limit if np.isfinite(limit) else np.inf


def check(case: Case, threads: int) -> tuple[list[str], bool]:
    """A row of the table, for the output that is nearest its limit, and whether it passes."""
    exact = float64_outputs(case, threads)
    # Another engine made the stored outputs, so a fault that all three runs share shows here.
    stored = case.error([x.astype(y.dtype) for x, y in zip(exact, case.expected, strict=True)])
    fast, plain = (outputs_of(case.path, case.feed, threads, plain) for plain in (False, True))
    errors = [
        Errors(share_of_range(a, x), share_of_range(b, x))
        for a, b, x in zip(fast, plain, exact, strict=True)
    ]
    worst = max(errors, key=lambda e: e.share_of_limit)
    memory = []
    for plain_sums in False, True:
        worker = Worker(case, Setup(WEFTNN, threads, plain_sums=plain_sums))
        worker.close()
        memory.append(worker.memory_mib)
    passes = worst.share_of_limit <= 1 and stored <= case.tolerance
    cells = [f"{x:.1e}" for x in (worst.fast, worst.plain, stored)]
    peaks = f"{number(memory[0])} / {number(memory[1])} = {ratio(memory[0] / memory[1])}"
    return [case.name, *cells, peaks, "passes" if passes else "FAILS"], passes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.set_defaults(kind="trained")
    add = parser.add_argument
    add("names", nargs="*", help="models in the folder (default: all)")
    add("--models", type=Path, default=CACHE / "trained-set", help="default: %(default)s")
    add("--threads", type=invocation.positive, default=2, help="default: %(default)s")
    add("--output", type=Path, default=BUILD / "benchmark-trained", help="default: %(default)s")
    args = invocation.parse(parser, "test_data_set_0")
    rows, failed = [], []
    for name in args.names:
        row, passes = check(load_case(args.models / name), args.threads)
        print(*row, sep=", ", file=sys.stderr)
        rows.append(row)
        failed += [] if passes else [name]
    headings = ["Model", "Error", "With plain sums", "Stored outputs", "Peak MiB / plain", "Check"]
    text = f"{invocation.describe_machine()}.\n\n{table(headings, rows)}\n"
    invocation.publish(text, args.output / "accuracy.md")
    if failed:
        sys.exit(f"failed: {' '.join(failed)}")


if __name__ == "__main__":
    main()
