"""Single analyses for use from Python, where the whole of `analyse` is not wanted."""

import numpy as np
import pandas as pd

from bids_scanrescan.stats.change.covariances import MODELS
from bids_scanrescan.stats.change.fits import error_columns
from bids_scanrescan.stats.change.model import ChangeModel
from bids_scanrescan.stats.change.scores import squared_differences
from bids_scanrescan.stats.numerics.arrays import Array, mean
from bids_scanrescan.stats.reliability.icc import complete_cases
from bids_scanrescan.stats.reliability.reliability_tests import tests_of
from bids_scanrescan.stats.reliability.scan_comparisons import reliability_columns
from bids_scanrescan.stats.sample.cube import MethodName
from bids_scanrescan.study.errors import UserError, some
from bids_scanrescan.study.results.reasons import NoFitError
from bids_scanrescan.study.table.validation import labels, require_columns

_TABLE = "the table"


def _array(table: pd.DataFrame, keys: list[str], values: list[str]) -> tuple[Array, list[Array]]:
    """The `values`, with an axis for each key and one for themselves; and each key's labels."""
    require_columns(table, [*keys, *values], _TABLE)
    coded = [labels(table[name]) for name in keys]
    shape = tuple(len(each.categories) for each in coded)
    cell = np.ravel_multi_index(tuple(each.codes for each in coded), shape)
    if (repeated := pd.Index(cell).duplicated()).any():
        cause = f"an earlier row has the same {some(keys)}"
        raise UserError(f"{_TABLE}, row {repeated.argmax() + 1}", cause, "Keep one of the two.")
    numbers = table[values]
    if texts := [name for name, kind in numbers.dtypes.items() if kind.kind not in "iuf"]:
        raise UserError(_TABLE, f"{some(texts)} is not a column of numbers", "Convert or drop it.")
    array = np.full((np.prod(shape), len(values)), np.nan)
    array[cell] = numbers.to_numpy(dtype=float, na_value=np.nan)
    return array.reshape(*shape, -1), [each.categories.to_numpy() for each in coded]


@np.errstate(all="ignore")
def icc_table(
    table: pd.DataFrame, person: str = "participant_id", scan: str = "scan"
) -> pd.DataFrame:
    """ICCs (McGraw and Wong 1996) and within-person error of each measure, on its complete cases.

    Args:
        table: A row per person and scan. Every other column is a measure.
        person: The column that names the person.
        scan: The column that names the scan.

    Returns:
        A row per measure, with the figures and 95% intervals of reliability.tsv.

    Raises:
        UserError: For a repeated row, a measure that is not a number, or a single scan.

    Example:
        icc_table(wide, scan="run")[["measure", "icc_a1", "icc_a1_low", "icc_a1_high"]]
    """
    measures = [name for name in table.columns.tolist() if name not in (person, scan)]
    if not measures:
        raise UserError(_TABLE, "it has no column of measurements", "Add one for each measure.")
    values, (_, scans) = _array(table, [person, scan], measures)
    if len(scans) < 2:
        raise UserError(_TABLE, f"{scan} has one value", "Reliability needs two scans a person.")
    return pd.DataFrame({"measure": measures} | reliability_columns(complete_cases(values)))


@np.errstate(all="ignore")
def fit_change_model(
    scores: pd.DataFrame, change: str = "change_ul", model: str = "by_method"
) -> pd.DataFrame:
    """Fit one of Mulder's (2014) mixed models of change, by restricted maximum likelihood.

    Args:
        scores: One structure's rows of `change_scores`: participant_id, pair, hemisphere, method,
            the change and perhaps group.
        change: The column of changes, such as change_ul or change_pct.
        model: common, by_method, unstructured or independent.

    Returns:
        A row per method: SEM, LoA and its 95% interval, log-likelihood, AIC and variances.

    Raises:
        UserError: If a change was not measured twice, or the model cannot be fitted.

    Example:
        fit_change_model(scores, "change_pct", "unstructured")[["method", "loa"]]
    """
    if model not in MODELS:
        raise UserError("model", f"there is no model {model!r}", f"Choose from {some(MODELS)}.")
    keys = ["participant_id", "pair", "hemisphere", "method"]
    values, (people, *_, methods) = _array(scores, keys, [change])
    groups = np.zeros(len(people), int)
    if "group" in scores:
        groups[labels(scores["participant_id"]).codes] = labels(scores["group"]).codes
    if len(without := methods[~(mean(squared_differences(values[..., 0]), (0, 1)) > 0)]):
        cause = f"no two measurements of one change differ for {some(without)}"
        raise UserError(_TABLE, cause, "The model needs two pairs of scans a person.")
    try:
        found = ChangeModel(values[..., 0], groups).fit(model)
    except NoFitError as error:
        raise UserError(_TABLE, error.reason.words, "Try a simpler model.") from None
    overall = {"reml_loglik": found.log_likelihood, "aic": found.aic} | found.person
    return pd.DataFrame({"method": methods} | error_columns(found) | overall)


@np.errstate(all="ignore")
def morey_tests(iccs: pd.DataFrame) -> pd.DataFrame:
    """Morey's (2010) tests on Fisher's z of ICCs. Their p values only describe the sample.

    Args:
        iccs: A row per method, structure, hemisphere and comparison (such as 1A-1B), with icc_a1.

    Returns:
        A row per test that the ICCs allow, as in reliability_tests.tsv.

    Raises:
        UserError: For a missing column or a repeated row.

    Example:
        morey_tests(tables["reliability"].query("failed == 'excluded'"))
    """
    keys = ["method", "structure", "hemisphere", "comparison"]
    _array(iccs, keys, ["icc_a1"])
    iccs = iccs.assign(**{name: np.asarray(labels(iccs[name])) for name in keys})
    iccs = iccs.drop(columns="value", errors="ignore").rename(columns={"volume_mm3": "value"})
    return tests_of(iccs, {name: MethodName(name, "") for name in iccs["method"]})
