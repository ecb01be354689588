"""The Python package, installed outside the checkout from a git URL and from a wheel."""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest

pytestmark = pytest.mark.unsanitized

SOURCES = [
    "CMakeLists.txt",
    "LICENSE",
    "pyproject.toml",
    "bindings",
    "cli",
    "cmake",
    "docs",
    "include",
    "src",
]
USER = """
import sys, numpy, weftnn
from importlib.metadata import version
assert weftnn.__file__.startswith(sys.argv[1]) and weftnn.__version__ == version("weftnn")
feed = {"picture": numpy.ones((1, 1, 16, 16), "f4")}
[expected] = weftnn.InferenceSession(sys.argv[2]).run(None, feed)
assert abs(expected.sum() - 1) < 1e-5
for path in "m.json", "m.webnn":
    weftnn.convert(sys.argv[2], path, dims={"batch": 1})
    assert numpy.allclose(weftnn.load(path).run(feed)["probabilities"], expected, atol=1e-6)
"""


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    if result.returncode:
        raise RuntimeError(result.stdout + result.stderr)
    return result.stdout


@pytest.fixture(scope="module")
def url(root, tmp_path_factory):
    """A repository that holds the working tree, committed or not."""
    folder = tmp_path_factory.mktemp("repository")
    for name in SOURCES:
        (shutil.copytree if (root / name).is_dir() else shutil.copy)(root / name, folder / name)
    shutil.copy(root / ".gitignore", folder)
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in ["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "The working tree"]:
        run(*git, *arguments)
    return f"git+{folder.as_uri()}"


def use(python, prefix, root, **environment):
    """Runs the package and the command that are installed under `prefix`."""
    model = root / "examples/digits/model.onnx"
    assert "probabilities" in run(prefix / "bin/weftnn", "inspect", model)
    run(python, "-c", USER, prefix, model, cwd=prefix, env=os.environ | environment)


def only_wheel(folder):
    [wheel] = folder.glob("weftnn-*-cp311-abi3-*.whl")
    assert wheel.stat().st_size < 3e6
    names = {"py.typed", "_native.pyi", "_operators.pyi", "_native.abi3.so"}
    assert {f"weftnn/{name}" for name in names} <= set(zipfile.ZipFile(wheel).namelist())
    return wheel


def needs_json_c(binary):
    return "json-c" in run("readelf", "-d", binary)


def fresh_environment(folder):
    run(sys.executable, "-m", "venv", folder)
    return folder / "bin/python"


def pip_with_source_build(python, *arguments, scratch):
    # With these, ccache can reuse the main build's objects.
    environment = {"CC": "cc", **os.environ, "TMPDIR": str(scratch), "CCACHE_BASEDIR": str(scratch)}
    run(python, "-m", "pip", *arguments, "--config-settings=build-dir=build", env=environment)


def test_a_wheel_from_a_git_url_and_an_installed_engine(url, root, build, tmp_path):
    run("cmake", "--install", build, "--prefix", tmp_path / "engine")
    settings = (
        "cmake.source-dir=bindings/python",
        f"cmake.define.CMAKE_PREFIX_PATH={tmp_path}/engine",
    )
    flags = [f"--config-settings={setting}" for setting in settings]
    pip = sys.executable, "-m", "pip", "--disable-pip-version-check"
    run(*pip, "wheel", "--no-deps", "--no-build-isolation", *flags, "-w", tmp_path, url)
    shutil.rmtree(tmp_path / "engine")
    target = tmp_path / "target"
    run(*pip, "install", "--no-deps", "--no-index", "--target", target, only_wheel(tmp_path))
    use(sys.executable, target, root, PYTHONPATH=str(target))
    assert not needs_json_c(target / "weftnn/_native.abi3.so")


@pytest.mark.full
def test_a_wheel_from_source_in_a_fresh_environment(url, root, tmp_path):
    python = fresh_environment(tmp_path / "venv")
    pip_with_source_build(python, "wheel", "--no-deps", "-w", tmp_path, url, scratch=tmp_path)
    run(python, "-m", "pip", "install", only_wheel(tmp_path))
    use(python, tmp_path / "venv", root)
    binaries = [python.with_name("weftnn"), *tmp_path.glob("venv/lib/*/*/weftnn/_native.abi3.so")]
    assert [needs_json_c(binary) for binary in binaries] == [False, False]


@pytest.mark.full
def test_a_git_url_without_json_c_or_stb(url, root, tmp_path):
    python = fresh_environment(tmp_path / "venv")
    absent = "WEFT_USE_JSON=OFF", "STB_INCLUDE_DIR=OFF"
    flags = [f"--config-settings=cmake.define.{setting}" for setting in absent]
    pip_with_source_build(python, "install", *flags, url, scratch=tmp_path)
    with pytest.raises(RuntimeError, match=r"NotSupportedError.*libjson-c-dev"):
        use(python, tmp_path / "venv", root)
    digits = root / "examples/digits"
    with pytest.raises(RuntimeError, match="libstb-dev"):
        run(python.with_name("weftnn"), "run", digits / "model.onnx", "-i", digits / "picture.png")
