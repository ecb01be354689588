"""Builds a Web Platform Tests case with the C builder, through ctypes."""

import ctypes as c
import os

import numpy as np
from native import TYPES, check, library


class Items(c.Structure):
    _fields_ = (("count", c.c_size_t), ("items", c.c_void_p))


class Number(c.Structure):
    _fields_ = (("kind", c.c_int), ("bits", c.c_uint64))


class Payload(c.Union):
    _fields_ = (("word", c.c_uint64), ("text", c.c_char_p), ("number", Number), ("list", Items))


class Argument(c.Structure):
    _fields_ = (("name", c.c_char_p), ("kind", c.c_int), ("value", Payload))


class Results(c.Structure):
    _fields_ = (("first", c.c_uint64), ("count", c.c_size_t))


class NamedOperand(c.Structure):
    _fields_ = (("name", c.c_char_p), ("operand", c.c_uint64))


OPERAND, OPERANDS, BOOL, NUMBER, TEXT, INTS, REALS, TEXTS = range(8)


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


def pack_nibbles(array):
    nibbles = np.append(array.ravel().astype(np.uint8) & 15, np.zeros(array.size % 2, np.uint8))
    return nibbles[::2] | nibbles[1::2] << 4


class Builder:
    """Builds a Web Platform Tests case into a network."""

    def __init__(self, case):
        self.lib, self.handle, self.kept, self.operands = library(), c.c_void_p(), [], {}
        for function in ("builder_input", "builder_constant", "result"):
            getattr(self.lib, f"weft_{function}").restype = c.c_uint64
        self.lib.weft_builder_apply.restype = Results
        check(self.lib.weft_builder_create(None, c.byref(self.handle)))
        for name, entry in case["inputs"].items():
            self.operands[name] = self.add_input(name, entry)
        for call in case["operators"]:
            self.add_call(call)
        outputs = [NamedOperand(n.encode(), self.operands[n]) for n in case["expectedOutputs"]]
        self.network = c.c_void_p()
        listed = self.items(NamedOperand, outputs)
        check(
            self.lib.weft_builder_build_network(
                self.handle,
                c.c_void_p(listed.items),
                c.c_size_t(listed.count),
                c.byref(self.network),
            )
        )

    def __del__(self):
        self.lib.weft_network_release(self.network)
        self.lib.weft_builder_release(self.handle)

    def items(self, kind, values):
        self.kept.append((kind * max(len(values), 1))(*values))
        return Items(len(values), c.addressof(self.kept[-1]))

    def add_input(self, name, entry):
        data_type, shape = TYPES.index(entry["dataType"]), self.items(c.c_int64, entry["shape"])
        if not entry.get("constant"):
            return self.lib.weft_builder_input(self.handle, name.encode(), data_type, shape)
        array = wpt_array(entry)
        data = (pack_nibbles(array) if entry["dataType"].endswith("int4") else array).tobytes()
        return self.lib.weft_builder_constant(
            self.handle, data_type, shape, data, c.c_size_t(len(data))
        )

    def payload(self, name, x):
        if isinstance(x, list):
            if name == "inputs":
                return OPERANDS, Payload(list=self.items(c.c_uint64, [self.operands[n] for n in x]))
            if name == "activations":
                return TEXTS, Payload(list=self.items(c.c_char_p, [n.encode() for n in x]))
            kind, item = (REALS, c.c_double) if name == "scales" else (INTS, c.c_int64)
            return kind, Payload(list=self.items(item, x))
        if isinstance(x, bool):
            return BOOL, Payload(word=x)
        if isinstance(x, str) and x in self.operands:
            return OPERAND, Payload(word=self.operands[x])
        if isinstance(x, str) and name not in ("minValue", "maxValue", "value"):
            return TEXT, Payload(text=x.encode())
        x = wpt_number(x)
        if isinstance(x, int) and -(2**63) <= x < 2**64:
            return NUMBER, Payload(number=Number(2 if x < 2**63 else 3, x % 2**64))
        return NUMBER, Payload(number=Number(1, int(np.float64(x).view(np.uint64))))

    def add_call(self, call):
        given = {name: x for argument in call["arguments"] for name, x in argument.items()}
        given |= given.pop("options", {})
        arguments = [Argument(name.encode(), *self.payload(name, x)) for name, x in given.items()]
        op, listed = c.c_int(), self.items(Argument, arguments)
        check(self.lib.weft_operator_parse(call["name"].encode(), c.byref(op)))
        results = self.lib.weft_builder_apply(
            self.handle, op, c.c_void_p(listed.items), c.c_size_t(listed.count)
        )
        names = call["outputs"]
        for index, name in enumerate(names if isinstance(names, list) else [names]):
            self.operands[name] = self.lib.weft_result(results, c.c_size_t(index))

    def save(self, path):
        check(self.lib.weft_network_save(self.network, os.fsencode(path), None))
