"""How often padded scores are caught, and stretched ones refused: `python -m bench.placement DATA`.

DATA has voc/{images,logits} and suite/NAME/{images,scores}. Each photo's scores are put on a
square canvas, as a network of fixed input size would give them.
"""

from __future__ import annotations

import argparse
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from bench.data import go_build, read_logits, resize

PHOTOS_IN_A_FOLDER = 12
SIDE = 128
IDLE = (
    "--preset",
    "deeplab",
    "--iterations",
    "0",
    "--spatial-weight",
    "0",
    "--bilateral-weight",
    "0",
)
"""Only the reading matters here."""

Pair = tuple[Path, Path]


def sets_in(data: Path) -> dict[str, list[Pair]]:
    folders = {"voc": data / "voc/logits"} | {p.parent.name: p for p in data.glob("suite/*/scores")}
    found = {}
    for name, folder in sorted(folders.items()):
        scores = {path.stem: path for path in folder.iterdir()}
        images = sorted((folder.parent / "images").iterdir())
        if pairs := [(path, scores[path.stem]) for path in images if path.suffix != ".npy"]:
            found[name] = pairs
    return found


def logits_of(path: Path) -> NDArray[np.float32]:
    """Return (K, h, w) logits of the labels that win somewhere, and of the first and last."""
    logits = read_logits(path)
    return np.asarray(logits[np.union1d([0, len(logits) - 1], logits.argmax(0))])


def canvas(pair: Pair, placement: str, noisy: bool, rng: np.random.Generator) -> NDArray[Any]:
    """Padding is background: constant, or with noise, as a network's own output for it has."""
    logits, size = logits_of(pair[1]), np.array(Image.open(pair[0]).size[::-1])
    if placement == "stretch":
        return resize(logits, (SIDE, SIDE))
    size = np.round(size * SIDE / (size.min() if placement == "crop" else size.max())).astype(int)
    logits, (top, left) = (
        resize(logits, size.tolist()),
        abs(SIDE - size) // 2 * (placement != "pad"),
    )
    if placement == "crop":
        return logits[:, top : top + SIDE, left : left + SIDE]
    whole = -10 + noisy * rng.normal(size=(len(logits), SIDE, SIDE)).astype(np.float32)
    whole[0] += 20 * (len(logits) > 1)
    whole[:, top : top + size[0], left : left + size[1]] = logits
    return np.asarray(whole)


def advice(pairs: list[Pair], placement: str, noisy: bool, rng: np.random.Generator) -> str | None:
    """Return the placement that `crfine refine` asks for, on a folder or on one photo."""
    with tempfile.TemporaryDirectory() as scratch:
        images, scores, out = (Path(scratch, name) for name in ("images", "scores", "out"))
        images.mkdir()
        scores.mkdir()
        for pair in pairs:
            (images / pair[0].name).symlink_to(pair[0].resolve())
            np.save(scores / pair[0].stem, canvas(pair, placement, noisy, rng))
        if len(pairs) == 1:
            images, scores, out = *images.iterdir(), *scores.iterdir(), out.with_suffix(".npy")
        flags = ["--kind", "logits", "--label-axis", "first", *IDLE]
        command = [go_build(), "refine", images, scores, "-o", out, *flags]
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    asked = re.search(r"--placement\) to (\w+)", done.stderr)
    if done.returncode and not asked:
        raise RuntimeError(done.stderr)
    return asked[1] if asked else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--folders", type=int, default=30, help="of each kind")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    sets, rng = sets_in(args.data), np.random.default_rng(args.seed)
    names = list(sets)
    print("| scores | inputs | refused | with the right placement named | sets with errors |")
    print("| --- | --- | --- | --- | --- |")

    def row(title: str, cases: list[tuple[str, list[Pair], str]], noisy: bool = False) -> None:
        asked = [advice(pairs, placement, noisy, rng) for _, pairs, placement in cases]
        said = [
            (name, placement, a or "stretch")
            for (name, _, placement), a in zip(cases, asked, strict=True)
        ]
        right = sum(placement == a != "stretch" for _, placement, a in said)
        wrong = Counter(name for name, placement, a in said if placement != a)
        errors = ", ".join(f"{name} {count}" for name, count in wrong.items())
        print(
            f"| {title} | {len(cases)} | {sum(map(bool, asked))} | {right} | {errors} |", flush=True
        )

    def drawn(count: int, photos: int, *placements: str) -> list[tuple[str, list[Pair], str]]:
        cases = []
        for i in range(count):
            name = names[i // len(placements) % len(names)]
            places = rng.permutation(len(sets[name]))[:photos]
            cases.append((name, [sets[name][at] for at in places], placements[i % len(placements)]))
        return cases

    def folders(*placements: str) -> list[tuple[str, list[Pair], str]]:
        return drawn(args.folders, PHOTOS_IN_A_FOLDER, *placements)

    row("folders, padded or letterboxed with a constant", folders("pad", "letterbox"))
    row("folders, padded or letterboxed with noise", folders("pad", "letterbox"), noisy=True)
    row("folders, cropped", folders("crop"))
    row("folders, stretched", folders("stretch"))
    row("photos, padded or letterboxed with a constant", drawn(100, 1, "pad", "letterbox"))
    row("photos, padded or letterboxed with noise", drawn(100, 1, "pad", "letterbox"), noisy=True)
    row("photos, stretched", [(name, [pair], "stretch") for name in names for pair in sets[name]])


if __name__ == "__main__":
    main()
