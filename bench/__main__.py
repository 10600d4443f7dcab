"""Time crfine beside its peers, and print one Markdown table. `accuracy` scores it instead."""

from __future__ import annotations

import argparse
import fnmatch
import importlib
import json
import os
import pkgutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from bench import ROOT, accuracy
from bench.data import Data, go_build
from bench.harness import BENCHMARKS, measure

COLUMNS = {
    "row": ("row", "{}"),
    "cases": ("cases", "{}"),
    "crfine_ms": ("crfine, ms", "{:,.2f}"),
    "peer": ("peer", "{}"),
    "peer_ms": ("peer, ms", "{:,.2f}"),
    "ratio": ("median ratio", "{:.1f}×"),
    "least_ratio": ("least ratio", "{:.1f}×"),
    "least_agreement": ("least agreement", "{:.3f}%"),
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m bench", description=__doc__, epilog="names: " + " ".join(sorted(BENCHMARKS))
    )
    parser.add_argument("data", type=Path, help="folder with voc/images, voc/logits and the rest")
    parser.add_argument("names", nargs="*", default=["*"], help="benchmarks, or patterns of them")
    parser.add_argument("--only", default="", metavar="TEXT", help="only rows that contain this")
    parser.add_argument("--limit", type=int, metavar="N", help="at most N inputs for each row")
    parser.add_argument("--quick", dest="limit", action="store_const", const=3, help="--limit 3")
    parser.add_argument("--all", action="store_true", help="lift the rows' own limits on inputs")
    parser.add_argument("--avx2", action="store_true", help="turn AVX-512 off in crfine")
    parser.add_argument("--json", action="store_true", help="print a JSON object for each row")
    arguments = parser.parse_args()
    if not arguments.data.is_dir():
        parser.error(f"{arguments.data} is not a folder")
    for pattern in arguments.names:
        if not fnmatch.filter(BENCHMARKS, pattern):
            parser.error(f"no benchmark matches {pattern}; see --help")
    return arguments


def line(summary: dict[str, Any]) -> str:
    cells = ("" if summary[k] is None else f.format(summary[k]) for k, (_, f) in COLUMNS.items())
    return f"| {' | '.join(cells)} |"


def turn_avx512_off() -> None:
    """Go reads this in every program started from here on."""
    os.environ["GODEBUG"] = "cpu.avx512f=off"
    processor = Path("/proc/cpuinfo")
    if processor.exists() and "avx512f" not in processor.read_text():
        print("this processor has no AVX-512, so --avx2 changes nothing", file=sys.stderr)


def main() -> None:
    if sys.argv[2:3] == ["accuracy"]:
        return accuracy.main(Path(sys.argv[1]), sys.argv[3:])
    for module in pkgutil.iter_modules([str(ROOT / "bench")]):
        if not module.name.startswith("_"):
            importlib.import_module(f"bench.{module.name}")
    arguments = parse_arguments()
    os.environ["CRFINE_BINARY"] = str(go_build())
    if arguments.avx2:
        turn_avx512_off()
    if not arguments.json:
        print(f"| {' | '.join(title for title, _ in COLUMNS.values())} |")
        print("| --- " * len(COLUMNS) + "|")
    chosen = (name for pattern in arguments.names for name in fnmatch.filter(BENCHMARKS, pattern))
    for name in dict.fromkeys(chosen):
        with tempfile.TemporaryDirectory() as scratch:
            data = Data(arguments.data.resolve(), Path(scratch), arguments.limit, arguments.all)
            try:
                rows = measure(BENCHMARKS[name], data, arguments.only)
            except (ModuleNotFoundError, FileNotFoundError) as missing:
                print(f"skipped {name}: {missing}", file=sys.stderr)
                continue
        for row in rows:
            print((json.dumps if arguments.json else line)(row), flush=True)


if __name__ == "__main__":
    main()
