"""Other people's programs on the Python package: ONNX Runtime's clients, and Ray Data."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from model_sources import MINILM, hub_file

pytestmark = [pytest.mark.unsanitized, pytest.mark.full]

CLIENTS = "magika==1.0.3", "piper-tts==1.8.0", "fastembed==0.10.0"
LINES = [f"{'Warp and weft. ' * (k % 5)}Row {k} of the cloth." for k in range(70)]
READ_PARQUET = """
import json, sys, pyarrow.parquet
print(json.dumps(pyarrow.parquet.read_table(sys.argv[1]).to_pydict()))
"""


@pytest.fixture(scope="module")
def python_with(cache, binding_environment):
    """Gives a function that runs Python with some packages, which are installed on first use."""

    def prepare(*packages, python=sys.executable, flags=()):
        folder = cache / "packages" / sys.implementation.cache_tag / "+".join(packages)
        if not folder.exists():
            partial = folder.with_name("partial")
            shutil.rmtree(partial, ignore_errors=True)
            install = "install", "--quiet", *flags, "--target", partial, *packages
            subprocess.run([sys.executable, "-m", "pip", *install], check=True)
            partial.rename(folder)
        path = f"{binding_environment['PYTHONPATH']}:{folder}"
        environment = binding_environment | {"PYTHONPATH": path}
        environment.pop("RAY_ADDRESS", None)
        return lambda *arguments: subprocess.check_output([python, *arguments], env=environment)

    return prepare


@pytest.fixture(scope="module")
def compare(root, tmp_path_factory):
    """Gives a function that checks a client's results on both engines, and returns them."""

    def run(python, client, *paths, tolerance=1e-4):
        folder, results = tmp_path_factory.mktemp(client), []
        for engine in "weftnn", "onnxruntime":
            output = folder / f"{engine}.npz"
            python(root / "tests/python/clients/run_client.py", engine, client, output, *paths)
            results.append(dict(np.load(output)))
        found, expected = results
        for name, x in expected.items():
            if x.dtype.kind == "f":
                np.testing.assert_allclose(found[name], x, rtol=0, atol=tolerance, strict=True)
            else:
                np.testing.assert_array_equal(found[name], x, strict=True)
        return found

    return run


@pytest.fixture(scope="module")
def minilm(tmp_path_factory):
    folder = tmp_path_factory.mktemp("minilm")
    for name in "onnx/model.onnx", "tokenizer.json", "tokenizer_config.json", "config.json":
        shutil.copy(hub_file(MINILM, name), folder)
    (folder / "corpus.txt").write_text("\n".join(LINES))
    return folder


@pytest.fixture(scope="module")
def embeddings(python_with, compare, minilm):
    return compare(python_with(*CLIENTS), "fastembed", minilm, minilm / "corpus.txt")["embeddings"]


@pytest.fixture(scope="module")
def speech(python_with, compare):
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    path, _ = (hub_file("rhasspy/piper-voices", name) for name in (voice, f"{voice}.json"))
    return compare(python_with(*CLIENTS), "piper", path, tolerance=1e-3)["audio"]


def test_magika(python_with, compare, root):
    paths = [root / name for name in ("cli/main.c", "bench/compare.py", "docs/cli.md")]
    labels = compare(python_with(*CLIENTS), "magika", *paths)["labels"]
    assert labels.tolist() == ["c", "python", "markdown"]


def test_piper(speech):
    assert speech.size > 22050 and speech.std() > 0.01


def test_silero(python_with, compare, speech, tmp_path):
    resampled = np.interp(np.arange(0, speech.size, 22050 / 16000), np.arange(speech.size), speech)
    np.save(tmp_path / "speech.npy", np.pad(resampled, 16000).astype(np.float32))
    with_torch = os.environ.get("WEFT_TORCH_PYTHON", sys.executable)
    python = python_with("silero-vad==6.3", python=with_torch, flags=["--no-deps"])
    assert 14000 < compare(python, "silero", tmp_path / "speech.npy")["spans"][0, 0] < 20000


def test_fastembed(embeddings):
    assert embeddings.shape == (len(LINES), 384)


def test_the_ray_example(python_with, root, minilm, embeddings, tmp_path):
    python = python_with("ray[data]==2.61.0")
    paths = [minilm / name for name in ("model.onnx", "tokenizer.json", "corpus.txt")]
    python(root / "examples/embed_with_ray.py", *paths, tmp_path / "out")
    table = json.loads(python("-c", READ_PARQUET, tmp_path / "out"))
    assert sorted(table["text"]) == sorted(LINES)
    expected = embeddings[[LINES.index(text) for text in table["text"]]]
    np.testing.assert_allclose(table["embedding"], expected, atol=1e-4)
