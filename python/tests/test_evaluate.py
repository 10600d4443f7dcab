"""crfine.evaluate."""

import dataclasses
import json
import subprocess

import numpy as np
import pytest
from conftest import make_scene
from PIL import Image

import crfine
from crfine._binary import binary


def test_one_mask_is_counted_without_its_void_pixels():
    truth = [[0, 0, 2, 2], [0, 0, 2, 255]]
    labels = [[0, 0, 0, 2], [0, 0, 2, 0]]
    for given in (labels, np.array(labels), Image.fromarray(np.uint8(labels)), [np.int8(labels)]):
        scores = crfine.evaluate(given, truth)
        assert scores.images == 1
        assert scores.class_iou == pytest.approx([80, None, 200 / 3])
        assert scores.pixel_accuracy == pytest.approx(600 / 7)


def test_lists_generators_and_folders_give_what_the_command_prints(tmp_path):
    scenes = [make_scene(30 + i, 40, seed=i) for i in range(3)]
    masks = {"labels": [s[1].argmax(0) for s in scenes], "truth": [s[2] for s in scenes]}
    for name, arrays in masks.items():
        (tmp_path / name).mkdir()
        for i, array in enumerate(arrays):
            Image.fromarray(np.uint8(array)).save(tmp_path / name / f"{i}.png")
    command = [binary(), "eval", *masks, "--json", "--boundary-width", "3"]
    printed = json.loads(subprocess.check_output(command, cwd=tmp_path))

    def evaluate(labels, truth):
        return dataclasses.asdict(crfine.evaluate(labels, truth, boundary_width=3))

    assert evaluate(tmp_path / "labels", tmp_path / "truth") == printed
    printed["miou_by_image"] = dict(enumerate(printed["miou_by_image"].values()))
    assert evaluate(*masks.values()) == printed
    assert evaluate(*map(iter, masks.values())) == printed


def test_black_and_white_truth_is_one_object_unless_white_is_ignored():
    mask = np.eye(4, dtype=bool)
    with pytest.warns(UserWarning, match="read as label 1"):
        assert crfine.evaluate(mask, np.uint8(255 * mask)).class_pixels == [12, 4]
    assert crfine.evaluate(mask, np.uint8(255 * mask), ignore=255).class_pixels[0] == 12


@pytest.mark.parametrize("truth_map", [-1, {1: 0, 2: 1}])
def test_the_truth_may_number_its_classes_otherwise(truth_map):
    scores = crfine.evaluate([[0, 1], [1, 1]], [[1, 2], [2, 0]], truth_map=truth_map)
    assert (scores.dataset_miou, scores.class_pixels) == (100, [1, 2])


def test_errors_name_the_array():
    mask = np.eye(4, dtype=int)
    with pytest.raises(ValueError, match=r"labels\[1\] and truth\[1\]"):
        crfine.evaluate([mask, mask], [mask, mask[:3]])
    with pytest.raises(ValueError, match=r"labels\[0\].*argmax"):
        crfine.evaluate(mask / 2, mask)
    with pytest.raises(ValueError, match="as many of each"):
        crfine.evaluate([mask, mask], mask)
