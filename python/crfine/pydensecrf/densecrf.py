"""pydensecrf's models. They hold their own copies of the inputs, so they can be pickled."""

from __future__ import annotations

import enum
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crfine._engine import Held, Key, Reply, as_array, call
from crfine.pydensecrf._mistakes import warn

Floats = NDArray[np.float32]
Sigma = float | Sequence[float]

_INFINITE, _WIDEST = 2.0**128, 1e300
"""A σ that is infinite as a float32 leaves its feature out. JSON needs a finite one for it."""
_STRONGEST = 1e12
"""The engine's largest weight. Any that is larger decides every pixel just as well."""


class KernelType(enum.IntEnum):
    """Which kernel parameters would be learned. It has no effect on inference."""

    CONST_KERNEL = 0
    DIAG_KERNEL = 1
    FULL_KERNEL = 2


class NormalizationType(enum.IntEnum):
    """How a kernel is normalised."""

    NO_NORMALIZATION = 0
    NORMALIZE_BEFORE = 1
    NORMALIZE_AFTER = 2
    NORMALIZE_SYMMETRIC = 3


CONST_KERNEL, DIAG_KERNEL, FULL_KERNEL = KernelType
NO_NORMALIZATION, NORMALIZE_BEFORE, NORMALIZE_AFTER, NORMALIZE_SYMMETRIC = NormalizationType


class Unary:
    """Unary energies for `DenseCRF.setUnary`."""

    energies: NDArray[Any]


class ConstUnary(Unary):
    """Given energies, of shape (labels, pixels)."""

    def __init__(self, u: Any) -> None:
        self.energies = as_array(u, "u").copy()


class LogisticUnary(Unary):
    """The energies L @ f, for weights (labels, features) and features (features, pixels)."""

    def __init__(self, L: Any, f: Any) -> None:
        self.energies = np.matmul(as_array(L, "L"), as_array(f, "f"), dtype=np.float32)


class DenseCRF:
    """A fully connected CRF over `nvar` points with `nlabels` labels."""

    def __init__(self, nvar: int, nlabels: int, *_: Any, **__: Any) -> None:
        self._grid: tuple[int, ...] = (_count(nvar, "nvar"),)
        self._pixels = self._grid[0]
        self._labels = _count(nlabels, "nlabels")
        if self._labels * self._pixels == 0:
            warn(f"the model has {self._pixels} pixels and {self._labels} labels, so it is empty")
        elif self._labels == 1:
            warn(
                "nlabels is 1, so every pixel gets that one label; for a sigmoid p, use 2 labels "
                "and np.stack([1 - p, p])"
            )
        self._arrays: dict[str, Held] = {}
        self._terms: list[dict[str, Any]] = []

    def setUnaryEnergy(self, u: Any, f: Any = None) -> None:
        """Set energies of shape (labels, pixels), or weights `u` for the features `f`."""
        energies = as_array(u, "u") if f is None else LogisticUnary(u, f).energies
        self._arrays = {**self._arrays, "unary": Held(self._per_label(energies, "the unary"))}

    def setUnary(self, u: Unary) -> None:
        """Set the energies of a `ConstUnary` or `LogisticUnary`."""
        self.setUnaryEnergy(u.energies)

    def addPairwiseEnergy(
        self,
        features: Any,
        compat: Any,
        kernel: int = DIAG_KERNEL,
        normalization: int = NORMALIZE_SYMMETRIC,
    ) -> None:
        """Add a Gaussian kernel over (features, pixels), which are already divided by their σ.

        `compat` is a Potts weight, a vector for a diagonal compatibility, or a matrix.
        """
        values = as_array(features, "features")
        if values.shape[1:] not in ((self._pixels,), self._grid):
            raise ValueError(
                f"features has shape {values.shape}; expected (any number, {self._pixels})"
            )
        values = np.ascontiguousarray(values, np.float32).reshape(len(values), self._pixels)
        self._add(compat, kernel, normalization, values)

    def inference(self, niter: int) -> Floats:
        """Return the (labels, pixels) marginals after so many mean-field iterations."""
        if self._labels * self._pixels == 0:
            return np.empty((self._labels, self._pixels), np.float32)
        return self._call("mean-field", iterations=int(niter)).arrays["q"]

    def startInference(self) -> tuple[Floats, Floats, Floats]:
        """Return the first marginals, and two placeholders to pass to `stepInference`."""
        q = self.inference(0)
        if "unary" not in self._arrays:
            q[...] = 0  # as in pydensecrf
        return q, np.empty((0, 0), np.float32), np.empty((0, 0), np.float32)

    def stepInference(self, Q: Floats, tmp1: Any = None, tmp2: Any = None) -> None:
        """Update Q in place by one mean-field iteration."""
        Q[...] = self._call("mean-field", Q, iterations=1).arrays["q"].reshape(Q.shape)

    def klDivergence(self, Q: Any) -> float:
        """Return Σ Q log Q + uᵀQ + QᵀPQ. As in pydensecrf, the last term is not halved."""
        return float(self._call("kl-divergence", Q).arrays["value"])

    def _per_label(self, values: NDArray[Any], name: str) -> NDArray[Any]:
        """Return values as (labels, *grid), the shape in which errors give a row and column."""
        flat, shaped = (self._labels, self._pixels), (self._labels, *self._grid)
        if values.shape not in (flat, shaped, (1, *shaped), (1, self._labels * self._pixels)):
            hint = "; move the labels first" if values.shape[-1:] == flat[:1] else ""
            expected = " or ".join(map(str, dict.fromkeys([flat, shaped])))
            raise ValueError(f"{name} has shape {values.shape}; expected {expected}{hint}")
        return values.reshape(shaped)

    def _add(
        self,
        compat: Any,
        kernel: int,
        normalization: int,
        features: NDArray[Any] | None = None,
        **widths: list[float],
    ) -> None:
        kernel, normalization = int(kernel), int(normalization)
        if kernel not in set(KernelType):
            warn(f"kernel is {kernel}, which is ignored; the arguments before it may be misplaced")
        if normalization not in set(NormalizationType):
            warn(f"normalization is {normalization}, which counts as NO_NORMALIZATION")
            normalization = NO_NORMALIZATION
        number = isinstance(compat, numbers.Number)
        weights = np.asarray(compat if number else as_array(compat, "compat"), float)
        if weights.shape not in ((), (self._labels,), (self._labels, self._labels)):
            raise ValueError(
                f"compat has shape {weights.shape}; expected a number, ({self._labels},) "
                f"or ({self._labels}, {self._labels})"
            )
        if weights.ndim == 1 and self._labels > 1 and (weights > 0).all():
            warn("a vector as compat holds costs, so positive ones push labels apart; negate it")
        if np.isfinite(weights).all():
            weights = weights.clip(-_STRONGEST, _STRONGEST)
        term: dict[str, Any] = {"key": Key(), "normalization": NormalizationType(normalization)}
        if features is not None:
            term["values"] = name = f"term {len(self._terms)}"
            self._arrays = {**self._arrays, name: Held(features)}
        term |= {"compat": weights.ravel().tolist(), "compat_axes": weights.ndim, **widths}
        self._terms = [*self._terms, term]

    def _call(self, name: str, q: Any = None, **args: int) -> Reply:
        if q is not None:
            q = np.ascontiguousarray(self._per_label(as_array(q, "Q"), "Q"), np.float32)
        model = {"grid": self._grid, "labels": self._labels, "terms": self._terms}
        reply = call(
            name, {**self._arrays, "q": q}, {**model, **args}, 4 * self._labels * self._pixels
        )
        if reply.result:
            warn(reply.result)
        return reply


class DenseCRF2D(DenseCRF):
    """A fully connected CRF over an image `w` wide and `h` high. Note the order."""

    def __init__(self, w: int, h: int, nlabels: int, *_: Any, **__: Any) -> None:
        grid = (_count(h, "h"), _count(w, "w"))
        super().__init__(grid[0] * grid[1], nlabels)
        self._grid = grid

    def addPairwiseGaussian(
        self,
        sxy: Sigma,
        compat: Any,
        kernel: int = DIAG_KERNEL,
        normalization: int = NORMALIZE_SYMMETRIC,
    ) -> None:
        """Add a kernel over position. `sxy` is σ, or (σ across, σ down)."""
        across = _widths(sxy, "sxy", 2)
        if min(across) < 0:
            self.addPairwiseEnergy(self._mirrored(across), compat, kernel, normalization)
        else:
            self._add(compat, kernel, normalization, axis_sigma=across[::-1])

    def addPairwiseBilateral(
        self,
        sxy: Sigma,
        srgb: Sigma,
        rgbim: Any,
        compat: Any,
        kernel: int = DIAG_KERNEL,
        normalization: int = NORMALIZE_SYMMETRIC,
    ) -> None:
        """Add a kernel over position and colour. `srgb` is σ, or one for each channel."""
        image = np.atleast_3d(as_array(rgbim, "image"))
        if image.ndim != 3 or self._grid not in (image.shape[:2], image.shape[1:]):
            swapped = self._grid[::-1] in (image.shape[:2], image.shape[-2:])
            hint = "; DenseCRF2D takes the width first" if swapped else ""
            raise ValueError(
                f"rgbim has shape {image.shape}; expected {(*self._grid, 3)}, "
                f"{self._grid[0]} high and {self._grid[1]} wide{hint}"
            )
        if image.shape[:2] == self._grid:
            image = np.moveaxis(image, 2, 0)
        if image.dtype == np.uint8 and _is_black(image):
            warn("rgbim is black; if it held floats from 0 to 1, multiply by 255 before casting")
        across = _widths(sxy, "sxy", 2)
        # Of other bands than three, only the engine knows whether the last is alpha.
        colours = _widths(srgb, "srgb", 3 if len(image) == 3 else max(np.size(srgb), 1))
        if min(across + colours) < 0 and len(colours) == len(image):
            self.addPairwiseEnergy(
                self._mirrored(across + colours, image), compat, kernel, normalization
            )
        else:
            widths = {"axis_sigma": across[::-1], "color_sigma": colours}
            self._add(compat, kernel, normalization, image, **widths)

    def _mirrored(self, widths: list[float], *images: NDArray[Any]) -> Floats:
        """Return the features for widths of which some are negative, and so mirror the lattice."""
        features = np.concatenate([np.indices(self._grid)[::-1], *images], dtype=np.float32)
        features /= np.reshape(widths, (-1, 1, 1))
        return features


def _count(value: int, name: str) -> int:
    if not value >= 0:
        raise ValueError(f"{name} is {value}; expected a whole number above 0")
    return int(value)


def _is_black(image: NDArray[Any]) -> bool:
    """A sample settles it for nearly every image."""
    return bool(image.size and image[:, ::16, ::16].max() <= 1 and image.max() <= 1)


def _widths(sigma: Any, name: str, count: int) -> list[float]:
    """Return so many widths. As in pydensecrf, any further ones are ignored."""
    given = np.array(sigma, object).ravel().tolist()
    widths = [float(width) for width in (given * count if len(given) == 1 else given[:count])]
    if len(widths) < count or not all(abs(width) > 0 for width in widths):
        raise ValueError(f"σ is {name}={sigma}; expected a width above 0, or {count} of them")
    if len(given) > count:
        warn(f"{name} has {len(given)} values, and only the first {count} are used")
    if min(widths) < 0:
        warn(f"{name} is {sigma}; expected widths above 0")
    return [width if width < _INFINITE else _WIDEST for width in widths]
