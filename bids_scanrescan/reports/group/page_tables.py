"""Tables for the page: chosen columns of a frame, worded, in rows that the reader can filter."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate

import pandas as pd
from markupsafe import Markup

from bids_scanrescan.reports import wording
from bids_scanrescan.reports.charts.marks import as_text
from bids_scanrescan.reports.charts.owners import Names, owners
from bids_scanrescan.reports.group.results import Results, rows
from bids_scanrescan.reports.wording import ALL, Row, absent, words
from bids_scanrescan.study.results.reasons import in_words
from bids_scanrescan.study.structures import MISSING, SIDES

MOST_BYTES = 200_000  # of one table; what is cut off is in its file
SMALLEST_ROW = 100
MOST_ROWS_OPEN = 120
_NO_GROUP = "no group"


@dataclass(frozen=True)
class Cell:
    text: str
    aside: str = ""  # such as an interval, in lighter type
    link: str | None = None
    below: str = ""  # in lighter type, on a line of its own


@dataclass(frozen=True)
class Column:
    """It is left out where every cell is empty."""

    header: str
    cell: Callable[[Row], str | Cell]
    numeric: bool = False
    names_row: bool = False


@dataclass(frozen=True)
class Table:
    title: str
    caption: str
    sources: Sequence[str]  # the tables under group/ that hold these numbers
    columns: Sequence[Column]
    body: Markup
    n_shown: int
    n_rows: int
    open: bool

    @property
    def words(self) -> list[str]:
        return [self.title, self.caption, *(column.header for column in self.columns)]


def make_table(
    frame: pd.DataFrame,
    columns: Sequence[Column],
    title: str,
    caption: str = "",
    *,
    source: str,
    main: bool = False,
    most_bytes: int = MOST_BYTES,
) -> Table | None:
    """A `main` table is open from the start, unless it is long.

    `source` names the table that holds its figures, or several with spaces between them.
    """
    if frame.empty:
        return None
    shown = rows(frame.head(most_bytes // SMALLEST_ROW))
    cells = [[column.cell(row) for row in shown] for column in columns]
    filled = [pair for pair in zip(columns, cells, strict=True) if set(pair[1]) - {"", _NO_GROUP}]
    markup = [[_cell(cell, column) for cell in each] for column, each in filled]
    # On a phone only the first column stays in view, so it repeats the row's other names.
    names = [each for column, each in filled[1:] if column.names_row and len(set(each)) > 1]
    for at, also in enumerate(zip(*names, strict=True)):
        said = ", ".join(as_text(name) for name in also if name and isinstance(name, str))
        markup[0][at] += f'<small class=also data-names="{said}"></small>'
    lines = [
        f"<tr{_owners(row)}>{''.join(line)}\n" for row, *line in zip(shown, *markup, strict=True)
    ]
    n_shown = bisect_right(list(accumulate(map(len, lines))), most_bytes)
    body, is_open = Markup("".join(lines[:n_shown])), main and len(frame) <= MOST_ROWS_OPEN
    kept = [column for column, _ in filled]
    return Table(title, caption, source.split(), kept, body, n_shown, len(frame), is_open)


def stored_table(
    results: Results,
    source: str,
    columns: Sequence[Column],
    title: str,
    caption: str = "",
    *,
    main: bool = False,
    **values: object,
) -> Table | None:
    """The rows of a group table that have these values, in the page's order."""
    frame = results.ordered(results.table(source, **values))
    return make_table(frame, columns, title, caption, source=source, main=main)


def widened(frame: pd.DataFrame, keys: list[str], across: str) -> pd.DataFrame:
    """A row for each combination of the keys, whose `by` maps each value of `across` to its row."""
    wide: dict[tuple[str, ...], dict[str, Row]] = {}
    for row in rows(frame):
        wide.setdefault(tuple(_label(row[key]) for key in keys), {})[_label(row[across])] = row
    return pd.DataFrame([(*key, by) for key, by in wide.items()], columns=[*keys, "by"])


def _label(value: object) -> str:
    return words(value) or MISSING


def within(value: str, header: str, column: Column) -> Column:
    """For a widened table: the column as it reads in the row of one value."""
    return Column(
        header,
        lambda row: column.cell(row["by"][value]) if value in row["by"] else "",
        column.numeric,
    )


def _owners(row: Row) -> Markup:
    """A method's row that names neither a structure nor a person pools the structures."""
    named = (words(row.get(name)) for name in ("method", "method_a", "method_b"))
    methods = list(filter(None, named)) or row.get("beside_methods")
    structure: Names = None if absent(row.get("structure")) else row["structure"]
    if "structures" in row:
        structure = list(dict.fromkeys(name for name, _ in row["structures"]))
    elif structure == ALL or (methods and not {"structure", "participant_id"} & set(row)):
        structure = ()
    return owners(structure, methods)


def _cell(cell: str | Cell, column: Column) -> str:
    start = "<td class=number>" if column.numeric else "<td>"
    if isinstance(cell, str):
        return start + as_text(cell)
    text = f'<a href="{cell.link}">{as_text(cell.text)}</a>' if cell.link else as_text(cell.text)
    text += f" <small>{as_text(cell.aside)}</small>" if cell.aside else ""
    return start + text + (f"<br><small>{as_text(cell.below)}</small>" if cell.below else "")


# The statistics may leave out a column in which no row has a value, so these read it as n/a.
def text(name: str, header: str) -> Column:
    return Column(header, lambda row: words(row.get(name)))


def named(name: str, header: str, names: dict[str, str]) -> Column:
    """A code, in words."""
    return Column(header, lambda row: names.get(str(row[name]), words(row[name])))


def method(name: str, header: str) -> Column:
    return Column(header, lambda row: wording.method_label(words(row.get(name))), names_row=True)


def number(name: str, header: str, decimals: int | None = None) -> Column:
    return Column(header, lambda row: wording.number(row.get(name), decimals), numeric=True)


def optional(name: str, header: str, decimals: int | None = None) -> Column:
    """A number that many designs do not give."""
    return Column(
        header,
        lambda row: "" if absent(row.get(name)) else wording.number(row[name], decimals),
        numeric=True,
    )


def optional_estimate(name: str, header: str, decimals: int | None = None) -> Column:
    cell = estimate(name, header, decimals).cell
    return Column(header, lambda row: "" if absent(row.get(name)) else cell(row), numeric=True)


def count(name: str, header: str) -> Column:
    return number(name, header, 0)


def p_value(name: str, header: str = "p") -> Column:
    return Column(header, lambda row: wording.p_value(row.get(name)), numeric=True)


def estimate(name: str, header: str, decimals: int | None = None) -> Column:
    def cell(row: Row) -> str | Cell:
        if absent(row.get(name)):
            return MISSING
        return Cell(wording.number(row[name], decimals), wording.interval(row, name, decimals))

    return Column(header, cell, numeric=True)


def person(results: Results) -> Column:
    def cell(row: Row) -> str | Cell:
        who = words(row["participant_id"])
        return who and Cell(who, link=results.link(who))

    return Column("Person", cell)


def unit(results: Results) -> Column:
    return named("outcome", "Unit", wording.units(results.measure))


def _mean_and_sd(row: Row) -> Cell:
    return Cell(wording.number(row["mean"]), f"({wording.number(row['sd'])}) n={row['n']:,}")


def _side(row: Row) -> str:
    return {**SIDES, "both": "both"}.get(row["hemisphere"], "").capitalize()


def _structure(row: Row) -> str:
    return words(row.get("structure")) and wording.capital(wording.structure_name(row))


def _group(row: Row) -> str:
    return "" if row["group"] == ALL else words(row["group"]) or _NO_GROUP


STRUCTURE = Column("Structure", _structure, names_row=True)
SIDE = Column("Side", _side, names_row=True)
METHOD = method("method", "Method")
METHODS = (method("method_a", "Method A"), method("method_b", "Method B"))
GROUP = Column("Group", _group, names_row=True)
PEOPLE = count("n", "People")
SPAN = Column("Scans", wording.time_between)
NOTE = Column("Note", lambda row: " ".join(map(wording.sentence, in_words(row.get("reason")))))
ICC = estimate("icc_a1", "ICC(A,1)", 3)
WCV = estimate("wcv_pct", "Within-person CV, %")
MEAN_AND_SD = Column("Mean (SD)", _mean_and_sd, numeric=True)
P_VALUES = (p_value("p"), p_value("p_holm", "p, Holm"), p_value("p_bh", "p, BH"))
