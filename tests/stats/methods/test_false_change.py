import pandas as pd
import pytest
from scipy import stats

from bids_scanrescan.stats.methods.false_change import false_changes, with_worst_false_change

MEASURE = {"method": "a", "structure": "hippocampus", "hemisphere": "L"}
FOUND = {"contrast": [-1.0, -1.4, -0.9, 50], "motion": [2.0, -2.0, 0.3, 50]}
PAIRS = pd.DataFrame(
    MEASURE
    | {"tool_version": "1", "picture_change": kind, "found_change_pct": value}
    | {"left_out": "qc fail" if value == 50 else ""}
    for kind, values in FOUND.items()
    for value in values
)
SUMMARY = pd.DataFrame([MEASURE | {"reason": ""}, MEASURE | {"hemisphere": "R", "reason": ""}])


def test_the_false_change_is_the_mean_of_the_pairs_that_can_be_used():
    row = false_changes(PAIRS).iloc[0]
    limits = stats.ttest_1samp(FOUND["contrast"][:3], 0).confidence_interval()
    assert (row["n"], row["n_left_out"]) == (3, 1)
    assert row["false_change_pct"] == pytest.approx(-1.1)
    assert [row["false_change_pct_low"], row["false_change_pct_high"]] == pytest.approx(limits)


def test_the_worst_is_the_largest_bias_and_not_the_largest_scatter():
    joined = with_worst_false_change(SUMMARY, false_changes(PAIRS))
    assert joined["false_change_from"][0] == "contrast"
    assert joined["false_change_pct"].isna().tolist() == [False, True]


def test_without_changes_of_picture_the_columns_are_empty():
    assert with_worst_false_change(SUMMARY, pd.DataFrame())["false_change_pct"].isna().all()
