"""The peak memory of loading and running a model with external weights, at the default settings."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
from folders import BUILD
from report import table

WIDTH = 4096
LAYER_BYTES = 4 * WIDTH * WIDTH
PYTHON = "import sys, numpy, weftnn; feed = {'x': numpy.load(sys.argv[2])}; "


def write_model(folder: Path, kind: str, layers: int) -> None:
    """Products pack their weights, and a table is copied."""
    if kind == "products":
        shapes, x = [(WIDTH, WIDTH)] * layers, np.ones((1, WIDTH), np.float32)
        nodes = " ".join(f"h{k + 1} = MatMul(h{k}, w{k})" for k in range(layers))
        body = f"(float[1, {WIDTH}] x) => (float y) {{ h0 = Relu(x) {nodes} y = Relu(h{layers}) }}"
    else:
        shapes, x = [(layers * WIDTH, WIDTH)], np.ones((1,), np.int64)
        body = "(int64[1] x) => (float y) { y = Gather(w0, x) }"
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> g {body}')
    offset = 0
    for k, shape in enumerate(shapes):
        tensor = model.graph.initializer.add(name=f"w{k}", dims=shape)
        tensor.data_type, tensor.data_location = onnx.TensorProto.FLOAT, onnx.TensorProto.EXTERNAL
        length = 4 * shape[0] * shape[1]
        for key, value in {"location": "weights", "offset": offset, "length": length}.items():
            tensor.external_data.add(key=key, value=str(value))
        offset += length
    onnx.save(model, folder / "model.onnx")
    np.save(folder / "x.npy", x)
    row = np.random.default_rng(0).standard_normal(WIDTH, np.float32) / 64
    with (folder / "weights").open("wb") as file:
        for k in range(layers * WIDTH):
            file.write(np.roll(row, k).tobytes())


def peak_mib(*command: str | Path) -> float:
    environment = os.environ | {"PYTHONPATH": str(BUILD / "python")}
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"{command[0]} failed")
    return usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, default=16, help="of 64 MiB each (default: 16)")
    layers = parser.parse_args().layers
    rows = []
    for kind in ("products", "table"):
        with tempfile.TemporaryDirectory() as name:
            model, x = Path(name) / "model.onnx", Path(name) / "x.npy"
            write_model(Path(name), kind, layers)
            peaks = [peak_mib(BUILD / "weftnn", "run", model, "-i", x)]
            for call in ("load(sys.argv[1]).run(", "InferenceSession(sys.argv[1]).run(None, "):
                peaks += [peak_mib(sys.executable, "-c", f"{PYTHON}weftnn.{call}feed)", model, x)]
        rows.append([f"{layers * LAYER_BYTES >> 20} MiB in {kind}", *(f"{p:.0f}" for p in peaks)])
    print(table(["Peak MiB", "weftnn run", "load", "InferenceSession"], rows))


if __name__ == "__main__":
    main()
