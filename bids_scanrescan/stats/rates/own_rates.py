"""Each person's own rate, and their course for the page to draw."""

import numpy as np
import pandas as pd

from bids_scanrescan.stats.numerics.arrays import Array, only
from bids_scanrescan.stats.numerics.inference import t_estimate
from bids_scanrescan.stats.numerics.rows import Rows, whole_numbers, with_limits
from bids_scanrescan.stats.rates.designs import Effect
from bids_scanrescan.stats.rates.slopes import GroupRate
from bids_scanrescan.stats.rates.timeline import Timeline
from bids_scanrescan.stats.sample.cube import Sample

MOST_DRAWN = 250  # people of a group


class OwnRates:
    """Arrays are people by methods by measures. Scanners' shifts are taken out of every figure."""

    def __init__(self, sample: Sample, timeline: Timeline) -> None:
        self.sample, self._timeline = sample, timeline
        blank = np.full((6, len(sample.people), *sample.offered.shape), np.nan)
        self.slope, self._error, self._predicted, self._df, self.years, self._visits = blank
        followed = (people[timeline.followed[people]] for _, people in sample.by_group())
        self._drawn = np.concatenate(list(map(_spaced, followed)))
        self._courses = np.full((len(self._drawn), *sample.volumes.shape[1:]), np.nan)

    def add(self, group: GroupRate, m: int, k: int) -> None:
        model, design, fit = group.model, group.model.design, group.model.fit
        # A person's own rate is as it was, whatever their age would lead one to expect.
        expected = np.zeros(self.sample.scanned.shape)
        if group.whole and Effect.COVARIATE_RATE in group.borrowed:
            expected[group.whole.design.at] = group.whole.part(Effect.COVARIATE_RATE)
        values = model.values - model.part(Effect.SHIFT) + expected[design.at]
        n, middle = np.bincount(design.person), design.by_person(design.years)
        time = design.years - (middle / n)[design.person]
        spread = only(design.followed, design.by_person(time**2))
        slope = design.by_person(time * values) / spread
        of_visits = np.bincount(design.layout.visit, time)
        noise = fit.run_variance * spread
        noise += fit.visit_variance * np.bincount(design.layout.person, of_visits**2)
        at = (design.people, m, k)
        self.slope[at], self.years[at] = slope, design.span(design.years)
        self._error[at] = only(group.split or not design.sloped, np.sqrt(noise) / spread)
        self._df[at], self._visits[at] = design.residual_df, design.layout.visits
        if group.split:
            usual = design.by_person(time * expected[design.at]) / spread
            usual += group.rate @ fit.coefficients
            self._predicted[at] = usual + fit.predicted_lines(model.residuals[None])[1, 0]
        start = (design.by_person(values) - slope * middle) / n
        place = pd.Index(self._drawn).get_indexer(pd.Index(design.at[0]))
        drawn, change = place >= 0, values - start[design.person]
        self._courses[place[drawn], design.at[1][drawn], m, k] = change[drawn]

    def people(self) -> pd.DataFrame:
        sample, rows, order = self.sample, Rows(), np.argsort(self.sample.people, kind="stable")
        own = t_estimate(self.slope[order], self._error[order], self._df[order])
        rows.add(
            {"participant_id": sample.people[order], "group": sample.groups[order]},
            sample.method_axis,
            sample.measure_axis,
            keep=~np.isnan(own.value),
            n_visits=self._visits[order],
            years=self.years[order],
            **with_limits("rate_pct_per_year", own.value, own.limits),
            predicted_pct_per_year=self._predicted[order],
        )
        return whole_numbers(rows.frame())

    def courses(self) -> pd.DataFrame:
        sample, rows = self.sample, Rows()
        place, column = np.nonzero(~np.isnan(self._courses).all(axis=(2, 3)))
        person = self._drawn[place]
        years = self._timeline.years[person, column]
        order = np.lexsort((column, years, sample.people[person]))
        person, change = person[order], self._courses[place[order], column[order]]
        labels = {"participant_id": sample.people[person], "group": sample.groups[person]}
        rows.add(
            labels | {"scan": sample.scan_names[column[order]], "years": years[order]},
            sample.method_axis,
            sample.measure_axis,
            keep=~np.isnan(change),
            change_pct=change,
        )
        return rows.frame()


def _spaced(people: Array) -> Array:
    """People stand in order of size, so an even spacing is a fair sample."""
    places = np.linspace(0, len(people) - 1, min(len(people), MOST_DRAWN))
    return people.take(places.astype(int))
