"""Scans with negative intensities, such as z-scores, brought back to a background of zero."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from bids_scanrescan.study.errors import ScanError
from bids_scanrescan.study.image import Image

_BRIGHT = 1000.0
_LEAST_BLANK = 0.02  # of all voxels: one value that is so common was filled in, not measured
# As shares of the range of intensities.
_RIPPLE, _BRIGHTEST_AIR = 0.02, 0.25
_REMEDY = "Use the magnitude image as it came from the scanner."


def with_true_zero(image: Image, path: Path) -> Image:
    """Intensities that rise from zero where there is no signal, as every method expects.

    Interpolation leaves ripples below zero, which are cut off. Where whole regions are negative,
    the zero itself has been moved, and the darkest voxels say where it was.
    """
    data = image.data
    if data.min() >= 0:
        return image
    sparse = data[::2, ::2, ::2]
    blank = _blank_value(sparse)
    smooth = ndimage.uniform_filter(sparse, 3)
    filled = sparse != blank
    if not filled.any():
        return Image(data - data.min(), image.affine)
    if _has_overflowed(sparse):
        cause = "the brightest voxels are negative, because they overflowed 16 bits"
        raise ScanError(
            path, cause, "Convert the scan again, to unsigned or floating-point values."
        )
    dark, bright = np.percentile(smooth[filled], (1, 99)).tolist()
    if dark >= -_RIPPLE * (bright - dark) and not blank < 0:
        return Image(np.maximum(data, 0), image.affine)
    zero = float(np.percentile(sparse[filled], 0.01))
    if dark - (bright - dark) / 2 < blank < dark:
        zero = blank
    restored = np.maximum(data - zero, 0) * (data != blank) * (_BRIGHT / max(bright - zero, 1e-30))
    if _darkest_corner(restored) > _BRIGHTEST_AIR * _BRIGHT:
        cause = (
            "the intensities run below zero and the air is not dark, "
            "as in a phase, difference or phase-sensitive image"
        )
        raise ScanError(path, cause, _REMEDY)
    return Image(restored, image.affine)


def _blank_value(values: NDArray[Any]) -> float:
    """What a mask or padding left. NaN if there is none, and never a value of the tissue."""
    border = np.concatenate([np.take(values, (0, -1), axis).ravel() for axis in range(3)])
    levels, counts = np.unique(border, return_counts=True)
    for level in (0.0, float(levels[counts.argmax()])):
        if np.mean(values == level) > _LEAST_BLANK and level in levels:
            return level
    return np.nan


def _has_overflowed(values: NDArray[Any]) -> bool:
    """Such voxels are the lowest of all, and lie amid the highest."""
    lowest = values < -30000
    return bool(lowest.any() and values.max() > 30000 and np.median(values) >= 0)


def _darkest_corner(data: NDArray[Any]) -> float:
    ends = (slice(None, 4), slice(-4, None))
    return min(float(data[x, y, z].mean()) for x in ends for y in ends for z in ends)
