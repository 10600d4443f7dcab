"""The solvers side by side, on one's own data."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from crfine._engine import call
from crfine._examples import Examples, TruthMap, as_folders, choose_examples, spell_map
from crfine._settings import Config, by_kind


def compare_solvers(
    images: Examples,
    scores: Examples | None = None,
    truth: Examples | None = None,
    *,
    logits: Examples | None = None,
    probs: Examples | None = None,
    energies: Examples | None = None,
    labels: Examples | None = None,
    truth_map: TruthMap | None = None,
    page: str | os.PathLike[str] | None = None,
    solvers: Sequence[str] | None = None,
    lambdas: Sequence[float] | None = None,
    samples: int = 3,
    preset: str | None = None,
    config: Config | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Run solvers on the same CRFs, and return what `crfine compare solvers --json` prints.

    Args:
        images: A folder, or an iterable of arrays.
        scores: The same for the scores, whose kind is found from their values.
        truth: The same for ground truths, if there are any.
        logits: In place of `scores`, to say what kind they are.
        probs: Likewise.
        energies: Likewise.
        labels: Likewise.
        truth_map: The label of each id of the truth: a dict, a shift such as -1, or "cityscapes".
        page: An HTML file to write, with plots and overlays.
        solvers: Names, each with any settings of its own, as in "efw:lambda=0.3". All by default.
        lambdas: The weights to try with each solver that has one. An empty list tries none.
        samples: How many images the page shows.
        preset: Where the kernels come from. The default is the paper's, "frank-wolfe".
        config: A parameter file, in place of a preset.
        **settings: Such as `iterations` and `bilateral_weight`.

    Raises:
        ValueError: An image or a setting is wrong.
    """
    kinds = {"scores": scores, **by_kind(logits, probs, energies, labels)}
    given, choice = choose_examples(kinds, preset, config, settings)
    args = {
        **choice,
        "page": None if page is None else Path(page),
        "solvers": solvers.split(",") if isinstance(solvers, str) else solvers,
        "truth_map": spell_map(truth_map),
        "lambdas": lambdas,
        "samples": samples if page else 0,
    }
    parts = {"images": images, "scores": given} | ({} if truth is None else {"truth": truth})
    with as_folders(parts) as folders:
        return dict(call("compare-solvers", args={**args, "folders": folders}).result)
