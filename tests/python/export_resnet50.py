"""Exports Hugging Face's microsoft/resnet-50 into a folder, with its labels and a photograph.

The photograph is one that scikit-learn ships. input.npy is what the model's own processor makes of
it.
"""

import shutil
import sys
from importlib.resources import files
from pathlib import Path

import numpy as np
import torch
import transformers as hf
from PIL import Image

NAME = "microsoft/resnet-50"

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
photograph = shutil.copy(files("sklearn.datasets.images") / "flower.jpg", folder)
x = hf.AutoImageProcessor.from_pretrained(NAME)(Image.open(photograph), return_tensors="pt")
model = hf.AutoModelForImageClassification.from_pretrained(NAME).eval()
labels = (f"{model.config.id2label[k]}\n" for k in range(model.config.num_labels))
(folder / "labels.txt").write_text("".join(labels))
torch.onnx.export(
    model, (x.pixel_values,), folder / "model.onnx", dynamo=False, opset_version=17,
    input_names=["pixel_values"], output_names=["logits"],
    dynamic_axes={"pixel_values": {0: "batch"}, "logits": {0: "batch"}},
)  # fmt: skip
np.save(folder / "input.npy", x.pixel_values.numpy())
