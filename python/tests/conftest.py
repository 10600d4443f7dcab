"""Tests run against the checkout, with the engine built from it."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]


def pytest_sessionstart():
    # For the interpreters that tests start.
    os.environ["PYTHONPATH"] = os.pathsep.join([str(ROOT / "python"), str(ROOT / "python/tests")])
    if "CRFINE_BINARY" not in os.environ:
        name = "crfine.exe" if sys.platform == "win32" else "crfine"
        target = ROOT / "python/crfine/_bin" / name
        subprocess.run(["go", "build", "-o", target, "./cmd/crfine"], cwd=ROOT, check=True)


def make_scene(height=48, width=64, labels=3, seed=0):
    """Return an image of coloured stripes, noisy logits for it, and the true labels."""
    rng = np.random.default_rng(seed)
    rows, columns = np.mgrid[:height, :width]
    truth = ((columns + rows // 2) * labels // width) % labels
    colours = rng.integers(20, 236, (labels, 3))
    image = (colours[truth] + rng.normal(0, 2, (height, width, 3))).round().astype(np.uint8)
    logits = 2.0 * (truth == np.arange(labels)[:, None, None])
    return image, (logits + rng.normal(0, 1, logits.shape)).astype(np.float32), truth


@pytest.fixture
def scene():
    return make_scene()
