"""What the conversion tests share: converting in this process, and runs in other engines."""

import warnings

import onnx
import onnxruntime.capi.onnxruntime_pybind11_state as runtime_errors
from in_process import package
from onnx.reference import ReferenceEvaluator
from runtime_oracle import open_session


def convert(source, target):
    """As `weftnn convert`, without starting a process."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # They name what a text form holds beyond WebNN.
        package().convert(source, target)


def run_elsewhere(path, feed, use_runtime=True):
    """The outputs in ONNX Runtime or, where that lacks a type, in onnx.reference; and which."""
    model = onnx.load(path)
    ports = [*model.graph.input, *model.graph.output]
    nibbles = (onnx.TensorProto.INT4, onnx.TensorProto.UINT4)
    if use_runtime and all(port.type.tensor_type.elem_type not in nibbles for port in ports):
        try:
            return open_session(path).run(None, feed), "onnxruntime"
        except runtime_errors.NotImplemented:
            pass
    types = {port.name: port.type.tensor_type.elem_type for port in ports}
    feed = {n: x.astype(onnx.helper.tensor_dtype_to_np_dtype(types[n])) for n, x in feed.items()}
    return ReferenceEvaluator(model).run(None, feed), "reference"


def describe_ports(model):
    """The names and types of the inputs that need a value and of the outputs, in order."""
    stored = {tensor.name for tensor in model.graph.initializer}
    inputs = [port for port in model.graph.input if port.name not in stored]
    return [
        [(p.name, p.type.tensor_type.elem_type) for p in ports]
        for ports in (inputs, model.graph.output)
    ]
