"""Small ONNX models for tests of the command."""

import itertools

import numpy as np
import onnx
from onnx import helper, numpy_helper


def value(name, dtype, shape):
    code = dtype if isinstance(dtype, int) else helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, code, shape)


def save(path, nodes, inputs, outputs, weights=None):
    stored = [numpy_helper.from_array(x, name) for name, x in (weights or {}).items()]
    graph = helper.make_graph(nodes, "test", inputs, outputs, stored)
    opsets = [helper.make_opsetid(domain, 21 if not domain else 1) for domain in
              sorted({"", *(node.domain for node in nodes)})]  # fmt: skip
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)
    return path


def identity(path, dtype, shape, name="x"):
    node = helper.make_node("Identity", [name], ["y"])
    return save(path, [node], [value(name, dtype, shape)], [value("y", dtype, shape)])


WEIGHT = np.arange(12, dtype=np.float32).reshape(3, 4) / 10


def affine(path):
    """y = x @ WEIGHT + b, and whether each element is above b."""
    nodes = [
        helper.make_node("MatMul", ["x", "w"], ["product"], name="layer"),
        helper.make_node("Add", ["product", "b"], ["y"]),
        helper.make_node("Greater", ["y", "b"], ["above"]),
    ]
    inputs = [value("x", "f4", ["batch", 3]), value("w", "f4", [3, 4]), value("b", "f4", [4])]
    outputs = [value("y", "f4", ["batch", 4]), value("above", "?", ["batch", 4])]
    return save(path, nodes, inputs, outputs, {"w": WEIGHT})


def slow(path):
    """A model that needs little memory and minutes of time."""
    nodes = [
        helper.make_node("Tile", ["b", "repeats"], ["row"]),
        helper.make_node("Expand", ["row", "shape"], ["x0"]),
    ]
    nodes += [helper.make_node("MatMul", [f"x{k}", "x0"], [f"x{k + 1}"]) for k in range(3000)]
    sizes = {"repeats": np.int64([500]), "shape": np.int64([2000, 2000])}
    return save(path, nodes, [value("b", "f4", [4])], [value("x3000", "f4", [2000, 2000])], sizes)


def slow_to_load(path):
    """Its load folds thousands of pools, and the first takes a minute."""
    nodes = [
        helper.make_node("AveragePool", ["image"], [f"y{k}"], kernel_shape=window)
        for k, window in enumerate(itertools.product(range(1024, 1084), repeat=2))
    ]
    image = {"image": np.zeros((1, 1, 1087, 1087), np.float32)}
    outputs = [value(f"y{k}", "f4", None) for k in range(len(nodes))]
    return save(path, nodes, [], outputs, image)


def save_tensors(folder, stem, arrays):
    folder.mkdir(parents=True, exist_ok=True)
    for k, x in enumerate(arrays):
        onnx.save_tensor(numpy_helper.from_array(np.asarray(x)), folder / f"{stem}_{k}.pb")
    return folder
