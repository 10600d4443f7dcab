"""Reading and writing files in Go, as the command line does, beside Python's usual libraries.

crfine flushes what it writes to the disk, so the peers do too.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from bench.data import Data
from bench.harness import Case, benchmark
from bench.interfaces import in_go

PEERS = "Pillow, NumPy or nibabel"


def load(path: Path) -> Any:
    import nibabel as nib

    if path.suffix == ".gz":
        volume: Any = nib.load(path)
        return np.asarray(volume.dataobj)
    if path.suffix == ".npz":
        return np.load(path)["probs"]
    return np.load(path) if path.suffix == ".npy" else np.asarray(Image.open(path))


@benchmark("read", peer=PEERS)
def read(data: Data) -> Iterator[Case]:
    for photo in data.photos(11):
        png, npy, npz = (data.scratch / f"file.{suffix}" for suffix in ("png", "npy", "npz"))
        Image.fromarray(photo.image).save(png)
        np.save(npy, photo.probs)
        np.savez_compressed(npz, probs=photo.probs.astype(np.float16))
        files = {
            "JPEG photo": photo.image_path,
            "PNG photo": png,
            "PNG mask": photo.truth_path,
            ".npy scores": npy,
            ".npz scores": npz,
            ".nii.gz volume": data.root / "volume/atp_image.nii.gz",
        }
        for label, path in files.items():
            ours = {"Go": partial(in_go, "read", paths=[path])}
            yield Case(ours, partial(load, path), label, agreement=None)


def save_and_flush(save: Callable[[Path], None], path: Path) -> None:
    save(path)
    with path.open("rb+") as file:
        os.fsync(file)


@benchmark("write", peer=PEERS)
def write(data: Data) -> Iterator[Case]:
    import nibabel as nib

    scan = data.root / "volume/atp_prob.nii.gz"
    voxels = (load(scan) > 0.5).astype(np.uint8)
    nifti: Any = nib.Nifti1Image
    for photo in data.photos(11):
        mask = Image.open(photo.truth_path).copy()
        outputs = {
            "PNG mask": ("png", np.asarray(mask), mask.save),
            ".npy probabilities": ("npy", photo.probs, lambda path: np.save(path, photo.probs)),
            ".nii.gz mask": ("nii.gz", voxels.T, nifti(voxels, np.eye(4)).to_filename),
        }
        for label, (suffix, array, save) in outputs.items():
            ours, peer = (data.scratch / f"{name}.{suffix}" for name in ("ours", "peer"))
            paths = [ours, scan] if suffix == "nii.gz" else [ours]
            go = {"Go": partial(in_go, "write", array, paths=paths)}
            yield Case(go, partial(save_and_flush, save, peer), label, agreement=None)
