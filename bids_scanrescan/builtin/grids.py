"""Filtering and sampling in single precision, the inner loops of the built-in method.

A separable filter is three matrix products, which BLAS runs several times faster than
scipy.ndimage convolves. Points are arrays of shape (3, ...).
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from nibabel.affines import from_matvec
from numpy.typing import ArrayLike, NDArray

from bids_scanrescan.imaging import geometry
from bids_scanrescan.study.image import Affine, Image

Floats = NDArray[Any]
Mask = NDArray[np.bool_]


def separable(data: Floats, matrices: Sequence[Floats]) -> Floats:
    """Multiply each of the last three axes by its matrix."""
    first, second, third = matrices
    *lead, x, y, z = data.shape
    data = (data.reshape(-1, z) @ third.T).reshape(*lead, x, y, -1)
    data = (second @ data).reshape(*lead, x, -1)
    return (first @ data).reshape(*lead, len(first), len(second), len(third))


def gaussian_weights(size: int, sigma: float, at: Floats | None = None) -> Floats:
    """Rows that average an axis around the positions `at`; everything is in voxels."""
    voxels = np.arange(size)
    distance = ((voxels if at is None else at)[:, None] - voxels) / max(sigma, 0.1)
    exponent = 0.5 * distance**2
    exponent -= exponent.min(axis=1, keepdims=True)
    # Cutting the tails keeps out subnormal numbers, which are slow.
    weights = np.where(exponent < 8, np.exp(-np.minimum(exponent, 8)), 0)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), dtype=np.float32)


def blur(data: Floats, sigma: ArrayLike) -> Floats:
    """Gaussian smoothing of the last three axes, with sigma in voxels."""
    sigmas = np.broadcast_to(sigma, 3)
    return separable(data, list(map(gaussian_weights, data.shape[-3:], sigmas)))


def coarsened(image: Image, spacing: float, sigma: float) -> Image:
    """Smooth by `sigma` mm and keep a sample every `spacing` mm along the image's own axes."""
    matrices, steps, starts = [], spacing / image.voxel_size, []
    for size, step, side in zip(image.data.shape, steps, image.voxel_size, strict=True):
        count = int((size - 1) / step) + 1
        starts.append((size - 1 - (count - 1) * step) / 2)
        at = starts[-1] + step * np.arange(count)
        matrices.append(gaussian_weights(size, max(sigma / side, 0.45), at))
    data = separable(np.asarray(image.data, dtype=np.float32), matrices)
    return Image(data, image.affine @ from_matvec(np.diag(steps), starts))


def canonical(image: Image) -> Image:
    """The same voxels in RAS order, so that no result depends on how a file stored them."""
    turned = geometry.to_ras(image)
    return Image(np.array(turned.data, dtype=np.float32, order="C"), turned.affine)


def grid_points(shape: Sequence[int], matrix: Affine | None = None) -> Floats:
    points = np.indices(tuple(shape), dtype=np.float32)
    return points if matrix is None else geometry.move(points, matrix)


def sample(image: Image, points: Floats, to_world: Affine | None = None) -> Floats:
    """Trilinear values at points, which `to_world` takes to the image's world; 0 beyond it."""
    affine = image.affine if to_world is None else np.linalg.inv(to_world) @ image.affine
    return geometry.sample(Image(image.data, affine), points, fill=0)


def gradient(data: Floats) -> Floats:
    """Central differences per voxel, stacked on a new first axis."""
    slopes = np.empty((3, *data.shape), np.float32)
    for axis, out in enumerate(slopes):
        lines, out = np.moveaxis(data, axis, 0), np.moveaxis(out, axis, 0)
        np.subtract(lines[2:], lines[:-2], out=out[1:-1])
        out[0], out[-1] = 2 * (lines[1] - lines[0]), 2 * (lines[-1] - lines[-2])
    slopes *= 0.5
    return slopes


def with_gradient(image: Image) -> Image:
    """Four channels: the values, and their slopes per mm along the world's axes."""
    to_world = np.linalg.inv(image.affine[:3, :3]).T.astype(np.float32)
    slopes = np.tensordot(to_world, gradient(image.data), axes=1)
    return Image(np.concatenate([image.data[None], slopes]), image.affine)


def ramp(values: Floats, start: float, end: float) -> Floats:
    """0 at `start`, 1 at `end`, and level beyond them."""
    return np.asarray(np.clip((values - np.float32(start)) / np.float32(end - start), 0, 1))
