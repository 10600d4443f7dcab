"""The budget that a refusal asks for is enough for noise, and is kept."""

import re
import subprocess
import sys

import numpy as np
import pytest

from crfine._binary import binary

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's peak resident size")

# A child's peak starts from its parent's size, so a small process launches it.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=sys.stderr)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


@pytest.mark.parametrize(
    ("command", "side", "most"),
    [
        ("segment images/0.npy truth/0.npy -o out.png --candidates 1", 600, 100),
        ("superpixels images/0.npy scores/0.npy -o out.npz", 600, 100),
        ("tune images scores truth -o out.toml --time 1ms --iterations 1", 160, 200),
    ],
)
def test_the_budget_that_is_asked_for_holds_on_noise(tmp_path, command, side, most):
    rng = np.random.default_rng(0)
    stripes = np.zeros((side, side), np.uint8)
    stripes[::16], stripes[8::16] = 1, 2
    image = rng.integers(0, 256, (side, side, 3), np.uint8)
    scores = rng.standard_normal((side, side, 3), np.float32)
    for folder, array in {"images": image, "scores": scores, "truth": stripes}.items():
        (tmp_path / folder).mkdir()
        for i in range(3):
            np.save(tmp_path / folder / f"{i}.npy", array)
    launch = [sys.executable, "-S", "-c", LAUNCHER, binary(), *command.split(), "--memory"]
    refused = subprocess.run([*launch, "20MiB"], cwd=tmp_path, capture_output=True, text=True)
    budget = int(re.search(r"needs (\d+) MiB, and the budget is 20 MiB", refused.stderr)[1])
    peak = float(subprocess.check_output([*launch, f"{budget}MiB"], cwd=tmp_path))
    assert peak <= 1.1 * budget and budget <= most


def test_eval_keeps_its_budget_on_masks_of_noise(tmp_path):
    np.save(tmp_path / "m.npy", np.random.default_rng(0).integers(0, 200, (1000, 1000), np.uint8))
    command = [sys.executable, "-S", "-c", LAUNCHER, binary(), "eval", "m.npy", "m.npy"]
    assert float(subprocess.check_output([*command, "--memory=48MiB"], cwd=tmp_path)) <= 1.1 * 48
