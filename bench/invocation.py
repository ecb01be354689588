"""What the comparisons with other engines share: their options, and their results' heading."""

import argparse
import os
import re
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from engines import PEER_PACKAGES
from folders import BUILD, CACHE

BASELINE_LAUNCHES = 8


def make_parser(
    description: str | None, kind: str, rounds: int, in_workers: bool = True
) -> argparse.ArgumentParser:
    """`kind` names both the models' folder in the cache and the make target that fills it.
    Only engines that run in workers can be launched again, or be another build."""
    parser = argparse.ArgumentParser(description=description)
    parser.set_defaults(kind=kind, baseline=None, launches=None)
    add = parser.add_argument
    add("names", nargs="*", help="models in the folder (default: all that can be checked)")
    add("--models", type=Path, default=CACHE / kind, help="default: %(default)s")
    add("--threads", type=positive, nargs="+", default=[1, 2], help="default: 1 2")
    add("--rounds", type=positive, default=rounds, help="in each launch (default: %(default)s)")
    add("--output", type=Path, default=BUILD / "benchmark", help="default: %(default)s")
    if not in_workers:
        return parser
    add("--baseline", type=lambda text: Path(text).resolve(), help="another build of weftnn")
    add(
        "--launches",
        type=positive,
        help=f"processes for each engine (default: 1, or {BASELINE_LAUNCHES} with --baseline)",
    )
    return parser


def make_folders_parser(description: str | None) -> argparse.ArgumentParser:
    """For a benchmark of the models in several folders, which `model_files` lists."""
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    add("names", nargs="*", help="models in the folders (default: all)")
    add("--models", type=Path, nargs="+", default=[CACHE / "models", CACHE / "trained-set"])
    return parser


def model_files(args: argparse.Namespace) -> list[Path]:
    return [path for folder in args.models for path in sorted(folder.glob("*/model.onnx"))]


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number of at least 1")
    return int(text)


def parse(parser: argparse.ArgumentParser, needed_file: str) -> argparse.Namespace:
    """A model is a folder that holds `needed_file`."""
    args = parser.parse_args()
    present = sorted(path.parent.name for path in args.models.glob(f"*/{needed_file}"))
    if not present:
        parser.error(f"{args.models} has no models; run `make {args.kind}`")
    if set(args.names) - set(present):
        parser.error(f"{args.models} has only {', '.join(present)}")
    args.names = args.names or present
    return args


def launches(args: argparse.Namespace) -> int:
    return args.launches or (BASELINE_LAUNCHES if args.baseline else 1)


def publish(text: str, path: Path) -> None:
    """Prints the tables, and keeps them in a file."""
    print(f"\n{text}")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def describe_machine() -> str:
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{cpu[1] if cpu else os.uname().machine} ({len(os.sched_getaffinity(0))} CPUs)"


def describe_run(args: argparse.Namespace, peers: Sequence[str]) -> str:
    versions = "".join(f", {peer} {version(PEER_PACKAGES[peer])}" for peer in peers)
    repeats = f" in each of {launches(args)} launches" if launches(args) > 1 else ""
    return f"{describe_machine()}{versions}. Medians of {args.rounds} interleaved rounds{repeats}."
