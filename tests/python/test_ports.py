"""The command and the library on other systems, and the minimal library."""

import re
import resource
import shutil

import numpy as np
import onnx
import pytest
from folders import ROOT
from onnx import helper, numpy_helper
from ports import DIGITS, exported_symbols, for_ports, launcher, run, weftnn
from test_limits import nested_branches


def save_model(path, node, weights=()):
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [4]) for name in "xy")
    graph = helper.make_graph(node, "g", [x], [y], weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    path.write_bytes(model.SerializeToString())
    return path


def save_sum_with_external(path, location):
    w = onnx.TensorProto(name="w", dims=[4], data_type=onnx.TensorProto.FLOAT)
    w.data_location = onnx.TensorProto.EXTERNAL
    w.external_data.add(key="location", value=location)
    return save_model(path, [helper.make_node("Add", ["x", "w"], ["y"])], [w])


@for_ports("windows", "musl")
@pytest.mark.parametrize("path", [[], ["--reference"]], ids=["tuned", "reference"])
def test_onnx_cases(port, path, test_data):
    count = len(list((test_data / "onnx-cases").glob("*/model.onnx")))
    report = weftnn(port, "check", test_data / "onnx-cases", *path)
    assert count > 0 and f"{count} passed" in report


@for_ports("windows", "musl")
@pytest.mark.parametrize("depth", [1, 12], ids=["short", "past 260 characters"])
def test_paths_and_arguments_are_utf8(port, depth, tmp_path):
    folder = tmp_path.joinpath(*["модель 模型 🧵 is in here"] * depth)
    folder.mkdir(parents=True)
    shutil.copy(DIGITS / "picture.png", folder / "é.png")
    (folder / "名.txt").write_text("\n".join("零一二三四五六七八九"), encoding="utf-8")
    model = tmp_path / "ü 模型.onnx"  # Wine cannot resolve a long path, which a model's must be.
    weftnn(port, "convert", DIGITS / "model.onnx", model, "--external-data")
    assert (tmp_path / "ü 模型.onnx.data").exists()
    options = "--top", 1, "--labels", folder / "名.txt", "-o", folder / "出/力"
    report = weftnn(port, "run", model, "-i", folder / "é.png", *options)
    digit = np.load(folder / "出/力/output_0.npy").argmax()
    assert "零一二三四五六七八九"[digit] in report
    assert "无.onnx" in weftnn(port, "inspect", folder / "无.onnx", status=1)


@for_ports("musl")
def test_the_deepest_nesting_fits_a_threads_default_stack(port, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_STACK, (128 << 10, 128 << 10))

    (tmp_path / "m.onnx").write_bytes(nested_branches(39))
    for name in "m.onnx", "copy.onnx", "copy.webnn", "copy.json":
        if name != "m.onnx":
            weftnn(port, "convert", "m.onnx", name, cwd=tmp_path, env={}, preexec_fn=limit)
        weftnn(port, "bench", name, "--runs", 1, cwd=tmp_path, env={}, preexec_fn=limit)


@for_ports("windows")
def test_a_model_is_converted_over_itself(port, tmp_path):
    model = shutil.copy(DIGITS / "model.onnx", tmp_path)
    for _ in range(2):
        weftnn(port, "convert", model, model, "--external-data")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.onnx", "model.onnx.data"]
    weftnn(port, "run", model, "-i", DIGITS / "picture.png")


# Wine keeps an access list as a file's mode, in which the bits for others stand for Everyone.
@for_ports("windows")
@pytest.mark.parametrize("mode", [0o600, 0o644], ids=oct)
def test_a_converted_model_is_as_private_as_its_source(port, mode, tmp_path):
    shutil.copy(DIGITS / "model.onnx", tmp_path)
    (tmp_path / "model.onnx").chmod(mode)
    weftnn(port, "convert", "model.onnx", "m.onnx", "--external-data", cwd=tmp_path, umask=0o022)
    for name in "m.onnx", "m.onnx.data":
        assert (tmp_path / name).stat().st_mode & 0o007 == mode & 0o007


@for_ports("windows")
def test_the_model_cache_is_its_users_alone(port, tmp_path):
    cache = tmp_path / "cache"
    arguments = "run", DIGITS / "model.onnx", "-i", DIGITS / "picture.png", "--cache", cache
    weftnn(port, *arguments)
    [entry] = cache.iterdir()
    assert not (cache.stat().st_mode | entry.stat().st_mode) & 0o007

    written = entry.stat().st_mtime_ns
    weftnn(port, *arguments)
    assert entry.stat().st_mtime_ns == written
    entry.chmod(0o666)
    weftnn(port, *arguments)
    assert entry.stat().st_mtime_ns != written and not entry.stat().st_mode & 0o007

    cache.chmod(0o777)
    assert "other users can write" in weftnn(port, *arguments, status=1)


@for_ports("windows")
def test_external_data_stays_in_its_folder(port, tmp_path):
    folder = tmp_path / "model"
    (folder / "inner").mkdir(parents=True)
    for path in tmp_path / "w", folder / "inner/w":
        np.arange(4, dtype="f4").tofile(path)
    np.save(folder / "x.npy", np.ones(4, "f4"))
    outside = str(tmp_path / "w").replace("/", "\\")
    escapes = ["..\\w", "inner\\..\\..\\w", ".. \\w", "Z:..\\w", "Z:w", outside, f"Z:{outside}"]
    escapes += [f"\\\\?\\Z:{outside}", "inner\\w:hidden", "nul", "inner/CON.bin", "COM1"]
    for location in escapes:
        save_sum_with_external(folder / "m.onnx", location)
        report = weftnn(port, "run", "m.onnx", "-i", "x.npy", cwd=folder, status=1)
        assert f"'{location}', expected a relative path" in report

    save_sum_with_external(folder / "m.onnx", "inner\\w")
    absolute = f"Z:{folder}/m.onnx".replace("/", "\\")
    for model in "m.onnx", "Z:m.onnx", "..\\model\\m.onnx", absolute:
        weftnn(port, "run", model, "-i", "x.npy", "-o", "out\\new", cwd=folder)
        assert np.load(folder / "out/new/output_0.npy").tolist() == [1, 2, 3, 4]
        shutil.rmtree(folder / "out")


@for_ports("windows", "musl")
def test_an_endless_loop_times_out(port, tmp_path):
    def scalar(name, kind):
        return helper.make_tensor_value_info(name, kind, [])

    kinds = onnx.TensorProto
    carried = [helper.make_tensor_value_info(name, kinds.FLOAT, [4]) for name in "ab"]
    body = helper.make_graph(
        [helper.make_node("Identity", ["on"], ["again"]), helper.make_node("Neg", ["a"], ["b"])],
        "body",
        [scalar("i", kinds.INT64), scalar("on", kinds.BOOL), carried[0]],
        [scalar("again", kinds.BOOL), carried[1]],
    )
    loop = helper.make_node("Loop", ["", "true", "x"], ["y"], body=body)
    model = save_model(tmp_path / "m.onnx", [loop], [numpy_helper.from_array(np.True_, "true")])
    np.save(tmp_path / "x.npy", np.ones(4, "f4"))
    arguments = "run", model, "-i", tmp_path / "x.npy", "--timeout", 0.2
    assert "timed out" in weftnn(port, *arguments, status=1, timeout=120)


@for_ports("windows")
def test_a_program_runs_on_the_dll(port, tmp_path):
    build = ROOT / "build-windows"
    headers = run("x86_64-w64-mingw32-objdump", "-p", shutil.copy(build / "weftnn.dll", tmp_path))
    names = headers.split("[Ordinal/Name Pointer] Table")[1].split("\n\n")[0]
    assert set(re.findall(r"\] (\w+)", names)) == exported_symbols()
    needed = {name.lower() for name in re.findall(r"DLL Name: (\S+)", headers)}
    windows_own = {"advapi32.dll", "kernel32.dll", "msvcrt.dll"}
    assert {name for name in needed if not name.startswith("api-ms-win-")} == windows_own

    source, program = ROOT / "examples/run_model.c", tmp_path / "run_model.exe"
    run("x86_64-w64-mingw32-gcc", source, f"-I{ROOT}/include", build / "weftnn.dll", "-o", program)
    np.save(tmp_path / "x.npy", np.ones((1, 1, 16, 16), "f4"))
    report = run(*launcher(port), program, DIGITS / "model.onnx", tmp_path / "x.npy")
    assert report.startswith("probabilities[")


@for_ports("macos", "macos-aarch64")
def test_macos_programs_are_linked(port):
    cpu = 0x0100000C if port.endswith("aarch64") else 0x01000007
    for name in "weftnn", "libweftnn.dylib":
        assert np.fromfile(ROOT / f"build-{port}" / name, "<u4", 2).tolist() == [0xFEEDFACF, cpu]


@for_ports("minimal")
def test_the_minimal_library(port, weftnn, tmp_path):
    library = tmp_path / "libweftnn.so.0"
    run("strip", "-o", library, ROOT / f"build-{port}/libweftnn.so")
    assert library.stat().st_size <= 1_200_000
    assert "json" not in run("readelf", "--dynamic", library)

    program, model, x = tmp_path / "run_model", DIGITS / "model.onnx", tmp_path / "x.npy"
    source = ROOT / "examples/run_model.c"
    run("cc", source, f"-I{ROOT}/include", library, f"-Wl,-rpath,{tmp_path}", "-o", program)
    np.save(x, np.ones((1, 1, 16, 16), "f4"))
    weftnn("run", model, "-i", x, "-o", tmp_path)
    digit = np.load(tmp_path / "output_0.npy").argmax()
    assert run(program, model, x).startswith(f"probabilities[{digit}]")
    for name in "m.webnn", "m.json":
        weftnn("convert", model, tmp_path / name, "--dim", "batch=1")
        assert re.search("WebNN graph .* leaves out", run(program, tmp_path / name, x, status=1))
