"""Writes the small models that the suites in tests/node/ load by name."""

import numpy as np
import onnx
from onnx import numpy_helper
from small_models import slow_to_load
from value_cases import every_kind, parse

TYPES = {"float32": "float", "float64": "double"} | {
    name: name
    for name in [
        "float16",
        "int8",
        "int16",
        "int32",
        "int64",
        "uint8",
        "uint16",
        "uint32",
        "uint64",
        "bool",
        "string",
    ]
}


def every_type():
    inputs = ", ".join(f"{type}[n] {name}_in" for name, type in TYPES.items())
    nodes = "\n".join(f"{name}_out = Identity ({name}_in)" for name in TYPES)
    return parse(f"g ({inputs}) => ({inputs.replace('_in', '_out')}) {{ {nodes} }}")


def weighted():
    model = parse("g (float[batch, 512] x) => (float[batch, 512] y) { y = Mul (x, w) }")
    model.graph.initializer.append(numpy_helper.from_array(np.arange(512, dtype="f"), "w"))
    return model


def convolution():
    model = parse("""g (float[1, 32, 20, 20] x)
            => (float[1, 32, 20, 20] y, float[32, 32, 3, 3] filter) {
        y = Conv <pads = [1, 1, 1, 1]> (x, w)
        filter = Identity (w)
    }""")
    weights = np.random.default_rng(0).standard_normal((32, 32, 3, 3), np.float32)
    model.graph.initializer.append(numpy_helper.from_array(weights, "w"))
    return model


TEXTS = {
    "pair": """g (float[batch, 2] x, float[?, 2] y)
            => (float[batch, 2] sum, float[batch, 2] minus) {
        sum = Add (x, y)
        minus = Neg (x)
    }""",
    "default": """g (float[1] x, float[1] scale) => (float[1] y) <float[1] scale = {2}> {
        y = Mul (x, scale)
    }""",
    "fill": "g (int64[1] size) => (float[n] y) { y = ConstantOfShape (size) }",
    # Takes as long as `trips` says, and adds one to `count`.
    "spin": """g (int64 trips, float[1] count) => (float[1] next, float[1] spun)
            <float[1] one = {1}> {
        next = Add (count, one)
        spun = Loop (trips, , count) <body = b (int64 i, bool on, float[1] v)
                => (bool go, float[1] w) {
            go = Identity (on)
            w = Cos (v)
        }>
    }""",
}


def write_models(folder):
    models = {name: parse(text) for name, text in TEXTS.items()}
    for name, model in (models | {"types": every_type(), "kinds": every_kind()}).items():
        onnx.save(model, folder / f"{name}.onnx")
    slow_to_load(folder / "slow_to_load.onnx")
    onnx.save(convolution(), folder / "convolution.onnx")
    onnx.save(weighted(), folder / "external.onnx", save_as_external_data=True, location="w.bin")
