"""Tidy tables from arrays whose axes are labelled."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bids_scanrescan.stats.numerics.arrays import Array, Mask
from bids_scanrescan.study.results.reasons import SEPARATOR, reasons_in
from bids_scanrescan.study.structures import MISSING

Columns = dict[str, Any]
Tables = dict[str, pd.DataFrame]


class Rows:
    """Collects blocks of rows, and makes one DataFrame of them at the end."""

    def __init__(self) -> None:
        self._blocks: list[dict[str, Array]] = []

    def add(self, *axes: Mapping[str, Any], keep: Mask = True, **columns: Any) -> None:
        """Add a row for each cell of the grid that `axes` label, where `keep` holds.

        A mapping of single values labels the whole block and takes up no axis.
        """
        labels = [{name: _array(value) for name, value in axis.items()} for axis in axes]
        sizes = [next(iter(axis.values())).shape for axis in labels]
        shape = sum(sizes, ())
        keep = np.broadcast_to(keep, shape)
        block: dict[str, Array] = {}
        after = len(shape)
        for axis, size in zip(labels, sizes, strict=True):
            after -= len(size)
            block |= {name: values.reshape(size + (1,) * after) for name, values in axis.items()}
        block |= {name: _array(values) for name, values in columns.items()}
        self._blocks.append({name: np.broadcast_to(x, shape)[keep] for name, x in block.items()})

    def frame(self) -> pd.DataFrame:
        kinds = {name: x.dtype for block in self._blocks for name, x in block.items()}
        columns, sized = {}, [(x, len(next(iter(x.values())))) for x in self._blocks]
        for name, kind in kinds.items():
            absent = _array(MISSING if kind.kind == "O" else np.nan)
            columns[name] = np.concatenate(
                [x[name] if name in x else absent.repeat(size) for x, size in sized]
            )
        return pd.DataFrame(columns, copy=False)


def _array(values: Any) -> Array:
    array = np.asarray(values)
    return array.astype(object) if array.dtype.kind == "U" else array


def with_limits(name: str, value: Array | float, limits: Array | Sequence[Any]) -> Columns:
    return {name: value, f"{name}_low": limits[0], f"{name}_high": limits[1]}


def reasons(*cases: tuple[Mask, str]) -> Array:
    """For each cell, the codes of the cases that hold there, or n/a."""
    code = np.asarray(sum(np.asarray(holds) * 2**bit for bit, (holds, _) in enumerate(cases)))
    distinct, which = np.unique(code, return_inverse=True)
    texts = [
        SEPARATOR.join(text for bit, (_, text) in enumerate(cases) if each >> bit & 1) or MISSING
        for each in distinct
    ]
    return np.array(texts, dtype=object)[which.ravel()].reshape(code.shape)


def with_reason(table: pd.DataFrame, holds: Array, reason: str) -> pd.DataFrame:
    holds = holds & np.array([reason not in reasons_in(x) for x in table["reason"]], bool)
    added = (table["reason"] + SEPARATOR + reason).str.removeprefix(MISSING + SEPARATOR)
    return table.assign(reason=table["reason"].mask(holds, added))


def whole_numbers(table: pd.DataFrame) -> pd.DataFrame:
    """Counts (n and n_...) as integers that may be n/a."""
    counts = [name for name in table.columns if name.partition("_")[0] == "n"]
    # DataFrame.astype would take every other column apart too, which is slow in a wide table.
    return table.assign(**{name: table[name].astype("Int64") for name in counts})
