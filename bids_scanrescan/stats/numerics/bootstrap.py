"""Resampling whole families, which are mostly single people.

A resample is a column of counts, so that its sums are one product.
"""

import zlib
from functools import lru_cache

import numpy as np
import pandas as pd
from scipy import special

from bids_scanrescan.stats.numerics.arrays import Array, count, finite, only, quantiles, variance
from bids_scanrescan.stats.numerics.inference import TAILS, Estimate, sd_limits, t_estimate
from bids_scanrescan.study.errors import UserError

# With fewer people the intervals cover too seldom: see benchmarks/stats_coverage.py.
MIN_PEOPLE = 6
_MIN_STRATUM = 10
_MAX_COUNTS = 50_000_000


class Bootstrap:
    def __init__(self, groups: Array, families: Array, resamples: int | None, seed: int) -> None:
        self.resamples = resamples or (2000 if len(groups) <= 2000 else 500)
        self.seed = seed
        if resamples and resamples * len(groups) > _MAX_COUNTS:
            cause = f"{resamples} resamples of {len(groups)} people would not fit in memory"
            raise UserError("--resamples", cause, f"Give at most {_MAX_COUNTS // len(groups)}.")
        self._groups = np.unique(groups, return_inverse=True)[1]
        self._families = families
        self._cached = lru_cache(maxsize=3)(self._draw)

    def generator(self, people: Array) -> np.random.Generator:
        """The same stream for the same people, and an independent one for others."""
        return np.random.default_rng([self.seed, zlib.crc32(people.astype("<i8").tobytes())])

    def counts(self, people: Array) -> Array:
        """How often each resample (a column) draws each of these people, given by their indices."""
        return self._cached(people.astype(np.int64).tobytes())

    def _draw(self, key: bytes) -> Array:
        people = np.frombuffer(key, np.int64)
        family = pd.factorize(self._families[people])[0]
        firsts = people[np.unique(family, return_index=True)[1]]
        _, strata, sizes = np.unique(self._groups[firsts], return_inverse=True, return_counts=True)
        # Resampling within small groups would hide much of the variation.
        if (sizes < _MIN_STRATUM).any():
            strata = np.zeros_like(strata)
        generator, counts = self.generator(people), np.empty((len(firsts), self.resamples))
        for stratum in np.unique(strata):
            members = strata == stratum
            n = members.sum()
            drawn = generator.integers(n, size=(self.resamples, n)) * self.resamples
            drawn += np.arange(self.resamples)[:, None]
            counts[members] = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(n, -1)
        return counts if len(firsts) == len(people) else counts[family]

    def sums(self, present: Array, *values: Array) -> list[Array]:
        """Resampled sums over the people with anything `present`. The first row is the sample's."""
        people = np.flatnonzero(present.reshape(len(present), -1).any(axis=1))
        parts = [x.reshape(len(x), -1)[people] for x in values]
        own, ends = np.hstack(parts, dtype=float), np.cumsum([x.shape[1] for x in parts])
        sums = np.split(np.vstack([own.sum(axis=0), self.counts(people).T @ own]), ends[:-1], 1)
        return [x.reshape(len(x), *like.shape[1:]) for x, like in zip(sums, values, strict=True)]

    def _studentised(self, top: Array, bottom: Array) -> tuple[Array, Array, Array, Array]:
        present = (top > 0) | (bottom > 0)
        a, b, aa, ab, bb = self.sums(present, top, bottom, top**2, top * bottom, bottom**2)
        value, n = np.log(a / b), present.sum(axis=0)
        error = np.sqrt(np.maximum(aa / a**2 - 2 * ab / (a * b) + bb / b**2, 0))
        usable = (n >= MIN_PEOPLE) & (error[0] > 1e-7)
        return value[0], only(usable, error[0]), (value[1:] - value[0]) / error[1:], n

    def mean_square_limits(self, squares: Array, n: Array) -> Array:
        """Studentised limits of a root mean square, from each person's sum and count of squares."""
        value, error, pivots, people = self._studentised(squares, n)
        low, high = np.exp((value - quantiles(pivots, TAILS[::-1]) * error) / 2)
        # Resamples that lack one wild person have pivots without bound. But no resample errs more
        # than its worst person does, so only Gaussian theory can put the limit higher than that.
        worst = np.sqrt(np.fmax.reduce(squares / n, axis=0))
        most = np.fmax(worst, sd_limits(np.exp(value / 2), people)[1])
        return finite(np.stack([low, np.minimum(high, most)]))

    def log_ratio(self, top: Array, bottom: Array) -> Estimate:
        """The logarithm of a ratio of two sums over people, with a symmetric studentised test."""
        value, error, pivots, n = self._studentised(top, bottom)
        pivots, t = np.abs(pivots), np.abs(value / error)
        critical = quantiles(pivots, [TAILS[1] - TAILS[0]])[0]
        beyond = (pivots >= t).sum(axis=0)
        p = (beyond + 1) / (count(pivots) + 1)
        # Past the last resample, a t tail keeps p small enough to survive many comparisons.
        tail = 2 * special.stdtr(n - 1, -t * special.stdtrit(n - 1, TAILS[1]) / critical)
        p = only(np.isfinite(t), np.where(beyond > 0, p, np.minimum(p, tail)))
        return Estimate(value, finite(value + np.multiply.outer([-1, 1], critical * error)), p)


def normal_estimate(replicates: Array, n: Array | int) -> Estimate:
    """For a statistic on a scale where it is near normal; the first row is the sample's own."""
    error = np.sqrt(variance(finite(replicates[1:])) * n / np.subtract(n, 1))
    usable = np.greater_equal(n, MIN_PEOPLE) & (error > 1e-12)
    return t_estimate(finite(replicates[0]), only(usable, error), np.subtract(n, 1))


def quantile_limits(bootstrap: Bootstrap, cases: list[tuple[Array, float]]) -> Array:
    """Percentile limits of each case's quantile. Its values have a row for each person."""
    # Everyone is resampled, so that all the cases share one product with the counts.
    counts = bootstrap.counts(np.arange(size := len(cases[0][0])))
    windows, owned = [], []
    for values, level in cases:
        present = ~np.isnan(values)
        order = np.argsort(values[present], kind="stable")
        ordered, owner = values[present][order], np.nonzero(present)[0][order]
        # Only the ranks near the quantile can hold it in a resample.
        n, centre = len(ordered), int(level * len(ordered))
        reach = int(4 * np.sqrt(n * level * (1 - level) * values.shape[1])) + 10
        near = slice(max(centre - reach, 0), centre + reach)
        windows.append((ordered[near], owner[near], level, present.any(axis=1).sum()))
        owned += [np.bincount(x, minlength=size) for x in (owner[: near.start], owner)]
    limits, sums = np.full((len(cases), 2), np.nan), np.array(owned, float) @ counts
    for case, (ordered, owner, level, people) in enumerate(windows):
        reached, total = sums[2 * case : 2 * case + 2]
        rank, needed = np.zeros(len(total), int), level * total
        for person in owner[:-1]:
            reached += counts[person]
            rank += reached < needed
        if people >= MIN_PEOPLE:
            limits[case] = quantiles(only(total > 0, ordered[rank]), TAILS)
    return limits
