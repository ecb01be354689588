"""Cases of operators on bytes, and on weights of a few bits."""

from typing import Any

import numpy as np
from cases import Tensor

from operators.data import (
    IMAGE,
    TOKENS,
    f32,
    flags,
    i32,
    image,
    integers,
    levels,
    normal,
    octets,
    tokens,
    u8,
    uniform,
)
from operators.rows import Maker, Row, each, node

# A rounding that falls the other way moves a byte by one level.
ROUNDED: dict[str, Any] = {"tolerance": 0.012}
BYTES, SIGNED, WIDE = (f32(0.03), u8(128)), (f32(0.002), np.int8(0)), (f32(0.1), u8(128))


def activations(*shape: int) -> tuple[Tensor, ...]:
    return octets(*shape), *BYTES


def scales(*shape: int) -> Tensor:
    return uniform(0.001, 0.003, *shape)


def convolution(x: tuple[int, ...], filters: tuple[int, ...], **attributes: Any) -> Maker:
    count = filters[0]
    stored = levels(*filters), scales(count), np.zeros(count, "i1"), *WIDE
    return node(
        *activations(*x),
        *stored,
        integers(-999, 999, count, dtype="i4"),
        pads=[1] * 4,
        **attributes,
    )


def few_bits(rows: int, columns: int, bits: int = 4, **attributes: Any) -> Maker:
    operands = normal(1, rows, 1024), octets(columns, 32, 4 * bits), scales(columns, 32)
    return node(*operands, K=1024, N=columns, bits=bits, block_size=32, **attributes)


def embedding(n: int) -> Maker:
    ids = integers(0, 4000, n, 128, dtype="i4")
    tables = octets(4000, 384), octets(512, 384), octets(2, 384), octets(384), octets(384)
    parameters = [BYTES[0]] * 5 + [BYTES[1]] * 5
    return node(ids, ids % 2, *tables, np.ones_like(ids), *parameters, fed=[0, 1, 7], outputs=2)


def recurrence(n: int) -> Maker:
    stored = levels(1, 128, 512), levels(1, 128, 512), normal(1, 1024) / 8, *[None] * 4
    return node(
        normal(n * 100, 1, 128), *stored, *[scales(1), np.zeros(1, "i1")] * 2, hidden_size=128
    )


def experts(n: int) -> Maker:
    stored = (
        octets(8, 1024, 256),
        scales(8, 1024, 16),
        None,
        octets(8, 512, 256),
        scales(8, 512, 16),
    )
    fields: dict[str, Any] = {"activation_type": "swiglu", "swiglu_fusion": 1, "block_size": 32}
    return node(
        normal(n * 4, 512), normal(n * 4, 8), *stored, fed=2, k=2, expert_weight_bits=4, **fields
    )


ROWS = [
    *each("QuantizeLinear ms.QuantizeLinear", lambda n: node(image(n), *BYTES), **ROUNDED),
    Row(
        "QuantizeLinear by channel",
        lambda n: node(image(n), scales(64) * 20, np.zeros(64, "i1")),
        **ROUNDED,
    ),
    *each("DequantizeLinear ms.DequantizeLinear", lambda n: node(*activations(n, *IMAGE))),
    Row("DequantizeLinear by channel", lambda n: node(levels(n, *IMAGE), scales(64))),
    Row(
        "DequantizeLinear blocks",
        lambda n: node(levels(n * 256, 768), scales(n * 256, 24), block_size=32),
    ),
    Row("DynamicQuantizeLinear", lambda n: node(tokens(n), outputs=3), **ROUNDED),
    Row("MatMulInteger", lambda n: node(octets(n, *TOKENS), levels(768, 768), u8(128))),
    Row(
        "MatMulInteger activations",
        lambda n: node(octets(n, 12, 128, 64), octets(n, 12, 64, 128), u8(128), u8(120), fed=2),
    ),
    Row(
        "ConvInteger",
        lambda n: node(octets(n, 64, 28, 28), octets(64, 64, 3, 3), u8(128), u8(120), pads=[1] * 4),
    ),
    Row(
        "QLinearMatMul",
        lambda n: node(*activations(n, *TOKENS), levels(768, 768), *SIGNED, *WIDE),
        opset=21,
        **ROUNDED,
    ),
    Row("QLinearConv", lambda n: convolution((n, 64, 28, 28), (64, 64, 3, 3)), **ROUNDED),
    Row(
        "QLinearConv depthwise",
        lambda n: convolution((n, *IMAGE), (64, 1, 3, 3), group=64),
        **ROUNDED,
    ),
    Row(
        "ms.QLinearConv",
        lambda n: convolution((n, 28, 28, 64), (64, 64, 3, 3), channels_last=1),
        **ROUNDED,
    ),
    *each(
        "ms.QLinearAdd ms.QLinearMul",
        lambda n: node(*activations(n, *IMAGE), *activations(n, *IMAGE), *WIDE, fed=[0, 3]),
        **ROUNDED,
    ),
    *each(
        "ms.QLinearLeakyRelu ms.QLinearSigmoid",
        lambda n: node(*activations(n, *IMAGE), f32(0.004), u8(8)),
        **ROUNDED,
    ),
    Row(
        "ms.QLinearSoftmax",
        lambda n: node(
            octets(n * 1536, 128), f32(0.5), u8(0), f32(1 / 256), u8(0), opset=13, axis=-1
        ),
        **ROUNDED,
    ),
    Row(
        "ms.QLinearConcat",
        lambda n: node(*WIDE, *activations(n, *IMAGE), *activations(n, *IMAGE), fed=[2, 5], axis=1),
        **ROUNDED,
    ),
    Row(
        "ms.QLinearWhere",
        lambda n: node(
            flags(n, *IMAGE), *activations(n, *IMAGE), *activations(n, *IMAGE), *WIDE, fed=[0, 1, 4]
        ),
        **ROUNDED,
    ),
    Row(
        "ms.QLinearAveragePool",
        lambda n: node(*activations(n, *IMAGE), *BYTES, kernel_shape=[2, 2], strides=[2, 2]),
        **ROUNDED,
    ),
    Row(
        "ms.QLinearGlobalAveragePool",
        lambda n: node(*activations(n, 2048, 7, 7), *BYTES),
        **ROUNDED,
    ),
    Row(
        "ms.NhwcMaxPool",
        lambda n: node(octets(n, 112, 112, 64), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4),
    ),
    Row(
        "ms.QGemm",
        lambda n: node(
            *activations(n * 128, 768), levels(768, 768), *SIGNED, None, *WIDE, transB=1
        ),
        **ROUNDED,
    ),
    Row(
        "ms.DynamicQuantizeMatMul",
        lambda n: node(tokens(n), levels(768, 768), scales(768)),
        **ROUNDED,
    ),
    Row(
        "ms.MatMulIntegerToFloat",
        lambda n: node(octets(n, *TOKENS), levels(768, 768), BYTES[0], scales(768), BYTES[1]),
    ),
    Row(
        "ms.MatMulInteger16",
        lambda n: node(
            integers(-999, 999, n * 64, 256, dtype="i2"), integers(-999, 999, 256, 128, dtype="i2")
        ),
    ),
    Row(
        "ms.QAttention",
        lambda n: node(
            octets(n, 128, 384),
            levels(384, 1152),
            normal(1152),
            f32(0.01),
            SIGNED[0],
            np.full(n, i32(120)),
            u8(128),
            SIGNED[1],
            fed=[0, 5],
            num_heads=6,
        ),
    ),
    Row("ms.QEmbedLayerNormalization", embedding),
    Row("ms.DynamicQuantizeLSTM", recurrence, tolerance=0.05),
    Row("ms.MatMulNBits decoding", lambda n: few_bits(1, n * 1024)),
    Row("ms.MatMulNBits prompt", lambda n: few_bits(n * 32, 1024)),
    Row(
        "ms.MatMulNBits decoding in int8",
        lambda n: few_bits(1, n * 1024, accuracy_level=4),
        **ROUNDED,
    ),
    Row(
        "ms.MatMulNBits prompt in int8",
        lambda n: few_bits(n * 32, 1024, accuracy_level=4),
        **ROUNDED,
    ),
    Row("ms.MatMulNBits 8 bits", lambda n: few_bits(1, n * 1024, 8, accuracy_level=4), **ROUNDED),
    Row(
        "ms.MatMulBnb4",
        lambda n: node(
            normal(n * 8, 768),
            octets(768 * 384),
            scales(768 * 12),
            K=768,
            N=768,
            block_size=64,
            quant_type=1,
        ),
    ),
    Row(
        "ms.GatherBlockQuantized",
        lambda n: node(
            octets(8000, 384),
            integers(0, 8000, n, 128),
            scales(8000, 24),
            fed=[1],
            bits=4,
            block_size=32,
        ),
    ),
    # Bytes without bit 6 keep the blocks' scales finite.
    Row(
        "ms.GatherPacked",
        lambda n: node(
            octets(2000, 432) & 0xBF,
            integers(0, 2000, n, 128),
            fed=[1],
            packed_type=2,
            K=768,
            output_dtype=1,
        ),
    ),
    Row("ms.QMoE", experts, **ROUNDED),
]
