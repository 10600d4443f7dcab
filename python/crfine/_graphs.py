"""The expected-IoU predictors on a sparse CRF."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from numpy.typing import ArrayLike, NDArray

from crfine._candidates import Candidate, candidates_of
from crfine._engine import call

Predictor = Literal[
    "map", "crf-greedy", "crf-enum", "delta-enum", "mass-enum", "c3rf-enum", "c3rf-greedy"
]

_ARRAYS = (
    "version",
    "unary",
    "edges",
    "weights",
    "pairwise",
    "areas",
    "superpixels",
    "candidates",
    "candidate_lambdas",
)


@dataclass(frozen=True, eq=False)
class Prediction:
    """A predictor's choice on a graph."""

    labels: NDArray[Any] = field(repr=False)
    """One label for each node."""
    mask: NDArray[Any] | None = field(repr=False)
    """One label for each pixel, if the graph has `superpixels`."""
    energy: float
    expected: float | None
    """The predictor's objective, from 0 to 1. `map` has none."""
    candidates: tuple[Candidate, ...] = field(repr=False)
    chosen: int | None
    """The index of the candidate that `labels` is, if it is one."""
    unconverged: int
    """How many runs of belief propagation stopped at their limit."""


def predict(
    graph: str | os.PathLike[str] | Mapping[str, ArrayLike],
    predictor: Predictor = "delta-enum",
    *,
    metric: Literal["iou", "dice"] = "iou",
    object_only: bool | None = None,
    candidates: int | None = None,
    pool: int | None = None,
    diversity: float | None = None,
    boundary: bool | None = None,
    recompute: bool = False,
    temperature: float | None = None,
    weight_temperature: float | None = None,
    radius: float | None = None,
    disjoint: bool = False,
    threads: int | None = None,
    memory: int | str | None = None,
) -> Prediction:
    """Apply one predictor to one graph. Defaults are those of `crfine predict`.

    Args:
        graph: A graph file, or its arrays by name: `unary` (n, K), `edges` (m, 2) and `weights`
            (m), and perhaps `areas`, `pairwise`, `superpixels` and your own `candidates` (M, n).
        predictor: The rule that chooses.
        metric: What the labels should score well in.
        object_only: With two labels, aim at label 1 (the default) or at the mean of both.
        candidates: How many candidates to weigh.
        pool: Take the first distinct candidates among so many solutions.
        diversity: The energy that each solution adds to its own labels before the next is found.
        boundary: Add it only at nodes that have a differently labelled neighbour.
        recompute: Find `map` and the candidates even if the graph holds them.
        temperature: Divides the energy, for marginals and masses.
        weight_temperature: The same for the candidates' weights.
        radius: The share of the nodes that may differ from a candidate in its ball.
        disjoint: Shrink the balls until none overlap.
        threads: The most cores to use.
        memory: The budget, in bytes or as text such as "2GiB". Work that cannot fit is refused.
    """
    args: dict[str, Any] = {
        "predictor": predictor,
        "metric": metric,
        "object_only": object_only,
        "candidates": candidates,
        "pool": pool,
        "diversity": diversity,
        "boundary": boundary,
        "recompute": recompute,
        "temperature": temperature,
        "weight_temperature": weight_temperature,
        "radius": radius,
        "disjoint": disjoint,
        "threads": threads,
        "memory": str(memory or 0),
    }
    if isinstance(graph, Mapping):
        reply = call("predict", {name: graph[name] for name in _ARRAYS if name in graph}, args)
    else:
        # The helper keeps the working directory that it was started in.
        reply = call("predict", {}, {**args, "path": os.path.abspath(graph)})
    numbers = {name: reply.result[name] for name in ("energy", "expected", "chosen", "unconverged")}
    labels, mask = reply.arrays["labels"], reply.arrays.get("mask")
    return Prediction(labels, mask, candidates=candidates_of(reply), **numbers)
