"""What quantising a model reports."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from ._errors import InvalidArgument

Quantization: TypeAlias = Literal["int8", "int4", "float16"]
CODES = {None: 0, "int8": 1, "int4": 2, "float16": 3}  # weft_quantization


class WeightInfo(NamedTuple):
    """One float tensor. `reason` says why it stayed in float, and is None if it was quantised."""

    name: str
    data_type: str
    new_data_type: str
    bytes: int
    new_bytes: int
    block_size: int
    reason: str | None


class OutputError(NamedTuple):
    """`relative` is the norm of the difference over that of the original. Both are infinite if the
    shapes differ."""

    relative: float
    largest: float


class QuantizationReport(NamedTuple):
    """The sizes are those of the files. `new_bytes` is 0 for a form that cannot be loaded."""

    bytes: int
    new_bytes: int
    weights: list[WeightInfo]
    errors: dict[str, OutputError]


def quantization_code(quantize: Quantization | None) -> int:
    if quantize not in CODES:
        raise InvalidArgument(f"quantize is {quantize!r}, expected 'int8', 'int4' or 'float16'")
    return CODES[quantize]


def elements(value: Any) -> Any:
    """Those of a tensor, a sequence, a map or an optional, in one vector."""
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list) or value is None:
        return np.concatenate([elements(item) for item in value]) if value else np.zeros(0)
    return np.ravel(value)


def output_error(found: Any, expected: Any) -> OutputError:
    """Elements that are NaN in both, or the same infinity, agree. Unequal strings differ by 1."""
    x, y = elements(found), elements(expected)
    if x.shape != y.shape:
        return OutputError(np.inf, np.inf)
    if y.dtype.kind in "OUS":
        x, y = 1 + (x != y), np.ones(y.shape)
    x, y = x.astype(np.float64), y.astype(np.float64)
    differs = (x != y) & ~(np.isnan(x) & np.isnan(y))
    if not differs.any():
        return OutputError(0.0, 0.0)
    errors = np.abs(x[differs] - y[differs])
    errors[np.isnan(errors)] = np.inf
    size = float(np.linalg.norm(y[np.isfinite(y)]))
    return OutputError(
        float(np.linalg.norm(errors)) / size if size else np.inf, float(errors.max())
    )
