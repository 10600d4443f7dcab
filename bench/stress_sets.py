"""Makes the data sets on which the default settings are checked beyond VOC.

    python bench/stress_sets.py VOC_FOLDER OUT_FOLDER

Each set has images/, scores/ and truth/, ready for `crfine refine` and `crfine eval`.
Where no network is at hand, its scores are imitated: the truth is bent, blurred,
sampled at a stride and given smooth noise.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter
from scipy import ndimage, special

Floats = NDArray[np.float32]
Bytes = NDArray[np.uint8]
Case = tuple[Bytes, Floats | Bytes, Bytes]
VOID = 255
ROAD, PAVEMENT, BUILDING, TREE, SKY, CAR, PERSON, POLE, SIGN, LIGHT, FENCE, BICYCLE = range(12)
# Street scenes are dull, and their thin objects are coloured much like the walls behind them.
COLOURS = [
    (72, 82, 74), (84, 92, 82), (74, 84, 72), (42, 58, 42), (205, 220, 215), (48, 58, 56),
    (40, 46, 42), (62, 72, 64), (92, 96, 98), (36, 44, 38), (60, 68, 58), (46, 54, 48),
]  # fmt: skip


def smooth_noise(rng: np.random.Generator, shape: tuple[int, ...], width: float) -> Floats:
    """Returns noise of unit variance that varies over about `width` pixels."""
    coarse = rng.standard_normal([int(extent / width) + 3 for extent in shape]).astype(np.float32)
    fine = ndimage.zoom(coarse, np.divide(shape, coarse.shape), order=1)
    return np.asarray(fine / fine.std(), np.float32)


def imitate_network(
    rng: np.random.Generator, truth: Bytes, labels: int, stride: int, error: float
) -> Floats:
    """Returns logits at a stride, with boundaries that are wrong by about `error` pixels."""
    nearest = ndimage.distance_transform_edt(
        truth == VOID, return_distances=False, return_indices=True
    )
    filled = truth[tuple(nearest)]
    shape = tuple(-(-extent // stride) for extent in truth.shape)
    axes = [(np.arange(m) + 0.5) * n / m - 0.5 for m, n in zip(shape, truth.shape, strict=True)]
    at = [
        axis + error * smooth_noise(rng, shape, 8 * error / stride)
        for axis in np.meshgrid(*axes, indexing="ij")
    ]
    logits = np.full((labels, *shape), -14, np.float32)
    for label in np.unique(filled):
        share = ndimage.gaussian_filter(
            (filled == label).astype(np.float32), np.hypot(error, 0.3 * stride)
        )
        share = ndimage.map_coordinates(share, at, order=1, mode="nearest")
        logits[label] = np.log(share + 0.01) + 0.9 * smooth_noise(rng, shape, 25 * error / stride)
    return logits


def texture(rng: np.random.Generator, photos: list[Path], shape: tuple[int, ...]) -> Floats:
    """Returns part of a photo, mirrored to fill a shape, half grey and with mean 0."""
    photo = np.asarray(Image.open(photos[rng.integers(len(photos))]).convert("RGB"), np.float32)
    part = np.pad(photo, [(0, shape[0]), (0, shape[1]), (0, 0)], "reflect")[100:, 100:][
        : shape[0], : shape[1]
    ]
    return np.asarray((part + part.mean(2, keepdims=True)) / 2 - part.mean())


def street(rng: np.random.Generator, photos: list[Path]) -> tuple[Bytes, Bytes]:
    """Paints a 2048 x 1024 street, with textures cut from photos, and its truth."""
    size = (2048, 1024)
    objects = Image.new("I", size)
    pen, classes = ImageDraw.Draw(objects), [SKY]

    def new(label: int) -> int:
        classes.append(label)
        return len(classes) - 1

    for wall in range(0, 2048, 256):
        pen.rectangle((wall, rng.uniform(-250, 200), wall + 256, 560), new(BUILDING))
    for x, y in rng.uniform((0, 100), (2048, 400), (5, 2)):
        angles = np.linspace(0, 2 * np.pi, 40)
        radii = rng.uniform(70, 200) * rng.uniform(0.8, 1.1, 40)
        pen.polygon(
            list(zip(x + radii * np.cos(angles), y + radii * np.sin(angles), strict=True)),
            new(TREE),
        )
    pen.rectangle((0, 520, 2048, 1024), new(PAVEMENT))
    pen.polygon(
        [(850, 520), (1200, 520), (2400, 900), (2048, 1024), (0, 1024), (-300, 900)], new(ROAD)
    )
    for near in np.sort(rng.uniform(0.15, 1, 48) ** 1.5):
        x, y = rng.uniform(0, 2048), 520 + 180 * near
        label = rng.choice([CAR, PERSON, POLE, FENCE, BICYCLE], p=[0.17, 0.2, 0.48, 0.05, 0.1])
        ink, s = new(label), 100 * near + 6
        if label == CAR:
            pen.rounded_rectangle((x, y - 1.1 * s, x + 3 * s, y), 0.3 * s, ink)
            pen.rounded_rectangle((x + 0.6 * s, y - 1.8 * s, x + 2.4 * s, y - s), 0.3 * s, ink)
        elif label == PERSON:
            pen.ellipse((x - 0.15 * s, y - 2.4 * s, x + 0.15 * s, y - 2 * s), ink)
            pen.rounded_rectangle((x - 0.3 * s, y - 2.05 * s, x + 0.3 * s, y - s), 0.15 * s, ink)
            pen.line((x - 0.35 * s, y, x, y - 1.3 * s, x + 0.3 * s, y), ink, int(0.2 * s) + 1)
        elif label == FENCE:
            pen.rectangle((x, y - s, x + 4 * s, y), ink)
        elif label == BICYCLE:
            for left in (x, x + 1.1 * s):
                pen.ellipse((left, y - 0.8 * s, left + 0.8 * s, y), ink)
            pen.line(
                (x + 0.4 * s, y - 1.2 * s, x + s, y - 0.4 * s, x + 1.4 * s, y - 1.3 * s),
                ink,
                int(0.12 * s) + 2,
            )
        else:
            top = y - rng.uniform(3, 6) * s
            pen.line((x, y, x + rng.uniform(-4, 4), top), ink, int(0.17 * s) + 4)
            if rng.random() < 0.5:
                pen.regular_polygon(
                    (x, top, 0.4 * s + 4), int(rng.choice([3, 4, 12])), 0, new(SIGN)
                )
            elif rng.random() < 0.5:
                pen.rectangle(
                    (x - 0.15 * s - 2, top - 0.8 * s, x + 0.15 * s + 2, top + 6), new(LIGHT)
                )
    ids = np.asarray(objects)
    image = np.zeros((*ids.shape, 3), np.float32)
    for index, box in enumerate(ndimage.find_objects(ids + 1)):
        if box is not None:
            inside, label = ids[box] == index, classes[index]
            colour = np.multiply(COLOURS[label], rng.uniform(0.75, 1.25))
            contrast = 0.08 if label in (ROAD, SKY) else 0.35
            image[box][inside] = colour + contrast * texture(rng, photos, inside.shape)[inside]
    # Haze, shadows and reflections cross the objects' edges.
    image = (
        30 + 0.4 * image + 0.2 * texture(rng, photos, ids.shape) + rng.normal(0, 1.2, image.shape)
    )
    painted = Image.fromarray(image.clip(0, 255).astype(np.uint8)).filter(
        ImageFilter.GaussianBlur(1.1)
    )
    # People who draw outlines miss the true edge by a pixel or two.
    drawn = [axis + 1.6 * smooth_noise(rng, ids.shape, 60) for axis in np.indices(ids.shape)]
    return np.asarray(painted), ndimage.map_coordinates(
        np.array(classes, np.uint8)[ids], drawn, order=0, mode="nearest"
    )


def volume(rng: np.random.Generator) -> Case:
    """Returns a noisy scan of an organ, with a lesion and thin vessels."""
    shape = (64, 96, 96)
    radius = np.linalg.norm(np.indices(shape).T / np.array(shape) - 0.5, axis=-1).T
    truth = (radius + 0.04 * smooth_noise(rng, shape, 16) < 0.33).astype(np.uint8)
    truth[(truth == 1) & (smooth_noise(rng, shape, 12) > 1.4)] = 2
    truth[
        (truth == 1) & (np.hypot(smooth_noise(rng, shape, 20), smooth_noise(rng, shape, 20)) < 0.22)
    ] = 3
    scan = ndimage.gaussian_filter(np.array([90, 120, 100, 150], np.float32)[truth], 0.7)
    scan += 12 * smooth_noise(rng, shape, 14) + rng.normal(0, 8, shape)
    return scan.clip(0, 255).astype(np.uint8), imitate_network(rng, truth, 4, 1, 0.7), truth


def vessels(rng: np.random.Generator) -> Case:
    """Returns faint curves, one to three pixels wide, with one channel of logits."""
    shape = (512, 512)
    level = ndimage.gaussian_filter(smooth_noise(rng, shape, 90), 6)
    distance = np.abs(level) / np.hypot(*np.gradient(level))
    truth = (distance < 1 + 0.3 * smooth_noise(rng, shape, 60).clip(-1.5, 1.5)).astype(np.uint8)
    image = 120 - 22 * ndimage.gaussian_filter(truth.astype(np.float32), 0.8)
    image += 15 * smooth_noise(rng, shape, 50) + rng.normal(0, 4, shape)
    logits = imitate_network(rng, truth, 2, 1, 0.5)
    return image.clip(0, 255).astype(np.uint8), 1.5 * (logits[1:] - logits[:1]), truth


def cases(voc: Path, rng: np.random.Generator) -> Iterator[tuple[str, Case]]:
    photos = sorted((voc / "images").glob("*.jpg"))
    for _ in range(4):
        image, truth = street(rng, photos)
        yield "street", (image, imitate_network(rng, truth, 19, 8, 2.0), truth)
        yield "street-stride4", (image, imitate_network(rng, truth, 19, 4, 1.2), truth)
        yield "volume", volume(rng)
        yield "vessels", vessels(rng)
    for photo in photos[::4]:
        image = np.asarray(Image.open(photo).convert("RGB"))
        truth = np.asarray(Image.open(voc / "truth" / f"{photo.stem}.png"))
        coarse = np.load(voc / "logits" / f"{photo.stem}.npy").astype(np.float32)
        planes = (Image.fromarray(plane) for plane in coarse)
        size = (truth.shape[1], truth.shape[0])
        logits = np.stack([np.asarray(p.resize(size, Image.Resampling.BILINEAR)) for p in planes])
        foreground = special.logsumexp(logits[1:], axis=0) - logits[0]
        yield (
            "binary",
            (image, foreground[None], np.where(truth == VOID, truth, truth > 0).astype(np.uint8)),
        )
        half = np.asarray(Image.fromarray(image).reduce(2))
        yield "half-size", (half, coarse, truth[::2, ::2])
        yield "labels", (image, logits.argmax(0).astype(np.uint8), truth)
        yield "sharp", (image, imitate_network(rng, truth, 21, 1, 1.0), truth)


def save(folder: Path, name: str, array: Floats | Bytes, *, picture: bool) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if picture:
        Image.fromarray(array).save(folder / f"{name}.png", compress_level=1)
    else:
        np.save(
            folder / f"{name}.npy", array if array.dtype == np.uint8 else array.astype(np.float16)
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("voc", type=Path)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    for number, (name, case) in enumerate(cases(args.voc, np.random.default_rng(0))):
        for part, array in zip(("images", "scores", "truth"), case, strict=True):
            save(
                args.out / name / part,
                f"{number:03}",
                array,
                picture=array.dtype == np.uint8 and case[2].ndim == 2,
            )


if __name__ == "__main__":
    main()
