"""A mask from a photo and a few strokes."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from crfine._candidates import Candidate, candidates_of
from crfine._engine import call


@dataclass(frozen=True, eq=False)
class Segmentation:
    """The mask that strokes describe. `np.asarray` gives its labels."""

    labels: NDArray[Any]
    """(H, W)."""
    colors: tuple[tuple[int, int, int], ...] | None
    """The paint of each label, if the strokes were painted."""
    alternatives: tuple[Candidate, ...]
    """If asked for: `labels`, then other masks in the order of their expected IoU."""

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return self.labels.astype(dtype or self.labels.dtype, copy=bool(copy))


def segment(
    image: Any,
    strokes: Any,
    *,
    alternatives: bool = False,
    candidates: int | None = None,
    superpixels: int | None = None,
    smoothness: float | None = None,
    islands: bool = False,
    threads: int | None = None,
) -> Segmentation:
    """Label every pixel of an image, given strokes for two or more labels.

    Args:
        image: (H, W) or (H, W, bands): an array, tensor or Pillow image.
        strokes: An (H, W) map in which 0 is unmarked and k marks label k - 1, or (H, W, 4)
            paint on a transparent layer. The colour that surrounds the others is label 0.
            Pixels under a stroke keep its label.
        alternatives: Also return the distinct candidates.
        candidates: How many masks to choose from; 10 by default.
        superpixels: About how many to divide the image into; 2000 by default.
        smoothness: The cost of a border between labels; 3 by default.
        islands: Let an object have parts that touch none of its strokes.
        threads: The most cores to use.
    """
    options = {
        "alternatives": alternatives,
        "candidates": candidates,
        "superpixels": superpixels,
        "smoothness": smoothness,
        "islands": islands,
        "threads": threads,
    }
    reply = call("segment", {"image": image, "strokes": _with_alpha(strokes)}, options)
    colors = reply.result["colors"]
    return Segmentation(
        reply.arrays["labels"], colors and tuple(map(tuple, colors)), candidates_of(reply)
    )


def _with_alpha(strokes: Any) -> Any:
    """A Pillow image with a transparent colour is paint, unless it has a dataset's palette."""
    pillow = sys.modules.get("PIL.Image")
    if pillow and isinstance(strokes, pillow.Image) and "transparency" in strokes.info:
        spare_colors = strokes.mode == "P" and any(
            strokes.getpalette()[3 * (strokes.getextrema()[1] + 1) :]
        )
        return strokes if spare_colors else strokes.convert("RGBA")
    return strokes
