"""Trains classical models and converts them with their converters' default options.

    classical_models.py FOLDER

Each model gets NAME.onnx and its feed, NAME.pickle. It runs where bench/models/classical.txt is
installed.
"""

import pickle
import sys
import warnings
from pathlib import Path

import lightgbm
import numpy as np
import onnxmltools
import pandas
import xgboost
from onnxmltools.convert.common import data_types as booster_types
from skl2onnx import to_onnx
from skl2onnx.common import data_types
from sklearn import (
    calibration,
    cluster,
    compose,
    datasets,
    decomposition,
    discriminant_analysis,
    ensemble,
    feature_extraction,
    feature_selection,
    impute,
    linear_model,
    mixture,
    multiclass,
    multioutput,
    naive_bayes,
    neighbors,
    neural_network,
    svm,
    tree,
)
from sklearn import preprocessing as pre
from sklearn.feature_extraction import text
from sklearn.pipeline import make_pipeline as chain
from sklearn.pipeline import make_union

RNG = np.random.default_rng(0)
ROWS, TRAINING_ROWS = 400, 300
X, FOUR = datasets.make_classification(ROWS, 10, n_informative=6, n_classes=4, random_state=0)
X = X.astype(np.float32)
TWO, NAMED = FOUR % 2, np.array(["oak", "ash", "élm", "fir"])[FOUR]
REAL = 3 * X[:, 0] + X[:, 1] * X[:, 2]
HOLES = np.where(RNG.random(X.shape) < 0.1, np.nan, X)
CODES = np.column_stack([(3 * FOUR + RNG.integers(0, 9, ROWS)) * 5 % 41, HOLES]).astype(np.float32)
WORDS = np.array(
    [
        "the",
        "Cat",
        "sat",
        "on",
        "a",
        "mat,",
        "dogs",
        "bark!",
        "Loudly",
        "at",
        "night",
        "größe",
        "42",
        "it's",
        "well-known",
    ]
)
TEXTS = np.array(
    [" ".join(RNG.choice(WORDS[k : k + 12], RNG.integers(1, 12))) for k in FOUR], object
)
TABLE = pandas.DataFrame(
    {"city": RNG.choice(["Oslo", "Lima", "Pune"], ROWS), "rooms": RNG.integers(1, 5, ROWS),
     "age": HOLES[:, 0], "size": X[:, 1]}).astype({"city": object})  # fmt: skip
DICTS = [dict.fromkeys(line.split(), 1.0 + k) for k, line in zip(FOUR, TEXTS, strict=True)]


def logistic():
    return linear_model.LogisticRegression()


def by_column(encoder):
    numbers = chain(impute.SimpleImputer(), pre.StandardScaler())
    return compose.make_column_transformer((encoder, ["city", "rooms"]), (numbers, ["age", "size"]))


SCIKIT = {
    "scaled_logistic": (chain(pre.StandardScaler(), logistic()), X, NAMED),
    "binary_logistic": (chain(pre.MinMaxScaler(), logistic()), X, TWO),
    "float64_ridge": (chain(pre.StandardScaler(), linear_model.Ridge()), X.astype(float), REAL),
    "ridge": (chain(pre.PolynomialFeatures(), linear_model.Ridge()), X, REAL),
    "ridge_classifier": (chain(pre.RobustScaler(), linear_model.RidgeClassifier()), X, TWO),
    "sgd": (chain(pre.Normalizer(), linear_model.SGDClassifier(loss="log_loss")), X, FOUR),
    "linear_svc": (svm.LinearSVC(), X, FOUR),
    "svc": (chain(pre.StandardScaler(), svm.SVC()), X, FOUR),
    "binary_svc": (svm.SVC(kernel="poly"), X, TWO),
    "svc_probabilities": (svm.SVC(probability=True), X, NAMED),
    "binary_svc_probabilities": (svm.NuSVC(probability=True), X, TWO),
    "svr": (chain(pre.MaxAbsScaler(), svm.SVR()), X, REAL),
    "one_class_svm": (svm.OneClassSVM(), X, None),
    "tree": (
        chain(pre.KBinsDiscretizer(encode="onehot-dense"), tree.DecisionTreeClassifier()),
        X,
        NAMED,
    ),
    "tree_regressor": (chain(decomposition.PCA(5), tree.DecisionTreeRegressor()), X, REAL),
    "forest": (chain(impute.SimpleImputer(), ensemble.RandomForestClassifier(20)), HOLES, FOUR),
    "binary_forest": (ensemble.RandomForestClassifier(20), HOLES, TWO),
    "extra_trees": (ensemble.ExtraTreesRegressor(10), X, np.column_stack([REAL, TWO])),
    "boosting": (ensemble.GradientBoostingClassifier(n_estimators=20), X, FOUR),
    "binary_boosting": (ensemble.GradientBoostingClassifier(n_estimators=20), X, TWO),
    "boosting_regressor": (ensemble.GradientBoostingRegressor(n_estimators=20), X, REAL),
    "histogram_boosting": (ensemble.HistGradientBoostingClassifier(max_iter=10), HOLES, FOUR),
    "ada_boost": (ensemble.AdaBoostClassifier(n_estimators=8), X, FOUR),
    "ada_boost_regressor": (ensemble.AdaBoostRegressor(n_estimators=8), X, REAL),
    "bagging": (ensemble.BaggingClassifier(), X, TWO),
    "isolation_forest": (ensemble.IsolationForest(n_estimators=5), X, None),
    "stacking": (
        ensemble.StackingClassifier([("a", logistic()), ("b", tree.DecisionTreeClassifier())]),
        X,
        FOUR,
    ),
    "calibrated": (calibration.CalibratedClassifierCV(svm.LinearSVC(), method="isotonic"), X, TWO),
    "one_vs_rest": (multiclass.OneVsRestClassifier(logistic()), X, FOUR),
    "many_outputs": (multioutput.MultiOutputRegressor(linear_model.Lasso(0.1)), X, X[:, :2]),
    "bernoulli": (chain(pre.Binarizer(), naive_bayes.BernoulliNB()), X, NAMED),
    "gaussian": (chain(feature_selection.SelectKBest(k=4), naive_bayes.GaussianNB()), X, FOUR),
    "discriminant": (discriminant_analysis.LinearDiscriminantAnalysis(), X, FOUR),
    "neighbours": (neighbors.KNeighborsClassifier(), X, FOUR),
    "perceptron": (neural_network.MLPClassifier([16], max_iter=30), X, NAMED),
    "k_means": (
        chain(make_union(decomposition.PCA(2), pre.PowerTransformer()), cluster.KMeans(3)),
        X,
        None,
    ),
    "mixture": (mixture.GaussianMixture(2), X[:, :3], None),
    "one_hot_table": (chain(by_column(pre.OneHotEncoder()), logistic()), TABLE, NAMED),
    "ordinal_table": (
        chain(by_column(pre.OrdinalEncoder()), tree.DecisionTreeRegressor()),
        TABLE,
        REAL,
    ),
    "dictionaries": (chain(feature_extraction.DictVectorizer(), logistic()), DICTS, FOUR),
    "text_counts": (chain(text.CountVectorizer(), naive_bayes.MultinomialNB()), TEXTS, NAMED),
    "text_tfidf": (chain(text.TfidfVectorizer(ngram_range=(1, 2)), logistic()), TEXTS, FOUR),
    "text_stop_words": (
        chain(text.TfidfVectorizer(stop_words=["the", "on"], sublinear_tf=True), svm.SVC()),
        TEXTS,
        TWO,
    ),
    "text_characters": (
        chain(
            text.CountVectorizer(analyzer="char"),
            text.TfidfTransformer(),
            decomposition.TruncatedSVD(4),
            ensemble.RandomForestClassifier(5),
        ),
        TEXTS,
        FOUR,
    ),
}

QUIET = {"n_estimators": 20, "verbose": -1}
BOOSTERS = {
    "lightgbm_binary": (lightgbm.LGBMClassifier(**QUIET), HOLES, TWO),
    "lightgbm_classes": (lightgbm.LGBMClassifier(**QUIET), HOLES, NAMED),
    "lightgbm_poisson": (lightgbm.LGBMRegressor(objective="poisson", **QUIET), HOLES, FOUR),
    "lightgbm_categories": (
        lightgbm.LGBMRegressor(min_data_per_group=2, cat_smooth=1, **QUIET),
        CODES,
        FOUR,
    ),
    "xgboost_binary": (xgboost.XGBClassifier(n_estimators=20), HOLES, TWO),
    "xgboost_classes": (xgboost.XGBClassifier(n_estimators=20), HOLES, FOUR),
    "xgboost_regressor": (xgboost.XGBRegressor(n_estimators=20), HOLES, REAL),
}


def convert_scikit(model, x):
    """The model, and a feed of the rows that it has not seen."""
    rest = x[TRAINING_ROWS:]
    if x is DICTS:
        kind = data_types.DictionaryType(
            data_types.StringTensorType([1]), data_types.FloatTensorType([1])
        )
        return to_onnx(model, initial_types=[("X", kind)]), {"X": rest[0]}
    if x is TEXTS:
        return to_onnx(model, initial_types=[("X", data_types.StringTensorType([None]))]), {
            "X": rest
        }
    if x is TABLE:
        return to_onnx(model, x[:1]), {name: rest[[name]].to_numpy() for name in x}
    # skl2onnx cannot yet write ai.onnx.ml at the opset that it would pick for an isolation forest.
    opsets = {"": 21, "ai.onnx.ml": 3} if isinstance(model, ensemble.IsolationForest) else None
    return to_onnx(model, x[:1], target_opset=opsets), {"X": rest}


def convert_booster(model, x):
    is_lightgbm = isinstance(model, lightgbm.LGBMModel)
    convert = onnxmltools.convert_lightgbm if is_lightgbm else onnxmltools.convert_xgboost
    inputs = [("X", booster_types.FloatTensorType([None, x.shape[1]]))]
    return convert(model, initial_types=inputs), {"X": x[TRAINING_ROWS:]}


def main(folder):
    warnings.simplefilter("ignore")
    for models, convert in ((SCIKIT, convert_scikit), (BOOSTERS, convert_booster)):
        for name, (model, x, y) in models.items():
            np.random.seed(0)  # Estimators with no seed of their own draw from this generator.
            options = {"categorical_feature": [0]} if x is CODES else {}
            model.fit(x[:TRAINING_ROWS], None if y is None else y[:TRAINING_ROWS], **options)
            converted, feed = convert(model, x)
            (folder / f"{name}.onnx").write_bytes(converted.SerializeToString())
            (folder / f"{name}.pickle").write_bytes(pickle.dumps(feed))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
