"""Times `weftnn convert` against copying the model's file, and measures its peak memory."""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from folders import BUILD


def measure(command: list[str | Path], runs: int) -> tuple[float, int]:
    """The median seconds, and the peak resident bytes."""
    seconds, peak = [], 0
    for _ in range(runs):
        start = time.perf_counter()
        with subprocess.Popen(command) as process:
            _, status, usage = os.wait4(process.pid, 0)
        seconds.append(time.perf_counter() - start)
        if status != 0:
            raise SystemExit(f"{command[0]} failed")
        peak = max(peak, usage.ru_maxrss * 1024)
    return statistics.median(seconds), peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="an ONNX file that holds its own weights")
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    model, runs = arguments.model, arguments.runs
    size = model.stat().st_size
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        copy, _ = measure(["cp", "--reflink=never", model, folder / "copy"], runs)
        print(f"copying {size / 1e6:.0f} MB: {copy:.2f} s")
        text, back = folder / "model.webnn", folder / "model.onnx"
        for source, target in ((model, text), (text, back), (model, back)):
            seconds, peak = measure([BUILD / "weftnn", "convert", source, target], runs)
            print(
                f"{source.suffix} to {target.suffix}: {seconds:.2f} s, "
                f"{peak / 1e6:.0f} MB ({peak / size:.2f}x the file)"
            )


if __name__ == "__main__":
    main()
