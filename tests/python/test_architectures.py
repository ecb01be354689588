"""The wide set of architectures, from both PyTorch exporters, against ONNX Runtime."""

import re

import numpy as np
import onnxruntime
import pytest
from cases import FLOAT_TOLERANCE, load_case, relative_error
from in_process import open_model
from model_sources import export

pytestmark = [pytest.mark.full, pytest.mark.unsanitized]

# How many attention layers each has.
ARCHITECTURES = {
    "clip_vision": 2,
    "convnext": 0,
    "deberta_v2": 2,
    "densenet": 0,
    "distilbert": 2,
    "googlenet": 0,
    "gpt_neox": 2,
    "llama": 2,
    "lraspp_mobilenet_v3": 0,
    "modernbert": 2,
    "qwen3": 2,
    "regnet_y": 0,
    "resnext": 0,
    "segformer": 4,
    "shufflenet_v2": 0,
    "squeezenet": 0,
    "style_transfer": 0,
    "swin": 4,
    "t5": 6,
    "unet": 0,
    "wav2vec2": 2,
}
BEYOND_PRODUCTS = ("keras_gru", "keras_lstm", "log_mel", "raft", "retrieval", "rt_detr", "ssdlite",
                   "unet_3d", "video_resnet", "yolo_nms")  # fmt: skip
OTHER_SIZES = {"batch": 3, "sequence": 37, "target": 5}


@pytest.fixture(scope="module")
def models(cache):
    folder = cache / "architectures"
    export("bench/models/architectures.py", "--keep", folder)
    return folder


@pytest.fixture(params=["script", "dynamo"])
def folder(request, models, name):
    return models / f"{name}_{request.param}"


def resized(x, names):
    """The stored input's elements, repeated or cut to other sizes."""
    return np.resize(
        x, [OTHER_SIZES.get(name, size) for name, size in zip(names, x.shape, strict=True)]
    )


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_matches_at_two_sizes_from_one_load(folder):
    case = load_case(folder)
    ours, theirs = open_model(case.path), onnxruntime.InferenceSession(case.path)
    assert relative_error(ours(case.feed), case.expected) <= FLOAT_TOLERANCE
    feed = {port.name: resized(case.feed[port.name], port.shape) for port in theirs.get_inputs()}
    assert relative_error(ours(feed), theirs.run(None, feed)) <= FLOAT_TOLERANCE


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_attention_is_fused_and_every_step_is_tuned(weftnn, folder, name):
    inputs = folder / "test_data_set_0"
    profile = weftnn("bench", folder / "model.onnx", "--inputs", inputs, "--profile", "--runs", 1)
    steps = profile.stdout.split("\nsteps")[0]
    assert len(re.findall(r"cpu +attention", steps)) == ARCHITECTURES[name]
    assert "reference" not in steps


@pytest.mark.parametrize("name", BEYOND_PRODUCTS)
def test_models_beyond_products_match(models, name):
    case = load_case(models / name)
    assert relative_error(open_model(case.path)(case.feed), case.expected) <= FLOAT_TOLERANCE
