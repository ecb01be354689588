"""Trained models of several kinds, against ONNX Runtime."""

import json

import numpy as np
import onnxruntime
import pytest
from cases import FLOAT_TOLERANCE, load_case, relative_error
from in_process import open_model
from model_sources import export, hub_file, wheel_file

pytestmark = [pytest.mark.full, pytest.mark.unsanitized]


def compare(path, feeds, record_property, tolerance=FLOAT_TOLERANCE):
    """Runs each feed from one load, and gives the outputs."""
    ours, theirs = open_model(path), onnxruntime.InferenceSession(path)
    results = [ours(feed) for feed in feeds]
    error = max(relative_error(y, theirs.run(None, x)) for x, y in zip(feeds, results, strict=True))
    record_property("error", error)
    assert error <= tolerance
    return results


def exported(cache, name):
    folder = cache / "trained"
    if not (folder / name / "test_data_set_0" / "output_0.pb").exists():
        export("bench/models/make_speech_and_detection.py", folder, name)
    return load_case(folder / name)


def magika_features(content):
    """The first and the last 1,024 bytes, padded with 256."""
    head, tail = list(content.lstrip()[:1024]), list(content.rstrip()[-1024:])
    return head + [256] * (2048 - len(head) - len(tail)) + tail


def test_magika(root, tmp_path, record_property):
    path = tmp_path / "model.onnx"
    path.write_bytes(wheel_file("magika", "1.0.3", "magika/models/standard_v3_3/model.onnx"))
    files = ["src/graph/dim.c", "src/base/map.c", "bench/report.py", "LICENSE"]
    rows = np.int32([magika_features((root / name).read_bytes()) for name in files])
    _, (scores,) = compare(path, [{"bytes": rows[:1]}, {"bytes": rows}], record_property)
    kinds = scores.argmax(1)
    assert kinds[0] == kinds[1]
    assert len(set(kinds)) == 3


def test_piper_voice(record_property):
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    path, settings = (hub_file("rhasspy/piper-voices", name) for name in (voice, f"{voice}.json"))
    with open(settings, encoding="utf-8") as file:
        numbers = json.load(file)["phoneme_id_map"]
    feeds = []
    for phonemes in "həlˈoʊ wˈɜːld.", "ðə kwˈɪk bɹˈaʊn fˈɑːks dʒˈʌmps.":  # noqa: RUF001
        ids = np.int64([[numbers[p][0] for p in "_".join(f"^{phonemes}$")]])
        scales = np.float32([0, 1, 0])  # noise, length, noise of the durations
        feeds.append({"input": ids, "input_lengths": np.int64([ids.size]), "scales": scales})
    short, long = compare(path, feeds, record_property)
    assert 10000 < short[0].size < long[0].size


def test_whisper_encoder(cache, record_property):
    case = exported(cache, "whisper_encoder")
    compare(case.path, [case.feed], record_property)


def test_whisper_decoder(cache, record_property):
    case = exported(cache, "whisper_decoder")
    first = {**case.feed, "tokens": case.feed["tokens"][:, :1]}
    batch = {name: np.concatenate([x, x[:, ::-1]]) for name, x in case.feed.items()}
    compare(case.path, [case.feed, first, batch], record_property)


def test_detr(cache, record_property):
    case = exported(cache, "detr")
    pixels = case.feed["pixels"][..., :201, :293]
    other = {"pixels": np.concatenate([pixels, -pixels])}
    compare(case.path, [case.feed, other], record_property)


@pytest.mark.parametrize("name", ["minilm_int8", "mobilenet_v2_qdq", "resnet50_qdq"])
def test_int8_benchmark_model(cache, name, record_property):
    """A rounding that falls the other way spreads, so engines differ by 1 to 2% on these."""
    case = load_case(cache / "models" / name)
    compare(case.path, [case.feed], record_property, tolerance=0.05)
