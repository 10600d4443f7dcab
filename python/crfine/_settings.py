"""The keywords that choose settings and scores. The engine alone knows and checks their values."""

from __future__ import annotations

import codecs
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

    A name may end in an underscore, as `lambda_` must.

    The parameter file is read here, so that the choice can travel to other machines.
    """
    given = {k.removesuffix("_"): _spelled(v) for k, v in settings.items() if v is not None}
    choice = {"preset": preset, "settings": given}
    if config is None:
        return choice
    data = Path(config).read_bytes()
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = data.decode("utf-16" if wide else "utf-8", errors="replace")
    return {**choice, "config": text, "config_name": os.fspath(config)}


def _spelled(value: Any) -> Any:
    """JSON has no NaN, but the engine reads it as text."""
    value = value.tolist() if hasattr(value, "tolist") else value
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def by_kind(logits: Any, probs: Any, energies: Any, labels: Any) -> dict[str, Any]:
    """Return the four keywords for scores, each of which names the engine's kind."""
    return {"logits": logits, "probs": probs, "energies": energies, "labels": labels}


def one_kind(scores: Mapping[str, Any]) -> tuple[str, Any]:
    """Return the name and value of the only keyword that is not None."""
    given = [(kind, value) for kind, value in scores.items() if value is not None]
    if len(given) != 1:
        found = " and ".join(kind for kind, _ in given) or "no scores"
        raise ValueError(f"found {found}; expected one of {', '.join(f'{k}=' for k in scores)}")
    return given[0]


def choose_scores(
    kinds: Mapping[str, Any], options: Mapping[str, Any]
) -> tuple[Any, dict[str, Any]]:
    """Return the only scores given, and the choice that says what kind they are."""
    kind, scores = one_kind(kinds)
    if options.get("kind") not in (None, "auto", kind):
        raise ValueError(f"found {kind}= and kind={options['kind']!r}; the keyword says the kind")
    return scores, choose_options({**options, "kind": kind})


def choose_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """As `choose`, with the preset and the parameter file among the settings."""
    settings = dict(options)
    return choose(settings.pop("preset", None), settings.pop("config", None), settings)
