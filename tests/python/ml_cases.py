"""One-node models of ai.onnx.ml, and random tree ensembles for them."""

import numpy as np
import onnx
from conversion import convert
from onnx import helper, numpy_helper
from operator_cases import by_runtime, declare, declare_types

MODES = [f"BRANCH_{test}" for test in ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ")]
POSTS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"]

# Features and thresholds come from one short list, so that they are often equal.
LEVELS = [-np.inf, -2.5, -1, -0.0, 0, 1e-42, 0.1, 0.1 + 1e-12, 1, 2, 3, np.inf]


def ml_node(op, operands, outputs=1, opset=3, dynamic=False, **attributes):
    """A model and its feed. An attribute that is None is left out."""
    feed = {f"x{k}": x for k, x in enumerate(operands)}
    names = [f"y{k}" for k in range(outputs)]
    node = helper.make_node(op, feed, names, "the_node", domain="ai.onnx.ml", **attributes)
    inputs = [declare(name, x, dynamic) for name, x in feed.items()]
    graph = helper.make_graph([node], "case", inputs, [onnx.ValueInfoProto(name=y) for y in names])
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("ai.onnx.ml", opset)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), feed


def assert_close(found, expected, atol=1e-5):
    for a, b in zip(found, expected, strict=True):
        if isinstance(b, list):  # ZipMap's dictionaries
            assert [sorted(row) for row in a] == [sorted(row) for row in b]
            a, b = (np.float32([[row[k] for k in sorted(row)] for row in rows]) for rows in (a, b))
        assert (a.dtype, a.shape) == (b.dtype, b.shape)
        if b.dtype.kind == "f":
            np.testing.assert_allclose(a, b, rtol=1e-3, atol=atol)
        else:
            np.testing.assert_array_equal(a, b)


def add(c, op, operands, expect=by_runtime, **fields):
    """Adds a case to `c`, and checks that ONNX Runtime gives the same for its conversion."""
    model, feed = ml_node(op, operands, dynamic=c.pick(False, True), **fields)
    expect = expect(model, feed) if callable(expect) else expect
    declare_types(model, expect)
    folder = c.folder / f"{next(c.numbers)}_{op}"
    c.write(folder.name, model, operands, expect)
    convert(folder / "model.onnx", folder / "again.onnx")
    assert_close(by_runtime(onnx.load(folder / "again.onnx"), feed), expect)


def features(c, dtype, width=4):
    rows = c.pick(1, 3, 16, 70)
    if np.dtype(dtype).kind == "i":
        return c.ints(-3, 3, rows, width, dtype=dtype)
    return c.rng.choice([*LEVELS, np.nan], (rows, width)).astype(dtype)


def tensor(items, dtype):
    return numpy_helper.from_array(np.array(items, dtype))


def grow(c, depth):
    """A leaf is None, and a branch is its two subtrees."""
    return None if depth == 0 or c.int(0, 5) == 0 else (grow(c, depth - 1), grow(c, depth - 1))


def size(shape):
    return 1 + sum(map(size, shape or ()))


def listed_trees(c, prefix, leaf_targets, weight, wide=False):
    """The older operators' attributes. The two functions give each leaf's targets, and a weight."""
    nodes, votes = [], []

    def add_node(tree, shape, ids):
        node, me = len(nodes), ids.pop()
        nodes.append([tree, me, 0, "LEAF", 0.0, 0, 0, 0])
        if shape:
            test = c.int(0, 3), c.pick(*MODES), float(c.pick(*LEVELS)), c.int(0, 1)
            nodes[node][2:] = *test, *(add_node(tree, side, ids) for side in shape)
        else:
            votes.extend((tree, me, target, weight()) for target in leaf_targets())
        return me

    for tree in range(c.int(1, 4)):
        shape = grow(c, c.pick(1, 2, 4, 7))
        add_node(3 * tree, shape, c.rng.permutation(size(shape)).tolist())
    names = "treeids nodeids featureids modes values missing_value_tracks_true truenodeids"
    lists = {
        f"nodes_{k}": list(v)
        for k, *v in zip([*names.split(), "falsenodeids"], *nodes, strict=True)
    }
    for k, *v in zip(["treeids", "nodeids", "ids", "weights"], *votes, strict=True):
        lists[f"{prefix}_{k}"] = v
    for name in ("nodes_values", f"{prefix}_weights") if wide else ():
        lists[f"{name}_as_tensor"] = tensor(lists.pop(name), np.float64)
    return lists


def indexed_trees(c, targets, dtype, modes):
    """TreeEnsemble's attributes."""
    nodes, members, leaves = [], [], []

    def add_node(shape):
        if not shape:
            leaves.append((c.int(0, targets - 1), float(c.floats())))
            return len(leaves) - 1, 1
        node, mode = len(nodes), c.pick(*modes)
        nodes.append([c.int(0, 3), mode, c.pick(*LEVELS), c.int(0, 1)])
        if mode == 6:  # ONNX Runtime and ONNX's reference both take a 0 for the end of a set.
            members.extend([*c.rng.choice([-1, 1, 2, 3], c.int(1, 4), replace=False), np.nan])
        nodes[node] += [*add_node(shape[0]), *add_node(shape[1])]
        return node, 0

    roots = [add_node((grow(c, 3), grow(c, 3)))[0] for _ in range(c.int(1, 4))]
    names = "featureids modes splits missing_value_tracks_true truenodeids trueleafs falsenodeids"
    lists = {f"nodes_{k}": v for k, *v in zip([*names.split(), "falseleafs"], *nodes, strict=True)}
    return lists | {
        "nodes_modes": tensor(lists["nodes_modes"], np.uint8),
        "nodes_splits": tensor(lists["nodes_splits"], dtype),
        "membership_values": tensor(members, dtype) if members else None,
        "leaf_targetids": [target for target, _ in leaves],
        "leaf_weights": tensor([weight for _, weight in leaves], dtype),
        "tree_roots": roots,
        "n_targets": targets,
    }
