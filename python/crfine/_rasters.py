"""An image and its scores on disk, whose windows the engine asks for."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rasterio import Affine, warp
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import NodataShadowWarning, RasterioIOError
from rasterio.transform import array_bounds, from_gcps
from rasterio.windows import Window

from crfine._engine import Index, Lazy

Mask = NDArray[np.bool_]
Pixels = NDArray[np.intp]

_ALPHA = ColorInterp.alpha

_PIECE = 1 << 21
"""The most values that are read at once."""


class Raster:
    """An open dataset, and which of its pixels have data. `nodata` overrides the file's."""

    def __init__(self, dataset: Any, nodata: float | None = None, scores: bool = False) -> None:
        self.dataset = dataset
        self._is_scores = scores
        self.dtype = np.result_type(*dataset.dtypes)
        if nodata is not None and self.dtype.kind in "ui" and not _holds(self.dtype, nodata):
            nodata = None  # it is meant for the other raster
        self.nodata = next((v for v in (nodata, *dataset.nodatavals) if v is not None), None)
        self.has_mask = dataset.mask_flag_enums[0] == [MaskFlags.per_dataset]
        # GDAL allows for rounding and for a value in each band, unless a mask takes their place.
        self._ask_gdal = nodata is None and not self.has_mask
        tagged = [band for band in dataset.indexes[1:] if dataset.colorinterp[band - 1] == _ALPHA]
        self.bands = sorted(dataset.indexes, key=lambda band: band in tagged[-1:])
        """The bands' numbers, with alpha last."""
        # Writers call the last of four bands alpha, even infrared or a fourth label.
        self.may_have_alpha = tagged == [4] == [dataset.count]
        self.has_alpha = bool(tagged) and not self.may_have_alpha

    def set_nodata(self, nodata: float) -> None:
        """Take pixels whose bands all hold a value for missing."""
        self.nodata, self._ask_gdal = nodata, False

    def ends_in_a_mask(self) -> bool:
        """Return whether a sample of the last band is all clear or opaque, and not all clear."""
        rows, columns = (np.arange(0, n, 1 + n // 64) for n in self.dataset.shape)
        levels = set(np.unique(self._gather(self._bands, rows, columns)[-1])) - {0}
        return len(levels) == 1 and levels <= {1, 255, 65535}

    @property
    def may_lack_data(self) -> bool:
        """Whether the file has any way to mark a pixel as missing."""
        return self.has_mask or self.has_alpha or self.nodata is not None

    def lazy(self) -> Lazy:
        """Return the bands, scaled. Scores come without alpha, and NaN where they have no data."""
        order = np.subtract(self.bands, 1)
        scales = np.array(self.dataset.scales, np.float32)[order, None, None]
        offsets = np.array(self.dataset.offsets, np.float32)[order, None, None]
        scaled = (scales != 1).any() or offsets.any()
        scores = self._is_scores

        def read(index: Index) -> NDArray[Any]:
            bands = self._gather(self._bands, *pixels(index[1:]))
            if scaled:
                bands = bands * scales + offsets
            if (
                scores
                and self.may_lack_data
                and not (valid := self.valid(*pixels(index[1:]))).all()
            ):
                bands = np.where(valid, bands, np.float32("nan"))
            return bands[index[0]]

        shape = (self.dataset.count - (scores and self.has_alpha), *self.dataset.shape)
        return Lazy(shape, np.dtype(np.float32) if scaled else self.dtype, read, _PIECE)

    def valid(self, rows: Pixels, columns: Pixels) -> Mask:
        """Return which pixels have data, where some rows and columns cross."""
        return self._gather(self._valid, rows, columns)

    def _gather(
        self, read: Callable[[Window], NDArray[Any]], rows: Pixels, columns: Pixels
    ) -> NDArray[Any]:
        """Rows far apart are read one by one, since GDAL would take them from blurred overviews."""
        width = columns[-1] + 1 - columns[0]
        most = max(1, _PIECE // (width * self.dataset.count))
        breaks = (np.diff(rows) > 1) | (np.diff((rows - rows[0]) // most) > 0)
        parts = []
        for run in np.split(rows, np.flatnonzero(breaks) + 1):
            try:
                part = read(Window(columns[0], run[0], width, run[-1] + 1 - run[0]))
            except RasterioIOError as error:
                raise OSError(
                    f"{self.dataset.name} cannot be read; is it truncated or damaged? "
                    f"({error.__cause__ or error})"
                ) from error
            parts.append(part.take(run - run[0], -2).take(columns - columns[0], -1))
        return np.concatenate(parts, -2)

    def _bands(self, window: Window) -> NDArray[Any]:
        if len(set(self.dataset.dtypes)) == 1:
            return np.asarray(self.dataset.read(self.bands, window=window))
        return np.stack([self.dataset.read(band, window=window) for band in self.bands])

    def _valid(self, window: Window) -> Mask:
        valid = np.ones((window.height, window.width), bool)
        if self.has_mask:
            valid &= self._mask(1, window)
        if self.has_alpha:
            valid &= self.dataset.read(self.bands[-1], window=window) != 0
        if self.nodata is None:
            return valid
        if math.isnan(self.nodata):
            valid &= ~np.isnan(self._bands(window)).any(0)
        elif self._ask_gdal:
            masks = [self._mask(band, window) for band in self.dataset.indexes]
            # A label's score may well be 0 or 255, but -9999 leaves its pixel unusable.
            one_is_enough = self._is_scores and not -128 <= self.nodata <= 65535
            valid &= np.all(masks, 0) if one_is_enough else np.any(masks, 0)
        else:
            valid &= (self._bands(window) != self.nodata).any(0)
        return valid

    def _mask(self, band: int, window: Window) -> Mask:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", NodataShadowWarning)  # alpha is read too
            return np.asarray(self.dataset.read_masks(band, window=window) != 0)


def _holds(integers: np.dtype[Any], value: float) -> bool:
    return bool(np.iinfo(integers).min <= value <= np.iinfo(integers).max)


def pixels(index: Index) -> list[Pixels]:
    """Return the positions that an index takes along each axis."""
    return [np.arange(span.start, span.stop, span.step) for span in index]


class Pair:
    """An image, and scores that are a raster of the same place or the path of a .npy file."""

    def __init__(self, image: Raster, scores: Raster | str) -> None:
        self.image, self.scores = image, scores
        self.rasters = [raster for raster in (image, scores) if isinstance(raster, Raster)]
        self.box = _find_box(image.dataset, scores.dataset) if isinstance(scores, Raster) else None
        """The scores' top, left, bottom and right in the image's pixels, if that is known."""

    @property
    def may_lack_data(self) -> bool:
        """Whether either file has any way to mark a pixel as missing."""
        return any(raster.may_lack_data for raster in self.rasters)

    @property
    def files(self) -> list[str]:
        """Every file that is read, such as the parts of a mosaic."""
        npy = [self.scores] if isinstance(self.scores, str) else []
        return npy + [name for raster in self.rasters for name in raster.dataset.files]

    def arrays(self) -> dict[str, Lazy]:
        """Return the engine's input."""
        scores = self.scores.lazy() if isinstance(self.scores, Raster) else _npy(self.scores)
        arrays = {"image": self.image.lazy(), "scores": scores}
        if self.may_lack_data:
            arrays["valid"] = Lazy(self.image.dataset.shape, np.dtype(bool), self.valid, _PIECE)
        return arrays

    def valid(self, index: Index) -> Mask:
        """Return which of the image's pixels have data, as do the scores at their centres."""
        fine = pixels(index)
        valid = np.ones([len(along) for along in fine], bool)
        if self.image.may_lack_data:
            valid &= self.image.valid(*fine)
        if isinstance(self.scores, Raster) and self.scores.may_lack_data:
            box = self.box or [0, 0, *self.image.dataset.shape]
            axes = zip(fine, box[:2], box[2:], self.scores.dataset.shape, strict=True)
            valid &= self.scores.valid(*(_nearest(*axis) for axis in axes))
        return valid


def _nearest(at: Pixels, start: float, end: float, cells: int) -> Pixels:
    return np.asarray(np.clip((at + 0.5 - start) * cells // (end - start), 0, cells - 1), np.intp)


def _npy(path: str) -> Lazy:
    try:
        stored = np.load(path, mmap_mode="r")
    except (EOFError, ValueError) as error:
        raise ValueError(f"{path} is not a whole array of numbers: {error}") from None

    def read(index: Index) -> NDArray[Any]:
        return np.array(np.load(path, mmap_mode="r")[index])  # pages that stay mapped are memory

    return Lazy(stored.shape, stored.dtype, read, _PIECE)


def _find_box(image: Any, scores: Any) -> list[float] | None:
    """Place scores by their transform, if both have one. Refuse those for another place."""
    remedy = "warp the scores to the image's grid, as `rio warp --like` does"
    (image_crs, to_image), (scores_crs, to_scores) = _place(image), _place(scores)
    corners = np.array([[0, 1, 0], [0, 0, 1]])
    ground = _apply(to_image, corners * [[image.width], [image.height]])
    pixel = math.sqrt(abs(to_image.determinant))
    if image_crs and scores_crs and not _is_same_crs(image_crs, scores_crs, ground, pixel / 2):
        raise ValueError(
            f"{scores.name} is in {scores_crs} and {image.name} in {image_crs}; {remedy}"
        )
    if to_image.is_identity or to_scores.is_identity:
        return None
    found = _apply(~to_image, _apply(to_scores, corners * [[scores.width], [scores.height]]))
    (left, right, skewed_left), (top, skewed_top, bottom) = found.tolist()
    # A network's stride may round a coarse grid down, by less than one of its pixels.
    cell = np.array([(bottom - top) / scores.height, (right - left) / scores.width])
    uncovered = np.maximum([top, left], np.subtract(image.shape, [bottom, right]))
    skew = np.abs([skewed_top - top, skewed_left - left])
    if (np.maximum(uncovered, skew) >= np.maximum(0.5, cell - 0.5)).any():
        covers = (
            f"{dataset.name} covers {array_bounds(*dataset.shape, transform)}"
            for dataset, transform in ((scores, to_scores), (image, to_image))
        )
        raise ValueError(f"{' and '.join(covers)}; {remedy}")
    return [top, left, bottom, right]


def _apply(transform: Any, points: NDArray[Any]) -> NDArray[Any]:
    matrix = np.reshape(tuple(transform), (3, 3))
    return np.asarray(matrix[:2, :2] @ points + matrix[:2, 2:])


def _place(dataset: Any) -> tuple[Any, Any]:
    """Return a CRS and a transform, which is fitted to the control points if there is no other."""
    points, crs = dataset.gcps
    if not (points and dataset.transform.is_identity):
        return dataset.crs, dataset.transform
    fitted = from_gcps(points)
    return crs, Affine.identity() if fitted.is_degenerate else fitted


def _is_same_crs(first: Any, second: Any, points: NDArray[Any], tolerance: float) -> bool:
    """One CRS has many spellings, which all give a point the same coordinates."""
    if first == second:
        return True
    try:
        return bool(np.abs(warp.transform(first, second, *points) - points).max() < tolerance)
    except Exception:  # no way leads from one to the other; rasterio keeps GDAL's errors private
        return False
