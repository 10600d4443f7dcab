"""Real images with a network's scores and the truth, and the ways in which masks are scored."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from bench.data import Data, resize

VOID = 255
KINDS = {
    "objects": ("voc", "voc_dino"),
    "activation maps": ("voc_cam",),
    "scenes": ("ade_coco", "camvid"),
    "satellite": ("dubai",),
    "salient objects": ("sod_amulet", "sod_picanet", "u2net_davis"),
    "cracks": ("cracks",),
    "volumes": ("hippocampus",),
}
SETS = [name for names in KINDS.values() for name in names]
Mask = NDArray[Any]


@dataclass(frozen=True)
class Sample:
    """One image. The logits have their labels first, and one channel for an object."""

    name: str
    image: NDArray[Any]
    logits: NDArray[np.float32]
    truth: Mask
    given: tuple[str, NDArray[Any]] | None = None
    """The keyword and the array that crfine gets, if not the logits."""

    @property
    def scores(self) -> dict[str, Any]:
        keyword, array = self.given or ("logits", self.logits)
        return {keyword: array}

    def enlarged(self, gap: float = np.inf) -> tuple[NDArray[Any], NDArray[np.float32]]:
        """Return the labels that come within a gap of the best, and their logits at full size."""
        logits = (
            self.logits if len(self.logits) > 1 else np.stack([0 * self.logits[0], *self.logits])
        )
        live = np.flatnonzero((logits.max(0) - logits).reshape(len(logits), -1).min(1) <= gap)
        same = logits.shape[1:] == self.truth.shape
        return live, logits[live] if same else resize(logits[live], self.truth.shape)


def _read(path: Path) -> NDArray[Any]:
    if path.suffix == ".npz":
        return np.asarray(next(iter(np.load(path).values())))
    return np.asarray(np.load(path) if path.suffix == ".npy" else Image.open(path))


def samples(data: Data, name: str) -> Iterator[Sample]:
    scores = data.root / ("voc/logits" if name == "voc" else f"suite/{name}/scores")
    folders = (scores.parent / "images", scores, scores.parent / "truth")
    for paths in data.some(list(zip(*(sorted(f.iterdir()) for f in folders), strict=True))):
        image, logits, truth = map(_read, paths)
        given = None
        if logits.dtype == np.uint8:
            given = ("probs", logits / np.float32(255))
            p = np.clip(given[1], 1e-4, 1 - 1e-4)[None]
            logits = np.log(p / (1 - p))
        yield Sample(paths[0].stem, image, logits.astype(np.float32), truth, given)


def _resized(sample: Sample, factor: float) -> Sample:
    """Resize the image and the truth. Scores that were at full size stay so."""
    from scipy import ndimage

    def zoom(array: NDArray[Any], order: int) -> NDArray[Any]:
        if array.ndim == 3 and sample.truth.ndim == 3:
            return np.asarray(
                ndimage.zoom(array, factor, order=order, mode="nearest", grid_mode=True)
            )
        size = (round(array.shape[1] * factor), round(array.shape[0] * factor))
        how = Image.Resampling.BILINEAR if order else Image.Resampling.NEAREST
        return np.asarray(Image.fromarray(array).resize(size, how))

    logits, truth = sample.logits, zoom(sample.truth, 0)
    if logits.shape[1:] == sample.truth.shape:
        logits = np.stack([zoom(plane, 1) for plane in logits])
    elif any(np.greater(logits.shape[1:], truth.shape)):
        logits = resize(logits, truth.shape)
    return Sample(sample.name, zoom(sample.image, 1), logits, truth)


def network(sample: Sample) -> Mask:
    live, logits = sample.enlarged(gap=3)  # the rest are ahead nowhere between the scores either
    return np.asarray(live[logits.argmax(0)], np.uint8)


ALTERATIONS: dict[str, Callable[[Sample], Sample]] = {
    "half size": lambda s: _resized(s, 0.5),
    "twice the size": lambda s: _resized(s, 2),
    "logits halved": lambda s: replace(s, given=("logits", s.logits / 2)),
    "logits doubled": lambda s: replace(s, given=("logits", s.logits * 2)),
    "hard labels": lambda s: replace(s, given=("labels", network(s))),
}


def count(mask: Mask, truth: Mask) -> NDArray[np.float64]:
    """Return, for each label, the pixels that are right, that are predicted and that are true."""
    pairs = np.bincount((truth.astype(np.int32) * 256 + mask).ravel(), minlength=256 * 256)
    table = pairs.reshape(256, 256)[:VOID, :VOID]
    return np.array([table.diagonal(), table.sum(0), table.sum(1)], np.float64)


@dataclass
class Scores:
    """The counts of each image. With two labels only the object is scored."""

    counts: NDArray[np.float64]
    binary: bool

    def _iou(self, counts: NDArray[np.float64], only_true: bool) -> NDArray[np.float64]:
        right, predicted, true = np.moveaxis(counts[..., 1:2] if self.binary else counts, -2, 0)
        scored = (true if only_true else true + predicted) > 0
        iou = right / np.maximum(predicted + true - right, 1)
        return np.asarray(100 * (iou * scored).sum(-1) / np.maximum(scored.sum(-1), 1))

    @property
    def dataset(self) -> float:
        return float(self._iou(self.counts.sum(0), only_true=True))

    @property
    def by_image(self) -> NDArray[np.float64]:
        return self._iou(self.counts, only_true=False)

    def gains(self, before: Scores) -> NDArray[np.float64]:
        """Return the gains in dataset and in image IoU."""
        return np.array([self.dataset - before.dataset, np.mean(self.by_image - before.by_image)])

    def errors(self, before: Scores) -> NDArray[np.float64]:
        """Return the standard errors of the gains, by leaving out one image at a time."""
        after, prior = (s._iou(s.counts.sum(0) - s.counts, only_true=True) for s in (self, before))
        root = np.sqrt(max(len(after) - 1, 1))
        return np.array(
            [np.std(after - prior) * root, np.std(self.by_image - before.by_image) / root]
        )


def trees(count: int = 8, side: int = 256) -> Iterator[Sample]:
    """Draw trees whose branches go from 8 pixels to 1, fainter in the scores as they thin."""
    from PIL import ImageDraw
    from scipy import ndimage

    for seed in range(count):
        random, canvas = np.random.default_rng(seed), Image.new("L", (side, side))
        branches = [(side / 2, float(side), -np.pi / 2, 8)]
        while branches:
            x, y, angle, width = branches.pop()
            length = random.uniform(25, 50)
            end = (x + length * np.cos(angle), y + length * np.sin(angle))
            ImageDraw.Draw(canvas).line([(x, y), end], 1, width)
            for turn in (-1, 1) if width > 1 else ():
                branches.append((*end, angle + turn * random.uniform(0.2, 0.8), width * 2 // 3))
        truth = np.asarray(canvas)
        image = random.normal(120, 4, (side, side, 3)) - 6 * truth[..., None]
        logits = 10 * ndimage.gaussian_filter(truth.astype(float), 0.8) - 4
        logits += ndimage.gaussian_filter(random.normal(0, 2, truth.shape), 1.5)
        yield Sample(str(seed), image.astype(np.uint8), logits[None].astype(np.float32), truth)
