"""What the command line writes, read back by the libraries that users read it with."""

import subprocess

import numpy as np
import pytest
from conftest import make_scene
from PIL import Image

import crfine
from crfine._binary import binary


def refine(*arguments):
    subprocess.run([binary(), "refine", *map(str, arguments)], check=True, capture_output=True)


@pytest.mark.parametrize("options", [{}, {"subsampling": 1}, {"progressive": True, "quality": 98}])
def test_a_jpeg_refines_exactly_as_pillows_pixels_do(tmp_path, monkeypatch, options):
    monkeypatch.chdir(tmp_path)
    image, logits, _ = make_scene(47, 61)
    Image.fromarray(image).save("a.jpg", **options)
    np.save("a.npy", logits)
    refine("a.jpg", "a.npy", "-o", "m.png", "--probs", "p.npz", "--preset", "deeplab")
    want = crfine.refine(Image.open("a.jpg"), logits=logits, preset="deeplab")
    assert Image.open("m.png").mode == "P"
    np.testing.assert_array_equal(Image.open("m.png"), want.labels)
    np.testing.assert_array_equal(np.load("p.npz")["probs"], want.probs)


@pytest.mark.parametrize("version", ["Nifti1Image", "Nifti2Image"])
@pytest.mark.parametrize("byte_order", "<>")
def test_nibabel_finds_the_inputs_affine_in_the_outputs(tmp_path, monkeypatch, version, byte_order):
    nib = pytest.importorskip("nibabel")
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    truth = np.zeros((14, 12, 10), np.uint8)
    truth[3:9, 2:8, 4:9] = 1
    inside = np.where(truth ^ (rng.random(truth.shape) < 0.05), 0.6, 0.4)
    rotation = nib.eulerangles.euler2mat(0.3, 0.2, 0.1)
    affine = nib.affines.from_matvec(rotation @ np.diag([-0.5, 2, 3]), [10, -20, 30])
    kind = getattr(nib, version)
    scan = kind(900.0 * truth - 300, affine, kind.header_class(endianness=byte_order), dtype="i2")
    scan.set_qform(affine, code=1)
    scan.header.set_xyzt_units("mm")
    nib.save(scan, "scan.nii.gz")
    nib.save(kind(inside, affine), "inside.nii")

    refine("scan.nii.gz", "inside.nii", "-o", "m.nii.gz", "--probs", "p.nii", "--preset", "deeplab")
    scan, mask, probs = map(nib.load, ["scan.nii.gz", "m.nii.gz", "p.nii"])
    for output in mask, probs:
        assert isinstance(output, kind)
        assert not kind.header_class.diagnose_binaryblock(output.header.binaryblock)
        np.testing.assert_array_equal(output.affine, scan.affine)
        np.testing.assert_array_equal(output.get_qform(), scan.get_qform())
        assert output.header.get_zooms()[:3] == scan.header.get_zooms()
        assert output.header.get_xyzt_units()[0] == "mm"
    assert mask.get_data_dtype() == np.uint8
    np.testing.assert_array_equal(mask.get_fdata(), truth)
    np.testing.assert_array_equal(probs.get_fdata().argmax(-1), truth)

    np.save("inside.npy", inside)
    refine("scan.nii.gz", "inside.npy", "-o", "m.npy", "--preset", "deeplab")
    np.testing.assert_array_equal(np.load("m.npy"), truth)
