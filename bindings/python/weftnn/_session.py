"""ONNX Runtime's InferenceSession."""

import copy
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from weftnn import _native, _providers
from weftnn._errors import AbortError, InvalidArgument, InvalidStateError
from weftnn._model import (
    ContainerInfo,
    LoadOptions,
    Model,
    Source,
    ValueInfo,
    anchored,
    load_model,
    name_list,
    unknown_name,
)
from weftnn._network import Network, load_network
from weftnn._options import RunOptions, SessionOptions
from weftnn._providers import CPU, Options, Providers

ONNX_TYPE_NAMES = {"float32": "float", "float64": "double"}

# The most bytes of files that a session keeps a copy of, beside its compiled weights. One with
# defaults is far more likely to compile again.
COPY_LIMIT, COPY_LIMIT_WITH_DEFAULTS = 8 << 20, 48 << 20

NETWORK_LOCK = threading.Lock()


@dataclass
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]


@dataclass
class ModelMetadata:
    producer_name: str
    domain: str
    description: str
    version: int
    custom_metadata_map: dict[str, str]
    graph_name: str = ""
    graph_description: str = ""


def node_arg(info: ValueInfo | ContainerInfo) -> NodeArg:
    element = ONNX_TYPE_NAMES.get(info.data_type, info.data_type)
    text = f"tensor({element})"
    if isinstance(info, ValueInfo):
        return NodeArg(info.name, text, list(info.shape or ()))
    if info.key_type:
        text = f"map({info.key_type},{text})"
    if info.kind.endswith("sequence"):
        text = f"seq({text})"
    sizes = info.shape if info.shape and info.kind == "tensor" else ()
    shape = [None if size == "?" else size for size in sizes]
    return NodeArg(info.name, f"optional({text})" if info.optional else text, shape)


def named_sizes_differ(model: Model, feed: Mapping[str, Any]) -> bool:
    """Whether `feed` gives two sizes to one name of a dimension."""
    sizes: dict[str, int] = {}
    for info in model.inputs:
        if isinstance(info, ValueInfo) and info.name in feed:
            try:
                pairs = zip(info.shape or (), np.shape(feed[info.name]), strict=False)
            except (TypeError, ValueError):
                return False
            if any(isinstance(name, str) and sizes.setdefault(name, n) != n for name, n in pairs):
                return True
    return False


class Origin:
    """What a session compiles, each time that it needs to. That is always the same model, or
    an error if a file that was too large to copy has been overwritten."""

    def __init__(self, source: Source) -> None:
        self._source = anchored(source)
        self._network: Network | None = None
        self.has_defaults = False  # known only of a file
        if isinstance(self._source, str):
            # A mapping survives a file that is replaced, but only a copy one that is overwritten.
            self._network = load_network(self._source, copy_weights=False)
            self.has_defaults = _native.network_default_count(self._network._handle) > 0
            limit = COPY_LIMIT_WITH_DEFAULTS if self.has_defaults else COPY_LIMIT
            if _native.network_file_bytes(self._network._handle) <= limit:
                self._network = load_network(self._source)

    def known_dims(self, dims: Mapping[str, int]) -> tuple[tuple[str, int], ...]:
        """ONNX Runtime ignores an override of a dimension that the model lacks."""
        inputs = (self._network or load_network(self._source)).inputs if dims else []
        tensors = [info for info in inputs if isinstance(info, ValueInfo)]
        names = {size for info in tensors for size in info.shape or ()}
        return tuple(pair for pair in dims.items() if pair[0] in names)

    @property
    def is_rereadable(self) -> bool:
        """Whether what is compiled from now on can read its model again, at any size."""
        return self._network is not None

    def make_rereadable(self) -> None:
        """For bytes this takes a second copy, so it waits until a run needs it."""
        with NETWORK_LOCK:  # A network that was replaced would be lost to its models.
            if self._network is None:
                self._network = load_network(self._source)

    def compile(self, options: LoadOptions) -> Model:
        if self._network is None:
            return load_model(self._source, options)
        return Model(_native.compile_network(self._network._handle, options))

    def __reduce__(self) -> tuple[Any, ...]:
        return Origin, (self._source,)


def run_terminably(model: Model, feed: Mapping[str, Any], options: RunOptions) -> list[Any]:
    runner, watched = model._take_runner(), options._runners
    watched.append(runner)
    try:
        if options.terminate:
            raise AbortError("the run was cancelled")
        outputs = model._run_on(runner, feed)
    finally:
        watched.remove(runner)
    if options._runners is watched:  # Otherwise it may hold a cancellation that came too late.
        model._idle.append(runner)
    return outputs


class InferenceSession:
    """A model behind ONNX Runtime's interface. Threads may share it, and it can be pickled."""

    def __init__(
        self,
        path_or_bytes: Source,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[Options] | None = None,
        **ignored: Any,
    ) -> None:
        if not isinstance(sess_options, SessionOptions | None):
            found = type(sess_options).__name__
            raise InvalidArgument(f"sess_options is a {found}, expected SessionOptions")
        self._origin = Origin(path_or_bytes)
        self._options = sess_options or SessionOptions()
        self._load(providers, provider_options)

    def _load(self, providers: Providers | None, options: Sequence[Options] | None) -> None:
        provider = _providers.choose(providers, options)
        settings = LoadOptions(
            dims=self._origin.known_dims(self._options._dims),
            device=provider.device,
            threads=self._options.intra_op_num_threads,
            allow_tf32=provider.allow_tf32,
        )
        if settings != getattr(self, "_settings", None):
            self._compile(settings)
        self._provider = provider

    def _compile(self, settings: LoadOptions) -> None:
        is_rereadable = self._origin.is_rereadable
        self._model, self._settings = self._origin.compile(settings), settings
        self._positions = {info.name: k for k, info in enumerate(self._model.outputs)}
        self._variants: dict[frozenset[str], Model] = {}
        self._is_rereadable = is_rereadable  # Set last and read first, for other threads' sake.

    def __copy__(self) -> Self:
        """The copy shares what was compiled, so it does not need the files."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        memo[id(self)] = twin = copy.copy(self)
        memo[id(self._origin)] = self._origin
        vars(twin).update(copy.deepcopy(self.__getstate__(), memo))
        return twin

    def __getstate__(self) -> dict[str, Any]:
        return {key: x for key, x in vars(self).items() if key not in ("_model", "_variants")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._compile(self._settings)

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        """Gives the named outputs, or all of them if `output_names` is None or empty."""
        # Before the run, which may be long.
        positions = self._find_outputs(output_names) if output_names else None
        is_rereadable, model = self._is_rereadable, self._model
        if type(input_feed) is not dict or len(input_feed) > len(model.inputs) or model._optional:
            model = self._overriding(input_feed)
        try:
            if run_options is None:
                outputs = model._run(input_feed)
            else:
                outputs = run_terminably(model, input_feed, run_options)
        except TypeError:
            is_feed = isinstance(input_feed, Mapping)
            if is_rereadable or not is_feed or not named_sizes_differ(model, input_feed):
                raise
            self._origin.make_rereadable()
            self._compile(self._settings)
            return self.run(output_names, input_feed, run_options)
        return outputs if positions is None else [outputs[k] for k in positions]

    def _find_outputs(self, names: Sequence[str]) -> list[int]:
        try:
            return [self._positions[name] for name in name_list(names)]
        except KeyError as error:
            raise unknown_name("output", error.args[0], self._positions) from None

    def _overriding(self, feed: Mapping[str, Any]) -> Model:
        """The model compiled again, with the stored defaults that `feed` replaces left free."""
        required = len(self._model.inputs) - len(self._model._optional)
        if not isinstance(feed, Mapping) or len(feed) <= required:
            return self._model
        names = frozenset(feed) - frozenset(self._model._input_names)
        if not names:
            return self._model
        if names not in self._variants:
            try:
                settings = self._settings._replace(free_inputs=tuple(names))
                self._variants[names] = self._origin.compile(settings)
            except TypeError:
                return self._model  # Its run names the input that is unknown.
            except InvalidStateError as error:
                if not self._origin.has_defaults:
                    return self._model
                listed = ", ".join(sorted(map(repr, names)))
                raise InvalidStateError(
                    f"cannot feed {listed}, which the model was compiled without: {error}"
                ) from None
        return self._variants[names]

    def get_inputs(self) -> list[NodeArg]:
        return [node_arg(info) for info in self._model.inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [node_arg(info) for info in self._model.outputs]

    def get_modelmeta(self) -> ModelMetadata:
        entries = dict(self._model.metadata)
        entries.pop("producer_version", None)
        producer, domain, description, version = (
            entries.pop(key, "")
            for key in ("producer_name", "domain", "description", "model_version")
        )
        number = int(version) if version.removeprefix("-").isdecimal() else 0
        return ModelMetadata(producer, domain, description, number, entries)

    def get_providers(self) -> list[str]:
        """The provider in use, then the CPU, which runs whatever a device cannot."""
        return list(self.get_provider_options())

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        options = {self._provider.name: dict(self._provider.options)}
        options.setdefault(CPU, {})
        return options

    def set_providers(
        self, providers: Providers | None = None, provider_options: Sequence[Options] | None = None
    ) -> None:
        self._load(providers, provider_options)

    def get_session_options(self) -> SessionOptions:
        return self._options

    def disable_fallback(self) -> None:
        """Has no effect: a run that fails is never tried again on another provider."""

    def enable_fallback(self) -> None:
        """Has no effect."""


def get_version_string() -> str:
    return _native.VERSION


def accept_and_ignore(*arguments: object, **options: object) -> None:
    """Has no effect: weftnn has no log and no telemetry, and finds drivers by itself."""
