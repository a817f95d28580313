"""Dates and times as people write them, turned into ISO 8601."""

import re
import warnings
from collections.abc import Iterable
from datetime import UTC, datetime, time, timedelta
from pathlib import Path
from typing import Literal

from dateutil import parser

from bids_scanrescan.study.errors import UserError
from bids_scanrescan.study.structures import MISSING

DateOrder = Literal["dmy", "mdy", "ymd"]

_NUMBERS = re.compile(r"(\d{1,2})([./-])(\d{1,2})\2(\d{4}|\d{2})(?!\d)")
_FIRST: dict[DateOrder, str] = {"dmy": "the day", "mdy": "the month", "ymd": "the year"}
_SERIAL = re.compile(r"[2-6]\d{4}(?:[.,]\d+)?")  # a spreadsheet's days, from 1954 to 2091
_SERIAL_ZERO = datetime(1899, 12, 30)
_USE_ISO = "Write the dates as YYYY-MM-DD."


def parse_dates(
    texts: Iterable[str], about: Path | str, order: DateOrder | None = None, remedy: str = _USE_ISO
) -> dict[str, str]:
    """Map each distinct text of one column to its ISO form, and `n/a` to itself.

    The order of day, month and year is decided once, from the whole column. Where the column does
    not tell, `order` must, or the error ends with `remedy`.
    """
    moments = _moments(texts, about, order, remedy)
    return {text: _on_the_wall(moment) for text, moment in moments.items()} | {MISSING: MISSING}


def parse_instants(
    texts: Iterable[str], about: Path | str, order: DateOrder | None = None
) -> dict[str, str]:
    """The same, but a time with a zone becomes UTC, as a browser writes it. They sort as text."""
    return {MISSING: MISSING} | {
        text: moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        if moment.tzinfo
        else _on_the_wall(moment)
        for text, moment in _moments(texts, about, order, _USE_ISO).items()
    }


def _on_the_wall(moment: datetime) -> str:
    """Without its zone, so that times with and without one can be compared."""
    moment = moment.replace(tzinfo=None, microsecond=0)
    return (moment.date() if moment.time() == time() else moment).isoformat()


def _moments(
    texts: Iterable[str], about: Path | str, order: DateOrder | None, remedy: str
) -> dict[str, datetime]:
    distinct = [text for text in dict.fromkeys(texts) if text != MISSING]
    order = order or _only_order(distinct, about, remedy)
    moments = {}
    for text in distinct:
        try:
            moments[text] = _parse(text, order)
        except (ValueError, ArithmeticError):
            cause = f"{text!r} is not a date"
            if _NUMBERS.match(text):
                cause += f" with {_FIRST[order]} first"
            raise UserError(about, cause, _USE_ISO) from None
    return moments


def _readings(match: re.Match[str]) -> dict[DateOrder, tuple[int, int, int]]:
    """The year, month and day under each order that gives a month and a day."""
    a, b, c = (int(match[group]) for group in (1, 3, 4))
    found: dict[DateOrder, tuple[int, int, int]] = {"dmy": (c, b, a), "mdy": (c, a, b)}
    if len(match[1]) == len(match[4]) == 2:
        found["ymd"] = (a, b, c)
    return {order: x for order, x in found.items() if 1 <= x[1] <= 12 and 1 <= x[2] <= 31}


def _only_order(texts: list[str], about: Path | str, remedy: str) -> DateOrder:
    orders, narrowed_by, read = list(_FIRST), "", {}
    for match in filter(None, map(_NUMBERS.match, texts)):
        if not (own := _readings(match)):
            continue  # refused when it is parsed
        fitting = [order for order in orders if order in own]
        if not fitting:
            cause = (
                f"{narrowed_by!r} has {_FIRST[orders[0]]} first "
                f"but {match[0]!r} {_FIRST[next(iter(own))]}"
            )
            raise UserError(about, cause, _USE_ISO)
        if fitting != orders:
            orders, narrowed_by = fitting, match[0]
        read[match[0]] = own
    # Dates with points do not have the month first wherever they are used.
    if "dmy" in orders and all("." in text for text in read):
        orders = [order for order in orders if order != "mdy"]
    for text, own in read.items():
        if len({own[order] for order in orders}) > 1:
            cause = f"{text!r} could have {' or '.join(_FIRST[x] for x in orders)} first"
            raise UserError(about, cause, remedy)
    return orders[0]


def _parse(text: str, order: DateOrder) -> datetime:
    if _SERIAL.fullmatch(text):
        return _SERIAL_ZERO + timedelta(seconds=round(float(text.replace(",", ".")) * 86400))
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        pass
    match = _NUMBERS.match(text)
    if match and order not in _readings(match):
        raise ValueError(text)  # dateutil would try another order
    if not match and text.replace(".", "").isdigit() and len(text) < 8:
        raise ValueError(text)
    day_first, year_first = bool(match) and order == "dmy", order == "ymd"
    # dateutil fills in whatever is absent, which two different defaults bring to light.
    with warnings.catch_warnings(action="ignore"):
        one, other = (
            parser.parse(text, default=default, dayfirst=day_first, yearfirst=year_first)
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
        )
    if one != other:
        raise ValueError(text)
    return one
