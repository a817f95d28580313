"""Each scanner's rate against the others', given group and covariates."""

from contextlib import suppress

import numpy as np

from bids_scanrescan.stats.numerics.arrays import Array, only, zeroed
from bids_scanrescan.stats.numerics.inference import ALPHA, Contrast, holm, variances_differ
from bids_scanrescan.stats.numerics.rows import Columns, with_limits
from bids_scanrescan.stats.rates.designs import FEWEST_SLOPES, Effect, Term
from bids_scanrescan.stats.rates.model import Model
from bids_scanrescan.study.results.reasons import NoFitError


def drift_columns(model: Model, size: int, measures: int) -> Columns:
    """Of each of `size` scanners. `measures` is how many are searched for a drift in all."""
    figures, drifting, tested = np.full((5, size), np.nan), np.zeros(size, bool), _followed(model)
    if len(tested) > 1:
        if hiding := model.design.rates_of_sites:  # they would account for any drift
            model = model.with_terms({}, without=hiding)
        found, named, retested = _step_down(model, tested, ALPHA / measures)
        value, (low, high), p = found.estimate
        adjusted, known = p.copy(), ~np.isnan(p)
        # Of two scanners, either against the other is one and the same test.
        adjusted[known] = holm(p[known]) if len(tested) > 2 else p[known]
        if named:
            adjusted = np.maximum(adjusted, retested)
        figures[:, tested], drifting[tested[named]] = (value, low, high, p, adjusted), True
    return with_limits("drift_pct_per_year", figures[0], figures[1:3]) | {
        "drift_p": figures[3],
        "drift_p_holm": figures[4],
        "drifting": drifting,
    }


def _followed(model: Model) -> Array:
    """The scanners on which enough people had time to change."""
    design, size = model.design, model.design.scanners[-1] + 1
    occasions = design.occasion.max() + 1
    met = np.unique((design.person * size + design.scanner) * occasions + design.occasion)
    stays, times = np.unique(met // occasions, return_counts=True)
    return np.flatnonzero(np.bincount(stays[times > 1] % size) >= FEWEST_SLOPES)


def _step_down(model: Model, tested: Array, level: float) -> tuple[Contrast, list[int], Array]:
    """Each one's drift; those that are named, worst first; and the others' p without them.

    One bad scanner makes the others seem to drift, so each that is named is set aside.
    """
    design, (widening, own_df) = model.design, _welch(model, tested)
    scores, information = model.scores(design.years * (design.scanner == tested[:, None]))
    least, relatives = 1e-6 * information.diagonal(), _likeness_of_relatives(model)

    def drifts() -> Contrast:
        own = information.diagonal() * (information.diagonal() > least)
        value, error, df = model.added(scores / relatives, own / relatives, model.rate_df)
        return Contrast(value, error * widening, np.fmin(df, own_df))

    first, named = np.array(drifts()), list[int]()
    while True:
        found, left = drifts(), len(tested) - len(named)
        p = np.minimum(found.estimate.p * (left if left > 2 else 1), 1)
        # Two scanners share one test, and then the later in order is named.
        worst = int(np.nan_to_num(p * (1 - 1e-6 * np.arange(len(p))), nan=1).argmin())
        if not p[worst] < level:
            break
        named.append(worst)
        along = information[worst] / information[worst, worst]
        scores = scores - along * scores[worst]
        information = information - np.outer(along, information[worst])
    # A large drift inflates the spread of rates, which is therefore estimated again beside it.
    for worst in named[:1]:
        with suppress(NoFitError):
            own = model.with_terms(design.drift(tested[worst]))
            value, error, df = own.rates(own.unit(Term(Effect.DRIFT, tested[worst]))[None])
            first[:, [worst]] = value, error * widening[worst], np.fmin(df, own_df[worst])
    return Contrast(*first), named, zeroed(p)


def _welch(model: Model, tested: Array) -> tuple[Array, Array]:
    """Welch's factor on each drift's standard error, and its degrees of freedom.

    They apply where the rates of a scanner's people clearly spread more or less than the others',
    as they do on a noisy scanner. A person counts for the scanner of their last scan.
    """
    design = model.design
    solved = model.fit.solve(np.array([model.residuals, design.years]))
    pulls, weights = design.by_person(solved * design.years)[:, design.followed]
    last = np.append(design.starts[1:], len(design.person))[design.followed] - 1
    parts = np.array([np.ones(len(last)), weights, pulls, pulls**2 / weights])
    own = parts @ (design.scanner[last, None] == tested)
    squares, df = zeroed(own[3] - own[2] ** 2 / own[1]), np.maximum(own[0] - 1, 0)
    dfs = np.array([df, df.sum() - df])
    spreads = np.array([squares, squares.sum() - squares]) / dfs
    shares = np.array([own[1].sum() - own[1], own[1]]) / own[1].sum() * spreads
    factor = shares.sum(axis=0) / (squares.sum() / df.sum())
    applies = variances_differ(spreads, dfs) & (factor > 1)
    own_df = shares.sum(axis=0) ** 2 / (shares**2 / dfs).sum(axis=0)
    return np.sqrt(np.where(applies, factor, 1)), only(applies, own_df)


def _likeness_of_relatives(model: Model) -> float:
    """The factor by which it raises the variance of a rate."""
    if not model.has_relatives:
        return 1.0
    rates = np.eye(len(model.terms))[model.among(Effect.RATE)]
    return max(float(np.mean((model.rates(rates).error / model.plain(rates).error) ** 2)), 1.0)
