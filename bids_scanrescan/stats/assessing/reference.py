"""What a reference study measured: its methods, their error, and the change of its controls."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import isnan

import pandas as pd

from bids_scanrescan.stats.answers.estimates import estimates_of
from bids_scanrescan.stats.methods.shares import versions_of
from bids_scanrescan.stats.sample.arranging import refuse_signed
from bids_scanrescan.stats.sample.cube import ALL, Sample
from bids_scanrescan.study.errors import UserError
from bids_scanrescan.study.results.estimates import Estimates
from bids_scanrescan.study.spans import Span
from bids_scanrescan.study.structures import MISSING
from bids_scanrescan.study.table.validation import UNNAMED

MEASURE = ["method", "structure", "hemisphere"]
_ABOUT = "the reference"


@dataclass(frozen=True)
class Reference:
    tables: Mapping[str, pd.DataFrame]

    def __post_init__(self) -> None:
        if "summary" in self.tables:
            refuse_signed(self.tables["summary"], _ABOUT)
        if not any(record.error.scan.known for record in self.records):
            cause = "it measured no error: that needs scans close in time, or three dated visits"
            raise UserError(_ABOUT, cause, "Give the results of a study with rescans.")

    @cached_property
    def records(self) -> list[Estimates]:
        """One for each measure. Undated groups are never pooled: take controls, or the largest."""
        chosen: dict[tuple[str, str, str], Estimates] = {}
        for x in sorted(
            estimates_of(self.tables),
            key=lambda x: (not x.error.scan.known, x.group != self.control_group, -x.error.people),
        ):
            chosen.setdefault((x.method, x.structure, x.hemisphere), x)
        return list(chosen.values())

    @property
    def methods(self) -> list[str]:
        return list(self.tables["summary"]["method"].unique())

    @property
    def control_group(self) -> str:
        return self._values("design", "control_group", MISSING)[0]

    @property
    def scanners(self) -> set[str]:
        return set(self._values("scan_labels", "scanner")) - {MISSING}

    def _values(self, table: str, column: str, *otherwise: str) -> list[str]:
        known = column in self.tables.get(table, ())
        return list(self.tables[table][column].unique()) if known else list(otherwise)

    def names_for(self, sample: Sample) -> list[str]:
        """Its name for each of the sample's methods, or a name that it lacks.

        Another version of a tool is another method. What names no method is of the only one.
        """
        names = []
        for method, version in zip(sample.methods, versions_of(sample).values(), strict=True):
            name, exact, measured = method.id, f"{method.id}@{version}", self._version(method.id)
            if str(method) == UNNAMED and len(self.methods) == 1:
                name = self.methods[0]
            elif exact in self.methods or (
                measured != version
                and (method.one_of_several or MISSING not in (measured, version))
            ):
                name = exact
            names.append(name)
        return names

    @property
    def described_methods(self) -> tuple[str, ...]:
        exact = (x if "@" in x else f"{x}@{self._version(x)}" for x in self.methods)
        return tuple(name.removesuffix(f"@{MISSING}") for name in exact)

    def _version(self, method: str) -> str:
        shares = self.tables.get("shares", pd.DataFrame(columns=["method", "tool_version"]))
        return next(iter(shares["tool_version"][shares["method"] == method]), MISSING)

    def errors(self) -> pd.DataFrame:
        """A row for each measure on one scanner, and a row for it across scanners."""
        return pd.DataFrame(
            {
                **{name: getattr(record, name) for name in MEASURE},
                "moved": moved,
                "poor_icc": record.poor_icc,
                "span": error.span or MISSING,
                "group": record.group if error.span == Span.UNKNOWN else ALL,
                "n_reference": error.people,
                "wcv_pct": error.scan.value,
                "df": error.gaussian_df,
            }
            for record in self.records
            for moved, error in ((False, record.error), (True, record.between_scanners))
        )

    def controls(self) -> pd.DataFrame:
        """Their yearly rate and how it varies, in 100 ln(value); no rows if there is none."""
        rows = []
        for record in self.records:
            course = record.course
            if record.group != self.control_group or record.group == MISSING:
                continue
            if course is None or isnan(course.years):
                continue
            scan = course.scan if course.true_sd.known else record.error.scan
            # Two visits give only the spread of measured rates, from which the error is taken out.
            error = course.leverage * scan.value**2 / course.runs_per_visit
            left = max(course.measured_sd.value**2 - error, 0)
            spread = course.true_sd.value**2 if course.true_sd.known else left
            rows.append(
                {name: getattr(record, name) for name in MEASURE}
                | {"rate": course.rate, "df": course.rate_df, "scan": scan.value}
                | {"variance": spread + course.rate_se**2}
            )
        return pd.DataFrame(rows)
