"""The Python package's ONNX Runtime interface."""

import array
import copy
import gc
import os
import pickle
import signal
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
import small_models as models
import weftnn as ort
from onnx import helper, numpy_helper
from runtime_oracle import parse

pytestmark = pytest.mark.unsanitized

X, B = np.arange(6, dtype=np.float32).reshape(2, 3), np.float32([1, 2, 3, 4])
FEED, Y = {"x": X, "b": B}, X @ models.WEIGHT + B


@pytest.fixture
def affine(tmp_path):
    return models.affine(tmp_path / "affine.onnx")


@pytest.fixture
def session(affine):
    return ort.InferenceSession(affine)


def identity(tmp_path, dtype, shape):
    return ort.InferenceSession(models.identity(tmp_path / "identity.onnx", dtype, shape))


def check(session, feed=FEED, expected=Y):
    np.testing.assert_allclose(session.run(["y"], feed)[0], expected, rtol=1e-6)


def test_it_answers_as_onnxruntime_does(affine):
    model = onnx.load(affine)
    model.producer_name, model.producer_version, model.model_version = "maker", "2", 7
    model.doc_string, model.domain = "about é", "org.example"
    helper.set_model_props(model, {"labels": "a,b"})

    def answers(module):
        s = module.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
        meta = s.get_modelmeta()
        return (
            [(v.name, v.type, v.shape) for v in s.get_inputs() + s.get_outputs()],
            (meta.producer_name, meta.domain, meta.description, meta.version),
            meta.custom_metadata_map,
            (s.get_providers(), s.get_provider_options()),
            [
                [(y.dtype, np.round(y * 10.0).tolist()) for y in s.run(names, feed)]
                for names in (None, [], ["above", "y"])
                for feed in (FEED, FEED | {"w": -models.WEIGHT}, FEED | {"x": [[1, 2, 3]]})
            ],
        )

    assert answers(ort) == answers(onnxruntime)


@pytest.mark.parametrize(
    "dtype",
    [*["f2", "f4", "f8", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "?"], ml_dtypes.bfloat16],
)
@pytest.mark.parametrize("shape", [(), (0, 2), (3, 2)])
def test_types_and_shapes(tmp_path, dtype, shape):
    x = np.arange(np.prod(shape, dtype=int)).reshape(shape).astype(dtype)
    [y] = identity(tmp_path, dtype, ["n", 2][: len(shape)]).run(None, {"x": x})
    np.testing.assert_array_equal(y, x, strict=True)
    assert y.flags.writeable


class DlpackOnly:
    def __dlpack__(self, **options):
        return X.T.copy().T.__dlpack__(**options)

    def __dlpack_device__(self):
        return X.__dlpack_device__()


def test_every_kind_of_array(session):
    unaligned = np.frombuffer(b"\0" + X.tobytes(), np.float32, offset=1).reshape(2, 3)
    strided = np.repeat(X, 2, axis=1)[:, ::2]
    for x in strided, np.asfortranarray(X), X.astype(">f4"), unaligned, DlpackOnly(), X.tolist():
        check(session, {"x": x, "b": array.array("f", B)})


def test_arrays_are_not_copied(tmp_path):
    values = [models.value(name, "f4", ["n"]) for name in "xy"]
    path = models.save(tmp_path / "m.onnx", [helper.make_node("Neg", "x", "y")], *zip(values))
    session, x = ort.InferenceSession(path), np.ones(1 << 20, np.float32)
    before = ort.memory_in_use()
    tracemalloc.start()
    [y] = session.run(None, {"x": x})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak + ort.memory_in_use() - before < 1.2 * x.nbytes
    session.run(None, {"x": 2 * x})
    assert (y == -1).all()


def test_a_shape_that_depends_on_data(tmp_path):
    values = models.value("x", "f4", [3]), models.value("y", "i8", [1, None])
    path = models.save(tmp_path / "m.onnx", [helper.make_node("NonZero", "x", "y")], *zip(values))
    session = ort.InferenceSession(path)
    results = [session.run(None, {"x": x})[0] for x in ([0, 5, 6], [0, 0, 0], [1, 1, 1])]
    assert [y.tolist() for y in results] == [[[1, 2]], [[]], [[0, 1, 2]]]


@pytest.mark.parametrize(
    ("names", "feed", "message"),
    [
        (None, {"x": X}, "missing: b"),
        (None, {"x": X, "c": B}, "no input 'c'; it has x, b"),
        (None, FEED | {"c": B}, "no input 'c'"),
        (None, FEED | {5: B}, "no input 5"),
        (None, [X, B], "a list, expected a dict"),
        (["z"], FEED, "no output 'z'; it has y, above"),
        (None, FEED | {"x": X.astype("f8")}, "'x' has type float64, expected float32"),
        (None, None, "NoneType, expected a dict"),
        (None, FEED | {"x": None}, "missing: x"),
        (None, FEED | {"x": [["a"] * 3]}, "expected float32"),
        (None, FEED | {"x": [[1], [1, 2]]}, "'x' is not an array"),
        (None, FEED | {"x": X.T}, r"'x'.*\[3, 2\]"),
        (None, FEED | {"x": np.ones((1,) * 20, "f4")}, "'x'.*20"),
    ],
)
def test_bad_feeds(session, names, feed, message):
    with pytest.raises(ort.InvalidArgument, match=message):
        session.run(names, feed)
    check(session)


def test_bad_models(affine, tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        ort.InferenceSession(tmp_path / "absent.onnx")
    with pytest.raises(ort.DataError):
        ort.InferenceSession(affine.read_bytes()[:-30])
    with pytest.raises(TypeError, match="expected a path or bytes"):
        ort.InferenceSession(None)
    with pytest.raises(ValueError, match="null"):
        ort.InferenceSession(f"{affine}\0")


def test_the_file_may_be_overwritten(session, affine):
    affine.write_bytes(b"")
    check(session)


@pytest.mark.parametrize("external", [False, True])
@pytest.mark.parametrize("change", ["overwrite", "replace", "delete"])
def test_a_session_stays_one_model(affine, tmp_path, external, change):
    """Feeding an input that has a default compiles the model again, and so do new providers."""
    model = onnx.load(affine)
    onnx.save(model, affine, save_as_external_data=external, location="w", size_threshold=0)
    session = ort.InferenceSession(affine)
    other = models.identity(tmp_path / "other.onnx", "f4", [3]).read_bytes()
    for path in [affine, tmp_path / "w"][: 1 + external]:
        if change != "overwrite":
            path.unlink()
        if change != "delete":
            path.write_bytes(other)
    (y,) = session.run(["y"], FEED | {"w": 2 * models.WEIGHT})
    np.testing.assert_allclose(y, 2 * X @ models.WEIGHT + B, rtol=1e-6)
    compile_again(session)
    check(session)
    check(copy.deepcopy(session))


def compile_again(session):
    session.get_session_options().intra_op_num_threads += 1
    session.set_providers(["CPUExecutionProvider"])


ROW = {"i": np.int64([1])}


def table_model(path, mebibytes, default):
    """Its answer is 1, plus the input `b` if it has that."""
    model = parse(f"""g (int64[1] i{", float[1] b" * default}) => (float[] y)
        {{ t = Gather(w, i) y = Add(t, b) }}""")
    for name, x in {"w": np.ones(mebibytes << 18, np.float32), "b": np.float32([0])}.items():
        model.graph.initializer.append(numpy_helper.from_array(x, name))
    onnx.save(model, path, save_as_external_data=True, location="w")
    return path


@pytest.mark.parametrize("default", [False, True])
def test_large_bytes_are_compiled_again_with_no_copy_of_them(tmp_path, default):
    data = onnx.load(table_model(tmp_path / "a.onnx", 9, default)).SerializeToString()
    gc.collect()
    before = ort.memory_in_use()
    session = ort.InferenceSession(bytearray(data))
    compile_again(session)
    check(session, ROW, [1])
    assert ort.memory_in_use() - before < 10 << 20


def test_a_small_file_may_be_touched(tmp_path):
    session = ort.InferenceSession(table_model(tmp_path / "a.onnx", 1, False))
    os.utime(tmp_path / "w", (5, 5))
    compile_again(session)
    check(session, ROW, [1])


@pytest.mark.parametrize("default", [False, True])
@pytest.mark.parametrize("change", ["truncate", "overwrite", "delete"])
def test_a_large_file_is_watched_under_any_name(tmp_path, change, default):
    session = ort.InferenceSession(table_model(tmp_path / "a.onnx", 49 if default else 9, default))
    moved, fed = (tmp_path / "w").rename(tmp_path / "moved"), ROW | {"b": np.float32([2])}
    if change == "delete":
        moved.unlink()
        compile_again(session)
        check(session, *((fed, [3]) if default else (ROW, [1])))
        return
    with moved.open("wb" if change == "truncate" else "r+b") as file:
        file.write(bytes(8))
    os.utime(moved, (5, 5))  # The clock may not have ticked since the file was made.
    session.set_providers(["CPUExecutionProvider"])
    with pytest.raises(ort.InvalidStateError, match="overwritten"):
        compile_again(session)
    with pytest.raises(ort.Error, match=r"'b'.*overwritten" if default else "'b'"):
        session.run(None, fed)
    for same in (session, copy.copy(session), copy.deepcopy(session)):
        check(same, ROW, [1])


def test_a_session_closes_its_files(tmp_path):
    path = table_model(tmp_path / "a.onnx", 9, False)
    gc.collect()
    before = len(os.listdir("/proc/self/fd"))
    check(ort.InferenceSession(path), ROW, [1])
    gc.collect()
    assert len(os.listdir("/proc/self/fd")) == before


PEAK = """
import re, sys, weftnn
session = weftnn.InferenceSession(sys.argv[1])
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


@pytest.mark.parametrize("mebibytes", [47, 128])
def test_a_default_does_not_double_the_weights(tmp_path, binding_environment, mebibytes):
    command = [sys.executable, "-c", PEAK, table_model(tmp_path / "a.onnx", mebibytes, True)]
    kibibytes = int(subprocess.check_output(command, env=binding_environment))
    assert kibibytes / 1024 < 1.15 * mebibytes + 80


@pytest.mark.parametrize(
    ("x", "layer", "one", "shape"),
    [
        (
            "float[1, 1, 1024]",
            "RNN <hidden_size = 1024> (x, {0}, {0})",
            np.float32(1),
            [1, 1024, 1024],
        ),
        ("uint8[1, 2048]", "MatMulInteger(x, {0})", np.int8(1), [2048, 2048]),
    ],
)
def test_computed_weights_go_as_they_are_packed(
    tmp_path, binding_environment, x, layer, one, shape
):
    """Each of 32 layers has 4 MiB of weights that a Neg makes while the model loads."""
    layers = [f"w{i} = Neg(c{i}) y{i} = {layer.format(f'w{i}')}" for i in range(32)]
    names = ", ".join(f"y{i}" for i in range(32))
    kind = "float" if one.dtype == np.float32 else "int32"
    model = parse(f"g ({x} x) => ({kind}[] y) {{ {' '.join(layers)} y = Max({names}) }}")
    for i in range(32):
        model.graph.initializer.append(numpy_helper.from_array(np.full(shape, one + i), f"c{i}"))
    onnx.save(model, tmp_path / "a.onnx")
    command = [sys.executable, "-c", PEAK, tmp_path / "a.onnx"]
    kibibytes = int(subprocess.check_output(command, env=binding_environment))
    assert kibibytes / 1024 < 1.15 * 128 + 80


def test_options(affine):
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_free_dimension_override_by_name("batch", 2)
    options.add_free_dimension_override_by_name("absent", 5)
    session = pickle.loads(pickle.dumps(ort.InferenceSession(affine, options)))
    assert session.get_outputs()[0].shape == [2, 4]
    check(session)


def test_providers_are_preferences(affine):
    absent = [("CUDAExecutionProvider", {"device_id": 99}), "CoreMLExecutionProvider"]
    with pytest.warns(UserWarning, match="is not available") as caught:
        session = ort.InferenceSession(affine, providers=[*absent, "CPUExecutionProvider"])
    assert [warning.filename for warning in caught] == [__file__] * 2
    assert session.get_providers() == ["CPUExecutionProvider"]
    assert "CPUExecutionProvider" in ort.get_available_providers()
    with pytest.warns(UserWarning, match="is not available.*using CPUExecutionProvider"):
        check(ort.InferenceSession(affine, providers=absent))


def test_threads_share_a_session(session):
    def work(rows):
        x = np.full((rows, 3), rows, np.float32)
        for _ in range(30):
            check(session, {"x": x, "b": B}, x @ models.WEIGHT + B)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(1, 17)))


@pytest.mark.unsanitized  # The child can inherit a lock of the sanitizer's allocator.
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_fork_after_a_threaded_run(root):
    model = ort.load(root / "examples/digits/model.onnx", threads=2)
    feed = {"picture": np.random.default_rng(0).random((64, 1, 16, 16), np.float32)}
    expected = model.run(feed)["probabilities"]
    if (child := os.fork()) == 0:
        try:
            os._exit(0 if np.allclose(model.run(feed)["probabilities"], expected) else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0


def test_another_thread_terminates_a_run(tmp_path, session):
    slow, options = ort.InferenceSession(models.slow(tmp_path / "slow.onnx")), ort.RunOptions()
    threading.Timer(0.2, setattr, (options, "terminate", True)).start()  # This needs the GIL.
    with pytest.raises(ort.AbortError):
        slow.run(None, {"b": B}, options)
    with pytest.raises(ort.AbortError):
        session.run(None, FEED, options)
    options.terminate = False
    assert session.run(["y"], FEED, options)[0].shape == (2, 4)


def test_another_thread_cancels_a_load(tmp_path, affine):
    path, options = models.slow_to_load(tmp_path / "slow.onnx"), ort.SessionOptions()
    gc.collect()
    held = ort.memory_in_use()
    threading.Timer(0.2, options.set_load_cancellation_flag, (True,)).start()
    with pytest.raises(ort.AbortError, match="the load was cancelled"):
        ort.InferenceSession(path, options)
    assert ort.memory_in_use() == held
    with pytest.raises(ort.AbortError):
        ort.InferenceSession(affine, pickle.loads(pickle.dumps(options)))
    options.set_load_cancellation_flag(False)
    check(ort.InferenceSession(affine, options))


INTERRUPTED = """
import os, signal, sys, threading, weftnn
def interrupt_soon():
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
def carry_on(*_):
    print("handled")
    signal.signal(signal.SIGINT, signal.default_int_handler)
    interrupt_soon()
signal.signal(signal.SIGINT, carry_on)
{before}
interrupt_soon()
{call}
"""


@pytest.mark.parametrize(
    ("make", "before", "call"),
    [
        (models.slow, "model = weftnn.load(sys.argv[1])", "model.run({'b': [0, 0, 0, 0]})"),
        (models.slow_to_load, "", "weftnn.load(sys.argv[1])"),
        (models.slow_to_load, "", "weftnn.InferenceSession(sys.argv[1])"),
    ],
)
def test_ctrl_c_stops_a_call_unless_its_handler_returns(
    tmp_path, binding_environment, make, before, call
):
    program = INTERRUPTED.format(before=before, call=call)
    command = [sys.executable, "-c", program, make(tmp_path / "slow.onnx")]
    result = subprocess.run(
        command, env=binding_environment, capture_output=True, text=True, timeout=120
    )
    assert (result.returncode, result.stdout) == (-signal.SIGINT, "handled\n")
    assert "KeyboardInterrupt" in result.stderr


def test_memory_is_flat(session):
    strided = FEED | {"x": np.asfortranarray(X)}

    def held_after(calls):
        for k in range(calls):
            session.run(None, FEED if k % 50 else strided)
            if k % 500 == 0:
                with pytest.raises(ort.InvalidArgument):
                    session.run(None, {"x": X, "b": X})
        gc.collect()
        # The interpreter's attribute cache is bounded, but fills at random.
        (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
        return sys.getallocatedblocks(), ort.memory_in_use(), sys.getrefcount(X)

    before, after = held_after(1000), held_after(100_000)
    assert after[0] - before[0] < 100
    assert after[1:] == before[1:]


def test_the_memory_limit(affine):
    ort.set_memory_limit(1)
    try:
        with pytest.raises(MemoryError):
            ort.load(affine)
    finally:
        ort.set_memory_limit(0)


def test_outputs_count_against_the_memory_limit(tmp_path):
    nodes = [helper.make_node("Expand", ["x", "shape"], [name]) for name in "yz"]
    outputs = [models.value(name, "f4", None) for name in "yz"]

    def run(*shape):
        inputs, sizes = [models.value("x", "f4", [1])], {"shape": np.int64(shape)}
        model = ort.load(models.save(tmp_path / "m.onnx", nodes, inputs, outputs, sizes))
        return model.run({"x": [1]})

    ort.set_memory_limit(ort.memory_in_use() + (16 << 20))
    try:
        assert run(1 << 20)["z"].all()
        with pytest.raises(ort.OutOfMemoryError, match="would pass the limit"):
            run(3 << 20)
    finally:
        ort.set_memory_limit(0)
    with pytest.raises(ort.OutOfMemoryError, match="cannot allocate"):
        run(1 << 23, 1 << 23)


@pytest.mark.parametrize("x", [[1, 256], [-1, 0], [1, 1 << 70], [np.array(300), np.array(0)]])
def test_lists_never_wrap(tmp_path, x):
    with pytest.raises(ort.InvalidArgument, match="'x' has values outside uint8's 0 to 255"):
        identity(tmp_path, "u1", [2]).run(None, {"x": x})


def test_a_list_may_span_uint64(tmp_path):
    x = [1, 2**64 - 1]
    assert identity(tmp_path, "u8", [2]).run(None, {"x": x})[0].tolist() == x


def test_a_string_is_one_name(affine):
    assert ort.InferenceSession(affine).run("above", FEED)[0].dtype == bool
    for load in ort.load, ort.load_network:
        with pytest.raises(ort.InvalidArgument, match="'weights'"):
            load(affine, free_inputs="weights")


def test_an_absolute_path_needs_no_working_folder(affine, tmp_path, monkeypatch):
    (tmp_path / "gone").mkdir()
    monkeypatch.chdir(tmp_path / "gone")
    (tmp_path / "gone").rmdir()
    check(ort.InferenceSession(affine))
