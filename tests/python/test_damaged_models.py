"""Cut-off and corrupted copies of valid models: each runs, or exits 1 with a message."""

import os
import random
import shutil
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from conversion import convert
from in_process import package

pytestmark = pytest.mark.unsanitized  # A sanitizer needs more address space than the limit allows.

LIMITED = 'ulimit -v 2097152 && exec "$@" --timeout 8 --max-memory 1500M'
EDGE_BYTES = b"\x00\x01\x7f\x80\xff09-"


def damage(rng, data):
    data, kind = bytearray(data), rng.randrange(6)
    if kind == 0:
        return data[: rng.randrange(len(data))]
    for _ in range(rng.choice([1, 1, 1, 2, 8])):
        # In a large file, the structure is at the ends and only weights lie between.
        at = rng.randrange(-1500, 1500) % len(data)
        if kind == 1:
            data[at] ^= 1 << rng.randrange(8)
        elif kind == 2:
            data[at] = rng.choice(EDGE_BYTES)
        elif kind == 3:
            data[at] = (data[at] + rng.choice([-1, 1])) % 256
        elif kind == 4:
            data[at : at + 4] = rng.randbytes(4)
        else:
            source = rng.randrange(len(data))
            data[at : at + rng.randrange(8)] = data[source : source + rng.randrange(1, 12)]
    return data


def valid_models(root, node_cases, folder, step):
    """Each is the path of a graph, with its weights beside it, and the folder of its inputs."""
    digits = root / "examples/digits/model.onnx"
    found = []
    for k, source in enumerate([digits] * 8 + sorted(node_cases.glob("*/model.onnx"))[::step]):
        inputs = None if source == digits else source.parent / "test_data_set_0"
        path = folder / str(k) / ("model.onnx", "model.webnn", "model.onnx", "model.json")[k % 4]
        path.parent.mkdir()
        try:
            convert(source, path)
        except package().Error:
            continue
        if path.suffix == ".onnx":
            shutil.copy(source, path)
        found.append((path, inputs))
    return found


@pytest.mark.parametrize(
    ("count", "step"), [(300, 20), pytest.param(10000, 1, marks=pytest.mark.full)]
)
def test_damaged_copies(root, build, node_cases, tmp_path, count, step):
    models = valid_models(root, node_cases, tmp_path, step)

    def outcome(number):
        rng = random.Random(number)
        graph, inputs = rng.choice(models)
        folder = shutil.copytree(graph.parent, tmp_path / f"damaged_{number}")
        victim = rng.choice([folder / graph.name, *sorted(folder.iterdir())])
        victim.write_bytes(damage(rng, victim.read_bytes()))
        use = ["run", "--inputs", inputs] if inputs and number % 2 else ["bench", "--runs", "1"]
        command = ["sh", "-c", LIMITED, "sh", build / "weftnn", *use, folder / graph.name]
        result = subprocess.run(command, capture_output=True, timeout=120)
        if result.returncode != 0 and (result.returncode != 1 or b"weftnn: " not in result.stderr):
            return f"{folder}: exit {result.returncode}, {result.stderr}"
        shutil.rmtree(folder)
        return (
            "timed out" if b"timed out" in result.stderr else ("ran", "refused")[result.returncode]
        )

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        outcomes = Counter(pool.map(outcome, range(count)))
    print(dict(outcomes))
    assert set(outcomes) - {"timed out"} == {"ran", "refused"}
