"""ai.onnx.ml over random attributes, against ONNX Runtime, and the nodes that are refused."""

import numpy as np
import pytest
from ml_cases import POSTS, add, features, indexed_trees, listed_trees, ml_node, tensor
from operator_cases import Cases, by_runtime, property_test
from runtime_oracle import save_model, write_data_set

NUMBERS = np.float32, np.float64, np.int32, np.int64


def floats(c, *shape):
    return c.floats(*shape).ravel().tolist()


def numbers(c, dtype, *shape):
    return (2 * c.floats(*shape)).astype(dtype)


def labels(c, count, name="classlabels_ints"):
    return {name: (c.rng.permutation(count) * 2**61 // 3 - 7).tolist()}


@property_test(60)
def test_tree_regressor(c):
    dtype, targets = c.pick(np.float32, np.float64), c.int(1, 3)
    base = c.pick(None, floats(c, targets))

    def some():
        """ONNX Runtime leaves the base value out where a target has no vote."""
        return c.rng.permutation(targets)[: targets if base else c.int(1, targets)].tolist()

    wide = dtype == np.float64 and c.pick(True, False)
    trees = listed_trees(c, "target", some, lambda: c.pick(0.0, *floats(c, 3)), wide)
    add(c, "TreeEnsembleRegressor", [features(c, dtype)], n_targets=targets, **trees,
        opset=3 if wide else c.pick(1, 3), post_transform=c.pick(*POSTS[:3]),
        aggregate_function=c.pick("SUM", "AVERAGE", "MIN", "MAX"), base_values=base)  # fmt: skip


@property_test(30)
def test_tree_classifier(c):
    classes = c.int(3, 5)
    trees = listed_trees(c, "class", lambda: range(classes), lambda: c.pick(0.0, *floats(c, 9)))
    add(c, "TreeEnsembleClassifier", [features(c, c.pick(*NUMBERS))], outputs=2, **trees,
        **labels(c, classes, "classlabels_int64s"), post_transform=c.pick(*POSTS[:4]),
        base_values=c.pick(None, floats(c, classes)))  # fmt: skip


@property_test(8)
def test_one_target_takes_the_first_vote_of_a_leaf(c):
    """skl2onnx repeats the vote for each class, in the trees for `decision_leaf`."""
    trees = listed_trees(c, "target", lambda: [0] * c.int(1, 3), lambda: c.pick(0.0, *floats(c, 3)))
    add(c, "TreeEnsembleRegressor", [features(c, np.float32)], n_targets=1, **trees,
        aggregate_function=c.pick("SUM", "AVERAGE", "MIN", "MAX"))  # fmt: skip


@property_test(30)
def test_a_class_without_a_vote_does_not_win(c):
    count = c.int(1, 3)
    trees = listed_trees(c, "class", lambda: c.rng.permutation(3)[: c.int(count, 3)].tolist(),
                         lambda: c.pick(0.0, -1.0, -2.0, -4.0))  # fmt: skip
    add(c, "TreeEnsembleClassifier", [features(c, np.float32)], outputs=2, **trees,
        **labels(c, 3, "classlabels_int64s"),
        base_values=c.pick(None, None, [0.0] * 3))  # fmt: skip


@property_test(40)
def test_trees_that_vote_for_one_of_two_classes(c):
    side, least = c.pick(0, 0, 1), c.pick(0, -0.4)
    trees = listed_trees(
        c, "class", lambda: [side] * c.int(1, 2), lambda: c.rng.uniform(least, 0.4)
    )
    add(c, "TreeEnsembleClassifier", [features(c, np.float32)], outputs=2, **trees,
        **labels(c, 2, "classlabels_int64s"), post_transform=c.pick(*POSTS[:3]),
        base_values=None if side else c.pick(None, [0.1], [0.1, 0.3]))  # fmt: skip


@property_test(40)
def test_tree_ensemble(c):
    dtype = c.pick(np.float32, np.float64)
    x, post = features(c, dtype), c.int(0, 2)
    fields = {"opset": 5, "aggregate_function": c.int(0, 3)}
    fields |= indexed_trees(c, c.int(1, 3), dtype, range(6))
    # ONNX Runtime has the numbers of SOFTMAX and LOGISTIC the wrong way round.
    expected = by_runtime(*ml_node("TreeEnsemble", [x], post_transform=-post % 3, **fields))
    add(c, "TreeEnsemble", [x], expected, post_transform=post, **fields)


@property_test(20)
def test_sets_of_members(c):
    dtype = c.pick(np.float32, np.float64)
    trees = indexed_trees(c, c.int(1, 3), dtype, [0, 6, 6])
    add(c, "TreeEnsemble", [features(c, dtype)], opset=5, **trees)


STUMP = {
    "nodes_treeids": [0, 0, 0],
    "nodes_nodeids": [0, 1, 2],
    "nodes_featureids": [1, 0, 0],
    "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"],
    "nodes_values": [0.5, 0, 0],
    "nodes_truenodeids": [1, 0, 0],
    "nodes_falsenodeids": [2, 0, 0],
}
VOTES = {"target_treeids": [0, 0], "target_nodeids": [1, 2], "target_ids": [0, 0],
         "target_weights": [1.0, 2.0], "n_targets": 1}  # fmt: skip


def test_where_the_text_decides(weftnn, tmp_path):
    """ONNX Runtime refuses the first model, and labels the second's rows 1, which is no class."""
    c, x = Cases(tmp_path, 0), np.float32([[0, 0.1], [0, 0.09]])
    exact = {"nodes_values": None, "nodes_values_as_tensor": tensor([0.1, 0, 0], np.float64)}
    add(c, "TreeEnsembleRegressor", [x], [np.float32([[2], [1]])], **STUMP | VOTES | exact)
    scores = np.float32([[0.25, 0.75], [0.75, 0.25]])
    add(c, "TreeEnsembleClassifier", [np.float32([[0, 0], [0, 1]])], [np.int64([9, 5]), scores],
        outputs=2, **STUMP, classlabels_int64s=[5, 9], class_treeids=[0] * 4, class_ids=[0, 1] * 2,
        class_nodeids=[1, 1, 2, 2], class_weights=scores.ravel().tolist())  # fmt: skip
    c.check(weftnn)


@property_test(20)
def test_linear_models(c):
    width, count, post = c.int(1, 5), c.int(1, 4), c.pick(*POSTS[:4])
    shape = c.pick([width], [c.int(1, 9), width])
    fields = {"coefficients": floats(c, count, width), "intercepts": floats(c, count)}
    add(c, "LinearRegressor", [c.floats(*shape)], targets=count, post_transform=post, **fields)
    add(c, "LinearClassifier", [numbers(c, c.pick(*NUMBERS), *shape)], outputs=2, **fields,
        **labels(c, max(count, 2)), post_transform=post, multi_class=c.int(0, 1))  # fmt: skip


@property_test(1, atol=1e-3)
def test_probit(c):
    x = np.float32([[0], [1e-6], [0.01], [0.3], [0.5], [0.9], [1], [1.5]])
    add(c, "LinearRegressor", [x], coefficients=[1.0], post_transform="PROBIT")


def kernel(c):
    return {"kernel_type": c.pick("LINEAR", "POLY", "RBF", "SIGMOID"),
            "kernel_params": [0.3, float(c.floats()), c.int(1, 3)]}  # fmt: skip


@property_test(40)
def test_support_vector_machines(c):
    width, classes = c.int(1, 5), c.int(2, 5)
    x, sizes, pairs = (
        c.floats(c.int(1, 9), width),
        c.ints(1, 4, classes),
        classes * (classes - 1) // 2,
    )
    count = int(sizes.sum())
    vectors = {"support_vectors": floats(c, count, width), **kernel(c)}
    add(c, "SVMRegressor", [x], n_supports=count, coefficients=floats(c, count), **vectors,
        rho=floats(c, 1), one_class=c.int(0, 1))  # fmt: skip
    odds = c.pick({}, {"prob_a": floats(c, pairs), "prob_b": floats(c, pairs)})
    add(c, "SVMClassifier", [x], outputs=2, vectors_per_class=sizes.tolist(), **vectors, **odds,
        coefficients=floats(c, classes - 1, count), rho=floats(c, pairs), **labels(c, classes),
        post_transform=c.pick(*POSTS[:3]))  # fmt: skip


@property_test(4)
def test_machines_without_support_vectors(c):
    x, fields = c.floats(5, 3), {"rho": floats(c, 1), **kernel(c)}
    add(c, "SVMRegressor", [x], coefficients=floats(c, 3), **fields)
    add(c, "SVMClassifier", [x], outputs=2, coefficients=floats(c, 4, 3), **labels(c, 4), **fields)


@property_test(12)
def test_two_classes_without_support_vectors(c):
    weights = c.pick(np.abs, np.positive)(c.floats(2, 3)).ravel().tolist()
    add(c, "SVMClassifier", [c.floats(40, 3)], outputs=2, coefficients=weights, **labels(c, 2),
        rho=floats(c, c.pick(1, 1, 2)), **kernel(c))  # fmt: skip


@property_test(16)
def test_features_of_any_rank(c):
    shape = c.ints(1, 3, c.int(2, 4)).tolist()
    x = c.ints(-1, 1, *shape).astype(np.float32)
    add(c, "Scaler", [x], offset=floats(c, shape[1]), scale=floats(c, shape[1]))
    add(c, "Imputer", [x], imputed_value_floats=floats(c, c.pick(shape[1], c.int(2, 4))))


@property_test(4)
def test_radial_kernel_of_unscaled_features(c):
    vectors = 1000 + c.floats(6, 4) * c.pick(1, 300)
    add(c, "SVMRegressor", [vectors + c.floats(6, 4) / 2], n_supports=6, kernel_type="RBF",
        support_vectors=vectors.ravel().tolist(), coefficients=floats(c, 6), rho=[0.0],
        kernel_params=[1.0, 0, 0])  # fmt: skip


@property_test(16)
def test_numeric_features(c):
    width = c.int(1, 4)
    shape, count = c.pick([width], [c.int(1, 5), width]), c.pick(1, width)
    x = numbers(c, c.pick(*NUMBERS), *shape)
    add(c, "Scaler", [x], offset=floats(c, count), scale=floats(c, count))
    add(c, "Normalizer", [x], norm=c.pick("MAX", "L1", "L2"))
    add(c, "Binarizer", [x.astype(np.float32)], threshold=c.pick(0.0, 1.0))
    add(c, "ArrayFeatureExtractor", [x, c.ints(0, width - 1, *c.pick([], [3], [2, 2]))])
    add(c, "FeatureVectorizer", [x, x + 1], inputdimensions=c.ints(1, 5, 2).tolist())
    x = features(c, np.float32, width)
    add(
        c,
        "Imputer",
        [x],
        imputed_value_floats=floats(c, count),
        replaced_value_float=c.pick(np.nan, 1.0),
    )
    x = features(c, np.int64, width)
    add(c, "Imputer", [x], imputed_value_int64s=[2**62] * count, replaced_value_int64=-1)


def stump(**changes):
    return "TreeEnsembleRegressor", STUMP | VOTES | changes


def branch(**changes):
    lists = {
        "nodes_featureids": [0],
        "nodes_truenodeids": [0],
        "nodes_falsenodeids": [0],
        "nodes_trueleafs": [1],
        "nodes_falseleafs": [1],
        "leaf_targetids": [0],
        "nodes_modes": tensor([0], np.uint8),
        "nodes_splits": tensor([0], np.float32),
        "leaf_weights": tensor([1], np.float32),
        "tree_roots": [0],
        "n_targets": 1,
    }
    return "TreeEnsemble", lists | changes | {"opset": 5}


def machine(**changes):
    lists = {"classlabels_ints": [0, 1], "vectors_per_class": [1, 1], "rho": [0.0],
             "support_vectors": [1.0] * 4, "coefficients": [1.0, 1.0], "outputs": 2}  # fmt: skip
    return "SVMClassifier", lists | changes


REFUSED = [
    (stump(nodes_truenodeids=[0, 0, 0]), "a tree has a cycle"),
    (stump(nodes_modes=["BRANCH_LT", "BRANCH_GT", "LEAF"]), "a tree has a cycle"),
    (stump(nodes_falsenodeids=[7, 0, 0]), "nodes_falsenodeids[0] is 7, but tree 0 has no such"),
    (stump(nodes_nodeids=[0, 1, 1]), "tree 0 has two nodes with the id 1"),
    (stump(nodes_values=[0.5]), "nodes_values has 1 items, expected 3"),
    (stump(nodes_modes=["LEAF"] * 4), "nodes_modes has 4 items, expected 3"),
    (stump(nodes_modes=["BRANCH", "LEAF", "LEAF"]), "'BRANCH', which is no mode"),
    (stump(nodes_featureids=[-1, 0, 0]), "nodes_featureids[0] is -1"),
    (stump(nodes_featureids=[2, 0, 0]), "the number of features is 2"),
    (stump(target_ids=[0, 1]), "target_ids[1] is 1, expected 0 to 0"),
    (stump(target_nodeids=[1, 3]), "target_nodeids[1] is 3"),
    (stump(target_weights=[1.0]), "target_weights has 1 items, expected 2"),
    (stump(base_values=[1.0, 2.0]), "base_values has 2 items, expected 1"),
    (branch(nodes_trueleafs=[0]), "a tree has a cycle"),
    (branch(nodes_truenodeids=[1]), "nodes_truenodeids[0] is 1, expected 0 to 0"),
    (branch(tree_roots=[-1]), "tree_roots[0] is -1"),
    (branch(leaf_targetids=[0, 0]), "leaf_weights has 1 items, expected 2"),
    (branch(nodes_modes=tensor([6], np.uint8)), "'membership_values' has no set for node 0"),
    (machine(rho=[0.0, 0.0]), "rho has 2 items, expected 1"),
    (machine(support_vectors=[1.0] * 3), "'support_vectors' has 3 items"),
    (machine(coefficients=[1.0]), "the coefficients for each opponent is 1, expected 2"),
    (machine(prob_a=[1.0]), "prob_b has 0 items, expected 1"),
    (machine(classlabels_ints=None), "expected either 'classlabels_strings' or"),
    (("LinearRegressor", {"coefficients": [1.0] * 3}), "the number of features is 2, expected 3"),
    (("Scaler", {"offset": [1.0], "scale": [1.0, 2.0]}), "scale has 2 items, expected 1"),
    (("Binarizer", {}), "an element is NaN"),
]


@pytest.mark.parametrize(("node", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_refusals_name_the_node(weftnn, tmp_path, node, message):
    x = np.float32([[1, np.nan]])
    model, _ = ml_node(node[0], [x], **node[1])
    write_data_set(save_model(tmp_path, model).parent, [x], [x])
    report = weftnn("check", tmp_path, status=1)
    assert message in report.stdout + report.stderr
    assert "the_node" in report.stdout + report.stderr


def test_a_chain_of_shared_branches_is_not_expanded(weftnn, tmp_path):
    """It has 2 ** 20,000 paths, and is deeper than a recursion could follow."""
    count = 20_000
    following, last = [*range(1, count), 0], [0] * (count - 1) + [1]
    op, fields = branch(
        nodes_featureids=[0] * count, nodes_truenodeids=following, nodes_falsenodeids=following,
        nodes_trueleafs=last, nodes_falseleafs=last, nodes_modes=tensor([0] * count, np.uint8),
        nodes_splits=tensor(range(count), np.float32))  # fmt: skip
    x = np.float32([[5]] * 20)
    Cases(tmp_path, 0).write("chain", ml_node(op, [x], **fields)[0], [x], [np.ones_like(x)])
    weftnn("check", tmp_path)
    weftnn("convert", tmp_path / "chain/model.onnx", tmp_path / "again.onnx")
