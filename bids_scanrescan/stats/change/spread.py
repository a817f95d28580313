"""The mean and the spread of change between two visits, in the people who kept their scanner."""

from itertools import product

import numpy as np
import pandas as pd

from bids_scanrescan.stats.change.scores import Changes
from bids_scanrescan.stats.numerics.arrays import count, mean, only, squares, variance
from bids_scanrescan.stats.numerics.rows import Rows, whole_numbers
from bids_scanrescan.stats.sample.scan_sets import day_columns


def change_spread(changes: Changes) -> pd.DataFrame:
    sample, rows, (spans, days) = changes.sample, Rows(), changes.spans
    scanned = sample.scanned[:, changes.before] & sample.scanned[:, changes.after]
    moved = sample.scanner[:, changes.before] != sample.scanner[:, changes.after]
    steady, everyone = ~(moved & scanned).any(axis=1), changes.scores("pct", "excluded")
    for (group, people), span in product(sample.by_group(), np.unique(spans)):
        own = people[(spans[people] == span) & steady[people]]
        scores, pairs = everyone[own], count(everyone[own], 1)
        n, df = (pairs > 0).sum(axis=0), np.maximum(pairs - 1, 0).sum(axis=0)
        lost, scored = (x[own].sum(axis=(0, 1)) for x in (changes.failed, changes.present))
        rows.add(
            sample.method_axis,
            sample.measure_axis,
            {"group": group, "span": span},
            keep=n > 0,
            n=n,
            **day_columns(days[own], pairs > 0),
            days_mean=mean(only(pairs > 0, days[own, None, None])),
            mean_pct=mean(mean(scores, 1)),
            sd_pct=np.sqrt(variance(mean(scores, 1))),
            pairs=1 / mean(only(pairs > 0, 1 / pairs)),
            sem_pct=np.sqrt(squares(scores, 1).sum(axis=0) / df),
            sem_df=df,
            failed_changes_pct=100 * lost / scored,
        )
    return whole_numbers(rows.frame())
