import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.formula.api import mixedlm

from bids_scanrescan.stats import AnalysisOptions, rates_of_change
from bids_scanrescan.study.errors import UserError
from tests.stats.rates.trials import follow_up
from tests.stats.studies import one, oracle, where

RATE = "rate_pct_per_year"
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def rates(*studies, **options):
    return rates_of_change(pd.concat(studies), AnalysisOptions(resamples=200, **options))


def modelled(volumes):
    years = volumes["days_from_baseline"] / 365.25
    return volumes.assign(y=100 * np.log(volumes["volume_mm3"]), t=years)


def test_the_fits_are_lme4s():
    expected = oracle("trial_expected_slopes").set_index(["structure", "hemisphere", "group"])
    found = rates(oracle("trial_volumes"))["slopes"].set_index(expected.index.names)
    assert len(found) == len(expected)
    found = found.loc[expected.index, expected.columns].astype(float)
    np.testing.assert_allclose(found, expected, rtol=1e-4)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("scanners", [2, 14])
def test_the_fits_are_statsmodels(scanners):
    volumes = modelled(follow_up(60, dropout=0.3, switch=[2, 3, 9]))
    site = volumes["participant_id"].factorize()[0] % (scanners // 2)
    volumes["scanner"] += site.astype(str)
    theirs = mixedlm("y ~ t + scanner", volumes, groups="participant_id", re_formula="~t")
    theirs, tables = theirs.fit(gtol=1e-8), rates(volumes)
    found, people = one(tables["slopes"], group="n/a"), theirs.cov_re.to_numpy()
    assert found["n"] == 60 > found["n_followed"]
    assert found[RATE] == pytest.approx(theirs.params["t"], rel=1e-5)
    assert found["residual_sd_pct"] ** 2 == pytest.approx(theirs.scale, rel=1e-4)
    assert found["slope_sd_pct"] ** 2 == pytest.approx(people[1, 1], rel=1e-4)
    assert found["intercept_slope_cov"] == pytest.approx(people[0, 1], abs=1e-3)
    own = tables["person_slopes"]
    predicted = [theirs.random_effects[who]["t"] for who in own["participant_id"]]
    np.testing.assert_allclose(own["predicted_pct_per_year"] - found[RATE], predicted, atol=1e-3)


@pytest.mark.filterwarnings("ignore")
def test_runs_of_one_visit_share_an_effect():
    volumes = follow_up(20, (0, 12, 24), visit_sd=0.8, runs=2).sample(frac=0.85, random_state=0)
    visit = {"visit": "0 + C(session_id)"}
    volumes = modelled(volumes.sort_index())
    volumes["t"] -= volumes.groupby("participant_id")["t"].transform("min")
    theirs = mixedlm("y ~ t", volumes, groups="participant_id", re_formula="~t", vc_formula=visit)
    theirs, found = theirs.fit(gtol=1e-7), one(rates(volumes)["slopes"], n=20)
    assert found[RATE] == pytest.approx(theirs.params["t"], rel=1e-4)
    assert found["visit_sd_pct"] ** 2 == pytest.approx(theirs.vcomp[0], rel=2e-3)
    assert found["residual_sd_pct"] ** 2 == pytest.approx(theirs.scale, rel=2e-3)


@pytest.mark.parametrize("months", [(0, 12), (0, 6, 12, 24)])
def test_a_balanced_study_gives_t_tests_of_own_slopes(months):
    studies = [
        follow_up(15, months, rate, jitter_days=0, group=group, seed=seed)
        for seed, (group, rate) in enumerate([("AD", -3), ("control", -1)])
    ]
    tables = rates(*studies)
    own = [
        modelled(x).groupby("participant_id").apply(lambda y: np.polyfit(y["t"], y["y"], 1)[0])
        for x in studies
    ]
    found = where(tables["person_slopes"], group="AD")
    np.testing.assert_allclose(found[RATE], own[0][found["participant_id"]])
    row, test = one(tables["slopes"], group="AD"), stats.ttest_1samp(own[0], 0)
    assert (row[f"{RATE}_low"], row[f"{RATE}_high"]) == pytest.approx(test.confidence_interval())
    assert np.isnan(row["slope_sd_pct"]) == (len(months) == 2) == ("two_visits" in row["reason"])
    row = one(tables["slope_differences"], group_a="AD", group_b="control")
    assert row["p"] == pytest.approx(stats.ttest_ind(*own).pvalue, rel=1e-4)


@pytest.mark.parametrize("runs", [1, 2])
def test_two_visits_leave_a_flat_ridge_on_which_every_fit_stays(runs):
    volumes = follow_up(300, (0, 12), runs=runs, visit_sd=1, jitter_days=0, structures=30)
    tables = rates(volumes)
    own = tables["person_slopes"].groupby("structure")[RATE].sem()
    np.testing.assert_allclose(tables["slopes"].set_index("structure")["rate_se"], own, rtol=1e-3)


def test_a_phantom_has_its_least_squares_drift():
    volumes = modelled(follow_up(1, np.arange(30) / 4, jitter_days=0))
    row, line = one(rates(volumes)["slopes"], n=1), stats.linregress(volumes["t"], volumes["y"])
    assert (row[RATE], row["rate_se"], row["p"]) == pytest.approx(
        (line.slope, line.stderr, line.pvalue)
    )
    assert "few_followed" in row["reason"]


def test_a_singular_or_failed_fit_says_so():
    slopes = rates(follow_up(20, slope_sd=0, structures=12))["slopes"]
    assert 0 < slopes["singular"].sum() < 12
    assert slopes["reason"].str.contains("singular").equals(slopes["singular"])
    slopes = rates(follow_up(20, runs=2, structures=6))["slopes"]
    assert (slopes["visit_sd_pct"] < 1e-3).any()
    assert not slopes["singular"].any()  # runs that share no error leave the rates' spread known
    row = one(rates(follow_up(error=0))["slopes"], n=40)
    assert np.isnan(row[RATE])
    assert "no_scatter" in row["reason"]


def test_a_fit_ends_where_people_start_alike():
    volumes = follow_up(40, (0, 6), slope_sd=5, structures=80, start_sd=0)
    assert rates(volumes)["slopes"][RATE].notna().all()


def test_failures_are_left_out_and_undated_visits_are_named():
    volumes = follow_up().assign(qc="pass")
    spoilt = volumes.copy()
    spoilt.loc[3, ["qc", "volume_mm3"]] = "fail", 3000
    assert rates(spoilt)["slopes"][RATE][0] == pytest.approx(
        rates(volumes.drop(3))["slopes"][RATE][0]
    )
    volumes.loc[:9, "days_from_baseline"] = np.nan
    row = one(rates(volumes)["slopes"], n=40, n_followed=38)
    assert "undated_visits_left_out" in row["reason"]
    with pytest.raises(UserError, match="days_between"):
        rates(volumes.drop(columns="days_from_baseline"))


def test_intervals_cover():
    slopes = rates(follow_up(25, dropout=0.2, switch=[1, 3, 9], structures=300))["slopes"]
    for name, truth in ((RATE, -3), ("slope_sd_pct", 1.5)):
        assert (
            0.92
            < ((slopes[f"{name}_low"] < truth) & (truth < slopes[f"{name}_high"])).mean()
            < 0.98
        )
