"""Restricted maximum likelihood for people who are independent and share a small covariance.

statsmodels cannot express the unstructured model and takes seconds on the others. Here people
with the same group and the same missing scores are reduced to a mean and a scatter matrix, so
a step of Newton's method costs the same for 80 people as for 10,000.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from bids_scanrescan.stats.change.covariances import Covariance
from bids_scanrescan.stats.numerics.arrays import Array, zeroed
from bids_scanrescan.study.results.reasons import NoFitError, Reason

_MAX_STEPS = 200
_TOLERANCE = 1e-9  # of the deviance that a further step could gain
_FLAT = 1e-6  # curvature, per person, in the scaled parameters
_SINGULAR = 1e9


class _Point(NamedTuple):
    deviance: float  # -2 times the restricted log-likelihood
    weights: Array  # inverse of V for each pattern, with zeros for its missing scores
    weighted_design: Array
    fixed_covariance: Array  # of each group's cell means
    residuals: Array  # each pattern's mean residual
    scatter: Array  # each pattern's sum of outer products of residuals


def _contract(subscripts: str, *arrays: Array) -> Array:
    """The best order of a sum differs between many patterns and many methods, by ten times."""
    order = _best_order(subscripts, *(array.shape for array in arrays))
    return np.asarray(np.einsum(subscripts, *arrays, optimize=order))


@lru_cache(maxsize=1024)
def _best_order(subscripts: str, *shapes: tuple[int, ...]) -> list[Any]:
    blanks = [np.broadcast_to(0.0, shape) for shape in shapes]
    return np.einsum_path(subscripts, *blanks, optimize=("optimal", 2**40))[0]


class Patterns:
    """`scores` are people by pairs by cells; each group has a fixed mean in each cell."""

    def __init__(self, scores: Array, groups: Array) -> None:
        people, pairs, cells = scores.shape
        flat = scores.reshape(people, -1)
        present = ~np.isnan(flat)
        groups = np.unique(groups, return_inverse=True)[1]
        order = np.lexsort((*np.packbits(present, axis=1).T, groups))
        flat, present, groups = zeroed(flat[order]), present[order], groups[order]
        differs = (present[1:] != present[:-1]).any(axis=1) | (groups[1:] != groups[:-1])
        starts = np.flatnonzero(np.append(True, differs))
        self.sizes = np.diff(starts, append=people).astype(float)
        self.means = np.add.reduceat(flat, starts) / self.sizes[:, None]
        centred = flat - self.means.repeat(self.sizes.astype(int), axis=0)
        self.scatter = np.array([part.T @ part for part in np.split(centred, starts[1:])])
        self.group, self.present = groups[starts], present[starts]
        self.members = 1.0 * (np.arange(groups.max() + 1)[:, None] == self.group)
        self.design = np.tile(np.eye(cells), (pairs, 1))
        filled = (self.members * self.sizes) @ self.present @ self.design > 0
        self.people, self.observations, self.rank = people, int(present.sum()), int(filled.sum())
        # Ones on the diagonal stand for missing scores and empty cells, and add nothing.
        self._both = self.present[:, :, None] & self.present[:, None]
        self._absent = ~self.present[:, None] * np.eye(pairs * cells)
        self._empty = ~filled[:, None] * np.eye(cells)

    def _by_group(self, values: Array) -> Array:
        summed = (self.members * self.sizes) @ values.reshape(len(values), -1)
        return np.asarray(summed.reshape(-1, *values.shape[1:]))

    def at(self, v: Array) -> _Point:
        padded = v * self._both + self._absent
        log_det = 2 * np.log(np.linalg.cholesky(padded).diagonal(0, 1, 2)).sum(axis=1)
        weights = np.linalg.inv(padded) * self._both
        weighted = weights @ self.design
        information = self._by_group(self.design.T @ weighted) + self._empty
        fixed_covariance = np.linalg.inv(information)
        fixed = fixed_covariance @ self._by_group(weighted.mT @ self.means[..., None])
        residuals = (self.means - fixed[self.group, :, 0] @ self.design.T) * self.present
        scatter = (
            self.scatter + self.sizes[:, None, None] * residuals[..., None] * residuals[:, None]
        )
        deviance = (
            (self.observations - self.rank) * np.log(2 * np.pi)
            + self.sizes @ log_det
            + np.linalg.slogdet(information)[1].sum()
            + np.vdot(weights, scatter)
        )
        return _Point(deviance, weights, weighted, fixed_covariance, residuals, scatter)

    def derivatives(self, point: _Point, bases: Array) -> tuple[Array, Array]:
        """The gradient and the observed Hessian of the deviance in the components of V."""
        _, weights, weighted, fixed_covariance, residuals, scatter = point
        sizes = self.sizes[:, None, None]
        flat = bases.reshape(len(bases), -1)
        explained = weights @ scatter @ weights
        explained += sizes * weighted @ fixed_covariance[self.group] @ weighted.mT
        gradient = flat @ (sizes * weights - explained).sum(axis=0).ravel()
        hessian = _contract(
            "pab,jbc,pcd,kda->jk", 2 * explained - sizes * weights, bases, weights, bases
        )
        # What estimating each group's means takes away.
        extended = np.concatenate([weighted, weights @ residuals[..., None]], axis=2)
        for members, inverse in zip(self.members > 0, fixed_covariance, strict=True):
            own = extended[members]
            moved = _contract("pai,jab,pbl->jil", sizes[members] * own, bases, own)
            matrix, vector = inverse @ moved[:, :-1, :-1], moved[:, :-1, -1]
            hessian -= matrix.reshape(len(flat), -1) @ matrix.mT.reshape(len(flat), -1).T
            hessian -= 2 * vector @ inverse @ vector.T
        return gradient, (hessian + hessian.T) / 2


@dataclass(frozen=True)
class RemlFit:
    model: Covariance
    parameters: Array
    log_likelihood: float
    # Of the components: the inverse observed information, without its flat directions.
    uncertainty: Array


def maximise(data: Patterns, model: Covariance, start: Array, scales: Array) -> RemlFit:
    def evaluate(parameters: Array) -> _Point | None:
        try:
            return data.at(np.tensordot(model.components(parameters), model.bases, 1))
        except np.linalg.LinAlgError:
            return None

    parameters, point, flat = start, evaluate(start), _FLAT * data.people
    for _ in range(_MAX_STEPS):
        if point is None or point.weights.max() * scales.min() ** 2 > _SINGULAR:
            raise NoFitError(Reason.NO_MAXIMUM)
        slope, curvature = data.derivatives(point, model.bases)
        jacobian = 2 * (model.forms @ parameters) * scales
        gradient = slope @ jacobian
        hessian = jacobian.T @ curvature @ jacobian
        hessian += 2 * np.tensordot(slope, model.forms, 1) * np.outer(scales, scales)
        values, vectors = np.linalg.eigh(hessian)
        along = vectors.T @ gradient
        step = -along / np.maximum(np.abs(values), flat)
        if -along @ step < _TOLERANCE:
            if values[0] > -100 * flat:
                break
            step[0] = 0.5  # off a saddle
        step = scales * (vectors @ step) / max(np.abs(step).max(), 1)
        for _ in range(30):
            trial = evaluate(parameters + step)
            if trial and trial.deviance < point.deviance:
                break
            step /= 2
        else:  # no lower deviance within rounding
            if along @ (along / np.maximum(np.abs(values), flat)) > 1e-4:
                raise NoFitError(Reason.NOT_CONVERGED)
            break
        parameters, point = parameters + step, trial
    else:
        raise NoFitError(Reason.NOT_CONVERGED)
    curved = jacobian @ vectors[:, values > 100 * flat]
    uncertainty = 2 * curved / values[values > 100 * flat] @ curved.T
    return RemlFit(model, parameters, -point.deviance / 2, uncertainty)
