"""A sparse CRF from an image and its scores."""

from __future__ import annotations

from typing import Any

from numpy.typing import NDArray

from crfine._engine import call
from crfine._settings import by_kind, choose_scores, scores_by_keyword


@scores_by_keyword
def superpixel_graph(
    image: Any,
    *,
    logits: Any = None,
    probs: Any = None,
    energies: Any = None,
    labels: Any = None,
    superpixels: int | None = None,
    compactness: float | None = None,
    smoothness: float | None = None,
    **options: Any,
) -> dict[str, NDArray[Any]]:
    """Return a CRF on SLIC superpixels, as the arrays of a graph file, for `np.savez`.

    Args:
        image: A 2-D image. It and one kind of scores are given as to `crfine.refine`.
        superpixels: About how many to make; 2000 by default.
        compactness: Higher values give squarer superpixels; 10 by default.
        smoothness: The weight of the contrast-sensitive Potts edges; 2 by default.
        **options: The settings that say how to read the input, and `threads`.
    """
    kinds = by_kind(logits, probs, energies, labels)
    scores, choice = choose_scores(kinds, options)
    shape = {"superpixels": superpixels, "compactness": compactness, "smoothness": smoothness}
    return call("superpixels", {"image": image, "scores": scores}, {**choice, **shape}).arrays
