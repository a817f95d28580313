"""Ghosts and ripples from a head that moved during a scan.

A scanner reads one slab of spatial frequencies after another. If the head moves, each slab shows
it in another pose. So each slab is given the pose, strength and sharpness of the person's mean.
That acts on all of the structures at once, and so hides little of one structure's loss.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from scipy import fft

from bids_scanrescan.builtin.change.difference import Overlap, Unshading
from bids_scanrescan.builtin.change.picture import picture_terms, sharpness_terms
from bids_scanrescan.builtin.grids import Floats, Mask, gradient, grid_points
from bids_scanrescan.builtin.region import View

_SLAB, _FINEST = 0.015, 0.4  # cycles per mm
_SHADING_MM, _GAIN_MM = 1.1, 4.0
_RIDGE, _ROUNDS = 1e-3, 2
_BY_CHANCE = 0.02  # the share of a difference that the slabs explain when the head was still


class Motion:
    """`images` are the views on the region, and `grey` is grey matter's intensity."""

    def __init__(
        self, views: Sequence[View], images: Sequence[Floats], masks: Sequence[Mask], grey: float
    ) -> None:
        overlap = self._overlap = Overlap(masks)
        mean = overlap.mean_of(images)
        self._unshaded = Unshading(mean, overlap.shared, _GAIN_MM)
        self._padded = [fft.next_fast_len(size, real=True) for size in mean.shape]
        waves = _waves(self._padded)
        frequency = np.linalg.norm(waves, axis=0)
        self._kept = np.flatnonzero(frequency < _FINEST)
        waves, frequency = waves[:, self._kept], frequency[self._kept]
        # Shading and atrophy lie mostly in the coarsest detail.
        self._weights = np.square(1 - np.exp(-2 * (np.pi * _SHADING_MM * frequency) ** 2))
        picture = self._spectra(map(self._unshaded, picture_terms(mean, grey)))
        self._picture = _Slabs(picture, self._weights, np.zeros_like(frequency))
        terms = self._spectra(term * overlap.shared for term in _motion_terms(mean))
        # Which of its axes the scanner stepped along is not known, so each is tried in turn.
        axes = np.mean([_axes(view) for view in views], axis=0)
        self._across_axes = [_Slabs(terms, self._weights, axis @ waves) for axis in axes.T]

    def remove(self, images: Sequence[Floats]) -> None:
        """The images are overwritten. Another picture is left in them, for `Reference` to match."""
        for image, (difference, usable) in zip(
            images, self._overlap.differences(images), strict=True
        ):
            (spectrum,) = self._spectra([self._unshaded(difference)])
            spectrum -= self._picture.explained(spectrum)
            ghosts = np.zeros_like(spectrum)
            for slabs in self._across_axes * _ROUNDS:
                ghosts += slabs.explained(spectrum - ghosts)
            share = self._share_beyond_chance(ghosts, spectrum)
            image[self._overlap.box] += self._image(ghosts) * share * usable

    def _share_beyond_chance(self, ghosts: Floats, spectrum: Floats) -> float:
        """From 0 to 1. Removing what was fitted by chance would only add error."""
        whole, left = (self._weights @ np.abs(each) ** 2 for each in (spectrum, spectrum - ghosts))
        explained, by_chance = float(whole - left), float(_BY_CHANCE * whole)
        return 1 - by_chance / explained if explained > by_chance else 0.0

    def _spectra(self, images: Iterable[Floats]) -> Floats:
        return np.stack([fft.rfftn(image, self._padded).take(self._kept) for image in images])

    def _image(self, kept: Floats) -> Floats:
        x, y, z = self._padded
        spectrum = np.zeros((x, y, z // 2 + 1), np.complex64)
        spectrum.put(self._kept, kept)
        whole = fft.irfftn(spectrum, self._padded, overwrite_x=True)
        return np.asarray(whole[tuple(map(slice, self._overlap.shared.shape))])


class _Slabs:
    """Least squares within each slab of a spectrum. A wave and its opposite share a slab."""

    def __init__(self, terms: Floats, weights: Floats, frequency: Floats) -> None:
        numbers = (np.abs(frequency) / _SLAB).astype(int)
        self._slabs = []
        for number in np.unique(numbers):
            points = np.flatnonzero(numbers == number)
            # The multiples are real, so real and imaginary parts are simply two observations.
            own = terms.take(points, axis=1).view(np.float32)
            own_weights = weights[points].repeat(2)
            normal = ((own * own_weights) @ own.T).astype(np.float64)
            normal += _RIDGE * np.diag(normal.diagonal())
            self._slabs.append((points, own, own_weights, np.linalg.pinv(normal, hermitian=True)))

    def explained(self, spectrum: Floats) -> Floats:
        found = np.empty_like(spectrum)
        for points, terms, weights, inverse in self._slabs:
            sizes = inverse @ (terms @ (spectrum[points].view(np.float32) * weights))
            found[points] = (sizes.astype(np.float32) @ terms).view(np.complex64)
        return found


def _motion_terms(image: Floats) -> Iterator[Floats]:
    """What a shift or a turn adds to an image. A larger one also fades and blurs it, unevenly."""
    place = grid_points(image.shape)
    place -= place.mean(axis=(1, 2, 3), keepdims=True)
    slopes = gradient(image)
    yield from slopes
    yield from np.cross(place, slopes, axis=0)
    for term in (image, *sharpness_terms(image)):
        yield term
        yield from place * term


def _waves(shape: Sequence[int]) -> Floats:
    """The frequency along each axis, of each value of a real image's spectrum."""
    x, y, z = shape
    grids = np.meshgrid(fft.fftfreq(x), fft.fftfreq(y), fft.rfftfreq(z), indexing="ij")
    return np.array(grids, np.float32).reshape(3, -1)


def _axes(view: View) -> Floats:
    """Each column is a millimetre along one of the scan's axes, in the region's voxels."""
    steps = np.linalg.solve(view.to_scan, view.image.affine)[:3, :3]
    return np.asarray(steps / view.image.voxel_size)
