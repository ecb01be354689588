"""The option for plain sums, in the command and in Python."""

import numpy as np
import pytest
import weftnn as engine
from operator_cases import one_node


@pytest.fixture(params=[(3, 3), (1, 7)], ids=["winograd", "toom"])
def case(request):
    """A model, its feed, and its plain result: a filter that is fed has no faster method."""
    rng = np.random.default_rng(0)
    shapes = (1, 32, 26, 38), (32, 32, *request.param)
    operands = [rng.normal(size=shape).astype(np.float32) for shape in shapes]
    fed, both = one_node("Conv", operands)
    model, feed = one_node("Conv", operands, "fixed")
    return model.SerializeToString(), feed, engine.load(fed.SerializeToString()).run(both)["y0"]


def test_load(case):
    model, feed, plain = case
    assert not np.array_equal(engine.load(model).run(feed)["y0"], plain)
    np.testing.assert_array_equal(engine.load(model, plain_sums=True).run(feed)["y0"], plain)


def test_the_command(case, weftnn, tmp_path):
    model, feed, plain = case
    (tmp_path / "model.onnx").write_bytes(model)
    np.save(tmp_path / "input_0.npy", feed["x0"])
    weftnn("run", "model.onnx", "--inputs", ".", "-o", ".", "--plain-sums", cwd=tmp_path)
    np.testing.assert_array_equal(np.load(tmp_path / "output_0.npy"), plain)


def session_with(model, setting):
    options = engine.SessionOptions()
    options.add_session_config_entry("weftnn.plain_sums", setting)
    return engine.InferenceSession(model, options)


def test_a_session_keeps_its_entry(case):
    model, feed, plain = case
    assert not np.array_equal(session_with(model, "0").run(None, feed)[0], plain)
    session = session_with(model, "1")
    np.testing.assert_array_equal(session.run(None, feed)[0], plain)
    session.set_providers(["CPUExecutionProvider"], [{"use_tf32": "1"}])
    np.testing.assert_array_equal(session.run(None, feed)[0], plain)
    with pytest.raises(engine.InvalidArgument, match="plain_sums is 'yes', expected 0 or 1"):
        session_with(model, "yes")


def test_a_context():
    rng = np.random.default_rng(0)
    x, w = (rng.normal(size=s).astype(np.float32) for s in [(1, 32, 26, 26), (32, 32, 3, 3)])
    model, feed = one_node("Conv", [x, w])
    plain = engine.load(model.SerializeToString()).run(feed)["y0"]
    for plain_sums in (False, True):
        context = engine.create_context(device="cpu", plain_sums=plain_sums)
        builder = engine.MLGraphBuilder(context)
        y = builder.conv2d(builder.input("x", "float32", x.shape), builder.constant(w))
        found = builder.build({"y": y}).run({"x": x})["y"]
        assert np.array_equal(found, plain) == plain_sums
