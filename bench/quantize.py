"""Compares `weftnn convert --quantize` with ONNX Runtime's quantisers, on the trained set.

int8 encoders: size, speed and error beside `quantize_dynamic`. The int4 decoder: size and
perplexity beside `MatMulNBitsQuantizer`. One thread is timed by CPU time, more by the clock.
"""

import logging
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from pydoc_data.topics import topics

import built
import invocation
import numpy as np
import paired
from cases import Case, Tensor, load_case
from engines import IMPORTERS, ORT, WEFTNN, Loaded, Setup, open_session
from folders import CACHE
from worker import time_runs

ENCODERS, DECODER = ("minilm_padded", "reranker", "whisper_encoder"), "smollm2"
TOKENIZER = "hub/models--HuggingFaceTB--SmolLM2-135M-Instruct/snapshots/*/tokenizer.json"
WINDOW = 256  # tokens
ORT_INT4 = {"blocks of 32": (32, False), "blocks of 32, symmetric": (32, True)}
TURN_SECONDS = 0.1
SPIN_SECONDS = 0.1  # for the last engine's threads to go to sleep


def load(engine: str, case: Case, path: Path, threads: int) -> Loaded:
    return IMPORTERS[engine]()(replace(case, path=path), Setup(engine, threads))


def error(found: Sequence[Tensor], expected: Sequence[Tensor]) -> float:
    """The norm of the first output's difference, over its own."""
    return float(np.linalg.norm(found[0] - expected[0]) / np.linalg.norm(expected[0]))


def time_in_turns(engines: Sequence[Loaded], threads: int, rounds: int) -> list[list[float]]:
    clock = time.process_time if threads == 1 else time.perf_counter
    samples: list[list[float]] = [[] for _ in engines]
    for _ in range(rounds):
        for engine, seconds in zip(engines, samples, strict=True):
            time.sleep(SPIN_SECONDS if threads > 1 else 0)
            seconds.append(time_runs(engine.run, TURN_SECONDS, clock))
    return samples


def compare_int8(case: Case, scratch: Path, threads: Sequence[int], rounds: int) -> Iterator[str]:
    from onnxruntime.quantization import quantize_dynamic

    ours, theirs = scratch / "ours.onnx", scratch / "theirs.onnx"
    built.command("convert", case.path, ours, "--quantize", "int8")
    # It writes a file beside its input.
    quantize_dynamic(shutil.copy(case.path, scratch), theirs)
    sizes = " | ".join(f"{p.stat().st_size / case.path.stat().st_size:.3f}" for p in (ours, theirs))
    errors = " | ".join(
        f"{error(load(engine, case, path, 1).outputs(), case.expected):.4f}"
        for engine, path in ((WEFTNN, ours), (ORT, ours), (ORT, theirs))
    )
    for count in threads:
        engines = load(WEFTNN, case, ours, count), load(ORT, case, theirs, count)
        mine, peer = time_in_turns(engines, count, rounds)
        yield (
            f"| `{case.name}` | {sizes} | {errors} | {count} | {statistics.median(mine) * 1e3:.1f} "
            f"| {statistics.median(peer) * 1e3:.1f} | {paired.lead([mine], [peer]).ratio:.2f}x |"
        )


def text_windows(tokens: int) -> Tensor:
    """From the language reference that comes with Python, a window from each of several topics."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(next(CACHE.glob(TOKENIZER))))
    texts = (tokenizer.encode(" ".join(text.split())).ids for _, text in sorted(topics.items()))
    return np.array([ids[:WINDOW] for ids in texts if len(ids) >= WINDOW][: -(-tokens // WINDOW)])


def perplexity(run: Callable[[dict[str, Tensor]], Tensor], case: Case, windows: Tensor) -> float:
    feed = {name: x[:, :, :0] for name, x in case.feed.items() if x.ndim == 4}
    feed["attention_mask"] = np.ones((1, WINDOW), np.int64)
    feed["position_ids"] = np.arange(WINDOW)[None]
    losses = []
    for ids in windows:
        logits = run(feed | {"input_ids": ids[None]})[0, :-1]
        logits = logits - logits.max(-1, keepdims=True)
        losses.append(np.log(np.exp(logits).sum(-1)) - logits[np.arange(WINDOW - 1), ids[1:]])
    return float(np.exp(np.mean(losses)))


def compare_int4(case: Case, scratch: Path, threads: int, tokens: int) -> Iterator[str]:
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    windows = text_windows(tokens)

    def row(title: str, engine: str, path: Path) -> str:
        if engine == WEFTNN:
            model = built.package().load(path, threads=threads)
            figure = perplexity(lambda feed: model.run(feed)["logits"], case, windows)
        else:
            session = open_session(path, threads, {})
            figure = perplexity(lambda feed: session.run(["logits"], feed)[0], case, windows)
        return f"| {title} | {engine} | {path.stat().st_size / 1e6:.0f} | {figure:.2f} |"

    yield row("float32", WEFTNN, case.path)
    path = scratch / "int4.onnx"
    built.command("convert", case.path, path, "--quantize", "int4")
    for engine in WEFTNN, ORT:
        yield row("weftnn's int4", engine, path)
    for title, (block, symmetric) in ORT_INT4.items():
        quantizer = MatMulNBitsQuantizer(str(case.path), block_size=block, is_symmetric=symmetric)
        quantizer.process()
        quantizer.model.save_model_to_file(str(path))
        yield row(f"{ORT}'s int4, {title}", ORT, path)


def main() -> None:
    parser = invocation.make_parser(__doc__, "trained", rounds=9, in_workers=False)
    parser.set_defaults(models=CACHE / "trained-set", names=[*ENCODERS, DECODER])
    parser.add_argument("--tokens", type=invocation.positive, default=3072, help="default: 3072")
    args = invocation.parse(parser, "model.onnx")
    logging.disable(logging.WARNING)

    def report(scratch: Path) -> Iterator[str]:
        yield invocation.describe_run(args, [ORT])
        yield (
            "\n| int8 | Our size | Theirs | Our error | Ours in ONNX Runtime | Theirs | Threads "
            "| weftnn, ms | ONNX Runtime, ms | Lead |\n| --- |" + " ---: |" * 9
        )
        for name in args.names:
            if name != DECODER:
                yield from compare_int8(
                    load_case(args.models / name), scratch, args.threads, args.rounds
                )
        if DECODER in args.names:
            yield f"\n| `{DECODER}` | Run by | MB | Perplexity |\n| --- | --- | ---: | ---: |"
            case = load_case(args.models / DECODER)
            yield from compare_int4(case, scratch, max(args.threads), args.tokens)

    args.output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, open(args.output / "quantize.md", "w") as file:
        for line in report(Path(scratch)):
            print(line, flush=True)
            print(line, file=file)


if __name__ == "__main__":
    main()
