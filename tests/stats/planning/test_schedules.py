import io

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.power import TTestIndPower, TTestPower

from bids_scanrescan.cli.toolbox import main
from bids_scanrescan.io.tsv import write_table
from bids_scanrescan.stats import Trial, assess, plan_trial
from bids_scanrescan.stats.planning.schedules import Person, Switch, rate_variance
from bids_scanrescan.study.errors import UserError
from tests.stats.rates.trials import follow_up
from tests.stats.studies import one, oracle, oracle_analysis, quick, study, where


def per_arm(effect, variance):
    return np.ceil(TTestIndPower().solve_power(effect / variance**0.5, alpha=0.05, power=0.8))


def planned(tables, scans=1, side="L", **trial):
    plan = plan_trial(tables, Trial(**trial), "hippocampus", side)
    return one(plan.table, scans_per_visit=scans)


@pytest.fixture(scope="module")
def trial():
    return oracle_analysis("trial").tables


def test_sizes_are_longpowers(trial):
    for row in oracle("trial_expected_sizes").to_dict("records"):
        found = planned(
            trial,
            side=row["hemisphere"],
            slowing_pct=25,
            group="AD",
            excess_over=row["excess_over"].replace("n/a", "") or None,
            months=tuple(map(float, row["months"].split())),
            dropout_per_year=row["dropout_per_year"],
        )
        # longpower's quantiles are normal; its size gives the variance, and that the t test's.
        variance = row["n_enrol"] / 2 / stats.norm.ppf([0.975, 0.8]).sum() ** 2
        assert found["n_enrol"] == per_arm(1, variance)
        assert found["n_enrol_low"] < found["n_enrol"] < found["n_enrol_high"]


def test_a_study_of_several_visits_is_planned_on_its_own_schedule(trial):
    for target, control in (("change", None), ("excess", "control")):
        found = planned(trial, side="both", slowing_pct=25, group="AD", excess_over=control)
        keys = {"failed": "excluded", "group": "AD", "sides": 2, "scans_per_visit": 1}
        reported = one(trial["trial_size"], target=target, **keys)
        assert found["months"] == reported["months"] == "0 6 12 18 24"
        for name in ("n_enrol", "n_enrol_low", "n_enrol_high"):
            assert found[name] == reported[name]
    stated = quick(follow_up(), change_visits=(1, 3)).tables
    assert planned(stated, slowing_pct=25)["months"] == "n/a"


@pytest.mark.parametrize("asked", [{"change_pct": 1}, {"slowing_pct": 25, "true_change_sd_pct": 1}])
def test_a_change_that_could_be_yearly_or_total_is_asked_about(trial, asked):
    with pytest.raises(UserError, match="--months 0 6 12 18 24"):
        planned(trial, group="AD", **asked)


def paragraph(volumes, **asked):
    plan = plan_trial(quick(volumes).tables, Trial(slowing_pct=25, **asked))
    return plan.table.iloc[0], plan.paragraphs[0]


def test_a_curved_pilot_is_used_only_as_far_as_the_trial_goes():
    volumes = follow_up(100, range(0, 73, 12), rate=-2, slope_sd=1)
    volumes["volume_mm3"] *= np.exp(-0.003 * (volumes["days_from_baseline"] / 365.25) ** 2)
    row, text = paragraph(volumes, months=(0, 12, 24))
    early, _ = paragraph(volumes[volumes["days_from_baseline"] < 800], months=(0, 12, 24))
    assert row["rate_pct_per_year"] == pytest.approx(-2.6, abs=0.3)
    assert row["n_enrol"] == early["n_enrol"]
    assert "first 24 months" in text
    assert "steady" not in text


def test_the_paragraph_says_which_assumptions_failed():
    volumes = follow_up(12, (0, 6, 12), slope_sd=0, jitter_days=0)
    # Every third visit repeats the first one's error, so that people's rates do not differ at all.
    volumes.loc[2::3, "volume_mm3"] = volumes["volume_mm3"][::3].to_numpy() * 0.97
    row, text = paragraph(volumes)
    assert "singular_fit" in row["caveats"]
    assert "could not estimate the SD" in text
    assert "true rates and" not in text
    assert "heavy dropout" in paragraph(follow_up(80, dropout=0.4))[1]
    volumes = follow_up(80)
    assert "discordant" not in paragraph(volumes)[1]
    volumes.loc[2, "volume_mm3"] *= 1.15
    assert "discordant" in paragraph(volumes)[1]


@pytest.mark.parametrize("months", [(0, 12), (0, 12, 24)])
def test_the_interval_holds_the_true_size(months):
    table = quick(follow_up(30, months, structures=200, jitter_days=0)).tables["trial_size"]
    table = where(table, scans_per_visit=1)
    truth = per_arm(0.75, 1.5**2 + 1 / np.var(np.array(months) / 12) / len(months))
    covers = (table["n_enrol_low"] <= truth) & (table["n_enrol_high"].fillna(10**9) >= truth)
    assert 0.91 < covers.mean() < 0.995


def test_rescans_and_a_stated_spread():
    tables = quick(study(30, runs=2, days=[0, 7], day_sd=1)).tables
    day, run = (one(tables["summary"], hemisphere="L", span=x) for x in ("short", "same_visit"))
    asked = {"change_pct": 0.5, "months": (0, 12, 24)}
    for scans in (1, 2):
        error = day["wcv_pct"] ** 2 - (scans - 1) * run["wcv_pct"] ** 2 / 2
        found = planned(tables, scans, true_change_sd_pct=1.5, **asked)
        assert found["n_enrol"] == per_arm(0.5, 1.5**2 + error / 2)
    with pytest.raises(UserError, match="true percent change a year"):
        planned(tables, **asked)


def test_two_visits_give_the_worst_case_of_another_schedule():
    volumes = follow_up(months=(0, 12), jitter_days=0)
    logs = np.log(volumes["volume_mm3"].to_numpy()).reshape(-1, 2)
    variance, tables = np.var(100 * np.diff(logs) * 365.25 / 365, ddof=1), quick(volumes).tables
    for months, worst in (((0, 12), 1), ((0, 12, 24), 1), ((0, 6), 4)):
        found = planned(tables, change_pct=1, months=months)
        assert found["sd_pct"] ** 2 == pytest.approx(worst * variance, rel=2e-3)


def test_an_excess_compares_rates_not_changes():
    groups = [("AD", 12, -3), ("control", 24, -1)]
    volumes = pd.concat(
        follow_up(months=(0, last), rate=rate, slope_sd=0, error=0.05, jitter_days=0, group=name)
        for name, last, rate in groups
    )
    tables = quick(volumes).tables
    found = planned(tables, slowing_pct=25, group="AD", excess_over="control")
    reported = where(tables["trial_size"], target="excess")["effect_pct"]
    assert [found["effect_pct"], *reported] == pytest.approx([0.5] * (1 + len(reported)), rel=0.04)


def test_a_scanner_step_is_not_planned_as_disease():
    swapped = follow_up(months=(0, 12), switch=1)
    for volumes in (swapped, swapped.drop(columns="days_from_baseline")):
        tables = quick(volumes).tables
        assert "trial_size" not in tables
        with pytest.raises(UserError, match=r"cannot be told apart.*on both scanners"):
            planned(tables, slowing_pct=25)
    half, steady = (follow_up(months=(0, 12), switch=[1, 2], shift=x) for x in (5, 0))
    found, expected = (planned(quick(x).tables, slowing_pct=25) for x in (half, steady))
    assert found["n_enrol"] == expected["n_enrol"]


def test_undated_visits_name_the_option():
    tables = quick(follow_up().drop(columns="days_from_baseline")).tables
    with pytest.raises(UserError, match="--days-between"):
        planned(tables, slowing_pct=25, months=(0, 12))


def test_a_switch_is_priced(trial):
    asked = {"change_pct": 1, "group": "AD", "months": (0, 12), "switch_sd_pct": 2}
    found = planned(trial, switch_share=1, **asked)
    variance = found["sd_pct"] ** 2
    assert found["n_enrol_no_switch"] == per_arm(1, variance)
    assert found["n_enrol"] == per_arm(1, variance + 4)
    assert pd.isna(found["n_enrol_shift_per_arm"])
    sd = np.sqrt(2 * found["error_sd_pct"] ** 2 + 4)
    reach = [stats.t.ppf(0.975, n - 1) * sd / n**0.5 for n in found["n_bridge"] - np.arange(2)]
    assert reach[0] <= 0.5 < reach[1]
    # In one arm those who switch between two visits say nothing of the rate.
    alone = planned(trial, switch_share=0.5, arms=1, **asked | {"switch_sd_pct": 0})["n_enrol"]
    size = TTestPower().solve_power(1 / (2 * variance) ** 0.5, alpha=0.05, power=0.8)
    assert alone == pytest.approx(size, abs=2)


def test_a_trial_on_one_scanner_has_that_scanners_error():
    tables = quick(follow_up(300, switch=[2, 3, 9], new_error=2)).tables
    for name, error in (("old", 1), ("new", 2)):
        found = planned(tables, slowing_pct=25, scanner=name)
        assert found["error_sd_pct"] == pytest.approx(error, rel=0.1)
    with pytest.raises(UserError, match="choose from new, old"):
        planned(tables, slowing_pct=25, scanner="Trio")


def test_information_is_that_of_each_pattern_of_visits():
    months, person = np.array([0, 6, 12, 24]), Person(2, 1.5, 80, 3)
    terms = np.column_stack([np.ones(4), months / 12, months >= 12])
    people = [[80, 3, 0], [3, 2, 0], [0, 0, 0]]
    covariance = terms @ people @ terms.T + 1.5 * np.eye(4)
    last_seen = -np.diff(0.8 ** (months / 12), append=0)
    information = sum(
        last_seen[k - 1] * terms[:k].T @ np.linalg.solve(covariance[:k, :k], terms[:k])
        for k in (2, 3, 4)
    )
    found = rate_variance(months, person, 0.2, switch=Switch(1, 12, 0, True))
    assert found == pytest.approx(np.linalg.inv(information)[1, 1])
    # In half the people, a step of variance 4 adds half itself to the slope.
    assert rate_variance((0, 12, 24), person, switch=Switch(0.5, 12, 4, False)) == pytest.approx(
        2 + 1.5 / 2 + 0.5 * 4 * 0.5**2
    )
    both_usable = rate_variance((0, 12), Person(2, 1.5), failing=0.1)
    assert both_usable == pytest.approx(5 / 0.9**2, rel=1e-3)


@pytest.mark.parametrize(
    "asked",
    [
        {"months": (6, 12)},
        {"months": (0,)},
        {"months": (0, 12, 6)},
        {"months": (0, float("nan"))},
        {"months": (0, 365, 3650)},
        {"months": (0, 12), "switch_share": 0.5, "switch_month": 13},
        {"dropout": 0.1, "dropout_per_year": 0.1},
        {"dropout_per_year": 10},
        {"switch_sd_pct": 1},
    ],
)
def test_unsound_designs_are_refused(asked):
    with pytest.raises(UserError):
        Trial(slowing_pct=25, **asked)


def test_the_command_sets_schedules_side_by_side_and_writes_for_a_grant(trial, tmp_path, capsys):
    for name in ("design", "summary", "slopes"):
        write_table(trial[name], tmp_path / f"{name}.tsv")
    words = f"plan {tmp_path} --slowing 25 --group AD --hemisphere L --dropout-per-year 0.1"
    words = f"{words} --months 0 6 12 18 24 --months 0 12".split()
    assert main([*words, "--tsv"]) == 0
    table = where(pd.read_csv(io.StringIO(capsys.readouterr().out), sep="\t"), scans_per_visit=1)
    assert table.set_index("months")["n_enrol"].to_dict() == {"0 6 12 18 24": 58, "0 12": 93}
    main(words)
    paragraph = " ".join(capsys.readouterr().out.partition("For a grant:")[2].split())
    for fact in ("0, 6, 12, 18 and 24", "1.69%", "1.17%", "4.13%", "10% of", "Enrolling 58 people"):
        assert fact in paragraph
    assert main(["plan", str(tmp_path), "--months", "0", "12", "24", "--tsv"]) == 0
    assert set(pd.read_csv(io.StringIO(capsys.readouterr().out), sep="\t")["effect_pct"]) == {1}
    main(["plan", str(tmp_path)])
    assert "people in group AD" in " ".join(capsys.readouterr().out.split())


def test_rescans_of_which_some_came_late_give_no_spread_of_rates():
    tables = quick(follow_up(40, (0, 0.8), rate=0, slope_sd=0, group="control")).tables
    assert tables["slopes"]["slope_sd_pct"].notna().all()
    with pytest.raises(UserError, match="Give --true-change-sd"):
        planned(tables, change_pct=1, months=(0, 12, 24))
    assert "control_change_pct" not in assess(tables, follow_up(2)).table
