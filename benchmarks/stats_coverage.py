"""How often each 95% interval covers the truth, and how often each 5% test rejects a true null.

Each simulated study is one structure of a large table, so that a thousand are analysed at once.
Errors are Gaussian, or t with 4 degrees of freedom at the same variance. Everything is seeded.
"""

import argparse
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import stats

from bids_scanrescan.stats import AnalysisOptions, Trial, estimates_of, morey_tests
from bids_scanrescan.stats.answers.true_change import in_true_change
from bids_scanrescan.stats.change.fits import contrast_columns
from bids_scanrescan.stats.change.limits import limit_tables
from bids_scanrescan.stats.change.model import ChangeModel
from bids_scanrescan.stats.change.scores import find_changes
from bids_scanrescan.stats.methods.between_methods import icc_comparisons, method_agreement
from bids_scanrescan.stats.methods.error_ratios import error_comparisons
from bids_scanrescan.stats.methods.failures import clustered_rate
from bids_scanrescan.stats.numerics.inference import mean_estimate
from bids_scanrescan.stats.numerics.power import people_needed
from bids_scanrescan.stats.numerics.rows import with_limits
from bids_scanrescan.stats.planning.planner import size_trials
from bids_scanrescan.stats.rates.tables import modelled_tables
from bids_scanrescan.stats.rates.timeline import Timeline
from bids_scanrescan.stats.reliability.multivariate import multivariate
from bids_scanrescan.stats.reliability.scan_comparisons import reliability
from bids_scanrescan.stats.reliability.summary import summarise
from bids_scanrescan.stats.sample.arranging import arrange
from bids_scanrescan.stats.sample.scan_sets import find_spans, on_scanners

STUDIES, SLOW_STUDIES = 2000, 500
# Standard deviations, in percent of the mean volume.
PERSON, DAY, SCAN, CHANGE = 10.0, 2.0, 2.0, 2.0
results = defaultdict(dict)


class Simulation:
    def __init__(self, people, errors):
        self.people, self.errors = people, errors
        self.rng = np.random.default_rng([people, errors == "t4"])

    def noise(self, *shape):
        heavy = self.errors == "t4"
        return self.rng.standard_t(4, shape) / 2**0.5 if heavy else self.rng.normal(size=shape)

    def sample(
        self, visits, runs, methods="a", sides=1, day=0.0, loss=0.0, absent=0.0, n=STUDIES, days=7
    ):
        """A `loss` is of each step from one visit to the next, with an SD of `CHANGE`."""
        shape = (self.people, visits, runs, len(methods), n * sides)
        size = 100 + PERSON * self.rng.normal(size=(self.people, 1, 1, 1, n * sides))
        error = SCAN * self.noise(*shape) + day * self.noise(self.people, visits, 1, *shape[3:])
        if loss:
            true = self.rng.normal(loss, CHANGE, (self.people, 1, 1, n)).repeat(sides, axis=3)
            error -= true[:, None] * np.arange(visits)[:, None, None, None]
        volumes = size * (1 + error / 100)
        volumes[self.rng.random(shape) < absent] = np.nan
        person, visit, run, method, measure = np.indices(shape).reshape(5, -1)
        table = pd.DataFrame(
            {
                "participant_id": person,
                "session_id": visit,
                "run": run,
                "method": pd.Categorical.from_codes(method, list(methods)),
                "structure": measure // sides,
                "hemisphere": pd.Categorical.from_codes(measure % sides, ["L", "R"]),
                "volume_mm3": np.maximum(volumes.ravel(), 1),
            }
        )
        options = AnalysisOptions(days_between=days, resamples=1000)
        return arrange(table, options, None, [])

    def record(self, name, hits):
        results[name][f"{self.errors}, {self.people}"] = 100 * np.mean(hits)

    def covers(self, name, table, column, truth, low="_low", high="_high"):
        """An absent upper limit is no limit."""
        low, high = (table[column + end].to_numpy(float, na_value=np.nan) for end in (low, high))
        given = ~np.isnan(low)
        if given.any():
            self.record(name, ((low <= truth) & ~(high < truth))[given])

    def rejects(self, name, p):
        self.record(f"test: {name}", np.asarray(p) < 0.05)


def excluded(table):
    return table[(table["failed"] == "excluded") & (table.get("structure", "") != "all")]


def pooled(sample):
    return np.ones((len(sample.methods), len(sample.sides)), bool)


def agreement(error, shared=0.0):
    """The ICC of volumes whose errors, given as variances, grow with their size."""
    scale = 1 + (PERSON / 100) ** 2
    return (PERSON**2 + scale * shared) / (PERSON**2 + scale * error)


def summary_of(sample, span):
    (sets,) = (x for x in on_scanners(sample, find_spans(sample))[0] if x.span == span)
    return summarise(sample, [sets], find_changes(sample))


def headline(sim):
    both, plain = DAY**2 + SCAN**2, agreement(SCAN**2)
    # A third of the pairs among four scans share a day.
    full, full_icc = sim.sample(2, 2, day=DAY), agreement(both, DAY**2 / 3)
    drifting = sim.sample(2, 1, days=120)
    drifting.volumes[:, 1] *= 0.97
    declining = sim.sample(5, 1, absent=0.2, days=180)
    rates = sim.rng.normal(-0.02, 0.01, (sim.people, 1, 1, STUDIES))
    declining.volumes[:] *= np.exp(rates * np.arange(-2, 3)[:, None, None])
    for design, sample, span, error, icc in (
        ("two scans", sim.sample(2, 1), "short", SCAN**2, plain),
        ("four scans, 30% absent", sim.sample(4, 1, absent=0.3), "short", SCAN**2, plain),
        ("2 x 2, short", full, "short", both, full_icc),
        ("2 x 2, same visit", full, "same_visit", SCAN**2, agreement(both, DAY**2)),
        ("two scans, shift of 3%", drifting, "short", SCAN**2, None),
        ("trend, five visits, 20% absent", declining, "trend", SCAN**2, plain),
        ("2 x 2, short, -pair", sim.sample(2, 2, ["a-pair"], day=DAY), "short", both, None),
    ):
        table = summary_of(sample, span)
        if icc:
            sim.covers(f"ICC: {design}", table, "icc_a1", icc)
        sim.covers(f"CV and SDC: {design}", table, "wcv_pct", error**0.5)
        if design == "two scans":
            true_change(sim, table)
    sim.covers("LoA of change, one side", table, "loa_pct", 1.96 * 2 * SCAN)
    for basis, runs, sides in (("wcv", 1, 1), ("wcv", 1, 2), ("loa", 2, 2)):
        sample = sim.sample(2, runs, "ab", sides)
        table = error_comparisons(
            sample, find_spans(sample)[:1], find_changes(sample), pooled(sample)
        )
        table = excluded(table[table["basis"] == basis])
        sim.covers(f"Ratio of {basis}, {sides} side(s)", table, "ratio", 1)
    sim.rejects("verdict", table["p"])
    sample = sim.sample(2, 1, "ab", n=4 * SLOW_STUDIES)
    overall = [error_comparisons(x, find_spans(x), None, pooled(x))[-1:] for x in parts(sample, 4)]
    sim.covers("Ratio over four structures", pd.concat(overall), "ratio", 1)


def true_change(sim, summary):
    """The share is 60%, with an SD of 10 points, and was measured on three people."""
    share = mean_estimate(sim.rng.normal(60, 10, (3, len(summary))))
    keys = summary[["method", "structure", "hemisphere"]]
    shares = keys.assign(**with_limits("share_found_pct", share.value, share.limits))
    table = in_true_change(summary, shares, set())
    sim.covers("SDC in true change", table, "sdc_true_pct", 1.96 * 2**0.5 * SCAN / 0.6)


def parts(sample, size):
    """Studies of `size` measures each."""
    for start in range(0, len(sample.structure), size):
        own = slice(start, start + size)
        yield sample.of_measures(own)


def volumes(sim):
    sample = sim.sample(2, 1, "ab")
    table = excluded(reliability(sample)).query("comparison == 'all' and method == 'a'")
    sim.covers("ICC(C,1) and alpha", table, "icc_c1", agreement(SCAN**2))
    sim.covers("Bias between scans", table, "bias_pct", 0)
    sim.rejects("scans have one mean", table["bias_p"])
    sim.covers(
        "Bias between methods",
        excluded(method_agreement(sample, None, pd.DataFrame())),
        "bias_pct",
        0,
    )
    table = excluded(icc_comparisons(sample))
    sim.covers("Difference of ICCs", table, "z_difference", 0)
    sim.rejects("difference of ICCs", table["p"])
    risk = sim.rng.beta(0.3, 2.7, (sim.people, STUDIES))
    _, (low, high) = clustered_rate(sim.rng.binomial(8, risk), np.full(risk.shape, 8))
    sim.record("Failure rate of 10%, clustered", (low <= 0.1) & (high >= 0.1))
    if sim.people == 23:
        table = excluded(reliability(sim.sample(2, 2, "ab", 2, day=DAY, n=8 * 200)))
        tests = pd.concat(
            morey_tests(x) for _, x in table.groupby(table["structure"].astype(int) // 8)
        )
        for analysis, term in (("rm_anova", "method"), ("region", "one_way")):
            own = tests[(tests["analysis"] == analysis) & (tests["term"] == term)]
            sim.rejects(f"Morey's {analysis} {term}", own["p"])


def change(sim):
    changes = find_changes(sim.sample(2, 2, sides=2, n=SLOW_STUDIES))
    tables = {
        name: excluded(x).query("outcome == 'pct'") for name, x in limit_tables(changes, {}).items()
    }
    differences = SCAN * sim.noise(4, 10**6).T @ [1, -1, -1, 1]
    limits, classical = tables["change_limits"], tables["classical_limits"]
    sim.covers("LoA of change, both sides", limits, "loa", 1.96 * 2 * SCAN)
    sim.covers("Robust LoA", limits, "robust_loa", 1.96 * 1.4826 * np.median(np.abs(differences)))
    sim.covers("97.5th percentile", limits, "upper_percentile", np.quantile(differences, 0.975))
    sim.covers("Classical limit", classical, "upper_limit", 1.96 * 2 * SCAN)
    sim.rejects("run-order bias", classical["bias_p"])
    sim.rejects("error grows with change", classical["slope_p"])
    for name, extra in (("", 1), (", one method's people vary more", 3)):
        covered, p = [], []
        for _ in range(SLOW_STUDIES):
            n = sim.people
            own = sim.rng.normal(size=(n, 1, 1, 3)) + sim.rng.normal(size=(n, 1, 2, 3))
            person = 2 * sim.rng.normal(size=(n, 1, 1, 1)) + sim.rng.normal(size=(n, 1, 2, 1))
            error = sim.noise(n, 2, 1, 3) + 2 * sim.noise(n, 2, 2, 3) + sim.noise(n, 2, 1, 1)
            found = ChangeModel(person + own * [extra, 1, 1] + error, np.zeros(n)).fit("by_method")
            off = abs(np.log(found.sem_squared[0] / 6)) / found.log_covariance[0, 0] ** 0.5
            covered.append(off < stats.norm.ppf(0.975))
            p.append(contrast_columns(found, 0, 1)["p"])
        sim.record(f"LoA of Mulder's model{name}", covered)
        sim.rejects(f"Mulder's contrast{name}", p)


def multivariates(sim):
    table = pd.concat(
        multivariate(x, [])[:1] for x in parts(sim.sample(2, 1, day=6, n=4 * SLOW_STUDIES), 4)
    )
    sim.covers("I2C2", table, "i2c2", agreement(SCAN**2 + 6**2))
    sim.covers("Discriminability", table, "discriminability", table["discriminability"].mean())
    sample = sim.sample(2, 1, n=4 * SLOW_STUDIES)
    unrelated = replace(sample, volumes=100 + sim.noise(*sample.volumes.shape))
    table = pd.concat(multivariate(x, [])[:1] for x in parts(unrelated, 4))
    sim.rejects("I2C2", table["i2c2_p"])
    sim.rejects("discriminability", table["discriminability_p"])


def planning(sim):
    sample = sim.sample(2, 2, loss=4, n=SLOW_STUDIES, days=365)
    tables = modelled_tables(sample, Timeline.of(sample))
    tables["summary"] = summarise(sample, find_spans(sample), find_changes(sample))
    # On the scale of logarithms, and with errors that are a share of the first volume.
    later = 1 - 4 / 100
    effect, sd = -100 * np.log(later), (SCAN**2 + (CHANGE**2 + SCAN**2) / later**2) ** 0.5
    slowing, stated = people_needed(np.array([effect / 4 / sd, 1 / (1 + 2 * SCAN**2) ** 0.5]), 2)
    for name, trial, truth in (
        ("slowing", Trial(slowing_pct=25), slowing),
        ("stated change", Trial(change_pct=1, true_change_sd_pct=1), stated),
    ):
        plans = size_trials(estimates_of(tables), trial).query("scans_per_visit == 1")
        sim.covers(f"Plan: {name}", plans, "n_per_arm", truth)


PARTS = {
    "headline": headline,
    "volumes": volumes,
    "change": change,
    "multivariate": multivariates,
    "planning": planning,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--gaussian", nargs="*", type=int, default=[10, 23, 80], metavar="PEOPLE")
    parser.add_argument("--t4", nargs="*", type=int, default=[23, 80], metavar="PEOPLE")
    args = parser.parse_args()
    with np.errstate(all="ignore"):
        for part in args.parts:
            for errors, sizes in (("Gaussian", args.gaussian), ("t4", args.t4)):
                for people in sizes:
                    PARTS[part](Simulation(people, errors))
    print(pd.DataFrame(results).T.to_string(float_format="%.1f", na_rep="n/a"))
