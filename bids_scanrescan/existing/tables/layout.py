"""Working out how a table is laid out: what its rows are, and which columns hold volumes."""

import re
from collections.abc import Set
from dataclasses import dataclass, replace
from enum import StrEnum

import pandas as pd

from bids_scanrescan.derivatives.ledger import Entry
from bids_scanrescan.existing.formats.applying import in_plain_terms, with_runs
from bids_scanrescan.existing.formats.known import Format, format_of
from bids_scanrescan.existing.names.anatomy import CORTEX, names_a_change
from bids_scanrescan.existing.names.patterns import propose_pattern
from bids_scanrescan.existing.names.scan_names import split_names
from bids_scanrescan.existing.reading import NeedsOptionError, NotVolumesError, ReadingOptions
from bids_scanrescan.existing.tables.headers import MeasureColumn, read_headers
from bids_scanrescan.existing.tables.kinds import Columns, split_by_kind
from bids_scanrescan.existing.tables.measure_columns import (
    check_stated,
    copied_columns,
    find_measures,
    with_unmarked_settled,
    without_ignored,
)
from bids_scanrescan.existing.tables.roles import find_roles
from bids_scanrescan.io.spreadsheets.sheets import find_column
from bids_scanrescan.study.errors import UserError, some
from bids_scanrescan.study.options.measure_kinds import VOLUME_COLUMN, Kind, without_second_name
from bids_scanrescan.study.spellings import key, match_name, match_structure, words
from bids_scanrescan.study.structures import MISSING
from bids_scanrescan.study.visit_words import DAYS_PER, TIME_WORDS

# The corner cell of asegstats2table and aparcstats2table names the measure.
_FREESURFER_CORNER = re.compile(r"(?:measure[:.]|[lr]h\.[\w.]+\.)(\w+)", re.IGNORECASE)
_CORNER_KINDS = {kind.value: kind for kind in Kind}
_ROW_LABELS = {"structure", "hemisphere"}
_SYNTHSEG_HEADERS = {"total intracranial", "left accumbens area", "brain-stem"}
# Headers of a visit or a run that also stand over file names, clock times and the like.
_SCAN_COUNTERS = ("scan", "scan_no", "scan_nr", "scan_number", "acquisition", "measurement")
_TIME_COUNTERS = ("time", "testretest", *TIME_WORDS.split("|"))
_ROW_IDS = ("participant", "session", "run", "method", "structure", "hemisphere", "measure")


class Shape(StrEnum):
    FREESURFER = "FreeSurfer table"
    SYNTHSEG = "SynthSeg table"
    TIDY = "tidy table"
    ROW_PER_SCAN = "table with a row per scan"
    COLUMN_PER_SCAN = "table with a column per scan"
    COLUMN_PER_VISIT = "table with a column per visit"


@dataclass(frozen=True)
class Layout:
    table: pd.DataFrame
    roles: dict[str, str]
    measures: dict[str, MeasureColumn]
    shape: Shape
    tool: str
    known: Format
    others: dict[str, MeasureColumn]  # of another kind than `measures`
    notes: list[str]
    is_transposed: bool
    left_out: list[Entry]

    @property
    def is_ours(self) -> bool:
        (header, column), *more = self.measures.items()
        people = key(self.roles.get("participant", "")) == "participantid"
        return people and not more and key(header) in ("volumemm3", key(column.kind.column))

    @property
    def names_are_people(self) -> bool:
        return self.is_ours and bool(self.roles.keys() & {"session", "run"})

    def missing(self, role: str, column: str, about: str) -> UserError:
        free = self.table.columns.drop([*self.roles.values(), *self.measures])[:3]
        choices = ((f"If it is {header!r}", ["--columns", f"{role}={header}"]) for header in free)
        cause = f"the column {column} is missing"
        return (
            NeedsOptionError(about, cause, *choices)
            if len(free)
            else UserError(about, cause, "Add it.")
        )


def lay_out(table: pd.DataFrame, about: str, label: str, options: ReadingOptions) -> Layout:
    table = without_ignored(table, options)
    corners = list(filter(None, map(_FREESURFER_CORNER.fullmatch, table.columns)))
    corner = corners[0] if len(corners) == 1 else None  # several are headers like lh.amygdala.t1
    kind = options.measure
    if corner and (held := _CORNER_KINDS.get(corner[1].lower(), Kind.OTHER)) is not kind:
        cause = f"{corner[0]!r} says that the values are not {kind.plural}, but of the kind {held}"
        raise NotVolumesError(about, cause, f"Give --measure {held}, or export it again.")
    known = format_of(table.columns)
    table = without_second_name(in_plain_terms(table, known))
    roles = find_roles(table, options, known)
    table, notes, left_out = with_runs(table, known, roles, about, options)
    if corner and "participant" not in options.columns:
        roles["participant"] = corner[0]

    def found(volumes: Set[str] = frozenset()) -> tuple[Columns, Columns]:
        return split_by_kind(find_measures(table, roles, known, label, options, volumes), kind)

    measures, others = found()
    named = any(measure.structure != MISSING for measure in measures.values())
    if corner and "structure" not in roles and not named:  # asegstats2table --transpose
        roles, measures = {"structure": corner[0]}, {}
    transposed = "structure" in roles and not measures and not roles.keys() - _ROW_LABELS
    if transposed:
        table = _transposed(table, roles, about)
        roles = find_roles(table, options)
        roles["participant"] = str(table.columns[0])
        measures, others = found()
    if corner and measures:
        # FreeSurfer's columns are all measures; what people add stands before or after them.
        first, *_, last = table.columns.get_indexer(pd.Index([*measures, *measures]))
        measures, others = found(set(table.columns[first:last]))
    check_stated(measures, others, about, options)
    if "structure" not in roles and kind in (Kind.THICKNESS, Kind.AREA):
        measures = _with_whole_cortex(measures)
    if "structure" in roles:
        measures = {name: each for name, each in measures.items() if each.structure == MISSING}
        if ours := find_column(table[[*measures]].head(0), kind.column, VOLUME_COLUMN):
            measures = {ours: measures[ours]}
    elif any(measure.structure != MISSING for measure in measures.values()):
        measures = {name: each for name, each in measures.items() if each.structure != MISSING}
    if copies := copied_columns(table, roles, measures, options):
        notes.append(f"{some(sorted(copies), 3)} only repeat one visit's values, and were skipped.")
        measures = {name: each for name, each in measures.items() if name not in copies}
    if not measures:
        raise _no_measures(table, roles, others, about, kind)
    synthseg = _SYNTHSEG_HEADERS.issubset(map(str.lower, table.columns))
    free = table.columns.drop([*roles.values(), *measures])
    ids = [x for x in free if words(x)[-1:] == ["id"] or (synthseg and x == table.columns[0])]
    if len(ids) == 1:
        roles.setdefault("participant", ids[0])
    if repeats := _column_of_repeats(table, roles, measures, options):
        notes += [
            f"The column {header!r} was read as the {'visit' if role == 'session' else role}."
            for role, header in repeats.items()
        ]
        roles |= repeats
    measures = with_unmarked_settled(table, roles, measures, about, options)
    shape, tool = Shape.TIDY if "structure" in roles else Shape.ROW_PER_SCAN, known.tool
    if corner:
        shape, tool = Shape.FREESURFER, "freesurfer"
    elif synthseg:
        shape, tool = Shape.SYNTHSEG, "synthseg"
    elif transposed:
        shape = Shape.COLUMN_PER_SCAN
    elif any(measure.session_id != MISSING for measure in measures.values()):
        shape = Shape.COLUMN_PER_VISIT
    notes += filter(None, [known.note])
    return Layout(table, roles, measures, shape, tool, known, others, notes, transposed, left_out)


def _with_whole_cortex(measures: Columns) -> Columns:
    """A header such as `LThickness`, which names no region, is of that side's cortex."""
    return {
        name: replace(each, structure=CORTEX) if each.structure == MISSING else each
        for name, each in measures.items()
        if not (each.structure == MISSING and each.is_assumed)
    }


def _transposed(table: pd.DataFrame, roles: dict[str, str], about: str) -> pd.DataFrame:
    names = table[roles["structure"]]
    if "hemisphere" in roles:
        sides = table[roles["hemisphere"]]
        names = names.where(sides == MISSING, sides + " " + names)
    if names.duplicated().any():
        cause = (
            f"{names[names.duplicated()].iloc[0]!r} has two rows, and no column names the person"
        )
        raise UserError(about, cause, "Add the columns participant_id and volume_mm3.")
    cells = table.drop(columns=[*roles.values()])
    turned = pd.DataFrame(cells.to_numpy().T, index=cells.columns, columns=names, dtype="str")
    turned.insert(0, "participant_id", cells.columns, allow_duplicates=True)
    turned = turned.loc[:, ~turned.columns.duplicated()]
    turned.attrs = table.attrs
    return turned


def _column_of_repeats(
    table: pd.DataFrame,
    roles: dict[str, str],
    measures: dict[str, MeasureColumn],
    options: ReadingOptions,
) -> dict[str, str]:
    """The role of a column such as `Scan` or `Day`, if it alone tells a person's rows apart."""
    taken = [header for role, header in roles.items() if role not in DAYS_PER]
    free = table.head(0).drop(columns=[*taken, *measures])
    header = find_column(free, *_SCAN_COUNTERS, *_TIME_COUNTERS)
    if header is None or "participant" not in roles:
        return {}
    ids = [roles[role] for role in _ROW_IDS if role in roles]
    rows = table.loc[table[ids[0]] != MISSING, [*ids, header]]
    recurs = 2 * rows[header].nunique() <= len(rows) and (rows[header] != MISSING).all()
    if not recurs or rows.duplicated().any() or not rows.duplicated(ids).any():
        return {}
    visits = {*split_names(rows[ids[0]].unique(), options.pattern)["session_id"]}
    visits |= {measure.session_id for measure in measures.values()}
    role = "run" if "session" in roles or visits != {MISSING} else "session"
    if role in {*roles, *options.columns} or (role == "run" and key(header) in _TIME_COUNTERS):
        return {}
    return {role: header}


def _no_measures(
    table: pd.DataFrame, roles: dict[str, str], others: Columns, about: str, kind: Kind
) -> UserError:
    free = [header for header in table.columns if header not in roles.values()]
    if "structure" in roles and not others:
        remedy = f"Add it, or name the column of {kind.plural} with --measure-columns."
        return UserError(about, f"the column {kind.column} is missing", remedy)
    anatomical = [
        header for header in free if any(match_name(x) or match_structure(x) for x in words(header))
    ]
    if pattern := propose_pattern(anatomical, "structure"):
        known = read_headers(anatomical, pattern)
        if any(each.structure != MISSING and each.kind is kind for each in known.values()):
            cause = f"the headers {some(anatomical, 4)} cannot be split into structure and visit"
            return NeedsOptionError(about, cause, ("If they name visits", ["--pattern", pattern]))
    # Only the cause reaches a report. A list of names has no header but its first person.
    cause = f"no column is known to hold {kind.plural}" + f" in {kind.code}" * bool(kind.unit)
    if kind is Kind.VOLUME and (change := next(filter(names_a_change, free), None)):
        remedy = f"If {change!r} is a percent change from baseline, add --measure change."
        return NotVolumesError(about, cause, remedy)
    if held := some(each.kind for each in others.values()):
        cause += f"; it has measures of the kind {held}"
    remedy = (
        f"It has {some(table.columns, 8)}. Choose the kind with --measure, or name the columns "
        "with --measure-columns. If a column names the structures, give --columns structure=HEADER."
    )
    return NotVolumesError(about, cause, remedy)
