"""Preparing and running models through ONNX's back-end interface."""

from typing import Any

import onnx
from onnx.backend.base import Backend

from .. import InferenceSession, SessionOptions, _errors, get_available_providers, get_device
from .backend_rep import OnnxRuntimeBackendRep, set_options


class OnnxRuntimeBackend(Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        kind = device.partition(":")[0]
        return kind == "CPU" or (kind in ("CUDA", "GPU") and get_device() == "GPU")

    @classmethod
    def is_compatible(cls, model: Any, device: str | None = None, **kwargs: Any) -> bool:
        return cls.supports_device(device or "CPU")

    @classmethod
    def prepare(cls, model: Any, device: str | None = None, **kwargs: Any) -> OnnxRuntimeBackendRep:
        """`model` is a ModelProto, its path or bytes, a session, or what this returned."""
        if isinstance(model, OnnxRuntimeBackendRep):
            return model
        if isinstance(model, InferenceSession):
            return OnnxRuntimeBackendRep(model)
        if not cls.is_compatible(model, device):
            raise _errors.Misuse(f"weftnn found no {device!r} device on this machine")
        options = SessionOptions()
        set_options(options, kwargs)
        on_gpu = get_device() == "GPU" and not (device or "").startswith("CPU")
        provider = get_available_providers()[0 if on_gpu else -1]
        index = (device or "").partition(":")[2]
        settings = {"device_id": index} if on_gpu and index else {}
        source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
        return OnnxRuntimeBackendRep(InferenceSession(source, options, [(provider, settings)]))

    @classmethod
    def run_model(cls, model: Any, inputs: Any, device: str | None = None, **kwargs: Any) -> Any:
        return cls.prepare(model, device, **kwargs).run(inputs, **kwargs)

    @classmethod
    def run_node(cls, node: Any, inputs: Any, *arguments: Any, **kwargs: Any) -> Any:
        raise _errors.NotSupportedError("the back end runs whole models, not single nodes")


is_compatible = OnnxRuntimeBackend.is_compatible
prepare = OnnxRuntimeBackend.prepare
run = OnnxRuntimeBackend.run_model
supports_device = OnnxRuntimeBackend.supports_device
