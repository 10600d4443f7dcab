"""Drives the engine's tiles over an image that is read piece by piece.

What must hold for the whole image, such as its scaling, goes in a plan made from samples. A
plan is plain data, so tiles can be refined in any process and still agree.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from crfine._engine import Reply, call

Arrays = dict[str, NDArray[Any]]
"""The "image" and "scores", and perhaps "valid", each as (channels, *grid)."""

Window = dict[str, list[int]]
"""A box, by its "origin" and "shape"."""

Tile = dict[str, Window]
"""The "core" that is kept, the "padded" box that is read, and the box of "scores" under that."""

Evidence = tuple[Arrays, Arrays, list[NDArray[Any]]]
"""A sample of the image, named samples of the scores, and crops of the scores."""

DEFAULT_BUDGET = {"ceiling": 2 << 30}
"""Larger tiles are hardly faster."""

_MOST_DISTINCT = 1 << 17


class Source(Protocol):
    """An input too large to hold. Its samples and crops may be lazy arrays."""

    @property
    def image_dtype(self) -> np.dtype[Any]: ...

    @property
    def scores_dtype(self) -> np.dtype[Any]: ...

    def sample_image(self, step: Sequence[int]) -> Arrays:
        """Return the image, and its valid pixels, at every step-th pixel along each axis."""

    def sample_scores(self, step: Sequence[int]) -> NDArray[Any]:
        """Return the scores likewise. Those that are missing may be masked."""

    def crop_scores(self, window: Window) -> NDArray[Any]:
        """Return a box of the scores, which may be masked too."""

    def distinct_scores(self) -> NDArray[Any]:
        """Return `distinct` of all the scores."""


def outline(image: Sequence[int], scores: Sequence[int], choice: dict[str, Any]) -> dict[str, Any]:
    """Return what the engine makes of two shapes."""
    return dict(call("outline", args={**choice, "image": image, "scores": scores}).result)


def channels_first(array: Any, axes: list[int]) -> Any:
    """Put the axes in the layout's order. -1 is a new axis, and those left out have extent 1."""
    kept = sorted(axis for axis in axes if axis >= 0)
    array = array[tuple(slice(None) if axis in kept else 0 for axis in range(array.ndim))]
    array = array.transpose([kept.index(axis) for axis in axes if axis >= 0])
    return array[None] if axes[0] < 0 else array


def distinct(parts: Iterable[NDArray[Any]]) -> NDArray[Any]:
    """Return the values that occur. If they are too many to be labels, some and the greatest."""
    found = []
    for part in parts:
        flat = np.ma.compressed(part)
        # Neighbours are mostly equal, and sorting is slow.
        values = np.unique(np.concatenate([flat[:1], flat[1:][flat[1:] != flat[:-1]]]))
        found.append(np.delete(values, slice(_MOST_DISTINCT, -1)))
    return np.unique(np.concatenate(found))


def slices(window: Window) -> tuple[slice, ...]:
    """Return the index of a window."""
    return tuple(slice(at, at + n) for at, n in zip(window["origin"], window["shape"], strict=True))


def nearest(pixels: NDArray[np.intp], fine: int, coarse: int) -> NDArray[np.intp]:
    """Return the coarse pixel that each pixel's centre lies in, along an axis of two extents."""
    return (2 * pixels + 1) * coarse // (2 * fine)


def filled(scores: NDArray[Any]) -> NDArray[Any]:
    """Put NaN for masked scores, which the engine allows at pixels that are not valid."""
    if np.ma.is_masked(scores):
        return np.asarray(np.ma.filled(scores.astype(np.float32), np.nan))
    return np.asarray(scores)


@dataclass(frozen=True)
class Plan:
    """What is decided once for a whole image."""

    engine: dict[str, Any]
    ids: list[int]
    needs: dict[str, Any]
    budget: int
    threads: int | None

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the labels."""
        return np.min_scalar_type(self.ids[-1])

    @property
    def bands(self) -> int:
        """The number of bands that are not alpha."""
        return len(self.engine["scaling"]["low"])

    def evidence(self, source: Source) -> Evidence | None:
        """Return what `settled` must be shown, or None if the plan is complete."""
        if not self.needs["steps"]:
            return None
        return (
            source.sample_image(self.needs["image_step"]),
            {name: source.sample_scores(step) for name, step in self.needs["steps"].items()},
            [source.crop_scores(window) for window in self.needs["windows"] or ()],
        )

    def settled(self, evidence: Evidence) -> Plan:
        """Return the plan with the totals that hold for the whole image."""
        image, samples, crops = evidence
        arrays = {**image, **{name: filled(scores) for name, scores in samples.items()}}
        grid = image["image"].shape[1:]
        for scores in filter(np.ma.is_masked, samples.values()):
            under = map(nearest, map(np.arange, grid), grid, scores.shape[1:])
            scored = ~np.ma.getmaskarray(scores)[0][np.ix_(*under)]
            arrays["valid"] = arrays.get("valid", np.True_) & scored
        if crops:
            arrays["crops"] = np.ascontiguousarray([filled(crop) for crop in crops])
        return replace(self, engine=call("settle", arrays, {"plan": self.engine}).result)

    def tiles(self, **args: Any) -> tuple[list[Tile], int]:
        """Return tiles in row-major order, and the bytes that the engine may use for one."""
        result = call("tiles", args={"plan": self.engine, **args}).result
        return result["tiles"], result["heap"]

    def refine(self, tile: Tile, crops: Arrays, probs: bool = False, heap: int = -1) -> Reply:
        """Return the results for a tile's core."""
        args = {"tile": tile, "probs": probs, "heap": heap, "threads": self.threads}
        return call("refine-tile", crops, {"plan": self.engine, **args})


def make_plan(source: Source, outlined: dict[str, Any], threads: int | None) -> Plan:
    """Find how to read a source, from as little of it as will do: often nothing."""
    axes = list(range(len(outlined["layout"]["grid"]) + 1))
    layout = {**outlined["layout"], "image_axes": axes, "score_axes": axes}
    sample = {**_image_evidence(source, outlined), **_score_evidence(source, outlined)}
    made = call("plan", sample, {"layout": layout, "params": outlined["params"]}).result
    return Plan(made["plan"], made["ids"], made["needs"], outlined["budget"], threads)


def _image_evidence(source: Source, outlined: dict[str, Any]) -> Arrays:
    bands = outlined["layout"]["bands"]
    scale_known = source.image_dtype == np.uint8 or outlined["ranged"]
    if scale_known and (outlined["alpha"] != "auto" or bands not in (2, 4)):
        return {"image": _row(np.zeros(bands, source.image_dtype), bands, outlined)}
    return source.sample_image(outlined["image_step"])


def _score_evidence(source: Source, outlined: dict[str, Any]) -> Arrays:
    channels, kind = outlined["layout"]["channels"], outlined["kind"]
    if kind in ("logits", "energies") or (kind == "probs" and channels > 1):
        return {"scores": _row(np.zeros(channels, source.scores_dtype), channels, outlined)}
    if channels > 1 or (kind != "labels" and source.scores_dtype.kind == "f"):
        grid = np.ma.asarray(source.sample_scores(outlined["scores_step"]))
        sample = np.asarray(grid)[:, ~np.ma.getmaskarray(grid).any(0)]
        if sample.size and (channels > 1 or (sample % 1 > 0).any()):
            return {"scores": _row(sample, channels, outlined)}
        if channels > 1:
            raise ValueError("the scores are nearly all missing; set kind to say what they are")
    # These may be ids, and a sample would miss the rare ones.
    values = source.distinct_scores()
    return {"scores": _row(values if values.size else np.zeros(1, values.dtype), 1, outlined)}


def _row(values: NDArray[Any], channels: int, outlined: dict[str, Any]) -> NDArray[Any]:
    """Lay pixels out in one row, with the axes of the whole."""
    return values.reshape(channels, *[1] * (len(outlined["layout"]["grid"]) - 1), -1)
