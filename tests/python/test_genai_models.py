"""Tiny random decoders from ONNX Runtime GenAI's builder, against ONNX Runtime."""

import json

import numpy as np
import onnx
import pytest
from in_process import package
from model_sources import export_genai
from runtime_oracle import open_session

pytestmark = pytest.mark.full

NAMES = ["gemma2", "lfm2", "lfm2_moe", "qwen3_5", "qwen3_5_moe"]
PROMPT, TOKENS = 11, 20
WINDOW_ROWS = 10  # The models' window is 8.


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("genai")
    export_genai(path, *NAMES)
    return path


def open_exact_session(path):
    """At the builder's accuracy level, ONNX Runtime rounds even small products' inputs to bytes."""
    model = onnx.load(path)
    for attribute in (a for node in model.graph.node for a in node.attribute):
        if attribute.name == "accuracy_level":
            attribute.i = 0
    return open_session(model.SerializeToString())


def blank_state(port, head_size):
    sizes = {"batch_size": 1, "past_sequence_length": 0, "kv_cache_dim": head_size}
    sizes["past_sliding_length"] = WINDOW_ROWS
    return np.zeros([sizes.get(size, size) for size in port.shape], np.float32)


def step_inputs(session, tokens, length):
    """A model with a vision part takes three positions for each token."""
    ports = {port.name: port for port in session.get_inputs()}
    feed = {"input_ids": np.int64([tokens]), "attention_mask": np.ones((1, length), np.int64)}
    if "position_ids" in ports:
        places = np.arange(length - len(tokens), length)[None]
        is_spatial = len(ports["position_ids"].shape) == 3
        feed["position_ids"] = np.stack([places, places // 2, places % 5]) if is_spatial else places
    return feed


@pytest.mark.parametrize("precision", ["fp32", "int4"])
@pytest.mark.parametrize("name", NAMES)
def test_a_prompt_and_decoded_tokens(weftnn, folder, name, precision):
    path = folder / f"{name}_{precision}" / "model.onnx"
    session, model = open_exact_session(path), package().load(path)
    outputs = [port.name for port in session.get_outputs()]
    pasts = [port for port in session.get_inputs() if port.name.startswith("past")]
    by_ending = {port.name.partition(".")[2]: port.name for port in pasts}
    ties = {x: by_ending[x.partition(".")[2]] for x in outputs if x.startswith("present")}
    assert len(ties) == len(pasts) > 0
    config = json.loads(path.with_name("genai_config.json").read_text())["model"]["decoder"]
    theirs = ours = {port.name: blank_state(port, config["head_size"]) for port in pasts}
    state = model.tie(ties)
    tokens, length = list(range(3, 3 + PROMPT)), 0
    for _ in range(1 + TOKENS):
        length += len(tokens)
        feed = step_inputs(session, tokens, length)
        expected = dict(zip(outputs, session.run(None, feed | theirs), strict=True))
        found = model.run(feed | ours)
        for logits in (found["logits"], state.run(feed)["logits"]):
            np.testing.assert_allclose(logits, expected["logits"], rtol=1e-3, atol=1e-4)
        theirs, ours = ({past: x[now] for now, past in ties.items()} for x in (expected, found))
        tokens = [int(expected["logits"][0, -1].argmax())]
    assert "reference" not in weftnn("inspect", path, "--device", "cpu").stdout
