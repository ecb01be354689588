"""Choosing among the execution providers that a caller lists."""

import itertools
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from . import _native
from ._errors import InvalidArgument, NotFoundError

CPU = "CPUExecutionProvider"
GPUS = CUDA, ROCM = "CUDAExecutionProvider", "ROCMExecutionProvider"

Options: TypeAlias = Mapping[str, Any]
Providers: TypeAlias = Sequence[str | tuple[str, Options]]


class Provider(NamedTuple):
    name: str
    options: dict[str, str]
    device: str
    allow_tf32: bool


def parse(entry: object, options: Options | None) -> tuple[str, dict[str, str]]:
    if not isinstance(options := options or {}, Mapping):
        raise InvalidArgument(f"a provider's options are {options!r}, expected a dict")
    match entry:
        case str(name):
            pass
        case (str(name), Mapping() as own):
            options = {**own, **options}
        case _:
            raise InvalidArgument(f"a provider is {entry!r}, expected a name or (name, options)")
    return name, {str(key): str(value) for key, value in options.items()}


def choose(
    providers: Providers | None,
    options: Sequence[Options] | Options | None,
    default: Providers = (),
) -> Provider:
    """The first that is available, or else the CPU."""
    entries = [providers] if isinstance(providers, str) else providers or default or [CPU]
    if not providers:
        options = None
    elif isinstance(options, Mapping):  # ONNX Runtime survives this slip, so programs have it.
        options = [options] + [{}] * (len(entries) - 1)
    if options and len(options) != len(entries):
        raise InvalidArgument(f"{len(entries)} providers have {len(options)} provider_options")
    problems: list[str] = []
    for name, own in [*map(parse, entries, options or [{}] * len(entries)), (CPU, {})]:
        try:
            device, allow_tf32 = _native.choose_provider(name, own.items())
        except NotFoundError as error:
            problems.append(str(error))
        else:
            break
    for text in problems:
        warnings.warn(f"{text}; using {name}", stacklevel=3)
    if name in GPUS:
        own.setdefault("device_id", "0")  # Clients read it back.
    return Provider(name, own, device, allow_tf32)


def get_all_providers() -> list[str]:
    return [*GPUS, "DnnlExecutionProvider", CPU]


def get_available_providers() -> list[str]:
    names = map(_native.provider_name, itertools.count())
    return [str(name) for name in itertools.takewhile(bool, names)]


def get_device() -> str:
    return "CPU" if set(GPUS).isdisjoint(get_available_providers()) else "GPU"
