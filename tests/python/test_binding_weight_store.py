"""Each weight is held once for a model, however many steps, branches and variants use it."""

import numpy as np
import onnx
import onnxruntime
import pytest
import weftnn
from onnx import numpy_helper
from runtime_oracle import parse

SIZE, LAYERS, MIB = 2048, 12, 1 << 20
RNG = np.random.default_rng(0)
X = np.float32(RNG.integers(0, 5, (3, SIZE)))
LEVELS = np.int8(RNG.integers(-60, 60, (SIZE, SIZE)))
SCALE = np.float32(2**-11)

# How each form of weights is stored, what makes `w` of it, and what comes before each product.
FORMS = {
    "float": ({"w": LEVELS * SCALE / 3}, "", "Identity({})"),
    "half": ({"h": np.float16(LEVELS * SCALE)}, "w = Cast<to = 1>(h)", "Identity({})"),
    "int8": (
        {"q": LEVELS, "scale": SCALE, "step": np.float32(0.25), "zero": np.uint8(128)},
        "w = DequantizeLinear(q, scale)",
        "QuantizeLinear({0}, step, zero) {0}_r = DequantizeLinear({0}_q, step, zero)",
    ),
}


def layer(form, source, result, bias):
    before = FORMS[form][2].format(source)
    operand = f"{source}_r" if form == "int8" else f"{source}_q"
    product = f"{result}_p = MatMul({operand}, w)"
    return f"{source}_q = {before} {product} {result} = Add({result}_p, {bias})"


def check(form, inputs, body, feeds, copies=1):
    stored, conversion, _ = FORMS[form]
    model = parse(f"g (float[n, {SIZE}] x{inputs}) => (float[?, ?] y) {{ {conversion} {body} }}")
    biases = {f"b{k}": np.full(SIZE, k, np.float32) for k in range(LAYERS)}
    for name, x in (stored | biases).items():
        model.graph.initializer.append(numpy_helper.from_array(x, name))
    source = model.SerializeToString()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    oracle = onnxruntime.InferenceSession(source, options)
    before = weftnn.memory_in_use()
    loaded = weftnn.load(source, threads=2)
    for feed in feeds:
        [expected] = oracle.run(None, {"x": X} | feed)
        found = loaded.run({"x": X} | feed)["y"]
        np.testing.assert_allclose(found, expected, atol=1e-4 * np.abs(expected).max())
    weights = max(x.nbytes for x in stored.values())
    # Without a dot product of bytes, int8 weights take up to twice their size.
    allowed = weights * (2 if form == "int8" else 1) * copies
    assert weftnn.memory_in_use() - before < allowed + 2 * MIB


@pytest.mark.parametrize("form", FORMS)
def test_layers_with_their_own_biases_share_a_matrix(form):
    names = ["x", *(f"h{k}" for k in range(1, LAYERS)), "y"]
    body = " ".join(layer(form, *names[k : k + 2], f"b{k}") for k in range(LAYERS))
    check(form, "", body, [{}])


def test_branches_share_a_matrix():
    branches = [
        f"g{k} () => (float[?, ?] y{k}) {{ p{k} = MatMul(x, w) y{k} = Add(p{k}, b{k}) }}"
        for k in (1, 2)
    ]
    body = f"y = If(c) <then_branch = {branches[0]}, else_branch = {branches[1]}>"
    check("float", ", bool c", body, [{"c": np.array(c)} for c in (True, False)])


def test_variants_share_a_matrix():
    """The stored matrix is kept too, for variants that are yet to be compiled."""
    body = "s = ReduceMax(x, axes) h = Sub(x, s) y = MatMul(h, w)"
    feeds = [{"axes": np.int64([axis])} for axis in (0, 1, -1, -2)]
    check("float", ", int64[1] axes", body, feeds, copies=2)


def test_variants_share_a_matrix_that_each_computes(monkeypatch):
    monkeypatch.setitem(FORMS, "float", ({"v": LEVELS * SCALE / 3}, "", ""))
    body = "s = ReduceMax(x, axes) h = Sub(x, s) w = Neg(v) y = MatMul(h, w)"
    feeds = [{"axes": np.int64([axis])} for axis in (0, 1, -1, -2)]
    check("float", ", int64[1] axes", body, feeds, copies=2)


@pytest.mark.parametrize("kind", ["float16", "bfloat16", "float32"])
@pytest.mark.parametrize("copy_weights", [True, False])
def test_a_tied_table_that_fits_16_bits_takes_half_the_memory(tmp_path, kind, copy_weights):
    rows, width = 8000, 203
    table = np.float32(np.float16(RNG.standard_normal((rows, width))))
    table[0, :3] = 2**-24, -0.0, 65504
    if kind == "bfloat16":
        table = (table.view(np.uint32) & 0xFFFF0000).view(np.float32)
    if kind == "float32":
        table[-1, -1] = 1 / 3
    model = parse(
        "g (int64[2, n] ids) => (float[?, ?, ?] x, float[?, ?, ?] y) "
        "{ x = Gather(table, ids) w = Transpose(table) y = MatMul(x, w) }"
    )
    model.graph.initializer.append(numpy_helper.from_array(table, "table"))
    onnx.save(model, tmp_path / "model.onnx")
    before = weftnn.memory_in_use()
    loaded = weftnn.load(tmp_path / "model.onnx", copy_weights=copy_weights)
    held = (weftnn.memory_in_use() - before) / table.nbytes / (1 + copy_weights)
    assert held == pytest.approx(1 if kind == "float32" else 0.5, abs=0.1)
    ids = np.int64([[0, -1, 7], [rows - 1, 7, 4321]])
    found = loaded.run({"ids": ids})
    assert found["x"].tobytes() == table[ids].tobytes()
    np.testing.assert_allclose(found["y"], np.float64(table[ids]) @ table.T, rtol=1e-5, atol=0.05)
    with pytest.raises(TypeError, match=str(rows)):
        loaded.run({"ids": ids + 1})
