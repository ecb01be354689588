"""A decoder and its cache in each engine, and the process that `generation.py` times one in."""

import ctypes as c
import pickle
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Protocol

import native
import numpy as np
import worker
from engines import WEFTNN, Setup, onnxruntime_module, open_session
from native import Tensor

PROMPT_TOKENS, TOKENS_IN_TURN = 128, 8


def past_of(present: str) -> str:
    return present.replace("present", "past_key_values")


def make_feed(ids: Tensor, past: int) -> dict[str, Tensor]:
    return {
        "input_ids": ids[None],
        "attention_mask": np.ones((1, past + len(ids)), np.int64),
        "position_ids": np.arange(past, past + len(ids))[None],
    }


def seconds_of(run: Callable[[], object]) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


class Context(Protocol):
    """One text, as far as it has been read."""

    def read(self, ids: Tensor) -> float:
        """Gives the seconds that the engine ran, without those of binding inputs and outputs."""

    def logits(self) -> Tensor: ...

    def reset(self) -> None: ...


class TiedContext:
    def __init__(self, model: native.Model) -> None:
        self.execution, self.length = native.Execution(model.model), 0
        for name in model.output_names[1:]:
            self.execution.tie(name, past_of(name))

    def read(self, ids: Tensor) -> float:
        self.execution.set_inputs(make_feed(ids, self.length))
        self.length += len(ids)
        return seconds_of(self.execution.run)

    def logits(self) -> Tensor:
        return self.execution.output(0)[0]

    def reset(self) -> None:
        native.library().weft_execution_reset_state(self.execution.execution)
        self.length = 0

    def binding_share(self, ids: Tensor) -> float:
        lib, handle = native.library(), self.execution.execution
        lib.weft_execution_set_profiling(handle, c.c_bool(True))
        seconds = self.read(ids)
        lib.weft_execution_set_profiling(handle, c.c_bool(False))
        return lib.weft_execution_binding_seconds(handle) / seconds


class BoundContext:
    """ONNX Runtime with I/O binding. GroupQueryAttention's past and present share a buffer."""

    def __init__(self, session: Any, network: native.Network, capacity: int) -> None:
        self.session, self.binding, self.network = session, session.io_binding(), network
        self.capacity = capacity if "writeCache" in network.operations else 0
        self.presents = list(network.outputs)[1:]
        self.results: dict[int, Tensor] = {}
        self.reset()

    def reset(self) -> None:
        self.length, self.cache = 0, []
        for present in self.presents:
            _, heads, _, depth = self.network.outputs[present]
            zeros = np.full((1, heads, self.capacity, depth), 0, np.float32)
            self.cache.append(onnxruntime_module().OrtValue.ortvalue_from_numpy(zeros))

    def read(self, ids: Tensor) -> float:
        feed = make_feed(ids, self.length)
        for name in feed.keys() & self.network.inputs:
            self.binding.bind_cpu_input(name, feed[name])
        if len(ids) not in self.results:
            self.results[len(ids)] = np.empty(
                (1, len(ids), self.network.outputs["logits"][2]), np.float32
            )
        self.result = self.results[len(ids)]
        self.binding.bind_output(
            "logits", "cpu", 0, np.float32, self.result.shape, self.result.ctypes.data
        )
        for present, kept in zip(self.presents, self.cache, strict=True):
            self.binding.bind_ortvalue_input(past_of(present), kept)
            if self.capacity:
                self.binding.bind_ortvalue_output(present, kept)
            else:
                self.binding.bind_output(present)
        seconds = seconds_of(lambda: self.session.run_with_iobinding(self.binding))
        if not self.capacity:
            self.cache = self.binding.get_outputs()[1:]
            self.binding = self.session.io_binding()
        self.length += len(ids)
        return seconds

    def logits(self) -> Tensor:
        return self.result[0].copy()


def open_decoder(path: Path, network: native.Network, setup: Setup) -> Callable[[int], Context]:
    """Gives a maker of contexts, from the most tokens that one will hold."""
    if setup.engine == WEFTNN:
        model = native.Model(path, setup.threads)
        return lambda _: TiedContext(model)
    session = open_session(path, setup.threads, {})
    return lambda capacity: BoundContext(session, network, capacity)


def logit_errors(context: Context, folder: Path) -> tuple[float, float]:
    """The root mean square and the worst difference from the reference, as shares of its range,
    over a prompt and then single tokens."""
    with np.load(folder / "reference.npz") as reference:
        ids, expected = reference["ids"], reference["logits"]
    context.reset()
    found = []
    for part in np.split(ids, range(PROMPT_TOKENS, len(ids))):
        context.read(part)
        found.append(context.logits())
    errors = np.abs(np.concatenate(found) - expected) / np.ptp(expected)
    return float(np.sqrt(np.mean(errors**2))), float(errors.max())


@dataclass
class Job:
    folder: Path
    network: native.Network
    setup: Setup
    lengths: list[int]
    rounds: int


@dataclass
class Facts:
    memory_mib: float
    errors: tuple[float, float]
    binding_shares: dict[int, float]


def serve(requests: IO[bytes], answers: IO[bytes]) -> None:
    """A turn is a context's length, or 0 for a prompt. Its answer is the seconds for one token."""
    job: Job = pickle.load(requests)
    with np.load(job.folder / "reference.npz") as reference:
        prompt = np.resize(reference["ids"], PROMPT_TOKENS)
    singles = np.split(prompt[:TOKENS_IN_TURN], TOKENS_IN_TURN)
    before, peaks = worker.start_peak(), []
    make_context = open_decoder(job.folder / "model.onnx", job.network, job.setup)
    contexts = {}
    for length in sorted(job.lengths, reverse=True):
        context = contexts[length] = make_context(length + (job.rounds + 1) * TOKENS_IN_TURN)
        for start in range(0, length, PROMPT_TOKENS):
            context.read(prompt[: length - start])
        for ids in singles[:2]:
            context.read(ids)
        peaks.append(worker.memory_mib("VmHWM") - before)
    shares = {
        length: statistics.median(context.binding_share(ids) for ids in singles[2:])
        for length, context in contexts.items()
        if isinstance(context, TiedContext)
    }
    fresh = make_context(2 * PROMPT_TOKENS)
    worker.send(answers, Facts(peaks[0], logit_errors(fresh, job.folder), shares))
    while True:
        if length := pickle.load(requests):
            worker.send(answers, statistics.median(map(contexts[length].read, singles)))
        else:
            fresh.reset()
            worker.send(answers, fresh.read(prompt) / PROMPT_TOKENS)


if __name__ == "__main__":
    import decoders  # The pickled classes are the module's, not the script's.

    worker.main(decoders.serve)
