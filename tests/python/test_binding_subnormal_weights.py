"""Channels of subnormal weights are scaled for speed, and still give what plain sums give."""

import numpy as np
import pytest
import weftnn as engine
from operator_cases import by_reference, one_node

CHANNELS = 32
LEAST_SUBNORMAL = 2.0**-149

CASES = {
    "matmul": ("MatMul", (CHANNELS, 40), {}),
    "line": ("Conv", (20, CHANNELS, 5), {}),
    "pointwise": ("Conv", (40, CHANNELS, 1, 1), {}),
    "winograd": ("Conv", (32, CHANNELS, 3, 3), {}),
    "grouped": ("Conv", (24, CHANNELS // 2, 3, 3), {"group": 2}),
    "depthwise": ("Conv", (CHANNELS, 1, 3, 3), {"group": CHANNELS}),
    "three outputs": ("Conv", (3, CHANNELS, 3, 3), {}),
    "volume": ("Conv", (4, CHANNELS, 2, 2, 2), {}),
    "transposed": ("ConvTranspose", (CHANNELS, 20, 3, 3), {}),
    "transposed groups": ("ConvTranspose", (CHANNELS, 6, 2, 2), {"group": 2}),
}


def operands_of(case, dead_axis):
    """The last channel on one axis of the weights is subnormal, and so is the last bias."""
    op, shape, attributes = CASES[case]
    rng = np.random.default_rng(0)
    weights = rng.normal(size=shape)
    np.moveaxis(weights, dead_axis, 0)[-1] *= 2.0**-135
    if op == "MatMul":
        return [rng.normal(size=(9, CHANNELS)), weights]
    bias = rng.normal(size=shape[0] if op == "Conv" else shape[1] * attributes.get("group", 1))
    bias[-1] *= 2.0**-135
    sizes = (4, 4, 4) if len(shape) == 5 else (18,) * (len(shape) - 2)
    return [rng.normal(size=(1, CHANNELS, *sizes)), weights, bias]


def exact_result(case, operands):
    op, _, attributes = CASES[case]
    x, weights, *bias = (x.astype(np.float64) for x in operands)
    # The reference evaluator has no grouped transposed convolution.
    if op == "ConvTranspose" and attributes:
        groups = zip(np.split(x, 2, 1), np.split(weights, 2), np.split(bias[0], 2), strict=True)
        return np.concatenate([by_reference(*one_node(op, group))[0] for group in groups], 1)
    return by_reference(*one_node(op, [x, weights, *bias], **attributes))[0]


def check(case, operands):
    op, _, attributes = CASES[case]
    operands = [x.astype(np.float32) for x in operands]
    model, feed = one_node(op, operands, "fixed", **attributes)
    found = engine.load(model.SerializeToString()).run(feed)["y0"]
    exact = exact_result(case, operands)
    finite = np.isfinite(exact)
    np.testing.assert_array_equal(found[~finite], exact[~finite])
    terms = operands[1].size // exact.shape[1]
    sizes = exact_result(case, [np.where(np.isfinite(x), abs(x), 0) for x in operands])
    error = abs(found[finite] - exact[finite])
    assert (error <= 1e-5 * sizes[finite] + terms * LEAST_SUBNORMAL).all()


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("dead_axis", [0, 1])
@pytest.mark.parametrize("size", [1e-30, 1, 1e35])
def test_inputs_of_any_size(case, dead_axis, size):
    x, *constants = operands_of(case, dead_axis)
    check(case, [x * size, *constants])


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("special", [3e38, np.inf, np.nan])
def test_a_dead_input_still_counts(case, special):
    is_first = CASES[case][0] != "Conv"
    x, *constants = operands_of(case, 0 if is_first else 1)
    x[(0, -1) + (1,) * (x.ndim - 2)] = special
    check(case, [x, *constants])
