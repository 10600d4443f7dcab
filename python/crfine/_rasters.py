"""An image and its scores on disk, whose windows the engine asks for."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rasterio.enums import MaskFlags
from rasterio.windows import Window

from crfine._engine import Index, Lazy

Mask = NDArray[np.bool_]
Pixels = NDArray[np.intp]

_PIECE = 1 << 21
"""The most values that are read at once."""


class Raster:
    """An open dataset, and which of its pixels have data."""

    def __init__(self, dataset: Any, nodata: float | None) -> None:
        self.dataset = dataset
        self.nodata = nodata
        self.has_mask = dataset.mask_flag_enums[0] == [MaskFlags.per_dataset]
        self.has_alpha = False

    @property
    def may_lack_data(self) -> bool:
        """Whether the file has any way to mark a pixel as missing."""
        return self.has_mask or self.has_alpha or self.nodata is not None

    def lazy(self, scores: bool) -> Lazy:
        """Return the bands. Scores are scaled, and NaN where they have no data."""
        scales = np.array(self.dataset.scales, np.float32)[:, None, None]
        offsets = np.array(self.dataset.offsets, np.float32)[:, None, None]
        scaled = scores and ((scales != 1).any() or offsets.any())

        def read(index: Index) -> NDArray[Any]:
            bands, valid = self.read(*pixels(index[1:]))
            if scaled:
                bands = bands * scales + offsets
            if scores and not valid.all():
                bands = np.where(valid, bands, np.float32("nan"))
            return bands[index[0]]

        dtype = np.dtype(np.float32 if scaled else self.dataset.dtypes[0])
        return Lazy((self.dataset.count, *self.dataset.shape), dtype, read, _PIECE)

    def read(self, rows: Pixels, columns: Pixels) -> tuple[NDArray[Any], Mask]:
        """Return the bands where some rows and columns cross, and which of these have data.

        Rows far apart are read one by one, since GDAL would take them from blurred overviews.
        """
        width = columns[-1] + 1 - columns[0]
        most = max(1, _PIECE // (width * self.dataset.count))
        breaks = (np.diff(rows) > 1) | (np.diff((rows - rows[0]) // most) > 0)
        bands: list[NDArray[Any]] = []
        valid: list[Mask] = []
        for run in np.split(rows, np.flatnonzero(breaks) + 1):
            window = Window(columns[0], run[0], width, run[-1] + 1 - run[0])
            for parts, part in zip((bands, valid), self._read(window), strict=True):
                parts.append(part.take(run - run[0], -2).take(columns - columns[0], -1))
        return np.concatenate(bands, 1), np.concatenate(valid)

    def _read(self, window: Window) -> tuple[NDArray[Any], Mask]:
        bands = self.dataset.read(window=window)
        valid = np.ones(bands.shape[1:], bool)
        if self.has_mask:
            valid &= self.dataset.read_masks(1, window=window) != 0
        if self.has_alpha:
            valid &= bands[-1] != 0
        if self.nodata is not None and math.isnan(self.nodata):
            valid &= ~np.isnan(bands).any(0)
        elif self.nodata is not None:
            valid &= (bands != self.nodata).any(0)
        return bands, valid


def pixels(index: Index) -> list[Pixels]:
    """Return the positions that an index takes along each axis."""
    return [np.arange(span.start, span.stop, span.step) for span in index]


class Pair:
    """An image, and scores that are a raster of the same place or the path of a .npy file."""

    def __init__(self, image: Raster, scores: Raster | str) -> None:
        self.image, self.scores = image, scores
        self.rasters = [raster for raster in (image, scores) if isinstance(raster, Raster)]
        if isinstance(scores, Raster):
            _check_grids(image.dataset, scores.dataset)

    @property
    def may_lack_data(self) -> bool:
        """Whether either file has any way to mark a pixel as missing."""
        return any(raster.may_lack_data for raster in self.rasters)

    def arrays(self) -> dict[str, Lazy]:
        """Return the engine's input."""
        scores = self.scores.lazy(True) if isinstance(self.scores, Raster) else _npy(self.scores)
        arrays = {"image": self.image.lazy(False), "scores": scores}
        if self.may_lack_data:
            arrays["valid"] = Lazy(self.image.dataset.shape, np.dtype(bool), self.valid, _PIECE)
        return arrays

    def valid(self, index: Index) -> Mask:
        """Return which of the image's pixels have data, as do the scores at their centres."""
        fine = pixels(index)
        valid = np.ones([len(along) for along in fine], bool)
        for raster in self.rasters:
            if raster.may_lack_data:
                axes = zip(fine, self.image.dataset.shape, raster.dataset.shape, strict=True)
                valid &= raster.read(*((2 * at + 1) * own // (2 * n) for at, n, own in axes))[1]
        return valid


def _npy(path: str) -> Lazy:
    try:
        stored = np.load(path, mmap_mode="r")
    except (EOFError, ValueError) as error:
        raise ValueError(f"{path} is not a whole array of numbers: {error}") from None

    def read(index: Index) -> NDArray[Any]:
        return np.array(np.load(path, mmap_mode="r")[index])  # pages that stay mapped are memory

    return Lazy(stored.shape, stored.dtype, read, _PIECE)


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
