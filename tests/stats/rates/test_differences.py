"""The difference between groups' rates, with covariates, curves and relatives."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.formula.api import mixedlm, ols

from bids_scanrescan.cli.toolbox import main
from bids_scanrescan.io.tsv import read_table
from bids_scanrescan.stats import AnalysisOptions, Trial, plan_trial, rates_of_change
from bids_scanrescan.study.errors import UserError
from tests.stats.rates.trials import covered, follow_up, two_arms
from tests.stats.studies import one, oracle, quick, where

DIFFERENCE, RATE = "difference_pct_per_year", "rate_pct_per_year"
ADJUSTED = AnalysisOptions(covariates=("age", "sex"), resamples=200)
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def differences(volumes, facts=None):
    options = AnalysisOptions(resamples=200) if facts is None else ADJUSTED
    return rates_of_change(volumes, options, participants=facts)["slope_differences"]


def with_limits(row, name):
    return [row[name + end] for end in ("", "_low", "_high")]


@pytest.mark.parametrize(
    ("question", "words", "table", "name"),
    [
        (0, "two_arm_trial.csv", "slope_differences", DIFFERENCE),
        (1, "two_arm_trial.csv --covariates Age Sex", "slope_differences", DIFFERENCE),
        (2, "drifting_site.csv", "scanner_effects", "drift_pct_per_year"),
    ],
)
def test_the_estimates_are_lmertests(shared_data, tmp_path, question, words, table, name):
    file, *options = words.split()
    source = shared_data / "cases-2" / "tables" / file
    assert main(["stats", str(source), "-o", str(tmp_path), "--resamples", "200", *options]) == 0
    found = read_table(tmp_path / "group" / f"{table}.tsv").iloc[-1]
    expected = oracle("adjusted_expected").loc[question, ["estimate", "low", "high"]]
    assert with_limits(found, name) == pytest.approx(list(expected), rel=1e-3)


@pytest.mark.filterwarnings("ignore")
def test_the_adjusted_difference_is_statsmodels():
    volumes, facts = two_arms(30, dropout=0.2, switch=[2, 3, 9])
    table = volumes.merge(facts).assign(
        y=lambda x: 100 * np.log(x["volume_mm3"]), t=lambda x: x["days_from_baseline"] / 365.25
    )
    formula = "y ~ (group + center(age) + sex) * t + scanner"
    theirs = mixedlm(formula, table, groups="participant_id", re_formula="~t").fit(gtol=1e-7)
    found = one(differences(volumes, facts), group_a="drug", group_b="placebo")
    assert -found[DIFFERENCE] == pytest.approx(theirs.params["group[T.placebo]:t"], rel=1e-4)
    error = (found[f"{DIFFERENCE}_high"] - found[DIFFERENCE]) / stats.t.ppf(0.975, found["df"])
    assert error == pytest.approx(theirs.bse["group[T.placebo]:t"], rel=0.01)
    rates = found["rate_a_pct_per_year"], found["rate_b_pct_per_year"]
    assert found["slowing_pct"] == pytest.approx(100 * (1 - rates[0] / rates[1]))


def test_two_visits_give_the_regression_of_own_rates():
    volumes, facts = two_arms(30, months=(0, 48), jitter_days=0)
    logs = 100 * np.log(volumes.set_index("participant_id")["volume_mm3"])
    own = facts.assign(rate=(logs[1::2] - logs[::2]).to_numpy() / 4)
    theirs = ols("rate ~ C(group, Treatment('placebo')) + age + sex", own).fit()
    expected = [theirs.params.iloc[1], *theirs.conf_int().iloc[1]]
    found = one(differences(volumes, facts), group_a="drug")
    assert with_limits(found, DIFFERENCE) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("tails", [None, 4])
def test_adjusted_intervals_cover(tails):
    found = differences(*two_arms(25, months=(0, 12, 24), structures=150, tails=tails))
    assert 0.91 < covered(found, DIFFERENCE, 1) < 0.99


def test_covariates_that_explain_rates_shrink_a_trial():
    volumes, facts = two_arms(150, slope_sd=0.5, error=0.5)
    plain, adjusted = (
        plan_trial(quick(volumes, participants=facts, covariates=x).tables, Trial(slowing_pct=25))
        for x in ((), ("age", "sex"))
    )
    before, after = (one(x.table, headline=True)["slope_sd_pct"] for x in (plain, adjusted))
    assert (before, after) == pytest.approx((np.hypot(0.5, np.hypot(0.7, 0.25)), 0.5), rel=0.15)
    assert "adjust for age and sex" in adjusted.paragraphs[0]


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (None, "no table has a column dose"),
        (lambda x: 5, "dose is the same for everyone"),
        (lambda x: 10 * (x["group"] == "drug"), "dose cannot be told from the group"),
        (lambda x: 12 * x["age"], "dose cannot be told from .* the covariates"),
        (lambda x: np.nan, "dose has no value"),
    ],
)
def test_a_covariate_that_cannot_be_used_is_named(column, message):
    volumes, facts = two_arms(8)
    facts = facts.assign(dose=column) if column else facts
    with pytest.raises(UserError, match=message):
        rates_of_change(volumes, AnalysisOptions(covariates=("age", "dose")), participants=facts)


def test_people_who_lack_a_covariate_are_named():
    volumes, facts = two_arms(10)
    facts.loc[facts["participant_id"] == "sub-drug3", "age"] = np.nan
    found = quick(volumes, participants=facts, covariates=("age",))
    assert one(found.tables["slope_differences"], group_a="drug")["n_a"] == 9
    assert any("age" in note and "sub-drug3" in note for note in found.notes)


def test_a_covariate_lets_no_other_personal_column_through(tmp_path):
    volumes, facts = two_arms(8, months=(0, 12))
    table = volumes.merge(facts.assign(Education=np.arange(16), Surname="Quixote"))
    table.to_csv(tmp_path / "trial.csv", index=False)
    words = ["stats", tmp_path / "trial.csv", "-o", tmp_path / "out", "--covariates", "Education"]
    assert main(list(map(str, words))) == 0
    written = [path.read_text() for path in (tmp_path / "out").rglob("*.*")]
    assert any("Education" in text for text in written)
    assert not any("Quixote" in text for text in written)


def test_groups_on_one_curve_are_compared_over_the_time_that_they_share():
    design = {"rate": -1, "curve": -0.3, "structures": 40}
    longer = follow_up(30, range(0, 61, 12), group="AD", **design)
    found = differences(
        pd.concat([longer, follow_up(30, (0, 12, 24), group="CN", seed=1, **design)])
    )
    assert set(found["to_month"]) == {24}
    assert (found["p"] < 0.05).mean() < 0.15


def test_twins_count_as_one_family():
    first = follow_up(30, error=0.3, structures=100)
    noise = np.random.default_rng(1).lognormal(0, 0.003, len(first))
    twin = first.assign(participant_id=first["participant_id"] + "b")
    volumes = pd.concat([first, twin.assign(volume_mm3=first["volume_mm3"] * noise)])
    families = volumes["participant_id"].str.removesuffix("b")
    alone, related = (
        rates_of_change(x)["slopes"] for x in (volumes, volumes.assign(family=families))
    )
    assert covered(alone, RATE, -3) < 0.9 < covered(related, RATE, -3)


def test_dropout_is_counted_and_its_bias_is_said():
    volumes = follow_up(120, jitter_days=0)
    own = rates_of_change(volumes)["person_slopes"].nsmallest(48, RATE)["participant_id"]
    left = volumes["participant_id"].isin(own) & (volumes["days_from_baseline"] > 400)
    row = one(rates_of_change(volumes[~left])["slopes"], n=120)
    assert row["dropout_pct"] == pytest.approx(40)
    assert {"heavy_dropout", "leavers_differ"} <= set(row["reason"].split("; "))


def test_a_last_visit_that_came_early_is_no_dropout():
    slopes = rates_of_change(follow_up(months=(0, 12), jitter_days=90))["slopes"]
    assert list(where(slopes, n=40)["dropout_pct"]) == [0]
