"""Methods against each other: verdicts, agreement, overlap, versions and who is missing."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.anova import AnovaRM
from statsmodels.stats.inter_rater import cohens_kappa

from bids_scanrescan.io.columns import USERS_COLUMN, describe
from bids_scanrescan.stats import morey_tests
from bids_scanrescan.study.structures import STRUCTURES
from tests.stats.studies import one, oracle_analysis, quick, sensitivity_table, study, where, wide

UNEQUAL = {"a": 1.0, "b": 3.0}
LEFT = {"failed": "excluded", "structure": "hippocampus", "hemisphere": "L"}
SEVENTEEN = [(each.name, each.hemisphere) for each in STRUCTURES]


def verdict(volumes, **options):
    return one(quick(volumes, **options).tables["verdicts"], structure="hippocampus")


def test_two_scans_are_judged_by_the_cv_on_the_scans_that_both_methods_have():
    volumes = study(30, noise=UNEQUAL, days=[0, 7])
    common = volumes[volumes["participant_id"] != "sub-01"]
    found = verdict(pd.concat([common, where(volumes, participant_id="sub-01", method="a")]))
    by_side = common.groupby(["method", "participant_id", "hemisphere"])["volume_mm3"]
    cv = np.sqrt((by_side.var() / by_side.mean() ** 2).groupby("method").mean())
    assert (found["basis"], found["n"]) == ("wcv", 29)
    assert found["ratio"] == pytest.approx(cv["a"] / cv["b"])
    assert found["ratio_low"] < 1 / 3 < found["ratio_high"] < 1
    assert found["verdict"] == "more_repeatable"


def test_the_verdict_rests_on_the_error_of_the_headline():
    """Method a repeats better within a visit, but worse from one day to the next."""
    steady = study(30, runs=2, noise={"b": 0.6}, days=[0, 7])
    moody = study(30, runs=2, noise={"a": 0.3}, days=[0, 7], day_sd=1.3)
    found = verdict(pd.concat([steady, moody]))
    assert (found["span"], found["more_repeatable"]) == ("short", "b")


def test_extra_variance_between_people_does_not_decide_the_verdict():
    volumes = study(80, runs=2, noise={"a": 1.0, "b": 1.0}, days=[0, 365])
    later = where(volumes, method="b", session_id="ses-2")
    cell = later.groupby(["participant_id", "hemisphere"]).ngroup()
    volumes.loc[later.index, "volume_mm3"] *= np.random.default_rng(0).normal(1, 0.05, 160)[cell]
    found = verdict(volumes)
    assert (found["span"], found["more_repeatable"]) == ("same_visit", "n/a")


@pytest.mark.parametrize(
    ("volumes", "expected", "reason"),
    [
        (study(3, noise=UNEQUAL, days=[0, 7]), "no_verdict", "too_few_people"),
        (study(noise=UNEQUAL, days=[0, 900]), "no_verdict", "true_change_counts"),
        (study(noise={"a": 0.0, "b": 1.0}), "no_verdict", "identical_values"),
        (study(30, noise=UNEQUAL), "more_repeatable", "undated_visits"),
    ],
)
def test_qualified_verdicts(volumes, expected, reason):
    found = verdict(volumes)
    assert found["verdict"] == expected
    assert reason in found["reason"]
    assert (found["more_repeatable"] == "n/a") == (expected == "no_verdict")


@pytest.mark.parametrize(
    ("shares", "better"),
    [
        ({"a": 95, "b": 100}, "a"),
        ({"a": 10, "b": 100}, "b"),
        ({"a": 33, "b": 100}, "n/a"),
        ({"a": 95}, "n/a"),
        ({"a": -1, "b": 100}, "n/a"),
    ],
)
def test_better_needs_sensitivity_of_both(shares, better):
    volumes = study(30, noise=UNEQUAL, days=[0, 7])
    found = verdict(volumes, sensitivity=sensitivity_table(shares, half_width=1))
    assert (found["more_repeatable"], found["better"]) == ("a", better)
    assert (found["verdict"] == "better") == (better != "n/a")
    if better != "n/a":
        assert found["corrected_ratio"] == pytest.approx(found["ratio"] * 100 / shares["a"])


def test_pair_results_replace_long_ones_in_the_model():
    noise = {"x-long": 1.0, "x-pair": 1.0, "y-long": 1.0}
    agreement = quick(study(runs=2, noise=noise)).tables["change_agreement"]
    shared = dict(zip(agreement["method"], agreement["shared_template"], strict=True))
    assert shared == {"x-pair": False, "y-long": True}


def test_versions_under_one_id_are_kept_apart():
    old = study(measures=SEVENTEEN[:6], noise={"fs-cross": 2.0}).assign(tool_version="6.0")
    new = study(measures=SEVENTEEN[:6], noise={"fs-cross": 1.0}).assign(tool_version="7.4")
    result = quick(pd.concat([old, new]))
    assert set(result.tables["summary"]["method"]) == {"fs-cross@6.0", "fs-cross@7.4"}
    assert any("6.0, 7.4" in note for note in result.notes)
    iccs = where(result.tables["reliability"], failed="excluded", comparison="all")
    z = np.arctanh(iccs.pivot(index=["structure", "hemisphere"], columns="method", values="icc_a1"))
    test = one(result.tables["reliability_tests"], failed="excluded", analysis="version")
    assert test["p"] == pytest.approx(stats.ttest_rel(*z.to_numpy().T).pvalue)


def test_who_is_missing_from_which_method():
    volumes = study(4, noise=UNEQUAL)
    gone = where(volumes, participant_id="sub-01", method="b").index
    gone = gone.append(
        where(volumes, participant_id="sub-02", method="a", session_id="ses-2").index
    )
    volumes.loc[where(volumes, participant_id="sub-03").index[0], "qc"] = "invalid"
    missing = quick(volumes.drop(gone)).tables["missing"]
    assert missing[["participant_id", "scan", "method", "n_missing", "reason"]].values.tolist() == [
        ["sub-01", "1A", "b", 2, "person absent"],
        ["sub-01", "2A", "b", 2, "person absent"],
        ["sub-02", "2A", "a", 2, "scan absent"],
        ["sub-03", "1A", "a", 1, "invalid"],
    ]


def test_agreement_between_methods_on_one_scan_each():
    volumes = study(visits=1, noise=UNEQUAL)
    a, b = (wide(volumes, method=name, hemisphere="L").iloc[:, 0] for name in "ab")
    found = one(quick(volumes).tables["method_agreement"], **LEFT)
    assert found["upper_limit_mm3"] == pytest.approx((b - a).mean() + 1.96 * (b - a).std())
    assert found["bias_mm3_low"] == pytest.approx(stats.ttest_rel(b, a).confidence_interval().low)


def overlaps_of(volumes):
    ids = ["participant_id", "structure", "hemisphere"]
    own = volumes[[*ids, "method", "session_id", "run"]]
    pairs = own.merge(own, on=ids, suffixes=("_a", "_b"))
    rescan = (pairs["method_a"] == pairs["method_b"]) & (
        pairs["session_id_a"] > pairs["session_id_b"]
    )
    rival = (pairs["method_a"] < pairs["method_b"]) & (
        pairs["session_id_a"] == pairs["session_id_b"]
    )
    pairs = pairs[rescan | rival]
    return pairs.assign(dice_pct=np.random.default_rng(0).uniform(70, 95, len(pairs)))


def test_dice_and_surface():
    volumes = study(6, noise=UNEQUAL, measures=SEVENTEEN)
    thickness = volumes.groupby(["structure", "hemisphere"]).ngroup() + 1
    volumes["surface_mm2"] = volumes["volume_mm3"] / thickness
    volumes.loc[
        where(volumes, participant_id="sub-01", method="a", session_id="ses-1").index, "qc"
    ] = "fail"
    overlaps = overlaps_of(volumes)
    tables = quick(volumes, overlaps).tables
    assert not [(t, c) for t in tables for c in tables[t] if describe(t, c) == USERS_COLUMN]
    own = where(overlaps, structure="hippocampus", hemisphere="L", method_a="a")
    rescans = where(own, method_b="a")["dice_pct"]
    found = where(tables["overlap"], method="a", structure="hippocampus", hemisphere="L")
    assert list(found["dice_pct"]) == pytest.approx([rescans[1:].mean(), rescans.mean()])
    assert (list(found["n"]), set(found["comparison"])) == ([5, 6], {"1A-2A"})
    between = one(tables["method_agreement"], **LEFT | {"failed": "included"})
    assert between["dice_pct"] == pytest.approx(where(own, method_b="b")["dice_pct"].mean())
    shapes = where(tables["volume_surface"], failed="included", method="a")
    assert list(shapes["volume_over_surface_mm"]) == pytest.approx(range(1, 18))
    assert list(shapes["quartile"].dropna()) == [n // 4 + 1 for n in range(16)]
    tests = where(tables["reliability_tests"], failed="included")
    assert one(tests, analysis="volume_surface", method_a="a")["df2"] == 12
    dice = where(tables["overlap"], failed="included").groupby("method")["dice_pct"].agg(list)
    assert one(tests, analysis="dice_by_method")["p"] == pytest.approx(
        stats.ttest_rel(*dice).pvalue
    )


def test_three_methods_use_hotellings_test():
    z = np.random.default_rng(0).normal(1.5, 0.3, (9, 3, 2))
    index = pd.MultiIndex.from_product([list("abcdefghi"), list("xyz"), list("LR")])
    iccs = index.to_frame(index=False, name=["structure", "method", "hemisphere"])
    iccs = iccs.assign(comparison="1A-2A", icc_a1=np.tanh(z.ravel()), z=z.ravel())
    tests = morey_tests(iccs)
    differences = np.diff(z.mean(axis=2), axis=1)
    centre = differences.mean(axis=0)
    t2 = 9 * centre @ np.linalg.inv(np.cov(differences.T)) @ centre
    assert one(tests, term="method")["F"] == pytest.approx(t2 * 7 / (2 * 8))
    anova = AnovaRM(iccs, "z", "structure", ["method", "hemisphere"]).fit().anova_table
    assert one(tests, term="hemisphere")["F"] == pytest.approx(anova.loc["hemisphere", "F Value"])


def test_two_identical_methods_among_three_leave_the_other_tests():
    volumes = study(noise=UNEQUAL, measures=SEVENTEEN[:12])
    tests = quick(pd.concat([volumes, where(volumes, method="a").assign(method="c")])).tables
    assert set(where(tests["reliability_tests"], analysis="rm_anova")["term"]) == {"hemisphere"}


def test_shared_failures():
    found = one(
        oracle_analysis("mulder").tables["failure_overlap"], method_b="freesurfer", structure="all"
    )
    assert (found["both"] + found["only_a"], found["both"] + found["only_b"]) == (8, 12)
    neither = 80 - found["both"] - found["only_a"] - found["only_b"]
    counts = [[found["both"], found["only_a"]], [found["only_b"], neither]]
    assert found["kappa"] == pytest.approx(cohens_kappa(np.array(counts)).kappa)
