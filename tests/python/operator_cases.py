"""Collects one-operator models with their expected outputs, and checks them all in one go."""

import itertools
import os

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from runtime_oracle import check_both_paths, open_session, save_model, write_data_set

onnxruntime.set_default_logger_severity(4)


def by_runtime(model, feed):
    return open_session(model.SerializeToString()).run(None, feed)


def by_reference(model, feed):
    with np.errstate(all="ignore"):
        return ReferenceEvaluator(model).run(None, feed)


def declare(name, array, dynamic=False):
    shape = [f"{name}_{axis}" for axis in range(array.ndim)] if dynamic else array.shape
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), shape)


def make_model(nodes, inputs, outputs, initializers=(), opset=23, **options):
    """`outputs` are names, with no declared type or shape."""
    results = [onnx.ValueInfoProto(name=name) for name in outputs]
    graph = helper.make_graph(nodes, "case", inputs, results, initializers)
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10, **options)


def declare_types(model, outputs):
    for port, array in zip(model.graph.output, outputs, strict=True):
        port.type.tensor_type.elem_type = helper.np_dtype_to_tensor_dtype(np.asarray(array).dtype)


def one_node(op, operands, form="fed", opset=23, outputs=1, attributes=(), **fields):
    """A model and its feed. An absent operand is None; `outputs` is a count or a list of names."""
    arrays = {f"x{k}": np.asarray(x) for k, x in enumerate(operands) if x is not None}
    names = [f"x{k}" if x is not None else "" for k, x in enumerate(operands)]
    results = [f"y{k}" for k in range(outputs)] if isinstance(outputs, int) else outputs
    domain, _, op = op.rpartition(".")
    node = helper.make_node(op, names, results, domain=domain, **fields, **dict(attributes))
    feed = arrays if form == "fed" else dict(list(arrays.items())[:1])
    inputs = [declare(name, x, form == "dynamic") for name, x in feed.items()]
    constants = [numpy_helper.from_array(x, k) for k, x in arrays.items() if k not in feed]
    return make_model([node], inputs, filter(None, results), constants, opset), feed


class Cases:
    """Each case is written in three forms: with fixed sizes and its later operands as constants,
    with the first operand's sizes dynamic, and with every operand given only at run time."""

    def __init__(self, folder, seed):
        self.folder, self.rng, self.numbers = folder, np.random.default_rng(seed), itertools.count()

    def floats(self, *shape, dtype=np.float32):
        return self.rng.normal(size=shape).astype(dtype)

    def ints(self, low, high, *shape, dtype=np.int64):
        """From `low` to `high`, both included."""
        return self.rng.integers(low, high, shape, dtype, endpoint=True)

    def int(self, low, high):
        return int(self.ints(low, high))

    def pick(self, *choices):
        return choices[self.int(0, len(choices) - 1)]

    def expected(self, op, operands, oracle=by_runtime, **fields):
        return oracle(*one_node(op, operands, **fields))

    def add(self, op, operands, expect=by_runtime, *, dynamic=True, **fields):
        """`expect` is an oracle or the outputs themselves."""
        if callable(expect):
            expect = self.expected(op, operands, expect, **fields)
        number = next(self.numbers)
        for form in ("fed", "fixed", "dynamic")[: 2 + dynamic]:
            model, feed = one_node(op, operands, form, **fields)
            self.write(f"{number}_{op}_{form}", model, feed.values(), expect)

    def write(self, name, model, inputs, outputs):
        declare_types(model, outputs)
        save_model(self.folder / name, model)
        write_data_set(self.folder / name, inputs, outputs)

    def check(self, weftnn, atol=1e-5):
        assert any(self.folder.iterdir())
        check_both_paths(weftnn, self.folder, atol)


def property_test(rounds, atol=1e-5):
    """Makes a test of a function that adds random cases. `rounds` weighs how often it runs."""

    def decorate(add_cases):
        def test(weftnn, tmp_path):
            count = 2 * rounds if os.environ.get("WEFT_TEST_FULL") == "1" else (rounds + 1) // 2
            cases = Cases(tmp_path, list(add_cases.__name__.encode()))
            for _ in range(count):
                add_cases(cases)
            cases.check(weftnn, atol)

        test.__doc__, test.add_cases = add_cases.__doc__, add_cases
        return test

    return decorate
