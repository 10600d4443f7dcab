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
        """(K, H, W), at the photo's size. One channel becomes a background and an object."""
        logits = resize(read_logits(self.logits_path), self.image.shape[:2])
        return logits if len(logits) > 1 else np.concatenate([np.zeros_like(logits), logits])

    @functools.cached_property
    def probs(self) -> NDArray[np.float32]:
        """(K, H, W)."""
        exponentials = np.exp(self.logits - self.logits.max(0))
        return np.asarray(exponentials / exponentials.sum(0))


def read_logits(path: Path) -> NDArray[np.float32]:
    """Return (K, h, w) logits from an array of them, or from a grey map of probabilities."""
    if path.suffix == ".png":
        grey = (np.array(Image.open(path).convert("L")) + 0.5) / 256
        return np.asarray(np.log(grey / (1 - grey))[None], np.float32)
    stored: Any = np.load(path)
    logits = np.asarray(stored[stored.files[0]] if path.suffix == ".npz" else stored, np.float32)
    return logits.reshape(-1, *logits.shape[-2:])


def resize(scores: NDArray[Any], shape: Sequence[int]) -> NDArray[np.float32]:
    """Enlarge (K, h, w) scores bilinearly, with half-pixel centres."""
    planes = (Image.fromarray(plane.astype(np.float32)) for plane in scores)
    size = (shape[1], shape[0])
    return np.stack([np.asarray(plane.resize(size, Image.Resampling.BILINEAR)) for plane in planes])


@dataclass
class Data:
    """A folder with voc/{images,logits}, suite/NAME/{images,scores}, and what benchmarks name."""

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

    def photos(self, most: int | None = None, name: str = "voc") -> Iterator[Photo]:
        """Yield the photos of VOC, or of a set of the suite."""
        folder = self.root / ("voc/logits" if name == "voc" else f"suite/{name}/scores")
        images = {path.stem: path for path in (folder.parent / "images").iterdir()}
        for path in self.some(sorted(p for p in folder.iterdir() if p.stem in images), most):
            yield Photo(images[path.stem], path)


@functools.cache
def go_build(package: str = "./cmd/crfine") -> Path:
    """Build a Go program of this repository, and return its path."""
    name = Path(package).name + (".exe" if sys.platform == "win32" else "")
    target = ROOT / "build/bench" / name
    subprocess.run(["go", "build", "-o", target, package], cwd=ROOT, check=True)
    return target
