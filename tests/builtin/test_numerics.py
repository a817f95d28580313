"""The fast single-precision routines against scipy's and numpy's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import fft, ndimage

from bids_scanrescan.builtin import fields, grids
from bids_scanrescan.builtin.change.difference import Reference
from bids_scanrescan.builtin.change.newton import Curvature, Prior, solve
from bids_scanrescan.builtin.region import SHAPE
from bids_scanrescan.imaging import geometry

seeds = st.integers(0, 2**32 - 1)
shapes = st.tuples(*[st.integers(3, 12)] * 3)


def noise(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape, dtype=np.float32)


@given(seeds, shapes)
def test_trilinear_is_scipys_inside_and_beyond_the_grid(seed, shape):
    data, voxels = noise(seed, 2, *shape), 4 + 5 * noise(seed + 1, 3, 50)
    expected = [ndimage.map_coordinates(each, voxels, order=1, mode="nearest") for each in data]
    assert geometry.trilinear(data, voxels) == pytest.approx(np.array(expected), abs=0.02)


@given(seeds, st.floats(0.5, 2))
def test_blur_is_scipys_away_from_the_edges(seed, sigma):
    data, middle = noise(seed, 20, 21, 22), np.s_[8:-8, 8:-8, 8:-8]
    expected = ndimage.gaussian_filter(data, sigma)
    assert grids.blur(data, sigma)[middle] == pytest.approx(expected[middle], abs=5e-3)


@given(seeds, shapes)
def test_gradient_is_numpys(seed, shape):
    data = noise(seed, *shape)
    assert grids.gradient(data) == pytest.approx(np.array(np.gradient(data)), abs=1e-6)


def test_cosine_terms_are_the_discrete_cosine_transform():
    data = noise(0, *SHAPE)
    terms = fields.project(data, (5, 6, 7))
    assert terms == pytest.approx(fft.dctn(data, norm="ortho")[:5, :6, :7], abs=1e-4)
    coarse = fields.expand(terms, fields.cells(8))
    assert fields.project(coarse, (5, 6, 7)) == pytest.approx(terms, abs=1e-4)
    slopes = np.array(np.gradient(fields.expand(terms)))
    expected = fields.project(slopes, (9, 9, 9))
    assert fields.gradient_terms(terms, (9, 9, 9)) == pytest.approx(expected, abs=1e-5)


@given(seeds)
def test_prior_is_the_inverse_of_its_covariance(seed):
    penalty, modes = np.exp(noise(seed, 2, 3, 2)), noise(seed + 1, 4, 3, 2, 3, 2)
    flat, terms = modes.reshape(4, -1), noise(seed + 2, 3, 2, 3, 2)
    precision = np.linalg.inv(np.diag(np.tile(1 / penalty.ravel(), 3)) + flat.T @ flat)
    prior = Prior(penalty, modes)
    assert prior(terms).ravel() == pytest.approx(precision @ terms.ravel(), abs=1e-3)
    expected = np.linalg.solve(precision + 0.5 * np.eye(36), terms.ravel())
    assert prior.preconditioner(0.5)(terms) == pytest.approx(expected, abs=1e-3)


def test_a_step_recovers_the_displacement_behind_a_difference():
    shape, count = fields.cells(8), fields.cells(8)
    slopes = noise(0, 3, *shape)
    truth = fields.extended(noise(1, 3, 3, 3, 3), count)
    difference = (slopes * fields.expand(truth, shape)).sum(axis=0)
    curvature = Curvature(lambda a, b: slopes[a] * slopes[b], slopes.shape[1:], count)
    pull = fields.project(slopes * difference, count)
    rough = 1e3 * (truth == 0).astype(np.float32)
    found = solve(lambda x: curvature(x) + rough * x, pull, lambda x: x / (1 + rough), 20)
    assert found == pytest.approx(truth, abs=0.01)


def test_scans_with_nothing_in_common_say_nothing_of_a_displacement():
    images = np.random.default_rng(0).random((2, *fields.cells(8)), dtype=np.float32)
    left = np.indices(images[0].shape)[0] < 6
    said = next(Reference(images, [left, ~left], 0.65).evidence(images, fields.cells(16)))
    assert not said.pull.any()
    assert said.curvature.mean == 0
