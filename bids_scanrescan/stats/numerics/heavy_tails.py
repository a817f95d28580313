"""Limits of a root mean square that still cover when a few errors are far larger than the rest."""

from typing import NamedTuple

import numpy as np

from bids_scanrescan.stats.numerics.arrays import Array, only, sum_by
from bids_scanrescan.stats.numerics.inference import sd_limits

# Many samples of heavy-tailed errors miss the tail and look Gaussian, and it is those whose upper
# limit falls short. So that limit adds this to the inflation. See benchmarks/stats_coverage.py.
_UNSEEN_INFLATION = 1
FEWEST_DF = 2
_ABSURD = 100


class EffectiveDf(NamedTuple):
    """Degrees of freedom for the lower and for the upper limit."""

    low: Array
    high: Array

    @classmethod
    def of(cls, sums: Array, terms: Array, df: Array, families: Array) -> "EffectiveDf":
        """From each person's sum and number of squares (axis 0), and Gaussian errors' `df`."""
        sums, terms = (sum_by(families, x, families.max(initial=0) + 1) for x in (sums, terms))
        n, total = (terms > 0).sum(axis=0), sums.sum(axis=0)
        deviations = sums - terms * total / terms.sum(axis=0)
        inflation = (deviations**2).sum(axis=0) / total**2 * n / (n - 1) * df / 2
        inflation = np.fmax(only(n > 1, inflation), 1)
        # Even errors that are all one person's leave the fewest that are ever used.
        spare = np.maximum(df - FEWEST_DF, 0)
        return cls(*(FEWEST_DF + spare / x for x in (inflation, inflation + _UNSEEN_INFLATION)))

    def limits(self, sd: Array) -> Array:
        return np.stack([sd_limits(sd, self.low)[0], sd_limits(sd, self.high)[1]])


def stated_limits(value: Array, limits: Array) -> Array:
    """A limit a hundred times its positive estimate, or a hundredth of it, says only "no limit"."""
    low, high = limits
    return np.stack([np.where(low < value / _ABSURD, 0, low), only(high < value * _ABSURD, high)])
