"""The engines under comparison, each set up for its lowest latency.

Each function imports its engine and gives a loader, so that the import is not timed. A loader makes
the first run too. No engine copies an input or an output in a later run. The peers' are bound in
advance, while weftnn's `run` is given its inputs and allocates its outputs each time.
"""

import functools
import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import built
from cases import Case, Tensor
from folders import BUILD

WEFTNN, BASELINE, ORT, OPENVINO = "weftnn", "baseline", "ONNX Runtime", "OpenVINO"
LLAMA_CPP = "llama.cpp"
PEER_PACKAGES = {ORT: "onnxruntime", OPENVINO: "openvino"}
PEERS = tuple(PEER_PACKAGES)


@dataclass(frozen=True)
class Setup:
    engine: str
    threads: int
    device: str = "cpu"
    fixed_shapes: bool = False  # Whether the engine is told the inputs' sizes when it loads.
    build: Path = BUILD
    plain_sums: bool = False

    @property
    def column(self) -> str:
        return self.engine if self.device == "cpu" else f"{self.engine} on {self.device}"


@dataclass
class Loaded:
    run: Callable[[], object]
    outputs: Callable[[], list[Tensor]]


Loader = Callable[[Case, Setup], Loaded]


def import_weftnn() -> Loader:
    weftnn = built.package()

    def load(case: Case, setup: Setup) -> Loaded:
        plain = {"plain_sums": True} if setup.plain_sums else {}  # A baseline may lack the option.
        model = weftnn.load(case.path, threads=setup.threads, device=setup.device, **plain)
        run = functools.partial(model.run, case.feed)
        run()
        return Loaded(run, lambda: list(run().values()))

    return load


def onnxruntime_module() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime as ort

    ort.disable_telemetry_events()
    return ort


def open_session(path: Path, threads: int, dims: Mapping[str, int]) -> Any:
    ort = onnxruntime_module()
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    options.log_severity_level = 3
    options.add_session_config_entry("session.intra_op.allow_spinning", "1")
    for name, size in dims.items():
        options.add_free_dimension_override_by_name(name, size)
    return ort.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def import_onnxruntime() -> Loader:
    onnxruntime_module()

    def load(case: Case, setup: Setup) -> Loaded:
        session = open_session(case.path, setup.threads, case.dims if setup.fixed_shapes else {})
        binding = session.io_binding()
        for name, x in case.feed.items():
            binding.bind_cpu_input(name, x)
        for output in session.get_outputs():
            binding.bind_output(output.name)
        session.run_with_iobinding(binding)
        return Loaded(lambda: session.run_with_iobinding(binding), binding.copy_outputs_to_cpu)

    return load


def import_openvino() -> Loader:
    # Without this module, OpenVINO uses a stub that sends nothing.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino as ov

    def load(case: Case, setup: Setup) -> Loaded:
        core = ov.Core()
        model = core.read_model(case.path)
        if setup.fixed_shapes:
            model.reshape({k: list(x.shape) for k, x in enumerate(case.feed.values())})
        config = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": "f32",
            "INFERENCE_NUM_THREADS": setup.threads,
            "ENABLE_HYPER_THREADING": True,  # Else a virtual machine may get half of its threads.
        }
        request = core.compile_model(model, "CPU", config).create_infer_request()
        for k, x in enumerate(case.feed.values()):
            request.set_input_tensor(k, ov.Tensor(x, shared_memory=True))
        request.infer(share_outputs=True)
        return Loaded(
            lambda: request.infer(share_outputs=True),
            lambda: [tensor.data.copy() for tensor in request.output_tensors],
        )

    return load


IMPORTERS = {
    WEFTNN: import_weftnn,
    BASELINE: import_weftnn,
    ORT: import_onnxruntime,
    OPENVINO: import_openvino,
}
