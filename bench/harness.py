"""Runs crfine and a peer in turn on the same inputs.

A benchmark is a generator of cases, in any module of this package:

    @benchmark("decide", peer="RankSEG")
    def decide(data: Data) -> Iterator[Case]:
        import rankseg  # a missing peer skips this benchmark alone

        for photo in data.photos():
            yield Case(ours=lambda: ..., peer=lambda: ...)

Each case is run before the next is asked for, so a lambda may use the loop's variables.
"""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from bench.data import Data
from crfine._engine import call

Run = Callable[[], Any]


class Timed(NamedTuple):
    """What a run returns if it keeps its own time, as a Go program does."""

    seconds: float
    value: Any = None


def same_labels(ours: Any, peer: Any) -> float | None:
    """Return the percentage of equal labels. Floats are (K, ...) scores, and give their argmax."""
    if ours is None or peer is None:
        return None
    first, second = (
        (a.argmax(0) if a.dtype.kind == "f" else a).ravel() for a in map(np.asarray, (ours, peer))
    )
    return 100 * float(np.mean(first == second))


@dataclass
class Case:
    """One input. Cases with the same label make one row for each way of running ours."""

    ours: Run | Mapping[str, Run]
    """Several named ways share one run of the peer."""
    peer: Run | None = None
    label: str = ""
    agreement: Callable[[Any, Any], float | None] | None = same_labels
    warm_up: bool = True
    """False for runs so long that a first, untimed one would change nothing."""
    mean_of: str = ""
    """Rows that share this name get one more, with their geometric mean."""


@dataclass
class Row:
    """The measurements behind one line of the table."""

    name: str
    peer: str
    mean_of: str = ""
    ours_seconds: list[float] = field(default_factory=list)
    peer_seconds: list[float] = field(default_factory=list)
    agreements: list[float] = field(default_factory=list)

    def summary(self) -> dict[str, Any]:
        """Return medians over the cases, and the worst ratio and agreement."""
        ratios = [p / o for o, p in zip(self.ours_seconds, self.peer_seconds, strict=False)]
        return {
            "row": self.name,
            "cases": len(self.ours_seconds),
            "crfine_ms": 1000 * statistics.median(self.ours_seconds),
            "peer": self.peer if ratios else None,
            "peer_ms": 1000 * statistics.median(self.peer_seconds) if ratios else None,
            "ratio": statistics.median(ratios) if ratios else None,
            "least_ratio": min(ratios, default=None),
            "least_agreement": min(self.agreements, default=None),
        }


def geometric_mean(name: str, rows: list[Row]) -> dict[str, Any]:
    """Summarize rows that have a peer. The least ratio is that of the worst row."""
    parts = [row.summary() for row in rows]
    means = ("crfine_ms", "peer_ms", "ratio")
    return {
        **parts[0],
        **{key: statistics.geometric_mean(part[key] for part in parts) for key in means},
        "row": name,
        "cases": sum(part["cases"] for part in parts),
        "least_ratio": min(part["ratio"] for part in parts),
        "least_agreement": min((a for row in rows for a in row.agreements), default=None),
    }


class Benchmark(NamedTuple):
    """A registered generator of cases."""

    name: str
    peer: str
    cases: Callable[[Data], Iterable[Case]]


BENCHMARKS: dict[str, Benchmark] = {}


def benchmark(name: str, peer: str = "") -> Callable[[Callable[[Data], Iterable[Case]]], Benchmark]:
    """Register a generator of cases."""

    def register(cases: Callable[[Data], Iterable[Case]]) -> Benchmark:
        BENCHMARKS[name] = Benchmark(name, peer, cases)
        return BENCHMARKS[name]

    return register


def measure(bench: Benchmark, data: Data, only: str = "") -> list[dict[str, Any]]:
    """Run the rows of a benchmark whose names contain `only`, and summarize them.

    Ours runs once untimed before a row's first case, which starts its helper process. So does
    a peer that takes under a tenth of a second. The helper drops the kernels that it has kept
    before each timing, so no row gains from the one before it.
    """
    rows: dict[str, Row] = {}
    for case in bench.cases(data):
        ways = case.ours if isinstance(case.ours, Mapping) else {"": case.ours}
        named = {", ".join(filter(None, (bench.name, case.label, w))): ways[w] for w in ways}
        named = {name: run for name, run in named.items() if only in name}
        first = any(name not in rows for name in named)
        peer = _time(case.peer) if case.peer and named else None
        if case.peer and peer and first and peer.seconds < 0.1:
            peer = _time(case.peer)
        for name, run in named.items():
            if name not in rows:
                rows[name] = Row(name, bench.peer, case.mean_of)
                if case.warm_up:
                    run()
            call("drop_spares")
            _record(rows[name], _time(run), peer, case)
    summaries = [row.summary() for row in rows.values()]
    for group in dict.fromkeys(row.mean_of for row in rows.values() if row.mean_of):
        members = [row for row in rows.values() if row.mean_of == group]
        summaries.append(geometric_mean(f"{bench.name}, geometric mean, {group}", members))
    return summaries


def _time(run: Run) -> Timed:
    start = time.perf_counter()
    value = run()
    return value if isinstance(value, Timed) else Timed(time.perf_counter() - start, value)


def _record(row: Row, ours: Timed, peer: Timed | None, case: Case) -> None:
    row.ours_seconds.append(ours.seconds)
    if peer is None:
        return
    row.peer_seconds.append(peer.seconds)
    if case.agreement and (agreement := case.agreement(ours.value, peer.value)) is not None:
        row.agreements.append(agreement)
