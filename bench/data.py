"""The data folder, and the programs that benchmarks build."""

from __future__ import annotations

import functools
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from bench import ROOT

T = TypeVar("T")


@dataclass
class Photo:
    """A photo with a network's coarse logits. Each array is made on first use."""

    image_path: Path
    logits_path: Path

    @property
    def truth_path(self) -> Path:
        return self.image_path.parents[1] / f"truth/{self.image_path.stem}.png"

    @functools.cached_property
    def image(self) -> NDArray[np.uint8]:
        """(H, W, 3)."""
        return np.array(Image.open(self.image_path).convert("RGB"))

    @functools.cached_property
    def logits(self) -> NDArray[np.float32]:
        """(K, H, W), at the photo's size."""
        return resize(np.load(self.logits_path), self.image.shape[:2])

    @functools.cached_property
    def probs(self) -> NDArray[np.float32]:
        """(K, H, W)."""
        exponentials = np.exp(self.logits - self.logits.max(0))
        return np.asarray(exponentials / exponentials.sum(0))


def resize(scores: NDArray[Any], shape: Sequence[int]) -> NDArray[np.float32]:
    """Enlarge (K, h, w) scores bilinearly, with half-pixel centres."""
    planes = (Image.fromarray(plane.astype(np.float32)) for plane in scores)
    size = (shape[1], shape[0])
    return np.stack([np.asarray(plane.resize(size, Image.Resampling.BILINEAR)) for plane in planes])


@dataclass
class Data:
    """A folder with voc/images and voc/logits, and whatever else a benchmark names."""

    root: Path
    scratch: Path
    """An empty folder, removed afterwards."""
    limit: int | None = None
    everything: bool = False
    """Lifts each benchmark's own limit."""

    def some(self, items: Sequence[T], most: int | None = None) -> Sequence[T]:
        """Return evenly spaced items, no more than `most` or the user's limit."""
        most = None if self.everything else most
        count = min(len(items), most or len(items), self.limit or len(items))
        return [items[i * len(items) // count] for i in range(count)]

    def photos(self, most: int | None = None) -> Iterator[Photo]:
        """Yield the VOC photos."""
        folder = self.root / "voc/images"
        for path in self.some(sorted(p for p in folder.iterdir() if p.suffix == ".jpg"), most):
            yield Photo(path, self.root / "voc/logits" / f"{path.stem}.npy")


@functools.cache
def go_build(package: str = "./cmd/crfine") -> Path:
    """Build a Go program of this repository, and return its path."""
    name = Path(package).name + (".exe" if sys.platform == "win32" else "")
    target = ROOT / "build/bench" / name
    subprocess.run(["go", "build", "-o", target, package], cwd=ROOT, check=True)
    return target
