"""What the difference between a scan and the person's mean says about its displacement."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bids_scanrescan.builtin.change.newton import Curvature
from bids_scanrescan.builtin.fields import Shape, cell_sides, project
from bids_scanrescan.builtin.grids import Floats, Mask, blur, gradient
from bids_scanrescan.imaging.geometry import bounding_box

# In cells of the images' grid.
_SHADING = 1.1  # anything smoother than this is taken for gain, not movement
_NOISE_WINDOW = 1.5
_LEAST_NOISE = 0.001  # of white matter's intensity
_OUTLIER = 2.0  # a difference of this many local deviations has half the weight
_NUISANCE_BLUR, _NUISANCE_ROUNDS = 1.0, 4
# Noise in the mean makes its edges look stronger than they are, and the steps too short.
# This share of that is taken back; all of it could leave a negative curvature.
_NOISE_SHARE = 0.75


@dataclass(frozen=True)
class Evidence:
    """Scaled to a mean curvature of 1, so that noisy scans are no blinder than clean ones."""

    pull: Floats
    curvature: Curvature


def mean_of(images: Iterable[Floats], masks: Sequence[Mask]) -> Floats:
    """Each voxel's mean over the scans that are usable there, or over all where none is."""
    total, shares = np.zeros((2, *masks[0].shape), np.float32)
    for image, mask in zip(images, masks, strict=True):
        share = mask + np.float32(1e-4)
        total += share * image
        shares += share
    return np.asarray(total / shares)


def nuisance_terms(image: Floats) -> Iterator[Floats]:
    """Changes of contrast, and of sharpness along each axis, which are no change of shape."""
    yield np.ones_like(image)
    yield np.minimum(image, 1.2) ** 2
    for axis in range(3):
        yield np.roll(image, 1, axis) + np.roll(image, -1, axis) - 2 * image


class Reference:
    """The mean of a person's scans, on a grid that spans the region.

    Each scan has a mask of where it is usable, so that one with a short field of view does not
    hide a change between the others.
    """

    def __init__(self, images: Sequence[Floats], masks: Sequence[Mask]) -> None:
        shared = np.asarray(np.sum(masks, axis=0, dtype=np.uint16) > 1)
        self._grid, self._sides = shared.shape, cell_sides(shared.shape)
        # Half of the grid or more holds no evidence, so the work is done in a box.
        box = self._box = bounding_box(shared if shared.any() else ~shared, 2)
        self._shared, self._others = shared[box], len(images) - 1
        mean = self._mean = mean_of((image[box] for image in images), [each[box] for each in masks])
        self._weighted = self._shared * mean
        self._share = mean / (blur(self._weighted * mean, _SHADING) + 1e-3)
        self._slopes = np.stack([self._unshaded(slope) for slope in gradient(mean)]) / self._sides
        self._points = np.flatnonzero(self._shared)
        terms = [self._unshaded(term) * self._shared for term in nuisance_terms(mean)]
        self._nuisance = np.stack([term.take(self._points) for term in terms])
        self._blurred_nuisance = np.stack(list(map(self._blurred, terms)))

    def evidence(self, image: Floats, mask: Mask, count: Shape) -> Evidence:
        usable = (mask[self._box] & self._shared).astype(np.float32)
        density = blur(usable, _NOISE_WINDOW) + 1e-3

        def trust(residual: Floats) -> Floats:
            """Low where the scans disagree, as they do at vessels, ghosts and lesions."""
            squares = residual * residual * usable
            variance = blur(squares, _NOISE_WINDOW) / density + _LEAST_NOISE**2
            return np.asarray(usable / (variance + squares / _OUTLIER**2))

        difference = self._unshaded((self._mean - image[self._box]) * usable) * usable
        residual = self._without_nuisance(difference, trust)
        weights = trust(residual)
        noise = gradient(residual)  # over the number of other scans, this scan's part of the mean's
        noise *= _NOISE_SHARE**0.5 / self._others / self._sides
        slopes = self._slopes * weights
        curvature = Curvature(
            lambda a, b: self._on_grid(slopes[a] * self._slopes[b] - weights * noise[a] * noise[b]),
            self._grid,
            count,
        )
        cover = usable.sum() / math.prod(self._grid)
        scale = np.float32(cover / curvature.mean if curvature.mean > 0 else 0)
        curvature.tensor *= scale
        return Evidence(project(self._on_grid(slopes * residual), count) * scale, curvature)

    def _on_grid(self, values: Floats) -> Floats:
        whole = np.zeros((*values.shape[:-3], *self._grid), np.float32)
        x, y, z = self._box
        whole[..., x, y, z] = values
        return whole

    def _without_nuisance(self, difference: Floats, trust: Callable[[Floats], Floats]) -> Floats:
        """What contrast and sharpness leave unexplained.

        They are fitted to blurred images, or the noisier scan would pass for the sharper one. It
        takes rounds, because an edge where they show is not trusted until they are gone.
        """
        values, blurred = difference.take(self._points), self._blurred(difference)
        residual = difference.copy()
        for _ in range(_NUISANCE_ROUNDS):
            weighted = self._blurred_nuisance * trust(residual).take(self._points)
            sizes = np.linalg.lstsq(weighted @ self._blurred_nuisance.T, weighted @ blurred)[0]
            residual.put(self._points, values - sizes @ self._nuisance)
        return residual

    def _blurred(self, values: Floats) -> Floats:
        return blur(values, _NUISANCE_BLUR).take(self._points).astype(np.float64)

    def _unshaded(self, values: Floats) -> Floats:
        """What is left when the mean, times a gain that varies smoothly, is taken out."""
        return np.asarray(values - self._share * blur(self._weighted * values, _SHADING))
