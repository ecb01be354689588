"""Cases of pooling, resizing and sampling."""

from collections.abc import Callable
from typing import Any

import numpy as np
from cases import Tensor

from operators.data import image, integers, normal, octets, uniform, weights
from operators.rows import Maker, Row, each, node

DOUBLE = np.array([1, 1, 2, 2], "f4")
ONE_LEVEL = 1.5 / 255  # Engines round an interpolated byte differently.


def pool(x: Tensor, size: int, stride: int, **more: Any) -> Maker:
    axes = x.ndim - 2
    pads = [(size - 1) // 2] * 2 * axes
    return node(x, kernel_shape=[size] * axes, strides=[stride] * axes, pads=pads, **more)


def unpool(n: int) -> Maker:
    corners = np.arange(n * 64 * 56 * 56).reshape(n, 64, 56, 56)[..., ::2, ::2]
    places = corners + integers(0, 2, *corners.shape) + 56 * integers(0, 2, *corners.shape)
    return node(normal(*places.shape), places, fed=2, kernel_shape=[2, 2], strides=[2, 2])


def shrink(make: Callable[..., Tensor], **attributes: Any) -> Callable[[int], Maker]:
    """A camera's frame to a classifier's input."""
    return lambda n: node(make(n, 3, 480, 640), None, None, [n, 3, 224, 224], **attributes)


def warp(channels: int, *sizes: int, **attributes: Any) -> Callable[[int], Maker]:
    """Each pixel moves a little, as in optical flow."""

    def at_scale(n: int) -> Maker:
        axes = np.meshgrid(*(np.linspace(-1, 1, size, dtype="f4") for size in sizes), indexing="ij")
        grid = np.stack(axes[::-1], -1) + weights(n, *sizes, len(sizes))
        return node(normal(n, channels, *sizes), grid, fed=2, **attributes)

    return at_scale


def regions(count: int) -> Tensor:
    corners = uniform(0, 30, count, 2)
    return np.concatenate([corners, corners + uniform(4, 19, count, 2)], 1)


def align(n: int, **attributes: Any) -> Maker:
    operands = normal(1, 256, 50, 50), regions(n * 20), np.zeros(n * 20, "i8")
    return node(*operands, fed=3, output_height=7, output_width=7, **attributes)


def deformed(n: int) -> Maker:
    operands = normal(n, 64, 28, 28), weights(64, 64, 3, 3), normal(n, 18, 28, 28), normal(64)
    return node(*operands, uniform(0, 1, n, 9, 28, 28), fed=[0, 2, 4], pads=[1] * 4)


ROWS = [
    *each("MaxPool AveragePool LpPool", lambda n: pool(image(n), 3, 2)),
    *each("MaxPool AveragePool", lambda n: pool(image(n), 2, 2), "2x2"),
    *each("MaxPool AveragePool", lambda n: pool(normal(n, 128, 2000), 3, 2), "1-D"),
    *each("MaxPool AveragePool", lambda n: pool(normal(n, 16, 32, 32, 32), 2, 2), "3-D"),
    *each("MaxPool AveragePool", lambda n: pool(normal(n, 1, 240, 320), 9, 1), "one channel"),
    Row("MaxPool 3-D 3x3x3", lambda n: pool(normal(n, 32, 8, 28, 28), 3, 2)),
    Row("MaxPool 5x5", lambda n: pool(normal(n, 256, 20, 20), 5, 1)),
    Row("MaxPool with indices", lambda n: pool(image(n), 2, 2, outputs=2)),
    Row("MaxPool uint8", lambda n: pool(octets(n, 64, 56, 56), 3, 2)),
    Row("MaxUnpool", unpool),
    *each("GlobalAveragePool GlobalMaxPool", lambda n: node(image(n))),
    Row("GlobalAveragePool 7x7", lambda n: node(normal(n, 2048, 7, 7))),
    Row("GlobalLpPool", lambda n: node(image(n)), opset=21),
    Row("Resize nearest", lambda n: node(normal(n, 64, 40, 40), None, DOUBLE)),
    Row("Resize linear", lambda n: node(normal(n, 64, 40, 40), None, DOUBLE, mode="linear")),
    Row("Resize cubic", lambda n: node(normal(n, 3, 128, 128), None, DOUBLE, mode="cubic")),
    Row("Resize smaller", shrink(normal, mode="linear")),
    Row("Resize antialias", shrink(normal, mode="linear", antialias=1)),
    Row("Resize uint8 nearest", shrink(octets)),
    Row("Resize uint8 linear", shrink(octets, mode="linear"), tolerance=ONE_LEVEL),
    Row("Resize uint8 antialias", shrink(octets, mode="linear", antialias=1), tolerance=ONE_LEVEL),
    Row(
        "Resize uint8 channels last",
        lambda n: node(octets(n, 480, 640, 3), None, None, [n, 224, 224, 3], mode="linear"),
        tolerance=ONE_LEVEL,
    ),
    Row("Resize 1-D", lambda n: node(normal(n, 128, 500), None, DOUBLE[:3], mode="linear")),
    Row(
        "Resize 3-D",
        lambda n: node(
            normal(n, 8, 16, 16, 16), None, np.array([1, 1, 2, 2, 2], "f4"), mode="linear"
        ),
    ),
    Row("Upsample", lambda n: node(normal(n, 64, 40, 40), DOUBLE), opset=9),
    Row("GridSample", warp(64, 56, 56)),
    Row("GridSample picture", warp(3, 256, 256, padding_mode="border", align_corners=1)),
    Row("GridSample nearest", warp(16, 96, 96, mode="nearest")),
    Row("GridSample cubic", warp(3, 128, 128, mode="cubic")),
    Row("GridSample 3-D", warp(4, 16, 32, 32)),
    Row(
        "GridSample correlation",
        lambda n: node(normal(n * 1024, 1, 32, 32), uniform(-1.1, 1.1, n * 1024, 9, 9, 2), fed=2),
    ),
    Row("ms.GridSample", warp(32, 56, 56)),
    Row("AffineGrid", lambda n: node(normal(n, 2, 3), [n, 3, 224, 224])),
    Row("DeformConv", deformed),
    Row("RoiAlign", lambda n: align(n, sampling_ratio=2), opset=21),
    Row("RoiAlign adaptive", align, opset=21),
    Row(
        "MaxRoiPool",
        lambda n: node(
            normal(1, 256, 50, 50),
            np.pad(regions(n * 20), [(0, 0), (1, 0)]),
            fed=2,
            pooled_shape=[7, 7],
        ),
        opset=21,
    ),
    Row(
        "ms.CropAndResize",
        lambda n: node(
            normal(1, 64, 50, 50),
            regions(n * 20) / 50,
            np.zeros(n * 20, "i4"),
            np.array([14, 14], "i4"),
            fed=3,
        ),
    ),
    Row("Col2Im", lambda n: node(normal(n, 32 * 9, 28 * 28), [28, 28], [3, 3], pads=[1] * 4)),
    Row(
        "Col2Im patches",
        lambda n: node(normal(n, 768, 196), [224, 224], [16, 16], strides=[16, 16]),
    ),
]
