"""libonnxruntime.so under ONNX Runtime's bindings for other languages, beside the real library."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

pytestmark = pytest.mark.unsanitized

CLIENTS = Path(__file__).parent / "clients"
GO_BINDING = "github.com/yalue/onnxruntime_go"
GO_VERSION, JAVA_VERSION, WRAPPER_VERSION = "v1.38.0", "1.29.0", "1.24.2"
OLDEST_RUST = (1, 92)

MODEL = """
<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": 3], metadata_props: ["licence": "none"]>
client (float[n, 4] x, string[n] text)
    => (float[n, 4] y, string[n] twice, seq(map(int64, float)) classes) {
  hidden = Gemm(x, first, bias)
  active = Tanh(hidden)
  y = MatMul(active, second)
  chances = Softmax(y)
  classes = ai.onnx.ml.ZipMap<classlabels_int64s = [7, 5, 3, 1]>(chances)
  twice = StringConcat(text, text)
}
"""


def output_of(*command, folder=None, **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def give_up(reason):
    """`make test-clients` must not pass without having run a client."""
    (pytest.fail if os.environ.get("WEFT_TEST_CLIENTS") == "1" else pytest.skip)(reason)


def need(program):
    if not shutil.which(program):
        give_up(f"{program} is not installed")


@pytest.fixture(scope="module")
def ours(build):
    """The folder of our library."""
    return build / "onnxruntime"


@pytest.fixture(scope="module")
def theirs(tmp_path_factory):
    """A folder that has the real library under the same names."""
    import onnxruntime

    folder = tmp_path_factory.mktemp("real")
    [library] = Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so.1.*")
    if not library.name.endswith(".1.32.0"):
        pytest.skip(f"the tests are written for ONNX Runtime 1.32.0, not {library.name}")
    for name in "libonnxruntime.so", "libonnxruntime.so.1":
        (folder / name).symlink_to(library)
    return folder


@pytest.fixture(scope="module")
def compare(ours, tmp_path_factory):
    """Gives a function that checks what a client prints on the two libraries."""
    folder, model = tmp_path_factory.mktemp("client"), onnx.parser.parse_model(MODEL)
    random = np.random.default_rng(0)
    for name, shape in ("first", (4, 48)), ("bias", (48,)), ("second", (48, 4)):
        weights = random.normal(0, 0.3, shape).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
    onnx.save(model, folder / "model.onnx")

    def words_on(client, libraries):
        library, *lines, trace = client(libraries, folder / "model.onnx", folder / "t").splitlines()
        events = json.loads(Path(trace.removeprefix("trace ")).read_text())
        kernels = {event["args"].get("kernel") for event in events}
        # Only weftnn's traces name its kernels.
        assert ("weftnn" in library) == ("matmul" in kernels) == (libraries == ours)
        return " ".join(lines).split()

    def check(client, real):
        found, expected = words_on(client, ours), words_on(client, real)
        assert found.count("y") >= 8
        for a, b in zip(found, expected, strict=True):
            assert a == b or float(a) == pytest.approx(float(b), abs=2e-5), (found, expected)

    return check


@pytest.fixture(scope="module")
def go_module(tmp_path_factory):
    """The folder of a module that needs the Go binding, and the binding's own."""
    need("go")
    folder = tmp_path_factory.mktemp("go")
    output_of("go", "mod", "init", "client", folder=folder)
    output_of("go", "get", f"{GO_BINDING}@{GO_VERSION}", folder=folder)
    binding = output_of("go", "list", "-m", "-f", "{{.Dir}}", GO_BINDING, folder=folder)
    return folder, Path(binding.strip())


def test_every_binding_names_the_pinned_release(root):
    """Each is in another language, and pip reads its own before anything is built."""
    pins = (root / "requirements.txt").read_text()
    release, minor = re.search(r"^onnxruntime==(1\.(\d+)\.\d+)", pins, re.MULTILINE).groups()
    for path, text in {
        "onnxruntime/c/api.h": f"ORT_NEWEST_VERSION = {minor} ",
        "onnxruntime/c/table.c": f'RELEASE "{release}"',
        "onnxruntime/library.cmake": f"minor RANGE {minor})",
        "onnxruntime/node/env.cjs": f'"{release}+weftnn"',
        "onnxruntime/python/pyproject.toml": f'"{release}+weftnn"',
        "python/weftnn/_environment.py": f'"{release}+weftnn"',
    }.items():
        assert text in (root / "bindings" / path).read_text(), path


def test_only_onnx_runtimes_symbols_are_exported(ours):
    library = ours / "libonnxruntime.so"
    symbols = output_of("nm", "--dynamic", "--defined-only", "--just-symbols", library).split()
    assert {"OrtGetApiBase", "VERS_1.17.3", "VERS_1.32.0"} <= set(symbols)
    assert all(re.fullmatch(r"Ort\w+|VERS_[\d.]+", symbol) for symbol in symbols)
    section = output_of("readelf", "--dynamic", library)
    assert "[libonnxruntime.so.1]" in section
    assert "NODELETE" in section
    assert not re.search(r"NEEDED.*(weftnn|json)", section)


@pytest.mark.parametrize("part", ["values", "runs", "sessions", "threads"])
def test_onnx_runtime_passes_the_tests_of_the_table(part, root, build, theirs):
    program = build / "tests" / f"test_onnxruntime_{part}"
    if not program.exists():
        pytest.skip("the C tests are not built")
    assert "version 1.32.0\n" in output_of(program, folder=root, LD_LIBRARY_PATH=theirs)


def same_type(expression, declared):
    return f"__builtin_types_compatible_p(__typeof__({expression}), {declared})"


def entry_checks(entries):
    rows = re.findall(r"^(ENTRY|HINT|MISSING|NOTHING|ZERO)\(([^)]*)\)", entries, re.MULTILINE)
    # The header is of version 31, to which 32 adds one entry.
    yield f"sizeof(OrtApi) == {len(rows) - 1} * sizeof(void *)"
    for index, (kind, text) in enumerate(rows[:-1]):
        parts = [part.strip() for part in text.split(",")]
        if kind not in ("ENTRY", "ZERO"):
            parts.insert(0, "void" if kind == "NOTHING" else "OrtStatus *")
        result, name, *parameters = parts
        member = f"((OrtApi *)0)->{name}"
        yield f"offsetof(OrtApi, {name}) == {index} * sizeof(void *)"
        if kind == "ENTRY":
            yield same_type(member, f"{result} (*)({', '.join(parameters)})")
        elif result == "void *":
            yield f"!{same_type(member, 'OrtStatus *(*)()')} && !{same_type(member, 'void (*)()')}"
        else:
            # Empty brackets match any parameters but those that C would widen.
            forms = f"{result} (*)()", f"{result} (*)(OrtSessionOptions *, bool)"
            yield " || ".join(same_type(member, form) for form in forms)


@pytest.mark.clients
@pytest.mark.sample
def test_declarations_match_the_real_header(root, go_module, tmp_path):
    ours = root / "bindings/onnxruntime/c"
    types, api = (ours / "types.h").read_text(), (ours / "api.h").read_text()
    # C allows these to be declared again only with the same types.
    source = re.findall(r"^typedef (?:struct|void) [^;]*;", types, re.MULTILINE)
    source += re.findall(r"^ORT_EXPORTED ([^;]*;)", api, re.MULTILINE)
    checks = list(entry_checks((ours / "entries.def").read_text()))
    checks += [f"{name} == {number}" for name, number in re.findall(r"(\w+) = (-?\d+),", types)]
    for struct, body in re.findall(r"^struct (\w+) {(.*?)^};", types, re.MULTILINE | re.DOTALL):
        source.append(f"struct our_{struct} {{{body}}};")
        for pointer, plain in re.findall(r"\(\*(\w+)\)|(\w+);", body):
            member = pointer or plain
            checks.append(
                f"offsetof({struct}, {member}) == offsetof(struct our_{struct}, {member})"
            )
            declared = f"__typeof__(((struct our_{struct} *)0)->{member})"
            checks.append(same_type(f"(({struct} *)0)->{member}", declared))
    assert len(checks) > 900
    source += [f'_Static_assert({check}, "");' for check in checks]
    (tmp_path / "check.c").write_text("\n".join(source))
    headers = "-include", "stddef.h", "-include", go_module[1] / "onnxruntime_c_api.h"
    output_of("cc", "-std=gnu11", "-fsyntax-only", *headers, tmp_path / "check.c")


@pytest.mark.clients
@pytest.mark.sample
def test_cxx_wrapper_that_was_linked_to_an_older_release(cache, compare, tmp_path):
    package = cache / f"onnxruntime-cpp-{WRAPPER_VERSION}"
    headers = package / "include/onnxruntime/core/session"
    if not (headers / "onnxruntime_cxx_api.h").exists():
        need("micromamba")
        wanted = "--channel", "conda-forge", f"onnxruntime-cpp={WRAPPER_VERSION}=*cpu"
        output_of("micromamba", "create", "--yes", "--prefix", package, *wanted)
    program, real = tmp_path / "client", package / "lib"
    flags = (
        "-std=c++17",
        f"-I{headers}",
        f"-L{real}",
        "-lonnxruntime",
        "-Wl,--allow-shlib-undefined",
    )
    output_of("c++", CLIENTS / "wrapper_client.cpp", *flags, "-o", program)
    compare(lambda libraries, *rest: output_of(program, *rest, LD_LIBRARY_PATH=libraries), real)

    # A search path in the program itself comes before LD_LIBRARY_PATH.
    fixed = f"-Wl,--disable-new-dtags,-rpath,{real}"
    output_of("c++", CLIENTS / "wrapper_client.cpp", *flags, fixed, "-o", program)

    def preloaded(libraries, *rest):
        return output_of(program, *rest, LD_PRELOAD=libraries / "libonnxruntime.so.1")

    compare(preloaded, real)


@pytest.mark.clients
def test_rust_ort(cache, compare, theirs):
    need("cargo")
    version = re.search(r"(\d+)\.(\d+)", output_of("cargo", "--version"))
    if tuple(map(int, version.groups())) < OLDEST_RUST:
        give_up(f"the ort crate needs a newer Rust than {version[0]}")
    project = shutil.copytree(CLIENTS / "rust", cache / "rust-client", dirs_exist_ok=True)
    output_of("cargo", "build", "--quiet", folder=project, CARGO_TARGET_DIR=project / "target")

    def client(libraries, *rest):
        library = libraries / "libonnxruntime.so.1"
        return output_of(project / "target/debug/client", *rest, ORT_DYLIB_PATH=library)

    compare(client, theirs)


@pytest.mark.clients
def test_java(cache, compare, ours, tmp_path):
    need("mvn")
    jar = cache / f"onnxruntime-{JAVA_VERSION}.jar"
    if not jar.exists():
        artifact = f"-Dartifact=com.microsoft.onnxruntime:onnxruntime:{JAVA_VERSION}"
        output_of("mvn", "-B", "dependency:copy", artifact, f"-DoutputDirectory={cache}")
    output_of("javac", "-cp", jar, "-d", tmp_path, CLIENTS / "JavaClient.java")

    def client(libraries, *rest):
        swap = [f"-Donnxruntime.native.onnxruntime.path={ours}/libonnxruntime.so"]
        flags = swap if libraries == ours else []
        return output_of("java", *flags, "-cp", f"{jar}:{tmp_path}", "JavaClient", *rest)

    compare(client, jar)


@pytest.mark.clients
def test_go_bindings_own_tests(go_module, ours, record_property):
    module, binding = go_module
    output_of("go", "test", "-c", "-o", "tests", GO_BINDING, folder=module)
    library = {"ONNXRUNTIME_SHARED_LIBRARY_PATH": str(ours / "libonnxruntime.so.1")}
    command = module / "tests", "-test.v"
    run = subprocess.run(command, cwd=binding, env=os.environ | library, capture_output=True)
    report = run.stdout.decode()
    passed, failed = (re.findall(rf"^--- {word}: (\w+)", report, re.M) for word in ("PASS", "FAIL"))
    record_property("passed", len(passed))
    assert "+weftnn" in report
    assert len(passed) >= 51, report
    assert all(name.startswith("TestLoraAdapter") for name in failed), report
