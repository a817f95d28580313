"""Any table as people save it: TSV, CSV or a workbook, read as text."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from itertools import islice
from pathlib import Path

import charset_normalizer
import numpy as np
import pandas as pd

from bids_scanrescan.io.files import read_bytes
from bids_scanrescan.io.spreadsheets.sheet_headers import MISSING_SPELLINGS, find_header
from bids_scanrescan.io.spreadsheets.workbooks import WORKBOOK_SUFFIXES, read_workbook
from bids_scanrescan.study.errors import UserError
from bids_scanrescan.study.spellings import key
from bids_scanrescan.study.structures import MISSING

MAX_COLUMNS = 50_000
MAX_CELLS = 100_000_000

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_32", "cp1252"]
_SEPARATORS = "\t;,| "
_MAX_LIST_BYTES = 50_000_000
_SAMPLE_LINES = 100
_SAMPLE_CHARACTERS = 8_000_000
_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1f\u200b\ufeff]")
_FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}  # as East Asian keyboards type
_DIGITS = re.compile(r"[0-9.]*")
_SAVE_AGAIN = "Save it as UTF-8 CSV, TSV or XLSX, with one row of column names."


def read_sheet(path: Path, as_written: Collection[str] = ()) -> pd.DataFrame:
    """The table in a file, or on the first sheet of a workbook.

    Cells are trimmed text, and every spelling of a missing value is `n/a`. The index is the row
    number that a spreadsheet shows. Column names are as written: see `find_column`. Whatever
    stood above them is in `attrs["title"]`. In the columns `as_written`, only an empty cell
    is missing.
    """
    return next(iter(read_sheets(path, as_written).values()))


def read_sheets(path: Path, as_written: Collection[str] = ()) -> dict[str, pd.DataFrame]:
    """Each sheet of a workbook by its name, or a text file's one table under the name ''."""
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        grids = read_workbook(path, read_bytes(path))
    else:
        grids = {"": _read_text(path, read_bytes(path))}
    tables = {name: _table(path, grid, as_written) for name, grid in grids.items()}
    tables = {name: table for name, table in tables.items() if len(table.columns)}
    if not tables:
        raise UserError(path, "the file is empty", "Export the table again.")
    return tables


def read_lines(path: Path) -> list[str]:
    """The trimmed lines of a list that has no header; a workbook's cells are joined by spaces."""
    content = read_bytes(path, _MAX_LIST_BYTES)
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        grids = list(read_workbook(path, content).values())[:1]
        return [_clean(" ".join(row)) for grid in grids for row in grid.to_numpy()]
    return [_clean(line) for line in content.decode(_encoding(path, content)).splitlines()]


def find_column(table: pd.DataFrame, *names: str) -> str | None:
    """The first of `names` that heads a column, whatever its case, spaces and punctuation."""
    headers = {key(column): column for column in reversed(table.columns)}
    return next((headers[key(name)] for name in names if key(name) in headers), None)


def _encoding(path: Path, content: bytes) -> str:
    readings = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=10)
    # Other text is all but never valid UTF-8, however odd it looks; UTF-16 is, but has NULs.
    decoded = min(readings, key=lambda x: x.encoding != "utf_8" or 0 in content[:4], default=None)
    if decoded is None:
        raise UserError(path, "not text in UTF-8, UTF-16 or Windows-1252", _SAVE_AGAIN)
    return decoded.encoding


def _read_text(path: Path, content: bytes) -> pd.DataFrame:
    encoding = _encoding(path, content)
    try:
        head = io.TextIOWrapper(io.BytesIO(content), encoding).read(_SAMPLE_CHARACTERS)
        lines = list(islice(io.StringIO(head.lstrip("\ufeff")), _SAMPLE_LINES))
        if not "".join(lines).strip():
            return pd.DataFrame()
        separator = max(_SEPARATORS, key=lambda each: _fit(lines, each))
        widths = [len(row) for row in _split(lines, separator)]
        width = max(widths)
        _check_size(path, max(content.count(b"\n"), content.count(b"\r")), width)
        grid = pd.read_csv(
            io.BytesIO(content),
            encoding=encoding,
            sep=r"\s+" if separator == " " else separator,
            names=range(width),
            index_col=False,
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=separator != "\t",
        )
    except (ValueError, csv.Error) as error:
        detail = str(error).strip().rpartition("C error: ")[2]
        raise UserError(path, f"not a readable table ({detail})", _SAVE_AGAIN) from None
    last = grid.iloc[-1].to_numpy()
    if content[-1:].isdigit() and last[min(1, width - 1)] and not last[-1] and widths[0] == width:
        cause = f"row {len(grid)} ends early, as if the file were cut off"
        raise UserError(path, cause, "Copy or export it again, or complete that row.")
    grid.attrs = {"separator": separator, "widths": widths}
    return grid


def _split(lines: list[str], separator: str) -> list[list[str]]:
    if separator == " ":
        lines = [" ".join(line.split()) for line in lines]
    return list(csv.reader(lines, delimiter=separator, skipinitialspace=separator != "\t"))


def _fit(lines: list[str], separator: str) -> float:
    """How well a separator explains the lines: how many it cuts into equally many cells."""
    try:
        widths = [len(row) for row in _split(lines, separator) if len(row) > 1]
    except csv.Error:
        return 0
    if not widths:
        return 0
    # Commas are also decimal marks, and spaces are in any text, so both need a clear lead.
    weight = {" ": 0.3, ",": 0.75}.get(separator, 1)
    return weight * (len(widths) + max(Counter(widths).values()))


def _check_size(path: Path, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        cause = f"{columns:,} columns is over the limit of {MAX_COLUMNS:,}"
    elif rows * columns > MAX_CELLS:
        cause = f"{rows * columns:,} cells is over the limit of {MAX_CELLS:,}"
    else:
        return
    raise UserError(path, cause, "Keep the columns that you need, or split the table.")


def _clean(cell: str) -> str:
    if not (cell.isascii() and cell.isprintable()):
        cell = " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", cell)).split())
        cell = cell.translate(_FULL_WIDTH)
    return cell.strip()


def _value(cell: str) -> str:
    cell = _clean(cell)
    return MISSING if cell.lower() in MISSING_SPELLINGS else cell


def _values(cells: np.ndarray) -> np.ndarray:
    if _DIGITS.fullmatch("".join(cells)):  # most cells of a large table, which need no cleaning
        return np.where((cells == "") | (cells == "."), MISSING, cells)
    return np.array([_value(cell) for cell in cells], dtype=object)


def _table(path: Path, grid: pd.DataFrame, as_written: Collection[str]) -> pd.DataFrame:
    sample = [[_clean(cell) for cell in row] for row in grid.head(_SAMPLE_LINES).to_numpy()]
    header = find_header(sample)
    if header is None:
        return pd.DataFrame()
    written = max(grid.attrs.get("widths", [grid.shape[1]])[: header.first_row])
    columns: dict[str, np.ndarray] = {}
    filled = np.zeros(len(grid) - header.first_row, dtype=np.int32)
    for place, name in enumerate(header.names):
        codes, distinct = pd.factorize(grid[place].to_numpy()[header.first_row :])
        values = _values(distinct)
        if as_written and key(name) in as_written:
            values = np.array([_clean(cell) or MISSING for cell in distinct], dtype=object)
        present = (values != MISSING)[codes]
        if not name and not present.any():
            continue
        if not name and place >= written:
            row = header.first_row + 1 + np.argmax(present)
            remedy = (
                "Head every column, and quote any cell that holds the separator, as 4100,5 does."
            )
            raise UserError(f"{path}, row {row}", "it has more cells than the header", remedy)
        filled += present
        name = name or unnamed(place)
        if name in columns and (columns[name] != values[codes]).any():
            raise UserError(path, f"two columns are headed {name!r}", "Rename or remove one.")
        columns[name] = values[codes]
    rows = pd.RangeIndex(header.first_row + 1, len(grid) + 1)
    table = pd.DataFrame(columns, index=rows, dtype="str", copy=False)
    if not filled.all():
        table = table[filled > 0]
    table.attrs = {"title": header.title, "separator": grid.attrs.get("separator", "")}
    return table


def unnamed(place: int) -> str:
    """The name given to a column that has values but no header."""
    return f"column {place + 1}"


def is_unnamed(header: str) -> bool:
    return bool(re.fullmatch(r"column \d+", header))
