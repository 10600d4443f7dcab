"""The PyTorch layer, beside autograd through a PyTorch lattice and beside its own forward pass."""

from __future__ import annotations

import functools
import runpy
from collections.abc import Callable, Iterator
from typing import Any

from bench import ROOT
from bench.data import Data, Photo
from bench.harness import Case, benchmark
from bench.interfaces import in_go

ITERATIONS = 5
LAYERS = [("l2fw", "matrix"), ("mf", "matrix"), ("l2fw", "scalar"), ("mf", "scalar")]


def layer_for(solver: str, weights: Any) -> Any:
    from crfine.torch import DenseCRF

    learn = ("weights", "compatibility") if weights == "matrix" else ("weights",)
    return DenseCRF(21, solver, ITERATIONS, weights=weights, learn=learn)


def training_step(photo: Photo, refine: Callable[[Any, Any], Any]) -> Callable[[], Any]:
    """Return a forward and backward pass, lattices included, under a cross-entropy's gradient."""
    import torch

    images = torch.from_numpy(photo.image).permute(2, 0, 1)[None].float().contiguous()
    logits = torch.from_numpy(photo.logits)[None].requires_grad_()
    upstream = torch.zeros_like(logits).scatter_(1, logits.argmax(1, True), -1 / photo.image.size)

    def step() -> Any:
        logits.grad = None
        output = refine(images, logits)
        if output.requires_grad:
            output.backward(upstream)
        return output.detach().numpy()[0]

    return step


def in_pytorch(layer: Any, reference: dict[str, Any], images: Any, logits: Any) -> Any:
    features = reference["features_of"](images[0], 3), reference["features_of"](images[0], 80, 13)
    weights = layer.spatial_weight, layer.bilateral_weight
    costs = [layer.compatibility @ w if w.ndim == 2 else w for w in weights]
    terms = list(zip(map(reference["Lattice"], features), costs, strict=True))
    numbers = [1.0] * ITERATIONS, 1.0, float(layer.mix)
    return reference["dense_crf"](layer.solver, logits[0], terms, *numbers)[None]


@benchmark("backward", peer="PyTorch lattice")
def against_autograd(data: Data) -> Iterator[Case]:
    reference = runpy.run_path(str(ROOT / "python/tests/torch_reference.py"))
    for solver, weights in LAYERS:
        layer = layer_for(solver, weights)
        for photo in data.photos(3):
            peer = training_step(photo, functools.partial(in_pytorch, layer, reference))
            ways = {"Python": training_step(photo, layer)}
            if weights == "scalar":
                options: dict[str, Any] = {"solver": solver, "iterations": ITERATIONS}
                arrays = photo.image, photo.logits
                ways["Go"] = lambda: in_go("backward", *arrays, preset="frank-wolfe", **options)
            yield Case(ways, peer, f"{solver}, {weights} weights")


@benchmark("forward", peer="its forward and backward")
def against_forward(data: Data) -> Iterator[Case]:
    import torch

    for solver, weights in [*LAYERS, *((name, "matrix") for name in ("efw", "pgd", "pgm", "admm"))]:
        layer = layer_for(solver, weights)
        for photo in data.photos(3):
            forward = training_step(photo, torch.no_grad()(layer))
            yield Case(forward, training_step(photo, layer), f"{solver}, {weights} weights")
