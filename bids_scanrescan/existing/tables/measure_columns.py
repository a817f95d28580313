"""Which columns of a table hold measures, by its format, its headers and the user's word."""

from collections.abc import Set
from dataclasses import replace
from fnmatch import fnmatch

import pandas as pd

from bids_scanrescan.existing.formats.applying import known_columns
from bids_scanrescan.existing.formats.known import Format
from bids_scanrescan.existing.names.anatomy import changed_structure, is_anatomy, names_a_change
from bids_scanrescan.existing.names.scan_names import split_names
from bids_scanrescan.existing.names.visits import Cut, cut_visits
from bids_scanrescan.existing.reading import NONE, NeedsOptionError, ReadingOptions
from bids_scanrescan.existing.tables.headers import MeasureColumn, read_headers
from bids_scanrescan.existing.tables.kinds import Columns
from bids_scanrescan.io.spreadsheets.personal_columns import named_columns
from bids_scanrescan.io.spreadsheets.sheets import is_unnamed
from bids_scanrescan.study.errors import UserError, some
from bids_scanrescan.study.options.measure_kinds import Kind
from bids_scanrescan.study.spellings import is_head_size
from bids_scanrescan.study.structures import MISSING
from bids_scanrescan.study.visit_words import elapsed_days, is_later_visit, order_labels

_SAMPLE_ROWS = 300
_NUMBER = r"[-−]?\d[\d.,' ]*(?:[eE][-+]?\d+)?(?:mm[2²]?| ?%)?"


def _stated(wanted: str, header: str) -> bool:
    return wanted == header or fnmatch(header.lower(), wanted.lower())


def without_ignored(table: pd.DataFrame, options: ReadingOptions) -> pd.DataFrame:
    for wanted in options.ignore_columns:
        if found := [header for header in table.columns if _stated(wanted, header)]:
            options.matched.add(("ignore_columns", wanted))
            table = table.drop(columns=found)
    return table


def find_measures(
    table: pd.DataFrame,
    roles: dict[str, str],
    known: Format,
    label: str,
    options: ReadingOptions,
    volumes: Set[str],
) -> Columns:
    free = [x for x in table.columns if x not in roles.values() and not is_unnamed(x)]
    stated = {x for x in free if any(_stated(wanted, x) for wanted in options.volume_columns)}
    if options.measure is Kind.CHANGE:
        return _changes(table, roles, free, stated, options)
    described = known_columns(known, free, label)
    unknown = [x for x in free if x not in described or (x in stated and not described[x])]
    columns = read_headers(unknown, options.pattern, stated | volumes)
    columns |= {header: column for header, column in described.items() if column}
    for header in stated:
        own = columns[header]
        # Whoever names `Hippo_mean` in full knows what it is.
        in_full = header.lower() in map(str.lower, options.volume_columns)
        unmarked = own.kind is Kind.VOLUME and not own.says_volume and own.unit == MISSING
        if unmarked or (in_full and Kind.OTHER in (own.kind, options.measure)):
            columns[header] = replace(own, kind=options.measure)
    if "structure" in roles and stated:
        return {x: MeasureColumn(unit=columns[x].unit, kind=columns[x].kind) for x in stated}
    return {
        header: column
        for header in free
        if (column := columns.get(header))
        # A column called `test` or `method 1` may hold anything.
        and (column.structure != MISSING or column.says_volume or _has_numbers(table[header]))
    }


def _changes(
    table: pd.DataFrame,
    roles: dict[str, str],
    free: list[str],
    stated: set[str],
    options: ReadingOptions,
) -> Columns:
    """The columns that were named, or say that they are changes; or else those of structures."""
    free = [header for header in free if _has_numbers(table[header])]
    cuts, found = cut_visits(free), {}
    for header, cut in cuts.items():
        # In `change from baseline`, the baseline is not the visit.
        cut = Cut(header) if elapsed_days(cut.session) == 0 else cut
        structure, side = changed_structure(cut.rest)
        if header in stated or structure == MISSING or is_anatomy(structure, side):
            found[header] = MeasureColumn(structure, side, cut.session, cut.run, kind=Kind.CHANGE)
    said = {x: each for x, each in found.items() if x in stated or names_a_change(x) or "%" in x}
    covariates = named_columns(found, options.covariates)
    return said or {
        header: each
        for header, each in found.items()
        if header not in covariates and not is_head_size(each.structure)
    }


def with_unmarked_settled(
    table: pd.DataFrame,
    roles: dict[str, str],
    measures: Columns,
    about: str,
    options: ReadingOptions,
) -> Columns:
    """Beside a column for each visit, one without a visit is given once, or is no scan."""
    visits = order_labels({each.session_id for each in measures.values()} - {MISSING})
    unmarked = {name: each for name, each in measures.items() if each.session_id == MISSING}
    if (
        not (visits and unmarked)
        or "participant" not in roles
        or _rows_have_visits(table, roles, options)
    ):
        return measures
    repeated = {each.structure for name, each in measures.items() if name not in unmarked}
    again = [name for name, each in unmarked.items() if each.structure in repeated]
    if options.first_visit == NONE:
        options.matched.add(("first_visit", NONE))
    elif options.first_visit or (again and all(map(is_later_visit, visits))):
        return measures  # they are the first visit, or that is asked
    elif again:
        cause = f"no visit is given for the column {some(again, 4)}, beside {some(visits, 4)}"
        raise NeedsOptionError(
            about,
            cause,
            (
                "If that is no scan, but a change or a mean for example",
                ["--ignore-columns", *again],
            ),
            ("If it is an earlier visit, under this label", ["--first-visit", "0"]),
        )
    once = {name: replace(each, session_id=visits[0]) for name, each in unmarked.items()}
    return {name: once.get(name, each) for name, each in measures.items() if name not in again}


def _rows_have_visits(table: pd.DataFrame, roles: dict[str, str], options: ReadingOptions) -> bool:
    visits = split_names(table[roles["participant"]].unique(), options.pattern)["session_id"]
    repeated = table.duplicated(_row_ids(roles)).any()
    return bool("session" in roles or repeated or (visits != MISSING).any())


def _row_ids(roles: dict[str, str]) -> list[str]:
    return [roles[x] for x in ("participant", "method", "structure", "hemisphere") if x in roles]


def check_stated(measures: Columns, others: Columns, about: str, options: ReadingOptions) -> None:
    for wanted in options.volume_columns:
        if any(_stated(wanted, header) for header in measures):
            options.matched.add(("volume_columns", wanted))
        elif header := next((header for header in others if _stated(wanted, header)), None):
            kind = others[header].kind
            cause = f"{header!r} is headed as a measure of the kind {kind}, not {options.measure}"
            remedy = f"Give --measure {kind}, or take it out of --measure-columns."
            raise UserError(about, cause, remedy)


def copied_columns(
    table: pd.DataFrame, roles: dict[str, str], measures: Columns, options: ReadingOptions
) -> set[str]:
    """Beside a row for each visit, a column such as `Hippocampus_bl` repeats one of them."""
    marked = {name: each for name, each in measures.items() if each.session_id != MISSING}
    if not marked or len(marked) == len(measures) or "participant" not in roles:
        return set()
    ids = _row_ids(roles)
    of_person = table[[*marked]].replace(MISSING, None).groupby([table[x] for x in ids])
    cells, values = of_person.count().max(), of_person.nunique().max()
    at_baseline = all(elapsed_days(each.session_id) == 0 for each in marked.values())
    if at_baseline and _rows_have_visits(table, roles, options):
        return set(marked)
    return {name for name in marked if cells[name] > 1 and values[name] == 1}


def _has_numbers(column: pd.Series) -> bool:
    return bool(column.head(_SAMPLE_ROWS).str.fullmatch(_NUMBER).any())
