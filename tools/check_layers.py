"""Checks that folders include each other's headers in one direction only."""

import graphlib
import re
import sys
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

# What each part of src/ may use besides itself and the public headers; see docs/architecture.md.
ALLOWED = {
    "base": set[str](),
    "graph": {"base"},
    "reference": {"base", "graph"},
    "formats": {"base", "graph", "reference"},
    "passes": {"base", "graph", "reference"},
    "backends": {"base", "graph", "reference"},
    "runtime": {"base", "graph", "reference", "passes", "backends"},
    "api": {"base", "graph", "reference", "formats", "passes", "backends", "runtime"},
}
ENUMERATIONS = {"graph/data_type.h", "graph/op_id.h"}
SYSTEM_HEADERS = r"<(?:unistd|fcntl|dlfcn|pthread|sched|signal|dirent|time|sys/\w+)\.h>"


def fault(source: Path, header: Path) -> str | None:
    """Both paths are relative to src/."""
    user, used = source.parts[0], header.parts[0]
    if used != user and used not in ALLOWED[user]:
        return f"{user} may not use {used}"
    if (user, used) == ("runtime", "backends") and len(header.parts) > 2:
        return "the runtime may use only the back ends' interface"
    inside = used == "base" or "kernels" in header.parts or str(header) in ENUMERATIONS
    if "kernels" in source.parts and not inside:
        return "kernels may not see the graph"
    return None


def sibling_folders(source: Path, header: Path) -> tuple[str, str] | None:
    """Where two paths part, if each goes into a folder there."""
    for a, b in zip(source.parents[::-1], header.parents[::-1], strict=False):
        if a != b:
            return str(a), str(b)
    return None


def main() -> None:
    faults, uses = [], defaultdict(set)
    for path in sorted((ROOT / "src").rglob("*.[ch]")):
        source, text = path.relative_to(ROOT / "src"), path.read_text()
        if source.parts[0] != "base":
            for name in re.findall(SYSTEM_HEADERS, text):
                faults.append(f"src/{source}: {name}: only base calls the operating system")
        for header in map(Path, re.findall(r'#include "(?!weftnn/)(\w+/.*)"', text)):
            if reason := fault(source, header):
                faults.append(f"src/{source}: {header}: {reason}")
            if pair := sibling_folders(source, header):
                uses[pair[0]].add(pair[1])
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        faults.append(f"these folders form a circle: {' <- '.join(error.args[1])}")
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
