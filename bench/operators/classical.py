"""Cases of ai.onnx.ml, on batches of a table's rows."""

from typing import Any

import numpy as np
from cases import Tensor
from onnx import numpy_helper

from operators.data import flags, integers, normal, uniform, vocabulary, weights, words
from operators.rows import Maker, Row, node

FEATURES, TREES, BRANCHES = 32, 100, 63  # Each tree is full, and six levels deep.


def table(rows: int) -> Tensor:
    return normal(rows, FEATURES)


def floats(count: int) -> list[float]:
    return weights(count).tolist()


def listed_trees(prefix: str, targets: int) -> dict[str, Any]:
    tree, place = np.divmod(np.arange(TREES * (2 * BRANCHES + 1)), 2 * BRANCHES + 1)
    leaf = place >= BRANCHES
    lists = {
        "nodes_treeids": tree,
        "nodes_nodeids": place,
        "nodes_featureids": integers(0, FEATURES, tree.size),
        "nodes_values": normal(tree.size),
        "nodes_modes": np.where(leaf, "LEAF", "BRANCH_LEQ"),
        "nodes_truenodeids": np.where(leaf, 0, 2 * place + 1),
        "nodes_falsenodeids": np.where(leaf, 0, 2 * place + 2),
        f"{prefix}_treeids": tree[leaf],
        f"{prefix}_nodeids": place[leaf],
        f"{prefix}_ids": tree[leaf] % targets,
        f"{prefix}_weights": weights(int(leaf.sum())),
    }
    return {name: x.tolist() for name, x in lists.items()}


def indexed_trees(n: int) -> Maker:
    tree, place = np.divmod(np.arange(TREES * BRANCHES), BRANCHES)
    leaves = TREES * (BRANCHES + 1)
    fields: dict[str, Any] = {
        "nodes_featureids": integers(0, FEATURES, tree.size).tolist(),
        "nodes_splits": numpy_helper.from_array(normal(tree.size)),
        "nodes_modes": numpy_helper.from_array(np.zeros(tree.size, "u1")),
        "leaf_targetids": [0] * leaves,
        "leaf_weights": numpy_helper.from_array(weights(leaves)),
        "tree_roots": list(range(0, tree.size, BRANCHES)),
    }
    for side, child in ("true", 2 * place + 1), ("false", 2 * place + 2):
        leaf = child >= BRANCHES
        ids = np.where(leaf, tree * (BRANCHES + 1) + child - BRANCHES, tree * BRANCHES + child)
        fields |= {f"nodes_{side}nodeids": ids.tolist(), f"nodes_{side}leafs": (leaf * 1).tolist()}
    return node(table(n * 500), n_targets=1, **fields)


def machine(n: int, coefficients: int, **fields: Any) -> Maker:
    """300 support vectors."""
    fields |= {"kernel_type": "RBF", "kernel_params": [0.03, 0.0, 3.0]}
    vectors = normal(300 * FEATURES).tolist()
    return node(
        table(n * 200), support_vectors=vectors, coefficients=floats(coefficients), **fields
    )


def with_gaps(n: int) -> Tensor:
    return np.where(flags(n * 2000, FEATURES, share=0.1), np.float32("nan"), table(n * 2000))


def scores(keys: list[Any]) -> dict[Any, float]:
    return dict(zip(keys, floats(len(keys)), strict=True))


THREE_CLASSES: dict[str, Any] = {
    "classlabels_ints": [0, 1, 2],
    "vectors_per_class": [100] * 3,
    "outputs": 2,
}
IDS = list(range(1000))

ROWS = [
    Row("ml.ArrayFeatureExtractor", lambda n: node(table(n * 2000), integers(0, FEATURES, 12))),
    Row("ml.Binarizer", lambda n: node(table(n * 2000), threshold=0.5)),
    Row(
        "ml.Scaler",
        lambda n: node(table(n * 2000), offset=floats(FEATURES), scale=floats(FEATURES)),
    ),
    Row(
        "ml.Imputer",
        lambda n: node(
            with_gaps(n), imputed_value_floats=floats(FEATURES), replaced_value_float=np.nan
        ),
    ),
    Row("ml.Normalizer", lambda n: node(table(n * 2000), norm="L2")),
    Row("ml.Normalizer 3 classes", lambda n: node(uniform(0, 1, n * 2000, 3), norm="L1")),
    Row(
        "ml.FeatureVectorizer",
        lambda n: node(table(n * 2000), table(n * 2000), fed=2, inputdimensions=[FEATURES] * 2),
    ),
    Row("ml.OneHotEncoder", lambda n: node(integers(0, 50, n * 2000, 1), cats_int64s=IDS[:50])),
    Row(
        "ml.OneHotEncoder strings",
        lambda n: node(words(n * 2000, 1, among=50), cats_strings=vocabulary(50)),
    ),
    Row(
        "ml.LabelEncoder",
        lambda n: node(integers(0, 1200, n * 2000), keys_int64s=IDS, values_floats=floats(1000)),
    ),
    Row(
        "ml.LabelEncoder strings",
        lambda n: node(words(n * 2000), keys_strings=vocabulary(1000), values_int64s=IDS),
    ),
    Row(
        "ml.CategoryMapper",
        lambda n: node(integers(0, 1200, n * 2000), cats_int64s=IDS, cats_strings=vocabulary(1000)),
    ),
    Row(
        "ml.DictVectorizer",
        lambda n: node(scores(vocabulary(n * 100)), string_vocabulary=vocabulary(n * 1000)),
    ),
    Row("ml.CastMap", lambda n: node(scores(IDS[: n * 100]))),
    Row("ml.ZipMap", lambda n: node(normal(n * 200, 10), classlabels_int64s=IDS[:10])),
    Row(
        "ml.LinearRegressor",
        lambda n: node(table(n * 2000), coefficients=floats(FEATURES), intercepts=[0.5]),
    ),
    Row(
        "ml.LinearClassifier",
        lambda n: node(
            table(n * 2000),
            outputs=2,
            coefficients=floats(10 * FEATURES),
            intercepts=floats(10),
            classlabels_ints=IDS[:10],
            post_transform="SOFTMAX",
        ),
    ),
    Row("ml.SVMRegressor", lambda n: machine(n, 300, n_supports=300, rho=[0.1])),
    Row("ml.SVMClassifier", lambda n: machine(n, 600, rho=floats(3), **THREE_CLASSES)),
    Row(
        "ml.SVMClassifier probabilities",
        lambda n: machine(
            n, 600, rho=floats(3), prob_a=[-2.0] * 3, prob_b=floats(3), **THREE_CLASSES
        ),
    ),
    Row(
        "ml.TreeEnsembleRegressor",
        lambda n: node(table(n * 500), n_targets=1, **listed_trees("target", 1)),
    ),
    Row(
        "ml.TreeEnsembleRegressor one row",
        lambda n: node(table(n), n_targets=1, **listed_trees("target", 1)),
    ),
    Row(
        "ml.TreeEnsembleClassifier",
        lambda n: node(
            table(n * 500),
            outputs=2,
            classlabels_int64s=IDS[:5],
            post_transform="SOFTMAX",
            **listed_trees("class", 5),
        ),
    ),
    Row("ml.TreeEnsemble", indexed_trees, opset=5),
]
