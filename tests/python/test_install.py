"""The installed libraries, used from outside the tree."""

import os
import re
import shutil
import subprocess

import numpy as np
import pytest

pytestmark = pytest.mark.unsanitized

PROJECT = """
cmake_minimum_required(VERSION 3.21)
project(user C CXX)
find_package(weftnn 0.1 REQUIRED)
foreach(language c cpp)
  foreach(library weftnn static)
    add_executable(${language}_${library} main.${language})
    target_link_libraries(${language}_${library} weftnn::${library})
  endforeach()
endforeach()
"""


def output(*command, **options):
    return subprocess.check_output(command, text=True, **options)


@pytest.fixture(scope="module")
def prefix(build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    output("cmake", "--install", build, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="module")
def libraries(prefix):
    return next(prefix.rglob("libweftnn.a")).parent


@pytest.fixture
def user(root, tmp_path):
    """A user's folder. Gives a function that runs a program built there, and what it links to."""
    for language in "c", "cpp":
        shutil.copy(root / "examples/run_model.c", tmp_path / f"main.{language}")
    np.save(tmp_path / "x.npy", np.ones((1, 1, 16, 16), np.float32))

    def run(program):
        text = output(program, root / "examples/digits/model.onnx", tmp_path / "x.npy")
        assert text.startswith("probabilities[")
        return re.findall(r"NEEDED.*\[(.*)\]", output("readelf", "-d", program))

    return run


def test_cmake_package(prefix, user, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    output("cmake", "-S", tmp_path, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    output("cmake", "--build", tmp_path / "build")
    for language in "c", "cpp":
        assert "libweftnn.so.0" in user(tmp_path / f"build/{language}_weftnn")
        assert "libweftnn.so.0" not in user(tmp_path / f"build/{language}_static")


@pytest.mark.parametrize(("compiler", "source"), [("cc", "main.c"), ("c++", "main.cpp")])
@pytest.mark.parametrize("static", [False, True])
def test_pkg_config(libraries, user, tmp_path, compiler, source, static):
    environment = os.environ | {"PKG_CONFIG_PATH": str(libraries / "pkgconfig")}
    flags = output(
        "pkg-config", "--cflags", "--libs", *["--static"] * static, "weftnn", env=environment
    )
    flags = (
        flags.replace("-lweftnn", "-l:libweftnn.a") if static else f"{flags} -Wl,-rpath,{libraries}"
    )
    output(compiler, tmp_path / source, "-o", tmp_path / "program", *flags.split())
    assert ("libweftnn.so.0" in user(tmp_path / "program")) != static


@pytest.mark.parametrize("language", [("cc", "-xc", "-std=c11"), ("c++", "-xc++", "-std=c++11")])
def test_each_header_stands_alone(prefix, language):
    headers = sorted((prefix / "include/weftnn").glob("*.h"))
    strict = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", "-fsyntax-only"]
    output(*language, *strict, f"-I{prefix}/include", *headers)
    reached = output(*language, "-MM", f"-I{prefix}/include", prefix / "include/weftnn/weftnn.h")
    assert [header.name for header in headers if f"/{header.name}" not in reached] == []


@pytest.mark.parametrize(("name", "option"), [("libweftnn.so", "-D"), ("libweftnn.a", "-g")])
def test_only_the_api_is_visible(libraries, name, option):
    symbols = re.findall(
        r"^\w+ \w (\S+)$", output("nm", option, "--defined-only", libraries / name), re.MULTILINE
    )
    assert "weft_model_load" in symbols
    assert [symbol for symbol in symbols if not symbol.startswith("weft_")] == []


def test_the_list_of_exported_symbols_is_current(root, libraries):
    """A name may be added to the list. Removing one breaks programs, and needs a new soname."""
    symbols = output("nm", "-D", "--defined-only", libraries / "libweftnn.so")
    listed = (root / "tests/exported_symbols.txt").read_text().split()
    assert {line.split()[-1] for line in symbols.splitlines()} == set(listed)


def test_size_and_dependencies(libraries, tmp_path):
    output("strip", "-o", tmp_path / "stripped", libraries / "libweftnn.so")
    assert (tmp_path / "stripped").stat().st_size <= 2_500_000
    needed = re.findall(r"NEEDED.*\[([^.]*)", output("readelf", "-d", tmp_path / "stripped"))
    allowed = {"libc", "libm", "libpthread", "libdl", "libjson-c"}
    assert [name for name in needed if name not in allowed and not name.startswith("ld-")] == []


def test_command_and_manual(prefix):
    assert output(prefix / "bin/weftnn", "--version").startswith("weftnn ")
    assert (prefix / "share/man/man1/weftnn.1").read_text().startswith(".TH WEFTNN 1")


def test_onnx_runtimes_stand_in_has_a_folder_of_its_own(prefix, libraries):
    found = {path.relative_to(libraries) for path in prefix.rglob("libonnxruntime*")}
    assert set(map(str, found)) == {f"weftnn/onnxruntime/libonnxruntime.so{n}" for n in ("", ".1")}
