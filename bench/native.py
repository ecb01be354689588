"""The few calls of libweftnn.so that the benchmark and the tests make, through ctypes."""

import ctypes as c
import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from folders import BUILD
from numpy.typing import NDArray

Tensor = NDArray[Any]

# By weft_data_type. NumPy has no 4-bit types.
TYPES = ("float32", "float16", "int32", "uint32", "int64", "uint64", "int8", "uint8", "int4",
         "uint4", "bool", "float64", "int16", "uint16")  # fmt: skip


class Array(c.Structure):
    _fields_ = (
        ("type", c.c_int),
        ("rank", c.c_size_t),
        ("shape", c.POINTER(c.c_int64)),
        ("data", c.c_void_p),
    )


class DimOverride(c.Structure):
    _fields_ = (("name", c.c_char_p), ("size", c.c_int64))


class Options(c.Structure):
    _fields_ = (
        ("size", c.c_size_t),
        ("device", c.c_char_p),
        ("threads", c.c_int),
        ("reference", c.c_bool),
        ("copy_weights", c.c_bool),
        ("allow_tf32", c.c_bool),
        ("dims", c.POINTER(DimOverride)),
        ("dim_count", c.c_size_t),
        ("free_inputs", c.c_void_p),
        ("free_input_count", c.c_size_t),
    )


class ValueInfo(c.Structure):
    _fields_ = (
        ("name", c.c_char_p),
        ("type", c.c_int),
        ("rank", c.c_int),
        ("shape", c.POINTER(c.c_int64)),
        ("dim_names", c.POINTER(c.c_char_p)),
    )


@cache
def library() -> c.CDLL:
    lib = c.CDLL(str(BUILD / "libweftnn.so"))
    lib.weft_error_message.restype = c.c_char_p
    lib.weft_model_input.restype = lib.weft_network_input.restype = c.POINTER(ValueInfo)
    lib.weft_model_output.restype = lib.weft_network_output.restype = c.POINTER(ValueInfo)
    lib.weft_execution_binding_seconds.restype = c.c_double
    lib.weft_model_input_count.restype = lib.weft_model_output_count.restype = c.c_size_t
    lib.weft_network_node_count.restype = c.c_size_t
    lib.weft_network_node.restype = c.POINTER(c.c_char_p)  # Its first field is the operation.
    lib.weft_network_flops.restype = c.c_double
    return lib


def check(status: int) -> None:
    if status:
        raise RuntimeError(library().weft_error_message().decode(errors="replace"))


def make_options(dims: Mapping[str, int], threads: int = 0, device: str = "cpu") -> Options:
    items = (DimOverride * len(dims))(*(DimOverride(k.encode(), n) for k, n in dims.items()))
    fields = {"copy_weights": True, "dims": items, "dim_count": len(dims)}
    return Options(c.sizeof(Options), device.encode(), threads, **fields)


class Execution:
    """One execution of a model, which it keeps alive."""

    def __init__(self, model: c.c_void_p) -> None:
        self.lib = library()
        self.model, self.execution = model, c.c_void_p()
        self.inputs: list[Tensor] = []
        check(self.lib.weft_execution_create(model, c.byref(self.execution)))
        self.input_names = self.names(self.lib.weft_model_input)
        self.output_names = self.names(self.lib.weft_model_output)
        self.untied = dict(enumerate(self.input_names))

    def __del__(self) -> None:
        self.lib.weft_execution_release(self.execution)

    def names(self, port_at: Any) -> list[str]:
        names: list[str] = []
        while info := port_at(self.model, c.c_size_t(len(names))):
            names.append(info.contents.name.decode())
        return names

    def tie(self, output: str, name: str) -> None:
        places = self.output_names.index(output), self.input_names.index(name)
        check(self.lib.weft_execution_tie(self.execution, *map(c.c_size_t, places)))
        del self.untied[places[1]]

    def set_inputs(self, feed: Mapping[str, Tensor]) -> None:
        self.inputs = []  # The engine reads them in place, so they are kept alive.
        for k, name in self.untied.items():
            x = np.asarray(feed[name], order="C")
            shape = (c.c_int64 * x.ndim)(*x.shape)
            array = Array(TYPES.index(x.dtype.name), x.ndim, shape, x.ctypes.data)
            check(self.lib.weft_execution_set_input(self.execution, c.c_size_t(k), c.byref(array)))
            self.inputs.append(x)

    def run(self) -> None:
        check(self.lib.weft_execution_run(self.execution))

    def output(self, k: int) -> Tensor:
        array = Array()
        check(self.lib.weft_execution_output(self.execution, c.c_size_t(k), c.byref(array)))
        result = np.empty(array.shape[: array.rank] if array.rank else (), TYPES[array.type])
        c.memmove(result.ctypes.data, array.data, result.nbytes)
        return result

    def outputs(self) -> list[Tensor]:
        return [self.output(k) for k in range(len(self.output_names))]

    def __call__(self, feed: Mapping[str, Tensor]) -> list[Tensor]:
        self.set_inputs(feed)
        self.run()
        return self.outputs()


class Model(Execution):
    """A loaded model with one execution."""

    def __init__(self, path: Path, threads: int = 0, device: str = "cpu") -> None:
        self.lib, self.execution, model = library(), c.c_void_p(), c.c_void_p()
        options = make_options({}, threads, device)
        check(self.lib.weft_model_load(os.fsencode(path), c.byref(options), c.byref(model)))
        try:
            super().__init__(model)
        finally:
            self.lib.weft_model_release(model)


@dataclass
class Network:
    """What a model is, without compiling it."""

    inputs: dict[str, list[str | None]]  # the name of each dynamic axis
    outputs: dict[str, list[int]]  # -1 where a size is dynamic
    operations: set[str]
    flops: float


def describe(path: Path, dims: Mapping[str, int]) -> Network:
    lib, network = library(), c.c_void_p()
    check(lib.weft_network_load(os.fsencode(path), c.byref(make_options(dims)), c.byref(network)))
    inputs: dict[str, list[str | None]] = {}
    while info := lib.weft_network_input(network, c.c_size_t(len(inputs))):
        value = info.contents
        names = (value.dim_names[axis] for axis in range(value.rank))
        inputs[value.name.decode()] = [name.decode() if name else None for name in names]
    outputs: dict[str, list[int]] = {}
    while info := lib.weft_network_output(network, c.c_size_t(len(outputs))):
        value = info.contents
        outputs[value.name.decode()] = [value.shape[axis] for axis in range(value.rank)]
    nodes = range(lib.weft_network_node_count(network))
    operations = {lib.weft_network_node(network, c.c_size_t(k))[0].decode() for k in nodes}
    flops = lib.weft_network_flops(network)
    lib.weft_network_release(network)
    return Network(inputs, outputs, operations, flops)
