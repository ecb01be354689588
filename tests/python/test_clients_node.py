"""Transformers.js and onnxruntime-node, unchanged, on weftnn and on ONNX Runtime."""

import functools
import json
import os
import re
import shutil
import struct
from pathlib import Path

import numpy as np
import onnx
import pytest
from grouped_decoder import Llama, grouped_decoder
from model_sources import MINILM, hub_file
from node_models import write_models
from test_node import ROOT, TESTS, npm_install, pack, run

pytestmark = [pytest.mark.clients, pytest.mark.unsanitized]

CLIENT = "@huggingface/transformers@4.3.2"  # which pins onnxruntime-node 1.30.0
DECODER = "HuggingFaceTB/SmolLM2-135M-Instruct"
DESCRIPTIONS = ("config.json", "tokenizer.json", "tokenizer_config.json")


@pytest.fixture(scope="module")
def original(cache):
    """A project that has Transformers.js, on ONNX Runtime."""
    npm_install(cache / "transformers-js", "--ignore-scripts", CLIENT)
    return cache / "transformers-js"


@pytest.fixture(scope="module")
def switched(original, build, tmp_path_factory):
    """Gives a copy of that project, after the lines of the docs. They compile nothing here: the
    addon of this build stands in, and test_node.py tests the install script."""
    page = (ROOT / "docs/switching.md").read_text()
    (lines,) = re.findall(r"```sh\n(npm pkg set .*?)```", page, re.DOTALL)

    @functools.cache
    def switch(source):
        folder = tmp_path_factory.mktemp(source)
        project = folder / "project"
        # The two large files of each platform would only be deleted again.
        skip = shutil.ignore_patterns("napi-v6", "*.wasm")
        shutil.copytree(original, project, symlinks=True, ignore=skip)
        weftnn = pack(folder) if source == "tarball" else ROOT
        flags = [f"npm_config_{x}" for x in ("ignore_scripts=1", "prefer_offline=1", "audit=false")]
        script = lines.replace("PATH_TO_WEFTNN", str(weftnn))
        run("env", *flags, "sh", "-ec", script, cwd=project)
        if source == "tarball":
            (project / "node_modules/onnxruntime-node/build").mkdir()
            shutil.copy(build / "weftnn.node", project / "node_modules/onnxruntime-node/build")
        return project

    return switch


def copy_from_hub(models, repository, *names):
    for name in names:
        (models / repository / name).parent.mkdir(parents=True, exist_ok=True)
        if not (models / repository / name).exists():
            os.link(Path(hub_file(repository, name)).resolve(), models / repository / name)


@pytest.fixture(scope="module")
def models(cache):
    folder = cache / "transformers-js-models"
    copy_from_hub(folder, MINILM, *DESCRIPTIONS, "onnx/model.onnx", "onnx/model_quantized.onnx")
    return folder


def read_bfloat16(path):
    """The tensors of a SafeTensors file, as float32. NumPy has no bfloat16."""
    content = Path(path).read_bytes()
    (length,) = struct.unpack_from("<Q", content)
    bits = np.frombuffer(content, "<u2", offset=8 + length)
    header = json.loads(content[8 : 8 + length])
    header.pop("__metadata__", None)
    for name, entry in header.items():
        start, end = (offset // 2 for offset in entry["data_offsets"])
        yield name, (bits[start:end].astype("u4") << 16).view("f").reshape(entry["shape"])


@pytest.fixture(scope="module")
def decoder(models):
    """A real chat model, with its weights in a second file as Transformers.js's large ones have."""
    copy_from_hub(models, DECODER, *DESCRIPTIONS, "generation_config.json")
    path = models / DECODER / "onnx/model.onnx"
    if not path.exists():
        config = json.loads((models / DECODER / "config.json").read_text())
        weights = dict(read_bfloat16(hub_file(DECODER, "model.safetensors")))
        weights["lm_head.weight"] = weights["model.embed_tokens.weight"]
        sizes = [
            config[f"num_{x}"] for x in ("hidden_layers", "attention_heads", "key_value_heads")
        ]
        depth = config["hidden_size"] // config["num_attention_heads"]
        model = grouped_decoder(Llama(weights, *sizes, depth, config["rope_theta"]))
        for port in *model.graph.input, *model.graph.output:
            port.type.tensor_type.shape.dim[0].dim_param = "batch_size"  # the name that it sizes by
        shutil.rmtree(path.parent, ignore_errors=True)
        path.parent.mkdir()
        onnx.save(model, path, save_as_external_data=True, location="model.onnx_data")
    return DECODER


def run_in(project, script, *arguments, environment=()):
    """Runs a copy of a script, which then finds the project's packages."""
    return run("env", *environment, "node", shutil.copy(TESTS / script, project), *arguments)


@functools.cache
def use(project, *arguments, environment=()):
    return json.loads(run_in(project, "transformers_use.mjs", *arguments, environment=environment))


def on_both(original, project, way, *task):
    """A task's result on weftnn and on ONNX Runtime, once it is sure that each did its own."""
    ours, theirs = use(project, way, *task), use(original, "import", *task)
    assert [Path(x).name for x in ours["engines"]] == ["weftnn.node"]
    assert ours["weftnn"]
    assert [Path(x).name for x in theirs["engines"]] == ["libonnxruntime.so.1"]
    assert "weftnn" not in theirs
    return ours["result"], theirs["result"]


@pytest.mark.parametrize(
    ("source", "way", "dtype"),
    [
        pytest.param("tarball", "import", "fp32", marks=pytest.mark.sample),
        ("tarball", "require", "q8"),
        ("checkout", "require", "fp32"),
        ("checkout", "import", "q8"),
    ],
)
def test_feature_extraction(original, switched, models, source, way, dtype):
    task = "feature-extraction", models, MINILM, dtype
    found, expected = on_both(original, switched(source), way, *task)
    assert np.shape(found) == (3, 384)
    # One 8-bit value that rounds the other way spreads; see docs/quantization.md.
    tolerance = 0.03 * np.abs(expected).max() if dtype == "q8" else 1e-5
    np.testing.assert_allclose(found, expected, atol=tolerance, rtol=0)


def test_built_in_operators(original, switched):
    results = on_both(original, switched("tarball"), "import", "operators")
    for found, expected in zip(*results, strict=True):
        np.testing.assert_allclose(found, expected, atol=2e-5, rtol=0)


@pytest.mark.parametrize("way", ["import", "require"])
def test_text_generation(original, switched, models, decoder, way):
    task = "text-generation", models, decoder, "fp32"
    found, expected = on_both(original, switched("tarball"), way, *task)
    assert found == expected
    assert "Paris" in found


@pytest.fixture
def small_models(tmp_path):
    write_models(tmp_path)
    return f"WEFT_NODE_MODELS={tmp_path}"


def test_common_tensors(switched, small_models):
    run_in(switched("tarball"), "common_tensors.mjs", environment=[small_models])


@pytest.mark.parametrize("engine", ["onnxruntime", "weftnn"])
def test_onnxruntime_node(original, build, small_models, engine):
    """The suite that weftnn/onnxruntime passes. On ONNX Runtime, it tests the suite itself."""
    package = f"WEFT_ORT_PACKAGE={original}/node_modules/onnxruntime-node"
    library = [f"LD_LIBRARY_PATH={build}/onnxruntime"] if engine == "weftnn" else []
    environment = [small_models, package, f"WEFT_EXPECT_ENGINE={engine}", *library]
    run("env", *environment, "node", "--test", TESTS / "onnxruntime.test.mjs")


def test_transformers_on_the_c_library(original, build, models):
    task = "import", "feature-extraction", models, MINILM, "fp32"
    ours = use(original, *task, environment=(f"LD_LIBRARY_PATH={build}/onnxruntime",))
    assert [Path(x).parent for x in ours["engines"]] == [(build / "onnxruntime").resolve()]
    np.testing.assert_allclose(ours["result"], use(original, *task)["result"], atol=1e-5, rtol=0)
