"""What `make dist` makes, installed outside the checkout and with no compiler on the path."""

import json
import os
import re
import shutil
import sys
import tarfile

import pytest
from folders import ROOT
from ports import DIGITS, for_ports, launcher, run

LINUX = "manylinux", "manylinux-aarch64", "musl", "musl-aarch64"
C_LIBRARY = r"lib(c|m|dl|pthread)\.so(\.\d)?|(ld-linux|libc\.musl)-[\w-]+\.so\.\d"
PYTHON_USER = """
import sys, numpy, weftnn
assert weftnn.__file__.startswith(sys.argv[1])
weftnn.convert(sys.argv[2], "m.json", dims={"batch": 1})
feed = {"picture": numpy.ones((1, 1, 16, 16), "f4")}
[expected] = weftnn.InferenceSession(sys.argv[2]).run(None, feed)
assert abs(expected.sum() - 1) < 1e-5
assert numpy.allclose(weftnn.load("m.json").run(feed)["probabilities"], expected, atol=1e-6)
"""
NODE_USER = """
import { loadModel } from "weftnn";
const model = await loadModel(process.argv[1]);
const { probabilities } = await model.run({ picture: new Float32Array(256).fill(1) });
const addons = process.report.getReport().sharedObjects.filter((path) => path.endsWith(".node"));
console.log(JSON.stringify({ sum: probabilities.data.reduce((a, b) => a + b), addons }));
"""


def cpu(port):
    return "aarch64" if port.endswith("aarch64") else "x86_64"


def system(port):
    if port == "windows":
        return "windows-x86_64"
    return f"linux-{cpu(port)}-{'musl' if port.startswith('musl') else 'glibc'}"


def artifact(pattern):
    [path] = (ROOT / "dist").glob(pattern)
    return path


@pytest.fixture
def bare(tmp_path):
    """Options for `run`: a folder of its own, and a path that has only what starts a program."""
    tools = tmp_path / "tools"
    tools.mkdir()
    for name in "env", "sh", "node", "npm", "qemu-aarch64":
        if found := shutil.which(name):
            (tools / name).symlink_to(found)
    return {"cwd": tmp_path, "env": os.environ | {"PATH": str(tools), "PYTHONPATH": ""}}


def use_command(port, path, **options):
    """Classifies a picture, by way of the formats that need json-c."""
    weftnn = *launcher(port), path
    run(*weftnn, "convert", DIGITS / "model.onnx", "m.json", "--dim", "batch=1", **options)
    arguments = "-i", DIGITS / "picture.png", "--top", 1, "--labels", DIGITS / "labels.txt"
    assert "three" in run(*weftnn, "run", "m.json", *arguments, **options)


def assert_needs_only_libc(port, binary):
    needed = re.findall(r"\(NEEDED\).*\[(.*)\]", run("readelf", "--dynamic", binary))
    assert needed and all(re.fullmatch(C_LIBRARY, name) for name in needed), needed
    versions = re.findall(r"GLIBC_2\.(\d+)", run("readelf", "--version-info", binary))
    assert not versions if port.startswith("musl") else max(map(int, versions)) <= 28


@for_ports(*LINUX, "windows")
def test_archive(port, bare, tmp_path):
    shutil.unpack_archive(artifact(f"weftnn-*-{system(port)}.*"), tmp_path)
    [tree] = tmp_path.glob("weftnn-*")
    notices = {path.name for path in (tree / "share/doc/weftnn").iterdir()}
    assert {"LICENSE", "LICENSE.json-c", "LICENSE.stb"} <= notices
    assert (tree / "include/weftnn/weftnn.h").exists()
    if port == "windows":
        assert "LICENSE.mingw-w64" in notices and (tree / "bin/weftnn.dll").exists()
        use_command(port, tree / "bin/weftnn.exe", cwd=tmp_path)
        return
    use_command(port, tree / "bin/weftnn", **bare)
    for name in "bin/weftnn", "lib/libweftnn.so", "lib/weftnn/onnxruntime/libonnxruntime.so.1":
        assert_needs_only_libc(port, tree / name)
    assert "json" not in run("nm", "--extern-only", tree / "lib/libweftnn.a")


@for_ports("manylinux")
@pytest.mark.parametrize("library", ["libweftnn.so", "libweftnn.a"])
def test_a_program_links_to_an_archive(port, library, tmp_path):
    shutil.unpack_archive(artifact(f"weftnn-*-{system(port)}.*"), tmp_path)
    [tree] = tmp_path.glob("weftnn-*")
    flags = f"-I{tree}/include", tree / "lib" / library, "-lm", f"-Wl,-rpath,{tree}/lib"
    run("cc", ROOT / "examples/run_model.c", *flags, "-o", tmp_path / "program")
    assert "cannot open" in run(tmp_path / "program", DIGITS / "model.onnx", "absent", status=1)


@for_ports(*LINUX)
def test_wheel(port, bare, tmp_path):
    kind = "musllinux" if port.startswith("musl") else "manylinux"
    wheel, target = artifact(f"weftnn-*-cp311-abi3-{kind}*_{cpu(port)}.whl"), tmp_path / "target"
    platform = wheel.stem.split("-")[-1].split(".")[0]
    audit = run(ROOT / ".ports/packaging/bin/auditwheel", "show", wheel)
    assert re.search(r'platform\s+tag:\s+"(manylinux_2_(17|2[0-8])|musllinux_1_2)_', audit), audit

    pip = sys.executable, "-m", "pip", "install", "--no-deps", "--no-index"
    run(*pip, "--platform", platform, "--target", target, wheel, **bare)
    assert {"json-c", "stb"} <= {path.name for path in target.glob("*.dist-info/licenses/*")}
    assert_needs_only_libc(port, target / "weftnn/_native.abi3.so")
    use_command(port, target / "bin/weftnn", **bare)
    if port == "manylinux":
        bare["env"]["PYTHONPATH"] = str(target)
        run(sys.executable, "-c", PYTHON_USER, target, DIGITS / "model.onnx", **bare)


@for_ports(*LINUX)
def test_the_npm_tarball_has_an_addon(port, tmp_path):
    with tarfile.open(artifact("weftnn-*.tgz")) as tarball:
        addon = tarball.extractfile(f"package/prebuilt/{system(port)}/weftnn.node").read()
    (tmp_path / "weftnn.node").write_bytes(addon)
    assert_needs_only_libc(port, tmp_path / "weftnn.node")


@for_ports("manylinux")
def test_the_npm_tarball_installs(port, bare, weftnn, tmp_path):
    (tmp_path / "package.json").write_text("{}")
    run("npm", "install", "--offline", "--no-audit", "--no-fund", artifact("weftnn-*.tgz"), **bare)
    package = tmp_path / "node_modules/weftnn"
    assert "scripts" not in json.loads((package / "package.json").read_text())
    assert all((package / f"LICENSE.{name}").exists() for name in ("json-c", "emscripten", "musl"))
    weftnn("convert", DIGITS / "model.onnx", tmp_path / "m.json", "--dim", "batch=1")
    shutil.copy(DIGITS / "model.onnx", tmp_path / "m.onnx")
    found = json.loads(run("node", "--input-type=module", "-e", NODE_USER, "m.json", **bare))
    assert found["sum"] == pytest.approx(1, abs=1e-5)
    assert found["addons"] == [str(package / "prebuilt" / system(port) / "weftnn.node")]

    shutil.rmtree(package / "prebuilt" / system(port))
    report = run("node", "--input-type=module", "-e", NODE_USER, "m.onnx", **bare)
    assert "runs on WebAssembly" in report and '"addons":[]' in report
