"""The `crfine-geo` command. Its flags come from the engine, as those of `crfine refine` do."""

from __future__ import annotations

import argparse
import signal
import sys
from typing import Any

import crfine
from crfine._engine import call
from crfine._settings import choose_options

_FIXED = ("band_axis", "label_axis")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="crfine-geo",
        usage="%(prog)s IMAGE SCORES -o OUT [flags]",
        description="Refine a GeoTIFF of any size, keeping its CRS, transform and no-data.",
    )
    parser.add_argument("image_path", metavar="IMAGE")
    parser.add_argument("scores_path", metavar="SCORES")
    parser.add_argument(
        "-o", "--output", dest="out_path", metavar="OUT", required=True, help=".tif or .geojson"
    )
    parser.add_argument(
        "--probs", dest="probs_path", metavar="PATH", help="write probabilities too"
    )
    parser.add_argument("--preset", metavar="NAME", help="named settings")
    parser.add_argument("--config", metavar="FILE", help="a parameter file")
    parser.add_argument("--version", action="version", version=f"crfine {crfine.__version__}")
    sections: dict[str, Any] = {}
    for setting in call("settings").result:
        if setting["Name"] in _FIXED:
            continue
        if setting["Section"] not in sections:
            sections[setting["Section"]] = parser.add_argument_group(setting["Section"])
        sections[setting["Section"]].add_argument(
            "--" + setting["Name"].replace("_", "-"),
            metavar="|".join(setting["Choices"] or [setting["Type"].upper()]),
            help=setting["Help"].replace("%", "%%"),
            **({"nargs": "?", "const": "true"} if setting["Type"] == "bool" else {}),
        )
    return parser


def _show_progress(done: int, tiles: int) -> None:
    if sys.stderr.isatty():
        print(f"\rtile {done} of {tiles}", end="\n" if done == tiles else "", file=sys.stderr)


def main() -> None:
    """Exit with 0 for success, 1 for a failure and 2 for a wrong call."""
    parser = _parser()
    settings = vars(parser.parse_args())
    paths = {name: settings.pop(name) for name in list(settings) if name.endswith("_path")}
    try:
        call("parameter-file", args=choose_options(settings))
    except (OSError, ValueError) as error:
        parser.error(str(error))
    if settings["threads"]:
        settings["threads"] = int(float(settings["threads"]))
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # drafts are removed
    try:
        summary = crfine.geo.refine(**paths, **settings, progress=_show_progress)
    except (ImportError, MemoryError, OSError, ValueError, crfine.EngineError) as error:
        sys.exit(f"crfine-geo: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
    print(f"reading: {summary.reading}", file=sys.stderr)
    vanished = f"; labels {list(summary.vanished)} vanished" if summary.vanished else ""
    print(f"{paths['out_path']}: {summary.changed:,} pixels changed{vanished}", file=sys.stderr)


if __name__ == "__main__":
    main()
