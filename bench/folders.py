"""Where the build and the kept models are."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / os.environ.get("WEFT_BUILD", "build")
CACHE = Path(os.environ.get("WEFT_CACHE") or Path.home() / ".cache" / "weftnn")
