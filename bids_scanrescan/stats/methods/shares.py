"""The share of a true change that a method finds: from the study's own run, or as shipped."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bids_scanrescan.stats.numerics.arrays import Array, only
from bids_scanrescan.stats.numerics.inference import TAILS
from bids_scanrescan.stats.numerics.rows import whole_numbers, with_limits
from bids_scanrescan.stats.sample.cube import Sample
from bids_scanrescan.study.options.measure_kinds import Kind
from bids_scanrescan.study.options.sensitivity_design import DEFAULT_LOSS_PCT
from bids_scanrescan.study.results.estimates import Share
from bids_scanrescan.study.structures import MISSING
from bids_scanrescan.study.tools import STORED_VERSIONS

SHIPPED_FILE = Path(__file__).with_name("data") / "shares_found.tsv"
FIGURES = ["share_found_pct", "share_found_pct_low", "share_found_pct_high"]
COLUMNS = ["method", "tool_version", "structure", "hemisphere", "kind", "loss_pct", "n", *FIGURES]
# Release 0.1.0 made one kind of loss.
_ONLY_KIND, _PREFERRED_KIND = "warp", "mixed"
Row = dict[Any, Any]


class Source(StrEnum):
    STUDY = "study"
    SHIPPED = "shipped"


def with_its_limits(share: Share | None) -> Array:
    if share is None:
        return np.full(3, np.nan)
    half = special.stdtrit(share.people - 1, TAILS[1]) * share.error
    return np.array([share.value, share.value - half, share.value + half])


_UNKNOWN = Share(np.nan, np.nan, 0, MISSING, np.nan, MISSING)


def with_kind(sensitivity: pd.DataFrame) -> pd.DataFrame:
    """The columns that are needed, as this release writes them."""
    table = sensitivity.reindex(columns=COLUMNS).astype({"kind": object, "tool_version": object})
    table = table.fillna({"kind": _ONLY_KIND, "tool_version": MISSING})
    return table.assign(tool_version=table["tool_version"].astype(str).replace(STORED_VERSIONS))


@cache
def shipped_table() -> pd.DataFrame:
    text = dict.fromkeys(COLUMNS[:5], str)
    return pd.read_csv(SHIPPED_FILE, sep="\t", dtype=text, keep_default_na=False)


def versions_of(sample: Sample) -> dict[str, str]:
    return {str(x): STORED_VERSIONS.get(x.version, x.version or MISSING) for x in sample.methods}


def _own_rows(sensitivity: pd.DataFrame | None, versions: Mapping[str, str]) -> list[Row]:
    """Under the study's names, less those that are known to be of another version."""
    rows = [] if sensitivity is None else with_kind(sensitivity).to_dict("records")
    found = []
    for row in rows:
        measured = row["tool_version"]
        name = name if (name := f"{row['method']}@{measured}") in versions else row["method"]
        if measured == MISSING or versions.get(name, MISSING) in (measured, MISSING):
            found.append(row | {"method": name, "share_source": Source.STUDY})
    return found


def _shipped_rows(sample: Sample, versions: Mapping[str, str]) -> list[Row]:
    """Under the study's names. Only the very version that was measured has any."""
    table, found = shipped_table(), []
    for method in sample.methods:
        # A test of sensitivity builds every template from two scans, as `-pair` does.
        stream = method.stream.replace("pair", "long")
        name = "-".join(filter(None, [method.tool or method.family[0], stream]))
        rows = table[(table["method"] == name) & (table["tool_version"] == versions[str(method)])]
        found += rows.assign(method=str(method), share_source=Source.SHIPPED).to_dict("records")
    return found


class Shares:
    """For a method and structure, the first of the lists of rows that has any is used."""

    def __init__(self, versions: Mapping[str, str], *lists: Iterable[Row]) -> None:
        self._versions = versions
        self._rows: dict[tuple[str, str], list[Row]] = {}
        for rows in lists:
            own = defaultdict(list)
            for row in (row for row in rows if not pd.isna(row["share_found_pct"])):
                own[row["method"], row["structure"]].append(row)
            self._rows = own | self._rows

    @classmethod
    def of(cls, sample: Sample, sensitivity: pd.DataFrame | None) -> "Shares":
        versions = versions_of(sample)
        if sample.measure is not Kind.VOLUME:  # every share was measured on volumes
            return cls(versions)
        return cls(versions, _own_rows(sensitivity, versions), _shipped_rows(sample, versions))

    @classmethod
    def stored(cls, tables: Mapping[str, pd.DataFrame]) -> "Shares":
        """From an analysis's tables, among which `sensitivity` may be newer than the rest."""
        rows = tables["shares"].to_dict("records") if "shares" in tables else []
        versions = {row["method"]: row["tool_version"] for row in rows}
        return cls(versions, _own_rows(tables.get("sensitivity"), versions), rows)

    def table(self, summary: pd.DataFrame) -> pd.DataFrame:
        """A row for each method and measure of `summary`, whether or not its share is known."""
        keys = summary[["method", "structure", "hemisphere"]].drop_duplicates()
        rows: list[Row] = keys.to_dict("records")
        for row in rows:
            share = self.found(*row.values()) or _UNKNOWN
            value, *limits = 100 * with_its_limits(share)
            row |= {"tool_version": self._versions.get(row["method"], MISSING), "n": share.people}
            row.update(with_limits("share_found_pct", value, limits))
            row |= {"kind": share.kinds, "loss_pct": share.loss_pct}
            row |= {"share_source": str(share.source)}
        return whole_numbers(pd.DataFrame(rows))

    def found(
        self, method: str, structure: str, hemisphere: str = MISSING, loss_pct: float | None = None
    ) -> Share | None:
        """Of that side if it was measured, else of the sides that were; at the nearest loss."""
        if not (rows := self._rows.get((method, structure))):
            return None
        for name, wanted in (("kind", _PREFERRED_KIND), ("hemisphere", hemisphere)):
            rows = [row for row in rows if row[name] == wanted] or rows
        nearest: dict[tuple[str, str], Row] = {}
        for row in sorted(rows, key=lambda x: abs(x["loss_pct"] - (loss_pct or DEFAULT_LOSS_PCT))):
            nearest.setdefault((row["kind"], row["hemisphere"]), row)
        value, low, high, n, loss = np.array(
            [[row[name] for name in (*FIGURES, "n", "loss_pct")] for row in nearest.values()], float
        ).T
        # The rows come from the same people, so their mean is taken to be no more precise than one.
        error = np.mean((high - low) / 2 / special.stdtrit(n - 1, TAILS[1]))
        kinds = " ".join(sorted({kind for kind, _ in nearest}))
        source = rows[0]["share_source"]
        return Share(value.mean() / 100, error / 100, int(n.min()), kinds, loss.mean(), source)


def divided(top: Array, bottom: Array) -> Array:
    """The ratio of two independent estimates, each a value and its limits along the first axis.

    Their distances to their limits add in quadrature on the log scale (Zou and Donner 2008). The
    upper limit is infinite where `bottom` may be nil.
    """
    top, bottom = (np.log(np.maximum(only(x[0] > 0, x), 0)) for x in (top, bottom))
    centre = top[0] - bottom[0]
    down = np.hypot(top[0] - top[1], bottom[2] - bottom[0])
    up = np.hypot(top[2] - top[0], bottom[0] - bottom[1])
    return np.asarray(np.exp([centre, centre - down, centre + up]))
