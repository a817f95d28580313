"""The group's tables, in the order and the colours in which the page shows them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from natsort import natsorted

from bids_scanrescan.reports.charts.marks import Style, series_style
from bids_scanrescan.reports.pages import participant_link
from bids_scanrescan.reports.wording import ALL, Row, method_label
from bids_scanrescan.study.options.measure_kinds import Kind
from bids_scanrescan.study.scans import SCAN_IDS
from bids_scanrescan.study.structures import BY_NAME, MISSING
from bids_scanrescan.study.table.validation import value_column

# The structures that the two papers draw.
FEATURED = ("hippocampus", "amygdala")
MOST_ANSWERED = 200


def rows(frame: pd.DataFrame) -> list[Row]:
    names = frame.columns.tolist()
    return [dict(zip(names, row, strict=True)) for row in frame.to_numpy(dtype=object).tolist()]


def where(frame: pd.DataFrame, **values: Any) -> pd.DataFrame:
    for name, value in values.items():
        if not frame.empty:
            frame = frame[frame[name] == value]
    return frame


def parts(frame: pd.DataFrame, column: str) -> Iterator[tuple[str, pd.DataFrame]]:
    """The rows for each value of a column, in order of appearance."""
    if not frame.empty:
        for value, part in frame.groupby(column, sort=False, observed=True, dropna=False):
            yield str(value), part


def distinct(frame: pd.DataFrame, column: str) -> list[str]:
    return [str(value) for value in frame[column].dropna().unique()] if column in frame else []


@dataclass(frozen=True)
class Results:
    root: Path
    tables: Mapping[str, pd.DataFrame]
    dataset: Path | None = None
    notes: Sequence[str] = ()
    _by_structure: dict[str, dict[str, list[Row]]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "tables", self.measure.with_inner_names(self.tables))

    @cached_property
    def measure(self) -> Kind:
        return Kind.of(self.tables)

    @property
    def what_is_measured(self) -> list[str]:
        """Nothing, for plain volumes."""
        if self.measure is Kind.VOLUME:
            return ["adjusted for head size"] if "head_size" in self.tables else []
        return [f"{self.measure.noun} in {self.measure.unit}"] if self.measure.unit else []

    @cached_property
    def scanner_noun(self) -> str:
        """Sites and protocols are analysed as scanners are, but keep their own name."""
        volumes, kinds = self.tables["volumes"], ("scanner", "site", "protocol")
        varying = (kind for kind in kinds if len(set(distinct(volumes, kind)) - {MISSING}) > 1)
        return next(varying, "scanner")

    @cached_property
    def visits(self) -> list[tuple[str, str]]:
        """Each person with each of their visits' labels."""
        pairs = self.tables["volumes"].reindex(columns=["participant_id", "session_id"])
        return [(str(who), str(label)) for who, label in pairs.drop_duplicates().to_numpy()]

    def table(self, name: str, **values: Any) -> pd.DataFrame:
        """The rows with these values; none if the design did not give this table."""
        return where(self.tables.get(name, pd.DataFrame()), **values)

    def by_structure(self, name: str) -> dict[str, list[Row]]:
        if name not in self._by_structure:
            found = self._by_structure.setdefault(name, {})
            for row in rows(self.table(name)):
                found.setdefault(row["structure"], []).append(row)
        return self._by_structure[name]

    def ordered(self, frame: pd.DataFrame) -> pd.DataFrame:
        """By structure and then side; otherwise as given."""
        if "structure" not in frame:
            return frame
        ranks = {name: rank for rank, name in enumerate([ALL, *self.structures])}
        return frame.sort_values(
            [name for name in ("structure", "hemisphere") if name in frame],
            key=lambda column: (
                column.astype(str).map(ranks) if column.name == "structure" else column.astype(str)
            ),
            kind="stable",
        )

    @cached_property
    def design(self) -> Row:
        return rows(self.tables["design"])[0]

    @cached_property
    def headline(self) -> pd.DataFrame:
        return self.ordered(self.table("summary", headline=True))

    @cached_property
    def structures(self) -> list[str]:
        present = self._named("structure")
        ours = [name for name in BY_NAME if name in present]
        return [*ours, *natsorted(present - set(ours))]

    @cached_property
    def featured(self) -> list[str]:
        """The primary structure comes first."""
        names = dict.fromkeys([self.design.get("primary_structure", FEATURED[0]), *FEATURED])
        return [name for name in names if name in self.structures] or self.structures[:1]

    @cached_property
    def answered(self) -> list[str]:
        """The structures that get answers in words. The tables have all."""
        return list(dict.fromkeys([*self.featured, *self.structures]))[:MOST_ANSWERED]

    @cached_property
    def methods(self) -> list[str]:
        return natsorted(self._named("method"))

    @cached_property
    def has_failures(self) -> bool:
        return not self.failed.empty

    @cached_property
    def failed(self) -> pd.DataFrame:
        """The results that failed quality control. The invalid ones are in the ledger."""
        volumes = self.tables["volumes"]
        failed = volumes[volumes["qc"] == "fail"] if "qc" in volumes else volumes[:0]
        value = value_column(volumes, self.measure)
        names = [*SCAN_IDS, "method", "structure", "hemisphere", value, "qc_reason"]
        return failed.reindex(columns=names).rename(columns={value: "value"})

    def style(self, method: str) -> Style:
        return replace(series_style(self.methods.index(method)), method=method)

    def legend(self, methods: Collection[str]) -> dict[str, Style]:
        """A study with one method needs none."""
        shown = [x for x in self.methods if x in methods and self.methods[1:]]
        return {method_label(x): self.style(x) for x in shown}

    @cached_property
    def people_with_pages(self) -> list[str]:
        return natsorted({who for who, _ in self.visits} & self._pages)

    def link(self, participant_id: str) -> str | None:
        """To the person's page, if they have one."""
        return participant_link(participant_id) if participant_id in self._pages else None

    @cached_property
    def _pages(self) -> set[str]:
        return {page.stem for page in self.root.glob("sub-*.html")}

    def _named(self, column: str) -> set[str]:
        tables = ("summary", "slopes", "descriptives", "failures", "sensitivity")
        return {name for table in tables for name in distinct(self.table(table), column)}
