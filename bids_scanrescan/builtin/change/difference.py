"""What the difference between a scan and the person's mean says about its displacement."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bids_scanrescan.builtin.change.newton import Curvature, least_squares
from bids_scanrescan.builtin.change.picture import Whitening, picture_terms
from bids_scanrescan.builtin.fields import Shape, cell_sides, project
from bids_scanrescan.builtin.grids import Floats, Mask, blur, gradient
from bids_scanrescan.imaging.geometry import bounding_box

# In cells of the images' grid.
_SHADING = 1.1  # anything smoother than this is taken for gain, not movement
_NOISE_WINDOW = 1.5
_MATCHING_BLUR = 0.7
_PULSATION = 0.2  # so that one strong edge, such as a vessel's, cannot outvote many faint ones
_LEAST_NOISE = 0.001  # of white matter's intensity
_OUTLIER = 2.0
_PICTURE_ROUNDS = 3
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


class Overlap:
    """Where two or more scans are usable. That is half of the grid or less, so it is boxed."""

    def __init__(self, masks: Sequence[Mask]) -> None:
        shared = np.asarray(np.sum(masks, axis=0, dtype=np.uint16) > 1)
        box = self.box = bounding_box(shared if shared.any() else ~shared, 2)
        self._masks, self.shared = [mask[box] for mask in masks], shared[box].astype(np.float32)

    def mean_of(self, images: Sequence[Floats]) -> Floats:
        return mean_of((image[self.box] for image in images), self._masks)

    def differences(self, images: Sequence[Floats]) -> Iterator[tuple[Floats, Floats]]:
        """The mean less each scan, and where that scan can be compared."""
        mean = self.mean_of(images)
        for image, mask in zip(images, self._masks, strict=True):
            usable = mask * self.shared
            yield (mean - image[self.box]) * usable, usable


class Unshading:
    """Takes out of an image the mean times a gain that varies smoothly."""

    def __init__(self, mean: Floats, usable: Floats, width: float) -> None:
        self._usable, self._weighted, self._width = usable, usable * mean, width
        self._share = mean / (blur(self._weighted * mean, width) + 1e-3)

    def __call__(self, values: Floats) -> Floats:
        gained = self._share * blur(self._weighted * values, self._width)
        return np.asarray(self._usable * (values - gained))


class Trust:
    """Weights that are low where the scans disagree, as they do at vessels, ghosts and lesions.

    The noise is read within `window` cells. A difference of `outlier` times it has half the weight.
    """

    def __init__(self, usable: Floats, window: float, outlier: float) -> None:
        self._usable, self._window, self._outlier = usable, window, outlier
        self._density = blur(usable, window) + 1e-3

    def around(self, values: Floats) -> Floats:
        return np.asarray(blur(values * self._usable, self._window) / self._density)

    def __call__(self, residual: Floats, least_variance: Floats | float = 0.0) -> Floats:
        squares = residual * residual
        variance = self.around(squares) + least_variance + _LEAST_NOISE**2
        return np.asarray(self._usable / (variance + squares / self._outlier**2))


class Reference:
    """The mean of a person's scans, on a grid that spans the region, and its picture.

    Each scan has a mask of where it is usable, so that one with a short field of view does not
    hide a change between the others. `grey` is grey matter's intensity.
    """

    def __init__(self, images: Sequence[Floats], masks: Sequence[Mask], grey: float) -> None:
        self._grid, self._sides = masks[0].shape, cell_sides(masks[0].shape)
        self._overlap = Overlap(masks)
        mean, self._shared = self._overlap.mean_of(images), self._overlap.shared
        self._unshaded = Unshading(mean, self._shared, _SHADING)
        trust = Trust(self._shared, _NOISE_WINDOW, _OUTLIER)
        differences = (self._unshaded(each) for each, _ in self._overlap.differences(images))
        self._whitened = Whitening((d * np.sqrt(trust(d)) for d in differences), mean.shape)
        self._pulsation = trust.around(np.square(_PULSATION * self._slopes(mean)).sum(axis=0))
        self._points = np.flatnonzero(self._shared)
        self._terms = np.stack(list(picture_terms(mean, grey)))
        filtered = [self._filtered(term) for term in self._terms]
        self._filtered_terms = np.stack([term.take(self._points) for term in filtered])
        self._blurred_terms = np.stack(list(map(self._blurred, filtered)))
        # The picture is matched where it matters, at edges. Elsewhere the noise would decide.
        edges = blur(np.square(gradient(blur(mean, 0.8))).sum(axis=0), 1.0).take(self._points)
        self._edges = edges / (edges + 3 * np.median(edges if edges.size else 0) + 1e-12)

    def evidence(self, images: Sequence[Floats], count: Shape) -> Iterator[Evidence]:
        """Of each scan in turn, as they are now displaced."""
        # The slopes are taken anew, or their old noise would hold each scan where it was.
        slopes = self._slopes(self._overlap.mean_of(images)) / self._sides
        for difference, usable in self._overlap.differences(images):
            residual, weights, _ = self._matched(difference, usable)
            noise = gradient(residual)  # over the number of other scans, its part of the mean's
            noise *= _NOISE_SHARE**0.5 / (len(images) - 1) / self._sides
            curvature = self._curvature(slopes, noise, weights, count)
            cover = usable.sum() / math.prod(self._grid)
            scale = np.float32(cover / curvature.mean if curvature.mean > 0 else 0)
            curvature.tensor *= scale
            pull = project(self._on_grid(slopes * (weights * residual)), count)
            yield Evidence(pull * scale, curvature)

    def darkening(self, images: Sequence[Floats]) -> Iterator[Floats]:
        """How much darker each scan is than the mean, once it has the mean's picture."""
        for difference, usable in self._overlap.differences(images):
            sizes = self._matched(difference, usable)[2]
            yield self._on_grid(usable * (difference - np.tensordot(sizes, self._terms, 1)))

    def _slopes(self, mean: Floats) -> Floats:
        return np.stack([self._filtered(slope) for slope in gradient(mean)])

    def _filtered(self, values: Floats) -> Floats:
        return np.asarray(self._whitened(self._unshaded(values)) * self._shared)

    def _blurred(self, values: Floats) -> Floats:
        """The terms share the noisier scan's noise, and without a blur would be fitted to that."""
        return blur(values, _MATCHING_BLUR).take(self._points)

    def _matched(self, difference: Floats, usable: Floats) -> tuple[Floats, Floats, Floats]:
        """What the picture leaves unexplained, its weights, and the sizes of the picture's terms.

        It takes rounds, because an edge where the pictures differ is not trusted until they match.
        """
        residual = self._filtered(difference) * usable
        trust = Trust(usable, _NOISE_WINDOW, _OUTLIER)
        values, known = residual.take(self._points), usable.take(self._points)
        blurred = self._blurred(residual)
        for _ in range(_PICTURE_ROUNDS):
            weights = self._edges * trust(residual, self._pulsation).take(self._points)
            sizes = least_squares(self._blurred_terms, blurred, weights)
            residual.put(self._points, (values - sizes @ self._filtered_terms) * known)
        return residual, trust(residual, self._pulsation), sizes

    def _curvature(self, slopes: Floats, noise: Floats, weights: Floats, count: Shape) -> Curvature:
        def product(a: int, b: int) -> Floats:
            return self._on_grid(weights * (slopes[a] * slopes[b] - noise[a] * noise[b]))

        return Curvature(product, self._grid, count)

    def _on_grid(self, values: Floats) -> Floats:
        whole = np.zeros((*values.shape[:-3], *self._grid), np.float32)
        x, y, z = self._overlap.box
        whole[..., x, y, z] = values
        return whole
