"""Change scores: run s at baseline joins run s at follow-up, so that no scan is used twice."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from bids_scanrescan.stats.numerics.arrays import Array, first_present, only, variance
from bids_scanrescan.stats.sample.cube import Sample
from bids_scanrescan.stats.sample.scan_sets import span_between
from bids_scanrescan.study.errors import UserError
from bids_scanrescan.study.table.scan_order import run_letter

OUTCOMES = ("ul", "pct")


def squared_differences(scores: Array) -> Array:
    """The mean squared difference between a person's measurements (axis 1) of one change."""
    return 2 * variance(scores, axis=1)


def first_two(scores: Array) -> tuple[Array, Array]:
    """Each person's first two measurements of the change."""
    chosen = np.take_along_axis(scores, first_present(scores, 2), axis=1)
    return chosen[:, 0], chosen[:, 1]


@dataclass(frozen=True)
class Changes:
    """Arrays are people by pairs by methods by measures."""

    sample: Sample
    before: Array  # the scan of each pair at baseline
    after: Array

    def of(self, sample: Sample) -> "Changes":
        """The same scans, for other measures of them."""
        return Changes(sample, self.before, self.after)

    def scores(self, outcome: str, failed: str) -> Array:
        volumes = self.sample.values(failed)
        change = volumes[:, self.after] - volumes[:, self.before]
        return np.asarray(change if outcome == "ul" else 100 * change / volumes[:, self.before])

    @cached_property
    def present(self) -> Array:
        return np.asarray(~np.isnan(self.scores("ul", "included")))

    @cached_property
    def failed(self) -> Array:
        failed = self.sample.failed
        return np.asarray((failed[:, self.before] | failed[:, self.after]) & self.present)

    @cached_property
    def repeated(self) -> Array:
        """Method by measure: whether anyone's change was measured twice."""
        return np.asarray((self.present.sum(axis=1) > 1).any(axis=0))

    @cached_property
    def modelled(self) -> Array:
        """Likewise, but a tool's `-pair` results take the place of its `-long` ones."""
        methods, modelled = self.sample.methods, self.repeated.copy()
        for a, long in enumerate(methods):
            for b, pair in enumerate(methods):
                if (long.stream, pair.stream) == ("long", "pair") and long.family == pair.family:
                    modelled[a] &= ~self.repeated[b]
        return modelled

    @cached_property
    def spans(self) -> tuple[Array, Array]:
        """Each person's span, and days from baseline to follow-up."""
        columns = np.concatenate([self.before, self.after])
        gaps = self.sample.days[:, self.after] - self.sample.days[:, self.before]
        days = np.maximum(np.abs(np.fmax.reduce(gaps, axis=1)), self.sample.least_gap)
        return span_between(self.sample, columns)[0], only(self.present.any(axis=(1, 2, 3)), days)

    @property
    def visits(self) -> tuple[int, int]:
        """Baseline and follow-up, counted from 1."""
        return self.sample.visit[self.before[0]] + 1, self.sample.visit[self.after[0]] + 1

    @property
    def pair_axis(self) -> dict[str, list[str]]:
        return {"pair": [run_letter(run) for run in self.sample.run[self.before]]}


def find_changes(sample: Sample) -> Changes | None:
    """Between the stated visits, or else those that most people have, furthest apart."""
    visits = sample.visit.max() + 1
    has = np.zeros((visits, sample.run.max() + 1, len(sample.people)), bool)
    has[sample.visit, sample.run] = sample.scanned.T

    def merit(pair: tuple[int, int]) -> tuple[int, int, int]:
        joined = (has[pair[0]] & has[pair[1]]).sum(axis=0)
        return (joined > 1).sum(), (joined > 0).sum(), pair[1] - pair[0]

    if stated := sample.options.change_visits:
        chosen = (stated[0] - 1, stated[1] - 1)
        if stated[1] > visits or not merit(chosen)[1]:
            cause = f"nobody has the same run at visits {stated[0]} and {stated[1]}"
            raise UserError("--change-visits", cause, f"The visits are: {sample.visit_order}.")
    # Among several visits in no order, as to one scanner after another, none is a follow-up.
    elif visits == 2 or (visits > 2 and sample.scans["in_order"].all()):
        chosen = max(combinations(range(visits), 2), key=merit)
    else:
        return None
    runs = np.flatnonzero((has[chosen[0]] & has[chosen[1]]).any(axis=1))
    before, after = (
        np.flatnonzero((sample.visit == v) & np.isin(sample.run, runs)) for v in chosen
    )
    changes = Changes(sample, before, after)
    return changes if changes.present.any() else None
