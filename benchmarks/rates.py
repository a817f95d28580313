"""Rates and scanners: speed beside lmerTest, coverage, false findings, power, and a large study."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

from stats_speed import COMMAND, beside, in_r, seconds, timed  # first: it sets path and threads

# isort: split
import numpy as np
import pandas as pd

from bids_scanrescan.stats import (
    AnalysisOptions,
    Trial,
    correct_for_scanners,
    plan_trial,
    rates_of_change,
)
from bids_scanrescan.stats.rates.mixed_model import fit_lines
from bids_scanrescan.stats.rates.person_lines import Layout
from bids_scanrescan.study.structures import STRUCTURES
from tests.stats.rates.trials import covered, follow_up, heads, sites, two_arms
from tests.stats.studies import one, quick, where

RATE, DIFFERENCE = "rate_pct_per_year", "difference_pct_per_year"
BATCHES, EACH = 5, 200  # the studies of a batch share their dates, dropouts and covariates
TAILS = {"Gaussian": None, "t4": 4}


def adjusted_fit(table):
    """From the data frame to the effect's degrees of freedom, as lmerTest's time is."""
    years, person = table["t"].to_numpy(), pd.factorize(table["participant_id"])[0]
    facts = [table["group"].to_numpy() == "placebo", table["sex"].to_numpy() == "M"]
    facts = np.array([np.ones(len(table)), *facts, table["age"].to_numpy() - 70])
    layout = Layout(np.arange(len(table)), person, years)
    fit = fit_lines(layout, np.vstack([facts, facts * years]), table["y"].to_numpy())
    return fit.coefficients[5], fit.satterthwaite(np.eye(8)[[5]])


def lmertest(folder):
    for people in (80, 1000):
        volumes, facts = two_arms(people, dropout=0.1)
        table = volumes.merge(facts).assign(
            y=lambda x: 100 * np.log(x["volume_mm3"]), t=lambda x: x["days_from_baseline"] / 365.25
        )
        ours, (effect, _) = seconds(lambda table=table: adjusted_fit(table), 15)
        beside(f"{2 * people} people", ours, effect, "lmerTest", *in_r("adjusted", table, folder))


def report(name, study, figure):
    """`study` gives a table of `EACH` studies, one a structure; `figure` gives a share of them."""
    shares = (
        np.mean([figure(study(structures=EACH, tails=tails, seed=n)) for n in range(BATCHES)])
        for tails in TAILS.values()
    )
    print(f"{name}:", *(f"{x} {share:.1%}" for x, share in zip(TAILS, shares, strict=True)))


def rates(volumes, facts=None, covariates=()):
    options = AnalysisOptions(resamples=200, covariates=covariates)
    return rates_of_change(volumes, options, participants=facts)


def coverage(_):
    def of_rate(volumes):
        return covered(rates(volumes)["slopes"], RATE, -3)

    def of_difference(trial):
        return covered(rates(*trial, ("age", "sex"))["slope_differences"], DIFFERENCE, 1)

    for name, design in {
        "10 people": {"people": 10},
        "40 people, dropout 0.3": {"dropout": 0.3},
        "no spread of true rates": {"slope_sd": 0},
        "two visits at varied times": {"months": (0, 18), "jitter_days": 120},
    }.items():
        report(f"a rate's interval covers, {name}", partial(follow_up, **design), of_rate)
    for name, design in {
        "15 an arm, three visits": {"people": 15, "months": (0, 12, 24)},
        "40 an arm, dropout 0.2": {"dropout": 0.2},
        "40 an arm, two visits": {"months": (0, 12)},
    }.items():
        report(f"an adjusted difference's, {name}", partial(two_arms, **design), of_difference)


def effects(volumes):
    return correct_for_scanners(volumes)["scanner_effects"]


def false_findings(_):
    def shifted(volumes):
        return (effects(volumes)["p"].dropna() < 0.05).mean()

    def drifts(volumes):
        return (effects(volumes).groupby("structure")["drift_p_holm"].min() < 0.05).mean()

    def pooled(volumes):
        return (where(effects(volumes), scanner="B")["pooling"] == "pool").mean()

    upgrade = partial(follow_up, 60, shift=0)
    for name, study in {
        "one of three scanners has five times the error": partial(heads, 10, [1, 5, 1], [0] * 3),
        "the new scanner has five times the error": partial(upgrade, switch=[3, 9], new_error=5),
        "decline curves slightly": partial(upgrade, switch=4, curve=-0.3),
        "decline curves much": partial(upgrade, switch=3, curve=-1),
    }.items():
        report(f"a shift is found, {name}", study, shifted)
    for name, study in {
        "6 sites of 25": partial(sites, [1] * 6, 25),
        "20 sites of 6": partial(sites, [1] * 20, 6),
        "one of 6 sites has five times the error": partial(sites, [0.8] * 5 + [4], 12),
    }.items():
        report(f"a site is named, {name}", study, drifts)
    for people in (10, 40):
        study = partial(heads, people, [0.7, 0.7], [0, 1.01])
        report(f"a shift of 1.01% is pooled, {people} people", study, pooled)


def power(_):
    def trial_of(seed, **design):
        arms = (follow_up(**design, rate=-x, group=str(x), seed=[seed, x]) for x in (3, 2))
        return pd.concat(arms)

    def found(volumes):
        return (rates(volumes)["slope_differences"]["p"] < 0.05).mean()

    pilot = quick(follow_up(8000)).tables
    for months, dropout in (((0, 6, 12, 18, 24), 0.1), ((0, 12), 0.2)):
        trial = Trial(change_pct=1, months=months, dropout_per_year=dropout)
        n = one(plan_trial(pilot, trial, "hippocampus").table, scans_per_visit=1)["n_enrol"]
        study = partial(trial_of, people=n, months=months, dropout=dropout)
        report(f"power of {n} an arm, months {months}, dropout {dropout}", study, found)


def multicentre(people):
    """Five visits, 17 structures, 50 sites, two arms and three covariates."""
    volumes, facts = two_arms(people // 2, structures=17)
    rng, person = np.random.default_rng(0), volumes["participant_id"].factorize()[0]
    which = volumes["structure"].factorize()[0]
    volumes["structure"] = np.array([each.name for each in STRUCTURES], object)[which]
    volumes["hemisphere"] = np.array([each.hemisphere for each in STRUCTURES], object)[which]
    volumes["volume_mm3"] *= np.array([each.typical_mm3 for each in STRUCTURES])[which] / 4000
    volumes["qc"] = np.where(rng.random(len(volumes)) < 0.02, "fail", "pass")
    volumes["scanner"] = np.array([f"site{n}" for n in range(50)], object)[person % 50]
    return volumes, facts.assign(education=rng.integers(8, 20, len(facts)))


def large(folder):
    for name, table in zip(("visits", "people"), multicentre(10_000), strict=True):
        table.to_csv(folder / f"{name}.tsv", sep="\t", index=False, float_format="%.1f")
    words = ["--metadata", folder / "people.tsv", "--covariates", "age", "sex", "education"]
    timed("10,000 people", COMMAND, "stats", folder / "visits.tsv", "-o", folder / "out", *words)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (lmertest, coverage, false_findings, power, large)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    with tempfile.TemporaryDirectory() as temporary:
        for part in parser.parse_args().parts:
            parts[part](Path(temporary))
