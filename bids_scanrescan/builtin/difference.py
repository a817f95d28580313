"""What the difference between a scan and the person's mean says about its displacement."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bids_scanrescan.builtin.fields import Shape, cell_sides, project
from bids_scanrescan.builtin.grids import Floats, Mask, blur, gradient
from bids_scanrescan.builtin.newton import Curvature

# In cells of the images' grid.
_SHADING = 1.1  # anything smoother than this is taken for gain, not movement
_NOISE_WINDOW = 1.5
_LEAST_NOISE = 0.001  # of white matter's intensity
_CONTRAST_KNOTS = (0.3, 0.5, 0.7, 0.9)  # where one scan's intensities may bend against another's
_OUTLIER = 2.0  # a difference of this many local deviations has half the weight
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


def _looks(image: Floats) -> Iterator[Floats]:
    """Changes of contrast, and of sharpness along each axis, which are no change of shape."""
    yield np.ones_like(image)
    for knot in _CONTRAST_KNOTS:
        yield np.maximum(image, np.float32(knot))
    for axis, reach in itertools.product(range(3), (1, 2)):
        yield np.roll(image, reach, axis) + np.roll(image, -reach, axis) - 2 * image


class Reference:
    """The mean of a person's scans, on a grid that spans the region.

    Each scan has a mask of where it is usable, so that one with a short field of view does not
    hide a change between the others.
    """

    def __init__(self, images: Sequence[Floats], masks: Sequence[Mask]) -> None:
        mean = self._mean = mean_of(images, masks)
        self._others = len(images) - 1
        self._shared = np.sum(masks, axis=0, dtype=np.uint16) > 1
        self._sides = cell_sides(mean.shape)
        self._weighted = self._shared * mean
        self._share = mean / (blur(self._weighted * mean, _SHADING) + 1e-3)
        self._slopes = np.stack([self._unshaded(slope) for slope in gradient(mean)]) / self._sides
        self._points = np.flatnonzero(self._shared)
        self._nuisance = np.stack([self._unshaded(z).take(self._points) for z in _looks(mean)])

    def evidence(self, image: Floats, mask: Mask, count: Shape) -> Evidence:
        usable = (mask & self._shared).astype(np.float32)
        density = blur(usable, _NOISE_WINDOW) + 1e-3

        def trust(residual: Floats) -> Floats:
            """Low where the scans disagree, as they do at vessels, ghosts and lesions."""
            squares = residual * residual * usable
            variance = blur(squares, _NOISE_WINDOW) / density + _LEAST_NOISE**2
            return np.asarray(usable / (variance + squares / _OUTLIER**2))

        residual = self._unshaded((self._mean - image) * usable) * usable
        values = residual.take(self._points)
        weighted = self._nuisance * trust(residual).take(self._points)
        sizes = np.linalg.lstsq(weighted @ self._nuisance.T, weighted @ values)[0]
        residual.put(self._points, values - sizes @ self._nuisance)
        weights = trust(residual)
        noise = gradient(residual)  # over the number of other scans, this scan's part of the mean's
        noise *= _NOISE_SHARE**0.5 / self._others / self._sides
        slopes = self._slopes * weights
        curvature = Curvature(slopes, self._slopes, count)
        curvature.tensor -= Curvature(noise * weights, noise, count).tensor
        scale = np.float32(usable.mean() / curvature.mean if curvature.mean > 0 else 0)
        curvature.tensor *= scale
        return Evidence(project(slopes * residual, count) * scale, curvature)

    def _unshaded(self, values: Floats) -> Floats:
        """What is left when the mean, times a gain that varies smoothly, is taken out."""
        return np.asarray(values - self._share * blur(self._weighted * values, _SHADING))
