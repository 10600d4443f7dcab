"""The expected-IoU decision on a probability map."""

from __future__ import annotations

from typing import Any, Literal

from numpy.typing import ArrayLike, NDArray

from crfine._engine import call


def decide(
    probs: ArrayLike,
    metric: Literal["iou", "dice"] = "iou",
    *,
    multilabel: bool = False,
    presence: float | None = None,
    label_axis: Literal["first", "last", "none"] | None = None,
    threads: int | None = None,
) -> NDArray[Any]:
    """Return the labels with the best expected IoU or Dice. No CRF is involved.

    Args:
        probs: (K, *spatial) probabilities, with one to three spatial axes. One channel, or an
            (H, W) map, is an object: its mask is the exact optimum, and may be empty.
        metric: What the labels should score well in.
        multilabel: Decide each channel alone, as for sigmoid outputs that may overlap.
        presence: The probability that a label must exceed somewhere to be kept. By default it
            is 0.5, and where some labels are absent, those that are both doubtful and diffuse
            are dropped too.
        label_axis: Where the labels are, if the values' sums do not tell.
        threads: The most cores to use.

    Returns:
        Labels of shape `spatial`; with `multilabel`, boolean masks of shape (K, *spatial).
    """
    options = {"multilabel": multilabel, "presence": presence, "label_axis": label_axis}
    reply = call("decide", {"probs": probs}, {"metric": metric, "threads": threads, **options})
    labels = reply.arrays["labels"]
    return labels.view(bool) if multilabel else labels
