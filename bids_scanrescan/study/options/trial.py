"""The choices that the planner leaves to the user."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from bids_scanrescan.study.errors import UserError

MOST_VISITS, LAST_MONTH = 120, 1200

USUAL_SLOWING_PCT, USUAL_CHANGE_PCT = 25.0, 1.0


@dataclass(frozen=True)
class Trial:
    """A study to plan. Give one of `change_pct`, `slowing_pct` and `people`.

    Attributes:
        change_pct: The true difference between the arms' mean changes, in percent of volume.
            With `months` this and `true_change_sd_pct` are per year.
        slowing_pct: The share of a group's measured change that a treatment removes.
        people: Enrolled in each arm, or in the smaller. The answer is the effect they can detect.
        true_change_sd_pct: The SD of true change between people, or "measured" to take undated
            visits as a follow-up. By default it is measured if visits were far apart.
        group: The group to plan for. By default each.
        excess_over: The group whose change a treatment cannot slow.
        arms: 2, or 1 to test one group's change.
        power: Of the two-sided t test at `alpha`.
        dropout: The fraction of people lost by the last visit.
        months: The trial's visits, from 0. By default those of the pilot.
        dropout_per_year: The fraction of those still there who leave each year.
        scanner: The one whose error to assume. By default that of all the study's scans.
        switch_share: The fraction of each arm who change scanner.
        switch_month: The first month on the new scanner. By default halfway.
        switch_sd_pct: The SD of the shift between people. By default as measured.
        shift_within_pct: How far the bridging study's 95% interval of the shift may reach.
        allocation: The people in one arm for each person in the other.
        rate_pct_per_year: The mean true change that a treatment slows, in place of the pilot's.
        error_sd_pct: The error of one scan, in place of the pilot's.
    """

    change_pct: float | None = None
    slowing_pct: float | None = None
    people: int | None = None
    true_change_sd_pct: float | Literal["measured"] | None = None
    group: str | None = None
    excess_over: str | None = None
    arms: int = 2
    power: float = 0.8
    alpha: float = 0.05
    dropout: float = 0.0
    months: tuple[float, ...] = ()
    dropout_per_year: float = 0.0
    scanner: str | None = None
    switch_share: float = 0.0
    switch_month: float | None = None
    switch_sd_pct: float | None = None
    shift_within_pct: float = 0.5
    allocation: float = 1.0
    rate_pct_per_year: float | None = None
    error_sd_pct: float | None = None

    def __post_init__(self) -> None:
        if [self.change_pct, self.slowing_pct, self.people].count(None) != 2:
            remedy = "Give one of --change, --slowing and --people."
            raise UserError("plan", "there is no single question to answer", remedy)
        if self.excess_over and self.slowing_pct is None:
            raise UserError("--excess-over", "it applies to slowing", "Give --slowing as well.")
        if self.dropout and self.dropout_per_year:
            raise UserError("--dropout-per-year", "--dropout is given too", "Give one of the two.")
        if not self.switch_share and (self.switch_month, self.switch_sd_pct) != (None, None):
            cause = "--switch-month and --switch-sd describe a change of scanner"
            raise UserError("plan", cause, "Give --switch-share as well.")
        if not self.switch_share and self.shift_within_pct != Trial.shift_within_pct:
            cause = "it sizes the bridging study for a change of scanner"
            raise UserError("--shift-within", cause, "Give --switch-share as well.")
        if self.change_pct is not None and self.rate_pct_per_year is not None:
            cause = "--change states the whole effect"
            raise UserError(
                "--rate", cause, "Leave it out, or give --slowing in place of --change."
            )
        if self.scanner and self.error_sd_pct is not None:
            raise UserError("--scanner", "--error-sd is given too", "Give one of the two.")
        if self.arms == 1 and self.allocation != 1:
            raise UserError("--allocation", "the trial has one arm", "Leave out one of the two.")
        if self.excess_over and self.rate_pct_per_year is not None:
            remedy = "Give the excess itself as --rate."
            raise UserError("--excess-over", "--rate is given too", remedy)
        self._check_months()
        spread, rate, error = self.stated_sd, self.rate_pct_per_year, self.error_sd_pct
        for option, sound, wanted in (
            ("--change", self.change_pct is None or 0 < abs(self.change_pct) < 100, "2 for 2%"),
            ("--slowing", self.slowing_pct is None or 1 <= self.slowing_pct <= 100, "25 for 25%"),
            ("--people", self.people is None or 2 <= self.people <= 10**7, "2 or more"),
            ("--true-change-sd", spread is None or 0 <= spread < 100, "2 for 2%"),
            ("--rate", rate is None or 0 < abs(rate) < 100, "-3 for a loss of 3% a year"),
            ("--error-sd", error is None or 0 < error < 100, "1 for 1%"),
            ("--allocation", 0.01 <= self.allocation <= 100, "2 for two people to one"),
            ("--arms", self.arms in (1, 2), "1 or 2"),
            ("--alpha", 1e-12 <= self.alpha < 0.5, "a fraction such as 0.05"),
            ("--power", 0.5 <= self.power <= 0.9999, "a fraction from 0.5, such as 0.8"),
            ("--dropout", 0 <= self.dropout < 1, "a fraction such as 0.2"),
            ("--dropout-per-year", 0 <= self.dropout_per_year < 1, "a fraction such as 0.1"),
            ("--switch-share", 0 <= self.switch_share <= 1, "a fraction such as 0.5"),
            ("--switch-sd", 0 <= (self.switch_sd_pct or 0) < 100, "1 for 1%"),
            ("--shift-within", 0.001 <= self.shift_within_pct < 100, "0.5 for 0.5%"),
        ):
            if not sound:
                raise UserError(option, "the value is out of range", f"Give {wanted}.")

    def _check_months(self) -> None:
        if not (months := self.months):
            return
        rising = all(later - earlier >= 0.01 for earlier, later in pairwise(months))
        if not (rising and months[0] == 0 and len(months) > 1):
            cause = "a schedule starts at 0 and rises, with two visits or more"
            raise UserError("--months", cause, "Give months such as 0 6 12.")
        if len(months) > MOST_VISITS or months[-1] > LAST_MONTH:
            cause = f"the limits are {MOST_VISITS} visits and month {LAST_MONTH}"
            raise UserError("--months", cause, "Give months, not days.")
        if not 0 < self.month_of_switch <= months[-1]:
            remedy = f"Give a month after 0, up to {months[-1]:g}."
            raise UserError("--switch-month", "it is outside the trial", remedy)

    @property
    def month_of_switch(self) -> float:
        return self.months[-1] / 2 if self.switch_month is None else self.switch_month

    @property
    def stated_sd(self) -> float | None:
        return None if self.true_change_sd_pct == "measured" else self.true_change_sd_pct

    @property
    def ratio(self) -> float:
        """The larger arm over the smaller."""
        return max(self.allocation, 1 / self.allocation)

    def kept(self, years: float) -> float:
        """The fraction of people who stay to the end of a trial this long."""
        if self.dropout_per_year and math.isnan(years):
            cause = "the length of the trial is not known"
            raise UserError(
                "--dropout-per-year", cause, "Give --months, or --dropout in its place."
            )
        return float((1 - self.dropout) * (1 - self.dropout_per_year) ** years)

    def is_for(self, group: str) -> bool:
        return group != self.excess_over and (self.group is None or group in (self.group, "all"))
