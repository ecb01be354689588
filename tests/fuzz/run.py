"""Runs the fuzz targets until each has had some minutes of CPU time since it last found something.

Each target's folder keeps its corpus, its findings and that count, so a later run goes on from it.
"""

import argparse
import contextlib
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TARGETS = [path.stem.removeprefix("fuzz_") for path in sorted(Path(__file__).parent.glob("fuzz_*"))]
BRIEF_RUNS = 2000


def command(arguments, target):
    folder = arguments.folder / target
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    # The harness has its own limit on CPU time. libFuzzer's would count time spent waiting.
    words = [
        arguments.programs / f"fuzz_{target}",
        folder / "corpus",
        "-timeout=0",
        "-max_len=6000",
    ]
    words += [f"-artifact_prefix={folder}/", "-report_slow_units=1000", "-reload=0"]
    if (folder / "dictionary").exists():
        words.append(f"-dict={folder}/dictionary")
    if arguments.brief:
        words += ["-seed=1", f"-runs={len(list((folder / 'corpus').iterdir())) + BRIEF_RUNS}"]
    return words


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def fuzz(arguments, target):
    """Gives whether nothing was found."""
    words = command(arguments, target)
    count, log = (arguments.folder / target / name for name in ("clean_seconds", "log"))
    clean = before = float(count.read_text()) if count.exists() else 0.0
    if arguments.brief or clean < 60 * arguments.minutes:
        with log.open("w") as output, subprocess.Popen(words, stderr=output) as process:
            while process.returncode is None:
                clean = before + cpu_seconds(process)
                count.write_text(f"{clean:.0f}\n")
                if not arguments.brief and clean >= 60 * arguments.minutes:
                    process.send_signal(signal.SIGUSR1)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(1)
        if process.returncode != 0:
            count.unlink()
            print(*log.read_text(errors="replace").splitlines()[-100:], sep="\n")
            print(f"{target}: found something; see {log}", flush=True)
            return False
    print(f"{target}: nothing found in {clean / 60:.1f} minutes of CPU time", flush=True)
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the folder of libFuzzer programs")
    parser.add_argument("folder", type=Path, help="where seeds.py wrote")
    parser.add_argument("targets", nargs="*", default=TARGETS, help=" ".join(TARGETS))
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--brief", action="store_true", help=f"only {BRIEF_RUNS} new inputs each")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    arguments = parser.parse_intermixed_args()
    os.environ.setdefault("UBSAN_OPTIONS", "print_stacktrace=1")
    with ThreadPoolExecutor(arguments.jobs) as pool:
        sys.exit(not all(list(pool.map(lambda name: fuzz(arguments, name), arguments.targets))))


if __name__ == "__main__":
    main()
