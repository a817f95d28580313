"""Textbook intervals and p values, on whole arrays at once."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special
from statsmodels.stats.multitest import fdrcorrection

from bids_scanrescan.stats.numerics.arrays import Array, count, mean, sum_by, variance

ALPHA = 0.05
CLEAR = 0.01  # the p below which an assumption is said to have failed
TAILS = (ALPHA / 2, 1 - ALPHA / 2)
# Both papers round the normal quantile in limits of agreement, and so do their formulas here.
LIMIT_Z = 1.96
MAD_TO_SD = 1.4826
REPEATABILITY = LIMIT_Z * 2**0.5


class Estimate(NamedTuple):
    value: Array
    limits: Array  # low and high along the first axis
    p: Array  # of the test that the value is zero


class Contrast(NamedTuple):
    value: Array
    error: Array
    df: Array

    @property
    def estimate(self) -> Estimate:
        return t_estimate(*self)


def t_estimate(value: Array, error: Array, df: Array | float) -> Estimate:
    half = special.stdtrit(df, TAILS[1]) * error
    p = 2 * special.stdtr(df, -np.abs(value / error))
    return Estimate(value, np.stack([value - half, value + half]), p)


def mean_estimate(values: Array) -> Estimate:
    """The mean of independent values down the first axis."""
    n = count(values)
    return t_estimate(mean(values), np.sqrt(variance(values) / n), n - 1)


def mean_of_relatives(values: Array, families: Array) -> Contrast:
    """The mean down the first axis. Its error comes from the spread between families."""
    centre, size = mean(values), families.max() + 1
    n = (sum_by(families, ~np.isnan(values), size) > 0).sum(axis=0)
    squares = (sum_by(families, values - centre, size) ** 2).sum(axis=0)
    return Contrast(centre, np.sqrt(squares * n / (n - 1)) / count(values), n - 1)


def sd_limits(sd: Array, df: Array | float) -> Array:
    return np.stack([sd * np.sqrt(df / special.chdtri(df, tail)) for tail in TAILS])


def f_quantiles(df1: Array | float, df2: Array | float) -> Array:
    """The upper and the lower 2.5% point."""
    return np.stack([special.fdtri(df1, df2, tail) for tail in TAILS[::-1]])


def variances_differ(variances: Array, dfs: Array) -> Array:
    """Clearly, by the F test. The two stand along the first axis."""
    tail = special.fdtr(dfs[0], dfs[1], variances[0] / variances[1])
    return np.asarray(2 * np.minimum(tail, 1 - tail) < CLEAR)


def holm(p: Array) -> Array:
    """statsmodels' version runs the garbage collector on each call, which costs seconds here."""
    order = np.argsort(p)
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)


def benjamini_hochberg(p: Array) -> Array:
    return np.asarray(fdrcorrection(p)[1])


def adjusted(
    table: pd.DataFrame, within: list[str], adjust: Callable[[Array], Array], column: str = "p"
) -> Array:
    """Adjust each family of p values, which is the rows that agree in the columns `within`."""
    p = table[column].to_numpy(dtype=float, copy=True)
    for rows in table.groupby(within, sort=False).indices.values():
        tested = np.asarray(rows)[~np.isnan(p[rows])]
        if len(tested) > 1:
            p[tested] = adjust(p[tested])
    return p


def with_adjusted_p(table: pd.DataFrame, within: list[str]) -> pd.DataFrame:
    """Holm across pairs of methods, and Benjamini-Hochberg across structures."""
    if table.empty:
        return table
    place = [name for name in ("structure", "hemisphere") if name in table]
    return table.assign(
        p_holm=adjusted(table, [*within, *place], holm),
        p_bh=across_structures(table, within, "p"),
    )


def across_structures(table: pd.DataFrame, within: list[str], column: str) -> Array:
    # The test of all structures together is a family of its own.
    table = table.assign(overall=table["structure"] == "all")
    return adjusted(table, [*within, "method_a", "method_b", "overall"], benjamini_hochberg, column)
