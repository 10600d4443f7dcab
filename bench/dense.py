"""Dense CRF inference beside pydensecrf, on photos and on inputs that nothing was tuned to."""

from __future__ import annotations

import multiprocessing
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import crfine
from bench.data import Data, Photo, resize
from bench.harness import Case, Run, Timed, benchmark
from bench.interfaces import in_go, refine_three_ways
from crfine._engine import call
from crfine.pydensecrf import densecrf as drop_in

ITERATIONS = 10
SOLVERS = "mf fw l2fw efw lpfw befw cccp convex-fw pgd pgm admm emd".split()  # noqa: SIM905
KERNELS = {"deeplab": (1, 3, 67, 3, 4), "pydensecrf": (3, 3, 80, 13, 10)}


class Problem(NamedTuple):
    """An (H, W, 3) image and its (K, H, W) energies."""

    image: NDArray[np.uint8]
    energies: NDArray[np.float32]
    matrix: NDArray[np.float32] | None = None


def problem(image: NDArray[Any], logits: NDArray[Any]) -> Problem:
    return Problem(np.array(image, order="C"), np.ascontiguousarray(-logits, np.float32))


def infer(module: Any, case: Problem, preset: str) -> NDArray[np.float32]:
    """The usual pydensecrf recipe, from the constructor to an array."""
    sxy, weight, bilateral_sxy, srgb, bilateral_weight = KERNELS[preset]
    unit = 1 if case.matrix is None else case.matrix
    labels, height, width = case.energies.shape
    crf = module.DenseCRF2D(width, height, labels)
    crf.setUnaryEnergy(case.energies.reshape(labels, -1))
    crf.addPairwiseGaussian(sxy, weight * unit)
    crf.addPairwiseBilateral(bilateral_sxy, srgb, case.image, bilateral_weight * unit)
    return np.asarray(crf.inference(ITERATIONS))


def peer(case: Problem, preset: str) -> Run:
    from pydensecrf import densecrf

    return partial(infer, densecrf, case, preset)


def refine(case: Problem, preset: str, **settings: Any) -> Any:
    options: dict[str, Any] = {"preset": preset, "iterations": ITERATIONS, **settings}
    return crfine.refine(case.image, energies=case.energies, **options).labels


def infer_in_go(case: Problem, preset: str, threads: int) -> Timed:
    settings: dict[str, Any] = {"iterations": ITERATIONS, "threads": threads}
    return in_go("infer", case.image, case.energies, preset=preset, kind="energies", **settings)


@benchmark("photos", peer="pydensecrf")
def photos(data: Data) -> Iterator[Case]:
    """VOC through each interface."""
    for photo in data.photos(21):
        case = problem(photo.image, photo.logits)
        for preset in KERNELS:
            ways: dict[str, Run] = {
                "Go, 2 threads": partial(infer_in_go, case, preset, 2),
                "Go, 1 thread": partial(infer_in_go, case, preset, 1),
                "crfine.refine": partial(refine, case, preset),
                "drop-in": partial(infer, drop_in, case, preset),
            }
            yield Case(ways, peer(case, preset), f"{preset} kernels")


@benchmark("solvers", peer="pydensecrf")
def solvers(data: Data) -> Iterator[Case]:
    """Ten iterations of each solver, beside ten of mean field."""
    for photo in data.photos(3):
        case = problem(photo.image, photo.logits)
        refine_with = partial(refine_three_ways, data, case.image, case.energies, "energies")
        ways = {
            f"{solver}, {interface}": run
            for solver in SOLVERS
            for interface, run in refine_with(preset="deeplab", solver=solver).items()
        }
        yield Case(ways, peer(case, "deeplab"), agreement=None)


@benchmark("tiles", peer="pydensecrf, untiled")
def tiles(data: Data) -> Iterator[Case]:
    for photo in data.photos(1):
        case = scaled(photo, 1536, 1024, 21)
        options = {"preset": "deeplab", "memory": "256MiB"}
        ways = refine_three_ways(data, case.image, case.energies, "energies", **options)
        yield Case(ways, peer(case, "deeplab"), "1536 × 1024 in 256 MiB", warm_up=False)


@benchmark("busy", peer="crfine on one thread")
def busy(data: Data) -> Iterator[Case]:
    """The default threads while another process holds a core. A run of photos hides no stall."""
    batch = [problem(photo.image, photo.logits) for photo in data.photos(12)]

    def refine_all(preset: str, **settings: Any) -> Any:
        call("drop_spares")
        return np.concatenate([refine(case, preset, **settings).ravel() for case in batch])

    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as other:
        try:
            for _ in data.some(range(7)):
                for preset in KERNELS:
                    ours, label = partial(refine_all, preset), f"{len(batch)} photos, {preset}"
                    yield Case(ours, partial(ours, threads=1), label)
        finally:
            other.kill()


@benchmark("pool", peer="crfine in a plain loop")
def pool(data: Data) -> Iterator[Case]:
    """A Pool with one worker per core, against a loop that uses every core for each photo."""
    batch = [problem(photo.image, photo.logits) for photo in data.photos(most=24)]
    _BATCH[:] = batch * -(-48 // len(batch))
    numbers = range(len(_BATCH))
    with multiprocessing.get_context("fork").Pool() as workers:
        for _ in data.some(range(3)):
            yield Case(
                lambda: np.concatenate(workers.map(_pool_job, numbers, chunksize=1)),
                lambda: np.concatenate(list(map(_pool_job, numbers))),
                f"{len(_BATCH)} photos through the drop-in",
            )


_BATCH: list[Problem] = []


def _pool_job(number: int) -> NDArray[np.uint8]:
    return np.asarray(infer(drop_in, _BATCH[number], "deeplab").argmax(0), np.uint8)


def scaled(photo: Photo, width: int, height: int, labels: int) -> Problem:
    """The photo at another size, with its likeliest labels, and a camera's noise if enlarged."""
    image = np.asarray(Image.fromarray(photo.image).resize((width, height)))
    if width > photo.image.shape[1]:
        noise = np.random.default_rng(0).integers(-2, 3, image.shape, np.int16)
        image = (image + noise).clip(0, 255).astype(np.uint8)
    coarse = np.load(photo.logits_path).astype(np.float32)
    likeliest = np.argsort(-(coarse - coarse.max(0)).max((1, 2)))
    return problem(image, resize(coarse[likeliest[:labels]], (height, width)))


def smooth_noise(labels: int, photo: Photo, spread: float) -> NDArray[np.float32]:
    """Logits in patches some 30 pixels across, in which every label wins somewhere."""
    height, width = photo.image.shape[:2]
    coarse = np.random.default_rng(labels).normal(0, spread, (labels, height // 30, width // 30))
    return resize(coarse, (height, width))


def with_matrix(photo: Photo) -> Problem:
    labels = len(photo.logits)
    matrix = np.random.default_rng(0).uniform(0, 0.3, (labels, labels)) - np.eye(labels)
    return problem(photo.image, photo.logits)._replace(matrix=matrix.astype(np.float32))


def centre(photo: Photo, side: int) -> Problem:
    top, left = ((extent - side) // 2 for extent in photo.image.shape[:2])
    rows, columns = slice(top, top + side), slice(left, left + side)
    return problem(photo.image[rows, columns], photo.logits[:, rows, columns])


def noise_like(photo: Photo) -> NDArray[np.uint8]:
    return np.random.default_rng(0).integers(0, 256, photo.image.shape, np.uint8)


def untuned(name: str, *inputs: tuple[str, int, Callable[[Photo], Problem]]) -> None:
    """Register the drop-in on inputs that each have a label, a number of photos and a maker."""

    @benchmark(name, peer="pydensecrf")
    def cases(data: Data) -> Iterator[Case]:
        for label, most, make in inputs:
            for case in map(make, data.photos(most)):
                for preset in KERNELS:
                    ours = partial(infer, drop_in, case, preset)
                    yield Case(ours, peer(case, preset), f"{label}, {preset} kernels")


untuned("small", *((f"{side} × {side}", 21, partial(centre, side=side)) for side in (32, 128)))
untuned("4k", ("3840 × 2160, 21 labels", 1, lambda p: scaled(p, 3840, 2160, 21)))
untuned(
    "labels",
    ("2", 21, lambda p: scaled(p, p.image.shape[1], p.image.shape[0], 2)),
    ("21 all alive", 7, lambda p: problem(p.image, smooth_noise(21, p, 3))),
    ("150 all alive", 3, lambda p: problem(p.image, smooth_noise(150, p, 3))),
    ("21 with a matrix", 5, with_matrix),
)
untuned(
    "images",
    ("flat", 15, lambda p: problem(np.full_like(p.image, 128), p.logits)),
    ("noise", 3, lambda p: problem(noise_like(p), p.logits)),
)
untuned(
    "scores",
    ("sharp", 15, lambda p: problem(p.image, 10 * p.logits)),
    ("diffuse", 5, lambda p: problem(p.image, p.logits / 10)),
)
