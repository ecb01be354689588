"""ONNX Runtime's execution providers, as weftnn's devices."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from weftnn import _native
from weftnn._errors import Error, InvalidArgument, NotSupportedError

CPU = "CPUExecutionProvider"
# In order of preference.
DEVICES = {
    "CUDAExecutionProvider": "cuda",
    "ROCMExecutionProvider": "hip",
    CPU: "cpu",
    "DnnlExecutionProvider": "mkldnn",
}

Options: TypeAlias = Mapping[str, Any]
Providers: TypeAlias = Sequence[str | tuple[str, Options]]


class Provider(NamedTuple):
    name: str
    options: dict[str, str]

    @property
    def device(self) -> str:
        device = DEVICES.get(self.name, self.name)
        return f"{device}:{self.options['device_id']}" if "device_id" in self.options else device

    @property
    def allow_tf32(self) -> bool:
        return self.options.get("use_tf32", "0").lower() in ("1", "true")

    def problem(self) -> str | None:
        """Why it cannot be used here."""
        if self.name.endswith("ExecutionProvider") and self.name not in DEVICES:
            return "weftnn has no such provider"
        try:
            _native.describe_device(self.device)
        except Error as error:
            return str(error)
        return None


def parse(entry: object, options: Options) -> Provider:
    match entry:
        case str(name):
            pass
        case (str(name), Mapping() as own):
            options = {**own, **options}
        case _:
            raise InvalidArgument(f"a provider is {entry!r}, expected a name or (name, options)")
    return Provider(name, {key: str(value) for key, value in options.items()})


def choose(providers: Providers | None, options: Sequence[Options] | None) -> Provider:
    """The first that is available."""
    entries = [providers] if isinstance(providers, str) else providers or [CPU]
    if options and len(options) != len(entries):
        raise InvalidArgument(f"{len(entries)} providers have {len(options)} provider_options")
    problems: list[str] = []
    for provider in list(map(parse, entries, options or [{}] * len(entries))):
        problem = provider.problem()
        if problem is None:
            for text in problems:
                warnings.warn(f"{text}; using {provider.name}", stacklevel=4)
            return provider
        problems.append(f"{provider.name} is not available: {problem}")
    raise NotSupportedError("; ".join(problems))


def get_all_providers() -> list[str]:
    return list(DEVICES)


def get_available_providers() -> list[str]:
    return [name for name in DEVICES if Provider(name, {}).problem() is None]


def get_device() -> str:
    return "CPU" if get_available_providers()[0] == CPU else "GPU"
