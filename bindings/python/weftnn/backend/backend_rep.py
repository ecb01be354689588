"""A model that is ready to run through ONNX's back-end interface."""

from collections.abc import Mapping
from typing import Any

from onnx.backend.base import BackendRep

from .. import InferenceSession, RunOptions, _errors


def set_options(options: object, settings: Mapping[str, Any]) -> None:
    """Callers pass one set of keywords to both steps, so each takes only those that it knows."""
    for name, value in settings.items():
        # As in ONNX Runtime, these are only for options that the caller makes.
        if name in ("terminate", "enable_profiling", "optimized_model_filepath"):
            raise _errors.Misuse(f"{name} cannot be set through the back end")
        if hasattr(options, name):
            setattr(options, name, value)


class OnnxRuntimeBackendRep(BackendRep):
    def __init__(self, session: InferenceSession) -> None:
        self._session = session

    def run(self, inputs: Any, **kwargs: Any) -> Any:
        """Takes a list of the model's inputs in order, a dict of them, or the only one."""
        options = RunOptions()
        set_options(options, kwargs)
        if not isinstance(inputs, Mapping):
            values = inputs if isinstance(inputs, list) else [inputs]
            names = [info.name for info in self._session.get_inputs()]
            if len(values) < len(names):
                raise _errors.Misuse(f"found {len(values)} inputs, expected {len(names)}")
            inputs = dict(zip(names, values, strict=False))
        return self._session.run(None, inputs, options)
