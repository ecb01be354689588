"""Makes what the clients run, with the real ONNX Runtime: export_models.py NAME FOLDER"""

import sys
from pathlib import Path

import numpy as np

OPTIMUM = {
    "minilm": ("sentence-transformers/all-MiniLM-L6-v2", "feature-extraction"),
    "gpt2": ("distilbert/distilgpt2", "text-generation-with-past"),
    "t5": ("google-t5/t5-small", "text2text-generation-with-past"),
    "whisper": ("openai/whisper-tiny", "automatic-speech-recognition-with-past"),
}


def export_with_optimum(name, folder):
    from optimum.exporters.onnx import main_export

    repository, task = OPTIMUM[name]
    main_export(repository, folder, task, library_name="transformers", do_validation=False)


def speech(folder):
    """A sentence at 16 kHz, with a second of silence on each side."""
    from huggingface_hub import hf_hub_download
    from piper import PiperVoice, SynthesisConfig

    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    path, _ = (hf_hub_download("rhasspy/piper-voices", name) for name in (voice, f"{voice}.json"))
    settings = SynthesisConfig(noise_scale=0.0, noise_w_scale=0.0)
    chunks = PiperVoice.load(path).synthesize("The weather is very cold this morning.", settings)
    audio = np.concatenate([chunk.audio_float_array for chunk in chunks])
    resampled = np.interp(np.arange(0, audio.size, 22050 / 16000), np.arange(audio.size), audio)
    np.save(folder / "speech.npy", np.pad(resampled, 16000).astype(np.float32))


if __name__ == "__main__":
    name, folder = sys.argv[1], Path(sys.argv[2])
    folder.mkdir(parents=True, exist_ok=True)
    if name in OPTIMUM:
        export_with_optimum(name, folder)
    else:
        speech(folder)
