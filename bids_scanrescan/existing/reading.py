"""What every reader is told, and what it gives back."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import pandas as pd

from bids_scanrescan.derivatives.group_inputs import GroupInputs
from bids_scanrescan.derivatives.ledger import Entry, Level
from bids_scanrescan.derivatives.timing import AGE, ELAPSED
from bids_scanrescan.io.dates import DateOrder
from bids_scanrescan.study.errors import UserError, some
from bids_scanrescan.study.methods import split_stream
from bids_scanrescan.study.options.measure_kinds import Kind
from bids_scanrescan.study.scans import SCAN_IDS
from bids_scanrescan.study.structures import MISSING
from bids_scanrescan.study.visit_words import is_later_visit

AUTO, NONE = "auto", "none"
FACTS = ["group", "acq_time", ELAPSED, AGE, "scanner", "site", "protocol"]
SCAN_COLUMNS = [
    "name",  # as the input spells it
    *SCAN_IDS,
    "family",  # the method without its stream; n/a if the input does not say
    "stream",
    "base",  # the within-person template's name
    "variant",  # what else the name holds, such as acq-fast
    *FACTS,
    "tool_version",
    "source",
]


@dataclass(frozen=True)
class ReadingOptions:
    measure: Kind = Kind.VOLUME
    pattern: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)  # role to header
    volume_columns: Sequence[str] = ()
    ignore_columns: Sequence[str] = ()
    # Each of these three is empty, or has one entry for all inputs, or one for each.
    methods: Sequence[str] = ()
    visits: Sequence[str] = ()
    units: Sequence[str] = ()
    first_visit: str | None = None  # of what has no visit beside later ones, or NONE
    fill_ids: bool = False
    rename_visits: Mapping[str, str] = field(default_factory=dict)
    structures: Sequence[str] = ()
    sheets: Sequence[str] = ()
    missing: Sequence[str] = ()
    decimal: str | None = None
    date_order: DateOrder | None = None
    labels_as_written: bool = False
    time_from_visits: bool = False
    interval_is_stated: bool = False  # then ages give no times
    keep_columns: Sequence[str] = ()
    covariates: Sequence[str] = ()
    voxel_counts: bool = False
    metadata: Sequence[Path] = ()
    find_metadata: bool = True  # beside the inputs, and in a dataset above them
    bids_dir: Path | None = None
    qc_failures: Sequence[Path] = ()
    # Readers add each option and value that applied to something, so that the rest can be named.
    matched: set[tuple[str, str]] = field(default_factory=set, compare=False)

    @property
    def personal_columns(self) -> list[str]:
        return [*self.keep_columns, *self.covariates]

    def of_input(self, option: Literal["methods", "visits", "units"], place: int) -> str:
        stated: Sequence[str] = getattr(self, option) or [AUTO]
        value = stated[place if len(stated) > 1 else 0]
        return MISSING if value == AUTO else value

    def visit_of_unmarked(self, about: str, unmarked: str, visits: Collection[str]) -> str:
        """The visit of a name that gives none, beside names that give `visits`; n/a if no scan."""
        if visits and self.first_visit:
            self.matched.add(("first_visit", self.first_visit))
            return MISSING if self.first_visit == NONE else self.first_visit
        if not visits or not all(map(is_later_visit, visits)):
            return MISSING
        raise NeedsOptionError(
            about,
            f"no visit is given for {unmarked}, beside {some(sorted(visits), 4)}",
            ("If that is the first visit, under this label", ["--first-visit", "baseline"]),
            ("If it is no visit, but a template for example", ["--first-visit", NONE]),
        )


@dataclass(frozen=True)
class Labels:
    """One result's label images, and how they relate to within-person templates."""

    paths: tuple[Path, ...]
    tool: str
    base: Path | None  # the template in whose space they lie; None for the scan's own
    to_base: Mapping[Path, Path]  # the transform from the scan to each of its templates


@dataclass
class Reading:
    """One table, or one tool's results in one folder."""

    source: str
    kind: str  # in words, for the user
    scans: pd.DataFrame  # SCAN_COLUMNS, a row per scan and method
    values: pd.DataFrame  # scan (an index of `scans`), structure, hemisphere, volume_mm3, qc...
    tool: str = MISSING  # names the method where nothing else does
    label: str = ""  # its own short name, which may tell its visit or method
    rival_name: str = ""  # of its method beside others of the same tool, if its format gives one
    is_of_folder: bool = False  # one of perhaps several tools in it
    is_of_people: bool = False  # it has one value for each person, and so lacks no scan
    is_tidy: bool = False  # our own table, whose labels are taken as they stand
    roles: Mapping[str, str] = field(default_factory=dict)
    headers: Sequence[str] = ()
    other_measures: dict[Kind, list[str]] = field(default_factory=dict)  # their names
    names_no_method: bool = False  # so that its method is only called after its file
    input: int = 0  # which of the command's inputs it came from
    notes: list[str] = field(default_factory=list)
    left_out: list[Entry] = field(default_factory=list)
    # Cells without a usable value: scan, structure, hemisphere and reason.
    gaps: pd.DataFrame | None = None
    people: pd.DataFrame | None = None  # ages and the like, from the same table
    ours: GroupInputs | None = None  # the rest of a folder of our own derivatives
    other_sheets: list[tuple[str, pd.DataFrame]] = field(default_factory=list)
    labels: dict[int, Labels] = field(default_factory=dict)  # by index of `scans`
    problems: list[UserError] = field(default_factory=list)  # scans that could not be read

    @property
    def all_notes(self) -> list[str]:
        notes = list(self.notes)
        if self.other_measures:
            held = (f"{kind} ({some(names, 2)})" for kind, names in self.other_measures.items())
            notes.append(
                f"It has other kinds of measure too, which --measure can choose: {'; '.join(held)}."
            )
        if self.problems:
            notes.append(f"Not read: {len(self.problems):,}, such as {self.problems[0]}")
        return notes

    def lacks(self, column: str) -> bool:
        return bool((self.scans[column] == MISSING).all())

    def leave_out(self, chosen: "pd.Series[bool]", reason: str) -> None:
        gone = self.scans[chosen]
        self.left_out += [
            Entry(Level.SCAN, reason, person, visit, run, source=f"{self.source}: {name}")
            for person, visit, run, name in gone[[*SCAN_IDS, "name"]].to_numpy()
        ]
        self.drop(chosen)

    def pass_over(self, files: Iterable[object], reason: str) -> None:
        self.left_out += [Entry(Level.FILE, reason, source=str(file)) for file in files]

    def drop(self, chosen: "pd.Series[bool]") -> None:
        if chosen.any():
            self.scans = self.scans[~chosen]
            self.values = self.values[self.values["scan"].isin(self.scans.index)]


class NeedsOptionError(UserError):
    """The input can be read in more than one way. Each choice is a meaning and its options."""

    def __init__(self, about: Path | str, cause: str, *choices: tuple[str, Sequence[str]]) -> None:
        remedy = " ".join(f"{meaning}, add {' '.join(added)}." for meaning, added in choices)
        super().__init__(about, cause, remedy)
        self.choices = choices


class NotVolumesError(UserError):
    """A table of something else, which is passed over where it stands among others."""


def scan_table(columns: Mapping[str, object] | pd.DataFrame) -> pd.DataFrame:
    """Scans with every column, n/a where it is not given."""
    frame = pd.DataFrame(columns)
    return frame.reindex(columns=SCAN_COLUMNS, fill_value=MISSING).astype("str")


def split_streams(scans: pd.DataFrame) -> pd.DataFrame:
    """Move the stream of a family such as `freesurfer-long` to its own column."""
    parts = {name: split_stream(name) for name in scans["family"].unique()}
    streams = {name: stream for name, (_, stream) in parts.items() if stream}
    return scans.assign(
        stream=recode(scans["family"], streams).where(
            scans["family"].isin(streams), scans["stream"]
        ),
        family=recode(scans["family"], {name: parts[name][0] for name in streams}),
    )


def recode(column: pd.Series, new: Mapping[str, str]) -> pd.Series:
    """The column with some values replaced; fast where there are many rows and replacements."""
    changed = {old: value for old, value in new.items() if old != value}
    return column.map(changed).fillna(column).astype("str") if changed else column


def filled(column: pd.Series, other: pd.Series | str) -> pd.Series:
    return column.mask(column == MISSING, other)
