"""Data sets, which the engine reads from folders."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from crfine._engine import as_array
from crfine._settings import Config, choose, one_kind

Examples = str | os.PathLike[str] | Iterable[Any]
TruthMap = Mapping[int, int] | int | str


def spell_map(truth_map: TruthMap | None) -> str:
    """Return a map of ids as the flag --truth-map has it."""
    if isinstance(truth_map, Mapping):
        return ",".join(f"{given}:{label}" for given, label in truth_map.items())
    return "" if truth_map is None else str(truth_map)


def choose_examples(
    kinds: Mapping[str, Any], preset: str | None, config: Config | None, settings: Mapping[str, Any]
) -> tuple[Examples, dict[str, Any]]:
    """Return the only scores given, and the choice. Plain `scores` leave their kind open."""
    kind, given = one_kind(kinds)
    return given, choose(
        preset, config, settings if kind == "scores" else {**settings, "kind": kind}
    )


@contextmanager
def as_folders(parts: Mapping[str, Any]) -> Iterator[list[Path]]:
    """Yield a folder for each part. Arrays go to temporary ones, one at a time."""
    named = [isinstance(part, str | os.PathLike) for part in parts.values()]
    if all(named):
        yield [Path(part) for part in parts.values()]
        return
    if any(named):
        raise ValueError(f"found both folders and arrays; give {', '.join(parts)} alike")
    with tempfile.TemporaryDirectory(prefix="crfine-") as temporary:
        folders = [Path(temporary, name) for name in parts]
        counts = dict.fromkeys(parts, 0)
        for folder, (name, arrays) in zip(folders, parts.items(), strict=True):
            folder.mkdir()
            for array in arrays:
                np.save(folder / f"{counts[name]:06}.npy", as_array(array, name))
                counts[name] += 1
        if len(set(counts.values())) > 1 or 0 in counts.values():
            raise ValueError(f"found these numbers of arrays: {counts}; expected as many of each")
        yield folders
