"""One Gauss-Newton step for a displacement: what the images say, against what is expected."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from bids_scanrescan.builtin.fields import Shape, expand, pool, project
from bids_scanrescan.builtin.grids import Floats

Linear = Callable[[Floats], Floats]

_RUN = 8192  # long sums are taken in runs that stay in the processor's cache


class Curvature:
    """How the weighted squared difference of two images grows with a displacement's terms.

    `product` gives, on `grid`, the weighted product of the slopes along two axes. The products
    are held on a grid hardly finer than the cosines, which makes each use cheap.
    """

    def __init__(self, product: Callable[[int, int], Floats], grid: Shape, count: Shape) -> None:
        self.count = count
        self.shape = tuple(min(n, k * 5 // 4) for n, k in zip(grid, count, strict=True))
        self.tensor = np.empty((3, 3, *self.shape), np.float32)
        for a, b in itertools.combinations_with_replacement(range(3), 2):
            self.tensor[a, b] = self.tensor[b, a] = pool(product(a, b), self.shape)

    @property
    def mean(self) -> float:
        return float(np.trace(self.tensor).mean()) / 3

    def __call__(self, terms: Floats) -> Floats:
        moved = np.einsum("ab...,b...->a...", self.tensor, expand(terms, self.shape))
        return project(moved, self.count)


class Prior:
    """A penalty on each cosine term, from which any sum of some `modes` is all but exempt.

    Each mode is a displacement's terms, at the size that is plausible for it. The Woodbury
    identity turns that covariance, diagonal plus low rank, into its inverse.
    """

    def __init__(self, penalty: Floats, modes: Floats) -> None:
        self.penalty = np.broadcast_to(penalty, (3, *penalty.shape)).ravel()
        flat = modes.reshape(len(modes), -1)
        self._weighted = flat * self.penalty
        self._inner = np.eye(len(flat)) + _products(self._weighted, flat)

    def __call__(self, terms: Floats) -> Floats:
        flat = terms.ravel()
        exempt = np.linalg.solve(self._inner, self._weighted @ flat).astype(np.float32)
        return np.asarray(self.penalty * flat - exempt @ self._weighted).reshape(terms.shape)

    def preconditioner(self, curvature: float) -> Linear:
        """The exact solver for images whose curvature is this everywhere."""
        diagonal = 1 / (self.penalty + np.float32(curvature))
        scaled = self._weighted * diagonal
        inner = np.linalg.inv(self._inner - _products(scaled, self._weighted))

        def solve(terms: Floats) -> Floats:
            flat = terms.ravel()
            return np.asarray(diagonal * flat + (inner @ (scaled @ flat)).astype("f4") @ scaled)

        return solve


def _products(left: Floats, right: Floats) -> Floats:
    """In double precision, because these sums are subtracted from each other."""
    total = np.zeros((len(left), len(right)))
    for start in range(0, left.shape[1], _RUN):
        part = np.s_[:, start : start + _RUN]
        total += left[part].astype(np.float64) @ right[part].astype(np.float64).T
    return total


def solve(product: Linear, target: Floats, precondition: Linear, steps: int) -> Floats:
    """Conjugate gradients. A fixed number of steps keeps the answer smooth in the images."""

    def operator(function: Linear) -> Any:
        def flat(vector: Floats) -> Floats:
            return function(vector.reshape(target.shape)).ravel()

        return LinearOperator((target.size, target.size), flat, dtype=np.float32)

    found, _ = cg(operator(product), target.ravel(), M=operator(precondition), maxiter=steps)
    return np.asarray(found.reshape(target.shape))


def least_squares(terms: Floats, values: Floats, weights: Floats) -> Floats:
    """The multiple of each row of `terms` that best explains the values."""
    normal, target = np.zeros((len(terms), len(terms))), np.zeros(len(terms))
    for start in range(0, len(values), _RUN):
        run = np.s_[start : start + _RUN]
        weighted = terms[:, run] * weights[run]
        normal += weighted @ terms[:, run].T
        target += weighted @ values[run]
    return np.asarray(np.linalg.lstsq(normal, target)[0], np.float32)
