"""Detectors whose graphs end in non-maximum suppression, with seeded random weights."""

import torch
import torchvision
from export_util import Call, Export, condition, images, without_close_ranks
from torch import Tensor, nn
from torchvision.models import detection

DETECTIONS = ("boxes", "scores", "labels")
CLASSES, BINS, STRIDES = 80, 16, (8, 16, 32)
# How many boxes reach the suppression, as at the low thresholds that accuracy is measured at.
YOLO_CANDIDATES, SSD_CANDIDATES = 4000, 3000


def unit(inputs: int, outputs: int, size: int = 1, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.SiLU())


class Stage(nn.Module):
    """Half of the channels pass through residual pairs, and every result is kept."""

    def __init__(self, inputs: int, outputs: int, depth: int = 1) -> None:
        super().__init__()
        half = outputs // 2
        self.first, self.last = unit(inputs, outputs), unit((2 + depth) * half, outputs)
        pairs = (nn.Sequential(unit(half, half, 3), unit(half, half, 3)) for _ in range(depth))
        self.pairs = nn.ModuleList(pairs)

    def forward(self, x: Tensor) -> Tensor:
        parts = list(self.first(x).chunk(2, 1))
        for pair in self.pairs:
            parts.append(parts[-1] + pair(parts[-1]))
        return self.last(torch.cat(parts, 1))


class Yolo(nn.Module):
    """The layout and widths of a nano YOLO: a backbone, a two-way pyramid and anchor-free heads."""

    def __init__(self) -> None:
        super().__init__()

        def halving(inputs: int, depth: int) -> nn.Module:
            return nn.Sequential(
                unit(inputs, 2 * inputs, 3, 2), Stage(2 * inputs, 2 * inputs, depth)
            )

        def heads(width: int, outputs: int) -> nn.Module:
            return nn.ModuleList(
                nn.Sequential(
                    unit(c, width, 3), unit(width, width, 3), nn.Conv2d(width, outputs, 1)
                )
                for c in (64, 128, 256)
            )

        self.fine = nn.Sequential(unit(3, 16, 3, 2), halving(16, 1), halving(32, 2))
        self.middle, self.coarse = halving(64, 2), nn.Sequential(halving(128, 1), unit(256, 128))
        self.pooled = unit(512, 256)
        self.up = nn.ModuleList([Stage(384, 128), Stage(192, 64)])
        self.shrink = nn.ModuleList([unit(64, 64, 3, 2), unit(128, 128, 3, 2)])
        self.down = nn.ModuleList([Stage(192, 128), Stage(384, 256)])
        self.sides, self.classes = heads(64, 4 * BINS), heads(CLASSES, CLASSES)

    def pyramid(self, x: Tensor) -> list[Tensor]:
        fine = self.fine(x)
        middle = self.middle(fine)
        pools = [self.coarse(middle)]
        for _ in range(3):
            pools.append(nn.functional.max_pool2d(pools[-1], 5, 1, 2))
        levels = [self.pooled(torch.cat(pools, 1))]
        for stage, skip in zip(self.up, (middle, fine), strict=True):
            larger = nn.functional.interpolate(levels[-1], scale_factor=2.0)
            levels.append(stage(torch.cat([larger, skip], 1)))
        results = [levels.pop()]
        for shrink, stage in zip(self.shrink, self.down, strict=True):
            results.append(stage(torch.cat([shrink(results[-1]), levels.pop()], 1)))
        return results

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Each anchor's box and class scores, for the first picture."""
        boxes, scores = [], []
        for k, level in enumerate(self.pyramid(x)):
            bins = self.sides[k](level)[0].reshape(4, BINS, -1).softmax(1)
            reach = (bins * torch.arange(BINS)[:, None]).sum(1)
            cells = torch.arange(int(level.shape[-1])) + 0.5
            centres = torch.cartesian_prod(cells, cells).flip(1).T
            boxes.append(torch.cat([centres - reach[:2], centres + reach[2:]]) * STRIDES[k])
            scores.append(self.classes[k](level)[0].flatten(1).sigmoid())
        return torch.cat(boxes, 1).T, torch.cat(scores, 1).T


def threshold_passed_by(count: int, scores: Tensor) -> float:
    return float(scores.flatten().topk(count + 1).values[-2:].mean())


@torch.no_grad()
def yolo() -> Export:
    model = condition(Yolo(), images(2, 320))
    least = threshold_passed_by(YOLO_CANDIDATES, model(images(1, 640))[1].amax(1))

    def detect(model: nn.Module, x: Tensor) -> tuple[Tensor, ...]:
        boxes, classes = model(x)
        scores, labels = classes.max(1)
        boxes, scores, labels = (y[scores > least] for y in (boxes, scores, labels))
        apart = boxes + 4096 * labels[:, None]  # Boxes of different classes never overlap.
        kept = torchvision.ops.nms(apart, scores, 0.7)[:100]
        return boxes[kept], scores[kept], labels[kept]

    picture = without_close_ranks(lambda: images(1, 640), lambda x: detect(model, x)[1], 5e-6)
    return Export(Call(model, detect), {"input": picture}, outputs=DETECTIONS)


@torch.no_grad()
def ssdlite() -> Export:
    model = detection.ssdlite320_mobilenet_v3_large(weights_backbone=None, detections_per_img=100)
    logits = Call(model, lambda m, x: m.head(list(m.backbone(x).values()))["cls_logits"])
    condition(logits, images(8, 320))
    picture = images(1, 320)
    model.score_thresh = threshold_passed_by(SSD_CANDIDATES, logits(picture).softmax(2)[..., 1:])

    def detect(model: nn.Module, x: Tensor) -> tuple[Tensor, ...]:
        (found,) = model([x[0]])
        return tuple(found[name] for name in DETECTIONS)

    # The model maps pixels from 0..1 to -1..1 itself.
    return Export(Call(model, detect), {"input": picture / 2 + 0.5}, outputs=DETECTIONS)
