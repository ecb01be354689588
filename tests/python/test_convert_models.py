"""Whole models from ONNX to .webnn and back, judged by their stored outputs."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
import strict_models
from cases import FLOAT_TOLERANCE, QUANTISED_TOLERANCE, read_tensors
from conversion import convert, describe_ports
from model_sources import MINILM, hub_file
from runtime_oracle import open_session

CNNS = ("mobilenet_v2", "resnet50", "efficientnet_b0", "mobilenet_v2_qdq", "resnet50_qdq")
STRICT_MODELS = (*CNNS, "minilm", "minilm_int8")
MODELS = (*STRICT_MODELS, "vit_b_16", "whisper_tiny_encoder", "distilgpt2_decode", "lstm", "mlp")


def with_data_of(case, folder):
    folder.mkdir()
    for data in case.glob("test_data_set_*"):
        (folder / data.name).symlink_to(data)
    return folder


def right_in_runtime(folder, rtol, atol):
    session = open_session(folder / "model.onnx")
    names = [port.name for port in session.get_inputs()]
    for data in folder.glob("test_data_set_*"):
        found = session.run(None, dict(zip(names, read_tensors(data, "input"), strict=True)))
        for x, y in zip(found, read_tensors(data, "output"), strict=True):
            if x.shape != y.shape or not np.allclose(x, y, rtol, atol, equal_nan=True):
                return False
    return True


def was_right_in_runtime(case, rtol, atol):
    try:
        return right_in_runtime(case, rtol, atol)
    except Exception:
        return False


def check_round_trip(weftnn, case, scratch, rtol, atol, *flags):
    back = with_data_of(case, scratch / "back")
    weftnn("convert", case / "model.onnx", scratch / "first.webnn", *flags)
    weftnn("convert", scratch / "first.webnn", scratch / "second.webnn")
    for first in scratch.glob("first.*"):
        assert first.read_bytes() == first.with_stem("second").read_bytes(), first.name
    weftnn("convert", scratch / "first.webnn", back / "model.onnx")
    onnx.checker.check_model(back / "model.onnx", full_check=True)
    models = [onnx.load(folder / "model.onnx", load_external_data=False) for folder in (case, back)]
    assert describe_ports(models[0]) == describe_ports(models[1])
    result = weftnn("check", back, "--rtol", rtol, "--atol", atol, status=None)
    assert result.returncode == 0, result.stdout
    assert right_in_runtime(back, rtol, atol) or not was_right_in_runtime(case, rtol, atol)
    shutil.rmtree(scratch)


@pytest.mark.parametrize("flags", [(), ("--optimize",)])
def test_onnx_cases(weftnn, test_data, tmp_path, flags):
    cases = sorted(path.parent for path in (test_data / "onnx-cases").glob("*/model.onnx"))
    assert cases
    for case in cases:
        print(case.name)
        is_half = read_tensors(case / "test_data_set_0", "output")[0].dtype == np.float16
        (tmp_path / case.name).mkdir()
        tolerance = (2e-3, 2e-3) if is_half else (1e-3, 1e-5)
        check_round_trip(weftnn, case, tmp_path / case.name, *tolerance, *flags)


def benchmark_model(cache, name):
    """Its folder, and the absolute tolerance of its outputs."""
    case = cache / "models" / name
    if not case.is_dir():
        pytest.skip("`make models` has not exported the benchmark's models")
    largest = max(np.abs(y).max() for y in read_tensors(case / "test_data_set_0", "output"))
    quantised = name.endswith(("int8", "qdq"))
    return case, largest * (QUANTISED_TOLERANCE if quantised else FLOAT_TOLERANCE)


def fixed_dimensions(case):
    inputs = onnx.load(case / "model.onnx").graph.input
    arrays = read_tensors(case / "test_data_set_0", "input")
    return {
        f"{dimension.dim_param}={size}"
        for port, array in zip(inputs, arrays, strict=True)
        for dimension, size in zip(port.type.tensor_type.shape.dim, array.shape, strict=True)
        if dimension.dim_param
    }


@pytest.mark.full
@pytest.mark.parametrize("name", MODELS)
def test_benchmark_models(weftnn, cache, tmp_path, name):
    case, atol = benchmark_model(cache, name)
    check_round_trip(weftnn, case, tmp_path, 0, atol)


@pytest.mark.full
@pytest.mark.parametrize("name", STRICT_MODELS)
def test_benchmark_models_are_within_webnn(weftnn, cache, tmp_path, name):
    case, atol = benchmark_model(cache, name)
    flags = [word for size in fixed_dimensions(case) for word in ("--dim", size)]
    check_round_trip(weftnn, case, tmp_path, 0, atol, "--strict", *flags)


@pytest.mark.full
@pytest.mark.parametrize("name", strict_models.NAMES)
def test_long_forms_give_the_models_results(weftnn, cache, tmp_path, name):
    case, flags = strict_models.strict_model(cache, tmp_path, name)
    largest = max(np.abs(y).max() for y in read_tensors(case / "test_data_set_0", "output"))
    (tmp_path / "out").mkdir()
    atol = largest * FLOAT_TOLERANCE
    check_round_trip(weftnn, case, tmp_path / "out", 0, atol, "--strict", *flags)


def passing_cases(weftnn, folders):
    lines = weftnn("check", *folders, "--atol", 1e-6, status=None).stdout.splitlines()
    return {Path(line.split()[1]).name for line in lines if line.startswith("ok ")}


def convert_node_test(case, folder, through_text):
    source = case / "model.onnx"
    if through_text:
        convert(source, source := folder / "first.webnn")
        convert(source, folder / "second.webnn")
        assert source.read_bytes() == (folder / "second.webnn").read_bytes(), "the text changed"
    convert(source, folder / "model.onnx")
    onnx.checker.check_model(folder / "model.onnx", full_check=True)


# What docs/formats.md says the WebNN forms do not take.
REFUSALS = (
    "a rank or an axis depends on data",
    "is a sequence, a map or an optional, but only",
    "is a tensor of strings, but only",
)


@pytest.mark.unsanitized
@pytest.mark.parametrize("through_text", [False, True])
@pytest.mark.parametrize("step", [9, pytest.param(1, marks=pytest.mark.full)])
def test_node_tests_keep_their_results(weftnn, node_cases, tmp_path, step, through_text):
    """ONNX's own tests reach every extension, and so every rule that takes one apart."""
    cases = sorted(node_cases.iterdir())[::step]
    cases = [case for case in cases if "bernoulli" not in case.name]  # It can pass by chance.
    passing, converted, faults = passing_cases(weftnn, cases), [], []
    for case in (case for case in cases if case.name in passing):
        try:
            convert_node_test(case, with_data_of(case, tmp_path / case.name), through_text)
            converted.append(tmp_path / case.name)
        except Exception as error:
            if not (through_text and any(refusal in str(error) for refusal in REFUSALS)):
                faults.append(f"{case.name}: {str(error)[:200]}")
    print(f"{len(converted)} of {len(passing)} converted")
    still_passing = passing_cases(weftnn, converted)
    faults += [f"{case.name}: differs" for case in converted if case.name not in still_passing]
    assert converted and not faults, "\n".join(faults)


@pytest.fixture(scope="module")
def upstream(cache):
    """The webnn-graph command, built from crates.io. Later releases need Rust 1.97."""
    if not shutil.which("cargo"):
        pytest.skip("building webnn-graph needs cargo")
    command = cache / "webnn-graph" / "bin" / "webnn-graph"
    if not command.exists():
        subprocess.run(
            ["cargo", "install", "webnn-graph@0.3.0", "--root", command.parents[1]], check=True
        )
    return lambda *arguments: subprocess.run([command, *arguments], check=True, capture_output=True)


@pytest.mark.full
def test_upstream_validates_our_files(weftnn, upstream, cache, test_data, tmp_path):
    cases = [benchmark_model(cache, name)[0] for name in ("mobilenet_v2_qdq", "minilm", "lstm")]
    for case in (*cases, *(path.parent for path in (test_data / "onnx-cases").glob("*/*.onnx"))):
        for extension in (".webnn", ".json"):
            graph = tmp_path / f"{case.name}{extension}"
            weftnn("convert", case / "model.onnx", graph, "--raw-weights")
            manifest = graph.with_suffix(".manifest.json")
            upstream("validate", graph, *(["--weights-manifest", manifest] * manifest.exists()))


def check_upstream_conversion(weftnn, upstream, model, feed, sizes, folder):
    flags = [word for size in sizes for word in ("--override-dim", size)]
    upstream("convert-onnx", "--input", model, "--output", folder / "model.webnn",
             "--weights", folder / "model.weights", "--manifest", folder / "model.manifest.json",
             "--optimize", *flags)  # fmt: skip
    for name, x in feed.items():
        np.save(folder / f"{name}.npy", x)
    inputs = [word for name in feed for word in ("-i", f"{name}={folder / name}.npy")]
    weftnn("run", folder / "model.webnn", *inputs, "-o", folder)
    [expected] = open_session(model).run(None, feed)
    atol = 2e-4 * abs(expected).max()
    np.testing.assert_allclose(np.load(folder / "output_0.npy"), expected, rtol=0, atol=atol)


# That release cannot convert Conv or And, which rules out the other benchmark models.
@pytest.mark.full
def test_we_run_upstreams_mlp(weftnn, upstream, cache, tmp_path):
    case, _ = benchmark_model(cache, "mlp")
    [x] = read_tensors(case / "test_data_set_0", "input")
    model = case / "model.onnx"
    check_upstream_conversion(weftnn, upstream, model, {"input": x}, ["batch=1"], tmp_path)


@pytest.mark.full
def test_we_run_upstreams_minilm(weftnn, upstream, tmp_path):
    model = hub_file(MINILM, "onnx/model.onnx")
    ids = np.random.default_rng(0).integers(1000, 9000, (1, 16))
    mask = np.int64([[1] * 12 + [0] * 4])
    feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
    sizes = ["batch_size=1", "sequence_length=16"]
    check_upstream_conversion(weftnn, upstream, model, feed, sizes, tmp_path)
