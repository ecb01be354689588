"""ONNX Runtime's InferenceSession."""

import copy
import functools
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn, Self

from . import _native
from ._absent import AbsentMember
from ._arrays import refuse_name
from ._binding import IOBinding, run_on_values
from ._devices import HOST_MEMORY, OrtEpDevice, OrtMemoryInfo, get_ep_devices
from ._errors import (
    DataError,
    FaultyModel,
    InvalidArgument,
    NotSupportedError,
    UnsupportedModel,
)
from ._model import (
    ContainerInfo,
    Source,
    ValueInfo,
    anchored,
    as_dict,
    describe_port,
    encode_source,
    make_pool,
    name_list,
)
from ._options import Recipe, RunOptions, SessionOptions, Stop
from ._providers import CPU, Options, Provider, Providers, choose
from ._values import OrtValue, OrtValueVector, expect_value, type_text
from ._workers import workers


@dataclass(unsafe_hash=True)
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None] = field(hash=False)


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
    text = type_text(info)
    sizes = info.shape if isinstance(info, ValueInfo) or info.kind == "tensor" else ()
    shape = [None if size == "" else size for size in sizes or ()]
    is_optional = isinstance(info, ContainerInfo) and info.optional
    return NodeArg(info.name, f"optional({text})" if is_optional else text, shape)


def stop_of(options: RunOptions | None) -> object:
    if not isinstance(options, RunOptions | None):
        raise InvalidArgument(f"run_options is a {type(options).__name__}, expected RunOptions")
    return options and options._stop.handle


def report(run: Callable[[], list[Any]], callback: Callable[..., object], data: object) -> None:
    try:
        outputs, message = run(), ""
    except Exception as error:
        outputs, message = [], str(error) or repr(error)
    callback(outputs, data, message)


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
        self._source = anchored(path_or_bytes)
        # ONNX Runtime's clients read these private attributes, and the two that `_use` sets.
        self._model_bytes = self._source if isinstance(self._source, bytes) else None
        self._model_path = os.fspath(path_or_bytes) if self._model_bytes is None else None  # type: ignore[arg-type]
        self._sess_options = options = sess_options or SessionOptions()
        provider = choose(providers, provider_options, options._providers or options._policy_choice)
        self._load(options._recipe(provider), options._load_stop)
        self._use(provider)

    def _load(self, recipe: Recipe, stop: Stop) -> None:
        try:
            handle = _native.load_session(*encode_source(self._source), recipe, stop.handle)
        except NotSupportedError as error:
            raise UnsupportedModel(*error.args) from None
        except (DataError, InvalidArgument) as error:
            raise FaultyModel(*error.args) from None
        self._pool, self._recipe = make_pool(handle), recipe._replace(optimized_path=None)
        self._input_infos, self._default_infos, self._output_infos = (
            [describe_port(info) for info in infos] for infos in _native.session_ports(handle)
        )
        self._required = frozenset(
            info.name for info in self._input_infos if not getattr(info, "optional", False)
        )

    def _refuse_incomplete(self, feed: dict[str, Any]) -> NoReturn:
        """ONNX Runtime's Python, unlike its C, wants even an input that the model never reads."""
        for name, value in feed.items():
            if value is not None and name not in self._pool.inputs:
                refuse_name("input", name, self._pool.inputs)
        missing = (name for name in self._pool.inputs if name in self._required - feed.keys())
        raise InvalidArgument(f"required inputs are missing: {', '.join(missing)}")

    def _use(self, provider: Provider) -> None:
        self._provider_options = {provider.name: provider.options}
        self._provider_options.setdefault(CPU, {})
        self._providers = list(self._provider_options)

    def __copy__(self) -> Self:
        """The copy shares what was compiled, so it does not need the files."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        memo[id(self)] = twin = copy.copy(self)
        memo[id(self._recipe)] = self._recipe
        vars(twin).update(copy.deepcopy(self.__getstate__(), memo))
        return twin

    def __getstate__(self) -> dict[str, Any]:
        return {key: x for key, x in vars(self).items() if key != "_pool"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._load(self._recipe, Stop())

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        """Gives the named outputs, or all of them if `output_names` is None or empty."""
        feed = input_feed if type(input_feed) is dict else as_dict(input_feed)
        if not feed.keys() >= self._required:
            self._refuse_incomplete(feed)
        return _native.run(
            self._pool,
            name_list(output_names) if output_names else None,
            feed,
            None if run_options is None else stop_of(run_options),
            None,
        )

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: object,
        run_options: RunOptions | None = None,
    ) -> None:
        """Returns at once. Another thread runs the model, and then calls
        `callback(outputs, user_data, message)`, with no outputs and a message if it failed."""
        feed = as_dict(input_feed)
        if not feed.keys() >= self._required:
            self._refuse_incomplete(feed)
        if not callable(callback):
            raise InvalidArgument(f"the callback is a {type(callback).__name__}, not a function")
        names = name_list(output_names) if output_names else None
        stop_of(run_options)
        # The job holds the session, whose bytes the engine borrows.
        run = functools.partial(InferenceSession.run, self, names, feed, run_options)
        workers.submit(functools.partial(report, run, callback, user_data))

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        values = as_dict(input_dict_ort_values).items()
        feed = {name: expect_value(value, f"input {name!r}")._fed for name, value in values}
        names = name_list(output_names or self._pool.outputs)
        return run_on_values(self, feed, names, (None,) * len(names), stop_of(run_options))

    def run_with_ortvaluevector(
        self,
        run_options: RunOptions | None,
        feed_names: Sequence[str],
        feeds: Sequence[OrtValue],
        fetch_names: Sequence[str],
        fetches: OrtValueVector,
        fetch_devices: object,
    ) -> None:
        """Writes to the values in `fetches`, or adds the outputs to it if it is empty."""
        binding = self.io_binding()
        for name, value in zip(feed_names, feeds, strict=True):
            binding.bind_ortvalue_input(name, value)
        for name in fetch_names:
            binding.bind_output(name)
        for name, value in zip(fetch_names, fetches, strict=bool(fetches)):
            binding.bind_ortvalue_output(name, value)
        self.run_with_iobinding(binding, run_options)
        fetches[:] = binding.get_outputs()

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        if not isinstance(iobinding, IOBinding) or iobinding._session is not self:
            raise InvalidArgument("expected an IOBinding that was made for this session")
        iobinding._run(stop_of(run_options))

    create_ortvalue_from_shape_and_type = staticmethod(OrtValue.ortvalue_from_shape_and_type)

    def get_inputs(self) -> list[NodeArg]:
        return [node_arg(info) for info in self._input_infos]

    def get_outputs(self) -> list[NodeArg]:
        return [node_arg(info) for info in self._output_infos]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The inputs that have a stored default."""
        return [node_arg(info) for info in self._default_infos]

    def get_input_memory_infos(self) -> list[OrtMemoryInfo]:
        return [HOST_MEMORY] * len(self._input_infos)

    def get_output_memory_infos(self) -> list[OrtMemoryInfo]:
        return [HOST_MEMORY] * len(self._output_infos)

    def get_input_epdevices(self) -> list[OrtEpDevice]:
        return get_ep_devices()[-1:] * len(self._input_infos)

    def get_modelmeta(self) -> ModelMetadata:
        metadata = ModelMetadata(*_native.session_metadata(self._pool.handle))
        metadata.custom_metadata_map = dict(metadata.custom_metadata_map)
        return metadata

    # ONNX Runtime's clients read these too.
    _inputs_meta, _outputs_meta = property(get_inputs), property(get_outputs)
    _model_meta = property(get_modelmeta)
    _overridable_initializers = property(get_overridable_initializers)

    @property
    def _sess(self) -> Self:
        """ONNX Runtime wraps an inner object, which its clients reach for."""
        return self

    get_provider_graph_assignment_info = AbsentMember("OrtEpAssigned")

    def get_providers(self) -> list[str]:
        """The provider in use, then the CPU, which runs whatever a device cannot."""
        return list(self._providers)

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return copy.deepcopy(self._provider_options)

    def set_providers(
        self, providers: Providers | None = None, provider_options: Sequence[Options] | None = None
    ) -> None:
        provider = choose(providers, provider_options)
        model = self._sess_options._recipe(provider).model
        model = model._replace(dims=self._recipe.model.dims)
        if model != self._recipe.model:
            self._pool = make_pool(_native.recompile_session(self._pool.handle, model))
            self._recipe = self._recipe._replace(model=model)
        self._use(provider)

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def end_profiling(self) -> str:
        """Writes the Chrome trace, and gives its path, or "" if the session was not profiled."""
        return _native.end_trace(self._pool.handle)

    def get_profiling_start_time_ns(self) -> int:
        return _native.trace_start(self._pool.handle)

    def get_tuning_results(self) -> list[Any]:
        return []

    def _accept_and_ignore(self, *arguments: object, **options: object) -> None:
        """Has no effect: weftnn never tries a failed run on another provider, and has no tuned
        kernels or captured graphs."""

    disable_fallback = enable_fallback = set_ep_dynamic_options = _accept_and_ignore
    set_tuning_results = release_captured_graph = _accept_and_ignore
