"""The build under test: its Python package and its command."""

import subprocess
import sys
from functools import cache
from importlib import import_module
from typing import Any

from folders import BUILD


@cache
def package() -> Any:
    """Imported on first use, so that a peer's process never holds it."""
    folder = BUILD / "python"
    if not (folder / "weftnn").is_dir():  # An installed weftnn must not be timed in its place.
        raise ImportError(f"{BUILD} has no Python package, which needs Python 3.11 and its headers")
    sys.path.insert(0, str(folder))
    return import_module("weftnn")


def command(*arguments: object) -> str:
    """What `weftnn` prints."""
    words = [str(word) for word in (BUILD / "weftnn", *arguments)]
    return subprocess.check_output(words, encoding="utf-8", errors="replace")
