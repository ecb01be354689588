"""The CUDA dialect and our declarations of NVIDIA's API, checked without a GPU."""

import ctypes as c
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent / "gpu"
FULL = os.environ.get("WEFT_TEST_FULL") == "1"
pytestmark = pytest.mark.unsanitized


def nvidia_file(pattern):
    found = [path for folder in sys.path for path in Path(folder).glob(f"nvidia/*/{pattern}")]
    if not found:
        pytest.skip(f"no NVIDIA package in this environment has {pattern}")
    return found[0]


@pytest.fixture(scope="module")
def programs(build):
    printer = build / "tests" / "test_gpu_kernels"
    if not printer.exists():
        pytest.skip("the C tests are not built")
    programs = subprocess.check_output([printer, "--cuda-source"]).split(b"\f")[:-1]
    assert programs
    assert all(b"__global__" in program for program in programs)
    return programs


def test_nvrtc_compiles_every_kernel(programs):
    c.CDLL(nvidia_file("lib/libnvrtc-builtins.so.*"))
    nvrtc = c.CDLL(nvidia_file("lib/libnvrtc.so.*"))
    # Before sm_80 there are no asynchronous copies.
    for architecture in ("sm_90", "sm_75") if FULL else ("compute_90",):
        options = (c.c_char_p * 2)(f"-arch={architecture}".encode(), b"-w")
        for source in programs:
            program, size = c.c_void_p(), c.c_size_t()
            assert nvrtc.nvrtcCreateProgram(c.byref(program), source, b"k", 0, None, None) == 0
            result = nvrtc.nvrtcCompileProgram(program, len(options), options)
            nvrtc.nvrtcGetProgramLogSize(program, c.byref(size))
            log = c.create_string_buffer(size.value)
            nvrtc.nvrtcGetProgramLog(program, log)
            nvrtc.nvrtcDestroyProgram(c.byref(program))
            assert result == 0, log.value.decode()


def test_clang_compiles_every_kernel_for_amd(programs, tmp_path):
    if not shutil.which("clang"):
        pytest.skip("clang is not installed")
    source, assembly = tmp_path / "kernels.hip", tmp_path / "kernels.s"
    for program in programs:
        source.write_bytes(program)
        flags = ["--cuda-device-only", "--offload-arch=gfx90a", "-nogpulib", "-nogpuinc", "-S"]
        flags += ["-O2" if FULL else "-O0", "-w", "-include", HERE / "hip_builtins.h"]
        subprocess.run(["clang", *flags, source, "-o", assembly], check=True)
        assert assembly.read_text().count(".amdhsa_kernel ") == program.count(b"__global__")


def test_declarations_match_nvidia_headers(root):
    folders = [nvidia_file(f"include/{name}").parent for name in ("cuda.h", "nvrtc.h")]
    includes = [f"-I{folder}" for folder in (root / "src", *folders)]
    subprocess.run(["cc", "-fsyntax-only", *includes, "-xc", HERE / "check_cuda_api.h"], check=True)
