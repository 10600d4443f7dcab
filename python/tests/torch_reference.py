"""The CRF layer in plain PyTorch, differentiated by autograd.

Tests run it in float64 as the definition of the layer. bench/backward.py runs
it in float32 as the peer.
"""

import math

import torch


class Lattice:
    """A symmetrically normalised permutohedral filter over features (n, d)."""

    def __init__(self, features):
        n, d = features.shape
        corners, self.weights = _enclosing_simplices(features)
        # One integer per vertex; the margin leaves room for its neighbours.
        low = corners.amin((0, 1)) - d - 1
        spans = corners.amax((0, 1)) + d + 2 - low
        radix = torch.cumprod(spans, 0) // spans
        keys, self.corners = torch.unique(((corners - low) * radix).sum(2), return_inverse=True)
        self.vertices = len(keys)
        self.neighbours = []
        for axis in range(d + 1):
            stride = ((d + 1) * radix[axis] if axis < d else 0) - radix.sum()
            self.neighbours.append((_find(keys, keys + stride), _find(keys, keys - stride)))
        self.scale = self._filter(features.new_ones(n, 1)).rsqrt()

    def __call__(self, values):
        return self.scale * self._filter(self.scale * values)

    def _filter(self, values):
        # The extra vertex stays 0 and stands for every absent neighbour.
        grid = values.new_zeros(self.vertices + 1, values.shape[1])
        corners = list(zip(self.corners.T.contiguous(), self.weights.T[..., None], strict=True))
        for corner, weight in corners:
            grid = grid.index_add(0, corner, weight * values)
        for ahead, behind in self.neighbours:
            grid = grid + 0.5 * (grid.index_select(0, ahead) + grid.index_select(0, behind))
        return sum(weight * grid.index_select(0, corner) for corner, weight in corners)


def _find(keys, wanted):
    absent = len(keys)
    at = torch.searchsorted(keys, wanted).clamp(max=absent - 1)
    return torch.cat([torch.where(keys[at] == wanted, at, absent), torch.tensor([absent])])


def _enclosing_simplices(features):
    """Returns each point's corners (n, d+1, d) and barycentric weights (n, d+1)."""
    n, d = features.shape
    basis = features.new_zeros(d, d + 1)
    for i in range(d):
        basis[i, : i + 1], basis[i, i + 1] = 1, -(i + 1)
        basis[i] *= (d + 1) * math.sqrt(2 / 3 / ((i + 1) * (i + 2)))
    point = features @ basis
    origin = torch.round(point / (d + 1)) * (d + 1)
    rank = torch.argsort(torch.argsort(origin - point, dim=1, stable=True), dim=1)
    rank = rank + (origin.sum(1, keepdim=True) / (d + 1)).round().long()
    wrap = (d + 1) * ((rank < 0).long() - (rank > d).long())
    rank, origin = rank + wrap, origin + wrap
    offset = (point - origin) / (d + 1)
    weights = features.new_zeros(n, d + 2)
    weights.scatter_add_(1, d - rank, offset).scatter_add_(1, d + 1 - rank, -offset)
    weights[:, 0] += 1 + weights[:, d + 1]
    shift = torch.arange(d + 1)[None, :, None]
    corners = origin.long()[:, None, :d] + shift - (d + 1) * (rank[:, None, :d] > d - shift)
    return corners, weights[:, : d + 1]


def features_of(image, sigma_xy, sigma_color=None):
    """Returns (x, y[, colour]) over their widths for an image (C, H, W)."""
    _, height, width = image.shape
    y, x = torch.meshgrid(torch.arange(height), torch.arange(width), indexing="ij")
    planes = torch.stack([x, y]).to(image.dtype) / sigma_xy
    if sigma_color is not None:
        planes = torch.cat([planes, image / sigma_color])
    return planes.flatten(1).T


def project(v):
    """Projects each row on the simplex."""
    ordered = torch.sort(v, dim=1, descending=True).values
    means = (ordered.cumsum(1) - 1) / torch.arange(1, v.shape[1] + 1)
    return torch.relu(v - means.amax(1, keepdim=True))


def unroll(solver, logits, product, steps, lam):
    """Returns the last iterate for logits (n, K). A step of admm is 1/ρ."""
    u, x = -logits, torch.softmax(logits, 1)
    if solver == "pgm":
        y, t = x, 1.0
        for step in steps:
            following, t_next = (
                project(y - step * (product(y) + u)),
                (1 + math.sqrt(1 + 4 * t * t)) / 2,
            )
            y = following + (t - 1) / t_next * (following - x)
            x, t = following, t_next
        return x
    if solver == "admm":
        z, y = x, torch.zeros_like(x)
        for step in steps:
            x = project(z - step * (u / 2 + product(z) / 2 + y))
            z = project(x - step * (u / 2 + product(x) / 2 - y))
            y = y + (x - z) / step
        return z
    for step in steps:
        gradient = product(x) + u
        if solver == "pgd":
            target = project(x - gradient)
        elif solver == "l2fw":
            target = project(-gradient / lam)
        else:
            target = torch.softmax(-gradient / (lam if solver == "efw" else 1), 1)
        x = target if isinstance(step, float) and step == 1 else x + step * (target - x)
    return x


def dense_crf(solver, logits, terms, steps, lam, mix):
    """Returns log-probabilities for logits (K, H, W). A term is (lattice, matrix or weight)."""

    def product(x):
        return sum(k(x) @ ((m + m.T) / 2) if m.ndim == 2 else -m * k(x) for k, m in terms)

    rows = logits.flatten(1).T.contiguous()
    x = unroll(solver, rows, product, steps, lam)
    return torch.log((1 - mix) * x + mix * torch.softmax(rows, 1)).T.reshape(logits.shape)
