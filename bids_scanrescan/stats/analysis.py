"""Every analysis that a design supports."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bids_scanrescan.stats import points
from bids_scanrescan.stats.answers import outcomes
from bids_scanrescan.stats.answers.answers import answers
from bids_scanrescan.stats.change.descriptives import baseline_volumes, change_tables, demographics
from bids_scanrescan.stats.change.fits import fit_structures, model_tables
from bids_scanrescan.stats.change.limits import limit_tables
from bids_scanrescan.stats.change.scores import Changes, find_changes
from bids_scanrescan.stats.change.spread import change_spread
from bids_scanrescan.stats.design_row import design
from bids_scanrescan.stats.methods import between_methods, failures
from bids_scanrescan.stats.methods.error_ratios import error_comparisons
from bids_scanrescan.stats.methods.shares import Shares
from bids_scanrescan.stats.numerics.rows import Tables, with_reason
from bids_scanrescan.stats.planning.sizes import trial_tables
from bids_scanrescan.stats.rates.tables import modelled_tables
from bids_scanrescan.stats.rates.timeline import Timeline
from bids_scanrescan.stats.reliability import dice_tables, scan_comparisons
from bids_scanrescan.stats.reliability.discordance import Discordant
from bids_scanrescan.stats.reliability.multivariate import multivariate
from bids_scanrescan.stats.reliability.reliability_tests import tests_of
from bids_scanrescan.stats.reliability.sample_size import sample_size
from bids_scanrescan.stats.reliability.shifts import shifts
from bids_scanrescan.stats.reliability.signed import OF_ANY_VALUES, with_signed
from bids_scanrescan.stats.reliability.summary import summarise
from bids_scanrescan.stats.sample.arranging import without_signed
from bids_scanrescan.stats.sample.cube import FAILED, Sample
from bids_scanrescan.stats.sample.derived import BASELINE
from bids_scanrescan.stats.sample.head_size import adjust_for_head_size
from bids_scanrescan.stats.sample.scan_sets import ScanSets, find_spans, headline_first, on_scanners
from bids_scanrescan.stats.sample.suspect_rows import with_objections
from bids_scanrescan.stats.screening import screened
from bids_scanrescan.study.errors import UserError
from bids_scanrescan.study.options.analysis_options import AnalysisOptions
from bids_scanrescan.study.options.measure_kinds import Kind
from bids_scanrescan.study.results.reasons import Reason
from bids_scanrescan.study.results.remarks import rate_notes, remarks
from bids_scanrescan.study.results.requirements import not_run
from bids_scanrescan.study.table.validation import check_further_tables

logger = logging.getLogger(__name__)
_DEFAULTS = AnalysisOptions()
_MANY_METHODS = 8
_FROM_EVERY_SCAN = ("summary", "slopes", "slopes_early", "slope_differences", "scanner_effects")


@dataclass(frozen=True)
class Analysis:
    """`tables` are keyed by file name, without `.tsv`. `notes` are sentences for the reader."""

    tables: Tables
    notes: tuple[str, ...]


@np.errstate(all="ignore")
def analyse(
    volumes: pd.DataFrame,
    options: AnalysisOptions = _DEFAULTS,
    *,
    overlaps: pd.DataFrame | None = None,
    participants: pd.DataFrame | None = None,
    sensitivity: pd.DataFrame | None = None,
) -> Analysis:
    """Run every analysis that the design supports: those of Morey 2010 and Mulder 2014, and more.

    Args:
        volumes: A row per scan, method and structure, with participant_id, structure, hemisphere
            (L, R or n/a) and volume_mm3, or the column of `options.measure`.
            Optional: session_id, run, method, qc, group, acq_time (ISO 8601) or
            days_from_baseline, scanner, site, protocol, tool, tool_version and surface_mm2.
        options: See `AnalysisOptions`.
        overlaps: A row per structure for two segmentations: participant_id, structure, hemisphere,
            dice_pct, and method, session_id and run, each with _a and _b.
        participants: participant_id and any demographics. Its group fills gaps in `volumes`.
            It, or `volumes`, may hold a column family and the columns of `options.covariates`.
        sensitivity: The table of `scanrescan sensitivity`.

    Returns:
        The tables and notes. `tables["not_run"]` lists what the design cannot give, and why.
        `tables["volumes"]` is there if impossible or copied rows were found, with their new qc.

    Raises:
        UserError: For a table that is not sound, naming the row or column.

    Example:
        summary = analyse(volumes, AnalysisOptions(days_between=7)).tables["summary"]
    """
    check_further_tables(overlaps=overlaps, participants=participants, sensitivity=sensitivity)
    notes: list[str] = []
    whole = screened(volumes, options, participants, notes)
    sample = whole if whole.origin.all() else without_signed(whole)
    sample, tables = adjust_for_head_size(sample, notes)
    changes, timeline = find_changes(sample), Timeline.of(sample)
    if options.covariates and not (timeline.followed.any() or len(sample.scanners) > 1):
        cause = "they adjust rates and scanners' shifts, and this study gives neither"
        remedy = "Leave them out. If the visits merely lack dates, give --days-between."
        raise UserError("--covariates", cause, remedy)
    # A change of scanner enters the summary only for a span in which nobody kept theirs.
    same, different = on_scanners(sample, find_spans(sample))
    kept = {(sets.span, sets.group) for sets in same}
    spans = headline_first(same + [x for x in different if (x.span, x.group) not in kept])
    headline = [sets for sets in spans if sets.span == spans[0].span]
    discordant = Discordant.find(sample, headline)
    if len(sample.objections):
        tables["volumes"] = with_objections(volumes, sample.objections)
    if sample.measure is Kind.CHANGE:
        tables |= _of_changes(sample, timeline, discordant, participants)
        said = (*rate_notes(tables, timeline.undated.sum()), *notes)
        tables = _finished(tables, Kind.CHANGE, False)
        return Analysis(Kind.CHANGE.with_own_names(tables), tuple(map(str, said)))
    dice, begin = dice_tables.Overlaps.of(sample, overlaps), _progress(sample)
    begin("the headline")
    tables["design"] = design(sample, headline, changes, timeline)
    tables |= _summaries(sample, spans, changes)
    if rest := discordant.without():
        parts = (summarise(x, headline, changes and changes.of(x)) for x in _with_total(rest))
        tables["summary_without_discordant"] = pd.concat(parts, ignore_index=True)
    if different:
        order = [(sets.span, sets.group) for sets in spans]
        both = sorted(same + different, key=lambda sets: order.index((sets.span, sets.group)))
        tables["summary_by_scanner"] = summarise(sample, both, changes)
    begin("rates and scanners")
    tables |= modelled_tables(sample, timeline)
    if changes:
        spreads = (change_spread(changes.of(each)) for each in _with_total(sample))
        tables["change_spread"] = pd.concat(spreads, ignore_index=True)
    tables |= _marked(tables, discordant) if rest else {}
    begin("the ratios of errors")
    poor_icc = outcomes.with_poor_icc(tables["summary"], tables.get("summary_without_discordant"))
    compared = error_comparisons(sample, headline, changes, outcomes.comparable(sample, poor_icc))
    tables["error_comparisons"] = compared
    tables |= answers(tables, Shares.of(sample, sensitivity))
    begin("the agreement between methods")
    tables["icc_comparisons"] = between_methods.icc_comparisons(sample)
    tables["method_agreement"] = between_methods.method_agreement(sample, dice, compared)
    begin("reliability and change")
    tables |= {
        **failures.failure_tables(sample, changes),
        "shifts": shifts(sample, spans),
        "discordant": discordant.table(),
        **_volumes(sample, dice),
        "multivariate": multivariate(sample, headline),
        "demographics": demographics(sample, participants),
        "baseline_volumes": baseline_volumes(sample, changes),
        **(_change(changes) if changes else {}),
        "scan_labels": points.scan_labels(sample),
        "missing": failures.missing(sample),
        "scan_pairs": points.scan_pairs(sample, spans),
        "discrepancies": points.discrepancies(sample, headline),
    }
    tables = _finished(tables, sample.measure, sensitivity is not None)
    if whole.origin.all():
        tables = {name: tables[name] for name in OF_ANY_VALUES if name in tables}
    if whole.origin.any():
        tables = with_signed(tables, whole.of_measures(whole.origin > 0), spans)
    said = (*remarks(tables), *rate_notes(tables, timeline.undated.sum()), *notes)
    return Analysis(sample.measure.with_own_names(tables), tuple(map(str, said)))


def _of_changes(
    sample: Sample, timeline: Timeline, discordant: Discordant, participants: pd.DataFrame | None
) -> Tables:
    """Changes hold no level, and so give rates but no reliability."""
    tables = {"design": design(sample, [], None, timeline)} | modelled_tables(sample, timeline)
    tables |= _marked(tables, discordant)
    tables |= trial_tables(tables) | failures.failure_tables(sample, None)
    tables["discordant"] = discordant.table().assign(value=lambda x: x["value"] - BASELINE)
    tables["demographics"] = demographics(sample, participants)
    return tables | {"scan_labels": points.scan_labels(sample)}


def _marked(tables: Tables, discordant: Discordant) -> Tables:
    return {
        name: with_reason(table, discordant.touches(table), Reason.DISCORDANT)
        for name, table in tables.items()
        if name.removesuffix("_both_sides") in _FROM_EVERY_SCAN
    }


def _finished(tables: Tables, kind: Kind, sensitivity: bool) -> Tables:
    tables = {name: table for name, table in tables.items() if not table.empty}
    tests = set(tables["reliability_tests"]["analysis"]) if "reliability_tests" in tables else ()
    lacking = not_run([*tables, "sensitivity"] if sensitivity else tables, tests, kind)
    columns = ["analysis", "tables", "needs"]
    return tables | {"not_run": pd.DataFrame(lacking, columns=columns, dtype="str")}


def _with_total(sample: Sample) -> list[Sample]:
    return [each for each in (sample, sample.both_sides()) if each]


def _progress(sample: Sample) -> Callable[[str], None]:
    """Comparing every two of many methods takes long enough to need a sign of life."""
    methods = len(sample.methods)
    level = logging.INFO if methods > _MANY_METHODS else logging.DEBUG
    return lambda step: logger.log(level, f"Analysing {methods} methods: {step}")


def _summaries(sample: Sample, spans: list[ScanSets], changes: Changes | None) -> Tables:
    tables = {"summary": summarise(sample, spans, changes)}
    if sample.failed.any():
        tables["summary_with_failures"] = summarise(sample, spans, changes, "included")
    if spans and (total := sample.both_sides()):
        tables["summary_both_sides"] = summarise(total, spans, changes and changes.of(total))
    return tables


def _volumes(sample: Sample, dice: dice_tables.Overlaps | None) -> Tables:
    """Morey's analyses."""
    iccs, grouped = scan_comparisons.reliability(sample), len(set(sample.groups)) > 1
    tables = {
        "descriptives": scan_comparisons.descriptives(sample),
        "reliability": iccs,
        "reliability_by_group": scan_comparisons.reliability(sample, True) if grouped else iccs[:0],
        "overlap": dice_tables.overlap(dice) if dice else iccs[:0],
        "by_interval": dice_tables.by_interval(sample, dice),
        "volume_surface": dice_tables.volume_surface(sample, iccs),
        "influence": scan_comparisons.influence(sample),
    }
    if iccs.empty:
        return tables
    keys = ["failed", "method", "structure", "hemisphere"]
    sizes = tables["descriptives"].groupby(keys, as_index=False).agg(value=("mean", "mean"))
    known = iccs[[*keys, "comparison", "icc_a1", "pct_volume_diff"]].merge(sizes)
    for name, columns in (
        ("overlap", ["comparison", "dice_pct"]),
        ("volume_surface", ["quartile"]),
    ):
        if not tables[name].empty:
            known = known.merge(tables[name][[*keys, *columns]], how="left")
    methods = {str(method): method for method in sample.methods}
    tests = {each: tests_of(known[known["failed"] == each], methods) for each in FAILED}
    stacked = pd.concat(tests, names=["failed"]).reset_index(0).reset_index(drop=True)
    return tables | {"reliability_tests": stacked, "sample_size": sample_size(sample, iccs)}


def _change(changes: Changes) -> Tables:
    """Mulder's analyses."""
    tables = change_tables(changes) | {"change_scores": points.change_scores(changes)}
    if changes.repeated.any():
        fits = fit_structures(changes)
        tables |= model_tables(changes, fits) | limit_tables(changes, fits)
        tables["bland_altman"] = points.bland_altman(changes)
    return tables
