"""The named terms of a model for some scans, and which of them those scans can tell apart."""

from collections.abc import Callable
from enum import Enum, auto
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bids_scanrescan.stats.numerics.arrays import Array
from bids_scanrescan.stats.rates.person_lines import Layout
from bids_scanrescan.stats.rates.timeline import Timeline
from bids_scanrescan.stats.sample.cube import Sample
from bids_scanrescan.study.options.measure_kinds import Kind

MOST_TERMS = 400
FEWEST_SLOPES = 3  # people, for the spread of their slopes
_MOST_INFLATION = 100  # of a rate's variance by the scanner terms
_RIDGE = 1e-10


class Effect(Enum):
    LEVEL = auto()  # of a group
    RATE = auto()  # of a group
    SHIFT = auto()  # of a scanner
    COVARIATE = auto()
    COVARIATE_RATE = auto()
    CURVE = auto()
    DRIFT = auto()  # of a scanner


class Term(NamedTuple):
    effect: Effect
    of: Any = None  # the group's name, or the number of the scanner or covariate


Terms = dict[Term, Array]  # each with its value at each scan


class Design:
    """Of the scans that are `present`, which is people by scans."""

    def __init__(self, sample: Sample, timeline: Timeline, present: Array) -> None:
        self.at = np.nonzero(present)
        opens = np.diff(self.at[0], prepend=-1) != 0
        self.starts, self.person = np.flatnonzero(opens), np.cumsum(opens) - 1
        self.people = self.at[0][self.starts]
        self.years, self.occasion = timeline.years[self.at], timeline.occasion[self.at]
        self.scanner, self.visit_number = sample.scanner[self.at], sample.visit[self.at[1]]
        self.family = sample.families[self.people]
        self.followed, self.switched = self.span(self.occasion) > 0, self.span(self.scanner) > 0
        groups, group = np.unique(sample.group_numbers[self.people], return_inverse=True)
        self.groups, self.group = sample.group_names[groups], group
        self._timed = np.unique(group[self.followed])
        self.scanners = np.flatnonzero(np.bincount(self.scanner))
        self.sloped = self.followed.sum() >= FEWEST_SLOPES
        self.may_curve = bool(self.sloped and self.occasion.max() > 1)
        opens |= np.diff(sample.sitting[self.at], prepend=-1) != 0
        times = self.years[opens] if self.sloped else np.zeros(opens.sum())
        levels = sample.measure is not Kind.CHANGE
        self.layout = Layout(np.cumsum(opens) - 1, self.person[opens], times, levels)
        self._covariates = sample.covariates

    def span(self, values: Array) -> Array:
        """For each person, from the least of their scans' values to the greatest."""
        most, least = (end.reduceat(values, self.starts) for end in (np.maximum, np.minimum))
        return np.asarray(most - least)

    def by_person(self, values: Array) -> Array:
        return np.add.reduceat(values, self.starts, axis=-1)

    @cached_property
    def follow_up(self) -> Array:
        """In years, of the people who were followed."""
        return np.asarray(self.span(self.years)[self.followed])

    @property
    def too_large(self) -> bool:
        return 2 * len(self.groups) + len(self.scanners) > MOST_TERMS

    def lines(self) -> Terms:
        """A level for each group, and a rate for each that was followed."""
        members = self.group[self.person] == np.arange(len(self.groups))[:, None]
        levels = {Term(Effect.LEVEL, x): 1.0 * members[n] for n, x in enumerate(self.groups)}
        rates = zip(self.groups[self._timed], self._rates(self.years), strict=True)
        return levels | {Term(Effect.RATE, name): rate for name, rate in rates}

    def shifts(self) -> Terms:
        return {Term(Effect.SHIFT, x): 1.0 * (self.scanner == x) for x in self.scanners[1:]}

    def covariates(self) -> Terms:
        values = dict(enumerate(self._covariates[self.at[0]].T))
        terms = {Term(Effect.COVARIATE, n): x for n, x in values.items()}
        if len(self._timed):
            terms |= {Term(Effect.COVARIATE_RATE, n): x * self.years for n, x in values.items()}
        return terms

    @cached_property
    def rates_of_sites(self) -> set[Term]:
        """Of the covariates that have one value on each scanner, as a column of sites has."""
        own, usual = (
            self._covariates[self.at[0]],
            np.empty((self.scanners[-1] + 1, self._covariates.shape[1])),
        )
        usual[self.scanner] = own
        alike = np.flatnonzero((own == usual[self.scanner]).all(axis=0))
        return {Term(Effect.COVARIATE_RATE, number) for number in alike}

    def curve(self) -> Terms:
        """Zero at the end of the usual follow-up, so that a rate is still the mean over it."""
        return {Term(Effect.CURVE): self.years * (self.years - np.median(self.follow_up))}

    def drift(self, scanner: int) -> Terms:
        return {Term(Effect.DRIFT, scanner): self.years * (self.scanner == scanner)}

    def independent(self, terms: Terms) -> tuple[list[Term], Array]:
        """Without those that earlier ones account for, as a scanner that is one group's own."""
        rows = np.array(list(terms.values()))
        judged = rows if self.layout.levels else self._within(rows)
        products, sizes = judged @ judged.T, np.einsum("ij,ij->i", rows, rows) + _RIDGE
        kept = np.linalg.cholesky(products + _RIDGE * np.diag(sizes)).diagonal() ** 2
        needed = kept > 1e3 * _RIDGE * sizes
        names = [term for term, keep in zip(terms, needed, strict=True) if keep]
        return names, rows if needed.all() else rows[needed]

    def _rates(self, time: Array) -> Array:
        return np.where(self.group[self.person] == self._timed[:, None], time, 0.0)

    def _within(self, rows: Array) -> Array:
        return np.asarray(rows - (self.by_person(rows) / np.bincount(self.person))[:, self.person])

    @cached_property
    def linked(self) -> Array:
        """Of each scanner's number: a label that it shares with those that people link it to."""
        size, first = self.scanners[-1] + 1, self.scanner[self.starts][self.person]
        links = sparse.coo_array((np.ones(len(first)), (first, self.scanner)), shape=(size, size))
        return np.asarray(sparse.csgraph.connected_components(links, directed=False)[1])

    @property
    def steps(self) -> int:
        """How many shifts are estimated within people."""
        return len(self.scanners) - len(set(self.linked[self.scanners]))

    def _inflation(self, time: Array) -> Array:
        """Of each row's variance by the shifts, where only scans of one person are compared."""
        met = np.unique(self.scanner[self.switched[self.person]])
        terms = self._within(np.vstack([time, self.scanner == met[:, None]]))
        return _inflation(terms)[: len(time)]

    def entangled(self, time: Array) -> Array:
        """Whether a course through the scanners accounts for all of this time of each scan."""
        return np.asarray(self._inflation(time) > _RIDGE**-0.5)

    @cached_property
    def curve_is_a_shift(self) -> bool:
        """As when everyone changed scanner before the last of three visits."""
        if not (self.may_curve and self.switched.any()):
            return False
        return bool(self.entangled(np.vstack([self.occasion**2, self._rates(self.occasion)]))[0])

    @cached_property
    def confounded(self) -> Array:
        """The groups whose rate cannot be told from a change of scanner.

        Dates that merely scatter about the planned visits would tell them apart on paper, so the
        occasions must do so too.
        """
        if self.too_large or not self.switched.any():
            return np.array([], object)
        weak = self._inflation(self._rates(self.years)) > _MOST_INFLATION
        return np.asarray(
            self.groups[self._timed[weak | self.entangled(self._rates(self.occasion))]]
        )

    @cached_property
    def mixed(self) -> Array:
        """Of each scanner's number: a label that it shares with those that a group links it to."""
        size, groups = self.scanners[-1] + 1, len(self.groups)
        ends = (self.scanner, size + self.group[self.person])
        links = sparse.coo_array((np.ones(len(self.person)), ends), shape=(size + groups,) * 2)
        return np.asarray(sparse.csgraph.connected_components(links, directed=False)[1][:size])

    @cached_property
    def residual_df(self) -> int:
        """Of visits about their lines. Two that are days apart leave no room for a slope."""
        lines = self.followed.sum() if self.sloped else len(self._timed)
        spare = len(self.layout.person) - len(self.people) - lines - self.steps
        return max(int(spare), 0)


def _inflation(terms: Array) -> Array:
    """Variance inflation factors; about 1 / `_RIDGE` for a term that the others account for."""
    products = terms @ terms.T
    sizes = np.sqrt(np.maximum(products.diagonal(), _RIDGE))
    return np.linalg.inv(products / np.outer(sizes, sizes) + _RIDGE * np.eye(len(terms))).diagonal()


def designer(sample: Sample, timeline: Timeline) -> Callable[[Array], Design]:
    """Most measures have the same scans, and so share a design; the last few are kept."""

    # Where change curves, one measure needs a design for each group up to each visit.
    @lru_cache(maxsize=(len(sample.group_names) + 1) * (len(sample.visit) + 1))
    def design(key: bytes) -> Design:
        return Design(sample, timeline, np.frombuffer(key, bool).reshape(sample.scanned.shape))

    return lambda present: design(present.tobytes())
