"""What the rows of a table say: which are data, and of which scan and structure."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bids_scanrescan.existing.formats.applying import row_entries
from bids_scanrescan.existing.names.anatomy import BRAIN, CORTEX, identify, without_kind
from bids_scanrescan.existing.names.scan_names import names_a_person, split_names, with_prefixes
from bids_scanrescan.existing.names.visits import SEPARATORS
from bids_scanrescan.existing.reading import (
    NeedsOptionError,
    NotVolumesError,
    ReadingOptions,
    filled,
    scan_table,
    split_streams,
)
from bids_scanrescan.existing.tables.kinds import rows_of_other_kinds
from bids_scanrescan.existing.tables.layout import Layout
from bids_scanrescan.existing.tables.roles import COLUMN_OF_ROLE, read_role, roles_by_visit
from bids_scanrescan.io.spreadsheets.sheets import find_column
from bids_scanrescan.io.tsv import unguard_text
from bids_scanrescan.study.errors import UserError, some
from bids_scanrescan.study.options.measure_kinds import Kind
from bids_scanrescan.study.spellings import (
    key,
    match_name,
    match_structure,
    parse_side,
    split_side,
    words,
)
from bids_scanrescan.study.structures import BY_NAME, MISSING
from bids_scanrescan.study.visit_words import DAYS_PER, order_labels

_SUMMARY = re.compile(
    r"(grand|group|overall)?(totals?|sum|mean|average|avg|median|sd|std|stdev|stddev|sem"
    r"|standarddeviation|min|max|minimum|maximum|count|n|cv|icc)"
)
_ALSO_NAMES = ("max", "min", "n", "sd", "cv", "sem")


def data_rows(
    layout: Layout, about: str, options: ReadingOptions
) -> tuple[Layout, list[str], dict[Kind, list[str]]]:
    """The layout without totals, footnotes, repeated headers and rows of other measures.

    With it come notes, and the names of the columns and rows of each other kind.
    """
    table, roles, notes, kind = layout.table, layout.roles, list(layout.notes), options.measure
    held = {header: column.kind for header, column in layout.others.items()}
    other, left_out = pd.Series(False, index=table.index), list(layout.left_out)
    if layout.known.title:  # a cohort's table also has rows for people and visits without a scan
        other = (table[[*layout.measures]] == MISSING).all(axis=1)
        left_out += row_entries(table[other], roles, about, f"its row holds no {kind.noun}")
        table, other = table[~other], other[~other]
    for header, kinds in rows_of_other_kinds(table, roles, kind, layout.is_ours):
        rows = table[header].isin(kinds) & ~other
        held |= {text: kinds[text] for text in table.loc[rows, header].unique()}
        other |= rows
    remarks = pd.Series(False, index=table.index)
    for header in {table.columns[0], roles.get("participant", table.columns[0])}:
        cells = table[header].unique()
        found = [cell for cell in cells if cell == header or _SUMMARY.fullmatch(key(cell))]
        if header == roles.get("participant"):
            chosen = table[header].isin(found)
            if "session" in roles and chosen.any():  # someone with a visit may be called Max
                short = table[header].isin([cell for cell in found if key(cell) in _ALSO_NAMES])
                chosen &= ~short | (table[roles["session"]] == MISSING)
            remarks |= chosen
        elif "participant" in roles:
            remarks |= table[header].isin(found) & (table[roles["participant"]] == MISSING)
    wide = (
        len({each.session_id for each in layout.measures.values()}) > 1 and "session" not in roles
    )
    if wide and "date" in roles and "date" not in roles_by_visit(table, options):
        if "date" in options.columns:
            cause = f"{roles['date']!r} is one date for several visits"
            raise UserError(about, cause, "Give each visit a column of dates, such as date_tp1.")
        notes.append(f"{roles['date']!r} was not used: it is one date for several visits.")
    blank = table[table[next(iter(layout.measures))] == MISSING]
    only_text = (blank.iloc[:, 1:] == MISSING).all(axis=1)
    worded = blank.iloc[:, 0].str.contains(r"\S \S+ |^\W", regex=True) | ("structure" in roles)
    remarks[blank.index[only_text & worded]] = True
    if remarks.any():
        notes.append(f"These rows were skipped as totals or remarks: {some(table.index[remarks])}.")
    if (other | remarks).all():
        remedy = f"Give --measure {' or '.join(dict.fromkeys(held.values()))}."
        raise NotVolumesError(
            about, f"no row holds any {kind.noun}", remedy if held else "Export the table again."
        )
    if (other | remarks).any():
        table = table[~(other | remarks)]
    if options.fill_ids and (ids := roles.get("participant")):
        table = table.assign(**{ids: table[ids].replace(MISSING, None).ffill().fillna(MISSING)})
    if kind is Kind.OTHER and roles.keys() >= {"measure", "structure"}:
        names = table[roles["structure"]] + " " + table[roles["measure"]]
        table = table.assign(**{roles["structure"]: names})
    by_kind = {own: [name for name in held if held[name] is own] for own in Kind}
    return (
        replace(layout, table=table, left_out=left_out),
        sorted(notes),
        {x: by_kind[x] for x in Kind if by_kind[x]},
    )


def table_scans(
    layout: Layout, about: str, label: str, options: ReadingOptions
) -> tuple[pd.DataFrame, NDArray[np.intp]]:
    """The table's scans, and the scan of each cell, down one column of volumes after another."""
    table = layout.table
    roles = {role: layout.roles[role] for role in COLUMN_OF_ROLE if role in layout.roles}
    by_visit = roles_by_visit(table, options)
    headers = [*roles.values(), *(name for each in by_visit.values() for name in each.values())]
    codes, rows = _distinct(table, list(dict.fromkeys(headers)))
    columns = {
        COLUMN_OF_ROLE[role]: read_role(role, rows[header], about, options)
        for role, header in roles.items()
    }
    if "name" not in columns:
        # The table of one scan may bear that scan's name.
        keys = [layout.roles[x] for x in ("structure", "hemisphere", "method") if x in layout.roles]
        several = table.duplicated(keys).any() if keys else len(table) > 1
        visit = split_names([label], options.pattern).loc[label, "session_id"]
        if several or visit == MISSING or not names_a_person(label):
            raise layout.missing("participant", "participant_id", about)
        columns["name"] = pd.Series(label, index=rows.index)
    base = _with_names_split(scan_table(columns), layout, about, options)
    if layout.known.longitudinal_if and find_column(table, layout.known.longitudinal_if):
        base["stream"] = "long"
    of_column = [(m.session_id, m.run, m.family, m.scanner) for m in layout.measures.values()]
    visits = list(dict.fromkeys(of_column))
    sessions = order_labels(session for session, *_ in visits)
    several = len(sessions) > 1
    facts = {
        role: _read_together(role, rows, headers, about, options)
        for role, headers in by_visit.items()
        if role in COLUMN_OF_ROLE
    }
    parts = []
    for session, run, family, scanner in visits:
        scans = base.copy()
        if "session" in roles or (base["session_id"] != MISSING).any():
            run = session if several and run == MISSING else run  # `scan 1` and `scan 2` of a visit
        else:
            scans["session_id"] = session
            # One date in a row of several visits cannot be the date of each.
            scans["acq_time"] = MISSING if several else scans["acq_time"]
        scans["run"] = filled(scans["run"], run)
        scans["family"] = filled(scans["family"], family)
        scans["scanner"] = filled(scans["scanner"], scanner)
        for role, by_label in facts.items():
            if (found := _of_visit(by_label, session, options)) is not None:
                scans[COLUMN_OF_ROLE[role]] = found
        parts.append(scans)
    scans = split_streams(pd.concat(parts, ignore_index=True))
    scans = scans if layout.is_ours else with_prefixes(scans)
    places = map(visits.index, of_column)
    return scans, np.concatenate([codes + place * len(base) for place in places])


def _distinct(table: pd.DataFrame, headers: list[str]) -> tuple[NDArray[np.intp], pd.DataFrame]:
    """The first row of each combination of these columns, and which combination each row has."""
    codes = np.zeros(len(table), dtype=np.intp)
    for header in headers:
        own, distinct = pd.factorize(table[header].to_numpy())
        codes = pd.factorize(codes * len(distinct) + own)[0]
    return codes, table[headers].iloc[np.unique(codes, return_index=True)[1]]


def _read_together(
    role: str, rows: pd.DataFrame, headers: dict[str, str], about: str, options: ReadingOptions
) -> dict[str, pd.Series]:
    """One role's column for each visit. Any of them may show whether days come before months."""
    stacked = pd.concat({visit: rows[header] for visit, header in headers.items()})
    read = read_role(role, stacked.rename(some(headers.values())), about, options)
    return {visit: read.loc[visit] for visit in headers}


def _of_visit(
    by_label: dict[str, pd.Series], session: str, options: ReadingOptions
) -> pd.Series | None:
    """`date_tp2` belongs to the visit tp2, and so does `date2`."""
    visit = (options.first_visit or MISSING) if session == MISSING else session
    return by_label.get(visit, by_label.get(re.sub(r"^\D*0*", "", visit)))


def _with_names_split(
    scans: pd.DataFrame, layout: Layout, about: str, options: ReadingOptions
) -> pd.DataFrame:
    nameless = scans.index[scans["name"] == MISSING]
    if len(nameless):
        rows = layout.table[layout.table[layout.roles["participant"]] == MISSING]
        if len(rows := rows[(rows[[*layout.measures]] != MISSING).any(axis=1)]) or layout.is_ours:
            where = f"{about}, row {(rows.index if len(rows) else nameless)[0]}"
            cause = f"{layout.roles['participant']!r} is empty"
            choice = ("Fill it in or, if it is the id above, as in merged cells", ["--fill-ids"])
            raise NeedsOptionError(where, cause, choice)
    if layout.names_are_people and options.pattern is None:
        return scans.assign(participant_id=scans["name"])
    split = split_names(scans["name"].unique(), options.pattern).loc[scans["name"]]
    split.index = scans.index
    for column in split.columns:
        scans[column] = filled(scans[column], split[column])
    unmarked = (scans[["session_id", "run"]] == MISSING).all(axis=None)
    if unmarked and all(each.session_id == MISSING for each in layout.measures.values()):
        # Rows of one person that differ in their times are that many visits.
        clocks = [scans["acq_time"].replace(r"(?<=\d)[-:]", "", regex=True)]
        clocks += [
            layout.table.loc[scans.index, layout.roles[x]] for x in DAYS_PER if x in layout.roles
        ]
        for times in clocks:
            if (times != MISSING).all() and times.groupby(
                scans["participant_id"]
            ).nunique().max() > 1:
                return scans.assign(session_id=times)
    return scans


def row_structures(layout: Layout, about: str, label: str, options: ReadingOptions) -> pd.DataFrame:
    """The structure and side of each cell, down one column of volumes after another."""
    table, roles = layout.table, layout.roles
    codes, rows = _distinct(table, [roles[r] for r in ("structure", "hemisphere") if r in roles])
    sides = names = [MISSING] * len(rows)
    if "hemisphere" in roles:
        sides = list(read_role("hemisphere", rows[roles["hemisphere"]], about, options))
    if "structure" in roles:
        names = [_region(name, options.measure) for name in rows[roles["structure"]]]
        if MISSING in names:
            where = f"{about}, row {rows.index[names.index(MISSING)]}"
            raise UserError(where, f"{roles['structure']!r} is empty", "Name the row's structure.")
    spelled: dict[str, str] = {}
    own = [
        _structure(name, side, spelled if layout.is_ours and "hemisphere" in roles else None)
        for name, side in zip(names, sides, strict=True)
    ]
    sideless = "hemisphere" not in roles and all(side == MISSING for _, side in own)
    if layout.is_ours and "structure" in roles and sideless:
        remedy = "Add it, with L, R or n/a in each row."
        raise UserError(about, "the column hemisphere is missing", remedy)
    title_name, title_side = _in_title(f"{label} {table.attrs.get('title', '')}")
    if options.measure is Kind.CHANGE:
        title_name = _first_given(title_name, BRAIN)
    cells = []
    for measure in layout.measures.values():
        for name, side in own:
            name = _first_given(measure.structure, name, title_name)
            side = _first_given(measure.hemisphere, side, title_side)
            midline = name in BY_NAME and BY_NAME[name].hemisphere == MISSING
            cells.append((name, MISSING if midline and "hemisphere" not in roles else side))
    if any(name == MISSING for name, _ in cells):
        raise layout.missing("structure", "structure", about)
    places = np.concatenate([codes + n * len(own) for n in range(len(layout.measures))])
    distinct = pd.DataFrame(cells, columns=["structure", "hemisphere"], dtype="str")
    return distinct.take(places).reset_index(drop=True)


def _region(name: str, kind: Kind) -> str:
    rest = without_kind(name, kind)
    if rest == name:
        return name
    return f"{rest} {CORTEX}" if not key(rest) or parse_side(rest) else rest.strip(SEPARATORS)


def _structure(name: str, side: str, spelled: dict[str, str] | None) -> tuple[str, str]:
    """With `spelled`, a name outside the 17 stays as it was first written."""
    if name == MISSING:
        return name, side
    if spelled is not None and not match_structure(name, side):
        return match_name(name) or spelled.setdefault(key(name), unguard_text(name)), side
    found, own_side = identify(name)
    return found, _first_given(side, own_side)


def _in_title(text: str) -> tuple[str, str]:
    """The structure and side that a file's name or title gives, if it gives just one."""
    parts = words(text)
    names = {name for word in parts if len(word) > 3 and (name := match_name(word))}
    sides = {split_side([word, ""])[1] for word in parts if len(word) > 1} - {MISSING}
    return names.pop() if len(names) == 1 else MISSING, sides.pop() if len(sides) == 1 else MISSING


def _first_given(*texts: str) -> str:
    return next((text for text in texts if text != MISSING), MISSING)
