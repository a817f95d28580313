"""How the pictures of two aligned scans of one brain differ, apart from their anatomy."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from nibabel.affines import from_matvec
from numpy.typing import NDArray
from scipy import fft
from scipy.spatial import ConvexHull

from bids_scanrescan.builtin import grids
from bids_scanrescan.builtin.placement import distance_to_brain
from bids_scanrescan.imaging.geometry import move, sample
from bids_scanrescan.qc.scan_quality import tissues
from bids_scanrescan.qc.sketches import Sketch
from bids_scanrescan.study.image import Affine

# Out of step with a sketch's 2 mm, so that interpolation smooths both scans alike.
_STEP_MM = 2.3
_SHADING_MM = 6.0
_FEWEST_VOXELS = 10_000
# In cycles per mm. Lower frequencies hold shading, and higher ones the sketch's own aliasing.
_LOWEST, _HIGHEST, _SHELL = 0.04, 0.2, 0.01
_HIGHEST_FOR_BLUR = 0.16

Array = NDArray[Any]


@dataclass(frozen=True)
class Difference:
    """A scan against another. NaN where the two share too little of the brain."""

    blur_mm2: float = np.nan  # variance of the Gaussian that makes the other as blurred
    contrast_ratio: float = np.nan  # of white against grey matter
    motion: float = np.nan  # how many times more some lines of k-space differ than the rest
    ghost_pct: float = np.nan  # of the strongest shifted copy; negative if it is in the other
    unmasked_ratio: float = np.nan  # of the volumes that are not blank, in and around the brain


def difference(scan: Sketch, other: Sketch, to_other: Affine) -> Difference:
    """`to_other` takes the scan's world to the other's."""
    pair, weight = _on_one_grid(scan, other, to_other)
    inner = weight > 0.9
    if np.count_nonzero(inner) < _FEWEST_VOXELS:
        return Difference()
    pair /= grids.blur(pair, _SHADING_MM / _STEP_MM) + 1e-12
    spectra = fft.rfftn(weight * (pair - 1), axes=(1, 2, 3))
    x, y, z = weight.shape
    lines = np.ix_(fft.fftfreq(x, _STEP_MM), fft.fftfreq(y, _STEP_MM), fft.rfftfreq(z, _STEP_MM))
    radius = np.sqrt(lines[0] ** 2 + lines[1] ** 2 + lines[2] ** 2)
    # Frequencies that the voxels of a scan cannot hold say nothing of it.
    highest = min(_HIGHEST, 0.4 / max(*scan.core.voxel_size, *other.core.voxel_size))
    band = (radius > _LOWEST) & (radius < max(highest, 2 * _LOWEST))
    spectra, radius = spectra[:, band], radius[band]
    own, others = (_shell_means(np.abs(spectrum) ** 2, radius) for spectrum in spectra)
    spectra /= np.sqrt([own, others])
    unshared = np.abs(spectra[0] - spectra[1]) ** 2
    surplus = np.abs(spectra[0]) ** 2 - np.abs(spectra[1]) ** 2
    along_axes = [np.broadcast_to(np.abs(each), band.shape)[band] for each in lines]
    unshared /= _shell_means(unshared, radius)
    low = radius < _HIGHEST_FOR_BLUR
    slope = np.polyfit(radius[low] ** 2, np.log(own / others)[low], 1)[0]
    return Difference(
        blur_mm2=float(-slope / (2 * np.pi) ** 2),
        contrast_ratio=_contrast_ratio(pair[:, inner]),
        motion=max(_peak(*_by_line(unshared, each)) for each in along_axes),
        ghost_pct=max((_echo(*_by_line(surplus, each)) for each in along_axes), key=abs),
        unmasked_ratio=_unmasked_ratio(scan, other, to_other),
    )


def _on_one_grid(scan: Sketch, other: Sketch, to_other: Affine) -> tuple[Array, Array]:
    """Both along the scan's axes, as its k-space lay, and a weight that fades out in the cortex."""
    axes = scan.brain.affine[:3, :3] / scan.brain.voxel_size * _STEP_MM
    reach = np.linalg.solve(axes, scan.points())
    shape = [fft.next_fast_len(int(side) + 2, real=True) for side in np.ptp(reach, axis=1)]
    points = grids.grid_points(shape, from_matvec(axes, axes @ reach.min(axis=1)))
    pair = np.stack(
        [sample(scan.brain, points, fill=0), sample(other.brain, move(points, to_other), fill=0)]
    )
    in_template = move(points, np.linalg.inv(scan.placement.template_to_scan))
    depth = -sample(distance_to_brain(), in_template, fill=0)
    # Both end at the same edge, or a shorter field of view would pass for motion.
    shared = np.asarray(pair.min(axis=0) > 0, np.float32)
    covered = grids.blur(shared, 1.5)
    return pair * shared, grids.ramp(depth, 6, 16) * grids.ramp(covered, 0.9, 1)


def _shell_means(values: Array, radius: Array) -> Array:
    """For each value, the mean of all at about its distance from the centre of k-space."""
    shell = (radius / _SHELL).astype(int)
    return np.asarray(np.bincount(shell, values)[shell] / np.bincount(shell)[shell] + 1e-30)


def _by_line(values: Array, frequency: Array) -> tuple[Array, Array]:
    """Each frequency along one axis that has enough values, and their mean."""
    levels, line, counts = np.unique(frequency, return_inverse=True, return_counts=True)
    enough = counts > counts.max() / 4
    return levels[enough], (np.bincount(line, values) / counts)[enough]


def _echo(levels: Array, surplus: Array) -> float:
    """A faint copy of the head, shifted along this axis, makes the power rise and fall in waves."""
    shifts = np.arange(2.5 / levels[-1], 0.5 / (levels[1] - levels[0]))
    wavy = surplus - np.polyval(np.polyfit(levels, surplus, 2), levels)
    strengths = 100 * np.cos(2 * np.pi * np.outer(shifts, levels)) @ wavy / len(levels)
    return float(max(strengths, key=abs, default=0))


def _peak(levels: Array, unshared: Array) -> float:
    """The highest rise of the difference, line by line, above the convex curve beneath it.

    Noise, blur, contrast and atrophy change with frequency smoothly. A head that moves spoils the
    lines that were read meanwhile, and spares those beside them.
    """
    profile = np.log(unshared + 1e-30)
    lid = profile.max() + 1
    outline = np.array([[*levels, levels[0], levels[-1]], [*profile, lid, lid]]).T
    beneath = np.sort(ConvexHull(outline).vertices)[:-2]
    return float(np.exp(np.max(profile - np.interp(levels, levels[beneath], profile[beneath]))))


def _contrast_ratio(pair: Array) -> float:
    tissue = tissues(pair.mean(axis=0))
    if np.bincount(tissue, minlength=3).min() == 0:
        return np.nan
    grey, white = (np.median(pair[:, tissue == kind], axis=1) for kind in (1, 2))
    own, others = (white - grey) / (white + grey)
    return float(own / others)


def _unmasked_ratio(scan: Sketch, other: Sketch, to_other: Affine) -> float:
    points = scan.points(12.0)
    pair = np.stack([sample(scan.brain, points), sample(other.brain, move(points, to_other))])
    pair = pair[:, np.isfinite(pair).all(axis=0)]
    own, others = np.mean(pair > 0.05 * np.percentile(pair, 90, axis=1, keepdims=True), axis=1)
    return float(own / others)
