"""Variation within a person, over the scans that a span compares."""

from dataclasses import dataclass

import numpy as np

from bids_scanrescan.stats.numerics.arrays import Array, count, mean, only, sum_by, variance, zeroed
from bids_scanrescan.stats.reliability import icc
from bids_scanrescan.stats.reliability.drift import without_drift
from bids_scanrescan.stats.sample.cube import Sample
from bids_scanrescan.stats.sample.scan_sets import ScanSets
from bids_scanrescan.study.spans import Span


@dataclass(frozen=True)
class Within:
    """Each array has a row per set of scans, which is NaN where fewer than two occasions remain.

    Half the mean squared difference between scans of different occasions is `across + inside`.
    With one scan an occasion, that is the plain variance.
    """

    sets: ScanSets
    values: Array
    occasion_means: Array
    across: Array
    inside: Array
    lost: Array  # degrees of freedom, to the drift that was taken out

    @classmethod
    def of(cls, sets: ScanSets, volumes: Array) -> "Within":
        """`volumes` are people by scans by measures."""
        (values, lost), members = without_drift(sets, volumes), sets.members
        sizes = members @ ~np.isnan(values)
        # Sums about the largest value, so that equal volumes give a variance of exactly zero.
        top = np.fmax.reduce(values, axis=1, keepdims=True)
        shifted = zeroed(values - top)
        means = members @ shifted / sizes
        across = variance(means, axis=1)
        inside = mean(np.maximum(members @ shifted**2 / sizes - means**2, 0), axis=1)
        used = ~np.isnan(across)
        kept = used[:, None]
        values, means = only(kept, values), only(kept, means + top)
        return cls(sets, values, means, across, only(used, inside), lost * used)

    @property
    def variance(self) -> Array:
        return np.asarray(self.across + self.inside)

    @property
    def level(self) -> Array:
        return mean(self.occasion_means, axis=1)

    @property
    def squared_cv(self) -> Array:
        return np.asarray(1e4 * self.variance / self.level**2)

    def by_person(self, values: Array, people: int) -> tuple[Array, Array]:
        """Each person's sum of `values`, and number of them."""
        sums, n = (sum_by(self.sets.person, x, people) for x in (values, ~np.isnan(values)))
        return sums, n

    def dfs(self) -> tuple[Array, Array]:
        """Each set's, between occasions and inside them."""
        occasions = count(self.occasion_means, axis=1)
        return np.maximum(occasions - 1 - self.lost, 0), count(self.values, axis=1) - occasions

    def df(self) -> Array:
        """Satterthwaite's for the mean of `variance`; the sum of k - 1 in a balanced design."""
        total, spread = np.zeros((2, self.across.shape[1]))
        for part, df in zip((self.across, self.inside), self.dfs(), strict=True):
            size, used = np.nansum(part, axis=0), df > 0
            total += size
            spread += zeroed(size**2 * mean(only(used, 1 / df)) / used.sum(axis=0))
        return np.where(total > 0, total**2 / spread, self.dfs()[0].sum(axis=0))

    def clustering(self) -> Array:
        """The factor by which the likeness of one person's sets lowers `df`."""
        people = self.sets.person.max() + 1
        deviations = self.squared_cv - mean(self.squared_cv)
        sums, n = self.by_person(deviations, people)
        factor = (sums**2).sum(axis=0) / np.nansum(deviations**2, axis=0)
        most = n.sum(axis=0) / (n > 0).sum(axis=0)
        few = (n > 0).sum(axis=0) < icc.MIN_PEOPLE
        return np.asarray(np.where(few, most, np.fmin(factor, most).clip(1)))

    def mean_squares(self, families: Array) -> icc.MeanSquares:
        """Henderson's, with each set a row and each scan label a column."""
        found = np.full((self.values.shape[2], len(icc.MeanSquares._fields)), np.nan)
        unrelated = np.zeros(len(found))
        for measure, values in enumerate(np.moveaxis(self.values, 2, 0)):
            cells = np.nonzero(~np.isnan(values))
            people = np.unique(self.sets.person[cells[0]])
            unrelated[measure] = len(np.unique(families[people]))
            if len(people) >= icc.MIN_PEOPLE:
                found[measure] = icc.henderson(values[cells], cells[0], self.sets.column[cells])
        table = icc.MeanSquares(*found.T)
        # A second visit, or a relative, says little more about the spread between people,
        # and the runs of a visit share that day's error.
        df_across, df_inside = (df.sum(axis=0) for df in self.dfs())
        inside = np.nansum(self.inside * count(self.values, axis=1), axis=0)
        whole = df_across + df_inside + self.lost.sum(axis=0)
        share = (inside / (table.within * whole)).clip(0, 1)
        effective = 1 / ((1 - share) ** 2 / df_across + zeroed(share**2 / df_inside))
        shrink = np.fmin(effective / whole, 1)
        return table._replace(
            df_people=np.minimum(table.df_people, unrelated - 1),
            df_residual=table.df_residual * shrink,
        )


def sets_for(sample: Sample, sets: ScanSets, *methods: int) -> ScanSets:
    """A `-pair` method links visits only through the template of one run."""
    if sets.span == Span.SAME_VISIT or all(sample.methods[m].stream != "pair" for m in methods):
        return sets
    by_run = sets.split(np.broadcast_to(sample.run, sample.days.shape))
    return by_run if len(by_run) else sets
