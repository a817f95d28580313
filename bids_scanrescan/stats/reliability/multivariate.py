"""Reliability of all structures at once: I2C2 and discriminability."""

from itertools import product

import numpy as np
import pandas as pd
from scipy import stats
from scipy.spatial.distance import pdist, squareform

from bids_scanrescan.stats.numerics.arrays import (
    Array,
    count,
    mean,
    only,
    quantiles,
    squares,
    variance,
)
from bids_scanrescan.stats.numerics.bootstrap import MIN_PEOPLE, Bootstrap, normal_estimate
from bids_scanrescan.stats.numerics.inference import TAILS
from bids_scanrescan.stats.numerics.rows import Columns, with_limits
from bids_scanrescan.stats.reliability import icc
from bids_scanrescan.stats.reliability.drift import without_drift
from bids_scanrescan.stats.sample.cube import FAILED, Sample
from bids_scanrescan.stats.sample.scan_sets import ScanSets, all_scans
from bids_scanrescan.study.results.reasons import Reason
from bids_scanrescan.study.structures import MISSING

# Discriminability compares every scan with every other, so a large study gives a random part.
MAX_SCANS, MAX_SCANS_EACH = 1000, 20
_MOST_SHUFFLED = 500 * MAX_SCANS  # scans times permutations


def multivariate(sample: Sample, headline: list[ScanSets]) -> pd.DataFrame:
    spans, rows = [*headline, all_scans(sample)], []
    for sets, (m, method) in product(spans, enumerate(sample.methods)):
        people, firsts = np.unique(sets.person, return_index=True)
        for failed in FAILED:
            if failed == "excluded" or sample.failed[:, :, m].any():
                own = sample.values(failed)[:, :, m]
                volumes = without_drift(sets.with_shift(), own)[0][firsts]
                found = _both(sample.bootstrap, people, volumes)
            if found:
                rows.append({"failed": failed, "method": str(method)} | sets.keys | found)
    return pd.DataFrame(rows)


def _both(bootstrap: Bootstrap, people: Array, volumes: Array) -> Columns:
    """`volumes` are those people by scans by measures."""
    volumes = only(count(volumes, axis=1)[:, None] > 1, volumes)
    flat = volumes.reshape(-1, volumes.shape[2])
    sd, n = np.sqrt(variance(flat)), count(mean(volumes, axis=1))
    used = (sd > 0) & (n >= max(icc.MIN_PEOPLE, n.max() / 2))
    if used.sum() < 2:
        return {}
    standard = ((volumes - mean(flat)) / sd)[..., used]
    rescanned = count(standard, (1, 2)) > 0
    standard, people = standard[rescanned], people[rescanned]
    return {
        "n": len(people),
        "n_structures": int(used.sum()),
        **_i2c2(bootstrap, people, standard),
        **_distances(bootstrap, people, standard[:, :MAX_SCANS_EACH]),
        "reason": Reason.TOO_FEW if len(people) < MIN_PEOPLE else MISSING,
    }


def _i2c2(bootstrap: Bootstrap, people: Array, standard: Array) -> Columns:
    k = count(standard, axis=1)
    terms = [k, k - (k > 0), squares(standard, 1), *(np.nansum(standard**x, 1) for x in (1, 2))]
    own = np.hstack(terms)
    sums = np.vstack([own.sum(axis=0), bootstrap.counts(people).T @ own])
    n, df, within, total, total_squares = np.split(sums, len(terms), axis=1)
    share = (within / df).sum(axis=1) / ((total_squares - total**2 / n) / (n - 1)).sum(axis=1)
    return with_limits(
        "i2c2", 1 - share[0], 1 - np.exp(normal_estimate(np.log(share), len(k)).limits[::-1])
    )


def _distances(bootstrap: Bootstrap, people: Array, standard: Array) -> Columns:
    """On the scans that have every structure."""
    generator, whole = bootstrap.generator(people), count(standard, 2) == standard.shape[2]
    sizes = whole.sum(axis=1) * (whole.sum(axis=1) > 1)
    order = generator.permutation(np.flatnonzero(sizes))
    chosen = np.sort(order[sizes[order].cumsum() <= MAX_SCANS])
    if len(chosen) < icc.MIN_PEOPLE:
        return {"n_discriminability": len(chosen)}
    sizes, owner = sizes[chosen], np.repeat(np.arange(len(chosen)), sizes[chosen])
    squared = squareform(pdist(standard[chosen][whole[chosen]], "sqeuclidean"))
    # Rounded, so that a tie does not turn on the last digit.
    squared = squared.round(10)
    scan, rescan = np.nonzero((owner[:, None] == owner) & ~np.eye(len(owner), dtype=bool))
    starts, wins = np.cumsum(sizes) - sizes, np.empty((len(sizes), len(sizes)))
    # For each two people: how often the second's scans are further than the first's own rescans.
    for person, (start, size) in enumerate(zip(starts, sizes, strict=True)):
        own = squared[start : start + size]
        rescans = own[:, start : start + size][~np.eye(size, dtype=bool)].reshape(size, -1, 1)
        further = (np.sign(own[:, None] - rescans).sum(axis=(0, 1)) + rescans.size) / 2
        wins[person] = np.add.reduceat(further, starts)
    trials = np.outer(sizes * (sizes - 1.0), sizes)
    for table in (wins, trials):
        np.fill_diagonal(table, 0)  # so nobody is compared with their own bootstrap copy
    counts = bootstrap.counts(people[chosen]).T
    resampled = ((counts @ wins) * counts).sum(axis=1) / ((counts @ trials) * counts).sum(axis=1)
    limits = only(len(sizes) >= MIN_PEOPLE, quantiles(resampled, TAILS))
    # Under a permutation both statistics are monotone in a sum over the pairs of one person.
    ranks = stats.rankdata(squared - np.eye(len(owner)), axis=1)
    turns = min(bootstrap.resamples, _MOST_SHUFFLED // len(owner))
    shuffled = generator.permuted(np.tile(np.arange(len(owner)), (turns, 1)), axis=1)
    shuffled, once = np.vstack([np.arange(len(owner)), shuffled]), scan < rescan
    cells = shuffled[:, scan[once]] * len(owner) + shuffled[:, rescan[once]]
    within = squared.take(cells) @ (1 / sizes[owner[scan[once]]])
    rank_sum = (ranks + ranks.T).take(cells).sum(axis=1)
    return {
        "i2c2_p": np.mean(within <= within[0] * (1 + 1e-9)),
        "n_discriminability": len(sizes),
        **with_limits("discriminability", wins.sum() / trials.sum(), limits),
        "discriminability_p": np.mean(rank_sum <= rank_sum[0]),
    }
