"""The detectable change in units of true change, which is never less than as measured."""

import numpy as np
import pandas as pd

from bids_scanrescan.stats.answers.outcomes import PoorIcc, are_head_size, have_poor_icc
from bids_scanrescan.stats.methods.shares import FIGURES, divided
from bids_scanrescan.stats.numerics.arrays import only
from bids_scanrescan.stats.numerics.heavy_tails import stated_limits
from bids_scanrescan.stats.numerics.rows import with_limits, with_reason
from bids_scanrescan.study.results.reasons import Reason


def in_true_change(summary: pd.DataFrame, shares: pd.DataFrame, poor_icc: PoorIcc) -> pd.DataFrame:
    """A summary, with the figures that depend on how much of a change each method finds."""
    own = summary[["method", "structure", "hemisphere"]].merge(shares, how="left")
    share, unable = own[FIGURES].to_numpy(float).T / 100, have_poor_icc(summary, poor_icc)
    measured = summary[["sdc_pct", "sdc_pct_low", "sdc_pct_high"]].to_numpy(float).T
    measured = only(~unable & ~are_head_size(summary), measured)
    sdc, *limits = np.maximum(divided(measured, np.minimum(share, 1)), measured)
    table = summary.assign(
        tells_people_apart=~unable,
        share_found_pct=100 * share[0],
        **with_limits("sdc_true_pct", sdc, stated_limits(sdc, np.array(limits))),
    )
    table = with_reason(table, unable, Reason.POOR_ICC)
    return table[[*table.columns.drop("reason"), "reason"]]
