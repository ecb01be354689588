"""A converted model takes all that its source does, and describes itself in the same way."""

import numpy as np
import onnx
import onnxruntime
import pytest
from in_process import package
from onnx import helper
from runtime_oracle import open_session, parse

ROUTES = [".onnx", ".webnn", ".json"]


def converted(weftnn, folder, model, *flags, route=".onnx"):
    """The path of `model` as ONNX again, after a stop in the format `route`."""
    onnx.save(model, folder / "source.onnx")
    weftnn("convert", folder / "source.onnx", folder / f"stop{route}", *flags)
    weftnn("convert", folder / f"stop{route}", folder / "copy.onnx")
    onnx.checker.check_model(folder / "copy.onnx", full_check=True)
    return folder / "copy.onnx"


def shapes(ports):
    dims = [port.type.tensor_type.shape.dim for port in ports]
    return [[d.dim_param or d.dim_value or None for d in shape] for shape in dims]


@pytest.mark.parametrize(
    "flags", [[], ["--optimize"], ["--dim", "b=1"], ["--dim", "b=1", "--quantize", "int8"]]
)
def test_sizes_that_share_a_name_may_still_differ(weftnn, tmp_path, flags):
    model = parse("""g (float[b, n] x, float[n, n] y) => (int64[2] size, float[n, ?] rest)
        <int64[1] one = {1}, int64[1] end = {99}> {
        size = Shape(y)  rest = Slice(y, one, end, one) }""")
    path = converted(weftnn, tmp_path, model, *flags)
    y = np.arange(15, dtype=np.float32).reshape(3, 5)
    size, rest = open_session(path).run(None, {"x": np.zeros((1, 2), np.float32), "y": y})
    assert size.tolist() == [3, 5]
    np.testing.assert_array_equal(rest, y[:, 1:], strict=True)
    written = onnx.load(path)
    assert written.producer_name == "weftnn"
    assert shapes(written.graph.input) == [[1 if "--dim" in flags else "b", "n"], ["n", "n"]]


def test_an_input_with_a_default_stays_unless_optimised(weftnn, tmp_path):
    model = parse("g (float[n] x, float k) => (float[n] y) <float k = {2}> { y = Mul(x, k) }")
    x = np.float32([1, 5])
    session = open_session(converted(weftnn, tmp_path, model, "--dim", "n=2"))
    assert session.get_inputs()[0].shape == [2]
    assert session.run(None, {"x": x})[0].tolist() == [2, 10]
    assert session.run(None, {"x": x, "k": np.array(3, np.float32)})[0].tolist() == [3, 15]
    session = open_session(converted(weftnn, tmp_path, model, "--optimize"))
    assert session.get_overridable_initializers() == []
    assert session.run(None, {"x": x})[0].tolist() == [2, 10]


@pytest.mark.parametrize("flags", [[], ["--optimize"]])
@pytest.mark.parametrize("route", ROUTES)
def test_outputs_keep_their_dimension_names(weftnn, tmp_path, route, flags):
    model = parse("""g (float[batch, 3] x)
        => (int64[2, found] at, float[twice, 3] both, float[rows, 3] same, float[?, 3] bare) {
        at = NonZero(x)  both = Concat<axis = 0>(x, x)  same = Relu(x)  bare = Neg(x) }""")
    written = onnx.load(converted(weftnn, tmp_path, model, *flags, route=route))
    assert shapes(written.graph.output) == [[2, "found"], ["twice", 3], ["rows", 3], ["batch", 3]]


def test_an_input_axis_without_a_name_gets_none(weftnn, tmp_path):
    model = parse("g (float[?, 3] x) => (float[?, 3] y) { y = Relu(x) }")
    written = onnx.load(converted(weftnn, tmp_path, model)).graph
    assert shapes([*written.input, *written.output]) == [[None, 3], [None, 3]]


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("fields", [("", "", 0, ""), ("what it does", "org.a", 7, "from Keras")])
def test_fields_and_properties_of_one_name_stay_apart(weftnn, tmp_path, route, fields):
    model = parse("g (float[2] x) => (float[2] y) { y = Relu(x) }")
    model.doc_string, model.domain, model.model_version, model.graph.doc_string = fields
    properties = {"description": "YOLO", "domain": "d", "model_version": "3", "producer_name": "p"}
    helper.set_model_props(model, properties)
    copy = onnx.load(converted(weftnn, tmp_path, model, route=route))
    assert (copy.doc_string, copy.domain, copy.model_version, copy.graph.doc_string) == fields
    assert {entry.key: entry.value for entry in copy.metadata_props} == properties


@pytest.mark.parametrize(("version", "number"), [("7", 7), ("7.1", 0)])
def test_properties_hold_the_fields_of_a_file_that_has_none(weftnn, tmp_path, version, number):
    """Version 0.1.0 wrote its files so."""
    notes = f'description: "D", domain: "org.a", model_version: "{version}", author: "A"'
    (tmp_path / "old.webnn").write_text(
        'webnn_graph "g" v2 { inputs { x: f32[2]; } nodes { y = relu(x, metadata='
        f"{{weftnn: {{graph: {{properties: {{{notes}}}}}}}}}); }} outputs {{ y; }} }}"
    )
    weftnn("convert", tmp_path / "old.webnn", tmp_path / "copy.onnx")
    copy = onnx.load(tmp_path / "copy.onnx")
    assert (copy.doc_string, copy.domain, copy.model_version) == ("D", "org.a", number)
    entries = {entry.key: entry.value for entry in copy.metadata_props}
    assert entries == {"author": "A"} | ({} if number else {"model_version": version})
    described = package().InferenceSession(tmp_path / "old.webnn").get_modelmeta()
    assert (described.description, described.domain) == ("D", "org.a")
    assert described.custom_metadata_map["author"] == "A"


def test_int8_activations_load_in_the_runtimes_optimiser(weftnn, tmp_path):
    model = parse("""g (float[1, 1, n] x) => (float[1, 1, m] y)
        <float s = {0.5}, int8 z = {0}, float[1, 1, 2] w = {1, 2}> {
        q = QuantizeLinear(x, s, z)  d = DequantizeLinear(q, s, z)  y = Conv(d, w) }""")
    session = onnxruntime.InferenceSession(converted(weftnn, tmp_path, model))
    assert session.run(None, {"x": np.float32([[[1.1, 2, -3]]])})[0].tolist() == [[[5, -4]]]


@pytest.mark.parametrize(
    "weights",
    [
        "int4[2, 2] w = {33, 67}, float t = {1}> { v = DequantizeLinear(w, t)",
        "int16[2, 2] w = {1, 2, 3, 4}, float t = {1}> { v = DequantizeLinear(w, t)",
        """int8[2, 4] w = {1, 2, 3, 4, 5, 6, 7, 8}, float[2, 2] t = {1, 2, 3, 4}> {
        v = DequantizeLinear<axis = 1, block_size = 2>(w, t)""",
    ],
)
def test_int8_activations_leave_the_opset_that_weights_need(weftnn, tmp_path, weights):
    model = parse(
        f"""g (int8[1, 2] x) => (float[1, n] y) <float s = {{0.5}}, {weights}
        d = DequantizeLinear(x, s)  y = MatMul(d, v) }}""",
        opset=21,
    )
    path, feed = converted(weftnn, tmp_path, model), {"x": np.int8([[2, -4]])}
    expected = open_session(tmp_path / "source.onnx").run(None, feed)
    np.testing.assert_array_equal(open_session(path).run(None, feed), expected)


@pytest.mark.parametrize("nearest", ["floor", "round_prefer_floor"])
@pytest.mark.parametrize("scale", [2, 1.5, 0.5, 0.7])
def test_tensorflows_nearest_resize_stays_dynamic(weftnn, tmp_path, nearest, scale):
    model = parse(
        f"""g (float[n] x) => (float[m] y) <float[0] roi = {{}}, float[1] scale = {{{scale}}}> {{
        y = Resize<coordinate_transformation_mode = "tf_half_pixel_for_nn",
                   nearest_mode = "{nearest}">(x, roi, scale) }}""",
        opset=11,
    )
    copy = open_session(converted(weftnn, tmp_path, model, route=".webnn"))
    source = open_session(tmp_path / "source.onnx")
    for size in range(2, 40):
        feed = {"x": np.arange(size, dtype=np.float32)}
        np.testing.assert_array_equal(copy.run(None, feed), source.run(None, feed))
