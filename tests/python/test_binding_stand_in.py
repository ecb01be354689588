"""The distribution named onnxruntime, installed by pip, under ONNX Runtime's own clients."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from folders import BUILD, CACHE, ROOT
from model_sources import export_genai

pytestmark = [pytest.mark.clients, pytest.mark.unsanitized]

STAND_IN, SCRIPTS = ROOT / "bindings/onnxruntime/python", ROOT / "tests/python/clients"
CLIENTS = ROOT / f"{os.environ.get('VENV', '.venv')}-clients"
MODELS = CACHE / "clients"
PINS = (SCRIPTS / "requirements.txt").read_text().split()
USER = """
import sys, numpy
from importlib import import_module, metadata
for name in sys.argv[2:]:
    package = import_module(name)
    assert package.__version__ == metadata.version(name) and package.__file__.startswith(sys.prefix)
    assert package.get_build_info().startswith("weftnn")
    feed = {"picture": numpy.ones((1, 1, 16, 16), "f4")}
    assert abs(package.InferenceSession(sys.argv[1]).run(None, feed)[0].sum() - 1) < 1e-5
    print(package.__version__)
"""


def run(*command, **environment):
    environment = os.environ | {"HF_HUB_CACHE": str(CACHE / "hub"), "PYTHONPATH": ""} | environment
    result = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def pip(python, *arguments):
    return run(sys.executable, "-m", "pip", "--python", python, *arguments)


def fresh_environment(folder):
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    return folder / "bin/python"


def pinned(name):
    return next(pin for pin in PINS if pin.startswith(f"{name}=="))


def versions(python, *packages):
    """Runs a model on each of the packages."""
    return run(python, "-c", USER, ROOT / "examples/digits/model.onnx", *packages).split()


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    """The stand-in's and weftnn's, over the engine that is already built."""
    folder = tmp_path_factory.mktemp("wheels")
    run("cmake", "--install", BUILD, "--prefix", folder / "engine")
    settings = f"source-dir={ROOT}/bindings/python", f"define.CMAKE_PREFIX_PATH={folder}/engine"
    flags = [f"--config-settings=cmake.{setting}" for setting in settings]
    for project in STAND_IN, ROOT:
        pip(
            sys.executable,
            "wheel",
            "--no-deps",
            "--no-build-isolation",
            *flags,
            "-w",
            folder,
            project,
        )
    return sorted(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def compare(tmp_path_factory):
    """Gives a function that checks a client's results on both engines, and returns them."""
    oracle = tmp_path_factory.mktemp("oracle")
    (oracle / "onnxruntime").symlink_to(onnxruntime.__path__[0])

    def check(python, client, tolerance=1e-4):
        folder, results = tmp_path_factory.mktemp(client), []
        for name, path in ("found", ""), ("expected", str(oracle)):
            output = folder / f"{name}.npz"
            run(python, SCRIPTS / "stand_in_clients.py", client, MODELS, output, PYTHONPATH=path)
            results.append(dict(np.load(output)))
        found, expected = results
        assert any("pybind11" in name for name in expected.pop("libraries"))
        assert expected.pop("runs") == 0
        if client == "genai":
            assert found.pop("libraries").tolist() == ["libonnxruntime.so.1"]
        else:
            assert found.pop("libraries").size == 0 and found["runs"] > 0
        for name, x in expected.items():
            if x.dtype.kind == "f":
                limit = tolerance * np.abs(x).max()
                np.testing.assert_allclose(found[name], x, 0, limit, err_msg=name, strict=True)
            else:
                np.testing.assert_array_equal(found[name], x, name, strict=True)
        return found

    return check


@pytest.mark.sample
def test_pip_keeps_it_for_a_client_and_beside_weftnn(wheels, compare, tmp_path):
    python = fresh_environment(tmp_path)
    pip(python, "install", "--no-compile", pinned("numpy"), *wheels)
    pip(python, "install", "--no-compile", pinned("faster-whisper"))
    pip(python, "check")
    assert versions(python, "onnxruntime", "weftnn")[0] == "1.32.0+weftnn"
    pip(python, "uninstall", "--yes", "weftnn")
    assert np.ptp(compare(python, "faster_whisper_vowel")["probabilities"]) > 0.1
    pip(python, "install", wheels[1])
    pip(python, "uninstall", "--yes", "onnxruntime")
    assert versions(python, "weftnn")
    assert not list(tmp_path.glob("lib/*/site-packages/onnxruntime*"))


def test_it_replaces_the_real_one(wheels, tmp_path):
    python = fresh_environment(tmp_path)
    pip(python, "install", "--no-compile", pinned("onnxruntime"))
    pip(python, "install", wheels[0])
    assert versions(python, "onnxruntime") == ["1.32.0+weftnn"]
    libraries = tmp_path.glob("lib/*/site-packages/onnxruntime/capi/*.so*")
    assert [path.name for path in libraries] == ["libonnxruntime.so.1"]


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """A fresh environment with the stand-in, built from source. Then it gains the clients."""
    folder = tmp_path_factory.mktemp("environment")
    python = fresh_environment(folder)
    pip(python, "install", pinned("numpy"), STAND_IN)
    assert pip(python, "list", "--format=freeze").split() == [
        pinned("numpy"),
        "onnxruntime==1.32.0+weftnn",
    ]
    assert versions(python, "onnxruntime")
    [packages], [clients] = (place.glob("lib/*/site-packages") for place in (folder, CLIENTS))
    for path in clients.iterdir():
        if path.name.partition("-")[0] != "onnxruntime" and not (packages / path.name).exists():
            (packages / path.name).symlink_to(path)
    return python


def export(*names):
    for name in names:
        if not (MODELS / name).exists():
            partial = Path(f"{MODELS / name}.partial")
            shutil.rmtree(partial, ignore_errors=True)
            if name == "genai":  # Its builder needs a newer transformers than Optimum allows.
                export_genai(partial, "llama", "gemma2", "lfm2", "qwen3_5")
            else:
                run(CLIENTS / "bin/python", SCRIPTS / "export_models.py", name, partial)
            partial.rename(MODELS / name)


def test_pip_check(python):
    assert "No broken requirements" in pip(python, "check")


def test_sentence_transformers(python, compare):
    assert compare(python, "sentence_transformers")["embeddings"].shape == (2, 384)


@pytest.mark.parametrize(
    ("client", "model"), [("features", "minilm"), ("causal", "gpt2"), ("t5", "t5")]
)
def test_optimum(python, compare, client, model):
    export(model)
    assert any("bound=True" in name for name in compare(python, f"optimum_{client}"))


def test_optimum_whisper(python, compare):
    export("whisper", "speech")
    results = compare(python, "optimum_whisper")
    texts = [str(text) for name, text in results.items() if name.endswith("text")]
    assert len(texts) == 4 and all("weather is very cold" in text for text in texts)


@pytest.mark.parametrize("client", ["faster_whisper_speech", "in_a_spawned_worker"])
def test_voice_activity(python, compare, client):
    export("speech")
    assert 8000 < compare(python, client)["spans"][0, 0] < 20000


def test_a_torch_onnx_program(python, compare):
    assert compare(python, "torch_onnx")["scores"].shape == (3, 5)


def test_genai(python, compare):
    export("genai")
    texts = [text for name, text in compare(python, "genai").items() if name != "runs"]
    assert all(text.shape[1] == 30 and len(set(text[0])) > 5 for text in texts)
