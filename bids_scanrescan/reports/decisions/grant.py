"""One row of a plan as a paragraph for a grant, with all that it assumes."""

from collections.abc import Iterator

from bids_scanrescan import __version__
from bids_scanrescan.reports.decisions.caveats import caveat_sentences
from bids_scanrescan.reports.wording import (
    ALL,
    Row,
    absent,
    duration,
    interval,
    listed,
    number,
    people,
    words,
)
from bids_scanrescan.study.methods import method_title
from bids_scanrescan.study.options.measure_kinds import Kind
from bids_scanrescan.study.results.reasons import SEPARATOR, Reason, reasons_in
from bids_scanrescan.study.spellings import spelled
from bids_scanrescan.study.structures import SIDES


def grant_paragraph(row: Row, kind: Kind, design: Row) -> str:
    """Empty if the row has no answer. `design` is the pilot's, if there was one."""
    if absent(row.get("detectable_change_pct", row["n_enrol"])):
        return ""
    named = design.get("method_named", True) and not absent(row["method"])
    parts = (_design(row, kind, named), _assumptions(row), _losses(row), _result(row))
    sentences = [sentence for part in parts for sentence in part]
    source = (
        "The calculation follows Ard and Edland (2011) and Zhao and Edland (2021), with the "
        f"noncentral t distribution, in bids_scanrescan {__version__}."
    )
    return " ".join([*sentences, *caveat_sentences(row), source])


def trial_aim(row: Row) -> str:
    """Such as "to detect 25% slowing with scans at months 0, 12 and 24"."""
    aim = _effect(row) if absent(row["slowing_pct"]) else f"{row['slowing_pct']:g}% slowing"
    return f"to detect {aim} with scans at {_visits(row)}"


def _per(row: Row) -> str:
    return "" if absent(row["months"]) else " a year"


def _visits(row: Row) -> str:
    if not absent(row["months"]):
        return f"months {listed(row['months'].split())}"
    days = row["days_median"]
    return "two visits" if absent(days) else f"two visits about {duration(days)} apart"


def _effect(row: Row) -> str:
    noun = "a difference" if row["arms"] == 2 else "a change"
    return f"{noun} of {row['effect_pct']:.3g}%{_per(row)}"


def _design(row: Row, kind: Kind, named: bool) -> Iterator[str]:
    name = [SIDES.get(row["hemisphere"], ""), spelled(words(row["structure"]))]
    outcome = " ".join(filter(None, [*name, kind.noun if kind.unit else ""])) or "the measure"
    details = [kind.both_sides] if row["hemisphere"] == "both" else []
    if named:
        details.append(f"method: {method_title(row['method'])}")
    if details:
        outcome += f" ({'; '.join(details)})"
    scheduled = not absent(row["months"])
    yield f"The outcome is the {'yearly ' if scheduled else ''}percent change in {outcome}."
    scans = "one scan" if row["scans_per_visit"] == 1 else "two scans, which are averaged,"
    yield f"Each person will have {scans} at each of {_visits(row)}."
    model, means = "A t test on the log scale", "changes"
    if scheduled and len(row["months"].split()) > 2:
        model = "A linear mixed model on the log scale, with random intercepts and slopes,"
        means = "rates"
    test = f"compare the mean {means} of two arms of equal variance"
    if row["arms"] == 1:
        test = "test the mean change against zero"
    yield f"{model} will {test}, two-sided at {row['alpha']:g}."
    if not absent(row["covariates"]):
        names = listed(row["covariates"].split(SEPARATOR))
        yield f"The analysis will adjust for {names}, as the pilot's did."


def _assumptions(row: Row) -> Iterator[str]:
    per, caveats, stated, measured = _per(row), reasons_in(row["caveats"]), list[str](), list[str]()
    mean, spread = (
        (row["rate_pct_per_year"], row["slope_sd_pct"])
        if per
        else (row["mean_change_pct"], row["change_sd_pct"])
    )
    if not absent(mean) and not absent(row["slowing_pct"]):
        if Reason.STATED_RATE in caveats and not absent(row["share_found_pct"]):
            mean /= min(row["share_found_pct"], 100) / 100  # back to the true rate that was stated
        text = f"a mean {'loss' if mean < 0 else 'gain'} of {number(abs(mean))}%{per}"
        if not absent(row["excess_over"]):
            text += f" beyond that of group {row['excess_over']}"
        (stated if Reason.STATED_RATE in caveats else measured).append(text)
    changes = "rates" if per else "changes"
    if not absent(row["true_change_sd_pct"]):
        stated.append(
            f"an SD of {number(row['true_change_sd_pct'])}%{per} between people's true {changes}"
        )
    elif absent(spread) or Reason.SINGULAR in caveats:
        measured.append(
            f"an SD of {number(row['sd_pct'])}%{per} between people's measured {changes}"
        )
    else:
        measured.append(f"an SD of {number(spread)}%{per} between people's true {changes}")
    if not absent(row["error_sd_pct"]):
        text = f"an error SD of {number(row['error_sd_pct'])}% at each visit"
        if row["hemisphere"] == "both":
            text += " for the two sides together"
        if not absent(row["scanner"]):
            text += f" on scanner {row['scanner']}"
        (stated if Reason.STATED_ERROR in caveats else measured).append(text)
    if stated:
        yield f"We assume {listed(stated)}."
    if measured:
        group = "" if absent(row["group"]) or row["group"] == ALL else f" in group {row['group']}"
        yield f"Pilot data from {people(row['n_measured'])}{group} give {listed(measured)}."
    if per and Reason.CURVED not in caveats:
        yield "We take change to be steady."
    if not absent(found := row["share_found_pct"]):
        yield f"The method is taken to find {min(found, 100):.0f}% of a true change."
    elif absent(row["slowing_pct"]):
        yield "If the method misses part of a true change, more people will be needed."


def _losses(row: Row) -> Iterator[str]:
    expected, ignored = [], []
    if not row["dropout"]:
        ignored.append("dropout")
    elif _per(row):
        expected.append(
            f"{100 * row['dropout_per_year']:.3g}% of people to leave at random each year"
        )
    else:
        expected.append(f"{100 * row['dropout']:.3g}% of people to leave at random")
    if row["failed_scans_pct"]:
        expected.append(f"{row['failed_scans_pct']:.2g}% of scans to fail")
    else:
        ignored.append("failed scans")
    if expected:
        yield f"We expect {listed(expected)}."
    if ignored:
        yield f"The size makes no allowance for {' or '.join(ignored)}."
    if "switch_share" not in row:
        yield "Everyone is to stay on one scanner."
        return
    yield (
        f"In each arm {100 * row['switch_share']:g}% are to change scanner at month "
        f"{row['switch_month']:g}, with a shift whose SD between people is "
        f"{number(row['switch_sd_pct'])}%. The model will have one term for the scanner."
    )
    if not absent(row["n_bridge"]):
        yield (
            f"A bridging study of {people(row['n_bridge'])} on both scanners will give the "
            f"mean shift to within {row['shift_within_pct']:g}%, with 95% confidence."
        )


def _result(row: Row) -> Iterator[str]:
    enrolled = [people(row["n_enrol"])]
    if row["arms"] == 2:
        enrolled.append("in each arm" if row["allocation"] == 1 else "in one arm")
    enrolled.append(interval(row, "n_enrol", 0, named=True))
    if row["allocation"] != 1:
        enrolled.append(f"and {number(row['n_enrol_larger_arm'], 0)} in the other")
    aim = _effect(row)
    if (name := "detectable_change_pct") in row:
        aim = (
            f"{_effect({**row, 'effect_pct': row[name]})} {interval(row, name, named=True)}".strip()
        )
    elif not absent(row["slowing_pct"]):
        aim = f"{row['slowing_pct']:g}% slowing, {aim}"
    power = f"{100 * row['power']:g}% power"
    yield f"Enrolling {' '.join(filter(None, enrolled))} then gives {power} to detect {aim}."
