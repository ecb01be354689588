"""How a model's file is read: names, tensors, external data, functions, and what is refused."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from operator_cases import Cases, declare, make_model, one_node, property_test

X = np.float32([1, 2, 3])


@pytest.fixture
def cases(tmp_path):
    return Cases(tmp_path, 0)


@pytest.fixture
def refusal(weftnn, tmp_path):
    def load(model, *options):
        path = tmp_path / "refused.onnx"
        path.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
        return weftnn("validate", path, *options, status=1).stderr

    return load


def parse(text):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 20, "f": 1]> {text}')


def adding(weight, x):
    node = helper.make_node("Add", ["x", "w"], ["y"])
    return make_model([node], [declare("x", x)], ["y"], [weight])


def external(array, location, offset=0):
    tensor = numpy_helper.from_array(array, "w")
    onnx.external_data_helper.set_external_data(tensor, location, offset, array.nbytes)
    tensor.ClearField("raw_data")
    return tensor


@property_test(10)
def test_distinct_names_stay_distinct_in_unsorted_graphs(c):
    alike = ["a/b", "a.b", "a:b", "a_b", "a::b", "a__b", "A_B", " a_b", "é", "e\u0301", "%1", "0"]
    names = c.rng.permutation(alike).tolist()
    nodes = [helper.make_node("Sub", names[k : k + 2], [names[k + 2]]) for k in range(10)]
    values = [c.floats(3), c.floats(3)]
    for _ in nodes:
        values.append(values[-2] - values[-1])
    c.rng.shuffle(nodes)
    model = make_model(nodes, [declare(name, X) for name in names[:2]], names)
    c.write(str(next(c.numbers)), model, values[:2], values)


@property_test(8)
def test_external_data_at_any_offset_and_name(c):
    x, w = c.floats(2, 40), c.floats(40, c.pick(1, 33))
    name, offset = str(next(c.numbers)), c.int(0, 70)
    location = c.pick("重み.bin", "dätä/w..1", "./a b")
    node = helper.make_node("MatMul", ["x", "w"], ["y"])
    model = make_model([node], [declare("x", x)], ["y"], [external(w, location, offset)])
    c.write(name, model, [x], [x @ w])
    (c.folder / name / location).parent.mkdir(exist_ok=True)
    (c.folder / name / location).write_bytes(bytes(offset) + w.tobytes())


def test_external_data_past_4_gb_through_a_cache_of_links(weftnn, cases):
    """Both files are links to blobs, as in the Hugging Face cache. The large one is sparse."""
    w, offset, folder = cases.floats(500), 2**32 + 3, cases.folder / "snapshot"
    cases.write("snapshot", adding(external(w, "model.onnx_data", offset), w), [w], [2 * w])
    (folder / "model.onnx").rename(cases.folder / "blob0")
    with open(cases.folder / "blob1", "wb") as blob:
        blob.seek(offset)
        blob.write(w.tobytes())
    (folder / "model.onnx").symlink_to("../blob0")
    (folder / "model.onnx_data").symlink_to("../blob1")
    weftnn("check", folder)


@pytest.mark.parametrize("location", ["../w", "a/../../w", "..\\w", "{}/w"])
def test_external_data_stays_in_the_folder(refusal, tmp_path, location):
    (tmp_path / "w").write_bytes(X.tobytes())
    message = refusal(adding(external(X, location.format(tmp_path)), X))
    assert "expected a relative path without '..'" in message


def test_missing_or_short_external_data_names_the_tensor(refusal, tmp_path):
    model = adding(external(X, "weights", 4), X)
    assert all(part in refusal(model) for part in ("tensor 'w'", "weights"))
    (tmp_path / "weights").write_bytes(X.tobytes())
    assert "has 12 bytes, too few for 12 at offset 4" in refusal(model)


def test_tensors_of_every_type_raw_and_in_typed_fields(weftnn, cases):
    signed = ["FLOAT", "DOUBLE", "FLOAT16", "BFLOAT16", "INT4", "INT8", "INT16", "INT32", "INT64"]
    for name in [*signed, "UINT4", "UINT8", "UINT16", "UINT32", "UINT64", "BOOL"]:
        code = getattr(TensorProto, name)
        numbers = cases.ints(-7 if name in signed else 0, 1 if name == "BOOL" else 7, 2051)
        array = numbers.astype(helper.tensor_dtype_to_np_dtype(code))
        typed = helper.make_tensor("w", code, array.shape, array)
        for form, tensor in ("raw", numpy_helper.from_array(array, "w")), ("typed", typed):
            node = helper.make_node("Cast", ["w"], ["y"], to=TensorProto.FLOAT)
            model = make_model([node], [], ["y"], [tensor])
            cases.write(f"{name}_{form}", model, [], [np.float32(numbers)])
    cases.check(weftnn)


def test_sparse_initializers(weftnn, cases, refusal):
    def sparse_model(indices):
        values, places = numpy_helper.from_array(X, "w"), numpy_helper.from_array(np.int64(indices))
        model = make_model([helper.make_node("Neg", ["w"], ["y"])], [], ["y"])
        model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, [2, 3]))
        return model

    y = -np.float32([[0, 1, 0], [2, 0, 3]])
    cases.write("flat", sparse_model([1, 3, 5]), [], [y])
    cases.write("coordinates", sparse_model([[0, 1], [1, 0], [1, 2]]), [], [y])
    cases.check(weftnn)
    assert "a sparse index is 6, expected 0 to 5" in refusal(sparse_model([1, 3, 6]))


def test_functions_with_attributes_defaults_and_absent_operands(weftnn, cases):
    model = parse("""
        main (float[3] x, bool flag) => (float[3] t, float[3] u, float[3] v, float[3] w) {
          t, u = f.Outer <slope = 0.25> (x, flag)
          v, w = f.Outer (t, flag)
        }
        <domain: "f", opset_import: ["": 20, "f": 1]>
        Outer <slope> (x, flag) => (y, x) {
          t = Neg(x)
          y = If(flag) <
            then_branch = a () => (float[3] r) { r = f.Inner <alpha: float = @slope> (t) },
            else_branch = b () => (float[3] s) { s = Identity(t) }>
        }
        <domain: "f", opset_import: ["": 20]>
        Inner <alpha: float = 0.5> (x, low) => (y) {
          t = LeakyRelu <alpha: float = @alpha> (x)
          y = Clip(t, low)
        }""")
    x = np.float32([4, -8, 0])
    t, v = np.float32([-1, 8, 0]), np.float32([1, -4, 0])
    cases.write("nested", model, [x, True], [t, x, v, t])
    cases.check(weftnn)


def test_functions_that_never_end_are_refused(refusal):
    def chain(bodies):
        header = '<domain: "f", opset_import: ["": 20, "f": 1]>'
        functions = [f"{header} F{k} (x) => (y) {{ {body} }}" for k, body in enumerate(bodies)]
        return parse("main (float x) => (float y) { y = f.F0(x) }" + "".join(functions))

    assert "calls itself" in refusal(chain(["y = f.F1(x)", "y = f.F0(x)"]))
    doubling = [f"t = f.F{k + 1}(x) y = f.F{k + 1}(t)" for k in range(30)]
    long_name = "t" * 100000
    assert "too many nodes" in refusal(chain([*doubling, f"y, {long_name} = Dropout(x)"]))


def test_declared_shapes_and_placeholder_names_bind_nothing(weftnn, cases):
    a, b = cases.floats(2, 3), cases.floats(3, 5)
    inputs = [
        helper.make_tensor_value_info("a", TensorProto.FLOAT, ["?", "?"]),
        helper.make_tensor_value_info("b", TensorProto.FLOAT, [-1, None]),
        declare("w", a[0, :1]),
    ]
    nodes = [
        helper.make_node("MatMul", ["a", "b"], ["t"]),
        helper.make_node("Mul", ["t", "w"], ["y"]),
    ]
    model = make_model(nodes, inputs, [], [numpy_helper.from_array(np.float32([2]), "w")])
    model.graph.output.append(declare("y", X))
    model.graph.value_info.append(declare("t", X))
    cases.write("loose", model, [a, b], [2 * a @ b])
    cases.check(weftnn)


def test_dimension_overrides(weftnn, refusal, tmp_path):
    model = parse("main (float[batch, ?, width] x) => (float y) { y = Relu(x) }")
    assert "no dynamic dimension 'bach'; it has batch, x_dim1, width" in refusal(
        model, "--dim", "bach=1"
    )
    onnx.save(model, tmp_path / "m.onnx")
    shown = weftnn("inspect", tmp_path / "m.onnx", "--dim", "batch=7", "--dim", "x_dim1=2").stdout
    assert "y: float32 [7, 2, width]" in shown


def test_unsupported_operators_are_listed_together(refusal):
    message = refusal(
        parse("""main (bool c, string x) => (string y) {
          a = ImageDecoder(x)
          b = ImageDecoder(a)
          y = If(c) <then_branch = t () => (string r) { r = f.Mystery(b) },
                     else_branch = e () => (string s) { s = Swish(b) }> }""")
    )
    assert "3 unsupported operators" in message
    assert "ImageDecoder (domain ai.onnx, opset 20) at node 'a' and 1 more" in message
    assert "Mystery (domain f, opset 1) at node 'r'" in message
    assert "Swish (domain ai.onnx, opset 20) at node 's'" in message


IMAGE = np.zeros((1, 1, 4, 4), np.float32)


@pytest.mark.parametrize(
    ("op", "operands", "fields", "expected"),
    [
        ("Relu", [X], {"opset": 30}, "opset 30 of ai.onnx, which is newer than the last"),
        ("Clip", [X, X[0]], {"opset": 10}, "input 1 ('x1') is not supported in opset 10"),
        (
            "GroupNormalization",
            [IMAGE, X[:1], X[:1]],
            {"num_groups": 2, "opset": 21},
            "the number of channels left over by num_groups is 1, expected 0",
        ),
        ("Cast", [X], {"to": 0}, "0 is not an ONNX element type"),
        ("Split", [X], {"num_outputs": 3}, "the number of outputs is 1, expected 3"),
        ("QuantizeLinear", [X, X[0], np.uint8(0)], {"output_dtype": 3}, "but output_dtype is int8"),
        (
            "MaxUnpool",
            [IMAGE, np.int64(IMAGE)],
            {"kernel_shape": [2, 2], "auto_pad": "SAME_UPPER"},
            "'auto_pad' is 'SAME_UPPER', expected 'NOTSET'",
        ),
        ("Relu", [X], {"leak": 0.1}, "the attribute 'leak' is not supported"),
        ("Relu", [X, X], {}, "input 1 ('x1') is not supported"),
        ("Relu", [X], {"outputs": 2}, "output 1 ('y1') is not supported"),
        (
            "BatchNormalization",
            [IMAGE, *[X[:1]] * 4],
            {"opset": 6, "is_test": 1, "outputs": 5},
            "output 1 ('y1') is not supported",
        ),
        ("Add", [X], {}, "input 1 is missing"),
        ("CumSum", [X > 0, np.int64(0)], {}, "input 0 is bool, expected numbers"),
        ("ReduceSum", [X > 0], {}, "input 0 is bool, expected numbers"),
        ("Elu", [X], {"alpha": 1}, "'alpha' is an int, expected a float"),
        ("Gelu", [X], {"approximate": "fast"}, "is 'fast', expected 'none' or 'tanh'"),
        ("ReduceSum", [X], {"axes": [0]}, "'axes' is not supported in opset 23"),
        ("Softmax", [X], {"axis": 1}, "axis 1 is out of range for rank 1"),
        ("Cast", [X], {"to": TensorProto.FLOAT8E5M2}, "float8e5m2 is not supported"),
        ("MaxPool", [IMAGE], {"kernel_shape": [2]}, "kernel_shape has 1 items, expected 2"),
        ("Reshape", [X, [-1, -1]], {}, "more than one size is -1"),
        ("Einsum", [X], {"equation": "i->j"}, "the output of the equation 'i->j' is not valid"),
    ],
)
def test_nodes_that_are_refused(refusal, op, operands, fields, expected):
    assert expected in refusal(one_node(op, operands, "fixed", **fields)[0])


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        ("t = Neg(y) y = Neg(t)", "has a cycle"),
        ("y = Neg(z)", "'z' is used, but is no input"),
        ("y = Neg(x) y = Abs(x)", "'y', which is already defined"),
        ("y = Elu<alpha: float = @a>(x)", "refers to 'a', outside any function"),
    ],
)
def test_graphs_that_are_refused(refusal, nodes, expected):
    assert expected in refusal(parse(f"main (float x) => (float y) {{ {nodes} }}"))


def test_a_long_argument_counts_toward_the_limit_on_expansion(refusal):
    name = "x" * 2**20
    model = parse(f"""main (float {name}) => (float y) {{ y = f.many({name}) }}
      <domain: "f", opset_import: ["": 20]> many (a) => (b) {{ b = Sum(a{", a" * 3000}) }}""")
    assert "functions expand to too many nodes" in refusal(model)


def test_empty_groups_of_grams_cost_little(weftnn, tmp_path):
    pool = {"pool_int64s": [1], "ngram_indexes": [0], "ngram_counts": [0] + [1] * 2000}
    lengths = {"min_gram_length": 1, "max_gram_length": 2001, "max_skip_count": 1024}
    model, feed = one_node("TfIdfVectorizer", [np.int64([1, 2, 1])], mode="TF", **pool, **lengths)
    Cases(tmp_path, 0).write("case", model, feed.values(), [np.float32([2])])
    weftnn("check", tmp_path, "--max-memory", "100M")


@pytest.mark.parametrize("op", ["NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"])
def test_a_target_past_the_classes_is_an_error(weftnn, tmp_path, op):
    model, feed = one_node(op, [X[None], np.int64([3])])
    Cases(tmp_path, 0).write("case", model, feed.values(), [X[0]])
    assert (
        "the index 3 is out of range for an axis of size 3"
        in weftnn("check", tmp_path, status=1).stdout
    )


def test_two_inputs_cannot_share_a_name(refusal):
    model = parse("main (float x, float[2] x) => (float y) { y = Neg(x) }")
    assert "two inputs are named 'x'" in refusal(model)


def test_a_cut_off_model_says_so(refusal):
    whole = adding(numpy_helper.from_array(X, "w"), X).SerializeToString()
    assert "cut off" in refusal(whole[: len(whole) // 2])


def test_sizes_after_an_unpadded_window_stay_simple(weftnn, tmp_path):
    """length - 2 could be -1 or 0 for all that its bounds say."""
    model = parse("""main (float[batch, 8, length] x) => (float y) {
      pooled = MaxPool <kernel_shape = [3]> (x)
      steps = Shape <start = 2> (pooled)
      heads = Constant <value_ints = [0, -1, 4]> ()
      shape = Concat <axis = 0> (heads, steps)
      split = Reshape(pooled, shape)
      zeros = ConstantOfShape(steps)
      y = Add(split, zeros) }""")
    onnx.save(model, tmp_path / "m.onnx")
    assert "y: float32 [batch, 2, 4, length - 2]" in weftnn("inspect", tmp_path / "m.onnx").stdout


def test_an_input_replaces_its_default(weftnn, tmp_path):
    model = adding(numpy_helper.from_array(X, "w"), X)
    model.graph.input.append(declare("w", X))
    onnx.save(model, tmp_path / "m.onnx")
    np.save(tmp_path / "x.npy", 10 * X)
    for names, expected in ("x", 11 * X), ("xw", 20 * X):
        inputs = [part for name in names for part in ("-i", f"{name}={tmp_path / 'x.npy'}")]
        weftnn("run", tmp_path / "m.onnx", *inputs, "-o", tmp_path / "out")
        np.testing.assert_array_equal(np.load(tmp_path / "out" / "output_0.npy"), expected)
