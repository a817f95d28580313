"""Dice overlap between scans and between methods, and the ratio of volume to surface."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from bids_scanrescan.stats.numerics.arrays import (
    Array,
    count,
    mean,
    only,
    percent_difference,
    variance,
)
from bids_scanrescan.stats.numerics.inference import mean_estimate
from bids_scanrescan.stats.numerics.rows import Rows, with_limits
from bids_scanrescan.stats.reliability.scan_comparisons import pairwise
from bids_scanrescan.stats.sample.cube import ALL, FAILED, Sample
from bids_scanrescan.study.scans import SCAN_IDS
from bids_scanrescan.study.table.validation import labels, run_number

_MEASURE = ["method", "structure", "hemisphere"]


@dataclass(frozen=True)
class Overlaps:
    """The rows of an overlaps table, by their places in a sample. Side a has the lower index."""

    sample: Sample
    person: Array
    measure: Array
    scans: Array  # a and b along the first axis
    methods: Array  # likewise
    dice: Array

    @classmethod
    def of(cls, sample: Sample, table: pd.DataFrame | None) -> "Overlaps | None":
        if table is None or table.empty:
            return None

        def find(known: list[Array], names: list[str]) -> Array:
            sought = [labels(table[n], run_number if n[:3] == "run" else str) for n in names]
            index = pd.MultiIndex.from_arrays(known)
            return np.asarray(index.get_indexer(pd.MultiIndex.from_arrays(sought)))

        ids = [sample.scans[name].to_numpy() for name in SCAN_IDS]
        scan = np.stack(
            [find(ids, ["participant_id", f"session_id_{x}", f"run_{x}"]) for x in "ab"]
        )
        measure = find([sample.structure, sample.hemisphere], ["structure", "hemisphere"])
        person, column = (sample.scans[name].to_numpy()[scan] for name in ("person", "column"))
        named, method = [labels(table[f"method_{x}"]) for x in "ab"], np.full(scan.shape, -1)
        # Of the versions of a method, a scan belongs to the one that has its volume.
        for (m, name), side in product(enumerate(sample.methods), (0, 1)):
            has = ~np.isnan(sample.volumes[person[side], column[side], m, measure])
            method[side, has & (named[side] == name.id)] = m
        dice = pd.to_numeric(table["dice_pct"], errors="coerce").to_numpy(dtype=float)
        used = (np.vstack([scan, method, measure]) >= 0).all(axis=0) & ~np.isnan(dice)
        scans, methods = np.sort(column[:, used], axis=0), np.sort(method[:, used], axis=0)
        return cls(sample, person[0, used], measure[used], scans, methods, dice[used])

    def between_scans(self, columns: Array, failed: str) -> Array:
        """People by methods by measures."""
        own = (columns == self.scans.T).all(axis=1) & (self.methods[0] == self.methods[1])
        dice = np.full(self.sample.volumes[:, 0].shape, np.nan)
        dice[self.person[own], self.methods[0, own], self.measure[own]] = self.dice[own]
        return only(~np.isnan(self.sample.values(failed)[:, columns].sum(axis=1)), dice)

    def between_methods(self, a: int, b: int) -> Array:
        """People by scans by measures."""
        own = (self.methods[0] == a) & (self.methods[1] == b) & (self.scans[0] == self.scans[1])
        dice = np.full(self.sample.volumes[:, :, 0].shape, np.nan)
        dice[self.person[own], self.scans[0, own], self.measure[own]] = self.dice[own]
        return dice


def overlap(overlaps: Overlaps) -> pd.DataFrame:
    sample, rows = overlaps.sample, Rows()
    for comparison in pairwise(sample):
        measured = count(overlaps.between_scans(comparison.columns, "included")) > 0
        for failed in FAILED:
            dice = overlaps.between_scans(comparison.columns, failed)
            found = mean_estimate(dice)
            rows.add(
                {"failed": failed},
                sample.method_axis,
                sample.measure_axis,
                comparison.keys,
                keep=measured,
                n=count(dice),
                **with_limits("dice_pct", found.value, found.limits.clip(0, 100)),
                dice_sd=np.sqrt(variance(dice)),
            )
    return rows.frame()


def by_interval(sample: Sample, overlaps: Overlaps | None) -> pd.DataFrame:
    """Each person's mean over the comparisons of an interval, and then the mean over people."""
    rows, comparisons = Rows(), pairwise(sample)
    for failed, interval in product(FAILED, ("within", "between")):
        volumes = sample.values(failed)
        sums, terms = np.zeros((2, 2, *volumes[:, 0].shape))
        for columns in (each.columns for each in comparisons if each.interval == interval):
            difference = np.abs(percent_difference(*volumes[:, columns].swapaxes(0, 1)))
            dice = overlaps.between_scans(columns, failed) if overlaps else difference * np.nan
            sums += np.nan_to_num([difference, dice])
            terms += ~np.isnan([difference, dice])
        volume, shape = map(mean_estimate, sums / terms)
        rows.add(
            {"failed": failed},
            sample.method_axis,
            sample.measure_axis,
            {"interval": interval},
            keep=terms[0].any(axis=0),
            n=(terms[0] > 0).sum(axis=0),
            **with_limits("pct_volume_diff", volume.value, volume.limits.clip(0)),
            **with_limits("dice_pct", shape.value, shape.limits.clip(0, 100)),
        )
    return rows.frame()


def volume_surface(sample: Sample, reliability: pd.DataFrame) -> pd.DataFrame:
    rows = Rows()
    if sample.surfaces is None:
        return rows.frame()
    for failed in FAILED:
        both = ~np.isnan(sample.values(failed) + sample.surfaces)
        volume, area = (mean(only(both, x), (0, 1)) for x in (sample.volumes, sample.surfaces))
        rows.add(
            {"failed": failed},
            sample.method_axis,
            sample.measure_axis,
            keep=~np.isnan(area),
            n=both.any(axis=1).sum(axis=0),
            value=volume,
            surface_mm2=area,
            volume_over_surface_mm=volume / area,
        )
    table = rows.frame()
    bilateral = table[table["hemisphere"].isin(["L", "R"])]
    ratios = bilateral.groupby(["failed", "method"])["volume_over_surface_mm"]
    size = ratios.transform("size")
    quartile = (ratios.rank(method="first") - 1) * 4 // size + 1
    table["quartile"] = quartile.where(size >= 4).astype("Int64")
    if reliability.empty:
        return table.assign(icc_a1=np.nan)
    whole = reliability.loc[reliability["comparison"] == ALL, ["failed", *_MEASURE, "icc_a1"]]
    return table.merge(whole, how="left")
