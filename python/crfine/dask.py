"""Refine chunked arrays and lists of files with Dask. It needs `pip install 'crfine[dask]'`."""

from __future__ import annotations

import itertools
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

try:
    import dask.array as da
    import dask.bag as db
    from dask import compute, delayed
except ModuleNotFoundError as missing:
    raise ModuleNotFoundError("crfine.dask needs Dask: pip install 'crfine[dask]'") from missing

from crfine import _process, _tiles
from crfine._binary import binary
from crfine._engine import as_array, call
from crfine._settings import by_kind, choose_options, choose_scores

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from crfine._keywords import Settings

__all__ = ["Outcome", "refine", "refine_files"]

_MOST_WAITING_BYTES = 1 << 30
"""In one graph every chunk would wait in memory for the totals, so larger inputs are read twice."""


def refine(
    image: Any,
    *,
    logits: Any = None,
    probs: Any = None,
    energies: Any = None,
    labels: Any = None,
    valid: Any = None,
    tile: int | Sequence[int] | None = None,
    **settings: Unpack[Settings],
) -> Any:
    """Return lazy labels, chunked as the image is. A DataArray gives a DataArray.

    The arrays may be Dask's, zarr's, xarray's or NumPy's, with the shapes and settings of
    `crfine.refine`. Each task refines one tile with its margins. `tile` is its extent along each
    axis, by default the most that fits `memory`, which is 2 GiB for a task.

    The range of an image that is not uint8 and the ids of hard labels are found now, and so are
    the image-wide totals of an input above 1 GiB.
    """
    kinds = by_kind(logits, probs, energies, labels)
    scores, choice = choose_scores(kinds, settings)
    given = {"image": _lazy(image, "image"), "scores": _lazy(scores, "scores")}
    outlined = _tiles.outline(
        given["image"].shape, given["scores"].shape, choice | _tiles.DEFAULT_BUDGET
    )
    layout = outlined["layout"]
    arrays = {
        "image": _tiles.channels_first(given["image"], layout["image_axes"]),
        "scores": _tiles.channels_first(given["scores"], layout["score_axes"]),
    }
    if valid is not None:
        arrays["valid"] = _lazy(valid, "valid")[None]
        if list(arrays["valid"].shape[1:]) != layout["grid"]:
            raise ValueError(f"valid has shape {np.shape(valid)}; expected {tuple(layout['grid'])}")
    plan = _tiles.make_plan(_Source(arrays), outlined, settings.get("threads"))
    refined = _map_tiles(plan, arrays, _cut(plan, layout["grid"], tile))
    refined = refined.rechunk(arrays["image"].chunks[1:])
    if not _is_data_array(image):
        return refined
    dims = [image.dims[axis] for axis in layout["image_axes"][1:]]
    coords = {name: c for name, c in image.coords.items() if set(c.dims) <= set(dims)}
    return type(image)(refined, coords, dims, name="labels")


def _is_data_array(array: Any) -> bool:
    return "xarray" in sys.modules and isinstance(array, sys.modules["xarray"].DataArray)


def _lazy(array: Any, name: str) -> Any:
    array = array.data if _is_data_array(array) else array
    return da.asarray(array if hasattr(array, "chunks") else as_array(array, name))


def _sample(array: Any, step: Sequence[int]) -> Any:
    return _part(array, [slice(None, None, by) for by in step])


def _part(array: Any, index: Sequence[slice]) -> Any:
    part = array[(slice(None), *index)]
    return part.map_blocks(np.copy, dtype=part.dtype)  # a view would keep its whole chunk


class _Source:
    def __init__(self, arrays: dict[str, Any]) -> None:
        self.arrays = arrays
        self.image_dtype: np.dtype[Any] = arrays["image"].dtype
        self.scores_dtype: np.dtype[Any] = arrays["scores"].dtype

    def sample_image(self, step: Sequence[int]) -> _tiles.Arrays:
        return {name: _sample(a, step) for name, a in self.arrays.items() if name != "scores"}

    def sample_scores(self, step: Sequence[int]) -> Any:
        return _sample(self.arrays["scores"], step)

    def crop_scores(self, window: _tiles.Window) -> Any:
        return _part(self.arrays["scores"], _tiles.slices(window))

    def distinct_scores(self) -> NDArray[Any]:
        chunks = self.arrays["scores"].to_delayed().ravel()
        return _tiles.distinct(compute(*(delayed(_tiles.distinct)([chunk]) for chunk in chunks)))


def _cut(plan: _tiles.Plan, grid: list[int], tile: int | Sequence[int] | None) -> NDArray[Any]:
    """Return the tiles, in an array with an axis for each of the grid's."""
    if tile is None:
        tiles, _ = plan.tiles()
    else:
        extents = np.ravel(tile)
        if len(extents) not in (1, len(grid)) or extents.min() < 1:
            raise ValueError(f"tile is {tile}; expected an extent above 0, or {len(grid)} of them")
        extents = np.resize(extents, len(grid))
        origins = itertools.product(*map(range, [0] * len(grid), grid, extents))
        cores = [
            {"origin": at, "shape": np.minimum(extents, np.subtract(grid, at))} for at in origins
        ]
        tiles, _ = plan.tiles(cores=cores)
    counts = [len({t["core"]["origin"][axis] for t in tiles}) for axis in range(len(grid))]
    return np.array(tiles, object).reshape(counts)


def _along(tiles: NDArray[Any], part: str, axis: int) -> list[slice]:
    """Return the spans of one part of the tiles along an axis."""
    line = np.moveaxis(tiles, axis, 0).reshape(tiles.shape[axis], -1)[:, 0]
    return [_tiles.slices(tile[part])[axis] for tile in line]


def _overlapped(array: Any, tiles: NDArray[Any], part: str) -> Any:
    """Return an array with one chunk for each tile. map_overlap cannot serve coarse scores."""
    array = array.rechunk({0: -1})
    for axis in range(1, array.ndim):
        spans = (array[(slice(None),) * axis + (span,)] for span in _along(tiles, part, axis - 1))
        array = da.concatenate([span.rechunk({axis: -1}) for span in spans], axis)
    return array


def _map_tiles(plan: _tiles.Plan, arrays: dict[str, Any], tiles: NDArray[Any]) -> Any:
    settled = delayed(plan, traverse=False)
    if evidence := plan.evidence(_Source(arrays)):
        settled = delayed(_tiles.Plan.settled)(settled, evidence)
        if sum(array.nbytes for array in arrays.values()) > _MOST_WAITING_BYTES:
            settled = delayed(settled.compute(), traverse=False)
    axes = tuple("zyx"[-tiles.ndim :])
    operands = [da.from_array(tiles, chunks=1, name=False), axes]
    for name, array in arrays.items():
        part = "scores" if name == "scores" else "padded"
        operands += [_overlapped(array, tiles, part), (name, *axes)]
    cores = {
        name: tuple(span.stop - span.start for span in _along(tiles, "core", axis))
        for axis, name in enumerate(axes)
    }
    return da.blockwise(
        _refine_tile,
        axes,
        *operands,
        plan=settled,
        names=tuple(arrays),
        align_arrays=False,
        concatenate=True,
        adjust_chunks=cores,
        meta=np.empty((0,) * tiles.ndim, plan.dtype),
    )


def _refine_tile(
    tile: NDArray[Any], *crops: NDArray[Any], plan: _tiles.Plan, names: tuple[str, ...]
) -> NDArray[Any]:
    reply = plan.refine(tile.item(), dict(zip(names, crops, strict=True)))
    return reply.arrays["labels"]


class Outcome(NamedTuple):
    """What became of one file."""

    output: str
    error: str | None
    """The command's message if the file failed, and else None."""


def refine_files(
    images: Iterable[str | os.PathLike[str]],
    scores: Iterable[str | os.PathLike[str]],
    outputs: Iterable[str | os.PathLike[str]],
    *,
    kind: str | None = None,
    **settings: Unpack[Settings],
) -> Any:
    """Return a lazy bag of `Outcome`s, which runs `crfine refine` for each triple of paths.

    Workers must see the files under these paths. A file that fails does not stop the others.
    """
    paths = [[os.path.abspath(path) for path in column] for column in (images, scores, outputs)]
    if len(set(map(len, paths))) > 1:
        counts = "{} images, {} scores and {} outputs".format(*map(len, paths))
        raise ValueError(f"found {counts}; expected as many of each")
    taken = {os.path.realpath(path) for path in paths[0] + paths[1]}
    for output in paths[2]:
        if os.path.realpath(output) in taken:
            raise ValueError(f"{output} is also an input or another output; choose a new name")
        taken.add(os.path.realpath(output))
    parameters = call("parameter-file", args=choose_options({**settings, "kind": kind})).result
    triples = db.from_sequence(zip(*paths, strict=True), partition_size=1 + len(paths[0]) // 4096)
    return triples.starmap(_refine_file, parameters=parameters, threads=settings.get("threads"))


def _refine_file(
    image: str, scores: str, output: str, parameters: str, threads: int | None
) -> Outcome:
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "parameters.toml")
        config.write_text(parameters, encoding="utf-8")
        flags = ["--config", config, "--threads", str(threads or _process.default_threads())]
        command = [binary(), "refine", image, scores, "-o", output, *map(str, flags)]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
    if done.returncode not in (0, 1, 2):  # no fault of the file, so Dask may retry it
        raise _process.EngineError(f"crfine ended with status {done.returncode} on {image}")
    return Outcome(output, done.stderr.strip() if done.returncode else None)
