"""Refine GeoTIFFs of any size, by windows. It needs `pip install 'crfine[geo]'`."""

from __future__ import annotations

import contextlib
import functools
import os
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

try:
    import rasterio
except ModuleNotFoundError as missing:
    raise ModuleNotFoundError("crfine.geo needs rasterio: pip install 'crfine[geo]'") from missing

from crfine._drafts import replacing
from crfine._polygons import write_geojson
from crfine._rasters import Pair, Raster
from crfine._reading import Reading
from crfine._settings import choose_options
from crfine._tiles import Plan, Window, slices

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from crfine._keywords import Settings

__all__ = ["Summary", "refine"]

Location = str | os.PathLike[str]

_TIFF = (".tif", ".tiff")
_LEAST_CACHE = 64 << 20
_INTERPRETER = 128 << 20
"""Python, its libraries, and the pieces that pass through it."""


class Summary(NamedTuple):
    """What a refinement did."""

    ids: tuple[int, ...]
    """The label of each band of the probabilities."""
    changed: int
    vanished: tuple[int, ...]
    tiles: int
    reading: Reading


def refine(
    image_path: Location,
    scores_path: Location,
    out_path: Location,
    *,
    kind: str | None = None,
    probs_path: Location | None = None,
    progress: Callable[[int, int], object] | None = None,
    **settings: Unpack[Settings],
) -> Summary:
    """Write a GeoTIFF of labels with the image's CRS, transform and pixels without data.

    Args:
        image_path: A raster of 1 to 16 bands, in any format that rasterio reads.
        scores_path: A raster that covers the image, at any resolution, with a band for
            each label, one band of probabilities, or one of hard labels. A .npy file serves too.
        out_path: A .tif file, or .geojson for polygons. It appears only when it is complete.
        kind: "logits", "probs", "energies" or "labels". By default it is told from the values.
        probs_path: Where to write float32 probabilities too.
        progress: Called after each tile, with the tiles done and their number. The iou and dice
            decisions go over the tiles twice, and count each twice.
        **settings: As for `crfine.refine`. `memory` covers this process and the engine together.
    """
    paths = [os.fspath(path) for path in (out_path, *filter(None, [probs_path]))]
    for path, suffixes in zip(paths, [(*_TIFF, ".geojson"), _TIFF], strict=False):
        if not path.lower().endswith(suffixes):
            raise ValueError(
                f"cannot write {path}; expected a name ending in {', '.join(suffixes)}"
            )
    given: dict[str, Any] = {k: v for k, v in {**settings, "kind": kind}.items() if v is not None}
    with contextlib.ExitStack() as stack:
        stack.enter_context(rasterio.Env(GDAL_CACHEMAX=_LEAST_CACHE))
        nodata = float(given.pop("nodata")) if "nodata" in given else None
        if nodata is not None and (nodata < 0 or nodata > 1):
            given["nodata"] = nodata  # the engine knows whether it can mark scores too
        image = Raster(stack.enter_context(_open(image_path)), nodata)
        if Path(scores_path).suffix.lower() == ".npy":
            pair = Pair(image, os.fspath(scores_path))
        else:
            scores = Raster(stack.enter_context(_open(scores_path)), scores=True)
            if "ignore" in given:
                scores.nodata = None
            pair, given["label_axis"] = Pair(image, scores), "first"
            if pair.box and not given.keys() & {"placement", "score_box"}:
                given |= {"placement": "auto", "score_box": pair.box}
        drafts = stack.enter_context(replacing(paths, pair.files))
        plan = _plan(pair, given)
        # Strips span the raster, so they serve a whole row of tiles if they can be kept.
        striped = any(r.dataset.block_shapes[0][1] == r.dataset.width for r in pair.rasters)
        cache = max(_LEAST_CACHE, plan.budget // (4 if striped else 16))
        stack.enter_context(rasterio.Env(GDAL_CACHEMAX=cache))
        create = _create_labels if paths[0].lower().endswith(_TIFF) else _create_polygons
        outputs = {"labels": stack.enter_context(create(drafts[0], paths[0], pair, plan))}
        if probs_path:
            form = {"count": len(plan.ids), "dtype": "float32", "nodata": np.nan}
            outputs["probs"] = stack.enter_context(
                _create(drafts[1], paths[1], image.dataset, form)
            )
        errands = {
            "write": functools.partial(_write, pair, outputs),
            "progress": lambda done, tiles: progress and progress(done, tiles),
        }
        wishes = {"probs": bool(probs_path), "held": _INTERPRETER + cache}
        done = plan.call("refine-windows", pair.arrays(), errands, **wishes).result
    counts = done["changed"], tuple(done["vanished"]), done["tiles"]
    return Summary(tuple(plan.ids), *counts, Reading(**plan.reading))


def _open(path: Location, mode: str = "r", **profile: Any) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        return rasterio.open(path, mode, **profile)


def _plan(pair: Pair, settings: dict[str, Any]) -> Plan:
    """Make a plan, and another if the first shows that a file's tags mean something else."""
    image, scores = pair.image.dataset, pair.scores
    if image.colorinterp[0] == rasterio.enums.ColorInterp.palette:
        raise ValueError(
            f"{image.name} holds a palette's indices; expand them with `gdal_translate -expand rgb`"
        )
    alpha = "last" if pair.image.has_alpha else "auto" if pair.image.may_have_alpha else "none"
    choice = choose_options({"alpha": alpha, **settings, "band_axis": "first"})
    plan = _plan_with_alpha_settled(pair, choice)
    revised = pair.image.has_alpha != (plan.bands < image.count)
    if isinstance(scores, Raster) and scores.nodata is None and "missing" in plan.engine["meaning"]:
        revised = True
        scores.set_nodata(plan.engine["meaning"]["missing"])
    pair.image.has_alpha = plan.bands < image.count
    placed = plan.layout.get("placement")
    box, pair.box = pair.box, placed and placed["start"] + placed["end"]
    revised |= box is None and pair.box is not None and pair.may_lack_data
    # Scores often inherit an image's nodata of 0, which among them may be a real value.
    if isinstance(scores, Raster) and plan.layout["channels"] == 1 and scores.nodata == 0:
        if plan.kind != "labels":
            revised, scores.nodata = True, None
        elif len(plan.ids) == 1:
            raise ValueError(
                f"{scores.dataset.name} has one label, {plan.ids[0]}, and calls 0 no-data; "
                "if 0 is a class, set ignore (--ignore) to 255"
            )
    return Plan.of(pair.arrays(), choice) if revised else plan


def _plan_with_alpha_settled(pair: Pair, choice: dict[str, Any]) -> Plan:
    """A fourth band of scores that is tagged alpha is a class, unless they read better without."""
    scores = pair.scores
    if not (isinstance(scores, Raster) and scores.may_have_alpha and scores.ends_in_a_mask()):
        return Plan.of(pair.arrays(), choice)

    def meaning(has_alpha: bool) -> dict[str, Any]:
        scores.has_alpha = has_alpha
        try:
            return dict(Plan.of(pair.arrays(), choice).engine["meaning"])
        except ValueError:
            return {}

    four, three = meaning(False), meaning(True)
    classes = four.get("normalized") or four.get("kind") == "labels"
    cutout = four.get("cutout") and not three.get("normalized")
    scores.has_alpha = bool(three) and not classes and not cutout
    return Plan.of(pair.arrays(), choice)


def _create_labels(
    draft: Path, name: str, pair: Pair, plan: Plan
) -> contextlib.AbstractContextManager[Any]:
    """No-data keeps the value that it has in the inputs, unless that is a label."""
    dtype, nodata = plan.dtype, None
    if pair.may_lack_data:
        free = set(range(65536)) - set(plan.values)
        wishes = (*(raster.nodata for raster in pair.rasters), 255, max(free))
        nodata = next(int(wish) for wish in wishes if wish is not None and wish in free)
        dtype = np.promote_types(dtype, np.min_scalar_type(nodata))
    scores = pair.rasters[-1].dataset  # or the image, which has no palette
    palette = scores.colormap(1) if scores.colorinterp[0].name == "palette" else None
    form: dict[str, Any] = {"count": 1, "dtype": dtype, "nodata": nodata}
    if plan.multilabel:  # GDAL would take three or four bands for colours and alpha
        form |= {"count": len(plan.ids), "photometric": "minisblack"}
    return _create(draft, name, pair.image.dataset, form, palette)


@contextlib.contextmanager
def _create_polygons(draft: Path, name: str, pair: Pair, plan: Plan) -> Iterator[Any]:
    """The labels are traced once they are whole, so that tiles cut no polygon."""
    raster = draft.with_name("labels.tif")
    with _create_labels(raster, name, pair, plan) as dataset:
        yield dataset
    with _open(raster) as labels:
        write_geojson(draft, labels, plan.ids if plan.multilabel else None)


@contextlib.contextmanager
def _create(
    draft: Path, name: str, like: Any, form: dict[str, Any], palette: Any = None
) -> Iterator[Any]:
    """Write the draft of a file, georeferenced as another is."""
    gcps, gcps_crs = like.gcps
    place = {"gcps": gcps, "crs": gcps_crs or rasterio.CRS()} if gcps else {"crs": like.crs}
    if not like.transform.is_identity:
        place = {"crs": like.crs, "transform": like.transform}
    profile = {"driver": "GTiff", "height": like.height, "width": like.width, "rpcs": like.rpcs}
    storage = {"tiled": True, "compress": "deflate", "zlevel": 1, "bigtiff": "if_safer"}
    with _open(draft, "w", **profile, **place, **storage, **form) as dataset:
        if "gcps" not in place:  # GDAL moves the control points of a file that is tagged Point
            dataset.update_tags(AREA_OR_POINT=like.tags().get("AREA_OR_POINT", "Area"))
        if palette:
            dataset.write_colormap(1, palette)
        yield dataset
    _check_complete(draft, name)


def _check_complete(draft: Path, name: str) -> None:
    """GDAL writes its last blocks on closing, where rasterio does not report a full disk."""
    try:
        with _open(draft) as dataset:
            for _, window in dataset.block_windows():
                dataset.read(window=window)
    except rasterio.errors.RasterioIOError as error:
        raise OSError(f"{name} could not be written whole; is the disk full?") from error


def _write(pair: Pair, outputs: dict[str, Any], window: Window, **results: NDArray[Any]) -> None:
    index = slices(window)
    valid = pair.valid(index)
    for name, dataset in outputs.items():
        bands = results[name].reshape(-1, *window["shape"]).astype(dataset.dtypes[0], copy=False)
        if not valid.all():
            bands = np.where(valid, bands, bands.dtype.type(dataset.nodata))
        dataset.write(bands, window=rasterio.windows.Window.from_slices(*index))
