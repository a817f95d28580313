"""When each scan was made, counted from that person's first."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bids_scanrescan.stats.numerics.arrays import Array, count, mean, median, only
from bids_scanrescan.stats.sample.cube import Sample
from bids_scanrescan.study.spans import DAYS_IN_A_YEAR, STEADY_DAYS

ATTENDED = 0.25  # of the people followed, for a visit to be part of the study's schedule


@dataclass(frozen=True)
class Timeline:
    """Arrays are people by scans. Of a person with no dates, only the first visit has a time."""

    years: Array  # of the scan's visit
    occasion: Array  # from 0; visits within `STEADY_DAYS` of an occasion's first belong to it
    undated: Array  # of each person: whether any visit has no time
    visit_years: Array  # person by visit

    @classmethod
    def of(cls, sample: Sample) -> "Timeline":
        days = only(sample.scanned, sample.days)
        if not sample.scans["in_order"].all():  # a stated interval, for visits in no order
            dated = np.zeros(days.shape, bool)
            dated[sample.scans["person"], sample.scans["column"]] = sample.scans["day"].notna()
            days = np.where(dated.any(axis=1, keepdims=True), days, days * 0)
        first = sample.visit[sample.scanned.argmax(axis=1), None] == sample.visit
        days[first & sample.scanned & (count(days, 1) == 0)[:, None]] = 0
        days -= np.fmin.reduce(days, axis=1, keepdims=True)
        visits = range(sample.visit.max() + 1)
        of_visits = np.stack([mean(days[:, sample.visit == each], 1) for each in visits], axis=1)
        occasion, everyone = np.zeros(of_visits.shape, int), np.arange(len(days))
        start, number = np.fmin.reduce(of_visits, axis=1), np.zeros(len(days), int)
        for visit in np.argsort(of_visits, axis=1, kind="stable").T:
            day = of_visits[everyone, visit]
            opens = day - start > STEADY_DAYS
            start, number = np.where(opens, day, start), number + opens
            occasion[everyone, visit] = number
        years = only(sample.scanned, of_visits[:, sample.visit]) / DAYS_IN_A_YEAR
        undated = np.asarray((sample.scanned & np.isnan(years)).any(axis=1))
        return cls(years, occasion[:, sample.visit], undated, of_visits / DAYS_IN_A_YEAR)

    @cached_property
    def followed(self) -> Array:
        """Of each person: whether they had time to change."""
        return np.asarray((self.occasion > 0).any(axis=1))

    def schedule(self, visits: tuple[int, int] | None = None) -> tuple[float, ...]:
        """The median month of each visit that many of those followed attended, or of these two."""
        years = self.visit_years[self.followed]
        if visits:
            years = years[:, [visits[1] - 1]] - years[:, [visits[0] - 1]]
        months = np.round(12 * median(years))[count(years) >= ATTENDED * max(len(years), 1)]
        return tuple(np.unique(np.append(months, 0)).tolist())
