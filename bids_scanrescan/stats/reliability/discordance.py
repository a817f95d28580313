"""Volumes that are far from the same person's other scans.

Most stay in every analysis: leaving a scan out for disagreeing would raise the very reliability
that is being measured. They are named, and the headline is repeated without them. Only one that no
rescan could give, as from a wrong digit, fails.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from bids_scanrescan.stats.numerics.arrays import Array, count, mean, median, only, zeroed
from bids_scanrescan.stats.numerics.bootstrap import MIN_PEOPLE
from bids_scanrescan.stats.numerics.inference import MAD_TO_SD
from bids_scanrescan.stats.sample.cube import ALL, BOTH, Sample
from bids_scanrescan.stats.sample.scan_sets import ScanSets
from bids_scanrescan.study.errors import some
from bids_scanrescan.study.results.notes import Note
from bids_scanrescan.study.spans import Span
from bids_scanrescan.study.structures import MISSING, SIDES

_MOST_IN_A_SET = 3


class Far(NamedTuple):
    """How far from the others a scan must be: in the study's robust SDs, and in its logarithm."""

    sds: float
    among_several: float
    of_two: float  # where nothing in the person's own scans says which is wrong


DISCORDANT = Far(5, 0.05, 0.05)
_IMPOSSIBLE = Far(10, np.log(1.25), np.log(1.5))


@dataclass(frozen=True)
class Discordant:
    sample: Sample
    difference: Array  # person, scan, method, measure: of the logarithm; NaN unless discordant

    @classmethod
    def find(cls, sample: Sample, spans: list[ScanSets], far: Far = DISCORDANT) -> "Discordant":
        shape = sample.volumes.shape
        volumes = sample.values("excluded").reshape(*shape[:2], -1)
        difference = np.full(volumes.shape, np.nan)
        for sets in spans:
            logs, cells = np.log(sets.take(volumes)), np.arange(volumes.shape[2])
            for _ in range(_MOST_IN_A_SET):
                which, member, cell, size = _worst(sets, logs[..., cells], far)
                difference[sets.person[which], sets.column[which, member], cells[cell]] = size
                logs[which, member, cells[cell]] = np.nan
                if not len(cells := np.unique(cells[cell])):
                    break
        return cls(sample, difference.reshape(shape))

    def table(self) -> pd.DataFrame:
        sample = self.sample
        person, scan, method, measure = at = np.nonzero(~np.isnan(self.difference))
        table = pd.DataFrame(
            {
                "method": sample.method_axis["method"][method],
                **{name: labels[measure] for name, labels in sample.measure_axis.items()},
                "participant_id": sample.people[person],
                "session_id": sample.scan_column("session_id")[person, scan],
                "run": sample.scan_column("run_as_written")[person, scan],
                "group": sample.groups[person],
                "value": sample.volumes[at],
                "difference_pct": 100 * np.expm1(self.difference[at]),
            }
        )
        return table.iloc[np.argsort(-np.abs(self.difference[at]))].reset_index(drop=True)

    def touches(self, table: pd.DataFrame) -> Array:
        """Of each row of a table of results: whether it rests on such a volume."""
        found = self.table()
        found = pd.concat([found, found.assign(hemisphere=BOTH)])
        known = set(found[["method", "structure", "hemisphere", "group"]].itertuples(False, None))
        measures = table[["method", "structure", "hemisphere"]].itertuples(False, None)
        groups = table.filter(regex="^group(_[ab])?$").to_numpy().tolist()
        everyone = self.sample.group_names
        return np.array(
            [
                any((*measure, x) in known for x in (everyone if own in ([], [ALL]) else own))
                for measure, own in zip(measures, groups, strict=True)
            ],
            bool,
        )

    def without(self) -> Sample | None:
        """The methods and structures that have such a volume, with those volumes missing."""
        sample, found = self.sample, ~np.isnan(self.difference)
        affected = found.any(axis=(0, 1)) @ (sample.structure[:, None] == sample.structure)
        if not affected.any():
            return None
        rest = replace(sample, volumes=only(~found, sample.volumes))
        return replace(rest, offered=sample.offered & affected).of_measures(affected.any(axis=0))


def with_impossible_failed(sample: Sample, spans: list[ScanSets], notes: list[str]) -> Sample:
    """`sample` is as first arranged. A row that a rater has vouched for stays as it is."""
    # Of a long span, a trend says more wherever a person has one.
    trends = [sets.person for sets in spans if sets.span == Span.TREND]
    in_trend = np.isin(np.arange(len(sample.people)), np.concatenate([[], *trends]))
    close, long = ([x for x in spans if (x.span == Span.LONG) == far] for far in (False, True))
    difference = Discordant.find(sample, long, _IMPOSSIBLE).difference
    difference[in_trend] = np.nan
    nearer = Discordant.find(sample, close, _IMPOSSIBLE).difference
    difference = only(sample.origin == 0, np.where(np.isnan(nearer), difference, nearer))
    if not len(rows := np.flatnonzero(~np.isnan(difference.flat[sample.cells]) & ~sample.vouched)):
        return sample
    failed, at = sample.failed.copy(), np.unravel_index(sample.cells[rows], difference.shape)
    failed[at] = True
    noun, off = sample.measure.noun, 100 * np.expm1(difference[at])
    reasons = [Note.NO_RESCAN_GIVES_ONE.format(noun=noun, off=each) for each in off]
    objections = pd.DataFrame({"qc": "fail", "qc_reason": reasons}, rows, dtype=object)
    sessions = sample.scan_column("session_id")[at[:2]]
    sides = [SIDES.get(side, MISSING) for side in sample.hemisphere[at[3]]]
    names = zip(sample.people[at[0]], sessions, sides, sample.structure[at[3]], strict=True)
    listed = some((" ".join(x for x in name if x != MISSING) for name in names), 3)
    notes.append(Note.NO_RESCAN_GIVES.format(noun=noun, n=len(rows), listed=listed))
    return replace(sample, failed=failed, objections=pd.concat([sample.objections, objections]))


def _worst(sets: ScanSets, logs: Array, far: Far) -> tuple[Array, ...]:
    """The set, member and cell of each discordant scan, one a set, and its distance from the rest.

    `logs` are sets by members by cells. A trend's scans are measured from their own line.
    """
    residuals, leverage = logs - mean(logs, 1)[:, None], 1 / count(logs, 1)[:, None]
    if sets.span == Span.TREND:
        days = only(~np.isnan(logs), sets.take(sets.days)[..., None])
        days -= mean(days, 1)[:, None]
        spread = np.nansum(days**2, axis=1, keepdims=True)
        residuals -= days * np.nansum(days * residuals, axis=1, keepdims=True) / spread
        leverage = leverage + days**2 / spread
    elif (drifts := sets.drifting[sets.person] >= 0).sum() >= MIN_PEOPLE:
        residuals[drifts] -= median(residuals[drifts])  # the shift that they share is no error
    free = only(leverage < 1 - 1e-9, 1 - leverage)
    distance = np.abs(residuals) / np.sqrt(free)
    usual = MAD_TO_SD * median(distance.reshape(-1, logs.shape[2]))
    least = np.where(count(logs, 1)[:, None] > 2, far.among_several, far.of_two)
    odd = (distance > far.sds * usual) & (np.abs(residuals) > least * free)
    which, cell = np.nonzero(odd.any(axis=1) & (usual > 0))
    # Two scans are equally far from each other, and three from their line: then take the one that
    # is further from the set's middle, and then from everyone's.
    own = logs[which, :, cell]
    middles = median(own.T)[:, None], mean(logs, (0, 1))[cell, None]
    ties = np.abs(own - middles[0]) + 1e-3 * np.abs(own - middles[1])
    member = zeroed(distance[which, :, cell] + 1e-6 * ties).argmax(axis=1)
    return which, member, cell, (residuals / free)[which, member, cell]
