"""Trained models whose graphs hold control flow, against ONNX Runtime."""

import numpy as np
import pytest
from model_sources import hub_file, wheel_file
from runtime_oracle import check_both_paths, open_session, record_run

pytestmark = pytest.mark.full

# Exports before 6.3 test ranks and sizes with Ifs inside Ifs.
SILERO_MODELS = [
    ("6.3", "silero_vad", (16000, 8000)),
    ("6.3", "silero_vad_16k_op15", (16000,)),
    ("6.3", "silero_vad_16k_sequence", (16000,)),
    ("6.2.0", "silero_vad", (16000, 8000)),
    ("6.2.0", "silero_vad_16k_op15", (16000,)),
    ("6.2.0", "silero_vad_half", (16000,)),
    ("5.1.2", "silero_vad", (16000, 8000)),
]


def read_silero(version, name):
    return wheel_file("silero_vad", version, f"silero_vad/data/{name}.onnx")


def voice_like(rate, seconds):
    """Quiet noise, with bursts of a gliding vowel."""
    time = np.arange(int(rate * seconds)) / rate
    pitch = 120 + 30 * np.sin(2 * np.pi * 1.3 * time)
    phase = 2 * np.pi * np.cumsum(pitch) / rate
    formants = (
        500 + 250 * np.sin(2 * np.pi * 4 * time),
        1500 + 500 * np.sin(2 * np.pi * 3 * time),
        2500,
    )
    vowel = sum(
        np.sin(k * phase) / k * sum(np.exp(-(((k * pitch - f) / 150) ** 2)) for f in formants)
        for k in range(1, 26)
    )
    noise = np.random.default_rng(0).normal(0, 0.002, time.shape)
    return (vowel * np.maximum(np.sin(2 * np.pi * 1.5 * time), 0) + noise).astype(np.float32)


def record_stream(folder, session, rate, batch):
    """Feeds 32 ms at a time, after 4 ms of context, and gives the probabilities of speech."""
    step, context = rate * 32 // 1000, rate * 4 // 1000
    audio = voice_like(rate, 1.5)
    names = {port.name for port in session.get_inputs()}
    state = np.zeros((2, batch, 128), np.float32)
    h = c = np.zeros((1, 1, 128), np.float32)
    probabilities = []
    for start in range(0, len(audio) - batch * step - context, step):
        frames = np.stack([audio[start + k * step :][: context + step] for k in range(batch)])
        feed = {"input": frames, "state": state, "sr": np.array(rate), "h": h, "c": c}
        probability, *carried = record_run(folder, session, {name: feed[name] for name in names})
        state, h, c = carried[0], carried[0], carried[-1]
        probabilities.append(probability.flat[0])
    return probabilities


@pytest.mark.parametrize(("version", "name", "rates"), SILERO_MODELS)
def test_silero_vad_over_a_stream(version, name, rates, weftnn, tmp_path):
    model = tmp_path / "model.onnx"
    model.write_bytes(read_silero(version, name))
    session = open_session(model)
    for batch in (1, 3):
        for rate in rates:
            assert np.ptp(record_stream(tmp_path, session, rate, batch)) > 0.1
    check_both_paths(weftnn, tmp_path, atol=1e-4)


def test_merged_whisper_decoder_generates_with_its_cache(weftnn, tmp_path):
    model = tmp_path / "model.onnx"
    model.symlink_to(hub_file("Xenova/whisper-tiny", "onnx/decoder_model_merged.onnx"))
    session = open_session(model)
    outputs = [port.name.replace("present", "past_key_values") for port in session.get_outputs()]
    pasts = [name for name in outputs if name.startswith("past")]
    heard = np.random.default_rng(0).normal(size=(1, 100, 384)).astype(np.float32)
    prompt = [50258, 50259, 50359, 50363]  # start, English, transcribe, no timestamps
    for length in (4, 2):
        feed = {name: np.zeros((1, 6, 0, 64), np.float32) for name in pasts}
        feed |= {"input_ids": np.array([prompt[:length]]), "encoder_hidden_states": heard}
        for cached in (False, True, True, True):
            feed["use_cache_branch"] = np.array([cached])
            results = dict(zip(outputs, record_run(tmp_path, session, feed), strict=True))
            feed["input_ids"] = results["logits"][:, -1:].argmax(-1)
            feed |= {name: results[name] for name in pasts if not cached or "decoder" in name}
    check_both_paths(weftnn, tmp_path, atol=1e-3)
