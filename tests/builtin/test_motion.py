import numpy as np
import pytest
from scipy import fft, ndimage

from bids_scanrescan.builtin.change.motion import Motion
from bids_scanrescan.builtin.region import View
from bids_scanrescan.study.image import Image

SHAPE = (48, 54, 50)


def head(seed):
    """Tissues between fluid and white matter, in folds a few millimetres wide.

    They wrap around, as the shift theorem assumes, and their edges are wider than a voxel.
    """
    noise = np.random.default_rng(seed).normal(size=SHAPE)
    folds = ndimage.gaussian_filter(noise, 1.5, mode="wrap")
    return np.float32(0.65 + 0.35 * np.tanh(folds / folds.std()))


def jolted(image, axis, band, shift_mm):
    """By the shift theorem: within a band of k-space, a moved head has only another phase."""
    still = fft.fftn(image)
    frequency = np.ix_(*map(fft.fftfreq, SHAPE))[axis]
    during = (band[0] < frequency) & (frequency < band[1])
    moved = ndimage.fourier_shift(still, shift_mm)
    return np.float32(np.abs(fft.ifftn(np.where(during, moved, still))))


def share_left(first, second):
    """Of the difference between two scans, once their motion has been removed."""
    images, masks = [first.copy(), second.copy()], [np.ones(SHAPE, bool)] * 2
    views = [View(Image(each, np.eye(4)), np.eye(4)) for each in images]
    Motion(views, images, masks, 0.65).remove(images)
    assert images[0] + images[1] == pytest.approx(first + second, abs=1e-4)
    return np.linalg.norm(images[1] - images[0]) / np.linalg.norm(second - first)


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_most_of_a_jolt_is_removed_whichever_axis_the_scanner_stepped_along(axis):
    shift_mm = np.random.default_rng(axis).normal(0, 0.5, 3)
    still = head(axis)
    assert share_left(still, jolted(still, axis, (0.06, 0.15), shift_mm)) < 1 / 3


def test_a_structure_that_shrinks_is_left_alone():
    still, middle = head(3), np.array(SHAPE)[:, None, None, None] / 2
    outwards = np.indices(SHAPE) - middle
    within = np.exp(-np.square(outwards / 8).sum(axis=0))
    shrunk = ndimage.map_coordinates(still, middle + outwards * (1 + 0.03 * within))
    assert share_left(still, shrunk) > 0.93
