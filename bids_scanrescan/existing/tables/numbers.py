"""Volumes as people type them: 4100.5, 4100,5, 4,100.5, 4.100,5 or 4 100,5."""

import re
import unicodedata
from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bids_scanrescan.existing.reading import NeedsOptionError, ReadingOptions
from bids_scanrescan.io.spreadsheets.sheet_headers import MISSING_SPELLINGS
from bids_scanrescan.study.errors import UserError
from bids_scanrescan.study.options.measure_kinds import Kind
from bids_scanrescan.study.structures import MISSING

_FORMS = {
    mark: re.compile(
        rf"[-+]?(?:[1-9]\d{{0,2}}(?:[{other} '’]\d{{3}})+|\d*)(?:[{mark}]\d*)?(?:[eE][-+]?\d+)?"
    )
    for mark, other in (".,", ",.")
}


def parse_numbers(
    cells: NDArray[np.object_],
    where: Callable[[int], str],
    options: ReadingOptions,
    separator: str = "",
    what: str = "volume",
    column_of: Callable[[int], str] | None = None,
) -> NDArray[np.float64]:
    """The cells of one table as numbers, NaN where missing. `where` names a cell by its place.

    `column_of` gives a cell's header, where the table could do without that column.
    """
    codes, distinct = pd.factorize(cells)

    def place(index: int) -> str:
        return where(int(np.argmax(codes == index)))

    texts = distinct.copy()
    coded = {
        x: pd.Index(texts, dtype="str").str.casefold() == x.casefold() for x in options.missing
    }
    absent = np.any([texts == MISSING, *coded.values()], axis=0)
    texts[absent] = "nan"
    if what == Kind.CHANGE.noun:
        texts = np.array([text.removesuffix("%").strip() for text in texts], dtype=object)
    numbers = _plain(texts) if options.decimal != "," else None
    if numbers is None:
        numbers = _typed(list(texts), place, options.decimal, separator)
    for word, cells_of_word in coded.items():
        # A code of 999 is also saved as 999.0 or 999,00.
        found = cells_of_word | np.isin(numbers, list(_readings(word).values()))
        absent |= found
        if found.any() or word.lower() in MISSING_SPELLINGS:
            options.matched.add(("missing", word))
    sound = np.isfinite(numbers) & (
        (numbers >= 0) | (what in ("time", Kind.OTHER.noun, Kind.CHANGE.noun))
    )
    for index in np.flatnonzero(~(sound | absent))[:1]:
        text = distinct[index]
        cause = "negative" if numbers[index] < 0 else "not a number"
        choices = [(f"Correct it or, if it marks a missing {what}", [f"--missing={text}"])]
        if column_of:
            header = column_of(int(np.argmax(codes == index)))
            choices.append(("If the column holds something else", ["--ignore-columns", header]))
        raise NeedsOptionError(place(int(index)), f"the {what} {text!r} is {cause}", *choices)
    numbers[absent] = np.nan
    return numbers[codes]


def _plain(texts: NDArray[np.object_]) -> NDArray[np.float64] | None:
    try:
        return None if "_" in "".join(texts) else texts.astype(np.float64)
    except ValueError:
        return None


def _readings(text: str) -> dict[str, float]:
    """The number under each decimal mark that makes sense of it."""
    text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    found = {}
    for mark, form in _FORMS.items():
        if form.fullmatch(text):
            try:
                found[mark] = float(re.sub(rf"[^-+\deE{mark}]", "", text).replace(",", "."))
            except ValueError:
                continue
    return found


def _typed(
    texts: list[str], place: Callable[[int], str], mark: str | None, separator: str
) -> NDArray[np.float64]:
    readings = [_readings(text) for text in texts]
    unclear = [index for index, each in enumerate(readings) if len(set(each.values())) > 1]
    seen = {next(iter(each)) for each in readings if len(each) == 1}
    if unclear and mark and seen and mark not in seen:
        other = next(index for index, each in enumerate(readings) if len(each) == 1)
        cause = f"{texts[other]!r} has another decimal mark than --decimal states"
        raise UserError(place(other), cause, "Leave the option out.")
    if unclear and mark is None:
        commas = any("," in texts[index] for index in unclear)
        if len(seen) > 1:
            cause = f"{texts[unclear[0]]!r} is unclear, since the table has both decimal marks"
            raise UserError(place(unclear[0]), cause, "Write every number with a decimal point.")
        if not seen and commas and separator != ",":
            raise NeedsOptionError(
                place(unclear[0]),
                f"{texts[unclear[0]]!r} could have a decimal mark or a thousands mark",
                ("If the commas separate thousands", ["--decimal", "."]),
                ("If they are decimal commas", ["--decimal", ","]),
            )
        mark = seen.pop() if seen else "."
    return np.array([each.get(mark or ".", next(iter(each.values()), np.nan)) for each in readings])
