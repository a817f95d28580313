"""The one record of what a study measured. Every decision is a function of such records.

Figures are in percent, or percent a year. One that the design cannot give is NaN.
"""

from dataclasses import dataclass
from math import inf, isnan, nan

from bids_scanrescan.study.results.reasons import Reason
from bids_scanrescan.study.spans import Span
from bids_scanrescan.study.structures import MISSING


@dataclass(frozen=True)
class Sd:
    """A standard deviation, or the reason that there is none. A stated one has infinite `df`."""

    value: float = nan
    df: float = nan
    reason: Reason | None = None

    @property
    def known(self) -> bool:
        return not isnan(self.value)


@dataclass(frozen=True)
class Error:
    """The headline's error: that of one scan, as a within-person CV."""

    scan: Sd = Sd(reason=Reason.NO_RESCANS)  # its df is lowered for heavy tails
    gaussian_df: float = nan
    span: Span | None = None
    people: int = 0
    run: Sd = Sd(reason=Reason.NO_RUNS)  # the part of it that a second scan of a visit averages
    failing: float = 0.0  # the share of scans


@dataclass(frozen=True)
class Course:
    """One group's change over a follow-up, in 100 ln(value).

    If the visits had no dates, `years` is NaN and the figures are per interval between two visits.
    """

    people: int  # who were followed
    years: float  # the median follow-up
    rate: float
    rate_se: float
    rate_df: float
    measured_sd: Sd  # of people's measured rates: their true spread, and error
    leverage: float  # the error variance of a typical person's rate, over that of a visit's mean
    true_sd: Sd = Sd(reason=Reason.TWO_VISITS)  # of people's true rates
    scan: Sd = Sd(reason=Reason.TWO_VISITS)  # of one scan about the person's line
    run: Sd = Sd(reason=Reason.NO_RUNS)  # the part of it that a second scan of a visit averages
    runs_per_visit: float = 1.0
    intercept_sd: float = nan
    covariance: float = 0.0  # of people's intercepts and rates
    failing: float = 0.0  # the share of scans
    dropout: float = 0.0  # the share of people who were not followed to the end
    months: float = inf  # it rests on the visits up to this month
    caveats: tuple[Reason, ...] = ()


@dataclass(frozen=True)
class Share:
    """The part of a true change that a method finds; 1 is all. One person gives no `error`."""

    value: float
    error: float
    people: int
    kinds: str
    loss_pct: float
    source: str


@dataclass(frozen=True)
class Scanner:
    """A scanner, a site or a protocol."""

    name: str
    people: int
    error: Sd


@dataclass(frozen=True)
class Estimates:
    """Of one method, structure, side and group. Left and right together are the side `both`.

    The group is `all` where no group was followed and one error holds for everyone.
    """

    method: str = MISSING
    structure: str = MISSING
    hemisphere: str = MISSING
    group: str = MISSING
    error: Error = Error()
    course: Course | None = None  # of the whole follow-up
    early: tuple[Course, ...] = ()  # where the change curves: of its first visits, shortest first
    no_course: Reason | None = Reason.NOT_FOLLOWED
    months: tuple[float, ...] = ()  # the study's own schedule, if it is a dated follow-up
    share: Share | None = None
    scanners: tuple[Scanner, ...] = ()
    between_scanners: Error = Error()  # of one scan, where the scans compared differ in scanner
    switch_sd: float = nan  # between people, of the shift from one scanner to another
    covariates: tuple[str, ...] = ()  # for which the courses are adjusted
    caveats: tuple[Reason, ...] = ()  # the assumptions that failed, other than a course's own

    @property
    def poor_icc(self) -> bool:
        return Reason.POOR_ICC in self.caveats

    def course_over(self, months: float) -> Course | None:
        """The one for a trial of this length: of the first visits that reach so far."""
        # A visit that is planned for a month is made some weeks before or after it.
        return next((x for x in self.early if x.months >= 0.9 * months), self.course)
