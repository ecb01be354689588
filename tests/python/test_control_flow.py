"""If, Loop, Scan, sequences, optionals and parts that are compiled during a run."""

import numpy as np
import pytest
from runtime_oracle import check_both_paths, parse, save_model, write_case, write_data_set

RANDOM = np.random.default_rng(7)


def floats(*shape):
    return RANDOM.uniform(-1, 1, shape).astype(np.float32)


def ints(*values):
    return np.array(values, np.int64)


def constant(name, value):
    attribute = "value_ints" if isinstance(value, list) else "value_int"
    return f"{name} = Constant<{attribute} = {value}>()"


def loop(outputs, inputs, carried, results, body):
    """A Loop whose body keeps its condition, and declares only the types of `results`."""
    return f"""{outputs} = Loop({inputs}) <body = body (int64 i, bool go, {carried})
        => (bool again, {results}) {{ again = Identity(go) {body} }}>"""


def branch(outputs, condition, then, otherwise):
    return f"""{outputs} = If({condition}) <then_branch = yes () => {then},
        else_branch = no () => {otherwise}>"""


SQUEEZE_IF_ONE = (
    f"{constant('zero', [0])} {constant('one', [1])} rows = Shape<end = 1>(x) "
    "single = Equal(rows, one)"
    + branch(
        "s", "single", "(float[] a) { a = Squeeze(x, zero) }", "(float[] b) { b = Identity(x) }"
    )
)
ROWS = [(floats(n, 3),) for n in (2, 1, 4, 1)]
BOTH_WAYS = [
    (floats(n, 3), flag) for n, flag in ((2, True), (2, False), (5, False), (0, True), (1, True))
]
COUNTED = [(floats(n, 3), np.int64(trips)) for n, trips in ((2, 3), (2, 1), (4, 9), (1, 2))]
NEVER = [(floats(2, 3), np.int64(0)), (floats(2, 3), np.int64(-2))]

CASES = {
    "axes_from_input": (
        """(float[n, 3, m] x, int64[k] axes) => (float[] y, float[] early) {
        early = Relu(x) sum = ReduceSum<keepdims = 0>(x, axes) y = Neg(sum) }""",
        [
            (floats(n, 3, 2), ints(*axes))
            for n, axes in ((2, [0]), (4, [0]), (2, [1, 2]), (1, [-1]), (3, [0]))
        ],
    ),
    "more_variants_than_are_cached": (
        "(float[n] x, int64[1] step, int64[1] begin, int64[1] end, "
        "int64[1] axis) => (float[] y) { y = Slice(x, begin, end, axis, step) }",
        [
            (floats(40), ints(step), ints(1), ints(39), ints(0))
            for step in [*range(1, 13), 1, 12, 2]
        ],
    ),
    "deferred_twice": (
        """(float[n, 3] x, int64[1] a, int64[1] b) => (float[] y) <float[3] w = {1, 2, 3}> {
        shape = Shape(x) u = Unsqueeze(x, a) v = Unsqueeze(u, b) r = Reshape(v, shape)
        y = Mul(r, w) }""",
        [
            (floats(n, 3), ints(a), ints(b))
            for n, a, b in ((2, 0, 1), (3, 0, 3), (2, 2, 1), (2, 0, 1))
        ],
    ),
    "input_of_unknown_rank": (
        "(float[] x) => (float[] y, float[] same) { y = Softmax(x) same = Identity(x) }",
        [(floats(3),), (floats(2, 3),), (floats(4, 3),), (floats(2, 1, 5),)],
    ),
    "if_sees_outer_values": (
        "(float[n, 3] x, bool c) => (float[] y) <float[3] w = {1, 2, 3}> { shape = Shape(x) "
        "r = Relu(x)"
        + branch(
            "z",
            "c",
            "(a) { a = Mul(r, w) }",
            "(b) { ones = ConstantOfShape<value = float[1] {1}>(shape) b = Sub(ones, x) }",
        )
        + "y = Add(z, x) }",
        BOTH_WAYS,
    ),
    "if_sizes_differ": (
        "(float[n, 3] x, bool c) => (float[] y, int64[] shape) {"
        + branch("z", "c", "(a) { a = Concat<axis = 0>(x, x) }", "(b) { b = Transpose(x) }")
        + "y = Tanh(z) shape = Shape(z) }",
        BOTH_WAYS,
    ),
    "if_size_depends_on_data": (
        "(float[n, 3] x, bool c) => (int64[] y) {"
        + branch(
            "y",
            "c",
            """(a) <int64 step = {1}, int64 first = {-1}> { up = Ceil(x) counts = Cast<to = 7>(up)
        total = ReduceSum<keepdims = 0>(counts) a = Range(first, total, step) }""",
            "(b) { b = Shape(x) }",
        )
        + "}",
        BOTH_WAYS,
    ),
    "if_ranks_differ": (
        f"(float[n, 3] x) => (float[] y) {{ {SQUEEZE_IF_ONE} y = Softmax<axis = 0>(s) }}",
        ROWS,
    ),
    "if_in_if_defers_all_that_follows": (
        "(float[n, 3] x, bool c) => (float[] y) { kept = Exp(x)"
        + branch("z", "c", f"(t) {{ {SQUEEZE_IF_ONE} t = Add(s, s) }}", "(e) { e = Neg(x) }")
        + "total = ReduceSum<keepdims = 0>(kept) y = Mul(z, total) }",
        BOTH_WAYS,
    ),
    "if_gives_a_sequence": (
        f"(float[n, 3] x, bool c) => (float[] y, int64 length) {{ {constant('last', -1)}"
        + branch(
            "s",
            "c",
            "(a) { t = Transpose(x) a = SequenceConstruct(x, t) }",
            "(b) { b = SequenceConstruct(x) }",
        )
        + "y = SequenceAt(s, last) length = SequenceLength(s) }",
        BOTH_WAYS,
    ),
    "if_gives_an_optional": (
        "(float[n, 3] x, bool c) => (float[] y) {"
        + branch(
            "o",
            "c",
            "(a) { t = Neg(x) a = Optional(t) }",
            "(b) { b = Optional<type = float[n, 3]>() }",
        )
        + "has = OptionalHasElement(o)"
        + branch("y", "has", "(p) { p = OptionalGetElement(o) }", "(q) { q = Abs(x) }")
        + "}",
        BOTH_WAYS,
    ),
    "loop_swaps_carried_values": (
        "(float[n, 3] x, int64 trips) => (float[] p, float[] q) { y = Neg(x)"
        + loop("p, q", 'trips, "", x, y', "a, b", "c, d", "c = Identity(b) d = Add(a, b)")
        + "}",
        COUNTED + NEVER,
    ),
    "loop_grows_a_tensor": (
        "(float[n, 3] x, int64 trips) => (float[] y, int64[] sizes) {"
        + loop(
            "all, sizes",
            'trips, "", x',
            "a",
            "b, int64 size",
            "b = Concat<axis = 0>(a, x) size = Size(b)",
        )
        + "y = Sigmoid(all) }",
        COUNTED + NEVER,
    ),
    "loop_changes_rank": (
        f"(float[n, 3] x, int64 trips) => (float[] y) {{ {constant('zero', [0])}"
        + loop("z", 'trips, "", x', "a", "float[] b", "b = Unsqueeze(a, zero)")
        + "y = Neg(z) }",
        COUNTED + NEVER,
    ),
    "loop_until_condition": (
        """(float[n, 3] x, bool c) => (float[] y, float[] history) <float limit = {50},
        float one = {1}> {
        y, history = Loop("", c, x) <body = body (int64 i, bool go, a) => (bool again, b,
        float total) {
          s = Abs(a) d = Add(s, s) b = Add(d, one) total = ReduceSum<keepdims = 0>(b)
          again = Less(total, limit) }> }""",
        [run for run in BOTH_WAYS if run[0].size],
    ),
    "loop_body_is_deferred": (
        "(float[n, 3] x, int64 trips) => (float[] y, float[] all) {"
        + loop(
            "y, all",
            'trips, "", x',
            "v",
            "w, float[] item",
            f"{SQUEEZE_IF_ONE} w = Add(v, s) item = Neg(s)",
        )
        + "}",
        COUNTED,
    ),
    "loop_in_loop": (
        f"(float[n, 3] x, int64 trips) => (float[] y) {{ {constant('first', [0])}"
        + loop(
            "y",
            'trips, "", x',
            "outer",
            "next",
            """next = Loop(i, "", outer) <body = inner (int64 j, bool on, a) => (bool more, b) {
               more = Identity(on) row = Gather(a, first) t = Tanh(row)
               b = Concat<axis = 0>(t, a) }>""",
        )
        + "}",
        COUNTED + NEVER,
    ),
    "loop_appends_to_a_sequence": (
        "(float[n, 3] x, int64 trips) => (float[] stacked, float[] rows, float[] columns) { "
        "s = SequenceEmpty()"
        + loop(
            "all",
            'trips, "", s',
            "a",
            "b",
            "f = Cast<to = 1>(i) item = Mul(x, f) b = SequenceInsert(a, item)",
        )
        + """stacked = ConcatFromSequence<axis = 1, new_axis = 1>(all)
        rows = ConcatFromSequence<axis = 0>(all)
        columns = ConcatFromSequence<axis = -1>(all) }""",
        COUNTED,
    ),
    "loop_edits_a_ragged_sequence": (
        f"(float[n, 3] x, int64 trips) => (float[] y) {{ {constant('last', -1)} "
        f"{constant('first', 0)} s = SequenceConstruct(x, x)"
        + loop(
            "all",
            'trips, "", s',
            "a",
            "b",
            """tail = SequenceAt(a, last) longer = Concat<axis = 0>(tail, x)
            c = SequenceInsert(a, longer)
               d = SequenceInsert(c, tail, i) b = SequenceErase(d, first)""",
        )
        + "y = ConcatFromSequence<axis = 0>(all) }",
        COUNTED + NEVER,
    ),
    "loop_collects_scalars": (
        f"(float[n, 3] x, int64 trips) => (int64[] y, int64[] z) {{ {constant('last', -1)}"
        + "s = SequenceEmpty<dtype = 7>()"
        + loop("all", 'trips, "", s', "a", "b", "square = Mul(i, i) b = SequenceInsert(a, square)")
        + "y = ConcatFromSequence<axis = 0, new_axis = 1>(all) z = SequenceAt(all, last) }",
        COUNTED,
    ),
    "loop_carries_float16": (
        "(float[n, 3] x, int64 trips) => (float[] y) { r = Round(x) h = Cast<to = 10>(r) "
        "d = Add(h, h)"
        + loop("z", 'trips, "", d', "a", "b", "b = Add(a, d)")
        + "e = Add(z, h) y = Cast<to = 1>(e) }",
        COUNTED,
    ),
    "loop_reads_a_split": (
        "(float[n, 3] x) => (float[] y) { parts = SplitToSequence<keepdims = 0>(x) "
        "length = SequenceLength(parts)"
        + loop(
            "last, y",
            'length, "", length',
            "a",
            "b, float[] item",
            "b = Identity(a) part = SequenceAt(parts, i) item = Exp(part)",
        )
        + "}",
        ROWS,
    ),
    "loop_fills_an_optional": (
        "(float[n, 3] x, int64 trips) => (float[] y) { none = Optional<type = float[n, 3]>()"
        + loop(
            "o",
            'trips, "", none',
            "a",
            "b",
            "has = OptionalHasElement(a)"
            + branch(
                "v",
                "has",
                "(p) { old = OptionalGetElement(a) p = Add(old, x) }",
                "(q) { q = Neg(x) }",
            )
            + "b = Optional(v)",
        )
        + "y = OptionalGetElement(o) }",
        COUNTED,
    ),
    "sequence_of_mixed_ranks": (
        """(float[n, 3] x, int64 at) => (float[] y) {
        total = ReduceSum<keepdims = 0>(x) s = SequenceConstruct(x, total)
        item = SequenceAt(s, at) y = Neg(item) }""",
        [(floats(2, 3), np.int64(at)) for at in (0, 1, -1, -2)],
    ),
    "split_to_sequence": (
        f"""(float[n, 3] x, int64[2] sizes) => (float[] a,
        float[] b) {{ {constant("two", 2)} {constant("last", -1)}
        chunks = SplitToSequence(x, two) a = SequenceAt(chunks, last)
        parts = SplitToSequence<axis = 1>(x, sizes) b = SequenceAt(parts, last) }}""",
        [(floats(5, 3), ints(1, 2)), (floats(4, 3), ints(2, 1))],
    ),
    "gathers_tuples_of_any_length": (
        "(float[n, 3] x, int64[m, k] at) => (float[] y) { y = GatherND(x, at) }",
        [(floats(4, 3), np.int64(at)) for at in ([[3, 1], [0, -1]], [[2]], [[1, 2]])],
    ),
    "scatters_tuples_of_a_dynamic_length": (
        "(float[n, 3] x, int64[m, k] at, float[m] new) => (float[] y) "
        "{ y = ScatterND(x, at, new) }",
        [(floats(4, 3), np.int64(at), floats(len(at))) for at in ([[3, 1], [0, -1]], [[1, 2]])],
    ),
    "unbind": (
        f"""(float[n, 3] x) => (float[] a, float[] b) {{ {constant("one", 1)}
        {constant("ones", [1, 1, 1])} rows = SplitToSequence<keepdims = 0>(x, one)
        a = ConcatFromSequence<axis = 1, new_axis = 1>(rows)
        columns = SplitToSequence<axis = 1, keepdims = 0>(x, ones)
        b = SequenceAt(columns, one) }}""",
        [(floats(n, 3),) for n in (4, 1)],
    ),
    "sequence_map": (
        """(float[n, 3] x) => (float[] y) { s = SplitToSequence<axis = 1>(x)
        mapped = SequenceMap(s, x) <body = body (float[] item,
        float[] whole) => (float[] out) { out = Mul(item, whole) }>
        y = ConcatFromSequence<axis = 0>(mapped) }""",
        ROWS,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_matches_onnx_runtime(name, weftnn, tmp_path):
    text, runs = CASES[name]
    write_case(tmp_path, parse(f"main {text}"), runs)
    check_both_paths(weftnn, tmp_path)


def test_a_short_loop_over_shapes_is_resolved_at_load(weftnn, tmp_path):
    body = "size = Gather(shape, i) one = Unsqueeze(size, zero) b = SequenceInsert(a, one, first)"
    model = parse(
        f"""main (float[n, 3] x) => (float[] y, int64[] sizes) {{ {constant("zero", [0])}
        {constant("first", 0)} {constant("two", 2)} shape = Shape(x) s = SequenceEmpty<dtype = 7>()
        {loop("all, sizes", 'two, "", s', "a", "b, size", body)}
        flipped = ConcatFromSequence<axis = 0>(all) y = Reshape(x, flipped) }}"""
    )
    write_case(tmp_path, model, ROWS)
    check_both_paths(weftnn, tmp_path)
    assert "y: float32 [3, n]" in weftnn("inspect", tmp_path / "model.onnx").stdout


def test_scan_of_opset_8_has_batches_and_lengths(weftnn, tmp_path):
    model = parse(
        """main (int64[3] lengths, float[3, 2] start, float[3, 4, 2] x) => (float[] end,
        float[] all) {
        end, all = Scan(lengths, start, x) <num_scan_inputs = 1, directions = [1],
          body = body (float[2] a, float[2] item) => (float[2] b, float[2] out) {
          b = Add(a, item) out = Neg(b) }> }""",
        opset=8,
    )
    write_case(
        tmp_path,
        model,
        [(ints(*lengths), floats(3, 2), floats(3, 4, 2)) for lengths in ([4, 4, 4], [1, 4, 2])],
    )
    check_both_paths(weftnn, tmp_path)


def test_no_iterations_give_empty_scans_of_the_right_shape(weftnn, tmp_path):
    save_model(
        tmp_path,
        parse(
            """main (float[m] start, float[n, m] x) => (float[] end, float[] all) {
        end, all = Scan(start, x) <num_scan_inputs = 1, body = body (a, item) => (b, out) {
        b = Add(a, item) out = Neg(a) }> }"""
        ),
    )
    start = floats(3)
    write_data_set(tmp_path, [start, floats(0, 3)], [start, floats(0, 3)])
    check_both_paths(weftnn, tmp_path)


def test_a_faulty_branch_fails_only_when_taken(weftnn, tmp_path):
    save_model(
        tmp_path,
        parse(
            "main (float[2, 3] x, bool c) => (float[] y) {"
            + branch("y", "c", "(a) { a = Neg(x) }", "(b) { b = MatMul(x, x) }")
            + "}"
        ),
    )
    x = floats(2, 3)
    write_data_set(tmp_path, [x, True], [-x])
    check_both_paths(weftnn, tmp_path)
    write_data_set(tmp_path, [x, False], [x])
    assert "MatMul node 'b'" in weftnn("check", tmp_path, status=1).stdout


def nested_loops(depth):
    """Each level is imported twice, as it changes a shape."""
    body = "b0 = Concat<axis = 0>(a0, a0)"
    for k in range(depth):
        body = f"""b{k + 1} = Loop(trips, "", x) <body = g (i{k}, c{k}, a{k}) => (c{k},
        b{k}) {{ {body} }}>"""
    return f"(float[2, 3] x, int64 trips) => (float[] b{depth}) {{ {body} }}"


def shift_register(length):
    """Each import of the body finds one more carried value whose shape changes."""
    names = [f"a{k}" for k in range(length)]
    return f"""(float[2, 3] x, int64 trips) => (float[] y) {{ tall = Concat<axis = 0>(x, x)
        y = Loop(trips, "", tall{", x" * (length - 1)}) <body = g (i, c, {", ".join(names)})
        => (c, a0, {", ".join(names[:-1])}) {{}}> }}"""


REFUSALS = {
    "both_branches_faulty": (
        "(float[2, 3] x, int64 k) => (float[] y) { c = Cast<to = 9>(k)"
        + branch("y", "c", "(a) { a = MatMul(x, x) }", "(b) { b = MatMul(x, x) }")
        + "}",
        "If node 'y': MatMul node 'b'",
    ),
    "carried_type_changes": (
        "(float[2, 3] x, int64 trips) => (float[] y) {"
        + loop("y", 'trips, "", x', "a", "b", "b = Cast<to = 7>(a)")
        + "}",
        "found a tensor of int64, expected a tensor of float32",
    ),
    "scan_output_changes_shape": (
        "(float[2, 3] x, int64 trips) => (float[] z) {"
        + loop("y, z", 'trips, "", x', "a", "b, c", "b = Concat<axis = 0>(a, x) c = Neg(b)")
        + "}",
        "iteration 1: a scan output has shape [6, 3], expected [4, 3]",
    ),
    "position_past_the_end": (
        "(float[2, 3] x, int64 at) => (float[] y) { s = SequenceConstruct(x, x) "
        "y = SequenceAt(s, at) }",
        "the index 2 is out of range for an axis of size 2",
    ),
    "optional_is_empty": (
        "(float[2, 3] x, int64 k) => (float[] y) { o = Optional<type = float[2]>() "
        "y = OptionalGetElement(o) }",
        "the number of values in the optional is 0",
    ),
    "declared_type_is_wrong": (
        "(float[2, 3] x, int64 axis) => (int32[] y) { one = Sign(axis) y = CumSum(x, one) }",
        "output 'y': found a tensor of float32, expected a tensor of int32",
    ),
    "branch_has_an_input": (
        "(float[2, 3] x, int64 k) => (float[] y) <bool c = {1}, float one = {1}> {"
        + branch("a", "c", "(one) {}", "(one) {}").replace("yes () => (one)", "yes (q) => (q)")
        + "y = Range(one, a, a) }",
        "If node 'a': graph 'yes' has 1 inputs, expected 0",
    ),
    "carried_shapes_settle_too_slowly": (
        shift_register(800),
        "nested graphs expand past the limit",
    ),
    "nesting_explodes": (nested_loops(24), "nested graphs expand past the limit"),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_refusal_names_the_cause(name, weftnn, tmp_path):
    text, message = REFUSALS[name]
    save_model(tmp_path, parse(f"main {text}"))
    write_data_set(tmp_path, [floats(2, 3), np.int64(2)], [floats(1)])
    assert message in weftnn("check", tmp_path, status=1).stdout
