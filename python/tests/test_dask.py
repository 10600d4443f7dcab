import weakref
from typing import ClassVar

import numpy as np
import psutil
import pytest
from conftest import make_scene
from PIL import Image

import crfine

da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")

SETTINGS = {"preset": "deeplab", "bilateral_sigma": 8}


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.Client(**options, set_as_default=False) as client:
        yield client


def chunked(array, chunks=50):
    return da.from_array(array, chunks=chunks)


@pytest.mark.parametrize(
    "form",
    [
        lambda image, z: (image, {"logits": z}),
        lambda image, z: (image, {"logits": z[None, :, ::4, ::4]}),
        lambda image, z: (image.transpose(2, 0, 1), {"probs": np.exp(z).transpose(1, 2, 0)}),
        lambda image, z: (image[..., 0], {"probs": 1 / (1 + np.exp(1 - z[1]))}),
        lambda image, z: (image * np.linspace(4, 12, 200)[:, None], {"energies": -z}),
        lambda image, z: (image, {"labels": z.argmax(0) * 200}),
        lambda image, z: (image, {"logits": z, "valid": z[0] < 2}),
    ],
)
@pytest.mark.parametrize("decide", ["argmax", "dice"])
def test_tiles_agree_with_the_whole(form, decide):
    image, arrays = form(*make_scene(150, 200)[:2])
    expected = crfine.refine(image, **arrays, **SETTINGS, decide=decide).labels
    lazy = {name: chunked(array) for name, array in arrays.items()}
    labels = crfine.dask.refine(chunked(image), **lazy, tile=(64, 90), **SETTINGS, decide=decide)
    assert (labels.chunksize, labels.dtype) == ((50, 50), expected.dtype)
    assert (labels.compute() == expected).mean() >= 0.995


def test_the_decisions_totals_are_lazy(scene):
    image, logits, _ = scene
    reads = []
    counted = chunked(logits, 16).map_blocks(lambda block: reads.append(1) or block, meta=logits)
    labels = crfine.dask.refine(image, logits=counted, tile=32, decide="iou", **SETTINGS)
    assert not reads
    labels.compute()
    assert len(reads) == counted.npartitions


def test_what_fits_one_task_is_exact_and_lazy(scene):
    image, logits, _ = scene
    reads = []
    counted = chunked(image, 16).map_blocks(lambda block: reads.append(1) or block, meta=image)
    labels = crfine.dask.refine(counted, logits=chunked(logits, 16))
    assert not reads
    np.testing.assert_array_equal(labels, crfine.refine(image, logits=logits).labels)


def test_the_default_preset_weighs_labels_over_the_whole_image():
    image, logits, _ = make_scene(150, 200, labels=4)
    logits[1, :, 90:] -= 3
    logits[3] = np.minimum(logits[3], logits[:3].max(0) + 0.1)
    logits[3, 40:] = -5
    settings = {"bilateral_sigma": 8, "bilateral_weight": 1, "spatial_weight": 0.5, "prune": 0.9}
    settings["evidence_sigma"] = 8
    labels = crfine.dask.refine(chunked(image), logits=chunked(logits), tile=64, **settings)
    expected = crfine.refine(image, logits=logits, **settings).labels
    unweighted = crfine.refine(image, logits=logits, **{**settings, "prune": 0}).labels
    assert (labels.compute() == expected).mean() > 0.999 > (unweighted == expected).mean()


def test_the_default_preset_spares_thin_lines_in_scores_too_large_to_measure_whole():
    logits = np.zeros((40, 400, 400), np.float32)
    logits[0] = 6
    logits[1, ::20] = 7
    image, settings = np.zeros((400, 400), np.uint8), {"bilateral_sigma": 8}
    labels = crfine.dask.refine(image, logits=chunked(logits, 200), tile=200, **settings)
    np.testing.assert_array_equal(labels, logits.argmax(0))
    assert not crfine.refine(image, logits=logits, detail_width=0, **settings).labels.any()


class Chunk(np.ndarray):
    alive: ClassVar = weakref.WeakValueDictionary()
    most = 0

    @classmethod
    def make(cls, block):
        chunk = cls.alive[object()] = cls(block.shape, block.dtype)
        chunk[...] = block
        cls.most = max(cls.most, len(cls.alive))
        return np.asarray(memoryview(chunk))


def test_chunks_do_not_pile_up_while_the_totals_are_taken(monkeypatch):
    monkeypatch.setattr(crfine.dask, "_MOST_WAITING_BYTES", 100_000)
    image, logits, _ = make_scene(32, 32 * 40)
    scores = chunked(logits, 32).map_blocks(Chunk.make, meta=logits)
    labels = crfine.dask.refine(
        chunked(image, 32), logits=scores, tile=32, decide="iou", **SETTINGS
    )
    labels.compute(scheduler="synchronous")
    assert 0 < Chunk.most < 20


def test_volume():
    image, logits, _ = make_scene(40, 50)
    image, logits = np.stack([image[..., 0]] * 12), np.stack([logits] * 12, 1)
    settings = {**SETTINGS, "spacing": (4, 1, 1)}
    labels = crfine.dask.refine(
        chunked(image, 9), logits=chunked(logits, 9), tile=(6, 20, 30), **settings
    )
    assert (
        labels.compute() == crfine.refine(image, logits=logits, **settings).labels
    ).mean() >= 0.995


def test_zarr_and_xarray(scene, tmp_path):
    zarr, xarray = pytest.importorskip("zarr"), pytest.importorskip("xarray")
    image, logits, _ = scene
    chunked(logits, 20).to_zarr(tmp_path / "logits")
    coords = {"y": -np.arange(48), "band": list("rgb")}
    photo = xarray.DataArray(chunked(image, 20), coords, ("y", "x", "band"))
    labels = crfine.dask.refine(photo, logits=zarr.open(tmp_path / "logits"))
    assert labels.dims == ("y", "x") and labels.y.equals(photo.y)
    labels.data.to_zarr(tmp_path / "labels")
    np.testing.assert_array_equal(
        zarr.open(tmp_path / "labels"), crfine.refine(image, logits=logits).labels
    )


def test_mistakes_are_found_before_any_work(scene):
    image, logits, _ = scene
    with pytest.raises(ValueError, match="swapped"):
        crfine.dask.refine(image, logits=logits.swapaxes(1, 2))
    with pytest.raises(ValueError, match="tile is 0"):
        crfine.dask.refine(image, logits=logits, tile=0)
    with pytest.raises(ValueError, match="also an input"):
        crfine.dask.refine_files(["a.png"], ["a.npy"], ["a.png"])


def die_once(block, marker, block_id=None):
    if block_id[:2] == (3, 3) and not marker.exists():
        marker.touch()
        psutil.Process().kill()
    return block


@pytest.mark.parametrize("killed", [False, True])
def test_cluster_equals_local(client, killed, tmp_path):
    image, logits, _ = make_scene(300, 400)
    arguments = {"logits": chunked(logits), "tile": 64, "decide": "iou", "bilateral_sigma": 8}
    expected = crfine.dask.refine(chunked(image), **arguments).compute(scheduler="synchronous")
    if not killed:
        arguments["logits"] = client.persist(arguments["logits"] * 1)
    labels, marker = crfine.dask.refine(chunked(image), **arguments), tmp_path / "died"
    if killed:  # once some tiles are done, which are lost with the worker
        labels = labels.map_blocks(die_once, marker, meta=expected)
    np.testing.assert_array_equal(client.compute(labels).result(), expected)
    assert marker.exists() == killed


def test_files(client, tmp_path):
    scenes = [make_scene(seed=seed) for seed in range(4)]
    paths = [[tmp_path / f"-{i} {end}" for i in range(4)] for end in ("é.png", "z.npy", "out.png")]
    for (image, logits, _), image_path, scores_path, _ in zip(scenes, *paths, strict=True):
        Image.fromarray(image).save(image_path)
        np.save(scores_path, logits)
    paths[1][0].write_bytes(b"broken")
    outcomes = client.compute(crfine.dask.refine_files(*paths, **SETTINGS)).result()
    assert "-0 z.npy" in outcomes[0].error
    for (image, logits, _), outcome in zip(scenes[1:], outcomes[1:], strict=True):
        assert outcome.error is None
        expected = crfine.refine(image, logits=logits, **SETTINGS).labels
        np.testing.assert_array_equal(Image.open(outcome.output), expected)
