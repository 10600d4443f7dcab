"""Diverse masks, as `refine` and `segment` return them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from crfine._engine import Reply


@dataclass(frozen=True, eq=False)
class Candidate:
    """One of several diverse masks."""

    labels: NDArray[Any] = field(repr=False)
    weight: float
    """The share of the belief that lies on it. The weights sum to 1."""
    expected: float
    """Its expected IoU (or Dice) under that belief, from 0 to 1."""
    energy: float
    """Its energy in the CRF."""


def candidates_of(reply: Reply) -> tuple[Candidate, ...]:
    """Return the candidates in a reply of the engine, of which there may be none."""
    masks = reply.arrays.get("candidates")
    if masks is None:
        return ()
    numbers = reply.result["candidates"]
    return tuple(Candidate(mask, **each) for mask, each in zip(masks, numbers, strict=True))
