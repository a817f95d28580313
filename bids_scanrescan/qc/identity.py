"""Telling people apart by the folding of their brains."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.sparse.csgraph import connected_components

from bids_scanrescan.imaging.geometry import Points, sample
from bids_scanrescan.study.image import Image

SAME_PERSON = 0.6

# Finer detail is noise and ringing; coarser is shading, and the shape that all brains share.
_FINE_MM, _COARSE_MM = 1.3, 3.0


def folding(image: Image, points: Points) -> NDArray[np.float32]:
    """Local contrast at the scale of a gyrus; NaN where the image has no data."""
    data = image.data - image.data.min()
    fine, coarse = (
        sample(
            Image(ndimage.gaussian_filter(data, mm / image.voxel_size, truncate=3), image.affine),
            points,
        )
        for mm in (_FINE_MM, _COARSE_MM)
    )
    level = np.float32(data[data >= data.mean()].mean())
    contrast = np.where(fine > 0.02 * level, (fine - coarse) / (coarse + 0.1 * level), np.nan)
    # The edge of a ventricle, which atrophy moves, must not outweigh the cortex.
    known = np.abs(contrast[np.isfinite(contrast)])
    return np.tanh(contrast / (3 * np.median(known) + 1e-6 if known.size else 1))


def similarities(patterns: Sequence[NDArray[np.float32]]) -> NDArray[np.float64]:
    """The correlation of each two patterns over the points that both cover."""
    covered = np.isfinite(patterns).astype(np.float64)
    values = np.nan_to_num(patterns).astype(np.float64)
    count = np.maximum(covered @ covered.T, 1)
    sums = values @ covered.T
    squares = values**2 @ covered.T - sums**2 / count
    products = values @ values.T - sums * sums.T / count
    return np.asarray(products / np.sqrt(np.maximum(squares * squares.T, 1e-12)))


def matching_sets(similarity: NDArray[np.float64]) -> list[NDArray[np.intp]]:
    """The indices of each set of scans that is linked by matches."""
    count, sets = connected_components(similarity >= SAME_PERSON, directed=False)
    return [np.flatnonzero(sets == number) for number in range(count)]


def one_person(
    similarity: NDArray[np.float64], vouched: NDArray[np.bool_] | None = None
) -> NDArray[np.bool_]:
    """The set of scans linked by matches that holds the vouched ones, or else the largest.

    None is chosen if two sets are equally large. A chain is enough, so that the first and last
    scans of a long study need not match directly.
    """
    _, person = connected_components(similarity >= SAME_PERSON, directed=False)
    if vouched is not None and vouched.any():
        return np.isin(person, person[vouched])
    sizes = np.bincount(person)
    return np.asarray((person == sizes.argmax()) & (np.count_nonzero(sizes == sizes.max()) == 1))
