"""The choices that the group analysis leaves to the user."""

import math
from dataclasses import dataclass, field

from bids_scanrescan.study.errors import UserError
from bids_scanrescan.study.options.measure_kinds import Kind

MIN_RESAMPLES, MAX_RESAMPLES = 200, 20_000
HEAD_SIZE_ADJUSTMENTS = ("ratio", "residual")


@dataclass(frozen=True)
class AnalysisOptions:
    """The options of `analyse`. A value out of range raises `UserError`.

    Attributes:
        retest_days: Visits at most this far apart measure error.
        session_order: Every session label, earliest first. By default by date, else by label.
        days_between: From one visit to the next, for people whose visits have no dates.
        days_between_by_group: The same by group; it overrules `days_between`.
        change_visits: Baseline and follow-up, from 1. By default the two that most people have.
        control_group: The group whose change is normal. By default one named like "control".
        primary_structure: The one that the answers open with. By default the hippocampus.
        resamples: Of the bootstrap and permutations. By default 2,000, or 500 over 2,000 people.
        seed: Of the resampling.
        measure: volume, thickness, area, other or change. The table holds them in the column
            volume_mm3, thickness_mm, area_mm2, value or percent_change.
        adjust_head_size: ratio or residual, to analyse volumes as in a head of average size.
        covariates: Columns of the participants or the volumes, for which rates are adjusted.
        margin_pct: The largest shift between scanners or methods that may be ignored.
        sums: New structures, each with the structures that it is the sum of.
    """

    retest_days: float = 180.0
    session_order: tuple[str, ...] = ()
    days_between: float | None = None
    days_between_by_group: dict[str, float] = field(default_factory=dict)
    change_visits: tuple[int, int] | None = None
    control_group: str | None = None
    resamples: int | None = None
    seed: int = 0
    primary_structure: str | None = None
    measure: str = Kind.VOLUME.value
    adjust_head_size: str | None = None
    covariates: tuple[str, ...] = ()
    margin_pct: float = 1.0
    sums: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for option, word, words in (
            ("--measure", self.measure, tuple(Kind)),
            ("--adjust-head-size", self.adjust_head_size or "ratio", HEAD_SIZE_ADJUSTMENTS),
        ):
            if word not in words:
                raise UserError(option, f"{word!r} is not known", f"Give {' or '.join(words)}.")
        if self.adjust_head_size and self.measure != Kind.VOLUME:
            raise UserError("--adjust-head-size", "it is only for volumes", "Leave it out.")
        if self.sums and self.measure == Kind.CHANGE:
            raise UserError("--sum", "percent changes cannot be added up", "Leave it out.")
        stated = [self.days_between or 0.0, *self.days_between_by_group.values()]
        for option, values in (("--retest-days", [self.retest_days]), ("--days-between", stated)):
            if not all(0 <= days < math.inf for days in values):
                raise UserError(option, "this is not a number of days", "Give 0 or more.")
        if self.change_visits and not 1 <= self.change_visits[0] < self.change_visits[1]:
            raise UserError(
                "--change-visits",
                "visits are counted from 1, and the baseline comes first",
                "Give two numbers such as 1 3.",
            )
        if self.resamples is not None and not MIN_RESAMPLES <= self.resamples <= MAX_RESAMPLES:
            raise UserError(
                "--resamples",
                f"{self.resamples} is out of range",
                f"Give {MIN_RESAMPLES} to {MAX_RESAMPLES}.",
            )
        if not 0 < self.margin_pct < 100:
            raise UserError("--margin", "the value is out of range", "Give 1 for 1%.")
        if self.sums and not Kind(self.measure).adds_up:
            raise UserError("--sum", "only volumes and areas add up", "Leave it out.")
        if self.seed < 0:
            raise UserError("--bootstrap-seed", "the seed is negative", "Give 0 or more.")
