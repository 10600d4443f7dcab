"""The engine's plan for an image that is read piece by piece.

A plan holds what must be the same all over the image, such as its scaling. It is plain data, so
tiles can be refined in any process and still agree.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from crfine._engine import Lazy, Reply, call

Window = dict[str, list[int]]
"""A box, by its "origin" and "shape"."""


def slices(window: Window) -> tuple[slice, ...]:
    """Return the index of a window."""
    return tuple(slice(at, at + n) for at, n in zip(window["origin"], window["shape"], strict=True))


@dataclass(frozen=True)
class Plan:
    """What the engine made of an input."""

    engine: dict[str, Any]
    """For the engine alone to read."""
    layout: dict[str, Any]
    kind: str
    ids: list[int]
    bands: int
    """The number of the image's bands that are not alpha."""
    budget: int
    needs_rule: bool
    multilabel: bool
    """Whether the labels have a mask for each of `ids`, along their first axis."""
    reading: dict[str, Any]
    """The arguments of its `Reading`."""
    threads: int | None

    @classmethod
    def of(cls, arrays: Mapping[str, Lazy], choice: dict[str, Any]) -> Plan:
        """Have the engine read what it needs of "image", "scores" and perhaps "valid"."""
        threads = choice["settings"].get("threads")
        return cls(**call("inspect", arrays, choice).result, threads=threads)

    @property
    def values(self) -> list[int]:
        """What a mask can hold."""
        return [0, 1] if self.multilabel else self.ids

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the labels."""
        return np.min_scalar_type(max(self.values))

    def call(
        self,
        name: str,
        arrays: Mapping[str, Any] | None = None,
        errands: Mapping[str, Any] | None = None,
        **args: Any,
    ) -> Reply:
        """Make a call that follows this plan."""
        args |= {"plan": self.engine, "threads": self.threads}
        return call(name, arrays, args, errands=errands)
