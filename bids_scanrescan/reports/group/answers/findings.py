"""One structure's rows of the group's tables, and the phrases that its answers have in common."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from bids_scanrescan.reports import wording
from bids_scanrescan.reports.group.page_tables import METHOD, Column, Table, make_table
from bids_scanrescan.reports.group.results import Results
from bids_scanrescan.reports.wording import ALL, Row, absent, group_name, number
from bids_scanrescan.study.options.measure_kinds import Kind
from bids_scanrescan.study.results.reasons import Reason, reasons_in


@dataclass(frozen=True)
class Findings:
    results: Results
    structure: str

    def rows(self, table: str, **values: Any) -> list[Row]:
        own = self.results.by_structure(table).get(self.structure, [])
        return [row for row in own if all(row[name] == x for name, x in values.items())]

    def whole(self, table: str) -> str:
        """The table that has both sides together, if this structure has two."""
        both = f"{table}_both_sides"
        return both if self.rows(both) else table

    @cached_property
    def headline(self) -> list[Row]:
        return self.rows("summary", headline=True)

    @cached_property
    def methods(self) -> list[str]:
        """Any that is recommended comes first, then the steadiest, and last any with a poor ICC."""
        chosen = {row["recommended"] for row in self.rows("recommendations")}
        named = {row["method"] for row in (*self.headline, *self.rows("slopes"))}
        by_method = grouped(self.headline, "method")
        return sorted(
            (method for method in self.results.methods if method in named),
            key=lambda x: (x not in chosen, x in self.poor_icc, largest_cv(by_method.get(x, []))),
        )

    @cached_property
    def poor_icc(self) -> set[str]:
        """The methods that cannot tell people apart."""
        return {
            row["method"] for row in self.headline if Reason.POOR_ICC in reasons_in(row["reason"])
        }

    @cached_property
    def title(self) -> str:
        """With its side, if only one was measured."""
        sides = {row["hemisphere"] for row in (*self.headline, *self.rows("slopes"))}
        if len(sides) == 1:
            return wording.structure_title(self.structure, *sides)
        return wording.structure_title(self.structure)

    def scanner(self, name: str) -> str:
        if any(noun in name.lower() for noun in ("scanner", "site")):
            return name
        return wording.called(self.results.scanner_noun, name)

    def among(self, group: str) -> str:
        has_groups = group != ALL and self.results.design["n_groups"] > 0
        return f" in {group_name(group)}" if has_groups else ""

    def by(self, method: str) -> list[str]:
        """A sentence that names the method, where there is more than one."""
        return (
            [f"These figures are from {wording.method_name(method)}."] if self.methods[1:] else []
        )

    def subject(self, row: Row) -> str:
        """Such as "the left hippocampus", or "the thickness of the cuneus"."""
        side = "" if row["hemisphere"] == "both" else row["hemisphere"]
        name = wording.structure_name({"structure": self.structure, "hemisphere": side})
        measure = self.results.measure
        is_named = measure in (Kind.THICKNESS, Kind.AREA)
        return f"the {measure.noun} of the {name}" if is_named else f"the {name}"

    def table(
        self, rows: Sequence[Row], columns: Sequence[Column], title: str, source: str
    ) -> Table | None:
        """A small table that stands under an answer."""
        shown = [column for column in columns if column is not METHOD or self.methods[1:]]
        ranks = {method: rank for rank, method in enumerate(self.methods)}
        frame = pd.DataFrame(sorted(rows, key=lambda row: ranks.get(row.get("method", ""), 0)))
        return make_table(frame, shown, title, source=source, main=True)


def grouped(rows: Iterable[Row], column: str) -> dict[str, list[Row]]:
    found: dict[str, list[Row]] = {}
    for row in rows:
        found.setdefault(row[column], []).append(row)
    return found


def having(rows: Iterable[Row], column: str) -> list[Row]:
    return [row for row in rows if not absent(row.get(column))]


def largest_cv(rows: Iterable[Row]) -> float:
    return max((row["wcv_pct"] for row in having(rows, "wcv_pct")), default=math.inf)


def decimals(value: float) -> int:
    """Of a percentage in a sentence."""
    return 1 if abs(value) >= 0.995 else 2


def percent(row: Row, name: str) -> str:
    return f"{number(row[name], decimals(row[name]))}%"


def with_interval(text: str, row: Row, name: str) -> str:
    return f"{text} {wording.interval(row, name, decimals(row[name]), named=True)}".strip()


def cautions(rows: Iterable[Row], wanted: Collection[Reason]) -> list[str]:
    """A sentence for each of these reasons that any of the rows gives."""
    given = dict.fromkeys(reason for row in rows for reason in reasons_in(row.get("reason")))
    return [wording.sentence(reason.words) for reason in given if reason in wanted]
