"""The command line on files: a folder of photos, tuning, evaluation, and a volume."""

from __future__ import annotations

import json
import multiprocessing
import os
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import crfine
from bench.data import Data, Photo
from bench.dense import ITERATIONS, KERNELS
from bench.harness import Case, Timed, benchmark
from bench.interfaces import in_go, refine_three_ways, run_crfine, three_ways

CORES = os.cpu_count() or 1


def link_all(folder: Path, paths: list[Path]) -> Path:
    folder.mkdir(exist_ok=True)
    for path in paths:
        (folder / path.name).unlink(missing_ok=True)
        (folder / path.name).symlink_to(path.resolve())
    return folder


def refine_photo(preset: str, out: Path, photo: Photo) -> None:
    """What a careful user of pydensecrf writes. It needs no softmax, and resizes with OpenCV."""
    import cv2
    import pydensecrf.densecrf as dcrf

    cv2.setNumThreads(1)
    sigma, weight, wide_sigma, colour_sigma, wide_weight = KERNELS[preset]
    height, width = photo.image.shape[:2]
    coarse = -np.load(photo.logits_path).astype(np.float32)
    unary = np.stack([cv2.resize(plane, (width, height)).ravel() for plane in coarse])
    model = dcrf.DenseCRF2D(width, height, len(unary))
    model.setUnaryEnergy(unary)
    model.addPairwiseGaussian(sigma, compat=weight)
    model.addPairwiseBilateral(wide_sigma, colour_sigma, photo.image, compat=wide_weight)
    labels = np.argmax(model.inference(ITERATIONS), 0).reshape(height, width)
    Image.fromarray(labels.astype(np.uint8)).save(out / f"{photo.image_path.stem}.png")


def refine_on_pool(preset: str, out: Path, photos: list[Photo]) -> Path:
    out.mkdir(exist_ok=True)
    with multiprocessing.Pool(CORES) as pool:
        pool.map(partial(refine_photo, preset, out), photos, chunksize=1)
    return out


def refine_files(preset: str, images: Path, logits: Path, out: Path) -> Path:
    settings = f"--preset={preset}", f"--iterations={ITERATIONS}"
    run_crfine("refine", images, logits, "-o", out, *settings, "--force")
    return out


def worst_mask(ours: Path, peer: Path) -> float:
    return min(
        100 * float(np.mean(np.array(Image.open(path)) == np.array(Image.open(peer / path.name))))
        for path in ours.glob("*.png")
    )


@benchmark("folder", peer=f"pydensecrf, Pool({CORES})")
def folder(data: Data) -> Iterator[Case]:
    """Decoding and writing count on both sides, but only crfine pays for starting up."""
    import cv2  # noqa: F401
    import pydensecrf.densecrf  # noqa: F401

    photos = list(data.photos(40))
    images = link_all(data.scratch / "images", [photo.image_path for photo in photos])
    logits = link_all(data.scratch / "logits", [photo.logits_path for photo in photos])
    for preset in KERNELS:
        yield Case(
            ours=partial(refine_files, preset, images, logits, data.scratch / "ours"),
            peer=partial(refine_on_pool, preset, data.scratch / "peer", photos),
            label=f"{len(photos)} photos, {preset}",
            agreement=worst_mask,
            warm_up=False,
        )


@benchmark("tune")
def tune(data: Data) -> Iterator[Case]:
    """The whole cross-validated search, from folders. Nothing else does this, so it has no peer."""
    folders = [data.scratch / name for name in ("images", "logits", "truth")]
    photos = list(replace(data, limit=data.limit and max(data.limit, 3)).photos(12))  # 3 folds
    link_all(folders[1], [photo.logits_path for photo in photos])
    for photo in photos:
        for folder, pixels in zip(
            folders[::2], (photo.image, np.array(Image.open(photo.truth_path))), strict=True
        ):
            folder.mkdir(exist_ok=True)
            np.save(folder / photo.logits_path.name, pixels[2::4, 2::4])
    ways = three_ways(
        partial(in_go, "tune", paths=folders),
        partial(run_crfine, "tune", *folders, "-o", data.scratch / "tuned.toml"),
        partial(crfine.tune, *folders),
    )
    yield Case(ways, label=f"{len(photos)} photos of about 125 × 94", warm_up=False)


def band(region: NDArray[np.bool_]) -> NDArray[np.bool_]:
    import cv2

    width = max(1, round(0.02 * float(np.hypot(*region.shape))))
    square = np.ones((2 * width + 1, 2 * width + 1), np.uint8)
    return np.asarray(region & (cv2.erode(region.view(np.uint8), square, borderValue=(0,)) == 0))


def count_pair(paths: tuple[Path, Path]) -> NDArray[Any]:
    return count_masks(*(np.array(Image.open(path)) for path in paths))


def count_masks(prediction: NDArray[Any], truth: NDArray[Any]) -> NDArray[Any]:
    """Return each label's intersection, union and true pixels, of regions and of their bands."""
    prediction[truth == 255] = 255
    counts = np.zeros((2, 3, 21))
    present = np.bincount(prediction.ravel())[:21], np.bincount(truth.ravel())[:21]
    for k in np.union1d(*map(np.flatnonzero, present)).tolist():
        regions = prediction == k, truth == k
        for row, (ours, true) in enumerate([regions, map(band, regions)]):
            counts[row, :, k] = [np.count_nonzero(m) for m in (ours & true, ours | true, true)]
    return counts


def miou_on_pool(pairs: list[tuple[Path, Path]]) -> list[float]:
    with multiprocessing.Pool(CORES) as pool:
        counts = np.sum(pool.map(count_pair, pairs), 0)
    return [
        100 * float(np.mean(both[true > 0] / either[true > 0])) for both, either, true in counts
    ]


@benchmark("eval", peer=f"Pillow and OpenCV, Pool({CORES})")
def evaluate(data: Data) -> Iterator[Case]:
    """Dataset mIoU and boundary IoU. The agreement is 100 less their largest difference."""
    import cv2  # noqa: F401

    masks = data.scratch / "masks"
    masks.mkdir(exist_ok=True)
    pairs = []
    for photo in data.photos():
        name = f"{photo.image_path.stem}.png"
        truth = photo.truth_path
        coarse = Image.fromarray(np.load(photo.logits_path).argmax(0).astype(np.uint8))
        coarse.resize(Image.open(truth).size, Image.Resampling.NEAREST).save(masks / name)
        pairs.append((masks / name, truth))
    for _ in data.some(range(5)):
        yield Case(
            ours=lambda: json.loads(run_crfine("eval", masks, data.root / "voc/truth", "--json")),
            peer=lambda: miou_on_pool(pairs),
            label=f"{len(pairs)} masks, command",
            agreement=lambda ours, peer: (
                100 - max(abs(ours["dataset_miou"] - peer[0]), abs(ours["boundary_iou"] - peer[1]))
            ),
        )


@benchmark("metric", peer="NumPy and OpenCV")
def metric(data: Data) -> Iterator[Case]:
    """The counts behind `eval`, for one pair of masks in memory."""
    for photo in data.photos(11):
        masks = photo.logits.argmax(0).astype(np.uint8), np.array(Image.open(photo.truth_path))
        ours = {"Go": partial(in_go, "eval", *masks)}
        yield Case(ours, partial(count_masks, *masks), agreement=None)


def mirrored(path: Path) -> NDArray[Any]:
    """Return a volume as (Z, Y, X), mirrored out to 120 × 150 × 100 so that it keeps its detail."""
    import nibabel as nib

    volume: Any = nib.load(path)
    voxels = np.asarray(volume.dataobj).T
    padding = [(0, wanted - has) for wanted, has in zip((120, 150, 100), voxels.shape, strict=True)]
    return np.ascontiguousarray(np.pad(voxels, padding, mode="symmetric"))


def refine_volume(preset: str, image: NDArray[np.uint8], unary: NDArray[np.float32]) -> Any:
    import pydensecrf.densecrf as dcrf

    sigma, weight, wide_sigma, colour_sigma, wide_weight = KERNELS[preset]
    position = np.indices(image.shape, np.float32).reshape(3, -1)[::-1]
    colour = image.reshape(1, -1).astype(np.float32)
    model = dcrf.DenseCRF(image.size, len(unary))
    model.setUnaryEnergy(unary.reshape(len(unary), -1))
    model.addPairwiseEnergy(position / sigma, compat=weight)
    model.addPairwiseEnergy(np.vstack([position / wide_sigma, colour / colour_sigma]), wide_weight)
    return np.argmax(model.inference(ITERATIONS), 0)


@benchmark("volume", peer="pydensecrf")
def volume(data: Data) -> Iterator[Case]:
    """An MRI volume of 120 × 150 × 100 with two labels."""
    import nibabel as nib
    import pydensecrf.densecrf  # noqa: F401

    scan = mirrored(data.root / "volume/atp_image.nii.gz")
    image = (255 * (scan / scan.max())).astype(np.uint8)
    inside = mirrored(data.root / "volume/atp_prob.nii.gz").clip(1e-5, 1 - 1e-5)
    unary = -np.log([1 - inside, inside]).astype(np.float32)
    paths = [data.scratch / f"{name}.nii.gz" for name in ("scan", "inside", "mask")]
    nifti: Any = nib.Nifti1Image
    for path, voxels in zip(paths, (image, inside.astype(np.float32)), strict=False):
        nifti(voxels.T, np.eye(4)).to_filename(path)

    def refine_nifti(preset: str) -> Timed:
        start = time.perf_counter()
        refine_files(preset, *paths)
        return Timed(time.perf_counter() - start, np.asarray(nifti.load(paths[2]).dataobj).T)

    for preset in KERNELS:
        settings = {"preset": preset, "iterations": ITERATIONS, "spacing": (1, 1, 1)}
        ways = refine_three_ways(data, image, unary, "energies", **settings)
        ways["command, .nii.gz"] = partial(refine_nifti, preset)
        for _ in data.some(range(3)):
            yield Case(ways, partial(refine_volume, preset, image, unary), preset)
