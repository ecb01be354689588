"""A run computes the outputs that it names, and the rows that the model reads."""

import itertools

import numpy as np
import pytest
from in_process import package
from runtime_oracle import parse


def open_text(text):
    return package().InferenceSession(parse(text).SerializeToString())


@pytest.mark.parametrize("other_size", [3, 5], ids=["equal sizes", "size variant"])
def test_only_named_outputs_are_computed(other_size):
    session = open_text(
        """g (float[n] x, float[n] table, int64 at)
             => (float[n] negated, float picked, seq(float[n]) both, string[n] text) {
           negated = Neg(x) picked = Gather(table, at)
           both = SequenceConstruct(x, negated) text = Cast<to = 8>(x) }"""
    )
    x, table = np.float32([1, 2, 3]), np.arange(other_size, dtype=np.float32)
    good, bad = ({"x": x, "table": table, "at": np.array(at)} for at in (2, 9))
    _, _, _, text = session.run(None, good)
    for _ in range(2):
        np.testing.assert_array_equal(session.run(["negated"], bad)[0], -x)
        np.testing.assert_array_equal(session.run(["both"], bad)[0], [x, -x])
        np.testing.assert_array_equal(session.run(["text"], bad)[0], text)
        assert session.run(["picked"], good)[0] == 2
        with pytest.raises(Exception, match="the index 9 is out of range"):
            session.run(None, bad)


def test_any_choice_of_a_branchs_outputs():
    """The branches write outputs of sizes that only they know, and `unused` is not fed."""
    session = open_text(
        """g (float[n] x, bool longer, float[n] unused) => (float[] a, float[] b, float[] c) {
           a, b = If(longer) <
             then_branch = t () => (float[] p, float[] q) { p = Concat<axis = 0>(x, x) q = Neg(p) },
             else_branch = e () => (float[] r, float[] s) { r = Abs(x) s = Neg(x) }>
           c = Mul(a, b) }"""
    )
    choices = [names for count in (1, 2, 3) for names in itertools.permutations("abc", count)]
    results = []
    for run, names in enumerate(choices * 2):
        x, longer = np.arange(run % 4 + 1, dtype=np.float32) - run, run % 2 == 0
        a, b = (np.tile(x, 2), -np.tile(x, 2)) if longer else (abs(x), -x)
        found = session.run(list(names), {"x": x, "longer": np.array(longer), "unused": None})
        results += zip(found, ({"a": a, "b": b, "c": a * b}[name] for name in names), strict=True)
    for found, expected in results:
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("batch", ["2", "batch"])
@pytest.mark.parametrize("source", ["Identity(at)", "Constant<value_int = -3>()"])
def test_bad_row_is_the_same_error_when_only_it_is_computed(batch, source):
    def open_with(outputs):
        return open_text(
            f"""g (float[{batch}, n, 4] x, float[4, 4] w, int64 at) => ({outputs}) {{
                p = MatMul(x, w) h = Add(p, x) row = {source} y = Gather<axis = 1>(h, row) }}"""
        )

    def outcome(session, length):
        x = np.arange(length * 8, dtype=np.float32).reshape(2, length, 4)
        try:
            return session.run(None, {"x": x, "w": x[0, :1].repeat(4, 0), "at": np.array(-3)})[0]
        except package().Error as error:
            return str(error)

    narrow, whole = open_with("float[] y"), open_with("float[] y, float[] h")
    np.testing.assert_array_equal(outcome(narrow, 3), outcome(whole, 3))
    assert "-3" in outcome(whole, 2)
    assert outcome(narrow, 2) == outcome(whole, 2)


def test_error_in_a_row_that_is_not_read():
    session = open_text(
        """g (float[5, 4] table, int64[3] ids, float[4, 4] w) => (float[4] y) <int64 first = {0}> {
           x = Gather(table, ids) p = MatMul(x, w) y = Gather(p, first) }"""
    )
    feed = {"table": np.ones((5, 4), np.float32), "w": np.eye(4, dtype=np.float32)}
    with pytest.raises(Exception, match="the index 7 is out of range"):
        session.run(None, feed | {"ids": np.int64([0, 1, 7])})
