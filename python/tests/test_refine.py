import subprocess
import sys

import numpy as np
import pytest
from conftest import make_scene
from PIL import Image

import crfine
from crfine._engine import call
from crfine._keywords import Settings
from crfine.pydensecrf import densecrf as dcrf


def softmax(logits):
    return np.exp(logits) / np.exp(logits).sum(0)


@pytest.fixture(params=[(24, 32), (200, 240)], ids=["in the stream", "in shared memory"])
def scene(request):
    return make_scene(*request.param)


def refine(image, **given):
    return crfine.refine(image, **{"preset": "deeplab", **given})


def assert_same(found, expected, mean_error=1e-5):
    assert np.abs(found.probs - expected.probs).mean() <= mean_error
    assert (found.labels == expected.labels).mean() >= 0.999


def test_refines_as_the_drop_in_does(scene):
    image, logits, truth = scene
    result = refine(image, logits=logits)
    crf = dcrf.DenseCRF2D(*truth.shape[::-1], 3)
    crf.setUnaryEnergy(-logits)
    crf.addPairwiseGaussian(1, 3)
    crf.addPairwiseBilateral(67, 3, image, 4)
    np.testing.assert_allclose(result.probs.reshape(3, -1), crf.inference(10), atol=1e-4)
    np.testing.assert_array_equal(result.labels, result.probs.argmax(0))
    assert (result.labels.dtype, result.probs.dtype) == (np.uint8, np.float32)
    assert result.labels.flags.writeable and result.probs.flags.writeable
    assert (result.labels == truth).mean() > 0.98 > (logits.argmax(0) == truth).mean()
    assert result.changed == (result.labels != logits.argmax(0)).sum()


def read_only(array):
    return np.broadcast_to(array, array.shape)


@pytest.mark.parametrize(
    "form",
    [
        lambda z: {"logits": z.astype("f2")},
        lambda z: {"logits": z.astype(">f8")},
        lambda z: {"logits": read_only(np.asfortranarray(z))},
        lambda z: {"logits": z[:, ::-1].copy()[:, ::-1]},
        lambda z: {"logits": z.repeat(2, 2)[..., ::2]},
        lambda z: {"logits": z.transpose(1, 2, 0)},
        lambda z: {"logits": z.transpose(1, 2, 0).copy()},
        lambda z: {"logits": z[None]},
        lambda z: {"logits": z.tolist()},
        lambda z: {"energies": -z},
        lambda z: {"probs": softmax(z)},
        lambda z: {"probs": softmax(z) * 0.4},
    ],
)
def test_forms_of_scores(scene, form):
    image, logits = scene[0], scene[1].astype("f2").astype("f4")
    assert_same(refine(image, **form(logits)), refine(image, logits=logits))


@pytest.mark.parametrize(
    "form",
    [
        lambda image: image / 255,
        lambda image: image.astype(np.uint16) * 257,
        lambda image: image.astype(">i4"),
        lambda image: image[..., ::-1].copy()[..., ::-1],
        lambda image: image.transpose(2, 0, 1),
        lambda image: np.dstack([image, np.full_like(image[..., 0], 255)]),
        Image.fromarray,
        lambda image: Image.fromarray(image).convert("RGBA"),
        lambda image: Image.fromarray(image).convert("CMYK"),
    ],
)
def test_forms_of_images(scene, form):
    image, logits, _ = scene
    assert_same(refine(form(image), logits=logits), refine(image, logits=logits))


@pytest.mark.parametrize(("mode", "plain"), [("P", "RGB"), ("LA", "L"), ("1", "L")])
def test_pillow_modes(scene, mode, plain):
    picture = Image.fromarray(scene[0]).convert(mode)
    expected = refine(np.asarray(picture.convert(plain)), logits=scene[1])
    assert_same(refine(picture, logits=scene[1]), expected)


def test_torch_tensors_and_coarse_scores(scene):
    torch = pytest.importorskip("torch")
    image, logits, truth = scene
    coarse = torch.tensor(logits[None, :, ::4, ::4]).bfloat16().requires_grad_()
    full = torch.nn.functional.interpolate(coarse.float(), truth.shape, mode="bilinear")
    tensor = torch.tensor(image).permute(2, 0, 1) / 255
    assert_same(refine(tensor, logits=coarse), refine(image, logits=full.detach().numpy()))


def test_one_channel(scene):
    image, logits, _ = scene
    grey = (softmax(logits)[1] * 253 + 1).astype(np.uint8)
    p = grey / 255
    expected = refine(image, probs=np.stack([1 - p, p]))
    assert_same(refine(image, probs=p), expected)
    assert_same(refine(image, probs=Image.fromarray(grey)), expected)
    assert_same(refine(image, logits=np.log(p / (1 - p))[None]), expected)


def test_hard_labels_keep_their_ids(scene):
    image, _, truth = scene
    ids = np.array([0, 7, 20], np.uint8)[truth]
    given = Image.fromarray(np.where(np.indices(truth.shape).sum(0) % 5, ids, 255).astype("u1"))
    given.putpalette(range(256))
    result = crfine.refine(image, labels=given)
    assert result.ids == (0, 7, 20)
    assert (result.labels == ids).mean() > 0.99
    assert crfine.refine(image, labels=truth > 0).ids == (0, 1)
    assert crfine.refine(image, labels=truth * 300).labels.max() == 600


def test_extreme_scores_stay_finite(scene):
    image, _, truth = scene
    one_hot = truth == np.arange(3)[:, None, None]
    certain = {"probs": one_hot, "score_scale": 1}
    for scores in (certain, {"logits": np.where(one_hot, 1e4, -np.inf)}):
        np.testing.assert_allclose(refine(image, **scores).probs, one_hot, atol=1e-4)


def test_tiny_inputs_and_many_labels():
    assert refine([[9]], logits=np.array([0.0, 1]).reshape(2, 1, 1)).labels.tolist() == [[1]]
    assert refine(np.zeros((1, 9, 3), "u1"), logits=np.ones((2, 1, 9))).labels.shape == (1, 9)
    logits = np.zeros((300, 5, 6))
    logits[299] = 9
    labels = refine(np.zeros((5, 6, 3), "u1"), logits=logits).labels
    assert labels.dtype == np.uint16 and (labels == 299).all()


def test_volume():
    image, logits, truth = make_scene(20, 24)
    image, logits = np.stack([image[..., 0]] * 6), np.stack([logits] * 6, 1)
    result = refine(image, logits=logits, spacing=(2.5, 1, 1))
    assert result.probs.shape == (3, 6, 20, 24)
    assert (result.labels == truth).mean() > 0.95


def test_pins_valid_and_vanished():
    image, logits = np.zeros((20, 30, 3), "u1"), np.zeros((2, 20, 30))
    logits[0] = 1
    logits[1, 5, 5] = 2
    assert refine(image, logits=logits).vanished == (1,)
    assert refine(image, logits=logits, pins=np.where(logits[1], 1, -1)).labels[5, 5] == 1
    assert refine(image, logits=logits, valid=logits[1] == 0).labels[5, 5] == 1


def test_optional_outputs(scene):
    image, logits, _ = scene
    result = refine(image, logits=logits, with_probs=False, with_energy=True, with_trace=True)
    alone = refine(image, logits=logits, spatial_weight=0, bilateral_weight=0, with_energy=True)
    assert alone.energy == pytest.approx(-logits.max(0).sum(), rel=1e-4)
    assert result.energy < alone.energy
    assert len(result.trace) == result.iterations + 1
    assert [c.labels.shape for c in refine(image, logits=logits, candidates=2).candidates] == [
        image.shape[:2]
    ] * 2
    with pytest.raises(AttributeError, match="with_probs=True"):
        _ = result.probs


def test_settings(scene, tmp_path, monkeypatch):
    image, logits, _ = scene
    monkeypatch.chdir(tmp_path)
    (tmp_path / "é.toml").write_text("preset='deeplab'\nsolver='l2fw'\nlambda=9\niterations=7")
    expected = refine(image, logits=logits, solver="l2fw", lambda_=np.float32(9), iterations=2)
    assert_same(crfine.refine(image, logits=logits, config="é.toml", iterations=2), expected, 0)
    assert expected.probs.max(0).mean() < 0.9 and expected.reason == "iteration-limit"
    matrix = refine(
        image, logits=logits, bilateral_compatibility=-np.eye(3), memory="1GiB", threads=1
    )
    assert_same(matrix, refine(image, logits=logits))


def test_keywords_are_the_engine_s_settings():
    typed = {name.removesuffix("_") for name in Settings.__annotations__} - {"preset", "config"}
    assert typed == {setting["Name"] for setting in call("settings").result} - {"kind"}


def test_scores_without_a_keyword_are_told_the_keywords():
    image, scores = np.zeros((8, 8)), np.zeros((2, 8, 8))
    for function in crfine.refine, crfine.refine_batch, crfine.cutout, crfine.superpixel_graph:
        with pytest.raises(TypeError, match="logits=, probs="):
            function(image, scores)
    with pytest.raises(TypeError, match="logits=, probs="):
        crfine.prepare(image).refine(scores)


def put(array, value):
    array[:, 3, 4] = value
    return array


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda z: {}, "found no scores"),
        (lambda z: {"logits": z, "probs": z}, "found logits and probs"),
        (lambda z: {"logits": z, "kind": "probs"}, "kind"),
        (lambda z: {"logits": "scores.npy"}, "found str"),
        (lambda z: {"logits": z + 1j}, "complex"),
        (lambda z: {"logits": z[:0]}, "empty"),
        (lambda z: {"logits": z.swapaxes(1, 2)}, "swapped"),
        (lambda z: {"logits": put(z, np.nan)}, "NaN .* row 3, column 4"),
        (lambda z: {"logits": put(z, -np.inf)}, "impossible at row 3, column 4"),
        (lambda z: {"probs": z}, "are they logits"),
        (lambda z: {"logits": z, "spatial_sigma": np.nan}, "spatial_sigma is NaN"),
        (lambda z: {"logits": z, "spatial_sigma": [1, np.nan]}, "spatial_sigma"),
        (lambda z: {"logits": z, "bilateral_sigma": 1e-9}, "bilateral_sigma"),
        (lambda z: {"logits": z, "threads": -1}, "threads"),
        (lambda z: {"logits": z, "sxy": 3}, "no setting"),
        (lambda z: {"logits": z, "preset": "best"}, "no preset"),
    ],
)
def test_mistakes(scene, mistake, message):
    with pytest.raises(ValueError, match=message):
        refine(scene[0], **mistake(scene[1]))


@pytest.mark.skipif(sys.platform == "win32", reason="Windows refuses the memory itself")
def test_a_huge_array_is_refused_before_it_is_copied(scene):
    with pytest.raises(MemoryError, match=r"crfine\.dask"):
        refine(scene[0], logits=np.broadcast_to(0.0, (100, 10**5, 10**5)))


def test_prepare(scene):
    image, logits, _ = scene
    prepared = crfine.prepare(scribbled := image.copy(), preset="deeplab", iterations=3)
    scribbled[...] = 0
    for scores, options in [(logits, {}), (logits[:2], {}), (logits, {"bilateral_sigma": 5})]:
        expected = refine(image, logits=scores, iterations=3, **options)
        assert_same(prepared.refine(logits=scores, **options), expected, 0)


def test_batch():
    images, logits, _ = zip(
        *(make_scene(20 + seed, 30, seed=seed) for seed in range(5)), strict=True
    )
    results = crfine.refine_batch(images, logits=iter(logits), preset="deeplab")
    for image, scores, result in zip(images, logits, results, strict=True):
        assert_same(result, refine(image, logits=scores), 0)
    assert crfine.refine_batch([], logits=[]) == []
    with pytest.raises(ValueError, match="5 of image, 4 of logits"):
        crfine.refine_batch(images, logits=logits[:4])
    with pytest.raises(ValueError, match=r"item 1: .*NaN"):
        crfine.refine_batch(images[:2], logits=[logits[0], logits[1] * np.nan])


def test_import_is_light_and_the_command_runs():
    script = """
import crfine, sys
assert "numpy" not in sys.modules
from crfine import *
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    version = subprocess.check_output([sys.executable, "-m", "crfine", "--version"], text=True)
    assert version.split() == ["crfine", crfine.__version__]


@pytest.mark.parametrize("mode", ["LA", "RGB", "RGBA", "alpha"])
def test_a_pillow_mask_may_have_any_mode(mode):
    image, logits, _ = make_scene(24, 32)
    mask = Image.fromarray((logits.argmax(0) == 1).astype(np.uint8) * 255)
    saved = mask.convert(mode) if mode != "alpha" else Image.new("RGB", mask.size)
    if mode == "alpha":
        saved.putalpha(mask)
    assert_same(refine(image, labels=saved), refine(image, labels=mask))


def test_a_masked_array_does_not_lose_its_mask_in_silence():
    image, logits, _ = make_scene(24, 32)
    assert_same(refine(np.ma.array(image), logits=logits), refine(image, logits=logits))
    with pytest.raises(ValueError, match=r"masked array.*valid="):
        refine(np.ma.masked_equal(image, image[0, 0, 0]), logits=logits)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_parameter_file_may_come_from_windows(encoding, tmp_path):
    image, logits, _ = make_scene(24, 32)
    (tmp_path / "p.toml").write_bytes("# café\r\niterations = 3\r\n".encode(encoding))
    assert crfine.refine(image, logits=logits, config=tmp_path / "p.toml").iterations == 3


def test_the_settings_in_force_give_the_result_again(scene):
    image, logits, _ = scene
    result = crfine.refine(image, logits=logits, iterations=3)
    assert result.settings["iterations"] == 3
    assert result.settings["spatial_weight"] >= 0
    again = crfine.refine(image, logits=logits, **result.settings)
    np.testing.assert_array_equal(again.probs, result.probs)
