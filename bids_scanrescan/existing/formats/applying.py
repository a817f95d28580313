"""Reading a table by its format: its codes, its columns, its repeats and its ratings."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from bids_scanrescan.derivatives.ledger import Entry, Level
from bids_scanrescan.existing.formats.known import Format, rewritten
from bids_scanrescan.existing.names.anatomy import grey_matter_of, identify
from bids_scanrescan.existing.reading import ReadingOptions, filled, recode
from bids_scanrescan.existing.tables.headers import MeasureColumn
from bids_scanrescan.existing.tables.roles import read_role
from bids_scanrescan.io.spreadsheets.sheets import find_column
from bids_scanrescan.study.ids import as_id
from bids_scanrescan.study.spellings import key, parse_side
from bids_scanrescan.study.structures import MISSING, SIDES

_RUN = "run"


def in_plain_terms(table: pd.DataFrame, known: Format) -> pd.DataFrame:
    """The table without the format's own codes for headers, missing values and names."""
    if known.renames:
        table = table.rename(columns=lambda header: rewritten(header, known.renames))
        table = table.loc[:, ~table.columns.duplicated()]
    for header, part in known.parts.items():
        if whole := find_column(table, part.column):
            found = table[whole].str.extract(f"(?i)^(?:{part.pattern})$", expand=False)
            table = table.assign(**{header: found.fillna(MISSING)})
    if known.missing:
        table = table.mask(
            table.isin([x + end for x in known.missing for end in ("", ".0")]), MISSING
        )
    visits = [x for name in known.roles.get("session", ()) if (x := find_column(table, name))]
    if len(visits) > 1:
        table = table.assign(**{visits[0]: filled(table[visits[0]], table[visits[1]])})
    if known.scan_names and (ids := find_column(table, *known.roles["participant"])):
        new = {name: rewritten(name, known.scan_names) for name in table[ids].unique()}
        table = table.assign(**{ids: recode(table[ids], new)})
    return table


def known_columns(
    known: Format, headers: Iterable[str], label: str
) -> dict[str, MeasureColumn | None]:
    """What the format says of each header that it knows; None for one that is not to be read."""
    endings = re.findall(rf"_({known.file_ending})(?![a-z])", label) if known.file_ending else []
    ending = f" {endings[-1]}" if endings else ""
    aliases = {key(alias): name for alias, name in known.aliases.items()}
    coded = {
        str(code): f"{side} {name}" if codes[1:] else name
        for name, codes in known.codes.items()
        for code, side in zip(codes, SIDES.values(), strict=False)
    }
    rules = [(rule, re.compile(rule.header, re.IGNORECASE)) for rule in known.columns]
    found: dict[str, MeasureColumn | None] = {}
    for header in headers:
        for rule, pattern in rules:
            if not (match := pattern.fullmatch(header + ending)):
                continue
            fields = match.groupdict("")
            name = fields.get("name") or coded.get(fields.get("code", ""), "")
            structure, side = identify(aliases.get(key(name), name))
            structure = grey_matter_of(structure) if rule.grey_matter else structure
            side = parse_side(fields.get("side", "")) or side
            visit = fields.get("visit") or MISSING
            column = MeasureColumn(
                structure, side, visit, MISSING, rule.method, rule.unit, rule.kind
            )
            found[header] = column if rule.read and name else None
            break
    return found


def with_runs(
    table: pd.DataFrame, known: Format, roles: dict[str, str], about: str, options: ReadingOptions
) -> tuple[pd.DataFrame, list[str], list[Entry]]:
    """Two acquisitions at a visit become its runs. Of one processed twice, the last row stays."""
    image, notes = find_column(table, *known.acquisition), []
    if image is None or "run" in roles or not roles.keys() >= {"participant", "session"}:
        return table, [], []
    left_out = []
    visit = [roles["participant"], roles["session"]]
    if processed := find_column(table, known.processed):
        dates = read_role("date", table[processed], about, options).replace(MISSING, "")
        ordered = table.loc[dates.sort_values(kind="stable").index]
        older = ordered.duplicated([*visit, image], keep="last") & (ordered[image] != MISSING)
        if older.any():
            reason = f"another row of this scan has a later {processed}"
            left_out = row_entries(ordered[older], roles, about, reason)
            table = table.drop(older.index[older])
    ids = pd.to_numeric(table[image].str.lstrip("SIsi"), errors="coerce")
    runs = ids.groupby([table[header] for header in visit]).rank(method="dense").fillna(1)
    if (runs > 1).any():
        table, roles["run"] = table.assign(**{_RUN: runs.astype(int).astype("str")}), _RUN
        further = f"{(runs > 1).sum():,} rows have a second {image} at one visit"
        notes.append(f"{further}, and were read as further runs.")
    return table, notes, left_out


def row_entries(rows: pd.DataFrame, roles: dict[str, str], about: str, reason: str) -> list[Entry]:
    """For the ledger, from rows that go before their names are read."""
    people, visits = (
        rows[roles[role]] if role in roles else [MISSING] * len(rows)
        for role in ("participant", "session")
    )
    return [
        Entry(Level.SCAN, reason, as_id("sub-", person), as_id("ses-", visit), source=about)
        for person, visit in zip(people, visits, strict=True)
    ]


def ratings(
    table: pd.DataFrame,
    header: str,
    known: Format,
    columns: Iterable[MeasureColumn],
    about: str,
    options: ReadingOptions,
) -> tuple[pd.Series, pd.Series]:
    """The `qc` and `qc_reason` of each cell, down one column of measures after another."""
    words = table[header].map(lambda word: known.verdicts.get(word.lower(), word)).astype("str")
    by_region, only = words == "by region", words.str.extract("^only (.*)")[0]
    overall = read_role("qc", words.mask(by_region | only.notna(), "pass"), about, options)
    failed = {
        name: (
            read_role("qc", table[name], about, options) != "pass",
            set(map(identify, x.split())),
        )
        for spelling, x in known.regions.items()
        if (name := find_column(table, spelling))
    }
    # A partial failure whose place the table does not give could be anywhere.
    unplaced = by_region & ~np.any([rows for rows, _ in failed.values()], axis=0)
    stated = (header + " is " + table[header]).to_numpy(dtype=object)
    doubted, passed = ((overall != "pass") | unplaced).to_numpy(), only.to_numpy(dtype=object)
    reasons = []
    for column in columns:
        elsewhere = only.notna().to_numpy() & (passed != column.structure)
        reason = np.where(doubted | elsewhere, stated, MISSING)
        for name, (rows, parts) in failed.items():
            if parts & {(column.structure, side) for side in (column.hemisphere, MISSING)}:
                reason = np.where(rows, f"{name} is Fail", reason)
        reasons.append(reason)
    why = pd.Series(np.concatenate(reasons), dtype="str")
    return pd.Series(np.where(why == MISSING, "pass", "fail"), dtype="str"), why
