"""pydensecrf's helpers, which make unary energies and feature arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crfine._engine import as_array

__all__ = [
    "compute_unary",
    "create_pairwise_bilateral",
    "create_pairwise_gaussian",
    "softmax_to_unary",
    "unary_from_labels",
    "unary_from_softmax",
]

Floats = NDArray[np.float32]


def unary_from_labels(
    labels: Any, n_labels: int, gt_prob: float, zero_unsure: bool = True
) -> Floats:
    """Return (n_labels, N) energies that give each pixel's label the probability `gt_prob`.

    With `zero_unsure`, 0 marks an unknown pixel and the labels are 1 to `n_labels`. Without it,
    they are 0 to `n_labels` - 1.
    """
    if not 0 < gt_prob < 1:
        raise ValueError(f"gt_prob is {gt_prob}; expected a probability above 0 and below 1")
    given = as_array(labels, "labels").ravel()
    last = n_labels if zero_unsure else n_labels - 1
    wrong = ~((given >= 0) & (given <= last) & (given == given // 1))
    if wrong.any():
        raise ValueError(
            f"labels holds {given[wrong][0]}; expected whole numbers from 0 to {last}, "
            f"as n_labels is {n_labels} and zero_unsure is {zero_unsure}"
        )
    table = np.full((n_labels, n_labels), (1 - gt_prob) / max(n_labels - 1, 1))
    np.fill_diagonal(table, gt_prob)
    if zero_unsure:
        table = np.column_stack([np.full(n_labels, 1 / n_labels), table])
    energies: Floats = -np.log(table).astype(np.float32)
    return energies.take(given.astype(np.intp), axis=1)


def unary_from_softmax(sm: Any, scale: float | None = None, clip: float | None = 1e-5) -> Floats:
    """Return (K, N) energies for probabilities of shape (K, ...).

    `scale` below 1 mixes in the uniform distribution. Probabilities are kept within [clip, 1].
    """
    probs = as_array(sm, "sm")
    if probs.ndim > 3 and len(probs) == 1:
        probs = probs[0]  # a batch of one
    if probs.size and probs.min() < -1e-3:
        raise ValueError(
            f"sm holds {probs.min():g}; expected probabilities. "
            "For logits, pass their negative to setUnaryEnergy"
        )
    # float16 cannot hold a small clip.
    probs = probs.reshape(len(probs), -1).astype(np.result_type(probs, np.float32), copy=False)
    if scale is not None:
        if not 0 < scale <= 1:
            raise ValueError(f"scale is {scale}; expected a number above 0, and at most 1")
        probs = scale * probs + (1 - scale) / len(probs)
    energies = probs.clip(0, None) if clip is None else probs.clip(clip, 1)
    with np.errstate(divide="ignore"):  # an impossible label is allowed
        np.log(energies, out=energies)
    return np.ascontiguousarray(np.negative(energies, out=energies), np.float32)


def compute_unary(labels: Any, M: int, GT_PROB: float = 0.5) -> Floats:
    """The old name of `unary_from_labels`."""
    return unary_from_labels(labels, M, GT_PROB)


def softmax_to_unary(sm: Any, GT_PROB: float = 1) -> Floats:
    """The old name of `unary_from_softmax`. It does not clip."""
    return unary_from_softmax(sm, scale=GT_PROB, clip=None)


def create_pairwise_gaussian(sdims: float | Sequence[float], shape: Sequence[int]) -> Floats:
    """Return (len(shape), N) features: each pixel's position over the σ of each axis."""
    positions = np.indices(tuple(shape), np.float32).reshape(len(shape), -1)
    return _over_sigma(positions, sdims, "sdims")


def create_pairwise_bilateral(
    sdims: float | Sequence[float], schan: float | Sequence[float], img: Any, chdim: int = -1
) -> Floats:
    """Return features of position, over `sdims`, and of the image's channels, over `schan`.

    `chdim` is the axis of the channels. As in pydensecrf, -1 means that there is none.
    """
    image = as_array(img, "image")
    channels = image[np.newaxis] if chdim == -1 else np.moveaxis(image, chdim, 0)
    if chdim == -1 and np.size(sdims) == image.ndim - 1 > 1:
        raise ValueError(
            f"sdims has {np.size(sdims)} values for an image of shape {image.shape}; chdim=-1 "
            f"means no channel axis, so pass chdim={image.ndim - 1} if the channels are last"
        )
    colours = channels.astype(np.float32, order="C").reshape(len(channels), -1)
    positions = create_pairwise_gaussian(sdims, channels.shape[1:])
    return np.concatenate([positions, _over_sigma(colours, schan, "schan")])


def _over_sigma(features: Floats, sigma: float | Sequence[float], name: str) -> Floats:
    widths = np.asarray(sigma, np.float32).reshape(-1, 1)
    # Given too short a list, pydensecrf leaves the other features unscaled.
    if np.shape(sigma) not in ((), (len(features),)) or not (widths > 0).all():
        raise ValueError(
            f"{name} is {sigma}; expected a number above 0, or a list of {len(features)}"
        )
    features /= widths
    return features
