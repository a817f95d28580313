"""Answers in true change, and the method that they recommend."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.power import TTestIndPower

from bids_scanrescan.stats import Trial, plan_trial
from bids_scanrescan.study.errors import UserError
from tests.stats.studies import (
    HIPPOCAMPI,
    one,
    oracle_analysis,
    quick,
    sensitivity_table,
    study,
    where,
)

LEFT = {"hemisphere": "L"}


def test_detectable_change_and_people_allow_for_the_share_and_its_uncertainty():
    volumes = study(30, days=[0, 7])
    plain, sure, unsure = (
        quick(volumes, sensitivity=table).tables
        for table in (None, sensitivity_table({"a": 50}, 0.01), sensitivity_table({"a": 50}, 25, 3))
    )
    seen, true, wide = (one(x["summary"], **LEFT) for x in (plain, sure, unsure))
    assert np.isnan(seen["sdc_true_pct"])
    for end in ("", "_low", "_high"):
        assert true[f"sdc_true_pct{end}"] == pytest.approx(2 * seen[f"sdc_pct{end}"], rel=1e-4)
    assert wide["sdc_true_pct_high"] > seen["sdc_pct"] / 0.25
    sized = one(sure["trial_scenarios"], true_change_sd_pct=2, **LEFT)
    sd = np.sqrt(0.5**2 * 2**2 + 2 * seen["wcv_pct"] ** 2)
    assert sized["n_per_arm"] == np.ceil(
        TTestIndPower().solve_power(0.5 / sd, alpha=0.05, power=0.8)
    )
    plan = plan_trial(sure, Trial(change_pct=1, true_change_sd_pct=2), "hippocampus", "L").table
    assert plan["n_per_arm"][0] == sized["n_per_arm"]


def test_a_share_from_one_person_gives_no_interval_and_no_better_method():
    shares = sensitivity_table({"a": 10, "b": 100}, np.nan, 1)
    tables = quick(study(30, noise={"a": 1, "b": 1}, days=[0, 7]), sensitivity=shares).tables
    found = one(tables["summary"], method="a", **LEFT)
    assert found["sdc_true_pct"] == pytest.approx(10 * found["sdc_pct"])
    assert np.isnan([found["sdc_true_pct_low"], found["sdc_true_pct_high"]]).all()
    assert one(tables["verdicts"])["better"] == "n/a"


@pytest.mark.parametrize(
    ("noise", "shares", "recommended", "ground"),
    [
        ((1, 3), {}, "a", "most_repeatable"),
        ((1, 3), {"a": 90}, "a", "most_repeatable"),
        ((1, 3), {"a": 90, "b": 100}, "a", "less_error"),
        ((1, 3), {"a": 10, "b": 100}, "b", "less_error"),
        ((1, 3), {"a": -2, "b": 100}, "b", "less_error"),
        ((0.6, 1), {"a": 64, "b": 99}, "b", "finds_more"),
        ((1, 1.25), {"a": 99, "b": 97}, "a", "no_clear_difference"),
    ],
)
def test_the_recommendation(noise, shares, recommended, ground):
    volumes = study(30, noise=dict(zip("ab", noise, strict=True)), days=[0, 7])
    found = one(quick(volumes, sensitivity=sensitivity_table(shares)).tables["recommendations"])
    assert (found["recommended"], found["ground"]) == (recommended, ground)


@pytest.mark.parametrize("days", [[0, 7], [0, 400]])
def test_a_method_that_cannot_tell_people_apart_wins_nothing(days):
    volumes = study(20, runs=2, noise={"a": 1, "b": 1}, days=days, change=-2)
    constant = volumes["method"] == "b"
    volumes.loc[constant, "volume_mm3"] = np.random.default_rng(0).normal(4000, 8, constant.sum())
    tables = quick(volumes).tables
    verdict = one(tables["verdicts"])
    assert (verdict["more_repeatable"], verdict["ratio_low"] > 1) == ("n/a", True)
    assert "cannot_tell_people_apart" in verdict["reason"]
    plan = plan_trial(tables, Trial(change_pct=1, true_change_sd_pct=1), "hippocampus")
    for table in (plan.table, tables["trial_scenarios"], tables.get("trial_size", plan.table)):
        assert set(table.dropna(subset="n_per_arm")["method"]) == {"a"}


def test_a_follow_up_prefers_the_method_that_needs_the_smallest_trial():
    design = {"days": [0, 365, 730], "change_sd": 0.3}
    repeatable = study(40, 3, noise={"a": 0.7}, change=-1, **design)
    sensitive = study(40, 3, noise={"b": 1}, change=-4, **design)
    found = one(quick(pd.concat([repeatable, sensitive])).tables["recommendations"])
    assert (found["recommended"], found["ground"]) == ("b", "smallest_trial")


def test_a_lead_that_needs_failed_scans_removed_is_marked():
    found = one(oracle_analysis("mulder").tables["verdicts"], method_a="freesurfer")
    assert found["more_repeatable"] == "freesurfer" != found["more_repeatable_with_failures"]


def test_a_lead_that_survives_failures_is_not_qualified():
    volumes = study(30, noise={"a": 1, "b": 3}, days=[0, 7])
    volumes.loc[where(volumes, method="a", participant_id="sub-01").index, "qc"] = "fail"
    found = one(quick(volumes).tables["verdicts"])
    assert found["more_repeatable"] == found["more_repeatable_with_failures"] == "a"


@pytest.mark.parametrize("head", ["etiv", "ICV", "Intra-Cranial", "sbtiv"])
def test_head_size_is_never_an_outcome(head):
    measures = [(head, "n/a"), ("5th_ventricle", "n/a"), ("cortex", "n/a")]
    volumes = study(8, runs=2, noise={"a": 1, "b": 2}, measures=measures, days=[0, 400], change=-3)
    volumes["volume_mm3"] *= volumes["structure"].map({head: 400, "cortex": 100}).fillna(0.01)
    tables = quick(volumes).tables
    assert one(tables["design"])["primary_structure"] == "cortex"
    for name in ("recommendations", "verdicts", "trial_size", "trial_scenarios"):
        assert head not in set(tables[name]["structure"]), name
    assert one(tables["verdicts"], structure="all")["pooled_over"] == "5th_ventricle; cortex"
    with pytest.raises(UserError, match="head size"):
        plan_trial(tables, Trial(slowing_pct=25), head)


def test_the_primary_structure_can_be_chosen():
    volumes = study(4, measures=[*HIPPOCAMPI, ("caudate", "L"), ("etiv", "n/a")])
    designs = pd.concat(
        quick(volumes, primary_structure=x).tables["design"] for x in (None, "Caud")
    )
    assert list(designs["primary_structure"]) == ["hippocampus", "caudate"]
    for name, message in (("putamen", "Choose from caudate, hippocampus"), ("eTIV", "head size")):
        with pytest.raises(UserError, match=message):
            quick(volumes, primary_structure=name)
