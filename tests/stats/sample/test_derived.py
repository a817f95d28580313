"""Sums of structures, and tables of percent changes."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.power import TTestIndPower

from bids_scanrescan.stats import AnalysisOptions, Trial, plan_trial, rates_of_change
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


def yearly_changes():
    """Everyone has a baseline and three later visits, and half change scanner before the last."""
    person, year = np.indices((24, 4)).reshape(2, -1)
    rng, new = np.random.default_rng(0), (year == 3) & (person % 2 == 0)
    logs = year * rng.normal(-2, 0.3, 24)[person] + (year > 0) * rng.normal(0, 0.2, 96)
    table = pd.DataFrame(
        {"participant_id": person, "session_id": year, "structure": "brain", "hemisphere": "n/a"}
        | {"percent_change": 100 * np.expm1(logs / 100), "days_from_baseline": 365.25 * year}
    )
    return table, np.polyfit(year, logs, 1)[0], new


@pytest.mark.parametrize("clock", ["dates", "interval", "interval without baselines"])
def test_changes_take_their_times_from_any_clock(clock):
    table, rate, _ = yearly_changes()
    days, options = table.pop("days_from_baseline"), {"days_between": 365.25}
    if clock == "dates":
        dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(days.round(), "D")
        table["acq_time"], options = dates.astype(str), {}
    elif clock == "interval without baselines":
        table = table[days > 0]
    slopes = rates_of_change(table, AnalysisOptions(measure="change", **options))["slopes"]
    assert slopes["rate_pct_per_year"].item() == pytest.approx(rate, rel=1e-3)


def test_changes_across_scanners_need_the_baseline_s_scanner():
    table, _, new = yearly_changes()
    table["scanner"], options = np.where(new, "new", "old"), AnalysisOptions(measure="change")
    assert rates_of_change(table, options)["slopes"]["n_switched"].item() == 12
    with pytest.raises(UserError, match="baseline's scanner"):
        rates_of_change(table[table["session_id"] > 0], options)


def test_a_change_at_the_baseline_is_not_dropped(changes):
    timed = changes.assign(days_from_baseline=[0, *[365] * 59])
    with pytest.raises(UserError, match="at or before the baseline of 0"):
        quick(timed, measure="change")


@pytest.mark.parametrize(("wrong", "failed"), [(-45, 1), (-16, 0)])
def test_a_wrong_change_fails_or_is_pointed_out(wrong, failed):
    table = yearly_changes()[0].query("session_id > 0").reset_index(drop=True)
    table.loc[4, "percent_change"] = wrong
    tables = quick(table, measure="change").tables
    if failed:
        assert list(np.flatnonzero(tables["volumes"]["qc"] == "fail")) == [4]
    else:
        assert tables["discordant"]["percent_change"].item() == pytest.approx(wrong)
        assert "discordant_scan" in one(tables["trial_size"], headline=True)["caveats"]
