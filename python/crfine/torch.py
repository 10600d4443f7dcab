"""A dense CRF as a PyTorch layer. The forward and the backward pass both run in the engine."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

try:
    import torch
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("crfine.torch needs PyTorch: pip install torch") from error
from torch import Tensor, nn

from crfine._engine import Key, call
from crfine._settings import Config, choose

__all__ = ["DenseCRF"]

Weights = Literal["scalar", "class", "matrix"]
_RANKS = {"scalar": 0, "class": 1, "matrix": 2}
_LEARNABLE = ("weights", "compatibility", "lambda", "steps", "mix")


class DenseCRF(nn.Module):
    """Refines a batch of logits with a dense CRF, differentiably.

    Kernel m has the label costs `compatibility @ m_weight`, symmetrised. They start as the
    settings give them, which is Potts unless a parameter file says otherwise.

    Args:
        classes: The number of labels, 2 or more.
        solver: `mf`, `efw`, `l2fw`, `pgd`, `pgm` or `admm`.
        iterations: How many steps are unrolled.
        weights: Whether each kernel's weight is one number, one per class, or a matrix. A
            parameter file that holds more numbers than this keeps them all.
        learn: Which of "weights", "compatibility", "lambda", "steps" and "mix" are parameters.
            The rest are buffers.
        preset, config, settings: As for `crfine.refine`. With neither a preset nor a file the
            layer starts from `frank-wolfe`, with 5 iterations.
    """

    _version = 1
    compatibility: Tensor
    log_lambda: Tensor
    steps: Tensor
    mix: Tensor

    def __init__(
        self,
        classes: int,
        solver: str | None = None,
        iterations: int | None = None,
        *,
        weights: Weights = "matrix",
        learn: Collection[str] = ("weights", "compatibility"),
        preset: str | None = None,
        config: Config | None = None,
        **settings: Any,
    ) -> None:
        super().__init__()
        learn = [learn] if isinstance(learn, str) else learn
        if weights not in _RANKS:
            raise ValueError(f"weights is {weights!r}; expected one of {', '.join(_RANKS)}")
        if not set(learn) <= set(_LEARNABLE):
            raise ValueError(f"learn is {learn!r}; expected some of {', '.join(_LEARNABLE)}")
        if preset is None and config is None:
            preset, iterations = "frank-wolfe", 5 if iterations is None else iterations
        choice = choose(preset, config, {**settings, "solver": solver, "iterations": iterations})
        start = call("layer-start", args={**choice, "classes": classes}).result
        self.classes: int = classes
        self.solver: str = start["solver"]
        self.kernels: tuple[str, ...] = tuple(kernel["name"] for kernel in start["kernels"])
        self._config: str = start["config"]

        def register(name: str, value: Tensor, learned: bool) -> None:
            if learned:
                self.register_parameter(name, nn.Parameter(value))
            else:
                self.register_buffer(name, value)

        for kernel in start["kernels"]:
            weight = _initial_weight(kernel, classes, _RANKS[weights])
            register(f"{kernel['name']}_weight", weight, "weights" in learn)
        register("compatibility", -torch.eye(classes), "compatibility" in learn)
        has_lambda = self.solver in ("efw", "l2fw")
        log_lambda = torch.tensor(float(start["lambda"])).log()
        register("log_lambda", log_lambda, "lambda" in learn and has_lambda)
        register("steps", torch.tensor([float(step) for step in start["steps"]]), "steps" in learn)
        register("mix", torch.tensor(float(start["mix"])), "mix" in learn)

    def forward(self, images: Tensor, logits: Tensor) -> Tensor:
        """Return log-probabilities, which serve as logits, on the device and in the type of these.

        `images` is (B, C, H, W) in 0-255, and gets no gradient. `logits` is (B, K, H, W), or
        coarser and then enlarged bilinearly. Volumes have a D before H.
        """
        if (
            images.ndim not in (4, 5)
            or logits.ndim != images.ndim
            or logits.shape[:2] != (len(images), self.classes)
            or any(a > b for a, b in zip(logits.shape[2:], images.shape[2:], strict=True))
            or not logits.is_floating_point()
        ):
            raise ValueError(
                f"found images {tuple(images.shape)} and {logits.dtype} logits "
                f"{tuple(logits.shape)}; expected (B, C, H, W) and floats (B, {self.classes}, H, W)"
            )
        scores = logits.float()
        if logits.shape[2:] != images.shape[2:]:
            mode = "bilinear" if images.ndim == 4 else "trilinear"
            scores = nn.functional.interpolate(scores, images.shape[2:], mode=mode)
        numbers = self._numbers()
        inputs = (scores, *numbers.values())
        record = torch.is_grad_enabled() and any(x.requires_grad for x in inputs)
        run = _Run(self._config, tuple(numbers), Key() if record else None)
        refined: Tensor = _Forward.apply(run, images.detach(), *inputs)
        return refined.to(logits.device, logits.dtype)

    def save_config(self, path: Config) -> None:
        """Write a parameter file with which `crfine refine` computes what the layer does."""
        args = _choice(self._config, self._numbers())
        call("layer-save", args={**args, "path": Path(path)})

    def extra_repr(self) -> str:
        return f"classes={self.classes}, solver={self.solver!r}, iterations={len(self.steps)}"

    def _numbers(self) -> dict[str, Tensor]:
        """Return the settings that the parameters stand for, in float64, which autocast spares."""

        def exact(name: str) -> Tensor:
            return getattr(self, name).cpu().double()  # type: ignore[no-any-return]

        compatibility = exact("compatibility")
        # While it is diagonal and fixed, the engine can work on each label alone.
        off_diagonal = compatibility - compatibility.diagonal().diag()
        diagonal = not (self.compatibility.requires_grad or off_diagonal.any())
        numbers = {}
        for kernel in self.kernels:
            weight = exact(f"{kernel}_weight")
            if weight.ndim == 2:
                costs = compatibility @ weight
            else:
                costs = weight * (compatibility.diagonal() if diagonal else compatibility)
            numbers[f"{kernel}_compatibility"] = costs
        steps = exact("steps")
        numbers["lambda"] = exact("log_lambda").exp()
        numbers["steps"] = _mirror(steps) if self.solver in ("pgm", "admm") else _into_unit(steps)
        numbers["mix"] = _into_unit(exact("mix"))
        return numbers

    def _load_from_state_dict(
        self, state_dict: Any, prefix: str, local_metadata: Any, *rest: Any, **named: Any
    ) -> None:
        if (version := local_metadata.get("version", 1)) > self._version:
            raise ValueError(
                f"the layer's weights have version {version}; this crfine reads version "
                f"{self._version}, so upgrade it"
            )
        super()._load_from_state_dict(state_dict, prefix, local_metadata, *rest, **named)


def _initial_weight(kernel: Mapping[str, Any], classes: int, rank: int) -> Tensor:
    """Return the weight that gives a kernel's costs under the compatibility −I."""
    weight = torch.tensor(float(kernel["weight"]))
    if kernel["compatibility"]:
        weight = -weight * torch.tensor(kernel["compatibility"], dtype=weight.dtype).squeeze(0)
    if weight.ndim == 0 and rank > 0:
        weight = weight.repeat(classes)
    return weight.diag() if weight.ndim == 1 and rank == 2 else weight


def _mirror(x: Tensor) -> Tensor:
    """Reflect negative values. Unlike a clamp or `abs`, this has a gradient everywhere."""
    return torch.where(x < 0, -x, x)


def _into_unit(x: Tensor) -> Tensor:
    """Reflect values into [0, 1]."""
    x = _mirror(x) % 2
    return torch.where(x > 1, 2 - x, x)


def _choice(config: str, numbers: Mapping[str, Tensor]) -> dict[str, Any]:
    for name, value in numbers.items():
        if not value.isfinite().all():
            raise ValueError(f"the layer's {name} is not finite; training has diverged")
    return {"config": config, "config_name": "the layer's settings", "settings": numbers}


@dataclass
class _Run:
    """One batch's way through the engine, which keeps its tapes for as long as the key lives."""

    config: str
    names: tuple[str, ...]
    key: Key | None

    def args(self, numbers: Sequence[Tensor]) -> dict[str, Any]:
        named = {name: x.detach() for name, x in zip(self.names, numbers, strict=True)}
        return _choice(self.config, named)


class _Forward(torch.autograd.Function):
    @staticmethod
    def forward(run: _Run, images: Tensor, logits: Tensor, *numbers: Tensor) -> Tensor:
        inputs = {"images": images, "logits": logits.contiguous()}
        reply = call("layer-forward", inputs, {**run.args(numbers), "key": run.key})
        return torch.from_numpy(reply.arrays["output"])

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.run = inputs[0]
        ctx.save_for_backward(*inputs[1:])

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        names = ("logits", *ctx.run.names)
        wanted = [n for n, need in zip(names, ctx.needs_input_grad[2:], strict=True) if need]
        gradients = _Backward.apply(ctx.run, wanted, upstream, *ctx.saved_tensors)
        return None, None, *map(dict(zip(wanted, gradients, strict=True)).get, names)


class _Backward(torch.autograd.Function):
    """A node of its own, since `once_differentiable` lets some second derivatives pass as 0."""

    @staticmethod
    def forward(
        run: _Run,
        wanted: list[str],
        upstream: Tensor,
        images: Tensor,
        logits: Tensor,
        *numbers: Tensor,
    ) -> tuple[Tensor, ...]:
        # A graph often outlives its backward pass, and must not pin the tapes. A second pass, like
        # one that reaches another helper, records them again.
        key, run.key = run.key or Key(), None
        args = {**run.args(numbers), "key": key, "wanted": wanted}
        arrays = {"upstream": upstream.contiguous()}
        reply = call("layer-backward", arrays, args)
        if reply.result["needs_inputs"]:
            arrays |= {"images": images, "logits": logits.contiguous()}
            reply = call("layer-backward", arrays, args)
        like = {"logits": logits, **args["settings"]}
        return tuple(
            torch.from_numpy(reply.arrays[name]).view(like[name].shape).to(like[name].device)
            for name in wanted
        )

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        pass

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> None:
        raise RuntimeError(
            "crfine's layer has no second derivative; take a gradient penalty on the logits instead"
        )
