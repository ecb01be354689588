"""Cases of ONNX Runtime's own operators on floats."""

from typing import Any

import numpy as np

from operators.data import f32, i32, image, integers, normal, tokens, uniform, weights
from operators.products import causal_convolution, linear_attention, well_conditioned
from operators.rows import Maker, Row, each, graph, node

STREAMS = (128, 4, 256)  # tokens, residual streams and width


def grouped_queries(batch: int, rows: int, past: int) -> Maker:
    new = normal(batch, rows, 576), *normal(2, batch, rows, 192)
    lengths = np.full(batch, i32(past + rows - 1)), i32(past + rows)
    operands = *new, *normal(2, batch, 3, past, 64), *lengths, *uniform(-1, 1, 2, past + rows, 32)
    return node(*operands, fed=7, outputs=3, num_heads=9, kv_num_heads=3, do_rotary=1)


def embedding(n: int) -> Maker:
    ids = integers(0, 4000, n, 128, dtype="i4")
    stored = normal(4000, 384), normal(512, 384), normal(2, 384), *normal(2, 384)
    return node(ids, ids % 2, *stored, np.ones_like(ids), fed=[0, 1, 7], outputs=2)


def attending_lstm(n: int) -> Maker:
    cell = weights(1, 512, 256), weights(1, 512, 128), weights(1, 1024), *[None] * 4
    attention = *weights(2, 1, 128, 128), weights(1, 128), normal(2, 50, 128), np.full(2, i32(50))
    return node(normal(n * 20, 2, 128), *cell, *attention, fed=[0, 11, 12], hidden_size=128)


def delta_net(n: int) -> Maker:
    count, bounds = n * 64, np.arange(2 * n + 1, dtype="i4") * 32
    gates = uniform(-1, 0, count, 8), uniform(0, 1, count, 8)
    operands = *normal(3, count, 8, 64), bounds, *gates, normal(2 * n, 8, 64, 64)
    return node(*operands, fed=7, outputs=2, qk_l2_norm=1, update_rule="gated_delta")


def packed_convolution(n: int) -> Maker:
    bounds = np.cumsum([0, *[16, 48] * n], dtype="i4")
    operands = (
        normal(n * 64, 1536),
        weights(1536, 1, 4),
        bounds,
        normal(1536),
        normal(2 * n, 1536, 3),
    )
    return node(*operands, fed=[0, 2, 4], outputs=2, activation="silu")


def experts(n: int) -> Maker:
    operands = (
        normal(n * 8, 256),
        normal(n * 8, 8),
        weights(8, 1024, 256),
        None,
        weights(8, 256, 512),
    )
    return node(*operands, fed=2, k=2, activation_type="swiglu", swiglu_fusion=1)


def rotation(n: int, *axes: int, **attributes: Any) -> Maker:
    positions = integers(0, 512, *axes, n, 128)
    return node(
        tokens(n),
        positions,
        *normal(2, 512, 32),
        fed=2,
        num_heads=12,
        rotary_embedding_dim=64,
        **attributes,
    )


def padded_by_data(n: int) -> Maker:
    text = "y = com.microsoft.ConvTransposeWithDynamicPads<strides = [2, 2]>(x, w, pads)"
    stored = {"w": weights(64, 32, 3, 3)}
    return graph("float[?, ?, ?, ?] y", text, stored, x=normal(n, 64, 28, 28), pads=[1] * 4)


ROWS = [
    Row(
        "ms.Attention",
        lambda n: node(
            normal(n, 128, 384),
            weights(384, 1152),
            normal(1152),
            np.full(n, i32(120)),
            fed=[0, 3],
            num_heads=6,
        ),
    ),
    Row("ms.MultiHeadAttention", lambda n: node(*normal(3, n, 128, 768), fed=3, num_heads=12)),
    Row("ms.GroupQueryAttention prompt", lambda n: grouped_queries(n, 128, 0)),
    Row("ms.GroupQueryAttention decoding", lambda n: grouped_queries(1, 1, n * 400)),
    Row("ms.RotaryEmbedding", rotation),
    Row("ms.MRotaryEmbedding", lambda n: rotation(n, 3, mrope_section=[8, 12, 12])),
    Row("ms.LinearAttention", linear_attention),
    Row("ms.CausalConvWithState", causal_convolution),
    Row("ms.GatedDeltaNet", delta_net),
    Row("ms.VarlenCausalConvWithState", packed_convolution),
    Row(
        "ms.LinearAttentionGate",
        lambda n: node(
            normal(n, 512, 32), *normal(2, 32), normal(n, 512, 32), fed=[0, 3], outputs=2
        ),
    ),
    Row("ms.AttnLSTM", attending_lstm),
    Row("ms.MoE", experts),
    Row(
        "ms.MoEGroupRouter",
        lambda n: node(
            normal(n, 128, 256), weights(256), top_k=8, n_group=8, topk_group=4, group_topk=2
        ),
    ),
    Row("ms.GatedAdd", lambda n: node(tokens(n), tokens(n), normal(n, 128, 1), fed=3)),
    Row("ms.GatedRMSNorm", lambda n: node(tokens(n), normal(128), tokens(n), fed=[0, 2])),
    Row("ms.SkipLayerNormalization", lambda n: node(tokens(n), tokens(n), *normal(3, 768), fed=2)),
    Row(
        "ms.SkipSimplifiedLayerNormalization",
        lambda n: node(tokens(n), tokens(n), normal(768), fed=2, outputs=["y", "", "", "sum"]),
    ),
    Row("ms.EmbedLayerNormalization", embedding),
    Row("ms.BranchwiseRMSNorm", lambda n: node(normal(n, *STREAMS), normal(4, 256))),
    Row("ms.HyperConnectionPreMix", lambda n: node(normal(n, *STREAMS), normal(n, 128, 4), fed=2)),
    Row(
        "ms.HyperConnectionPostMix",
        lambda n: node(
            normal(n, *STREAMS), normal(n, 128, 256), normal(n, 128, 4), normal(n, 128, 4, 4), fed=4
        ),
    ),
    Row(
        "ms.EngramGate",
        lambda n: node(*normal(2, n, *STREAMS), normal(n, 128, 256), *normal(2, 4, 256), fed=3),
    ),
    *each("ms.Gelu ms.QuickGelu ms.ScaledSiLU", lambda n: node(normal(n, 128, 1536))),
    *each("ms.BiasGelu ms.FastGelu", lambda n: node(normal(n, 128, 1536), normal(1536))),
    Row(
        "ms.FusedConv",
        lambda n: node(
            normal(n, 64, 28, 28),
            weights(64, 64, 3, 3),
            normal(64),
            pads=[1] * 4,
            activation="Relu",
        ),
    ),
    Row(
        "ms.FusedGemm",
        lambda n: node(normal(n * 64, 512), weights(512, 512), normal(512), activation="Relu"),
    ),
    *each(
        "ms.FusedMatMul ms.TransposeMatMul",
        lambda n: node(*normal(2, n, 12, 128, 64), fed=2, transB=1, alpha=0.125),
    ),
    Row("ms.ConvTransposeWithDynamicPads", padded_by_data),
    Row("ms.CDist", lambda n: node(normal(n * 200, 64), normal(1000, 64), metric="euclidean")),
    Row(
        "ms.CDist float64",
        lambda n: node(
            normal(n * 100, 32, dtype="f8"), normal(1000, 32, dtype="f8"), metric="sqeuclidean"
        ),
    ),
    Row("ms.Inverse 4x4", lambda n: node(well_conditioned(n * 2000, 4))),
    Row("ms.Inverse 64x64", lambda n: node(well_conditioned(n * 4, 64))),
    Row("ms.DynamicTimeWarping", lambda n: node(normal(n * 20, 1500))),
    Row("ms.UnfoldTensor", lambda n: node(normal(1, n * 48000), dim=1, size=400, step=160)),
    Row("ms.ExpandDims", lambda n: node(image(n), i32(1))),
    Row("ms.GatherND", lambda n: node(normal(128, 128, 64), integers(0, 128, n * 2000, 2), fed=2)),
    Row("ms.Pad", lambda n: node(image(n), [0, 0, 1, 1] * 2, f32(0)[None])),
    Row("ms.Range", lambda n: node(0, n * 8192, 1, fed=[1])),
    Row("ms.Trilu", lambda n: node(normal(n, 512, 512))),
    Row("ms.Unique", lambda n: node(normal(n * 20000).round(2), outputs=3)),
]
