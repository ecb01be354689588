"""Convolutions, pools and interpolation over random attributes.

ONNX Runtime and onnx.reference both err in window arithmetic, so the windows are judged by loops
that follow the operators' texts.
"""

import itertools
from dataclasses import dataclass

import numpy as np
from operator_cases import by_reference, property_test


@dataclass
class Axis:
    size: int
    kernel: int
    stride: int
    dilation: int
    before: int
    after: int

    @property
    def extent(self):
        return (self.kernel - 1) * self.dilation + 1

    def share(self, total, mode):
        self.before = total // 2 if mode == "SAME_UPPER" else total - total // 2
        self.after = total - self.before

    def windows(self, ceil_mode=0):
        """The input places under each window, padding included."""
        slack = self.size + self.before + self.after - self.extent
        count = (-(-slack // self.stride) if ceil_mode else slack // self.stride) + 1
        count -= ceil_mode and (count - 1) * self.stride >= self.size + self.before
        starts = np.arange(count) * self.stride - self.before
        return starts[:, None] + np.arange(self.kernel) * self.dilation


def draw_window(c):
    mode = c.pick("NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
    axes = []
    for _ in range(c.int(1, 3)):
        kernel = c.int(1, 3)
        pads = [c.int(0, kernel - 1) * (mode == "NOTSET") for _ in range(2)]
        axes.append(Axis(c.int(5, 8), kernel, c.int(1, 3), c.int(1, 2), *pads))
    fields = {
        "kernel_shape": [a.kernel for a in axes],
        "strides": [a.stride for a in axes],
        "dilations": [a.dilation for a in axes],
        "auto_pad": mode,
    }
    if mode == "NOTSET":
        fields["pads"] = [a.before for a in axes] + [a.after for a in axes]
    for a in axes if mode.startswith("SAME") else ():
        a.share(max(0, (-(-a.size // a.stride) - 1) * a.stride + a.extent - a.size), mode)
    return axes, fields


def over_windows(x, axes, ceil_mode, combine):
    """combine(elements [N, C, count], how many places lie in the input or its padding)"""
    windows = [a.windows(ceil_mode) for a in axes]
    results = []
    for places in itertools.product(*windows):
        pairs = list(zip(places, axes, strict=True))
        inside = np.ix_(*[p[(p >= 0) & (p < a.size)] for p, a in pairs])
        padded = np.prod([np.sum(p < a.size + a.after) for p, a in pairs])
        results.append(combine(x[(..., *inside)].reshape(*x.shape[:2], -1), padded))
    return np.stack(results, -1).reshape(*x.shape[:2], *map(len, windows)).astype(x.dtype)


@property_test(30)
def test_pools(c):
    axes, fields = draw_window(c)
    x = c.floats(2, c.pick(1, 3, 9), *[a.size for a in axes])
    fields["ceil_mode"] = c.int(0, 1)
    ceil_mode = fields["ceil_mode"] and fields["auto_pad"] == "NOTSET"
    include, p = c.int(0, 1), c.int(1, 3)
    y = over_windows(x, axes, ceil_mode, lambda v, n: v.sum(-1) / (n if include else v.shape[-1]))
    c.add("AveragePool", [x], [y], count_include_pad=include, **fields)
    y = over_windows(x, axes, ceil_mode, lambda v, _: (np.abs(v) ** p).sum(-1) ** (1 / p))
    c.add("LpPool", [x], [y], p=p, **fields)
    x = np.round(x)  # Ties go to the first element.
    y = over_windows(x, axes, ceil_mode, lambda v, _: v.max(-1))
    first = over_windows(
        np.arange(x.size).reshape(x.shape),
        axes,
        ceil_mode,
        lambda v, _: np.take_along_axis(v, x.ravel()[v].argmax(-1)[..., None], -1)[..., 0],
    )
    c.add("MaxPool", [x], [y, first], outputs=2, **fields)


@property_test(30, atol=1e-4)
def test_conv(c):
    axes, fields = draw_window(c)
    groups, depth, width = c.int(1, 3), c.int(1, 3), c.int(1, 3)
    x = c.floats(2, groups * depth, *[a.size for a in axes])
    w, bias = c.floats(groups * width, depth, *fields["kernel_shape"]), c.floats(groups * width)
    explicit = {**fields, "auto_pad": "NOTSET"}
    explicit["pads"] = [a.before for a in axes] + [a.after for a in axes]
    y = c.expected("Conv", [x, w, bias], group=groups, **explicit)
    c.add("Conv", [x, w, bias], y, group=groups, **fields)


@property_test(40, atol=1e-4)
def test_conv_transpose(c):
    axes, fields = draw_window(c)
    groups, depth, width = c.int(1, 2), c.int(1, 3), c.int(1, 3)
    x = c.floats(2, groups * depth, *[a.size for a in axes])
    w = c.floats(groups * depth, width, *fields["kernel_shape"])
    extras = [c.int(0, max(a.stride, a.dilation) - 1) for a in axes]
    full = [(a.size - 1) * a.stride + a.extent + e for a, e in zip(axes, extras, strict=True)]
    wanted = [a.size * a.stride for a in axes] if "SAME" in fields["auto_pad"] else []
    if c.int(0, 3) == 0:
        wanted = fields["output_shape"] = [n - c.int(0, 3) for n in full]
    for a, n, size in zip(axes, full, wanted, strict=False):
        a.share(max(n - size, 0), fields["auto_pad"])
        a.after = n - size - a.before
    y = np.zeros((2, groups * width, *[n + 3 for n in full]), np.float32)
    grouped = x.reshape(2, groups, depth, *x.shape[2:])
    for tap in np.ndindex(*w.shape[2:]):
        part = np.einsum("ngd...,gdw->ngw...", grouped, w[(..., *tap)].reshape(groups, depth, -1))
        places = [
            k * a.dilation + np.arange(a.size) * a.stride for k, a in zip(tap, axes, strict=True)
        ]
        y[(..., *np.ix_(*places))] += part.reshape(2, -1, *x.shape[2:])
    y = y[(..., *[slice(a.before, n - a.after) for a, n in zip(axes, full, strict=True)])]
    c.add("ConvTranspose", [x, w], [y], group=groups, output_padding=extras, **fields)


COORDINATES = ("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "asymmetric")


@property_test(40, atol=1e-4)
def test_resize(c):
    x = c.floats(1, 2, c.int(2, 8), c.int(2, 8))
    mode = c.pick("nearest", "linear", "cubic")
    fields = {
        "mode": mode,
        "coordinate_transformation_mode": c.pick(*COORDINATES, "align_corners"),
        "nearest_mode": c.pick("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
        "cubic_coeff_a": c.pick(-0.5, -0.75),
        "exclude_outside": c.int(0, 1) * (mode == "cubic"),
    }
    scales = np.array([1, 1, *[c.pick(0.5, 0.75, 1.25, 2, 3) for _ in range(2)]], np.float32)
    c.add("Resize", [x, None, scales], **fields)
    if mode != "nearest":
        fields["coordinate_transformation_mode"] = c.pick(*COORDINATES)
        sizes = c.ints(2, 9, 2)
        fields |= {"axes": [3, 2], "antialias": c.int(0, 1)}
        c.add("Resize", [x, None, None, sizes], by_reference, **fields)


@property_test(15)
def test_old_resize_and_upsample(c):
    x, mode = c.floats(1, 2, c.int(2, 10), 10), c.pick("nearest", "linear")
    scales = np.array([1, 1, c.pick(1, 1.5, 2, 3), c.pick(1, 1.25, 4)], np.float32)
    c.add("Upsample", [x], opset=7, mode=mode, scales=scales.tolist())
    c.add("Upsample", [x, scales], opset=9, mode=mode)
    scales[3] = c.pick(0.5, 0.7, 0.75)  # 10 * 0.7 is 7, though the float is less than 0.7.
    c.add("Resize", [x, scales], opset=10, mode=mode)
    c.add("Upsample", [x, np.float32([1, 1, 1, 0.4375])], [x[..., [0, 2, 4, 6]]], opset=9)


@property_test(30, atol=1e-4)
def test_grid_sample(c):
    rank = c.int(2, 3)
    x = c.floats(2, 3, *c.ints(2, 6, rank))
    grid = c.floats(2, *c.ints(1, 4, rank), rank)
    mode = c.pick("nearest", "linear", "cubic" if rank == 2 else "linear")
    outside = c.pick("zeros", "border", "reflection")
    c.add("GridSample", [x, grid], mode=mode, padding_mode=outside, align_corners=c.int(0, 1))


@property_test(15, atol=1e-4)
def test_regions(c):
    x, scale = c.floats(2, 3, 9, 11), c.pick(1.0, 0.5)
    corners = c.rng.uniform(-3, 9, (4, 2))
    regions = np.hstack([corners, corners + c.rng.uniform(0.1, 9, (4, 2))]).astype(np.float32)
    batches, cells = c.ints(0, 1, 4), c.ints(1, 4, 2).tolist()
    fields = {"mode": c.pick("avg", "max"), "sampling_ratio": c.int(0, 2), "spatial_scale": scale}
    fields |= {"output_height": cells[0], "output_width": cells[1]}
    c.add("RoiAlign", [x, regions, batches], opset=c.pick(10, 16), **fields)
    rows = np.hstack([batches[:, None].astype(np.float32), regions])
    c.add("MaxRoiPool", [x, rows], opset=17, pooled_shape=cells, spatial_scale=scale)


@property_test(6, atol=1e-4)
def test_deform_conv_and_col2im(c):
    fields = {"strides": [c.int(1, 2), 1], "dilations": [1, c.int(1, 2)], "pads": [1, 0, 0, 1]}
    size = [(6 - 2) // fields["strides"][0] + 1, 6 - 2 * fields["dilations"][1]]
    groups, offset_groups = c.int(1, 2), c.int(1, 2)
    x, w = c.floats(2, 4, 5, 5), c.floats(2, 4 // groups, 2, 3)
    offsets, mask = c.floats(2, offset_groups * 12, *size), c.floats(2, offset_groups * 6, *size)
    operands = [x, w, offsets, c.floats(2), mask]
    c.add("DeformConv", operands, group=groups, offset_group=offset_groups, **fields)
    c.add("Col2Im", [c.floats(2, 12, size[0] * size[1]), [5, 5], [2, 3]], **fields)
