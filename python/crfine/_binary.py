"""Where the engine is. The `crfine` command imports this alone, so that it starts quickly."""

import os
import sys


def binary() -> str:
    """Return the path of the engine: the wheel's, or the one that CRFINE_BINARY names."""
    name = "crfine.exe" if sys.platform == "win32" else "crfine"
    return os.environ.get("CRFINE_BINARY") or os.path.join(os.path.dirname(__file__), "_bin", name)
