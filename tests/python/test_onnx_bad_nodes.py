"""Every operator, with operands and attributes that do not fit it, gives an error and no crash."""

import os
import random
import shutil

import onnx
from onnx import AttributeProto, helper, numpy_helper
from test_onnx_node_suite import parse_report

ODD_INTS = [0, 1, -1, 2, 3, 5, -7, 13, 2**31, -(2**31), 2**63 - 1, -(2**63), 0x7A5D1E0000000000]
ODD_FLOATS = [0.0, -1.0, 1e30, float("inf"), float("nan")]


def spoil_attribute(rng, node):
    attribute = rng.choice(node.attribute)
    if attribute.type == AttributeProto.INT:
        attribute.i = rng.choice(ODD_INTS)
    elif attribute.type == AttributeProto.FLOAT:
        attribute.f = rng.choice(ODD_FLOATS)
    elif attribute.ints and rng.random() < 0.7:
        attribute.ints[rng.randrange(len(attribute.ints))] = rng.choice(ODD_INTS)
    elif attribute.ints:
        attribute.ints[:] = [1] * rng.choice([0, 1, 3, 40])
    else:
        node.attribute.remove(attribute)


def spoil_array(rng, array):
    kind = rng.randrange(4)
    if kind == 0 and array.size and array.dtype.name in ("int64", "float32"):
        array = array.copy()
        odd = ODD_INTS if array.dtype.kind == "i" else ODD_FLOATS
        array.flat[rng.randrange(array.size)] = rng.choice(odd)
        return array
    if kind == 1 and array.ndim:
        return array[(slice(None),) * rng.randrange(array.ndim) + (slice(rng.randrange(2)),)]
    if kind == 2 and array.size:
        return array.ravel()[:1].reshape(()) if rng.random() < 0.5 else array.ravel()
    return array.reshape((1,) * rng.choice([1, 12 - array.ndim]) + array.shape)


def write_spoiled(rng, source, folder):
    """Each operand is fed or made a constant, at random."""
    model, data = onnx.load(source / "model.onnx"), folder / "test_data_set_0"
    graph, node = model.graph, model.graph.node[0]
    shutil.copytree(source / "test_data_set_0", data, ignore=shutil.ignore_patterns("input_*"))
    names = [port.name for port in graph.input]
    files = [source / "test_data_set_0" / f"input_{k}.pb" for k in range(len(names))]
    arrays = [numpy_helper.to_array(onnx.load_tensor(file)) for file in files]
    kind = rng.randrange(10)
    if kind < 4 and node.attribute:
        spoil_attribute(rng, node)
    elif kind == 4 and node.input:
        node.input[rng.randrange(len(node.input))] = rng.choice(["", *names])
    elif arrays:
        k = rng.randrange(len(arrays))
        arrays[k] = spoil_array(rng, arrays[k])
    del graph.input[:]
    for name, array in zip(names, arrays, strict=True):
        tensor = numpy_helper.from_array(array, name)
        if rng.random() < 0.5:
            graph.initializer.append(tensor)
        else:
            onnx.save_tensor(tensor, data / f"input_{len(graph.input)}.pb")
            graph.input.append(helper.make_tensor_value_info(name, tensor.data_type, tensor.dims))
    onnx.save(model, folder / "model.onnx")


def cases_by_operator(node_cases):
    found = {}
    for path in sorted(node_cases.glob("*/model.onnx")):
        if path.stat().st_size < 2000:
            graph = onnx.load(path).graph
            if len(graph.node) == 1 and all(v.type.tensor_type.elem_type for v in graph.input):
                found.setdefault(graph.node[0].op_type, []).append(path.parent)
    return found


def test_spoiled_nodes_never_crash(weftnn, node_cases, tmp_path):
    rng, rounds = random.Random(0), 20 if os.environ.get("WEFT_TEST_FULL") == "1" else 4
    operators = cases_by_operator(node_cases)
    for name, sources in operators.items():
        for k in range(rounds):
            write_spoiled(rng, rng.choice(sources), tmp_path / f"{name}_{k}")
    run = weftnn("check", tmp_path, "--max-memory", "200M", "--timeout", 5, status=1)
    assert len(parse_report(run.stdout)) == rounds * len(operators)
