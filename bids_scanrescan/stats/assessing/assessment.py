"""Each person's change, with the interval that the reference's error gives it (QIBA)."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from bids_scanrescan.stats.assessing.own_changes import dates_against_labels, own_changes
from bids_scanrescan.stats.assessing.reference import MEASURE, Reference
from bids_scanrescan.stats.numerics.arrays import Array, only
from bids_scanrescan.stats.numerics.inference import t_estimate
from bids_scanrescan.stats.numerics.rows import Columns, reasons, whole_numbers, with_limits
from bids_scanrescan.stats.reliability.discordance import DISCORDANT
from bids_scanrescan.stats.sample.arranging import arrange
from bids_scanrescan.stats.sample.derived import with_sums
from bids_scanrescan.stats.sample.head_size import adjust_like
from bids_scanrescan.study.errors import UserError, some
from bids_scanrescan.study.options.analysis_options import AnalysisOptions
from bids_scanrescan.study.options.measure_kinds import Kind
from bids_scanrescan.study.results.assessed import Assessed
from bids_scanrescan.study.results.reasons import Reason
from bids_scanrescan.study.spans import DAYS_IN_A_YEAR
from bids_scanrescan.study.structures import SIDES
from bids_scanrescan.study.table.validation import UNNAMED

_KEPT = [
    *("session_id_a", "session_id_b", "days", "n_visits", "scanner_a", "scanner_b"),
    *("first_value", "second_value", "span", "group", "n_reference"),
]


@np.errstate(all="ignore")
def assess_changes(
    reference: Mapping[str, pd.DataFrame], volumes: pd.DataFrame, options: AnalysisOptions
) -> Assessed:
    kind = Kind.of(reference)
    known, notes = Reference(kind.with_inner_names(reference)), list[str]()
    sample = with_sums(arrange(volumes, replace(options, measure=kind.value), None, notes))
    names = known.names_for(sample)
    refused = _refused(known, names)
    if "head_size" in known.tables:
        sample = adjust_like(sample, known.tables["head_size"], names, notes)
    changes = own_changes(sample, names)
    changes["moved"] = changes["scanner_a"] != changes["scanner_b"]
    errors = known.errors()
    changes = changes[~changes["method"].isin(refused)].merge(errors, how="left")
    lacking = changes["poor_icc"].isna()
    if lacking.all():
        cause = f"it has no error for {some(_measures(changes), 5)}"
        raise UserError("the reference", cause, f"Give some of: {some(_measures(errors), 12)}.")
    paired = changes["first_value"].notna() & ~lacking
    revisited = paired.groupby(changes["participant_id"]).transform("any")
    if not revisited.any():
        remedy = " ".join([*notes, "Give two of each person; --dry-run shows how they are read."])
        raise UserError("the input", "nobody has two usable visits", remedy)
    contradictions = dates_against_labels(sample)
    judged = changes[revisited & ~lacking].reset_index(drop=True)
    table = _judged(judged, known, judged["participant_id"].isin(contradictions).to_numpy())
    given = zip(sample.methods, names, strict=True)
    unnamed = (name for method, name in given if method.id == UNNAMED != name)
    return Assessed(
        table=Kind.OTHER.table_as(kind, table),
        kind=kind,
        reading_notes=tuple(notes),
        known_methods=known.described_methods,
        refused=refused,
        taken_for=next(unnamed, None),
        lacking=_measures(changes[lacking]),
        seen_once=tuple(changes.loc[~revisited, "participant_id"].unique()),
        known_scanners=frozenset(known.scanners),
        control_group=known.control_group,
        failed=int(sample.failed.sum()),
        runs_averaged=bool(sample.run.max() > 0),
        contradictions=contradictions,
    )


def _refused(known: Reference, names: list[str]) -> tuple[str, ...]:
    refused = tuple(name for name in names if name not in known.methods)
    if len(refused) < len(names):
        return refused
    has = f"the reference has only {some(known.described_methods)}"
    remedy = (
        "Error belongs to a method and its version. If this is one of those under another "
        "name, give that name with --methods; if not, measure its error first."
    )
    if refused == (UNNAMED,):
        raise UserError("the input", f"it names no method, and {has}", remedy)
    raise UserError(f"the method {some(refused)}", has, remedy)


def _measures(table: pd.DataFrame) -> tuple[str, ...]:
    names = table[["structure", "hemisphere"]].drop_duplicates().to_numpy()
    return tuple(f"{SIDES.get(side, '')} {name}".strip() for name, side in names if side != "both")


def _judged(changes: pd.DataFrame, known: Reference, contradicted: Array) -> pd.DataFrame:
    figures = changes[["first_value", "second_value", "rate", "leverage", "wcv_pct", "df"]]
    first, second, rate, leverage, cv, df = figures.to_numpy(float).T
    poor_icc, moved, switched = changes[["poor_icc", "moved", "switched"]].to_numpy(bool).T
    # Across scanners only their own error will do, as the reference measured it between them.
    bridged = changes[["scanner_a", "scanner_b"]].isin(known.scanners).all(axis=1).to_numpy()
    paired, cv = ~np.isnan(first), only(~poor_icc & (cv > 0) & (bridged | ~moved), cv)
    first, rate = only(~contradicted, first), only(~contradicted, rate)
    change = t_estimate(100 * (second / first - 1), cv * np.hypot(first, second) / first, df)
    midway = switched & ~moved
    own = t_estimate(rate, only(~midway, cv) * np.sqrt(leverage), df)
    columns = with_limits("change_pct", change.value, change.limits)
    columns["exceeds_error"] = _outside(np.zeros(len(first)), change.limits)
    columns |= with_limits("rate_pct_per_year", own.value, own.limits)
    if len(controls := known.controls()):
        columns |= _beside_controls(changes, controls, only(~midway, rate), cv)
    furthest = np.maximum(DISCORDANT.sds * cv, 100 * DISCORDANT.among_several)
    reason = reasons(
        (~paired, Reason.ONE_VISIT),
        (contradicted, Reason.DATES_AGAINST_LABELS),
        (paired & poor_icc, Reason.POOR_ICC),
        (paired & ~poor_icc & ~moved & np.isnan(cv), Reason.NO_REFERENCE),
        (moved & ~poor_icc & np.isnan(cv), Reason.OTHER_SCANNER),
        (moved & ~np.isnan(cv), Reason.BRIDGED),
        (midway, Reason.SWITCH_MIDWAY),
        (~switched & (changes["off_line"].to_numpy() > furthest), Reason.DISCORDANT),
    )
    columns |= {name: changes[name] for name in _KEPT}
    table = changes[["participant_id", *MEASURE]]
    return whole_numbers(table.assign(**columns, wcv_pct=cv, df=df, reason=reason))


def _outside(value: Array, limits: Array) -> "pd.Series[bool]":
    outside = pd.Series((value < limits[0]) | (value > limits[1]), dtype="boolean")
    return outside.mask(np.isnan(value + limits[0]))


def _beside_controls(
    changes: pd.DataFrame, controls: pd.DataFrame, rate: Array, cv: Array
) -> Columns:
    """Where the rate and the change of a control with the same visits would lie."""
    own = changes[MEASURE].merge(controls, how="left")
    mean, variance, scan, df = own[["rate", "variance", "scan", "df"]].to_numpy(float).T
    error = only(cv > 0, np.where(changes["moved"], cv, scan)) ** 2
    rates = t_estimate(mean, np.sqrt(variance + error * changes["leverage"].to_numpy()), df)
    years = changes["days"].to_numpy(float) / DAYS_IN_A_YEAR
    logs = t_estimate(mean * years, np.sqrt(variance * years**2 + 2 * error), df)
    usual, limits = (100 * np.expm1(each / 100) for each in (logs.value, logs.limits))
    return (
        with_limits("control_rate_pct_per_year", rates.value, rates.limits)
        | with_limits("control_change_pct", usual, limits)
        | {"outside_controls": _outside(rate, rates.limits)}
    )
