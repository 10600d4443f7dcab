"""Scores that lie on another grid than their image, through each interface."""

import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from conftest import make_scene
from numpy.typing import NDArray
from PIL import Image

import crfine
from crfine._binary import binary

IMAGE, LOGITS, TRUTH = make_scene(48, 80)


def run(*words: object, status: int = 0) -> str:
    done = subprocess.run([binary(), *map(str, words)], capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stderr


def padded(top: int, bottom: int, left: int = 0, right: int = 0) -> NDArray[Any]:
    return np.pad(LOGITS, ((0, 0), (top, bottom), (left, right)))


@pytest.mark.parametrize(
    ("scores", "settings"),
    [
        (padded(0, 32), {"placement": "pad"}),
        (padded(0, 16, 0, 16), {"placement": "pad"}),
        (padded(16, 16), {"placement": "letterbox"}),
        (padded(3, 9, 5, 1), {"score_box": (-3, -5, 57, 81)}),
        (LOGITS.reshape(3, -1), {}),
        (LOGITS.reshape(3, -1).T, {}),
        (LOGITS[:, None], {}),
    ],
)
def test_each_form_gives_the_clean_mask(
    tmp_path: Path, scores: NDArray[Any], settings: dict[str, Any]
) -> None:
    clean = crfine.refine(IMAGE, logits=LOGITS).labels
    assert np.array_equal(crfine.refine(IMAGE, logits=scores, **settings).labels, clean)
    Image.fromarray(IMAGE).save(tmp_path / "image.png")
    np.save(tmp_path / "scores.npy", scores)
    flags = [
        f"--{k.replace('_', '-')}={','.join(map(str, np.ravel(v)))}" for k, v in settings.items()
    ]
    run("refine", tmp_path / "image.png", tmp_path / "scores.npy", "-o", tmp_path / "m.npy", *flags)
    assert np.array_equal(np.load(tmp_path / "m.npy"), clean)
    pytest.importorskip("dask")
    in_tiles = {"tile": 32, "preset": "deeplab", "bilateral_sigma": 3}
    tiled = crfine.dask.refine(IMAGE, logits=scores, **settings, **in_tiles)
    assert np.array_equal(
        tiled.compute(), np.array(crfine.dask.refine(IMAGE, logits=LOGITS, **in_tiles))
    )


def test_a_batch_is_sent_to_refine_batch() -> None:
    with pytest.raises(ValueError, match="refine_batch"):
        crfine.refine(np.stack([IMAGE] * 4), logits=np.stack([LOGITS[:1]] * 4))


def grid(values: NDArray[Any], first: str, cell: int = 1, start: int = 0) -> Any:
    xr = pytest.importorskip("xarray")
    rows, columns = (start + cell * (np.arange(n) + 0.5) for n in values.shape[1:])
    coords = {first: 1 + np.arange(len(values)), "y": 9000 - 10 * rows, "x": 500 + 10 * columns}
    return xr.DataArray(values, coords, (first, "y", "x"))


def test_xarray_is_aligned_by_names_and_coordinates() -> None:
    pytest.importorskip("dask")
    image, scores = grid(IMAGE.transpose(2, 0, 1), "band"), grid(LOGITS, "band")
    valid = (grid(TRUTH[None], "band")[0] != 1).drop_vars("band")
    clean = crfine.refine(IMAGE, logits=LOGITS, valid=valid.data).labels
    for form in (
        scores.sortby("y"),
        scores.transpose("x", "band", "y"),
        scores.rename(y="lat", x="lon", band="class").sortby("lon", ascending=False),
        scores.expand_dims(time=[7]),
        grid(padded(5, 7, 5, 2), "label", start=-5).sortby("y"),
    ):
        given = {"logits": form, "valid": valid.sortby("y").T}
        assert np.array_equal(crfine.refine(image, **given).labels, clean)
        assert np.array_equal(crfine.dask.refine(image, **given), clean)
        prepared = crfine.prepare(image, valid=given["valid"])
        assert np.array_equal(prepared.refine(logits=form).labels, clean)
    coarse = scores.coarsen(y=7, x=7, boundary="pad").mean()
    placed = crfine.refine(IMAGE, logits=coarse.data, score_box=(0, 0, 49, 84)).labels
    assert np.array_equal(crfine.refine(image, logits=coarse).labels, placed)
    with pytest.raises(ValueError, match="x runs from"):
        crfine.refine(image, logits=grid(LOGITS, "band").assign_coords(x=scores.x + 30))
    with pytest.raises(ValueError, match="rename"):
        crfine.refine(image, logits=scores.rename(y="row", x="column"))


@pytest.mark.parametrize("box", [(0, 0, 64, 96), (-8, -24, 56, 88), (-320, -160, 320, 480)])
def test_a_raster_is_placed_by_its_transform(tmp_path: Path, box: tuple[int, ...]) -> None:
    rasterio = pytest.importorskip("rasterio")
    top, left, bottom, right = box
    rows, columns = np.mgrid[top + 8 : bottom : 16, left + 8 : right : 16]
    logits = (columns - 61 + 0.01 * rows)[None].astype("f4")
    for name, bands, place in (
        ("image.tif", IMAGE.transpose(2, 0, 1), (10, 0, 500, 0, -10, 9000)),
        ("scores.tif", logits, (160, 0, 500 + 10 * left, 0, -160, 9000 - 10 * top)),
    ):
        form = (*bands.shape[::-1], "EPSG:32618", rasterio.Affine(*place), bands.dtype)
        with rasterio.open(tmp_path / name, "w", "GTiff", *form) as file:
            file.write(bands)
    paths = [tmp_path / name for name in ("image.tif", "scores.tif", "labels.tif")]
    crfine.geo.refine(*paths, kind="logits", preset="deeplab", iterations=0)
    with rasterio.open(paths[2]) as file:
        assert (file.read(1) == (np.arange(80) >= 61)).all()


def test_nifti_of_two_axes_and_in_microns(tmp_path: Path) -> None:
    nib = pytest.importorskip("nibabel")

    def save(name: str, values: NDArray[Any], unit: str = "unknown") -> Path:
        volume = nib.Nifti1Image(values.T, np.diag([0.5, 0.5, 2, 1]))
        volume.header.set_xyzt_units(unit)
        nib.save(volume, tmp_path / name)
        return tmp_path / name

    grey, out = IMAGE[..., 0], tmp_path / "mask.nii.gz"
    clean = crfine.refine(grey, logits=LOGITS, spacing=(0.5, 0.5)).labels
    np.save(tmp_path / "zyx.npy", LOGITS)
    np.save(tmp_path / "xyz.npy", LOGITS.T)
    forms = (save("3.nii", LOGITS), save("4.nii", LOGITS[:, None]), *tmp_path.glob("*.npy"))
    for scores in forms:
        run("refine", save("flat.nii", grey), scores, "-o", out)
        assert np.array_equal(np.asarray(nib.load(out).dataobj), clean.T)
    run("eval", out, save("truth.nii", TRUTH.astype("u1")))

    scan = save("scan.nii", np.stack([grey] * 6), "micron")
    run("refine", scan, save("s.nii", np.stack([LOGITS] * 6, 1)), "-o", out)
    assert nib.load(out).header.get_xyzt_units()[0] == "micron"
    assert (np.asarray(nib.load(out).dataobj).T == TRUTH).mean() > 0.95


def test_a_cropped_softmax_is_refused_until_its_box_is_given(tmp_path: Path) -> None:
    organ = np.zeros((20, 40, 40), bool)
    organ[5:12, 10:20, 8:18] = True
    np.save(tmp_path / "scan.npy", 100.0 * organ)
    probs = np.where(organ, 0.95, 0.02)[5:15, 10:30, 8:28]
    np.savez(tmp_path / "case.npz", softmax=np.stack([1 - probs, probs]).astype("f2"))
    call = ("refine", tmp_path / "scan.npy", tmp_path / "case.npz", "-o", tmp_path / "mask.npy")
    assert "crop" in run(*call, status=1)
    run(*call, "--score-box", "5,10,8,15,30,28")
    assert np.array_equal(np.load(tmp_path / "mask.npy"), organ)
