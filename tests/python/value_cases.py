"""Runs a model on values of any kind, in ONNX Runtime and in the package, and compares them."""

import numpy as np
import onnx
from in_process import package
from runtime_oracle import open_session


def parse(text):
    opsets = '["" : 20, "com.microsoft" : 1, "ai.onnx.ml" : 1]'
    return onnx.parser.parse_model(f"<ir_version: 9, opset_import: {opsets}> {text}")


def strings(items):
    return np.array(items, object)


def session_of(model):
    return package().InferenceSession(model.SerializeToString())


def assert_same(found, expected):
    assert type(found) is type(expected)
    if isinstance(expected, np.ndarray):
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
        np.testing.assert_array_equal(found, expected)
    elif isinstance(expected, list):
        assert len(found) == len(expected)
        for item, other in zip(found, expected, strict=True):
            assert_same(item, other)
    elif isinstance(expected, dict):
        assert list(found.items()) == list(expected.items())
    else:
        assert found == expected


def compare(model, *feeds):
    """One session runs all the feeds in turn, so that stale state would show."""
    ours, theirs = session_of(model), open_session(model.SerializeToString())
    for side in ("get_inputs", "get_outputs"):
        found, expected = (getattr(session, side)() for session in (ours, theirs))
        assert [(x.name, x.type) for x in found] == [(x.name, x.type) for x in expected]
    for feed in feeds:
        assert_same(ours.run(None, feed), theirs.run(None, feed))
    return ours


def every_kind():
    """A model that gives its inputs back, and then a sequence of maps."""
    return parse("""g (string[n] text, seq(float[?]) list, optional(float[2]) maybe,
                       map(string, float) byName, map(int64, string) byNumber)
            => (string[n] a, seq(float[?]) b, optional(float[2]) c, map(string, float) d,
                map(int64, string) e, seq(map(string, float)) rows)
            <float[2, 2] scores = {1, 2, 3, 4}> {
        a = Identity (text)
        b = Identity (list)
        c = Identity (maybe)
        d = Identity (byName)
        e = Identity (byNumber)
        rows = ai.onnx.ml.ZipMap <classlabels_strings = ["yes", "no"]> (scores)
    }""")
