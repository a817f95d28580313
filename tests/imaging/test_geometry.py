import nibabel as nib
import numpy as np
import pytest
from nitransforms.linear import Affine
from nitransforms.resampling import apply
from scipy import ndimage

from bids_scanrescan.imaging.geometry import (
    bounding_box,
    crop,
    nearest_rigid,
    resample,
    resample_labels,
    sample,
    shrink,
    to_ras,
)
from bids_scanrescan.study.image import Image
from tests.imaging.shapes import GRIDS, centred, ellipsoid, rigid, world

SLOPE = np.array([2.0, -3.0, 0.5])


def ramp(grid):
    return Image((world(*grid) @ SLOPE).astype(np.float32), grid[1])


def assert_is_the_ramp(image):
    assert image.data == pytest.approx(world(image.data.shape, image.affine) @ SLOPE, abs=1e-3)


def test_reorienting_cropping_and_shrinking_leave_each_value_in_its_place(grid):
    image = ramp(grid)
    assert nib.aff2axcodes(to_ras(image).affine) == ("R", "A", "S")
    assert_is_the_ramp(to_ras(image))
    assert_is_the_ramp(crop(image, (slice(3, 9), slice(5, 20), slice(1, 4))))
    assert_is_the_ramp(shrink(image, 3))
    assert shrink(image, 3).voxel_size == pytest.approx([3, 3, 3], abs=0.7)


@pytest.mark.parametrize("order", [1, 3])
def test_resampling_reads_the_point_that_the_transform_names(grid, order):
    transform = rigid((10, 5, -20), (2, -1, 3))
    shape, affine = centred(np.diag([1.5, -1.5, 1.5]), extent_mm=15)
    result = resample(ramp(grid), shape, affine, transform, order=order)
    assert result.data == pytest.approx(world(shape, transform @ affine) @ SLOPE, abs=0.01)


def test_beyond_the_field_of_view_there_is_nothing(grid):
    far = rigid(shift=(500, 0, 0))
    assert not resample(ramp(grid), *grid, far).data.any()
    assert not resample_labels(ellipsoid(grid, 9), *grid, far).data.any()
    values = sample(ramp(grid), np.array([[1.0, 500.0], [2.0, 0.0], [3.0, 0.0]]))
    assert values == pytest.approx([-2.5, np.nan], abs=1e-3, nan_ok=True)


@pytest.mark.parametrize("target", GRIDS)
def test_labels_are_resampled_as_nitransforms_does_it(grid, target):
    labels = ellipsoid(grid, (6, 14, 9), centre=(5, -3, 2), label=17)
    shape, affine = GRIDS[target]
    transform = rigid((10, 5, -20), (2, -1, 3))
    expected = apply(
        Affine(transform),
        nib.Nifti1Image(labels.data, labels.affine),
        nib.Nifti1Image(np.zeros(shape, np.uint8), affine),
        order=0,
    )
    result = resample_labels(labels, shape, affine, transform)
    assert np.count_nonzero(result.data) > 2000
    assert np.count_nonzero(result.data != np.asarray(expected.dataobj)) <= 2


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shift", [-0.5, 0.5, 0.3])
def test_a_tie_between_two_labels_falls_as_in_scipy(order, shift):
    ids = np.random.default_rng(0).integers(1, 60, (5, 6, 7)).astype(np.uint8, order=order)
    affine = nib.affines.from_matvec([[0, 0.5, 0], [0, 0, -1], [1, 0, 0]], [shift, 6, -1.5])
    expected = ndimage.affine_transform(ids, affine, 0, (10, 12, 9), order=0, mode="grid-constant")
    result = resample_labels(Image(ids, np.eye(4)), expected.shape, affine)
    np.testing.assert_array_equal(result.data, expected)


def test_bounding_box_stays_inside_the_grid():
    mask = np.zeros((9, 9, 9), bool)
    mask[1, 4:6, 8] = True
    assert bounding_box(mask, 2) == (slice(0, 4), slice(2, 8), slice(6, 9))


def test_nearest_rigid_drops_the_scaling():
    pose = rigid((10, 5, -20), (2, -1, 3))
    assert nearest_rigid(pose @ np.diag([0.9, 1.1, 0.8, 1]), (0, 0, 0)) == pytest.approx(pose)
