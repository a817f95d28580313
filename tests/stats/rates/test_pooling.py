"""Whether a site drifts, and whether scanners, protocols or versions may be pooled."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.weightstats import ttost_paired

from bids_scanrescan.stats import AnalysisOptions, correct_for_scanners
from tests.stats.rates.trials import follow_up, heads, sites
from tests.stats.studies import one, quick, where

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def effects(volumes, **options):
    return correct_for_scanners(volumes, AnalysisOptions(**options))["scanner_effects"]


def logs_on(volumes, *scanners):
    return [100 * np.log(where(volumes, scanner=x)["volume_mm3"].to_numpy()) for x in scanners]


def test_only_the_site_that_drifts_is_named():
    volumes = sites([1] * 5, 25)
    years = volumes["days_from_baseline"] / 365.25
    volumes["volume_mm3"] *= np.exp(-0.03 * years * (volumes["scanner"] == "site3"))
    found = effects(volumes)
    row = one(found, drifting=True)
    assert row["scanner"] == "site3"
    assert row["drift_pct_per_year_low"] < -3 < row["drift_pct_per_year_high"]
    assert list(found["drift_p_holm"] < 0.05) == list(found["drifting"])
    adjusted = effects(volumes, covariates=("scanner",))
    assert list(adjusted["drift_p"]) == pytest.approx(list(found["drift_p"]), rel=0.01)


def test_a_site_of_patients_does_not_drift():
    volumes = sites([1] * 3, 30)
    number = volumes["participant_id"].str.rpartition("x")[2].astype(int)
    ill = number < np.where(volumes["scanner"] == "site0", 27, 3)
    volumes["volume_mm3"] *= np.exp(-0.04 * ill * volumes["days_from_baseline"] / 365.25)
    assert effects(volumes)["drifting"].any()
    assert not effects(volumes.assign(group=np.where(ill, "AD", "CN")))["drifting"].any()


def test_a_noisy_site_is_not_taken_to_drift():
    found = effects(sites([0.8] * 4 + [4], 12, months=(0, 12), structures=100))
    assert (found.groupby("structure")["drift_p_holm"].min() < 0.05).mean() < 0.1


def test_each_shift_is_the_paired_t_test_of_its_two_scanners():
    volumes = heads(12, [0.6, 3, 0.6, 0.6], [0, -4, 0.1, 0.7])
    found = effects(volumes)
    for name in "BCD":
        new, old = logs_on(volumes, name, "A")
        row, test = one(found, scanner=name, reference_scanner="A"), stats.ttest_rel(new, old)
        assert (row["shift_pct_low"], row["shift_pct_high"]) == pytest.approx(
            test.confidence_interval()
        )
    noisy = one(found, scanner="B")
    assert noisy["error_ratio_low"] > 1


def test_two_scanners_have_bland_and_altmans_limits():
    volumes = heads(20, [1, 1], [0, 2])
    row, differences = one(effects(volumes), scanner="B"), np.subtract(*logs_on(volumes, "B", "A"))
    expected = differences.mean() + np.array([-1.96, 1.96]) * differences.std(ddof=1)
    assert [row["lower_limit_pct"], row["upper_limit_pct"]] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("margin", [0.5, 0.7])
def test_pooling_is_the_test_of_equivalence(margin):
    volumes = heads(10, [0.5, 0.5], [0, 0.3], structures=30)
    found = where(effects(volumes, margin_pct=margin), scanner="B")
    assert found["pooling"].nunique() > 1
    for row in found.to_dict("records"):
        new, old = logs_on(where(volumes, structure=int(row["structure"])), "B", "A")
        expected = "correct" if stats.ttest_rel(new, old).pvalue < 0.05 else "undecided"
        expected = "pool" if ttost_paired(new, old, -margin, margin)[0] < 0.05 else expected
        assert row["pooling"] == expected
        assert pd.isna(row["n_to_settle"]) == (expected != "undecided")


def test_a_protocol_is_a_scanner():
    volumes = heads(10, [1, 1], [0, 3])
    found = effects(volumes.rename(columns={"scanner": "protocol"}))
    pd.testing.assert_frame_equal(found, effects(volumes))


def test_two_versions_on_single_scans_are_a_study():
    volumes = heads(24, [1, 1], [0, 2]).rename(columns={"scanner": "method"})
    tables = quick(volumes.drop(columns="session_id")).tables
    row = one(tables["method_agreement"], failed="excluded", method_a="A", method_b="B")
    assert row["pooling"] == "correct"
    assert row["lower_limit_pct"] < row["bias_pct_low"] < 2 < row["bias_pct_high"]


def test_no_value_is_corrected_on_a_shift_that_nobody_links():
    volumes = sites([1, 1], 20)
    volumes["volume_mm3"] *= np.where(volumes["scanner"] == "site1", 0.85, 1)
    tables = correct_for_scanners(volumes)
    row = one(tables["scanner_effects"], reason="not_linked")
    assert row["pooling"] == "undecided"
    for name in ("corrected_mm3", "harmonised_mm3"):
        np.testing.assert_allclose(*(tables["scanner_corrected"][x] for x in (name, "volume_mm3")))


@pytest.mark.parametrize("curve", [-0.3, -1])
def test_a_curve_is_not_taken_for_a_shift(curve):
    """The slighter curve is too slight to be found in most of these studies."""
    found = effects(follow_up(60, switch=4, shift=0, curve=curve, structures=80))
    assert (where(found, scanner="new")["p"] < 0.05).mean() < 0.11


def test_a_shift_that_a_curve_could_give_says_so():
    row = one(effects(follow_up(months=(0, 12, 24), switch=2)), scanner="new")
    assert row["shift_pct_low"] < 3 < row["shift_pct_high"]
    assert "shift_or_curve" in row["reason"]
