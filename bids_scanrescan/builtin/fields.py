"""Smooth fields over the region as sums of cosines, in which smoothness is a diagonal penalty."""

from functools import cache

import numpy as np

from bids_scanrescan.builtin.grids import Floats, gaussian_weights, grid_points, separable
from bids_scanrescan.builtin.region import SHAPE

Shape = tuple[int, ...]


def cells(spacing: float) -> Shape:
    """The shape of a grid that spans the region in cells of about this many voxels."""
    return tuple(round(length / spacing) for length in SHAPE)


def cell_sides(shape: Shape) -> Floats:
    return np.divide(SHAPE, shape).astype(np.float32)[:, None, None, None]


def cell_centres(shape: Shape) -> Floats:
    return np.asarray((grid_points(shape) + 0.5) * cell_sides(shape) - 0.5)


def pool(values: Floats, shape: Shape, sigma: float = 0) -> Floats:
    """Averages on a coarser grid that spans the region, after a blur of `sigma` cells."""
    if values.shape[-3:] == shape and not sigma:
        return values
    axes = zip(values.shape[-3:], shape, strict=True)
    return separable(values, [_overlaps(fine, coarse, sigma) for fine, coarse in axes])


def expand(terms: Floats, shape: Shape = SHAPE) -> Floats:
    """The values of a sum of cosines on a grid that spans the region."""
    return separable(terms, list(map(_cosines, SHAPE, shape, terms.shape[-3:])))


def project(values: Floats, count: Shape) -> Floats:
    """The first `count` cosine terms of values on a grid that spans the region."""
    axes = zip(SHAPE, values.shape[-3:], count, strict=True)
    return separable(values, [_cosines(n, m, k).T * np.float32(n / m) for n, m, k in axes])


def extended(terms: Floats, count: Shape) -> Floats:
    """The same fields, with room for more terms."""
    more = [(0, n) for n in np.subtract(count, terms.shape[-3:])]
    return np.pad(terms, [(0, 0)] * (terms.ndim - 3) + more)


def gradient_terms(terms: Floats, count: Shape) -> Floats:
    """The first `count` terms of a field's three slopes."""
    axes = list(zip(SHAPE, count, terms.shape, strict=True))
    same = [np.eye(k, m, dtype=np.float32) for _, k, m in axes]
    slope = [_cosines(n, n, k).T @ np.gradient(_cosines(n, n, m), axis=0) for n, k, m in axes]
    return np.stack([separable(terms, [*same[:a], slope[a], *same[a + 1 :]]) for a in range(3)])


@cache
def squared_frequency(count: Shape) -> Floats:
    x, y, z = np.ix_(*(np.pi * np.arange(k) / n for k, n in zip(count, SHAPE, strict=True)))
    return np.asarray(x * x + y * y + z * z, dtype=np.float32)


def damping(count: Shape, sigma: float) -> Floats:
    """What Gaussian smoothing multiplies each term by."""
    return np.asarray(np.exp(-np.minimum(sigma**2 / 2 * squared_frequency(count), 20)))


def smooth(values: Floats, sigma: float) -> Floats:
    """Gaussian smoothing by several millimetres, quicker than `blur` for having few terms."""
    count = cells(sigma)
    return expand(project(values, count) * damping(count, sigma), values.shape[-3:])


@cache
def _cosines(length: int, samples: int, terms: int) -> Floats:
    """Orthonormal over the axis's `length` voxels, at the centres of `samples` equal cells."""
    waves = np.cos(np.pi * np.outer((np.arange(samples) + 0.5) / samples, np.arange(terms)))
    return np.asarray(waves * np.sqrt(np.where(np.arange(terms), 2, 1) / length), np.float32)


@cache
def _overlaps(fine: int, coarse: int, sigma: float) -> Floats:
    edges = np.linspace(0, fine, coarse + 1)[:, None]
    shares = np.diff(np.clip(edges - np.arange(fine), 0, 1), axis=0)
    return np.asarray(shares @ gaussian_weights(fine, sigma) * coarse / fine, dtype=np.float32)
