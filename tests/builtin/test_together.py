import numpy as np
import pandas as pd
import pytest
from nibabel.affines import from_matvec
from scipy import ndimage

from bids_scanrescan.builtin.placement import place
from bids_scanrescan.builtin.streams import segment_together
from bids_scanrescan.imaging.atrophy import deformation_for
from bids_scanrescan.imaging.deformation import resampled
from bids_scanrescan.imaging.geometry import crop, sample
from bids_scanrescan.imaging.overlap import dice
from bids_scanrescan.imaging.pictures import with_picture_change
from bids_scanrescan.imaging.regions import regions
from bids_scanrescan.study.image import Image
from bids_scanrescan.study.options.loss_kinds import LossKind
from bids_scanrescan.study.options.picture_changes import PictureChange
from tests.builtin.oasis import manual_labels

HIPPOCAMPUS, PALLIDUM, ACCUMBENS, VENTRICLE, BRAINSTEM = 17, 13, 26, 4, 16
THALAMUS, HIPPOCAMPI, VENTRICLES = 10, [17, 53], [4, 43]
RIGHT = [58, 54, 50, 53, 43, 52, 51, 49]


def change(first, second):
    return 100 * (pd.Series(second.volumes) / pd.Series(first.volumes) - 1)


@pytest.fixture(scope="module")
def pair(rescans):
    return segment_together(*rescans)[0]


def test_a_real_rescan_agrees_and_is_labelled_on_each_scans_grid(pair, oasis):
    assert change(*pair).abs().mean() < 0.9
    assert [found.problems for found in pair] == [{}, {}]
    for visit, found in enumerate(pair, start=1):
        assert np.mean(list(dice(found.labels, manual_labels(oasis, "0379", visit)).values())) > 82


def test_the_order_of_the_scans_does_not_matter(pair, rescans):
    second, first = segment_together(*(each[::-1] for each in rescans))[0]
    assert (first.volumes, second.volumes) == (pair[0].volumes, pair[1].volumes)


def test_small_losses_and_a_large_growth_are_found_where_they_are(pair, rescans):
    (first, second), placements = rescans
    truth = {HIPPOCAMPUS: -4, PALLIDUM: -4, ACCUMBENS: -8, VENTRICLE: 25}
    changed = resampled(second, deformation_for(second, pair[1].labels, truth, LossKind.WARP))
    after = change(*segment_together([first, changed], placements)[0])
    found = 100 * ((100 + after) / (100 + change(*pair)) - 1)
    assert found[HIPPOCAMPUS] == pytest.approx(-4, rel=0.12)
    assert found[list(truth)].to_dict() == pytest.approx(truth, rel=0.25)
    assert found[RIGHT].abs().mean() < 0.3


@pytest.fixture(scope="module")
def manual(oasis):
    return manual_labels(oasis, "0379", 2)


@pytest.mark.parametrize(
    ("kind", "least"), [(LossKind.SURFACE, 0.75), (LossKind.EDGE, 0.6), (LossKind.FLUID, 0.75)]
)
def test_a_loss_at_the_outline_is_found_and_mapped(pair, rescans, manual, kind, least):
    (first, second), placements = rescans
    loss = deformation_for(second, manual, dict.fromkeys(HIPPOCAMPI, -5), kind)
    found = segment_together([first, resampled(second, loss)], placements)[0]
    assert least < (change(*found) - change(*pair))[HIPPOCAMPI].mean() / -5 < 1.1
    assert [each.problems for each in found] == [{}, {}]
    assert mapped(found, HIPPOCAMPUS) == pytest.approx(change(*found)[HIPPOCAMPUS], rel=0.3)
    assert abs(mapped(found, THALAMUS)) < 1


def mapped(found, label):
    """The map's mean within a structure. The template's world is between the two scans' worlds."""
    middle = np.mean([regions(each.labels)[label].centre for each in found], axis=0)
    own = regions(found[0].labels)[label]
    points = own.points + (middle - own.centre)[:, None]
    before, after = (sample(each.change_map, points).mean() for each in found)
    return after - before


@pytest.mark.parametrize(
    ("kind", "hippocampus", "tissue"),
    [
        (PictureChange.DARKER, 0.4, 0.55),
        (PictureChange.CONTRAST, 0.75, 0.65),
        (PictureChange.DENOISED, 0.5, 0.8),
        (PictureChange.MOTION, 0.7, 0.7),
    ],
)
def test_another_picture_is_little_change(pair, rescans, manual, kind, hippocampus, tissue):
    """The limits are in points, a little above what this person gives."""
    (first, second), placements = rescans
    found = segment_together([first, with_picture_change(second, manual, kind)], placements)[0]
    false = (change(*found) - change(*pair)).drop(VENTRICLES)
    assert abs(false[HIPPOCAMPI].mean()) < hippocampus
    assert false.abs().mean() < tissue


def test_a_resection_and_a_tumour_fail_what_they_touch_in_that_scan(rescans, oasis):
    (first, second), placements = rescans
    manual, data = manual_labels(oasis, "0379", 2).data, second.data.copy()
    fluid, grey = np.percentile(data[manual == VENTRICLE], 20), np.median(data[manual == 17])
    for label, radius, value in ((HIPPOCAMPUS, 9, fluid), (43, 8, grey)):
        depth = ndimage.distance_transform_edt(manual == label)
        data[ndimage.distance_transform_edt(depth < depth.max()) < radius] = value
    images = [first, second, Image(data, second.affine)]
    *sound, damaged = segment_together(images, [*placements, placements[1]])[0]
    assert {HIPPOCAMPUS, 43} <= set(damaged.problems) <= {HIPPOCAMPUS, 18, 43, 50, 49}
    assert [each.problems for each in sound] == [{}, {}]


def test_shading_contrast_and_blur_are_no_change(pair, rescans):
    """On a real pair: a scan and its own copy share their noise, which pins them together."""
    (first, second), placements = rescans
    shading = np.linspace(0.8, 1.25, second.data.shape[2], dtype=np.float32)
    other = ndimage.gaussian_filter(second.data, 0.45) ** 1.2 * shading * (second.data > 0)
    found = segment_together([first, Image(other, second.affine)], placements)[0]
    assert (change(*found) - change(*pair)).abs().mean() < 0.35


def test_more_noise_in_one_scan_is_no_change(pair, rescans):
    (first, second), placements = rescans
    brain = second.data > 0
    noise = np.random.default_rng(0).normal(0, 0.03 * second.data[brain].mean(), brain.shape)
    # The noise's two signs cancel its random error and leave its bias.
    noisy = (Image(second.data + sign * noise * brain, second.affine) for sign in (1, -1))
    found = sum(change(*segment_together([first, each], placements)[0]) for each in noisy) / 2
    assert (found - change(*pair)).abs().mean() < 0.45


def test_a_scan_without_its_brainstem_hides_no_change_between_the_others(pair, rescans):
    (first, second), placements = rescans
    changed = resampled(
        second, deformation_for(second, pair[1].labels, {BRAINSTEM: -5}, LossKind.WARP)
    )
    rescaled = Image(changed.data, changed.affine @ from_matvec(0.99 * np.eye(3)))
    short = crop(first, np.s_[0:, 0:, first.data.shape[2] * 2 // 5 :])
    found = segment_together([short, second, rescaled], [*placements, place(rescaled)])[0]
    ratios = (1 + change(*found[1:]) / 100) / 0.99**3
    assert ratios.drop(BRAINSTEM).mean() == pytest.approx(1, abs=0.003)
    assert ratios[BRAINSTEM] == pytest.approx(0.95, abs=0.01)
