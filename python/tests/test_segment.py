import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image, ImageDraw

import crfine

BLUE, GREEN, RED = (20, 40, 255), (0, 200, 0), (255, 0, 0)
LINES = {1: (10, 108, 150, 112), 2: (32, 50, 48, 52), 3: (100, 45, 120, 55)}
PAINT = {1: BLUE, 2: GREEN, 3: RED}


@pytest.fixture
def photo():
    """Two marked objects, and an unmarked twin of the first."""
    rows, columns = np.mgrid[:120, :160]
    truth = 1 * (np.hypot(rows - 50, columns - 40) < 24)
    truth[30:70, 90:135] = 2
    image = np.array([(90, 110, 90), (220, 180, 60), (60, 60, 170)])[truth]
    image[np.hypot(rows - 88, columns - 78) < 10] = (220, 180, 60)
    noise = np.random.default_rng(0).normal(0, 5, image.shape)
    return (image + noise).clip(0, 255).astype(np.uint8), truth


def draw(mode, canvas, colors, scale=1):
    layer = Image.new(mode, (160 * scale, 120 * scale), canvas)
    for k, line in LINES.items():
        ImageDraw.Draw(layer).line([v * scale for v in line], colors[k], width=4 * scale)
    return layer.resize((160, 120), Image.Resampling.BOX) if scale > 1 else layer


def label_map():
    return draw("L", 0, {k: k for k in LINES})


def command(*arguments):
    line = [sys.executable, "-m", "crfine", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, check=False)


def test_three_labels(photo):
    image, truth = photo
    result = crfine.segment(image, label_map())
    assert (result.labels != truth).sum() < 10
    assert result.colors is None
    np.testing.assert_array_equal(crfine.segment(image, label_map(), threads=1), result.labels)
    assert crfine.segment(image, label_map(), islands=True).labels[88, 78] == 1


@pytest.mark.parametrize("mode", ["L", "P"])
def test_a_map_keeps_its_labels_when_its_zero_is_transparent(photo, mode, tmp_path):
    strokes = Image.fromarray(np.array([0, 3, 1, 2], np.uint8)[np.array(label_map())])
    expected = crfine.segment(photo[0], strokes).labels
    if mode == "P":
        strokes.putpalette([0, 0, 0, *RED, *GREEN, *BLUE, *RED[::-1]])
    image, saved, mask = (tmp_path / name for name in ("a.npy", "strokes.png", "mask.png"))
    np.save(image, photo[0])
    strokes.save(saved, transparency=0)
    assert command("segment", image, saved, "-o", mask).returncode == 0
    np.testing.assert_array_equal(Image.open(mask), expected)
    np.testing.assert_array_equal(crfine.segment(photo[0], Image.open(saved)), expected)


def test_ids_need_not_be_consecutive(photo):
    image, truth = photo
    strokes = np.array([0, 301, 1, 8])[np.array(label_map())]
    assert (crfine.segment(image, strokes).labels != np.array([300, 0, 7])[truth]).sum() < 10


def test_strokes_are_hard_constraints_in_every_alternative(photo):
    strokes = np.array(label_map())
    strokes[50, 39], strokes[5, 5], strokes[5, 6] = 1, 2, 3
    result = crfine.segment(photo[0], strokes, alternatives=True, candidates=60)
    assert len(result.alternatives) > 1
    np.testing.assert_array_equal(result.alternatives[0].labels, result.labels)
    assert sum(c.weight for c in result.alternatives) == pytest.approx(1)
    for c in result.alternatives:
        assert c.expected <= result.alternatives[0].expected
        np.testing.assert_array_equal(c.labels[strokes > 0] + 1, strokes[strokes > 0])


LAYERS = {
    "clear": lambda: draw("RGBA", (0, 0, 0, 0), PAINT),
    "soft": lambda: draw("RGBA", (255, 255, 255, 0), PAINT, scale=4),
    "half opaque": lambda: draw("RGBA", (0, 0, 0, 0), {k: (*c, 100) for k, c in PAINT.items()}),
    "indexed": lambda: draw("RGBA", (0, 0, 0, 0), PAINT).quantize(4),
    "on white": lambda: draw("RGB", "white", PAINT, scale=4),
    "on black": lambda: draw("RGB", "black", PAINT),
}


@pytest.mark.parametrize("name", LAYERS)
def test_painted_strokes(photo, name, tmp_path):
    image, truth = photo
    Image.fromarray(image).save(tmp_path / "photo.png")
    LAYERS[name]().save(tmp_path / "strokes.png")
    result = crfine.segment(image, Image.open(tmp_path / "strokes.png"))
    assert (result.labels != truth).sum() < 10
    np.testing.assert_allclose(result.colors, [BLUE, GREEN, RED], atol=3)

    done = command("segment", *sorted(tmp_path.iterdir()), "-o", tmp_path / "mask.png")
    assert done.returncode == 0, done.stderr
    mask = Image.open(tmp_path / "mask.png")
    np.testing.assert_array_equal(mask, result.labels)
    assert mask.getpalette()[3:6] == list(result.colors[1])


def test_a_soft_stroke_across_another_adds_no_label(photo):
    layer = Image.new("RGBA", (640, 480))
    ImageDraw.Draw(layer).line((20, 430, 600, 450), BLUE, width=30)
    ImageDraw.Draw(layer).line((150, 200, 210, 470), RED, width=21)
    layer = layer.resize((160, 120), Image.Resampling.BILINEAR)
    assert crfine.segment(photo[0], layer).colors == (BLUE, RED)


def test_folders_alternatives_and_resuming(photo, tmp_path):
    for folder, picture in (("photos", Image.fromarray(photo[0])), ("strokes", label_map())):
        (tmp_path / folder).mkdir()
        picture.save(tmp_path / folder / "a b.png")
    line = ["segment", tmp_path / "photos", tmp_path / "strokes", "-o", tmp_path / "out"]
    line += ["--alternatives", "--overlay", tmp_path / "seen", "--json"]
    for count in (60, 1):
        assert command(*line, "--candidates", count).returncode == 0
        listed = json.loads((tmp_path / "out.candidates/a b.json").read_text())["candidates"]
        found = sorted(path.name for path in (tmp_path / "out.candidates").glob("*.png"))
        assert found == [c["file"] for c in listed]
        assert (len(found) > 1) == (count > 1)
    assert Image.open(tmp_path / "seen/a b.png").size == (160, 120)
    assert "1 up to date" in command(*line, "--candidates", 1).stderr


def test_superpixel_graphs_and_dense_candidates_from_files(scene, tmp_path):
    image, logits, truth = scene
    paths = [tmp_path / name for name in ("image.npy", "logits.npy", "truth.npy")]
    for path, array in zip(paths, scene, strict=True):
        np.save(path, array)
    done = command("superpixels", *paths, "-o", tmp_path / "graph.npz", "--superpixels", 50)
    assert done.returncode == 0, done.stderr
    graph = np.load(tmp_path / "graph.npz")
    assert (graph["unary"].argmin(1)[graph["superpixels"]] == truth).mean() > 0.98
    np.testing.assert_array_equal(graph["truth_counts"].sum(0), np.bincount(truth.ravel()))
    for name, array in crfine.superpixel_graph(image, logits=logits, superpixels=50).items():
        np.testing.assert_array_equal(array, graph[name])

    done = command("refine", *paths[:2], "-o", tmp_path / "mask.png", "--candidates", 3)
    assert done.returncode == 0, done.stderr
    listed = json.loads((tmp_path / "mask.candidates/image.json").read_text())["candidates"]
    expected = crfine.refine(image, logits=logits, candidates=3).candidates
    for entry, candidate in zip(listed, expected, strict=True):
        mask = Image.open(tmp_path / "mask.candidates" / entry["file"])
        np.testing.assert_array_equal(mask, candidate.labels)
        assert (entry["weight"], entry["expected"]) == (candidate.weight, candidate.expected)


def test_bad_strokes(photo):
    image, strokes = photo[0], np.array(label_map())
    on_photo = np.where(strokes[..., None] > 0, 255, np.indices((120, 160, 3)).sum(0) % 256)
    soft = draw("L", 0, {1: 80, 2: 160, 3: 255}, scale=8)
    for bad, message in [
        (strokes * 0, "mark 0 of the 2"),
        (strokes == 2, "mark 1 of the 2"),
        (strokes.T, "swapped"),
        (strokes[::2, ::2], "same height and width"),
        (strokes / 2, "hold 1.5 at row"),
        (strokes.astype(int) - 1, "hold -1 at row 0"),
        (on_photo, "painted on the photo"),
        (soft, "grey levels"),
    ]:
        with pytest.raises(ValueError, match=message):
            crfine.segment(image, bad)
    with pytest.raises(ValueError, match="smoothness is -1"):
        crfine.segment(image, strokes, smoothness=-1)
