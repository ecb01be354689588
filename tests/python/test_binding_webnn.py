"""The Python package's WebNN API, conversion, stubs and examples."""

import contextlib
import inspect
import itertools
import re
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
import small_models as models
import weftnn
from test_viewer import model_in, refused_model
from weftnn._table import OPERATORS

pytestmark = pytest.mark.unsanitized

X = np.float32([[1, -2, 3], [4, 5, -6]])


@pytest.fixture
def context():
    return weftnn.create_context(device="cpu")


@pytest.fixture
def b(context):
    return weftnn.MLGraphBuilder(context)


def test_overloads_match_numpy(b):
    def formulas(x):
        return [
            (1 + x) * 2 - x / 4, 3 - x, 6 / x, abs(-x) ** 2, 2**x, X.T @ x, x @ X.T, X * x,
            (x > 0) & (x <= 4), (x < 0) | (x >= 5), ~(x > 1) ^ (x > 3),
        ]  # fmt: skip

    outputs = {str(k): y for k, y in enumerate(formulas(b.input("x", np.float32, X.shape)))}
    results = b.build(outputs).run({"x": X})
    for k, expected in enumerate(formulas(X)):
        assert results[str(k)].dtype == outputs[str(k)].data_type
        np.testing.assert_allclose(results[str(k)], expected, rtol=1e-6)


def test_each_kind_of_argument(b):
    x = b.constant(X)
    image = b.reshape(x, [1, 1, 2, -1])
    ones = b.constant(np.ones((1, 3, 1), "f4"))
    cases = [
        (b.reduce_sum(x, axes=np.array([1]), keep_dimensions=True), [[2], [3]]),
        (b.clamp(x, min_value=0, max_value=np.float32(3.5)), X.clip(0, 3.5)),
        (b.concat(b.split(x, 3, axis=1)[::-1], axis=1), X[:, ::-1]),
        (b.split(x, [1, 2], axis=1)[1], X[:, 1:]),
        (b.cast(x, np.int8), X),
        (b.gemm(x, x, b_transpose=True, alpha=2, c=None), 2 * X @ X.T),
        (b.pad(x, [0, 1], [0, 0], mode="edge"), X[:, [0, 0, 1, 2]]),
        (b.resample2d(image, scales=[1, 2]), X.repeat(2, 1)[None, None]),
        (b.triangular(x, diagonal=-1, upper=False), np.tril(X, -1)),
        (b.gru(b.constant([[[1.0]]]), ones, ones, 1, 1, activations=["relu"] * 2)[0], [[[0]]]),
        (b.identity(b.constant(2**64 - 1, "uint64")), np.uint64(2**64 - 1)),
    ]
    results = b.build({str(k): y for k, (y, _) in enumerate(cases)}).run({})
    for k, (_, expected) in enumerate(cases):
        np.testing.assert_array_equal(results[str(k)], expected)


def test_tensors_and_dynamic_dimensions(context, b):
    x = b.input("x", "float32", [b.dim("batch", 8), 3])
    y = b.reshape(x + b.constant(context.create_constant_tensor(X[0])), [x.shape[0], 3, 1])
    assert y.shape == (b.dim("batch", 8), 3, 1)
    graph = b.build({"y": y})
    assert graph.compute_shapes({"x": X.shape}) == {"y": (2, 3, 1)}
    source = context.create_tensor("float32", X.shape, writable=True)
    result = context.create_tensor("float32", (2, 3, 1), readable=True)
    context.write_tensor(source, X)
    context.dispatch(graph, {"x": source}, {"y": result})
    np.testing.assert_array_equal(context.read_tensor(result)[..., 0], X + X[0])
    with pytest.raises(TypeError, match="shape"):
        context.write_tensor(source, X.T)


def test_four_bit_types(context, b):
    tensor = context.create_tensor("int4", [3], readable=True, writable=True)
    context.write_tensor(tensor, [-8, 7, -1])
    assert context.read_tensor(tensor).tolist() == [-8, 7, -1]
    with pytest.raises(ValueError, match="outside"):
        context.write_tensor(tensor, [8, 0, 0])
    y = b.dequantize_linear(b.input("x", "uint4", [3]), b.constant([0.5]), b.constant([1], "uint4"))
    assert b.build({"y": y}).run({"x": [15, 0, 3]})["y"].tolist() == [7, -0.5, 1]


@pytest.mark.parametrize(
    "number", [-1, 256, pytest.param(10**400, id="huge"), 0.5, np.float32(0.5)]
)
def test_a_number_must_fit_the_operand_beside_it(b, number):
    with pytest.raises(weftnn.InvalidArgument, match="uint8"):
        b.input("x", "uint8", [2]) + number


def test_support_limits(context):
    limits = context.op_support_limits()
    assert limits["conv2d"]["filter"]["rank_range"] == {"min": 4, "max": 4}
    assert limits["logical_not"]["output"]["data_types"] == ["uint8"]


def test_errors_name_the_cause(context, b):
    x = b.input("x", "float32", [2, 3])
    other = weftnn.MLGraphBuilder(context)
    for call, message in [
        (lambda: b.softmax(x, 7, label="scores"), "softmax 'scores': axis is 7"),
        (lambda: b.constant([1], "float33"), "'float33' is not a data type"),
        (lambda: weftnn.infer_shapes("relu", [("float32", [2])], axis=0), "axis"),
        (lambda: b.softmax(x), "softmax: missing .* 'axis'"),
        (lambda: b.relu(x, alpha=1), "relu: .*'alpha'"),
        (lambda: b.relu(X), "a ndarray, expected an MLOperand"),
        (lambda: other.relu(x), "builder"),
        (lambda: b.input("y", "float32", [other.dim("n")]), "another builder"),
        (lambda: b.input("y", "real", [1]), "real"),
        (lambda: b.cast(x, "int32") * 0.5, "0.5"),
        (lambda: bool(x > 0), "truth value"),
    ]:
        with pytest.raises(TypeError, match=message):
            call()


def test_use_after_destroy(context, b):
    x = b.input("x", "float32", [1])
    graph = b.build({"y": -x})
    tensor = context.create_tensor("float32", [1], readable=True)
    with pytest.raises(weftnn.InvalidStateError):
        b.relu(x)
    tensor.destroy()
    with pytest.raises(TypeError, match="destroyed"):
        context.read_tensor(tensor)
    assert context.lost is None
    context.destroy()
    assert context.lost
    with pytest.raises(weftnn.InvalidStateError):
        graph.run({"x": [1]})
    graph.destroy()
    with pytest.raises(weftnn.InvalidStateError):
        context.create_tensor("float32", [1])


def test_no_argument_crashes_an_operator(b):
    x = b.input("x", "float32", [1, 2, 2, 2])
    odd = [None, x, [x], [], "a", ["a"], -1, 2**70, [2**63 - 1], 1.5, True, b.dim("n"), object()]
    for name, op in OPERATORS.items():
        plain = {k: [x, [x]][p.kind] if p.kind < 2 else 1 for k, p in op.parameters.items()}
        required = {k: plain[k] for k, p in op.parameters.items() if not p.optional}
        for key, value in itertools.product(op.parameters, odd):
            with contextlib.suppress(TypeError, ValueError, OverflowError):
                getattr(b, name)(**required | {key: value})
    assert b.build({"y": x + 1}).run({"x": np.zeros(x.shape, "f4")})["y"].sum() == 8


@pytest.mark.parametrize("suffix", ["onnx", "webnn", "json"])
def test_convert_and_load(tmp_path, suffix):
    path = tmp_path / f"converted.{suffix}"
    weftnn.convert(models.affine(tmp_path / "a.onnx"), path, dims={"batch": 2}, optimize=True)
    assert weftnn.load_network(path).outputs[0] == ("y", "float32", (2, 4))
    y = weftnn.load(path).run({"x": X, "b": [0] * 4})["y"]
    np.testing.assert_allclose(y, X @ models.WEIGHT, rtol=1e-5, atol=1e-6)


def test_convert_draws_a_model_that_is_not_supported(tmp_path):
    source = tmp_path / "m.onnx"
    onnx.save(refused_model(), source)
    with pytest.warns(UserWarning, match="(?s)Warp.*the file's own ONNX nodes"):
        weftnn.convert(source, tmp_path / "m.html")
    drawn = model_in(tmp_path / "m.html")
    marked = [node["op"] for node in drawn["graphs"][0]["nodes"] if node.get("unsupported")]
    assert marked == ["com.acme.Warp"] and "Warp" in drawn["note"] and "m.onnx" not in drawn["note"]
    text = tmp_path / "m.webnn"
    text.write_text('webnn_graph "g" v2 { inputs { x: f32[]; } nodes { y = Warp(x); } }')
    for refused, name in (source, "n.json"), (text, "n.html"):
        with pytest.raises(weftnn.NotSupportedError, match="Warp"):
            weftnn.convert(refused, tmp_path / name)
        assert not (tmp_path / name).exists()


def test_a_network_counts_its_flops(tmp_path):
    path = models.affine(tmp_path / "a.onnx")
    assert weftnn.load_network(path).flops == 2 * 3 * 4
    assert weftnn.load_network(path, dims={"batch": 5}).flops == 2 * 5 * 3 * 4


def test_a_built_network_runs_on_onnxruntime(tmp_path):
    b = weftnn.MLGraphBuilder()
    b.build_network({"y": b.relu(b.input("x", "float32", X.shape))}).save(tmp_path / "m.onnx")
    [y] = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, {"x": X})
    np.testing.assert_array_equal(y, X.clip(0))


def test_infer_shapes():
    def shapes(operator, *inputs, **options):
        outputs = weftnn.infer_shapes(operator, [("float32", s) for s in inputs], **options)
        return [output.shape for output in outputs]

    assert shapes("matmul", ["n", 3], [3, 5]) == [("n", 5)]
    assert shapes("reduce_mean", ["n", 3], axes=[1], keep_dimensions=True, dims={"n": 4}) == [
        (4, 1)
    ]
    assert shapes("reshape", ["n", 2, 3], new_shape=["n", -1]) == [("n", 6)]
    assert shapes("split", [4], splits=2) == [(2,), (2,)]
    assert shapes("unsqueeze", [4], axes=[0]) == [(1, 4)]
    with pytest.raises(TypeError, match="matmul"):
        shapes("matmul", [2, 3], [4, 5])


def test_the_stubs_match_the_methods(root):
    stubs = (root / "bindings/python/weftnn/_operators.pyi").read_text()
    declared = {
        name: ["self", *re.findall(r"(\w+):", parameters)]
        for name, parameters in re.findall(r"def (\w+)\((.*?)\)", stubs, re.DOTALL)
    }
    methods = {name: getattr(weftnn.MLGraphBuilder, name) for name in OPERATORS}
    assert declared == {name: list(inspect.signature(f).parameters) for name, f in methods.items()}


@pytest.mark.parametrize("name", ["run_model.py", "build_graph.py"])
def test_examples_print_what_they_say(root, binding_environment, name):
    path = root / "examples" / name
    output = subprocess.check_output([sys.executable, path], cwd=root, env=binding_environment)
    assert path.read_bytes().endswith(b"  # " + output)
