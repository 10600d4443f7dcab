"""Train a small segmentation network with a CRF layer, and score it on held-out photos.

    python examples/train_jointly.py IMAGES TRUTH

IMAGES holds JPEG photos and TRUTH a PNG mask for each, with 255 for void, as in PASCAL VOC.
It needs torch, timm and Pillow, and downloads ResNet-18's ImageNet weights.

A head on the frozen ResNet is trained first. Copies of it then train on for the same number of
steps: alone, and jointly with a mean-field and a Euclidean Frank-Wolfe layer.
"""

import argparse
import copy
import random
from pathlib import Path
from typing import NamedTuple

import numpy as np
import timm
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional

from crfine.torch import DenseCRF

VOID = 255
BATCH = 4


class Photo(NamedTuple):
    image: Tensor  # (1, 3, H, W), 0-255
    features: list[Tensor]  # at strides 8, 16 and 32
    truth: Tensor  # (1, H, W)


class Head(nn.Module):
    """Adds up a linear classifier at each stride."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.classifiers = nn.ModuleList(nn.Conv2d(c, classes, 1) for c in (128, 256, 512))

    def forward(self, photo: Photo) -> Tensor:
        logits = [
            classifier(functional.dropout2d(features, 0.2, self.training))
            for classifier, features in zip(self.classifiers, photo.features, strict=True)
        ]
        fine = sum((resize(coarse, logits[0]) for coarse in logits[1:]), logits[0])
        return resize(fine, photo.image)


class Segmenter(nn.Module):
    def __init__(self, head: Head, crf: DenseCRF | None = None) -> None:
        super().__init__()
        self.head, self.crf = copy.deepcopy(head), crf

    def forward(self, photo: Photo) -> Tensor:
        logits: Tensor = self.head(photo)
        return logits if self.crf is None else self.crf(photo.image, logits)


def resize(values: Tensor, like: Tensor) -> Tensor:
    return functional.interpolate(values, like.shape[-2:], mode="bilinear")


@torch.no_grad()
def load(images: Path, truth: Path, shrink: int) -> list[Photo]:
    """The ResNet sees each photo whole; the CRF and the loss see it shrunk, which saves time."""
    resnet = timm.create_model(
        "resnet18.a1_in1k", pretrained=True, features_only=True, out_indices=(2, 3, 4)
    ).eval()
    mean = torch.tensor([0.485, 0.456, 0.406])[:, None, None]
    deviation = torch.tensor([0.229, 0.224, 0.225])[:, None, None]

    def as_tensor(picture: Image.Image) -> Tensor:
        return torch.tensor(np.array(picture)).permute(2, 0, 1)[None].float()

    photos = []
    for path in sorted(images.glob("*.jpg")):
        picture, mask = Image.open(path).convert("RGB"), Image.open(truth / f"{path.stem}.png")
        features = resnet((as_tensor(picture) / 255 - mean) / deviation)
        small = picture.reduce(shrink)
        labels = torch.tensor(np.array(mask.resize(small.size, Image.Resampling.NEAREST)))
        features = [functional.normalize(f) * 8 for f in features]
        photos.append(Photo(as_tensor(small), features, labels[None].long()))
    return photos


def train(model: Segmenter, photos: list[Photo], epochs: int, rate: float) -> Segmenter:
    groups = [{"params": model.head.parameters(), "lr": rate}]
    if model.crf is not None:
        groups.append({"params": model.crf.parameters(), "lr": 2e-3})
    optimiser = torch.optim.Adam(groups)
    schedule = torch.optim.lr_scheduler.PolynomialLR(optimiser, epochs * (len(photos) // BATCH))
    shuffler = random.Random(0)
    torch.manual_seed(0)
    model.train()
    for _ in range(epochs):
        for count, photo in enumerate(shuffler.sample(photos, len(photos)), 1):
            loss = functional.cross_entropy(model(photo), photo.truth, ignore_index=VOID)
            loss.backward()  # type: ignore[no-untyped-call]
            if count % BATCH == 0:  # photos differ in size, so a batch is taken one at a time
                optimiser.step()
                optimiser.zero_grad()
                schedule.step()
    optimiser.zero_grad()
    return model


@torch.no_grad()
def mean_iou(model: Segmenter, photos: list[Photo], classes: int) -> float:
    model.eval()
    confusion = torch.zeros(classes, classes)
    for photo in photos:
        pairs = (photo.truth * classes + model(photo).max(1).indices)[photo.truth != VOID]
        confusion += torch.bincount(pairs, minlength=classes**2).view(classes, classes)
    correct, true = confusion.diagonal(), confusion.sum(1)
    return 100 * (correct / (true + confusion.sum(0) - correct))[true > 0].mean().item()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path)
    parser.add_argument("truth", type=Path)
    parser.add_argument("--classes", type=int, default=21)
    parser.add_argument("--epochs", type=int, default=8, help="for the head alone")
    parser.add_argument("--joint-epochs", type=int, default=3)
    parser.add_argument("--shrink", type=int, default=2, help="divides each side of the masks")
    parser.add_argument("--save", type=Path, help="folder for the trained layers' parameter files")
    args = parser.parse_args()

    photos = load(args.images, args.truth, args.shrink)
    if len(photos) < 2 * BATCH:
        parser.error(f"found {len(photos)} .jpg files; expected at least {2 * BATCH}")
    held_out, training = photos[::3], [photo for i, photo in enumerate(photos) if i % 3]
    print(f"mIoU on {len(held_out)} held-out photos, after training on {len(training)}")

    def crf(solver: str) -> DenseCRF:
        widths = {"spatial_sigma": 3 / args.shrink, "bilateral_sigma": 80 / args.shrink}
        return DenseCRF(args.classes, solver, **widths)

    def report(name: str, model: Segmenter) -> None:
        print(f"{name:24}{mean_iou(model, held_out, args.classes):6.2f}", flush=True)

    torch.manual_seed(0)
    head = train(Segmenter(Head(args.classes)), training, args.epochs, 1e-2).head
    alone = train(Segmenter(head), training, args.joint_epochs, 2e-3)
    report("network alone", alone)
    for solver in ("mf", "l2fw"):
        report(f"fixed CRF, {solver}", Segmenter(alone.head, crf(solver)))
    for solver in ("mf", "l2fw"):
        layer = crf(solver)
        joint = train(Segmenter(head, layer), training, args.joint_epochs, 2e-3)
        report(f"trained jointly, {solver}", joint)
        if args.save:
            layer.save_config(args.save / f"{solver}.toml")


if __name__ == "__main__":
    main()
