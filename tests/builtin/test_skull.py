"""The scanner's scale, in copies of one whole head."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.builtin_heads import aomic_head, revisited, with_smaller_brain
from bids_scanrescan.builtin.change.scale_notes import scale_notes
from bids_scanrescan.builtin.placement import place
from bids_scanrescan.builtin.streams import segment_together
from bids_scanrescan.study.structures import BY_LABEL

STRETCH = (1.02, 1.01, 1.01)
TISSUE = [label for label, each in BY_LABEL.items() if each.name != "lateral_ventricle"]


@pytest.fixture(scope="module")
def visits(shared_data):
    """A first visit, a second like it, one on a recalibrated scanner, and one with atrophy."""
    head, labels = aomic_head(shared_data, "0001")
    images = [
        revisited(head, labels, 1),
        revisited(head, labels, 2),
        revisited(head, labels, 3, STRETCH),
        revisited(with_smaller_brain(head, labels, 3), labels, 4),
    ]
    names = ("first", "unscaled", "scaled", "atrophic")
    return dict(zip(names, segment_together(images, list(map(place, images)))[0], strict=True))


def tissue_change(visits, name):
    before, after = (pd.Series(visits[each].volumes)[TISSUE] for each in ("first", name))
    return 100 * (after / before - 1).mean()


def test_a_recalibrated_scanner_is_measured_removed_and_noted(visits):
    measured = visits["scaled"].scale.measured_pct - visits["first"].scale.measured_pct
    assert measured == pytest.approx(100 * np.log(np.prod(STRETCH)), abs=0.2)
    assert 0 < visits["scaled"].scale.error_pct < 0.3
    assert abs(tissue_change(visits, "scaled")) < 0.5
    assert [name for name, each in visits.items() if each.notes] == ["scaled"]
    assert "% larger than in the other scans" in visits["scaled"].notes[0]


@pytest.mark.parametrize("name", ["unscaled", "atrophic"])
def test_nothing_is_removed_where_the_skull_is_the_same(visits, name):
    assert abs(visits[name].scale.removed_pct - visits["first"].scale.removed_pct) < 0.05


def test_a_loss_of_the_whole_brain_is_not_taken_for_scale(visits):
    assert tissue_change(visits, "atrophic") == pytest.approx(-3, rel=0.15)


@pytest.mark.parametrize(("shrunk", "noted"), [(TISSUE, [0, 0, 1]), (TISSUE[:9], [0, 0, 0])])
def test_without_a_skull_a_change_is_noted_if_every_tissue_shares_it(shrunk, noted):
    usual = dict.fromkeys(BY_LABEL, 1000.0)
    notes = scale_notes([usual, usual, usual | dict.fromkeys(shrunk, 980.0)], [None] * 3)
    assert list(map(len, notes)) == noted
    assert all("about 2.0% smaller" in note for note in notes[2])
