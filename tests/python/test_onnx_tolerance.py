"""What files get away with in ONNX Runtime, and so here: unused parts, notes, and edge sizes."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from operator_cases import Cases, declare, make_model, property_test
from runtime_oracle import check_both_paths, parse, save_model, write_case, write_data_set

X = np.float32([1, -2, 3])


def add_dead_parts(graph, source):
    """Nodes and initializers that no output needs, of kinds that would be refused."""
    tag = graph.name
    missing = TensorProto(name=f"{tag}_far", data_type=TensorProto.FLOAT, dims=[999])
    missing.data_location = TensorProto.EXTERNAL
    missing.external_data.add(key="location", value="missing.bin")
    small = helper.make_tensor(f"{tag}_8", TensorProto.FLOAT8E4M3FN, [1], [1.0])
    graph.initializer.extend(
        [missing, small, helper.make_tensor(f"{tag}_c", TensorProto.COMPLEX64, [1], [1j])]
    )
    graph.node.extend(
        [
            helper.make_node("Strange", [source, f"{tag}_8"], [f"{tag}_a"], domain="nowhere"),
            helper.make_node("ImageDecoder", [f"{tag}_a"], [f"{tag}_b"]),
            helper.make_node("Constant", [], [f"{tag}_k"], value=small),
            helper.make_node("Relu", [source], [f"{tag}_r"], unheard_of=1),
        ]
    )


def test_unused_parts_and_private_attributes(weftnn, tmp_path):
    model = parse("""g (float[3] x, bool c) => (float[3] y) {
        two = Constant<value_float = 2.0>()
        y = If(c) <then_branch = yes () => (float[3] a) { a = Mul(x, two) },
                   else_branch = no () => (float[3] b) { b = Neg(x) }>
    }""")
    constant, branch = model.graph.node
    note = helper.make_tensor("note", TensorProto.COMPLEX64, [1], [1j])
    constant.attribute.append(helper.make_attribute("onnxsim.note", note))
    for graph in [attribute.g for attribute in branch.attribute]:
        graph.node[0].attribute.append(helper.make_attribute("__origin", "somewhere"))
        add_dead_parts(graph, "g_a")
    add_dead_parts(model.graph, "x")
    cases = Cases(tmp_path, 0)
    cases.write("yes", model, [X, np.array(True)], [2 * X])
    cases.write("no", model, [X, np.array(False)], [-X])
    cases.check(weftnn)


def test_the_default_of_make_model_loads(weftnn, tmp_path):
    ports = [declare("x", X)], [declare("y", X)]
    model = helper.make_model(helper.make_graph([helper.make_node("Relu", "x", "y")], "g", *ports))
    cases = Cases(tmp_path, 0)
    cases.write("relu", model, [X], [np.maximum(X, 0)])
    cases.check(weftnn)


def refusal(weftnn, tmp_path, model):
    onnx.save(model, tmp_path / "model.onnx")
    return weftnn("validate", tmp_path / "model.onnx", status=1).stderr


def test_a_newer_opset_gets_one_line(weftnn, tmp_path):
    model = parse("g (float[3] x) => (float[3] y) { a = Relu(x) b = Neg(a) y = Future(b) }", 30)
    [line] = refusal(weftnn, tmp_path, model).splitlines()
    assert "opset 30 of ai.onnx, which is newer" in line and "Relu" not in line


@pytest.mark.parametrize(
    ("domain", "op", "reason"),
    [
        ("ai.onnx.preview.training", "Adam", "training is left out"),
        ("", "ImageDecoder", "decoding pictures is left out"),
        ("com.microsoft", "BeamSearch", "search operators are left out"),
        ("com.microsoft", "Sampling", "search operators are left out"),
        ("com.microsoft.nchwc", "Conv", "the nchwc domain"),
    ],
)
def test_what_is_left_out_is_named(weftnn, tmp_path, domain, op, reason):
    model = make_model([helper.make_node(op, "x", "y", domain=domain)], [declare("x", X)], "y")
    message = refusal(weftnn, tmp_path, model)
    assert f"{op} (domain" in message and reason in message


def test_concat_ignores_the_sizes_of_an_empty_part(weftnn, tmp_path):
    rng = np.random.default_rng(0)
    sizes = [(2, 3, 4), (2, 1, 4), (0, 0, 0), (5, 0, 7)]
    runs = [
        [np.float32(rng.normal(size=sizes[k])) for k in picks]
        for picks in [(0, 1, 0), (2, 0, 1), (0, 3, 1), (0, 1, 2), (3, 2, 0), (1, 3, 3), (0, 0, 0)]
    ]
    for name, op in [("fed", "Identity"), ("computed", "Relu")]:
        model = parse(f"""g (float[a, b, c] x, float[d, e, f] u, float[h, i, j] v)
            => (float[?, ?, ?] y) {{
            p = {op}(x) q = {op}(u) r = {op}(v) all = Concat<axis = 1>(p, q, r) y = Neg(all)
        }}""")
        write_case(tmp_path / name, model, runs)
    check_both_paths(weftnn, tmp_path)


def test_concat_ignores_the_sizes_of_an_empty_part_that_is_computed_last(weftnn, tmp_path):
    model = parse("""g (float[p, q] a, float[r, s] b) => (float[?, ?] y) {
        last = Relu(a) y = Concat<axis = 0>(b, last)
    }""")
    b = np.arange(6, dtype=np.float32).reshape(2, 3)
    write_case(tmp_path / "case", model, [[np.zeros((0, 4), "f4"), b], [b - 2, b], [b, b[:0, :1]]])
    check_both_paths(weftnn, tmp_path)


def test_concat_ignores_a_fixed_size_of_an_empty_part(weftnn, tmp_path):
    for k, (declared, order) in enumerate([("2, 3", "a, b"), ("2, 3", "b, a"), ("r, 3", "b, a")]):
        model = parse(f"""g (float[p, 4] a, float[{declared}] b) => (float[?, ?] y) {{
            y = Concat<axis = 0>({order})
        }}""")
        b = np.arange(6, dtype=np.float32).reshape(2, 3)
        save_model(tmp_path / str(k), model)
        write_data_set(tmp_path / str(k), [np.zeros((0, 4), np.float32), b], [b])
    check_both_paths(weftnn, tmp_path)


POOL = "MaxPool<kernel_shape = [2, 2], strides = [2, 2]>"
BESIDE = {
    "pool_first": f"p = {POOL}(x) c = Conv<strides = [2, 2]>(x, two)",
    "conv_first": f"c = Conv<strides = [2, 2]>(x, two) p = {POOL}(x)",
    "padded": """p = MaxPool<kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]>(x)
        c = Conv<strides = [2, 2]>(x, one)""",
    "two_pools": f"q = {POOL}(x) p = {POOL}(q) c = Conv<strides = [4, 4]>(x, four)",
    "pool_then_conv": f"""q = {POOL}(x) c = Conv<strides = [2, 2]>(q, two)
        p = MaxPool<kernel_shape = [4, 4], strides = [4, 4]>(x)""",
}


@pytest.mark.parametrize("order", BESIDE)
def test_a_pool_beside_a_strided_conv_is_added_in_its_step(weftnn, tmp_path, order):
    rng = np.random.default_rng(0)
    model = parse(f"""g (float[n, 16, h, w] x) => (float[?, ?, ?, ?] y) {{
        {BESIDE[order]} d = Conv(c, one) sum = Add(d, p) y = Relu(sum)
    }}""")
    for name, size in [("one", 1), ("two", 2), ("four", 4)]:
        weights = np.float32(rng.normal(size=(16, 16, size, size)) / 16)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
    runs = [[np.float32(rng.normal(size=(2, 16, *sizes)))] for sizes in [(4, 4), (9, 14), (7, 5)]]
    write_case(tmp_path / order, model, runs)
    check_both_paths(weftnn, tmp_path)
    listing = weftnn("inspect", tmp_path / order / "model.onnx", "--device", "cpu").stdout
    assert "elementwise" not in listing.split("Steps")[1]


def test_pools_in_a_row_each_give_one_window(weftnn, tmp_path):
    model = parse(f"""g (float[n, 2, h, w] x) => (float[?, ?, ?, ?] y) {{
        p = {POOL}(x) q = {POOL}(p) y = {POOL}(q)
    }}""")
    rng = np.random.default_rng(0)
    runs = [[np.float32(rng.normal(size=(1, 2, h, 18 - h)))] for h in range(1, 10)]
    write_case(tmp_path / "pools", model, runs)
    check_both_paths(weftnn, tmp_path)


@property_test(30)
def test_a_pool_beyond_its_input_gives_one_window(c):
    sizes, strides = c.ints(1, 4, c.int(1, 3)), c.ints(2, 4, 3)
    strides, pads = strides[: len(sizes)], c.ints(0, 1, 2, len(sizes))
    kernel = [
        int(max(2, n + c.int(-2, s - 1))) for n, s in zip(sizes + pads.sum(0), strides, strict=True)
    ]
    fields = {"kernel_shape": kernel, "strides": strides.tolist(), "pads": pads.ravel().tolist()}
    op, more = c.pick(
        ("MaxPool", {"outputs": c.int(1, 2)}),
        ("AveragePool", {"count_include_pad": c.int(0, 1)}),
        ("LpPool", {"p": c.int(1, 3)}),
    )
    c.add(op, [c.floats(2, 3, *sizes)], opset=21, **fields, **more)


@property_test(30)
def test_slices_clamp_sentinels_that_arrive_as_data(c):
    limits = np.iinfo(np.int64)
    edges = [
        limits.min,
        limits.min + 1,
        -(2**62),
        -(2**31),
        -3,
        -1,
        0,
        2,
        2**31 - 1,
        2**62,
        limits.max,
    ]
    x, steps = c.floats(16), [c.pick(1, 2, -1, -3) for _ in range(2)]
    starts = [c.pick(*edges), c.pick(*edges)]
    ends = [c.pick(*edges), c.pick(*edges)]
    model = parse(f"""g (float[{c.pick(16, "n")}] x, int64[1] a, int64[1] b, int64[1] c, int64[1] d)
        => (float[?] y) <int64[1] axis = {{0}},
            int64[1] s = {{{steps[0]}}}, int64[1] t = {{{steps[1]}}}> {{
        z = Slice(x, a, b, axis, s) y = Slice(z, c, d, axis, t)
    }}""")
    y = x
    for start, end, step in zip(starts, ends, steps, strict=True):
        # Backwards, ONNX moves a start that lies before the first element onto it.
        y = y[max(start, -len(y)) : end : step]
    bounds = [np.int64([bound]) for pair in zip(starts, ends, strict=True) for bound in pair]
    c.write(str(next(c.numbers)), model, [x, *bounds], [y])
