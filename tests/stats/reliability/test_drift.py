"""True change is not called error, and the intervals hold on heavy-tailed errors."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from scipy import stats

from bids_scanrescan.stats.change.scores import find_changes
from bids_scanrescan.stats.reliability.summary import summarise
from bids_scanrescan.stats.sample.arranging import arrange
from bids_scanrescan.stats.sample.scan_sets import find_spans
from bids_scanrescan.study.options.analysis_options import AnalysisOptions
from tests.stats.studies import one, oracle, quick, study, where, wide

LEFT = {"hemisphere": "L"}


def test_a_trend_is_the_scatter_about_each_persons_line():
    days = [0, 170, 400, 730]
    volumes = where(study(20, 4, days=days, change=-4, change_sd=2), **LEFT)
    volumes = volumes.sample(frac=0.85, random_state=0)
    volumes["day"] = volumes["session_id"].str[-1].astype(int).map(dict(enumerate(days, 1)))
    fits = [
        smf.ols("I(100 * np.log(volume_mm3)) ~ day", own).fit()
        for _, own in volumes.groupby("participant_id")
        if len(own) > 2
    ]
    found = one(quick(volumes).tables["summary"], headline=True)
    assert (found["span"], found["n"]) == ("trend", len(fits))
    assert found["wcv_pct"] == pytest.approx(np.mean([fit.scale for fit in fits]) ** 0.5, rel=0.005)
    assert found["icc_a1"] > 0.95


def test_the_five_visit_trial_has_its_true_error():
    """lme4's residual SD is 0.97 to 1.17%, with a term for the change of scanner."""
    summary = where(quick(oracle("trial_volumes")).tables["summary"], headline=True)
    assert (set(summary["span"]), set(summary["scanners"])) == ({"trend"}, {"same"})
    assert ((summary["wcv_pct_low"] < 1.1) & (summary["wcv_pct_high"] > 1.1)).all()


def test_a_third_visit_of_a_few_does_not_take_the_headline():
    volumes = study(20, 3, days=[0, 90, 400])
    volumes = volumes[(volumes["session_id"] < "ses-3") | (volumes["participant_id"] < "sub-04")]
    assert one(quick(volumes).tables["summary"], headline=True, **LEFT)["span"] == "short"


@pytest.mark.parametrize(("days", "taken_out"), [(30, False), (31, True), (180, True)])
def test_each_groups_mean_shift_is_taken_out_past_thirty_days(days, taken_out):
    volumes = study(24, days=[0, days], groups=["patient", "control"])
    volumes.loc[volumes.eval("group == 'patient' and session_id == 'ses-2'"), "volume_mm3"] *= 0.96
    changes = {
        group: 100 * np.diff(np.log(wide(volumes, group=group, **LEFT))).ravel()
        for group in ("patient", "control")
    }
    tables = quick(volumes).tables
    found, shift = one(tables["summary"], **LEFT), one(tables["shifts"], group="patient", **LEFT)
    squares = [x.var(ddof=1) if taken_out else np.mean(x**2) for x in changes.values()]
    assert found["wcv_pct"] == pytest.approx(np.sqrt(np.mean(squares) / 2), rel=1e-3)
    assert found["shift_taken_out"] == shift["taken_out"] == taken_out
    limits = stats.ttest_1samp(changes["patient"], 0).confidence_interval()
    assert (shift["shift_pct_low"], shift["shift_pct_high"]) == pytest.approx(limits)
    whole = one(tables["reliability"], failed="excluded", comparison="all", **LEFT)
    assert found["icc_a1"] == pytest.approx(whole["icc_a1"])


def test_a_shift_does_not_count_against_the_method_that_sees_it():
    volumes = study(40, days=[0, 150], noise={"seeing": 1, "blinkered": 1})
    volumes.loc[where(volumes, method="seeing", session_id="ses-2").index, "volume_mm3"] *= 0.95
    assert one(quick(volumes).tables["verdicts"])["more_repeatable"] == "n/a"


def test_people_whose_protocol_changed_have_a_shift_of_their_own():
    volumes = study(20, days=[0, 100])
    turned = volumes.eval("participant_id < 'sub-07' and session_id == 'ses-2'")
    volumes["protocol"] = np.where(turned, "sagittal", "coronal")
    volumes.loc[turned, "volume_mm3"] *= 1.09
    tables = quick(volumes).tables
    found = one(tables["scanner_effects"], scanner="sagittal", reference_scanner="coronal", **LEFT)
    assert (found["n_linked"], one(tables["summary"], **LEFT)["n"]) == (6, 14)
    assert found["shift_pct_low"] < 100 * np.log(1.09) < found["shift_pct_high"]


@pytest.mark.parametrize("days", [[0, 7], [0, 170], [0, 80, 170], None])
def test_one_patients_change_is_not_their_error(days):
    result = quick(study(1, len(days or "ab"), days=days, change=-8))
    summary = result.tables["summary"]
    assert summary[["wcv_pct", "wcv_pct_high", "sdc_pct"]].isna().all(axis=None)
    assert set(summary["called"]) == {"n/a"}
    assert any("scanrescan assess" in note for note in result.notes)


def test_a_table_states_the_interval_of_its_own_people():
    tables = quick(study(groups="pq"), days_between_by_group={"p": 7, "q": 1278}).tables
    row = one(tables["reliability"], failed="excluded", comparison="all", **LEFT)
    assert (row["span"], row["days_min"], row["days_max"]) == ("mixed", 7, 1278)
    assert one(tables["summary"], headline=True, **LEFT)["days_max"] == 7


@pytest.mark.parametrize(("tails", "least", "most"), [(1e6, 0.94, 0.98), (4, 0.89, 1)])
def test_the_headlines_intervals_cover(tails, least, most):
    rng = np.random.default_rng(0)
    volumes = study(23, runs=2, noise={"a": 0}, measures=[(f"s{n}", "n/a") for n in range(1000)])
    errors = stats.t(tails).rvs(len(volumes), rng) / np.sqrt(1 / (1 - 2 / tails))
    volumes["volume_mm3"] *= 1 + errors / 100
    sample = arrange(volumes, AnalysisOptions(resamples=200), None, [])
    with np.errstate(all="ignore"):
        table = summarise(sample, find_spans(sample)[:1], find_changes(sample))
    between = np.expm1(0.1**2)
    icc = between / (between + 1e-4 * (1 + between))
    for name, truth in (("wcv_pct", 1), ("loa_pct", 1.96 * 2), ("icc_a1", icc)):
        covered = (table[f"{name}_low"] < truth) & (table[f"{name}_high"] > truth)
        assert least <= covered.mean() <= most, name
