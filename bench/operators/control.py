"""Cases of control flow, sequences and optionals."""

import numpy as np

from operators.data import image, normal, tokens, weights
from operators.rows import Maker, Row, graph

LOOP_BODY = "body = step (int64 i, bool go, {}) => (bool again, {}) {{ again = Identity(go) {} }}"
BRANCHES = """y = If(c) <then_branch = a () => (float[?, ?, ?, ?] p) { p = Relu(x) },
    else_branch = b () => (float[?, ?, ?, ?] q) { q = Neg(x) }>"""
SCAN = """last, y = Scan(first, x) <num_scan_inputs = 1,
    body = step (float[1, 128] h, float[1, 128] row) => (float[1, 128] next, float[1, 128] out) {
      product = MatMul(h, w) sum = Add(product, row) next = Tanh(sum) out = Identity(next) }>"""
MAP = """s = SplitToSequence(x)
    t = SequenceMap(s) <body = f (float[1, 768] item) => (float[1, 768] out) { out = Relu(item) }>
    y = ConcatFromSequence<axis = 0>(t)"""


def loop(results: str, starts: str, carried: str, given: str, nodes: str) -> str:
    return f'{results} = Loop(count, "", {starts}) <{LOOP_BODY.format(carried, given, nodes)}>'


def appends(count: int, size: int) -> Maker:
    body = "k = Cast<to = 1>(i) item = Add(x, k) longer = SequenceInsert(list, item)"
    nodes = loop("all", "empty", "seq(float[?]) list", "seq(float[?]) longer", body)
    nodes = f"empty = SequenceEmpty() {nodes} y = ConcatFromSequence<axis = 0>(all)"
    return graph("float[?] y", nodes, count=count, x=normal(size))


def untouched(n: int) -> Maker:
    body = "same = Identity(big) next = Add(small, small_step)"
    nodes = loop(
        "y, z",
        "x, small_step",
        "float[?] big, float[?] small",
        "float[?] same, float[?] next",
        body,
    )
    return graph(
        "float[?] y, float[?] z", nodes, count=n * 100, x=normal(1 << 20), small_step=normal(16)
    )


def rows_written(n: int) -> Maker:
    body = """at = Unsqueeze(i, axes) row = Gather(x, i) rows = Unsqueeze(row, first)
        next = ScatterND(table, at, rows)"""
    nodes = loop("y", "zeros", "float[?, 256] table", "float[?, 256] next", body)
    x = normal(n * 100, 256)
    return graph(
        "float[?, ?] y", nodes, {"axes": [0, 1], "first": [0]}, count=n * 100, x=x, zeros=x * 0
    )


def cell(n: int, extra: str = "u = Identity(w)") -> Maker:
    body = f"""{extra} row = Gather(x, i) product = MatMul(h, u) sum = Add(product, row)
        next = Tanh(sum) out = Identity(next)"""
    nodes = loop(
        "last, y", "first", "float[1, 128] h", "float[1, 128] next, float[1, 128] out", body
    )
    feed = {"x": normal(n * 100, 1, 128), "first": normal(1, 128), "w": weights(128, 128)}
    return graph("float[?, ?, ?] y", nodes, None, count=n * 100, **feed)


def counter(n: int) -> Maker:
    nodes = loop("y", "start", "int64 total", "int64 next", "next = Add(total, i)")
    return graph("int64 y", nodes, count=n * 1000, start=0)


def on_sequence(n: int, output: str, nodes: str) -> Maker:
    """The sequence `s` has a row of hidden state for each token, and `at` is a place in it."""
    feed = {"x": normal(n * 128, 768), "item": normal(1, 768), "at": 5}
    return graph(output, f"s = SplitToSequence(x) {nodes}", None, **feed)


def optional(n: int, output: str, nodes: str) -> Maker:
    return graph(output, f"o = Optional(x) {nodes}", x=tokens(n))


ROWS = [
    Row("If", lambda n: graph("float[?, ?, ?, ?] y", BRANCHES, c=np.True_, x=image(n))),
    Row("Loop counter", counter),
    Row("Loop recurrent cell", cell),
    Row("Loop with invariant work", lambda n: cell(n, "t = Transpose(w) u = Tanh(t)")),
    Row("Loop carrying 4 MB untouched", untouched),
    Row("Loop writing rows", rows_written),
    Row("Loop appending 256 KB", lambda n: appends(n * 30, 65536)),
    Row("Loop appending 64 bytes", lambda n: appends(n * 300, 16)),
    Row(
        "Scan",
        lambda n: graph(
            "float[?, ?, ?] y",
            SCAN,
            {"w": weights(128, 128)},
            first=normal(1, 128),
            x=normal(n * 100, 1, 128),
        ),
    ),
    Row("SequenceMap", lambda n: graph("float[?, ?] y", MAP, x=normal(n * 128, 768))),
    Row("SplitToSequence", lambda n: on_sequence(n, "seq(float[1, 768]) s", "")),
    Row("ConcatFromSequence", lambda n: on_sequence(n, "y", "y = ConcatFromSequence<axis = 1>(s)")),
    Row("SequenceAt", lambda n: on_sequence(n, "float[1, 768] y", "y = SequenceAt(s, at)")),
    Row("SequenceLength", lambda n: on_sequence(n, "y", "y = SequenceLength(s)")),
    Row(
        "SequenceInsert",
        lambda n: on_sequence(n, "seq(float[1, 768]) y", "y = SequenceInsert(s, item, at)"),
    ),
    Row(
        "SequenceErase",
        lambda n: on_sequence(n, "seq(float[1, 768]) y", "y = SequenceErase(s, at)"),
    ),
    Row(
        "SequenceConstruct",
        lambda n: graph(
            "seq(float[?, ?, ?]) y", "y = SequenceConstruct(a, b)", a=tokens(n), b=tokens(n)
        ),
    ),
    Row(
        "SequenceEmpty",
        lambda n: graph(
            "seq(float[?, ?, ?]) y", "s = SequenceEmpty() y = SequenceInsert(s, x)", x=tokens(n)
        ),
    ),
    Row("Optional", lambda n: optional(n, "optional(float[?, ?, ?]) o", "")),
    Row("OptionalGetElement", lambda n: optional(n, "y", "y = OptionalGetElement(o)")),
    Row("OptionalHasElement", lambda n: optional(n, "y", "y = OptionalHasElement(o)")),
]
