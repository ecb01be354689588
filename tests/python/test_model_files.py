"""A model's files: none is lost to a conversion, read from elsewhere, leaked, or needed later."""

import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from runtime_oracle import parse

X, IDS = np.ones((2, 64), np.float32), np.int64([3, 2000])


def write_model(path, location=None, seed=0):
    """One weight is packed when the model is compiled, and the other is read by each run."""
    model = parse("""g (float[n, 64] x, int64[n] ids) => (float[n, 64] y)
        { h = Mul(x, two) a = MatMul(h, w) b = Gather(table, ids) y = Add(a, b) }""")
    rng = np.random.default_rng(seed)
    w, table = (np.float32(rng.integers(-9, 9, (rows, 64))) for rows in (64, 2048))
    for name, x in {"table": table, "w": w, "two": np.full(64, 2, np.float32)}.items():
        model.graph.initializer.append(numpy_helper.from_array(x, name))
    path.parent.mkdir(exist_ok=True, parents=True)
    onnx.save(model, path, save_as_external_data=bool(location), location=location)
    return 2 * X @ w + table[IDS]


@pytest.fixture
def answer(weftnn, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    for k, x in enumerate([X, IDS]):
        np.save(folder / f"input_{k}.npy", x)

    def run(path):
        weftnn("run", path, "--inputs", folder, "-o", folder)
        return np.load(folder / "output_0.npy").tolist()

    return run


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"shape": [1, 2048, 64, 1], "layout": None}, None),
        ({"shape": [2048 * 64]}, None),
        ({"shape": None}, None),
        ({"shape": [64, 2048]}, "its stored shape is [64, 2048], expected [2048, 64]"),
        ({"layout": "column-major"}, 'its layout is "column-major", expected "row-major"'),
    ],
)
def test_a_manifest_must_keep_the_elements_order(weftnn, answer, tmp_path, change, cause):
    expected = write_model(tmp_path / "a.onnx").tolist()
    weftnn("convert", "a.onnx", "b.webnn", "--raw-weights", cwd=tmp_path)
    path = tmp_path / "b.manifest.json"
    manifest = json.loads(path.read_text())
    manifest["tensors"]["table"] |= change
    path.write_text(json.dumps(manifest))
    if cause:
        assert cause in weftnn("run", tmp_path / "b.webnn", status=1).stderr
    else:
        assert answer(tmp_path / "b.webnn") == expected


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("location", "arguments"),
    [
        ("a.bin", ["a.mjs"]),
        ("a.safetensors", ["a.webnn"]),
        ("a.weights", ["a.json", "--raw-weights"]),
        ("b.onnx.data", ["b.onnx", "--external-data"]),
        ("b.onnx", ["b.onnx"]),
        ("a.bin", ["here/a.mjs"]),
    ],
)
@pytest.mark.parametrize("flags", [[], ["--optimize"]])
def test_converting_spares_the_sources_weights(weftnn, tmp_path, location, arguments, flags):
    write_model(tmp_path / "a.onnx", location)
    (tmp_path / "here").symlink_to(".")
    (tmp_path / arguments[0]).touch()  # An output that exists may have its weights replaced.
    before = contents(tmp_path)
    result = weftnn("convert", "a.onnx", *arguments, *flags, cwd=tmp_path, status=None)
    assert before[tmp_path / location] == (tmp_path / location).read_bytes()
    assert result.returncode == 0 or (location in result.stderr and before == contents(tmp_path))


@pytest.mark.parametrize("raw", [[], ["--raw-weights"]])
@pytest.mark.parametrize("target", [["--optimize"], ["--optimize", "--raw-weights"]])
def test_the_other_form_of_a_graph_spares_its_weights(weftnn, answer, tmp_path, raw, target):
    expected = write_model(tmp_path / "a.onnx").tolist()
    for form in ("b.webnn", "b.json"):
        weftnn("convert", "a.onnx", form, *raw, cwd=tmp_path)
    weftnn("convert", "b.webnn", "b.json", *target, cwd=tmp_path, status=None)
    assert answer(tmp_path / "b.webnn") == answer(tmp_path / "b.json") == expected


@pytest.mark.parametrize("raw", [[], ["--raw-weights"]])
def test_a_namesake_keeps_its_weights(weftnn, answer, tmp_path, raw):
    expected = write_model(tmp_path / "a.onnx").tolist()
    write_model(tmp_path / "other.onnx", seed=1)
    for form in ("b.webnn", "b.json", "b.webnn"):
        weftnn("convert", "a.onnx", form, *raw, cwd=tmp_path)
    result = weftnn("convert", "other.onnx", "b.webnn", *raw, cwd=tmp_path, status=1)
    assert "the weights of 'b.json'" in result.stderr
    assert answer(tmp_path / "b.webnn") == answer(tmp_path / "b.json") == expected


@pytest.mark.parametrize(
    ("first", "graph", "second"),
    [
        ("b.webnn --raw-weights", "b.webnn", "b.json"),
        ("model.webnn", "b.webnn", "b.json"),
        ("model.webnn --raw-weights", "b.webnn", "b.json --raw-weights"),
        ("model.webnn --raw-weights", "b.webnn", "model.json"),
        ("model.json", "b.json", "model.json"),
    ],
)
def test_no_graph_gets_other_weights(weftnn, answer, tmp_path, first, graph, second):
    """The new weights would be found before the graph's own, or replace those that it shares."""
    expected = write_model(tmp_path / "a.onnx").tolist()
    write_model(tmp_path / "other.onnx", seed=1)
    weftnn("convert", "a.onnx", *first.split(), cwd=tmp_path)
    (tmp_path / first.split()[0]).rename(tmp_path / graph)
    if (tmp_path / "model.manifest.json").exists():
        (tmp_path / "model.manifest.json").rename(tmp_path / "manifest.json")
    (tmp_path / second.split()[0]).touch()
    before = contents(tmp_path)
    result = weftnn("convert", "other.onnx", *second.split(), cwd=tmp_path, status=1)
    assert f"the weights of '{graph}'" in result.stderr and before == contents(tmp_path)
    assert answer(tmp_path / graph) == expected


def test_a_graph_with_weights_of_its_own_is_no_obstacle(weftnn, answer, tmp_path):
    expected = write_model(tmp_path / "a.onnx").tolist()
    other = write_model(tmp_path / "other.onnx", seed=1).tolist()
    (tmp_path / "config.json").write_text("{}")
    weftnn("convert", "a.onnx", "b.webnn", cwd=tmp_path)
    for source in ("a.onnx", "other.onnx"):
        weftnn("convert", source, "model.webnn", cwd=tmp_path)
    assert [answer(tmp_path / name) for name in ("b.webnn", "model.webnn")] == [expected, other]


def test_a_module_spares_the_weights_of_its_onnx_namesake(weftnn, tmp_path):
    write_model(tmp_path / "a.onnx", "a.bin")
    write_model(tmp_path / "other.onnx", seed=1)
    (tmp_path / "a.mjs").touch()
    result = weftnn("convert", "other.onnx", "a.mjs", cwd=tmp_path, status=1)
    assert "the weights of 'a.onnx'" in result.stderr


@pytest.mark.parametrize("source", ["m.onnx", "other.onnx"])
def test_replacing_a_link_spares_the_model_behind_it(weftnn, tmp_path, source):
    write_model(tmp_path / "real.onnx", "m.onnx.data")
    write_model(tmp_path / "other.onnx", seed=1)
    (tmp_path / "m.onnx").symlink_to("real.onnx")
    before = contents(tmp_path)
    flags = "--optimize", "--external-data"
    result = weftnn("convert", source, "m.onnx", *flags, cwd=tmp_path, status=1)
    assert "real.onnx" in result.stderr and before == contents(tmp_path)


@pytest.mark.parametrize("name", ["a.onnx", "a.webnn"])
def test_a_model_can_be_converted_in_place(weftnn, answer, tmp_path, name):
    expected = write_model(tmp_path / "a.onnx", "a.onnx.data").tolist()
    flags = ["--external-data"] if name == "a.onnx" else []
    weftnn("convert", "a.onnx", name, *flags, cwd=tmp_path)
    assert not weftnn("convert", name, tmp_path / name, "--optimize", *flags, cwd=tmp_path).stderr
    assert answer(tmp_path / name) == expected


@pytest.mark.parametrize(
    ("name", "flags", "left"),
    [
        ("a.onnx", [], "'a.bin'; remove that"),
        ("a.onnx", ["--external-data"], "'a.bin'; remove that"),
        ("a.onnx", ["--quantize", "float16"], "'a.bin'; remove that"),
        ("b.webnn", [], "'b.weights' and 1 more; remove them"),
    ],
)
def test_converting_in_place_names_the_files_that_it_leaves(
    weftnn, answer, tmp_path, name, flags, left
):
    expected = write_model(tmp_path / "a.onnx", "a.bin").tolist()
    assert not weftnn("convert", "a.onnx", "b.webnn", "--raw-weights", cwd=tmp_path).stderr
    before = contents(tmp_path)
    warning = weftnn("convert", name, name, *flags, cwd=tmp_path).stderr
    assert f"'{name}' no longer reads {left}" in warning
    del before[tmp_path / name]
    for path, data in before.items():
        assert path.read_bytes() == data
        path.unlink()
    assert answer(tmp_path / name) == expected


@pytest.mark.parametrize("name", ["b.html", "b.mjs", "b.dot"])
def test_a_form_that_cannot_be_loaded_is_not_measured(weftnn, tmp_path, name):
    write_model(tmp_path / "a.onnx")
    flags = "--quantize", "float16", "-i", f"x={X.tolist()}", "-i", "ids=3,4"
    error = weftnn("convert", "a.onnx", name, *flags, cwd=tmp_path, status=1).stderr
    assert f"'{name}' is written" in error and "only .onnx, .webnn and .json can be run" in error


@pytest.mark.parametrize("link", ["file", "folder", "sibling"])
def test_a_link_out_of_the_folder_is_not_read(weftnn, tmp_path, link):
    model, outside = tmp_path / "m" / "a.onnx", tmp_path / ("m2" if link == "sibling" else "other")
    (tmp_path / "m" / "data").mkdir(parents=True)
    write_model(model, "data/w.bin")
    shutil.move(model.parent / "data", outside)
    if link == "folder":
        (model.parent / "data").symlink_to(outside)
    else:
        (model.parent / "data").mkdir()
        (model.parent / "data" / "w.bin").symlink_to(outside / "w.bin")
    assert "outside the model's folder" in weftnn("validate", model, status=1).stderr
    weftnn("convert", model, tmp_path / "copy.onnx", status=1)
    assert not (tmp_path / "copy.onnx").exists()


def test_nor_is_one_to_a_graphs_weights(weftnn, tmp_path):
    write_model(tmp_path / "m" / "a.onnx")
    weftnn("convert", "a.onnx", "a.webnn", cwd=tmp_path / "m")
    (tmp_path / "m" / "a.safetensors").rename(tmp_path / "private")
    (tmp_path / "m" / "a.safetensors").symlink_to(tmp_path / "private")
    assert "outside" in weftnn("validate", tmp_path / "m" / "a.webnn", status=1).stderr


def test_the_hugging_face_cache_and_a_linked_folder_load(answer, tmp_path):
    snapshot = tmp_path / "snapshots" / "1234" / "onnx"
    expected = write_model(snapshot / "model.onnx", "model.onnx_data").tolist()
    (tmp_path / "latest").symlink_to(snapshot)
    assert answer(tmp_path / "latest" / "model.onnx") == expected
    (tmp_path / "blobs").mkdir()
    for blob, path in enumerate(list(snapshot.iterdir())):
        path.rename(tmp_path / "blobs" / str(blob))
        path.symlink_to(f"../../../blobs/{blob}")
    assert answer(snapshot / "model.onnx") == expected


FORMS = ["b.onnx --external-data", "b.webnn", "b.json --raw-weights", "b.mjs", "b.html", "b.dot"]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("model_mode", "data_mode", "mode"),
    [(0o600, 0o644, 0o600), (0o644, 0o400, 0o600), (0o640, 0o644, 0o640), (0o644, 0o444, 0o644)],
)
def test_converted_files_are_as_private(weftnn, tmp_path, form, model_mode, data_mode, mode):
    write_model(tmp_path / "in" / "a.onnx", "a.data")
    (tmp_path / "in" / "a.onnx").chmod(model_mode)
    (tmp_path / "in" / "a.data").chmod(data_mode)
    for _ in ("new", "over a public file"):
        weftnn("convert", "in/a.onnx", *form.split(), cwd=tmp_path, umask=0o022)
        assert {path.stat().st_mode & 0o777 for path in tmp_path.glob("b.*")} == {mode}
        for path in tmp_path.glob("b.*"):
            path.chmod(0o644)


@pytest.mark.parametrize("mode", [0o640, 0o644])
def test_new_files_obey_the_umask(weftnn, tmp_path, mode):
    write_model(tmp_path / "a.onnx")
    (tmp_path / "a.onnx").chmod(mode)
    weftnn("convert", "a.onnx", "b.webnn", cwd=tmp_path, umask=0o077)
    assert {path.stat().st_mode & 0o777 for path in tmp_path.glob("b.*")} == {0o600}


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file to any group")
def test_another_group_may_not_read(weftnn, tmp_path):
    write_model(tmp_path / "a.onnx")
    os.chown(tmp_path / "a.onnx", -1, os.getegid() + 1)
    (tmp_path / "a.onnx").chmod(0o640)
    weftnn("convert", "a.onnx", "b.webnn", cwd=tmp_path, umask=0o022)
    assert {path.stat().st_mode & 0o777 for path in tmp_path.glob("b.*")} == {0o600}


@pytest.mark.parametrize("given", [["-i", "ids=o/output_1.npy"], ["-i", "ids=input_1.npy"], []])
def test_a_run_does_not_remove_its_input(weftnn, tmp_path, given):
    write_model(tmp_path / "a.onnx")
    (tmp_path / "o").mkdir()
    np.save(tmp_path / "input_0.npy", X)
    np.save(tmp_path / "o" / "output_1.npy", IDS)
    (tmp_path / "input_1.npy").symlink_to("o/output_1.npy")
    before = contents(tmp_path)
    result = weftnn("run", "a.onnx", "--inputs", ".", *given, "-o", "o", cwd=tmp_path, status=1)
    assert "is an input" in result.stderr and before == contents(tmp_path)


def test_a_run_removes_an_earlier_runs_surplus_outputs(weftnn, tmp_path):
    write_model(tmp_path / "a.onnx")
    others = {"input_0.npy", "input_1.npy", "output_1.txt", "output_01.npy", "my_output_5.npy"}
    for name in others | {"output_1.npy", "output_12.npy"}:
        (tmp_path / name).touch()
    for k, x in enumerate([X, IDS]):
        np.save(tmp_path / f"input_{k}.npy", x)
    weftnn("run", "a.onnx", "--inputs", ".", "-o", ".", cwd=tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == others | {"a.onnx", "output_0.npy"}


def work_until(process, ticks):
    """Waits until the process has used so many clock ticks, and gives whether it still lives."""
    while process.poll() is None:
        if int(Path(f"/proc/{process.pid}/stat").read_text().split()[13]) >= ticks:
            return True
        time.sleep(0.01)
    return False


@pytest.mark.unsanitized
@pytest.mark.parametrize("location", [None, "a.data"])
def test_the_command_outlives_its_files(build, tmp_path, location):
    write_model(tmp_path / "a.onnx", location)
    arguments = [build / "weftnn", "bench", "a.onnx", "--runs=1000000", "--dim=n=50000"]
    with subprocess.Popen(arguments, cwd=tmp_path) as command:
        assert work_until(command, 20)
        (tmp_path / (location or "a.onnx")).write_bytes(b"")
        alive = work_until(command, 40)
        command.kill()
    assert alive
