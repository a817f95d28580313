"""Each change of picture does what its name says, and moves no edge."""

import numpy as np
import pytest
from scipy import ndimage

from bids_scanrescan.imaging.pictures import with_picture_change
from bids_scanrescan.study.image import Image
from bids_scanrescan.study.options.picture_changes import PictureChange

POINTS = np.moveaxis(np.indices((56, 56, 56)), 0, -1) - 27.5
GREY, FLUID = (np.linalg.norm(POINTS - [x, 0, 0], axis=-1) for x in (-10, 12))
BRAIN = np.linalg.norm(POINTS, axis=-1) < 26
WHITE = (GREY > 12) & (FLUID > 10) & (np.linalg.norm(POINTS, axis=-1) < 22)
LABELS = Image(17 * (GREY < 8) + 4 * (FLUID < 6), np.eye(4))
CLEAN = ndimage.gaussian_filter(1000.0 - 350 * (GREY < 8) - 800 * (FLUID < 6), 0.6)
SCAN = np.float32((CLEAN + np.random.default_rng(0).normal(0, 20, BRAIN.shape)) * BRAIN)


def changed(kind):
    return with_picture_change(Image(SCAN, np.eye(4)), LABELS, PictureChange(kind))


@pytest.mark.parametrize("kind", PictureChange)
def test_the_structure_keeps_its_voxels_and_the_background_stays_blank(kind):
    def size(data):
        halfway = (data[GREY < 5].mean() + data[WHITE].mean()) / 2
        return np.count_nonzero(data[GREY < 11] < halfway)

    data = changed(kind).data
    assert size(data) == pytest.approx(size(SCAN), rel=0.04)
    assert not data[~BRAIN].any()


@pytest.mark.parametrize(("kind", "gain"), [("contrast", 0.88), ("darker", 0.97)])
def test_grey_matter_alone_darkens(kind, gain):
    data = changed(kind).data
    gains = [data[part].mean() / SCAN[part].mean() for part in (GREY < 5, WHITE, FLUID < 4)]
    assert gains == pytest.approx([gain, 1, 1], abs=0.01)


@pytest.mark.parametrize(
    ("kind", "low", "high"),
    [("denoised", 0, 10), ("blur", 0, 10), ("noise", 43, 47), ("motion", 21, 80)],
)
def test_white_matter_gets_smoother_or_rougher(kind, low, high):
    assert low < changed(kind).data[WHITE].std() < high


def test_a_new_scale_enlarges_every_voxel():
    assert changed("scale").voxel_volume == pytest.approx(1.01**3)
