"""The command's subcommands, and what they say about bad input."""

import gzip
import io
import json
import os
import pty
import re
import signal
import subprocess
import zipfile

import numpy as np
import pytest
import small_models as models
from onnx import helper

X = np.array([[1, 2, 3], [-1, 0, -2]], np.float32)
B = np.array([1, -1, 2, 0], np.float32)
Y = X @ models.WEIGHT + B


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    models.affine("model.onnx")
    models.save_tensors(tmp_path / "inputs", "input", [X, B])
    np.save("x.npy", X)
    np.save("b.npy", B)


def commands(weftnn):
    listed = weftnn("--help").stdout.split("Commands:")[1].split("Examples:")[0]
    return re.findall(r"^  (\w+)", listed, re.MULTILINE)


def assert_refused(result, *parts):
    assert result.returncode == 1
    assert result.stderr.count("weftnn: ") == 1
    for part in parts:
        assert part in result.stderr


@pytest.mark.parametrize(
    "given",
    [
        ["-i", "b=b.npy", "-i", "x=x.npy"],
        ["--inputs", "inputs", "--threads", 2, "--device", "CPU"],
        ["--inputs=inputs", "-i", "x=x.npy", "--reference"],
    ],
)
def test_run_writes_exactly_the_outputs(weftnn, tmp_path, given):
    (tmp_path / "inputs" / "notes.txt").write_text("ignored")
    assert weftnn("run", "model.onnx", *given, "-o", "new/out").stdout == ""
    assert sorted(os.listdir("new/out")) == ["output_0.npy", "output_1.npy"]
    np.testing.assert_allclose(np.load("new/out/output_0.npy"), Y, rtol=1e-6, strict=True)
    np.testing.assert_array_equal(np.load("new/out/output_1.npy"), Y > B, strict=True)


def test_run_prints_a_summary(weftnn):
    text = weftnn("run", "model.onnx", "--inputs", "inputs").stdout
    assert f"y: float32 [2, 4], min {Y.min():.6g}, max {Y.max():.6g}" in text
    assert "above: bool [2, 4]" in text
    assert "true true true true false" in text


@pytest.mark.parametrize("dtype", ["f2", "i8"])
def test_a_summary_covers_a_long_output(weftnn, dtype):
    x = (np.arange(2500) // 2).astype(dtype)
    np.save("long.npy", x)
    text = weftnn("run", models.identity("m.onnx", dtype, ["n"]), "-i", "long.npy").stdout
    assert "min 0, max 1249, mean 624.5\n  0 0 1 1 2 2 3 3 4 4 ..." in text


def test_an_input_with_a_default_can_be_given(weftnn):
    np.save("w.npy", -models.WEIGHT)
    weftnn("run", "model.onnx", "--inputs", "inputs", "-i", "w=w.npy", "-o", "out")
    np.testing.assert_allclose(np.load("out/output_0.npy"), B - X @ models.WEIGHT, rtol=1e-6)


def test_a_model_may_have_no_inputs(weftnn):
    node = helper.make_node("Neg", ["c"], ["y"])
    models.save("none.onnx", [node], [], [models.value("y", "f4", [4])], {"c": B})
    os.mkdir("empty")
    weftnn("run", "none.onnx", "--inputs", "empty", "-o", "out")
    np.testing.assert_array_equal(np.load("out/output_0.npy"), -B)


@pytest.mark.parametrize("name", ["a=b", "entrée 0:1", "-x"])
def test_names_and_paths_may_hold_anything(weftnn, name):
    models.identity("odd.onnx", "f4", [4], name)
    np.save("k=v é.npy", B)
    for argument in f"{name}=k=v é.npy", "k=v é.npy":
        assert "1 -1 2 0" in weftnn("run", "odd.onnx", "-i", argument).stdout


def test_names_cannot_drive_the_terminal(weftnn):
    models.identity("odd.onnx", "f4", [4], "a\x1b[2Jb")
    assert "a?[2Jb" in weftnn("inspect", "odd.onnx").stdout


@pytest.mark.parametrize(
    ("given", "parts"),
    [
        (["-i", "x=x.npy"], ["found 1 input, expected 2", "b: float32 [4]"]),
        (["-i", "x.npy"], ["2 inputs", "NAME=FILE"]),
        (["-i", "z=x.npy"], ["'z'", "x", "b"]),
        (["-i", "x=x.npy", "-i", "x=x.npy"], ["'x' is given twice"]),
        (["-i", "x=gone.npy"], ["gone.npy", "No such file"]),
        (["-i", "x=doubles.npy", "-i", "b=b.npy"], ["'x'", "float64", "float32"]),
        (["-i", "x=b.npy", "-i", "b=b.npy"], ["'x'", "[4]", "[batch, 3]"]),
        (["-i", "x=wide.npy", "-i", "b=b.npy"], ["'x'", "[2, 5]", "[batch, 3]"]),
        (["--inputs", "gone"], ["gone", "no such folder"]),
        (["--inputs", "few"], ["input_1.pb", "2 inputs", "'b'"]),
        (["--inputs", "many"], ["3 input files, expected 2"]),
        (["--inputs", "both"], ["input_1.pb", "input_1.npy", "differ"]),
        (["--inputs", "inputs", "--dim", "batch=7"], ["[2, 3]", "[7, 3]"]),
        (["--inputs", "inputs", "--dim", "size=1"], ["size", "batch"]),
        (["--inputs", "inputs", "--device", "abacus"], ["abacus"]),
        (["--inputs", "inputs", "--device", "cuda:99"], ["cuda"]),
        (["--inputs", "inputs", "-o", "x.npy"], ["cannot make the folder 'x.npy'"]),
        (["--inputs", "inputs", "--max-memory", "1K"], ["memory"]),
    ],
)
def test_bad_inputs(weftnn, tmp_path, given, parts):
    np.save("doubles.npy", X.astype(np.float64))
    np.save("wide.npy", np.zeros((2, 5), np.float32))
    models.save_tensors(tmp_path / "few", "input", [X])
    models.save_tensors(tmp_path / "many", "input", [X, B, B])
    np.save(models.save_tensors(tmp_path / "both", "input", [X, B]) / "input_1.npy", -B)
    assert_refused(weftnn("run", "model.onnx", *given, status=1), *parts)


def zipped():
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("archive/data.pkl", "")
    return stream.getvalue()


BAD_MODELS = {
    "empty": b"",
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12\n",
    "HTML page": b"\xef\xbb\xbf\r\n<!DOCTYPE HTML><html><title>404</title></html>",
    "PyTorch": zipped(),
    "gzip": gzip.compress(b"model"),
    "GGUF": b"GGUF\x03\0\0\0",
    '"Entry not found"': b"Entry not found\n",
    '"Bad Gateway"': b"Bad Gateway",
    "UTF-16": "webnn_graph".encode("utf-16"),
    "ff fd fc": b"\xff\xfd\xfc",
}


@pytest.mark.parametrize("command", ["run", "bench", "inspect", "validate"])
def test_files_that_are_no_models(weftnn, tmp_path, command):
    for cause, content in BAD_MODELS.items():
        (tmp_path / "bad.onnx").write_bytes(content)
        assert_refused(weftnn(command, "bad.onnx", status=1), "bad.onnx", "ONNX", cause)
    assert_refused(weftnn(command, "gone.onnx", status=1), "gone.onnx", "No such file")
    assert_refused(weftnn(command, "inputs", status=1), "inputs")
    assert_refused(weftnn(command, "x.npy", status=1), "NumPy")
    assert_refused(weftnn(command, "inputs/input_0.pb", status=1), "ONNX")


def test_a_model_cut_off_anywhere(weftnn, tmp_path):
    whole = (tmp_path / "model.onnx").read_bytes()
    for length in [*range(1, len(whole), 7), len(whole) - 1]:
        (tmp_path / "cut.onnx").write_bytes(whole[:length])
        assert_refused(weftnn("run", "cut.onnx", "--inputs", "inputs", status=1), "cut off")


def test_unsupported_operators_are_listed_together(weftnn):
    nodes = [
        helper.make_node("Frobnicate", ["x"], ["a"], domain="com.example"),
        helper.make_node("Relu", ["a"], ["b"]),
        helper.make_node("ImageDecoder", ["b"], ["y"]),
    ]
    ports = [models.value("x", "f4", ["n", 3])], [models.value("y", object, [2])]
    models.save("odd.onnx", nodes, *ports)
    assert_refused(weftnn("run", "odd.onnx", status=1), "Frobnicate", "ImageDecoder")
    text = weftnn("inspect", "odd.onnx", status=1).stdout
    assert "x: float32 [n, 3]" in text
    assert "y: string [2]" in text
    assert re.findall(r"(\S+) +1  unsupported", text) == [
        "ImageDecoder",
        "com.example.Frobnicate",
    ]


@pytest.mark.parametrize(
    "arguments",
    [
        "", "fly", "run", "run a b", "run a --bogus", "run a -z", "run a -o", "run a --json",
        "run a --threads 0", "run a --threads two", "run a --top -1", "run a --dim batch",
        "run a --dim batch=-1", "run a --timeout nan", "run a --max-memory 3Q",
        "run a --normalize 1,2:3", "run a --normalize 0:0", "check", "devices cpu",
    ],
)  # fmt: skip
def test_bad_usage(weftnn, arguments):
    result = weftnn(*arguments.split(), status=2)
    assert result.stdout == ""
    assert "--help" in result.stderr


def test_help_and_manuals_cover_every_flag(weftnn, root):
    page = (root / "docs/cli.md").read_text()
    manual = (root / "docs/weftnn.1").read_text().replace("\\-", "-")
    assert {"run", "bench", "inspect", "validate", "check", "devices"} <= set(commands(weftnn))
    for command in commands(weftnn):
        options, examples = weftnn(command, "--help").stdout.split("Examples:")
        assert f"weftnn {command}" in examples
        for word in [command, *re.findall(r"--[a-z][\w-]+", options)]:
            assert word in page
            assert word in manual
    assert (
        f'"{weftnn("--version").stdout.split()[1]}"' in (root / "include/weftnn/core.h").read_text()
    )


def test_inspect(weftnn):
    text = weftnn("inspect", "model.onnx", "--shapes").stdout
    assert "ONNX, opset 21" in text
    assert "x: float32 [batch, 3]\n  b: float32 [4]\n" in text
    assert "product: float32 [batch, 4] = matmul(x, w)" in text
    assert re.search(r"MatMul +1\n", text)
    assert re.search(r"Parameters +12\n", text)
    fixed = weftnn("inspect", "model.onnx", "--dim", "batch=5", "--device", "cpu").stdout
    assert "y: float32 [5, 4]" in fixed
    assert re.search(rf"FLOPs +{2 * 5 * 3 * 4} FLOP", fixed)
    assert re.search(r"(\d+) steps?: \1 on the CPU", fixed)


@pytest.mark.parametrize(
    ("operator", "attributes", "x", "weights", "multiply_adds"),
    [
        ("Conv", {"group": 2}, [1, 4, 5, 5], [[6, 2, 3, 3]], 9 * 108),
        ("ConvTranspose", {}, [1, 2, 3, 3], [[2, 3, 2, 2]], 9 * 24),
        ("Gemm", {"transA": 1}, [3, 2], [[3, 5]], 2 * 3 * 5),
        ("LSTM", {"hidden_size": 2}, [5, 3, 4], [[1, 8, 4], [1, 8, 2]], 15 * 48),
    ],
)
def test_flops(weftnn, operator, attributes, x, weights, multiply_adds):
    stored = {f"w{k}": np.ones(shape, np.float32) for k, shape in enumerate(weights)}
    node = helper.make_node(operator, ["x", *stored], ["y"], **attributes)
    ports = [models.value("x", "f4", x)], [models.value("y", "f4", None)]
    text = weftnn("inspect", models.save("one.onnx", [node], *ports, stored)).stdout
    amount, kilo = re.search(r"FLOPs +([\d.]+) (k?)FLOP", text).groups()
    assert float(amount) * (1000 if kilo else 1) == pytest.approx(2 * multiply_adds, rel=5e-3)


def test_validate(weftnn):
    assert "valid, with 2 inputs and 2 outputs" in weftnn("validate", "model.onnx").stdout


def test_devices(weftnn):
    lines = re.findall(r"^([a-z]+)\S* +(\w+): \S", weftnn("devices").stdout, re.MULTILINE)
    assert lines[0] == ("cpu", "available")
    kinds = {"cpu", "cuda", "opengl", "opencl", "mkldnn", "ideep", "hip", "fpga"}
    assert {name for name, _ in lines} == kinds


def test_bench_json(weftnn):
    result = weftnn("bench", "model.onnx", "--dim", "batch=6", "--runs", 7, "--profile", "--json")
    report = json.loads(result.stdout)
    assert result.stderr == ""
    assert 0 < report["min_ms"] <= report["median_ms"]
    assert report["first_result_ms"] > report["load_ms"] > 0
    assert report["peak_rss_mib"] > 0
    assert report["runs"] == 7
    assert report["steps"] == report["cpu_steps"] == len(report["profile"])
    assert report["profile"][-1]["shape"] == [6, 4]


def test_bench_profile_marks_the_reference_evaluator(weftnn):
    given = ["--inputs", "inputs", "--seconds", 0, "--profile", "--reference"]
    text = weftnn("bench", "model.onnx", *given).stdout
    assert re.search(r"reference +matmul +1 +float32 \[2, 4\] +layer", text)
    assert "GFLOP/s" in text
    assert "over 3 runs" in text


def test_bench_profile_counts_tasks(weftnn):
    def tasks(batch, threads):
        options = ["--dim", f"batch={batch}", "--threads", threads, "--runs", 1, "--profile"]
        steps = json.loads(weftnn("bench", "model.onnx", *options, "--json").stdout)["profile"]
        (count,) = (step["tasks"] for step in steps if step["label"] == "layer")
        text = weftnn("bench", "model.onnx", *options).stdout
        assert re.search(r"kernel +tasks +output", text)
        assert re.search(rf"matmul +{count} +float32 \[{batch}, 4\] +layer", text)
        return count

    assert tasks(batch=1, threads=4) == 1
    assert tasks(batch=500_000, threads=4) >= 4


def test_json_escapes_names(weftnn):
    label = 'a "b" \\ é\n\x01'
    node = helper.make_node("Relu", ["x"], ["y"], name=label)
    models.save("odd.onnx", [node], [models.value("x", "f4", [2])], [models.value("y", "f4", [2])])
    text = weftnn("bench", "odd.onnx", "--runs", 1, "--profile", "--json", "--reference").stdout
    assert json.loads(text)["profile"][0]["label"] == label


def test_check(weftnn, tmp_path):
    expectations = {
        "right": [Y, Y > B],
        "close": [Y * np.float32(1.0005), Y > B],
        "wrong": [Y + np.eye(2, 4, 1, np.float32) * np.float32([[0], [1]]), Y < B],
        "shape": [Y.T, Y > B],
        "nan": [Y * np.nan, Y > B],
        "short": [Y],
    }
    for name, outputs in expectations.items():
        data = tmp_path / "cases" / name / "test_data_set_0"
        models.save_tensors(models.save_tensors(data, "input", [X, B]), "output", outputs)
        models.affine(data.parent / "model.onnx")
    assert "2 passed, 0 failed" in weftnn("check", "cases/right", "cases/close/").stdout
    weftnn("check", "cases/close", "--rtol", 1e-5, "--atol", 0, status=1)
    result = weftnn("check", "cases", status=1)
    assert_refused(result, "4 of 6 cases failed")
    assert "output 0 'y': 1 of 8 elements differ; at [1, 2]" in result.stdout
    assert (
        "output 1 'above': 8 of 8 elements differ; at [0, 0] found 1, expected 0" in result.stdout
    )
    assert "found float32 [2, 4], expected float32 [4, 2]" in result.stdout
    assert "no output_1.pb" in result.stdout
    assert_refused(weftnn("check", "inputs", status=1), "no test case")
    assert_refused(weftnn("check", "gone", status=1), "No such file")


def test_timeout(weftnn):
    result = weftnn(
        "run", models.slow("slow.onnx"), "-i", "b.npy", "--timeout", 0.05, "-o", "out", status=1
    )
    assert_refused(result, "0.05 s")
    assert not os.path.exists("out")


def blocked_on_a_pipe(build, *arguments):
    """Starts the command. What it writes to out/output_0.npy or out/a.onnx overfills a pipe."""
    node = helper.make_node("Neg", ["c"], ["y"])
    weights = {"c": np.ones(1 << 20, "f4")}
    models.save("big.onnx", [node], [], [models.value("y", "f4", [1 << 20])], weights)
    os.mkdir("out")
    os.mkfifo("out/output_0.npy")
    os.symlink("output_0.npy", "out/a.onnx")
    return subprocess.Popen([build / "weftnn", *arguments], stderr=subprocess.PIPE)


@pytest.mark.parametrize("twice", [False, True])
def test_a_first_ctrl_c_lets_the_output_finish(build, twice):
    process = blocked_on_a_pipe(build, "run", "big.onnx", "-o", "out")
    with process, open("out/output_0.npy", "rb") as pipe:
        process.send_signal(signal.SIGINT)
        assert b"again" in process.stderr.readline() + process.stderr.readline()
        if twice:
            process.send_signal(signal.SIGINT)
            process.wait()
        else:
            assert np.load(io.BytesIO(pipe.read())).sum() == -(1 << 20)
        assert b"interrupted" in process.stderr.read()
    assert process.returncode == -signal.SIGINT


def test_the_timeout_covers_all_of_convert(build):
    with blocked_on_a_pipe(build, "convert", "big.onnx", "out/a.onnx", "--timeout=0.5") as process:
        assert b"timed out" in process.stderr.read()
    assert process.returncode == 1


def test_made_up_inputs_count_against_max_memory(weftnn):
    node = helper.make_node("Shape", ["x"], ["y"])
    x, y = models.value("x", "f4", [1 << 14, 1 << 14]), models.value("y", "i8", [2])
    result = weftnn("bench", models.save("m.onnx", [node], [x], [y]), "--max-memory=64M", status=1)
    assert_refused(result, "out of memory", "'x'")


def test_progress_and_ctrl_c_on_a_terminal(build):
    terminal, child_side = pty.openpty()
    command = [build / "weftnn", "bench", models.slow("slow.onnx"), "--timeout", "60"]
    with subprocess.Popen(command, stderr=child_side) as process:
        os.close(child_side)
        shown = b""
        while b"Running" not in shown:
            shown += os.read(terminal, 1000)
        process.send_signal(signal.SIGINT)
    os.close(terminal)
    assert process.returncode == -signal.SIGINT


def test_a_full_disk_is_reported(weftnn, build):
    os.mkdir("out")
    os.symlink("/dev/full", "out/output_0.npy")
    result = weftnn("run", "model.onnx", "--inputs", "inputs", "-o", "out", status=1)
    assert_refused(result, "output_0.npy", "No space")
    with open("/dev/full", "w") as full:
        assert subprocess.run([build / "weftnn", "--help"], stdout=full).returncode == 1
