"""Times the WebAssembly build beside onnxruntime-web, in Chromium."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import onnx
from cases import FLOAT_TOLERANCE, QUANTISED_TOLERANCE, read_tensors
from folders import CACHE

MODELS = ["mobilenet_v2", "resnet50", "minilm", "minilm_int8"]
PEER = "onnxruntime-web@1.31.1"


def write_case(source: Path, folder: Path) -> None:
    """Writes a model in ONNX's test-data layout as a page can read it; see web/case.mjs."""
    folder.mkdir()
    (folder / "model.onnx").symlink_to(source / "model.onnx")
    graph = onnx.load(source / "model.onnx").graph
    # `load_case` would ask the native build, which the browser does not need.
    quantised = any(node.op_type.endswith("QuantizeLinear") for node in graph.node)
    case: dict[str, object] = {"tolerance": QUANTISED_TOLERANCE if quantised else FLOAT_TOLERANCE}
    dims: dict[str, int] = {}
    for stem, ports in ("input", graph.input), ("output", graph.output):
        tensors = []
        arrays = read_tensors(source / "test_data_set_0", stem)
        for k, (port, x) in enumerate(zip(ports, arrays, strict=True)):
            x.tofile(folder / f"{stem}_{k}.bin")
            tensors.append({"name": port.name, "dataType": x.dtype.name, "shape": x.shape})
            axes = zip(port.type.tensor_type.shape.dim, x.shape, strict=False)
            dims |= {a.dim_param: size for a, size in axes if a.dim_param and stem == "input"}
        case[stem] = tensors
    (folder / "case.json").write_text(json.dumps(case | {"dims": dims}))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--threads", default="1,2", help="thread counts, with commas between")
    parser.add_argument("--rounds", default="3", help="fresh pages for each engine and model")
    parser.add_argument("--seconds", default="2", help="of timed runs in each page")
    options = parser.parse_args()

    peer = CACHE / "onnxruntime-web"
    install = ["npm", "install", "--silent", "--ignore-scripts", "--prefer-offline", "--prefix"]
    subprocess.run([*install, str(peer), PEER], check=True)
    with tempfile.TemporaryDirectory() as cases:
        for name in options.models:
            write_case(CACHE / "models" / name, Path(cases, name))
        script = Path(__file__).parent / "web/compare.mjs"
        settings = [options.threads, options.rounds, options.seconds, *options.models]
        return subprocess.run(["node", script, cases, peer, *settings]).returncode


if __name__ == "__main__":
    sys.exit(main())
