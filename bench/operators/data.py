"""Seeded operands for the operator benchmark."""

from typing import Any

import numpy as np
from cases import Tensor
from numpy.typing import DTypeLike

# Shapes at scale 1: a ResNet's first feature map, and BERT's hidden state for 128 tokens.
IMAGE, TOKENS = (64, 56, 56), (128, 768)

rng = np.random.default_rng(0)


def reseed() -> None:
    rng.bit_generator.state = np.random.default_rng(0).bit_generator.state


def normal(*shape: int, dtype: DTypeLike = "f4") -> Tensor:
    return np.asarray(rng.standard_normal(shape, np.float32), dtype)


def uniform(low: float, high: float, *shape: int, dtype: DTypeLike = "f4") -> Tensor:
    return np.asarray(low + (high - low) * rng.random(shape, np.float32), dtype)


def integers(low: int, high: int, *shape: int, dtype: Any = "i8") -> Tensor:
    """From `low` up to, but not including, `high`."""
    return np.asarray(rng.integers(low, high, shape, dtype))


def flags(*shape: int, share: float = 0.5) -> Tensor:
    return uniform(0, 1, *shape) < share


def octets(*shape: int) -> Tensor:
    return integers(0, 256, *shape, dtype="u1")


def levels(*shape: int) -> Tensor:
    """Weights of 7 bits, whose products do not saturate in ONNX Runtime."""
    return integers(-63, 64, *shape, dtype="i1")


def weights(*shape: int, dtype: DTypeLike = "f4") -> Tensor:
    """Small enough that a sum of a thousand products keeps the size of its inputs."""
    return np.asarray(normal(*shape) / 32, dtype)


def image(n: int, dtype: DTypeLike = "f4") -> Tensor:
    return normal(n, *IMAGE, dtype=dtype)


def tokens(n: int, dtype: DTypeLike = "f4") -> Tensor:
    return normal(n, *TOKENS, dtype=dtype)


def shuffled(*shape: int) -> Tensor:
    """Each row holds each of its indices once."""
    return rng.permuted(np.broadcast_to(np.arange(shape[-1]), shape), axis=-1).copy()


def distinct(*shape: int) -> Tensor:
    """Floats with no tie in a row, since engines may order ties differently."""
    return (shuffled(*shape) / shape[-1]).astype("f4")


def vocabulary(size: int) -> list[str]:
    return [f"{'word'[: 1 + k % 4]}{k:x}" for k in range(size)]


def words(*shape: int, among: int = 1200) -> Tensor:
    return np.array(vocabulary(among), object)[integers(0, among, *shape)]


def sentences(count: int) -> Tensor:
    return np.array([" ".join(row).capitalize() for row in words(count, 12)], object)


def f32(*items: float) -> Tensor:
    """A scalar if there is one item."""
    return np.array(items, "f4").squeeze()


def i32(item: int) -> Tensor:
    return np.array(item, "i4")


def u8(item: int) -> Tensor:
    return np.array(item, "u1")
