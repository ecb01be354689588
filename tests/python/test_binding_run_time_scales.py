"""A Resize whose scales or roi are data: its results, what it leaves compiled, and its forms."""

import re

import numpy as np
import pytest
import weftnn as engine
from onnx import numpy_helper
from runtime_oracle import open_session, parse, save_model

MIB = 1 << 20
RANDOM = np.random.default_rng(16)
# 1.02 and 1.04 keep these sizes, and 1.52 gives those of 1.5, yet each moves the coordinates.
FACTORS = [2, 0.7, 1.3, 1, 1.5, 1.52, 0.5, 3, 0.33333334, 2.25, 0.9, 1.75, 2]
SCALES = [(s, s) for s in FACTORS] + [(1.02, 2), (1.04, 2), (0.6, 1.8), (2.5, 0.4)]
IMAGE = "float[n, 4, h, w] x"


def floats(*shape):
    return RANDOM.uniform(-1, 1, shape).astype(np.float32)


def build(folder, text, opset=19, **weights):
    model = parse(f"main {text}", opset)
    model.graph.initializer.extend(numpy_helper.from_array(w, name) for name, w in weights.items())
    return save_model(folder, model)


def feeds(leading=(1, 1), channels=4):
    for turn, pair in enumerate(SCALES):
        x = floats(1 + turn // 9, channels, 10, 9)
        yield {"x": x, "s": np.array([*leading, *pair], np.float32)}


def compare(path, runs, judge=None, atol=1e-4):
    """One execution takes all the runs in turn, so that a stale table would show."""
    session = open_session(judge or path)
    models = [engine.load(path, reference=reference) for reference in (False, True)]
    for feed in runs:
        [expected] = session.run(None, feed)
        for model in models:
            found = model.run(feed)["y"]
            assert found.shape == expected.shape
            np.testing.assert_allclose(found, expected, atol=atol)


def steps(weftnn, path):
    """Each step's place, which is "cpu" or "reference", and its kernel."""
    listing = weftnn("inspect", path, "--device", "cpu").stdout.partition("\nSteps\n")[2]
    return re.findall(r"^ +\d+ +(\S+) +(\S+)", listing, re.MULTILINE)


MODES = [
    'mode = "nearest"',
    'mode = "nearest", coordinate_transformation_mode = "asymmetric", nearest_mode = "floor"',
    'mode = "linear"',
    'mode = "linear", coordinate_transformation_mode = "half_pixel_symmetric"',
    'mode = "linear", coordinate_transformation_mode = "align_corners"',
    'mode = "cubic", exclude_outside = 1',
]


@pytest.mark.parametrize("mode", MODES)
def test_many_scales_match_onnx_runtime(tmp_path, mode):
    text = f"({IMAGE}, float[4] s) => (float[] y) {{ y = Resize<{mode}>(x, , s) }}"
    compare(build(tmp_path, text), feeds())


@pytest.mark.parametrize("mode", [*MODES, 'mode = "cubic", antialias = 1'])
def test_scales_as_data_give_the_bits_of_stored_ones(tmp_path, mode):
    body = f"=> (float[] y) {{ y = Resize<{mode}>(x, , s) }}"
    model = engine.load(build(tmp_path / "data", f"({IMAGE}, float[k] s) {body}"))
    for feed in [*feeds(), *feeds(leading=(2, 0.8))]:
        stored = engine.load(build(tmp_path / "stored", f"({IMAGE}) {body}", s=feed["s"]))
        np.testing.assert_array_equal(model.run(feed)["y"], stored.run({"x": feed["x"]})["y"])


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_old_resize(tmp_path, mode):
    text = f'({IMAGE}, float[4] s) => (float[] y) {{ y = Resize<mode = "{mode}">(x, s) }}'
    compare(build(tmp_path, text, opset=10), feeds())


@pytest.mark.parametrize("to", [2, 10], ids=["uint8", "float16"])
def test_other_types(tmp_path, to):
    text = f"""({IMAGE}, float[4] s) => (float[] y) <float many = {{100}}> {{ a = Abs(x)
        b = Mul(a, many) c = Round(b) d = Cast<to = {to}>(c) r = Resize(d, , s)
        y = Cast<to = 1>(r) }}"""
    compare(build(tmp_path, text), feeds())


def test_scales_for_some_axes(tmp_path):
    text = f"""({IMAGE}, float[2] s) => (float[] y) {{
        y = Resize<mode = "linear", axes = [3, 2]>(x, , s) }}"""
    compare(build(tmp_path, text), feeds(leading=()))


CROP = 'mode = "linear", coordinate_transformation_mode = "tf_crop_and_resize"'
CROPPED = f"""({IMAGE}, float[8] roi) => (float[] y) <int64[4] sizes = {{1, 4, 5, 7}}> {{
    a = Conv(x, k) y = Resize<{CROP}, extrapolation_value = 3.0>(a, roi, , sizes) }}"""


def regions():
    for _ in range(12):
        starts, ends = RANDOM.uniform(-0.2, 0.4, 2), RANDOM.uniform(0.6, 1.2, 2)
        yield {"x": floats(1, 4, 10, 9), "roi": np.array([0, 0, *starts, 1, 1, *ends], np.float32)}


def test_a_region_from_data(weftnn, tmp_path):
    path = build(tmp_path, CROPPED, k=floats(4, 4, 1, 1))
    compare(path, regions())
    assert ("cpu", "resize") in steps(weftnn, path)


def test_a_region_for_some_axes(tmp_path):
    text = f"""({IMAGE}, float[4] roi) => (float[] y) <int64[2] sizes = {{5, 7}}> {{
        y = Resize<{CROP}, axes = [2, 3]>(x, roi, , sizes) }}"""
    runs = (feed | {"roi": feed["roi"][[2, 3, 6, 7]]} for feed in regions())
    compare(build(tmp_path, text), runs)


@pytest.mark.parametrize("reference", [False, True])
def test_bad_data_fails_the_run_and_no_later_one(tmp_path, reference):
    text = f"({IMAGE}, float[k] s, float[8] roi) => (float[] y) {{ y = Resize<{CROP}>(x, roi, s) }}"
    model = engine.load(build(tmp_path, text), reference=reference)
    good = next(regions()) | {"s": np.array([1, 1, 2, 2], np.float32)}
    faults = [({"s": [1, 1, 2, bad]}, "scales that are not") for bad in (0, -1, np.nan, np.inf)]
    faults += [({"s": [1, 2, 2]}, "is 3.*expected 4"), ({"roi": [np.nan] * 8}, "region holds")]
    for fault, message in faults:
        with pytest.raises(TypeError, match=message):
            model.run(good | {name: np.array(v, np.float32) for name, v in fault.items()})
        assert model.run(good)["y"].shape == (1, 4, 20, 18)


FOLLOWERS = {
    "conv": "y = Conv<pads = [1, 1, 1, 1]>(r, k)",
    "pointwise": "y = Conv(r, p)",
    "depthwise": "y = Conv<group = 32, pads = [1, 1, 1, 1]>(r, d)",
    "transposed": "y = ConvTranspose<strides = [2, 2]>(r, k)",
    "normalized": "a = InstanceNormalization(r, v, v) b = Relu(a) y = Conv(b, p)",
    "joined": "a = Relu(r) b = Concat<axis = 1>(r, a) y = Conv(b, wide)",
    "pooled": "a = MaxPool<kernel_shape = [2, 2]>(r) b = GlobalAveragePool(a) y = Conv(b, p)",
}
WEIGHTS = {
    "k": floats(32, 32, 3, 3) / 8,
    "p": floats(32, 32, 1, 1) / 4,
    "d": floats(32, 1, 3, 3),
    "wide": floats(32, 64, 1, 1) / 4,
    "v": floats(32),
}
PRODUCTS = ("conv", "winograd", "depthwise", "matmul")


def network(folder, follower, scales=", float[4] s", **stored):
    text = f"""(float[n, 32, h, w] x{scales}) => (float[] y) {{
        c = Conv(x, p) r = Resize<mode = "linear">(c, , s) {FOLLOWERS[follower]} }}"""
    return build(folder, text, **WEIGHTS, **stored)


@pytest.mark.parametrize("follower", FOLLOWERS)
def test_what_follows_keeps_its_kernels(weftnn, tmp_path, follower):
    path = network(tmp_path / "data", follower)
    compare(path, feeds(channels=32))
    stored = network(tmp_path / "stored", follower, "", s=np.array([1, 1, 2, 2], np.float32))
    found, expected = steps(weftnn, path), steps(weftnn, stored)
    assert all(place == "cpu" and kernel != "deferred" for place, kernel in found)
    assert [s for s in found if s[1].startswith(PRODUCTS)] == [
        s for s in expected if s[1].startswith(PRODUCTS)
    ]


def test_scales_that_change_the_channels_fail_at_a_convolution(tmp_path):
    model = engine.load(network(tmp_path, "conv"))
    with pytest.raises(TypeError, match=r"channels is 64.*expected 32"):
        model.run({"x": floats(1, 32, 5, 5), "s": np.array([1, 2, 1, 1], np.float32)})


def test_stored_ones_keep_their_sizes(tmp_path):
    text = f"""({IMAGE}, float[2] s) => (float[] y) <float[2] ones = {{1, 1}}> {{
        all = Concat<axis = 0>(ones, s) y = Resize<mode = "linear">(x, , all) }}"""
    path = build(tmp_path, text)
    compare(path, feeds(leading=()))
    assert tuple(engine.load(path).outputs[0].shape[:2]) == ("n", 4)


def test_memory_stays_at_one_matrix_for_any_number_of_scales(tmp_path):
    text = """(float[8, 2048] x, float[2] s) => (float[] y) {
        r = Resize<mode = "linear">(x, , s) y = MatMul(r, w) }"""
    path = build(tmp_path, text, w=floats(2048, 2048) / 32)
    x, before = floats(8, 2048), engine.memory_in_use()
    model, session, held = engine.load(path, threads=1), open_session(path), []
    # ONNX Runtime only copies when no size changes, so no scale here lies just above 1.
    for scale in [*np.linspace(2, 1.2, 14), *np.linspace(1, 0.5, 10)]:
        feed = {"x": x, "s": np.array([scale, 1], np.float32)}
        np.testing.assert_allclose(model.run(feed)["y"], session.run(None, feed)[0], atol=1e-4)
        held.append(engine.memory_in_use() - before)
    assert 16 * MIB < held[0] < 17.5 * MIB
    assert max(held) == held[0]


@pytest.mark.parametrize("flags", [(), ("--optimize",)])
@pytest.mark.parametrize("data", ["scales", "roi"])
def test_converts_to_onnx_and_webnn(weftnn, tmp_path, data, flags):
    if data == "scales":
        source, runs = network(tmp_path, "pooled"), list(feeds(channels=32))
    else:
        source, runs = build(tmp_path, CROPPED, k=floats(4, 4, 1, 1)), list(regions())
    for old, new in ("model.onnx", "a.onnx"), ("a.onnx", "b.webnn"), ("b.webnn", "c.onnx"):
        weftnn("convert", old, new, *flags, cwd=tmp_path)
        compare(tmp_path / new, runs, judge=source)
    compare(source, runs, judge=tmp_path / "c.onnx")
    assert "the operator Resize" in weftnn("convert", source, "d.webnn", cwd=tmp_path).stderr
