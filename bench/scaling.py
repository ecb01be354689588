"""Measures how the time and memory to a first result grow with the number of nodes in a graph."""

import argparse
import json
import resource
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import onnx
from folders import BUILD

SIZES = (10_000, 100_000)
CONSTANTS = """float[2, 2] w = {0, 1, 1, 0}, float one = {1}, int64[1] first = {0},
    int64[4] margin = {0, 0, 1, 0}, int64[1] second = {1}, int64[1] end = {9999999},
    int64[1] steps = {2}"""


def model_text(
    nodes: list[str], inputs: str = "float[n, 2] x0", outputs: str = "float[?, ?] y"
) -> str:
    header = f'<ir_version: 9, opset_import: ["": 18]> g ({inputs}) => ({outputs}) <{CONSTANTS}>'
    return "\n".join([header, "{", *nodes, "}"])


def chain(*calls: str) -> Callable[[int], str]:
    """The calls in turn, in which $ is the latest value and @ the one before."""

    def text(count: int) -> str:
        nodes = [
            f"x{k + 1} = "
            + calls[k % len(calls)].replace("$", f"x{k}").replace("@", f"x{max(k - 1, 0)}")
            for k in range(count)
        ]
        return model_text([*nodes, f"y = Identity(x{count})"])

    return text


def listed(pattern: str, count: int) -> str:
    return ", ".join(pattern.format(k) for k in range(count))


def branches(count: int) -> list[str]:
    """No two are alike, so none can be merged."""
    return [f"b{k} = LeakyRelu<alpha = {k + 1}.0>(x0)" for k in range(count)]


def many_alive(count: int) -> str:
    half = count // 2
    forth = [f"x{k + 1} = Softmax(x{k})" for k in range(half)]
    back = [f"x{half + k + 1} = MatMul(x{half + k}, x{half - k})" for k in range(half)]
    return model_text([*forth, *back, f"y = Identity(x{2 * half})"], "float[2, 2] x0")


def branching(count: int) -> str:
    nodes = [
        f"x{k + 1} = If(c) <then_branch = t () => (float[?, ?] t{k}) {{ t{k} = Neg(x{k}) }}, "
        f"else_branch = e () => (float[?, ?] e{k}) {{ e{k} = Sin(x{k}) }}>"
        for k in range(count // 3)
    ]
    return model_text([*nodes, f"y = Identity(x{count // 3})"], "float[n, 2] x0, bool c")


GRAPHS: dict[str, Callable[[int], str]] = {
    "deep: element-wise": chain("Sin($)", "Add($, one)", "Mul($, @)", "Tanh($)"),
    "deep: layers": chain("MatMul($, w)", "Add($, @)", "Softmax($)", "Relu($)"),
    "deep: views": chain(
        "Transpose($)", "Transpose($)", "Pad($, margin)", "Slice($, second, end, first)"
    ),
    "deep: sizes": chain(
        "Pad($, margin)", "Slice($, first, end, first, steps)", "Concat<axis = 0>($, x0)"
    ),
    "deep: branches": branching,
    "deep: long lifetimes": many_alive,
    "wide: one concat": lambda n: model_text(
        [*branches(n), f"y = Concat<axis = 0>({listed('b{}', n)})"]
    ),
    "wide: outputs": lambda n: model_text(branches(n), outputs=listed("float[?, ?] b{}", n)),
    "wide: inputs": lambda n: model_text(
        [f"y = Sum({listed('x{}', n)})"], listed("float[n, 2] x{}", n)
    ),
}


def write_graph(kind: str, count: int, path: Path) -> Path:
    onnx.save(onnx.parser.parse_model(GRAPHS[kind](count)), path)
    return path


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(path: Path) -> tuple[float, float]:
    """The CPU seconds to load, compile and run it, and the peak resident MiB."""
    command = [str(BUILD / "weftnn"), "bench", str(path), "--json", "--runs=1", "--threads=1"]
    before = children_seconds()
    report = json.loads(subprocess.check_output(command))
    return children_seconds() - before, report["peak_rss_mib"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--format", choices=("onnx", "webnn", "json"), default="onnx")
    parser.add_argument("kinds", nargs="*", help="a part of each graph's name; default: all")
    arguments = parser.parse_args()
    print(f"| Graph | {SIZES[0]:,} nodes | {SIZES[1]:,} nodes | Growth in time | In memory |")
    print("| --- | --- | --- | --- | --- |")
    for kind in GRAPHS:
        if not any(part in kind for part in arguments.kinds or [""]):
            continue
        results = []
        for count in SIZES:
            with tempfile.TemporaryDirectory() as folder:
                source = write_graph(kind, count, Path(folder) / "model.onnx")
                path = source.with_suffix(f".{arguments.format}")
                if path != source:
                    subprocess.run([BUILD / "weftnn", "convert", source, path], check=True)
                results.append(measure(path))
        cells = [f"{seconds:.2f} s, {memory:.0f} MiB" for seconds, memory in results]
        cells += [f"{large / small:.1f}x" for small, large in zip(*results, strict=True)]
        print(f"| {kind} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
