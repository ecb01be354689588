"""The page that draws a model: what is written into it, and using it in Chromium."""

import json
import os
import re
import shutil
import subprocess

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from runtime_oracle import parse
from test_convert import HOSTILE, dense_model, graph_text

FORKED = """g (float[1, 2, 6, 6] x) => (float[1, 2, 6, 6] y,
    float[1, 2, 6, 6] same, float[1, 1, 8, 10] z) <float[1, 2, 1, 1] w = {-1, 3}> {
    hub = Relu (x)
    a = Sin (hub)
    b = Cos (hub)
    c = Mul (hub, hub)
    d = MatMul (a, b)
    e = Mul (c, d)
    y = Sub (e, hub)
    same = Identity (y)
    z = Conv <pads = [0, 1, 2, 3]> (hub, w)
}"""
NESTED = """g (bool c, float[2] x, float[2] u, int64 n) => (float[2] y) {
    y = If <then_branch = t () => (float[2] z) { z = Neg (x) },
            else_branch = e () => (float[2] z) {
                z = Loop <body = b (int64 i, bool go, float[2] s) => (bool on, float[2] next) {
                    on = Identity (go)
                    next = Tanh (s)
                }> (n, , u)
            }> (c)
}"""
REFUSED = """g (bool c, float[2] x) => (float[2] y) <float[2] w = {1, 5}, float[2] a> {
    a = Add (x, w)
    b = com.acme.Warp <strength = 0.5, axes = [1, 2]> (a)
    y = If <then_branch = t () => (float[2] z) { z = com.acme.Warp (b) },
            else_branch = e () => (float[2] z) { z = Abs (b) }> (c)
}"""
# Which axes Squeeze removes is known only in a run.
DEFERRED = """g (float[a, b] x) => (float[n] y) {
    q = Squeeze (x)
    w = Constant <value = float[2] {1, 5}> ()
    y = Mul (q, w)
}"""


def model_in(page):
    return json.loads(
        re.search(r'type="application/json">(.*?)</script>', page.read_text(), re.S)[1]
    )


def refused_model():
    model = parse(REFUSED)
    model.opset_import.add(domain="com.acme", version=1)
    return model


def test_the_page_in_a_browser(weftnn, root, tmp_path):
    dense_model(tmp_path / "names.onnx", HOSTILE)
    for name, text in ("wide", "W" * 200), ("cjk", "入力された画像の特徴量😀" * 9):
        dense_model(tmp_path / f"{name}.onnx", text)
    onnx.save(parse(FORKED), tmp_path / "forked.onnx")
    onnx.save(parse(NESTED), tmp_path / "nested.onnx")
    onnx.save(parse(DEFERRED), tmp_path / "deferred.onnx")
    eight_bits = parse("g (float[2] x) => (float[2] y) { d = Cast <to = 1> (w) y = Add (x, d) }")
    eight_bits.graph.initializer.append(
        helper.make_tensor("w", TensorProto.FLOAT8E4M3FN, [2], [1, 2])
    )
    onnx.save(eight_bits, tmp_path / "eight_bits.onnx")
    refused = refused_model()
    refused.graph.node[1].name = HOSTILE
    onnx.save(refused, tmp_path / "refused.onnx")
    steps = [f"v{k + 1} = add(v{k}, v{k // 50 * 50});" for k in range(1999)]
    large = graph_text(" ".join([*steps, "y = tanh(v1999);"]), "v0: f32[2, 3];")
    (tmp_path / "large.webnn").write_text(large)
    steps = " ".join(f"v{k + 1} = add(v{k}, v0);" for k in range(1000))
    joined = ", ".join(f"v{k + 1}" for k in range(1000))
    unrolled = graph_text(f"{steps} y = concat({joined}, axis=0);", "v0: f32[2];")
    (tmp_path / "unrolled.webnn").write_text(unrolled)
    for model in list(tmp_path.iterdir()):
        weftnn("convert", model, model.with_suffix(".html"))
    timed = {"forked": [], "nested": ["-i", "c=false", "-i", "n=3"], "deferred": ["-i", "1,2"]}
    for name, inputs in timed.items():
        page = f"{name}_timed.html"
        weftnn("bench", f"{name}.onnx", "--runs", 2, "--page", page, *inputs, cwd=tmp_path)
    given = {"BROWSER": shutil.which("chromium"), "PAGES": str(tmp_path), "HOSTILE": HOSTILE}
    subprocess.run(["node", root / "tests/js/check_viewer.mjs"], env=os.environ | given, check=True)


@pytest.mark.parametrize(
    "weight",
    [
        np.random.default_rng(0).normal(3, 2, (1 << 20) + 5).astype("f4"),
        np.float16([1, np.nan, -np.inf, 4, 2]),
        np.float64([-1.7e308, 1.7e308, 1e308]),
        np.int8([-2, 0, 0, 1]),
        np.float32([7, 7]),
    ],
)
def test_the_statistics_of_weights(weftnn, tmp_path, weight):
    kind = helper.np_dtype_to_tensor_dtype(weight.dtype)
    x, y = (helper.make_tensor_value_info(name, kind, weight.shape) for name in "xy")
    nodes = [helper.make_node("Add", ["x", "w"], ["y"])]
    graph = helper.make_graph(nodes, "g", [x], [y], [numpy_helper.from_array(weight, "w")])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]), tmp_path / "m")
    weftnn("convert", "m", "m.html", cwd=tmp_path)
    (shown,) = (value for value in model_in(tmp_path / "m.html")["values"] if "spread" in value)
    finite = weight[np.isfinite(weight)].astype("f8")
    spread = shown["spread"]
    assert (spread["low"], spread["high"]) == (finite.min(), finite.max())
    assert spread["mean"] == pytest.approx(finite.mean(), rel=1e-9)
    assert shown["notFinite"] == weight.size - finite.size == weight.size - sum(spread["bins"])
    if finite.min() < finite.max():
        assert spread["bins"] == np.histogram(finite / 4, 4 if kind == 3 else 32)[0].tolist()


def test_a_refused_model_gets_a_page_and_a_warning(weftnn, tmp_path):
    model = refused_model()
    model.graph.initializer[0].CopyFrom(helper.make_tensor("w", TensorProto.COMPLEX64, [1], [1j]))
    onnx.save(model, tmp_path / "m.onnx")
    warning = weftnn("convert", "m.onnx", "m.html", cwd=tmp_path).stderr
    assert "warning" in warning and "Warp (domain com.acme" in warning
    assert "m.onnx" not in (tmp_path / "m.html").read_text()
    assert model_in(tmp_path / "m.html")["values"][0]["type"] == "a tensor that cannot be read"
    assert "Warp" in weftnn("convert", "m.onnx", "m.webnn", cwd=tmp_path, status=1).stderr
    assert "none" in weftnn("convert", "m.onnx", "none/m.html", cwd=tmp_path, status=1).stderr


def operators_in(page):
    return [node["op"] for graph in model_in(page)["graphs"] for node in graph["nodes"]]


@pytest.mark.parametrize(
    ("text", "operators"),
    [
        (DEFERRED, ["Squeeze", "Mul"]),
        (
            """g (int64 n, float[a, b] x) => (float[a, b] y) {
                y = Loop <body = b (int64 i, bool go, float[a, b] s) => (bool on, float[a, b] t) {
                    on = Identity (go)
                    q = Squeeze (s)
                    t = Add (q, s)
                }> (n, , x)
            }""",
            ["Loop", "Identity", "Squeeze", "Add"],
        ),
        ("g (float[2] x) => (seq(float) y) { y = SequenceConstruct (x) }", ["SequenceConstruct"]),
    ],
)
def test_a_model_with_no_webnn_form_is_drawn_whole(weftnn, tmp_path, text, operators):
    onnx.save(parse(text), tmp_path / "m.onnx")
    weftnn("convert", "m.onnx", "m.html", cwd=tmp_path)
    assert operators_in(tmp_path / "m.html") == operators


def test_bench_writes_its_profile_only_as_a_page(weftnn, tmp_path):
    onnx.save(parse(FORKED), tmp_path / "m.onnx")
    assert ".html" in weftnn("bench", "m.onnx", "--page", "m.onnx", cwd=tmp_path, status=2).stderr
    report = weftnn("bench", "m.onnx", "--runs", 2, "--json", "--page", "m.html", cwd=tmp_path)
    printed = [step["ms"] for step in json.loads(report.stdout)["profile"]]
    drawn = [step["seconds"] * 1e3 for step in model_in(tmp_path / "m.html")["steps"]]
    assert drawn == pytest.approx(printed, rel=1e-5)
