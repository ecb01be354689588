"""A decoder and its cache in each engine, and the process that `generation.py` times one in."""

import pickle
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Protocol

import built
import numpy as np
import worker
from cases import Tensor, operations
from engines import LLAMA_CPP, ORT, WEFTNN, Setup, onnxruntime_module, open_session

PROMPT_TOKENS, TOKENS_IN_TURN = 128, 8
GGUF = "q4_0.gguf"  # It lies beside the models' folders, and has the weights of them all.


def past_of(present: str) -> str:
    return present.replace("present", "past_key_values")


def make_feed(ids: Tensor, past: int, names: set[str]) -> dict[str, Tensor]:
    feed = {
        "input_ids": ids[None],
        "attention_mask": np.ones((1, past + len(ids)), np.int64),
        "position_ids": np.arange(past, past + len(ids))[None],
    }
    return {name: x for name, x in feed.items() if name in names}


def seconds_of(run: Callable[[], object]) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


@dataclass
class Layout:
    """What a decoder takes and gives."""

    inputs: set[str]
    vocabulary: int
    presents: dict[str, tuple[int, int]]  # the heads and the depth of each part of the cache
    writes_in_place: bool  # as GroupQueryAttention does, so that past and present may be one buffer


def read_layout(path: Path) -> Layout:
    network = built.package().load_network(path, copy_weights=False)
    logits, *presents = network.outputs
    return Layout(
        {x.name for x in network.inputs},
        logits.shape[2],
        {x.name: (x.shape[1], x.shape[3]) for x in presents},
        "writeCache" in operations(path),
    )


class Context(Protocol):
    """One text, as far as it has been read."""

    def read(self, ids: Tensor) -> float:
        """Gives the seconds of the engine's one call, without those of preparing its arguments."""

    def logits(self) -> Tensor: ...

    def reset(self) -> None: ...


class TiedContext:
    """weftnn, with each present tied to its past."""

    def __init__(self, model: Any, layout: Layout) -> None:
        self.state = model.tie({name: past_of(name) for name in layout.presents})
        self.layout, self.length = layout, 0
        self.outputs: dict[str, Tensor] = {}

    def read(self, ids: Tensor) -> float:
        feed = make_feed(ids, self.length, self.layout.inputs)
        self.length += len(ids)
        self.outputs.clear()  # A caller has no more use for the last logits either.
        return seconds_of(lambda: self.outputs.update(self.state.run(feed)))

    def logits(self) -> Tensor:
        return self.outputs["logits"][0]

    def reset(self) -> None:
        self.state.reset()
        self.length = 0

    def binding_share(self, ids: Tensor) -> float:
        self.state.set_profiling(True)
        seconds = self.read(ids)
        self.state.set_profiling(False)
        return self.state.binding_seconds / seconds


class BoundContext:
    """ONNX Runtime with I/O binding. GroupQueryAttention's past and present share a buffer."""

    def __init__(self, session: Any, layout: Layout, capacity: int) -> None:
        self.session, self.binding, self.layout = session, session.io_binding(), layout
        self.capacity = capacity if layout.writes_in_place else 0
        self.results: dict[int, Tensor] = {}
        self.reset()

    def reset(self) -> None:
        self.length, self.cache = 0, []
        for heads, depth in self.layout.presents.values():
            zeros = np.full((1, heads, self.capacity, depth), 0, np.float32)
            self.cache.append(onnxruntime_module().OrtValue.ortvalue_from_numpy(zeros))

    def read(self, ids: Tensor) -> float:
        feed = make_feed(ids, self.length, self.layout.inputs)
        for name, x in feed.items():
            self.binding.bind_cpu_input(name, x)
        if len(ids) not in self.results:
            self.results[len(ids)] = np.empty((1, len(ids), self.layout.vocabulary), np.float32)
        self.result = self.results[len(ids)]
        self.binding.bind_output(
            "logits", "cpu", 0, np.float32, self.result.shape, self.result.ctypes.data
        )
        for present, kept in zip(self.layout.presents, self.cache, strict=True):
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


def open_decoder(path: Path, layout: Layout, setup: Setup) -> Callable[[int], Context]:
    """Gives a maker of contexts, from the most tokens that one will hold."""
    if setup.engine == LLAMA_CPP:
        from llama_decoder import LlamaContext, load_model

        llama = load_model(path.parents[1] / GGUF)
        return lambda capacity: LlamaContext(llama, setup.threads, capacity, layout.vocabulary)
    if setup.engine != ORT:
        model = built.package().load(path, threads=setup.threads)
        return lambda _: TiedContext(model, layout)
    session = open_session(path, setup.threads, {})
    return lambda capacity: BoundContext(session, layout, capacity)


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
    layout: Layout
    setup: Setup
    lengths: list[int]
    rounds: int


@dataclass
class Facts:
    memory_mib: float
    errors: tuple[float, float]
    binding_share: float | None  # the worst over the contexts; only the build under test has it


def serve(requests: IO[bytes], answers: IO[bytes]) -> None:
    """A turn is a context's length, or 0 for a prompt. Its answer is the seconds for one token."""
    job: Job = pickle.load(requests)
    with np.load(job.folder / "reference.npz") as reference:
        prompt = np.resize(reference["ids"], PROMPT_TOKENS)
    singles = np.split(prompt[:TOKENS_IN_TURN], TOKENS_IN_TURN)
    before, peaks = worker.start_peak(), []
    make_context = open_decoder(job.folder / "model.onnx", job.layout, job.setup)
    contexts = {}
    for length in sorted(job.lengths, reverse=True):
        context = contexts[length] = make_context(length + (job.rounds + 1) * TOKENS_IN_TURN)
        for start in range(0, length, PROMPT_TOKENS):
            context.read(prompt[: length - start])
        for ids in singles[:2]:
            context.read(ids)
        peaks.append(worker.memory_mib("VmHWM") - before)
    shares = []
    for context in contexts.values():
        # Every engine reads these tokens, so that all are timed at the same lengths.
        if isinstance(context, TiedContext) and job.setup.engine == WEFTNN:
            shares.append(statistics.median(map(context.binding_share, singles[2:])))
        else:
            for ids in singles[2:]:
                context.read(ids)
    fresh = make_context(2 * PROMPT_TOKENS)
    errors = logit_errors(fresh, job.folder)
    worker.send(answers, Facts(peaks[0], errors, max(shares, default=None)))
    while True:
        if length := pickle.load(requests):
            worker.send(answers, statistics.median(map(contexts[length].read, singles)))
        else:
            fresh.reset()
            worker.send(answers, fresh.read(prompt) / PROMPT_TOKENS)


if __name__ == "__main__":
    import decoders  # The pickled classes are the module's, not the script's.

    worker.main(decoders.serve)
