"""The keywords that choose settings and scores. The engine alone knows and checks their values."""

from __future__ import annotations

import codecs
import functools
import math
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

Config = str | os.PathLike[str]
_P = ParamSpec("_P")
_R = TypeVar("_R")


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


def scores_by_keyword(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Have a function tell those who pass it scores by position which keywords it takes."""

    @functools.wraps(function)
    def checked(*args: _P.args, **keywords: _P.kwargs) -> _R:
        if len(args) > function.__code__.co_argcount:
            raise TypeError(
                f"{function.__name__}() found an array or a value without a keyword; say what "
                "the scores are with logits=, probs=, energies= or labels="
            )
        return function(*args, **keywords)

    return checked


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
