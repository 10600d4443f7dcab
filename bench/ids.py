"""Hard labels with many ids: their cost, and their agreement with a channel for each."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import crfine
from bench.data import Data
from bench.harness import Case, benchmark

SETTINGS: dict[str, dict[str, Any]] = {
    "default": {},
    "deeplab": {"preset": "deeplab"},
    "narrow": {"preset": "mask", "bilateral_sigma": 8, "bilateral_weight": 14},
}


def refined(image: NDArray[Any], ids: NDArray[Any], name: str, exact: bool = False) -> NDArray[Any]:
    return crfine.refine(image, labels=ids, with_probs=exact, **SETTINGS[name]).labels


@benchmark("ids", peer="21 ids")
def ids(data: Data) -> Iterator[Case]:
    y, x = np.mgrid[:375, :500]
    few, many = y // 125 * 7 + x // 72, y // 7 * 72 + x // 7
    for photo in data.photos(5):
        image = np.array(Image.fromarray(photo.image).resize((500, 375)))
        for name in SETTINGS:
            ours, peer = (partial(refined, image, each, name) for each in (many, few))
            yield Case(ours, peer, f"3,888 squares, {name}", agreement=None)


@benchmark("shared-ids", peer="a channel for each id")
def shared_ids(data: Data) -> Iterator[Case]:
    from cv2 import ximgproc

    for photo in data.photos(3):
        slic = ximgproc.createSuperpixelSLIC(photo.image, ximgproc.SLIC, 20, 20)
        slic.iterate(6)
        slic.enforceLabelConnectivity()
        regions = np.roll(slic.getLabels(), (2, 2), (0, 1)) + 1
        for kind, mask in ("superpixels", regions), ("on a ground", regions * (regions % 4 > 0)):
            for name in SETTINGS:
                run = partial(refined, photo.image, mask, name)
                yield Case(run, partial(run, exact=True), f"{kind}, {name}", warm_up=False)
