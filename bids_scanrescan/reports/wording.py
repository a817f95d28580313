"""Numbers, names and times as the group page words them."""

import math
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import pandas as pd

from bids_scanrescan.study.methods import method_title
from bids_scanrescan.study.options.measure_kinds import Kind
from bids_scanrescan.study.spans import DAYS_IN_A_YEAR, Span
from bids_scanrescan.study.spellings import spelled
from bids_scanrescan.study.structures import MISSING, SIDES

Row = Mapping[Any, Any]

ALL, MIXED = "all", "mixed"
SPAN_TITLES: dict[str, str] = {
    Span.SHORT: "visits close in time",
    Span.TREND: "three or more visits",
    Span.SAME_VISIT: "runs of one visit",
    Span.UNKNOWN: "visits with no dates",
    Span.LONG: "visits far apart",
    MIXED: "visits at mixed intervals",
    ALL: "all scans",
}
# Koo and Li (2016): the least ICC that earns each word.
GRADES = {"excellent": 0.9, "good": 0.75, "moderate": 0.5, "poor": -math.inf}
_OUR_OPENINGS = ("the ", "no ", "pooled ", "group ", "method ", "scanner ", "site ", "protocol ")
_ROUNDING_ERROR = 1e-5
_ALIKE = 1.5  # the longest interval over the shortest


def units(measure: Kind) -> dict[str, str]:
    """Of each outcome of change."""
    return {"ul": measure.unit or "as given", "pct": "%"}


def absent(value: Any) -> bool:
    return value in ("", MISSING) if isinstance(value, str) else bool(pd.isna(value))


def words(value: Any) -> str:
    return "" if absent(value) else str(value)


def number(value: Any, decimals: int | None = None) -> str:
    """Three significant figures, and two below 1, unless `decimals` is given."""
    if absent(value):
        return MISSING
    size = abs(value)
    if decimals is None:
        decimals = 0 if size >= 99.95 else 1 if size >= 9.995 else 2
        if _ROUNDING_ERROR < size < 0.0995:  # as the error of a thickness is
            decimals = 1 - math.floor(math.log10(size))
    if math.isinf(size):
        digits = "∞"
    elif decimals == 3 and 0.9995 <= size < 1:  # an ICC of 1.000 would claim identical volumes
        digits = f"{min(size, 0.9999):.4f}"
    else:
        digits = f"{size:.2e}" if size >= 1e9 else f"{size:,.{decimals}f}"
    return f"−{digits}" if value < 0 and digits.strip("0.") else digits


def p_value(value: Any) -> str:
    return "< 0.001" if not absent(value) and value < 0.001 else number(value, 3)


def limits(row: Row, name: str) -> tuple[Any, Any]:
    return row.get(f"{name}_low"), row.get(f"{name}_high")


def interval(row: Row, name: str, decimals: int | None = None, *, named: bool = False) -> str:
    """Every interval is formatted here. A sentence has it `named`, and a table does not."""
    low, high = limits(row, name)
    if absent(low) and absent(high):
        return ""
    upper = "no limit" if absent(high) else number(high, decimals)
    return f"({'95% interval ' if named else ''}{number(low, decimals)} to {upper})"


def unsigned(row: Row, name: str) -> Row:
    """For a sentence whose words give the sign: the figure's size, with limits to match."""
    if row[name] >= 0:
        return row
    low, high = limits(row, name)
    turned = {name: row[name], f"{name}_low": high, f"{name}_high": low}
    return {**row, **{key: None if absent(value) else -value for key, value in turned.items()}}


def excludes_zero(row: Row, name: str) -> bool:
    low, high = limits(row, name)
    return not absent(low) and not absent(high) and bool(low > 0 or high < 0)


def estimate(row: Row, name: str, decimals: int | None = None) -> str:
    if absent(row[name]):
        return MISSING
    return f"{number(row[name], decimals)} {interval(row, name, decimals)}".strip()


def grade(row: Row) -> str:
    """The ICC in words, judged by its interval as Koo and Li advise."""
    ends = [row["icc_a1"] if absent(end) else end for end in limits(row, "icc_a1")]
    named = (next(word for word, least in GRADES.items() if end >= least) for end in ends)
    return " to ".join(dict.fromkeys(named))


def counted(count: Any, one: str, many: str = "") -> str:
    return f"{number(count, 0)} {one if count == 1 else many or one + 's'}"


def people(count: Any) -> str:
    return counted(count, "person", "people")


def listed(items: Iterable[str], most: int | None = None, word: str = "and") -> str:
    names = list(items)
    if most is not None and len(names) > most + 1:
        names = [*names[:most], f"{len(names) - most:,} more"]
    return f" {word} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def duration(days: float) -> str:
    if days >= 1.5 * DAYS_IN_A_YEAR:
        return f"{days / DAYS_IN_A_YEAR:.1f} years"
    if days >= 1:
        return counted(round(days), "day")
    return counted(round(days * 24), "hour") if days * 24 >= 1 else "under an hour"


def time_between(row: Row) -> str:
    """Of the people in a row: a range, unless they were all about as far apart."""
    span, days = row["span"], row.get("days_median")
    if span == Span.SAME_VISIT:
        return "same visit"
    if absent(days):
        return "unknown time apart" if span == Span.UNKNOWN else SPAN_TITLES.get(span, "")
    shortest, longest = row.get("days_min", days), row.get("days_max", days)
    time = duration(row["days_median"])
    if longest > _ALIKE * shortest and duration(shortest) != duration(longest):
        time = f"{duration(shortest)} to {duration(longest)}"
    elif span == MIXED:
        return "mixed intervals"
    return f"over {time}" if span == Span.TREND else f"{time} apart" if longest else "same day"


def sentence(text: str) -> str:
    return f"{capital(text.rstrip('.'))}." if text else ""


def capital(text: str) -> str:
    """A word such as eTIV keeps its case."""
    return text if text[1:2].isupper() else text[:1].upper() + text[1:]


def opening(text: str) -> str:
    """The start of a sentence. A name that the user gave keeps its case."""
    return capital(text) if text.startswith(_OUR_OPENINGS) else text


def method_label(method: str) -> str:
    """For a cell, a legend or a menu: "Built-in longitudinal", or the name that the user gave."""
    title = method_title(method)
    if title == method:
        return title
    return capital(title.removeprefix("the ").removesuffix(" method"))


def called(noun: str, name: str) -> str:
    """A user's name in a sentence: "the drug group", "group 2", or "siteF", which has its noun."""
    if noun in name.lower():
        return name
    is_code = len(name) == 1 or any(letter.isdigit() for letter in name)
    return f"{noun} {name}" if is_code else f"the {name} {noun}"


def method_name(method: str) -> str:
    title = method_title(method)
    return called("method", method) if title == method else title


def method_titles(methods: Iterable[str]) -> str:
    return listed(map(method_name, methods), 4)


def structure_name(row: Row) -> str:
    """With its side, where the row has one."""
    if row["structure"] == ALL:
        return "all structures"
    side, name = row.get("hemisphere"), spelled(str(row["structure"]))
    if side in SIDES:
        return f"{SIDES[side]} {name}"
    return f"{name}, both sides" if side == "both" else name


def structure_title(structure: str, hemisphere: str = MISSING) -> str:
    return capital(structure_name({"structure": structure, "hemisphere": hemisphere}))


def group_name(group: Any) -> str:
    return "people with no group" if absent(group) else called("group", str(group))


def group_titles(groups: Collection[str]) -> dict[str, str]:
    """A heading for each group of a table or a figure."""
    ungrouped = "No group" if len(groups) > 1 else "Everyone"
    return {group: words(group) or ungrouped for group in groups}


def scan_name(session_id: Any, run: Any, unnamed: str = "the only scan") -> str:
    parts = [words(session_id), "" if absent(run) else f"run-{run}"]
    return " ".join(filter(None, parts)) or unnamed
