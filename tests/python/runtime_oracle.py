"""Writes cases in ONNX's test-data layout, with ONNX Runtime's outputs, and checks them."""

import numpy as np
import onnx
import onnxruntime
from small_models import save_tensors


def parse(text, opset=18):
    """A model from a graph in ONNX's text syntax."""
    return onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : {opset}]> {text}')


def open_session(path):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def write_data_set(folder, inputs, outputs):
    data = folder / f"test_data_set_{len(list(folder.glob('test_data_set_*')))}"
    save_tensors(data, "input", inputs)
    save_tensors(data, "output", outputs)


def record_run(folder, session, feed):
    """Adds a data set for `feed`, a dictionary of inputs, and gives its outputs."""
    outputs = session.run(None, feed)
    write_data_set(folder, [feed[port.name] for port in session.get_inputs()], outputs)
    return outputs


def save_model(folder, model):
    folder.mkdir(exist_ok=True)
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def write_case(folder, model, runs):
    """Each run is a sequence of inputs in graph order."""
    session = open_session(save_model(folder, model))
    names = [port.name for port in session.get_inputs()]
    for inputs in runs:
        record_run(folder, session, dict(zip(names, map(np.asarray, inputs), strict=True)))


def check_both_paths(weftnn, folder, atol=1e-5):
    """One execution runs all of a case's data sets in turn, so that stale state would show."""
    for path in ([], ["--reference"]):
        result = weftnn("check", folder, "--rtol", 1e-3, "--atol", atol, *path, status=None)
        assert result.returncode == 0, f"{path}\n{result.stdout}\n{result.stderr}"
