"""The speed of the presets default and fast, beside what they replace."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import crfine
from bench.accuracy import guided_filter, ours
from bench.data import Data
from bench.dense import peer, problem
from bench.harness import Case, benchmark
from bench.suite import SETS, samples


@benchmark("default", peer="pydensecrf, deeplab preset")
def default(data: Data) -> Iterator[Case]:
    for photo in data.photos(most=40):
        case = problem(photo.image, photo.logits)
        ways = {
            "labels": lambda: crfine.refine(case.image, energies=case.energies, with_probs=False),
            "labels and probabilities": lambda: crfine.refine(case.image, energies=case.energies),
        }
        yield Case(ways, peer(case, "deeplab"), "from Python", agreement=None)


@benchmark("presets", peer="deeplab, or for fast the guided filter")
def presets(data: Data) -> Iterator[Case]:
    """From each network's own logits to labels."""
    for name in SETS:
        for sample in samples(replace(data, limit=data.limit or 8), name):
            given = replace(sample, given=None)
            deeplab = partial(ours, given, preset="deeplab")
            yield Case(partial(ours, given), deeplab, f"default, {name}", agreement=None)
            if sample.truth.ndim == 2:
                fast = partial(ours, given, preset="fast")
                yield Case(fast, partial(guided_filter, given), f"fast, {name}", agreement=None)
