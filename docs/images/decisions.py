"""Draws the pictures of decisions.md, candidates.md and segment.md, beside this file."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

import crfine

HERE = Path(__file__).parent
SAMPLE = HERE.parents[1] / "cmd/crfine/sample"
SIDE, CAPTION = 256, 24
TINTS = {5: (255, 0, 255), 15: (0, 200, 255)}


def strip(name: str, panels: dict[str, Any]) -> None:
    """Save square pictures in a row, each under its caption."""
    sheet = Image.new("RGB", (len(panels) * (SIDE + 4) - 4, SIDE + CAPTION), "white")
    for i, (caption, pixels) in enumerate(panels.items()):
        panel = Image.fromarray(np.asarray(pixels, np.uint8))
        sheet.paste(panel.resize((SIDE, SIDE), Image.Resampling.BOX), (i * (SIDE + 4), CAPTION))
        ImageDraw.Draw(sheet).text((i * (SIDE + 4), 3), caption, "black", font_size=14)
    sheet.save(HERE / name, quality=88)


def tinted(photo: Any, labels: Any, tints: Any) -> Any:
    picture = np.repeat(np.mean(photo, axis=2, keepdims=True), 3, axis=2)
    for label, tint in tints.items():
        picture[labels == label] = 0.5 * picture[labels == label] + 0.5 * np.array(tint)
    return picture


def faint_object() -> None:
    y, x = np.mgrid[-1:1:256j, -1:1:256j]
    sure = 0.98 / (1 + np.exp(40 * (np.hypot(y + 0.55, x + 0.5) - 0.25)))
    faint = 0.56 / (1 + np.exp(9 * (np.hypot(y - 0.3, 0.8 * (x - 0.2)) - 0.5)))
    absent = 0.35 / (1 + np.exp(20 * (np.hypot(y + 0.65, x - 0.55) - 0.2)))
    probs = np.stack([sure, faint, absent])
    colors = np.array([(0, 200, 255), (255, 190, 0), (255, 0, 255)])
    panels = {
        "three labels' probabilities": probs,
        "threshold of 0.5": probs > 0.5,
        "expected IoU": crfine.decide(probs, multilabel=True),
        "expected IoU with presence=0": crfine.decide(probs, multilabel=True, presence=0),
    }
    mixed = {k: np.einsum("khw,kc->hwc", v * 1.0, colors).clip(0, 255) for k, v in panels.items()}
    strip("decide-faint.jpg", mixed)


def astronaut(photo: Any) -> None:
    logits = np.load(SAMPLE / "astronaut.npy")
    rules: dict[str, dict[str, Any]] = {
        "network, argmax": {"iterations": 0},
        "network, iou": {"iterations": 0, "decide": "iou"},
        "CRF, argmax": {},
        "CRF, iou": {"decide": "iou"},
    }
    masks = {
        k: crfine.refine(photo, logits=logits, preset="deeplab", **v) for k, v in rules.items()
    }
    strip("decide-rules.jpg", {k: tinted(photo, r.labels, TINTS) for k, r in masks.items()})
    found = crfine.refine(photo, logits=logits, preset="deeplab", candidates=10).candidates
    panels = {
        f"{i}: weight {c.weight:.2f}, expected {c.expected:.2f}": tinted(photo, c.labels, TINTS)
        for i, c in list(enumerate(found))[:8:2]
    }
    strip("decide-candidates.jpg", panels)


def strokes(photo: Any) -> None:
    lines = {
        (0, 80, 255): [(15, 20, 30, 300), (110, 30, 110, 170), (340, 40, 345, 240),
                       (400, 310, 500, 310), (490, 30, 490, 240)],
        (0, 255, 0): [(230, 40, 220, 215), (220, 215, 110, 470), (240, 300, 320, 310)],
        (255, 0, 255): [(350, 400, 400, 490), (400, 375, 490, 470)],
        (255, 255, 0): [(418, 30, 398, 130), (398, 130, 405, 230)],
    }  # fmt: skip
    layer = Image.new("RGBA", photo.size)
    for color, segments in lines.items():
        for segment in segments:
            ImageDraw.Draw(layer).line(segment, color, width=6)
    result = crfine.segment(photo, layer)
    panels = {
        "strokes on a transparent layer": Image.alpha_composite(photo.convert("RGBA"), layer),
        "the mask": tinted(photo, result.labels, dict(enumerate(result.colors or ()))),
    }
    strip("segment.jpg", panels)


if __name__ == "__main__":
    faint_object()
    for draw in (astronaut, strokes):
        draw(Image.open(SAMPLE / "astronaut.jpg"))
