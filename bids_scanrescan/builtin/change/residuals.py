"""What no displacement explains, such as a tumour or a resection.

It is found so that no volume is given for the structures that it touches.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from bids_scanrescan.builtin.change.difference import mean_of
from bids_scanrescan.builtin.change.picture import sharpness_terms
from bids_scanrescan.builtin.fields import cells, pool
from bids_scanrescan.builtin.grids import Floats, Mask, blur, grid_points, ramp
from bids_scanrescan.builtin.labeller import Shares
from bids_scanrescan.builtin.region import on_region

_ROUNDS, _OUTLIER = 4, 3.0
_COARSE, _COARSE_GAIN = cells(2), 8.0
# Of the way from fluid to white matter. Two scans are each half their difference from the median.
_OTHER_TISSUE = 0.13
MOST_UNEXPLAINED = 0.05  # of a structure's volume


def unfollowed(
    images: Sequence[Floats], masks: Sequence[Mask], shares: Shares, fluid: float
) -> Iterator[dict[int, float]]:
    """For each scan, the share of each structure that holds another tissue than in the others."""
    coarse = [pool(image, _COARSE, 0.5) for image in images]
    usable = [pool(mask.astype(np.float32), _COARSE, 0.5) > 0.9 for mask in masks]
    mean = mean_of(coarse, usable)
    # Unlike the mean, the median is not drawn towards the one scan that differs.
    median = np.median([np.where(m, each, mean) for each, m in zip(coarse, usable, strict=True)], 0)
    least = _OTHER_TISSUE * (1 - fluid)
    places = {label: pool(on_region(part), _COARSE) for label, part in shares.items()}
    # The template's outline leaves out much of what is tissue in one scan and fluid in another.
    reaches = {label: ramp(blur(place, 1.0), 0.03, 0.15) for label, place in places.items()}
    near = blur(np.sum(list(places.values()), axis=0), 3.0) > 0.01
    for image, mask in zip(coarse, usable, strict=True):
        residual = _unexplained(image, median, (mask & near).astype(np.float32))
        other = mask & (np.abs(residual) > least)
        yield {
            label: float(reaches[label][other].sum() / (place.sum() + 1e-6))
            for label, place in places.items()
        }


def _unexplained(image: Floats, mean: Floats, known: Floats) -> Floats:
    """The image less the mean, and less the gain, contrast and sharpness that `known` shows."""
    if not (known > 0.5).any():
        return np.zeros_like(image)
    slopes = grid_points(mean.shape) / np.float32(max(mean.shape)) - 0.5
    contrast = np.ones_like(mean), mean, np.minimum(mean, 1.2) ** 2
    terms = np.stack([*contrast, *(mean * slopes), *sharpness_terms(mean)])
    # Fitted to blurred images, or the noisier scan would pass for the sharper one.
    blurred = blur(terms, 0.8).reshape(len(terms), -1)
    difference, shading, weights = image - mean, np.zeros_like(image), known
    for _ in range(_ROUNDS):
        weighted = blurred * weights.ravel()
        normal = (weighted @ blurred.T).astype(np.float64)
        sizes = np.linalg.lstsq(normal, weighted @ blur(difference - shading, 0.8).ravel())[0]
        residual = difference - np.tensordot(sizes.astype(np.float32), terms, 1)
        along, total = blur(weights * mean * np.stack([residual, mean]), _COARSE_GAIN)
        shading = mean * along / (total + 1e-4)
        residual -= shading
        local = blur(residual, 0.8)
        scale = _OUTLIER * np.median(np.abs(local[known > 0.5])) + np.float32(1e-5)
        weights = known / (1 + (local / scale) ** 2)
    return np.asarray(residual)
