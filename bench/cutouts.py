"""How near a cut-out's alpha is to true coverage: `python -m bench.cutouts FOLDER`.

The folder has images/, truth/, and scores/ with one logit for each pixel of the network's
canvas. Images and truth are shrunk by 3, which gives the truth's border partial coverage.
"""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import crfine
from bench.data import Data, go_build, resize
from bench.harness import Case, benchmark

SHRINK = 3
REACHES = (0, 1, 3)
"""How many pixels around the true border are scored. 0 is only those with partial coverage."""


def near_border(coverage: NDArray[Any], reach: int) -> NDArray[np.bool_]:
    side = 2 * reach + 1
    around = np.lib.stride_tricks.sliding_window_view(np.pad(coverage, reach, "edge"), (side, side))
    return np.asarray((around.max((2, 3)) > 0) & (around.min((2, 3)) < 1))


def errors(folder: Path, path: Path, preset: str) -> dict[str, list[float]]:
    """Return each alpha's mean absolute errors at each reach, and then its mean squared ones."""
    truth = np.array(Image.open(folder / "truth" / f"{path.stem}.png")) > 0
    size = truth.shape[1] // SHRINK, truth.shape[0] // SHRINK
    coverage = np.array(Image.fromarray(truth.astype("f4")).resize(size, Image.Resampling.BOX))
    image = Image.open(path).convert("RGB").resize(size, Image.Resampling.BOX)
    stored = np.load(folder / "scores" / f"{path.stem}.npy")
    logits = resize(stored.reshape(1, *stored.shape[-2:]), coverage.shape)
    refined = crfine.refine(image, logits=logits, preset=preset)
    alphas = {
        "the network's probability": 1 / (1 + np.exp(-logits[0])),
        "the refined probability": refined.probs[1],
        "the refined mask": refined.labels,
        "the cut-out": crfine.cutout(image, logits=logits, preset=preset)[..., 3] / 255,
    }
    bands = [near_border(coverage, reach) for reach in REACHES]
    return {
        name: [np.mean(np.abs(alpha - coverage)[band] ** n) for n in (1, 2) for band in bands]
        for name, alpha in alphas.items()
    }


@benchmark("cutout", peer="crfine.refine")
def cutout(data: Data) -> Iterator[Case]:
    for photo in data.photos(40):
        image, logits = photo.image, np.load(photo.logits_path)
        yield Case(
            lambda: crfine.cutout(image, logits=logits),
            lambda: crfine.refine(image, logits=logits, with_probs=False),
            agreement=None,
        )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.cutouts", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--preset", default="default")
    parser.add_argument(
        "--all", action="store_true", help="include every other image, which chose the constants"
    )
    arguments = parser.parse_args()
    os.environ["CRFINE_BINARY"] = str(go_build())
    paths = sorted((arguments.folder / "images").iterdir())
    found = [
        errors(arguments.folder, path, arguments.preset)
        for path in (paths if arguments.all else paths[1::2])
    ]
    titles = [f"{kind}, within {reach}" for kind in ("absolute", "squared") for reach in REACHES]
    print(f"| alpha, {len(found)} images | {' | '.join(titles)} |")
    print("| --- " * (1 + len(titles)) + "|")
    for name in found[0]:
        means = np.mean([image[name] for image in found], 0)
        print(f"| {name} | {' | '.join(f'{mean:.4f}' for mean in means)} |")


if __name__ == "__main__":
    main()
