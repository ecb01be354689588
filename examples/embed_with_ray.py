"""Embeds each line of a text corpus with Ray Data, with one model in each actor.

    pip install . "ray[data]" tokenizers
    python examples/embed_with_ray.py MODEL.onnx tokenizer.json corpus.txt OUTPUT_FOLDER

The model is a BERT-like encoder, such as all-MiniLM-L6-v2. The output is Parquet. With RAY_ADDRESS
set, the work goes to that cluster, whose nodes need the same packages and paths. Otherwise Ray
starts on this machine's loopback interface, with usage statistics off.
"""

import argparse
import atexit
import os
import shutil
import site
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import weftnn
from tokenizers import Tokenizer

MAX_TOKENS = 256


class Embedder:
    def __init__(self, model: str, tokenizer: str) -> None:
        # Ray gives each actor one CPU.
        self.model = weftnn.load(model, threads=1)
        self.tokenizer = Tokenizer.from_file(tokenizer)
        self.tokenizer.enable_padding()
        self.tokenizer.enable_truncation(MAX_TOKENS)

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        texts = [text.strip().removeprefix("\ufeff") for text in batch["text"]]
        encoded = self.tokenizer.encode_batch(texts)
        columns = {
            "input_ids": np.array([e.ids for e in encoded]),
            "attention_mask": np.array([e.attention_mask for e in encoded]),
            "token_type_ids": np.array([e.type_ids for e in encoded]),
        }
        outputs = self.model.run({info.name: columns[info.name] for info in self.model.inputs})
        tokens = outputs[self.model.outputs[0].name]
        sums = tokens.sum(axis=1, where=columns["attention_mask"][:, :, None] > 0)
        return {"text": texts, "embedding": sums / np.linalg.norm(sums, axis=1, keepdims=True)}


def start_local_ray(cpus: int) -> None:
    # Ray reads these when it is imported. The second keeps it on loopback.
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    # Even so, it asks cloud metadata servers where it is, unless a file in $HOME tells it.
    home = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, home)
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    os.environ.update(PYTHONUSERBASE=site.getuserbase(), HOME=str(home))
    import ray

    ray.init("local", num_cpus=cpus, include_dashboard=False)


def main() -> None:
    parser = argparse.ArgumentParser(description="Embeds each line of a text corpus.")
    for name in "model", "tokenizer", "corpus", "output":
        parser.add_argument(name, type=lambda path: str(Path(path).absolute()))
    parser.add_argument("--actors", type=int, default=2, help="default: %(default)s")
    args = parser.parse_args()

    if "RAY_ADDRESS" not in os.environ:
        start_local_ray(args.actors + 1)  # The extra CPU reads and writes.
    import ray

    ray.data.read_text(args.corpus).map_batches(
        Embedder,
        fn_constructor_args=(args.model, args.tokenizer),
        compute=ray.data.ActorPoolStrategy(size=args.actors),
        batch_size=32,
        num_cpus=1,
    ).write_parquet(args.output)


if __name__ == "__main__":
    main()
