"""Conversions between the names of types in a session, NumPy's, ONNX's and PyTorch's."""

from typing import Any

import numpy as np

from .. import InferenceSession, NodeArg, _values

NAMES = {_values.tensor_text(name): name for name in _values.NUMBERS}


def type_name(ort_type: str) -> str:
    if ort_type not in NAMES:
        raise ValueError(f"{ort_type} is not the type of a tensor")
    return NAMES[ort_type]


def torch_type(name: str) -> Any:
    import torch

    name = name.replace("float8", "float8_")
    if not hasattr(torch, name):
        raise ValueError(f"PyTorch has no type {name}")
    return getattr(torch, name)


def numpy_type(name: str) -> type:
    if name not in _values.DTYPES:
        raise ValueError(f"NumPy has no type {name}")
    return _values.DTYPES[name].type


def find_type(kind: str, name: str, ports: list[NodeArg]) -> str:
    for port in ports:
        if port.name == name:
            return port.type
    raise ValueError(f"the model has no {kind} {name!r}")


def port_types(session: InferenceSession, convert: Any) -> dict[str, Any]:
    return {port.name: convert(port.type) for port in session.get_inputs() + session.get_outputs()}


class TypeHelper:
    @staticmethod
    def get_input_type(ort_session: InferenceSession, name: str) -> str:
        return find_type("input", name, ort_session.get_inputs())

    @staticmethod
    def get_output_type(ort_session: InferenceSession, name: str) -> str:
        return find_type("output", name, ort_session.get_outputs())

    @staticmethod
    def ort_type_to_numpy_type(ort_type: str) -> type:
        return numpy_type(type_name(ort_type))

    @staticmethod
    def ort_type_to_torch_type(ort_type: str) -> Any:
        return torch_type(type_name(ort_type))

    @staticmethod
    def ort_type_to_onnx_type(ort_type: str) -> int:
        return _values.NUMBERS[type_name(ort_type)]

    @staticmethod
    def numpy_type_to_torch_type(numpy_type: Any) -> Any:
        return torch_type(np.dtype(numpy_type).name)

    @staticmethod
    def torch_type_to_numpy_type(torch_type: Any) -> type:
        return numpy_type(str(torch_type).removeprefix("torch."))

    @staticmethod
    def get_io_numpy_type_map(ort_session: InferenceSession) -> dict[str, Any]:
        return port_types(ort_session, TypeHelper.ort_type_to_numpy_type)

    @staticmethod
    def get_io_torch_type_map(ort_session: InferenceSession) -> dict[str, Any]:
        return port_types(ort_session, TypeHelper.ort_type_to_torch_type)

    @staticmethod
    def get_io_onnx_type_map(ort_session: InferenceSession) -> dict[str, Any]:
        return port_types(ort_session, TypeHelper.ort_type_to_onnx_type)
