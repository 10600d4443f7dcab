import subprocess
import sys

import numpy as np
import pytest
from conftest import make_scene

import crfine

rasterio = pytest.importorskip("rasterio")

CRS = "EPSG:32618"
SETTINGS = {"bilateral_sigma": 8}
TILED = {**SETTINGS, "memory": "270MiB"}


def transform(pixel=10, east=500_000):
    return rasterio.Affine(pixel, 0, east, 0, -pixel, 4_000_000)


@pytest.fixture
def write(tmp_path):
    def write(name, bands, mask=None, **profile):
        bands = bands.reshape(-1, *bands.shape[-2:])
        count, height, width = bands.shape
        profile = {"crs": CRS, "transform": transform(), "dtype": bands.dtype, **profile}
        with rasterio.open(tmp_path / name, "w", "GTiff", width, height, count, **profile) as file:
            file.write(bands)
            if mask is not None:
                file.write_mask(mask)
        return tmp_path / name

    return write


@pytest.fixture
def out(tmp_path):
    return tmp_path / "new folder" / "out.tif"


def scene(height=60, width=80):
    image, logits, truth = make_scene(height, width)
    return image.transpose(2, 0, 1), logits, truth


def read(path):
    with rasterio.open(path) as file:
        return file.read(masked=True).squeeze(), file.profile


@pytest.mark.parametrize("decide", ["argmax", "iou"])
def test_tiles_agree_with_the_whole(write, out, decide):
    image, logits, _ = scene(640, 720)
    image = image * np.linspace(4, 12, 720)  # each tile has another range
    image, logits = np.concatenate([image, image[:1] / 2]).astype("u2"), logits[:, ::2, ::2]
    paths = write("image.tif", image), write("scores.tif", logits, transform=transform(20))
    summary = crfine.geo.refine(*paths, out, probs_path=out.with_stem("p"), decide=decide, **TILED)
    expected = crfine.refine(image, logits=logits, decide=decide, **SETTINGS)
    labels, profile = read(out)
    assert summary.tiles > 3
    assert (labels == expected.labels).mean() > 0.999
    assert np.abs(read(out.with_stem("p"))[0] - expected.probs).mean() < 1e-3
    assert summary.changed == pytest.approx(expected.changed, rel=0.01)
    assert (profile["crs"], profile["transform"], profile["nodata"]) == (CRS, transform(), None)
    assert sorted(path.name for path in out.parent.iterdir()) == ["out.tif", "p.tif"]


@pytest.mark.parametrize("way", ["zero", "nan", "mask", "alpha", "scores", "keyword"])
@pytest.mark.parametrize("decide", ["argmax", "iou"])
def test_pixels_without_data(write, out, way, decide):
    image, logits, _ = scene()
    valid = np.indices(image.shape[1:]).sum(0) > 25
    expected = crfine.refine(image, logits=logits, valid=valid, decide=decide, **SETTINGS).labels
    bands, profile = {
        "zero": (image * valid, {"nodata": 0}),
        "nan": (np.where(valid, image, np.nan), {"nodata": np.nan}),
        "mask": (image, {"mask": valid}),
        "alpha": (np.concatenate([image, valid[None] * np.uint8(255)]), {}),
        "scores": (image, {}),
        "keyword": (image * valid, {}),
    }[way]
    missing = {"nodata": -9999} if way == "scores" else {}
    scores = write("scores.tif", np.where(valid, logits, missing.get("nodata", np.nan)), **missing)
    given = {"nodata": 0} if way == "keyword" else {}
    crfine.geo.refine(
        write("image.tif", bands, **profile), scores, out, decide=decide, **SETTINGS, **given
    )
    labels, profile = read(out)
    np.testing.assert_array_equal(labels.mask, ~valid)
    np.testing.assert_array_equal(labels[valid], expected[valid])
    assert profile["nodata"] == 255  # not the image's 0, which is a label


def test_infrared_that_gdal_calls_alpha_is_a_band(write, out):
    image, logits, _ = scene()
    image = np.concatenate([np.zeros_like(image), image[:1] - image[0].min()])
    crfine.geo.refine(write("image.tif", image), write("scores.tif", logits), out, **SETTINGS)
    expected = crfine.refine(image, logits=logits, alpha="none", **SETTINGS).labels
    np.testing.assert_array_equal(read(out)[0].filled(9), expected)


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4"])
def test_hard_labels_keep_ids_and_nodata(write, out, dtype):
    image, _, truth = scene(300, 400)
    ids = np.array([10, 20, 30], dtype)[truth]
    ids[:5], ids[101, 101] = 0, 40
    summary = crfine.geo.refine(write("image.tif", image), write("ids.tif", ids, nodata=0), out)
    labels, profile = read(out)
    assert (summary.ids, summary.vanished, profile["nodata"]) == ((10, 20, 30, 40), (40,), 0)
    assert (labels.filled(0) == ids).mean() > 0.999


def test_palette_and_scaled_probabilities(write, out):
    image, logits, truth = scene()
    image_path, ids = write("image.tif", image), write("ids.tif", truth.astype("u1"))
    with rasterio.open(ids, "r+") as file:
        file.write_colormap(1, {1: (9, 8, 7, 255)})
    crfine.geo.refine(image_path, ids, out)
    with rasterio.open(out) as file:
        assert file.colormap(1)[1] == (9, 8, 7, 255)
    stored = (1e4 / (1 + np.exp(-logits[1] + 1))).astype("u2")
    with rasterio.open(write("p.tif", stored), "r+") as file:
        file.scales = [1e-4]
    crfine.geo.refine(image_path, file.name, out, **SETTINGS)
    expected = crfine.refine(image, probs=stored / 1e4, **SETTINGS).labels
    np.testing.assert_array_equal(read(out)[0], expected)


def test_a_probability_of_zero_is_not_missing(write, out):
    image, _, truth = scene()
    scores = write("p.tif", (truth == 1) * np.float32(0.9), nodata=0)
    crfine.geo.refine(write("image.tif", image), scores, out)
    np.testing.assert_array_equal(read(out)[0].filled(9), truth == 1)


def test_scores_in_a_npy_file(write, out, tmp_path):
    image, logits, _ = scene()
    coarse, path = logits[:, ::2, ::2].astype("f2"), tmp_path / "scores.npy"
    np.save(path, coarse.transpose(1, 2, 0))
    crfine.geo.refine(write("image.tif", image), path, out)
    np.testing.assert_array_equal(read(out)[0], crfine.refine(image, logits=coarse).labels)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(ValueError, match=r"scores\.npy is not a whole array"):
        crfine.geo.refine(tmp_path / "image.tif", path, out)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
@pytest.mark.parametrize("missing_bytes", [1, 100, 1000, 5000])
def test_a_full_disk_keeps_the_earlier_output(write, out, missing_bytes):
    import resource

    image, logits, _ = scene(300, 300)
    paths = write("image.tif", image), write("scores.tif", logits)
    crfine.geo.refine(*paths, out, spatial_weight=0, bilateral_weight=0)
    earlier, limits = out.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(earlier) - missing_bytes, limits[1]))
    try:
        with pytest.raises(OSError, match="is the disk full"):
            crfine.geo.refine(*paths, out, spatial_weight=0, bilateral_weight=0)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert out.read_bytes() == earlier and list(out.parent.iterdir()) == [out]


def test_refusals_leave_no_file(write, out):
    image, logits, truth = scene()
    image_path = write("image.tif", image)
    for scores, message in [
        (write("crs.tif", logits, crs="EPSG:32619"), "EPSG:32619"),
        (write("moved.tif", logits, transform=transform(east=500_010)), "covers"),
        (write("part.tif", logits[:, :30, :40]), "covers"),
        (write("nan.tif", np.where(truth == 2, np.nan, logits)), "NaN"),
        (write("binary.tif", (truth == 1).astype("u1"), nodata=0), "if 0 is a class"),
    ]:
        with pytest.raises(ValueError, match=message):
            crfine.geo.refine(image_path, scores, out)
        assert not list(out.parent.glob("*"))
    with pytest.raises(ValueError, match="also an input"):
        crfine.geo.refine(image_path, write("scores.tif", logits), image_path)


def test_command(write, out):
    image, logits, _ = scene()
    paths = write("image.tif", image), write("scores.tif", logits)

    def run(*arguments):
        command = [sys.executable, "-m", "crfine._geo_command", *arguments, "-o", out]
        return subprocess.run(command, capture_output=True, text=True)

    assert run(*paths, "--preset=default", "--bilateral-sigma=8", "--threads=1").returncode == 0
    expected = crfine.refine(image, logits=logits, **SETTINGS).labels
    np.testing.assert_array_equal(read(out)[0], expected)
    assert run(*paths, "--spatial-sigma=0").returncode == 2
    failed = run(paths[0], "absent.tif")
    assert (failed.returncode, "absent.tif" in failed.stderr, "Traceback" in failed.stderr) == (
        1,
        True,
        False,
    )
