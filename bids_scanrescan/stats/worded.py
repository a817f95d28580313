"""Plans and assessments for use from Python, with the words that the commands print.

This is the one module of `stats` that may import from `reports`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd

from bids_scanrescan.reports.decisions.assessment import assessment_notes
from bids_scanrescan.reports.decisions.grant import grant_paragraph
from bids_scanrescan.reports.decisions.plans import ICC_NOTE, plan_notes, unanswered
from bids_scanrescan.reports.decisions.refusals import require_stated, what_is_missing
from bids_scanrescan.stats.assessing.assessment import assess_changes
from bids_scanrescan.stats.planning import plans
from bids_scanrescan.stats.planning.icc_width import measured_iccs, people_for_icc
from bids_scanrescan.study.errors import UserError
from bids_scanrescan.study.options.analysis_options import AnalysisOptions
from bids_scanrescan.study.options.measure_kinds import Kind
from bids_scanrescan.study.options.trial import Trial
from bids_scanrescan.study.results.estimates import Estimates
from bids_scanrescan.study.results.worded import Assessment, Plan
from bids_scanrescan.study.spellings import parse_side
from bids_scanrescan.study.structures import MISSING

_DEFAULTS = AnalysisOptions()


def plan_trial(
    tables: Mapping[str, pd.DataFrame] | None,
    trial: Trial,
    structure: str | None = None,
    hemisphere: str | None = None,
    method: str | None = None,
    *,
    beside: Sequence[Sequence[float]] = (),
) -> Plan:
    """Size a trial, or find the effect that its people can detect (Ard and Edland 2011).

    With `trial.months`, or from a pilot of three or more visits, changes are per year. Otherwise
    they are between two visits.

    Args:
        tables: Those of `analyse`, with `sensitivity` where it was measured. None plans without
            a pilot, from the figures that `trial` states.
        trial: The question and the design.
        structure: Such as "hippocampus". By default the one that the report opens with.
        hemisphere: L, R or both. By default each.
        method: A method, or a tool for all its streams. By default each.
        beside: Other schedules, in months, to set beside the trial's.

    Returns:
        A row per method, side, group and number of scans a visit, with 95% intervals, and notes.

    Raises:
        UserError: If the tables cannot answer it; the message says what to state instead.

    Example:
        plan_trial(tables, Trial(slowing_pct=25, group="AD"), "hippocampus").table
    """
    if tables is None:
        require_stated(trial, method)
        side = hemisphere and (parse_side(hemisphere) or hemisphere)
        tables, records = (
            {},
            [Estimates(structure=structure or MISSING, hemisphere=side or MISSING)],
        )
    else:
        rows = plans.chosen_rows(tables, structure, hemisphere, method)
        records = plans.chosen_records(tables, rows, trial)
    trial = plans.on_schedule(trial, records)
    if beside and not trial.months:
        raise UserError("beside", "the trial has no schedule of its own", "Give it `months`.")
    trials = [trial, *(replace(trial, months=tuple(months)) for months in beside)]
    design = plans.design_of(tables)
    if (table := plans.plan_table(records, trials, design)).empty:
        raise what_is_missing(records, trial)
    notes = dict.fromkeys([*plan_notes(table), *unanswered(records, table, trial)])
    kind = Kind.of(tables) if tables else Kind.OTHER
    paragraphs = (grant_paragraph(row, kind, design) for row in table.to_dict("records"))
    return Plan(table, tuple(notes), tuple(paragraphs))


def plan_reliability_study(
    tables: Mapping[str, pd.DataFrame] | None,
    width: float,
    structure: str | None = None,
    hemisphere: str | None = None,
    method: str | None = None,
    expected_icc: float | None = None,
) -> Plan:
    """People for a 95% interval of ICC(A,1) (McGraw and Wong 1996) no wider than `width`.

    Args:
        tables, structure, hemisphere, method: As for `plan_trial`.
        width: From the interval's lower limit to its upper, such as 0.1.
        expected_icc: In place of the ICC that was measured. It needs no `tables`.

    Returns:
        A row per method, side and group for 2, 3 and 4 scans a person, and notes.

    Raises:
        UserError: For a value out of range, or if no ICC was measured or stated.

    Example:
        plan_reliability_study(tables, 0.1, "hippocampus", method="first").table
    """
    if expected_icc is None:
        rows = (
            plans.chosen_rows(tables, structure, hemisphere, method) if tables else pd.DataFrame()
        )
        cases = measured_iccs(rows)
    elif 0 <= expected_icc < 1:
        cases = [{"structure": structure or MISSING, "icc_a1": expected_icc}]
    else:
        raise UserError("--icc", "the value is out of range", "Give an ICC such as 0.9.")
    return Plan(people_for_icc(cases, width), (ICC_NOTE,))


def assess(
    reference: Mapping[str, pd.DataFrame],
    volumes: pd.DataFrame,
    options: AnalysisOptions = _DEFAULTS,
) -> Assessment:
    """Say whether each person's change exceeds the error that a reference study measured.

    Args:
        reference: The tables of `analyse`. Its kind of measure and adjustment for head size apply.
        volumes: The people's scans, as for `analyse`. Failed ones are not used, and runs of one
            visit are averaged.
        options: Its session_order, days_between, change_visits and sums apply. By default the
            change is from each person's first usable visit to their last.

    Returns:
        A row per person, method, structure and side. change_pct has its 95% interval, and
        exceeds_error is NA where `reason` says why. rate_pct_per_year comes from all dated visits.
        control_rate_pct_per_year is that of the reference's controls, with limits that hold 95%
        of them.

    Raises:
        UserError: If the reference measured no error, or none for these methods and structures,
            or nobody has two visits.

    Example:
        assess(analyse(rescans).tables, patient).table[["change_pct", "exceeds_error"]]
    """
    found = assess_changes(reference, volumes, options)
    return Assessment(found.table, tuple(assessment_notes(found)), found.refused)
