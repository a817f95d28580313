"""Check a volumes table, and put each of its columns into one form."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bids_scanrescan.study.errors import UserError, some
from bids_scanrescan.study.ids import unpadded, unprefixed
from bids_scanrescan.study.options.measure_kinds import VOLUME_COLUMN, Kind, without_second_name
from bids_scanrescan.study.scans import SCAN_IDS
from bids_scanrescan.study.spellings import parse_side
from bids_scanrescan.study.structures import MISSING

UNNAMED = "unnamed"
ROW_IDS = [*SCAN_IDS, "method", "structure", "hemisphere"]
_REQUIRED = ("participant_id", "structure", "hemisphere")
_OPTIONAL = ("group", "acq_time", "scanner", "site", "protocol", "tool", "tool_version")
_FURTHER_TABLES = {
    "overlaps": (
        *("participant_id", "structure", "hemisphere", "dice_pct"),
        *(f"{name}_{end}" for end in "ab" for name in ("method", "session_id", "run")),
    ),
    "participants": ("participant_id",),
    "sensitivity": (
        *("method", "structure", "hemisphere", "loss_pct", "n"),
        *(f"share_found_pct{end}" for end in ("", "_low", "_high")),
    ),
}
_TABLE = "the volumes table"
_APART, _FAR = 3, 1e5


def label(value: Any) -> str:
    """A cell as text. pandas reads n/a as NaN, and then run 1 as 1.0."""
    if pd.isna(value):
        return MISSING
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = str(value).strip()
    return MISSING if text.lower() in ("", MISSING) else text


def run_number(text: str) -> str:
    return unpadded(text) if unprefixed(text).isdecimal() else unprefixed(text)


def labels(column: "pd.Series[Any]", change: Callable[[str], str] = str) -> pd.Categorical:
    """The column as categories of text, in sorted order."""
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    texts = np.array([change(label(value)) for value in distinct], dtype=object)
    names, merged = np.unique(texts, return_inverse=True)
    return pd.Categorical.from_codes(merged[codes], pd.Index(names, dtype=object))


def require_columns(table: pd.DataFrame, names: Iterable[str], about: str) -> None:
    present = set(table.columns.tolist())
    if absent := [name for name in names if name not in present]:
        remedy = f"Its columns are {some(table.columns, 12) or 'none'}; add or rename one."
        raise UserError(about, f"it has no column {some(absent)}", remedy)
    if not table.columns.is_unique:
        twice = some(table.columns[table.columns.duplicated()])
        raise UserError(about, f"it has more than one column {twice}", "Keep one.")
    if table.empty:
        raise UserError(about, "it has no rows", "Check how it was read or filtered.")


def check_further_tables(**tables: pd.DataFrame | None) -> None:
    """Each may be absent or empty."""
    for name, table in tables.items():
        if table is not None and len(table):
            require_columns(table, _FURTHER_TABLES[name], f"the {name} table")


def value_column(table: pd.DataFrame, kind: Kind) -> str:
    """The kind's own, unless the table has its values only under the name of a volume."""
    return VOLUME_COLUMN if kind.column not in table and VOLUME_COLUMN in table else kind.column


def checked(volumes: pd.DataFrame, kind: Kind = Kind.VOLUME) -> pd.DataFrame:
    """Every label column as categories, and values as floats; bad rows are refused by name."""
    volumes = without_second_name(volumes)
    measured = value_column(volumes, kind)
    require_columns(volumes, (*_REQUIRED, measured), _TABLE)
    changes: dict[str, Callable[[str], str]] = {
        "method": lambda name: UNNAMED if name == MISSING else name,
        "qc": lambda word: "pass" if word == MISSING else word.lower(),
        "hemisphere": lambda side: parse_side(side) or side,
    }
    blank = pd.Series(pd.Categorical.from_codes(np.zeros(len(volumes), int), pd.Index([MISSING])))
    table = pd.DataFrame(
        {
            name: labels(volumes.get(name, blank), changes.get(name, str))
            for name in (*ROW_IDS, "qc", *_OPTIONAL)
        }
    )
    for name in ("participant_id", "structure"):
        refuse(table, table[name] == MISSING, f"{name} is empty", "Fill it in or remove the row.")
    for name, words in (("qc", ["pass", "fail", "invalid"]), ("hemisphere", ["L", "R", MISSING])):
        remedy = f"Write one of {some(words)}."
        refuse(table, ~table[name].isin(words), f"{name} is {{!r}}", remedy, table[name])
    table["origin"] = _origins(table, volumes[measured]) if kind is Kind.OTHER else 0.0
    table["value"] = _numbers(table, volumes[measured], table["origin"].to_numpy())
    if "surface_mm2" in volumes and kind is Kind.VOLUME:
        table["surface_mm2"] = _numbers(table, volumes["surface_mm2"])
    table["day"] = _days(table)
    table["has_reason"], table["has_labels"] = (
        labels(volumes.get(name, blank)) != MISSING for name in ("qc_reason", "labels_sha256")
    )
    if (elapsed := volumes.get("days_from_baseline")) is not None:
        days = pd.to_numeric(elapsed, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
        bad = ~np.isfinite(days) & (labels(elapsed) != MISSING)
        refuse(table, bad, "days_from_baseline is {!r}", "Write a number or n/a.", elapsed)
        table["days_from_baseline"] = days
    return table


def refuse(table: pd.DataFrame, bad: Any, cause: str, remedy: str, cells: Any = None) -> None:
    """Raise for the first bad row; its entry of `cells` fills the braces of `cause`."""
    rows = np.flatnonzero(bad)
    if len(rows):
        first = rows[0]
        ids = " ".join(text for text in table[ROW_IDS].iloc[first] if text != MISSING)
        cause = cause if cells is None else cause.format(label(np.asarray(cells)[first]))
        more = f" (and {len(rows) - 1} more rows)" if len(rows) > 1 else ""
        raise UserError(f"{_TABLE}, row {first + 1} ({ids})", cause + more, remedy)


def _origins(table: pd.DataFrame, column: "pd.Series[Any]") -> NDArray[Any]:
    """What to add to each structure whose values run down to zero or past it.

    So far from zero, the logarithm is a straight line, and drift is taken out in the measure's own
    unit. A zero or a -999 that stands well apart from the positive values is a code, and no value.
    """
    numbers = pd.Series(pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan))
    numbers = numbers.where(np.isfinite(numbers) & (table["qc"] != "invalid"))
    above, below = (
        numbers.where(x).groupby(table["structure"]) for x in (numbers > 0, numbers <= 0)
    )
    least, nearest = above.transform("min"), below.transform("max")
    apart = least - nearest > _APART * above.transform("std")
    size = numbers.abs().groupby(table["structure"]).transform("max")
    return np.where(nearest.notna() & ~apart, _FAR * size, 0)


def _numbers(
    table: pd.DataFrame, column: "pd.Series[Any]", origin: NDArray[Any] | float = 0
) -> NDArray[Any]:
    numbers = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan) + origin
    analysed = (table["qc"] != "invalid").to_numpy()
    unread = np.isnan(numbers)
    unread[unread] = np.asarray(labels(column[unread]) != MISSING)
    remedy = "Correct it, or write n/a."
    for bad, what in ((unread | np.isinf(numbers), "not a number"), (numbers < 0, "negative")):
        refuse(table, bad & analysed, f"{column.name} is {what}: {{}}", remedy, column)
    return np.where(analysed, numbers, np.nan)


def _days(table: pd.DataFrame) -> NDArray[Any]:
    times = table["acq_time"].cat
    moments = pd.to_datetime(times.categories, format="ISO8601", utc=True, errors="coerce")
    days = ((moments - pd.Timestamp(0, tz="UTC").as_unit("s")) / pd.Timedelta(days=1)).to_numpy()
    bad = np.isnan(days[times.codes]) & (table["acq_time"] != MISSING)
    remedy = "Write it as YYYY-MM-DD or YYYY-MM-DDThh:mm:ss."
    refuse(table, bad, "acq_time {!r} is not a date", remedy, table["acq_time"])
    return np.asarray(days[times.codes])
