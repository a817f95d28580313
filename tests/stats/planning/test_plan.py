import io

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.power import TTestIndPower, TTestPower

from bids_scanrescan.cli.toolbox import main
from bids_scanrescan.io.tsv import write_table
from bids_scanrescan.stats import Trial, plan_reliability_study, plan_trial
from bids_scanrescan.study.errors import UserError
from tests.stats.studies import one, oracle_analysis, quick, sensitivity_table, study, where, wide


def per_arm(effect, sd, alpha=0.05, power=0.8):
    return np.ceil(TTestIndPower().solve_power(effect / sd, alpha=alpha, power=power))


@pytest.fixture(scope="module")
def rescans():
    return quick(study(30, runs=2, days=[0, 7], day_sd=1)).tables


def left(tables, scans=1, **trial):
    return one(plan_trial(tables, Trial(**trial), "hippocampus", "L").table, scans_per_visit=scans)


def test_rescans_and_a_stated_spread(rescans):
    day, run = (
        one(rescans["summary"], hemisphere="L", span=x)["wcv_pct"] for x in ("short", "same_visit")
    )
    for scans, variance in [(1, 4 + 2 * day**2), (2, 4 + 2 * day**2 - run**2)]:
        found = left(
            rescans, scans, change_pct=1, true_change_sd_pct=2, dropout=0.2, power=0.9, alpha=0.01
        )
        assert found["n_per_arm"] == per_arm(1, variance**0.5, 0.01, 0.9)
        assert found["n_per_arm_low"] < found["n_per_arm"] < found["n_per_arm_high"]
        assert found["n_enrol"] == per_arm(1, (variance / 0.8) ** 0.5, 0.01, 0.9)
    paired = left(rescans, change_pct=1, true_change_sd_pct=0, arms=1)["n_per_arm"]
    assert paired == np.ceil(TTestPower().solve_power(1 / day / 2**0.5, alpha=0.05, power=0.8))


def test_the_spread_of_true_change_is_asked_for(rescans):
    for tables in (rescans, oracle_analysis("morey").tables):
        with pytest.raises(UserError, match="Give --true-change-sd"):
            left(tables, change_pct=1)
    with pytest.raises(UserError, match="was followed for long enough"):
        left(rescans, slowing_pct=25)


def test_a_method_that_finds_half_the_change_needs_more_people(rescans):
    sd = left(rescans, change_pct=2, true_change_sd_pct=0)["sd_pct"]
    tables = rescans | {"sensitivity": sensitivity_table({"a": 50})}
    assert left(tables, change_pct=2, true_change_sd_pct=2)["n_per_arm"] == per_arm(
        1, np.hypot(1, sd)
    )
    seen, true = (left(x, people=50, true_change_sd_pct=0) for x in (rescans, tables))
    assert true["detectable_change_pct"] == pytest.approx(2 * seen["detectable_change_pct"])
    assert seen["detectable_change_pct"] == pytest.approx(
        sd * TTestIndPower().solve_power(nobs1=50, alpha=0.05, power=0.8), rel=1e-4
    )
    finds_none = rescans | {"sensitivity": sensitivity_table({"a": 0})}
    assert left(finds_none, change_pct=2, true_change_sd_pct=2)["n_per_arm"] is None


@pytest.mark.parametrize("asked", [{"change_pct": 2}, {"people": 50}])
def test_a_share_never_shrinks_a_trial(rescans, asked):
    tables = rescans | {"sensitivity": sensitivity_table({"a": 130})}
    seen, true = (left(x, true_change_sd_pct=1, **asked) for x in (rescans, tables))
    for name in ("n_enrol", "detectable_change_pct", "n_enrol_low", "detectable_change_pct_low"):
        assert true.get(name) == seen.get(name)


@pytest.mark.parametrize("ratio", [2, 3, 0.5])
def test_unequal_arms(rescans, ratio):
    found = left(rescans, change_pct=1, true_change_sd_pct=2, allocation=ratio)
    larger = max(ratio, 1 / ratio)
    size = TTestIndPower().solve_power(1 / found["sd_pct"], alpha=0.05, power=0.8, ratio=larger)
    assert found["n_enrol"] == np.ceil(size)
    assert found["n_enrol_larger_arm"] == larger * found["n_enrol"]
    back = left(rescans, people=found["n_enrol"], true_change_sd_pct=2, allocation=ratio)
    assert 0.98 < back["detectable_change_pct"] <= 1


def test_a_plan_without_a_pilot(capsys):
    words = [
        "plan",
        "--rate",
        "-3",
        "--true-change-sd",
        "1.5",
        "--error-sd",
        "1",
        "--months",
        "0",
        "12",
        "24",
    ]
    expected = per_arm(0.75, (1.5**2 + 1 / 2) ** 0.5)
    assert main([*words, "--tsv"]) == 0
    row = one(pd.read_csv(io.StringIO(capsys.readouterr().out), sep="\t"), scans_per_visit=1)
    assert row["n_enrol"] == expected
    assert np.isnan(row["n_enrol_low"])
    assert main(words) == 0
    text = " ".join(capsys.readouterr().out.split())
    assert f"Enrolling {expected:.0f} people in each arm then" in text
    assert "Pilot" not in text
    for lacking, message in ((words[:5] + words[7:], "give --error-sd"), (words[:7], "--months")):
        assert main(lacking) == 2
        assert message in capsys.readouterr().err


def test_a_papers_rate_with_a_pilots_error(rescans):
    error = one(rescans["summary"], hemisphere="L", span="short")["wcv_pct"]
    asked = {"rate_pct_per_year": -4, "true_change_sd_pct": 2, "months": (0, 24)}
    assert left(rescans, slowing_pct=25, **asked)["n_enrol"] == per_arm(
        1, (4 + error**2 / 2) ** 0.5
    )


def test_slowing_of_the_measured_change():
    tables = oracle_analysis("mulder").tables
    scores = where(tables["change_scores"], method="manual", hemisphere="L")
    means = scores.groupby(["group", "participant_id"])["change_pct"].mean()
    for control, normal in [(None, 0), ("CTR", means["CTR"].mean())]:
        trial = Trial(slowing_pct=30, group="AD", excess_over=control)
        plan = plan_trial(tables, trial, "hippocampus", "L", "manual").table
        expected = per_arm(0.3 * abs(means["AD"].mean() - normal), means["AD"].std())
        assert plan["n_per_arm"][0] > plan["n_per_arm"][1] == expected


def test_a_follow_up_with_one_scan_a_visit():
    volumes = study(30, days=[0, 500], change=-3, change_sd=2)
    tables = quick(volumes).tables
    sd = np.std(100 * np.diff(np.log(wide(volumes, hemisphere="L"))), ddof=1)
    assert left(tables, change_pct=1)["n_per_arm"] == per_arm(1, sd)
    assert left(tables, 2, change_pct=1)["n_per_arm"] is None


def test_people_for_the_width_of_an_icc_interval(rescans):
    plan = plan_reliability_study(rescans, 0.1, "hippocampus", "L", expected_icc=0.7).table
    for k, n in zip(plan["scans_each"], plan["n"], strict=True):
        # From the large-sample variance of an ICC.
        variance = 2 * 0.3**2 * (1 + (k - 1) * 0.7) ** 2 / (k * (k - 1))
        assert n == pytest.approx(variance * (2 * 1.96 / 0.1) ** 2 + 1, rel=0.02)


@pytest.fixture(scope="module")
def results(rescans, tmp_path_factory):
    root = tmp_path_factory.mktemp("results")
    for name, table in rescans.items():
        write_table(table, root / "group" / f"{name}.tsv")
    return root


def test_the_command(results, rescans, capsys):
    words = ["plan", str(results), "--change", "1", "--true-change-sd", "2", "--method", "a"]
    expected = left(rescans, change_pct=1, true_change_sd_pct=2)
    assert main([*words, "--icc-width", "0.05"]) == 0
    text = capsys.readouterr().out
    assert "{n_per_arm} ({n_per_arm_low} to {n_per_arm_high})".format(**expected) in text
    assert "no wider than 0.05" in text
    assert main([*words, "--tsv"]) == 0
    table = pd.read_csv(io.StringIO(capsys.readouterr().out), sep="\t")
    assert one(table, hemisphere="L", scans_per_visit=1)["n_per_arm"] == expected["n_per_arm"]
    assert set(table["hemisphere"]) == {"L", "R", "both"}


def test_without_a_question_it_answers_what_the_results_can(results, rescans, capsys):
    assert main(["plan", str(results)]) == 0
    text = " ".join(capsys.readouterr().out.split())
    assert "no wider than 0.1" in text
    assert "Give --true-change-sd" in text
    assert "enrol per arm" not in text
    assert main(["plan", str(results), "--true-change-sd", "2"]) == 0
    expected = left(rescans, change_pct=1, true_change_sd_pct=2)
    assert "{n_per_arm} ({n_per_arm_low} to".format(**expected) in capsys.readouterr().out


@pytest.mark.parametrize("chosen", [("Left-Hippocampus",), ("Hippocampus", "left", "A")])
def test_names_as_people_type_them(rescans, chosen):
    tables = {"summary": rescans["summary"].replace({"method": {"a": "a-cross"}})}
    table = plan_reliability_study(tables, 0.1, *chosen).table
    assert set(table["method"] + " " + table["hemisphere"]) == {"a-cross L"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--tsv --change 1 --icc-width 0.1", "one question"),
        ("--method z", "no method z"),
        ("--change 1", "Give --true-change-sd"),
        ("--change 1 --structure cortex", "Choose from hippocampus"),
        ("--change 1 --group z", "no group z"),
        ("--change nan", "--change"),
        ("--change 1 --power 80", "--power"),
        ("--slowing 0.25", "25 for 25%"),
        ("--change 1 --allocation 0", "--allocation"),
        ("--change 1 --allocation 2 --arms 1", "one arm"),
        ("--icc-width 0", "--icc-width"),
    ],
)
def test_mistakes(results, capsys, words, message):
    assert main(["plan", str(results), *words.split()]) == 2
    assert message in capsys.readouterr().err


def test_a_folder_without_sound_results(tmp_path, capsys):
    words = ["plan", str(tmp_path), "--icc-width", "0.1"]
    assert main(words) == 2
    assert "no group/summary.tsv" in capsys.readouterr().err
    (tmp_path / "summary.tsv").write_text("something\telse\n")
    assert main(words) == 2
    assert "not as scanrescan wrote it" in capsys.readouterr().err


@pytest.mark.parametrize(
    "words", ["--icc 0.8", "--shift-within 2", "--rate -3", "--group AD", "--scanner a"]
)
def test_an_option_that_the_plan_would_not_use_is_refused(words, capsys):
    stated = "plan --change 1 --true-change-sd 1 --error-sd 1 --months 0 12"
    assert main(f"{stated} {words}".split()) == 2
    assert f"{words.split()[0]}: " in capsys.readouterr().err
