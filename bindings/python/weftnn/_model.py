"""Loading a model in any format, and running it."""

import os
import pathlib
from collections.abc import Container, Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from weftnn import _native
from weftnn._arrays import Array, native_dtype
from weftnn._errors import InvalidArgument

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
        self._input_names = tuple(info.name for info in self.inputs)
        self._optional = frozenset(
            info.name for info in self.inputs if isinstance(info, ContainerInfo) and info.optional
        )
        self._output_names = tuple(info.name for info in self.outputs)
        self._dtypes = tuple(native_dtype(info.data_type) for info in self.outputs)
        self._idle: list[object] = []  # Taking from and adding to a list need no lock.

    def run(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """Runs on a value for each input, and gives each output by name."""
        return dict(zip(self._output_names, self._run(inputs), strict=True))

    def tie(self, pairs: Mapping[str, str]) -> "State":
        """A new state, in which each output named in `pairs` is an input of the next run."""
        return State(self, pairs)

    def _run(self, inputs: Mapping[str, Any]) -> list[Array]:
        runner = self._take_runner()
        outputs = self._run_on(runner, inputs)
        # After a failure, the runner is dropped, along with any cancellation that it still holds.
        self._idle.append(runner)
        return outputs

    def _take_runner(self) -> object:
        try:
            return self._idle.pop()
        except IndexError:
            pass
        return _native.create_runner(self._handle, self._input_names, np.empty, self._dtypes)

    def _run_on(self, runner: object, inputs: Mapping[str, Any]) -> list[Array]:
        return run_checked(runner, inputs, self._input_names, self._optional)

    def __reduce__(self) -> tuple[Any, ...]:
        if self._origin is None:
            raise TypeError("only a model from weftnn.load can be pickled")
        return load_model, self._origin


class State:
    """A sequence of runs of one model, from `Model.tie`. One thread may use it at a time."""

    def __init__(self, model: Model, pairs: Mapping[str, str]) -> None:
        inputs, outputs = model._input_names, model._output_names
        places = [
            (find_name("output", output, outputs), find_name("input", name, inputs))
            for output, name in pairs.items()
        ]
        self._tied = {inputs[index]: index for _, index in places}
        self._input_names = tuple(name for name in inputs if name not in self._tied)
        self._optional = model._optional
        self._outputs = {name: k for k, name in enumerate(outputs) if name not in pairs}
        self._runner = _native.create_runner(
            model._handle,
            tuple(None if name in self._tied else name for name in inputs),
            np.empty,
            tuple(name not in pairs and t for name, t in zip(outputs, model._dtypes, strict=True)),
        )
        for output, index in places:
            _native.tie(self._runner, output, index)

    def run(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """As `Model.run`, without the tied inputs and outputs. A failure changes no state."""
        results = run_checked(self._runner, inputs, self._input_names, self._optional, self._tied)
        return {name: results[index] for name, index in self._outputs.items()}

    def reset(self) -> None:
        """Returns to the start: zeros, and empty caches."""
        _native.reset_state(self._runner)

    def read(self, name: str) -> Array:
        """A copy of what the next run will have for a tied input."""
        return _native.read_state(self._runner, self._find(name))

    def write(self, name: str, value: object) -> None:
        """Replaces that with a copy of `value`."""
        _native.write_state(self._runner, self._find(name), value)

    @property
    def bytes_copied(self) -> int:
        """How much of the state the last run copied or rewrote: 0 if all of it grew in place."""
        return _native.state_bytes_copied(self._runner)

    def set_profiling(self, enabled: bool) -> None:
        """Has later runs measure `binding_seconds`, which slows them a little."""
        _native.set_profiling(self._runner, enabled)

    @property
    def binding_seconds(self) -> float:
        """What the last run spent on fitting its steps to new shapes: 0 unless it was profiled."""
        return _native.binding_seconds(self._runner)

    def _find(self, name: str) -> int:
        if name not in self._tied:
            raise unknown_name("tied input", name, self._tied)
        return self._tied[name]


def run_checked(
    runner: object,
    inputs: Mapping[str, Any],
    names: tuple[str, ...],
    optional: Container[str],
    tied: Container[str] = (),
) -> list[Array]:
    if type(inputs) is not dict or len(inputs) != len(names) or optional:
        check_names(inputs, names, optional, tied)
    try:
        return _native.run(runner, inputs)
    except KeyError:
        check_names(inputs, names, optional, tied)
        raise


def check_names(
    inputs: Mapping[str, Any],
    names: tuple[str, ...],
    optional: Container[str],
    tied: Container[str],
) -> None:
    if not isinstance(inputs, Mapping):
        raise InvalidArgument(f"the inputs are a {type(inputs).__name__}, expected a dict")
    for name in inputs:
        if name in tied:
            raise InvalidArgument(f"input {name!r} is tied, so only `write` can set it") from None
        if name not in names:
            raise unknown_name("input", name, names) from None
    if missing := [name for name in names if name not in inputs and name not in optional]:
        raise InvalidArgument(f"required inputs are missing: {', '.join(missing)}") from None


def find_name(kind: str, name: str, names: tuple[str, ...]) -> int:
    if name not in names:
        raise unknown_name(kind, name, names)
    return names.index(name)


def unknown_name(kind: str, name: object, names: Iterable[str]) -> InvalidArgument:
    return InvalidArgument(f"the model has no {kind} {name!r}; it has {', '.join(names) or 'none'}")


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
) -> Model:
    """Loads and compiles a model from a path or from bytes. The format is recognised by content."""
    sizes, free = tuple((dims or {}).items()), name_list(free_inputs)
    options = LoadOptions(sizes, free, device, threads, reference, copy_weights, allow_tf32)
    return load_model(source, options)
