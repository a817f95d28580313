"""What a trial's size rests on: a record's figures, or those stated in their place.

Each figure is an array. It holds the estimate, and then its value when each uncertain input in turn
stands at its lower and at its upper 95% limit. `interval` joins those into one interval.
"""

from dataclasses import dataclass, replace
from enum import IntEnum
from math import inf, isnan, nan

import numpy as np

from bids_scanrescan.stats.numerics.arrays import Array
from bids_scanrescan.stats.numerics.inference import sd_limits, t_estimate
from bids_scanrescan.stats.planning.schedules import leverage
from bids_scanrescan.study.errors import UserError, some
from bids_scanrescan.study.options.trial import Trial
from bids_scanrescan.study.results.estimates import Course, Error, Estimates, Sd, Share
from bids_scanrescan.study.results.reasons import Reason
from bids_scanrescan.study.spans import Span

_SAME_LEVERAGE = 0.1
_OF_SPAN = {Span.SAME_VISIT: Reason.SAME_VISIT, Span.UNKNOWN: Reason.UNDATED_RESCANS}


class Input(IntEnum):
    RATE, SPREAD, ERROR, SHARE, GUESS = range(5)


def varied(which: Input, value: float, limits: Array | tuple[float, float]) -> Array:
    values = np.full(1 + 2 * len(Input), value, float)
    values[1 + 2 * which : 3 + 2 * which] = limits
    return values


def interval(values: Array) -> Array:
    """The estimate and its limits. Distances add in quadrature on logs (Zou and Donner 2008)."""
    moves = np.log(np.maximum(values[1:], 0) / values[0]).reshape(-1, 2)
    down, up = np.minimum(moves.min(axis=1), 0), np.maximum(moves.max(axis=1), 0)
    return np.asarray(values[0] * np.exp([0, -np.sqrt(down @ down), np.sqrt(up @ up)]))


def _variance(which: Input, sd: Sd) -> Array:
    limits = (sd.value, sd.value) if sd.df == inf else sd_limits(np.array(sd.value), sd.df)
    return varied(which, sd.value, limits) ** 2


def applied_share(share: Share | None) -> Array:
    """Never above 1, so that no share makes a trial smaller."""
    if share is None:
        return varied(Input.SHARE, 1, (1, 1))
    limits = t_estimate(np.array(share.value), np.array(share.error), share.people - 1).limits
    return np.minimum(varied(Input.SHARE, share.value, limits), 1)


def mean_rate(course: Course, normal: Course | None) -> Array:
    """A group's rate, less the one that a treatment cannot slow."""
    rate, error, df = course.rate, course.rate_se, course.rate_df
    if normal:
        rate, error = rate - normal.rate, np.hypot(error, normal.rate_se)
        df = error**4 / (course.rate_se**4 / df + normal.rate_se**4 / normal.rate_df)
    return varied(Input.RATE, rate, t_estimate(np.array(rate), np.array(error), df).limits)


@dataclass(frozen=True)
class Variances:
    """Of people's true rates, and of a visit's error with one scan and with two."""

    slope: Array
    one: Array
    two: Array
    caveats: tuple[Reason, ...] = ()
    split: bool = True  # whether the pilot could tell the first from the others
    of_starts: tuple[float, ...] = ()  # the variance of intercepts, and their covariance with rates

    @classmethod
    def of_error(cls, slope: Array, scan: Sd, run: Sd) -> "Variances":
        one = _variance(Input.ERROR, scan)
        if run.known:  # a second scan halves the runs' error, and leaves the day's
            return cls(slope, one, one * (1 - min(run.value**2 / one[0], 1) / 2))
        least_gain = 0.5 if scan.df == inf else 1  # stated figures have no interval
        return cls(
            slope, one, one * varied(Input.GUESS, 0.5, (0.5, least_gain)), (Reason.BEST_CASE,)
        )

    @classmethod
    def of_rescans(cls, error: Error, true_sd: Array) -> "Variances":
        found = cls.of_error(true_sd**2, error.scan, error.run)
        said = [_OF_SPAN[error.span]] if error.span in _OF_SPAN else []
        return replace(found, caveats=(*said, *found.caveats))

    @classmethod
    def of_course(cls, course: Course, months: tuple[float, ...]) -> "Variances":
        measured = _variance(Input.SPREAD, course.measured_sd)
        run = course.run.value**2 if course.run.known else 0
        if course.true_sd.known:
            # The spread of true rates is what error leaves of the measured one.
            scan = _variance(Input.ERROR, course.scan)
            error = course.leverage * (scan[0] - run + run / course.runs_per_visit) * scan / scan[0]
            slope = course.true_sd.value**2 + (measured - measured[0]) - (error - error[0])
            found = cls.of_error(np.maximum(slope, 0), course.scan, course.run)
            return replace(found, of_starts=(course.intercept_sd**2, course.covariance))
        # Two visits leave a spread that may be true or may be error. Take the worse for the trial.
        left = np.maximum(measured - course.leverage * run / course.runs_per_visit, 0)
        gain = leverage(months) / course.leverage
        as_error = varied(Input.GUESS, gain > 1, (0, 1))
        one = as_error * left / course.leverage + run
        said = (Reason.TWO_VISITS,) if abs(gain - 1) > _SAME_LEVERAGE else ()
        return cls((1 - as_error) * left, one, one - (run or nan) / 2, said, split=False)


def own_error(record: Estimates, trial: Trial) -> Sd | None:
    """The error that the trial states in place of the pilot's: a figure, or one scanner's."""
    if trial.error_sd_pct is not None:
        return Sd(trial.error_sd_pct, inf)
    if trial.scanner is None:
        return None
    known = {each.name: each.error for each in record.scanners if each.error.known}
    if trial.scanner not in known:
        others = some(sorted(known), 12)
        remedy = f"Leave it out, or choose from {others}." if others else "Leave it out."
        cause = f"the results do not give the error of {trial.scanner}"
        raise UserError("--scanner", cause, remedy)
    return known[trial.scanner]


def usable_course(record: Estimates, trial: Trial) -> Course | None:
    """Undated visits are a follow-up only if the question says so, and they give no yearly rate."""
    course = record.course_over(trial.months[-1]) if trial.months else record.course
    if course and isnan(course.years):
        meant = trial.slowing_pct is not None or trial.true_change_sd_pct == "measured"
        return course if meant and not trial.months else None
    return course
