"""Trains the demo's digit classifier, and writes model.onnx, labels.txt and picture.png here.

The data is scikit-learn's copy of "Optical Recognition of Handwritten Digits" by E. Alpaydin and
C. Kaynak (UCI Machine Learning Repository, CC BY 4.0). The picture is one of its held-out digits.
"""

from pathlib import Path

import torch
from PIL import Image
from sklearn.datasets import load_digits
from torch import Tensor, nn
from torch.nn import functional

HERE = Path(__file__).parent
LABELS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
SIDE, HELD_OUT, EPOCHS, BATCH = 16, 360, 40, 64
PICTURED_DIGIT = 3


class Classifier(nn.Module):
    """Takes dark ink on white paper, from 0 to 1, and gives the probability of each digit."""

    def __init__(self) -> None:
        super().__init__()
        self.logits = nn.Sequential(
            *self.block(1, 16), *self.block(16, 32), *self.block(32, 48),
            nn.Flatten(), nn.Dropout(0.2), nn.Linear(48 * (SIDE // 8) ** 2, len(LABELS)),
        )  # fmt: skip

    @staticmethod
    def block(inputs: int, outputs: int) -> list[nn.Module]:
        convolution = nn.Conv2d(inputs, outputs, 3, padding=1)
        return [convolution, nn.BatchNorm2d(outputs), nn.ReLU(), nn.MaxPool2d(2)]

    def forward(self, picture: Tensor) -> Tensor:
        return self.logits(1 - picture).softmax(-1)


def enlarge(ink: Tensor, side: int) -> Tensor:
    return functional.interpolate(ink, side, mode="bicubic").clamp(0, 1)


def distort(ink: Tensor) -> Tensor:
    """Shifts, shears, shrinks and fades each digit a little, as other hands and pens would."""
    count = len(ink)
    transform = torch.eye(2, 3) * (1 + 0.3 * torch.rand(count, 1, 1))
    transform += 0.08 * torch.randn(count, 2, 3)
    grid = functional.affine_grid(transform, list(ink.shape), align_corners=False)
    moved = functional.grid_sample(ink, grid, align_corners=False)
    return moved ** (0.7 + 2 * torch.rand(count, 1, 1, 1))


def train(ink: Tensor, digits: Tensor) -> Classifier:
    model = Classifier()
    optimizer = torch.optim.AdamW(model.parameters())
    steps = EPOCHS * -(-len(ink) // BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, total_steps=steps)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(ink)).split(BATCH):
            optimizer.zero_grad()
            functional.cross_entropy(model.logits(distort(ink[batch])), digits[batch]).backward()
            optimizer.step()
            schedule.step()
    return model.eval()


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    data = load_digits()
    ink = torch.tensor(data.images, dtype=torch.float32)[:, None] / 16
    digits = torch.tensor(data.target)
    model = train(enlarge(ink[:-HELD_OUT], SIDE), digits[:-HELD_OUT])

    ink, digits = ink[-HELD_OUT:], digits[-HELD_OUT:]
    pictures = 1 - enlarge(ink, SIDE)
    print(f"{(model(pictures).argmax(-1) == digits).sum()} of {HELD_OUT} held-out digits are right")

    names = {"input_names": ["picture"], "output_names": ["probabilities"]}
    axes = {"picture": {0: "batch"}, "probabilities": {0: "batch"}}
    torch.onnx.export(
        model, (pictures[:1],), HERE / "model.onnx", dynamo=False, opset_version=17,
        dynamic_axes=axes, **names,
    )  # fmt: skip
    (HERE / "labels.txt").write_text("\n".join(LABELS) + "\n")
    shown = 1 - enlarge(ink[digits == PICTURED_DIGIT][:1], 128)[0, 0]
    Image.fromarray((shown * 255).round().byte().numpy()).save(HERE / "picture.png")


if __name__ == "__main__":
    main()
