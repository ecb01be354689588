"""Runs an unmodified client of ONNX Runtime on an engine, and saves its results.

Usage: run_client.py ENGINE CLIENT OUTPUT.npz [PATH...]
"""

import importlib
import sys
from pathlib import Path

import numpy as np


def magika(*paths):
    from magika import Magika

    results = Magika().identify_paths([Path(path) for path in paths])
    return {"labels": [str(r.output.label) for r in results], "scores": [r.score for r in results]}


def piper(voice):
    from piper import PiperVoice, SynthesisConfig

    settings = SynthesisConfig(noise_scale=0.0, noise_w_scale=0.0)
    chunks = PiperVoice.load(voice).synthesize("The loom is ready. Weave the cloth!", settings)
    return {"audio": np.concatenate([chunk.audio_float_array for chunk in chunks])}


def silero(speech):
    import torch
    from silero_vad import get_speech_timestamps, load_silero_vad

    audio, model = torch.from_numpy(np.load(speech)), load_silero_vad(onnx=True)
    spans = [[span["start"], span["end"]] for span in get_speech_timestamps(audio, model)]
    return {"spans": spans, "probabilities": model.audio_forward(audio, 16000).numpy()}


def fastembed(folder, corpus):
    from fastembed import TextEmbedding

    model = TextEmbedding(
        "sentence-transformers/all-MiniLM-L6-v2", specific_model_path=folder, local_files_only=True
    )
    return {"embeddings": list(model.embed(Path(corpus).read_text().splitlines()))}


if __name__ == "__main__":
    engine, client, output, *paths = sys.argv[1:]
    sys.modules["onnxruntime"] = importlib.import_module(engine)
    np.savez(output, **globals()[client](*paths))
    uses_onnxruntime = "onnxruntime_pybind11_state" in Path("/proc/self/maps").read_text()
    assert uses_onnxruntime == (engine == "onnxruntime")
