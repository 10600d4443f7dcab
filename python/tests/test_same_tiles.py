"""With the same tiles, the command, crfine.geo and Dask give the same mask."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from conftest import make_scene
from PIL import Image

import crfine
from crfine._binary import binary

rasterio = pytest.importorskip("rasterio")
da = pytest.importorskip("dask.array")
pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

HEIGHT, WIDTH, TILES = 100, 6000, 3


def cut_in_three(run, least):
    """Bisect the budget, of which each interface keeps a different part for itself."""
    low, high = least, least + 256
    while high - low > 1:
        middle = (low + high) // 2
        tiles = run(f"{middle}MiB")
        if tiles == TILES:
            return
        low, high = (middle, high) if tiles > TILES else (low, middle)
    pytest.fail(f"no budget gives {TILES} tiles")


@pytest.mark.parametrize("decide", ["argmax", "iou"])
def test_the_same_mask(tmp_path, monkeypatch, decide):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(crfine.dask, "_TALLIES_AT_ONCE", 2)
    image, _, _ = make_scene(HEIGHT, WIDTH)
    # Each tile has another range, and the scores are so unsure that seams and totals show.
    image = (image.transpose(2, 0, 1) * np.linspace(4, 12, WIDTH)).astype("u2")
    logits = np.random.default_rng(0).normal(0, 1, (3, HEIGHT // 4, WIDTH // 4)).astype("f4")
    settings = {"decide": decide, "bilateral_sigma": 20, "iterations": 3, "sharpness": 0}
    for folder, array in (("images", image), ("logits", logits)):
        Path(folder).mkdir()
        np.save(f"{folder}/a.npy", array)
    with rasterio.open("image.tif", "w", "GTiff", WIDTH, HEIGHT, 3, dtype="uint16") as file:
        file.write(image)

    def command(memory):
        flags = [f"--{k.replace('_', '-')}={v}" for k, v in {**settings, "memory": memory}.items()]
        shutil.rmtree("masks", ignore_errors=True)
        subprocess.run([binary(), "refine", "images", "logits", "-o", "masks", *flags], check=True)
        return json.loads(Path("masks/.crfine/a.json").read_text())["notes"]["tiles"]

    def geo(memory):
        paths = "image.tif", "logits/a.npy", "mask.tif"
        return crfine.geo.refine(*paths, memory=memory, **settings).tiles

    cut_in_three(command, 32)
    cut_in_three(geo, 32 + 192)
    expected = np.array(Image.open("masks/a.png"))
    with rasterio.open("mask.tif") as file:
        np.testing.assert_array_equal(file.read(1), expected)
    arrays = {"image": da.from_array(image, 700), "logits": da.from_array(logits, 300)}
    same = crfine.dask.refine(**arrays, tile=(HEIGHT, WIDTH // TILES), **settings)
    np.testing.assert_array_equal(same, expected)
    other = crfine.dask.refine(**arrays, tile=(HEIGHT, WIDTH // 2), **settings)
    assert (other.compute() != expected).any()
