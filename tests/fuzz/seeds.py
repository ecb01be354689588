"""Makes the fuzz targets' seeds and dictionaries from what the tests read and write.

    seeds.py FOLDER

It needs the release build. The builder's seeds need the conformance data too.
"""

import contextlib
import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("WEFT_BUILD", "build")
sys.path += [str(ROOT / "bench"), str(ROOT / "tests/python"), str(BUILD / "python")]

import onnx  # noqa: E402
import weftnn  # noqa: E402
from builder_seeds import builder_seeds  # noqa: E402
from folders import CACHE  # noqa: E402
from node_cases import write_node_cases  # noqa: E402

LARGEST_SEED = 6000
SEEDS_OF_A_KIND = 3
TESTS = ("onnx_operators", "onnx_windows", "onnx_microsoft", "onnx_contrib", "onnx_files",
         "control_flow", "control_properties", "tensor_files", "onnx_decoders", "onnx_new_opsets",
         "onnx_tolerance", "onnx_ml", "onnx_ml_categories", "cli_values")  # fmt: skip


def small_files(folders, pattern):
    paths = (path for folder in folders for path in sorted(folder.rglob(pattern)))
    return [path for path in paths if path.is_file() and 0 < path.stat().st_size <= LARGEST_SEED]


def with_stored_inputs(model, folder):
    """All inputs but the first become constants, so that sizes and axes keep their meaning."""
    for k, port in list(enumerate(model.graph.input))[:0:-1]:
        path = folder / "test_data_set_0" / f"input_{k}.pb"
        if path.exists() and port.type.HasField("tensor_type"):
            model.graph.initializer.append(onnx.load_tensor(path))
            model.graph.initializer[-1].name = port.name
            del model.graph.input[k]
    return model


def onnx_seeds(folders):
    """A few for each set of operators and attributes."""
    kinds = Counter()
    for path in small_files(folders, "*.onnx"):
        try:
            model = onnx.load(path, load_external_data=False)
        except Exception:  # Some tests write files that are no models.
            continue
        kind = frozenset((n.op_type, *(a.name for a in n.attribute)) for n in model.graph.node)
        kinds[kind] += 1
        if kinds[kind] <= SEEDS_OF_A_KIND:
            yield (path.read_bytes() if kinds[kind] == 2 else
                   with_stored_inputs(model, path.parent).SerializeToString())  # fmt: skip


def saved_files(model, name, raw_weights):
    """The files that saving a model gives, by extension. There are none if it is refused."""
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        try:
            weftnn.convert(model, f"{folder}/{name}", raw_weights=raw_weights)
        except weftnn.Error:
            return {}
        return {path.name.partition(".")[2]: path.read_bytes() for path in Path(folder).iterdir()}


def inline_constants(graph):
    return re.sub(rb'@weights\("[^"]*"\)', b"@scalar(1)", graph)


def converted_seeds(model):
    if files := saved_files(model, "model.json", raw_weights=True):
        parts = (files.get(kind, b"") for kind in ("json", "manifest.json", "weights"))
        yield "graph_json", re.sub(rb"\n *", b"", next(parts)) + b"\0" + b"\0".join(parts)
    if files := saved_files(model, "model.webnn", raw_weights=False):
        yield "webnn", inline_constants(files["webnn"])
        if (stored := files.get("safetensors")) and len(files["webnn"]) < 500:
            end = 8 + int.from_bytes(stored[:8], "little")
            yield "safetensors", b"\0".join([files["webnn"], stored[8:end], stored[end:]])


def cache_seeds(model):
    """An entry's content is what comes before its key."""
    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(weftnn.Error):
        weftnn.load(model, threads=1, cache=folder)
        for entry in Path(folder).glob("*-entry"):
            yield "cache_entry", entry.read_bytes().rpartition(b"weftnn ")[0]


def sample_seeds(folder):
    """Files that other tools wrote."""
    for path in small_files([folder], "*.webnn"):
        graph = path.read_bytes()
        yield "webnn", inline_constants(graph)
        if (stored := path.with_suffix(".safetensors")).exists():
            yield "safetensors", graph + b"\0\0" + stored.read_bytes()
        if (blob := path.with_suffix(".weights")).exists():
            manifest = path.with_suffix(".manifest.json").read_bytes()
            yield "graph_json", b"\0".join([graph, manifest, blob.read_bytes()])
    for path in small_files([folder], "*.json"):
        yield "graph_json", path.read_bytes()


def all_seeds(written, shared):
    nodes, simple = write_node_cases(CACHE), Path(onnx.__file__).parent / "backend/test/data/simple"
    folders = [written, nodes, simple, *(path / "onnx-cases" for path in shared)]
    for model in onnx_seeds(folders):
        yield "onnx", model
        yield from converted_seeds(model)
        yield from cache_seeds(model)
    kinds = small_files([written], "test_check*/test_data_set_0/output_*.pb")
    for path in small_files([written], "*.npy") + small_files([nodes], "input_0.pb")[::10] + kinds:
        yield "tensor_file", path.read_bytes()
    for folder in shared:
        yield from sample_seeds(folder / "webnn-format")
        for path in sorted((folder / "wpt-webnn" / "conformance").glob("*.json")):
            for seed in builder_seeds(json.loads(path.read_text())["cases"]):
                yield "builder", seed


def write_dictionary(path, sources):
    """The words that a reader's source has in quotes, and numbers at the edges of their types."""
    words = {str(n) for n in (-1, 2**31 - 1, 2**32, 2**46, 2**63 - 1, -(2**63), 2**64 - 1, 1e39)}
    for source in (file for pattern in sources for file in (ROOT / "src").glob(pattern)):
        words.update(re.findall(r'"([\w.@<>|]{2,40})"', source.read_text(), re.ASCII))
    path.write_text("".join(f'"{word}"\n' for word in sorted(words)))


def main():
    folder = Path(sys.argv[1])
    shared = [Path(path)] if (path := os.environ.get("WEFT_TEST_DATA")) else []
    with tempfile.TemporaryDirectory() as written:
        tests = [ROOT / f"tests/python/test_{name}.py" for name in TESTS]
        subprocess.run([sys.executable, "-m", "pytest", "--basetemp", written, *tests], check=True)
        for target, seed in all_seeds(Path(written), shared):
            if len(seed) <= LARGEST_SEED:
                corpus = folder / target / "corpus"
                corpus.mkdir(parents=True, exist_ok=True)
                (corpus / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
    text_sources = ["formats/webnn/*.c", "graph/ops/*.c", "graph/data_type.c"]
    for target, sources in {
        "onnx": ["formats/onnx/**/*.c"],
        "webnn": text_sources,
        "graph_json": text_sources,
        "safetensors": ["formats/webnn/weights_*.c"],
        "tensor_file": ["formats/tensor_file/*.c"],
    }.items():
        write_dictionary(folder / target / "dictionary", sources)


if __name__ == "__main__":
    main()
