"""Models that exporters write and WebNN's builder would refuse as they are. Each must give its own
results once converted, and its module must pass the builder's checks."""

import json
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from in_process import package
from ml_cases import ml_node
from operator_cases import Cases, by_runtime, one_node
from test_convert_strict import ODD, check, with_some
from value_cases import parse

pytestmark = pytest.mark.unsanitized

# Prints whether each constant scale is positive, which the builder does not check.
DEFINE = """import { readFileSync } from "node:fs";
    import { MLGraphBuilder, ml } from "weftnn";
    const { define, weightsUrl } = await import(process.argv[1]);
    const builder = new MLGraphBuilder(await ml.createContext());
    const [constants, scales, { constant }] = [new Map(), [], builder];
    builder.constant = (descriptor, bytes) => {
        const operand = constant.call(builder, descriptor, bytes);
        constants.set(operand, Uint8Array.from(bytes).buffer);
        return operand;
    };
    for (const name of ["quantizeLinear", "dequantizeLinear"]) {
        const method = builder[name];
        builder[name] = (x, scale, ...rest) => {
            scales.push(...new Float32Array(constants.get(scale)));
            return method.call(builder, x, scale, ...rest);
        };
    }
    define(builder, { weights: weightsUrl ? readFileSync(weightsUrl) : undefined });
    console.log(scales.every((scale) => scale > 0));"""


@pytest.fixture
def c(tmp_path, request):
    return Cases(tmp_path, list(request.node.name.encode()))


def check_with_builder(c, model, feed, tolerance=0.0):
    check(c, model, feed, tolerance=tolerance)
    package().convert(c.folder / "source.onnx", c.folder / "m.mjs")
    command = ["node", "--input-type=module", "-e", DEFINE, (c.folder / "m.mjs").as_uri()]
    assert json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[2]))


def check_with_runtime(c, model, feed, tolerance=0.0):
    check_with_builder(c, model, feed, tolerance)
    results = package().load(c.folder / "strict.webnn").run(feed).values()
    for found, expected in zip(results, by_runtime(model, feed), strict=True):
        np.testing.assert_allclose(found, expected, 10 * tolerance, 10 * tolerance, strict=True)


def test_more_parts_than_webnn_takes(c):
    model = parse("""g (float[8193, 1] x) => (float[] y) {
        rows = SplitToSequence (x)
        y = ConcatFromSequence <axis = 1> (rows)
    }""")
    check_with_builder(c, model, {"x": c.floats(8193, 1)})


def test_an_empty_part_of_a_split(c):
    model = parse("""g (float[3] x) => (float[] y) <int64[3] sizes = {1, 0, 2}> {
        a, b, c = Split (x, sizes)
        y = Concat <axis = 0> (c, b, a)
    }""")
    check_with_builder(c, model, {"x": c.floats(3)})


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_col2im(c, axes):
    for _ in range(10):
        block, strides, dilations = c.ints(1, 3, 3, axes)
        pads, reach = c.ints(0, 2, 2, axes), (block - 1) * dilations + 1
        image = reach + c.ints(0, 4, axes)
        positions = (image + pads.sum(0) - reach) // strides + 1
        columns = with_some(c, c.floats(2, 2 * block.prod(), positions.prod()), ODD, 0.01)
        fields = {"strides": strides, "dilations": dilations, "pads": pads.ravel()}
        check(c, *one_node("Col2Im", [columns, image, block], "fixed", **fields), tolerance=1e-6)


def test_a_dilation_does_not_multiply_what_col2im_gathers(c):
    operands = [c.floats(1, 2, 300), np.int64([600]), np.int64([2])]
    check(c, *one_node("Col2Im", operands, "fixed", dilations=[300]))
    package().convert(c.folder / "strict.webnn", c.folder / "m.html")
    assert "[300, 600]" not in (c.folder / "m.html").read_text()


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize(("op", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_sequence_lengths(c, op, gates, direction):
    ways, rows = 1 + (direction == "bidirectional"), 3 * gates
    operands = [c.floats(5, 4, 2), c.floats(ways, rows, 2), c.floats(ways, rows, 3)]
    operands += [c.floats(ways, 2 * rows), np.int32([5, 0, 1, 3]), c.floats(ways, 4, 3)]
    operands[0][3:, 3] = np.nan  # What follows a sequence's end is no part of it.
    if op == "LSTM":
        operands += [c.floats(ways, 4, 3), c.floats(ways, 9)]
    fields = {"outputs": 2 + (op == "LSTM"), "hidden_size": 3, "direction": direction}
    check(c, *one_node(op, operands[:5], **fields), tolerance=1e-5)
    check_with_builder(c, *one_node(op, operands, "fixed", **fields), tolerance=1e-5)


@pytest.mark.parametrize("direction", ["forward", "bidirectional"])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_an_infinite_input_saturates_an_rnn(c, dtype, direction):
    ways = 1 + (direction == "bidirectional")
    operands = [c.floats(*shape, dtype=dtype) for shape in [(3, 4, 8), (ways, 3, 8), (ways, 3, 3)]]
    operands[0][0, 0, 0], operands[0][1, 1, 1] = np.inf, -np.inf
    operands[0][:, 2] = np.nan
    model, feed = one_node("RNN", operands, "fixed", outputs=2, hidden_size=3, direction=direction)
    check_with_builder(c, model, feed, tolerance=1e-5 if dtype == np.float32 else 1e-2)


GATES = [
    ("LSTM", {"activations": ["HardSigmoid", "Tanh", "Tanh"]}),
    ("LSTM", {"clip": 0.7, "input_forget": 1}),
    ("GRU", {"activations": ["HardSigmoid", "Softsign"], "linear_before_reset": 1}),
    ("GRU", {"clip": 0.7}),
    ("GRU", {"activations": ["Sigmoid", "Tanh", "Sigmoid", "Relu"]}),
    ("RNN", {"activations": ["LeakyRelu", "Elu"], "activation_alpha": [0.3, 0.6], "clip": 2.0}),
]


@pytest.mark.parametrize(("op", "fields"), GATES)
def test_gates_that_webnn_lacks(c, op, fields):
    gates, activations = {"RNN": (1, 1), "GRU": (3, 2), "LSTM": (4, 3)}[op]
    fields = {"outputs": 2 + (op == "LSTM"), "hidden_size": 3, **fields}
    if len(fields.get("activations", [])) == activations:
        fields["activations"] = 2 * fields["activations"]
    if "HardSigmoid" in fields.get("activations", []):
        fields |= {"activation_alpha": [0.2, 0.3], "activation_beta": [0.5, 0.4]}
    operands = [c.floats(5, 4, 2), c.floats(2, 3 * gates, 2), c.floats(2, 3 * gates, 3)]
    operands += [c.floats(2, 6 * gates), np.int32([5, 0, 1, 3]), c.floats(2, 4, 3)]
    if op == "LSTM":
        operands += [c.floats(2, 4, 3), c.floats(2, 9)]
    for count in 3, len(operands):
        case = one_node(op, operands[:count], "fixed", direction="bidirectional", **fields)
        check_with_runtime(c, *case, tolerance=1e-5)


@pytest.mark.parametrize("mode", ["avg", "max"])
@pytest.mark.parametrize("coordinates", ["half_pixel", "output_half_pixel"])
def test_roi_align(c, mode, coordinates):
    corners = c.rng.uniform(-6, 16, (12, 2))
    boxes = np.float32(np.hstack([corners, corners + c.rng.uniform(0, 12, (12, 2))]))
    boxes[:2] = [0, 0, 14, 10], [4, 4, 4, 4]
    operands = [c.floats(2, 3, 5, 7), boxes, c.ints(0, 1, 12)]
    fields = {"mode": mode, "coordinate_transformation_mode": coordinates, "spatial_scale": 0.5}
    fields |= {"output_height": 2, "output_width": 3}
    for samples in 1, 3:
        case = one_node("RoiAlign", operands, opset=16, sampling_ratio=samples, **fields)
        check_with_runtime(c, *case, tolerance=1e-5)
    operands[0] = with_some(c, operands[0], ODD, 0.03)
    check(c, *one_node("RoiAlign", operands, sampling_ratio=2, **fields), tolerance=1e-5)


# As PyTorch's dynamo exporter writes `x[mask] = 2`.
MASKED = """g (float[4, 3] x, bool[MASK] mask) => (float[] y)
        <float two = {2}, int64[1] all = {-1}> {
    found = NonZero (mask)
    places = Transpose <perm = [1, 0]> (found)
    flat = Reshape (mask, all)
    ones = Cast <to = 7> (flat)
    count = ReduceSum (ones)
    UPDATES
    y = ScatterND (x, places, updates)
}"""


@pytest.mark.parametrize("shape", [(4, 3), (4,)])
def test_filling_under_a_mask(c, shape):
    updates = "twos = Expand (two, count) updates = Reshape (twos, all)"
    if len(shape) == 1:
        updates = (
            "three = Constant <value_ints = [3]> () sizes = Concat <axis = 0> (count, three)"
            " updates = Expand (two, sizes)"
        )
    text = MASKED.replace("MASK", ", ".join(map(str, shape))).replace("UPDATES", updates)
    for share in 0, 0.5, 1:
        feed = {"x": with_some(c, c.floats(4, 3), ODD), "mask": c.rng.random(shape) < share}
        check_with_runtime(c, parse(text), feed)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.uint16])
@pytest.mark.parametrize("block", [0, 3])
def test_quantising_by_any_scale_to_8_or_16_bits(c, dtype, block):
    limits, shape = np.iinfo(dtype), (4, 2) if block else (6,)
    scales = np.resize(np.float32([0.5, -0.25, 1e-4, -3e-5, 0.1]), shape)
    zeros = c.ints(limits.min, limits.max, *shape, dtype=dtype)
    x = with_some(c, np.round(8 * c.floats(4, 6)) / 8, [np.inf, -np.inf, 1e9, -0.0])
    model, feed = one_node("QuantizeLinear", [x, scales, zeros], "fixed", block_size=block)
    back = onnx.helper.make_node("DequantizeLinear", ["y0", "x1", "x2"], ["y"], block_size=block)
    model.graph.node.append(back)
    model.graph.output[0].name = "y"
    check_with_runtime(c, model, feed)
    levels = c.ints(limits.min, limits.max, 4, 6, dtype=dtype)
    model.graph.initializer.append(onnx.numpy_helper.from_array(levels, "y0"))
    model.graph.node[0].CopyFrom(back)
    model.graph.node[0].output[0] = "weights"
    model.graph.node[1].CopyFrom(onnx.helper.make_node("Max", ["x0", "weights"], ["y"]))
    check_with_runtime(c, model, feed)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_remainders_of_floats_are_exact(c, dtype):
    limits = np.finfo(dtype)
    powers = c.rng.uniform(np.log2(limits.smallest_subnormal), limits.maxexp - 1, (2, 500))
    numbers = (c.rng.choice([-1, 1], powers.shape) * 2**powers).astype(dtype)
    a, b = with_some(c, numbers, [*ODD, limits.max, limits.smallest_subnormal], 0.3)
    check(c, *one_node("Mod", [a, b], fmod=1))
    check(c, *one_node("Mod", [a, dtype(0.7)], "fixed", fmod=1))
    check(c, *one_node("Mod", [a, b], opset=28))


@pytest.mark.parametrize("op", ["Abs", "Sign"])
def test_large_unsigned_numbers_are_not_negative(c, op):
    check(c, *one_node(op, [np.uint64([0, 7, 2**63, 2**64 - 1])]))


def test_infinity_is_tested_without_float64(c):
    model = parse("g (float[5] x) => (bool[] y) { wide = Cast <to = 11> (x) y = IsInf (wide) }")
    check(c, model, {"x": np.float32(ODD)})


@pytest.mark.parametrize("bits", [4, 8])
def test_scales_become_positive(c, bits):
    scales = with_some(c, c.floats(6, 2), [0.0])
    levels = c.ints(0, 255, 6, 2, 2 * bits, dtype=np.uint8)
    fields = {"bits": bits, "block_size": 16}
    operands = [c.floats(3, 32), levels, scales]
    product = one_node("com.microsoft.MatMulNBits", operands, "fixed", K=32, N=6, **fields)
    check_with_builder(c, *product, tolerance=1e-6)
    operands = [levels.reshape(6, -1), np.int64([[5, -2, 0]]), scales]
    model, feed = one_node("com.microsoft.GatherBlockQuantized", operands, **fields)
    for index in 2, 0:
        del model.graph.input[index]
        name = f"x{index}"
        model.graph.initializer.append(onnx.numpy_helper.from_array(feed.pop(name), name))
    check_with_builder(c, model, feed)


def test_scales_that_are_cast_become_positive(c):
    model = parse("""g (int8[64, 400] x) => (float[] y) {
        scales = Cast <to = 1> (halves)
        y = DequantizeLinear <block_size = 2> (x, scales)
    }""")
    model.opset_import[0].version = 21
    halves = c.floats(64, 200, dtype=np.float16)
    model.graph.initializer.append(onnx.numpy_helper.from_array(halves, "halves"))
    check_with_runtime(c, model, {"x": c.ints(-9, 9, 64, 400, dtype=np.int8)})
    assert "abs(" in (c.folder / "strict.webnn").read_text()


@pytest.mark.parametrize("element", ["INT4", "UINT4"])
@pytest.mark.parametrize(("width", "axis"), [(32, 0), (32, 1), (32, 2), (33, 0)])
def test_gathering_from_a_table_of_4_bit_values(c, element, width, axis):
    model = parse(f"""g (int64[2] at) => (float[] y) <float half = {{0.5}}> {{
        rows = Gather <axis = {axis}> (table, at)
        y = DequantizeLinear (rows, half)
    }}""")
    data = c.rng.bytes(4 * 50 * width // 2)
    kind = getattr(onnx.TensorProto, element)
    table = onnx.helper.make_tensor("table", kind, [4, 50, width], data, raw=True)
    model.graph.initializer.append(table)
    check_with_builder(c, model, {"at": np.int64([3, -2])})
    is_packed = (c.folder / "m.bin").stat().st_size < 2 * len(data)
    assert is_packed == (width % 2 == 0 and axis < 2)


def test_inputs_that_no_node_reads(c):
    model = parse("""g (float[past] cache, float[2] x, float[2] spare) => (float[] y) {
        y = Concat <axis = 0> (cache, x)
    }""")
    onnx.save(model, c.folder / "a.onnx")
    with pytest.warns(match="reads the input 'cache' and 1 more"):
        package().convert(c.folder / "a.onnx", c.folder / "b.mjs", dims={"past": 0})
    with pytest.warns(match="reads the input 'cache', so"):
        package().convert(c.folder / "a.onnx", c.folder / "b.webnn", dims={"past": 0}, strict=True)
    x = c.floats(2)
    found = package().load(c.folder / "b.webnn").run({"x": x, "spare": x})
    np.testing.assert_array_equal(found["y"], x)


def test_a_classifier_is_told_how_to_give_tensors(c):
    model, _ = ml_node("ZipMap", [c.floats(1, 2)], classlabels_int64s=[0, 1])
    onnx.save(model, c.folder / "a.onnx")
    with pytest.raises(package().Error, match="zipmap=False"):
        package().convert(c.folder / "a.onnx", c.folder / "b.mjs")
