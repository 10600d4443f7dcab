"""pydensecrf's models. They hold their own copies of the inputs, so they can be pickled."""

from __future__ import annotations

import enum
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crfine._engine import Held, Key, Reply, as_array, call

Floats = NDArray[np.float32]
Sigma = float | Sequence[float]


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

    def __init__(self, nvar: int, nlabels: int) -> None:
        self._grid: tuple[int, ...] = (_count(nvar, "nvar"),)
        self._pixels = self._grid[0]
        self._labels = _count(nlabels, "nlabels")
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
        values = np.ascontiguousarray(values, np.float32).reshape(-1, self._pixels)
        self._add(compat, kernel, normalization, values)

    def inference(self, niter: int) -> Floats:
        """Return the (labels, pixels) marginals after so many mean-field iterations."""
        return self._call("mean-field", iterations=operator.index(niter)).arrays["q"]

    def startInference(self) -> tuple[Floats, Floats, Floats]:
        """Return the first marginals, and two placeholders to pass to `stepInference`."""
        return self.inference(0), np.empty((0, 0), np.float32), np.empty((0, 0), np.float32)

    def stepInference(self, Q: Floats, tmp1: Any = None, tmp2: Any = None) -> None:
        """Update Q in place by one mean-field iteration."""
        Q[...] = self._call("mean-field", Q, iterations=1).arrays["q"].reshape(Q.shape)

    def klDivergence(self, Q: Any) -> float:
        """Return Σ Q log Q + uᵀQ + QᵀPQ. As in pydensecrf, the last term is not halved."""
        return float(self._call("kl-divergence", Q).arrays["value"])

    def _per_label(self, values: NDArray[Any], name: str) -> NDArray[Any]:
        """Return values as (labels, *grid), the shape in which errors give a row and column."""
        flat, shaped = (self._labels, self._pixels), (self._labels, *self._grid)
        if values.shape not in (flat, shaped, (1, *shaped)):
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
        KernelType(kernel)
        weights = as_array(compat, "compat").astype(np.float64)
        if weights.shape not in ((), (self._labels,), (self._labels, self._labels)):
            raise ValueError(
                f"compat has shape {weights.shape}; expected a number, ({self._labels},) "
                f"or ({self._labels}, {self._labels})"
            )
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
        return call(
            name, {**self._arrays, "q": q}, {**model, **args}, 4 * self._labels * self._pixels
        )


class DenseCRF2D(DenseCRF):
    """A fully connected CRF over an image `w` wide and `h` high. Note the order."""

    def __init__(self, w: int, h: int, nlabels: int) -> None:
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
        self._add(compat, kernel, normalization, axis_sigma=_widths(sxy)[::-1])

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
        widths = {"axis_sigma": _widths(sxy)[::-1], "color_sigma": _widths(srgb)}
        self._add(compat, kernel, normalization, image, **widths)


def _count(value: int, name: str) -> int:
    if value < 1 or value != int(value):
        raise ValueError(f"{name} is {value}; expected a whole number above 0")
    return int(value)


def _widths(sigma: Sigma) -> list[float]:
    widths = [float(width) for width in as_array(sigma, "σ").ravel()]
    if not widths or not all(0 < width < np.inf for width in widths):
        raise ValueError(f"σ is {sigma}; expected a finite width above 0")
    return widths
