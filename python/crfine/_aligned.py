"""xarray's arrays, brought onto their image by the names and coordinates of their axes."""

from __future__ import annotations

import sys
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

_CHANNELS = {"band", "bands", "c", "channel", "channels", "class", "label", "variable"}
_SYNONYMS = {"lat": "y", "latitude": "y", "lon": "x", "longitude": "x"}
_SLACK = 0.02
"""The share of a pixel by which coordinates may be off, as float32 leaves them."""


def is_data_array(array: Any) -> bool:
    """Whether it is xarray's, without importing that."""
    return "xarray" in sys.modules and isinstance(array, sys.modules["xarray"].DataArray)


def align(
    arrays: Mapping[str, Any], settings: Mapping[str, Any], image: Any
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the arrays with the image's axes, and the settings that place "scores"."""
    arrays, settings = dict(arrays), dict(settings)
    stated = any(settings.get(name) is not None for name in ("placement", "score_box"))
    for name, array in arrays.items():
        if name == "image" or not (is_data_array(image) and is_data_array(array)):
            continue
        own = {_role(dim): dim for dim in array.dims}
        grid = [dim for dim in image.dims if _role(dim) in own and _is_spatial(dim)]
        if len(grid) < 2:
            _require_no_coordinates(image, array, name)
            continue
        array = array.rename({own[_role(dim)]: dim for dim in grid if own[_role(dim)] != dim})
        array, box = array.transpose(..., *grid), []
        for dim in grid:
            array, span = _align_axis(image, array, dim, name, stated and name == "scores")
            box.append(span)
        arrays[name] = array
        if name != "scores":
            continue
        if array.ndim == len(grid) + 1:
            settings["label_axis"] = "first"
        if any(box):
            spans = [span or (0, image.sizes[dim]) for span, dim in zip(box, grid, strict=True)]
            spans = [s for s, dim in zip(spans, grid, strict=True) if _counts(image, dim, grid)]
            settings |= {"placement": "auto", "score_box": np.transpose(spans).ravel().tolist()}
    return arrays, settings


def _counts(image: Any, dim: Hashable, grid: list[Hashable]) -> bool:
    """A leading axis of one element, such as a single time, is not part of the grid."""
    return bool(image.sizes[dim] > 1) or dim in grid[-2:]


def _role(dim: Hashable) -> str:
    return _SYNONYMS.get(str(dim).lower(), str(dim).lower())


def _is_spatial(dim: Hashable) -> bool:
    return _role(dim) not in _CHANNELS and not _role(dim).startswith("dim_")


def _require_no_coordinates(image: Any, array: Any, name: str) -> None:
    if all(sum(dim in a.coords for dim in a.dims) >= 2 for a in (image, array)):
        raise ValueError(
            f"{name} has the dims {array.dims} and the image {image.dims}; "
            "rename them to match, or pass `.data` to pair the axes by position"
        )


def _align_axis(
    image: Any, array: Any, dim: Hashable, name: str, stated: bool
) -> tuple[Any, tuple[float, float] | None]:
    """Return the array in the image's direction, and its edges if it has another grid."""
    if dim not in image.coords or dim not in array.coords or image.sizes[dim] == 1:
        return array, None
    fine, own = image[dim].values, array[dim].values
    if np.array_equal(fine, own):
        return array, None
    if fine.dtype.kind in "iuf" and own.dtype.kind in "iuf" and len(own) > 1:
        step = (float(fine[-1]) - float(fine[0])) / (len(fine) - 1)
        if (own[-1] < own[0]) != (step < 0):
            array, own = array.isel({dim: slice(None, None, -1)}), own[::-1]
        at, centres = ((values.astype(float) - float(fine[0])) / step for values in (fine, own))
        slack = _SLACK + max(map(_rounding, (fine, own))) / abs(step)
        if stated or (len(at) == len(centres) and np.abs(at - centres).max() <= slack):
            return array, None
        even = centres[:-1] if len(own) > 2 else centres  # coarsen leaves a last, partial cell
        cell = (even[-1] - even[0]) / (len(even) - 1)
        start, end = centres[0] - cell / 2 + 0.5, centres[0] + cell * (len(own) - 0.5) + 0.5
        if (
            name == "scores"
            and np.abs(at - np.arange(len(at))).max() <= slack
            and np.abs(even - even[0] - cell * np.arange(len(even))).max() <= slack * max(1, cell)
            and max(start, len(fine) - end) < max(0.5, cell - slack)
        ):
            return array, (start, end)
    if np.isin(fine, own).all():
        return array.sel({dim: fine}), None
    raise ValueError(
        f"{dim} runs from {own[0]} to {own[-1]} in {name} and from {fine[0]} to {fine[-1]} in the "
        "image; expected even steps that cover it, so use `interp_like`, or pass `.data` if "
        "the coordinates mean nothing"
    )


def _rounding(values: NDArray[Any]) -> float:
    return float(np.spacing(np.abs(values).max())) if values.dtype.kind == "f" else 0
