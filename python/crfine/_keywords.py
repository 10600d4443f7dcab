"""The keywords that crfine's functions take, for type checkers and editors.

The engine defines the settings, and `crfine refine --help` explains each. A test keeps this list
equal to the engine's.
"""

import os
from collections.abc import Sequence
from typing import Any, TypedDict

Numbers = float | Sequence[float]


class Settings(TypedDict, total=False):
    """A preset or a parameter file, and the settings that override it."""

    preset: str | None
    config: str | os.PathLike[str] | None

    # Weighing the scores
    strength: float | None
    evidence_weight: float | None
    evidence_sigma: Numbers | None
    evidence_color_sigma: Numbers | None
    evidence_step: int | None
    evidence_rounds: int | None
    detail_width: int | None
    prune: float | None
    sharpness: float | None

    # Pairwise terms
    spatial_sigma: Numbers | None
    spatial_weight: float | None
    spatial_compatibility: Any
    bilateral_sigma: Numbers | None
    bilateral_color_sigma: Numbers | None
    bilateral_weight: float | None
    bilateral_compatibility: Any
    local_sigma: Numbers | None
    local_color_sigma: Numbers | None
    local_weight: float | None
    local_compatibility: Any
    balance: float | None
    min_peak: float | None
    thin_width: float | None
    normalization: str | None
    spacing: Numbers | None

    # Solver
    solver: str | None
    iterations: int | None
    lambda_: float | None
    exponent: float | None
    step_rule: str | None
    step: float | None
    steps: Numbers | None
    tolerance: float | None
    rounding: str | None

    # Decision
    decide: str | None
    mix: float | None
    presence: float | None

    # Candidates
    candidates: int | None
    diversity: float | None
    weight_temperature: float | None
    predictor: str | None
    ball_radius: float | None
    ball_temperature: float | None

    # Reading the input
    score_scale: float | None
    label_axis: str | None
    band_axis: str | None
    temperature: float | None
    confidence: float | None
    classes: int | None
    ignore: int | None
    background: float | None
    ids: int | Sequence[int] | None
    multilabel: bool | None
    placement: str | None
    score_box: Sequence[float] | None
    align_corners: bool | None
    alpha: str | None
    nodata: float | None
    intensity_range: Numbers | None

    # Resources
    threads: int | None
    memory: int | str | None


class RefineOptions(Settings, total=False):
    """The settings, and what a result holds besides labels. Only probabilities are the default."""

    with_probs: bool
    with_energy: bool
    with_trace: bool
    with_bounds: bool
    timeout: float | None
