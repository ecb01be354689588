"""Gives the share of each model's time that runs on the reference evaluator, and fails over 1%.

It takes .onnx files and folders, which it searches. A model runs on the test_data_set_0 beside
it, or else on random inputs with each open size at 1.
"""

import argparse
import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

import built

LIMIT = 0.01

Shares = dict[str, float]


def reference_shares(path: Path, runs: int = 3) -> Shares:
    """Of a run at one thread, for each kernel on the reference evaluator, the largest first."""
    data = path.parent / "test_data_set_0"
    options = ["--threads=1", f"--runs={runs}", "--profile", "--json"]
    inputs = ["--inputs", data] if any(data.glob("input_*")) else []
    steps = json.loads(built.command("bench", path, *options, *inputs))["profile"]
    total = sum(step["ms"] for step in steps) or 1
    shares: Counter[str] = Counter()
    for step in steps:
        if step["reference"]:
            shares[step["kernel"]] += step["ms"] / total
    return dict(shares.most_common())


def is_over_limit(shares: Shares) -> bool:
    return sum(shares.values()) > LIMIT


def describe(shares: Shares) -> str:
    kernels = ", ".join(f"{kernel} {share:.1%}" for kernel, share in list(shares.items())[:4])
    return f"{sum(shares.values()):.1%}" + (f" ({kernels})" if kernels else "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("places", type=Path, nargs="+", help="models, or folders of them")
    places = parser.parse_args().places
    paths = [p for place in places for p in ([place] if place.is_file() else place.rglob("*.onnx"))]
    if not paths:
        parser.error(f"no models in {', '.join(map(str, places))}")
    over, failed = [], []
    for path in sorted(paths):
        try:
            shares = reference_shares(path)
        except subprocess.CalledProcessError:  # The command has said why.
            failed.append(f"Did not run: {path}")
            continue
        print(f"{path}: {describe(shares)}", flush=True)
        if is_over_limit(shares):
            over.append(f"Over {LIMIT:.0%}: {path}")
    sys.exit("\n".join(over + failed) or 0)


if __name__ == "__main__":
    main()
