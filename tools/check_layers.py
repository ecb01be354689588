"""Checks that folders depend on each other in one direction only, and so do some folders' files."""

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

# The folders inside these, from the bottom up. Each may use only those before it.
ORDERS = {
    "backends/cpu": "kernels common parallel elementwise reduce movement select product attention "
    "recurrent fourier trees schedule",
    "runtime": "compile ties execute control",
}

ENUMERATIONS = {"graph/data_type.h", "graph/op_id.h"}
SYSTEM_HEADERS = (
    r"<(?:unistd|fcntl|dlfcn|pthread|sched|signal|dirent|time|poll|windows|sys/\w+)\.h>"
)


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


def rank(path: Path, top: str) -> int:
    """A file that lies in `top` itself comes after all of its folders."""
    inner = path.relative_to(top).parts
    return ORDERS[top].split().index(inner[0]) if len(inner) > 1 else sys.maxsize


def without_comments(text: str) -> str:
    return re.sub(r'/\*.*?\*/|"(?:\\.|[^"\\\n])*"', " ", text, flags=re.DOTALL)


def defined_names(code: str) -> list[str]:
    """The functions and objects that a source file exports. Formatting puts them at the margin."""
    start = r"^(?!static|typedef|extern|enum|INLINE|__attribute__)\w[\w *]*?\b"
    return re.findall(start + r"(\w+)(?:\([^;{]*\) \{|(?:\[\w*\])? =)", code, re.MULTILINE)


def file_faults(top: str, texts: dict[Path, str]) -> list[str]:
    """A file uses the headers that it includes, and the files whose functions or objects it names.
    A header and its source count as one."""
    code = {path: without_comments(text) for path, text in texts.items()}
    homes = {
        name: path for path in code if path.suffix == ".c" for name in defined_names(code[path])
    }
    faults, uses = [], defaultdict(set)
    for path, text in texts.items():
        used = {header for header in included(text) if header in texts}
        if path.suffix == ".c":
            used |= {
                homes[word] for word in re.findall(r"(?<![.>\w])\w+", code[path]) if word in homes
            }
        for other in sorted(used):
            if rank(other, top) > rank(path, top):
                faults.append(f"src/{path}: {other}: the order of folders is {ORDERS[top]}")
            if other.with_suffix("") != path.with_suffix(""):
                uses[str(path.with_suffix(""))].add(str(other.with_suffix("")))
    return faults + circle("files", uses)


def included(text: str) -> list[Path]:
    return [Path(name) for name in re.findall(r'#include "(?!weftnn/)(\w+/.*)"', text)]


def circle(what: str, uses: dict[str, set[str]]) -> list[str]:
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        return [f"these {what} form a circle: {' <- '.join(error.args[1])}"]
    return []


def main() -> None:
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT / "src"
    texts = {path.relative_to(root): path.read_text() for path in sorted(root.rglob("*.[ch]"))}
    faults, uses = [], defaultdict(set)
    for source, text in texts.items():
        if source.parts[:2] != ("base", "os"):
            for name in re.findall(SYSTEM_HEADERS, text):
                faults.append(f"src/{source}: {name}: only base/os calls the operating system")
        for header in included(text):
            if reason := fault(source, header):
                faults.append(f"src/{source}: {header}: {reason}")
            if pair := sibling_folders(source, header):
                uses[pair[0]].add(pair[1])
    faults += circle("folders", uses)
    for top in ORDERS:
        faults += file_faults(top, {p: text for p, text in texts.items() if p.is_relative_to(top)})
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
