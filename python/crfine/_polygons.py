"""Writes a raster of labels as GeoJSON."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import rasterio.features
import rasterio.transform
import rasterio.warp

_LONGEST_SIDE = 256
"""In pixels. A side that is straight in the raster's CRS bends in longitude and latitude."""
_BATCH = 4096
"""How many polygons share the cost of setting up a reprojection."""


def write_geojson(path: Path, labels: Any, band_ids: Sequence[int] | None) -> None:
    """Write a polygon for each connected region. With `band_ids`, each band is one label's mask."""
    regions, separator = _regions(labels, band_ids), ""
    with path.open("w") as file:
        file.write('{"type":"FeatureCollection","features":[')
        while batch := list(itertools.islice(regions, _BATCH)):
            polygons = _on_earth([rings for _, rings in batch], labels)
            for (label, _), polygon in zip(batch, polygons, strict=True):
                feature = {"type": "Feature", "properties": {"label": label}, "geometry": polygon}
                file.write(f"{separator}\n{json.dumps(feature, separators=(',', ':'))}")
                separator = ","
        file.write("\n]}\n")


def _regions(labels: Any, band_ids: Sequence[int] | None) -> Iterator[tuple[int, list[Any]]]:
    """Yield each region's label, and its rings as columns and rows."""
    to_pixels = np.reshape(~labels.transform, (3, 3))[:2].T
    for band in labels.indexes:
        for shape, value in rasterio.features.shapes(rasterio.band(labels, band)):
            if value == 1 if band_ids else value != labels.nodata:
                rings = [(r @ to_pixels[:2] + to_pixels[2]).round() for r in shape["coordinates"]]
                yield band_ids[band - 1] if band_ids else int(value), [*map(_subdivided, rings)]


def _subdivided(ring: Any) -> Any:
    sides = np.abs(ring[1:] - ring[:-1]).sum(1)
    if sides.max() <= _LONGEST_SIDE:
        return ring
    along = np.append(0, sides.cumsum())
    stops = np.union1d(along, np.arange(0, along[-1], _LONGEST_SIDE))
    return np.column_stack([np.interp(stops, along, axis) for axis in ring.T])


def _on_earth(polygons: list[list[Any]], raster: Any) -> Iterator[dict[str, Any]]:
    """Yield geometries in longitude and latitude, or failing that in the raster's coordinates."""
    place, crs = raster.gcps if raster.gcps[0] else (raster.transform, raster.crs)
    columns, rows = np.concatenate([ring for rings in polygons for ring in rings]).T
    points = np.column_stack(rasterio.transform.xy(place, rows, columns, offset="ul"))
    on_earth = crs and (crs.is_geographic or crs.is_projected)
    x, y = rasterio.warp.transform(crs, "OGC:CRS84", *points.T) if on_earth else points.T
    placed, end = np.column_stack([x, y]).round(10), 0
    for rings in polygons:
        spans = [slice(end, end := end + len(ring)) for ring in rings]
        parts = [[placed[span] for span in spans]]
        if on_earth and np.ptp(parts[0][0][:, 0]) > 180:  # GDAL cuts it at the antimeridian
            whole = {"type": "Polygon", "coordinates": [points[span].tolist() for span in spans]}
            cut = rasterio.warp.transform_geom(crs, "OGC:CRS84", whole)
            parts = [cut["coordinates"]] if cut["type"] == "Polygon" else cut["coordinates"]
        parts = [[_turned(ring, hole=i > 0) for i, ring in enumerate(part)] for part in parts]
        if len(parts) == 1:
            yield {"type": "Polygon", "coordinates": parts[0]}
        else:
            yield {"type": "MultiPolygon", "coordinates": parts}


def _turned(ring: Any, hole: bool) -> Any:
    """RFC 7946 has outlines run anticlockwise, and holes clockwise."""
    x, y = np.subtract(ring, ring[0]).T
    clockwise = x[:-1] @ y[1:] < x[1:] @ y[:-1]
    return np.asarray(ring)[:: 1 if clockwise == hole else -1].tolist()
