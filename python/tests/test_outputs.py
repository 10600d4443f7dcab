"""Other programs read what crfine writes."""

import json
import subprocess

import numpy as np
import pytest
from conftest import make_scene
from PIL import Image

import crfine
from crfine._binary import binary


def refine(folder, image, scores, flags):
    np.save(folder / "image.npy", image)
    np.save(folder / "scores.npy", scores)
    command = [binary(), "refine", "image.npy", "scores.npy", *flags.split()]
    subprocess.run(command, cwd=folder, check=True)


@pytest.mark.parametrize("seed", range(12))
def test_pycocotools_reads_the_run_lengths(tmp_path, seed):
    coco = pytest.importorskip("pycocotools.mask")
    rng = np.random.default_rng(seed)
    ids = [[0, 1], [0, 2, 9], [4, 300, 0], [5]][seed % 4]
    cells = rng.choice(ids, rng.integers(2, 9, 2))
    mask = np.kron(cells, np.ones(rng.integers(9, 70, 2), int))
    specks = rng.random(mask.shape) < [0, 0.001, 0.3][seed % 3]
    mask[specks] = rng.choice(ids, specks.sum())
    refine(tmp_path, mask.astype("u1"), mask, "-o mask.json --kind labels --iterations 0")
    entries = json.loads((tmp_path / "mask.json").read_text())
    assert [entry["category_id"] for entry in entries] == sorted(set(mask.flat) - {0})
    for entry in entries:
        region, runs = mask == entry["category_id"], entry["segmentation"]
        np.testing.assert_array_equal(coco.decode(runs), region)
        assert runs["counts"] == coco.encode(np.asfortranarray(region))["counts"].decode()
        assert (entry["area"], entry["bbox"]) == (region.sum(), coco.toBbox(runs).tolist())


def test_a_mask_of_two_labels_is_ids_and_looks_black_and_white(tmp_path):
    image, logits, _ = make_scene(labels=2)
    refine(tmp_path, image, logits, "-o mask.png")
    labels = crfine.refine(image, logits=logits).labels
    with Image.open(tmp_path / "mask.png") as mask:
        np.testing.assert_array_equal(mask, labels)
        np.testing.assert_array_equal(mask.convert("L"), 255 * labels)


def test_a_cutout_is_the_commands_and_keeps_all_but_label_0(tmp_path):
    image, logits, _ = make_scene(150, 200)
    rgba = crfine.cutout(image, logits=logits)
    refine(tmp_path, image, logits, "-o mask.png --cutout cutout.png")
    np.testing.assert_array_equal(Image.open(tmp_path / "cutout.png"), rgba)
    kept = np.pad(crfine.refine(image, logits=logits).labels > 0, 2, "edge")
    around = np.lib.stride_tricks.sliding_window_view(kept, (5, 5))
    inside, outside = around.all((2, 3)), ~around.any((2, 3))
    np.testing.assert_array_equal(rgba[inside, :3], image[inside])
    assert (rgba[inside, 3] == 255).all() and outside.any() and not rgba[outside].any()


def test_cutouts_of_other_inputs(scene):
    image, logits, truth = scene
    valid = np.arange(64) < np.full((48, 1), 40)
    assert not crfine.cutout(image, logits=logits, valid=valid)[:, 43:].any()
    grey = crfine.cutout(image[..., 0], labels=255 * (truth > 0))
    assert (grey[..., :3] == grey[..., :1]).all()
    assert np.mean((grey[..., 3] > 127) == (truth > 0)) > 0.98
    with pytest.raises(ValueError, match="volume"):
        crfine.cutout(np.zeros((20, 30, 40)), logits=np.zeros((2, 20, 30, 40)))
