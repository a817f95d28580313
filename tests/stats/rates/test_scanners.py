import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bids_scanrescan.stats import AnalysisOptions, correct_for_scanners, rates_of_change
from tests.stats.rates.trials import covered, follow_up
from tests.stats.studies import one, quick, study, where

RATE = "rate_pct_per_year"
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def test_shift_and_spread_are_recovered():
    volumes = follow_up(60, switch=[2, 3, 9], new_error=2, structures=100)
    effects = correct_for_scanners(volumes)["scanner_effects"]
    old, new = (where(effects, scanner=name, reference_scanner="old") for name in ("old", "new"))
    assert (old["shift_pct"] == 0).all()
    for table, name, truth in (
        (new, "shift_pct", 3),
        (old, "error_sd_pct", 1),
        (new, "error_sd_pct", 2),
    ):
        assert table[name].mean() == pytest.approx(truth, rel=0.04)
        assert covered(table, name, truth) >= 0.88


def test_the_spread_of_a_switch_is_recovered():
    volumes = follow_up(200, switch=[2, 3], switch_sd=2, structures=10)
    effects = correct_for_scanners(volumes)["scanner_effects"]
    assert effects["switch_sd_pct"].mean() == pytest.approx(2, rel=0.08)


def test_corrected_volumes_stand_beside_the_untouched():
    volumes, steady = (follow_up(switch=[2, 3, 9], shift=x) for x in (3, 0))
    found, expected = (correct_for_scanners(x)["scanner_corrected"] for x in (volumes, steady))
    assert sorted(found["volume_mm3"]) == sorted(volumes["volume_mm3"])
    np.testing.assert_allclose(found["corrected_mm3"], expected["corrected_mm3"], rtol=1e-6)
    np.testing.assert_allclose(found["corrected_mm3"], expected["volume_mm3"], rtol=0.005)


@pytest.mark.parametrize(("switch", "new_error"), [([2, 3, 9], 2.5), ([2, 3, 9], 0.4)])
def test_harmonised_volumes_have_the_reference_scanners_level_and_error(switch, new_error):
    volumes = follow_up(60, switch=switch, new_error=new_error, structures=20)
    found = correct_for_scanners(volumes)["scanner_corrected"]
    old = where(found, scanner="old")
    np.testing.assert_allclose(old["harmonised_mm3"], old["volume_mm3"])
    again = found.merge(volumes).assign(volume_mm3=lambda x: x["harmonised_mm3"])
    new = where(correct_for_scanners(again)["scanner_effects"], scanner="new")
    assert new["shift_pct"].abs().max() < 0.2
    assert new["error_sd_pct"].mean() == pytest.approx(1, abs=0.2)


def test_each_scanner_has_the_error_of_its_runs():
    volumes = follow_up(8, (0, 0.1), visit_sd=3, runs=2, switch=1, new_error=2)
    logs = 100 * np.log(volumes["volume_mm3"])
    variances = logs.groupby([volumes[x] for x in ("scanner", "participant_id")]).var()
    found = correct_for_scanners(volumes)["scanner_effects"].set_index("scanner")["run_sd_pct"]
    assert found.to_dict() == pytest.approx((variances.groupby("scanner").mean() ** 0.5).to_dict())


def test_any_two_visits_in_no_order_are_the_stated_interval_apart():
    volumes = study(visits=3).replace({"ses-1": "Prisma", "ses-2": "Achieva", "ses-3": "Signa"})
    tables = quick(volumes.assign(scanner=volumes["session_id"]), days_between=14).tables
    assert set(tables["reliability"][["days_min", "days_max"]].stack()) == {14}


@pytest.mark.parametrize("jitter_days", [0, 10, 90])
def test_no_rate_where_everyone_switched_between_two_visits(jitter_days):
    volumes = follow_up(months=(0, 12), jitter_days=jitter_days, switch=1)
    row, tables = one(rates_of_change(volumes)["slopes"], n=40), correct_for_scanners(volumes)
    assert np.isnan(row[RATE])
    assert row["reason"] == "scanner_confounded_with_time"
    sd = np.std(100 * np.diff(np.log(volumes["volume_mm3"]))[::2], ddof=1)
    n = next(n for n in range(2, 999) if stats.t.ppf(0.975, n - 1) * sd / n**0.5 <= 0.5)
    assert row["n_bridge"] == n
    assert tables["scanner_effects"]["shift_pct"].isna().all()
    assert "scanner_corrected" not in tables


def test_rescans_on_the_old_scanner_settle_nothing():
    volumes = follow_up(months=(0, 0.2, 12), jitter_days=0, switch=2)
    assert rates_of_change(volumes)["slopes"][RATE].isna().all()


def test_undated_visits_on_two_scanners_are_asked_about():
    volumes = follow_up(months=(0, 12), switch=1).drop(columns="days_from_baseline")
    assert correct_for_scanners(volumes)["scanner_effects"]["reason"][0] == "undated_switch"
    assert any("To compare the scanners" in note for note in quick(volumes).notes)


@pytest.mark.parametrize("group", ["AD", "volunteers"])
def test_bridging_scans_settle_it(group):
    pilot = follow_up(30, (0, 12), rate=0, switch=1, group="AD", structures=150)
    bridge = follow_up(12, (0, 0.1), 0, jitter_days=0, switch=1, group="b", structures=150, seed=1)
    slopes = rates_of_change(pd.concat([pilot, bridge.assign(group=group)]))["slopes"]
    assert 0.9 < covered(where(slopes, group="AD"), RATE, 0) < 0.99


def test_each_sites_upgrade_takes_a_degree_of_freedom():
    volumes = follow_up(switch=[2, 3, 9])
    volumes["scanner"] += (volumes["participant_id"].factorize()[0] % 4).astype(str)
    assert rates_of_change(volumes)["slopes"]["residual_df"][0] == 40 * (5 - 2) - 4


def test_a_site_of_one_group_has_no_shift():
    volumes = pd.concat([follow_up(group="AD"), follow_up(30, switch=0, group="control", seed=1)])
    row = one(correct_for_scanners(volumes)["scanner_effects"], scanner="new")
    assert np.isnan(row["shift_pct"])
    assert "scanner_confounded_with_group" in row["reason"]
    assert rates_of_change(volumes)["slopes"][RATE].notna().all()


def test_travelling_heads():
    volumes = follow_up(8, range(5), 0, 0, switch=3).drop(columns="days_from_baseline")
    tables = correct_for_scanners(volumes, AnalysisOptions(days_between=1))
    own = where(volumes, participant_id="sub-3")
    by_scanner, cvs = own.groupby("scanner")["volume_mm3"], tables["person_cvs"]
    for scanner, variation, values in (
        ("old", "within", by_scanner.get_group("old")),
        ("all", "between", by_scanner.mean()),
        ("all", "all", own["volume_mm3"]),
    ):
        row = one(cvs, participant_id="sub-3", scanner=scanner, variation=variation)
        assert row["cv_pct"] == pytest.approx(100 * stats.variation(values, ddof=1))
    means = np.log(volumes["volume_mm3"]).groupby(volumes["scanner"]).mean()
    shift = one(tables["scanner_effects"], scanner="new")["shift_pct"]
    assert shift == pytest.approx(100 * (means["new"] - means["old"]))
