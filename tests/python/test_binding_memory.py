"""How much memory a model holds, and that giving some back changes no result."""

import platform
import subprocess
import sys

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


COUNT_PAGE_FAULTS = """
import resource, sys, numpy, weftnn
model, x = weftnn.load(sys.stdin.buffer.read(), threads=1), numpy.ones(100_000, "f4")
for runs in (3, 20):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for _ in range(runs):
        model.run({"x": x})
print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="is about glibc's heap")
def test_many_outputs_reuse_their_pages(binding_environment):
    outputs = ", ".join(f"float[n] y{k}" for k in range(12))
    nodes = " ".join(f"y{k + 1} = Sin(y{k})" for k in range(11))
    model = parse(f"g (float[n] x) => ({outputs}) {{ y0 = Sin(x) {nodes} }}").SerializeToString()
    command = [sys.executable, "-c", COUNT_PAGE_FAULTS]
    faults = int(subprocess.check_output(command, input=model, env=binding_environment))
    assert faults < 12 * 400_000 // 4096  # The pages of one run's outputs.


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
