"""Our vectorised routines against libraries and against plain loops."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.power import TTestIndPower, TTestPower

from bids_scanrescan.stats import icc_table
from bids_scanrescan.stats.methods.failures import clustered_rate
from bids_scanrescan.stats.numerics.arrays import quantiles
from bids_scanrescan.stats.numerics.bootstrap import Bootstrap, quantile_limits
from bids_scanrescan.stats.numerics.inference import holm
from bids_scanrescan.stats.numerics.power import detectable_effect, people_needed
from bids_scanrescan.study.errors import UserError
from tests.stats.studies import one, oracle_analysis, quick, study, where

SHROUT_FLEISS = [
    [9, 2, 5, 8],
    [6, 1, 3, 2],
    [8, 4, 6, 8],
    [7, 1, 2, 6],
    [10, 5, 6, 9],
    [6, 2, 4, 7],
]


def test_shrout_and_fleiss():
    table = (
        pd.DataFrame(SHROUT_FLEISS).stack().rename_axis(["target", "judge"]).reset_index(name="x")
    )
    found = icc_table(table, "target", "judge").iloc[0]
    assert list(found[["icc_1", "icc_a1", "icc_c1", "alpha"]]) == pytest.approx(
        [0.17, 0.29, 0.71, 0.91], abs=0.005
    )
    with pytest.raises(UserError, match="row 25"):
        icc_table(pd.concat([table, table[:1]]), "target", "judge")


@pytest.mark.parametrize("p", [[0.3], [0.04, 0.01, 0.03, 0.6, 0.03, 0.9]])
def test_holm(p):
    assert_allclose(holm(np.array(p)), multipletests(p, method="holm")[1])


def test_adjustment_across_structures():
    table = where(
        oracle_analysis("morey").tables["change_comparisons"],
        outcome="ul",
        failed="included",
        model="by_method",
    )
    assert_allclose(table["p_bh"], stats.false_discovery_control(table["p"]))


@given(st.integers(0, 99))
def test_quantiles(seed):
    rng = np.random.default_rng(seed)
    values = np.where(rng.random((9, 4)) < 0.3, np.nan, rng.normal(size=(9, 4)))
    values[0] = 1
    assert_allclose(quantiles(values, [0, 0.3, 1]), np.nanquantile(values, [0, 0.3, 1], axis=0))


@given(st.floats(0.02, 1.5), st.sampled_from([1, 2]), st.floats(0.5, 0.95), st.floats(0.001, 0.1))
def test_people_needed_is_the_smallest_number_with_the_power(effect, arms, power, alpha):
    peer = TTestPower() if arms == 1 else TTestIndPower()
    n = float(people_needed(np.array([effect]), arms, power, alpha)[0])
    assert not peer.power(effect, n, alpha) < power
    assert n == 2 or not peer.power(effect, n - 1, alpha) >= power
    assert detectable_effect(int(n), arms, power, alpha) <= effect * (1 + 1e-9)


@pytest.mark.parametrize("level", [0.025, 0.5])
def test_quantile_limits_equal_a_plain_bootstrap(level):
    values = np.random.default_rng(0).normal(size=(500, 2))
    values[::7, 0] = np.nan
    bootstrap = Bootstrap(np.zeros(500), np.arange(500), 200, 0)
    resampled = [
        np.nanquantile(values.repeat(counts.astype(int), axis=0), level, method="inverted_cdf")
        for counts in bootstrap.counts(np.arange(500)).T
    ]
    assert_allclose(
        quantile_limits(bootstrap, [(values, level)])[0], np.quantile(resampled, [0.025, 0.975])
    )


def test_failures_that_come_together_count_once():
    events = np.array([[4]] * 3 + [[0]] * 17)
    _, limits = clustered_rate(events, np.full((20, 1), 4))
    assert_allclose(limits.ravel(), stats.binomtest(3, 20).proportion_ci())


def test_i2c2_and_discriminability():
    volumes = study(7, 3, noise={"a": 8.0})[:-2]
    x = volumes.pivot(
        index=["participant_id", "session_id"], columns="hemisphere", values="volume_mm3"
    )
    x = (x - x.mean()) / x.std()
    within = ((x - x.groupby(level=0).transform("mean")) ** 2).sum() / (20 - 7)
    wins = [
        np.linalg.norm(x.loc[a] - x.loc[b]) < np.linalg.norm(x.loc[a] - x.loc[other])
        for a, b in permutations(x.index, 2)
        for other in x.index
        if a[0] == b[0] != other[0]
    ]
    found = one(quick(volumes).tables["multivariate"], failed="excluded", span="all")
    assert found["i2c2"] == pytest.approx(1 - within.sum() / 2)
    assert found["discriminability"] == pytest.approx(np.mean(wins))
    assert max(found["i2c2_p"], found["discriminability_p"]) < 0.05
