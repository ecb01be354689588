"""The Python package beside ONNX Runtime's: the same names, results and exceptions."""

import copy
import ctypes
import gc
import importlib
import importlib.util
import json
import pickle
import queue
import subprocess
import sys
import threading
import weakref

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
import weftnn
from runtime_oracle import parse

pytestmark = pytest.mark.unsanitized

X = np.arange(6, dtype=np.float32).reshape(3, 2)
AFFINE = """g (float[n, 2] x, float[2] w) => (float[n, 2] y, float[n, 2] z)
    <float[2] w = {1.0, 2.0}, float[2] k = {3.0, 4.0}> { y = Add(x, w) z = Mul(x, k) }"""
REPEAT = "g (float[n] x) => (seq(float[n]) y) { y = SequenceConstruct(x, x) }"
NONZERO = "g (float[n] x) => (int64[1, k] y) { y = NonZero(x) }"
HALVES = """g (bfloat16[n] x) => (bfloat16[n] y)
    { f = Cast<to = 1>(x) d = Add(f, f) y = Cast<to = 16>(d) }"""


def session(ort, text=AFFINE, options=None):
    return ort.InferenceSession(parse(text).SerializeToString(), options)


def inner(ort, name="capi.onnxruntime_pybind11_state"):
    return importlib.import_module(f"{ort.__name__}.{name}")


def plain(x):
    if isinstance(x, np.ndarray):
        return x.dtype.name, x.shape, x.tolist()
    return [plain(item) for item in x] if isinstance(x, list | tuple) else x


def alike(function):
    """Makes a test that `function(ort)` gives the same for both packages."""

    def test():
        assert plain(function(weftnn)) == plain(function(onnxruntime))

    return test


def public(thing):
    return {name for name in dir(thing) if not name.startswith("_")}


# ---- Names ----


def test_every_name_is_there_or_explained():
    incidental = {"contextlib", "import_capi_exception", "onnxruntime_validation", "backend"}
    for name in public(onnxruntime) - public(weftnn) - incidental:
        with pytest.raises(AttributeError, match=f"lacks ONNX Runtime's onnxruntime.{name}\\. ."):
            getattr(weftnn, name)


def test_classes_have_the_same_members():
    s, device = session(weftnn), weftnn.get_ep_devices()[-1]
    samples = s.get_inputs()[0], s.get_modelmeta(), s.get_input_memory_infos()[0], device
    instances = {type(x).__name__: x for x in (*samples, device.device, weftnn.RunOptions())}
    for name in public(onnxruntime) & public(weftnn):
        ours, theirs = getattr(weftnn, name), getattr(onnxruntime, name)
        if hasattr(theirs, "__members__"):
            assert ours.__members__ == {k: int(x) for k, x in theirs.__members__.items()}
        elif isinstance(theirs, type):
            assert public(theirs) <= public(instances.get(name, ours))


def test_an_absent_member_says_what_to_use():
    with pytest.raises(AttributeError, match=r"Session.get_provider_graph_.*weftnn inspect"):
        session(weftnn).get_provider_graph_assignment_info()
    with pytest.raises(AttributeError, match=r"quantize_matmul_4bits.*real ONNX Runtime"):
        inner(weftnn, "capi._pybind_state").quantize_matmul_4bits()
    assert inner(weftnn, "capi.build_and_package_info").__version__ == weftnn.__version__


def test_every_exception_is_there():
    for name, x in vars(inner(onnxruntime)).items():
        if isinstance(x, type) and issubclass(x, Exception):
            assert issubclass(getattr(inner(weftnn, "capi._pybind_state"), name), weftnn.Error)


@pytest.mark.parametrize("name", ["quantization", "transformers.optimizer", "training"])
def test_an_absent_module_says_what_to_use(name):
    parent, _, child = f"weftnn.{name}".rpartition(".")
    assert importlib.util.find_spec(f"weftnn.{name}") is None
    assert not hasattr(importlib.import_module(parent), child)
    for statement in f"import weftnn.{name}.inner", f"from {parent} import {child}":
        with pytest.raises(ModuleNotFoundError, match=f"onnxruntime.{name}.*real ONNX Runtime"):
            exec(statement)


ALIASED = """
import sys, weftnn
sys.modules["onnxruntime"] = weftnn
from onnxruntime.capi._pybind_state import InvalidArgument, OrtValue
from onnxruntime.transformers.io_binding_helper import TypeHelper
assert (InvalidArgument, OrtValue) == (weftnn.InvalidArgument, weftnn.OrtValue)
import onnxruntime.quantization
"""


def test_the_package_under_another_name(binding_environment):
    command = [sys.executable, "-c", ALIASED]
    result = subprocess.run(command, env=binding_environment, capture_output=True, text=True)
    assert "ModuleNotFoundError: this is weftnn" in result.stderr


@alike
def test_descriptions(ort):
    s = session(ort, "g (float[?, 2] x) => (float[a, 2] y) { y = Relu(x) }")
    ports = s.get_inputs() + s._outputs_meta + session(ort).get_overridable_initializers()
    memory, gpu = s.get_input_memory_infos()[0], ort.OrtDevice.make("cuda", 1)
    return (
        [str(port) for port in ports],
        (s._providers, s._provider_options, s._model_path, s._model_bytes),
        (s.get_modelmeta().graph_name, s.end_profiling(), s.get_profiling_start_time_ns()),
        (memory.name, memory.device_id, int(memory.allocator_type), int(memory.mem_type)),
        (gpu.device_type(), gpu.device_id(), gpu.device_vendor_id(), gpu.device_mem_type()),
    )


@alike
def test_liberties_that_clients_take(ort):
    s, model, cpu = session(ort), parse(AFFINE).SerializeToString(), ["CPUExecutionProvider"]
    slips = (cpu, [None]), (cpu, {"a": 1}), (None, [{}, {}])
    return (
        s.run(None, {"w": None, "x": X, "past": None}),
        s._sess.run(["y"], {"x": X}, None),
        len(set(s.get_outputs() + s._overridable_initializers + s.get_outputs())),
        [ort.InferenceSession(model, None, *slip).get_providers() for slip in slips],
    )


def test_type_helper():
    helper, s = inner(weftnn, "transformers.io_binding_helper").TypeHelper, session(weftnn, NONZERO)
    assert helper.get_io_numpy_type_map(s) == {"x": np.float32, "y": np.int64}
    assert helper.get_io_onnx_type_map(s) == {"x": 1, "y": 7}
    assert helper.get_output_type(s, "y") == "tensor(int64)"
    with pytest.raises(ValueError, match="bfloat16"):
        helper.ort_type_to_numpy_type("tensor(bfloat16)")


# ---- Values ----


def described(v):
    return v.shape(), v.data_type(), v.element_type(), v.device_name(), v.tensor_size_in_bytes()


@alike
def test_values(ort):
    make, x = ort.OrtValue, X.copy()
    shared, copied = make.ortvalue_from_numpy(x), make.ortvalue_from_numpy(x.T)
    shared.update_inplace(-X)
    kinds = np.bool_, np.float16, np.uint64, 1, 16, 17, 22
    return (
        [described(v) for v in (shared, copied, make.ortvalue_from_numpy(np.array(3)))],
        [described(make.ortvalue_from_shape_and_type([3], kind)) for kind in kinds],
        described(make.ortvalue_from_numpy_with_onnx_type(X.astype("u2"), 16)),
        (x, shared.numpy(), np.asarray(copied), shared.data_ptr() == x.ctypes.data),
        (shared.is_tensor(), shared.has_value(), np.shares_memory(shared.numpy(), x)),
        session(ort).run(["z", "y", "z"], {"x": shared}),
    )


@alike
def test_a_sequence_passes_between_sessions(ort):
    feed = {"x": ort.OrtValue.ortvalue_from_numpy(X[1])}
    [v] = session(ort, REPEAT).run_with_ort_values(None, feed)
    joined = "g (seq(float[n]) x) => (float[m] y) { y = ConcatFromSequence<axis = 0>(x) }"
    [y] = session(ort, joined).run_with_ort_values(["y"], {"x": v})
    return v.data_type(), v.element_type(), v.is_tensor(), v.is_tensor_sequence(), y.numpy()


@alike
def test_bfloat16_by_its_bits(ort):
    bits = X[1].astype(ml_dtypes.bfloat16).view("u2")
    feed = {"x": ort.OrtValue.ortvalue_from_numpy_with_onnx_type(bits, 16)}
    [y] = session(ort, HALVES).run_with_ort_values(None, feed)
    return described(y), ctypes.string_at(y.data_ptr(), 4)


@pytest.mark.parametrize("kind", [1, 7, 10, 16])
@pytest.mark.parametrize(("giver", "taker"), [(weftnn, onnxruntime), (onnxruntime, weftnn)])
def test_dlpack_shares_memory(giver, taker, kind):
    given = giver.OrtValue.ortvalue_from_shape_and_type([2, 3], kind)
    taken = taker.OrtValue.from_dlpack(given)
    assert (described(taken), taken.data_ptr()) == (described(given), given.data_ptr())


def test_a_value_keeps_its_memory_alive():
    values = [weftnn.OrtValue.from_dlpack(x) for x in (X.copy(), X.copy().__dlpack__())]
    arrays = [np.from_dlpack(values[0]), values[1].numpy()]
    values[1].update_inplace(X)
    del values
    gc.collect()
    assert plain([*arrays, -X]) == plain([X, X, -X])


# ---- Binding ----


def run_bound(s, *calls):
    binding = s.io_binding()
    for method, *arguments in calls:
        getattr(binding, method)(*arguments)
    s.run_with_iobinding(binding)
    return binding


FEED_X, FETCH_Y = ("bind_cpu_input", "x", X), ("bind_output", "y")


@alike
def test_raw_pointers(ort):
    y, z = np.zeros_like(X), np.zeros_like(X)
    binding = run_bound(
        session(ort),
        ("bind_input", "x", "cpu", 0, np.float32, X.shape, X.ctypes.data),
        ("bind_output", "z"),
        ("bind_output", "y", "cpu", 0, np.float32, y.shape, y.ctypes.data),
        ("bind_output", "z", "cpu", 0, 1, [3, 2], z.ctypes.data),
    )
    empty = run_bound(session(ort), ("bind_input", "x", "cpu", 0, 1, [0, 2], 0), FETCH_Y)
    return y, z, binding.copy_outputs_to_cpu(), empty.copy_outputs_to_cpu()


@alike
def test_outputs_that_only_a_run_can_size(ort):
    y, feed = np.zeros((1, 5), np.int64), ("bind_cpu_input", "x", X.ravel())
    run_bound(session(ort, NONZERO), feed, (*FETCH_Y, "cpu", 0, np.int64, y.shape, y.ctypes.data))
    made = [run_bound(session(ort, text), feed, FETCH_Y) for text in (NONZERO, REPEAT)]
    return y, [binding.copy_outputs_to_cpu() for binding in made]


@alike
def test_a_binding_runs_again_in_the_same_memory(ort):
    results = []
    for text, x in (AFFINE, X.copy()), (NONZERO, np.float32([0, 1])):
        s = session(ort, text)
        binding = run_bound(s, ("bind_cpu_input", "x", x), FETCH_Y)
        [y], first = binding.get_outputs(), binding.copy_outputs_to_cpu()
        x[:] = x[::-1].copy()
        s.run_with_iobinding(binding)
        results.append((first, y.numpy().copy()))
    return results


def test_a_cache_goes_from_output_to_input_with_no_copy():
    text = "g (float[p] past, float[1] x) => (float[q] y) { y = Concat<axis = 0>(past, x) }"
    s, rows = session(weftnn, text), 1 << 20
    cache, before = weftnn.OrtValue.ortvalue_from_shape_and_type([rows], 1), weftnn.memory_in_use()
    binding = s.io_binding()
    for step in range(3):
        binding.bind_ortvalue_input("past", cache)
        binding.bind_cpu_input("x", np.float32([step]))
        cache.numpy()[step] = 7  # The binding sees this only if it took no copy.
        if step < 2:
            binding.bind_output("y")
        s.run_with_iobinding(binding)
        [cache] = binding.get_outputs()
    assert cache.numpy()[[0, 1, 2, 3, -2, -1]].tolist() == [7, 7, 7, 0, 1, 2]
    assert weftnn.memory_in_use() - before < rows


def test_one_value_bound_to_both_is_updated_in_place():
    s, x = session(weftnn), X.copy()
    both = weftnn.OrtValue.ortvalue_from_numpy(x)
    calls = ("bind_ortvalue_input", "x", both), ("bind_ortvalue_output", "y", both)
    binding = run_bound(s, *calls, ("bind_output", "z"))
    s.run_with_iobinding(binding)
    assert binding.get_outputs()[0] is both
    assert plain([x, binding.copy_outputs_to_cpu()[1]]) == plain(
        [X + np.float32([2, 4]), (X + np.float32([1, 2])) * np.float32([3, 4])]
    )


def test_binding_leaks_nothing():
    s, y = session(weftnn), np.zeros_like(X)

    def held_after(calls):
        for _ in range(calls):
            run_bound(
                s, FEED_X, (*FETCH_Y, "cpu", 0, 1, y.shape, y.ctypes.data), ("bind_output", "z")
            )
            with pytest.raises(RuntimeError):
                run_bound(s, FEED_X, (*FETCH_Y, "cpu", 0, 1, [1], y.ctypes.data))
        gc.collect()
        return sys.getallocatedblocks(), weftnn.memory_in_use(), sys.getrefcount(X)

    before, after = held_after(100), held_after(3000)
    assert after[0] - before[0] < 1500 and after[1:] == before[1:]


@alike
def test_vectors_of_values(ort):
    feeds, fetches = inner(ort).OrtValueVector(), inner(ort).OrtValueVector()
    feeds.push_back(ort.OrtValue.ortvalue_from_numpy(X)._get_c_value())
    devices = [ort.OrtDevice.make("cpu", 0)._get_c_device()]
    session(ort).run_with_ortvaluevector(ort.RunOptions(), ["x"], feeds, ["z"], fetches, devices)
    return len(fetches), fetches[0].numpy().copy()


# ---- Misuse ----


def terminated(ort):
    options = ort.RunOptions()
    options.terminate = True
    session(ort).run(None, {"x": X}, options)


def with_options(ort, *calls):
    options = ort.SessionOptions()
    for method, *arguments in calls:
        getattr(options, method)(*arguments)
    return session(ort, options=options)


def value(ort, x=X):
    return ort.OrtValue.ortvalue_from_numpy(x.copy())


def bound_to(ort, dtype, shape, text=AFFINE, x=X):
    place = ("bind_ortvalue_output", "y", value(ort, np.zeros(shape, dtype)))
    run_bound(session(ort, text), ("bind_cpu_input", "x", x), place)


MISUSES = {
    "missing: x": lambda ort: session(ort).run(None, {}),
    "no input 'q'": lambda ort: session(ort).run(None, {"x": X, "q": X}),
    "no output 'q'": lambda ort: session(ort).run(["q"], {"x": X}),
    "float64": lambda ort: session(ort).run(None, {"x": value(ort, X.astype("f8"))}),
    "expected RunOptions": lambda ort: session(ort).run(None, {"x": X}, 5),
    "cancel|stop": terminated,
    "absent.onnx": lambda ort: ort.InferenceSession("absent.onnx"),
    ".": lambda ort: ort.InferenceSession(b"junk"),
    "empty": lambda ort: ort.InferenceSession(b""),
    "'q' is used": lambda ort: session(ort, "g (float x) => (float y) { y = Relu(q) }"),
    "int32": lambda ort: session(ort, "g (int32 x) => (int32 y) { y = Sigmoid(x) }"),
    "Nope": lambda ort: session(ort, "g (float[2] x) => (float[2] y) { y = Nope(x) }"),
    "int64": lambda ort: session(ort, "g (float x, int64 i) => (float y) { y = Add(x, i) }"),
    "no entry 'a'": lambda ort: ort.RunOptions().get_run_config_entry("a"),
    "custom operators": lambda ort: with_options(ort, ("register_custom_ops_library", "a.so")),
    "load was cancelled": lambda ort: with_options(ort, ("set_load_cancellation_flag", True)),
    "already": lambda ort: with_options(ort, *[("add_initializer", "k", value(ort))] * 2),
    "a list": lambda ort: ort.OrtValue.ortvalue_from_numpy([1]),
    "negative": lambda ort: ort.OrtValue.ortvalue_from_shape_and_type([-3], 1),
    "99": lambda ort: ort.OrtValue.ortvalue_from_shape_and_type([3], 99),
    "2 bytes": lambda ort: ort.OrtValue.ortvalue_from_numpy_with_onnx_type(X, 16),
    "cannot update": lambda ort: value(ort).update_inplace(X[0]),
    "no output is bound": lambda ort: run_bound(session(ort), FEED_X),
    "missing": lambda ort: run_bound(session(ort), FETCH_Y),
    "no input 'r'": lambda ort: run_bound(session(ort), ("bind_cpu_input", "r", X)),
    "no output 'r'": lambda ort: run_bound(session(ort), FEED_X, ("bind_output", "r")),
    "needs element_type": lambda ort: run_bound(session(ort), (*FETCH_Y, "cpu", 0, None, None, 8)),
    "address": lambda ort: run_bound(session(ort), (*FETCH_Y, "cpu", 0, 1, [3, 2], 0)),
    r"bound to float32\[2, 2\]": lambda ort: bound_to(ort, "f4", [2, 2]),
    r"bound to int32\[3, 2\]": lambda ort: bound_to(ort, "i4", [3, 2]),
    r"bound to int64\[1, 9\]": lambda ort: bound_to(ort, "i8", [1, 9], NONZERO, X[1]),
    "'y'": lambda ort: bound_to(ort, "i8", [1, 1], NONZERO, X[1]),
    "this session": lambda ort: session(ort).run_with_iobinding(session(ort).io_binding()),
}


@pytest.mark.parametrize("message", MISUSES)
def test_misuse_raises_what_onnxruntime_does(message):
    with pytest.raises(Exception) as caught:
        MISUSES[message](onnxruntime)
    with pytest.raises(getattr(inner(weftnn), caught.typename, caught.type), match=message):
        MISUSES[message](weftnn)


def test_memory_that_cannot_be_used_is_refused():
    binding, frozen = session(weftnn).io_binding(), np.frombuffer(X.tobytes(), np.float32)
    with pytest.raises(RuntimeError, match="only the host's memory"):
        binding.bind_input("x", "cuda", 0, 1, [3, 2], X.ctypes.data)
    with pytest.raises(RuntimeError, match="not aligned"):
        binding.bind_input("x", "cpu", 0, 1, [1, 2], X.ctypes.data + 1)
    with pytest.raises(RuntimeError, match="read-only"):
        binding.bind_ortvalue_output("y", weftnn.OrtValue.ortvalue_from_numpy(frozen))
    with pytest.raises(weftnn.NotSupportedError, match=r"\.ort format"):
        with_options(weftnn, ("add_session_config_entry", "session.load_model_format", "ORT"))


# ---- Options, and other ways to run ----


@alike
def test_run_async(ort):
    options, results = ort.SessionOptions(), queue.Queue()
    options.intra_op_num_threads = 2
    s, answers = session(ort, options=options), []
    for x in X, X.T.copy():
        s.run_async(["y"], {"x": x}, lambda *answer: results.put(answer), "mine")
        outputs, data, message = results.get(timeout=60)
        answers.append((outputs, data, bool(message)))
    with pytest.raises(ValueError, match="missing"):
        s.run_async(None, {}, print, None)
    return answers


def test_run_async_keeps_the_bytes_that_the_engine_borrows():
    gate, results = threading.Event(), queue.Queue()

    class Late:
        def __array__(self, *arguments, **options):
            gate.wait()
            return X

    s = session(weftnn)
    s.run_async(["y"], {"x": Late(), "w": X[2]}, lambda y, *rest: results.put(y), None)
    held = weakref.ref(s)
    del s
    is_held = held() is not None
    gate.set()
    assert is_held and plain(results.get(timeout=60)) == plain([X + X[2]])


AFTER_MAIN = """
import sys, threading, numpy, weftnn
session = weftnn.InferenceSession(sys.stdin.buffer.read())
def step(outputs, left, message):
    if left:
        session.run_async(["y"], {"x": outputs[0]}, step, left - 1)
    else:
        print(outputs[0].tolist())
def serve():
    threading.main_thread().join()
    step([numpy.zeros((1, 2), "f4")], 50, "")
threading.Thread(target=serve).start()
"""


def test_run_async_works_after_the_main_thread_has_ended(binding_environment):
    command, model = [sys.executable, "-c", AFTER_MAIN], parse(AFFINE).SerializeToString()
    result = subprocess.run(command, input=model, env=binding_environment, capture_output=True)
    assert (result.stdout, result.stderr) == (b"[[50.0, 100.0]]\n", b"")


@alike
def test_a_size_for_a_denotation(ort):
    model, options = parse(AFFINE), ort.SessionOptions()
    model.graph.input[0].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    options.add_free_dimension_override_by_denotation("DATA_BATCH", 3)
    s = ort.InferenceSession(model.SerializeToString(), options)
    return s.get_inputs()[0].shape, s.run(None, {"x": X})


@alike
def test_a_negative_size_leaves_a_dimension_dynamic(ort):
    s = with_options(ort, ("add_free_dimension_override_by_name", "n", -1))
    return s.run(None, {"x": X}), s.run(None, {"x": X[:1]})


@alike
def test_the_first_size_for_a_name_stands(ort):
    fix = "add_free_dimension_override_by_name", "n"
    sessions = [with_options(ort, (*fix, 3), (*fix, later)) for later in (-1, 4)]
    return [s.get_inputs()[0].shape for s in sessions]


@alike
def test_an_input_that_is_never_read_is_required(ort):
    s = session(ort, "g (float[n, 2] x, float[2] u) => (float[n, 2] y) { y = Neg(x) }")
    with pytest.raises(ValueError, match="missing"):
        s.run(None, {"x": X})
    with pytest.raises(ValueError, match="missing"):
        s.run_async(None, {"x": X}, print, None)
    return s.run(None, {"x": X, "u": None})


@alike
def test_configuration_entries_are_strings(ort):
    options, run_options = ort.SessionOptions(), ort.RunOptions()
    for add in options.add_session_config_entry, run_options.add_run_config_entry:
        add(b"key", b"value")
        for key, text, error in ("key", 1, TypeError), (1, "1", TypeError), ("", "1", RuntimeError):
            with pytest.raises(error):
                add(key, text)
    return options.get_session_config_entry("key"), run_options.get_run_config_entry("key")


def test_an_added_provider_beats_a_policy():
    policy = "set_provider_selection_policy", weftnn.OrtExecutionProviderDevicePolicy.PREFER_CPU
    delegate = "set_provider_selection_policy_delegate", lambda devices, *rest: devices[-1:]
    added = "add_provider", "CoreMLExecutionProvider", {}
    for choice in policy, delegate:
        assert with_options(weftnn, choice).get_session_options().has_providers()
        for calls in (choice, added), (added, choice):
            with pytest.warns(UserWarning, match="CoreML"):
                with_options(weftnn, *calls)


@alike
def test_a_dimension_keeps_a_question_mark_as_its_name(ort):
    model = parse("g (float[n, ?] x) => (float[?, ?] y) { y = Neg(x) }")
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "?"
    return ort.InferenceSession(model.SerializeToString()).get_inputs()[0].shape


@alike
def test_initializers(ort):
    k = value(ort, X[2])
    return with_options(ort, ("add_initializer", "k", k)).run(None, {"x": X})


def test_external_data_in_memory_survives_pickling(tmp_path):
    model = parse("g (float[n, 2] x) => (float[n, 2] y) { y = Mul(x, k) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(X[2], "k"))
    onnx.save(model, tmp_path / "m", save_as_external_data=True, location="w", size_threshold=0)
    options, content = weftnn.SessionOptions(), (tmp_path / "w").read_bytes()
    options.add_external_initializers_from_files_in_memory(["w"], [content], [len(content)])
    s = weftnn.InferenceSession((tmp_path / "m").read_bytes(), options)
    replaced = with_options(weftnn, ("add_initializer", "k", value(weftnn, X[2])))
    run_options = copy.deepcopy(weftnn.RunOptions())
    for each in s, *pickle.loads(pickle.dumps([s, replaced])):
        assert plain(each.run(None, {"x": X}, run_options)[-1]) == plain(X * X[2])


def test_a_trace_and_an_optimized_model(tmp_path):
    options = weftnn.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "trace")
    options.optimized_model_filepath = str(tmp_path / "optimized.onnx")
    s = session(weftnn, options=options)
    outputs = [s.run(None, {"x": X}) for _ in range(3)]
    assert s.get_profiling_start_time_ns() > 0
    [path] = tmp_path.glob(s.end_profiling().removeprefix(f"{tmp_path}/"))
    events = json.loads(path.read_text())
    assert [event["name"] for event in events].count("model_run") == 3
    assert {event["cat"] for event in events} == {"Session", "Node"}
    saved = onnxruntime.InferenceSession(options.optimized_model_filepath)
    assert plain(saved.run(None, {"x": X})) == plain(outputs[0])


def test_set_seed():
    def draw(seed):
        weftnn.set_seed(seed)
        text = "g (float[n, 2] x) => (float[n, 2] y) { y = RandomUniformLike(x) }"
        return plain(session(weftnn, text).run(None, {"x": X}))

    assert draw(1) == draw(1) != draw(2)


@alike
def test_backend(ort):
    backend, model = inner(ort, "backend"), parse(AFFINE)
    prepared = backend.prepare(model, "CPU", intra_op_num_threads=1)
    return backend.supports_device("CPU"), prepared.run([X]), backend.run(model, X)
