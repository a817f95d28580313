"""Each scanner's shift and error, and the values without them. A protocol counts as a scanner.

The correction is longitudinal ComBat (Beer et al. 2020), with each measure on its own.
"""

from functools import lru_cache

import numpy as np
import pandas as pd

from bids_scanrescan.stats.numerics.arrays import Array, only, zeroed
from bids_scanrescan.stats.numerics.heavy_tails import FEWEST_DF, stated_limits
from bids_scanrescan.stats.numerics.inference import LIMIT_Z, Contrast, f_quantiles, sd_limits
from bids_scanrescan.stats.numerics.pooling import pooling
from bids_scanrescan.stats.numerics.rows import Columns, Rows, reasons, whole_numbers, with_limits
from bids_scanrescan.stats.rates.designs import Design, Effect, Term
from bids_scanrescan.stats.rates.model import Model
from bids_scanrescan.stats.rates.scanner_drift import drift_columns
from bids_scanrescan.stats.rates.scanner_errors import Scatter
from bids_scanrescan.stats.sample.cube import Sample
from bids_scanrescan.study.results.reasons import Reason
from bids_scanrescan.study.structures import MISSING

_WITH_LIMITS = ("shift_pct", "error_sd_pct", "error_ratio", "drift_pct_per_year")
COLUMNS = [
    *("method", "structure", "hemisphere", "scanner", "reference_scanner"),
    *("n", "n_scans", "n_linked"),
    *(name + end for name in _WITH_LIMITS for end in ("", "_low", "_high")),
    *("p", "pooling", "n_to_settle", "lower_limit_pct", "upper_limit_pct"),
    *("drift_p", "drift_p_holm", "drifting", "error_df", "run_sd_pct", "switch_sd_pct", "reason"),
]
_POOLED_DF = 5  # the weight of all scanners' error in that by which one is rescaled


class ScannerEffects:
    """Collects the rows of each measure. Figures are arrays over the sample's scanners."""

    def __init__(self, sample: Sample, measures: int) -> None:
        """`measures` is how many are searched for a drift in all."""
        self._measures = measures
        self._sample, self._size, self._rows = sample, len(sample.scanners), Rows()
        self._scatter = lru_cache(maxsize=1)(Scatter)
        # Each value with the old scanner's level, and then with its error too.
        self._corrected = np.full((2, *sample.volumes.shape), np.nan)

    def add(self, keys: Columns, m: int, k: int, logs: Array, model: Model | Reason) -> None:
        sample, size = self._sample, self._size
        person, column = np.nonzero(~np.isnan(sample.values("excluded")[:, :, m, k]))
        scanner = sample.scanner[person, column]
        scans = np.bincount(scanner, minlength=size)
        if isinstance(model, Reason):
            figures: Columns = dict.fromkeys(["reference_scanner", "pooling"], MISSING)
            figures |= {"drifting": False, "reason": model}
        else:
            model, dated = model.for_shifts(), sample.scanner[~np.isnan(logs)]
            figures = self._figures(model, np.isin(np.arange(size), dated))
            self._correct(model, figures, m, k)
        self._rows.add(
            keys,
            {"scanner": sample.scanners},
            keep=scans > 0,
            n=_people_on(person, scanner, size),
            n_scans=scans,
            run_sd_pct=_run_sd(sample, logs),
            **figures,
        )

    def _figures(self, model: Model, dated: Array) -> Columns:
        sample, design, everyone = self._sample, model.design, np.arange(self._size)
        old, main = _old_scanners(design, self._size)
        modelled, linked = np.isin(everyone, design.scanners), old != everyone
        reference = np.where(linked, old, main)
        compared = modelled & (everyone != main)
        mixed = np.resize(design.mixed, self._size)
        apart = compared & (mixed == mixed[reference])
        apart &= linked | design.layout.levels
        variances, dfs = np.full((2, self._size), np.nan)
        scatter = self._scatter(design)
        variances[scatter.scanners], dfs[scatter.scanners] = scatter.variances(model.residuals)
        pooled = model.fit.run_variance + model.fit.visit_variance
        between = np.nan_to_num(variances + variances[reference], nan=2 * pooled)
        moved = design.switched[design.person]
        people = _people_on(design.person[moved], design.scanner[moved], self._size)
        people[compared & ~linked] = 0
        shift = _shifts(model, reference, apart, people * linked, between / (2 * pooled))
        estimate, sd = shift.estimate, np.sqrt(variances)
        verdict = pooling(only(linked, shift.value), *shift[1:], people, sample.options.margin_pct)
        ratio = only(compared, sd / sd[reference])
        quantiles = f_quantiles(dfs, dfs[reference])
        reach = only(linked & (design.residual_df > 0), LIMIT_Z * np.sqrt(between))
        switch = scatter.switch_variance(model.residuals) if moved.any() else np.nan
        return {
            "reference_scanner": sample.scanners[reference],
            "n_linked": people,
            **with_limits("shift_pct", np.where(everyone == main, 0, shift.value), estimate.limits),
            "p": estimate.p,
            "pooling": np.where(everyone == main, MISSING, verdict["pooling"]),
            "n_to_settle": verdict["n_to_settle"],
            "lower_limit_pct": shift.value - reach,
            "upper_limit_pct": shift.value + reach,
            **with_limits("error_sd_pct", sd, stated_limits(sd, sd_limits(sd, dfs))),
            **with_limits("error_ratio", ratio, stated_limits(ratio, ratio / np.sqrt(quantiles))),
            "error_df": dfs,
            "switch_sd_pct": np.sqrt(switch),
            **drift_columns(model, self._size, self._measures),
            "reason": reasons(
                (~modelled & dated, Reason.CONFOUNDED),
                (~modelled & ~dated, Reason.UNDATED),
                (compared & ~linked, Reason.NOT_LINKED),
                (compared & ~apart & design.layout.levels, Reason.LIKE_GROUPS),
                (linked & np.isnan(design.years).any(), Reason.UNDATED_SHIFT),
                (linked & model.curves, Reason.CURVED),
                (linked & design.curve_is_a_shift, Reason.LIKE_A_CURVE),
                (modelled & np.isnan(sd), Reason.NO_OWN_ERROR),
            ),
        }

    def _correct(self, model: Model, figures: Columns, m: int, k: int) -> None:
        """Only where people link a scanner to an older one: any other shift may be the people's."""
        sample, design = self._sample, model.design
        old, _ = _old_scanners(design, self._size)
        shifts = np.where(old == np.arange(self._size), 0, figures["shift_pct"])
        unknown = np.isin(sample.group_names, design.groups, invert=True)[sample.group_numbers]
        shift = only(~unknown[:, None], shifts[sample.scanner])
        df = zeroed(figures["error_df"])
        squares = df * zeroed(figures["error_sd_pct"]) ** 2
        scale = np.sqrt((squares + _POOLED_DF * squares.sum() / df.sum()) / (df + _POOLED_DF))
        kept, excess = (scale[old] / scale)[design.scanner], np.full(shift.shape, np.nan)
        excess[design.at] = model.fit.about_lines(model.residuals[None])[0] * (1 - kept)
        taken = np.array([shift, shift + excess])
        self._corrected[..., m, k] = sample.volumes[:, :, m, k] * np.exp(-taken / 100)

    def table(self) -> pd.DataFrame:
        return whole_numbers(self._rows.frame().reindex(columns=COLUMNS))

    def corrected(self) -> pd.DataFrame:
        if np.isnan(self._corrected).all():
            return pd.DataFrame()
        sample, rows = self._sample, Rows()
        at, labels = sample.listed_scans()
        rows.add(
            labels
            | {"group": sample.groups[at[0]], "scanner": sample.scanners[sample.scanner[at]]},
            sample.method_axis,
            sample.measure_axis,
            keep=~np.isnan(sample.volumes[at]),
            qc=np.array(["pass", "fail"], object)[sample.failed[at].astype(int)],
            value=sample.volumes[at],
            corrected_value=self._corrected[0][at],
            harmonised_value=self._corrected[1][at],
        )
        return rows.frame()


def _people_on(person: Array, scanner: Array, size: int) -> Array:
    return np.bincount(np.unique(person * size + scanner) % size, minlength=size)


def _old_scanners(design: Design, size: int) -> tuple[Array, int]:
    """For each scanner, the one that most people left, of those that people link it to.

    With them comes the old scanner of the linked ones that made the most scans.
    """
    left = np.bincount(design.scanner[design.starts][design.switched], minlength=size)
    scans, old = np.bincount(design.scanner, minlength=size), np.arange(size)
    for label in set(design.linked[design.scanners]):
        members = np.flatnonzero(design.linked == label)
        old[members] = max(members, key=lambda x: (left[x], scans[x]))
    return old, int(np.bincount(old, scans).argmax())


def _shifts(model: Model, reference: Array, wanted: Array, people: Array, noise: Array) -> Contrast:
    """Each scanner less its reference. `noise` is their error variance over that of all scanners.

    A shift's error comes from how it differs between the `people` who link it, and so is that of
    these two scanners. With too few people for that, the model's error is scaled to theirs.
    """
    figures = np.full((3, len(reference)), np.nan)
    if wanted.any():
        units = np.array([model.unit(Term(Effect.SHIFT, x)) for x in range(len(reference))])
        contrasts = units - units[reference]
        figures[:, wanted] = model.plain(contrasts[wanted])
        if (linked := (people > 0) & wanted).any():
            figures[1, linked] *= np.sqrt(noise[linked])
            own = model.sandwich(contrasts[linked])
            own = own._replace(df=np.minimum(own.df, people[linked] - 1))
            figures[:, linked] = np.where(own.df > FEWEST_DF - 0.5, own, figures[:, linked])
    return Contrast(*figures)


def _run_sd(sample: Sample, logs: Array) -> Array:
    """Of each scanner, between the runs of a visit."""
    person, column = np.nonzero(~np.isnan(logs))
    size, values = len(sample.scanners), logs[person, column]
    scanner = sample.scanner[person, column]
    sitting = (person * len(sample.visit) + sample.sitting[person, column]) * size + scanner
    _, sitting, runs = np.unique(sitting, return_inverse=True, return_counts=True)
    deviations = values - (np.bincount(sitting, values) / runs)[sitting]
    squares, df = (np.bincount(scanner, x, size) for x in (deviations**2, 1 - 1 / runs[sitting]))
    return np.asarray(np.sqrt(squares / only(df > 0, df)))
