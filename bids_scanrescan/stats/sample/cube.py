"""The volumes as one array of people by scans by methods by measures, and what is known of each."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from bids_scanrescan.stats.numerics.arrays import Array, only
from bids_scanrescan.stats.numerics.bootstrap import Bootstrap
from bids_scanrescan.stats.numerics.rows import Columns
from bids_scanrescan.study.methods import split_stream
from bids_scanrescan.study.options.analysis_options import AnalysisOptions
from bids_scanrescan.study.options.measure_kinds import Kind
from bids_scanrescan.study.structures import MISSING
from bids_scanrescan.study.table.scan_order import run_letter

ALL = "all"
BOTH = "both"
FAILED = ("excluded", "included")
_SAME_VISIT_DAYS = 0.125  # either side of midnight


@dataclass(frozen=True)
class MethodName:
    """A method's id taken apart. The tool and the version are empty where they are not known."""

    id: str
    tool: str
    version: str = ""
    one_of_several: bool = False  # the id held other versions too

    def __str__(self) -> str:
        return f"{self.id}@{self.version}" if self.one_of_several else self.id

    @property
    def stream(self) -> str:
        return split_stream(self.id)[1]

    @property
    def family(self) -> tuple[str, str]:
        """What the streams of one installation share."""
        return split_stream(self.id)[0], self.version if self.one_of_several else ""


@dataclass(frozen=True)
class Sample:
    """People stand in an order set by their volumes, so that no result depends on their names."""

    options: AnalysisOptions
    bootstrap: Bootstrap
    people: Array
    groups: Array  # of each person
    families: Array  # of each person, from 0
    covariates: Array  # person, term: centred, and NaN for a person who lacks any
    visit: Array  # of each scan, from 0
    run: Array  # of each scan, from 0
    methods: tuple[MethodName, ...]
    structure: Array  # of each measure
    hemisphere: Array  # of each measure
    origin: Array  # of each measure: what was added to values that reach zero, else 0
    volumes: Array  # person, scan, method, measure; NaN where absent or invalid
    failed: Array  # likewise
    invalid: Array  # likewise, as given: a copied row is no failure of the method
    surfaces: Array | None  # likewise
    offered: Array  # method, measure: whether the table has any such row
    scans: pd.DataFrame  # a row per scan of the table, with its `person` and `column`
    days: Array  # person, scan
    scanner: Array  # person, scan: an index into `scanners`, which tells protocols apart too
    scanners: Array
    visit_order: str
    objections: pd.DataFrame  # qc and qc_reason of the table's rows that were found wanting
    cells: Array  # of each of the table's rows: its flat index in `volumes` as first arranged
    vouched: Array  # likewise: whether it passes with a stated reason

    @property
    def measure(self) -> Kind:
        return Kind(self.options.measure)

    def values(self, failed: str) -> Array:
        return self.volumes if failed == "included" else self._passed

    @cached_property
    def _passed(self) -> Array:
        return only(~self.failed, self.volumes) if self.failed.any() else self.volumes

    @cached_property
    def scanned(self) -> Array:
        """Person by scan: whether any method has a volume."""
        return np.asarray(~np.isnan(self.volumes).all(axis=(2, 3)))

    @cached_property
    def group_names(self) -> Array:
        return np.array(sorted(set(self.groups)), dtype=object)

    @cached_property
    def group_numbers(self) -> Array:
        return pd.Index(self.group_names).get_indexer(pd.Index(self.groups))

    @cached_property
    def sitting(self) -> Array:
        """Person by scan: the visit, or the first of several visits that were made on one day."""
        sitting = np.tile(self.visit, (len(self.people), 1))
        # Among visits in no order, a stated interval does not say which share a day.
        days = only(self.scanned & (self.least_gap == 0)[:, None], self.days)
        for column in range(1, len(self.visit)):
            earlier, day = days[:, :column], days[:, [column]]
            close = np.floor(earlier) == np.floor(day)
            close |= np.abs(earlier - day) < _SAME_VISIT_DAYS
            joins = np.flatnonzero(close.any(axis=1))
            own = self.visit == self.visit[column]
            sitting[np.ix_(joins, own)] = sitting[joins, close[joins].argmax(axis=1), None]
        return sitting

    @cached_property
    def least_gap(self) -> Array:
        """Of each person, between any two visits: the interval stated for those in no order."""
        if self.scans["in_order"].all():
            return np.zeros(len(self.people))
        dated = self.scans[self.scans["day"].notna()].groupby("person")["visit"].nunique()
        stated = dated.reindex(range(len(self.people)), fill_value=0).to_numpy() < 2
        return np.where(stated, np.fmax.reduce(self.days, axis=1), 0)

    @cached_property
    def scan_names(self) -> Array:
        names = [f"{v + 1}{run_letter(r)}" for v, r in zip(self.visit, self.run, strict=True)]
        return np.array(names, dtype=object)

    @cached_property
    def method_axis(self) -> Columns:
        return {"method": np.array([str(method) for method in self.methods], dtype=object)}

    @property
    def measure_axis(self) -> Columns:
        return {"structure": self.structure, "hemisphere": self.hemisphere}

    @property
    def shared_template(self) -> Array:
        return np.array([method.stream == "long" for method in self.methods])

    @cached_property
    def sides(self) -> dict[str, Array]:
        """Each structure's measures: left and right if it has either, else what it has."""
        sides = {}
        for name in dict.fromkeys(self.structure):
            own = np.flatnonzero(self.structure == name)
            lateral = own[np.isin(self.hemisphere[own], ["L", "R"])]
            sides[name] = lateral if len(lateral) else own
        return sides

    def by_structure(self, values: Array) -> Array:
        """Sums over the sides of each structure, along the last axis."""
        return np.stack([values[..., own].sum(axis=-1) for own in self.sides.values()], axis=-1)

    def by_group(self) -> Iterator[tuple[str, Array]]:
        for number, name in enumerate(self.group_names):
            yield name, np.flatnonzero(self.group_numbers == number)

    def method_pairs(self) -> Iterator[tuple[int, int, Columns]]:
        for (a, first), (b, second) in combinations(enumerate(self.methods), 2):
            yield a, b, {"method_a": str(first), "method_b": str(second)}

    def both_sides(self) -> "Sample | None":
        """The same sample with left plus right, or their mean, as its measures."""
        pairs = {name: own for name, own in self.sides.items() if len(own) == 2}
        if not pairs:
            return None
        left, right = np.array(list(pairs.values())).T
        total = self.volumes[..., left] + self.volumes[..., right]
        return replace(
            self,
            structure=np.array(list(pairs), dtype=object),
            hemisphere=np.full(len(pairs), BOTH, dtype=object),
            origin=self.origin[left],
            volumes=total if self.measure.adds_up else total / 2,
            failed=self.failed[..., left] | self.failed[..., right],
            invalid=self.invalid[..., left] | self.invalid[..., right],
            offered=self.offered[:, left] & self.offered[:, right],
            surfaces=None,
        )

    def of_measures(self, chosen: Array | slice) -> "Sample":
        arrays = ("structure", "hemisphere", "origin", "volumes", "failed", "invalid", "offered")
        cut = {name: getattr(self, name)[..., chosen] for name in arrays}
        return replace(self, **cut, surfaces=None)

    def listed_scans(self) -> tuple[tuple[Array, Array], Columns]:
        """The place of each scan among people by scans, in order of name; and its labels."""
        scans = self.scans.sort_values(["participant_id", "column"])
        labels = {name: scans[name].to_numpy(object) for name in ("participant_id", "session_id")}
        at = scans["person"].to_numpy(), scans["column"].to_numpy()
        return at, labels | {"run": scans["run_as_written"].to_numpy(object)}

    def scan_column(self, name: str) -> Array:
        """A column of `scans` as an array of people by scans."""
        values = np.full(self.days.shape, MISSING, dtype=object)
        values[self.scans["person"], self.scans["column"]] = self.scans[name]
        return values
