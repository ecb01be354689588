"""Cases of products, convolutions, attention, recurrences and transforms of signals."""

from collections.abc import Callable
from typing import Any

import numpy as np
from cases import Tensor

from operators.data import f32, integers, normal, tokens, uniform, weights
from operators.rows import Maker, Row, each, graph, node


def conv(x: tuple[int, ...], filters: tuple[int, ...], **attributes: Any) -> Callable[[int], Maker]:
    """With a bias, and the padding that keeps the size."""
    pads = [size // 2 * attributes.get("dilations", [1])[0] for size in filters[2:]] * 2
    return lambda n: node(
        normal(n, *x), weights(*filters), normal(filters[0]), pads=pads, **attributes
    )


def einsum(equation: str, *shapes: tuple[int, ...]) -> Row:
    """The scale multiplies the first axis of each operand that starts with `b`."""

    def at_scale(n: int) -> Maker:
        terms = zip(equation.split("->")[0].split(","), shapes, strict=True)
        operands = [normal(s[0] * (n if term[0] == "b" else 1), *s[1:]) for term, s in terms]
        return node(*operands, fed=len(operands), equation=equation)

    return Row(f"Einsum {equation}", at_scale)


def recurrence(gates: int, steps: int, batch: int, ways: int = 1, **attributes: Any) -> Maker:
    stored = (
        weights(ways, gates * 128, 128),
        weights(ways, gates * 128, 128),
        weights(ways, gates * 256),
    )
    direction = "bidirectional" if ways == 2 else "forward"
    x = normal(steps, batch, 128)
    return node(x, *stored, outputs=2, hidden_size=128, direction=direction, **attributes)


def well_conditioned(count: int, size: int) -> Tensor:
    return weights(count, size, size) + np.eye(size, dtype="f4")


def whole_product(dtype: str) -> Callable[[int], Maker]:
    return lambda n: node(
        integers(-9, 9, n * 64, 256, dtype=dtype), integers(-9, 9, 256, 128, dtype=dtype)
    )


def linear_attention(n: int) -> Maker:
    decay, rate = uniform(-1, 0, 1, n * 32, 8), uniform(0, 1, 1, n * 32, 8)
    operands = *(normal(3, 1, n * 32, 512) / 8), normal(1, 8, 64, 64), decay, rate
    return node(*operands, fed=6, outputs=2, q_num_heads=8, kv_num_heads=8)


def causal_convolution(n: int) -> Maker:
    operands = normal(1, 1536, n * 64), weights(1536, 1, 4), normal(1536), normal(1, 1536, 3)
    return node(*operands, fed=[0, 3], outputs=2, activation="silu")


ROWS = [
    Row("MatMul", lambda n: node(tokens(n), weights(768, 768))),
    Row("MatMul one row", lambda n: node(normal(1, 768), weights(768, n * 768))),
    Row(
        "MatMul activations", lambda n: node(normal(n, 12, 128, 64), normal(n, 12, 64, 128), fed=2)
    ),
    Row("MatMul 4x4", lambda n: node(normal(n * 5000, 4, 4), normal(n * 5000, 4, 4), fed=2)),
    Row("MatMul by a vector", lambda n: node(normal(n * 1000, 384), normal(384), fed=2)),
    Row(
        "MatMul float16",
        lambda n: node(normal(n * 64, 384, dtype="f2"), weights(384, 384, dtype="f2")),
        tolerance=5e-3,
    ),
    Row(
        "MatMul float64",
        lambda n: node(normal(n * 64, 256, dtype="f8"), weights(256, 256, dtype="f8")),
    ),
    Row("MatMul int32", whole_product("i4")),
    Row("MatMul int64", whole_product("i8")),
    Row("Gemm", lambda n: node(normal(n * 8, 2048), weights(1000, 2048), normal(1000), transB=1)),
    Row(
        "Gemm float64",
        lambda n: node(
            normal(n * 64, 256, dtype="f8"),
            weights(100, 256, dtype="f8"),
            normal(100, dtype="f8"),
            transB=1,
        ),
    ),
    einsum("bhid,bhjd->bhij", (1, 12, 128, 64), (1, 12, 128, 64)),
    einsum("bqc,bchw->bqhw", (1, 100, 128), (1, 128, 48, 48)),
    einsum("bhwc,hkc->bhwk", (12, 14, 14, 64), (14, 14, 64)),
    einsum("bi,bj->bij", (8, 128), (8, 128)),
    einsum("bd,bd->b", (512, 384), (512, 384)),
    einsum("bi,oij,bj->bo", (64, 64), (32, 64, 64), (64, 64)),
    einsum("bii->b", (64, 64, 64)),
    Row("Det 3x3", lambda n: node(well_conditioned(n * 5000, 3))),
    Row("Det 64x64", lambda n: node(well_conditioned(n * 8, 64))),
    Row("Conv 3x3", conv((64, 56, 56), (64, 64, 3, 3))),
    Row("Conv 1x1", conv((256, 28, 28), (128, 256, 1, 1))),
    Row("Conv stem", conv((3, 224, 224), (32, 3, 3, 3), strides=[2, 2])),
    Row("Conv depthwise", conv((144, 56, 56), (144, 1, 3, 3), group=144)),
    Row("Conv grouped", conv((128, 28, 28), (128, 4, 3, 3), group=32)),
    Row("Conv dilated", conv((64, 33, 33), (64, 64, 3, 3), dilations=[6, 6])),
    Row("Conv one channel", conv((1, 256, 256), (1, 1, 5, 5))),
    Row("Conv 1-D", conv((64, 2000), (64, 64, 7))),
    Row("Conv 1-D depthwise", conv((256, 400), (256, 1, 31), group=256)),
    Row("Conv 3-D", conv((16, 16, 24, 24), (16, 16, 3, 3, 3))),
    Row("Conv 3-D depthwise", conv((48, 8, 28, 28), (48, 1, 3, 3, 3), group=48)),
    Row(
        "ConvTranspose",
        lambda n: node(normal(n, 128, 28, 28), weights(128, 64, 2, 2), strides=[2, 2]),
    ),
    Row(
        "ConvTranspose 4x4",
        lambda n: node(normal(n, 64, 32, 32), weights(64, 32, 4, 4), strides=[2, 2], pads=[1] * 4),
    ),
    Row(
        "ConvTranspose 1-D",
        lambda n: node(normal(1, 128, n * 200), weights(128, 64, 16), strides=[8], pads=[4, 4]),
    ),
    Row(
        "ConvTranspose 3-D",
        lambda n: node(
            normal(n, 32, 12, 12, 12),
            weights(32, 16, 3, 3, 3),
            strides=[2] * 3,
            pads=[1] * 6,
            output_padding=[1] * 3,
        ),
    ),
    Row("Attention", lambda n: node(*normal(3, n, 12, 128, 64), fed=3)),
    Row(
        "Attention causal",
        lambda n: node(normal(n, 8, 256, 64), *normal(2, n, 2, 256, 64), fed=3, is_causal=1),
    ),
    Row(
        "Attention decoding",
        lambda n: node(
            *normal(3, 1, 8, 1, 64), None, *normal(2, 1, 8, n * 256, 64), fed=6, outputs=3
        ),
    ),
    Row(
        "RotaryEmbedding",
        lambda n: node(
            normal(n, 12, 128, 64), *normal(2, 512, 32), integers(0, 512, n, 128), fed=[0, 3]
        ),
    ),
    Row("LinearAttention", linear_attention, opset=27),
    Row("CausalConvWithState", causal_convolution, opset=27),
    Row("LSTM", lambda n: recurrence(4, n * 100, 1)),
    Row("LSTM both ways", lambda n: recurrence(4, n * 20, 8, 2)),
    Row("GRU", lambda n: recurrence(3, n * 100, 1, linear_before_reset=1)),
    Row("GRU both ways", lambda n: recurrence(3, n * 20, 8, 2)),
    Row("RNN", lambda n: recurrence(1, n * 100, 4)),
    Row("DFT 512", lambda n: node(normal(n * 100, 512, 1), onesided=1)),
    Row("DFT 400", lambda n: node(normal(n * 30, 400, 1), onesided=1)),
    Row("DFT inverse", lambda n: node(normal(n * 50, 1024, 2), inverse=1)),
    Row("DFT columns", lambda n: node(normal(n * 8, 64, 64, 2), None, 1)),
    Row("STFT 512", lambda n: node(normal(1, n * 16000, 1), 160, uniform(0, 1, 512))),
    Row("STFT 400", lambda n: node(normal(1, n * 8000, 1), 160, uniform(0, 1, 400))),
    *each("BlackmanWindow HammingWindow HannWindow", lambda n: node(n * 1024)),
    Row(
        "MelWeightMatrix",
        lambda n: graph(
            "float[?, ?] y",
            "y = MelWeightMatrix(bins, length, rate, low, high)",
            bins=80,
            length=n * 512,
            rate=16000,
            low=f32(0),
            high=f32(7600),
        ),
    ),
]
