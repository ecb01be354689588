"""Loading a model in any format, and running it."""

import os
import pathlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from . import _native
from ._arrays import Array, native_dtype, refuse_name
from ._errors import InvalidArgument

Path: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = Path | bytes | bytearray | memoryview
Shape: TypeAlias = tuple[int | str | None, ...]


class ValueInfo(NamedTuple):
    """An input or output. A dynamic size is its name. `shape` is None if only a run can tell."""

    name: str
    data_type: str
    shape: Shape | None


class ContainerInfo(NamedTuple):
    """An input or output that is no plain tensor. The type and shape of a sequence are those of its
    items, and those of a map are its values'."""

    name: str
    data_type: str
    shape: Shape | None
    kind: str  # "tensor", "sequence", "map" or "map_sequence"
    optional: bool
    key_type: str | None


def describe_port(fields: tuple[Any, ...]) -> ValueInfo | ContainerInfo:
    return (ValueInfo if len(fields) == len(ValueInfo._fields) else ContainerInfo)(*fields)


class LoadOptions(NamedTuple):
    """In the order that the extension reads them."""

    dims: tuple[tuple[str, int], ...] = ()
    free_inputs: tuple[str, ...] = ()
    device: str | None = None
    threads: int = 0
    reference: bool = False
    copy_weights: bool = True
    allow_tf32: bool = False
    plain_sums: bool = False
    cache: bytes | None = None


def name_list(names: Iterable[str]) -> tuple[str, ...]:
    """A string is one name, not a name for each of its letters."""
    return (names,) if isinstance(names, str) else tuple(names)


def encode_source(source: Source) -> tuple[bytes, bool]:
    """A path's or a model's bytes, and whether they are a path."""
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source), False
    if isinstance(source, str | os.PathLike):
        return os.fsencode(source), True
    raise InvalidArgument(f"the model is a {type(source).__name__}, expected a path or bytes")


def anchored(source: Source) -> Source:
    """A source that means the same later, and in another folder."""
    data, is_path = encode_source(source)
    return str(pathlib.Path(os.fsdecode(data)).absolute()) if is_path else data


class Pool(NamedTuple):
    """A C session, with what each run of it needs, in the order that the extension reads them."""

    handle: object
    inputs: dict[str, int]  # those with a default too
    outputs: dict[str, int]
    empty: Callable[..., Array]
    dtypes: tuple[np.dtype[Any] | None, ...]
    skips_none: bool  # To ONNX Runtime a None counts as not fed, whatever its name.


def make_pool(handle: object, skips_none: bool = True) -> Pool:
    inputs, defaults, outputs = _native.session_ports(handle)
    return Pool(
        handle,
        {info[0]: k for k, info in enumerate(inputs + defaults)},
        {info[0]: k for k, info in enumerate(outputs)},
        np.empty,
        tuple(native_dtype(info[1]) for info in outputs),
        skips_none,
    )


def as_dict(inputs: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(inputs, Mapping):
        raise InvalidArgument(f"the inputs are a {type(inputs).__name__}, expected a dict")
    return dict(inputs)


class Described:
    """What models and networks both tell."""

    def __init__(self, description: "_native.Description") -> None:
        inputs, outputs, metadata = description
        self.inputs = [describe_port(info) for info in inputs]
        self.outputs = [describe_port(info) for info in outputs]
        self.metadata = dict(metadata)


class Model(Described):
    """A compiled model, from `load`. Any number of threads may run it at once."""

    def __init__(self, handle: object, origin: tuple[Source, LoadOptions] | None = None) -> None:
        super().__init__(_native.describe_model(handle))
        self._handle, self._origin = handle, origin
        self._pool = make_pool(_native.create_session(handle), skips_none=False)
        self._output_names = tuple(info.name for info in self.outputs)

    def run(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """Runs on a value for each input, and gives each output by name."""
        feed = inputs if type(inputs) is dict else as_dict(inputs)
        outputs = _native.run(self._pool, None, feed, None, None)
        return dict(zip(self._output_names, outputs, strict=True))

    def tie(self, pairs: Mapping[str, str]) -> "State":
        """A new state, in which each output named in `pairs` is an input of the next run."""
        return State(self, pairs)

    def __reduce__(self) -> tuple[Any, ...]:
        if self._origin is None:
            raise TypeError("only a model from weftnn.load can be pickled")
        return load_model, self._origin


class State:
    """A sequence of runs of one model, from `Model.tie`. One thread may use it at a time."""

    def __init__(self, model: Model, pairs: Mapping[str, str]) -> None:
        inputs, outputs = model._pool.inputs, model._pool.outputs
        places = [
            (find_name("output", output, outputs), find_name("input", name, inputs))
            for output, name in pairs.items()
        ]
        self._tied = {name: inputs[name] for name in pairs.values()}
        self._input_names = tuple(name for name in inputs if name not in self._tied)
        self._optional = frozenset(
            info.name for info in model.inputs if isinstance(info, ContainerInfo) and info.optional
        )
        names = model._output_names
        self._output_names = tuple(name for name in names if name not in pairs)
        self._handle = _native.create_state(
            model._handle,
            tuple(None if name in self._tied else name for name in inputs),
            np.empty,
            tuple(
                name not in pairs and t for name, t in zip(names, model._pool.dtypes, strict=True)
            ),
        )
        for output, index in places:
            _native.tie(self._handle, output, index)

    def run(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """As `Model.run`, without the tied inputs and outputs. A failure changes no state."""
        if type(inputs) is not dict or len(inputs) != len(self._input_names) or self._optional:
            self._check_names(inputs)
        try:
            outputs = _native.run_state(self._handle, inputs)
        except KeyError:
            self._check_names(inputs)
            raise
        return dict(zip(self._output_names, outputs, strict=True))

    def _check_names(self, inputs: Mapping[str, Any]) -> None:
        for name in as_dict(inputs):
            if name in self._tied:
                raise InvalidArgument(
                    f"input {name!r} is tied, so only `write` can set it"
                ) from None
            if name not in self._input_names:
                refuse_name("input", name, self._input_names)
        absent = (name for name in self._input_names if name not in inputs)
        if missing := [name for name in absent if name not in self._optional]:
            raise InvalidArgument(f"required inputs are missing: {', '.join(missing)}") from None

    def reset(self) -> None:
        """Returns to the start: zeros, and empty caches."""
        _native.reset_state(self._handle)

    def read(self, name: str) -> Array:
        """A copy of what the next run will have for a tied input."""
        return _native.read_state(self._handle, self._find(name))

    def write(self, name: str, value: object) -> None:
        """Replaces that with a copy of `value`."""
        _native.write_state(self._handle, self._find(name), value)

    @property
    def bytes_copied(self) -> int:
        """How much of the state the last run copied or rewrote: 0 if all of it grew in place."""
        return _native.state_bytes_copied(self._handle)

    def set_profiling(self, enabled: bool) -> None:
        """Has later runs measure `binding_seconds`, which slows them a little."""
        _native.set_profiling(self._handle, enabled)

    @property
    def binding_seconds(self) -> float:
        """What the last run spent on fitting its steps to new shapes: 0 unless it was profiled."""
        return _native.binding_seconds(self._handle)

    def _find(self, name: str) -> int:
        return find_name("tied input", name, self._tied)


def find_name(kind: str, name: str, indices: Mapping[str, int]) -> int:
    if name not in indices:
        refuse_name(kind, name, indices)
    return indices[name]


def load_model(source: Source, options: LoadOptions) -> Model:
    handle = _native.load_model(*encode_source(source), options)
    return Model(handle, (anchored(source), options))


def load(
    source: Source,
    *,
    device: str = "cpu",
    threads: int = 0,
    dims: Mapping[str, int] | None = None,
    free_inputs: Iterable[str] = (),
    reference: bool = False,
    copy_weights: bool = True,
    allow_tf32: bool = False,
    plain_sums: bool = False,
    cache: str | os.PathLike[str] | None = None,
) -> Model:
    """Loads and compiles a model from a path or from bytes. The format is recognised by content."""
    sizes, free = tuple((dims or {}).items()), name_list(free_inputs)
    folder = None if cache is None else os.fsencode(cache and os.path.abspath(cache))
    options = LoadOptions(
        sizes, free, device, threads, reference, copy_weights, allow_tf32, plain_sums, folder
    )
    return load_model(source, options)
