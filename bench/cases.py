"""Benchmark models in ONNX's test-data layout, and how close their outputs must be."""

import contextlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import built
import numpy as np
from numpy.typing import NDArray

Tensor = NDArray[Any]

# Of the largest expected magnitude. The peers themselves differ by 1 to 2% on int8 models.
FLOAT_TOLERANCE, QUANTISED_TOLERANCE = 2e-4, 5e-2
QUANTISING_OPERATIONS = {"quantizeLinear", "matmulInteger", "convInteger"}


@dataclass
class Case:
    name: str
    path: Path
    feed: dict[str, Tensor]
    expected: list[Tensor]
    dims: dict[str, int]  # the sizes that `feed` gives the named dimensions
    flops: float
    quantised: bool

    @property
    def tolerance(self) -> float:
        return QUANTISED_TOLERANCE if self.quantised else FLOAT_TOLERANCE


def read_tensors(folder: Path, stem: str) -> list[Tensor]:
    import onnx  # Not at the top: a worker's time and memory should be its engine's alone.

    paths = [folder / f"{stem}_{k}.pb" for k in range(len(list(folder.glob(f"{stem}_*.pb"))))]
    return [onnx.numpy_helper.to_array(onnx.load_tensor(path)).copy() for path in paths]


def operations(path: Path) -> set[str]:
    """The operators of the graph that weftnn reads from a file."""
    listing = built.command("inspect", path, "--shapes")
    return set(re.findall(r" = (\w+)\(", listing.partition("\nValues\n")[2]))


def load_case(folder: Path) -> Case:
    """Raises weftnn's error for a model that it cannot read."""
    weftnn, path, data = built.package(), folder / "model.onnx", folder / "test_data_set_0"
    network = weftnn.load_network(path, copy_weights=False)
    feed = dict(zip((x.name for x in network.inputs), read_tensors(data, "input"), strict=True))
    dims = {
        name: size
        for x in network.inputs
        for name, size in zip(x.shape or (), feed[x.name].shape, strict=False)
        if isinstance(name, str)
    }
    with contextlib.suppress(weftnn.Error):  # An axis that the file does not name stays at 1.
        network = weftnn.load_network(path, dims=dims, copy_weights=False)
    quantised = bool(operations(path) & QUANTISING_OPERATIONS)
    return Case(
        folder.name, path, feed, read_tensors(data, "output"), dims, network.flops, quantised
    )


def relative_error(found: Sequence[Tensor], expected: Sequence[Tensor]) -> float:
    """The worst difference, as a share of its output's largest expected magnitude."""
    if [(x.dtype, x.shape) for x in found] != [(x.dtype, x.shape) for x in expected]:
        return np.inf
    worst = 0.0
    for a, b in zip(found, expected, strict=True):
        difference = np.abs(a.astype(np.float64) - b).max(initial=0)
        if difference != 0:
            error = difference / max(float(np.abs(b).max()), np.finfo(np.float32).tiny)
            worst = max(worst, np.nan_to_num(error, nan=np.inf))
    return float(worst)
