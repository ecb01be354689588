"""How much memory a model holds, and that giving some back changes no result."""

import numpy as np
import pytest
import weftnn
from onnx import numpy_helper
from runtime_oracle import parse

RNG = np.random.default_rng(0)
MIB = 1 << 20


def load(text, weights, **options):
    model = parse(text)
    model.graph.initializer.extend(numpy_helper.from_array(x, name) for name, x in weights.items())
    return weftnn.load(model.SerializeToString(), **options)


@pytest.mark.parametrize("side", [16, "side"])
def test_transformed_filters_stay_within_a_budget(side):
    layers = range(6)
    weights = {f"f{k}": RNG.standard_normal((256, 256, 3, 3), np.float32) / 48 for k in layers}
    nodes = " ".join(f"x{k + 1} = Conv<pads = [1, 1, 1, 1]>(x{k}, f{k})" for k in layers)
    text = f"g (float[1, 256, 16, {side}] x0) => (float[1, 256, ?, ?] x6) {{ {nodes} }}"
    before, size = weftnn.memory_in_use(), sum(x.nbytes for x in weights.values())
    model = load(text, weights)
    assert size + 16 * MIB < weftnn.memory_in_use() - before < 1.1 * size + 20 * MIB
    feed = {"x0": RNG.standard_normal((1, 256, 16, 16), np.float32)}
    expected = load(text, weights, plain_sums=True).run(feed)["x6"]
    np.testing.assert_allclose(model.run(feed)["x6"], expected, atol=2e-4)


def load_multiples(count):
    """Output k is (k + 2) * x."""
    outputs = ", ".join(f"float[n] y{k}" for k in range(count))
    nodes = " ".join(f"y{k + 1} = Add(y{k}, x)" for k in range(count - 1))
    return load(f"g (float[n] x) => ({outputs}) {{ y0 = Add(x, x) {nodes} }}", {})


def test_freed_outputs_are_reused_and_held_ones_are_not():
    model, x = load_multiples(12), np.ones(100_000, np.float32)

    def addresses(outputs):
        return {y.ctypes.data for y in outputs.values()}

    held = model.run({"x": x})["y3"][10:20]
    freed = addresses(model.run({"x": 2 * x}))
    others = [np.zeros_like(x) for _ in freed]
    assert addresses(model.run({"x": 3 * x[:-100]})) == freed
    assert (held == 5).all() and not np.any(others)


def test_outputs_of_many_sizes_keep_their_values():
    model, held = load_multiples(30), []
    # The largest runs free more than is kept.
    for size in [16_384, 16_385, 1_000_000, 16_383, 1_048_575, 1_048_576, 300_000] * 2:
        x = RNG.integers(0, 100, size).astype(np.float32)
        outputs = list(model.run({"x": x}).values())
        assert all(np.array_equal(y, (k + 2) * x) for k, y in enumerate(outputs))
        held.append((outputs[7], 9 * x))
    assert all(np.array_equal(y, expected) for y, expected in held)


@pytest.mark.parametrize(("name", "code"), [("uint4", 21), ("int4", 22), ("bfloat16", 16)])
def test_an_output_that_is_asked_for_twice_outlives_its_first_copy(name, code):
    model = parse(f"g (float[n] x) => ({name}[n] y) {{ y = Cast<to = {code}>(x) }}")
    session, x = weftnn.InferenceSession(model.SerializeToString()), np.arange(40) % 7
    for y in session.run(["y", "y"], {"x": x.astype(np.float32)}):
        np.testing.assert_array_equal(y.astype(int), x)


INPUTS = "g (float[n, 256] x, bool c, int64[?] axes, float[m, 256] past)"
BODIES = {
    "branches": """y = If(c) <
        then_branch = a () => (float[?, ?] p) { s = Softmax(x) p = MatMul(s, w) },
        else_branch = b () => (float[?, ?] q) { t = Tanh(x) q = Softmax<axis = 0>(t) }>""",
    "loop": """count = Constant<value = int64 {3}>() y, all = Loop(count, c, x) <
        body = b (int64 i, bool go, float[?, ?] h) => (bool d, float[?, ?] k, float[?, ?] each) {
            d = Identity(go) steady = Tanh(x) p = MatMul(h, w) k = Add(p, steady)
            each = Neg(k) }>""",
    "sizes from data": "r = Relu(x) i = NonZero(r) t = Transpose(i) y = GatherND(x, t)",
    "deferred": "u = Unsqueeze(x, axes) p = MatMul(u, w) y = Flatten(p)",
}
STATES = {
    "replaced": "present = Tanh(x)",
    "grown": "present = Concat<axis = 0>(past, x)",
}


@pytest.mark.parametrize("state", STATES)
@pytest.mark.parametrize("body", BODIES)
def test_runs_of_mixed_sizes_give_what_fresh_ones_do(body, state):
    rank = "?" if body == "sizes from data" else "?, ?"
    text = f"""{INPUTS} => (float[{rank}] y, float[?, ?] present, float[?, ?] sum) {{
        {BODIES[body]} {STATES[state]} sum = ReduceMax(past) }}"""
    model = load(text, {"w": RNG.standard_normal((256, 256), np.float32) / 16})
    tied, past = model.tie({"present": "past"}), np.ones((1, 256), np.float32)
    tied.write("past", past)
    kept = []
    # A branch or a rank that rests through a stretch is needed again after it.
    for rows, count, choice in [(900, 1, 1), (2, 40, 0), (900, 2, 1), (700, 2, 0), (1, 70, 1)] * 2:
        feed = {
            "x": RNG.standard_normal((rows, 256), np.float32),
            "c": np.array(bool(choice)),
            "axes": np.int64([1, 2][: 1 + choice]),
        }
        for _ in range(count):
            found, pooled = tied.run(feed), model.run(feed | {"past": past})
            assert found["sum"] == pooled["sum"]
            past = pooled["present"]
        fresh = model.tie({}).run(feed | {"past": past})["y"]
        assert np.array_equal(tied.read("past"), past)
        kept += [(found["y"], fresh.copy()), (pooled["y"], fresh.copy())]
        tied.write("past", past := past[-900:])
    assert all(np.array_equal(y, expected) for y, expected in kept)
