"""llama.cpp as a decoder, through its C API and with its default settings but for the threads."""

import logging
import time
from pathlib import Path

import llama_cpp as api
import numpy as np
from cases import Tensor


class LlamaContext:
    """As the other engines do, it gives the logits of every token that it reads."""

    def __init__(self, model: object, threads: int, capacity: int, vocabulary: int) -> None:
        settings = api.llama_context_default_params()
        settings.n_ctx, settings.n_threads, settings.n_threads_batch = capacity, threads, threads
        self.context = api.llama_init_from_model(model, settings)
        if not self.context:
            raise RuntimeError(f"llama.cpp made no context for {capacity} tokens")
        self.batch = api.llama_batch_init(capacity, 0, 1)
        self.vocabulary, self.length = vocabulary, 0

    def read(self, ids: Tensor) -> float:
        batch = self.batch
        batch.n_tokens = len(ids)
        for k, token in enumerate(ids.tolist()):
            batch.token[k], batch.pos[k], batch.logits[k] = token, self.length + k, True
            batch.n_seq_id[k], batch.seq_id[k][0] = 1, 0
        self.length += len(ids)
        start = time.perf_counter()
        if status := api.llama_decode(self.context, batch):
            raise RuntimeError(f"llama_decode gave {status}")
        return time.perf_counter() - start

    def logits(self) -> Tensor:
        shape = self.batch.n_tokens, self.vocabulary
        return np.ctypeslib.as_array(api.llama_get_logits(self.context), shape).copy()

    def reset(self) -> None:
        api.llama_memory_clear(api.llama_get_memory(self.context), False)
        self.length = 0


def load_model(path: Path) -> object:
    logging.getLogger("llama-cpp-python").setLevel(logging.ERROR)
    api.llama_backend_init()
    if model := api.llama_model_load_from_file(bytes(path), api.llama_model_default_params()):
        return model
    raise RuntimeError(f"llama.cpp cannot load {path}")
