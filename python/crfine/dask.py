"""Refine chunked arrays and lists of files with Dask. It needs `pip install 'crfine[dask]'`."""

from __future__ import annotations

import functools
import itertools
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

try:
    import dask.array as da
    import dask.bag as db
    from dask import delayed
except ModuleNotFoundError as missing:
    raise ModuleNotFoundError("crfine.dask needs Dask: pip install 'crfine[dask]'") from missing

from crfine import _helpers, _process
from crfine._aligned import align, is_data_array
from crfine._binary import binary
from crfine._engine import Index, Lazy, as_array, call
from crfine._reading import offered
from crfine._settings import by_kind, choose_options, choose_scores, one_kind, scores_by_keyword
from crfine._tiles import Plan, slices

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from crfine._keywords import Settings

__all__ = ["Outcome", "refine", "refine_files"]

_PIECE = 1 << 26
"""The most values that are brought to this process at once, to make the plan."""

_TALLIES_AT_ONCE = 16

_MOST_WAITING_BYTES = 1 << 30
"""In one graph every chunk would wait in memory for the totals, so larger inputs are read twice."""


@scores_by_keyword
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

    What must be the same in every tile is found now, from the parts of the input that the engine
    asks for. So are the totals of the iou and dice decisions, for an input above 1 GiB.
    """
    kinds = by_kind(logits, probs, energies, labels)
    given = {"image": image, "scores": one_kind(kinds)[1], "valid": valid}
    given, placed = align(given, settings, image)
    _, choice = choose_scores(kinds, placed)
    arrays = {name: _chunked(array, name) for name, array in given.items() if array is not None}
    shapes = {name: arrays[name].shape for name in ("image", "scores")}
    if unflattened := call("unflattened", args={**choice, **shapes}).result:
        arrays["scores"] = arrays["scores"].reshape(unflattened)
    lazy = {name: _lazy(array) for name, array in arrays.items()}
    plan = Plan.of(lazy, {**choice, "costly": True})
    grid, grid_axes = plan.layout["grid"], plan.layout["image_axes"][1:]
    if valid is not None:
        arrays["valid"] = arrays["valid"].reshape(grid)
    refined = _map_tiles(plan, arrays, _cut(plan, grid, tile))
    masks = {"channel": plan.ids} if plan.multilabel else {}
    chunks = [arrays["image"].chunks[axis] for axis in grid_axes]
    refined = refined.rechunk([-1] * len(masks) + chunks)
    if not is_data_array(image):
        return refined
    dims = [image.dims[axis] for axis in grid_axes]
    coords = {name: c for name, c in image.coords.items() if set(c.dims) <= set(dims)}
    about = {"reading": plan.reading["line"]}
    return type(image)(refined, coords | masks, [*masks, *dims], "labels", about)


def _chunked(array: Any, name: str) -> Any:
    array = array.data if is_data_array(array) else array
    return da.asarray(array if hasattr(array, "chunks") else as_array(array, name))


def _client_of(array: Any) -> Any:
    """A persisted array can be computed only by its own client, which may not be the default."""
    futures = sys.modules["distributed"].futures_of(array) if "distributed" in sys.modules else ()
    return next((future.client for future in futures), None)


def _lazy(array: Any) -> Lazy:
    client = _client_of(array)

    def read(index: Index) -> NDArray[Any]:
        part = array[index].map_blocks(np.copy, dtype=array.dtype)  # a view keeps its whole chunk
        return np.asarray(part.compute(scheduler=client))

    return Lazy(array.shape, array.dtype, read, _PIECE)


def _cut(plan: Plan, grid: list[int], tile: int | Sequence[int] | None) -> NDArray[Any]:
    """Return the tiles, in an array with an axis for each of the grid's."""
    cores = None
    if tile is not None:
        extents = np.ravel(tile)
        if len(extents) not in (1, len(grid)) or extents.min() < 1:
            raise ValueError(f"tile is {tile}; expected an extent above 0, or {len(grid)} of them")
        extents = np.resize(extents, len(grid))
        origins = itertools.product(*map(range, [0] * len(grid), grid, extents))
        cores = [
            {"origin": at, "shape": np.minimum(extents, np.subtract(grid, at))} for at in origins
        ]
    tiles = plan.call("tiles", cores=cores).result
    counts = [len({t["core"]["origin"][axis] for t in tiles}) for axis in range(len(grid))]
    return np.array(tiles, object).reshape(counts)


def _along(tiles: NDArray[Any], part: str, axis: int) -> list[slice]:
    """Return the spans of one part of the tiles along an axis."""
    line = np.moveaxis(tiles, axis, 0).reshape(tiles.shape[axis], -1)[:, 0]
    return [slices(tile[part])[axis] for tile in line]


def _overlapped(array: Any, grid_axes: Sequence[int], tiles: NDArray[Any], part: str) -> Any:
    """Return an array with one chunk for each tile. map_overlap cannot serve coarse scores."""
    array = array.rechunk({axis: -1 for axis in range(array.ndim) if axis not in grid_axes})
    for along, axis in enumerate(grid_axes):
        spans = (array[(slice(None),) * axis + (span,)] for span in _along(tiles, part, along))
        array = da.concatenate([span.rechunk({axis: -1}) for span in spans], axis)
    return array


def _map_tiles(plan: Plan, arrays: dict[str, Any], tiles: NDArray[Any]) -> Any:
    axes = tuple("zyx"[-tiles.ndim :])
    operands = [da.from_array(tiles, chunks=1, name=False), axes]
    for name, array in arrays.items():
        grid_axes, part = {
            "image": (plan.layout["image_axes"][1:], "padded"),
            "scores": (plan.layout["score_axes"][1:], "scores"),
            "valid": (range(tiles.ndim), "padded"),
        }[name]
        named = dict(zip(grid_axes, axes, strict=True))
        index = tuple(named.get(axis, f"{name}{axis}") for axis in range(array.ndim))
        operands += [_overlapped(array, grid_axes, tiles, part), index]
    common = {"names": tuple(arrays), "align_arrays": False, "concatenate": True}
    settled = delayed(plan, traverse=False)
    if plan.needs_rule and tiles.size > 1:
        ones, meta = dict.fromkeys(axes, 1), np.empty((0,) * tiles.ndim, object)
        tallies = da.blockwise(
            _tally_tile, axes, *operands, plan=settled, adjust_chunks=ones, meta=meta, **common
        )
        settled = delayed(_settle)(settled, tallies.to_delayed().ravel().tolist())
        if sum(array.nbytes for array in arrays.values()) > _MOST_WAITING_BYTES:
            client = _client_of(tallies)
            settled = delayed(settled.compute(scheduler=client), traverse=False)
    cores = {
        name: tuple(span.stop - span.start for span in _along(tiles, "core", axis))
        for axis, name in enumerate(axes)
    }
    masks = {"mask": len(plan.ids)} if plan.multilabel else {}
    common |= {"new_axes": masks, "meta": np.empty((0,) * (len(masks) + tiles.ndim), plan.dtype)}
    return da.blockwise(
        _refine_tile, (*masks, *axes), *operands, plan=settled, adjust_chunks=cores, **common
    )


def _tally_tile(
    tile: NDArray[Any], *crops: NDArray[Any], plan: Plan, names: tuple[str, ...]
) -> NDArray[Any]:
    arrays = dict(zip(names, crops, strict=True))
    return np.full(tile.shape, plan.call("tally-tile", arrays, tile=tile.item()).result, object)


def _settle(plan: Plan, tallies: list[NDArray[Any]]) -> Plan:
    """Merge the tallies in order, and few enough at a time to fit a message."""
    total: list[str] = []
    for start in range(0, len(tallies), _TALLIES_AT_ONCE):
        some = [tally.item() for tally in tallies[start : start + _TALLIES_AT_ONCE]]
        merged = plan.call("merge-tallies", tallies=total + some).result
        total = [merged["total"]]
    return replace(plan, engine=merged["plan"])


def _refine_tile(
    tile: NDArray[Any], *crops: NDArray[Any], plan: Plan, names: tuple[str, ...]
) -> NDArray[Any]:
    arrays = dict(zip(names, crops, strict=True))
    return plan.call("refine-tile", arrays, tile=tile.item()).arrays["labels"]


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

    Workers must see the files under these paths. They are read alike, as those of a folder are,
    and one that fails does not stop the others.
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
    choice = choose_options({**settings, "kind": kind})
    parameters = call("parameter-file", args=choice).result
    pairs = offered(list(zip(*paths[:2], strict=True)))
    dataset = delayed(functools.partial(_settle_files, pairs, choice))()
    triples = db.from_sequence(zip(*paths, strict=True), partition_size=1 + len(paths[0]) // 4096)
    threads = settings.get("threads")
    return triples.starmap(_refine_file, parameters=parameters, dataset=dataset, threads=threads)


def _settle_files(pairs: list[tuple[str, str]], choice: dict[str, Any]) -> str:
    try:
        return json.dumps(call("settle", args={**choice, "files": pairs}).result)
    except ValueError:
        return "null"  # each file reports it


def _refine_file(
    image: str, scores: str, output: str, parameters: str, dataset: str, threads: int | None
) -> Outcome:
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "parameters.toml")
        config.write_text(parameters, encoding="utf-8")
        flags = ["--config", config, "--threads", str(threads or _helpers.default_threads())]
        flags += ["--dataset", dataset]
        command = [binary(), "refine", image, scores, "-o", output, *map(str, flags)]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
    if done.returncode not in (0, 1, 2):  # no fault of the file, so Dask may retry it
        raise _process.EngineError(f"crfine ended with status {done.returncode} on {image}")
    return Outcome(output, done.stderr.strip() if done.returncode else None)
