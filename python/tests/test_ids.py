"""Hard labels with so many ids that they share channels."""

import numpy as np
import pytest

import crfine


def test_many_ids_have_probabilities_only_on_request() -> None:
    y, x = np.mgrid[:80, :80]
    ids = y // 4 * 20 + x // 4
    image = np.random.default_rng(0).integers(256, size=(400, 3), dtype=np.uint8)[ids]
    shared = crfine.refine(image, labels=ids)
    with pytest.raises(AttributeError, match="with_probs=True"):
        _ = shared.probs
    exact = crfine.refine(image, labels=ids, with_probs=True)
    assert exact.probs.shape == (400, 80, 80)
    assert shared.ids == exact.ids
    np.testing.assert_array_equal(shared.labels, exact.labels)
    assert crfine.refine(image, labels=ids % 200).probs.shape == (200, 80, 80)
