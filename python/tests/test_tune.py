import numpy as np
import pytest
from conftest import make_scene

import crfine


def accuracy(images, logits, truth, **options):
    results = (crfine.refine(i, logits=z, **options) for i, z in zip(images, logits, strict=True))
    return np.mean([result.labels == t for result, t in zip(results, truth, strict=True)])


def noisy_scenes(count):
    images, logits, truth = zip(*(make_scene(20, 24, seed=i) for i in range(count)), strict=True)
    rng = np.random.default_rng(0)
    return images, [4 * (z + rng.normal(0, 1, z.shape)) for z in logits], truth


def test_tuned_settings_work_as_keywords_and_as_a_file(tmp_path):
    images, logits, truth = noisy_scenes(4)
    path = tmp_path / "tuned.toml"
    tuned = crfine.tune(images, logits=iter(logits), truth=truth, output=path, solver="l2fw")
    assert tuned.uses_crf and tuned.cross_validated > tuned.start > tuned.baseline
    assert tuned.settings["solver"] == "l2fw"
    assert path.read_text(encoding="utf-8") == tuned.toml
    by_file = accuracy(images, logits, truth, config=path)
    assert by_file == accuracy(images, logits, truth, **tuned.settings)
    assert by_file > accuracy(images, logits, truth)


def test_perfect_scores_need_no_crf():
    images, logits, _ = noisy_scenes(3)
    truth = [z.argmax(0) for z in logits]
    tuned = crfine.tune(images, logits, truth, metric="image-miou")
    assert not tuned.uses_crf and tuned.baseline == tuned.cross_validated == 100
    assert accuracy(images, logits, truth, **tuned.settings) == 1


def test_wrong_calls_are_refused():
    images, logits, truth = noisy_scenes(3)
    for message, options in {
        "unknown score": {"metric": "f1"},
        "cannot be trained": {"fit": "weights", "solver": "fw"},
        "folds is 1": {"folds": 1},
    }.items():
        with pytest.raises(ValueError, match=message):
            crfine.tune(images, logits, truth, **options)
    with pytest.raises(ValueError, match="numbers of arrays"):
        crfine.tune(images, logits[:2], truth)
