"""Refine GeoTIFFs of any size, by windows. It needs `pip install 'crfine[geo]'`."""

from __future__ import annotations

import contextlib
import os
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

try:
    import rasterio
except ModuleNotFoundError as missing:
    raise ModuleNotFoundError("crfine.geo needs rasterio: pip install 'crfine[geo]'") from missing

from crfine import _tiles
from crfine._rasters import NpyDataset, Pair, Raster, raster_window
from crfine._settings import choose_options

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from crfine._keywords import Settings

__all__ = ["Summary", "refine"]

Location = str | os.PathLike[str]

_LEAST_CACHE = 64 << 20
_INTERPRETER = 128 << 20


class Summary(NamedTuple):
    """What a refinement did."""

    ids: tuple[int, ...]
    """The label of each band of the probabilities."""
    changed: int
    vanished: tuple[int, ...]
    tiles: int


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
        scores_path: A raster of the same place, at that resolution or coarser, with a band for
            each label, one band of probabilities, or one of hard labels. A .npy file serves too.
        out_path: The file appears only when it is complete.
        kind: "logits", "probs", "energies" or "labels". By default it is told from the values.
        probs_path: Where to write float32 probabilities too.
        progress: Called after each tile, with the tiles done and their number.
        **settings: As for `crfine.refine`. `memory` covers this process and the engine together.
    """
    _check_distinct([image_path, scores_path], [out_path, *filter(None, [probs_path])])
    given = {k: v for k, v in {**settings, "kind": kind}.items() if v is not None}
    with contextlib.ExitStack() as stack:
        stack.enter_context(rasterio.Env(GDAL_CACHEMAX=_LEAST_CACHE))
        image = stack.enter_context(_open(image_path))
        if Path(scores_path).suffix.lower() == ".npy":
            axis = settings.get("label_axis")
            scores = NpyDataset(os.fspath(scores_path), (image.count, *image.shape), axis)
        else:
            scores = stack.enter_context(_open(scores_path))
        pair, plan = _plan(image, scores, given)
        # Strips span the raster, so they serve a whole row of tiles if they can be kept.
        striped = any(d.block_shapes[0][1] == d.width for d in (image, scores))
        cache = max(_LEAST_CACHE, plan.budget // (4 if striped else 16))
        stack.enter_context(rasterio.Env(GDAL_CACHEMAX=cache))
        tiles, heap = plan.tiles(
            probs=bool(probs_path),
            held=_INTERPRETER + cache,
            per_pixel=_bytes_per_pixel(pair, len(plan.ids) if probs_path else 0),
        )
        outputs = {"labels": stack.enter_context(_create_labels(out_path, pair, plan))}
        if probs_path:
            form = {"count": len(plan.ids), "dtype": "float32", "nodata": np.nan}
            outputs["probs"] = stack.enter_context(_create(probs_path, image, form))
        counts = []
        for done, tile in enumerate(tiles, 1):
            counts.append(_refine_tile(plan, tile, pair.crops(tile), outputs, heap))
            if progress:
                progress(done, len(tiles))
    before, after, changed = (np.sum(column, 0) for column in zip(*counts, strict=True))
    vanished = np.array(plan.ids)[(before > 0) & (after == 0)]
    return Summary(tuple(plan.ids), int(changed), tuple(vanished.tolist()), len(tiles))


def _check_distinct(inputs: list[Location], outputs: list[Location]) -> None:
    for i, output in enumerate(outputs):
        if os.path.isdir(output):
            raise ValueError(f"{output} is a folder; expected the name of a .tif file to write")
        for other in inputs + outputs[:i]:
            exist = os.path.exists(output) and os.path.exists(other)
            if os.path.samefile(output, other) if exist else Path(output) == Path(other):
                raise ValueError(f"{output} is also an input or another output; choose a new name")


def _open(path: Location, mode: str = "r", **profile: Any) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        return rasterio.open(path, mode, **profile)


def _plan(image: Any, scores: Any, settings: dict[str, Any]) -> tuple[Pair, _tiles.Plan]:
    if image.colorinterp[0] == rasterio.enums.ColorInterp.palette:
        raise ValueError(
            f"{image.name} holds a palette's indices; expand them with `gdal_translate -expand rgb`"
        )
    nodata = float(settings["nodata"]) if "nodata" in settings else image.nodata
    pair = Pair(
        Raster(image, nodata), Raster(scores, None if "ignore" in settings else scores.nodata)
    )
    # GDAL calls the last of four 8-bit bands alpha, even infrared, so the engine looks at it.
    alpha = "auto" if image.colorinterp[-1].name == "alpha" else "none"
    fixed = {"nodata": None, "band_axis": "first", "label_axis": "first"}
    choice = choose_options({"alpha": alpha, **settings, **fixed}) | _tiles.DEFAULT_BUDGET
    outlined = _tiles.outline(pair.image.shape, pair.scores.shape, choice)
    plan = _tiles.make_plan(pair, outlined, settings.get("threads"))
    pair.image.has_alpha = plan.bands < image.count
    # Scores often inherit an image's nodata of 0, which among them may be a real value.
    if scores.count == 1 and pair.scores.nodata == 0:
        if plan.engine["meaning"]["kind"] != "labels":
            pair.scores.nodata = None
        elif len(plan.ids) == 1:
            raise ValueError(
                f"{scores.name} has one label, {plan.ids[0]}, and calls 0 no-data; "
                "if 0 is a class, set ignore (--ignore) to 255"
            )
    evidence = plan.evidence(pair)
    return pair, plan.settled(evidence) if evidence else plan


def _bytes_per_pixel(pair: Pair, probabilities: int) -> float:
    """Estimate what a tile's arrays take: as read, as shared with the engine, and as written."""
    image, scores = pair.image, pair.scores
    read = np.prod(image.shape) * image.dtype.itemsize + np.prod(scores.shape) * 8
    return float(2 * read / np.prod(image.shape[1:]) + 8 + 12 * probabilities)


def _create_labels(
    path: Location, pair: Pair, plan: _tiles.Plan
) -> contextlib.AbstractContextManager[Any]:
    """No-data keeps the value that it has in the inputs, unless that is a label."""
    dtype, nodata = plan.dtype, None
    if pair.image.may_lack_data or pair.scores.may_lack_data:
        free = set(range(65536)) - set(plan.ids)
        wishes = (pair.image.nodata, pair.scores.nodata, 255, max(free))
        nodata = next(int(wish) for wish in wishes if wish is not None and wish in free)
        dtype = np.promote_types(dtype, np.min_scalar_type(nodata))
    scores = pair.scores.dataset
    palette = scores.colormap(1) if scores.colorinterp[0].name == "palette" else None
    return _create(
        path, pair.image.dataset, {"count": 1, "dtype": dtype, "nodata": nodata}, palette
    )


@contextlib.contextmanager
def _create(path: Location, like: Any, form: dict[str, Any], palette: Any = None) -> Iterator[Any]:
    """Write a georeferenced file under another name, and move it into place if all goes well."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    gcps, gcps_crs = like.gcps
    place = {"gcps": gcps, "crs": gcps_crs} if gcps else {"crs": like.crs}
    if not like.transform.is_identity:
        place = {"crs": like.crs, "transform": like.transform}
    profile = {"driver": "GTiff", "height": like.height, "width": like.width, "rpcs": like.rpcs}
    storage = {"tiled": True, "compress": "deflate", "zlevel": 1, "bigtiff": "if_safer"}
    with tempfile.TemporaryDirectory(prefix=f".{target.name}.", dir=target.parent) as folder:
        draft = Path(folder, target.name)
        with _open(draft, "w", **profile, **place, **storage, **form) as dataset:
            dataset.update_tags(AREA_OR_POINT=like.tags().get("AREA_OR_POINT", "Area"))
            if palette:
                dataset.write_colormap(1, palette)
            yield dataset
        _check_complete(draft, target)
        os.replace(draft, target)


def _check_complete(draft: Path, target: Path) -> None:
    """GDAL writes its last blocks on closing, where rasterio does not report a full disk."""
    try:
        with _open(draft) as dataset:
            for _, window in dataset.block_windows():
                dataset.read(window=window)
    except rasterio.errors.RasterioIOError as error:
        raise OSError(f"{target} could not be written whole; is the disk full?") from error


def _refine_tile(
    plan: _tiles.Plan, tile: _tiles.Tile, crops: _tiles.Arrays, outputs: dict[str, Any], heap: int
) -> tuple[list[int], list[int], int]:
    """Write a tile's core, and return its counts of labels before and after, and of changes."""
    counts, arrays = plan.refine(tile, crops, "probs" in outputs, heap)
    core = tile["core"]
    inside = {**core, "origin": np.subtract(core["origin"], tile["padded"]["origin"]).tolist()}
    for name, dataset in outputs.items():
        bands = arrays[name].reshape(-1, *core["shape"]).astype(dataset.dtypes[0], copy=False)
        if "valid" in crops:
            bands = np.where(
                crops["valid"][0][_tiles.slices(inside)], bands, bands.dtype.type(dataset.nodata)
            )
        dataset.write(bands, window=raster_window(core))
    return counts["before"], counts["after"], counts["changed"]
