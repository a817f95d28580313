from pathlib import Path

import numpy as np
import pytest

from bids_scanrescan.io.intensities import with_true_zero
from bids_scanrescan.study.errors import ScanError
from bids_scanrescan.study.image import Image

RADIUS = np.linalg.norm(np.indices((48, 48, 48)) - 23.5, axis=0)
NOISE = np.random.default_rng(0).normal(0, 20, (2, *RADIUS.shape))
# A ventricle, white matter, grey matter, fluid and bone, scalp, and air.
TISSUE = np.array([150, 1000, 600, 30, 900, 0])[np.searchsorted([5, 12, 16, 19, 22], RADIUS)]
HEAD = np.hypot(TISSUE + NOISE[0], NOISE[1])
MASK = RADIUS < 18
BRAIN = HEAD * MASK


def z_scores(data, within=...):
    return (data - data[within].mean()) / data[within].std()


def read(data):
    return with_true_zero(Image(np.float32(data), np.eye(4)), Path("scan.nii")).data


STORED = {
    "z-scores in a mask, zero outside": (z_scores(BRAIN, MASK) * MASK, BRAIN),
    "z-scores in a mask, far lower outside": (np.where(MASK, z_scores(BRAIN, MASK), -10), BRAIN),
    "z-scores of a stripped scan": (z_scores(BRAIN), BRAIN),
    "z-scores of the head": (z_scores(HEAD), HEAD),
    "z-scores of the head, then padded": (np.pad(z_scores(HEAD), 4), np.pad(HEAD, 4)),
    "white matter at zero": ((BRAIN - 1000) / 20 * MASK, BRAIN),
    "from -1 to 1": (2 * HEAD / HEAD.max() - 1, HEAD),
    "the whole range of 16 bits": (65535 * HEAD / HEAD.max() - 32768, HEAD),
    "ripples": (BRAIN + 0.2 * NOISE[0] * ~MASK, BRAIN),
}


@pytest.mark.parametrize("name", STORED)
def test_the_true_zero_is_found(name):
    stored, true = STORED[name]
    found = read(stored)
    assert found.min() == 0
    assert np.abs(found / found.max() - true / true.max()).max() < 0.02


def test_ordinary_intensities_are_left_alone():
    assert np.array_equal(read(HEAD + 50), np.float32(HEAD + 50))


@pytest.mark.parametrize(
    ("stored", "cause"),
    [
        (TISSUE - 500 * (RADIUS < 22) + NOISE[0], "the air is not dark"),
        ((33 * BRAIN).astype(np.uint16).view(np.int16), "overflowed"),
    ],
)
def test_intensities_that_cannot_be_used_are_refused_with_the_cause(stored, cause):
    with pytest.raises(ScanError, match=cause):
        read(stored)
