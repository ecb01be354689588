"""ONNX Runtime's option objects and enumerations."""

import operator
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple, NoReturn

import numpy as np

from . import _native
from ._absent import AbsentMember
from ._arrays import Array, Part, to_part
from ._devices import OrtEpDevice, get_ep_devices
from ._errors import Misuse, NotSupportedError
from ._model import LoadOptions, Path
from ._providers import Provider, get_available_providers
from ._values import OrtValue, expect_value


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


class OrtExecutionProviderDevicePolicy(IntEnum):
    DEFAULT = 0
    PREFER_CPU = 1
    PREFER_NPU = 2
    PREFER_GPU = 3
    MAX_PERFORMANCE = 4
    MAX_EFFICIENCY = 5
    MIN_OVERALL_POWER = 6


class Recipe(NamedTuple):
    """How to load a session, in the order that the extension reads it."""

    model: LoadOptions
    settings: tuple[tuple[str, str], ...]
    initializers: tuple[tuple[str, Part], ...]
    files: tuple[tuple[str, Array], ...]
    trace_prefix: bytes | None
    optimized_path: bytes | None


def add_entry(entries: dict[str, str], key: object, value: object) -> None:
    key, value = (x.decode() if isinstance(x, bytes) else x for x in (key, value))
    if not (key and isinstance(key, str) and isinstance(value, str)):
        raise Misuse(f"a configuration entry is {key!r}: {value!r}, expected a name and a string")
    entries[key] = value


def find_entry(entries: Mapping[str, str], key: str) -> str:
    if key not in entries:
        raise Misuse(f"the options have no entry {key!r}")
    return entries[key]


def check_lengths(**lists: Sequence[object]) -> None:
    if len(set(map(len, lists.values()))) > 1:
        counts = ", ".join(f"{len(items)} {name}" for name, items in lists.items())
        raise Misuse(f"the lists differ in length: {counts}")


class Stop:
    """The engine's switch for loads and runs. A copy is a switch of its own."""

    def __init__(self, is_on: bool = False) -> None:
        self.handle = _native.create_stop()
        self.set(is_on)

    def set(self, is_on: bool) -> None:
        self.is_on = is_on
        _native.set_stop(self.handle, is_on)

    def __reduce__(self) -> tuple[type["Stop"], tuple[bool]]:
        return Stop, (self.is_on,)


@dataclass(slots=True, kw_only=True, eq=False)
class SessionOptions:
    """The fields that tune ONNX Runtime's own optimiser, memory and log have no effect."""

    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    enable_profiling: bool = False
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    optimized_model_filepath: Path = ""
    profile_file_prefix: str = "onnxruntime_profile_"
    _dims: dict[str, int] = field(default_factory=dict, init=False)
    _entries: dict[str, str] = field(default_factory=dict, init=False)
    _initializers: dict[str, OrtValue] = field(default_factory=dict, init=False)
    _files: dict[str, Array] = field(default_factory=dict, init=False)
    _providers: list[tuple[str, Mapping[str, Any]]] = field(default_factory=list, init=False)
    _policy_choice: list[str] = field(default_factory=list, init=False)  # if none was added
    _load_stop: Stop = field(default_factory=Stop, init=False, repr=False)

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        """As in ONNX Runtime, the first size for a name stands."""
        self._dims.setdefault(name, operator.index(size))

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> None:
        self.add_free_dimension_override_by_name(denotation, size)  # The engine takes either.

    def add_session_config_entry(self, key: str, value: str) -> None:
        add_entry(self._entries, key, value)

    def get_session_config_entry(self, key: str) -> str:
        return find_entry(self._entries, key)

    def add_initializer(self, name: str, value: OrtValue) -> None:
        """Replaces the model's stored tensor of this name."""
        if name in self._initializers:
            raise Misuse(f"the options already have an initializer {name!r}")
        self._initializers[name] = expect_value(value, f"initializer {name!r}")

    def add_external_initializers(self, names: Sequence[str], values: Sequence[OrtValue]) -> None:
        check_lengths(names=names, values=values)
        for name, value in zip(names, values, strict=True):
            self.add_initializer(name, value)

    def add_external_initializers_from_files_in_memory(
        self, names: Sequence[str], buffers: Sequence[Any], lengths: Sequence[int]
    ) -> None:
        check_lengths(names=names, buffers=buffers, lengths=lengths)
        for name, buffer, length in zip(names, buffers, lengths, strict=True):
            content = np.frombuffer(buffer, np.uint8)
            if not 0 <= length <= content.size:
                raise Misuse(f"file {name!r} has length {length}, but {content.size} bytes")
            self._files[name] = content[:length]

    def add_provider(self, name: str, options: Mapping[str, Any]) -> None:
        self._providers.append((name, dict(options)))

    def add_provider_for_devices(
        self, devices: Sequence[OrtEpDevice], options: Mapping[str, Any]
    ) -> None:
        for device in devices:
            self.add_provider(device.ep_name, options)

    def has_providers(self) -> bool:
        return bool(self._providers or self._policy_choice)

    def set_provider_selection_policy(self, policy: OrtExecutionProviderDevicePolicy) -> None:
        policies = OrtExecutionProviderDevicePolicy
        is_fastest = policy in (policies.PREFER_GPU, policies.MAX_PERFORMANCE)
        self._policy_choice = [get_available_providers()[0 if is_fastest else -1]]

    def set_provider_selection_policy_delegate(
        self, delegate: Callable[..., Sequence[OrtEpDevice]]
    ) -> None:
        """The delegate is asked now, so it is told nothing of the model."""
        devices = get_ep_devices()
        self._policy_choice = [x.ep_name for x in delegate(devices, {}, {}, len(devices))]

    def set_load_cancellation_flag(self, value: bool) -> None:
        """Setting it stops the loads that use these options, with an AbortError."""
        self._load_stop.set(value)

    def register_custom_ops_library(self, library_path: str) -> NoReturn:
        raise NotSupportedError(
            f"weftnn cannot load ONNX Runtime's custom operators, such as those of {library_path}"
        )

    set_ep_context_data_read_func = AbsentMember("OrtEpContextData")
    clear_ep_context_data_read_func = AbsentMember("OrtEpContextData")

    def _recipe(self, provider: Provider) -> Recipe:
        model = LoadOptions(
            dims=tuple(self._dims.items()),
            device=provider.device,
            threads=max(operator.index(self.intra_op_num_threads), 0),
            allow_tf32=provider.allow_tf32,
        )
        initializers = tuple(
            (name, to_part(value, value._data_type, f"initializer {name!r}"))
            for name, value in self._initializers.items()
        )
        return Recipe(
            model,
            tuple(self._entries.items()),
            initializers,
            tuple(self._files.items()),
            os.fsencode(self.profile_file_prefix) if self.enable_profiling else None,
            os.fsencode(self.optimized_model_filepath) or None,
        )


class RunOptions:
    """Only `terminate` has an effect."""

    def __init__(self) -> None:
        self.log_severity_level, self.log_verbosity_level, self.logid = -1, 0, ""
        self.only_execute_path_to_fetches = False
        self._stop = Stop()
        self._entries: dict[str, str] = {}

    @property
    def terminate(self) -> bool:
        """Setting it stops the runs that use these options, with an AbortError."""
        return self._stop.is_on

    @terminate.setter
    def terminate(self, value: bool) -> None:
        self._stop.set(value)

    def add_run_config_entry(self, key: str, value: str) -> None:
        add_entry(self._entries, key, value)

    def get_run_config_entry(self, key: str) -> str:
        return find_entry(self._entries, key)

    def add_active_adapter(self, adapter: object) -> NoReturn:
        raise NotSupportedError("weftnn has no LoRA adapters; feed their tensors as inputs")

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_stop": Stop(self.terminate)}
