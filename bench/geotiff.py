"""Peak memory and time of crfine-geo on a large made-up raster.

    python -m bench.geotiff FOLDER [--side 20000] [flags of crfine-geo]

The inputs are written to FOLDER, about 3.2 GB of them at the default size, and kept for next time.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from bench import ROOT
from bench.data import go_build, resize

STRIDE = 4
LABELS = 5


def write_mosaic(path: Path, piece: NDArray[Any], side: int, pixel: float) -> None:
    """Repeat a square of bands over a georeferenced raster."""
    import rasterio

    place = {"crs": "EPSG:32618", "transform": rasterio.Affine(pixel, 0, 3e5, 0, -pixel, 4e6)}
    size = piece.shape[1]
    row = np.tile(piece, -(-side // size))[..., :side]
    form = {"count": len(piece), "dtype": piece.dtype, "tiled": True, "bigtiff": "yes"}
    with rasterio.open(path, "w", "GTiff", side, side, **place, **form) as raster:
        for top in range(0, side, size):
            rows = row[:, : side - top]
            raster.write(rows, window=((top, top + rows.shape[1]), (0, side)))


def write_inputs(image: Path, scores: Path, side: int) -> None:
    """The sample photo as four bands of 12 bits with noise, and its likeliest labels' logits."""
    sample = ROOT / "cmd/crfine/sample"
    rgb = np.asarray(Image.open(sample / "astronaut.jpg")).transpose(2, 0, 1).astype(np.uint16)
    bands = 16 * np.concatenate([rgb, rgb[:1] // 2 + rgb[1:2] // 3])
    bands += np.random.default_rng(0).integers(0, 16, bands.shape, np.uint16)
    logits = np.load(sample / "astronaut.npy")
    logits = logits[np.argsort(-(logits - logits.max(0)).max((1, 2)))[:LABELS]]
    write_mosaic(image, bands, side, 0.5)
    write_mosaic(scores, resize(logits, [len(rgb[0]) // STRIDE] * 2), side // STRIDE, 0.5 * STRIDE)


def run_for_peak(command: list[Any]) -> int:
    """Return the sum of the peak resident bytes of a command and its helper, on Linux."""
    import psutil

    environment = {**os.environ, "PYTHONPATH": str(ROOT / "python")}
    process = subprocess.Popen(command, env={**environment, "CRFINE_BINARY": str(go_build())})
    peaks: dict[int, int] = {}
    while process.poll() is None:
        try:
            parent = psutil.Process(process.pid)
            for member in (parent, *parent.children()):
                status = Path(f"/proc/{member.pid}/status").read_text().split()
                peaks[member.pid] = 1024 * int(status[status.index("VmHWM:") + 1])
        except (psutil.Error, OSError, ValueError):
            pass  # it has just ended
        time.sleep(0.2)
    if process.returncode:
        sys.exit(process.returncode)
    return sum(peaks.values())


def main() -> None:
    import rasterio

    parser = argparse.ArgumentParser(usage=__doc__, allow_abbrev=False)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--side", type=int, default=20_000)
    arguments, flags = parser.parse_known_args()
    side, folder = arguments.side, arguments.folder
    image, scores, out = (folder / f"{name}-{side}.tif" for name in ("image", "scores", "labels"))
    if not scores.exists():
        folder.mkdir(parents=True, exist_ok=True)
        write_inputs(image, scores, side)
    go_build()
    start = time.perf_counter()
    peak = run_for_peak(
        [sys.executable, "-m", "crfine._geo_command", image, scores, "-o", out, *flags]
    )
    print(f"{side} × {side}: {time.perf_counter() - start:.0f} s, peak {peak >> 20} MiB")
    with rasterio.open(image) as given, rasterio.open(out) as made:
        same = (made.crs, made.transform, made.shape) == (given.crs, given.transform, given.shape)
    print("same georeferencing:", same)


if __name__ == "__main__":
    main()
