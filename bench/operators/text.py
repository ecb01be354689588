"""Cases of operators on strings and tokens."""

from typing import Any

import numpy as np
from onnx import TensorProto

from operators.data import integers, normal, sentences, vocabulary, weights, words
from operators.rows import Maker, Row, node

TOKENIZER: dict[str, Any] = {"mark": 0, "mincharnum": 1, "pad_value": "#"}


def grams(x: Any, **pool: Any) -> Maker:
    """1,000 words and 2,000 pairs of them."""
    counts: dict[str, Any] = {"min_gram_length": 1, "max_gram_length": 2, "max_skip_count": 0}
    return node(
        x, mode="TF", ngram_counts=[0, 1000], ngram_indexes=list(range(3000)), **counts, **pool
    )


POOL = [*range(1000), *(word for k in range(2000) for word in divmod(k * 499, 1000))]


def hashing(n: int, packed: bool) -> Maker:
    ids, bounds = integers(0, 32000, n, 2048), np.arange(n + 1, dtype="i4") * 2048
    stored = integers(1, 1 << 40, 3), integers(100000, 200000, 16)
    operands = (ids.ravel(), *stored, bounds) if packed else (ids, *stored)
    fed = [0, 3] if packed else [0]
    return node(*operands, fed=fed, outputs=2, max_ngram_size=3, n_head_per_ngram=8, pad_id=0)


def bifurcation(n: int) -> Maker:
    source = integers(0, 32000, n * 512)
    return node(source, source[:100], [100], np.append(source[100:], 1), fed=4, outputs=2)


ROWS = [
    Row("StringConcat", lambda n: node(words(n * 2000), words(n * 2000), fed=2)),
    Row("StringSplit", lambda n: node(sentences(n * 200), outputs=2)),
    Row(
        "StringNormalizer",
        lambda n: node(sentences(n * 200), case_change_action="LOWER", locale="C"),
    ),
    Row(
        "StringNormalizer stop words",
        lambda n: node(words(n * 2000), stopwords=vocabulary(300), is_case_sensitive=1, locale="C"),
    ),
    Row(
        "RegexFullMatch",
        lambda n: node(sentences(n * 200), pattern=r"[A-Z]\w*( \w+)* wor[0-9a-f]+"),
    ),
    Row("TfIdfVectorizer", lambda n: grams(integers(0, 1200, n * 32, 100), pool_int64s=POOL)),
    Row(
        "TfIdfVectorizer strings",
        lambda n: grams(words(n * 32, 100), pool_strings=np.array(vocabulary(1000))[POOL].tolist()),
    ),
    Row("Equal strings", lambda n: node(words(n * 2000), words(n * 2000), fed=2)),
    Row("Gather strings", lambda n: node(words(1000), integers(0, 1000, n * 2000), fed=[1])),
    Row("Cast float32 to string", lambda n: node(normal(n * 2000), to=TensorProto.STRING)),
    Row(
        "Cast int64 to string", lambda n: node(integers(0, 99999, n * 2000), to=TensorProto.STRING)
    ),
    Row(
        "Cast string to float32",
        lambda n: node(normal(n * 2000).astype(str).astype(object), to=TensorProto.FLOAT),
    ),
    Row(
        "ms.Tokenizer pattern",
        lambda n: node(sentences(n * 200), tokenexp="[a-zA-Z0-9_]+", **TOKENIZER),
    ),
    Row(
        "ms.Tokenizer separators",
        lambda n: node(sentences(n * 200), separators=[" ", ",", r"\."], **TOKENIZER),
    ),
    Row("ms.MurmurHash3", lambda n: node(integers(0, 1 << 30, n * 20000, dtype="i4"))),
    Row("ms.MurmurHash3 strings", lambda n: node(words(n * 2000))),
    Row("ms.NGramHashMapping", lambda n: hashing(n, False)),
    Row("ms.VarlenNGramHashMapping", lambda n: hashing(n, True)),
    Row(
        "ms.NGramRepeatBlock",
        lambda n: node(integers(0, 20, n * 4, 128), normal(n * 4, 32000), fed=2, ngram_size=3),
    ),
    Row("ms.BifurcationDetector", bifurcation),
    Row(
        "ms.WordConvEmbedding",
        lambda n: node(
            integers(1, 100, n * 100, 12, dtype="i4"),
            weights(128, 1, 3, 16),
            normal(128),
            normal(100, 16),
        ),
    ),
]
