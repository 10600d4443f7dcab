import subprocess
import sys
from fractions import Fraction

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


@pytest.mark.filterwarnings("ignore:nlabels is 1", "ignore:a vector as compat")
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
        (lambda: dcrf.DenseCRF2D(-1, 3, 2), "w is -1"),
        (lambda: small().addPairwiseGaussian(3, np.eye(4)), "compat has shape"),
        (lambda: small().addPairwiseEnergy(np.ones((120 * 160, 2)), 1), "features has shape"),
        (lambda: utils.unary_from_labels([0, 255], 2, 0.7, zero_unsure=False), "holds 255"),
        (lambda: utils.unary_from_labels([-3], 2, 0.7), "holds -3"),
        (lambda: utils.create_pairwise_bilateral(1, (1, 2), np.ones((4, 5))), "list of 1"),
        (lambda: utils.create_pairwise_gaussian((1, 0), (4, 5)), "sdims"),
    ],
)
def test_mistakes_raise(mistake, message):
    with pytest.raises(ValueError, match=message):
        mistake().inference(1)


@pytest.mark.parametrize("sigma", [0, float("nan"), ()])
def test_bad_widths_raise(sigma):
    crf = small()
    with pytest.raises(ValueError, match=r"(?i)σ|sigma"):
        crf.addPairwiseGaussian(sigma, 1)
        crf.inference(1)


PHOTO, LOGITS, TRUTH = make_scene(24, 36)
PROBS = np.exp(LOGITS) / np.exp(LOGITS).sum(0)
MASKED = np.ma.masked_equal(TRUTH, 2)
ENERGIES = -np.log(PROBS).reshape(3, -1)


def run(module, unary=ENERGIES, niter=5, extra=(), gaussian=(3, 3), **bilateral):
    crf = module.DenseCRF2D(36, 24, len(unary), *extra)
    crf.setUnaryEnergy(np.ascontiguousarray(unary, np.float32))
    crf.addPairwiseGaussian(*gaussian)
    crf.addPairwiseBilateral(**{"sxy": 20, "srgb": 9, "rgbim": PHOTO, "compat": 2, **bilateral})
    return np.array(crf.inference(niter))


def apart(module):
    crf = module.DenseCRF(36 * 24, 3)
    crf.setUnaryEnergy(ENERGIES)
    crf.addPairwiseEnergy(1e7 * LOGITS.reshape(3, -1), 2)
    return np.array(crf.inference(5))


def padded(energies):
    energies = energies.copy()
    energies[:, :36] = np.finfo(np.float32).max  # what nan_to_num makes of -log(0)
    return energies


ODD_CALLS = {
    "softmax as energies": (lambda d, u: run(d, PROBS.reshape(3, -1)), "unary_from_softmax"),
    "log-softmax as energies": (lambda d, u: run(d, -ENERGIES), "negate them"),
    "labels last": (lambda d, u: run(d, ENERGIES.T.reshape(3, -1)), "transpose"),
    "one label": (lambda d, u: run(d, ENERGIES[:1]), "nlabels is 1"),
    "three widths": (lambda d, u: run(d, gaussian=((3, 2, 9), 3)), "first 2"),
    "four colours": (lambda d, u: run(d, srgb=(5, 6, 7, 8)), "first 3"),
    "negative widths": (lambda d, u: run(d, gaussian=(-3, 3), srgb=(5, -9, 5)), "above 0"),
    "misplaced arguments": (lambda d, u: run(d, gaussian=(3, 3, 5)), "kernel is 5"),
    "no such normalization": (lambda d, u: run(d, compat=0.01, normalization=7), "NO_NORM"),
    "rewards as costs": (lambda d, u: run(d, compat=np.ones(3, "f4")), "negate it"),
    "a black image": (lambda d, u: run(d, rgbim=(PHOTO / 255).astype("u1")), "255"),
    "infinite widths": (lambda d, u: run(d, gaussian=(np.inf, 3), srgb=np.inf), None),
    "a float count": (lambda d, u: run(d, niter=5.0), None),
    "further arguments": (lambda d, u: run(d, extra=["x"]), None),
    "huge energies": (lambda d, u: run(d, 1e9 * LOGITS.reshape(3, -1)), None),
    "padding": (lambda d, u: run(d, padded(ENERGIES))[:, 36 * 12 :], None),
    "no pixels": (lambda d, u: np.array(np.shape(d.DenseCRF(0, 2).inference(1))), "empty"),
    "fractions": (lambda d, u: run(d, gaussian=(Fraction(7, 2), Fraction(3), 1.0, 2.0)), None),
    "huge features": (lambda d, u: apart(d), None),
    "iterator": (lambda d, u: u.create_pairwise_bilateral(iter([2, 3]), 5, PHOTO, 2), None),
    "masked": (lambda d, u: u.unary_from_labels(MASKED, 3, 0.7, False), "filled"),
    "no unary": (lambda d, u: np.array(d.DenseCRF(8, 2).startInference()[0]), None),
    "0/1 mask": (lambda d, u: u.unary_from_labels(TRUTH % 2, 2, 0.7), "zero_unsure=False"),
    "strokes": (lambda d, u: u.unary_from_labels(TRUTH, 2, 0.7), None),
    "negative labels": (lambda d, u: u.unary_from_labels(TRUTH - 2, 3, 0.7), "holds -2"),
    "-1": (lambda d, u: u.unary_from_labels(TRUTH - 1, 3, 0.7, False), "holds -1"),
    "no confidence": (lambda d, u: u.unary_from_labels(TRUTH, 3, 0.2, False), "chance"),
    "logits": (lambda d, u: u.unary_from_softmax(LOGITS), "for logits"),
    "0 to 255": (lambda d, u: u.unary_from_softmax((255 * PROBS).astype("u1")), "0-1"),
    "overshoot": (lambda d, u: u.unary_from_softmax(1.04 * PROBS - 0.02), None),
    "float16": (lambda d, u: u.unary_from_softmax(PROBS.astype("f2")), None),
    "a batch": (lambda d, u: u.unary_from_softmax(PROBS[None], 0.9), None),
    "one schan": (lambda d, u: u.create_pairwise_bilateral((9, 9), (0.01,), PHOTO, 2), "1 of 3"),
    "no chdim": (lambda d, u: u.create_pairwise_bilateral((3, 3), 5, PHOTO), "chdim=2"),
    "grey": (lambda d, u: u.create_pairwise_bilateral((3, 3), (5,), PHOTO[..., :1]), None),
    "few sdims": (lambda d, u: u.create_pairwise_gaussian((3, 2), (4, 5, 6)), "2 of 3"),
    "private": (lambda d, u: u._create_pairwise_bilateral_2d(1, 2, 3, 4, 5, PHOTO), None),
}


@pytest.mark.parametrize("name", ODD_CALLS)
def test_odd_calls_give_pydensecrfs_result(name, recwarn):
    call, cause = ODD_CALLS[name]
    found = call(dcrf, utils)
    assert bool(recwarn) == bool(cause)
    assert all(cause in str(w.message) and w.filename == __file__ for w in recwarn)
    expected = call(*map(pytest.importorskip, ["pydensecrf.densecrf", "pydensecrf.utils"]))
    assert found.shape == expected.shape
    assert np.abs(found - expected).mean() < 1e-4


def test_a_batch_of_one_is_a_unary():
    crf = dcrf.DenseCRF2D(36, 24, 3)
    crf.setUnaryEnergy(utils.unary_from_softmax(PROBS[None]))
    np.testing.assert_allclose(crf.inference(0), PROBS.reshape(3, -1), atol=1e-4)


def test_impossible_labels_stay_finite():
    _, _, truth = make_scene(120, 160)
    one_hot = truth == np.arange(3)[:, None, None]
    q = small(unary=lambda _: utils.softmax_to_unary(one_hot)).inference(3)
    np.testing.assert_allclose(q, one_hot.reshape(3, -1), atol=1e-4)


@pytest.mark.filterwarnings("ignore:divide by zero", "ignore:labels runs from 0")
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
