"""The change model in reduced designs, and the limits and trial sizes that go with it."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from statsmodels.stats.power import TTestIndPower

from bids_scanrescan.stats import fit_change_model
from bids_scanrescan.study.errors import UserError
from tests.stats.studies import one, oracle_analysis, quick, study, where

PRIMARY = {"outcome": "pct", "failed": "excluded"}
FOLLOWED = {"runs": 2, "days": [0, 365], "change": -4, "change_sd": 2, "day_sd": 1}


@pytest.mark.filterwarnings("ignore")
def test_the_solver_agrees_with_statsmodels():
    volumes = study(
        16, groups="pq", noise={"a": 1, "b": 1}, measures=[("brainstem", "n/a")], **FOLLOWED
    )
    rng = np.random.default_rng(0)
    for shared in (["session_id", "run"], ["session_id", "method"]):
        cell = volumes.groupby(["participant_id", *shared]).ngroup()
        volumes["volume_mm3"] += rng.normal(0, 60, cell.max() + 1)[cell]
    scores = quick(volumes).tables["change_scores"].sample(frac=0.9, random_state=0)
    terms = {"method": "0 + C(method)", "pair": "0 + C(pair)"}
    theirs = smf.mixedlm(
        "change_pct ~ group * method", scores, "1", terms, groups="participant_id"
    ).fit(reml=True, method="bfgs", gtol=1e-8)
    ours = fit_change_model(scores, "change_pct", "common").iloc[0]
    assert ours["reml_loglik"] == pytest.approx(theirs.llf, abs=1e-5)
    assert ours["sem"] ** 2 == pytest.approx(theirs.vcomp[1] + theirs.scale, rel=1e-3)
    assert ours["var_pm"] == pytest.approx(theirs.vcomp[0], rel=1e-3)


@pytest.mark.parametrize("runs", [2, 3])
def test_one_method_and_one_side_is_a_one_way_anova(runs):
    tables = quick(study(measures=[("brainstem", "n/a")], **FOLLOWED | {"runs": runs})).tables
    within = tables["change_scores"].groupby("participant_id")["change_pct"].var().mean()
    found = one(tables["change_agreement"], selected=True, **PRIMARY)
    assert found["sem"] ** 2 == pytest.approx(within, rel=1e-5)
    assert found["se_log_sem2"] == pytest.approx(np.sqrt(2 / (12 * (runs - 1))), rel=1e-4)
    assert one(tables["change_limits"], **PRIMARY)["loa"] == pytest.approx(found["loa"], rel=1e-5)
    assert one(tables["change_models"], selected=True, **PRIMARY)["n_cov_params"] == 2


def test_every_structure_is_fitted_and_richer_models_are_never_less_likely():
    models = oracle_analysis("morey").tables["change_models"]
    likelihood = models.pivot(
        index=["outcome", "failed", "structure"], columns="model", values="reml_loglik"
    )
    assert likelihood.shape == (36, 4)
    for poorer, richer in [
        ("common", "by_method"),
        ("independent", "by_method"),
        ("by_method", "unstructured"),
    ]:
        assert (likelihood[richer] > likelihood[poorer] - 1e-5).all()


def test_a_small_fit_finds_the_higher_of_two_maxima():
    """The dense likelihood, climbed by BFGS from 40 starts, peaks at -58.4342 and -58.1111."""
    changes = [
        [1.0, -1.4, -0.7, 6.6, 6.1, 5.4],
        [4.7, 5.4, 2.8, 2.5, 3.5, 0.6],
        [np.nan, 0.7, 0.1, 1.2, 0.9, -2.5],
        [3.9, 5.5, 7.1, 3.6, 2.0, 5.2],
        [1.6, 1.5, 1.3, 1.1, 0.0, 0.7],
        [2.0, 3.3, 1.3, 0.9, 1.0, 0.8],
    ]
    keys = pd.MultiIndex.from_product([range(6), ["A", "B"], ["a", "b", "c"]])
    scores = keys.to_frame(name=["participant_id", "pair", "method"])
    scores = scores.assign(
        hemisphere="n/a", group=scores["participant_id"] % 2, change_ul=np.ravel(changes)
    )
    assert fit_change_model(scores)["reml_loglik"][0] == pytest.approx(-58.1111, abs=1e-4)


def test_contrasts_come_from_by_method_when_common_wins():
    tables = quick(study(40, noise={"a": 1, "b": 1}, **FOLLOWED)).tables
    assert one(tables["change_models"], selected=True, **PRIMARY)["model"] == "common"
    assert one(tables["change_comparisons"], selected=True, **PRIMARY)["model"] == "by_method"


def test_a_method_without_error_stops_no_other_fit():
    volumes = study(noise={"a": 1, "b": 0}, **FOLLOWED)
    volumes.loc[volumes["run"] == "2", "volume_mm3"] *= 1.01  # or it would be a copy
    agreement = quick(volumes).tables["change_agreement"]
    a, b = (one(agreement, selected=True, method=name, **PRIMARY) for name in "ab")
    assert a["loa"] > 0
    assert np.isnan(b["loa"])
    assert b["reason"] == "no_error"


def test_a_fit_that_fails_says_so():
    volumes = study(noise={"a": 1, "b": 1}, **FOLLOWED)
    volumes.loc[volumes["method"] == "b", "volume_mm3"] = where(volumes, method="a")[
        "volume_mm3"
    ].to_numpy()
    tables = quick(volumes).tables
    found = one(tables["change_models"], model="common", **PRIMARY)
    assert np.isnan(found["aic"])
    assert found["reason"] == "no_maximum"
    assert tables["change_limits"]["loa"].notna().all()


def test_one_scan_a_visit_gives_no_model():
    tables = quick(study()).tables
    assert "change_agreement" not in tables
    assert "two runs" in one(tables["not_run"], analysis="Mulder's model of change")["needs"]
    with pytest.raises(UserError, match="two pairs"):
        fit_change_model(tables["change_scores"])


def test_change_is_between_the_visits_furthest_apart_unless_stated():
    volumes = study(visits=3, noise={"a": 0.0}, change=-2)
    for options, change in [({}, -4), ({"change_visits": (1, 2)}, -2)]:
        assert one(quick(volumes, **options).tables["change"], **PRIMARY)["mean"] == pytest.approx(
            change
        )


def test_classical_and_robust_limits():
    tables = oracle_analysis("mulder").tables
    points = where(tables["bland_altman"], method="first", qc="pass")
    left = where(points, hemisphere="L")
    found = one(tables["classical_limits"], method="first", hemisphere="L", **PRIMARY)
    d = left["difference_pct"]
    assert found["upper_limit"] == pytest.approx(d.mean() + 1.96 * d.std())
    assert found["bias_p"] == pytest.approx(stats.ttest_1samp(d, 0).pvalue)
    line = stats.linregress(left["mean_pct"], d.abs())
    assert (found["slope"], found["slope_p"]) == pytest.approx((line.slope, line.pvalue))
    found, d = one(tables["change_limits"], method="first", **PRIMARY), points["difference_pct"]
    assert found["robust_loa"] == pytest.approx(1.96 * 1.4826 * d.abs().median())
    assert found["lower_percentile"] == pytest.approx(d.quantile(0.025))
    assert found["outside_pct"] == pytest.approx(100 * (d.abs() > found["loa"]).mean())
    for name in ("loa", "robust_loa", "lower_percentile", "upper_percentile"):
        assert found[f"{name}_low"] < found[name] < found[f"{name}_high"]


def test_a_trial_of_two_visits_is_the_t_test_of_own_changes():
    volumes = study(60, groups=["AD", "CTR"], **FOLLOWED)
    volumes.loc[where(volumes, group="AD", session_id="ses-2").index, "volume_mm3"] *= 0.96
    logs = 100 * np.log(
        volumes.groupby(["group", "participant_id", "session_id", "run"])["volume_mm3"].sum()
    )
    means = logs.groupby(level=[0, 1, 2]).mean().unstack().diff(axis=1)["ses-2"]
    sizes = where(quick(volumes).tables["trial_size"], group="AD", sides=2, scans_per_visit=2)
    for target, effect in [
        ("change", means["AD"].mean()),
        ("excess", means["AD"].mean() - means["CTR"].mean()),
    ]:
        found = one(sizes, target=target)
        n = TTestIndPower().solve_power(abs(effect) / 4 / means["AD"].std(), alpha=0.05, power=0.8)
        assert found["n_per_arm_low"] < found["n_per_arm"] == np.ceil(n)


def test_enrolment_allows_for_failed_scans():
    volumes = study(40, measures=[("brainstem", "n/a")], days=[0, 365], change=-2, change_sd=2)
    volumes.loc[volumes["participant_id"] > "sub-36", "qc"] = "fail"
    found = one(quick(volumes).tables["trial_size"], scans_per_visit=1)
    assert found["failed_scans_pct"] == pytest.approx(10)
    assert found["n_enrol"] == pytest.approx(found["n_per_arm"] / 0.9**2, rel=0.02)


def test_visits_a_week_apart_give_no_trial_size():
    assert "trial_size" not in quick(study(days=[0, 7])).tables
