"""Error in its own unit for a measure that reaches zero, such as a z-score or an asymmetry."""

import pandas as pd

from bids_scanrescan.stats.answers.outcomes import with_poor_icc
from bids_scanrescan.stats.answers.true_change import in_true_change
from bids_scanrescan.stats.change.scores import find_changes
from bids_scanrescan.stats.methods.shares import Shares
from bids_scanrescan.stats.numerics.rows import Tables
from bids_scanrescan.stats.reliability.scan_comparisons import descriptives, reliability
from bids_scanrescan.stats.reliability.summary import summarise
from bids_scanrescan.stats.sample.cube import Sample
from bids_scanrescan.stats.sample.scan_sets import ScanSets

OF_ANY_VALUES = (
    *("design", "failures", "failures_overall", "scan_labels", "missing", "volumes", "not_run"),
)


def with_signed(tables: Tables, sample: Sample, spans: list[ScanSets]) -> Tables:
    """With rows for `sample`'s measures, which hold what does not depend on the origin."""
    summary = summarise(sample, spans, find_changes(sample))
    shares = Shares.of(sample, None).table(summary)
    own = {
        "summary": in_true_change(summary, shares, with_poor_icc(summary, None)),
        "reliability": reliability(sample),
        "descriptives": descriptives(sample),
    }
    origins, tables = dict(zip(sample.structure, sample.origin, strict=True)), dict(tables)
    for name, table in own.items():
        if table.empty:
            continue
        for mean in table.columns.intersection(["mean", "mean_value"]):
            table[mean] -= table["structure"].map(origins).astype(float)
        percents = table.filter(like="pct")
        table[percents.columns] = percents.mask(percents.notna())
        tables[name] = pd.concat([tables.get(name), table], ignore_index=True)
    return tables
