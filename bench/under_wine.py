"""Times the Windows command under Wine beside the Linux one, in alternating fresh processes."""

import argparse
import json
import os
import statistics
import subprocess
from pathlib import Path

from folders import BUILD, CACHE, ROOT

LINUX: list[str | Path] = [BUILD / "weftnn"]
WINDOWS: list[str | Path] = ["wine", ROOT / "build-windows/weftnn.exe"]


def milliseconds(command: list[str | Path], case: Path, threads: int, seconds: float) -> float:
    files: list[str | Path] = [case / "model.onnx", "--inputs", case / "test_data_set_0"]
    options = ["--json", f"--threads={threads}", f"--seconds={seconds}"]
    printed = subprocess.check_output([*command, "bench", *files, *options])
    return float(json.loads(printed)["median_ms"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help="default: all of the main ones")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2], help="default: 1 2")
    parser.add_argument("--rounds", type=int, default=7, help="default: 7")
    parser.add_argument("--turn", type=float, default=0.3, help="in seconds (default: 0.3)")
    args = parser.parse_args()
    folder = CACHE / "models"
    print("| Model | Threads | Linux, ms | Wine, ms | Time under Wine |")
    print("| --- | ---: | ---: | ---: | ---: |")
    for name in args.models or sorted(os.listdir(folder)):
        for threads in args.threads:
            job = folder / name, threads, args.turn
            pairs = [[milliseconds(c, *job) for c in (LINUX, WINDOWS)] for _ in range(args.rounds)]
            linux, wine = map(statistics.median, zip(*pairs, strict=True))
            ratio = statistics.median(b / a for a, b in pairs)
            print(f"| {name} | {threads} | {linux:.3g} | {wine:.3g} | {ratio:.2f}x |", flush=True)


if __name__ == "__main__":
    main()
