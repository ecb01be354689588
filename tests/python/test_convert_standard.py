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
from operator_cases import Cases, one_node
from test_convert_strict import ODD, check, with_some
from value_cases import parse

pytestmark = pytest.mark.unsanitized

# Prints whether each constant scale is positive, which the builder does not check.
DEFINE = """import { readFileSync } from "node:fs";
    import { MLGraphBuilder, ml } from "weftnn";
    const { define, weightsUrl } = await import(process.argv[1]);
    const builder = new MLGraphBuilder(await ml.createContext());
    const [constants, scales, { constant, dequantizeLinear }] = [new Map(), [], builder];
    builder.constant = (descriptor, bytes) => {
        const operand = constant.call(builder, descriptor, bytes);
        constants.set(operand, Uint8Array.from(bytes).buffer);
        return operand;
    };
    builder.dequantizeLinear = (x, scale, ...rest) => {
        scales.push(...new Float32Array(constants.get(scale)));
        return dequantizeLinear.call(builder, x, scale, ...rest);
    };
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
