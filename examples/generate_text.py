"""Chats with a language model, printing each token as it is chosen.

    pip install . tokenizers jinja2
    python examples/generate_text.py FOLDER "What is a loom?" "Who invented it?"

FOLDER has model.onnx, a decoder with past_key_values inputs, and the model's tokenizer.json and
tokenizer_config.json. `make decoders` exports SmolLM2-135M-Instruct so. Without messages on the
command line, each line of standard input is one. A model with no chat template continues each.
"""

import argparse
import json
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import weftnn
from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

# A run gives logits for every token that it reads, so a long prompt is read in parts.
MOST_TOKENS_IN_RUN = 128


class Decoder:
    """A model, and the tokens that its cache holds."""

    def __init__(self, path: Path, threads: int) -> None:
        model = weftnn.load(path, threads=threads)
        presents = [x.name for x in model.outputs if x.name.startswith("present")]
        self.state = model.tie({x: x.replace("present", "past_key_values") for x in presents})
        self.names = {x.name for x in model.inputs}
        self.ids: list[int] = []

    def read(self, ids: list[int]) -> int:
        """Gives the likeliest next token."""
        past, total = len(self.ids), len(self.ids) + len(ids)
        feed = {
            "input_ids": np.array([ids]),
            "attention_mask": np.ones((1, total), np.int64),
            "position_ids": np.arange(past, total)[None],
            "use_cache_branch": np.array([past > 0]),
        }
        logits = self.state.run({k: x for k, x in feed.items() if k in self.names})["logits"]
        self.ids += ids
        return int(logits[0, -1].argmax())

    def continue_from(self, ids: list[int]) -> Iterator[int]:
        """Reads only the tokens that are new since the last call, if the others are unchanged."""
        if ids[:-1][: len(self.ids)] != self.ids:
            self.state.reset()
            self.ids = []
        for start in range(len(self.ids), len(ids), MOST_TOKENS_IN_RUN):
            token = self.read(ids[start : start + MOST_TOKENS_IN_RUN])
        while True:
            yield token
            token = self.read([token])


class Chat:
    def __init__(self, folder: Path, threads: int) -> None:
        self.config = json.loads((folder / "tokenizer_config.json").read_bytes())
        self.tokenizer = Tokenizer.from_buffer((folder / "tokenizer.json").read_bytes())
        self.decoder = Decoder(folder / "model.onnx", threads)
        self.messages: list[dict[str, str]] = []
        own_file = folder / "chat_template.jinja"
        source = (
            own_file.read_text("utf-8-sig")
            if own_file.exists()
            else self.config.get("chat_template")
        )
        environment = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True)
        self.template = environment.from_string(source) if source else None

    def encode(self, message: str) -> list[int]:
        if not self.template:
            return self.tokenizer.encode(message).ids
        self.messages.append({"role": "user", "content": message})
        text = self.template.render(self.config, messages=self.messages, add_generation_prompt=True)
        return self.tokenizer.encode(text, add_special_tokens=False).ids

    def answer(self, message: str, most_tokens: int) -> Iterator[str]:
        end = self.tokenizer.token_to_id(self.config.get("eos_token") or "")
        tokens = self.decoder.continue_from(self.encode(message))
        stream, reply = DecodeStream(skip_special_tokens=True), ""
        for _, token in zip(range(most_tokens), tokens, strict=False):
            if token == end:
                break
            # A token that ends inside a character gives no text until the next one.
            piece = stream.step(self.tokenizer, token) or ""
            reply += piece
            yield piece
        self.messages.append({"role": "assistant", "content": reply})


def main() -> None:
    parser = argparse.ArgumentParser(description=(__doc__ or "").splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("messages", nargs="*")
    parser.add_argument("--max-tokens", type=int, default=256, help="in a reply (default: 256)")
    parser.add_argument("--threads", type=int, default=0, help="default: one for each CPU")
    args = parser.parse_intermixed_args()
    try:
        chat = Chat(args.folder, args.threads)
        for line in args.messages or sys.stdin:
            if message := line.removeprefix("\ufeff").strip():
                for piece in chat.answer(message, args.max_tokens):
                    print(piece, end="", flush=True)
                print()
    except (OSError, ValueError, weftnn.Error) as error:
        sys.exit(f"{parser.prog}: {error}")


if __name__ == "__main__":
    main()
