"""Old, ill and small heads, and scans from unusual scanners."""

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

from bids_scanrescan.builtin.placement import POOR_FIT, place
from bids_scanrescan.builtin.streams import segment_alone
from bids_scanrescan.imaging.overlap import dice
from bids_scanrescan.io.images import read_labels, read_scan
from bids_scanrescan.qc.measuring import measure_labels
from bids_scanrescan.study.image import Image

VENTRICLES, AMYGDALAE, BRAINSTEM = [4, 43], [18, 54], 16


def passing(image):
    placement = place(image)
    assert placement.fit > POOR_FIT
    found = segment_alone(image, placement)
    measures = measure_labels(image, found.labels, placement, stated=found.volumes)
    assert {each.label: each.qc_reason for each in measures if each.qc != "pass"} == {}
    return found


def volumes(image):
    return pd.Series(passing(image).volumes)


@pytest.fixture(scope="module")
def head(shared_data):
    """A head that is not among the training data, FreeSurfer's labels, and our volumes."""
    folder = shared_data / "heads/aomic-freesurfer/sub-0002/mri"
    image = read_scan(folder / "orig.mgz")
    return image, read_labels(folder / "aseg.mgz").data, volumes(image)


def painted(image, mask, value):
    weight = ndimage.gaussian_filter(mask.astype("f4"), 0.6)
    return Image(image.data * (1 - weight) + np.float32(value) * weight, image.affine)


def small(image, aseg):
    return Image(image.data, np.diag([0.85, 0.85, 0.85, 1]) @ image.affine)


def shaded(image, aseg):
    """Three times as bright in the middle, as at 7 T."""
    places = zip(np.indices(aseg.shape, sparse=True), ndimage.center_of_mass(aseg > 0), strict=True)
    squares = sum((axis - at) ** 2 for axis, at in places)
    return Image(image.data * (1 + 2 * np.exp(-squares / 3200, dtype="f4")), image.affine)


def offset(image, aseg):
    return Image(image.data + 1024, image.affine)


def enhanced(image, aseg):
    plexus_and_vessels = np.isin(aseg, (30, 31, 62, 63))
    return painted(image, plexus_and_vessels, 1.8 * np.median(image.data[aseg == 2]))


def defaced(image, aseg):
    """The cut takes the tips of the frontal and temporal lobes."""
    _, y, z = np.tensordot(image.affine[:3, :3].astype("f4"), np.indices(aseg.shape, "f4"), 1)
    last = (y - z)[np.isin(aseg, (*AMYGDALAE, BRAINSTEM))].max()
    return Image(image.data * (y - z < last + 14), image.affine)


@pytest.mark.parametrize("alter", [small, shaded, offset, enhanced, defaced])
def test_the_same_brain_has_the_same_volumes(head, alter):
    image, aseg, plain = head
    altered = alter(image, aseg)
    expected = plain * altered.voxel_volume / image.voxel_volume
    assert volumes(altered).to_dict() == pytest.approx(expected.to_dict(), rel=0.02)


def test_lesions_as_dark_as_the_caudate_are_not_taken_for_it(head):
    """The paint also reaches into the ventricles, so they are not compared."""
    image, aseg, plain = head
    near = ndimage.binary_dilation(np.isin(aseg, VENTRICLES), iterations=4)
    caudate = np.median(image.data[aseg == 11])
    found = volumes(painted(image, near & np.isin(aseg, (2, 41)), caudate))
    assert (found / plain - 1)[[11, 50]].abs().max() < 0.02
    assert (found / plain - 1).drop(VENTRICLES).abs().max() < 0.025


@pytest.mark.parametrize(("margin_mm", "tolerance"), [(4, 0.02), (1, 0.07)])
def test_stripping_moves_volumes_only_where_it_cuts_close(head, margin_mm, tolerance):
    """A tight mask takes the inner edge of the amygdala, and the landmarks beside it."""
    image, aseg, plain = head
    brain = ndimage.binary_fill_holes(ndimage.maximum_filter(aseg > 0, 3))
    brain = ndimage.maximum_filter(brain, 2 * margin_mm - 1)
    moved = (volumes(Image(image.data * brain, image.affine)) / plain - 1).abs()
    assert moved.max() < tolerance
    assert moved.drop([*AMYGDALAE, BRAINSTEM]).max() < 0.02


def test_ventricles_of_67_ml_are_followed(head):
    """Fluid wraps the caudate and fills the internal capsule, which moves the nuclei a little."""
    image, aseg, plain = head
    ventricles = np.isin(aseg, VENTRICLES)
    wider = (ndimage.distance_transform_edt(~ventricles) <= 9) & np.isin(aseg, (2, 41, 77))
    found = volumes(painted(image, wider, np.median(image.data[aseg == 4])))
    assert found[VENTRICLES].sum() == pytest.approx(np.sum(ventricles | wider), rel=0.11)
    nuclei = plain.drop(VENTRICLES).to_dict()
    assert found.drop(VENTRICLES).to_dict() == pytest.approx(nuclei, rel=0.075)


def test_atrophy_is_as_large_as_fastsurfer_finds_it(shared_data):
    root, ratios = shared_data / "oasis-ageing", {}
    for person in ("sub-0005", "sub-0003"):  # 18 years, and 73 with dementia
        found = passing(read_scan(root / person / f"anat/{person}_T1w.nii.gz"))
        theirs = read_labels(root / f"derivatives/fastsurfer/{person}/anat/{person}_dseg.nii.gz")
        counted = np.isin(theirs.data, (17, 53)).sum() * theirs.voxel_volume
        ratios[person] = (found.volumes[17] + found.volumes[53]) / counted
    assert ratios["sub-0003"] / ratios["sub-0005"] == pytest.approx(1, abs=0.15)
    scores = dice(found.labels, theirs)
    assert (scores[17] + scores[53]) / 2 > 83


def test_the_head_of_87_with_very_large_ventricles_is_measured(shared_data):
    found = volumes(read_scan(shared_data / "oasis-ageing/sub-0260/anat/sub-0260_T1w.nii.gz"))
    assert found[VENTRICLES].sum() > 75_000
