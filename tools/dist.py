"""Packs the builds for other systems into dist/: archives, wheels and an npm tarball.

`make dist` builds them, and calls this with their presets' names.
"""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import zipfile
from pathlib import Path
from typing import NamedTuple

import tomllib

ROOT = Path(__file__).resolve().parents[1]
OUT = ROOT / "dist"
CACHE = Path(os.environ.get("WEFT_CACHE") or Path.home() / ".cache/weftnn")
VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
LINUX = "manylinux", "musl"

# The notices of what is linked in, by the Debian package that has each.
LINKED = {"json-c": "libjson-c-dev", "stb": "libstb-dev"}
LINKED_ON_WINDOWS = {"mingw-w64": "mingw-w64-common"}


class Port(NamedTuple):
    preset: str

    @property
    def build(self) -> Path:
        return ROOT / f"build-{self.preset}"

    @property
    def cpu(self) -> str:
        return "aarch64" if self.preset.endswith("aarch64") else "x86_64"

    @property
    def libc(self) -> str:
        return "musl" if self.preset.startswith("musl") else "glibc"

    @property
    def is_linux(self) -> bool:
        return self.preset != "windows"

    @property
    def name(self) -> str:
        return f"linux-{self.cpu}-{self.libc}" if self.is_linux else f"windows-{self.cpu}"


def run(*command: str | Path, cwd: Path = ROOT, **variables: str) -> str:
    # auditwheel looks for patchelf, which lies beside this Python.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | variables | {"PATH": path}
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{result.stdout}{result.stderr}")
    return result.stdout


def copy_notices(packages: dict[str, str], folder: Path) -> None:
    for name, package in packages.items():
        shutil.copy(f"/usr/share/doc/{package}/copyright", folder / f"LICENSE.{name}")


def make_archive(port: Port, scratch: Path) -> Path:
    """Gives the installed tree, which the archive holds."""
    tree = scratch / f"weftnn-{VERSION}-{port.name}"
    run("cmake", "--install", port.build, "--strip", "--prefix", tree)
    copy_notices(LINKED if port.is_linux else LINKED | LINKED_ON_WINDOWS, tree / "share/doc/weftnn")
    form = "gztar" if port.is_linux else "zip"
    shutil.make_archive(str(OUT / tree.name), form, scratch, tree.name, owner="root", group="root")
    return tree


def python_headers(scratch: Path) -> Path:
    """This Python's headers. Its stable interface is the same on every 64-bit Linux."""
    own = Path(sysconfig.get_path("include"))
    headers = shutil.copytree(own, scratch / "python", dirs_exist_ok=True)
    # Debian's pyconfig.h only picks one by CPU, of which the others are not installed.
    picked = own.parent / (sysconfig.get_config_var("MULTIARCH") or "") / own.name / "pyconfig.h"
    if picked.exists():
        shutil.copy(picked, headers)
    return Path(headers)


def name_musl_as_alpine_does(port: Port, wheel: Path) -> None:
    """auditwheel knows it only by that name, and musl's loader takes either. Repairing the wheel
    then updates its checksums."""
    with zipfile.ZipFile(wheel) as archive:
        entries = [(info, archive.read(info)) for info in archive.infolist()]
    binary, name = wheel.with_suffix(".elf"), f"libc.musl-{port.cpu}.so.1"
    with zipfile.ZipFile(wheel, "w") as archive:
        for info, content in entries:
            binary.write_bytes(content)
            if content.startswith(b"\x7fELF"):
                run("patchelf", "--replace-needed", "libc.so", name, binary)
            archive.writestr(info, binary.read_bytes())


def make_wheel(port: Port, tree: Path, scratch: Path) -> None:
    defines = {
        "CMAKE_TOOLCHAIN_FILE": ROOT / "cmake/cross.cmake",
        "WEFT_PORT": port.preset,
        "WEFT_PYTHON_HEADERS": python_headers(scratch),
        "weftnn_DIR": tree / "lib/cmake/weftnn",
        "command": tree / "bin/weftnn",
    }
    settings = ["cmake.source-dir=bindings/python"]
    settings += [f"cmake.define.{name}={value}" for name, value in defines.items()]
    plain = scratch / port.preset
    pip = sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "--no-index"
    flags = [f"--config-settings={setting}" for setting in settings]
    run(*pip, *flags, "-w", plain, ROOT, _PYTHON_HOST_PLATFORM=f"linux-{port.cpu}")
    [wheel] = plain.glob("*.whl")
    if port.libc == "musl":
        name_musl_as_alpine_does(port, wheel)
    # This names the wheel for the oldest C library that it runs on.
    repair = sys.executable, "-m", "auditwheel", "repair", "--only-plat", "--plat", "auto"
    run(*repair, "-w", OUT, wheel)


def make_npm_tarball(ports: list[Port], scratch: Path) -> None:
    """The package that `npm pack` makes, with addons in place of the sources that build one."""
    [packed] = json.loads(run("npm", "pack", "--json", "--pack-destination", scratch))
    run("tar", "-xzf", packed["filename"], cwd=scratch)
    package = scratch / "package"
    sources = "CMakeLists.txt cmake include src bindings/node/addon bindings/node/addon.cmake"
    run("rm", "-r", *sources.split(), "bindings/node/install.cjs", cwd=package)
    for port in ports:
        addon = package / "prebuilt" / port.name / "weftnn.node"
        addon.parent.mkdir(parents=True)
        run(f"{port.cpu}-linux-gnu-strip", "-o", addon, port.build / "weftnn.node")
    copy_notices({"json-c": LINKED["json-c"]}, package)
    *_, emscripten = sorted(CACHE.glob("emscripten/compiler/lib/emscripten-*"))
    shutil.copy(emscripten / "LICENSE", package / "LICENSE.emscripten")
    shutil.copy(emscripten / "system/lib/libc/musl/COPYRIGHT", package / "LICENSE.musl")
    manifest = json.loads((package / "package.json").read_text())
    for key in "scripts", "dependencies", "devDependencies", "files", "os":
        manifest.pop(key, None)
    (package / "package.json").write_text(json.dumps(manifest, indent=2) + "\n")
    run("npm", "pack", "--pack-destination", OUT, cwd=package)


def main() -> None:
    ports = [Port(preset) for preset in sys.argv[1:]]
    if unknown := [p.preset for p in ports if p.is_linux and not p.preset.startswith(LINUX)]:
        sys.exit(f"cannot pack {unknown[0]}: DIST takes the manylinux, musl and windows presets")
    linux = [port for port in ports if port.is_linux]
    shutil.rmtree(OUT, ignore_errors=True)
    OUT.mkdir()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        for port in ports:
            tree = make_archive(port, scratch)
            if port.is_linux:
                make_wheel(port, tree, scratch)
        if linux:
            make_npm_tarball(linux, scratch)
    for path in sorted(OUT.iterdir()):
        print(f"{path.stat().st_size / 1e6:5.1f} MB  {path.relative_to(ROOT)}")


if __name__ == "__main__":
    main()
