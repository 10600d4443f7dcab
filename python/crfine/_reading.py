"""How an input was read, and how a batch is to be."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from crfine._engine import Lazy, as_array, call

_MOST_OFFERED = 64
"""The engine looks at no more items of a batch, and as a rule at three or fewer."""

_PIECE = 1 << 22


class Reading(dict[str, Any]):
    """How an input was read. Its keys are attributes too, and `str` gives it in one line.

    They are those of "reading" in `crfine refine --json`, such as `kind` and `void`.
    """

    def __init__(self, fields: dict[str, Any], line: str) -> None:
        super().__init__(fields)
        self._line = line

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None

    def __str__(self) -> str:
        return self._line


def offered(items: Sequence[Any]) -> list[Any]:
    """Return as many items as the engine may look at, evenly spread."""
    count = min(len(items), _MOST_OFFERED)
    return [items[place * len(items) // count] for place in range(count)]


def settle(items: Sequence[dict[str, Any]], choice: dict[str, Any]) -> Any:
    """Return the "dataset" of a choice, from items with an image, scores and perhaps `valid`."""
    kind, items = choice["settings"]["kind"], offered(items)
    arrays = {}
    for place, item in enumerate(items):
        for name, key in ("image", "image"), ("scores", kind), ("valid", "valid"):
            try:
                array = as_array(item[key], key)
            except (KeyError, TypeError, ValueError):
                continue  # the item reports it in its turn
            arrays[f"{name} {place}"] = Lazy(array.shape, array.dtype, array.__getitem__, _PIECE)
    return call("settle", arrays, {**choice, "items": len(items)}).result
