"""Benchmarks of crfine beside its peers: `python -m bench DATA` from the repository's root."""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

# The checkout is what gets measured, even where a release is installed.
sys.path.insert(0, str(ROOT / "python"))
