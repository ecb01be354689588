"""Trains the benchmark's tree ensembles on seeded data, and writes them with 1,000 unseen rows.

    make_trees.py FOLDER

Models that the folder has are kept. Classifiers give tensors, not ZipMap's dictionaries, whose
making would take longer than the trees.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxmltools
import onnxruntime
import skl2onnx
from lightgbm import LGBMClassifier
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn.datasets import make_classification, make_friedman1
from sklearn.ensemble import (
    GradientBoostingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from xgboost import XGBClassifier

TRAINING_ROWS, TEST_ROWS, FEATURES = 10_000, 1_000, 30

# Each has its library's default settings, and so many classes; a regressor has none.
MODELS = {
    "random_forest": (RandomForestClassifier, 5),
    "random_forest_regressor": (RandomForestRegressor, 0),
    "gradient_boosting": (GradientBoostingClassifier, 2),
    "lightgbm": (LGBMClassifier, 2),
    "lightgbm_multiclass": (LGBMClassifier, 5),
    "xgboost": (XGBClassifier, 2),
}


def make_data(classes: int) -> tuple[Any, Any]:
    rows = TRAINING_ROWS + 2 * TEST_ROWS
    if classes:
        x, y = make_classification(
            rows, FEATURES, n_informative=15, n_classes=classes, flip_y=0.05, random_state=0
        )
    else:
        x, y = make_friedman1(rows, FEATURES, noise=1, random_state=0)
    return x.astype(np.float32), y


def convert(model: Any, x: Any) -> Any:
    inputs = [("X", FloatTensorType([None, FEATURES]))]
    if isinstance(model, LGBMClassifier):
        converted = onnxmltools.convert_lightgbm(model, initial_types=inputs, zipmap=False)
        # It declares one label, and ONNX Runtime would hold a bound output to that.
        converted.graph.output[0].type.tensor_type.shape.dim[0].Clear()
        return converted
    if isinstance(model, XGBClassifier):
        return onnxmltools.convert_xgboost(model, initial_types=inputs)
    return skl2onnx.to_onnx(
        model, x, options={"zipmap": False} if hasattr(model, "classes_") else None
    )


def write_case(folder: Path, model: Any, x: Any) -> None:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    outputs = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, {"X": x})
    rows = np.arange(len(x))
    if len(outputs) == 2:  # ONNX Runtime breaks a tie between classes by its thread count.
        rows = rows[np.diff(np.sort(outputs[1])[:, -2:]).ravel() > 1e-4]
    data = folder / "test_data_set_0"
    data.mkdir(parents=True, exist_ok=True)
    for stem, arrays in (("input", [x]), ("output", outputs)):
        for k, array in enumerate(arrays):
            onnx.save_tensor(
                onnx.numpy_helper.from_array(array[rows[:TEST_ROWS]]), data / f"{stem}_{k}.pb"
            )
    onnx.save(model, folder / "model.onnx")


def main() -> None:
    for name, (kind, classes) in MODELS.items():
        folder = Path(sys.argv[1]) / name
        if not (folder / "model.onnx").exists():
            x, y = make_data(classes)
            model = kind(random_state=0).fit(x[:TRAINING_ROWS], y[:TRAINING_ROWS])
            write_case(folder, convert(model, x), x[TRAINING_ROWS:])


if __name__ == "__main__":
    main()
