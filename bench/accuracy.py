"""Score the default beside its peers on real networks, and print Markdown tables."""

from __future__ import annotations

import argparse
import functools
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

import crfine
from bench.data import Data, go_build
from bench.suite import (
    ALTERATIONS,
    KINDS,
    SETS,
    Mask,
    Sample,
    Scores,
    count,
    network,
    samples,
    trees,
)

Method = Callable[[Sample], "Mask | None"]
NETWORK = "network"


def ours(sample: Sample, **settings: Any) -> Mask:
    return np.asarray(
        crfine.refine(sample.image, **sample.scores, with_probs=False, **settings).labels
    )


def guided_filter(sample: Sample) -> Mask | None:
    """Resize, softmax, filter and argmax, all on only the labels that could win."""
    import cv2

    if sample.truth.ndim == 3:
        return None
    logits = sample.logits
    live = np.flatnonzero((logits.max(0) - logits).reshape(len(logits), -1).min(1) < np.log(3))
    z = np.stack([cv2.resize(logits[k], sample.truth.shape[::-1]) for k in live])
    guide = cv2.ximgproc.createGuidedFilter(sample.image, 8, 60)
    if len(logits) == 1:
        return np.asarray(guide.filter(1 / (1 + np.exp(-z[0]))) > 0.5, np.uint8)
    probs = np.exp(z - z.max(0))
    probs /= probs.sum(0)
    return np.asarray(live[np.argmax([guide.filter(p) for p in probs], 0)], np.uint8)


METHODS: dict[str, Method] = {
    "default": ours,
    "fast": functools.partial(ours, preset="fast"),
    "deeplab": functools.partial(ours, preset="deeplab"),
    "pydensecrf": functools.partial(ours, preset="pydensecrf"),  # the settings of its README
    "guided": guided_filter,
}


class Run:
    """The masks that the network and some methods give on one set."""

    def __init__(self, cases: Iterable[Sample], methods: Mapping[str, Method]) -> None:
        self.masks: dict[str, list[Mask]] = defaultdict(list)
        self.truth: list[Mask] = []
        self.binary = False
        for sample in cases:
            self.truth.append(sample.truth)
            self.binary = len(sample.logits) == 1
            before = network(sample)
            self.masks[NETWORK].append(before)
            for name, method in methods.items():
                after = method(sample)
                self.masks[name].append(before if after is None else after)
        self.scores = {
            name: Scores(np.array(list(map(count, masks, self.truth))), self.binary)
            for name, masks in self.masks.items()
        }

    def gains(self, name: str) -> Any:
        return self.scores[name].gains(self.scores[NETWORK])

    def changes(self, name: str) -> Any:
        return self.scores[name].by_image - self.scores[NETWORK].by_image

    def boundary(self, name: str) -> float:
        scores = crfine.evaluate(self.masks[name], self.truth, ignore=255, truth_map="same")
        return (scores.class_boundary_iou[1] or 0) if self.binary else scores.boundary_iou


def row(*cells: Any, head: bool = False) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
    if head:
        print("| --- " * len(cells) + "|")


def signed(values: Iterable[float]) -> str:
    return " / ".join(f"{value:+.2f}" for value in values)


def table(
    data: Data, sets: Sequence[str], methods: Mapping[str, Method], sheets: Path | None
) -> None:
    print(
        "Gains in dataset / image / boundary IoU (their standard errors; images that got worse)\n"
    )
    row("set", NETWORK, *methods, head=True)
    gains = defaultdict(list)
    for name in sets:
        run = Run(samples(data, name), methods)
        before, boundary = run.scores[NETWORK], run.boundary(NETWORK)
        cells = [f"{before.dataset:.2f} / {before.by_image.mean():.2f} / {boundary:.2f}"]
        for method in methods:
            gains[method].append([*run.gains(method), run.boundary(method) - boundary])
            errors = " / ".join(f"{e:.2f}" for e in run.scores[method].errors(before))
            worse = np.mean(run.changes(method) < 0)
            cells.append(f"{signed(gains[method][-1])} (±{errors}; {worse:.0%})")
        row(name, *cells)
        if sheets:
            draw_worst(samples(data, name), run, next(iter(methods)), sheets / f"{name}.png")
    row("mean", "", *(signed(np.mean(gains[method], 0)) for method in methods))
    row("worst", "", *(signed(np.min(gains[method], 0)) for method in methods))


def draw_worst(cases: Iterable[Sample], run: Run, method: str, path: Path, side: int = 300) -> None:
    """Draw the five images that lose most, over what was mended in green and broken in red."""
    changes = run.changes(method)
    worst, sheet = list(np.argsort(changes)[:5]), Image.new("RGB", (5 * side, 2 * side))
    for i, sample in enumerate(cases):
        if i not in worst:
            continue
        before, after = run.masks[NETWORK][i], run.masks[method][i]
        marks = np.repeat((40 + before.astype(int) * 67 % 160)[..., None], 3, -1)
        marks[(before != after) & (after == sample.truth)] = 0, 255, 0
        marks[(before != after) & (before == sample.truth)] = 255, 0, 0
        image = sample.image
        if before.ndim == 3:
            most = np.argmax((before != after).sum((1, 2)))
            image, marks = 255 * image[most] / image.max(), marks[most]
        for top, pixels in ((0, image), (side, marks)):
            panel = Image.fromarray(pixels.astype(np.uint8)).resize((side, side))
            sheet.paste(panel, (worst.index(i) * side, top))
        ImageDraw.Draw(sheet).text(
            (worst.index(i) * side, side), f"{sample.name} {changes[i]:+.1f}"
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    sheet.save(path)


def altered(data: Data, sets: Sequence[str], method: Method, ways: Sequence[str]) -> None:
    print("Gains in dataset / image IoU\n")
    row("set", *ways, head=True)
    for name in sets:
        runs = (Run(map(ALTERATIONS[way], samples(data, name)), {"": method}) for way in ways)
        row(name, *(signed(run.gains("")) for run in runs))


def thin_pixels(truth: Mask) -> Mask:
    """Return the pixels of a mask that no square of 4 pixels within it covers."""
    from scipy import ndimage

    return np.asarray(truth & ~ndimage.binary_opening(truth, np.ones((4,) * truth.ndim)))


def count_objects(truth: Mask, before: Mask, after: Mask) -> tuple[int, int]:
    """Return how many true regions the network finds, and how many of those lose every pixel."""
    from scipy import ndimage

    found = vanished = 0
    for label in np.setdiff1d(np.intersect1d(truth, before), [0, 255]):
        true, regions = ndimage.label(truth == label)
        drawn, _ = ndimage.label(before == label)
        drawn[truth == 255] = 0
        both = (true > 0) & (drawn > 0)
        (a, b), shared = np.unique([true[both], drawn[both]], axis=1, return_counts=True)
        union = np.bincount(true.ravel())[a] + np.bincount(drawn.ravel())[b] - shared
        hits, left = a[shared > union / 2], np.bincount(true[after == label], minlength=regions + 1)
        found, vanished = found + len(hits), vanished + int(np.sum(left[hits] == 0))
    return found, vanished


def structures(data: Data, sets: Sequence[str], method: Method) -> None:
    row("true pixels at most 3 wide", "the network finds", "refined", head=True)
    pole = 2
    for title, cases, label in (
        ("cracks", samples(data, "cracks"), 1),
        ("cracks, twice the size", map(ALTERATIONS["twice the size"], samples(data, "cracks")), 1),
        ("camvid's poles", samples(data, "camvid"), pole),
        ("drawn trees", trees(), 1),
    ):
        run = Run(cases, {"": method})
        thin = [thin_pixels(truth == label) for truth in run.truth]
        found = (
            np.concatenate([m[t] for m, t in zip(ms, thin, strict=True)])
            for ms in run.masks.values()
        )
        row(title, *(f"{100 * np.mean(labels == label):.1f}%" for labels in found))
    print()
    row("set", "true objects that the network finds", "vanish", head=True)
    for name in sets:
        run = Run(samples(data, name), {"": method})
        row(name, *np.sum(list(map(count_objects, run.truth, *run.masks.values())), 0))


CANDIDATES: list[dict[str, Any]] = [
    {},
    {"evidence_weight": 1.5},
    {"evidence_weight": 4},
    {"evidence_rounds": 1},
    {"bilateral_weight": 1.3},
    {"bilateral_weight": 4},
    {"prune": 0.15},
    {"prune": 0.35},
]


def left_out(data: Data, sets: Sequence[str]) -> None:
    """Choose among the default's neighbours without one kind of data, and score on that kind."""
    methods = {str(settings): functools.partial(ours, **settings) for settings in CANDIDATES}
    gains = {}
    for name in sets:
        run = Run(samples(data, name), methods)
        gains[name] = np.array([run.gains(method) for method in methods])
    row("left out", "chosen on the other kinds", "dataset / image IoU", "the default", head=True)
    held = []
    for kind in KINDS.values():
        others = np.array([gain for name, gain in gains.items() if name not in kind])
        # The mean gain, and as much again of the worst loss.
        best = np.argmax(others.mean((0, 2)) + np.minimum(others.min((0, 2)), 0))
        for name in (name for name in kind if name in gains):
            held.append((gains[name][best], gains[name][0]))
            row(name, CANDIDATES[best] or "the default", *map(signed, held[-1]))
    row("mean", "", *map(signed, np.mean(held, 0)))


def main(root: Path, options: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m bench DATA accuracy", description=__doc__)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS, metavar="SET")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--limit", type=int, metavar="N", help="at most N images of each set")
    parser.add_argument("--quick", dest="limit", action="store_const", const=3, help="--limit 3")
    parser.add_argument(
        "--sheets", type=Path, metavar="DIR", help="draw each set's five worst images"
    )
    instead = parser.add_argument_group(
        "other tables, for the first method"
    ).add_mutually_exclusive_group()
    instead.add_argument(
        "--altered", nargs="*", choices=ALTERATIONS, help="other sizes and sharpness"
    )
    instead.add_argument("--structures", action="store_true", help="thin lines and whole objects")
    instead.add_argument("--left-out", action="store_true", help="choose without one kind of data")
    arguments = parser.parse_args(options)
    os.environ["CRFINE_BINARY"] = str(go_build())
    data, first = Data(root, Path(), arguments.limit), METHODS[arguments.methods[0]]
    if arguments.altered is not None:
        altered(data, arguments.sets, first, arguments.altered or list(ALTERATIONS))
    elif arguments.structures:
        structures(data, arguments.sets, first)
    elif arguments.left_out:
        left_out(data, arguments.sets)
    else:
        table(data, arguments.sets, {m: METHODS[m] for m in arguments.methods}, arguments.sheets)
