"""Models that are not compiled: their shapes, and conversion between formats."""

import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypedDict, Unpack

from . import _native
from ._arrays import DataType, type_name
from ._errors import Error, InvalidArgument, NotSupportedError
from ._model import Described, LoadOptions, Path, Shape, Source, encode_source, load, name_list
from ._quantization import (
    Quantization,
    QuantizationReport,
    WeightInfo,
    output_error,
    quantization_code,
)
from ._table import OPERATORS, Kind, Parameter, make_argument


class SaveOptions(TypedDict, total=False):
    optimize: bool
    strict: bool
    raw_weights: bool
    external_data: bool
    quantize: Quantization | None
    block_size: int
    keep: Iterable[str]
    threads: int
    progress: Callable[[int, int], object] | None


class Network(Described):
    """A model with every shape worked out, from `load_network` or `build_network`."""

    def __init__(self, handle: object) -> None:
        super().__init__(_native.describe_network(handle))
        self._handle = handle

    @property
    def flops(self) -> float:
        """Twice the multiply-adds of its products and convolutions, with dynamic sizes at 1."""
        return _native.network_flops(self._handle)

    def save(
        self,
        path: Path,
        *,
        optimize: bool = False,
        strict: bool = False,
        raw_weights: bool = False,
        external_data: bool = False,
        quantize: Quantization | None = None,
        block_size: int = 0,
        keep: Iterable[str] = (),
        threads: int = 0,
        progress: Callable[[int, int], object] | None = None,
    ) -> QuantizationReport | None:
        """Writes the form that the extension names: .onnx, .webnn, .json, .mjs, .html or .dot.

        With `quantize` it gives a report, and calls `progress` with the bytes done and in all.
        """

        def advance(done: int, total: int) -> None:
            if progress:
                progress(done, total)

        flags = optimize, strict, raw_weights, external_data
        how = quantization_code(quantize), block_size, threads, name_list(keep)
        weights: list[Any] = []
        target = os.fsencode(path)
        for message in _native.save_network(self._handle, target, *flags, *how, advance, weights):
            warnings.warn(message, stacklevel=2)
        if not quantize:
            return None
        try:
            written = _native.network_file_bytes(load_network(path, copy_weights=False)._handle)
        except Error:
            written = 0
        before = _native.network_file_bytes(self._handle)
        return QuantizationReport(before, written, [WeightInfo(*w) for w in weights], {})


def load_network(
    source: Source,
    *,
    dims: Mapping[str, int] | None = None,
    free_inputs: Iterable[str] = (),
    copy_weights: bool = True,
) -> Network:
    """Reads a model and infers its shapes, without compiling it."""
    sizes = tuple((dims or {}).items())
    options = LoadOptions(sizes, name_list(free_inputs), copy_weights=copy_weights)
    return Network(_native.load_network(*encode_source(source), options))


def _draw_refused(source: Source, page: Path, refusal: NotSupportedError) -> None:
    path, is_path = encode_source(source)
    if not is_path:
        raise refusal
    try:
        messages = _native.draw_refused(path, os.fsencode(page), os.fsencode(str(refusal)))
    except NotSupportedError:
        raise refusal from None
    for message in messages:
        warnings.warn(message, stacklevel=3)


def convert(
    source: Source,
    destination: Path,
    *,
    dims: Mapping[str, int] | None = None,
    inputs: Mapping[str, Any] | None = None,
    **options: Unpack[SaveOptions],
) -> QuantizationReport | None:
    """Reads a model in any format, and writes it as `Network.save` does.

    With `quantize` and `inputs`, both models run, and the report has each output's error.
    An ONNX file that is not supported still gives an .html page, with a warning.
    """
    if inputs is not None and not options.get("quantize"):
        raise InvalidArgument(
            "`inputs` are for measuring the error of `quantize`, which is not set"
        )
    expected = {} if inputs is None else load(source, dims=dims).run(inputs)
    try:
        network = load_network(source, dims=dims, copy_weights=False)
    except NotSupportedError as refusal:
        _draw_refused(source, destination, refusal)
        return None
    report = network.save(destination, **options)
    if report and inputs is not None:
        found = load(destination).run(inputs).values()
        for (name, y), x in zip(expected.items(), found, strict=True):
            report.errors[name] = output_error(x, y)
    return report


class Descriptor(NamedTuple):
    data_type: str
    shape: Shape


def infer_shapes(
    operator: str,
    inputs: Iterable[tuple[DataType, Sequence[int | str]]],
    *,
    dims: Mapping[str, int] | None = None,
    **arguments: Any,
) -> list[Descriptor]:
    """One operator's outputs, given a (type, shape) pair for each operand. A size may be a name."""
    op = OPERATORS.get(operator)
    triples = []
    for name, value in arguments.items():
        # squeeze and unsqueeze are outside the table. The engine reports a name that is wrong.
        parameter = (op and op.parameters.get(name)) or Parameter(name, Kind.UINTS, True, {})
        is_list = parameter.kind == Kind.UINTS and isinstance(value, Iterable)
        if is_list and any(isinstance(size, str) for size in value):
            parameter, value = parameter._replace(kind=Kind.CHOICES), [str(x) for x in value]
        triples.append(make_argument(parameter, value))
    shapes = [(type_name(data_type), shape) for data_type, shape in inputs]
    outputs = _native.infer_shapes(
        op.name if op else operator, shapes, triples, (dims or {}).items()
    )
    return [Descriptor(*output) for output in outputs]
