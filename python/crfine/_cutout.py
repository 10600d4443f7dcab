"""Cutting a picture's objects out, with a soft edge."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from crfine._engine import call
from crfine._settings import by_kind, choose_scores, scores_by_keyword

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from crfine._keywords import Settings


@scores_by_keyword
def cutout(
    image: Any,
    *,
    logits: Any = None,
    probs: Any = None,
    energies: Any = None,
    labels: Any = None,
    pins: Any = None,
    valid: Any = None,
    timeout: float | None = None,
    **settings: Unpack[Settings],
) -> NDArray[np.uint8]:
    """Refine a mask, and return everything but label 0 on a clear ground.

    The arguments are those of `crfine.refine`. The result is (H, W, 4): the image's colours in
    their own order, not premultiplied, and alpha. The edge is soft, and is freed of the
    background's colour.
    """
    scores, choice = choose_scores(by_kind(logits, probs, energies, labels), settings)
    arrays = {"image": image, "scores": scores, "pins": pins, "valid": valid}
    return call("cutout", arrays, choice, timeout=timeout).arrays["rgba"]
