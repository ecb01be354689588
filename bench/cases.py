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
# For sound whose phase is chaotic. Engines differ by about 0.3 on Kokoro; half the volume is 0.5.
SPECTRUM_TOLERANCE, SPECTRUM_WINDOW = 0.45, 256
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
    by_spectra: bool

    @property
    def tolerance(self) -> float:
        if self.by_spectra:
            return SPECTRUM_TOLERANCE
        return QUANTISED_TOLERANCE if self.quantised else FLOAT_TOLERANCE

    def error(self, found: Sequence[Tensor]) -> float:
        return (spectrum_error if self.by_spectra else relative_error)(found, self.expected)

    def describe_error(self, error: float) -> str:
        scale = "spectrogram's norm" if self.by_spectra else "largest magnitude"
        return f"its outputs are off by {error:.1e} of their {scale}"


def read_tensors(folder: Path, stem: str) -> list[Tensor]:
    import onnx  # Not at the top: a worker's time and memory should be its engine's alone.

    paths = [folder / f"{stem}_{k}.pb" for k in range(len(list(folder.glob(f"{stem}_*.pb"))))]
    return [onnx.numpy_helper.to_array(onnx.load_tensor(path)).copy() for path in paths]


def model_bytes(folder: Path) -> int:
    """With its external data."""
    return sum(path.stat().st_size for path in folder.glob("model.onnx*"))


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
    expected, by_spectra = read_tensors(data, "output"), (folder / "compare_spectra").exists()
    return Case(folder.name, path, feed, expected, dims, network.flops, quantised, by_spectra)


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


def spectrogram(sound: Tensor) -> Tensor:
    frames = np.lib.stride_tricks.sliding_window_view(sound.ravel(), SPECTRUM_WINDOW)
    return np.abs(np.fft.rfft(frames[:: SPECTRUM_WINDOW // 4] * np.hanning(SPECTRUM_WINDOW)))


def spectrum_error(found: Sequence[Tensor], expected: Sequence[Tensor]) -> float:
    """The worst distance between spectrograms, as a share of the expected one's norm."""
    if relative_error(found, expected) == np.inf:  # Another length, or not finite.
        return np.inf
    pairs = zip(map(spectrogram, found), map(spectrogram, expected), strict=True)
    return max(float(np.linalg.norm(a - b) / np.linalg.norm(b)) for a, b in pairs)
