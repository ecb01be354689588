"""Compositions that the CPU runs in fewer steps: their results, and that they are found."""

import json

import numpy as np
import pytest
import weftnn as engine
from onnx import numpy_helper
from operator_cases import by_runtime, one_node
from runtime_oracle import parse, save_model

RANDOM = np.random.default_rng(19)


def octets(*shape):
    return RANDOM.integers(0, 256, shape, np.uint8)


def kernels(weftnn, path):
    steps = json.loads(weftnn("bench", path, "--runs", 1, "--profile", "--json").stdout)["profile"]
    assert not any(step["reference"] for step in steps)
    return [step["kernel"] for step in steps]


def match_the_evaluator(path, *feeds):
    plain = engine.load(path, reference=True)
    for threads in (1, 2):
        model = engine.load(path, threads=threads)
        for feed in feeds:
            found = model.run(feed)
            for name, expected in plain.run(feed).items():
                assert found[name].dtype == expected.dtype
                np.testing.assert_array_equal(found[name], expected, name)


def ranges():
    for count in (0, 1, 15, 17, 4096, 4097, 200_001):
        x = RANDOM.normal(size=count).astype(np.float32)
        yield from ({"x": y} for y in (x, x + 9, x - 9, x * 0, x * 1e-42))
        for odd in (np.nan, np.inf, -np.inf, 3e38) if 1 < count < 5000 else ():
            yield {"x": np.append(x, np.float32(odd))}
    yield from ({"x": np.float32([-low, 255 - low])} for low in (0.5, 1.5, 254.5))


@pytest.mark.parametrize(
    ("outputs", "steps"),
    [
        ("uint8[n] y, float s, uint8 z", ["dynamic range", "quantize"]),
        ("uint8 z", ["dynamic range"]),
        ("float[n] more, uint8[n] y", ["dynamic range", "elementwise", "quantize"]),
    ],
)
def test_a_dynamic_range_is_one_step(weftnn, tmp_path, outputs, steps):
    body = "y, s, z = DynamicQuantizeLinear (x) more = Mul (x, s)"
    path = save_model(tmp_path, parse(f"g (float[n] x) => ({outputs}) {{ {body} }}"))
    assert sorted(kernels(weftnn, path)) == steps
    match_the_evaluator(path, *ranges())


def gather(folder, op, operands, **fields):
    """A model whose second operand alone is fed, and what ONNX Runtime gives for it."""
    model, feed = one_node(f"com.microsoft.{op}", operands, **fields)
    [expected] = by_runtime(model, feed)
    for port in [port for port in model.graph.input if port.name != "x1"]:
        model.graph.initializer.append(numpy_helper.from_array(feed[port.name], port.name))
        model.graph.input.remove(port)
    path = save_model(folder, model)
    np.testing.assert_array_equal(engine.load(path).run({"x1": operands[1]})["y0"], expected)
    match_the_evaluator(path, {"x1": operands[1]})
    return path


@pytest.mark.parametrize(("rows", "blocks"), [(2, 1), (1, 3), (700, 5)])
def test_packed_halves_are_read_where_they_lie(weftnn, tmp_path, rows, blocks):
    operands = [octets(9, 18 * blocks) & 0xBF, RANDOM.integers(0, 9, rows)]
    operands[0][:, 2::18] |= 0x40
    path = gather(tmp_path, "GatherPacked", operands, packed_type=2, K=32 * blocks, output_dtype=1)
    assert "dequantize halves" in kernels(weftnn, path)


@pytest.mark.parametrize("rows", [1, 3001])
def test_absent_zero_points_of_four_bits_are_not_spread(weftnn, tmp_path, rows):
    operands = [octets(9, 48), RANDOM.integers(0, 9, rows), RANDOM.random((9, 3), np.float32)]
    path = gather(tmp_path, "GatherBlockQuantized", operands, bits=4, block_size=32)
    assert kernels(weftnn, path)[-1] == "dequantize"


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int64, np.uint8, np.bool_])
@pytest.mark.parametrize(("every", "steps"), [(0, ["scatter"]), (41, ["scatter"]), (5, [])])
def test_a_sparse_constant_output_keeps_its_bits(weftnn, tmp_path, dtype, every, steps):
    stored = np.zeros((1 << 19) // np.dtype(dtype).itemsize, dtype)
    if every:
        stored[::-every] = RANDOM.integers(1, 99, stored[::every].size)
        stored[0] = -0.0
    model, _ = one_node("Identity", [stored.reshape(64, -1)])
    model.graph.initializer.append(numpy_helper.from_array(stored.reshape(64, -1), "x0"))
    del model.graph.input[:]
    path = save_model(tmp_path, model)
    assert kernels(weftnn, path) == steps
    loaded = engine.load(path)
    for _ in range(2):
        y = loaded.run({})["y0"]
        assert (y.shape[0], y.tobytes()) == (64, stored.tobytes())
        y.fill(1)
