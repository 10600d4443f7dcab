"""An image and its scores on disk, read by windows through rasterio."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rasterio import Affine
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.windows import Window as RasterWindow

from crfine._settings import choose
from crfine._tiles import Arrays, Tile, Window, channels_first, distinct, filled, nearest, outline

_STRIP_PIXELS = 1 << 22


def raster_window(window: Window) -> RasterWindow:
    """Return a window in rasterio's terms."""
    return RasterWindow(*window["origin"][::-1], *window["shape"][::-1])


class NpyDataset:
    """Scores in a .npy file, with as much of a rasterio dataset as is used here."""

    crs = nodata = None
    transform = Affine.identity()
    colorinterp = (ColorInterp.undefined,)
    mask_flag_enums = ([MaskFlags.all_valid],)
    block_shapes = ((1, 0),)
    scales, offsets = (1,), (0,)

    def __init__(self, name: str, image_shape: Sequence[int], label_axis: str | None) -> None:
        self.name = name
        try:
            stored = np.load(name, mmap_mode="r")
        except (EOFError, ValueError) as error:
            raise ValueError(f"{name} is not a whole array of numbers: {error}") from None
        choice = choose(None, None, {"band_axis": "first", "label_axis": label_axis})
        self._axes = outline(image_shape, stored.shape, choice)["layout"]["score_axes"]
        self.count, self.height, self.width = channels_first(stored, self._axes).shape
        self.dtypes = (stored.dtype.name,)

    def read(self, window: RasterWindow) -> NDArray[Any]:
        """Map the file afresh, since pages that stay mapped count as memory."""
        bands = channels_first(np.load(self.name, mmap_mode="r"), self._axes)
        return np.array(bands[(slice(None), *window.toslices())])


class Raster:
    """An open dataset, whose pixels without data come masked."""

    def __init__(self, dataset: Any, nodata: float | None) -> None:
        self.dataset = dataset
        self.nodata = nodata
        self.shape = (dataset.count, dataset.height, dataset.width)
        self.dtype = np.dtype(dataset.dtypes[0])
        self.has_mask = dataset.mask_flag_enums[0] == [MaskFlags.per_dataset]
        self.has_alpha = False

    @property
    def may_lack_data(self) -> bool:
        """Whether the file has any way to mark a pixel as missing."""
        return self.has_mask or self.has_alpha or self.nodata is not None

    def read(self, window: RasterWindow) -> tuple[NDArray[Any], NDArray[np.bool_] | None]:
        """Return the bands, and which pixels have data. None means that all have."""
        bands = self.dataset.read(window=window)
        valid = self.dataset.read_masks(1, window=window) != 0 if self.has_mask else None
        if self.has_alpha:
            valid = both(valid, bands[-1] != 0)
        if self.nodata is not None and math.isnan(self.nodata):
            valid = both(valid, ~np.isnan(bands).any(0))
        elif self.nodata is not None:
            valid = both(valid, (bands != self.nodata).any(0))
        return bands, valid

    def sample(self, step: Sequence[int]) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """As `read`, for every step-th pixel. Overviews would blur the values."""
        count, height, width = self.shape
        bands = np.empty((count, -(-height // step[0]), -(-width // step[1])), self.dtype)
        valid = np.ones(bands.shape[1:], bool)
        for i, row in enumerate(range(0, height, step[0])):
            line, present = self.read(RasterWindow(0, row, width, 1))
            bands[:, i] = line[:, 0, :: step[1]]
            if present is not None:
                valid[i] = present[0, :: step[1]]
        return bands, valid


def both(first: NDArray[np.bool_] | None, second: NDArray[np.bool_] | None) -> Any:
    """Return the pixels that two masks agree have data."""
    return second if first is None else first if second is None else first & second


class Pair:
    """The `Source` for an image and its scores."""

    def __init__(self, image: Raster, scores: Raster) -> None:
        _check_grids(image.dataset, scores.dataset)
        self.image, self.scores = image, scores
        self.image_dtype = image.dtype
        self._scale = np.array(scores.dataset.scales, np.float32)[:, None, None]
        self._offset = np.array(scores.dataset.offsets, np.float32)[:, None, None]
        self._scaled = (self._scale != 1).any() or self._offset.any()
        self.scores_dtype = np.dtype(np.float32) if self._scaled else scores.dtype

    def sample_image(self, step: Sequence[int]) -> Arrays:
        bands, valid = self.image.sample(step)
        return {"image": bands, "valid": valid[None]}

    def sample_scores(self, step: Sequence[int]) -> NDArray[Any]:
        return self._masked(*self.scores.sample(step))

    def crop_scores(self, window: Window) -> NDArray[Any]:
        return self._masked(*self.scores.read(raster_window(window)))

    def distinct_scores(self) -> NDArray[Any]:
        _, height, width = self.scores.shape
        rows = max(1, _STRIP_PIXELS // width)
        strips = (RasterWindow(0, y, width, min(rows, height - y)) for y in range(0, height, rows))
        return distinct(self._masked(*self.scores.read(strip)) for strip in strips)

    def crops(self, tile: Tile) -> Arrays:
        """Read a tile. It has "valid" only if some pixel has no data."""
        image, valid = self.image.read(raster_window(tile["padded"]))
        scores, scored = self.scores.read(raster_window(tile["scores"]))
        crops = {"image": image, "scores": filled(self._masked(scores, scored))}
        if scored is not None and not scored.all():
            valid = both(valid, scored[np.ix_(self._nearest(tile, 0), self._nearest(tile, 1))])
        return crops if valid is None or valid.all() else {**crops, "valid": valid[None]}

    def _masked(self, scores: NDArray[Any], valid: NDArray[np.bool_] | None) -> NDArray[Any]:
        if self._scaled:
            scores = scores * self._scale + self._offset
        if valid is None or valid.all():
            return scores
        return np.ma.masked_array(scores, np.broadcast_to(~valid, scores.shape))

    def _nearest(self, tile: Tile, axis: int) -> NDArray[np.intp]:
        """Return, for each pixel along an axis, the pixel of the tile's scores that it lies in."""
        fine = np.arange(tile["padded"]["shape"][axis]) + tile["padded"]["origin"][axis]
        coarse = nearest(fine, self.image.shape[axis + 1], self.scores.shape[axis + 1])
        return np.asarray(coarse - tile["scores"]["origin"][axis])


def _check_grids(image: Any, scores: Any) -> None:
    """Refuse scores for another place. Scores that name no place are taken to cover the image."""
    remedy = "warp the scores to the image's grid, as `rio warp --like` does"
    if image.crs and scores.crs and image.crs != scores.crs:
        raise ValueError(
            f"{scores.name} is in {scores.crs} and {image.name} in {image.crs}; {remedy}"
        )
    if image.transform.is_identity or scores.transform.is_identity:
        return
    # A network's stride may round a coarse grid up, by less than one of its pixels.
    slack = 0.5 if scores.shape == image.shape else 1
    to_scores = np.linalg.solve(*(np.reshape(tuple(d.transform), (3, 3)) for d in (scores, image)))
    corners = np.array([[0, 1, 0], [0, 0, 1], [1, 1, 1]])
    found = to_scores @ (corners * [[image.width], [image.height], [1]])
    if np.abs(found - corners * [[scores.width], [scores.height], [1]]).max() >= slack:
        raise ValueError(
            f"{scores.name} covers {tuple(scores.bounds)} and {image.name} covers "
            f"{tuple(image.bounds)}; {remedy}"
        )
