"""Why a question about a trial has no answer, and what to state instead."""

from collections.abc import Sequence
from math import isnan

from bids_scanrescan.study.errors import UserError
from bids_scanrescan.study.options.trial import Trial
from bids_scanrescan.study.results.estimates import Estimates
from bids_scanrescan.study.results.reasons import Reason
from bids_scanrescan.study.spans import Span

_NOT_RESCANS = (Span.UNKNOWN, None)
_BRIDGE = "Scan some people on both scanners, days apart."


def require_stated(trial: Trial, method: str | None) -> None:
    """Without a pilot, the trial states every figure, and there is nothing to choose from."""
    for option, name in (("--group", trial.group), ("--method", method)):
        if name:
            raise UserError(option, "there is no pilot to choose it from", "Leave it out.")
    wanted = {"--true-change-sd": trial.stated_sd, "--error-sd": trial.error_sd_pct}
    if trial.slowing_pct is not None:
        wanted["--rate"] = trial.rate_pct_per_year
    if lacking := [option for option, figure in wanted.items() if figure is None]:
        remedy = f"Give a pilot's RESULTS_DIR, or give {' and '.join(lacking)} from a paper."
        raise UserError("plan", "there is no pilot, and not every figure is stated", remedy)


def what_is_missing(records: Sequence[Estimates], trial: Trial) -> UserError:
    asked = [x for x in records if trial.is_for(x.group)]
    courses = [x.course for x in asked if x.course]
    undated = any(isnan(x.years) for x in courses)
    failures = {x.no_course for x in asked} - {None, Reason.NOT_FOLLOWED, Reason.TOO_BRIEF}
    needs_course = trial.stated_sd is None or trial.slowing_pct is not None
    crossed = any(
        Reason.ACROSS_SCANNERS in x.caveats and x.error.span in _NOT_RESCANS for x in asked
    )
    if needs_course and not courses and (Reason.CONFOUNDED in failures or crossed):
        return UserError("the results", Reason.CONFOUNDED.words, _BRIDGE)
    if needs_course and not courses and failures:
        cause = f"there is no rate of change, since {min(filter(None, failures)).words}"
        return UserError(
            "the results", cause, "State the effect with --change and --true-change-sd."
        )
    if not courses and not any(x.error.scan.known for x in asked) and trial.stated_sd is None:
        cause = "too few people have two usable scans of this structure"
        return UserError("the results", cause, "A plan needs rescans or a follow-up.")
    if needs_course and undated and trial.months:
        remedy = "Run the analysis again with --days-between, or with dates."
        return UserError("--months", "the visits have no dates, so there is no rate", remedy)
    if trial.slowing_pct is not None and not courses and trial.rate_pct_per_year is None:
        cause = "no group of several people was followed for long enough to measure its change"
        remedy = "Give --rate, --true-change-sd and --months from a paper."
        if any(x.no_course is Reason.TOO_BRIEF for x in asked):
            remedy += " If this is a short trial, analyse it again with a smaller --retest-days."
        return UserError("--slowing", cause, remedy)
    if trial.excess_over and not any(x.course for x in records if x.group == trial.excess_over):
        cause = f"the change of {trial.excess_over} was not measured"
        return UserError("--excess-over", cause, "Name another group, or leave it out.")
    if trial.stated_sd is not None:
        cause = "too few scans were close in time, so error cannot be told from true change"
        return UserError(
            "--true-change-sd",
            cause,
            "Leave it out to use the observed spread, or give --error-sd.",
        )
    remedy = (
        "Give --true-change-sd PCT: the SD between people of their true percent change "
        f"{'a year' if trial.months else 'over your study'}, from an earlier study. "
        "Give 0 only if everyone changes alike."
    )
    if undated:
        remedy += (
            " If the undated visits were as far apart as yours will be, "
            "give --true-change-sd measured."
        )
    cause = "rescans measure error, but not how much true change differs between people"
    return UserError("--true-change-sd", cause, remedy)
