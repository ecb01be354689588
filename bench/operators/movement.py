"""Cases of operators that move, index or make tensors."""

import numpy as np
from onnx import numpy_helper

from operators.data import IMAGE, f32, image, integers, normal, octets, shuffled, tokens
from operators.rows import Maker, Row, each, node

BORDER = [0, 0, 1, 1, 0, 0, 1, 1]


def messages(n: int, reduction: str) -> Maker:
    """A graph network's sum over edges, as PyTorch exports `scatter_add`."""
    targets = integers(0, n * 1000, n * 4000, 1).repeat(32, 1)
    return node(normal(n * 1000, 32), targets, normal(n * 4000, 32), fed=3, reduction=reduction)


def rows_scattered(n: int, width: int, reduction: str) -> Maker:
    count = n * 128000 // width
    places = shuffled(count)[: count // 2, None]
    return node(normal(count, width), places, normal(count // 2, width), fed=3, reduction=reduction)


ROWS = [
    Row("Reshape", lambda n: node(tokens(n), [0, 0, 12, 64])),
    Row("Flatten", lambda n: node(image(n))),
    Row("Squeeze", lambda n: node(image(n)[None], [0])),
    Row("Unsqueeze", lambda n: node(image(n), [1])),
    *each("Shape Size", lambda n: node(image(n), dynamic=True)),
    Row("Transpose to channels last", lambda n: node(image(n), perm=[0, 2, 3, 1])),
    Row("Transpose heads", lambda n: node(normal(n, 128, 12, 64), perm=[0, 2, 1, 3])),
    Row("Transpose matrix", lambda n: node(normal(n * 512, 512))),
    Row("Transpose picture", lambda n: node(normal(n, 224, 224, 3), perm=[0, 3, 1, 2])),
    Row("Transpose uint8 picture", lambda n: node(octets(n, 480, 640, 3), perm=[0, 3, 1, 2])),
    Row("Transpose int64", lambda n: node(integers(0, 99, n * 256, 256))),
    Row("Transpose float16", lambda n: node(tokens(n, "f2"), perm=[0, 2, 1])),
    Row("Concat channels", lambda n: node(image(n), image(n), fed=2, axis=1)),
    Row("Concat columns", lambda n: node(*normal(4, n * 8400, 1), fed=4, axis=1)),
    Row("Split", lambda n: node(normal(n, 128, 2304), outputs=3, axis=-1, num_outputs=3)),
    Row("Split columns", lambda n: node(normal(n * 8400, 4), outputs=4, axis=1, num_outputs=4)),
    Row("Slice", lambda n: node(image(n), [8, 4], [56, 52], [1, 3])),
    Row(
        "Slice every other",
        lambda n: node(normal(n, 3, 320, 320), [0, 1], [320, 320], [2, 3], [2, 2]),
    ),
    Row("Slice reversed", lambda n: node(tokens(n), [-1], [-769], [2], [-1])),
    Row("DynamicSlice", lambda n: node(image(n), [8, 4], [56, 52], [1, 3]), opset=9),
    Row("Crop", lambda n: node(image(n), border=[2, 2, 2, 2]), opset=9),
    Row("CenterCropPad", lambda n: node(normal(n, 3, 256, 200), [224, 224], axes=[2, 3])),
    Row("Pad", lambda n: node(image(n), BORDER)),
    Row("Pad reflect", lambda n: node(image(n), BORDER, mode="reflect")),
    Row("Pad edge", lambda n: node(image(n), BORDER, mode="edge")),
    Row("Pad wrap", lambda n: node(image(n), BORDER, mode="wrap")),
    Row("Pad sound", lambda n: node(normal(1, n * 160000), [0, 200, 0, 200], mode="reflect")),
    Row("Pad uint8 picture", lambda n: node(octets(n, 480, 640, 3), [0, 80, 0, 0, 0, 80, 0, 0])),
    Row("Expand", lambda n: node(normal(n, 2, 1, 512, 64), [n, 2, 4, 512, 64])),
    Row("Expand last axis", lambda n: node(integers(0, 99, n * 4000, 1), [1, 32])),
    Row("Tile", lambda n: node(normal(n, 64, 28, 28), [1, 1, 2, 2])),
    Row("DepthToSpace", lambda n: node(image(n), blocksize=2, mode="CRD")),
    Row("DepthToSpace DCR", lambda n: node(image(n), blocksize=2)),
    Row("SpaceToDepth", lambda n: node(image(n), blocksize=2)),
    Row("Trilu", lambda n: node(normal(n, 512, 512), upper=0)),
    Row("ReverseSequence", lambda n: node(normal(100, n * 8, 256), integers(1, 101, n * 8), fed=2)),
    Row("Gather embeddings", lambda n: node(normal(8000, 384), integers(0, 8000, n, 128), fed=[1])),
    Row(
        "Gather elements",
        lambda n: node(normal(n * 100000), integers(0, n * 100000, n * 50000), fed=2),
    ),
    Row("Gather columns", lambda n: node(tokens(n), integers(0, 768, 256), fed=2, axis=2)),
    Row("Gather one column", lambda n: node(normal(n * 25200, 6), 4, axis=1)),
    Row(
        "GatherElements",
        lambda n: node(normal(n * 12, 128, 256), integers(0, 256, n * 12, 128, 128), fed=2, axis=2),
    ),
    Row(
        "GatherElements rows",
        lambda n: node(
            normal(n, 8400, 84), integers(0, 8400, n, 300, 1).repeat(84, 2), fed=2, axis=1
        ),
    ),
    Row("GatherND", lambda n: node(normal(128, 128, 64), integers(0, 128, n * 2000, 2), fed=2)),
    Row(
        "GatherND elements", lambda n: node(normal(512, 512), integers(0, 512, n * 50000, 2), fed=2)
    ),
    Row(
        "ScatterElements",
        lambda n: node(
            tokens(n), shuffled(n, 128, 768)[..., :256].copy(), normal(n, 128, 256), fed=3, axis=2
        ),
    ),
    Row("ScatterElements add", lambda n: messages(n, "add")),
    Row("ScatterElements max", lambda n: messages(n, "max")),
    Row(
        "Scatter",
        lambda n: node(tokens(n), shuffled(n, 128, 768), tokens(n), fed=3, axis=2),
        opset=9,
    ),
    Row("ScatterND", lambda n: rows_scattered(n, 64, "none")),
    Row("ScatterND elements", lambda n: rows_scattered(n, 1, "none")),
    Row("ScatterND add", lambda n: rows_scattered(n, 64, "add")),
    Row(
        "TensorScatter",
        lambda n: node(normal(n, 8, 512, 64), normal(n, 8, 1, 64), integers(0, 512, n), fed=3),
        opset=24,
    ),
    Row("OneHot", lambda n: node(integers(0, 1000, n * 128), 1000, f32(0, 1))),
    Row("EyeLike", lambda n: node(normal(n * 256, 512), dynamic=True)),
    Row(
        "ConstantOfShape",
        lambda n: node([n, *IMAGE], value=numpy_helper.from_array(np.ones(1, "f4"))),
    ),
    Row("Range", lambda n: node(0, n * 8192, 1, fed=[1])),
    Row("Range float", lambda n: node(f32(0), f32(n * 8192), f32(1), fed=[1])),
]
