"""Cases of reductions, scans, normalisations, losses and selection."""

import numpy as np
from cases import Tensor

from operators.data import (
    IMAGE,
    TOKENS,
    distinct,
    f32,
    flags,
    image,
    integers,
    normal,
    tokens,
    uniform,
)
from operators.rows import Maker, Row, each, node

REDUCTIONS = """ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin
    ReduceProd ReduceSum ReduceSumSquare"""
COMMON = "ReduceMax ReduceMean ReduceSum"


def near_one(*shape: int, dtype: str = "f4") -> Tensor:
    """So that products and logarithms stay finite."""
    return uniform(0.9, 1.1, *shape, dtype=dtype)


def suppression(count: int, classes: int, kept: int, least_score: float) -> Maker:
    """Boxes crowd around a few objects, as a detector's do, and few of them score well."""
    objects = uniform(50, 590, 40, 2)[integers(0, 40, count)]
    centres, half = objects + 8 * normal(count, 2), uniform(20, 50, count, 2)
    boxes = np.concatenate([centres - half, centres + half], 1)[None]
    scores = distinct(1, classes, count) ** 8
    return node(boxes, scores, [kept], f32(0.5), f32(least_score), fed=2)


ROWS = [
    *each(REDUCTIONS, lambda n: node(near_one(n, *TOKENS), [-1])),
    *each(f"{COMMON} ReduceL2", lambda n: node(image(n), [1]), "channels"),
    *each(COMMON, lambda n: node(image(n), [2, 3]), "pixels"),
    *each(COMMON, lambda n: node(near_one(n, *IMAGE)), "everything"),
    *each(COMMON, lambda n: node(normal(n * 50000, 4), [1]), "4 items"),
    *each(COMMON, lambda n: node(tokens(n, "f8"), [-1]), "float64"),
    *each("ReduceMax ReduceSum", lambda n: node(integers(0, 99, n, *TOKENS), [-1]), "int64"),
    Row("ReduceSum int32", lambda n: node(integers(0, 99, n, *TOKENS, dtype="i4"), [-1])),
    Row("ReduceMean float16", lambda n: node(tokens(n, "f2"), [-1]), tolerance=2e-3),
    *each("ArgMax ArgMin", lambda n: node(normal(n * 4, 32000), axis=-1)),
    Row("ArgMax channels", lambda n: node(normal(n, 21, 128, 128), axis=1)),
    Row("ArgMax 4 items", lambda n: node(normal(n * 50000, 4), axis=1)),
    Row("ArgMax int64", lambda n: node(integers(0, 49408, n * 64, 77), axis=1)),
    Row("CumSum", lambda n: node(tokens(n), -1)),
    Row("CumSum columns", lambda n: node(tokens(n), 1)),
    Row("CumSum int64", lambda n: node(integers(0, 2, n * 32, 512), 1)),
    Row("CumSum int32", lambda n: node(integers(0, 2, n * 32, 512, dtype="i4"), 1)),
    Row("CumSum float64", lambda n: node(tokens(n, "f8"), -1)),
    Row("CumProd", lambda n: node(near_one(n, *TOKENS), -1), opset=26),
    *each("Softmax LogSoftmax Hardmax", lambda n: node(normal(n, 12, 128, 128))),
    *each("Softmax LogSoftmax", lambda n: node(normal(n, 21, 128, 128), axis=1), "channels"),
    Row("Softmax vocabulary", lambda n: node(normal(n, 151936))),
    Row("Softmax 2 items", lambda n: node(normal(n * 16800, 2))),
    Row("Softmax float64", lambda n: node(tokens(n, "f8"))),
    Row("BatchNormalization", lambda n: node(image(n), *normal(3, 64), near_one(64))),
    Row("InstanceNormalization", lambda n: node(image(n), *normal(2, 64))),
    Row("InstanceNormalization 1-D", lambda n: node(normal(1, 128, n * 2000), *normal(2, 128))),
    Row("GroupNormalization", lambda n: node(image(n), *normal(2, 64), num_groups=32)),
    Row("LayerNormalization", lambda n: node(tokens(n), *normal(2, 768))),
    Row("LayerNormalization float64", lambda n: node(tokens(n, "f8"), *normal(2, 768, dtype="f8"))),
    Row("RMSNormalization", lambda n: node(tokens(n), normal(768))),
    Row("SimplifiedLayerNormalization", lambda n: node(tokens(n), normal(768)), opset=17),
    Row("LpNormalization", lambda n: node(tokens(n))),
    Row("LpNormalization channels", lambda n: node(image(n), axis=1, p=1)),
    Row("MeanVarianceNormalization", lambda n: node(image(n))),
    Row("LRN", lambda n: node(image(n), size=5)),
    *each(
        "NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss",
        lambda n: node(normal(n * 128, 1000) - 3, integers(0, 1000, n * 128), fed=2),
    ),
    Row(
        "SoftmaxCrossEntropyLoss pixels",
        lambda n: node(normal(n, 21, 96, 96), integers(0, 21, n, 96, 96), near_one(21), fed=2),
    ),
    Row("TopK 100 of many", lambda n: node(distinct(1, n * 100000), [100], outputs=2)),
    Row("TopK 50 of a vocabulary", lambda n: node(distinct(n, 50257), [50], outputs=2)),
    Row("TopK 5 of 1000", lambda n: node(distinct(n * 32, 1000), [5], outputs=2)),
    Row("TopK 2 of 8", lambda n: node(distinct(n * 4096, 8), [2], outputs=2)),
    Row("TopK full sort", lambda n: node(distinct(1, n * 20000), [n * 20000], outputs=2)),
    Row(
        "TopK smallest of columns",
        lambda n: node(distinct(n * 128, 1024).T.copy(), [16], outputs=2, axis=0, largest=0),
    ),
    Row("TopK int64", lambda n: node(integers(0, 1 << 60, n, 50000), [100], outputs=2)),
    Row("Unique int64", lambda n: node(integers(0, n * 2000, n * 20000), outputs=4)),
    Row("Unique unsorted", lambda n: node(normal(n * 20000).round(2), outputs=4, sorted=0)),
    Row("Unique rows", lambda n: node(integers(0, 12, n * 2000, 3), outputs=4, axis=0)),
    Row("NonZero", lambda n: node(flags(n * 400, 500))),
    Row("NonZero sparse", lambda n: node(flags(n * 200000, share=0.01).astype("f4"))),
    Row("Compress", lambda n: node(normal(n * 200000), flags(n * 200000), fed=2)),
    Row("Compress rows", lambda n: node(normal(n * 8400, 84), flags(n * 8400), fed=2, axis=0)),
    Row("NonMaxSuppression", lambda n: suppression(n * 1000, 1, n * 1000, 0)),
    Row("NonMaxSuppression few kept", lambda n: suppression(n * 8400, 1, 20, 0)),
    Row("NonMaxSuppression 80 classes", lambda n: suppression(n * 2100, 80, 100, 0.7)),
]
