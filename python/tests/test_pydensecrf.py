import subprocess
import sys

import numpy as np
import pytest
from conftest import ROOT, make_scene

from crfine.pydensecrf import densecrf as dcrf
from crfine.pydensecrf import utils

GOLDEN = dict(np.load(ROOT / "dense/testdata/pydensecrf.npz"))
IMAGE = GOLDEN["image"]


def bilateral(sxy, srgb, compat, **options):
    return lambda crf: crf.addPairwiseBilateral(sxy, srgb, IMAGE, compat, **options)


GOLDEN_TERMS = {
    "q_readme": [lambda crf: crf.addPairwiseGaussian(sxy=3, compat=3), bilateral(80, 13, 10)],
    "q_deeplab": [lambda crf: crf.addPairwiseGaussian((1, 1), 3), bilateral(67, 3, 4)],
    "q_anisotropic": [bilateral((20, 5), (8, 16, 32), 2)],
    "q_before": [bilateral(10, 13, 2, normalization=dcrf.NORMALIZE_BEFORE)],
    "q_after": [bilateral(10, 13, 2, normalization=dcrf.NORMALIZE_AFTER)],
    "q_none": [bilateral(10, 13, 0.01, normalization=dcrf.NO_NORMALIZATION)],
    "q_diagonal": [bilateral(10, 13, GOLDEN["compat_diagonal"], kernel=dcrf.FULL_KERNEL)],
    "q_matrix": [bilateral(10, 13, GOLDEN["compat_matrix"])],
    "q_features": [lambda crf: crf.addPairwiseEnergy(GOLDEN["features"], compat=2)],
}


@pytest.mark.parametrize("case", [key for key in GOLDEN if key.startswith("q_")])
def test_golden(case):
    crf = dcrf.DenseCRF2D(64, 48, 4)
    crf.setUnaryEnergy(GOLDEN["unary"])
    for add in GOLDEN_TERMS[case]:
        add(crf)
    q = np.array(crf.inference(5))
    assert (q.dtype, q.shape) == (np.float32, (4, 48 * 64))
    assert np.abs(q - GOLDEN[case].reshape(q.shape)).mean() < 1e-4


def random_model(module, seed):
    rng = np.random.default_rng(seed)
    # pydensecrf pads to a multiple of four pixels with points at the origin of feature space.
    height, width = 2 * rng.integers(1, 45, 2)
    labels = int(rng.choice([1, 2, 3, 5, 8, 21, 40]))
    image, logits, _ = make_scene(height, width, labels, seed)
    crf = module.DenseCRF2D(width, height, labels)
    crf.setUnaryEnergy((-logits * rng.choice([0.3, 1, 5])).astype("f4").reshape(labels, -1))
    for kind in rng.choice(3, rng.integers(1, 4)):
        normalization = module.NormalizationType(rng.integers(4))
        scale = 1e-3 if normalization == module.NO_NORMALIZATION else 1
        compat = [
            float(rng.uniform(0.5, 5) * scale),
            (rng.uniform(-4, 1, labels) * scale).astype("f4"),
            ((rng.normal(0, 1, (labels, labels)) - 2 * np.eye(labels)) * scale).astype("f4"),
        ][rng.integers(3)]
        options = {"compat": compat, "normalization": normalization}
        sxy = tuple(np.exp(rng.uniform(-0.5, 4.5, 2)))
        if kind == 0:
            crf.addPairwiseGaussian(sxy, **options)
        elif kind == 1:
            crf.addPairwiseBilateral(sxy, tuple(rng.uniform(2, 40, 3)), image, **options)
        else:
            features = rng.normal(0, 2, (rng.integers(1, 9), height * width)).astype("f4")
            crf.addPairwiseEnergy(features, **options)
    return crf, int(rng.integers(0, 8))


@pytest.mark.parametrize("seed", range(100))
def test_agrees_with_pydensecrf(seed):
    peer, iterations = random_model(pytest.importorskip("pydensecrf.densecrf"), seed)
    ours, _ = random_model(dcrf, seed)
    expected, q = peer.inference(iterations), ours.inference(iterations)
    assert np.abs(q - np.array(expected)).mean() < 1e-4
    divergence = ours.klDivergence(np.array(expected))
    assert divergence == pytest.approx(peer.klDivergence(expected), rel=1e-3, abs=1e-3 * q.shape[1])


def small(unary=None, image=None):
    photo, logits, _ = make_scene(120, 160)
    crf = dcrf.DenseCRF2D(160, 120, 3)
    crf.setUnaryEnergy(-logits.reshape(3, -1) if unary is None else unary(-logits))
    crf.addPairwiseBilateral(sxy=20, srgb=9, rgbim=image(photo) if image else photo, compat=2)
    return crf


def test_steps_equal_inference():
    crf = small()
    q, first, second = crf.startInference()
    divergences = []
    for _ in range(3):
        crf.stepInference(q, first, second)
        divergences.append(crf.klDivergence(q))
    np.testing.assert_allclose(q, crf.inference(3), atol=1e-3)
    assert divergences[-1] < divergences[0]


def test_unary_objects_and_no_unary():
    rng = np.random.default_rng(0)
    weights, features = rng.normal(size=(3, 4)), rng.normal(size=(4, 10))
    expected = np.exp(-weights @ features) / np.exp(-weights @ features).sum(0)
    crf = dcrf.DenseCRF(10, 3)
    np.testing.assert_allclose(crf.inference(1), 1 / 3, atol=1e-6)
    for unary in (dcrf.LogisticUnary(weights, features), dcrf.ConstUnary(weights @ features)):
        crf.setUnary(unary)
        np.testing.assert_allclose(crf.inference(2), expected, atol=1e-5)


@pytest.mark.parametrize(
    "form",
    [
        {"unary": lambda u: u},
        {"unary": lambda u: u.astype(">f8").reshape(3, -1)},
        {"unary": lambda u: np.asfortranarray(u.reshape(3, -1))},
        {"unary": lambda u: u[::-1].copy()[::-1]},
        {"image": lambda image: image[..., ::-1].copy()[..., ::-1]},
        {"image": lambda image: image / 255},
        {"image": lambda image: image.astype(np.float32)},
        {"image": lambda image: image.transpose(2, 0, 1)},
        {"image": lambda image: np.dstack([image, np.full_like(image[..., 0], 255)])},
    ],
)
def test_more_array_forms(form):
    assert np.abs(small(**form).inference(3) - small().inference(3)).mean() < 1e-5


def test_inputs_are_copied_and_terms_can_be_added_later():
    image, logits, _ = make_scene(120, 160)
    crf, unary = dcrf.DenseCRF2D(160, 120, 3), -logits
    crf.setUnaryEnergy(unary)
    crf.inference(1)
    crf.addPairwiseBilateral(20, 9, image, 2)
    unary[...] = image[...] = 0
    np.testing.assert_array_equal(crf.inference(3), small().inference(3))


def with_nan(unary):
    unary[1, 7, 9] = np.nan
    return unary


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: small(unary=with_nan), "row 7, column 9"),
        (lambda: small(unary=lambda u: u.reshape(3, -1).T), "move the labels first"),
        (lambda: small(image=lambda image: image.swapaxes(0, 1)), "width first"),
        (lambda: dcrf.DenseCRF2D(0, 3, 2), "w is 0"),
        (lambda: small().addPairwiseGaussian(3, np.eye(4)), "compat has shape"),
        (lambda: small().addPairwiseGaussian(3, 1, normalization=7), "NormalizationType"),
        (lambda: small().addPairwiseEnergy(np.ones((120 * 160, 2)), 1), "features has shape"),
        (lambda: utils.unary_from_labels([0, 255], 2, 0.7, zero_unsure=False), "holds 255"),
        (lambda: utils.unary_from_labels([-1], 2, 0.7), "holds -1"),
        (lambda: utils.unary_from_softmax([[-3.0], [4.0]]), "For logits"),
        (lambda: utils.create_pairwise_bilateral((1, 1), 1, np.ones((4, 5, 3))), "chdim=2"),
        (lambda: utils.create_pairwise_bilateral(1, (1,), np.ones((4, 5, 3)), 2), "list of 3"),
        (lambda: utils.create_pairwise_gaussian((1, 0), (4, 5)), "sdims"),
    ],
)
def test_mistakes_raise(mistake, message):
    with pytest.raises(ValueError, match=message):
        mistake().inference(1)


@pytest.mark.parametrize("sigma", [0, -1, float("nan"), (1, 2, 3)])
def test_bad_widths_raise(sigma):
    crf = small()
    with pytest.raises(ValueError, match=r"(?i)σ|sigma"):
        crf.addPairwiseGaussian(sigma, 1)
        crf.inference(1)


def test_impossible_labels_stay_finite():
    _, _, truth = make_scene(120, 160)
    one_hot = truth == np.arange(3)[:, None, None]
    q = small(unary=lambda _: utils.softmax_to_unary(one_hot)).inference(3)
    np.testing.assert_allclose(q, one_hot.reshape(3, -1), atol=1e-4)


@pytest.mark.filterwarnings("ignore:divide by zero")
def test_utils_agree_with_pydensecrf():
    peer = pytest.importorskip("pydensecrf.utils")
    image, logits, truth = make_scene(6, 7)
    probs = np.exp(logits * 5) / np.exp(logits * 5).sum(0)
    for name, *arguments in [
        ("unary_from_labels", truth, 2, 0.7),
        ("unary_from_labels", truth, 4, 0.9, False),
        ("compute_unary", truth, 3),
        ("unary_from_softmax", probs),
        ("unary_from_softmax", probs.astype("f8"), 0.6, None),
        ("softmax_to_unary", probs),
        ("create_pairwise_gaussian", (1, 2, 3), (4, 5, 6)),
        ("create_pairwise_bilateral", (2, 3), (4, 5, 6), image, 2),
        ("create_pairwise_bilateral", (2, 3), 4, logits, 0),
        ("create_pairwise_bilateral", (2, 3, 4), 0.5, logits),
    ]:
        found, expected = getattr(utils, name)(*arguments), getattr(peer, name)(*arguments)
        assert found.dtype == expected.dtype and found.flags.c_contiguous
        np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-6, err_msg=name)


def test_install():
    script = """
import crfine
crfine.pydensecrf.install()
import pydensecrf.densecrf as dcrf, pydensecrf.eigen
from pydensecrf import utils
from pydensecrf.utils import unary_from_softmax
assert dcrf is crfine.pydensecrf.densecrf and utils is crfine.pydensecrf.utils
assert dcrf.DenseCRF(4, 2).inference(1).shape == (2, 4)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    "child",
    [
        "joblib.Parallel(2)([joblib.delayed(eval)(question)])[0]",
        "multiprocessing.get_context('spawn').Pool(1).apply(eval, [question])",
        "subprocess.check_output([sys.executable, '-c', f'print({question})'], text=True).strip()",
    ],
    ids=["joblib", "spawn", "subprocess"],
)
def test_install_reaches_child_processes(child):
    script = f"""
import crfine, joblib, multiprocessing, subprocess, sys
crfine.pydensecrf.install()
question = "__import__('pydensecrf.densecrf').densecrf.DenseCRF2D.__module__"
print({child})
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.strip() == dcrf.__name__
