"""Loops that share memory between iterations, or do work ahead of them, against ONNX Runtime."""

import json

import numpy as np
import pytest
from onnx import numpy_helper
from runtime_oracle import check_both_paths, parse, save_model, write_case, write_data_set
from test_control_flow import branch, floats, loop

AXES = """<int64[1] first = {0}, int64[1] second = {1}, int64[1] end = {-1}, int64[2] both = {0, 1},
    int64 zero = {0}, int64 one = {1}, int64 two = {2}, int64 last = {-1}>"""
STARTS = "minus = Neg(x) h = Gather(x, first) yes = Less(last, trips)"
PORTS = "(float[n, 4] x, float[4, 4] w, int64 trips)"
RUNS = [
    (floats(n, 4), floats(4, 4), np.int64(trips))
    for n, trips in ((5, 5), (5, 1), (150, 131), (3, 2), (40, 17), (5, 5))
]
# `at` and `rows` are the operands that write a row, which is made from row i of x.
ROW = """at = Unsqueeze(i, both) row = Gather(x, i) wave = Sin(row) rows = Unsqueeze(wave, first)"""
IS_EVEN = "rest = Mod(i, two) odd = Cast<to = 9>(rest) even = Not(odd)"
TABLE = "float[n, 4] a"


def one(body, results="float[n, 4] b", outputs="y", carried=TABLE, starts="x", after=""):
    """The model gives `y` and `z`; the second is the first again unless it is made."""
    nodes = loop(outputs, f'trips, "", {starts}', carried, results, body) + after
    if "z" not in outputs and "z =" not in after:
        nodes += " z = Identity(y)"
    return f"{PORTS} => (float[] y, float[] z) {AXES} {{ {STARTS} {nodes} }}"


def two(body, starts="x, x"):
    return one(body, "float[n, 4] b, float[n, 4] d", "y, z", f"{TABLE}, float[n, 4] c", starts)


def scanned(body):
    return one(body, "float[n, 4] b, float[] s", "y, z")


def listed(body, start="SequenceConstruct(x)"):
    nodes = loop("all", 'trips, "", start', "seq(float[?, 4]) a", "seq(float[?, 4]) b", body)
    return f"""{PORTS} => (float[] y, float[] z) {AXES} {{ start = {start} {nodes}
        y = ConcatFromSequence<axis = 0>(all) z = SequenceAt(all, trips) }}"""


def inner(result, start, body, trips="two"):
    """A loop that carries `e` to `f`."""
    return f""" {result} = Loop({trips}, "", {start})
        <body = inner (int64 j, bool on, float[?, 4] e) => (bool more, float[?, 4] f)
        {{ more = Identity(on) {body} }}>"""


def cell(product):
    body = f"{product} back = MatMul(a, w) sum = Add(p, back) b = Tanh(sum) s = Identity(b)"
    return one(body, "float[1, 4] b, float[1, 4] s", "y, z", "float[1, 4] a", "h")


MAP = """products, shapes = SequenceMap(all, w, all) <body = each (float[?, 4] item, float[4, 4] m,
    float[?, 4] same) => (float[?, 4] product, float[2] size) { t = MatMul(item, m)
    product = Add(t, same) count = Shape(item) size = Cast<to = 1>(count) }>"""
ADD_ROW = 'f = ScatterND<reduction = "add">(e, at, rows)'
GROWING = {"results": "float[?, 4] b", "carried": "float[?, 4] a"}
CASES = {
    "nothing_changes": one("b = Identity(a)"),
    "rows_written": one(f"{ROW} b = ScatterND(a, at, rows)"),
    "written_twice": one(
        f"""{ROW} t = ScatterND(a, at, rows) top = Mul(at, first)
        b = ScatterND<reduction = "add">(t, top, rows)"""
    ),
    "elements_written": one(
        f"{ROW} size = Shape(rows) all = Expand(at, size) b = ScatterElements(a, all, rows)"
    ),
    "read_after_its_update": scanned(f"{ROW} b = ScatterND(a, at, rows) s = Sub(b, a)"),
    "read_before_its_update": scanned(f"{ROW} s = ReduceSum(a) b = ScatterND(a, at, rows)"),
    "old_value_is_scanned": scanned(f"{ROW} b = ScatterND(a, at, rows) s = Identity(a)"),
    "new_value_is_scanned": scanned(f"{ROW} b = ScatterND(a, at, rows) s = Identity(b)"),
    "update_reads_its_target": one(
        "at = Unsqueeze(i, both) top = Slice(a, first, second) b = ScatterND(a, at, top)"
    ),
    "transposed_before_update": one(
        """t = Transpose(a) k = Mod(i, two) at = Unsqueeze(k, both) row = Gather(x, i)
        rows = Unsqueeze(row, first) b = ScatterND(t, at, rows)""",
        "float[4, 4] b",
        carried="float[4, 4] a",
        starts="w",
    ),
    "swapped": two("b = Identity(c) d = Identity(a)", "x, minus"),
    "swapped_and_written": two(f"{ROW} b = ScatterND(c, at, rows) d = Identity(a)"),
    "old_value_is_carried_too": two(f"{ROW} b = ScatterND(a, at, rows) d = Identity(a)"),
    "carried_twice": two(f"{ROW} t = Add(a, c) b = ScatterND(t, at, rows) d = Identity(b)"),
    "one_start_for_two": two(f"{ROW} b = ScatterND(a, at, rows) d = Identity(c)"),
    "replaced_by_an_outer_value": two(f"{ROW} b = Neg(x) d = ScatterND(a, at, rows)"),
    "written_in_a_branch": one(
        f"{ROW} {IS_EVEN}"
        + branch("b", "even", "(p) { p = ScatterND(a, at, rows) }", "(q) { q = Identity(a) }")
    ),
    "written_or_remade_in_a_branch": scanned(
        f"{ROW} {IS_EVEN}"
        + branch(
            "t, s",
            "even",
            "(p, r) { p = ScatterND(a, at, rows) r = Identity(a) }",
            "(q, u) { q = Neg(a) u = Identity(q) }",
        )
        + 'b = ScatterND<reduction = "add">(t, at, rows)'
    ),
    "written_by_an_inner_loop": one(ROW + inner("b", "a", ADD_ROW)),
    "written_around_inner_loops_that_may_not_run": one(
        f"{ROW} {IS_EVEN} t = ScatterND(a, at, rows)"
        + inner("u", "t", ADD_ROW, "rest")
        + inner("v", "u", "f = Sin(e)")
        + 'b = ScatterND<reduction = "add">(v, at, rows)'
    ),
    "partly_given_to_an_inner_loop": one(
        f"""{ROW} {IS_EVEN} t = Concat<axis = 0>(a, rows, rows) tail = Slice(t, second, end)"""
        + inner("b", "tail", "f = Concat<axis = 0>(e, rows)", "rest"),
        **GROWING,
    ),
    "read_inside_an_inner_loop": one(ROW + inner("b", "a", "t = Cos(a) f = Sub(t, e)")),
    "read_after_an_inner_loop": scanned(ROW + inner("b", "a", ADD_ROW) + "s = Sub(b, a)"),
    "appended_by_an_inner_loop": one(
        f"{ROW} {IS_EVEN}" + inner("b", "a", "f = Concat<axis = 0>(e, rows)", "rest"), **GROWING
    ),
    "rows_appended": one(f"{ROW} b = Concat<axis = 0>(a, rows)", **GROWING),
    "rows_prepended": one(f"{ROW} b = Concat<axis = 0>(rows, a)", **GROWING),
    "columns_appended": one(
        "column = ReduceMax(a, end) t = Sin(column) b = Concat<axis = 1>(a, t)",
        "float[n, ?] b",
        carried="float[n, ?] a",
    ),
    "old_rows_are_read_after_appending": one(
        f"""{ROW} b = Concat<axis = 0>(a, rows) all = ReduceSum(b) old = ReduceSum(a)
        s = Add(all, old)""",
        "float[?, 4] b, float[] s",
        "y, z",
        "float[?, 4] a",
    ),
    "last_row_is_replaced_but_read": one(
        f"""{ROW} kept = Slice(a, first, end, first)
        b = Concat<axis = 0>(kept, rows) both_sums = Add(a, b) s = ReduceSum(both_sums)""",
        "float[?, 4] b, float[] s",
        "y, z",
        "float[?, 4] a",
    ),
    "items_appended": listed(f"{ROW} b = SequenceInsert(a, rows)"),
    "items_made_from_earlier_ones": listed(
        "half = Div(i, two) old = SequenceAt(a, half) t = Cos(old) b = SequenceInsert(a, t)"
    ),
    "last_item_is_read": listed("old = SequenceAt(a, last) t = Cos(old) b = SequenceInsert(a, t)"),
    "items_inserted_and_erased": listed(
        f"""{ROW} half = Div(i, two) p = SequenceInsert(a, w, half) q = SequenceInsert(p, rows, i)
        r = SequenceErase(q, half) old = SequenceAt(r, half) t = SequenceErase(r)
        b = SequenceInsert(t, old)"""
    ),
    # Only the run tells that these positions are the last item's, and the place after it.
    "items_inserted_and_erased_at_the_end": listed(
        f"""{ROW} after = Add(i, one) p = SequenceInsert(a, w, after) q = SequenceErase(p, after)
        b = SequenceInsert(q, rows, after)"""
    ),
    "items_appended_in_a_branch": listed(
        f"{ROW} {IS_EVEN}"
        + branch(
            "b",
            "even",
            "(seq(float[?, 4]) p) { t = SequenceInsert(a, rows) p = SequenceInsert(t, w) }",
            "(seq(float[?, 4]) q) { q = Identity(a) }",
        )
    ),
    "items_mapped": listed(f"{ROW} b = SequenceInsert(a, rows)")
    .replace("y = Concat", f"{MAP} y = Concat")
    .replace("(all)", "(products)")
    .replace("(all, trips)", "(shapes, trips)"),
    "items_of_a_split_tensor": cell(
        "parts = SplitToSequence(w) k = Mod(i, two) p = SequenceAt(parts, k)"
    ),
    "invariant_work": cell(
        "t = Transpose(w) u = Tanh(t) v = MatMul(x, u) p = ReduceMean(v, first)"
    ),
    "invariant_size_from_data": cell(
        """up = Relu(x) places = NonZero(up) numbers = Cast<to = 1>(places)
        mean = ReduceMean(numbers) p = Sin(mean)"""
    ),
    # Filters that come with the run are packed once for the loop, and again for the next run.
    "steady_filters": cell(
        """square = Constant<value_ints = [1, 4, 1, 1]>()
        flat = Constant<value_ints = [4, 4, 1, 1]>()
        deep = Constant<value_ints = [4, 1, 2, 2]>() line = Constant<value_ints = [1, 4]>()
        image = Reshape(a, square) f = Reshape(w, flat) g = Reshape(w, deep) c = Conv(image, f)
        up = ConvTranspose<group = 4>(c, g) down = Conv<group = 4>(up, g) p = Reshape(down, line)"""
    ),
    "product_of_a_row": cell("row = Gather(x, i) rows = Unsqueeze(row, first) p = MatMul(rows, w)"),
    "rows_from_the_end": cell(
        """k = Sub(last, i) ks = Unsqueeze(k, first) rows = Gather(x, ks)
        p = Gemm<transB = 1>(rows, w)"""
    ),
    "product_of_a_column": cell(
        """t = Transpose(x) column = Gather<axis = 1>(t, i) m = MatMul(column, w)
        p = Unsqueeze(m, first)"""
    ),
    "counters": one(
        """row = Gather(x, k) k2 = Add(k, one) j2 = Add(two, j) shift = Cast<to = 1>(j)
        t = Mul(row, shift) b = Add(a, t)""",
        "float[n, 4] b, int64 k2, int64 j2",
        "y, ks, js",
        f"{TABLE}, int64 k, int64 j",
        "x, zero, trips",
        "sum = Add(ks, js) z = Cast<to = 1>(sum)",
    ),
    # The rows past the last iteration do not exist, and work that is done ahead must not mind.
    "ends_by_its_condition": cell("row = Gather(x, i) p = MatMul(row, w)")
    .replace("again = Identity(go)", "k = Add(i, one) again = Less(k, trips)")
    .replace('Loop(trips, ""', 'Loop("", yes'),
}


@pytest.mark.parametrize("name", CASES)
def test_matches_onnx_runtime(name, weftnn, tmp_path):
    write_case(tmp_path, parse(f"main {CASES[name]}"), RUNS)
    check_both_paths(weftnn, tmp_path, atol=1e-4)


def test_steady_filters_in_a_step_that_was_joined_to_another(weftnn, tmp_path):
    image = "float[1, 32, 8, 8]"
    body = "p = Conv(a, w) q = Conv<group = 32, pads = [1, 1, 1, 1]>(p, d) b = Sin(q)"
    nodes = loop("y", 'trips, "", x', f"{image} a", f"{image} b", body)
    model = parse(f"main ({image} x, float[32, 1, 3, 3] d, int64 trips) => ({image} y) {{{nodes}}}")
    model.graph.initializer.append(numpy_helper.from_array(floats(32, 32, 1, 1) / 16, "w"))
    runs = [(floats(1, 32, 8, 8), floats(32, 1, 3, 3) / k, np.int64(k)) for k in (3, 2)]
    write_case(tmp_path, model, runs)
    check_both_paths(weftnn, tmp_path, atol=1e-4)


def profile(weftnn, folder, text, trips, *options):
    folder /= str(len(list(folder.iterdir())))
    path = save_model(folder, parse(f"main {text}"))
    write_data_set(folder, (floats(200, 4), floats(4, 4), np.array(trips)), [])
    inputs = ["--inputs", folder / "test_data_set_0", "--runs", 2, "--profile"]
    return weftnn("bench", path, *inputs, *options, status=None)


@pytest.mark.parametrize(
    ("name", "trips", "expected"),
    [("invariant_work", 16, [1, 16]), ("invariant_work", 0, []), ("product_of_a_row", 16, [1, 16])],
)
def test_only_the_recurrent_product_runs_in_each_iteration(name, trips, expected, weftnn, tmp_path):
    text = CASES[name]
    steps = json.loads(profile(weftnn, tmp_path, text, trips, "--json").stdout)["profile"]
    assert sorted(step["runs"] for step in steps if "matmul" in step["kernel"]) == expected


def test_a_fault_counts_only_in_an_iteration_that_runs(weftnn, tmp_path):
    invariant = cell("k = Constant<value_int = 1000>() far = Sub(k, trips) p = Gather(x, far)")
    assert profile(weftnn, tmp_path, invariant, 0).returncode == 0
    assert "iteration 0" in profile(weftnn, tmp_path, invariant, 1).stderr
    message = profile(weftnn, tmp_path, CASES["product_of_a_row"], 300).stderr
    assert "iteration 200" in message
    assert "index 200 is out of range" in message


def test_random_numbers_are_drawn_in_each_iteration(weftnn, tmp_path):
    steps = profile(weftnn, tmp_path, cell("p = RandomUniform<shape = [1, 4]>()"), 9, "--json")
    assert [s["runs"] for s in json.loads(steps.stdout)["profile"] if "random" in s["kernel"]] == [
        9
    ]


def test_a_sequence_of_unknown_length_is_mapped_by_a_loop(weftnn, tmp_path):
    steps = json.loads(profile(weftnn, tmp_path, CASES["items_mapped"], 7, "--json").stdout)
    assert [step["runs"] for step in steps["profile"] if step["kernel"] == "matmul"] == [8]


def test_the_profile_shows_nested_steps(weftnn, tmp_path):
    text = CASES["written_in_a_branch"]
    steps = json.loads(profile(weftnn, tmp_path, text, 9, "--json").stdout)["profile"]
    found = {step["kernel"]: step for step in steps}
    assert [(found[k]["depth"], found[k]["runs"]) for k in ("loop", "if", "scatter")] == [
        (0, 1),
        (1, 9),
        (2, 5),
    ]
    assert found["loop"]["total_ms"] > found["if"]["total_ms"] > found["if"]["ms"]
    assert "cpu            scatter" in profile(weftnn, tmp_path, text, 9).stdout
    plain = json.loads(profile(weftnn, tmp_path, text, 9, "--json", "--reference").stdout)
    assert any(step["reference"] and step["depth"] == 2 for step in plain["profile"])
