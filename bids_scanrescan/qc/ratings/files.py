"""Reading visual ratings, as the review page saves them or as people type them."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from bids_scanrescan.io.dates import DateOrder, parse_instants
from bids_scanrescan.io.spreadsheets.sheets import find_column, read_sheet
from bids_scanrescan.io.tsv import unguard_text
from bids_scanrescan.study.errors import UserError
from bids_scanrescan.study.spellings import match_name, match_structure, parse_side
from bids_scanrescan.study.structures import MISSING

FEATURES = ("atrophy", "ventricle_dilation", "white_matter_abnormality", "asymmetry")
LEVELS = ("absent", "mild", "moderate", "severe")
COLUMNS = (
    *("participant_id", "session_id", "run", "method", "structure", "hemisphere"),
    *("rating", "reason", *FEATURES, "rater", "rated_at", "labels_sha256", "source_sha256"),
)
_OTHER_HEADERS = {
    "participant_id": ("participant", "subject", "subject_id"),
    "session_id": ("session", "visit"),
    "run": ("run_id",),
    "hemisphere": ("side",),
    "rating": ("qc",),
    "reason": ("qc_reason",),
}
_RATINGS = {"passed": "pass", "failed": "fail"} | {
    x: x for x in ("pass", "fail", "removed", MISSING)
}


def read_ratings(paths: Sequence[Path], date_order: DateOrder | None = None) -> pd.DataFrame:
    """The rows of all files under `COLUMNS` and `file`, as text, indexed by where each was read.

    Files that name no rater are taken to be by different raters.
    """
    tables = {path: _read(path, date_order) for path in paths}
    rows = pd.concat(table.assign(file=str(path)) for path, table in tables.items())
    # The page saves a rating, with its time, into every later file too.
    rows = rows[~rows.duplicated(list(COLUMNS)) | (rows["rated_at"] == MISSING)]
    unnamed = rows["rater"] == MISSING
    files = rows.loc[unnamed, "file"].unique()
    if len(files) > 1:
        names = {file: f"unnamed {n} ({Path(file).name})" for n, file in enumerate(files, start=1)}
        rows["rater"] = rows["rater"].mask(unnamed, rows["file"].map(names))
    return rows.drop_duplicates(list(COLUMNS))


def _read(path: Path, date_order: DateOrder | None) -> pd.DataFrame:
    sheet = read_sheet(path, as_written=("rater", "reason"))  # NA may be initials
    headers = {name: find_column(sheet, name, *_OTHER_HEADERS.get(name, ())) for name in COLUMNS}
    if not headers["participant_id"] or not any(headers[name] for name in ("rating", *FEATURES)):
        cause = "not a table of ratings: it needs the columns participant_id and rating"
        raise UserError(path, cause, "Give the file that review.html saved.")
    columns = {name: sheet[header] if header else MISSING for name, header in headers.items()}
    table = pd.DataFrame(columns, dtype="str").map(unguard_text)
    table.index = pd.Index([f"{path}, row {row}" for row in sheet.index])

    rating = table["rating"].str.lower().map(_RATINGS)
    _require(rating.notna(), table["rating"], "Write pass or fail.")
    table["rating"] = rating
    for feature in FEATURES:
        table[feature] = table[feature].str.lower()
    table = table[(table[["rating", *FEATURES]] != MISSING).any(axis=1)].copy()
    _require(table["participant_id"] != MISSING, table["participant_id"], "Fill in every row.")
    dated = ~table["rated_at"].str.fullmatch(r"\d")  # one digit counts the rounds of rating
    times = parse_instants(table.loc[dated, "rated_at"], f"{path}, column 'rated_at'", date_order)
    table["rated_at"] = table["rated_at"].map(lambda text: times.get(text, text))
    side = table["hemisphere"].map(lambda text: text if text == MISSING else parse_side(text))
    _require(side.notna(), table["hemisphere"], "Write L, R or n/a.")
    spelled = list(zip(table["structure"], side, strict=True))
    ours = {each: _our_names(*each) for each in set(spelled)}
    for place, name in enumerate(("structure", "hemisphere")):
        table[name] = [ours[each][place] for each in spelled]
    return table.astype("str")


def _require(valid: "pd.Series[bool]", column: "pd.Series[str]", remedy: str) -> None:
    if not valid.all():
        where = str(valid.idxmin())
        raise UserError(where, f"the {column.name} is {column[where]!r}", remedy)


def _our_names(structure: str, hemisphere: str) -> tuple[str, str]:
    if known := match_structure(structure, hemisphere):
        return known.name, known.hemisphere
    return match_name(structure) or structure, hemisphere
