"""The default preset, beside the most accurate of pydensecrf's usual settings."""

from __future__ import annotations

from collections.abc import Iterator

import crfine
from bench.data import Data
from bench.dense import peer, problem
from bench.harness import Case, benchmark


@benchmark("default", peer="pydensecrf, deeplab preset")
def default(data: Data) -> Iterator[Case]:
    for photo in data.photos(most=40):
        case = problem(photo.image, photo.logits)
        ways = {
            "labels": lambda: crfine.refine(case.image, energies=case.energies, with_probs=False),
            "labels and probabilities": lambda: crfine.refine(case.image, energies=case.energies),
        }
        yield Case(ways, peer(case, "deeplab"), "from Python", agreement=None)
