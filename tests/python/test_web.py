"""The WebAssembly build: its size, the suites in tests/web/ in Chromium, and Node's on it."""

import base64
import gzip
import json
import subprocess

import numpy as np
import onnx
import pytest
import strict_models
from cases import read_tensors
from in_browser import write_case
from node_models import write_models
from test_convert_models import benchmark_model
from test_node import ROOT, SUITES, check_installed, npm_install, pack, run
from test_onnx_node_suite import COARSE, expected_message
from value_cases import parse

pytestmark = pytest.mark.web

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(autouse=True)
def models(tmp_path, monkeypatch):
    folder = tmp_path / "models"
    folder.mkdir()
    monkeypatch.setenv("WEFT_NODE_MODELS", str(folder))
    write_models(folder)

    # The running sums take 16 GiB and 16 bytes, which would wrap to 16 bytes.
    huge = """g (float[1] x) => (float y)
            <int64[1] size = {4294967300}, int64 axis = {0}> {
        wide = Expand (x, size)
        sums = CumSum (wide, axis)
        y = ReduceMax <keepdims = 0> (sums)
    }"""
    onnx.save(parse(huge), folder / "huge.onnx")
    deep = "g (uint8[1, k] a, uint8[k, 1] b) => (int32[1, 1] y) { y = MatMulInteger (a, b) }"
    onnx.save(parse(deep), folder / "deep.onnx")
    markup = parse("g (float[n] x) => (float[n] y) { y = Neg (x) }")
    markup.graph.input[0].name = markup.graph.node[0].input[0] = MARKUP
    markup.graph.input[0].type.tensor_type.shape.dim[0].dim_param = MARKUP
    onnx.save(markup, folder / "markup.onnx")
    write_graphs(folder)
    return folder


def write_graphs(folder):
    """y = x * [2, 3], with the weights in each kind of file."""
    graph = """webnn_graph "g" v1 {
        inputs { x: f32[2]; } consts { w: f32[2] @weights("w"); }
        nodes { y = mul(x, w); } outputs { y; }
    }"""
    for stem in "a+b & 100%", "raw", "alone":
        (folder / f"{stem}.webnn").write_text(graph)
    weights = np.float32([2, 3]).tobytes()
    header = json.dumps({"w": {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]}}).encode()
    safetensors = len(header).to_bytes(8, "little") + header + weights
    (folder / "a+b & 100%.safetensors").write_bytes(safetensors)
    (folder / "raw.weights").write_bytes(weights)
    entry = {"dataType": "float32", "shape": [2], "byteOffset": 0, "byteLength": 8}
    (folder / "manifest.json").write_text(json.dumps({"tensors": {"w": entry}}))


def run_suite(name):
    run("node", "--test", "--test-timeout=900000", ROOT / f"tests/{name}.test.mjs")


@pytest.fixture
def project(tmp_path):
    """Has the packed package, which has no native addon."""
    npm_install(tmp_path / "project", "--ignore-scripts", pack(tmp_path))
    return tmp_path / "project"


@pytest.mark.sample
@pytest.mark.parametrize("name", ["weftnn.wasm", "weftnn-relaxed.wasm"])
def test_size(name):
    assert len(gzip.compress((ROOT / "build-wasm" / name).read_bytes())) <= 600_000


@pytest.mark.sample
def test_package(models):
    large = parse("g (float[n] x) => (float[n] y) { y = Mul (x, w) }")
    large.graph.initializer.append(onnx.numpy_helper.from_array(np.arange(2**22, dtype="f"), "w"))
    onnx.save(large, models / "large.onnx")
    run_suite("web/package")


def test_demo():
    run_suite("web/demo")


@pytest.mark.usefixtures("test_data")
def test_web_platform_tests():
    run_suite("web/wpt")


def test_models(cache, models):
    for name in "mobilenet_v2", "minilm_int8", "mobilenet_v2_qdq":
        write_case(benchmark_model(cache, name)[0], models / name)
    run_suite("web/models")


@pytest.mark.parametrize("name", ["mobilenet_v2", "dynamic", *strict_models.NAMES])
def test_written_module(cache, models, weftnn, tmp_path, name):
    if name in strict_models.NAMES:
        source, flags = strict_models.strict_model(cache, tmp_path, name)
    elif name == "dynamic":
        source, flags = strict_models.strict_model(cache, tmp_path, "log_mel")[0], []
    else:
        source, flags = benchmark_model(cache, name)[0], []
    write_case(source, models / "module")
    weftnn("convert", source / "model.onnx", models / "module/net.mjs", *flags)
    run_suite("web/module")


def test_vite(project, monkeypatch):
    monkeypatch.setenv("WEFT_WEB_PROJECT", str(project))
    run_suite("web/vite")


@pytest.mark.parametrize("suite", SUITES)
def test_node_suite(suite, monkeypatch):
    monkeypatch.setenv("WEFT_ENGINE", "wasm")
    run_suite(f"node/{suite}")


@pytest.mark.sample
def test_node_falls_back_and_says_so(project):
    command = ["node", "--print", "require('weftnn').engine"]
    result = subprocess.run(command, cwd=project, capture_output=True, text=True, check=True)
    assert result.stdout == "wasm\n"
    assert "weftnn runs on WebAssembly" in result.stderr
    check_installed(project)


def has_plain_tensors(case):
    """Sequences, maps, optionals and packed elements are left to tests/node/."""
    graph = onnx.load(case / "model.onnx", load_external_data=False).graph
    types = {port.type.tensor_type.elem_type for port in [*graph.input, *graph.output]}
    return not types & {onnx.TensorProto.UNDEFINED, onnx.TensorProto.INT4, onnx.TensorProto.UINT4}


def encode(x):
    data = x.ravel().tolist() if x.dtype == object else base64.b64encode(x.tobytes()).decode()
    return {"shape": x.shape, "data": data}


def matches(found, expected, atol):
    if tuple(found["shape"]) != expected.shape:
        return False
    if expected.dtype.kind in "Obiu":
        return found["data"] == encode(expected)["data"]
    values = np.frombuffer(base64.b64decode(found["data"]), expected.dtype).astype(float)
    return np.allclose(values, expected.ravel().astype(float), 1e-3, atol, equal_nan=True)


def find_failures(cases, file, atol):
    jobs = []
    for case in cases:
        inputs = map(encode, read_tensors(case / "test_data_set_0", "input"))
        jobs.append({"path": str(case / "model.onnx"), "inputs": list(inputs)})
    file.write_text(json.dumps(jobs))
    run("node", ROOT / "tests/web/run_cases.mjs", file)
    failures = {}
    for case, found in zip(cases, json.loads(file.read_text()), strict=True):
        expected = read_tensors(case / "test_data_set_0", "output")
        if isinstance(found, str):
            failures[case.name] = found
        elif not all(matches(*pair, atol) for pair in zip(found, expected, strict=True)):
            failures[case.name] = "elements differ"
    return failures


def test_onnx_node_suite(node_cases, tmp_path, monkeypatch):
    monkeypatch.setenv("WEFT_ENGINE", "wasm")
    cases = [
        case
        for case in sorted(node_cases.glob("test_*"))
        if not (expected_message(case.name) or COARSE.fullmatch(case.name))
        and has_plain_tensors(case)
    ]
    assert len(cases) > 1900
    assert find_failures(cases, tmp_path / "cases.json", 1e-7) == {}
