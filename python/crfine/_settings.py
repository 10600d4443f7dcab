"""The keywords that choose settings and scores. The engine alone knows and checks their values."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

Config = str | os.PathLike[str]


def choose(
    preset: str | None, config: Config | None, settings: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the arguments that fill the engine's `service.Choice`. None means unset.

    The parameter file is read here, so that the choice can travel to other machines.
    """
    given = {name: _spelled(value) for name, value in settings.items() if value is not None}
    choice = {"preset": preset, "settings": given}
    if config is None:
        return choice
    text = Path(config).read_text(encoding="utf-8-sig")
    return {**choice, "config": text, "config_name": os.fspath(config)}


def _spelled(value: Any) -> Any:
    """JSON has no NaN, but the engine reads it as text."""
    value = value.tolist() if hasattr(value, "tolist") else value
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def one_kind(**scores: Any) -> tuple[str, Any]:
    """Return the name and value of the only keyword that is not None."""
    given = [(kind, value) for kind, value in scores.items() if value is not None]
    if len(given) != 1:
        found = " and ".join(kind for kind, _ in given) or "no scores"
        raise ValueError(f"found {found}; expected one of {', '.join(f'{k}=' for k in scores)}")
    return given[0]
