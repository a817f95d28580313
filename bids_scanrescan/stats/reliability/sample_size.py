"""Morey's curves of sample size against effect size."""

import numpy as np
import pandas as pd

from bids_scanrescan.stats.numerics.power import people_needed
from bids_scanrescan.stats.numerics.rows import Rows, whole_numbers, with_limits
from bids_scanrescan.stats.reliability.within import Within
from bids_scanrescan.stats.sample.cube import ALL, Sample
from bids_scanrescan.stats.sample.scan_sets import all_scans

EFFECT_SIZES = np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.75, 1])
_KEYS = ["failed", "method", "structure", "hemisphere"]


def sample_size(sample: Sample, reliability: pd.DataFrame) -> pd.DataFrame:
    rows, everything = Rows(), all_scans(sample)
    whole = reliability[reliability["comparison"] == ALL]
    for (failed, method), own in whole.groupby(["failed", "method"]):
        rho = own[["icc_a1", "icc_a1_low", "icc_a1_high"]].to_numpy().T.copy()
        incomplete = np.isnan(rho[0])
        if incomplete.any() and len(everything):
            m = list(sample.method_axis["method"]).index(method)
            volumes = sample.values(str(failed))[:, :, m, sample.offered[m]]
            table = Within.of(everything, volumes[..., incomplete]).mean_squares(sample.families)
            rho[:, incomplete] = [table.agreement, *table.agreement_limits()]
        # The effect is in between-person SDs; a person's change has SD sqrt(2 (1 - rho)).
        n, most, fewest = people_needed(EFFECT_SIZES / np.sqrt(2 * (1 - rho[..., None])), arms=1)
        rows.add(
            {name: own[name].to_numpy() for name in _KEYS},
            {"es": EFFECT_SIZES},
            rho=rho[0][:, None],
            **with_limits("n", n, (fewest, most)),
            rho_from=np.where(incomplete, "everyone rescanned", "complete cases")[:, None],
            span=own["span"].to_numpy()[:, None],
        )
    return whole_numbers(rows.frame())
