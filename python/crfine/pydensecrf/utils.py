"""pydensecrf's helpers, which make unary energies and feature arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

from crfine._engine import as_array
from crfine.pydensecrf._mistakes import warn

__all__ = [
    "compute_unary",
    "create_pairwise_bilateral",
    "create_pairwise_gaussian",
    "softmax_to_unary",
    "unary_from_labels",
    "unary_from_softmax",
]

Floats = NDArray[np.float32]

_RINGING = 0.25
"""How far bicubic resizing takes probabilities beyond 0 and 1."""


def unary_from_labels(
    labels: Any, n_labels: int, gt_prob: float, zero_unsure: bool = True
) -> Floats:
    """Return (n_labels, N) energies that give each pixel's label the probability `gt_prob`.

    With `zero_unsure`, 0 marks an unknown pixel and the labels are 1 to `n_labels`. Without it,
    they are 0 to `n_labels` - 1.
    """
    if not 0 < gt_prob < 1:
        raise ValueError(f"gt_prob is {gt_prob}; expected a probability above 0 and below 1")
    given = _plain(labels, "labels").ravel()
    first, n_labels = int(bool(zero_unsure)), int(n_labels)
    low, high = (given.min(), given.max()) if given.size else (first, first)
    whole = given.dtype.kind != "f" or (given == given // 1).all()
    if not whole or low < first - n_labels or high >= first + n_labels:
        wrong = (given != given // 1) | (given < first - n_labels) | (given >= first + n_labels)
        raise ValueError(
            f"labels holds {given[wrong][0]}; expected whole numbers from 0 to "
            f"{first + n_labels - 1}, as n_labels is {n_labels} and zero_unsure is {zero_unsure}"
        )
    columns = given.astype(np.intp)
    if low < 0:
        warn(f"labels holds {low}, which counts back from the last label and does not mean unknown")
        columns[columns < 0] += n_labels
    elif zero_unsure and high == n_labels - 1 > 0 and np.bincount(columns).all():
        warn(
            f"labels runs from 0 to {int(high)}, but with zero_unsure 0 means unknown and the "
            f"labels are 1 to {n_labels}; if 0 is the background, pass zero_unsure=False"
        )
    if n_labels > 1 and gt_prob * n_labels <= 1:
        warn(f"gt_prob is {gt_prob}, which is no better than chance among {n_labels} labels")
    table = np.full((n_labels, n_labels), (1 - gt_prob) / max(n_labels - 1, 1))
    np.fill_diagonal(table, gt_prob)
    if zero_unsure:
        table = np.column_stack([np.full(n_labels, 1 / n_labels), table])
    energies: Floats = -np.log(table).astype(np.float32)
    return energies.take(columns, axis=1)


def unary_from_softmax(sm: Any, scale: float | None = None, clip: float | None = 1e-5) -> Floats:
    """Return (K, N) energies for probabilities of shape (K, ...).

    `scale` below 1 mixes in the uniform distribution. Probabilities are kept within [clip, 1].
    """
    probs = _plain(sm, "sm")
    sample = probs[(slice(None), *(slice(None, None, 1 + n // 8) for n in probs.shape[1:]))]
    if sample.size and (sample.min() < -_RINGING or sample.max() > 1 + _RINGING):
        warn(
            f"sm holds values from {sample.min():g} to {sample.max():g}, and not probabilities; "
            "scale them to 0-1, or for logits pass their negative to setUnaryEnergy"
        )
    probs = probs.reshape(len(probs), -1)
    probs = probs if probs.dtype.kind == "f" else probs.astype(np.float32)
    if scale is not None:
        if not 0 < scale <= 1:
            raise ValueError(f"scale is {scale}; expected a number above 0, and at most 1")
        probs = (scale * probs).astype(np.result_type(probs, np.float32), copy=False)
        probs += (1 - scale) / len(probs)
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
    features = _over_sigma(_positions(shape), sdims, "sdims")
    return features.reshape(len(sdims), -1) if _is_list(sdims) else features


def create_pairwise_bilateral(
    sdims: float | Sequence[float], schan: float | Sequence[float], img: Any, chdim: int = -1
) -> Floats:
    """Return features of position, over `sdims`, and of the image's channels, over `schan`.

    `chdim` is the axis of the channels. As in pydensecrf, -1 means that there is none.
    """
    image = _plain(img, "image")
    channels = image[np.newaxis] if chdim == -1 else np.moveaxis(image, chdim, 0)
    hint = ""
    if chdim == -1:
        hint = f"; chdim=-1 means no channel axis, so pass chdim={image.ndim - 1} if they are last"
    positions = _over_sigma(_positions(channels.shape[1:]), sdims, "sdims", hint)
    colours = channels.astype(np.float32, order="C").reshape(len(channels), -1)
    return np.concatenate([positions, _over_sigma(colours, schan, "schan")])


def _create_pairwise_gaussian_2d(sx: float, sy: float, shape: Sequence[int]) -> Floats:
    return create_pairwise_gaussian((sx, sy), shape[:2])


def _create_pairwise_bilateral_2d(
    sx: float, sy: float, sr: float, sg: float, sb: float, img: Any
) -> Floats:
    return create_pairwise_bilateral((sx, sy), (sr, sg, sb), img[..., :3], 2)


def _plain(value: Any, name: str) -> NDArray[Any]:
    """Also take masked arrays and arrays of objects, as pydensecrf does."""
    if np.any(getattr(value, "_mask", False)):
        warn(f"{name} is a masked array, whose hidden values count as data; pass its .filled()")
    if isinstance(value, np.ndarray):
        value = np.asarray(value, float if value.dtype == object else None)
    return as_array(value, name)


def _is_list(sigma: Any) -> TypeGuard[Sequence[float]]:
    return bool(np.iterable(sigma))


def _positions(shape: Sequence[int]) -> Floats:
    return np.indices(tuple(shape), np.float32).reshape(len(shape), -1)


def _over_sigma(
    features: Floats, sigma: float | Sequence[float], name: str, hint: str = ""
) -> Floats:
    widths = np.asarray(list(sigma) if _is_list(sigma) else sigma, np.float32).reshape(-1, 1)
    scaled = len(widths) if _is_list(sigma) else len(features)
    if scaled > len(features) or not (abs(widths) > 0).all():
        raise ValueError(
            f"{name} is {sigma}; expected a number above 0, or a list of {len(features)}"
        )
    if (widths < 0).any():
        warn(f"{name} is {sigma}; expected widths above 0")
    if features[scaled:].any():
        warn(
            f"{name} has {scaled} of {len(features)} values, and the other features are left "
            f"unscaled{hint or '; give one for each, or a single number that is not in a list'}"
        )
    features[:scaled] /= widths
    return features
