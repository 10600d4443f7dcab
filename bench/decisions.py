"""The pixel decision beside RankSEG, strokes beside GrabCut, and the cost of candidates.

Each also reports its accuracy on stderr, as a fast wrong answer is worth nothing.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import crfine
from bench.data import Data
from bench.dense import peer as pydensecrf
from bench.dense import problem
from bench.harness import Case, benchmark, same_labels
from bench.interfaces import by_command, in_go, refine_three_ways, three_ways

VOID = 255
GRABCUT_ITERATIONS = 5


class Scores:
    """Collects the mean IoU of ours and of the peer, while serving as a case's agreement."""

    def __init__(self, name: str, only: int | None = None) -> None:
        self.name, self.only = name, only
        self.truth: NDArray[Any] = np.empty(0)
        self.pairs: dict[Path, tuple[float, float]] = {}

    def expect(self, path: Path) -> None:
        self.path, self.truth = path, np.array(Image.open(path))

    def __call__(self, ours: Any, peer: Any) -> float | None:
        self.pairs[self.path] = self.iou(ours), self.iou(peer)  # Python's row comes last
        return same_labels(ours, peer)

    def iou(self, labels: Any) -> float:
        known = self.truth != VOID
        found, truth = np.reshape(labels, known.shape)[known], self.truth[known]
        classes = np.union1d(found, truth) if self.only is None else [self.only]
        masks = ((found == k, truth == k) for k in classes)
        return float(np.mean([(a & b).sum() / (a | b).sum() for a, b in masks]))

    def report(self) -> None:
        if not self.pairs:
            return
        ours, peer = 100 * np.mean(list(self.pairs.values()), axis=0)
        line = f"{self.name} on {len(self.pairs)} photos: crfine {ours:.2f}, peer {peer:.2f}"
        print(line, file=sys.stderr)


@benchmark("decide", peer="RankSEG")
def decide(data: Data) -> Iterator[Case]:
    import torch
    from rankseg import RankSEG

    peer, scores = RankSEG(metric="iou", solver="RMA"), Scores("image mIoU")
    for photo in data.photos(30):
        probs = photo.probs
        scores.expect(photo.truth_path)
        no_crf = {"kind": "probs", "iterations": 0, "decide": "iou"}
        yield Case(
            ours=three_ways(
                partial(in_go, "decide", probs),
                partial(by_command, data, "refine", photo.image, probs, **no_crf),
                partial(crfine.decide, probs),
            ),
            peer=lambda: peer.predict(torch.from_numpy(probs)[None])[0].numpy(),
            agreement=scores,
        )
    scores.report()


def grabcut(image: NDArray[Any], strokes: NDArray[Any]) -> NDArray[Any]:
    """Start each pixel with the label of its nearest stroke."""
    import cv2

    far = [cv2.distanceTransform((strokes != k).astype(np.uint8), cv2.DIST_L2, 5) for k in (1, 2)]
    mask: Any = np.where(far[1] < far[0], cv2.GC_PR_FGD, cv2.GC_PR_BGD).astype(np.uint8)
    mask[strokes == 1], mask[strokes == 2] = cv2.GC_BGD, cv2.GC_FGD
    cv2.setRNGSeed(0)
    models = np.zeros((1, 65)), np.zeros((1, 65))
    cv2.grabCut(image, mask, (0, 0, 0, 0), *models, GRABCUT_ITERATIONS, cv2.GC_INIT_WITH_MASK)
    return np.asarray(mask & 1)


@benchmark("segment", peer="OpenCV GrabCut")
def segment(data: Data) -> Iterator[Case]:
    folder, scores = data.root / "scribbles", Scores("object IoU", only=1)
    for path in data.some(sorted((folder / "images").iterdir()), 10):
        image = np.array(Image.open(path).convert("RGB"))
        strokes = np.array(Image.open(folder / f"scribbles/{path.stem}.png"))
        scores.expect(folder / f"truth/{path.stem}.png")
        yield Case(
            ours=three_ways(
                partial(in_go, "segment", image, strokes),
                partial(by_command, data, "segment", image, strokes),
                lambda: crfine.segment(image, strokes).labels,
            ),
            peer=lambda: grabcut(image, strokes),
            agreement=scores,
        )
    scores.report()


@benchmark("candidates", peer="pydensecrf, one mask")
def candidates(data: Data) -> Iterator[Case]:
    """No other tool finds diverse masks, so the peer is timed on the first alone."""
    for photo in data.photos(5):
        case = problem(photo.image, photo.logits)
        options = {"preset": "deeplab", "candidates": 10}
        ways = refine_three_ways(data, case.image, case.energies, "energies", **options)
        yield Case(ways, pydensecrf(case, "deeplab"), "ten masks")


@benchmark("diverse", peer="five refinements")
def diverse(data: Data) -> Iterator[Case]:
    """What reusing the lattices saves."""
    for preset in ("default", "deeplab"):
        for photo in data.photos(11):
            logits = np.load(photo.logits_path)
            refine = partial(
                crfine.refine, photo.image, logits=logits, preset=preset, with_probs=False
            )
            yield Case(
                ours=lambda: refine(candidates=10),
                peer=lambda: [refine() for _ in range(5)],
                label=f"ten candidates, {preset}, Python",
                agreement=None,
            )
