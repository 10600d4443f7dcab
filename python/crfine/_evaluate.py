"""Scoring masks against their ground truth."""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from crfine._engine import call
from crfine._examples import TruthMap, as_folders, spell_map


@dataclass(frozen=True)
class Evaluation:
    """What `crfine eval --json` prints. Scores are in percent."""

    images: int
    dataset_miou: float
    """Counts are summed over the images, and the classes in the truth are averaged."""
    image_miou: float
    """Each image averages the classes in its truth or its mask, and the images are averaged."""
    dice: float
    image_dice: float
    pixel_accuracy: float
    boundary_iou: float
    class_iou: list[float | None] = field(repr=False)
    """Indexed by label, as the next three are. None stands for a class that the truth lacks."""
    class_dice: list[float | None] = field(repr=False)
    class_boundary_iou: list[float | None] = field(repr=False)
    class_pixels: list[int] = field(repr=False)
    miou_by_image: dict[Any, float | None] = field(repr=False)
    """By place in the list or, for files, by name."""
    unpaired: list[str] = field(repr=False)


def evaluate(
    labels: Any,
    truth: Any,
    *,
    ignore: int | None = None,
    truth_map: TruthMap | None = None,
    multilabel: bool = False,
    boundary_width: int = 0,
    timeout: float | None = None,
) -> Evaluation:
    """Score masks against their ground truth, as `crfine eval` does.

    Args:
        labels, truth: Each one mask, an iterable of masks, or the path of a file or a folder.
            An array of three axes is one volume, so pass a batch as `list(batch)`.
        ignore: The truth's void id, or -1 for none. It is 255 unless the truth is 0/255 or has
            higher ids. Negative ids are always void.
        truth_map: From the truth's ids to labels: a shift such as -1, a dict, "cityscapes" or
            "same". Ids left over are void.
        multilabel: Each has a mask for each channel, (K, H, W). Channel k is scored as label k + 1.
        boundary_width: That of the band for boundary IoU, in pixels; 0 is 2% of the diagonal.
        timeout: Seconds after which to raise TimeoutError.
    """
    in_files = isinstance(labels, str | os.PathLike)
    args: dict[str, Any] = {"ignore": ignore, "boundary_width": boundary_width}
    args["truth_map"] = spell_map(truth_map)
    args["multilabel"] = bool(multilabel)
    with as_folders({"labels": _masks(labels), "truth": _masks(truth)}) as paths:
        try:
            result = call("evaluate", args={"paths": paths, **args}, timeout=timeout).result
        except ValueError as error:
            if in_files:
                raise
            temporary = re.escape(str(paths[0].parent)) + r".(labels|truth).0*(\d+)\.npy"
            raise ValueError(re.sub(temporary, r"\1[\2]", str(error))) from None
    if result["notes"]:
        warnings.warn(result["notes"].strip(), stacklevel=2)
    scores = result["scores"]
    if not in_files:
        scores["miou_by_image"] = {int(i): miou for i, miou in scores["miou_by_image"].items()}
    return Evaluation(**scores)


def _masks(given: Any) -> Any:
    """Return a path or several masks as they are, and one mask as a list of one."""
    if isinstance(given, str | os.PathLike):
        return given
    rows = isinstance(given, list | tuple) and len(given) > 0 and np.ndim(given[0]) < 2
    return [given] if rows or hasattr(given, "shape") or not isinstance(given, Iterable) else given
