"""Each recipe runs as it is printed, on arrays of its tool's form."""

import re
import subprocess
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pytest
from conftest import ROOT
from numpy.typing import NDArray
from PIL import Image

import crfine
from crfine._binary import binary

PAGE = (ROOT / "docs/recipes.md").read_text(encoding="utf-8")
RECIPES = dict(re.findall(r"<!-- needs (.*) -->\n```python\n((?s:.*?))```", PAGE))

ROWS, COLUMNS = np.mgrid[:130, :200]
OBJECTS = np.stack([np.hypot(ROWS - y, COLUMNS - x) < 30 for y, x in ((40, 45), (90, 150))])
TRUTH = 12 * OBJECTS[0] + 15 * OBJECTS[1]
PHOTO = np.stack([40 + 170 * OBJECTS[0], 90 + ROWS // 8, 50 + 160 * OBJECTS[1]], -1).astype("u1")


class Tensor(np.ndarray[Any, Any]):
    """What the recipes use of a torch tensor."""

    def softmax(self, axis: int) -> Any:
        return np.exp(self) / np.exp(self).sum(axis, keepdims=True)

    def sigmoid(self) -> Any:
        return 1 / (1 + np.exp(-self))

    def flatten(self, start: Any = 0) -> Any:
        return self.reshape(*self.shape[:start], -1)


def resized(masks: NDArray[Any], height: int, width: int) -> NDArray[Any]:
    """Return each mask's coverage of another grid, a little off as a network's is."""
    planes = (Image.fromarray(np.roll(mask, 1, 1).astype("f4")) for mask in masks)
    return np.stack([plane.resize((width, height), Image.Resampling.BILINEAR) for plane in planes])


def follow(recipe: str, **names: Any) -> dict[str, Any]:
    names |= {"crfine": crfine, "image": Image.fromarray(PHOTO), "processor": lambda **_: {}}
    exec(RECIPES[recipe], names)
    return names


def assert_near(labels: NDArray[Any], truth: NDArray[Any]) -> None:
    assert labels.shape == truth.shape
    assert (labels != truth).sum() < 0.07 * (truth != 0).sum()


def test_segformer() -> None:
    logits = 8 * resized(np.arange(150)[:, None, None] == TRUTH, 128, 128)[None]
    assert_near(follow("SegFormer", model=lambda: SimpleNamespace(logits=logits))["labels"], TRUTH)


def test_mask2former() -> None:
    classes = np.zeros((1, 100, 20), "f4")
    classes[0, range(100), [0, 12, 15, 15] + [19] * 96] = 9
    masks = np.full((1, 100, 96, 96), -9, "f4")
    masks[0, :4] = 16 * resized(np.array([0, 12, 15, 15])[:, None, None] == TRUTH, 96, 96) - 8
    outputs = SimpleNamespace(
        class_queries_logits=classes.view(Tensor), masks_queries_logits=masks.view(Tensor)
    )
    assert_near(follow("Mask2Former", model=lambda: outputs)["labels"], TRUTH)


def test_sam() -> None:
    wanted = np.stack([*OBJECTS, TRUTH > 0])
    logits = np.random.default_rng(0).normal(-10, 1, (3, 256, 256)).astype("f4")
    logits[:, :166] = 16 * resized(wanted, 166, 256) - 8
    predictor = SimpleNamespace(predict=lambda **_: (wanted, np.array([0.5, 0.9, 0.7]), logits))
    done = follow("SAM", predictor=predictor, points=None, point_labels=None)
    assert_near(done["labels"], OBJECTS[1])
    assert_near(done["all_three"], wanted)


@pytest.mark.parametrize(("padding", "dtype"), [(112, "u1"), (16, "f4")])
@pytest.mark.parametrize("classes", [[11], [11, 14], [11, 11]])
def test_ultralytics(padding: int, dtype: str, classes: list[int]) -> None:
    objects = OBJECTS[: len(classes)]
    masks = np.pad(resized(objects, 416, 640) > 0.5, ((0, 0), (padding, padding), (0, 0)))
    found = SimpleNamespace(
        masks=SimpleNamespace(data=masks.astype(dtype)),
        boxes=SimpleNamespace(cls=np.array(classes, "f4")),
    )
    done = follow("Ultralytics", model=lambda _: [found])
    assert_near(done["objects"], np.tensordot(1 + np.arange(len(classes)), objects, 1))
    assert_near(done["labels"], np.tensordot(np.add(classes, 1), objects, 1))


def test_rembg() -> None:
    small = Image.fromarray(np.uint8(255 * resized(OBJECTS, 320, 320)[0]))
    mask = small.resize((200, 130), Image.Resampling.LANCZOS)
    done = follow("rembg", rembg=SimpleNamespace(remove=lambda *_, **__: mask))
    assert_near(done["labels"], OBJECTS[0])
    assert_near(done["rgba"][..., 3] > 127, OBJECTS[0])


def test_activation_maps() -> None:
    maps = resized(OBJECTS, 17, 25) ** 2
    assert_near(follow("activation maps", maps=maps, tagged=[12, 15])["labels"], TRUTH)


@pytest.mark.parametrize("depth", [1, 6])
def test_nnunet(tmp_path: Path, depth: int) -> None:
    nib = pytest.importorskip("nibabel")
    truth = np.stack([OBJECTS[0] + 2 * OBJECTS[1]] * depth).astype("u1")
    probs = 0.05 + 0.85 * (np.arange(3)[:, None, None, None] == np.roll(truth, 1, -1))
    files = {"imagesTs/case_0000": PHOTO, "predictions/case": truth[0]}
    if depth > 1:
        files = {f"imagesTs/case_000{i}": np.stack([PHOTO[..., i]] * depth) for i in range(3)}
        files["predictions/case"] = truth
    for name, values in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        if depth > 1:
            nib.save(nib.Nifti1Image(values.T, np.eye(4)), tmp_path / f"{name}.nii.gz")
        else:
            Image.fromarray(values).save(tmp_path / f"{name}.png")
    np.savez_compressed(tmp_path / "predictions/case.npz", probabilities=probs.astype("f4"))
    (tmp_path / "predictions/case.pkl").touch()
    command = re.findall(r"```sh\ncrfine (.*)", PAGE)[0]
    subprocess.run([binary(), *command.split()], cwd=tmp_path, check=True)
    (mask,) = (tmp_path / "masks").glob("case.*")
    labels = np.asarray(nib.load(mask).dataobj).T if depth > 1 else np.array(Image.open(mask))[None]
    assert_near(labels, truth)
