"""Trained scikit-learn, LightGBM and XGBoost models give what ONNX Runtime gives."""

import os
import pickle
import re
import subprocess
from pathlib import Path

import onnx
import pytest
from conversion import convert
from folders import ROOT
from in_process import open_model
from ml_cases import assert_close
from operator_cases import by_runtime

pytestmark = pytest.mark.full

SCRIPT = Path(__file__).with_name("classical_models.py")
NAMES = re.findall(r'^    "(\w+)": \(', SCRIPT.read_text(), re.MULTILINE)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("classical")
    subprocess.run([ROOT / "tools/setup", "classical"], check=True)
    python = ROOT / f"{os.environ.get('VENV', '.venv')}-classical/bin/python"
    subprocess.run([python, SCRIPT, made], check=True)
    assert {path.stem for path in made.iterdir()} == set(NAMES)
    return made


def with_common_locale(model):
    """ONNX Runtime's default, en_US.UTF-8, is not on every machine."""
    for node in model.graph.node:
        if node.op_type == "StringNormalizer":
            node.attribute.append(onnx.helper.make_attribute("locale", "C.UTF-8"))
    return model


@pytest.mark.parametrize("name", NAMES)
def test_model(weftnn, folder, tmp_path, name):
    path, again = folder / f"{name}.onnx", tmp_path / "again.onnx"
    feed = pickle.loads(path.with_suffix(".pickle").read_bytes())
    expected = by_runtime(with_common_locale(onnx.load(path)), feed)
    assert_close(open_model(path)(feed), expected)
    weftnn("inspect", path, "--shapes")
    convert(path, again)
    assert_close(open_model(again)(feed), expected)
    assert_close(by_runtime(with_common_locale(onnx.load(again)), feed), expected)
