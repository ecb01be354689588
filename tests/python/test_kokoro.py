"""Kokoro, whose vocoder reads the phase of a spectrum.

Rounding changes a phoneme's length and every later phase, so these compare mean spectra.
"""

import numpy as np
import onnx
import onnxruntime
import pytest
from cases import spectrogram
from in_process import open_model
from model_sources import hub_file

pytestmark = [pytest.mark.full, pytest.mark.unsanitized]


def kokoro(name):
    return hub_file("onnx-community/Kokoro-82M-v1.0-ONNX", f"onnx/{name}.onnx")


def sentences(rounds):
    rng = np.random.default_rng(0)
    hello, world = [50, 83, 54, 156, 57, 135], [65, 156, 87, 158, 54, 46]
    texts = [hello], [world], [hello, world], [world, hello], [world, world], [hello, hello]
    for words in rounds * texts:
        yield {
            "input_ids": np.int64([[0, *(i for word in words for i in (*word, 16)), 0]]),
            "speed": np.float32([1]),
            "style": np.float32(rng.normal(0, 0.1, (1, 256))),
        }


def distance(*waveforms):
    first, second = (np.log(spectrogram(y) + 1e-4).mean(0) for y in waveforms)
    return np.abs(first - second).mean()


def test_it_sounds_as_it_does_with_the_phases_of_a_real_fft(record_property):
    """ONNX Runtime's STFT leaves rounding errors in bins that are real, which PyTorch's and NumPy's
    do not. So the expected sound is its own, with NumPy's phases put in."""
    model = onnx.load(kokoro("model"))
    nodes = model.graph.node
    [stft], [atan] = ([n for n in nodes if n.op_type == kind] for kind in ("STFT", "Atan"))
    [where] = [n for n in nodes if n.op_type == "Where" and atan.output[0] in n.input]
    model.graph.output.add().name = stft.input[0]
    theirs = onnxruntime.InferenceSession(model.SerializeToString())
    phase = where.output[0]
    model.graph.input.append(onnx.helper.make_tensor_value_info(phase, 1, [1, 11, None]))
    nodes.remove(where)
    mended = onnxruntime.InferenceSession(model.SerializeToString())
    ours, errors = open_model(kokoro("model")), []
    for feed in sentences(1):
        sound, signal = theirs.run(None, feed)
        frames = np.lib.stride_tricks.sliding_window_view(signal, 20, 1)[:, ::5]
        angles = np.angle(np.fft.rfft(frames * np.float32(np.hanning(21)[:-1])))
        expected = mended.run(None, feed | {phase: np.float32(angles.swapaxes(1, 2))})[0]
        errors.append([distance(y, expected) for y in (ours(feed)[0], sound)])
    record_property("errors", means := np.mean(errors, 0).tolist())
    assert means[0] <= means[1]


def test_quantising_it_costs_no_more_than_in_onnxruntime(record_property):
    """Each engine is held against its own float result, since their phases differ as above."""
    paths = kokoro("model"), kokoro("model_quantized")
    # Unsigned weights keep ONNX Runtime's sums from saturating on CPUs without VNNI.
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.x64quantprecision", "1")
    ours = [open_model(path) for path in paths]
    theirs = [onnxruntime.InferenceSession(path, options) for path in paths]
    errors = []
    for feed in sentences(4):
        found = [run(feed)[0] for run in ours], [session.run(None, feed)[0] for session in theirs]
        assert found[0][1].size == pytest.approx(found[1][1].size, rel=0.1)
        errors.append([distance(*pair) for pair in found])
    record_property("errors", means := np.mean(errors, 0).tolist())
    assert means[0] <= 1.25 * means[1]
