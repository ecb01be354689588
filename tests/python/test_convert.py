"""The convert command, and the text forms as people and other tools write them."""

import json
import shutil
import subprocess

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from runtime_oracle import open_session, parse

HOSTILE = "a\"b'\\</script><img src=x onerror=alert(1)>&amp;${x}`ü"
X = np.arange(24, dtype=np.float32).reshape(2, 3, 4) - 7


def graph_text(nodes, inputs="x: f32[2, 3, 4];", consts=""):
    return (
        f'webnn_graph "g" v2 {{\n inputs {{ {inputs} }}\n consts {{ {consts} }}\n'
        f" nodes {{\n  {nodes}\n }}\n outputs {{ y; }}\n}}\n"
    )


def run(weftnn, path, x=X, name="x"):
    np.save(path.parent / "x.npy", x)
    weftnn("run", path, "-i", f"{name}={path.parent / 'x.npy'}", "-o", path.parent / "out")
    (result,) = (path.parent / "out").glob("*.npy")
    return np.load(result)


def write(folder, text):
    (folder / "g.webnn").write_bytes(text.encode())
    return folder / "g.webnn"


def dense_model(path, name="x", scale=1):
    weight = numpy_helper.from_array(np.arange(20, dtype=np.float32).reshape(4, 5) * scale, "w")
    nodes = [helper.make_node("MatMul", [name, "w"], [name + "!"], name=name)]
    ports = [
        helper.make_tensor_value_info(port, TensorProto.FLOAT, [name, 3, size])
        for port, size in ((name, 4), (name + "!", 5))
    ]
    graph = helper.make_graph(nodes, name, ports[:1], ports[1:], [weight])
    onnx.save(
        helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 18)]), path
    )
    return X @ numpy_helper.to_array(weight)


def test_samples_parse_and_give_their_values(weftnn, test_data, tmp_path):
    samples = shutil.copytree(test_data / "webnn-format" / "samples", tmp_path / "samples")
    graphs = [*samples.glob("*/*.webnn"), *samples.glob("rustnn/[st]*.json")]
    assert len(graphs) == 11
    for graph in graphs:
        result = weftnn("inspect", graph, status=None)
        assert "WebNN" in result.stdout and "?" not in result.stdout
        assert result.returncode == 0 or "the weights file is missing" in result.stderr
    for name, case in json.loads((samples / "made" / "expected.json").read_text()).items():
        found = run(weftnn, samples / "made" / f"{name}.webnn", np.float32(case["x"]))
        np.testing.assert_array_equal(found, case["y"])


@pytest.mark.parametrize("suffix", ["onnx", "webnn"])
@pytest.mark.parametrize("kind", ["int32", "int64"])
def test_integer_products_convert(weftnn, tmp_path, kind, suffix):
    model = parse(f"g ({kind}[3, 3] x) => ({kind}[3, 3] y) {{ y = MatMul(x, x) }}")
    onnx.save(model, tmp_path / "source.onnx")
    weftnn("convert", tmp_path / "source.onnx", tmp_path / f"copy.{suffix}")
    x = np.arange(9, dtype=kind).reshape(3, 3) * 123456789
    np.testing.assert_array_equal(run(weftnn, tmp_path / f"copy.{suffix}", x), x @ x)


def normalized(x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)


SPELLINGS = {
    "y = concat([x, x], axis=-1, label=\"\", metadata={a: [null]});": np.concatenate([X, X], 2),
    "z = x; [y] = reshape(z, new_shape=[-1, 4]);": X.reshape(-1, 4),
    "[a, y] = split(x, splits=2, axis=2);": X[..., 2:],
    'y = cast(x, to="Int32");': X.astype(np.int32),
    "y = shape(x);": [2, 3, 4],
    "u = unsqueeze(x, axes=[0, -1]); y = squeeze(u, axes=[0]);": X[..., None],
    "y = slice(x, starts=[-1, 1], ends=[-9, 99], axes=[2, 1], steps=[-2, 1]);": X[:, 1:, ::-2],
    "y = triangular(x, k=1);": np.triu(X, 1),
    "y = reduceSum(x, axes=[]);": X,
    "y = reduceSum(x, axes=null);": X.sum(),
    "y = reduceSum(x, axes=[1], keep_dimensions=true);": X.sum(1, keepdims=True),
    "y = clamp(x, min_value=0, MaxValue=3);": X.clip(0, 3),
    "y = layerNormalization(x, Bias=one);": normalized(X) + 1,
    "y = layerNormalization(x, one, one);": normalized(X) + 1,
    "operand_7 = identity(one); y = layerNormalization(x, bias=7);": normalized(X) + 1,
    "u = unsqueeze(x, axes=[0]); y = globalMaxPool(u, strides=[]);": [[[[4]], [[16]]]],
    'c = constant(dataType="float32", shape=[], data="AAAAQA=="); y = mul(x, c);': X * 2,
    "y = gather(x, picks, axis=2, batchDimensions=1);": np.stack([X[0, :, [3]].T, X[1, :, [0]].T]),
    "q = quantizeLinear(x, one); y = dequantizeLinear(q, one);": X.clip(0),
    "true_x = greater(x, one); y = add(true_x, true_x);": (X > 1) * 2,
}  # fmt: skip


@pytest.mark.parametrize("nodes", SPELLINGS)
def test_spellings(weftnn, tmp_path, nodes):
    consts = "one: f32[4] @scalar(1); picks: i32[2, 1] @bytes([3, 0, 0, 0, 0, 0, 0, 0]);"
    found = run(weftnn, write(tmp_path, graph_text(nodes, consts=consts)))
    assert found.shape == np.shape(SPELLINGS[nodes])
    np.testing.assert_allclose(found, SPELLINGS[nodes], atol=1e-5)


def test_a_name_may_start_with_a_digit_as_upstream_writes_it(weftnn, tmp_path):
    text = graph_text("0_out = neg(x); y = abs(0_out);")
    np.testing.assert_array_equal(run(weftnn, write(tmp_path, text)), abs(X))


@pytest.mark.parametrize("number", [2**63 - 1, 2**63 + 1, 2**64 - 2])
def test_a_uint64_literal_is_exact(weftnn, tmp_path, number):
    text = graph_text("y = max(x, c);", "x: u64[1];", f"c: u64[1] @scalar({number});")
    assert run(weftnn, write(tmp_path, text), np.uint64([0])).tolist() == [number]


def test_no_tensor_takes_the_key_of_safetensors_metadata(weftnn, tmp_path):
    consts = f"__metadata__: u8[40] @bytes({list(range(40))});"
    source = write(tmp_path, graph_text("y = add(x, __metadata__);", "x: u8[1];", consts))
    weftnn("convert", source, tmp_path / "copy.webnn")
    assert b'"__metadata__"' not in (tmp_path / "copy.safetensors").read_bytes()
    assert run(weftnn, tmp_path / "copy.webnn", np.uint8([0])).tolist() == list(range(40))


def test_notes_cannot_give_two_inputs_one_name(weftnn, tmp_path):
    nodes = 'y = add(a, b, metadata={weftnn: {graph: {inputs: [{id: "b", name: "a"}]}}});'
    path = write(tmp_path, graph_text(nodes, "a: f32[1]; b: f32[1];"))
    assert "two inputs are named 'a'" in weftnn("validate", path, status=1).stderr


def test_parsing_json_counts_against_the_memory_cap(weftnn, tmp_path):
    """json-c needs 80 MB for these objects, and weftnn's own copy of them 7 MB."""
    path = tmp_path / "g.json"
    weftnn("convert", write(tmp_path, graph_text("y = relu(x);")), path)
    path.write_text(json.dumps({**json.loads(path.read_text()), "other": [{}] * 100_000}))
    weftnn("validate", path, "--max-memory", "150M")
    assert "memory" in weftnn("validate", path, "--max-memory", "40M", status=1).stderr


def test_a_file_saved_on_windows_reads_the_same(weftnn, tmp_path):
    text = "\ufeff# größe\n" + graph_text("größe = neg(x);\ty = abs(größe);")
    np.testing.assert_array_equal(run(weftnn, write(tmp_path, text.replace("\n", "\r\n"))), abs(X))


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("y = relu(x)", "line 6, column 2: expected ';', found '}'"),
        ("y = softmax(x, 1);", "line 5, column 18: expected an operand's name"),
        ("y = softmax(x);", "line 5, column 3: softmax needs the option axis"),
        ("y = relu(z);", "line 5, column 12: 'z' is not defined"),
        ("y = frobnicate(x);", "line 5, column 7: there is no operator 'frobnicate'"),
        ("y = squeeze(x, x);", "squeeze takes its axes as axes=[...]"),
        ("y = reshape(x, newShape=[-1, -1]);", "column 27: newShape has a size to infer"),
        ("y = reshape(x, newShape=[-1, 0]);", "column 27: newShape has a size to infer"),
        ("y = split(x, splits=5, axis=1);", "column 23: splits is 5, expected a divisor of 3"),
        ("y = relu(x); y = relu(x);", "line 5, column 16: 'y' is defined twice"),
        ("y = matmul(x, x);", "line 5, column 3: matmul 'y': the number of rows of b is 3"),
        ("y = elu(x, alpah=1.5);", "elu has no option 'alpah'; the nearest is 'alpha'"),
        ("y = reduceSum(x, axis=[1]);", "no option 'axis'; the nearest is 'axes'"),
        ("y = layerNormalization(x, scael=x);", "the nearest is 'scale'"),
        ("y = unsqueeze(x, axes=[0], keep=1);", "unsqueeze has no option 'keep'"),
        ("y = elu(x, kind=1.5);", "elu has no option 'kind'"),
        ("y = elu(x, metadata={weftnn: {options: {alpah: 1}}});", "no option 'alpah'"),
        ("y = gemm(x, x, has_bias=true);", "hasBias is true, but that operand is missing"),
        ("y = gemm(x, x, x, hasBias=false);", "hasBias is false, but that operand is given"),
        ("y = expand(x, axes=[0], newShape=[2, 2, 3, 4]);", "give different shapes"),
        ("y = gatherElements(x, x, batchDimensions=1);", "must be at most the axis"),
        ("y = pad(x, padding=[1, 1]);", "padding must be 6 numbers"),
        ("z = unsqueeze(x, axes=[0]); y = maxPool2d(z, pads=[1]);", "pads has 1 items"),
        (
            "z = unsqueeze(x, axes=[0]); y = maxPool2d(z, pads=[0,1,0,0], padding=[0,1,0,0]);",
            "pads and padding disagree",
        ),
        ("y = relu(x, a=" + "[" * 5000, "nested less deeply"),
    ],
    ids=lambda text: text[:20],
)
def test_errors_give_their_place(weftnn, tmp_path, nodes, message):
    error = weftnn("validate", write(tmp_path, graph_text(nodes)), status=1).stderr
    assert "g.webnn: " in error and message in error


@pytest.mark.parametrize(("wrong", "right"), [("alpah", "alpha"), ("optoins", "options")])
def test_a_misspelt_key_in_json_is_refused(weftnn, tmp_path, wrong, right):
    path = tmp_path / "g.json"
    weftnn("convert", write(tmp_path, graph_text("y = elu(x, alpha=1.5);")), path)
    path.write_text(path.read_text().replace(f'"{right}"', f'"{wrong}"'))
    assert f"'{wrong}'; the nearest is '{right}'" in weftnn("validate", path, status=1).stderr


@pytest.mark.parametrize("mode", ["upper", "lower"])
@pytest.mark.parametrize(
    ("call", "node"),
    [
        ("conv2d(x, w", "Conv<%s>(x, w)"),
        ("convTranspose2d(x, w", "ConvTranspose<%s>(x, w)"),
        ("maxPool2d(x, windowDimensions=[4, 3]", "MaxPool<%s, kernel_shape=[4, 3]>(x)"),
    ],
)
def test_auto_pad_means_what_it_does_in_onnx(weftnn, tmp_path, call, node, mode):
    feed = {"x": X.reshape(1, 1, 4, 6), "w": np.ones((1, 1, 4, 3), np.float32)}
    node %= f'auto_pad="SAME_{mode.upper()}", strides=[1, 2]'
    model = parse(f"g (float[1, 1, 4, 6] x, float[1, 1, 4, 3] w) => (float[] y) {{ y = {node} }}")
    nodes = f'y = {call}, strides=[1, 2], autoPad="same-{mode}");'
    text = graph_text(nodes, "x: f32[1, 1, 4, 6];", "w: f32[1, 1, 4, 3] @scalar(1);")
    (expected,) = open_session(model.SerializeToString()).run(None, feed)
    np.testing.assert_array_equal(run(weftnn, write(tmp_path, text), feed["x"]), expected)


@pytest.mark.parametrize(
    ("call", "nodes"),
    [
        ("conv2d(x, w, b, pads=[0, 1, 2, 0], hasBias=true)", "y = Conv<PADS>(x, w, b)"),
        ('conv2d(x, w, inputLayout="", filterLayout="", bias=null)', "y = Conv(x, w)"),
        (
            "convTranspose2d(x, w, b, pads=[0, 1, 2, 0], hasBias=true)",
            "y = ConvTranspose<PADS>(x, w, b)",
        ),
        (
            "maxPool2d(x, windowDimensions=[3, 3], pads=[0, 1, 2, 0])",
            "y = MaxPool<PADS, kernel_shape=[3, 3]>(x)",
        ),
        (
            "averagePool2d(x, windowDimensions=[3, 3], pads=[0, 1, 2, 0])",
            "y = AveragePool<PADS, kernel_shape=[3, 3]>(x)",
        ),
        ("gemm(m, m, b, a_transpose=true, has_bias=true)", "y = Gemm<transA=1>(m, m, b)"),
        ("gemm(m, m, b_transpose=true, has_bias=false)", "y = Gemm<transB=1>(m, m)"),
        ("hardSwish(x, alpha=0.1666666716337204, beta=0.5)", "y = HardSwish(x)"),
        (
            "hardSwish(x, alpha=0.125, beta=0.25)",
            "h = HardSigmoid<alpha=0.125, beta=0.25>(x) y = Mul(x, h)",
        ),
        ("expand(m, axes=[1])", "a = Constant<value_ints=[1]>() y = Unsqueeze(m, a)"),
        (
            "expand(m, axes=[1], newShape=[4, 1, 6])",
            "a = Constant<value_ints=[1]>() y = Unsqueeze(m, a)",
        ),
        (
            "expand(m, axes=[], newShape=[2, 4, 6])",
            "a = Constant<value_ints=[2, 4, 6]>() y = Expand(m, a)",
        ),
        (
            'pad(m, padding=[0, 1, 2, 3], mode="edge")',
            'a = Constant<value_ints=[0, 1, 2, 3]>() y = Pad<mode="edge">(m, a)',
        ),
        (
            "instanceNormalization(x, b, hasBias=true)",
            "y = InstanceNormalization(x, b, b)",
        ),
    ],
)
def test_the_keys_that_rustnn_writes(weftnn, tmp_path, call, nodes):
    x, ones = X.reshape(1, 1, 4, 6), np.ones((1, 1, 4, 3), np.float32)
    nodes = nodes.replace("PADS", "pads=[0, 1, 2, 0]")
    model = parse(f"""g (float[1, 1, 4, 6] x, float[1, 1, 4, 3] w) => (float[] y)
        <float[1] b = {{1}}> {{ m = Flatten<axis=3>(x) {nodes} }}""")
    (expected,) = open_session(model.SerializeToString()).run(None, {"x": x, "w": ones})
    consts = "w: f32[1, 1, 4, 3] @scalar(1); b: f32[1] @scalar(1);"
    text = graph_text(
        f"m = reshape(x, newShape=[4, 6]); y = {call};", "x: f32[1, 1, 4, 6];", consts
    )
    found = run(weftnn, write(tmp_path, text), x)
    np.testing.assert_allclose(found, expected, 1e-5, 1e-6, strict=True)


@pytest.mark.parametrize("scale", [0.7, 1.3, 0.1, 1.5])
def test_a_scaled_size_is_the_same_in_every_form(weftnn, tmp_path, scale):
    text = f"""g (float[1, 1, n] x) => (float[1, 1, m] y) <float[3] scales = {{1, 1, {scale}}}>
        {{ y = Resize(x, , scales) }}"""
    onnx.save(parse(text), tmp_path / "a.onnx")
    weftnn("convert", "a.onnx", "b.onnx", cwd=tmp_path)
    weftnn("convert", "a.onnx", "c.webnn", cwd=tmp_path)
    for size in (10, 90, 170):
        for name in ("a.onnx", "b.onnx", "c.webnn"):
            found = run(weftnn, tmp_path / name, np.ones((1, 1, size), np.float32))
            assert found.size == int(np.float32(size) * np.float32(scale))


@pytest.mark.parametrize(
    ("flags", "extension"), [((), "safetensors"), (("--raw-weights",), "weights")]
)
def test_bad_weights_name_the_tensor(weftnn, tmp_path, flags, extension):
    expected = dense_model(tmp_path / "in.onnx")
    weftnn("convert", tmp_path / "in.onnx", tmp_path / "g.json", *flags)
    np.testing.assert_array_equal(run(weftnn, tmp_path / "g.json"), expected)
    weights = tmp_path / f"g.{extension}"
    weights.write_bytes(weights.read_bytes()[:-1])
    error = weftnn("validate", tmp_path / "g.json", status=1).stderr
    assert "tensor 'w'" in error and "is cut off" in error
    weights.unlink()
    assert (
        "tensor 'w': the weights file is missing"
        in weftnn("validate", tmp_path / "g.json", status=1).stderr
    )


def test_extensions_are_named_and_a_failure_leaves_the_old_files(weftnn, tmp_path):
    onnx.save(parse("g (float[N] x) => (int64[1, M] y) { y = NonZero(x) }"), tmp_path / "in.onnx")
    warning = weftnn("convert", tmp_path / "in.onnx", tmp_path / "g.webnn").stderr
    assert "warning" in warning and "NonZero" in warning
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for arguments in (("g.webnn", "--strict"), ("g.mjs",)):
        assert "NonZero" in weftnn("convert", "in.onnx", *arguments, status=1, cwd=tmp_path).stderr
    assert ".webnn" in weftnn("convert", "in.onnx", "g.txt", status=1, cwd=tmp_path).stderr
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}


def test_a_replaced_file_keeps_its_permissions(weftnn, tmp_path):
    dense_model(tmp_path / "a.onnx")
    (tmp_path / "a.onnx").chmod(0o600)
    weftnn("convert", "a.onnx", "a.onnx", "--optimize", cwd=tmp_path, umask=0o022)
    assert (tmp_path / "a.onnx").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("size", "weight", "nodes"),
    [
        (1 / 1024, 1024, "c = Conv(x, w) y = Mul(c, w)"),
        (1 / 1024, 1024, "m = Mul(x, w) y = Conv(m, w)"),
        (1024, 1 / 8192, "c = Conv(x, w) y = Mul(c, w)"),
        (1, 1 / 1024, "c = Conv(x, w) y = BatchNormalization<epsilon=1e-8>(c, one, o, o, o)"),
    ],
)
def test_optimizing_keeps_float16_weights_in_range(weftnn, tmp_path, size, weight, nodes):
    model = parse(f"g (float16[1, 1, 2, 2] x) => (float16[1, 1, 2, 2] y) {{ {nodes} }}")
    for name, value in {"w": [[[[weight]]]], "one": [1], "o": [0]}.items():
        model.graph.initializer.append(numpy_helper.from_array(np.float16(value), name))
    onnx.save(model, tmp_path / "a.onnx")
    weftnn("convert", "a.onnx", "b.onnx", "--optimize", cwd=tmp_path)
    x = np.full((1, 1, 2, 2), size, np.float16)
    expected = run(weftnn, tmp_path / "a.onnx", x)
    assert np.isfinite(expected).all() and expected.all()
    np.testing.assert_array_equal(run(weftnn, tmp_path / "b.onnx", x), expected)


def test_another_models_weights_are_not_replaced(weftnn, tmp_path):
    dense_model(tmp_path / "a.onnx")
    dense_model(tmp_path / "b.onnx", scale=2)
    weftnn("convert", "a.onnx", "g.webnn", cwd=tmp_path)
    weftnn("convert", "a.onnx", "g.json", cwd=tmp_path)
    (tmp_path / "g.json").unlink()
    assert "g.safetensors" in weftnn("convert", "b.onnx", "g.json", status=1, cwd=tmp_path).stderr
    weftnn("convert", "b.onnx", "g.webnn", cwd=tmp_path)


@pytest.mark.parametrize("extension", ["webnn", "json"])
def test_names_dimensions_and_external_data_survive(weftnn, tmp_path, extension):
    expected = dense_model(tmp_path / "in.onnx", HOSTILE)
    weftnn("convert", "in.onnx", f"g.{extension}", cwd=tmp_path)
    weftnn("convert", f"g.{extension}", "out.onnx", "--external-data", cwd=tmp_path)
    graph = onnx.load(tmp_path / "out.onnx").graph
    assert graph.input[0].type.tensor_type.shape.dim[0].dim_param == HOSTILE == graph.node[0].name
    many = np.tile(X, (2500, 1, 1))
    (found,) = open_session(tmp_path / "out.onnx").run([HOSTILE + "!"], {HOSTILE: many})
    np.testing.assert_array_equal(found[-2:], expected)


@pytest.mark.full
def test_weights_past_2_gb_go_in_a_second_file(weftnn, tmp_path):
    rows = 2**29 + 5
    entry = {"w": {"dtype": "F32", "shape": [rows], "data_offsets": [0, 4 * rows]}}
    header = json.dumps(entry).encode()
    with open(tmp_path / "g.safetensors", "wb") as file:
        file.write(len(header).to_bytes(8, "little") + header)
        file.seek(4 * rows - 4, 1)
        file.write(np.float32(7).tobytes())
    path = write(tmp_path, graph_text("y = gather(w, x);", "x: i64[2];", f"w: f32[{rows}];"))
    weftnn("convert", path, tmp_path / "big.onnx")
    (found,) = open_session(tmp_path / "big.onnx").run(None, {"x": np.int64([0, 2**40])})
    shutil.rmtree(tmp_path)
    assert list(found) == [0, 7]


def test_a_module_makes_the_builders_calls(weftnn, root, tmp_path):
    """The module is run on a builder that records its calls as GraphJson, which weftnn runs."""
    expected = dense_model(tmp_path / "dense.onnx", HOSTILE)
    nodes = 'c = clamp(x, minValue="-Infinity", maxValue=3); t = concat(c, c, axis=0);'
    nodes += "r = reshape(t, newShape=[-1, 4]); [a, y] = split(r, splits=[1, 3], axis=1);"
    write(tmp_path, graph_text(nodes, 'x: f32[dyn("n", 9), 3, 4];'))
    cut = np.tile(X.clip(max=3), (2, 1, 1)).reshape(-1, 4)[:, 1:]
    for source, name, size, y in (
        ("dense.onnx", HOSTILE, HOSTILE, expected),
        ("g.webnn", "x", "n", cut),
    ):
        folder = tmp_path / source.replace(".", "_")
        folder.mkdir()
        weftnn("convert", tmp_path / source, folder / "m.mjs")
        script = root / "tests" / "js" / "record_module.mjs"
        command = ["node", script, folder / "m.mjs", json.dumps({size: 2})]
        recorded = subprocess.run(command, capture_output=True, check=True).stdout
        assert list(json.loads(recorded)["inputs"]) == [name]
        (folder / "recorded.json").write_bytes(
            recorded.replace(json.dumps(name, ensure_ascii=False).encode(), b'"x"')
        )
        np.testing.assert_array_equal(run(weftnn, folder / "recorded.json"), y)


def test_graphviz_shows_names_as_text(weftnn, tmp_path):
    dense_model(tmp_path / "in.onnx", HOSTILE)
    weftnn("convert", "in.onnx", "g.dot", cwd=tmp_path)
    drawing = json.loads(subprocess.check_output(["dot", "-Tjson", tmp_path / "g.dot"]))
    texts = [step.get("text") for node in drawing["objects"] for step in node["_ldraw_"]]
    assert {"matmul", HOSTILE, HOSTILE + "!"} <= set(texts) and len(drawing["edges"]) == 2


def test_a_module_in_node_asks_for_its_weights(weftnn, tmp_path):
    dense_model(tmp_path / "in.onnx")
    weftnn("convert", "in.onnx", "m.mjs", cwd=tmp_path)
    script = "import('./m.mjs').then(({ build }) => build({})).catch((e) => console.log(e.message))"
    message = subprocess.check_output(["node", "-e", script], cwd=tmp_path, text=True)
    assert "m.bin; pass its bytes as `weights`" in message


@pytest.mark.parametrize(
    ("old", "new", "place"),
    [
        ("webnn_graph", "\u00a0webnn_graph", "line 1, column 1"),
        ("webnn_graph ", "webnn_graph\u00a0", "line 1, column 12"),
        ("  y =", " \u00a0y =", "line 5, column 2"),
        ("y =", "y\u00a0=", "line 5, column 4"),
        ("(x)", "(x\u200b)", "line 5, column 13"),
        (", 3", ",\u202f3", "line 2, column 20"),
        ("inputs", "in\u00a0puts", "line 2, column 4"),
        ("f32", "f\u200b32", "line 2, column 15"),
    ],
)
def test_a_space_that_is_not_plain_is_reported_where_it_is(weftnn, tmp_path, old, new, place):
    text = graph_text('y = relu(x); # a\u00a0comment\n z = neg(x, label="a\u00a0b");')
    weftnn("validate", write(tmp_path, text))
    message = weftnn("validate", write(tmp_path, text.replace(old, new)), status=1).stderr
    assert f"{place}: expected a plain space" in message and f"U+{ord(max(new)):04X}" in message


def test_the_utilities_example(build):
    lines = subprocess.check_output(
        [build / "examples" / "conversion_utilities"], text=True
    ).splitlines()
    assert lines[:11] == [
        "matmul -> MatMul -> matmul", "onnx::Conv_1 -> onnx__Conv_1", "fc.bias -> fc_bias",
        "fc/bias -> fc_bias_1", "fc:bias -> fc_bias_2", "axis: -1", "alpha: 0.25", "mode: edge",
        "pads: 0 1 300", "scales: 1 2.5", "activations: Relu Tanh",
    ]  # fmt: skip
    assert len(lines[11:-3]) == 16 and all(line.endswith(": unchanged") for line in lines[11:-3])
    assert lines[-3:] == ["product: 2 3 5", "product: batch 3 5", "product: 8 3 5"]


@pytest.mark.parametrize("suffix", [".webnn", ".json"])
def test_a_table_of_keys_is_refused_and_not_dropped(weftnn, tmp_path, suffix):
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 17, "ai.onnx.ml": 2]>
        g (int64[3] x) => (float[3] y) {
          y = ai.onnx.ml.LabelEncoder<keys_int64s = [7, 9], values_floats = [0.5, 1.5]>(x) }""")
    onnx.save(model, tmp_path / "model.onnx")
    result = weftnn("convert", tmp_path / "model.onnx", tmp_path / f"out{suffix}", status=1)
    assert "lookup" in result.stderr and "--strict" in result.stderr
    assert not (tmp_path / f"out{suffix}").exists()


def test_a_module_scales_a_dynamic_size_in_float32(weftnn, tmp_path):
    """In float64, 10 times the float32 nearest to 0.7 would round down to 6."""
    model = parse("""g (float[1, 1, h, w] x) => (float[1, 1, a, b] y)
        <float[4] scales = {1, 1, 0.7, 1.3}> {
            resized = Resize <mode = "linear"> (x, , scales)
            shape = Shape (resized)
            y = ConstantOfShape (shape)
        }""")
    onnx.save(model, tmp_path / "m.onnx")
    weftnn("convert", "m.onnx", "m.mjs", cwd=tmp_path)
    script = """import { define } from "./m.mjs";
        const builder = { input() {}, constant() {}, expand: (_, shape) => shape };
        console.log(define(builder, { dims: { h: 10, w: 90 } }).y.join());"""
    printed = subprocess.check_output(["node", "--input-type=module", "-e", script], cwd=tmp_path)
    assert printed.split() == [b"1,1,7,116"]
