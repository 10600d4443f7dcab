import numpy as np
import pytest

import crfine


def halves(seed):
    truth = np.repeat([[0] * 15 + [1] * 15], 24, axis=0).astype(np.uint8)
    logits = np.stack([truth == 0, truth == 1]) + np.random.default_rng(seed).normal(
        size=(2, 24, 30)
    )
    return 40 + 150 * truth, logits, truth


def test_arrays_give_results_and_a_page(tmp_path):
    images, logits, truth = zip(halves(0), halves(1), strict=True)
    page = tmp_path / "solvers.html"
    results = crfine.compare_solvers(
        images,
        logits=logits,
        truth=truth,
        solvers=["mf", "l2fw:lambda=0.5"],
        lambdas=np.array([0.5, 1]),
        iterations=3,
        page=page,
    )
    assert results["order"] == ["mf", "l2fw:lambda=0.5"]
    solver = results["solvers"]["l2fw:lambda=0.5"]
    assert len(solver["discrete_energy"]) == 4
    assert solver["dataset_miou"] > results["network"]["dataset_miou"] + 10
    swept = results["lambdas"]["l2fw"][0]
    assert swept["discrete_energy"] == pytest.approx(solver["discrete_energy"][-1], abs=0.01)
    assert page.read_text(encoding="utf-8").count("data:image/jpeg") == 8


def test_truth_is_optional():
    image, logits, _ = halves(0)
    results = crfine.compare_solvers([image], [logits], solvers="fw,pgd", lambdas=[])
    assert results["solvers"]["pgd"]["dataset_miou"] is None


def test_mistakes_are_value_errors(tmp_path):
    image, logits, _ = halves(0)
    with pytest.raises(ValueError, match="sgd"):
        crfine.compare_solvers([image], [logits], solvers=["sgd"])
    with pytest.raises(ValueError, match="as many of each"):
        crfine.compare_solvers([image, image], [logits])
    with pytest.raises(ValueError, match="both folders and arrays"):
        crfine.compare_solvers(tmp_path, [logits])
