"""Sums of structures, and tables of percent changes."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.power import TTestIndPower

from bids_scanrescan.stats import Trial, plan_trial
from bids_scanrescan.study.errors import UserError
from tests.stats.studies import one, quick, study, where

PARTS = [(name, side) for name in ("caudate", "putamen") for side in "LR"]
STRIATUM = {"striatum": ("caudate", "Putamen")}


def test_a_sum_is_analysed_as_if_the_table_held_it():
    volumes = study(measures=PARTS, days=[0, 7])
    keys = ["participant_id", "session_id", "acq_time", "hemisphere"]
    added = volumes.groupby(keys, as_index=False)["volume_mm3"].sum().assign(structure="striatum")
    found = where(quick(volumes, sums=STRIATUM).tables["summary"], structure="striatum")
    assert list(found["wcv_pct"]) == pytest.approx(list(quick(added).tables["summary"]["wcv_pct"]))


def test_a_sum_needs_every_part():
    volumes = study(measures=PARTS, days=[0, 7])
    volumes.loc[where(volumes, participant_id="sub-01", structure="caudate").index[0], "qc"] = (
        "fail"
    )
    volumes = volumes.drop(where(volumes, participant_id="sub-02", structure="putamen").index[0])
    summary = quick(volumes, sums=STRIATUM).tables["summary"]
    assert list(where(summary, structure="striatum")["n"]) == [10, 12]
    with pytest.raises(UserError, match="there is no accumbens"):
        quick(volumes, sums={"striatum": ("caudate", "accumbens")})


@pytest.fixture(scope="module")
def changes():
    change = np.random.default_rng(0).normal(np.repeat([-4.0, -2.5], 30), 1.2)
    return pd.DataFrame(
        {"participant_id": range(60), "group": np.repeat(["placebo", "drug"], 30)}
        | {"structure": "brain", "hemisphere": "n/a", "percent_change": change}
    )


def test_changes_give_rates_their_difference_and_a_plan(changes):
    tables = quick(changes, measure="change", days_between=2 * 365.25).tables
    placebo, drug = (100 * np.log1p(changes["percent_change"].to_numpy() / 100) / 2).reshape(2, -1)
    row = one(tables["slopes"], group="placebo")
    assert row["rate_pct_per_year"] == pytest.approx(placebo.mean())
    row = one(tables["slope_differences"], group_a="drug", group_b="placebo")
    limits = [row[f"difference_pct_per_year_{end}"] for end in ("low", "high")]
    assert limits == pytest.approx(stats.ttest_ind(drug, placebo).confidence_interval(), rel=1e-4)
    n = TTestIndPower().solve_power(-placebo.mean() / 4 / placebo.std(ddof=1), None, 0.05, 0.8)
    assert one(plan_trial(tables, Trial(slowing_pct=25)).table, headline=True)[
        "n_enrol"
    ] == np.ceil(n)


def test_changes_need_their_interval(changes):
    with pytest.raises(UserError, match="how long after baseline"):
        quick(changes, measure="change")


def test_changes_cannot_be_summed(changes):
    with pytest.raises(UserError, match="cannot be added"):
        quick(changes, measure="change", sums=STRIATUM)
