"""A large constant that steps read as it is stored is held once, whichever plans use it."""

import numpy as np
import onnx
import pytest
import weftnn as engine
from onnx import numpy_helper
from runtime_oracle import parse

TABLE = np.random.default_rng(3).uniform(-1, 1, (1024, 1024)).astype(np.float32)
READERS = {
    "gather": ("Gather(table, ids)", lambda feed: TABLE[feed["ids"]]),
    "add": ("Add(table, x)", lambda feed: TABLE + feed["x"]),
}
SUM = "ReduceSum<keepdims = 0>"
PLANS = {
    "branches": f"""y = If(flag) <then_branch = yes () => (a) {{ t = READ a = {SUM}(t) }},
        else_branch = no () => (b) {{ e = READ b = {SUM}(e) }}>""",
    # Each value of `axes` compiles another variant of what follows the Unsqueeze.
    "variants": f"""early = READ first = {SUM}(early) u = Unsqueeze(first, axes) late = READ
        second = {SUM}(late) y = Mean(u, second)""",
}


def save(folder, plans, reader, offset):
    """The table lies at `offset` in a file of its own, or in the model's if that is None."""
    model = parse(
        f"""main (bool flag, int64[k] axes, int64[3] ids, float[1, 1024] x) => (float[] y)
        {{ {PLANS[plans].replace("READ", READERS[reader][0])} }}"""
    )
    table = numpy_helper.from_array(TABLE, "table")
    if offset is not None:
        (folder / "table.bin").write_bytes(bytes(offset) + TABLE.tobytes())
        onnx.external_data_helper.set_external_data(table, "table.bin", offset, TABLE.nbytes)
        table.ClearField("raw_data")
    model.graph.initializer.append(table)
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return folder / "model.onnx"


def held_after_all_plans(source, reader, **options):
    """The bytes that a model keeps, without those of its executions."""
    before = engine.memory_in_use()
    model = engine.load(source, threads=1, **options)
    for turn, axes in enumerate([[0], [-1], [0, 1], [1, 0], [0, -1], [0, 1, 2]]):
        feed = {"flag": np.array(turn < 3), "axes": np.array(axes), "ids": np.array([5, 0, 9])}
        feed["x"] = np.full((1, 1024), turn / 1024, np.float32)
        found = model.tie({}).run(feed)["y"]
        np.testing.assert_allclose(found, READERS[reader][1](feed).sum(dtype="f8"), atol=0.1)
    return engine.memory_in_use() - before


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("plans", PLANS)
@pytest.mark.parametrize("offset", [0, 1])
@pytest.mark.parametrize("copy_weights", [False, True])
def test_from_a_file(tmp_path, plans, reader, offset, copy_weights):
    path = save(tmp_path, plans, reader, offset)
    copies = copy_weights or (offset == 1 and reader != "gather")
    held = held_after_all_plans(path, reader, copy_weights=copy_weights)
    assert held / TABLE.nbytes == pytest.approx(int(copies), abs=0.2)


@pytest.mark.parametrize("plans", PLANS)
def test_from_memory_beside_other_data(tmp_path, plans):
    model = onnx.load(save(tmp_path, plans, "gather", None))
    model.graph.initializer.append(numpy_helper.from_array(np.tile(TABLE, 2), "unused"))
    whole = model.SerializeToString()
    most = len(whole) if plans == "variants" else TABLE.nbytes
    assert held_after_all_plans(whole, "gather") < most + 0.2 * TABLE.nbytes
