"""Whole models that are within WebNN only in the long forms, as folders in ONNX's test layout."""

import numpy as np
import onnx
from cases import read_tensors
from model_sources import export
from runtime_oracle import open_session, record_run
from test_control_models import read_silero, voice_like

EXPORTED = ("rt_detr", "raft", "log_mel", "keras_gru")
# Each has a version and a rate of samples.
SILERO = {
    "silero_5_16k": ("5.1.2", 16000),
    "silero_6_2_16k": ("6.2.0", 16000),
    "silero_6_2_8k": ("6.2.0", 8000),
    "silero_6_3_16k": ("6.3", 16000),
    "silero_6_3_8k": ("6.3", 8000),
}
NAMES = (*EXPORTED, *SILERO)


def write_silero(folder, version, rate):
    """Consecutive frames of a vowel, each with the state that the one before left."""
    folder.mkdir()
    (folder / "model.onnx").write_bytes(read_silero(version, "silero_vad"))
    session, audio = open_session(folder / "model.onnx"), voice_like(rate, 0.4)
    step, state = rate * 32 // 1000, np.zeros((2, 1, 128), np.float32)
    for start in range(2 * step, 8 * step, step):
        frame = audio[None, start - step // 8 : start + step]
        _, state = record_run(
            folder, session, {"input": frame, "state": state, "sr": np.array(rate)}
        )
    return folder


def strict_model(cache, scratch, name):
    """The model's folder, and the flags that fix its dimensions to those of its first data set."""
    if name in SILERO:
        folder = write_silero(scratch / f"{name}_source", *SILERO[name])
    else:
        folder = cache / "architectures" / name
        if not (folder / "test_data_set_0/output_0.pb").exists():
            export("bench/models/architectures.py", folder.parent, name)
    ports = onnx.load(folder / "model.onnx").graph.input
    sizes = {
        f"{axis.dim_param or f'{port.name}_dim{k}'}={x.shape[k]}"
        for port, x in zip(ports, read_tensors(folder / "test_data_set_0", "input"), strict=True)
        for k, axis in enumerate(port.type.tensor_type.shape.dim)
        if not axis.dim_value
    }
    return folder, [word for size in sizes for word in ("--dim", size)]
