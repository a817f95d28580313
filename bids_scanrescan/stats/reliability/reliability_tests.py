"""Morey's tests. Their units are ICCs from the same people, so they only describe the sample."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg, special, stats
from statsmodels.stats.multivariate import test_mvmean as hotelling
from statsmodels.stats.weightstats import DescrStatsW

from bids_scanrescan.stats.numerics.arrays import Array
from bids_scanrescan.stats.numerics.inference import adjusted, holm
from bids_scanrescan.stats.numerics.rows import Columns
from bids_scanrescan.stats.reliability.icc import fisher_z
from bids_scanrescan.stats.sample.cube import ALL, MethodName
from bids_scanrescan.study.structures import MISSING, STRUCTURES

COLUMNS = ["analysis", "term", "method_a", "method_b", "estimate", "df1", "df2", "F", "p"]
_PLACE = ["structure", "hemisphere"]
# Each of Morey's comparisons: its interval, and which of the two replicates it belongs to.
_LAYOUT = {"1A-1B": (0, 0), "1A-2A": (1, 0), "2A-2B": (0, 1), "1B-2B": (1, 1)}
_CLASS_LIMITS_MM3 = [0, 2000, 4000, np.inf]


def tests_of(iccs: pd.DataFrame, methods: dict[str, MethodName]) -> pd.DataFrame:
    """`iccs` has method, structure, hemisphere, comparison and icc_a1.

    Where it also has pct_volume_diff, dice_pct, value or quartile, their tests are run.
    """
    iccs = iccs.assign(z=fisher_z(iccs["icc_a1"].to_numpy(dtype=float)))
    pairs = iccs[iccs["comparison"] != ALL]
    if set(_LAYOUT) <= set(pairs["comparison"]):
        pairs = pairs[pairs["comparison"].isin(_LAYOUT)]
    sided = pairs[pairs["hemisphere"].isin(["L", "R"])]
    midline = pairs[~pairs["structure"].isin(sided["structure"])]
    doubled = pd.concat([sided, *(midline.assign(hemisphere=side) for side in "LR")])
    doubled = doubled.dropna(subset="z")
    found = [
        *_repeated_measures(doubled),
        *_one_way_tests(pairs, doubled),
        *_paired_tests(pairs, iccs[iccs["comparison"] == ALL], methods),
        *(
            {"analysis": "sd_of_z", "term": "sd", "method_a": method, "estimate": sd}
            for method, sd in doubled.groupby("method")["z"].std().dropna().items()
        ),
    ]
    table = pd.DataFrame(found, columns=COLUMNS).astype(dict.fromkeys(COLUMNS[4:], float))
    table[COLUMNS[2:4]] = table[COLUMNS[2:4]].astype("str").fillna(MISSING)
    paired = table.assign(p=table["p"].where(table["method_b"] != MISSING))
    return table.assign(p_holm=adjusted(paired, ["analysis"], holm))


def _result(analysis: str, term: str, df1: int, df2: int, f: float) -> Columns:
    p = special.fdtrc(df1, df2, f)
    return {"analysis": analysis, "term": term, "df1": df1, "df2": df2, "F": f, "p": p}


def _repeated_measures(doubled: pd.DataFrame) -> Iterator[Columns]:
    """Hotelling's T squared of each effect's contrasts; with two levels, the squared t."""
    layout: dict[str, tuple[int, Any]] = {
        name: (0, name) for name in doubled["comparison"].unique()
    }
    if set(layout) == set(_LAYOUT):
        layout |= _LAYOUT
    doubled = doubled.assign(
        interval=doubled["comparison"].map({name: x[0] for name, x in layout.items()}),
        replicate=doubled["comparison"].map({name: x[1] for name, x in layout.items()}),
    )
    factors = ["method", "interval", "hemisphere"]
    levels = [sorted(doubled[name].unique()) for name in factors]
    wide = doubled.pivot(index=["structure", "replicate"], columns=factors, values="z")
    units = wide.reindex(columns=pd.MultiIndex.from_product(levels)).dropna().to_numpy()
    varying = [name for name, own in zip(factors, levels, strict=True) if len(own) > 1]
    for term in (each for size in (1, 2, 3) for each in combinations(varying, size)):
        contrast = np.ones((1, 1))
        for name, own in zip(factors, levels, strict=True):
            part = linalg.helmert(len(own)) if name in term else np.ones((1, len(own)))
            contrast = np.kron(contrast, part)
        yield from _hotelling("rm_anova", ":".join(term), units @ contrast.T)


def _hotelling(analysis: str, term: str, scores: Array) -> Iterator[Columns]:
    n, size = scores.shape
    if n <= size:
        return
    least, most = np.linalg.eigvalsh(np.atleast_2d(np.cov(scores.T)))[[0, -1]]
    # Contrasts that coincide, as with two methods that give the same volumes, cannot be tested.
    if least > max(1e-10 * most, 1e-20):
        f = hotelling(scores).statistic if size > 1 else DescrStatsW(scores).ttest_mean()[0][0] ** 2
        yield _result(analysis, term, size, n - size, f)


def _one_way(analysis: str, z: "pd.Series[float]", classes: "pd.Series[Any]") -> Iterator[Columns]:
    samples = [own.to_numpy() for _, own in z.dropna().groupby(classes)]
    df1, df2 = len(samples) - 1, sum(map(len, samples)) - len(samples)
    if df1 > 0 and df2 > 0 and any(np.ptp(own) > 0 for own in samples):
        yield _result(analysis, "one_way", df1, df2, stats.f_oneway(*samples).statistic)


def _one_way_tests(pairs: pd.DataFrame, doubled: pd.DataFrame) -> Iterator[Columns]:
    doubled = doubled.reset_index(drop=True)
    classes = doubled["structure"].map({s.name: s.size_class for s in STRUCTURES}).astype(object)
    if "value" in doubled:
        size = doubled.groupby("structure")["value"].transform("mean")
        by_size = pd.cut(size, _CLASS_LIMITS_MM3, labels=["small", "medium", "large"])
        classes = classes.fillna(by_size.astype(object))
    yield from _one_way("volume_class", doubled["z"], classes)
    regions = doubled.groupby(["structure", "comparison"], as_index=False)[["z"]].mean()
    yield from _one_way("region", regions["z"], regions["structure"])
    if "quartile" in pairs:
        for method, own in pairs.groupby("method"):
            for found in _one_way("volume_surface", own["z"], own["quartile"]):
                yield found | {"method_a": method}


def _paired(analysis: str, first: "pd.Series[float]", second: "pd.Series[float]") -> list[Columns]:
    differences = (first - second).dropna().to_numpy()
    return [
        found | {"estimate": differences.mean()}
        for found in _hotelling(analysis, "paired_t_squared", differences[:, None])
    ]


def _paired_tests(
    pairs: pd.DataFrame, whole: pd.DataFrame, methods: dict[str, MethodName]
) -> Iterator[Columns]:
    z = pairs.set_index(["structure", "hemisphere", "method", "comparison"])["z"].unstack(0)
    if {"caudate", "hippocampus"} <= set(z.columns):
        yield from _paired("caudate_vs_hippocampus", z["caudate"], z["hippocampus"])
    for rows, column, analysis in (
        (whole, "z", ""),
        (pairs, "pct_volume_diff", "pct_volume_diff_by_method"),
        (pairs, "dice_pct", "dice_by_method"),
    ):
        if column in rows:
            wide = rows.pivot(index=[*_PLACE, "comparison"], columns="method", values=column)
            for a, b in combinations(wide.columns, 2):
                name = analysis or _kinship(methods[a], methods[b])
                for found in _paired(name, wide[a], wide[b]):
                    yield found | {"method_a": a, "method_b": b}


def _kinship(a: MethodName, b: MethodName) -> str:
    if a.family == b.family:
        return "stream"
    same_tool = a.id == b.id or (a.tool and a.tool == b.tool)
    return "version" if same_tool and a.stream == b.stream else "tool"
