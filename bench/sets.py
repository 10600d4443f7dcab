"""The drop-in beside pydensecrf on real images and real networks' scores: the main table."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from bench.data import Data
from bench.dense import KERNELS, infer, peer, problem
from bench.harness import Case, benchmark
from crfine.pydensecrf import densecrf as drop_in

SETS = {
    "voc": 11,
    "voc_dino": 5,
    "voc_cam": 5,
    "ade_coco": 3,
    "camvid": 5,
    "dubai": 5,
    "u2net_davis": 5,
    "cracks": 5,
    "sod_amulet": 5,
    "sod_picanet": 5,
}
"""How many images of each are timed without --all."""


@benchmark("sets", peer="pydensecrf")
def sets(data: Data) -> Iterator[Case]:
    for name, most in SETS.items():
        for photo in data.photos(most, name):
            case = problem(photo.image, photo.logits)
            for preset in KERNELS:
                ours, kernels = partial(infer, drop_in, case, preset), f"{preset} kernels"
                yield Case(ours, peer(case, preset), f"{name}, {kernels}", mean_of=kernels)


@benchmark("mosaic", peer="pydensecrf")
def mosaic(data: Data) -> Iterator[Case]:
    """Street scenes side by side, which keep the detail and the labels that enlarging loses."""
    photos = list(data.photos(15, "camvid"))
    grid = [[photos[(5 * y + x) % len(photos)] for x in range(5)] for y in range(3)]
    image = np.vstack([np.hstack([photo.image for photo in row]) for row in grid])
    logits = np.block([[photo.logits for photo in row] for row in grid])
    case = problem(image[:1024, :2048], logits[:, :1024, :2048])
    for preset in KERNELS:
        ours = partial(infer, drop_in, case, preset)
        yield Case(ours, peer(case, preset), f"2048 × 1024 of camvid, {preset} kernels")
