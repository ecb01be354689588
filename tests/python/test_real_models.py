"""The benchmark's float models and trained models from Hugging Face, against ONNX Runtime."""

import numpy as np
import onnxruntime
import pytest
from cases import FLOAT_TOLERANCE, load_case, relative_error
from in_process import open_model, package
from model_sources import MINILM, export, hub_file
from PIL import Image

pytestmark = [pytest.mark.full, pytest.mark.unsanitized]

FLOAT_MODELS = ("mobilenet_v2", "resnet50", "efficientnet_b0", "minilm", "vit_b_16",
                "whisper_tiny_encoder", "distilgpt2_decode", "lstm", "mlp")  # fmt: skip


def other_sizes(name):
    if name == "distilgpt2_decode":
        steps = [(1, 5, 0), (1, 1, 5), (2, 1, 33), (3, 7, 130)]
        return [{"batch": b, "sequence": s, "past": p, "total": s + p} for b, s, p in steps]
    if name in ("minilm", "lstm"):
        return [{"batch": b, "sequence": s} for b, s in [(1, 1), (3, 17), (2, 300), (8, 5)]]
    return (
        [{"batch": 2}]
        if name in ("vit_b_16", "whisper_tiny_encoder")
        else [{"batch": 3}, {"batch": 8}]
    )


def resized_feed(case, sizes, rng):
    """Inputs of other sizes, drawn from the stored inputs' elements. Masks gain some padding."""
    feed = {}
    for key, _, names in package().load_network(case.path).inputs:
        x = case.feed[key]
        shape = [sizes.get(name, size) for name, size in zip(names, x.shape, strict=True)]
        feed[key] = rng.choice(x.ravel(), shape)
        if key == "attention_mask":
            feed[key][:, 0] = 1
    return feed


def assert_close(found, expected, record_property):
    error = relative_error(found, expected)
    record_property("error", error)
    assert error <= FLOAT_TOLERANCE


@pytest.mark.parametrize("name", FLOAT_MODELS)
def test_float_model_at_several_sizes_from_one_load(cache, name, record_property):
    case = load_case(cache / "models" / name)
    ours, theirs = open_model(case.path), onnxruntime.InferenceSession(case.path)
    first = ours(case.feed)
    assert_close(first, case.expected, record_property)
    rng = np.random.default_rng(0)
    for sizes in other_sizes(name):
        feed = resized_feed(case, sizes, rng)
        assert_close(ours(feed), theirs.run(None, feed), record_property)
    assert relative_error(ours(case.feed), first) == 0


def test_minilm_on_sentences(record_property):
    from tokenizers import Tokenizer

    path, vocabulary = (hub_file(MINILM, name) for name in ("onnx/model.onnx", "tokenizer.json"))
    tokenizer = Tokenizer.from_file(vocabulary)
    tokenizer.enable_padding()
    sentences = [
        "A cat is asleep on the windowsill.",
        "The kitten naps in the sun by the window.",
        "Interest rates rose by half a point on Tuesday, surprising most economists.",
    ]
    ours, theirs = open_model(path), onnxruntime.InferenceSession(path)
    for batch in sentences[:1], sentences:
        rows = [(e.ids, e.attention_mask, e.type_ids) for e in tokenizer.encode_batch(batch)]
        ids, mask, types = np.int64(rows).transpose(1, 0, 2)
        feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": types}
        found = ours(feed)
        assert_close(found, theirs.run(None, feed), record_property)
    embeddings = (found[0] * mask[..., None]).sum(1)
    cat, kitten, rates = embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)
    assert cat @ kitten > cat @ rates + 0.3


def test_resnet50_on_a_photograph(weftnn, cache, record_property):
    folder = cache / "resnet-50"
    if not (folder / "input.npy").exists():
        export("tests/python/export_resnet50.py", folder)
    path, feed = folder / "model.onnx", {"pixel_values": np.load(folder / "input.npy")}
    theirs = onnxruntime.InferenceSession(path)
    assert_close(open_model(path)(feed), theirs.run(None, feed), record_property)

    # The command's own preparation of the photograph, against the same steps in Pillow.
    photograph = folder / "flower.jpg"
    with Image.open(photograph) as picture:
        pixels = np.asarray(picture.resize((224, 224), Image.Resampling.BILINEAR)) / 255
    x = np.float32((pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225])
    best = theirs.run(None, {"pixel_values": x.transpose(2, 0, 1)[None]})[0].argmax()
    options = ["--normalize", "imagenet", "--top", 1, "--labels", folder / "labels.txt"]
    assert f"(class {best}," in weftnn("run", path, "-i", photograph, *options).stdout
