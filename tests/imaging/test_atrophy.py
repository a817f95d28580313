"""The injected change, checked by other means than those that tune it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nibabel.affines import from_matvec
from scipy import ndimage
from scipy.spatial.transform import Rotation

from bids_scanrescan.imaging.atrophy import deformation_for
from bids_scanrescan.imaging.deformation import Deformation, resampled, true_change
from bids_scanrescan.imaging.geometry import move, resample_labels
from bids_scanrescan.study.image import Image
from bids_scanrescan.study.options.loss_kinds import LossKind

OBLIQUE = Rotation.from_euler("xyz", [20, -10, 35], degrees=True).as_matrix()
GRIDS = {
    "ras": np.eye(3),
    "flipped": np.diag([-1.0, 1, 1])[:, [2, 0, 1]],
    "oblique": OBLIQUE * 1.2,
    "thick": np.diag([1.0, 1, 2]),
    "fine": np.eye(3) * 0.7,
}


def two_balls(axes):
    """Neighbours of radius 8 and 6 mm, and an image that shows the first alone."""
    shape = np.ceil(44 / np.linalg.norm(axes, axis=0)).astype(int)
    affine = from_matvec(axes, -axes @ (shape - 1) / 2)
    points = move(np.indices(shape, float).reshape(3, -1), affine)
    first, second = (np.linalg.norm(points.T - [x, 0, 0], axis=1).reshape(shape) for x in (-6, 8))
    labels = np.where(first < 8, 17, np.where(second < 6, 18, 0))
    return Image(labels, affine), Image(np.float32(1 - np.tanh((first - 8) / 0.8)), affine)


def warp(labels, change):
    return deformation_for(
        Image(np.float32(labels.data > 0), labels.affine), labels, change, LossKind.WARP
    )


def jacobians(deformation):
    slopes = np.stack(np.gradient(deformation.offsets, axis=(1, 2, 3)), axis=-1)
    slopes = np.moveaxis(slopes, 0, -2) @ np.linalg.inv(deformation.affine[:3, :3])
    return np.linalg.det(np.eye(3) + slopes)


@pytest.mark.parametrize("grid", GRIDS)
def test_the_image_loses_what_was_asked(grid):
    labels, image = two_balls(GRIDS[grid])
    deformation = warp(labels, {17: -6})
    ratio = resampled(image, deformation).data.sum() / resampled(image).data.sum()
    # The ball's blurred edge reaches a little beyond the label, where nothing shrinks.
    assert 100 * (ratio - 1) == pytest.approx(-6, abs=0.5)
    assert true_change(labels, deformation) == pytest.approx({17: -6, 18: 0}, abs=0.15)


@pytest.mark.parametrize("grid", ["ras", "flipped", "oblique"])
@pytest.mark.parametrize("kind", sorted(set(LossKind) - {LossKind.WARP}))
def test_every_kind_of_loss_takes_what_was_asked_out_of_the_image(grid, kind):
    """The ball lies in fluid, which is black, so the image's sum is the ball's volume."""
    labels, image = two_balls(GRIDS[grid])
    deformation = deformation_for(image, labels, {17: -6}, kind)
    ratio = resampled(image, deformation).data.sum() / resampled(image).data.sum()
    assert 100 * (ratio - 1) == pytest.approx(-6, abs=0.8)
    assert true_change(labels, deformation) == pytest.approx({17: -6, 18: 0}, abs=0.15)


def test_in_a_fluid_loss_a_cleft_opens_on_the_roof_and_the_surroundings_stay():
    labels, _ = two_balls(np.eye(3))
    labels = Image(labels.data * (labels.data == 17), labels.affine)
    image = Image(np.ones(labels.data.shape, "f4"), labels.affine)
    image.data[:3] = 0  # the fluid's own level
    labels.data[:3, 20:24, 20:24] = 4
    deformation = deformation_for(image, labels, {17: -6}, LossKind.FLUID)
    darker = (resampled(image).data - resampled(image, deformation).data)[6:]
    assert darker[..., 22:].sum() == pytest.approx(0.06 * np.sum(labels.data == 17), rel=0.1)
    assert abs(darker[..., :20].sum()) < 0.05 * darker.sum()
    outside = ndimage.distance_transform_edt(labels.data != 17) > 3
    points = move(np.array(np.nonzero(outside), float), labels.affine)
    assert np.abs(deformation.sources(points) - points).max() < 0.03


def test_in_a_loss_at_the_surface_the_interior_and_the_surroundings_stay():
    labels, image = two_balls(np.eye(3))
    labels = Image(labels.data * (labels.data == 17), labels.affine)
    deformation = deformation_for(image, labels, {17: -6}, LossKind.SURFACE)
    radii = np.array([3.0, 8, 13])
    points = np.stack([np.full(3, -6.0), radii, np.zeros(3)])
    moved = (deformation.sources(points) - points)[1]
    assert moved == pytest.approx([0, 0.06 * 8 / 3, 0], abs=0.03)  # a sphere's dV / V is 3 dr / r


def test_the_true_change_of_a_known_scaling():
    labels, _ = two_balls(GRIDS["oblique"])
    points = move(np.indices(labels.data.shape, float).reshape(3, -1), labels.affine)
    offsets = np.float32(0.02 * points.reshape(3, *labels.data.shape))
    expected = 100 * (1.02**-3 - 1)
    change = true_change(labels, Deformation(offsets, labels.affine))
    assert change == pytest.approx({17: expected, 18: expected}, abs=0.002)


@settings(max_examples=8)
@given(st.floats(-40, 60), st.floats(-40, 60))
def test_any_allowed_change_is_reached_without_folding(first, second):
    labels, _ = two_balls(np.eye(3) * 1.5)
    deformation = warp(labels, {17: first, 18: second})
    assert true_change(labels, deformation) == pytest.approx({17: first, 18: second}, abs=0.1)
    assert jacobians(deformation).min() > 0


def test_the_true_change_agrees_with_the_jacobian():
    labels, _ = two_balls(np.eye(3))
    deformation = warp(labels, {17: -4})
    # The field says where each point comes from, so its Jacobian is old volume over new.
    shrunk = resample_labels(labels, deformation.offsets.shape[1:], deformation.affine).data == 17
    assert 100 * (1 / jacobians(deformation)[shrunk].mean() - 1) == pytest.approx(-4, abs=0.1)


def test_the_control_is_resampled_exactly_as_the_changed_scan_is():
    affine = from_matvec(OBLIQUE, [3, -2, 5])
    image = Image(np.random.default_rng(0).uniform(50, 99, (20, 22, 24)).astype("f4"), affine)
    image.data[0, 0, 0] = 1
    control = resampled(image)
    unmoved = resampled(image, Deformation(np.zeros((3, 9, 9, 9), "f4"), affine))
    expected = ndimage.shift(image.data, -0.25, order=5, mode="mirror")
    np.testing.assert_allclose(control.data, expected, atol=1e-3)
    np.testing.assert_allclose(unmoved.data, expected, atol=1e-3)
    np.testing.assert_allclose(control.affine[:, 3], affine @ [0.25, 0.25, 0.25, 1])


def test_the_changed_scan_is_as_smooth_as_its_control():
    labels, _ = two_balls(np.eye(3))
    noise = np.random.default_rng(0).normal(100, 5, labels.data.shape).astype("f4")
    image, near = Image(noise, labels.affine), ndimage.binary_dilation(labels.data == 17, None, 3)
    changed = resampled(image, warp(labels, {17: -8})).data[near].std()
    assert changed == pytest.approx(resampled(image).data[near].std(), rel=0.01)
    assert changed < 0.95 * noise[near].std()  # which is why the scan itself is no control


def test_a_masked_background_stays_zero():
    labels, _ = two_balls(np.eye(3))
    image = Image(np.float32(labels.data), labels.affine)
    changed = resampled(image, warp(labels, {17: -8})).data
    assert changed.min() == 0
    assert not changed[ndimage.distance_transform_edt(labels.data == 0) > 3].any()
