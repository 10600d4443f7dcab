"""Channels that do not compete, through each of Python's ways in."""

import numpy as np
import pytest
from conftest import make_scene

import crfine

SETTINGS = {"bilateral_sigma": 8}


def objects(height=60, width=80):
    """Return an image, and a logit for each of its objects but none for the background."""
    image, logits, truth = make_scene(height, width, 5)
    return image, 2 * logits[1:] - 2, truth


def test_background_and_ids():
    image, logits, truth = objects()
    ids = np.array([15, 300, 7, 15])
    for scores in {"logits": logits}, {"probs": 1 / (1 + np.exp(-logits))}:
        result = crfine.refine(image, **scores, background=0.5, ids=ids)
        assert result.ids == (0, *ids) and result.probs.shape == (5, 60, 80)
        assert (result.labels == np.take(result.ids, truth)).mean() > 0.97
    stack = truth == np.arange(1, 5)[:, None, None]
    assert (crfine.refine(image, labels=stack, background=0.5).labels == truth).mean() > 0.97


def test_multilabel():
    image, logits, _ = objects()
    logits[0] = np.maximum(logits[0], logits[1])  # it now overlaps the next
    result = crfine.refine(image, logits=np.moveaxis(logits, 0, -1), multilabel=True)
    assert result.labels.shape == result.probs.shape == (4, 60, 80)
    assert result.labels.dtype == np.uint8 and (result.labels[0] & result.labels[1]).any()
    for mask, channel in zip(result.labels, logits, strict=True):
        assert (mask == crfine.refine(image, logits=channel).labels).mean() > 0.999
    one = crfine.refine_batch([image], logits=[logits[:1]], multilabel=True)[0]
    assert (one.labels == result.labels[:1]).mean() > 0.999 and one.labels.ndim == 3


@pytest.mark.parametrize(
    "reading",
    [
        {"multilabel": True},
        {"multilabel": True, "decide": "dice"},
        {"background": 0.5, "ids": [400, 3, 2, 1]},
    ],
)
def test_dask(reading):
    da, xarray = pytest.importorskip("dask.array"), pytest.importorskip("xarray")
    image, logits, _ = objects()
    expected = crfine.refine(image, logits=logits, **reading, **SETTINGS).labels
    named = xarray.DataArray(da.from_array(image, 25), dims=["y", "x", "band"])
    labels = crfine.dask.refine(named, logits=logits, tile=40, **reading, **SETTINGS)
    assert (labels.shape, labels.dtype) == (expected.shape, expected.dtype)
    assert labels.dims[-2:] == ("y", "x")
    assert (labels.compute(scheduler="synchronous").values == expected).mean() > 0.999


@pytest.mark.parametrize("reading", [{"multilabel": True}, {"background": 0.5}])
def test_rasters(tmp_path, reading):
    rasterio = pytest.importorskip("rasterio")
    image, logits, _ = objects()
    image[:5], valid = 0, np.ones((60, 80), bool)
    valid[:5] = False
    place = {"crs": "EPSG:32618", "transform": rasterio.Affine(10, 0, 0, 0, -10, 0)}
    for name, bands, nodata in ("i.tif", image.transpose(2, 0, 1), 0), ("s.tif", logits, None):
        form = {"dtype": bands.dtype, "nodata": nodata, **place}
        with rasterio.open(tmp_path / name, "w", "GTiff", 80, 60, len(bands), **form) as file:
            file.write(bands)
    paths = [tmp_path / name for name in ("i.tif", "s.tif", "out.tif")]
    crfine.geo.refine(*paths, ids=[9, 8, 7, 6], **reading)
    expected = crfine.refine(image, logits=logits, valid=valid, ids=[9, 8, 7, 6], **reading).labels
    with rasterio.open(paths[2]) as file:
        found = file.read(masked=True).squeeze()
    assert found.shape == expected.shape and (found.mask == ~valid).all()
    assert (found == expected).mean() > 0.999
