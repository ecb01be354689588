"""A dimension's name is a hint: inputs that share one may differ in size."""

import copy
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
import weftnn
from model_sources import export
from onnx import numpy_helper
from runtime_oracle import open_session, parse

RNG, MIB = np.random.default_rng(0), 1 << 20

CROSS = """g (int64[batch, length] ids, float[batch, length, {0}] memory) => (float[?, ?, ?] y) {{
  x = Gather(table, ids)
  q = MatMul(x, w)
  k = Transpose<perm = [0, 2, 1]>(memory)
  scores = MatMul(q, k)
  weights = Softmax(scores)
  y = MatMul(weights, memory)
}}"""

MERGED = """g (int64[batch, n] ids, float[batch, frames, {0}] memory,
    float[batch, frames, {0}] cache, bool[1] use_cache_branch)
    => (float[?, ?, ?] y, float[?, ?, ?] present) {{
  y, present = If(use_cache_branch) <
    then_branch = later () => (float[?, ?, ?] y1, float[?, ?, ?] none) {{
      x1 = Gather(table, ids)
      k1 = Transpose<perm = [0, 2, 1]>(cache)
      y1 = MatMul(x1, k1)
      none = Identity(cache)
    }},
    else_branch = first () => (float[?, ?, ?] y2, float[?, ?, ?] keys) {{
      x2 = Gather(table, ids)
      keys = MatMul(memory, w)
      k2 = Transpose<perm = [0, 2, 1]>(keys)
      y2 = MatMul(x2, k2)
    }}>
}}"""


def floats(*shape):
    return np.float32(RNG.normal(size=shape) / np.sqrt(shape[-1]))


def with_weights(text, width):
    model = parse(text.format(width))
    for name in ("table", "w"):
        model.graph.initializer.append(numpy_helper.from_array(floats(width, width), name))
    return model


def cross_feed(width, batches, lengths):
    ids = RNG.integers(0, width, (batches[0], lengths[0]))
    return {"ids": ids, "memory": floats(batches[1], lengths[1], width)}


def check(model, oracle, feed):
    for found, expected in zip(model.run(feed).values(), oracle.run(None, feed), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-5, strict=True)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.onnx"


class Session:
    """It compiles its model from a network."""

    def __init__(self, path):
        self.session = weftnn.InferenceSession(path)

    def run(self, feed):
        return dict(enumerate(self.session.run(None, feed)))


def open_by(route, path):
    if route == "session":
        return Session(path)
    return weftnn.load(path.read_bytes() if route == "bytes" else path)


@pytest.mark.parametrize("route", ["path", "bytes", "session"])
def test_sizes_differ_after_the_file_is_overwritten(path, route):
    onnx.save(with_weights(CROSS, 32), path)
    oracle, model = open_session(path.read_bytes()), open_by(route, path)
    path.write_bytes(b"")
    for sizes in [
        (2, 2, 4, 4),
        (2, 2, 1, 7),
        (2, 2, 3, 3),
        (3, 1, 5, 5),
        (1, 3, 2, 6),
        (1, 1, 9, 2),
    ]:
        check(model, oracle, cross_feed(32, sizes[:2], sizes[2:]))


def test_a_true_mismatch_names_the_inputs():
    source = with_weights(CROSS, 8).SerializeToString()
    model = weftnn.load(source)
    message = r"'memory' has shape \[3, 4, 8\], expected .*, where batch is 2 as in input 'ids'"
    with pytest.raises(Exception, match=message):
        model.run(cross_feed(8, (2, 3), (4, 4)))
    check(model, open_session(source), cross_feed(8, (2, 2), (4, 5)))


@pytest.mark.parametrize("external", [False, True])
@pytest.mark.parametrize("copy_weights", [False, True])
def test_a_variant_shares_the_weights_of_a_deleted_file(path, external, copy_weights):
    source = with_weights(CROSS, 1024)
    oracle = open_session(source.SerializeToString())
    onnx.save(source, path, save_as_external_data=external)
    before = weftnn.memory_in_use()
    model = weftnn.load(path, copy_weights=copy_weights)
    for file in path.parent.iterdir():
        file.unlink()
    check(model, oracle, cross_feed(1024, (2, 2), (3, 3)))
    check(model, oracle, cross_feed(1024, (2, 2), (3, 5)))
    assert weftnn.memory_in_use() - before < (9 if copy_weights else 5) * MIB


def test_a_session_reads_a_large_model_again(path):
    onnx.save(with_weights(CROSS, 1024), path)
    oracle, session = open_session(path.read_bytes()), Session(path)
    path.unlink()
    before = weftnn.memory_in_use()
    check(session, oracle, cross_feed(1024, (2, 2), (3, 5)))
    assert weftnn.memory_in_use() - before < 2 * MIB


def test_a_large_model_that_cannot_be_read_again_says_so(path):
    onnx.save(with_weights(CROSS, 1024), path)
    oracle = open_session(path.read_bytes())
    models = {"overwritten": open_by("path", path), "loaded by path": open_by("bytes", path)}
    path.write_bytes(b"")
    for cause, model in models.items():
        with pytest.raises(Exception, match=f"length is 3 as in input 'ids'.*{cause}"):
            model.run(cross_feed(1024, (2, 2), (3, 5)))
        check(model, oracle, cross_feed(1024, (2, 2), (3, 3)))


@pytest.mark.parametrize("width", [16, 1024])
@pytest.mark.parametrize("route", ["path", "bytes", "session"])
def test_merged_decoder_with_empty_caches(path, route, width):
    onnx.save(with_weights(MERGED, width), path)
    oracle, before = open_session(path.read_bytes()), weftnn.memory_in_use()
    model = open_by(route, path)
    path.write_bytes(b"")
    for cache in [(2, 0), (2, 9), (0, 1), (2, 9), (0, 0)]:
        feed = cross_feed(width, (2, 2), (1, 9)) | {"cache": floats(*cache, width)}
        check(model, oracle, feed | {"use_cache_branch": np.array([cache == (2, 9)])})
    assert weftnn.memory_in_use() - before < (14 if route == "bytes" else 10) * MIB


def test_more_patterns_than_variants_on_several_threads():
    names = "abcde"
    inputs = ", ".join(f"float[n] {name}" for name in names)
    source = parse(f"g ({inputs}) => (float[?] y) {{ y = Concat<axis = 0>({', '.join(names)}) }}")
    model = weftnn.load(source.SerializeToString())
    feeds = [{name: floats(RNG.integers(1, 4)) for name in names} for _ in range(200)]
    with ThreadPoolExecutor(4) as pool:
        for feed, outputs in zip(feeds, pool.map(model.run, feeds), strict=True):
            np.testing.assert_array_equal(outputs["y"], np.concatenate(list(feed.values())))


@pytest.mark.parametrize("past", ["batch, n, 2", "?, ?, ?"])
def test_tied_state_follows_the_variant(past):
    source = parse(f"""g (float[batch, n, 2] x, float[{past}] past, float[batch, n, 2] other)
        => (float[?, ?, 2] present, float[?, ?, 2] y) {{
      present = Concat<axis = 1>(past, x) y = Concat<axis = 1>(present, other)
    }}""")
    state = weftnn.load(source.SerializeToString()).tie({"present": "past"})
    seen = np.zeros((3, 0, 2), np.float32)
    for rows, others in [(2, 2), (4, 4), (1, 1), (9, 9), (1, 5), (2, 2)]:
        x, other = floats(3, rows, 2), floats(3, others, 2)
        seen = np.concatenate([seen, x], 1)
        found = state.run({"x": x, "other": other})["y"]
        np.testing.assert_array_equal(found, np.concatenate([seen, other], 1))


def test_a_session_reads_large_bytes_again():
    source = parse("""g (float[n, 1024] a, float[n, 1024] b) => (float[?, ?] y, float[?, ?] z) {
      y = MatMul(a, w) z = MatMul(b, w)
    }""")
    w = floats(1024, 1024)
    source.graph.initializer.append(numpy_helper.from_array(w, "w"))
    session = weftnn.InferenceSession(source.SerializeToString())
    for each in (session, copy.copy(session)):
        for rows in (1, 2, 3):
            feed = {"a": floats(1, 1024), "b": floats(rows, 1024)}
            np.testing.assert_allclose(each.run(["z"], feed)[0], feed["b"] @ w, atol=1e-3)
        with pytest.raises(TypeError, match="input 'a'"):
            each.run(None, {"a": floats(1, 5), "b": floats(2, 1024)})


GROWTHS = {
    "all": "present = Concat<axis = 1>(past, x)",
    "window": """all = Concat<axis = 1>(past, x) one = Constant<value_ints = [1]>()
        from = Constant<value_ints = [-4]>() to = Constant<value_ints = [9223372036854775807]>()
        present = Slice(all, from, to, one)""",
    "branch": """present = If(cached) <
        then_branch = a () => (float[?, ?, ?] all) { all = Concat<axis = 1>(past, x) },
        else_branch = b () => (float[?, ?, ?] new) { new = Identity(x) }>""",
}


@pytest.mark.parametrize("growth", GROWTHS)
def test_a_cache_starts_empty_whatever_its_length_is_named(growth):
    source = parse(f"""g (float[batch, n, 2] past, float[batch, n, 2] x, bool cached)
        => (float[?, ?, 2] present) {{ {GROWTHS[growth]} }}""")
    state = weftnn.load(source.SerializeToString()).tie({"present": "past"})
    session = open_session(source.SerializeToString())
    for batch in (2, 3):
        past = floats(batch, 0, 2)
        for rows in (3, 3, 1, 1):
            feed = {"x": floats(batch, rows, 2), "cached": np.array(True)}
            (past,) = session.run(None, feed | {"past": past})
            state.run(feed)
            np.testing.assert_array_equal(state.read("past"), past)
        state.reset()


OPTIMUM = ["optimum==2.1.0", "optimum-onnx==0.1.0", "transformers==4.57.6", "tokenizers==0.22.1",
           "huggingface_hub==0.36.0", "requests", "urllib3", "charset_normalizer"]  # fmt: skip


def optimum_export(cache, repository, task):
    folder, packages = cache / "optimum" / os.path.basename(repository), cache / "optimum/packages"
    if not (folder / "decoder_model_merged.onnx").exists():
        install = ["install", "--quiet", "--no-deps", "--upgrade", "--target", packages, *OPTIMUM]
        subprocess.run([sys.executable, "-m", "pip", *install], check=True)
        export("tests/python/export_merged_decoder.py", repository, task, folder, packages)
    return folder


def greedy_tokens(run, ports, fixed, prompt, empty):
    """As Optimum does it: empty caches at first, and the encoder's caches from the first step."""
    caches = {name: empty for name in ports if name.startswith("past_key_values")}
    tokens, ids = [], np.int64([prompt])
    for step in range(20):
        outputs = run(fixed | caches | {"input_ids": ids, "use_cache_branch": np.array([step > 0])})
        for name in caches:
            if step == 0 or "decoder" in name:
                caches[name] = outputs[name.replace("past_key_values", "present")]
        ids = outputs["logits"][:, -1:].argmax(-1)
        tokens.append(int(ids[0, 0]))
    return tokens


@pytest.mark.full
@pytest.mark.parametrize("name", ["whisper", "t5"])
def test_optimum_merged_decoders_give_the_runtimes_tokens(cache, name):
    if name == "whisper":
        folder = optimum_export(
            cache, "openai/whisper-tiny", "automatic-speech-recognition-with-past"
        )
        heard, fixed = {"input_features": 20 * floats(1, 80, 3000)}, {}
        prompt, heads = [50258, 50259, 50359, 50363], 6
    else:
        folder = optimum_export(cache, "google-t5/t5-small", "text2text-generation-with-past")
        # "translate English to German: The house is wonderful."
        ids = np.int64([[13959, 1566, 12, 2968, 10, 37, 629, 19, 1627, 5, 1]])
        heard = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
        fixed, prompt, heads = {"encoder_attention_mask": np.ones_like(ids)}, [0], 8
    [fixed["encoder_hidden_states"]] = (
        weftnn.load(folder / "encoder_model.onnx").run(heard).values()
    )
    decoder = folder / "decoder_model_merged.onnx"
    oracle, model = open_session(decoder), weftnn.load(decoder)
    ports, results = (
        [p.name for p in side] for side in (oracle.get_inputs(), oracle.get_outputs())
    )

    def by_runtime(feed):
        return dict(zip(results, oracle.run(None, feed), strict=True))

    for batch, length in [(1, 0), (0, 0), (0, 1)]:
        arguments = ports, fixed, prompt, np.zeros((batch, heads, length, 64), np.float32)
        expected = greedy_tokens(by_runtime, *arguments)
        assert len(set(expected)) > 2
        assert greedy_tokens(model.run, *arguments) == expected
