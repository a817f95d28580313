"""Summaries of arrays in which NaN is a missing value. Too few values give NaN, not a warning."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Mask = Array | np.bool_ | bool
Axis = int | tuple[int, ...]


def count(values: Array, axis: Axis = 0) -> Array:
    return np.asarray((~np.isnan(values)).sum(axis))


def zeroed(values: Array) -> Array:
    return np.where(np.isnan(values), 0.0, values)


def only(keep: Mask, values: Array | float) -> Array:
    return np.where(keep, values, np.nan)


def finite(values: Array | float) -> Array:
    return only(np.isfinite(values), values)


def mean(values: Array, axis: Axis = 0) -> Array:
    return np.asarray(np.nansum(values, axis) / count(values, axis))


def squares(values: Array, axis: int = 0) -> Array:
    """The sum of squares about the mean; exactly zero where the values are all the same."""
    shifted = values - np.fmax.reduce(values, axis, keepdims=True, initial=-np.inf)
    return np.asarray(np.nansum((shifted - np.expand_dims(mean(shifted, axis), axis)) ** 2, axis))


def variance(values: Array, axis: int = 0) -> Array:
    n = count(values, axis)
    return only(n > 1, squares(values, axis) / (n - 1))


def quantiles(values: Array, levels: Sequence[float]) -> Array:
    """R's type 7 down the first axis; `np.nanquantile` would loop over the others in Python."""
    if not len(values):
        return np.full((len(levels), *values.shape[1:]), np.nan)
    ordered = np.sort(values, axis=0)
    position = np.multiply.outer(levels, np.maximum(count(values) - 1, 0))
    below, above = (
        np.take_along_axis(ordered, rounded(position).astype(int), axis=0)
        for rounded in (np.floor, np.ceil)
    )
    return np.where(below == above, below, below + position % 1 * (above - below))


def median(values: Array) -> Array:
    return np.asarray(quantiles(values, [0.5])[0])


def percent_difference(first: Array, second: Array) -> Array:
    return np.asarray(200 * (second - first) / (first + second))


def first_present(values: Array, n: int) -> Array:
    """Indices of the first `n` values along axis 1 that are not missing, then of missing ones."""
    return np.argsort(np.isnan(values), axis=1, kind="stable")[:, :n]


def sum_by(labels: Array, values: Array, size: int) -> Array:
    """Sums of the rows that share a label. `labels` are under `size`."""
    width = np.prod(values.shape[1:], dtype=int)
    cells = np.add.outer(labels * width, np.arange(width)).ravel()
    return np.bincount(cells, zeroed(values).ravel(), size * width).reshape(size, *values.shape[1:])
