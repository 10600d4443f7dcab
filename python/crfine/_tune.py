"""Choosing the settings from examples with ground truth."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from crfine._engine import call
from crfine._examples import Examples, TruthMap, as_folders, choose_examples, spell_map
from crfine._settings import Config, by_kind


@dataclass(frozen=True)
class Tuned:
    """Recommended settings, and what they are worth. Scores are in percent."""

    metric: str
    baseline: float
    """The score of the scores' own argmax."""
    start: float
    """The score of the settings that the search began with."""
    cross_validated: float
    """Each image is scored with settings that were found without it."""
    standard_error: float
    """That of `cross_validated - baseline`."""
    in_sample: float
    """The recommended settings on the images that chose them, which is optimistic."""
    uses_crf: bool
    kept_start: bool
    """The search did worse than its start on held-out images, so the start is recommended."""
    images: int
    folds: int
    trials: int
    refinements: int
    out_of_time: bool
    settings: dict[str, Any] = field(repr=False)
    """Keywords for `crfine.refine`."""
    toml: str = field(repr=False)
    """The text of the parameter file."""
    summary: str = field(repr=False)
    without_fit: float | None = None
    with_fit: float | None = None

    def __str__(self) -> str:
        return self.summary


def tune(
    images: Examples,
    scores: Examples | None = None,
    truth: Examples | None = None,
    *,
    logits: Examples | None = None,
    probs: Examples | None = None,
    energies: Examples | None = None,
    labels: Examples | None = None,
    truth_map: TruthMap | None = None,
    output: Config | None = None,
    metric: str = "dataset-miou",
    seconds: float = 600,
    folds: int = 3,
    seed: int = 0,
    fit: Literal["none", "weights", "compatibility"] = "none",
    loss: Literal["iou", "cross-entropy"] = "iou",
    preset: str | None = None,
    config: Config | None = None,
    **fixed: Any,
) -> Tuned:
    """Search for the settings that score best, and cross-validate the search.

    Args:
        images, scores, truth: Each a folder, as for `crfine tune`, or an iterable of arrays.
            Arrays are written to a temporary folder one at a time, so they need not fit in memory.
        logits, probs, energies, labels: In place of `scores`, to say what kind they are.
        truth_map: The label of each id of the truth: a dict, a shift such as -1, or "cityscapes".
        output: A parameter file to write.
        metric: dataset-miou, image-miou, dice, image-dice, object-iou or object-dice.
        seconds: The most time to take.
        folds, seed: The number of parts for cross-validation, and what shuffles them.
        fit: What to learn by gradient after the search: a weight for each class, or each pair.
        loss: What `fit` minimises.
        preset, config: Where the search starts.
        **fixed: Settings that the search must leave as given.
    """
    kinds = {"scores": scores, **by_kind(logits, probs, energies, labels)}
    given, choice = choose_examples(kinds, preset, config, fixed)
    if truth is None:
        raise ValueError("found no truth; expected a folder or a label map for each image")
    parts = {"image": images, "scores": given, "truth": truth}
    with as_folders(parts) as folders:
        args = {
            "folders": folders,
            "output": None if output is None else Path(output),
            "truth_map": spell_map(truth_map),
            "keep": list(choice["settings"]),
            "metric": metric,
            "seconds": seconds,
            "folds": folds,
            "seed": seed,
            "fit": fit,
            "loss": loss,
        }
        result = call("tune", args={**choice, **args}).result
    return Tuned(**result.pop("scores"), **result)
