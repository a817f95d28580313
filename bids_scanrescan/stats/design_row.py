"""A study's design, in one row."""

import pandas as pd

from bids_scanrescan.stats.answers.outcomes import primary_structure
from bids_scanrescan.stats.change.scores import Changes
from bids_scanrescan.stats.rates.timeline import Timeline
from bids_scanrescan.stats.sample.cube import Sample
from bids_scanrescan.stats.sample.groups import control_group, untreated_group
from bids_scanrescan.stats.sample.scan_sets import ScanSets
from bids_scanrescan.study.results.reasons import SEPARATOR
from bids_scanrescan.study.spans import DAYS_IN_A_YEAR
from bids_scanrescan.study.structures import MISSING
from bids_scanrescan.study.table.validation import UNNAMED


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
        "method_named": any(method.id != UNNAMED for method in sample.methods),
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
        "untreated_group": untreated_group(sample.groups, options) or MISSING,
        "covariates": SEPARATOR.join(options.covariates) or MISSING,
        "margin_pct": options.margin_pct,
        "primary_structure": primary_structure(sample),
        "resamples": sample.bootstrap.resamples,
        "seed": sample.bootstrap.seed,
    }
    return pd.DataFrame([row]).astype({"baseline_visit": "Int64", "followup_visit": "Int64"})
