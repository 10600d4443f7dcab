"""Thirty DivMBest solutions beside PyMaxflow, on the problems in graphs/binary.

crfine's time has everything: validation, indexing, penalties and cuts. PyMaxflow is handed the
30 penalized problems ready made, and builds each with its array calls. Each side's time is the
best of three.
"""

from __future__ import annotations

import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.data import Data, go_build
from bench.harness import Case, Timed, benchmark

LAMBDA = 0.3


def ours(path: Path, variant: str, output: Path) -> Timed:
    command = [str(part) for part in (go_build("./bench/divmbest"), path, LAMBDA, variant, output)]
    return Timed(float(subprocess.check_output(command)), np.load(output))


class Series:
    """The problems that a run of DivMBest poses, for PyMaxflow to solve."""

    def __init__(self, path: Path, variant: str, solutions: NDArray[Any]) -> None:
        with np.load(path) as graph:
            unary, edges = graph["unary"].astype(np.float64), graph["edges"]
            weights = graph["weights"].astype(np.float64)
        self.edges = (*np.ascontiguousarray(edges.T), weights, weights)
        self.nodes = np.arange(len(unary))
        self.unaries, self.changes = [], []
        added = unary
        for labels in solutions:
            self.unaries.append(np.ascontiguousarray(unary.T))
            changed = np.flatnonzero(added.any(1))
            self.changes.append((changed, *np.ascontiguousarray(added[changed].T)))
            cut = edges[labels[edges[:, 0]] != labels[edges[:, 1]]]
            penalized = np.unique(cut) if variant == "boundary" else self.nodes
            added = np.zeros_like(unary)
            added[penalized, labels[penalized]] = LAMBDA
            unary = unary + added

    def _build(self) -> Any:
        import maxflow

        flow = maxflow.GraphFloat(len(self.nodes), len(self.edges[0]))
        flow.add_nodes(len(self.nodes))
        flow.add_edges(*self.edges)
        return flow

    def afresh(self) -> Iterator[NDArray[np.bool_]]:
        for first, second in self.unaries:
            flow = self._build()
            flow.add_grid_tedges(self.nodes, second, first)
            flow.maxflow()
            yield flow.get_grid_segments(self.nodes)

    def reusing_trees(self) -> Iterator[NDArray[np.bool_]]:
        flow = self._build()
        for step, (changed, first, second) in enumerate(self.changes):
            if len(changed):
                flow.add_grid_tedges(changed, second, first)
                if step:
                    flow.mark_grid_nodes(changed)
            flow.maxflow(reuse_trees=step > 0)
            yield flow.get_grid_segments(self.nodes)


def best_of_three(solve: Callable[[], Iterator[NDArray[np.bool_]]]) -> Timed:
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        solutions = list(solve())
        seconds.append(time.perf_counter() - start)
    return Timed(min(seconds), np.array(solutions))


@benchmark("divmbest", peer="PyMaxflow")
def divmbest(data: Data) -> Iterator[Case]:
    import maxflow  # noqa: F401

    for path in data.some(sorted((data.root / "graphs/binary").glob("*.npz"))):
        for variant in ("boundary", "plain"):
            run = partial(ours, path, variant, data.scratch / "solutions.npy")
            series = Series(path, variant, run().value)
            yield Case(run, partial(best_of_three, series.afresh), variant)
            yield Case(
                run, partial(best_of_three, series.reusing_trees), f"{variant}, peer's flow reused"
            )
