"""The differences between groups' rates, from the model of everyone."""

from collections.abc import Iterator, Mapping
from itertools import combinations

import numpy as np
from scipy import special

from bids_scanrescan.stats.numerics.arrays import Array, only
from bids_scanrescan.stats.numerics.inference import TAILS, variances_differ
from bids_scanrescan.stats.numerics.rows import Columns, with_limits
from bids_scanrescan.stats.rates.designs import Design, Effect, Term
from bids_scanrescan.stats.rates.model import Model
from bids_scanrescan.study.results.reasons import Reason, as_cell, reasons_in

_MOST_GROUPS = 8  # of which every two are compared
_WIDER = 1.05  # than the model's interval, for unequal spreads to matter
_OF_EITHER = (Reason.CURVED, Reason.HEAVY_DROPOUT, Reason.LEAVERS_DIFFER, Reason.SINGULAR)


def pairs_of(groups: list[str]) -> Iterator[tuple[str, str]]:
    """A group, and that with which it is compared, which comes earlier in the list."""
    for base, other in combinations(groups, 2):
        if len(groups) <= _MOST_GROUPS or base == groups[0]:
            yield other, base


def shared_years(design: Design, pair: tuple[str, str]) -> float:
    """How long both groups were followed, with room for late visits; NaN if both equally long."""
    group = design.groups[design.group[design.followed]]
    shorter, longer = sorted(np.quantile(design.follow_up[group == name], 0.75) for name in pair)
    return float(only(longer > 1.25 * shorter, 1.1 * shorter))


def difference(model: Model, pair: tuple[str, str], own: Mapping[str, Columns]) -> Columns:
    """`own` holds each group's row of slopes."""
    a, b = (model.unit(Term(Effect.RATE, name)) for name in pair)
    contrasts, rows = np.array([a, b, a - b]), [own[name] for name in pair]
    found = model.rates(contrasts)
    said = [x for row in rows for x in reasons_in(row["reason"]) if x in _OF_EITHER]
    spreads = np.array([row.get("measured_slope_sd_pct", np.nan) for row in rows])
    unequal = variances_differ(spreads**2, np.array([row["rate_df"] for row in rows]))
    if unequal and (wide := model.rates(contrasts, True)).error[2] > _WIDER * found.error[2]:
        found = wide
        said.append(Reason.UNEQUAL_SPREAD)
    estimate, slowing = found.estimate, _slowing(found.value, found.error**2, found.df[2])
    return {
        "group_a": pair[0],
        "group_b": pair[1],
        "n_a": rows[0]["n"],
        "n_b": rows[1]["n"],
        **with_limits("difference_pct_per_year", estimate.value[2], estimate.limits[:, 2]),
        "df": found.df[2],
        "p": estimate.p[2],
        "rate_a_pct_per_year": found.value[0],
        "rate_b_pct_per_year": found.value[1],
        **with_limits("slowing_pct", slowing[0], slowing[1:]),
        "to_month": np.nan,
        "reason": as_cell(said),
    }


def _slowing(rates: Array, variances: Array, df: float) -> Array:
    """100 (1 - a / b), with Fieller's limits. There is none where b may be zero."""
    (a, b, _), (of_a, of_b, of_difference) = rates, variances * special.stdtrit(df, TAILS[1]) ** 2
    sure = only(b**2 > of_b, b**2 - of_b)
    middle = (a * b - (of_a + of_b - of_difference) / 2) / sure
    reach = np.sqrt(middle**2 - (a**2 - of_a) / sure)
    return only(sure > 0, 100 * (1 - np.array([a / b, middle + reach, middle - reach])))
