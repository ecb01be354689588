"""GPU back ends through the command: failures, the kernel cache, FPGA binaries and whole models."""

import ctypes as c
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from folders import ROOT
from onnx import numpy_helper

# The vendors' compilers leak, and unload what a sanitizer would need to tell so.
pytestmark = pytest.mark.unsanitized


def environment(**variables):
    return {**os.environ, **{name: str(value) for name, value in variables.items()}}


def require(weftnn, device):
    if not re.search(rf"^{device}(:0)? +available", weftnn("devices").stdout, re.MULTILINE):
        pytest.skip(f"there is no {device} device; `make drivers` installs one")


def write_case(folder, body, expected):
    """A model from x, of shape [batch, 8], to y, with test data."""
    x = np.random.default_rng(0).standard_normal((3, 8), np.float32)
    header = '<ir_version: 8, opset_import: ["" : 17]> m (float[batch, 8] x) => (float[batch, 8] y)'
    data = folder / "test_data_set_0"
    data.mkdir(parents=True)
    onnx.save(onnx.parser.parse_model(f"{header} {{ {body} }}"), folder / "model.onnx")
    onnx.save_tensor(numpy_helper.from_array(x), data / "input_0.pb")
    onnx.save_tensor(numpy_helper.from_array(expected(x)), data / "output_0.pb")
    return folder


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    body = "a = Softmax(x) b = Softmax(a) c = Softmax(b) y = Softmax(c)"
    folder = tmp_path_factory.mktemp("case")
    return write_case(folder, body, lambda x: softmax(softmax(softmax(softmax(x)))))


def build_mock(library, *flags):
    source = Path(__file__).parent / "gpu" / "mock_cuda.c"
    command = ["cc", "-shared", "-fPIC", f"-I{ROOT}/src", *flags, source, "-o", library]
    subprocess.run(command, check=True)
    return library


@pytest.fixture(scope="module")
def mock_library(tmp_path_factory):
    return build_mock(tmp_path_factory.mktemp("mock") / "libmock.so")


@pytest.fixture(params=["cuda", "hip"])
def mock_bench(request, weftnn, case, mock_library, tmp_path):
    libraries = {
        f"WEFT_{name}_LIBRARY": mock_library for name in ("CUDA", "NVRTC", "HIP", "HIPRTC")
    }

    def bench(status, **variables):
        env = environment(WEFT_KERNEL_CACHE=tmp_path, **libraries, **variables)
        flags = ["--device", request.param, "--dim=batch=2", "--runs=5"]
        return weftnn("bench", case / "model.onnx", *flags, status=status, env=env).stderr

    return bench


def test_repeated_runs_are_replayed_and_kernels_cached(mock_bench):
    calls = mock_bench(0).splitlines()
    counts = {name: calls.count(f"mock {name}") for name in ("compile", "launch", "replay")}
    assert counts == {"compile": 1, "launch": 8, "replay": 5}
    assert calls.count("mock allocate") == calls.count("mock free") == 1
    assert "mock compile\n" not in mock_bench(0)


@pytest.mark.parametrize(
    ("call", "code", "message"),
    [
        ("init", 100, r"is unavailable: the driver's init failed: mock reply \(100\)"),
        ("allocate", 2, r"cannot take \d+ bytes of memory on 'mock reply'"),
        ("compile", 6, r"kernel softmax_\w+: the compiler failed: mock reply"),
        ("finish", 700, r"the device 'mock reply' is lost: the driver's finish failed"),
        ("replay", 719, r"is lost: the driver's replay failed"),
    ],
)
def test_a_failing_driver_is_named(mock_bench, call, code, message):
    assert re.search(message, mock_bench(1, MOCK_FAILS=call, MOCK_CODE=code))


@pytest.mark.parametrize("call", ["begin_capture", "end_capture", "instantiate"])
def test_a_spoilt_capture_falls_back_to_launches(mock_bench, call):
    calls = mock_bench(0, MOCK_FAILS=call, MOCK_CODE=901).splitlines()
    assert "mock replay" not in calls and calls.count("mock launch") >= 4 * 6


@pytest.fixture(scope="module")
def compilers(mock_library, tmp_path_factory):
    """The environment of a machine whose search path has NVRTC 13, and maybe 12."""
    folders = {release: tmp_path_factory.mktemp("nvrtc") for release in (12, 13)}
    for release, folder in folders.items():
        build_mock(folder / f"libnvrtc.so.{release}", f"-DMOCK_NVRTC={release}")

    def machine(majors, *releases):
        return environment(
            LD_LIBRARY_PATH=":".join(str(folders[release]) for release in releases),
            WEFT_NVRTC_LIBRARY="" if 12 in releases else folders[13] / "libnvrtc.so.13",
            WEFT_CUDA_LIBRARY=mock_library,
            WEFT_KERNEL_CACHE=tmp_path_factory.mktemp("kernels"),
            MOCK_MAJORS=majors,
        )

    return machine


def test_each_device_gets_a_compiler_that_knows_it(weftnn, case, compilers):
    for index, compiled in enumerate(["NVRTC 12 -arch=sm_60", "NVRTC 13 -arch=sm_80"]):
        flags = [f"--device=cuda:{index}", "--dim=batch=2", "--runs=1"]
        result = weftnn("bench", case / "model.onnx", *flags, env=compilers("68", 13, 12))
        assert compiled in result.stderr


@pytest.mark.parametrize(("majors", "chosen"), [("6", "cpu"), ("78", "cuda:1"), ("8", "cuda:0")])
def test_a_device_with_no_compiler_is_not_offered(weftnn, build, compilers, majors, chosen):
    env = compilers(majors, 13)
    lines = re.findall("^cuda.*", weftnn("devices", env=env).stdout, re.MULTILINE)
    assert ["cannot compile for" in line for line in lines] == [major < "8" for major in majors]
    assert ["unavailable" in line for line in lines] == [major < "8" for major in majors]
    script = "import weftnn; print(weftnn.create_context().device)"
    env |= {"PYTHONPATH": str(build / "python")}
    assert subprocess.check_output([sys.executable, "-c", script], env=env, text=True).startswith(
        chosen
    )


@pytest.mark.parametrize(
    ("device", "variable"),
    [("cuda", "CUDA"), ("hip", "HIP"), ("opencl", "OPENCL"), ("fpga", "OPENCL"), ("opengl", "EGL")],
)
def test_a_missing_driver_is_named(weftnn, case, tmp_path, device, variable):
    env = environment(**{f"WEFT_{variable}_LIBRARY": tmp_path / "absent.so"})
    result = weftnn("validate", case / "model.onnx", "--device", device, status=1, env=env)
    assert f"device {device} is unavailable" in result.stderr
    assert "absent.so" in result.stderr


def test_a_wrong_index_is_named(weftnn, case):
    require(weftnn, "opencl")
    result = weftnn("validate", case / "model.onnx", "--device=opencl:99", status=1)
    assert "there is no device opencl:99" in result.stderr


def test_the_library_links_to_no_driver(build):
    needed = subprocess.check_output(["readelf", "-d", build / "libweftnn.so"], text=True)
    assert "NEEDED" in needed
    assert not re.search(
        r"cuda|nvrtc|cublas|hip|OpenCL|GL|dnnl", " ".join(re.findall(r"\[lib.*\]", needed))
    )


@pytest.mark.parametrize("device", ["opencl", "opengl"])
def test_a_damaged_cache_entry_is_rebuilt(weftnn, case, tmp_path, device):
    require(weftnn, device)
    env = environment(WEFT_KERNEL_CACHE=tmp_path)
    weftnn("check", case, "--device", device, env=env)
    (entry,) = tmp_path.iterdir()
    sound, inode = entry.read_bytes(), entry.stat().st_ino
    weftnn("check", case, "--device", device, env=env)
    assert entry.stat().st_ino == inode
    for damaged in (b"", sound[:-9], sound[:-9] + bytes([sound[-9] ^ 1]) + sound[-8:]):
        entry.write_bytes(damaged)
        weftnn("check", case, "--device", device, env=env)
        assert entry.read_bytes() != damaged


def build_opencl_binary(source):
    """Does for the first CPU device what a vendor's compiler does for an FPGA."""
    cl = c.CDLL("libOpenCL.so.1")
    cl.clCreateContext.restype = cl.clCreateProgramWithSource.restype = c.c_void_p
    platforms, count, device, size = (c.c_void_p * 16)(), c.c_uint(), c.c_void_p(), c.c_size_t()
    cpu_type, binary_sizes, binaries = c.c_uint64(2), 0x1165, 0x1166
    cl.clGetPlatformIDs(16, platforms, c.byref(count))
    candidates = map(c.c_void_p, platforms[: count.value])
    if all(cl.clGetDeviceIDs(p, cpu_type, 1, c.byref(device), None) for p in candidates):
        pytest.skip("no OpenCL platform has a CPU device")
    context = c.c_void_p(cl.clCreateContext(None, 1, c.byref(device), None, None, None))
    text = c.byref(c.c_char_p(source))
    program = c.c_void_p(cl.clCreateProgramWithSource(context, 1, text, None, None))
    assert cl.clBuildProgram(program, 0, None, b"-w", None, None) == 0
    assert cl.clGetProgramInfo(program, binary_sizes, c.c_size_t(8), c.byref(size), None) == 0
    binary = c.create_string_buffer(size.value)
    address = c.c_void_p(c.addressof(binary))
    assert cl.clGetProgramInfo(program, binaries, c.c_size_t(8), c.byref(address), None) == 0
    return binary.raw


def test_an_fpga_runs_a_prebuilt_binary(weftnn, case, tmp_path):
    require(weftnn, "opencl")
    body = "a = Softmax(x) b = CumSum(a, one) y = Relu(b)"
    own = write_case(
        tmp_path / "own", f"one = Constant<value_int=1>() {body}", lambda x: softmax(x).cumsum(1)
    )
    source, binary = tmp_path / "kernels.cl", tmp_path / "kernels.bin"
    assert "2 kernels" in weftnn("kernels", own / "model.onnx", source).stdout
    binary.write_bytes(build_opencl_binary(source.read_bytes()))

    def run(command, path, status, program=binary):
        env = environment(WEFT_FPGA_EMULATE=1, WEFT_FPGA_BINARY=program)
        return weftnn(command, path, "--device=fpga", status=status, env=env).stderr

    run("check", own, 0)
    listed = weftnn("devices", env=environment(WEFT_FPGA_EMULATE=0)).stdout
    assert not re.search(r"^fpga.*computes on the CPU", listed, re.MULTILINE)
    other = write_case(tmp_path / "other", "y = Tanh(x)", np.tanh)
    assert "WEFT_FPGA_BINARY lacks it" in run("validate", other / "model.onnx", 1)
    assert "is no program for" in run("validate", case / "model.onnx", 1, source)
    assert "WEFT_FPGA_BINARY is not set" in run("validate", case / "model.onnx", 1, "")


@pytest.mark.full
@pytest.mark.parametrize("device", ["opencl", "opengl", "cuda"])
def test_wpt_runs_on_the_device(weftnn, build, test_data, device):
    require(weftnn, device)
    env = environment(WEFT_TEST_DEVICE=device, WEFT_TEST_DATA=test_data)
    report = subprocess.check_output([build / "tests" / "test_wpt"], env=env, text=True)
    cases, on_device = re.search(r"conformance: of (\d+) float32 cases, (\d+) ran", report).groups()
    assert int(on_device) >= 0.9 * int(cases)


@pytest.mark.full
@pytest.mark.parametrize("device", ["opencl", "opengl", "cuda"])
@pytest.mark.parametrize("name", ["mobilenet_v2", "resnet50", "minilm"])
def test_a_model_runs_wholly_on_the_device(weftnn, cache, name, device):
    require(weftnn, device)
    folder = cache / "models" / name
    if not folder.is_dir():
        pytest.skip(f"{folder} has not been exported")
    weftnn("check", folder, "--device", device, "--atol=2e-4")
    flags = ["--inputs", folder / "test_data_set_0", "--device", device, "--runs=1", "--json"]
    steps = json.loads(weftnn("bench", folder / "model.onnx", *flags, "--profile").stdout)[
        "profile"
    ]
    # The CPU checks the indices among the inputs, and only the result comes back to it.
    assert {step["kernel"] for step in steps if step["device"] == "cpu"} <= {"check"}
    assert [step for step in steps if step["kernel"] == "download"] == steps[-1:]
