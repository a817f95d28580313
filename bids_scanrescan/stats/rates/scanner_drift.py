"""Each scanner's rate against the others', given group and covariates."""

import numpy as np

from bids_scanrescan.stats.numerics.arrays import Array, zeroed
from bids_scanrescan.stats.numerics.inference import ALPHA, holm
from bids_scanrescan.stats.numerics.rows import Columns, with_limits
from bids_scanrescan.stats.rates.designs import FEWEST_SLOPES, Effect, Term
from bids_scanrescan.stats.rates.mixed_model import NoFitError
from bids_scanrescan.stats.rates.model import Contrast, Model


def drift_columns(model: Model, size: int, measures: int) -> Columns:
    """Of each of `size` scanners. `measures` is how many are searched for a drift in all."""
    figures, drifting, tested = np.full((5, size), np.nan), np.zeros(size, bool), _followed(model)
    if len(tested) > 1:
        design = model.design
        scores, information = model.scores(design.years * (design.scanner == tested[:, None]))
        scale = _likeness_of_relatives(model)
        scores, information = scores / scale, information / scale
        found = model.added(scores, information.diagonal(), model.rate_df)
        named, retested = _step_down(model, scores, information, ALPHA / measures)
        for worst in named[:1]:
            found = _refitted(model, found, worst, tested[worst])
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


def _likeness_of_relatives(model: Model) -> float:
    """The factor by which it raises the variance of a rate."""
    if not model.has_relatives:
        return 1.0
    rates = np.eye(len(model.terms))[model.among(Effect.RATE)]
    return max(float(np.mean((model.rates(rates).error / model.plain(rates).error) ** 2)), 1.0)


def _step_down(
    model: Model, scores: Array, information: Array, level: float
) -> tuple[list[int], Array]:
    """Those that drift, worst first, and the adjusted p of the others without them.

    One bad scanner makes the others seem to drift, so each that is named is set aside.
    """
    named: list[int] = []
    least = 1e-6 * information.diagonal()
    while True:
        own, left = (
            information.diagonal() * (information.diagonal() > least),
            len(scores) - len(named),
        )
        found = model.added(scores, own, model.rate_df)
        p = np.minimum(found.estimate.p * (left if left > 2 else 1), 1)
        # Two scanners share one test, and then the later in order is named.
        size = np.nan_to_num(np.abs(found.value / found.error)) * (1 + 1e-6 * np.arange(len(own)))
        worst = int(size.argmax())
        if not p[worst] < level:
            return named, zeroed(p)
        named.append(worst)
        along = information[worst] / own[worst]
        scores = scores - along * scores[worst]
        information = information - np.outer(along, information[worst])


def _refitted(model: Model, found: Contrast, place: int, scanner: int) -> Contrast:
    """A large drift inflates the spread of rates, which is therefore estimated again beside it."""
    try:
        own = model.with_terms(model.design.drift(scanner))
    except NoFitError:
        return found
    figures = np.array(found)
    figures[:, [place]] = own.rates(own.unit(Term(Effect.DRIFT, scanner))[None])
    return Contrast(*figures)
