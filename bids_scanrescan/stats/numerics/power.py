"""Sample sizes and detectable effects of two-sided t tests, from the noncentral t distribution."""

from collections.abc import Callable

import numpy as np
from scipy import optimize, special
from statsmodels.stats.power import ttest_power

from bids_scanrescan.stats.numerics.arrays import Array, only, zeroed
from bids_scanrescan.stats.numerics.inference import ALPHA, TAILS

POWER = 0.8
MOST_PEOPLE = 1e8


def achieved_power(effect: Array, n: Array, arms: int, alpha: float, ratio: float = 1) -> Array:
    """`effect` is in standard deviations. One arm is a paired test. Two hold n and `ratio` n."""
    count, df = (n, n - 1) if arms == 1 else (n / (1 + 1 / ratio), n * (1 + ratio) - 2)
    upper, lower = (
        ttest_power(effect, count, alpha / 2, df=df, alternative=tail)
        for tail in ("larger", "smaller")
    )
    # The tails are taken apart because scipy may answer NaN where one is certain or nil.
    return np.asarray(np.nan_to_num(upper, nan=1) + zeroed(lower))


def smallest(enough: Callable[[Array, Array], Array], guess: Array, least: int) -> Array:
    """For each cell the smallest whole n with `enough(n, cells)`, sought outwards from a guess."""
    sought = guess < MOST_PEOPLE
    trial = np.ceil(np.where(sought, guess, least)).clip(least)
    low, high, step = np.full(guess.shape, least - 1.0), np.full(guess.shape, np.inf), 1.0
    while (open_ := sought & (high - low > 1) & (low < 10 * MOST_PEOPLE)).any():
        passes = np.zeros(guess.shape, bool)
        passes[open_] = enough(trial[open_], open_)
        low, high = np.where(open_ & ~passes, trial, low), np.where(passes, trial, high)
        trial = np.where(
            np.isinf(high), low + step, np.maximum(high - step, np.floor((low + high) / 2))
        )
        step *= 2
    return only(sought & np.isfinite(high), high)


def people_needed(
    effect: Array | float, arms: int, power: float = POWER, alpha: float = ALPHA, ratio: float = 1
) -> Array:
    """NaN where the effect is not positive, or would need more people than could ever be had."""
    effects = np.minimum(only(np.greater(effect, 0), effect), 1e3)
    z = special.ndtri(1 - alpha / 2)
    guess = (1 + (arms - 1) / ratio) * ((z + special.ndtri(power)) / effects) ** 2 + z**2 / 2 / arms
    return smallest(
        lambda n, cells: achieved_power(effects[cells], n, arms, alpha, ratio) >= power, guess, 2
    )


def people_for_precision(sd: float, within: float) -> float:
    """The fewest whose mean has a 95% interval that reaches no further than `within`."""

    def enough(n: Array, _: Array) -> Array:
        return np.asarray(special.stdtrit(n - 1, TAILS[1]) * sd / np.sqrt(n) <= within)

    return float(smallest(enough, np.array([(2 * sd / within) ** 2]), 2)[0])


def detectable_effect(
    n: int, arms: int, power: float = POWER, alpha: float = ALPHA, ratio: float = 1
) -> float:
    def shortfall(effect: float) -> float:
        return float(achieved_power(np.array(effect), np.array(n), arms, alpha, ratio)) - power

    high = 1.0
    while shortfall(high) < 0:
        high *= 2
    return float(optimize.brentq(shortfall, 0, high, xtol=1e-14))
