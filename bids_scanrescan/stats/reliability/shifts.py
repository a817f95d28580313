"""Each group's mean shift between visits on one scanner."""

import numpy as np
import pandas as pd

from bids_scanrescan.stats.numerics.arrays import count
from bids_scanrescan.stats.numerics.inference import mean_of_relatives
from bids_scanrescan.stats.numerics.rows import Rows, with_limits
from bids_scanrescan.stats.reliability.drift import Lines
from bids_scanrescan.stats.sample.cube import Sample
from bids_scanrescan.stats.sample.scan_sets import ScanSets, day_columns
from bids_scanrescan.study.spans import Span


def shifts(sample: Sample, spans: list[ScanSets]) -> pd.DataFrame:
    rows = Rows()
    for sets in spans:
        if sets.span not in (Span.SHORT, Span.UNKNOWN) or sets.scanners == "different":
            continue
        values = sets.take(sample.values("excluded"))
        change = Lines.of(sets, values.reshape(*values.shape[:2], -1)).change
        change, groups = change.reshape(len(sets), *values.shape[2:]), sample.groups[sets.person]
        for group in sorted(set(groups)):
            own = groups == group
            people, firsts = np.unique(sets.person[own], return_index=True)
            changes = change[own][firsts]  # so that a person counts once
            shift = mean_of_relatives(changes, sample.families[people]).estimate
            rows.add(
                sample.method_axis,
                sample.measure_axis,
                {"span": sets.span, "group": group},
                keep=count(changes) > 1,
                n=count(changes),
                **day_columns(sets.gaps()[own][firsts], ~np.isnan(changes)),
                **with_limits("shift_pct", 100 * shift.value, 100 * shift.limits),
                taken_out=bool((sets.drifting[people] >= 0).all()),
            )
    return rows.frame()
