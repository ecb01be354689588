"""Builds a Web Platform Tests case with the Python package's builder."""

import numpy as np
from in_process import package

# The arguments that may be a number written as text, such as "-Infinity" or a 64-bit integer.
NUMBERS = ("minValue", "maxValue", "value")


def wpt_number(x):
    if not isinstance(x, str):
        return x
    return int(x) if x.lstrip("-").isdigit() else float(x)


def wpt_array(entry, data_type=None):
    """The data of a Web Platform Tests tensor, with 4-bit elements one to a byte."""
    data_type = data_type or entry["dataType"].replace("int4", "int8")
    data = entry["data"]
    numbers = [wpt_number(x) for x in data] if isinstance(data, list) else wpt_number(data)
    with np.errstate(over="ignore"):
        array = np.array(numbers, data_type)
    return np.resize(array, entry["shape"]) if array.ndim else np.full(entry["shape"], array)


def add_input(builder, name, entry):
    if entry.get("constant"):
        return builder.constant(wpt_array(entry), entry["dataType"])
    return builder.input(name, entry["dataType"], entry["shape"])


def argument(name, x, operands):
    if name == "inputs":
        return [operands[item] for item in x]
    if isinstance(x, str) and x in operands:
        return operands[x]
    x = wpt_number(x) if name in NUMBERS else x
    # The builder's integers have 64 bits, so a wider one goes as a float.
    return float(x) if isinstance(x, int) and not -(2**63) <= x < 2**64 else x


def add_call(builder, call, operands):
    """Gives its results by name."""
    snake = package()._table.snake
    given = {name: x for entry in call["arguments"] for name, x in entry.items()}
    given |= given.pop("options", {})
    arguments = {snake(name): argument(name, x, operands) for name, x in given.items()}
    results, names = getattr(builder, snake(call["name"]))(**arguments), call["outputs"]
    return dict(zip(names, results, strict=True)) if isinstance(names, list) else {names: results}


def build_network(case):
    builder = package().MLGraphBuilder()
    operands = {name: add_input(builder, name, entry) for name, entry in case["inputs"].items()}
    for call in case["operators"]:
        operands |= add_call(builder, call, operands)
    return builder.build_network({name: operands[name] for name in case["expectedOutputs"]})
