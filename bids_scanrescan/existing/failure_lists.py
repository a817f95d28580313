"""A list of the scans that failed someone's quality control."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from bids_scanrescan.existing.names.anatomy import identify
from bids_scanrescan.existing.reading import ReadingOptions
from bids_scanrescan.existing.scan_keys import match_scans, row_scans
from bids_scanrescan.existing.tables.roles import find_roles, read_role, role_headers
from bids_scanrescan.io.spreadsheets.sheets import read_lines, read_sheet
from bids_scanrescan.study.errors import UserError, some
from bids_scanrescan.study.spellings import key
from bids_scanrescan.study.structures import MISSING

_HEADER_LINES = 5  # a title may stand above the header
_GAP = r'[\s,;"]'
# In `sub-01 ses-2 motion` the visit is part of the name.
_ENTRY = rf'^"?(?P<name>[^\s,;"]+(?:{_GAP}+(?:ses-\w+|run-\d+))*)[\s,;#"]*(?P<reason>.*?){_GAP}*$'


def mark_failures(
    path: Path, scans: pd.DataFrame, values: pd.DataFrame, options: ReadingOptions
) -> list[str]:
    """Set `qc` and `qc_reason` in `values`, and return notes."""
    table, roles = _read(path, options)
    about = str(path)

    def column(role: str, default: str) -> pd.Series:
        if role in roles:
            return read_role(role, table[roles[role]], about, options)
        return pd.Series(default, index=table.index, dtype="str")

    if "qc" in roles:  # in a list of failures, an empty cell is one too
        table = table.replace({roles["qc"]: {MISSING: "fail"}})
        table = table[column("qc", "fail") != "pass"]
    if table.empty:
        return [f"{path} lists no failure."]
    rows = row_scans(table, roles, about, options)
    named = [(x, x) if x == MISSING else identify(x) for x in column("structure", MISSING)]
    own_sides = pd.Series([side for _, side in named], index=table.index)
    rows["part"] = [name for name, _ in named]
    rows["side"] = own_sides.mask(own_sides == MISSING, column("hemisphere", MISSING))
    rows["verdict"] = column("qc", "fail")
    rows["why"] = column("reason", MISSING).replace(MISSING, f"listed in {path.name}")

    pairs = match_scans(scans, rows)
    listed, scan = rows.iloc[pairs["row"]], scans.iloc[pairs["scan"]]
    method = listed["family"].str.lower().to_numpy()
    fits = method == MISSING
    for name in ("method", "family"):
        fits |= method == scan[name].str.lower().to_numpy()
    # `X.long.BASE` names the result from the template, and leaves the scan's others alone.
    from_template = scan["stream"].isin(["long", "pair"]).to_numpy()
    fits &= (listed["base"] == MISSING).to_numpy() | from_template
    cells = values[["scan", "structure", "hemisphere"]].assign(cell=np.arange(len(values)))
    hits = pairs[fits].merge(cells, on="scan")
    for own, wanted in (("structure", "part"), ("hemisphere", "side")):
        stated = rows[wanted].to_numpy()[hits["row"]]
        hits = hits[(stated == MISSING) | (stated == hits[own].to_numpy())]
    unmatched = rows["name"].drop(rows.index[hits["row"].unique()])
    if hits.empty:
        cause = f"none of its entries ({some(unmatched, 3)}) is in the inputs"
        raise UserError(path, cause, f"Spell them as there: {some(scans['name'], 3)}.")
    notes = [f"{path} marks {hits['scan'].nunique():,} results as failed."]
    hits = hits[values["qc"].to_numpy()[hits["cell"]] != "invalid"]
    # Where two entries name one volume, `invalid` comes last and stands.
    hits = hits.iloc[np.argsort(rows["verdict"].to_numpy()[hits["row"]], kind="stable")]
    for own, new in (("qc", "verdict"), ("qc_reason", "why")):
        texts = values[own].to_numpy(copy=True)
        texts[hits["cell"]] = rows[new].to_numpy()[hits["row"]]
        values[own] = pd.array(texts, dtype="str")
    return notes + (
        [f"{path} names scans that no input has: {some(unmatched)}."] if len(unmatched) else []
    )


def _read(path: Path, options: ReadingOptions) -> tuple[pd.DataFrame, dict[str, str]]:
    """A table with a column of ids; or else a name on each line, and perhaps a reason after it."""
    lines = [line for line in read_lines(path) if line and not line.startswith("#")]
    # Reasons in free text need not form a table, but what has a header must.
    has_header = any(_is_header(line, options) for line in lines[:_HEADER_LINES])
    try:
        table = read_sheet(path)
    except UserError:
        if has_header:
            raise
    else:
        starts_with_id = re.search(r"\d", table.columns[0])
        # In `sub-01 subject moved`, `subject` heads no column.
        in_words = starts_with_id and table.attrs["separator"] == " "
        roles = {} if in_words else find_roles(table, options)
        if "participant" in roles:
            return table, roles
        # Read as a list, its rows marked `pass` would fail too.
        if "qc" in roles and not starts_with_id:
            raise UserError(path, "no column names the people", "Head that one participant_id.")
    if has_header:
        remedy = "Head every column, and quote any cell that holds the separator."
        raise UserError(path, "its rows do not fit its header", remedy)
    table = pd.Series(lines, dtype="str").str.extract(_ENTRY).dropna().replace("", MISSING)
    table["name"] = table["name"].str.replace(f"{_GAP}+", "_", regex=True)
    return table, {"participant": "name", "reason": "reason"}


def _is_header(line: str, options: ReadingOptions) -> bool:
    ids = set(map(key, role_headers("participant", options)))
    cells = [*re.split("[,;|]", line), line.split()[0]]
    return not re.search(r"\d", line) and any(key(cell) in ids for cell in cells)
