"""Tied state in the Python package, against ONNX Runtime with the cache passed by hand."""

import json
import re
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
import weftnn as engine
from decoders import past_of
from grouped_decoder import Llama, grouped_decoder
from model_sources import export
from runtime_oracle import open_session, parse, save_model
from test_gpu_devices import require
from tokenizers import Tokenizer, decoders, models

VOCABULARY = 256

MERGED = """merged
    (float[1, 2, n, 4] x, float[1, 2, past, 4] past_key_values, bool[1] use_cache_branch)
    => (float[1, 2, n, 4] logits, float[1, 2, ?, 4] present) {
  logits, present = If(use_cache_branch) <
    then_branch = cached () => (float[1, 2, n, 4] y, float[1, 2, ?, 4] all) {
      all = Concat<axis = 2>(past_key_values, x)
      keys = Transpose<perm = [0, 1, 3, 2]>(all)
      scores = MatMul(x, keys)
      weights = Softmax(scores)
      y = MatMul(weights, all)
    },
    else_branch = first () => (float[1, 2, n, 4] y, float[1, 2, n, 4] all) {
      all = Neg(x)
      y = Tanh(x)
    }>
}"""

RECURRENT = """recurrent (float[batch, 3] x, float[batch, 3] a, float[batch, 3] b)
    => (float[batch, 3] y, float[batch, 3] next_a, float[batch, 3] next_b) {
  sum = Add(x, b)
  next_a = Tanh(sum)
  next_b = Identity(a)
  y = Mul(next_a, a)
}"""


def small_llama(folder):
    rng = np.random.default_rng(0)
    shapes = {"model.embed_tokens": (VOCABULARY, 64), "lm_head": (VOCABULARY, 64), "model.norm": 64}
    layer = {"input_layernorm": 64, "post_attention_layernorm": 64}
    layer |= {f"self_attn.{x}_proj": (64 if x in "qo" else 32, 64) for x in "qkvo"}
    layer |= {f"mlp.{x}_proj": (64, 64) for x in ("gate", "up", "down")}
    shapes |= {f"model.layers.{k}.{name}": size for k in range(2) for name, size in layer.items()}
    weights = {
        f"{name}.weight": rng.normal(size == 64, 0.2, size).astype(np.float32)
        for name, size in shapes.items()
    }
    return save_model(folder, grouped_decoder(Llama(weights, 2, 4, 2, 16)))


def follow(path, feeds, **options):
    """Gives the bytes that each run copied."""
    model, session = engine.load(path, **options), open_session(path)
    pairs = {x.name: past_of(x.name) for x in model.outputs[1:]}
    state, names, kept, copied = model.tie(pairs), {x.name for x in model.inputs}, None, []
    for given in feeds:
        feed = {name: x for name, x in given.items() if name in names}
        found = state.run(feed)
        copied.append(state.bytes_copied)
        kept = kept or {name: state.read(name)[:, :, :0] for name in pairs.values()}
        logits, *presents = session.run(None, feed | kept)
        kept = dict(zip(pairs.values(), presents, strict=True))
        assert list(found) == ["logits"]
        np.testing.assert_allclose(found["logits"], logits, atol=2e-4)
        for name, expected in kept.items():
            np.testing.assert_allclose(state.read(name), expected, atol=2e-4)
    return copied


def token_feeds(counts, batch=1, padding=0):
    rng, total = np.random.default_rng(1), 0
    for count in counts:
        total += count
        mask = np.ones((batch, total), np.int64)
        mask[-1, counts[0] - padding : counts[0]] = 0
        yield {
            "input_ids": rng.integers(0, 128, (batch, count)),
            "attention_mask": mask,
            "position_ids": np.arange(total - count, total)[None].repeat(batch, 0),
        }


def test_group_query_attention_grows_in_place(tmp_path):
    copied = follow(small_llama(tmp_path), token_feeds([5, 1, 1, 7, *[1] * 80]))
    assert np.flatnonzero(copied).tolist() == [59], "it outgrows its first 69 rows once"


def test_a_padded_batch_copies_only_its_ragged_end(tmp_path):
    model = engine.load(small_llama(tmp_path))
    pairs = {x.name: past_of(x.name) for x in model.outputs[1:]}
    state, kept = model.tie(pairs), dict.fromkeys(pairs.values(), np.zeros((2, 2, 0, 16), "f"))
    for feed in token_feeds([6, 1, 1, 1], batch=2, padding=2):
        del feed["position_ids"]
        expected = model.run(feed | kept)
        kept = {name: expected[output] for output, name in pairs.items()}
        np.testing.assert_array_equal(state.run(feed)["logits"], expected["logits"])
    assert state.bytes_copied == sum(x[:, :, :2].nbytes for x in kept.values())


def test_binding_is_timed_only_on_request(tmp_path):
    model = engine.load(small_llama(tmp_path))
    state = model.tie({x.name: past_of(x.name) for x in model.outputs[1:]})
    for feed, enabled in zip(token_feeds([3, 1, 1]), (False, True, False), strict=True):
        del feed["position_ids"]
        state.set_profiling(enabled)
        state.run(feed)
        assert (state.binding_seconds > 0) == enabled


def merged_feeds():
    rng = np.random.default_rng(2)
    for run, count in enumerate([3, 1, 1, 2, 1, 2, 1, 1]):
        x = rng.standard_normal((1, 2, count, 4), np.float32)
        yield {"x": x, "use_cache_branch": np.array([run not in (0, 5)])}


def test_a_cache_grows_in_place_inside_a_branch(tmp_path):
    copied = follow(save_model(tmp_path, parse(MERGED)), merged_feeds())
    assert copied == [96, 96, 0, 0, 0, 64, 64, 0]


def test_the_reference_evaluator_copies(tmp_path):
    assert all(follow(save_model(tmp_path, parse(MERGED)), merged_feeds(), reference=True))
    assert all(follow(small_llama(tmp_path), token_feeds([3, 1, 1]), reference=True))


@pytest.mark.full
def test_another_device_copies(weftnn, tmp_path):
    require(weftnn, "opencl")
    assert all(follow(save_model(tmp_path, parse(MERGED)), merged_feeds(), device="opencl"))


@pytest.mark.full
def test_both_exporters_give_caches_that_grow_in_place(cache):
    folder = cache / "small_decoders"
    export("bench/models/small_decoders.py", "--keep", folder)
    paths = list(folder.glob("*/model.onnx"))
    assert len(paths) == 4
    for path in paths:
        assert not any(follow(path, token_feeds([5, 1, 1, 3, 1], batch=2)))


def test_recurrent_states_are_separate_and_can_be_set(tmp_path):
    model = engine.load(save_model(tmp_path, parse(RECURRENT)))
    pairs = {"next_a": "a", "next_b": "b"}
    state, other = model.tie(pairs), model.tie(pairs)
    for batch in 2, 5:
        x = np.arange(batch * 3, dtype=np.float32).reshape(batch, 3) / 9
        a = b = np.zeros_like(x)
        for step in range(5):
            if step == 3:
                state.write("b", (b := x * 2).tolist())
            other.run({"x": x[:1]})
            y = state.run({"x": x})["y"]
            a, b = np.tanh(x + b), a
            np.testing.assert_allclose([y, state.read("a"), state.read("b")], [a * b, a, b], 1e-5)
        with pytest.raises(engine.InvalidArgument, match=f"'a' has shape \\[{batch}, 3\\]"):
            state.run({"x": x[:1]})
        np.testing.assert_allclose(state.read("a"), a, 1e-5)
        state.reset()


def test_mistakes_are_named(tmp_path):
    model = engine.load(save_model(tmp_path, parse(MERGED)))
    state = model.tie({"present": "past_key_values"})
    feed = next(merged_feeds())
    for mistake, message in (
        (lambda: model.tie({"next": "x"}), "no output 'next'; it has logits, present"),
        (lambda: model.tie({"logits": "use_cache_branch"}), "type float32, expected bool"),
        (lambda: model.tie({"logits": "x", "present": "x"}), "the input is tied already"),
        (lambda: state.run(feed | {"past_key_values": feed["x"]}), "'past_key_values' is tied"),
        (lambda: state.run({"x": feed["x"]}), "missing: use_cache_branch"),
        (lambda: state.read("x"), "no tied input 'x'"),
        (lambda: state.read("past_key_values"), "no state until a run succeeds"),
        (lambda: state.write("past_key_values", feed["x"][0]), r"has shape \[2, 3, 4\]"),
    ):
        with pytest.raises(engine.Error, match=message):
            mistake()


def test_an_output_that_its_input_cannot_take_fails_the_run():
    text = "g (float[n] x, float[2] kept) => (float[n] y) { top = ReduceMax(kept) y = Add(x, top) }"
    state = engine.load(parse(text).SerializeToString()).tie({"y": "kept"})
    state.run({"x": np.float32([1, 2])})
    with pytest.raises(engine.InvalidArgument, match=r"'y' is tied: .* \[3\], expected \[2\]"):
        state.run({"x": np.float32([1, 2, 3])})
    assert state.read("kept").tolist() == [1, 2]


def test_a_signal_never_repeats_a_run():
    text = "g (float[n] x, float[n] count) => (float[n] next) { next = Add(x, count) }"
    state = engine.load(parse(text).SerializeToString()).tie({"next": "count"})
    ones, done = np.ones(1 << 18, np.float32), threading.Event()

    def interrupt():
        while not done.wait(0.002):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    previous, thread = (
        signal.signal(signal.SIGINT, lambda *_: None),
        threading.Thread(None, interrupt),
    )
    thread.start()
    try:
        for _ in range(200):
            state.run({"x": ones})
    finally:
        done.set()
        thread.join()
        signal.signal(signal.SIGINT, previous)
    assert set(state.read("count")) == {200}


def test_the_benchmark_compares_both_engines(root, tmp_path):
    session = open_session(small_llama(tmp_path / "small"))
    ids = np.arange(132)
    feed = {x.name: np.zeros((1, 2, 0, 16), "f") for x in session.get_inputs()[2:]}
    feed |= {"input_ids": ids[None], "attention_mask": np.ones_like(ids)[None]}
    np.savez(tmp_path / "small/reference.npz", ids=ids, logits=session.run(None, feed)[0][0])
    folders = "--models", tmp_path, "--output", tmp_path
    options = "--threads", "1", "--rounds", "2", "--contexts", "130"
    subprocess.run([sys.executable, root / "bench/generation.py", *folders, *options], check=True)
    errors = re.findall(r"\d\.\d\de-\d\d", (tmp_path / "generation.md").read_text())
    assert len(errors) == 4
    assert max(map(float, errors)) < 1e-5


def run_example(root, environment, *arguments, **options):
    command = [sys.executable, root / "examples/generate_text.py", *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True, **options)


def greedy_text(path, tokenizer, prompt, count):
    """Without any cache."""
    session, ids = open_session(path), tokenizer.encode(prompt).ids
    empty = {x.name: np.zeros((1, 2, 0, 16), "f") for x in session.get_inputs()[2:]}
    for _ in range(count):
        feed = {"input_ids": [ids], "attention_mask": np.ones((1, len(ids)), np.int64)}
        ids.append(int(session.run(["logits"], feed | empty)[0][0, -1].argmax()))
    return tokenizer.decode(ids[-count:])


def test_the_example_keeps_a_conversation(root, binding_environment, tmp_path):
    path = small_llama(tmp_path)
    letters = [chr(0x100 + k) for k in range(VOCABULARY - 128)] + [chr(k) for k in range(128)]
    tokenizer = Tokenizer(models.BPE({letter: k for k, letter in enumerate(letters)}, []))
    tokenizer.decoder = decoders.Fuse()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    template = "{% for m in messages %}<{{ m.role }}>{{ m.content }}{% endfor %}<assistant>"
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"chat_template": template}))
    first, second = "Hello " * 30 + "there", "{{ again }}"
    prompt = f"<user>{first}<assistant>"
    reply = greedy_text(path, tokenizer, prompt, 6)
    later = greedy_text(path, tokenizer, f"{prompt}{reply}<user>{second}<assistant>", 6)
    lines = f"\ufeff{first}\r\n\n{second}"
    result = run_example(root, binding_environment, tmp_path, "--max-tokens", "6", input=lines)
    assert result.stdout == f"{reply}\n{later}\n", result.stderr
    result = run_example(root, binding_environment, tmp_path / "absent", "Hello")
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "tokenizer_config.json" in result.stderr


@pytest.mark.full
def test_the_example_answers_with_smollm(root, binding_environment, decoders_folder):
    questions = "What is the capital of France?", "And of Germany?"
    folder = decoders_folder / "grouped_level4"
    result = run_example(root, binding_environment, folder, *questions, "--threads", "1")
    assert "Paris" in result.stdout, result.stderr
    assert "Berlin" in result.stdout.splitlines()[-1]
