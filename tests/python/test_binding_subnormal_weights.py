"""Subnormal weights of a convolution count as 0 beside ordinary ones, unless sums are plain."""

import numpy as np
import pytest
import weftnn as engine
from operator_cases import one_node

TINY = np.float32(2.0**-140)

CASES = {
    "pointwise": ("Conv", (40, 32, 1, 1), {}),
    "winograd": ("Conv", (32, 32, 3, 3), {}),
    "grouped": ("Conv", (64, 16, 3, 3), {"group": 2}),
    "two outputs": ("Conv", (2, 32, 3, 3), {}),
    "transposed": ("ConvTranspose", (32, 20, 3, 3), {}),
    "transposed to two": ("ConvTranspose", (32, 2, 3, 3), {}),
}


def last_channel(case, others, **options):
    """Its weights and bias are subnormal; the other channels' are `others` times ordinary ones."""
    op, shape, attributes = CASES[case]
    rng = np.random.default_rng(0)
    weights = (rng.normal(size=shape) * others).astype(np.float32)
    by_output = weights if op == "Conv" else weights.swapaxes(0, 1)
    bias = np.full(len(by_output), others, np.float32)
    by_output[-1] = bias[-1] = TINY
    image = rng.integers(1, 9, (1, 32, 18, 18)).astype(np.float32)
    model, feed = one_node(op, [image, weights, bias], "fixed", **attributes)
    return engine.load(model.SerializeToString(), **options).run(feed)["y0"][:, -1]


@pytest.mark.parametrize("case", CASES)
def test_they_are_dropped(case):
    assert not last_channel(case, 1).any()


@pytest.mark.parametrize("case", CASES)
def test_plain_sums_keep_them(case):
    assert (last_channel(case, 1, plain_sums=True) > TINY).all()


@pytest.mark.parametrize("case", CASES)
def test_a_filter_that_is_tiny_throughout_keeps_them(case):
    assert (last_channel(case, 1e-30) > TINY).all()
