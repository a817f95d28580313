"""Mulder's models for every structure, and their tables."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy import special

from bids_scanrescan.stats.change.covariances import MODELS
from bids_scanrescan.stats.change.model import ChangeFit, ChangeModel
from bids_scanrescan.stats.change.scores import OUTCOMES, Changes, squared_differences
from bids_scanrescan.stats.numerics.arrays import Array, mean, only
from bids_scanrescan.stats.numerics.inference import REPEATABILITY, TAILS, with_adjusted_p
from bids_scanrescan.stats.numerics.rows import Columns, Rows, Tables, reasons
from bids_scanrescan.stats.sample.cube import FAILED, Sample
from bids_scanrescan.study.results.reasons import Reason
from bids_scanrescan.study.structures import MISSING

_PERSON_TERMS = ("var_p", "var_ph", "var_pm", "var_phm")


@dataclass(frozen=True)
class StructureFit:
    methods: Array  # those that have a row
    fitted: Array  # which of them are in the model
    model: ChangeModel | None

    def estimates(self, name: str | None) -> ChangeFit | None:
        found = self.model.results[name] if self.model and name else None
        return found if isinstance(found, ChangeFit) else None

    def preferred_sem(self, size: int) -> Array:
        """Of all `size` methods, from the selected model or the simplest that tells them apart."""
        sem = np.full(size, np.nan)
        if self.model and (found := self.estimates(self.model.for_contrasts)):
            sem[self.methods[self.fitted]] = np.sqrt(found.sem_squared)
        return sem

    def failure(self, name: str) -> str:
        found = self.model.results[name] if self.model else Reason.NO_ERROR
        return found if isinstance(found, str) else ""


Fits = dict[tuple[str, str, str], StructureFit]  # by outcome, failed and structure


def fit_structures(changes: Changes) -> Fits:
    sample, fits = changes.sample, Fits()
    for outcome, failed in product(OUTCOMES, FAILED):
        scores = changes.scores(outcome, failed)
        for structure, sides in sample.sides.items():
            methods = np.flatnonzero(changes.modelled[:, sides].any(axis=1))
            if not len(methods):
                continue
            if failed == "included" and not changes.failed[..., sides][:, :, methods].any():
                fits[outcome, failed, structure] = fits[outcome, "excluded", structure]
                continue
            own = scores[..., sides][:, :, methods].swapaxes(2, 3)
            own = own[:, :, ~np.isnan(own).all(axis=(0, 1, 3))]
            size = mean(sample.volumes[..., sides], (0, 1, 3))[methods] if outcome == "ul" else 100
            fitted = np.sqrt(mean(squared_differences(own), (0, 1))) > 1e-10 * size
            model = ChangeModel(own[..., fitted], sample.groups) if fitted.any() else None
            fits[outcome, failed, structure] = StructureFit(methods, fitted, model)
    return fits


def model_tables(changes: Changes, fits: Fits) -> Tables:
    models, agreement, contrasts = Rows(), Rows(), Rows()
    for ((outcome, failed, structure), fit), name in product(fits.items(), MODELS):
        keys = {"outcome": outcome, "failed": failed, "structure": structure, "model": name}
        selected = bool(fit.model and fit.model.selected == name)
        models.add(keys, selected=selected, **_model_columns(fit, name, len(changes.before)))
        names, found = changes.sample.method_axis["method"][fit.methods], _among_all(fit, name)
        flags = _flags(changes.sample, fit, name, np.arange(len(names))[:, None])
        agreement.add(keys, {"method": names}, selected=selected, **error_columns(found), **flags)
        if name != "common" and len(names) > 1:
            a, b = np.triu_indices(len(names), 1)
            contrasts.add(
                keys,
                {"method_a": names[a], "method_b": names[b]},
                selected=bool(fit.model and fit.model.for_contrasts == name),
                **contrast_columns(found, a, b),
                **_flags(changes.sample, fit, name, np.column_stack([a, b])),
            )
    return {
        "change_models": models.frame(),
        "change_agreement": agreement.frame(),
        "change_comparisons": with_adjusted_p(contrasts.frame(), ["outcome", "failed", "model"]),
    }


def _model_columns(fit: StructureFit, name: str, pairs: int) -> Columns:
    found, model = fit.estimates(name), fit.model
    cut = model and model.pairs < pairs and Reason.FIRST_PAIRS
    return {
        "n_obs": model.data.observations if model else 0,
        "n_subjects": model.data.people if model else 0,
        "rank_x": model.data.rank if model else 0,
        "n_cov_params": found.parameters if found else np.nan,
        "reml_loglik": found.log_likelihood if found else np.nan,
        "aic": found.aic if found else np.nan,
        **{term: found.person.get(term, np.nan) if found else np.nan for term in _PERSON_TERMS},
        "reason": fit.failure(name) or cut or MISSING,
    }


def _among_all(fit: StructureFit, name: str) -> ChangeFit:
    """The estimates with a place for each method that has a row; NaN where there is none."""
    size, inside = len(fit.methods), np.flatnonzero(fit.fitted)
    shared, own = np.full((2, size), np.nan)
    covariance = np.full((size, size), np.nan)
    if not (found := fit.estimates(name)):
        return ChangeFit(np.nan, 0, {}, shared, own, covariance)
    shared[inside], own[inside] = found.shared, found.own
    covariance[np.ix_(inside, inside)] = found.log_covariance
    return replace(found, shared=shared, own=own, log_covariance=covariance)


def _flags(sample: Sample, fit: StructureFit, name: str, rows: Array) -> Columns:
    """`rows` holds, for each row, one or two places among the fit's methods."""
    shared = sample.shared_template[fit.methods[rows]].any(axis=1)
    left_out = ~fit.fitted[rows].all(axis=1)
    return {
        "shared_template": shared,
        "reason": reasons(
            (left_out, Reason.NO_ERROR),
            (~left_out & bool(fit.failure(name)), fit.failure(name)),
            (shared, Reason.SHARED_TEMPLATE),
        ),
    }


def error_columns(found: ChangeFit) -> Columns:
    sem, error = np.sqrt(found.sem_squared), np.sqrt(found.log_covariance.diagonal())
    low, high = (REPEATABILITY * sem * np.exp(special.ndtri(tail) * error / 2) for tail in TAILS)
    return {
        "sem": sem,
        "loa": REPEATABILITY * sem,
        "se_log_sem2": error,
        "loa_ci_low": low,
        "loa_ci_high": high,
        "var_pair": found.shared,
        "var_resid": found.own,
        "icc_change": found.tau_squared / (found.tau_squared + sem**2),
    }


def contrast_columns(found: ChangeFit, a: Array, b: Array) -> Columns:
    sem_squared, covariance = found.sem_squared, found.log_covariance
    log_ratio = np.log(sem_squared[a] / sem_squared[b])
    error = np.sqrt(covariance[a, a] + covariance[b, b] - 2 * covariance[a, b])
    z = only(error > 1e-8, log_ratio / error)
    relative = (found.tau_squared + sem_squared[b]) / (found.tau_squared + sem_squared[a])
    return {
        "log_sem2_ratio": log_ratio,
        "se": error,
        "z": z,
        "p": 2 * special.ndtr(-np.abs(z)),
        "n_b_over_n_a": relative,
        "saving_a_pct": 100 * (1 - 1 / relative),
    }
