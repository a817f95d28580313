"""Volumes as they would be in a head of average size: v (H̄/H)^b.

For a `ratio`, b is 1. For a `residual` it is the slope of log volume on log head size (the
power-proportion method of Liu et al. 2014), which keeps volumes positive and changes in percent.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from bids_scanrescan.stats.numerics.arrays import Array, count, mean, only
from bids_scanrescan.stats.numerics.rows import Rows, Tables
from bids_scanrescan.stats.sample.cube import Sample
from bids_scanrescan.study.errors import UserError, some
from bids_scanrescan.study.results.notes import Note
from bids_scanrescan.study.spellings import is_head_size

_OPTION = "--adjust-head-size"
_FEWEST_PEOPLE = 10  # for a slope


def adjust_for_head_size(sample: Sample, notes: list[str]) -> tuple[Sample, Tables]:
    if (how := sample.options.adjust_head_size) is None:
        return sample, {}
    heads, names = _head_sizes(sample, notes)
    average = mean(mean(heads, 1))
    exponent = _slopes(sample, heads) if how == "residual" else np.ones(sample.offered.shape)
    exponent[:, _are_heads(sample)] = 0
    used = Rows()
    used.add(
        sample.method_axis | {"head_size": names, "mean_head_value": average},
        sample.measure_axis,
        keep=sample.offered & ~_are_heads(sample),
        exponent=exponent,
    )
    notes.append(Note.HEAD_SIZE.format(names=some(names), how=how))
    sample = _scaled(sample, heads, average, exponent)
    return sample, {"head_size": used.frame(), "volumes_adjusted": _as_table(sample)}


def adjust_like(sample: Sample, used: pd.DataFrame, names: list[str], notes: list[str]) -> Sample:
    """As another study was adjusted, whose `head_size` table calls the methods by these `names`."""
    keys = ["method", "structure", "hemisphere"]
    measures = list(zip(sample.structure, sample.hemisphere, strict=True))
    cells = pd.MultiIndex.from_tuples([(name, *each) for name in names for each in measures])
    exponent = used.set_index(keys)["exponent"].reindex(cells).fillna(0).to_numpy()
    average = used.groupby("method")["mean_head_value"].first().reindex(names).to_numpy()
    notes.append(Note.HEAD_SIZE_AS_REFERENCE)
    heads, _ = _head_sizes(sample, notes)
    return _scaled(sample, heads, average, exponent.reshape(sample.offered.shape))


def _are_heads(sample: Sample) -> Array:
    return np.array([is_head_size(name) for name in sample.structure])


def _head_sizes(sample: Sample, notes: list[str]) -> tuple[Array, Array]:
    """Person by scan by method, and for each method the name of the measure."""
    scans = count(sample.values("excluded"), (0, 1)) * _are_heads(sample)
    if not scans.any():
        remedy = (
            "Run the built-in method on scans with a skull, or give a table with eTIV, ICV or TIV. "
            "Keep it in --structures."
        )
        raise UserError(_OPTION, "the input holds no head size", remedy)
    # A method that measures none, such as FIRST, takes the head size that most scans have.
    own, titles = scans.any(axis=1), sample.method_axis["method"]
    lender = scans.max(axis=1).argmax()
    method = np.where(own, np.arange(len(titles)), lender)
    measure = scans[method].argmax(axis=1)
    if not own.all():
        notes.append(Note.HEAD_SIZE_LENT.format(methods=some(titles[~own]), lender=titles[lender]))
    heads = sample.values("excluded")[:, :, method, measure]
    lacking = np.isnan(heads) & (count(sample.volumes, 3) > 0)
    heads = np.where(lacking, mean(heads, 1)[:, None], heads)
    if filled := (lacking & ~np.isnan(heads)).any(axis=2).sum():
        notes.append(Note.HEAD_SIZE_FILLED.format(n=filled))
    if people := sorted(set(sample.people[np.nonzero(lacking & np.isnan(heads))[0]])):
        notes.append(Note.NO_HEAD_SIZE.format(n=len(people), people=some(people)))
    return heads, sample.structure[measure]


def _slopes(sample: Sample, heads: Array) -> Array:
    """Method by measure: between people within groups, since groups may differ in head size."""
    logs = np.log(sample.values("excluded"))
    y = mean(only(~np.isnan(heads)[..., None], logs), 1)
    x = mean(only(~np.isnan(logs), np.log(heads)[..., None]), 1)
    for _, people in sample.by_group():
        x[people] -= mean(x[people])
        y[people] -= mean(y[people])
    spread = np.nansum(x**2, axis=0)
    unfit = (count(y) > 0) & ((count(y) < _FEWEST_PEOPLE) | (spread < 1e-12))
    if unfit.any():
        names = some(sample.structure[unfit.any(axis=0)], 3)
        cause = f"a slope needs {_FEWEST_PEOPLE} people of different head sizes, which {names} lack"
        raise UserError(_OPTION, cause, "Give ratio, or choose others with --structures.")
    return np.asarray(np.nansum(x * y, axis=0) / spread)


def _scaled(sample: Sample, heads: Array, average: Array, exponent: Array) -> Sample:
    return replace(sample, volumes=sample.volumes * (average / heads)[..., None] ** exponent)


def _as_table(sample: Sample) -> pd.DataFrame:
    (at, labels), rows = sample.listed_scans(), Rows()
    rows.add(
        labels,
        sample.method_axis,
        sample.measure_axis,
        keep=~np.isnan(sample.volumes[at]),
        value=sample.volumes[at],
        qc=np.where(sample.failed[at], "fail", "pass"),
    )
    return rows.frame()
