"""Scores as tools save them give the clean form's mask, through every interface."""

from __future__ import annotations

import json
import pickle
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from PIL import Image

import crfine
from crfine._binary import binary

rng = np.random.default_rng(0)
Y, X = np.mgrid[:60, :80]
DEPTHS = np.stack([r - np.hypot(Y - 30, X - x) for x, r in ((22, 16), (55, 14), (38, 9))])
REGIONS = DEPTHS > 0
IMAGE = (40 + 150 * np.moveaxis(REGIONS, 0, -1) + rng.integers(0, 9, (60, 80, 3))).astype("u1")
Z = (DEPTHS + 2 + 1.5 * np.sin(X / 2 + Y / 3)).astype("f4") / 2
SIGMOIDS = 1 / (1 + np.exp(-Z))
P = SIGMOIDS[0]
LOGITS = np.concatenate([0 * Z[:1], Z])
SOFTMAX = np.exp(LOGITS) / np.exp(LOGITS).sum(0)
IDS = LOGITS.argmax(0).astype("u1")
KEPT = X >= 4


def levels(values: Any, scale: int, dtype: str = "u1") -> Any:
    return np.round(values * scale).astype(dtype)


def cli(*args: object) -> str:
    done = subprocess.run([binary(), *map(str, args)], capture_output=True, text=True)
    if done.returncode:
        raise ValueError(done.stderr)
    return done.stdout


def flags(settings: dict[str, Any]) -> list[str]:
    return [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]


def write_raster(path: Path, array: Any, tags: str = "", **profile: Any) -> Path:
    rasterio = pytest.importorskip("rasterio")
    bands = array.reshape(-1, *array.shape[-2:])
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(1, 0, 5e5, 0, -1, 4e6)}
    shape = dict(zip(("count", "height", "width"), bands.shape, strict=True))
    with rasterio.open(path, "w", "GTiff", dtype=bands.dtype, **shape, **place, **profile) as file:
        if tags:
            file.colorinterp = [rasterio.enums.ColorInterp[tag] for tag in tags.split()]
        file.write(bands)
    return path


def by_command(folder: Path, scores: Any, _: str, **settings: Any) -> Any:
    np.save(folder / "image.npy", IMAGE)
    np.save(folder / "scores.npy", scores)
    out = folder / "mask.npy"
    cli("refine", folder / "image.npy", folder / "scores.npy", "-o", out, *flags(settings))
    return np.load(out)


def by_raster(folder: Path, scores: Any, _: str, **settings: Any) -> Any:
    image = write_raster(folder / "image.tif", np.moveaxis(IMAGE, -1, 0))
    crfine.geo.refine(image, write_raster(folder / "s.tif", scores), folder / "o.tif", **settings)
    with pytest.importorskip("rasterio").open(folder / "o.tif") as file:
        return file.read().squeeze()


def by_array(_: Path, scores: Any, keyword: str, **settings: Any) -> Any:
    return crfine.refine(IMAGE, **{settings.pop("kind", keyword): scores}, **settings).labels


def by_dask(_: Path, scores: Any, keyword: str, **settings: Any) -> Any:
    lazy = {settings.pop("kind", keyword): pytest.importorskip("dask.array").from_array(scores, 32)}
    return crfine.dask.refine(IMAGE, **lazy, **settings).compute(scheduler="sync")


INTERFACES = pytest.mark.parametrize("refine", [by_command, by_array, by_raster, by_dask])
ONE_HOT = np.arange(4)[:, None, None] == IDS
CUTOUT = np.concatenate([np.moveaxis(IMAGE, -1, 0), levels(P, 255)[None]])

# The scores, their keyword, the clean form, and if they are refused, the words and the advice.
FORMS = {
    "overshoot": (1.04 * P - 0.02, "probs", (1.04 * P - 0.02).clip(0, 1)),
    "bytes": (levels(P, 255), "probs", P),
    "percent": (levels(P, 100), "probs", P, "score_scale", {"score_scale": 100}),
    "to 10000": (levels(P, 10000, "u2"), "probs", P, "score_scale", {"score_scale": 10000}),
    "floats to 255": (255 * P, "probs", P, "score_scale", {"score_scale": 255}),
    "softmax to 10000": (levels(SOFTMAX, 10000, "i2"), "probs", SOFTMAX),
    "softmax in bytes": (levels(SOFTMAX, 255), "probs", levels(SOFTMAX, 255) / 255),
    "cut-out": (CUTOUT, "probs", P),
    "one-hot": (ONE_HOT.astype("f4"), "labels", IDS),
    "one-hot bytes": (ONE_HOT.astype("u1"), "probs", IDS),
    "float mask": ((P > 0.5).astype("f4"), "probs", (P > 0.5).astype("u1")),
    "marker": (np.where(KEPT, P, -99999).astype("f4"), "probs", P, "nodata", {"nodata": -99999}),
    "no background": (SIGMOIDS, "logits", SOFTMAX, "background|as probs", {"background": 0.5}),
}


@INTERFACES
@pytest.mark.parametrize("name", FORMS)
def test_a_saved_form_gives_the_clean_mask(tmp_path: Path, refine: Any, name: str) -> None:
    scores, keyword, clean, *refusal = FORMS[name]
    if name == "no background" and refine in (by_array, by_dask):
        keyword, refusal = "probs", [None, refusal[1]]  # as probs they are activation maps
    if refusal and refusal[0]:
        with pytest.raises(ValueError, match=refusal[0]):
            refine(tmp_path, scores, keyword)
    mask = refine(tmp_path, scores, keyword, **(refusal[1] if refusal else {}))
    expected = by_array(tmp_path, clean, "labels" if clean.dtype == "u1" else "probs")
    assert (mask == expected)[KEPT].mean() > 0.995


@INTERFACES
def test_what_is_stated_is_checked(tmp_path: Path, refine: Any) -> None:
    for scores, kind in (SOFTMAX, "energies"), (SOFTMAX, "logits"), (P, "logits"):
        with pytest.raises(ValueError, match="give them as probs"):
            refine(tmp_path, scores, kind, kind=kind)
    with pytest.raises(ValueError, match="a band of classes and a band of confidence"):
        refine(tmp_path, np.stack([IDS, SOFTMAX.max(0)]), "probs")


@INTERFACES
def test_255_among_grey_levels_is_a_class(tmp_path: Path, refine: Any) -> None:
    assert (refine(tmp_path, 85 * IDS, "labels") == 85 * by_array(tmp_path, IDS, "labels")).all()


@INTERFACES
def test_multilabel_gives_a_mask_for_each_channel(tmp_path: Path, refine: Any) -> None:
    masks = refine(tmp_path, SIGMOIDS, "probs", multilabel=True)
    assert (masks == [by_array(tmp_path, p, "probs") for p in SIGMOIDS]).mean() > 0.999


def test_pictures_of_scores(tmp_path: Path) -> None:
    tifffile = pytest.importorskip("tifffile")
    cutout = Image.fromarray(np.moveaxis(CUTOUT, 0, -1))
    cutout.save(tmp_path / "cutout.png")
    tifffile.imwrite(tmp_path / "bytes.tif", levels(np.moveaxis(SOFTMAX, 0, -1), 255))
    tifffile.imwrite(tmp_path / "floats.tif", LOGITS, photometric="rgb", planarconfig="separate")
    infrared = np.dstack([IMAGE, levels(P, 200) + 20])
    tifffile.imwrite(tmp_path / "image.tif", infrared)
    for name, clean in ("cutout.png", P), ("bytes.tif", SOFTMAX), ("floats.tif", SOFTMAX):
        paths = tmp_path / "image.tif", tmp_path / name, "-o", tmp_path / "mask.npy"
        assert not json.loads(cli("refine", *paths, "--json"))["reading"]["alpha"]
        assert (np.load(paths[-1]) == crfine.refine(infrared, probs=clean).labels).mean() > 0.995
    assert (crfine.refine(IMAGE, probs=cutout).labels == by_array(tmp_path, P, "probs")).all()


@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_a_band_tagged_alpha_marks_where_there_are_data(tmp_path: Path, dtype: str) -> None:
    rasterio = pytest.importorskip("rasterio")
    three = np.exp(LOGITS[:3]) / np.exp(LOGITS[:3]).sum(0)
    alpha, bands = 255 * KEPT[None], np.moveaxis(IMAGE, -1, 0)
    scores = np.concatenate([levels(three, 255), alpha]).astype(dtype)
    wide = np.concatenate([bands, alpha, bands[:2]]).astype(dtype)
    for image, image_tags, given, tags in (
        (bands, "", scores, "red green blue alpha"),
        (wide, "red green blue alpha undefined undefined", three, ""),
    ):
        paths = write_raster(tmp_path / "i.tif", image, image_tags), tmp_path / "s.tif"
        write_raster(paths[1], given, tags)
        assert crfine.geo.refine(*paths, tmp_path / "o.tif").ids == (0, 1, 2)
        with rasterio.open(tmp_path / "o.tif") as file:
            assert ((file.read_masks(1) > 0) == KEPT).all()
            assert (file.read(1) == by_array(tmp_path, three, "probs"))[KEPT].mean() > 0.99


def write_folders(root: Path, **parts: list[Any]) -> list[Path]:
    for part, arrays in parts.items():
        (root / part).mkdir()
        for index, array in enumerate(arrays):
            np.save(root / part / f"{index}.npy", array)
    return [root / part for part in parts]


def test_a_dataset_has_one_reading(tmp_path: Path) -> None:
    maps = [levels(P, 4), levels(P, 255), levels(P > 0.5, 255), levels(P, 90)]
    images, scores = write_folders(tmp_path, images=[IMAGE] * 4, scores=maps)
    results = crfine.refine_batch([IMAGE] * 4, probs=maps)
    reading = results[0].reading
    assert (reading.kind, reading.score_scale) == ("probs", 255)
    assert str(pickle.loads(pickle.dumps(reading))).startswith("probabilities from 0 to 255;")
    assert all(result.reading == reading for result in results)
    for shard in "0/2", "1/2", "1/2":
        options = "--shard", shard, "--json", "--format", "npy"
        summary = json.loads(cli("refine", images, scores, "-o", tmp_path / "out", *options))
        assert summary["reading"] == reading
    expected = [result.labels for result in results]
    assert np.array_equal([np.load(tmp_path / f"out/{i}.npy") for i in range(4)], expected)

    pytest.importorskip("dask")
    paths = [[tmp_path / f"{part}{i}.npy" for i in range(4)] for part in ("images/", "scores/", "")]
    assert not any(o.error for o in crfine.dask.refine_files(*paths).compute(scheduler="sync"))
    assert np.array_equal([np.load(path) for path in paths[2]], expected)


@pytest.mark.parametrize("volume", [False, True])
@pytest.mark.parametrize("overlap", [False, True])
def test_independent_channels_are_refined_scored_and_tuned(
    tmp_path: Path, volume: bool, overlap: bool
) -> None:
    settings = {"multilabel": True} if overlap else {"background": 0.5, "ids": "7,3,200"}
    truth = REGIONS if overlap else np.where(REGIONS.any(0), np.array([7, 3, 200])[Z.argmax(0)], 0)
    image, scores = np.moveaxis(IMAGE, -1, 0), SIGMOIDS
    if volume:
        image, scores, truth = (np.stack([part] * 5, -3) for part in (image, scores, truth))
    parts = {"images": [image] * 3, "scores": [scores] * 3, "truth": [truth.astype("u1")] * 3}
    folders = write_folders(tmp_path, **parts)
    cli("refine", *folders[:2], "-o", tmp_path / "out", *flags(settings))
    scored = json.loads(
        cli("eval", tmp_path / "out", folders[2], "--json", f"--multilabel={overlap}")
    )
    mask = crfine.refine(image, probs=scores, **settings).labels
    assert crfine.evaluate(mask, truth, multilabel=overlap).class_iou == scored["class_iou"]
    if overlap:
        ious = [100 * (m & t).sum() / (m | t).sum() for m, t in zip(mask, truth, strict=True)]
        assert scored["class_iou"] == [None, *map(pytest.approx, ious)]
        assert scored["pixel_accuracy"] == pytest.approx(100 * (mask == truth).mean())
    fit = "none" if overlap else "weights"
    tuned = crfine.tune(
        *folders, seconds=2, fit=fit, preset="deeplab" if volume else None, **settings
    )
    assert tuned.in_sample >= tuned.baseline
    if not volume:
        assert tuned.start == pytest.approx(scored["dataset_miou"], abs=0.01)


def test_eval_keeps_255_among_grey_levels() -> None:
    assert crfine.evaluate(85 * IDS, 85 * IDS).class_iou[255] == 100
