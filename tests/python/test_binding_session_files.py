"""What a session says of a model, and the files that it writes, beside ONNX Runtime's."""

import json
import shutil

import numpy as np
import onnx
import onnxruntime
import pytest
import weftnn
from onnx import helper, numpy_helper
from runtime_oracle import open_session, parse

pytestmark = pytest.mark.unsanitized

DECLARED = {
    "names": "g (float[n, 3] x, float[m, 3] z) => (float[total, 3] y) {y = Concat<axis=0>(x, z)}",
    "unnamed": "g (float[?, 3] x) => (float[?, ?] y) {y = Relu(x)}",
    "inferred": "g (float[n, 3] x) => (float[] y) {y = Transpose(x)}",
    "provably fixed": "g (float[n, 3] x) => (float[a, b] y) {y = Relu(x)}",
    "a sum": "g (float[n] x, float[m] z) => (float[] y) {y = Concat<axis=0>(x, z)}",
    "no rank": "g (float[] x) => (float[] y) {y = Relu(x)}",
    "fixed by the file": "g (float[n] x) => (float[4] y) {y = Relu(x)}",
    "a wrong size": "g (float[n, 3] x) => (float[n, 4] y) {y = Relu(x)}",
    "a wrong rank": "g (float[n, 3] x) => (float[n] y) {y = Relu(x)}",
    "a default": """g (int64[2] s, float[6] x) => (float[a, b] y) <int64[2] s = {2, 3}>
        {y = Reshape(x, s)}""",
}


def describe(session):
    groups = session.get_inputs(), session.get_overridable_initializers(), session.get_outputs()
    return [[(port.name, port.type, port.shape) for port in group] for group in groups]


@pytest.mark.parametrize("case", DECLARED)
def test_ports(case):
    data = parse(DECLARED[case]).SerializeToString()
    assert describe(weftnn.InferenceSession(data)) == describe(open_session(data))


def test_an_old_file_has_no_defaults():
    model = parse(
        "g (float[1] w, float[1] x) => (float[1] y) <float[1] w = {2}> {y = Mul(x, w)}", 8
    )
    model.ir_version = 3
    session = weftnn.InferenceSession(model.SerializeToString())
    assert describe(session) == describe(open_session(model.SerializeToString()))
    with pytest.raises(weftnn.InvalidArgument, match="'w'"):
        session.run(None, {"x": [1], "w": [1]})


@pytest.mark.parametrize("description", ["", "the file's"])
def test_an_authors_key_may_be_that_of_a_field(description):
    model = parse(DECLARED["unnamed"])
    model.doc_string, model.graph.doc_string = description, "the graph's"
    helper.set_model_props(model, {"description": "the author's", "model_version": "3", "": "x"})
    data = model.SerializeToString()
    found, expected = (s(data).get_modelmeta() for s in (weftnn.InferenceSession, open_session))
    for field in [name for name in dir(expected) if not name.startswith("_")]:
        assert getattr(found, field) == getattr(expected, field)


W = np.arange(300, dtype=np.float32)


def save_with_data(folder, inputs):
    """Both `w` and a tensor inside a branch are external data."""
    model = parse(f"""g (float[n, 300] x, {inputs}) => (float[n, 300] y, float[?] u) {{
        u = Neg(z) yes = Constant<value = bool {{1}}>() twice = Add(w, w)
        v = If(yes) <then_branch = a () => (float[300] p) {{p = Add(twice, inner)}},
                     else_branch = b () => (float[300] q) {{q = Neg(w)}}>
        y = Add(x, v)}}""")
    model.graph.initializer.append(numpy_helper.from_array(W, "w"))
    branch = helper.get_node_attr_value(model.graph.node[3], "then_branch")
    branch.initializer.append(numpy_helper.from_array(W + 1, "inner"))
    folder.mkdir()
    onnx.save(model, folder / "m.onnx", save_as_external_data=True, location="w")
    return folder / "m.onnx"


def optimizing(path, data_name=None):
    options = weftnn.SessionOptions()
    options.optimized_model_filepath = str(path)
    if data_name:
        key = "session.optimized_model_external_initializers_file_name"
        options.add_session_config_entry(key, data_name)
    return options


@pytest.mark.parametrize("data_name", [None, "weights"])
@pytest.mark.parametrize("inputs", ["float[m] z", "float[n] z", "float[m] z, float[300] w"])
def test_the_optimized_model_stands_alone(tmp_path, inputs, data_name):
    options = optimizing(target := tmp_path / "optimized", data_name)
    options.add_initializer("w", weftnn.OrtValue.ortvalue_from_numpy(-W))
    weftnn.InferenceSession(save_with_data(tmp_path / "source", inputs), options)
    shutil.rmtree(tmp_path / "source")
    assert {path.name for path in tmp_path.iterdir()} == {"optimized", data_name} - {None}
    is_folded = "If" not in [node.op_type for node in onnx.load(target, "protobuf").graph.node]
    assert is_folded == (inputs == "float[m] z")
    feed = {"x": np.zeros((1, 300), np.float32), "z": W[:2]}
    for session in weftnn.InferenceSession(target), open_session(target):
        y, u = session.run(None, feed)
        assert (y.tolist(), u.tolist()) == ([(1 - W).tolist()], [0, -1])
        if inputs.endswith("w"):
            assert session.run(["y"], feed | {"w": W})[0].tolist() == [(3 * W + 1).tolist()]


@pytest.mark.parametrize("inputs", ["float[m] z", "float[n] z"])
def test_optimizing_spares_the_source(tmp_path, inputs):
    path = save_with_data(folder := tmp_path / "source", inputs)
    before = {file: file.read_bytes() for file in folder.iterdir()}
    weftnn.InferenceSession(path, optimizing(path))
    for options in optimizing(folder / "w"), optimizing(folder / "other.onnx", "w"):
        with pytest.raises(weftnn.Error, match="would change"):
            weftnn.InferenceSession(path, options)
    assert {file: file.read_bytes() for file in folder.iterdir()} == before


def test_the_trace_shows_the_nested_steps_of_each_run(tmp_path):
    model = parse(
        """g (float[3] x, int64 trips) => (float[3] y) <int64 two = {2}> {
        y = Loop(trips, "", x) <body = body (int64 i, bool go, float[3] a)
            => (bool again, float[3] b) { again = Identity(go) early = Less(i, two)
            b = If(early) <then_branch = yes () => (float[3] p) { p = Softmax(a) },
                else_branch = no () => (float[3] q) { q = Neg(a) }> }> }"""
    )
    options = weftnn.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "trace")
    session = weftnn.InferenceSession(model.SerializeToString(), options)
    for trips in 5, 0, 1:
        session.run(None, {"x": np.ones(3, np.float32), "trips": np.array(trips)})
    with open(session.end_profiling(), encoding="utf-8") as file:
        events = [
            e for e in json.load(file) if e["args"].get("kernel") in ("loop", "if", "softmax")
        ]
    found = [(e["args"]["kernel"], e["args"].get("depth"), e["args"].get("runs")) for e in events]
    loop = ("loop", None, None)
    assert found[:4] == [loop, ("if", "1", "5"), ("softmax", "2", "2"), loop]
    assert found[4:] == [loop, ("if", "1", "1"), ("softmax", "2", "1")]
    for outer, inner in events[:2], events[1:3]:
        assert outer["ts"] <= inner["ts"]
        # Times are cut to whole microseconds.
        assert inner["ts"] + inner["dur"] <= outer["ts"] + outer["dur"] + 1


def test_the_trace_is_shaped_like_onnxruntimes(tmp_path):
    model = parse("g (float[n, 3] x) => (float[n, 3] y) {y = Softmax(x)}")
    model.graph.node[0].name = 'a "né"\\\n'
    onnx.save(model, tmp_path / "m.onnx")

    def events(module):
        options = module.SessionOptions()
        options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "trace")
        session = module.InferenceSession(str(tmp_path / "m.onnx"), options)
        session.run(None, {"x": np.ones((2, 3), np.float32)})
        with open(session.end_profiling(), encoding="utf-8") as file:
            return json.load(file)

    found = events(weftnn)
    assert found[2]["name"] == model.graph.node[0].name + "_kernel_time"
    model.graph.node[0].name = "plain"
    onnx.save(model, tmp_path / "m.onnx")
    expected = {event["name"]: event for event in events(onnxruntime)}
    names = ["model_loading_uri", "session_initialization", "plain_kernel_time", "model_run"]
    for event, name in zip(events(weftnn), names, strict=True):
        assert (event["name"], event["cat"]) == (name, expected[name]["cat"])
        assert event.keys() == expected[name].keys()
    for key in "op_name", "provider", "input_type_shape", "output_type_shape", "output_size":
        assert found[2]["args"][key] == expected["plain_kernel_time"]["args"][key]
