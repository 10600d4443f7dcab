import json
import os
import signal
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
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs modes, links or signals")

PAUSED_RUN = """
import sys, crfine.geo
from crfine import _geo_command
_geo_command._show_progress = lambda *_: (print(flush=True), sys.stdin.readline())
_geo_command.main()
"""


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


@pytest.mark.parametrize("which", ["image", "scores"])
def test_nodata_that_is_the_least_float_rounded(write, out, which):
    arrays = dict(zip(["image", "scores"], scene(), strict=False))
    arrays[which] = arrays[which].astype("f4")
    arrays[which][:, :5] = np.finfo("f4").min
    nodata = {which: -3.40282e38}
    crfine.geo.refine(*(write(f"{n}.tif", a, nodata=nodata.get(n)) for n, a in arrays.items()), out)
    np.testing.assert_array_equal(read(out)[0].mask, np.indices((60, 80))[0] < 5)


def test_a_pixel_that_lacks_one_labels_score(write, out):
    image, logits, _ = scene()
    probs = np.exp(logits) / np.exp(logits).sum(0)
    valid = np.indices((60, 80))[0] >= 5
    expected = crfine.refine(image, probs=probs, valid=valid).labels
    probs[0, :5] = -9999
    crfine.geo.refine(write("image.tif", image), write("p.tif", probs, nodata=-9999), out)
    np.testing.assert_array_equal(read(out)[0].filled(9), np.where(valid, expected, 9))


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize("second", [("u1", "Byte"), ("u2", "UInt16")])
def test_bands_with_their_own_nodata_and_type(write, out, tmp_path, second):
    image, logits, _ = scene()
    text = ""
    for i, (nodata, (dtype, name)) in enumerate([(0, ("u1", "Byte")), (255, second)]):
        image[i, :5] = nodata
        source = f"<SourceFilename>{write(f'{i}.tif', image[i].astype(dtype))}</SourceFilename>"
        text += f'<VRTRasterBand dataType="{name}" band="{i + 1}"><NoDataValue>{nodata}'
        text += f"</NoDataValue><SimpleSource>{source}</SimpleSource></VRTRasterBand>"
    mosaic = tmp_path / "image.vrt"
    mosaic.write_text(f'<VRTDataset rasterXSize="80" rasterYSize="60">{text}</VRTDataset>')
    crfine.geo.refine(mosaic, write("scores.tif", logits), out)
    np.testing.assert_array_equal(read(out)[0].mask, np.indices((60, 80))[0] < 5)


def test_the_images_scale(write, out):
    image, logits, _ = scene()
    paths = write("image.tif", image.astype("u2") * 10), write("scores.tif", logits)
    with rasterio.open(paths[0], "r+") as file:
        file.scales, file.offsets = [1e-4] * 3, [-0.1] * 3
    crfine.geo.refine(*paths, out, probs_path=out.with_stem("p"), intensity_range=(-0.1, 0.155))
    expected = crfine.refine(image, logits=logits).probs
    np.testing.assert_allclose(read(out.with_stem("p"))[0], expected, atol=1e-3)


def control_points(east=0):
    corners = [(0, 0), (0, 80), (60, 0)]
    points = [rasterio.control.GroundControlPoint(y, x, east + x, -y) for y, x in corners]
    return {"gcps": points, "transform": None}


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize(("crs", "pixel_is"), [(CRS, "Point"), (rasterio.crs.CRS(), "Area")])
def test_control_points_stay_where_they_are(write, out, crs, pixel_is):
    image, logits, _ = scene()
    image_path = write("image.tif", image, crs=crs, **control_points())
    with rasterio.open(image_path, "r+") as file:
        file.update_tags(AREA_OR_POINT=pixel_is)
    crfine.geo.refine(image_path, write("scores.tif", logits, crs=None, transform=None), out)
    with rasterio.open(image_path) as given, rasterio.open(out) as made:
        assert [p.asdict() for p in made.gcps[0]] == [p.asdict() for p in given.gcps[0]]
        assert (len(made.gcps[0]), made.gcps[1]) == (3, given.gcps[1])


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_control_points_say_where_scores_are(write, out):
    image, logits, _ = scene()
    image_path = write("image.tif", image, **control_points())
    crfine.geo.refine(image_path, write("here.tif", logits, **control_points()), out)
    with pytest.raises(ValueError, match="covers"):
        crfine.geo.refine(image_path, write("there.tif", logits, **control_points(1000)), out)


def test_one_crs_spelled_in_two_ways(write, out):
    from rasterio.shutil import copy

    image, logits, truth = scene()
    crfine.geo.refine(write("image.tif", image, crs=f"{CRS}+5773"), write("z.tif", logits), out)
    assert read(out)[1]["crs"] == rasterio.CRS.from_user_input(f"{CRS}+5773")
    place = {"crs": "EPSG:4326", "transform": rasterio.Affine(1e-4, 0, 10, 0, -1e-4, 50)}
    ids = write("ids.tif", truth.astype("i4"), **place)
    copy(ids, ids.with_suffix(".asc"), driver="AAIGrid")
    crfine.geo.refine(write("image.tif", image, **place), ids.with_suffix(".asc"), out)
    assert read(out)[1]["crs"] == "EPSG:4326"


@pytest.mark.parametrize("which", ["image", "scores"])
def test_a_band_that_is_tagged_alpha(write, out, which):
    image, logits, _ = scene()
    arrays = {"image": np.concatenate([image, image[:2]]), "scores": logits}
    valid = np.indices((60, 80))[0] >= 5
    expected = crfine.refine(arrays["image"], logits=logits, valid=valid).labels
    arrays[which] = np.concatenate([arrays[which], valid[None] * np.uint8(255)])
    paths = {name: write(f"{name}.tif", array) for name, array in arrays.items()}
    with rasterio.open(paths[which], "r+") as file:
        file.colorinterp = [*file.colorinterp[:-1], rasterio.enums.ColorInterp.alpha]
    crfine.geo.refine(*paths.values(), out)
    np.testing.assert_array_equal(read(out)[0].filled(9), np.where(valid, expected, 9))


@pytest.fixture
def paths(write):
    image, logits, _ = scene()
    return write("image.tif", image), write("scores.tif", logits)


def paused_run(paths, out):
    """Start the command, and wait until it has written its tiles but not put them in place."""
    command = [sys.executable, "-c", PAUSED_RUN, *paths, "-o", out]
    run = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert run.stdout.readline()
    return run


def test_overviews_and_statistics_go_with_the_file_they_describe(paths, out):
    crfine.geo.refine(*paths, out)
    beside = {"TIFF_USE_OVR": True, "GDAL_TIFF_INTERNAL_MASK": False}
    with rasterio.Env(**beside), rasterio.open(out, "r+") as file:
        file.build_overviews([2])
        file.write_mask(np.zeros(file.shape, bool))
    out.with_name("out.tif.aux.xml").write_text("<PAMDataset/>")
    out.with_name("out.tif.notes").write_text("mine")
    assert len(os.listdir(out.parent)) >= 5
    crfine.geo.refine(*paths, out)
    assert sorted(os.listdir(out.parent)) == ["out.tif", "out.tif.notes"]


@pytest.mark.parametrize("name", ["x.png", "x.shp"])
def test_other_formats_are_refused(paths, out, name):
    with pytest.raises(ValueError, match=rf"{name}.*\.tif"):
        crfine.geo.refine(*paths, out.with_name(name))
    with pytest.raises(ValueError, match=name):
        crfine.geo.refine(*paths, out, probs_path=out.with_name(name))
    assert not out.parent.exists()


@posix
def test_a_replaced_file_keeps_its_mode_and_its_links(paths, out):
    crfine.geo.refine(*paths, out)
    out.write_bytes(b"old")
    out.chmod(0o600)
    (link := out.with_name("link.tif")).symlink_to(out)
    crfine.geo.refine(*paths, link)
    assert (link.is_symlink(), out.stat().st_mode & 0o777) == (True, 0o600)
    assert read(out)[0].shape == (60, 80)


def test_a_long_name(paths, out):
    crfine.geo.refine(*paths, out.with_stem("x" * 248))
    assert len(os.listdir(out.parent)) == 1


def test_no_file_behind_an_input_is_an_output(paths, out):
    from rasterio.shutil import copy

    copy(paths[0], mosaic := paths[0].with_suffix(".vrt"), driver="VRT")
    before = paths[0].read_bytes()
    with pytest.raises(ValueError, match="also an input"):
        crfine.geo.refine(mosaic, paths[1], paths[0])
    assert paths[0].read_bytes() == before
    with pytest.raises(ValueError, match="another output"):
        crfine.geo.refine(*paths, out, probs_path=os.path.relpath(out))


@pytest.mark.parametrize("which", [0, 1])
def test_an_input_that_is_rewritten_meanwhile(paths, out, which):
    def rewrite(*_):
        with open(paths[which], "r+b") as file:
            file.seek(2000)
            file.write(bytes(100))

    with pytest.raises(OSError, match=f"{paths[which].name} changed"):
        crfine.geo.refine(*paths, out, progress=rewrite)
    assert not os.listdir(out.parent)


@pytest.mark.parametrize("which", [0, 1])
def test_a_truncated_input_is_named(paths, out, which):
    os.truncate(paths[which], 5000)
    with pytest.raises(OSError, match=f"{paths[which].name} cannot be read; is it truncated"):
        crfine.geo.refine(*paths, out)


def test_a_run_clears_away_killed_runs_and_spares_live_ones(paths, out):
    with paused_run(paths, out.with_stem("live")) as live:
        with paused_run(paths, out) as killed:
            killed.kill()
        crfine.geo.refine(*paths, out)
    assert live.returncode == 0
    assert sorted(os.listdir(out.parent)) == ["live.tif", "out.tif"]


@posix
def test_a_terminated_run_leaves_nothing(paths, out):
    with paused_run(paths, out) as run:
        run.terminate()
        assert run.wait() == 128 + signal.SIGTERM
    assert not os.listdir(out.parent)


def burn(path, shape, crs, placed, only=None):
    """Return the labels that a GeoJSON file's polygons cover, and -1 elsewhere."""
    features = json.loads(path.read_text())["features"]
    polygons = [feature["geometry"] for feature in features]
    polygons = rasterio.warp.transform_geom("EPSG:4326", crs, polygons) if crs else polygons
    labels = [feature["properties"]["label"] for feature in features]
    shapes = [pair for pair in zip(polygons, labels, strict=True) if only in (None, pair[1])]
    return rasterio.features.rasterize(shapes, shape, -1, transform=placed, dtype="int32")


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize(
    ("crs", "placed", "by_control_points"),
    [
        (CRS, transform(), False),
        (CRS, transform(), True),
        (CRS, rasterio.Affine(0.008, 0.006, 500_000, 0.006, -0.008, 4_000_000), False),
        ("EPSG:4326", rasterio.Affine(1e-4, 0, 8, 0, 1e-4, 47), False),
        ("EPSG:32660", transform(east=768_000), False),  # across the antimeridian
        (None, rasterio.Affine.identity(), False),
    ],
)
def test_polygons_give_the_mask_back(write, tmp_path, crs, placed, by_control_points):
    image, logits, _ = scene(16, 300)
    valid = np.hypot(*np.mgrid[-8:8, -150:150]) > 4
    place = {"crs": crs, "transform": placed}
    if by_control_points:
        corners = [
            (y, x, *rasterio.transform.xy(placed, y, x, offset="ul"))
            for y in (0, 16)
            for x in (0, 300)
        ]
        gcps = [rasterio.control.GroundControlPoint(*corner) for corner in corners]
        place |= {"gcps": gcps, "transform": None}
    inputs = write("image.tif", image, valid, **place), write("scores.tif", 2 * logits, **place)
    for name in ("out.tif", "out.geojson"):
        crfine.geo.refine(*inputs, tmp_path / name, iterations=0)  # specks and holes stay
    expected = read(tmp_path / "out.tif")[0].astype(int).filled(-1)
    np.testing.assert_array_equal(burn(tmp_path / "out.geojson", (16, 300), crs, placed), expected)


def test_polygons_of_overlapping_channels_follow_the_standard(write, tmp_path):
    masks = np.zeros((2, 30, 600), bool)
    masks[0, 2:28], masks[0, 9:12, 9:12], masks[1, 20:, 40:90] = True, False, True
    inputs = write("image.tif", masks.astype("u1")), write("scores.tif", np.float32(8 * masks - 4))
    out = tmp_path / "out.geojson"
    crfine.geo.refine(*inputs, out, multilabel=True, ids=[4, 9], iterations=0)
    for label, mask in zip([4, 9], masks, strict=True):
        np.testing.assert_array_equal(burn(out, mask.shape, CRS, transform(), label) > 0, mask)
    rings = json.loads(out.read_text())["features"][0]["geometry"]["coordinates"]
    outline, hole = (np.array(ring) @ [1, 1j] for ring in rings)
    assert abs(outline - (-75 + 36.1j)).max() < 0.1 and abs(np.diff(outline)).max() < 0.03
    turns = [np.vdot(ring[:-1] - ring[0], ring[1:] - ring[0]).imag for ring in (outline, hole)]
    assert turns[0] > 0 > turns[1]
