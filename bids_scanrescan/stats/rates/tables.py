"""The tables of rates and scanners, from one model of each method and measure."""

from itertools import pairwise

import numpy as np
import pandas as pd

from bids_scanrescan.stats.numerics.arrays import Array, only
from bids_scanrescan.stats.numerics.inference import adjusted, benjamini_hochberg, holm
from bids_scanrescan.stats.numerics.rows import Columns, Tables, whole_numbers
from bids_scanrescan.stats.rates.designs import designer
from bids_scanrescan.stats.rates.differences import difference, pairs_of, shared_years
from bids_scanrescan.stats.rates.model import Model, whole_model
from bids_scanrescan.stats.rates.own_rates import OwnRates
from bids_scanrescan.stats.rates.person_cvs import person_cvs
from bids_scanrescan.stats.rates.scanner_shifts import ScannerEffects
from bids_scanrescan.stats.rates.slopes import (
    GroupRate,
    people_to_bridge,
    sample_columns,
    with_intervals,
)
from bids_scanrescan.stats.rates.timeline import Timeline
from bids_scanrescan.stats.sample.cube import Sample
from bids_scanrescan.stats.sample.groups import control_group, untreated_group
from bids_scanrescan.study.options.measure_kinds import Kind
from bids_scanrescan.study.results.reasons import NoFitError, Reason, as_cell, reasons_in

_MEASURE = ["method", "structure", "hemisphere"]
Models = tuple[Model, Model] | Reason


def modelled_tables(sample: Sample, timeline: Timeline) -> Tables:
    several = len(set(sample.scanner[sample.scanned])) > 1
    if not (several or timeline.followed.any()):
        return {}
    total = sample.both_sides()
    measures = int(sample.offered.sum() + (total.offered.sum() if total else 0))
    own, scanners = (
        OwnRates(sample, timeline),
        ScannerEffects(sample, measures) if several else None,
    )
    tables = _Fits(sample, timeline, scanners, own).tables()
    tables |= {"person_slopes": own.people(), "courses": own.courses()}
    if scanners and sample.measure is not Kind.CHANGE:
        tables |= {"scanner_corrected": scanners.corrected(), "person_cvs": person_cvs(sample)}
    if total:
        scanners = ScannerEffects(total, measures) if several else None
        both = _Fits(total, timeline, scanners, None).tables()
        tables |= {f"{name}_both_sides": table for name, table in both.items()}
    return {name: table for name, table in tables.items() if not table.empty}


class _Fits:
    def __init__(
        self,
        sample: Sample,
        timeline: Timeline,
        scanners: ScannerEffects | None,
        own: OwnRates | None,
    ) -> None:
        self._sample, self._timeline, self._designs = sample, timeline, designer(sample, timeline)
        self._slopes: list[Columns] = []
        self._early: list[Columns] = []
        self._differences: list[Columns] = []
        self.scanners, self.own, self.pairs = scanners, own, self._pairs()
        for m, k in zip(*np.nonzero(sample.offered), strict=True):
            self._add(m, k)

    def _pairs(self) -> list[tuple[str, str]]:
        sample = self._sample
        sizes = pd.Series(sample.groups[self._timeline.followed]).value_counts()
        groups, options = sample.groups, sample.options
        first = (
            options.control_group,
            untreated_group(groups, options),
            control_group(groups, options),
        )
        order = sorted(sizes.index, key=lambda x: ([x != each for each in first], -sizes[x], x))
        return list(pairs_of(order))

    def _models(self, logs: Array) -> Models:
        try:
            return whole_model(self._sample, self._designs, logs)
        except NoFitError as error:
            return error.reason

    def _add(self, m: int, k: int) -> None:
        sample, timeline = self._sample, self._timeline
        keys = {"method": str(sample.methods[m])}
        keys |= {name: labels[k] for name, labels in sample.measure_axis.items()}
        usable = ~np.isnan(sample.covariates).any(axis=1, keepdims=True)
        if timeline.followed.any():  # undated visits count only where nobody was followed
            usable = usable & ~np.isnan(timeline.years)
        logs = only(usable, 100 * np.log(sample.values("excluded")[:, :, m, k]))
        models = self._models(logs)
        if self.scanners:
            self.scanners.add(keys, m, k, logs, models if isinstance(models, Reason) else models[0])
        if not timeline.followed.any():
            return
        rows = self._group_rows(keys, logs, models, (m, k), self.own)
        self._slopes += rows.values()
        if isinstance(models, Reason):
            return
        for pair in self.pairs:
            if all("rate_se" in rows.get(name, ()) for name in pair):
                self._differences += [keys | x for x in self._compared(pair, logs, models[0], rows)]
        if models[0].curves:
            for month, following in pairwise(timeline.schedule()[1:]):
                first = only(12 * timeline.years < (month + following) / 2, logs)
                found = self._group_rows(keys | {"to_month": month}, first, models, (m, k), None)
                self._early += (row for row in found.values() if "measured_slope_sd_pct" in row)

    def _group_rows(
        self, keys: Columns, logs: Array, models: Models, at: tuple[int, int], own: OwnRates | None
    ) -> dict[str, Columns]:
        sample, rows = self._sample, {}
        failed = sample.failed[:, :, at[0], at[1]]
        undated = ~np.isnan(sample.volumes[:, :, at[0], at[1]]) & np.isnan(self._timeline.years)
        for number, name in enumerate(sample.group_names):
            members = sample.group_numbers == number
            if not (present := ~np.isnan(logs) & members[:, None]).any():
                continue
            design, lost = self._designs(present), failed[members].sum()
            row = keys | {"group": name} | sample_columns(design)
            row["failed_scans_pct"] = 100 * lost / (lost + row["n_scans"])
            try:
                group = GroupRate.of(design, logs, models)
            except NoFitError as error:
                figures, said = {"singular": False}, [error.reason]
                if error.reason is Reason.CONFOUNDED:
                    row["n_bridge"] = people_to_bridge(design, logs)
            else:
                figures, said = group.figures()
                if own:
                    own.add(group, *at)
            if undated[members].any():
                said.append(Reason.SOME_UNDATED)
            rows[name] = row | figures | {"reason": as_cell(said)}
        return rows

    def _compared(
        self, pair: tuple[str, str], logs: Array, model: Model, rows: dict[str, Columns]
    ) -> list[Columns]:
        """Where the change curves, over the time for which both groups were followed."""
        if not model.has_rates(pair):
            return []
        if model.curves and not np.isnan(years := shared_years(model.design, pair)):
            shared = self._models(only(self._timeline.years <= years, logs))
            if not isinstance(shared, Reason) and shared[0].has_rates(pair):
                row = difference(shared[0], pair, rows)
                row["reason"] = as_cell([*reasons_in(row["reason"]), Reason.SHARED_FOLLOW_UP])
                return [row | {"to_month": round(12 * np.median(shared[0].design.follow_up))}]
        return [difference(model, pair, rows)]

    def tables(self) -> Tables:
        tables = {"slopes": with_intervals(self._slopes)}
        tables["slopes_early"] = with_intervals(self._early)
        if self._differences:
            table, family = pd.DataFrame(self._differences), ["method", "group_a", "group_b"]
            tables["slope_differences"] = whole_numbers(table).assign(
                p_holm=adjusted(table, _MEASURE, holm),
                p_bh=adjusted(table, family, benjamini_hochberg),
            )
        return tables | ({"scanner_effects": self.scanners.table()} if self.scanners else {})
