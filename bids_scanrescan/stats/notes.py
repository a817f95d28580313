"""The design in one row, and the notes that it calls for."""

from collections.abc import Iterator

import pandas as pd

from bids_scanrescan.stats.answers.outcomes import primary_structure
from bids_scanrescan.stats.change.scores import Changes
from bids_scanrescan.stats.numerics.rows import Tables
from bids_scanrescan.stats.rates.timeline import Timeline
from bids_scanrescan.stats.sample.cube import Sample
from bids_scanrescan.stats.sample.groups import control_group, untreated_group
from bids_scanrescan.stats.sample.scan_sets import ScanSets
from bids_scanrescan.study.errors import some
from bids_scanrescan.study.methods import method_title
from bids_scanrescan.study.results.notes import Note
from bids_scanrescan.study.results.reasons import SEPARATOR, Reason, reasons_in
from bids_scanrescan.study.spans import DAYS_IN_A_YEAR, Span
from bids_scanrescan.study.structures import MISSING


def design(
    sample: Sample, headline: list[ScanSets], changes: Changes | None, timeline: Timeline
) -> pd.DataFrame:
    scans, options, families = sample.scanned.sum(axis=1), sample.options, len(set(sample.families))
    visits = changes.visits if changes else (None, None)
    months = timeline.schedule(options.change_visits)
    followed = months[-1] / 12 * DAYS_IN_A_YEAR > options.retest_days
    row = {
        "measure": sample.measure.value,
        "head_size_adjustment": options.adjust_head_size or MISSING,
        "n_people": (scans > 0).sum(),
        "n_rescanned": (scans > 1).sum(),
        "n_scans": scans.sum(),
        "n_visits": len(set(sample.visit)),
        "n_runs": len(set(sample.run)),
        "n_methods": len(sample.methods),
        "n_groups": len(set(sample.groups) - {MISSING}),
        "n_scanners": len(set(sample.scanners) - {MISSING}),
        "n_families": families if families < len(sample.people) else 0,
        "headline_span": headline[0].span if headline else MISSING,
        "retest_days": options.retest_days,
        "visit_order": sample.visit_order,
        "baseline_visit": visits[0],
        "followup_visit": visits[1],
        "months": " ".join(f"{month:g}" for month in months) if followed else MISSING,
        "control_group": control_group(sample.groups, options) or MISSING,
        "untreated_group": untreated_group(sample.groups) or MISSING,
        "covariates": SEPARATOR.join(options.covariates) or MISSING,
        "margin_pct": options.margin_pct,
        "primary_structure": primary_structure(sample),
        "resamples": sample.bootstrap.resamples,
        "seed": sample.bootstrap.seed,
    }
    return pd.DataFrame([row]).astype({"baseline_visit": "Int64", "followup_visit": "Int64"})


def _with(table: pd.DataFrame, reason: Reason) -> pd.DataFrame:
    return table.loc[[reason in reasons_in(cell) for cell in table["reason"]]]


def remarks(sample: Sample, tables: Tables) -> Iterator[str]:
    summary = tables["summary"]
    headline = summary[summary["headline"]]
    if sample.visit.max() > 0:
        yield Note.VISIT_ORDER.format(order=sample.visit_order)
    spans = set(summary["span"])
    if (
        Span.UNKNOWN in spans
        and spans <= {Span.UNKNOWN, Span.SAME_VISIT}
        and Span.UNKNOWN not in set(headline["span"])
    ):
        yield Note.UNDATED
    if headline["wsd"].isna().all() and len(_with(headline, Reason.ONE_DIFFERENCE)):
        yield Note.ONE_PERSON
    if (summary["n"].max() > 2 * headline["n"].max()) and headline["n"].max():
        yield Note.OTHER_SPAN
    if "summary_by_scanner" in tables and (headline["scanners"] == "same").any():
        yield Note.CHANGED_SCANNER
    if "missing" in tables and len(sample.methods) > 1:
        absent = tables["missing"].query("reason == 'person absent'")
        for method, people in absent.groupby("method")["participant_id"].unique().items():
            title, plural = method_title(str(method)), sample.measure.plural
            yield Note.PERSON_ABSENT.format(plural=plural, method=title, people=some(people))


def rate_notes(timeline: Timeline, tables: Tables) -> Iterator[str]:
    if "slopes" not in tables:
        return
    if groups := set(_with(tables["slopes"], Reason.CONFOUNDED)["group"]):
        among = "" if groups == {MISSING} else f" in {some(sorted(groups))}"
        yield Note.CONFOUNDED.format(among=among)
    if undated := timeline.undated.sum():
        yield Note.UNDATED_LEFT_OUT.format(n=undated)
