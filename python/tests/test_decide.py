import numpy as np
import pytest

import crfine


def softmax_map(shape, seed=0):
    exponentials = np.exp(2 * np.random.default_rng(seed).normal(size=shape))
    exponentials[0] *= 10
    return (exponentials / exponentials.sum(0)).astype(np.float32)


def best_by_sorting(p, metric):
    ranked = np.sort(p.ravel().astype(float))[::-1]
    shared, sizes = ranked.cumsum(), np.arange(1, p.size + 1) + ranked.sum()
    scores = shared / (sizes - shared) if metric == "iou" else 2 * shared / sizes
    return p >= ranked[scores.argmax()]


@pytest.mark.parametrize("metric", ["iou", "dice"])
@pytest.mark.parametrize("shape", [(300,), (30, 40), (6, 20, 30)])
def test_one_channel_is_the_optimum_by_sorting(metric, shape):
    p = np.random.default_rng(1).random(shape, np.float32) ** 5
    expected = best_by_sorting(p, metric)
    assert expected.sum() > (p > 0.5).sum()
    np.testing.assert_array_equal(crfine.decide(p[None], metric), expected)
    np.testing.assert_array_equal(crfine.decide(p, metric, label_axis="none"), expected)
    if p.ndim < 3:
        np.testing.assert_array_equal(crfine.decide(p, metric), expected)


def test_multilabel_masks_overlap_or_are_empty():
    p = np.random.default_rng(2).random((3, 20, 30), np.float32)
    p[2] *= 0.4
    masks = crfine.decide(p, "dice", multilabel=True)
    assert masks.dtype == bool
    np.testing.assert_array_equal(masks[:2], [best_by_sorting(each, "dice") for each in p[:2]])
    assert not masks[2].any()
    np.testing.assert_array_equal(crfine.decide(p[None], "dice", multilabel=True), masks)


@pytest.mark.parametrize("shape", [(4, 50), (4, 20, 30), (4, 5, 6, 7)])
def test_every_layout_gives_the_same_labels(shape):
    p = softmax_map(shape)
    labels = crfine.decide(p)
    assert labels.shape == shape[1:]
    assert 0 < (labels != p.argmax(0)).mean() < 0.5
    forms = [p.astype(">f8"), np.asfortranarray(p), p[:, ::-1].copy()[:, ::-1]]
    for form in forms + ([p[None], np.moveaxis(p, 0, -1)] if p.ndim > 2 else []):
        np.testing.assert_array_equal(crfine.decide(form), labels)


def test_absent_labels_are_not_invented():
    p = np.zeros((3, 20, 20), np.float32)
    p[1, :10], p[2] = 0.6, 0.3
    p[0] = 1 - p.sum(0)
    assert set(np.unique(crfine.decide(p))) == {0, 1}
    assert set(np.unique(crfine.decide(p, presence=0.65))) == {0}


def test_more_than_256_labels():
    p = np.zeros((300, 2, 2), np.float32)
    p[299] = 1
    assert crfine.decide(p).tolist() == [[299, 299], [299, 299]]


def test_refine_without_a_crf_decides_alike(scene):
    image, logits, _ = scene
    result = crfine.refine(image, logits=logits, preset="deeplab", iterations=0, decide="iou")
    np.testing.assert_array_equal(result.labels, crfine.decide(result.probs, presence=0.5))


def test_candidates(scene):
    image, logits, _ = scene
    result = crfine.refine(image, logits=logits, candidates=4, diversity=1)
    assert len({c.labels.tobytes() for c in result.candidates}) == 4
    np.testing.assert_array_equal(result.candidates[0].labels, result.labels)
    assert sum(c.weight for c in result.candidates) == pytest.approx(1)


@pytest.mark.parametrize(
    ("probs", "options", "message"),
    [
        (softmax_map((3, 4, 5)), {"metric": "f1"}, "expected iou or dice"),
        (softmax_map((3, 4, 5)), {"presence": 2}, "presence is 2"),
        (np.log(softmax_map((3, 4, 5))), {}, "are they logits"),
        (3 * softmax_map((3, 4, 5)), {"multilabel": True}, "channel 0"),
        (np.where(np.eye(4), np.nan, 0.5), {}, "row 0, column 0"),
        (np.stack([softmax_map((3, 4, 5))] * 2), {}, "as a batch does"),
        (np.zeros((3, 0, 4)), {}, "empty"),
        (np.float32(0.5), {}, "single number"),
    ],
)
def test_bad_input(probs, options, message):
    with pytest.raises(ValueError, match=message):
        crfine.decide(probs, **options)
