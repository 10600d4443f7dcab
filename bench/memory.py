"""Peak memory beside pydensecrf, growth with size, the cost of tiles, and budgets (Linux only).

python -m bench.memory DATA [peak] [growth] [tiles] [budgets]

Each figure is that of a whole process, reading its files included. Large inputs are mosaics
of the VOC photos.
"""

from __future__ import annotations

import argparse
import json
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from bench.data import Data, go_build, resize

MIB = 1 << 20
STRIDE = 8
CELL = (368, 496)

# A child's peak starts from its parent's size, so a small process launches each one.
LAUNCHER = """
import json, resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, timeout=300).returncode
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(json.dumps([time.perf_counter() - start, used.ru_maxrss * 1024, sum(used[:2])]))
sys.exit(status)
"""

PEER = """
import sys, numpy as np, pydensecrf.densecrf as dcrf
image, unary = np.load(sys.argv[1]), np.load(sys.argv[2])
labels, height, width = unary.shape
crf = dcrf.DenseCRF2D(width, height, labels)
crf.setUnaryEnergy(np.negative(unary, out=unary).reshape(labels, -1))
crf.addPairwiseGaussian(sxy=1, compat=3)
crf.addPairwiseBilateral(sxy=67, srgb=3, rgbim=image, compat=4)
np.save(sys.argv[3], np.argmax(crf.inference(10), 0).reshape(height, width))
"""


class Cost(NamedTuple):
    """What one process took."""

    seconds: float
    peak: int
    cpu_seconds: float
    refusal: str = ""
    """The message of a command that found its budget too small."""

    def __str__(self) -> str:
        return f"{self.peak / MIB:.0f} MiB, {self.seconds:.2f} s, {self.cpu_seconds:.1f} CPU-s"


def cost(*command: object, cwd: Path | None = None, may_refuse: bool = False) -> Cost:
    """Run a command, and show its messages only if it fails."""
    launcher = [sys.executable, "-S", "-c", LAUNCHER, *map(str, command)]
    done = subprocess.run(launcher, capture_output=True, text=True, check=False, cwd=cwd)
    if done.returncode and not (may_refuse and done.stdout and "--memory" in done.stderr):
        sys.exit(done.stderr)
    seconds, peak, cpu_seconds = json.loads(done.stdout)
    return Cost(seconds, peak, cpu_seconds, done.stderr if done.returncode else "")


def refine(data: Data, *options: str) -> tuple[Cost, NDArray[Any]]:
    """Run the command line on what `save` wrote."""
    image, scores, mask = (data.scratch / f"{name}.npy" for name in ("image", "scores", "mask"))
    taken = cost(go_build(), "refine", image, scores, "-o", mask, *options)
    labels = np.load(mask)
    mask.unlink()
    return taken, labels


def save(data: Data, image: NDArray[Any], scores: NDArray[Any]) -> None:
    """Write the input of the next runs."""
    np.save(data.scratch / "image.npy", image)
    np.save(data.scratch / "scores.npy", scores)


def cells(data: Data, most: int) -> list[tuple[NDArray[Any], NDArray[Any]]]:
    """Return photos and their coarse logits, cropped to one size."""
    found: list[tuple[NDArray[Any], NDArray[Any]]] = []
    for photo in data.photos():
        width, height = Image.open(photo.image_path).size
        if height >= CELL[0] and width >= CELL[1] and len(found) < most:
            logits = np.load(photo.logits_path)[:, : CELL[0] // STRIDE, : CELL[1] // STRIDE]
            found.append((photo.image[: CELL[0], : CELL[1]], logits))
    return found


def mosaic(data: Data, height: int, width: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return an image of many photos, and its coarse logits."""
    rows, columns = -(-height // CELL[0]), -(-width // CELL[1])
    parts = cells(data, rows * columns)
    grid = [[parts[(y * columns + x) % len(parts)] for x in range(columns)] for y in range(rows)]
    image = np.vstack([np.hstack([photo for photo, _ in row]) for row in grid])
    logits = np.block([[scores for _, scores in row] for row in grid])
    return image[:height, :width], logits[:, : height // STRIDE, : width // STRIDE]


def peak(data: Data) -> None:
    """Compare with pydensecrf at 2048 x 1024 with 19 labels."""
    photo, logits = cells(data, 1)[0]
    enlarged = np.array(Image.fromarray(photo).resize((2048, 1024), Image.Resampling.BICUBIC))
    inputs = {"one photo": (enlarged, logits), "mosaic": mosaic(data, 1024, 2048)}
    for name, (image, coarse) in inputs.items():
        save(data, image, resize(coarse[:19], (1024, 2048)))
        ours, labels = refine(data, "--preset", "deeplab")
        files = [data.scratch / f"{stem}.npy" for stem in ("image", "scores", "peer")]
        peer = cost(sys.executable, "-c", PEER, *files)
        ratio, same = ours.peak / peer.peak, np.mean(labels == np.load(files[2]))
        print(f"peak: {name}: {ours}; pydensecrf {peer} ({ratio:.2f}x); {same:.3%} of pixels agree")


def growth(data: Data) -> None:
    """Compare a photo with ten copies of it side by side, less the cost of starting."""

    def least(image: NDArray[Any], logits: NDArray[Any]) -> Cost:
        save(data, image, logits)
        return min(refine(data, "--preset=deeplab", "--kind=logits")[0] for _ in range(3))

    times, peaks = [], []
    for image, coarse in cells(data, 5):
        logits = resize(coarse, CELL)
        start = least(image[:8, :9], logits[:, :8, :9])
        one = least(image, logits)
        ten = least(np.tile(image, (5, 2, 1)), np.tile(logits, (1, 5, 2)))
        times.append((ten.seconds - start.seconds) / (one.seconds - start.seconds) / 10)
        peaks.append((ten.peak - start.peak) / (one.peak - start.peak) / 10)
    print(f"growth: per pixel at ten times the size, time is {statistics.median(times):.2f}x")
    print(f"growth: and memory is {statistics.median(peaks):.2f}x")


def tiles(data: Data) -> None:
    """Compare tiles with the whole at 3072 x 3072 with 21 labels."""
    save(data, *mosaic(data, 3072, 3072))
    for options in ("--preset=deeplab", "--preset=default", "--decide=iou"):
        whole, expected = refine(data, options, "--memory", "1TiB")
        print(f"tiles: {options}, whole: {whole}")
        tiled, labels = refine(data, options, "--memory", "2GiB")
        ratio, same = tiled.cpu_seconds / whole.cpu_seconds, np.mean(labels == expected)
        print(f"tiles: {options}, 2GiB: {tiled} ({ratio:.2f}x); {same:.3%} of pixels agree")


QUICKLY = "--iterations 2 --bilateral-sigma 8"
BUDGETED = {
    "refine, a file": f"refine images/0.npy scores/0.npy -o out/mask.png {QUICKLY}",
    "refine, a folder": f"refine images scores -o out {QUICKLY}",
    "eval": "eval masks truth",
    "tune": f"tune images scores truth -o out/tuned.toml --time 6s {QUICKLY}",
    "segment": "segment images/0.npy strokes.npy -o out/mask.png --candidates 2",
    "superpixels": "superpixels images scores truth -o out",
    "predict": "predict graphs/0.npz -o out/mask.png --candidates 3",
    "compare solvers": "compare solvers images scores truth -o out --solvers mf,admm "
    "--lambdas none --iterations 2",
    "compare predictors": "compare predictors graphs -o out --predictors delta-enum "
    "--candidates 3 --diversity 0.3 --folds 2",
}


def hard_pictures(photo: NDArray[Any]) -> dict[str, NDArray[Any]]:
    """Return pictures whose lattices are small, large, and hard to foresee."""
    rng, (height, width, _) = np.random.default_rng(0), photo.shape
    noise = rng.integers(0, 256, photo.shape, np.uint8)
    frame = noise.copy()
    frame[height // 6 : -height // 6, width // 6 : -width // 6] = 128
    bands = photo[::3, ::3] @ rng.random((3, 16)) * 40  # each pixel costs several times as much
    bands += rng.normal(1000, 100, bands.shape)
    return {"16 bands": bands.astype("u2"), "noise": noise, "noisy frame": frame, "photos": photo}


def save_dataset(folder: Path, image: NDArray[Any], logits: NDArray[Any]) -> None:
    """Write three copies of an example, as every command's input."""
    truth = resize(logits, image.shape[:2]).argmax(0).astype(np.uint8)
    masks = (image[..., 0] // 52 % len(logits)).astype(np.uint8)  # as noisy as the image
    arrays = {"images": image, "scores": logits, "truth": truth, "masks": masks}
    for name, array in arrays.items():
        (folder / name).mkdir(parents=True)
        for i in range(3):
            np.save(folder / name / f"{i}.npy", array)
    strokes = np.zeros_like(truth)
    strokes[::64] = 1 + (truth[::64] > 0)
    np.save(folder / "strokes.npy", strokes)
    cost(go_build(), "superpixels", "images", "scores", "truth", "-o", "graphs", cwd=folder)


def within(budget: int, command: str, folder: Path) -> Cost:
    """Run a command with a budget in MiB."""
    shutil.rmtree(folder / "out", ignore_errors=True)
    return cost(go_build(), *command.split(), f"--memory={budget}MiB", cwd=folder, may_refuse=True)


def budgets(data: Data) -> None:
    """Run every command within 260 MiB, and within 140 MiB or what it then asks for."""
    photo, logits = mosaic(data, 736, 992)
    logits = logits[[0, *np.argsort(-logits[1:].max((1, 2)))[:4] + 1]]  # the five that matter most
    for picture, image in hard_pictures(photo).items():
        save_dataset(folder := data.scratch / picture, image, logits)
        for name, command in BUDGETED.items():
            for budget in (260, 140):
                for _ in range(4):
                    taken = within(budget, command, folder)
                    kept = taken.peak <= 1.1 * budget * MIB or (taken.refusal and taken.seconds < 1)
                    verdict = "refused" if taken.refusal else "done"
                    missed = "" if kept else " MISSED"
                    print(f"budgets: {name}, {picture}, {budget} MiB: {verdict}, {taken}{missed}")
                    asked = re.search(r"needs (\d+) MiB", taken.refusal)
                    if not asked or budget == 260 or int(asked[1]) <= budget:
                        break
                    budget = int(asked[1])


def main() -> None:
    """Run the measurements that are named, or all."""
    measurements = {measure.__name__: measure for measure in (peak, growth, tiles, budgets)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="*", help=", ".join(measurements))
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in args.names or measurements:
            measurements[name](Data(args.data, Path(scratch)))


if __name__ == "__main__":
    main()
