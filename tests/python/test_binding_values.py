"""Strings, sequences, maps and optionals as a model's inputs and outputs."""

import copy
import itertools

import numpy as np
import pytest
import weftnn
from value_cases import assert_same, compare, parse, session_of, strings

WORDS = ["", "a", "naïve", "日本語", "🙂 x", "zero\0byte", "b" * 5000]


def floats(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def test_strings_move_like_other_elements():
    model = parse("""g (string[n] x, int64[k] at) => (string[?] y, string[?, ?] z, string[n] w) {
        more = Constant <value_strings = ["é", "a"]> ()
        a = Constant <value_string = "a"> ()
        other = Constant <value = string[1] {"other"}> ()
        all = Concat <axis = 0> (x, more)
        y = Gather (all, at)
        shape = Constant <value_ints = [2, 1]> ()
        wide = Expand (x, shape)
        z = Transpose (wide)
        same = Equal (x, a)
        w = Where (same, other, x)
    }""")
    compare(model, *({"x": strings(WORDS[:n]), "at": np.arange(n + 2)[::-1]} for n in (7, 2, 5)))


@pytest.mark.parametrize(
    "given", [np.array(["a", "é"]), np.array([b"a", "é".encode()]), ["a", "é"], ("a", "é")]
)
def test_forms_of_strings(given):
    session = session_of(parse("g (string[n] x) => (string[n] y) { y = Identity (x) }"))
    assert_same(session.run(None, {"x": given}), [strings(["a", "é"])])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (np.array([b"\xff"]), "input 'x' has a string that is not valid UTF-8"),
        (["\ud800"], "input 'x' has a string that is not valid UTF-8"),
        (np.ones(2), "input 'x' has type float64, expected string"),
        ([["a"]], r"input 'x' has shape \[1, 1\]"),
        ([1], "input 'x' holds a int"),
    ],
)
def test_bad_strings(given, message):
    session = session_of(parse("g (string[n] x) => (string[n] y) { y = Identity (x) }"))
    with pytest.raises(weftnn.InvalidArgument, match=message):
        session.run(None, {"x": given})


def test_sequences():
    model = parse("""g (seq(float[?, ?]) s, float[a, b] x)
            => (seq(float) t, int64 n, float[?, ?] y) {
        t = SequenceInsert (s, x)
        n = SequenceLength (t)
        zero = Constant <value_int = 0> ()
        y = SequenceAt (t, zero)
    }""")
    lists = [[floats(2, 3), floats(0, 4), floats(1, 1)], [floats(5, 1)]]
    session = compare(model, *({"s": items, "x": floats(2, 2)} for items in lists))
    assert_same(session.run(["t"], {"s": [], "x": floats(1, 2)}), [[floats(1, 2)]])
    for given, message in [
        (floats(2, 2), "input 's' is a ndarray, expected a list"),
        ([floats(2)], "input 's': item 0: the rank is 1, expected 2"),
        ([np.ones((1, 1))], "item 0 of input 's' has type float64"),
    ]:
        with pytest.raises(weftnn.InvalidArgument, match=message):
            session.run(None, {"s": given, "x": floats(2, 2)})


def test_sequences_of_strings():
    model = parse("g (seq(string[?]) s) => (seq(string[?]) t) { t = Identity (s) }")
    compare(model, {"s": [strings(WORDS), strings(["x"])]})


def test_optionals():
    model = parse("""g (optional(float[2]) x, optional(seq(float[?])) s)
            => (optional(float[2]) y, optional(seq(float[?])) t, bool has_x, bool has_s) {
        y = Identity (x)
        t = Identity (s)
        has_x = OptionalHasElement (x)
        has_s = OptionalHasElement (s)
    }""")
    full = {"x": floats(2), "s": [floats(3), floats(1)]}
    session = compare(model, full, {"x": None, "s": None}, full, {})
    assert_same(session.run(["t", "has_s"], {"s": []}), [[], np.array(True)])
    with pytest.raises(weftnn.InvalidArgument, match="'x': the size of axis 0 is 3, expected 2"):
        session.run(None, {"x": floats(3)})
    with pytest.raises(weftnn.InvalidArgument, match="has no input 'z'"):
        weftnn.load(model.SerializeToString()).run({"z": None, "x": None})


@pytest.mark.parametrize(
    ("types", "given"),
    [
        ("string, float", {"b": 1.5, "é": 2, "a": -1.0}),
        ("int64, string", {5: "x", -1: "é"}),
        ("int64, double", {}),
        ("string, int64", {"k": 2**62 + 1}),
    ],
)
def test_maps_come_out_in_order(types, given):
    session = session_of(parse(f"g (map({types}) m) => (map({types}) y) {{ y = Identity (m) }}"))
    assert session.get_inputs()[0].type == "map({},tensor({}))".format(*types.split(", "))
    assert_same(session.run(None, {"m": given}), [dict(sorted(given.items()))])


def test_memory_does_not_grow_with_runs():
    session = session_of(parse("g (int64[n] x) => (string[n] y) { y = Cast <to = 8> (x) }"))
    used = []
    for start in range(10**6, 10**6 + 50000, 1000):
        session.run(None, {"x": np.arange(start, start + 1000)})
        used.append(weftnn.memory_in_use())
    assert used[-1] == used[1]


LATE_OUTPUTS = """g (float[n] x, bool c, int64 count) => (
        int64[?, ?] places, int64[?, ?] same, float[?] kept, float[?] either, float[?] doubled,
        seq(float[?]) both) {
    places = NonZero (x)
    same = Identity (places)
    flags = Cast <to = 9> (x)
    kept = Compress (x, flags)
    either = If (c) <then_branch = a () => (float[?] p) { p = Compress (x, flags) },
                     else_branch = b () => (float[?] q) { q = Identity (x) }>
    doubled = Loop (count, "", kept) <body = step (int64 i, bool go, float[?] old)
        => (bool again, float[?] new) { again = Identity (go) new = Concat <axis = 0> (old, old) }>
    both = SequenceConstruct (kept, either)
}"""


def test_outputs_whose_size_depends_on_data_are_the_callers_own():
    feeds = [
        {"x": floats(n) % 3, "c": np.array(c), "count": np.array(count)}
        for n, c, count in [(900, True, 2), (7, False, 0), (1, True, 1), (5000, True, 3)]
    ]
    compare(parse(LATE_OUTPUTS), *feeds)
    session = session_of(parse(LATE_OUTPUTS))
    names = ["same", "places", "both", "kept", "either", "doubled", "kept", "both"]
    results = session.run(names, feeds[0])
    expected = copy.deepcopy(results)
    for feed in feeds[1:]:
        session.run(names, feed)
    del session
    assert_same(results, expected)
    arrays = [x for result in results for x in (result if isinstance(result, list) else [result])]
    assert all(x.flags.writeable for x in arrays)
    assert not any(np.shares_memory(a, b) for a, b in itertools.combinations(arrays, 2))


@pytest.mark.parametrize(
    "given",
    [{3: 1.5, -1: 2.5}, {3: 1.5, -1: np.float32(2.5)}, {np.int64(3): 1.5, -1: 2.5}, {3: 1, -1: 2}],
)
def test_forms_of_maps(given):
    text = "g (map(int64, float) x) => (float[1, ?] y) { y = ai.onnx.ml.CastMap (x) }"
    session = session_of(parse(text))
    assert_same(session.run(None, {"x": given}), [np.float32([[given[-1], given[3]]])])
    with pytest.raises(weftnn.Error, match="outside int64"):
        session.run(None, {"x": {**given, 1 << 63: 1.0}})
