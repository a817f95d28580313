"""The size of a reliability study: people for an interval of the ICC that is narrow enough."""

from itertools import product

import numpy as np
import pandas as pd

from bids_scanrescan.stats.numerics.arrays import Array
from bids_scanrescan.stats.numerics.power import smallest
from bids_scanrescan.stats.numerics.rows import Columns, whole_numbers, with_limits
from bids_scanrescan.stats.reliability import icc
from bids_scanrescan.study.errors import UserError
from bids_scanrescan.study.spans import Span

_KEYS = ["method", "structure", "hemisphere", "group"]


def measured_iccs(summary: pd.DataFrame) -> list[Columns]:
    """The headline's, if it is of rescans."""
    if "icc_a1" in summary:
        summary = summary[summary["headline"] & (summary["span"] != Span.LONG)]
        if len(rows := summary.dropna(subset="icc_a1").sort_values(_KEYS)):
            return [{str(name): x for name, x in row.items()} for row in rows.to_dict("records")]
    cause = "the results hold no ICC of rescans for this structure"
    raise UserError("--icc-width", cause, "State the ICC that you expect with --icc.")


@np.errstate(all="ignore")
def people_for_icc(cases: list[Columns], width: float) -> pd.DataFrame:
    """Each case has `icc_a1`, and its limits if it was measured."""
    if not 0.001 <= width <= 1:
        raise UserError("--icc-width", "the value is out of range", "Give a width such as 0.1.")
    rows = []
    for case, k in product(cases, (2, 3, 4)):
        iccs = np.array([case.get(f"icc_a1{x}", case["icc_a1"]) for x in ("", "_low", "_high")])
        value, low, high = np.clip(iccs, 0, 1 - 1e-9)
        # The widest interval need not be at either limit of the ICC.
        n = _people_for_width(np.append(value, np.linspace(low, high, 21)), k, width)
        people = with_limits("n", n[0], (n.min(), n.max())) if low != high else {"n": n[0]}
        labels = {name: case[name] for name in _KEYS if name in case}
        rows.append(labels | {"icc_a1": value, "scans_each": k} | people)
    return whole_numbers(pd.DataFrame(rows))


def _people_for_width(iccs: Array, k: int, width: float) -> Array:
    def narrow_enough(n: Array, cells: Array) -> Array:
        noise, scans = 1 - iccs[cells], np.full(len(n), k)
        dfs = (n - 1, scans - 1, (n - 1) * (k - 1))
        expected = icc.MeanSquares(noise + k * iccs[cells], noise, noise, n, scans, *dfs)
        return np.asarray(np.ptp(expected.agreement_limits(), axis=0) <= width)

    return smallest(narrow_enough, np.full(len(iccs), 30.0), icc.MIN_PEOPLE)
