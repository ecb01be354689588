"""The operators of ai.onnx.ml that look up categories, or that take or give strings and maps."""

import numpy as np
import onnx
import pytest
from conversion import convert
from in_process import open_model, package
from ml_cases import assert_close, ml_node, tensor
from onnx import TensorProto, helper
from operator_cases import Cases, by_runtime

WORDS = np.array(["", "a", "A", "größe", "a b", "7"], object)
POOLS = {
    "strings": WORDS,
    "int64s": np.int64([0, 1, -1, 7, 2**63 - 1, -(2**63)]),
    "floats": np.float32([0, 1, -1.5, 7, np.inf, 1e-42]),
}
NIBBLES = helper.make_tensor("keys", TensorProto.INT4, [4], [1, 2, 3, 4])
DEFAULTS = {
    "strings": {"default_string": "?"},
    "int64s": {"default_int64": 2**62},
    "floats": {"default_float": 0.5},
}


@pytest.fixture(params=range(3))
def c(request, tmp_path):
    return Cases(tmp_path, request.param)


def check(c, model, feed, expected=None):
    """So must its conversion give those outputs, here and in ONNX Runtime."""
    expected = expected or by_runtime(model, feed)
    source, again = c.folder / "model.onnx", c.folder / "again.onnx"
    onnx.save(model, source)
    assert_close(open_model(source)(feed), expected)
    convert(source, again)
    assert_close(open_model(again)(feed), expected)
    assert_close(by_runtime(onnx.load(again), feed), expected)


def some(c, kind, *shape):
    return c.rng.choice(POOLS[kind], shape)


def distinct(c, kind):
    return c.rng.permutation(POOLS[kind])[:4].tolist()


@pytest.mark.parametrize("values", POOLS)
@pytest.mark.parametrize("keys", POOLS)
def test_label_encoder(c, keys, values):
    opset = c.pick(2, 4)
    listed = distinct(c, keys) if opset == 4 else some(c, keys, 4).tolist()
    lists = {f"keys_{keys}": listed, f"values_{values}": some(c, values, 4).tolist()}
    lists |= c.pick({}, DEFAULTS[values])
    check(c, *ml_node("LabelEncoder", [some(c, keys, 3, 4)], opset=opset, **lists))


def test_label_encoder_of_tensors_takes_the_last_of_equal_keys(tmp_path):
    model, feed = ml_node(
        "LabelEncoder",
        [np.float64([1, np.nan, -0.0, 0.1, 5])],
        opset=4,
        keys_tensor=tensor([1, np.nan, 0, 1, 0.1], np.float64),
        default_tensor=tensor([9], np.int64),
        values_tensor=tensor(range(5), np.int64),
    )
    check(Cases(tmp_path, 0), model, feed, [np.int64([3, 1, 2, 4, 9])])


@pytest.mark.parametrize(("keys", "values"), [("strings", "int64s"), ("int64s", "strings")])
def test_mappings_between_strings_and_integers(c, keys, values):
    x, default = some(c, keys, 9), DEFAULTS[values]
    lists = {f"cats_{kind}": some(c, kind, 5).tolist() for kind in (keys, values)}
    check(c, *ml_node("CategoryMapper", [x], **lists, **c.pick({}, default)))
    classes = some(c, "strings", 5).tolist()
    check(c, *ml_node("LabelEncoder", [x], opset=1, classes_strings=classes, **default))


@pytest.mark.parametrize("kind", POOLS)
def test_one_hot_encoder(c, kind):
    lists = (
        {"cats_strings": distinct(c, kind)} if kind == "strings" else {"cats_int64s": [7, 0, -1, 7]}
    )
    x = some(c, kind, 3, 2)
    if kind == "floats":
        x[0, 0] = np.nan
    check(c, *ml_node("OneHotEncoder", [x], **lists))


def test_an_unknown_category_is_an_error_if_the_model_says_so(tmp_path):
    model, feed = ml_node("OneHotEncoder", [WORDS[:2]], cats_strings=["a", ""], zeros=0)
    check(Cases(tmp_path, 0), model, feed)
    with pytest.raises(package().Error, match=r"the_node.*no known category"):
        open_model(tmp_path / "model.onnx")({"x0": WORDS[1:3]})


def test_strings_as_labels_and_features(c):
    check(c, *ml_node("ArrayFeatureExtractor", [some(c, "strings", 2, 3), np.int64([2, 0])]))
    check(c, *ml_node("LinearClassifier", [c.floats(9, 2)], outputs=2, intercepts=[0.0] * 4,
        coefficients=c.floats(8).tolist(), classlabels_strings=distinct(c, "strings")))  # fmt: skip


@pytest.mark.parametrize("kind", ["strings", "int64s"])
def test_zip_map(c, kind):
    x = c.floats(*c.pick([4], [1, 4], [3, 4]))
    check(c, *ml_node("ZipMap", [x], dynamic=True, **{f"classlabels_{kind}": distinct(c, kind)}))


def map_node(op, items, key_type, value_type, **attributes):
    model, _ = ml_node(op, [np.float32([])], **attributes)
    element = helper.make_tensor_type_proto(value_type, [])
    model.graph.input[0].type.CopyFrom(helper.make_map_type_proto(key_type, element))
    return model, {"x0": items}


def test_dict_vectorizer(c):
    items = {word: float(c.floats()) for word in distinct(c, "strings")}
    check(c, *map_node("DictVectorizer", items, TensorProto.STRING, TensorProto.FLOAT,
        string_vocabulary=some(c, "strings", 5).tolist()))  # fmt: skip
    check(c, *map_node("DictVectorizer", {0: 1.0, -1: 2.0, 7: 3.0}, TensorProto.INT64,
        TensorProto.FLOAT, int64_vocabulary=[7, 3, -1]))  # fmt: skip


@pytest.mark.parametrize(
    ("op", "attributes", "expected"),
    [
        ("DictVectorizer", {"int64_vocabulary": [2, 1]}, np.array([["-7", ""]], object)),
        ("CastMap", {}, np.float32([[5, -7]])),
        ("CastMap", {"cast_to": "TO_STRING"}, np.array([["5", "-7"]], object)),
        (
            "CastMap",
            {"cast_to": "TO_INT64", "map_form": "SPARSE", "max_map": 4},
            np.int64([[5, 0, -7, 0]]),
        ),
    ],
)
def test_maps_to_strings(tmp_path, op, attributes, expected):
    """ONNX Runtime's Python package cannot be given these."""
    model, feed = map_node(
        op, {2: "-7", 0: "5"}, TensorProto.INT64, TensorProto.STRING, **attributes
    )
    onnx.save(model, tmp_path / "model.onnx")
    assert_close(open_model(tmp_path / "model.onnx")(feed), [expected])


@pytest.mark.parametrize("to", ["TO_FLOAT", "TO_STRING", "TO_INT64"])
@pytest.mark.parametrize("form", ["DENSE", "SPARSE"])
def test_cast_map(c, to, form):
    keys, fields = (
        c.rng.permutation(7)[:4].tolist(),
        {"cast_to": to, "map_form": form, "max_map": 5},
    )
    items = {k: k * 1.25 - 3 for k in keys}
    model, feed = map_node("CastMap", items, TensorProto.INT64, TensorProto.FLOAT, **fields)
    onnx.save(model, c.folder / "model.onnx")
    assert_close(open_model(c.folder / "model.onnx")(feed), by_runtime(model, feed))
    convert(c.folder / "model.onnx", c.folder / "again.onnx")
    assert_close(open_model(c.folder / "again.onnx")(feed), by_runtime(model, feed))


@pytest.mark.parametrize(
    ("op", "attributes", "message"),
    [
        ("LabelEncoder", {"keys_int64s": [1, 2], "values_floats": [1.0]}, "1 items, expected 2"),
        ("LabelEncoder", {"keys_floats": [1.0], "values_floats": [1.0]}, "keys have type float32"),
        ("LabelEncoder", {"keys_int64s": [1], "values_strings": [b"\xff"]}, "UTF-8"),
        ("LabelEncoder", {"keys_tensor": NIBBLES, "opset": 4}, "'keys_tensor' cannot hold int4"),
        ("CategoryMapper", {"cats_int64s": [1], "cats_strings": ["a", "b"]}, "2 items, expected 1"),
        ("OneHotEncoder", {"cats_int64s": [1], "cats_strings": ["a"]}, "another such list"),
        ("ZipMap", {"classlabels_int64s": [1]}, "the number of scores is 2, expected 1"),
    ],
)
def test_refusals_name_the_node(weftnn, tmp_path, op, attributes, message):
    onnx.save(ml_node(op, [np.int64([[1, 2]])], **attributes)[0], tmp_path / "model.onnx")
    error = weftnn("run", tmp_path / "model.onnx", status=1).stderr
    assert message in error
    assert "the_node" in error


@pytest.mark.parametrize("opset", [2, 3, 4])
def test_nan_is_a_key_from_opset_4(c, opset):
    x = np.float32([np.nan, 0, 1])
    check(c, *ml_node("LabelEncoder", [x], opset=opset, keys_floats=[np.nan, 0.0],
                      values_int64s=[1, 2]))  # fmt: skip


@pytest.mark.parametrize("keys", POOLS)
@pytest.mark.parametrize("values", POOLS)
def test_empty_lists_give_the_default(tmp_path, keys, values):
    model, feed = ml_node("LabelEncoder", [POOLS[keys]], **DEFAULTS[values])
    for name, kind in (f"keys_{keys}", keys), (f"values_{values}", values):
        code = getattr(onnx.AttributeProto, kind.replace("64", "").upper())
        model.graph.node[0].attribute.append(helper.make_attribute(name, [], attr_type=code))
    check(Cases(tmp_path, 0), model, feed)
