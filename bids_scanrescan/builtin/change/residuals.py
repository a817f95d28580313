"""What is left between a person's scans once each is displaced onto their template.

A cleft of fluid that opens is no displacement, and nor is a tumour or a resection. The first is
measured here; the others are found, so that no volume is given for what they touch.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import ndimage

from bids_scanrescan.builtin.change.difference import mean_of, nuisance_terms
from bids_scanrescan.builtin.fields import cells, pool
from bids_scanrescan.builtin.grids import Floats, Mask, blur, grid_points, ramp
from bids_scanrescan.builtin.labeller import Shares
from bids_scanrescan.builtin.region import on_region
from bids_scanrescan.imaging.geometry import bounding_box
from bids_scanrescan.study.structures import BY_LABEL

# Fluid is sought all round the first, which is wrapped in a sulcus and a horn that may be shut.
# Round the others it is sought only where some shows already: elsewhere it adds only noise.
_ALL_ROUND, _WHERE_WET = ("hippocampus",), ("amygdala", "caudate")
_INSIDE_MM, _OUTSIDE_MM, _RING_MM, _GAIN_MM = 1.5, 1.75, 9, 4.0
_ROUNDS, _OUTLIER = 4, 3.0
_COARSE, _COARSE_GAIN = cells(2), 8.0
# Of the way from fluid to white matter. Two scans are each half their difference from the median.
_OTHER_TISSUE = 0.13
MOST_UNEXPLAINED = 0.05  # of a structure's volume


def fluid_level(mean: Floats, shares: Shares) -> float:
    """The darkest of the ventricles; their rims and plexus are brighter."""
    inside = sum(on_region(part) for label, part in shares.items() if _is_ventricle(label)) > 0.5
    return float(np.percentile(mean[inside] if np.any(inside) else mean, 10))


def lost_to_fluid(
    images: Sequence[Floats], masks: Sequence[Mask], shares: Shares
) -> list[dict[int, float]]:
    """For each scan, the share of a structure that is fluid there and tissue in the mean.

    However thin a cleft is, it darkens the voxels along the outline by its own volume times the
    step from grey matter to fluid. Gain and contrast are read from either side of those voxels.
    """
    whole_mean = mean_of(images, masks)
    fluid = fluid_level(whole_mean, shares)
    lost: list[dict[int, float]] = [{} for _ in images]
    for label, part in shares.items():
        name, inside = BY_LABEL[label].name, on_region(part) > 0.5
        if name not in (*_ALL_ROUND, *_WHERE_WET) or not inside.any():
            continue
        box = bounding_box(inside, _RING_MM)
        mean, distance = whole_mean[box], _distance_outside(inside[box])
        grey = float(np.median(whole_mean[inside]))
        step = max(grey - fluid, 0.1)
        band = ramp(distance - _OUTSIDE_MM, 0.5, -0.5) * ramp(distance + _INSIDE_MM, -0.5, 0.5)
        if name in _WHERE_WET:
            # Blurred first, or a noisy scan's own dark voxels would choose where to look.
            band *= ramp(blur(ramp((grey - blur(mean, 0.8)) / step, 0.1, 0.4), 1.0), 0.05, 0.2)
        ring = (distance < _RING_MM) * ramp(blur(band, 0.5), 0.3, 0.05)
        for image, mask, own in zip(images, masks, lost, strict=True):
            darker = -_unexplained(image[box], mean, ring * mask[box], _GAIN_MM)
            own[label] = float((darker * band * mask[box]).sum() / step / part.data.sum())
    return lost


def unfollowed(
    images: Sequence[Floats], masks: Sequence[Mask], shares: Shares
) -> Iterator[dict[int, float]]:
    """For each scan, the share of each structure that holds another tissue than in the others."""
    coarse = [pool(image, _COARSE, 0.5) for image in images]
    usable = [pool(mask.astype(np.float32), _COARSE, 0.5) > 0.9 for mask in masks]
    mean = mean_of(coarse, usable)
    # Unlike the mean, the median is not drawn towards the one scan that differs.
    median = np.median([np.where(m, each, mean) for each, m in zip(coarse, usable, strict=True)], 0)
    least = _OTHER_TISSUE * (1 - fluid_level(mean_of(images, masks), shares))
    places = {label: pool(on_region(part), _COARSE) for label, part in shares.items()}
    # The template's outline leaves out much of what is tissue in one scan and fluid in another.
    reaches = {label: ramp(blur(place, 1.0), 0.03, 0.15) for label, place in places.items()}
    near = blur(np.sum(list(places.values()), axis=0), 3.0) > 0.01
    for image, mask in zip(coarse, usable, strict=True):
        residual = _unexplained(image, median, (mask & near).astype(np.float32), _COARSE_GAIN)
        other = mask & (np.abs(residual) > least)
        yield {
            label: float(reaches[label][other].sum() / (place.sum() + 1e-6))
            for label, place in places.items()
        }


def _unexplained(image: Floats, mean: Floats, known: Floats, gain_width: float) -> Floats:
    """The image less the mean, and less the gain, contrast and sharpness that `known` shows."""
    if not (known > 0.5).any():
        return np.zeros_like(image)
    slopes = grid_points(mean.shape) / np.float32(max(mean.shape)) - 0.5
    terms = np.stack([mean, *(mean * slopes), *nuisance_terms(mean)])
    # Fitted to blurred images, or the noisier scan would pass for the sharper one.
    blurred = blur(terms, 0.8).reshape(len(terms), -1)
    difference, shading, weights = image - mean, np.zeros_like(image), known
    for _ in range(_ROUNDS):
        weighted = blurred * weights.ravel()
        normal = (weighted @ blurred.T).astype(np.float64)
        sizes = np.linalg.lstsq(normal, weighted @ blur(difference - shading, 0.8).ravel())[0]
        residual = difference - np.tensordot(sizes.astype(np.float32), terms, 1)
        along, total = blur(weights * mean * np.stack([residual, mean]), gain_width)
        shading = mean * along / (total + 1e-4)
        residual -= shading
        local = blur(residual, 0.8)
        scale = _OUTLIER * np.median(np.abs(local[known > 0.5])) + np.float32(1e-5)
        weights = known / (1 + (local / scale) ** 2)
    return np.asarray(residual)


def _distance_outside(inside: Mask) -> Floats:
    distance = ndimage.distance_transform_edt(~inside) - ndimage.distance_transform_edt(inside)
    return blur((distance - np.sign(distance) / 2).astype(np.float32), 0.6)


def _is_ventricle(label: int) -> bool:
    return BY_LABEL[label].name == "lateral_ventricle"
