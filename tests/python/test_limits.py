"""The limits that docs/limits.md states, and what stops a model that is within them."""

import resource

import numpy as np
import onnx
import pytest
from onnx import helper
from runtime_oracle import parse
from scaling import GRAPHS, write_graph

SMALL_STACK = 256 * 1024


def small_stack():
    resource.setrlimit(resource.RLIMIT_STACK, (SMALL_STACK, SMALL_STACK))


@pytest.fixture
def saved(tmp_path):
    def save(model):
        onnx.save(parse(model) if isinstance(model, str) else model, tmp_path / "model.onnx")
        return tmp_path / "model.onnx"

    return save


def nested_branches(depth):
    """The model is put together as bytes, since protobuf's own parsers refuse such depths."""

    def field(number, content):
        size, prefix = len(content), bytes([number << 3 | 2])
        while size >= 128:
            size, prefix = size >> 7, prefix + bytes([size & 127 | 128])
        return prefix + bytes([size]) + content

    def graph(nodes, name):
        return helper.make_graph(nodes, name, [], [onnx.ValueInfoProto(name=name)])

    body = graph([helper.make_node("Neg", ["x"], ["y0"])], "y0").SerializeToString()
    for k in range(1, depth + 1):
        other = graph([helper.make_node("Abs", ["x"], [f"z{k}"])], f"z{k}")
        node = helper.make_node("If", ["c"], [f"y{k}"], else_branch=other).SerializeToString()
        branch = onnx.AttributeProto(name="then_branch", type=onnx.AttributeProto.GRAPH)
        node += field(5, branch.SerializeToString() + field(6, body))
        body = field(1, node) + graph([], f"y{k}").SerializeToString()
    model = parse("g (float[2] x, bool c) => (float[2] y) { y = Neg(x) }")
    body += onnx.GraphProto(input=model.graph.input).SerializeToString()
    model.ClearField("graph")
    return model.SerializeToString() + field(7, body)


@pytest.mark.parametrize("depth", [39, 40, 3000])
def test_nesting(weftnn, tmp_path, depth):
    """The main graph is the first level."""
    path = tmp_path / "model.onnx"
    path.write_bytes(nested_branches(depth))
    result = weftnn("bench", path, "--runs", 1, status=int(depth >= 40))
    assert ("more than 40 deep" in result.stderr) == (depth >= 40)


@pytest.mark.unsanitized
def test_the_deepest_nesting_fits_a_small_stack(weftnn, tmp_path):
    path = tmp_path / "model.onnx"
    path.write_bytes(nested_branches(39))
    weftnn("bench", path, "--runs", 1, preexec_fn=small_stack)
    for form in ("onnx", "webnn", "json", "html"):
        weftnn("convert", path, tmp_path / f"copy.{form}", preexec_fn=small_stack)
    for form in ("onnx", "webnn", "json"):
        weftnn("bench", tmp_path / f"copy.{form}", "--runs", 1, preexec_fn=small_stack)


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("model.webnn", 'webnn_graph "g" v1 { nodes { y = relu(x, a='),
        ("model.json", '{"format": "webnn-graph-json", "nodes": '),
    ],
)
@pytest.mark.parametrize("depth", [299, 301, 100000])
def test_nesting_in_text(weftnn, tmp_path, name, start, depth):
    """No file here is whole, but only the deeper ones are refused for their depth."""
    (tmp_path / name).write_text(start + "[" * depth)
    assert ("deep" in weftnn("validate", tmp_path / name, status=1).stderr) == (depth > 300)


@pytest.mark.unsanitized
@pytest.mark.parametrize("kind", GRAPHS)
@pytest.mark.parametrize("count", [4000, pytest.param(100_000, marks=pytest.mark.full)])
def test_long_graphs_fit_a_small_stack(weftnn, tmp_path, kind, count):
    path = write_graph(kind, count, tmp_path / "model.onnx")
    weftnn("bench", path, "--runs", 1, preexec_fn=small_stack)
    for form in ("onnx", "webnn") if count < 100_000 else ():
        weftnn("convert", path, tmp_path / f"copy.{form}", preexec_fn=small_stack)
        weftnn("validate", tmp_path / f"copy.{form}", preexec_fn=small_stack)


def expanding(shape):
    sizes = ", ".join(map(str, shape))
    return f"""g (float[1] x) => (float y) <int64[{len(shape)}] shape = {{{sizes}}}>
        {{ wide = Expand(x, shape) y = Softmax(wide) }}"""


@pytest.mark.parametrize(
    ("shape", "message"),
    [([1] * 13, "12"), ([2**24, 2**23], "70368744177664"), ([2**40, 2**40], "70368744177664")],
)
def test_rank_and_size(weftnn, saved, shape, message):
    assert message in weftnn("validate", saved(expanding(shape)), status=1).stderr


@pytest.mark.parametrize(("size", "status"), [(2**31 - 1, 0), (2**31, 1)])
def test_a_dynamic_dimension(weftnn, saved, tmp_path, size, status):
    path = saved("g (float[n, m] x) => (float[n, m] y) { y = Neg(x) }")
    np.save(tmp_path / "x.npy", np.zeros((size, 0), np.float32))
    fixed = weftnn("validate", path, "--dim", f"n={size}", status=status)
    given = weftnn("run", path, "-i", tmp_path / "x.npy", status=status)
    for result in (fixed, given):
        assert ("2147483647" in result.stderr) == bool(status)


@pytest.mark.parametrize("operator", ["Tile", "Expand"])
def test_an_empty_output_has_bounded_sizes(weftnn, saved, tmp_path, operator):
    path = saved(f"g (float[1, 0] x, int64[2] n) => (float[A, B] y) {{ y = {operator}(x, n) }}")
    np.save(tmp_path / "n.npy", np.int64([2**62, 1]))
    np.save(tmp_path / "x.npy", np.zeros((1, 0), np.float32))
    inputs = "-i", "x=x.npy", "-i", "n=n.npy"
    assert "too large" in weftnn("run", path, *inputs, status=1, cwd=tmp_path).stderr


@pytest.mark.full
def test_nodes_in_a_graph(weftnn, saved):
    model = parse("g (float[2] x) => (float[2] y) { y = Sum(x) }")
    model.graph.node[0].input.extend(["x"] * (2**22 + 1))
    assert "limit of 4194304 nodes" in weftnn("validate", saved(model), status=1).stderr


def test_items_split_into_a_sequence(weftnn, saved):
    model = """g (float[65537] x) => (float[] y)
        { items = SplitToSequence(x) y = ConcatFromSequence<axis = 0>(items) }"""
    assert "at most 65536" in weftnn("validate", saved(model), status=1).stderr


@pytest.mark.parametrize(("count", "status"), [(200, 0), (201, 1)])
def test_nodes_that_are_compiled_during_a_run(weftnn, saved, count, status):
    """Each node's axis depends on the result of the one before."""
    nodes = " ".join(
        f"a{k} = ArgMax<keepdims = 0>(x{k}) x{k + 1} = CumSum(x{k}, a{k})" for k in range(count)
    )
    path = saved(f"g (float[1] x0) => (float[1] x{count}) {{ {nodes} }}")
    result = weftnn("bench", path, "--runs", 1, status=status)
    assert ("more than 200 nodes in a row" in result.stderr) == bool(status)


def test_a_giant_expand_meets_the_memory_cap(weftnn, saved):
    result = weftnn("bench", saved(expanding([2**20, 2**20])), "--max-memory", "1500M", status=1)
    assert "would pass the limit" in result.stderr


def test_a_giant_constant_is_not_folded(weftnn, saved):
    model = """g () => (float y) <int64[2] shape = {1000000, 1000000}>
        { zeros = ConstantOfShape(shape) y = Cos(zeros) }"""
    weftnn("validate", saved(model), "--max-memory", "20M")


def test_an_endless_loop_meets_the_timeout(weftnn, saved):
    model = """g (float x) => (float y) <bool yes = {1}> { y = Loop("", yes, x) <body =
        b (int64 i, bool on, float a) => (bool more, float c)
        { more = Identity(on) c = Cos(a) }> }"""
    assert "timed out" in weftnn("bench", saved(model), "--timeout", 0.2, status=1).stderr
