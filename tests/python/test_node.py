"""The Node package: its node:test suites, real models, a real client, and installation."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from cases import read_tensors
from node_models import write_models
from runtime_oracle import open_session
from test_convert_models import benchmark_model

pytestmark = pytest.mark.unsanitized

ROOT = Path(__file__).resolve().parents[2]
TESTS = ROOT / "tests/node"
EXAMPLES = {"run_model.mjs": "1\n", "build_network.mjs": "[ 0, 4, 0, 8 ]\n"}
SUITES = ["idl", "timeline", "model", "values", "limits", "onnxruntime", "stand_in"]
CLIENT = "onnxruntime-web@1.31.1"


def run(*command, cwd=ROOT):
    result = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-8000:] + result.stderr[-8000:]
    return result.stdout


def npm_install(folder, *arguments):
    folder.mkdir(exist_ok=True)
    (folder / "package.json").write_text("{}")
    run("npm", "install", "--no-audit", "--no-fund", "--prefer-offline", *arguments, cwd=folder)


@pytest.mark.parametrize("suite", SUITES)
def test_suite(suite, tmp_path, monkeypatch):
    write_models(tmp_path)
    monkeypatch.setenv("WEFT_NODE_MODELS", str(tmp_path))
    run("node", "--test", TESTS / f"{suite}.test.mjs")


@pytest.mark.full
def test_memory_is_flat():
    run("node", "--max-semi-space-size=1", "--test", TESTS / "memory.test.mjs")


@pytest.mark.usefixtures("test_data")
def test_web_platform_tests():
    run("node", "--test", TESTS / "wpt.test.mjs")


@pytest.mark.parametrize("name", EXAMPLES)
def test_example(name):
    assert run("node", ROOT / "examples" / name) == EXAMPLES[name]


def run_case(way, model, case, scratch, *rest):
    """Runs `model` on the stored inputs of `case`, and checks it against the stored outputs."""
    graph = onnx.load(case / "model.onnx").graph
    data = case / "test_data_set_0"
    inputs, dims = {}, {}
    for port, x in zip(graph.input, read_tensors(data, "input"), strict=True):
        inputs[port.name] = {"dataType": x.dtype.name, "shape": x.shape, "data": x.ravel().tolist()}
        axes = zip(port.type.tensor_type.shape.dim, x.shape, strict=True)
        dims |= {axis.dim_param: size for axis, size in axes if axis.dim_param}
    feeds = scratch / "inputs.json"
    feeds.write_text(json.dumps({"inputs": inputs, "dims": dims}))
    report = json.loads(run("node", TESTS / "run_case.mjs", way, model, feeds, *rest))
    for port, y in zip(graph.output, read_tensors(data, "output"), strict=True):
        np.testing.assert_allclose(report["outputs"][port.name], y.ravel(), rtol=1e-3, atol=1e-4)
    return report


@pytest.fixture(params=["digits", pytest.param("mobilenet_v2", marks=pytest.mark.full)])
def classifier(request, cache, tmp_path):
    if request.param != "digits":
        return benchmark_model(cache, request.param)[0]
    data = tmp_path / "digits/test_data_set_0"
    data.mkdir(parents=True)
    model = shutil.copy(ROOT / "examples/digits/model.onnx", data.parent)
    picture = np.random.default_rng(0).random((2, 1, 16, 16), np.float32)
    onnx.save_tensor(onnx.numpy_helper.from_array(picture), data / "input_0.pb")
    (expected,) = open_session(model).run(None, {"picture": picture})
    onnx.save_tensor(onnx.numpy_helper.from_array(expected), data / "output_0.pb")
    return data.parent


@pytest.mark.parametrize(("way", "name"), [("model", "net.webnn"), ("module", "net.mjs")])
def test_converted_model(weftnn, classifier, tmp_path, way, name):
    weftnn("convert", classifier / "model.onnx", tmp_path / name)
    run_case(way, tmp_path / name, classifier, tmp_path)


@pytest.mark.full
@pytest.mark.parametrize("name", ["mobilenet_v2", "minilm"])
def test_onnxruntime_web(cache, tmp_path, name):
    client, case = cache / "onnxruntime-web", benchmark_model(cache, name)[0]
    npm_install(client, "--ignore-scripts", CLIENT)
    report = run_case("onnxruntime-web", case / "model.onnx", case, tmp_path, client)
    assert report["dispatches"] == 1
    for values in report["withoutDispatch"].values():
        assert not any(values)


def pack(folder):
    (packed,) = json.loads(run("npm", "pack", "--json", "--pack-destination", folder))
    return folder / packed["filename"]


def check_installed(project):
    examples = shutil.copytree(ROOT / "examples", project / "examples")
    for name, expected in EXAMPLES.items():
        assert run("node", examples / name, cwd=project) == expected
    script = "require('weftnn/global'), navigator.ml === require('weftnn').ml"
    assert run("node", "--print", script, cwd=project) == "true\n"


def test_tarball_configures_and_runs(build, tmp_path):
    """All of an installation but compiling, for which the addon of this build stands in."""
    modules = tmp_path / "project/node_modules"
    modules.mkdir(parents=True)
    run("tar", "-xzf", pack(tmp_path), cwd=tmp_path)
    package = (tmp_path / "package").rename(modules / "weftnn")
    assert not list(package.rglob("*.node"))
    headers = ROOT / "node_modules/node-api-headers/include"
    without = ("-DWEFT_BUILD_COMMAND=OFF", "-DWEFT_BUILD_PYTHON=OFF")
    run("cmake", "-B", "build", *without, f"-DNODE_API_DIR={headers}", cwd=package)
    assert (package / "build/CMakeFiles/node_addon.dir").is_dir()
    shutil.copy(build / "weftnn.node", package / "build")
    check_installed(modules.parent)


@pytest.mark.full
@pytest.mark.parametrize("source", ["tarball", "git"])
def test_install(tmp_path, source):
    package = pack(tmp_path) if source == "tarball" else f"git+{ROOT.as_uri()}"
    npm_install(tmp_path / "project", package)
    check_installed(tmp_path / "project")
