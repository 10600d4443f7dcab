"""The pages of `crfine report` and `crfine explore`. The latter's need playwright and chromium."""

from __future__ import annotations

import contextlib
import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import crfine
from bench.data import Data, go_build
from bench.harness import Case, Timed, benchmark

# Resolves to the seconds from a slider's move until its mask is on the canvas.
MOVE = """name => new Promise(resolve => {
    const slider = document.querySelector(`[type=range][name=${name}]`), start = performance.now();
    const stage = document.getElementById("stage");
    new MutationObserver((_, observer) => {
        if (stage.ariaBusy === "true") return;
        observer.disconnect();
        resolve((performance.now() - start) / 1000);
    }).observe(stage, { attributeFilter: ["aria-busy"] });
    slider.stepUp(slider.toggleAttribute("data-raised") ? 1 : -1);
    slider.dispatchEvent(new Event("input"));
})"""
SLIDERS = ("strength", "bilateral_sigma")
"""The first keeps the kernels, and the second builds one anew."""


@contextlib.contextmanager
def exploring(*operands: Path) -> Iterator[Any]:
    from playwright.sync_api import sync_playwright

    command: list[str | Path] = [go_build(), "explore", *operands]
    with sync_playwright() as playwright:
        chromium = shutil.which(os.environ.get("CHROMIUM", "chromium"))
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout
                page.goto(server.stdout.readline())
                yield page
            finally:
                server.terminate()


def settle(page: Any) -> None:
    page.wait_for_selector("#stage[aria-busy=false]", timeout=120_000)


@benchmark("explore", peer="crfine.refine")
def explore(data: Data) -> Iterator[Case]:
    voc = data.root / "voc"
    with exploring(voc / "images", voc / "logits", voc / "truth") as page:
        for photo in data.photos(30):
            settle(page)
            page.select_option("#images", photo.image_path.stem)
            settle(page)
            image, logits = photo.image, np.load(photo.logits_path)
            yield Case(
                {name: lambda name=name: Timed(page.evaluate(MOVE, name)) for name in SLIDERS},
                lambda: crfine.refine(image, logits=logits, with_probs=False).labels,
            )


@benchmark("report", peer="refine and eval")
def report(data: Data) -> Iterator[Case]:
    images, logits, truth = (data.root / "voc" / name for name in ("images", "logits", "truth"))

    def run(*commands: list[Any]) -> None:
        for command in commands:
            subprocess.run(
                [go_build(), *command], cwd=data.scratch, check=True, capture_output=True
            )

    yield Case(
        lambda: run(["report", images, logits, truth, "-o", "report"]),
        lambda: run(["refine", images, logits, "-o", "masks"], ["eval", "masks", truth]),
        warm_up=False,
    )
