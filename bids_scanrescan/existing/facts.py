"""Groups, dates and scanners, joined from other tables and from a BIDS dataset."""

import os
import re
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import pandas as pd

from bids_scanrescan.dataset.metadata import Metadata
from bids_scanrescan.existing.formats.applying import in_plain_terms
from bids_scanrescan.existing.formats.known import format_of
from bids_scanrescan.existing.reading import FACTS, NONE, Reading, ReadingOptions, filled
from bids_scanrescan.existing.scan_keys import match_scans, row_scans, rows_by_scan_name
from bids_scanrescan.existing.tables.measure_columns import without_ignored
from bids_scanrescan.existing.tables.roles import (
    COLUMN_OF_ROLE,
    find_roles,
    people_in,
    read_role,
    role_headers,
    roles_by_visit,
)
from bids_scanrescan.existing.times import INTERVAL_WORDS
from bids_scanrescan.io.spreadsheets.sheets import find_column, read_sheet
from bids_scanrescan.study.errors import UserError, some
from bids_scanrescan.study.ids import bare, entities_of, unpadded
from bids_scanrescan.study.scans import SCAN_IDS, Scan
from bids_scanrescan.study.spellings import words
from bids_scanrescan.study.structures import MISSING
from bids_scanrescan.study.visit_words import DAYS_PER

_TIMES = ("date", *DAYS_PER, "age")
_ROLES = ("group", *_TIMES, "scanner", "site", "protocol")


class Facts:
    """Fills the `FACTS` of all inputs' scans. A file that the user named overrules the inputs."""

    def __init__(self, scans: pd.DataFrame, options: ReadingOptions) -> None:
        self.scans, self.options = scans, options
        self.notes: list[str] = []
        self.headers: list[str] = []
        self.people: list[pd.DataFrame] = []

    def gather(self, paths: Sequence[Path], readings: Sequence[Reading]) -> None:
        options = self.options
        dataset = options.bids_dir or (_dataset_above(paths) if options.find_metadata else None)
        if dataset and not any(dataset.glob("sub-*")):
            raise UserError(dataset, "it has no sub-* folders", "Give --bids-dir the dataset.")
        for path in options.metadata:
            self._join(read_sheet(path), str(path), stated=True)
        for source, table in (sheet for each in readings for sheet in each.other_sheets):
            self._join(table, source, stated=False)
        folders = [path if path.is_dir() else path.parent for path in paths]
        folders = [*(folders if options.find_metadata else ()), *filter(None, [dataset])]
        known = {path.resolve() for path in (*options.metadata, *paths)}
        for folder in dict.fromkeys(folders):
            for path in (folder / "participants.tsv", folder / "sessions.tsv"):
                if path.resolve() not in known and path.is_file() and path.stat().st_size:
                    known.add(path.resolve())
                    self._join(read_sheet(path), str(path), stated=False)
        if dataset:
            self._join_dataset(dataset)
        self._share()

    def _join(self, table: pd.DataFrame, about: str, stated: bool) -> None:
        table = without_ignored(table, self.options)
        known = format_of(table.columns)
        table = in_plain_terms(table, known)
        roles = find_roles(table, self.options, known)
        self.headers += list(table.columns)
        if "participant" not in roles:
            # BIDS keeps a sessions file for each person.
            if person := re.match(r"sub-[^\W_]+(?=_sessions)", Path(about).name):
                table, roles["participant"] = table.assign(sub=person[0]), "sub"
            elif stated:
                remedy = "Add it, or name the column of ids with --columns participant=HEADER."
                raise UserError(about, "the column participant_id is missing", remedy)
            else:
                return
        # A table may know people under two ids, as ADNI's do.
        others = (find_column(table, x) for x in role_headers("participant", self.options, known))
        headers = list(dict.fromkeys([roles["participant"], *filter(None, others)]))
        split = (row_scans(table, roles | {"participant": x}, about, self.options) for x in headers)
        named = () if "session" in roles else rows_by_scan_name(self.scans, table[headers])
        for rows in chain(named, split):
            if len(pairs := match_scans(self.scans, rows)):
                break
        else:
            if stated:
                cause = f"none of its ids ({some(table[roles['participant']], 3)}) is in the inputs"
                remedy = f"Spell them as there: {some(self.scans['participant_id'], 3)}."
                raise UserError(about, cause, remedy)
            return
        taken = []
        by_visit = roles_by_visit(table, self.options)
        for role in _ROLES:
            if role in by_visit and (role not in roles or _is_by_person(rows)):
                stacked = pd.concat([table[header] for header in by_visit[role].values()])
                keys = pd.concat(rows.assign(session_id=visit) for visit in by_visit[role])
                texts = read_role(role, stacked.rename(role), about, self.options)
                matched = match_scans(self.scans, keys)
            elif role in roles and (
                role not in _TIMES
                or not _is_by_person(rows)
                or self._is_interval(role, roles[role])
            ):
                texts, matched = read_role(role, table[roles[role]], about, self.options), pairs
            elif role == "date" and role in roles and role in self.options.columns and stated:
                cause = f"{roles[role]!r} has one time for each person, and none for each visit"
                raise UserError(about, cause, "Give the table a row for each visit.")
            else:
                continue
            if role == "age":  # of use only as a clock, so two for one scan are no error
                matched = matched.drop_duplicates("scan", keep=False)
            if self._fill(COLUMN_OF_ROLE[role], matched, texts, about, stated):
                taken.append(role)
        pairs = pairs.sort_values("row", kind="stable")
        own = self.scans.iloc[pairs["scan"]]
        self.people.append(people_in(table.iloc[pairs["row"]], roles, own, self.options))
        taken = [role for role in taken if role != "age"]  # the clock says if it uses them
        if taken:
            absent = self.scans["participant_id"].drop(self.scans.index[pairs["scan"]])
            lacking = f" It lacks {some(absent)}." if len(absent) else ""
            self.notes.append(f"Taken from {about}: {', '.join(taken)}.{lacking}")
        elif stated and len(self.people[-1].columns) < 2:
            remedy = "Name a column with --columns, such as group=HEADER, or with --keep-columns."
            raise UserError(about, "it gives no group, time, scanner, site, age or sex", remedy)

    def _is_interval(self, role: str, header: str) -> bool:
        """Whether a person's one time is that between their visits."""
        said = role in self.options.columns or INTERVAL_WORDS & set(words(header))
        return role in DAYS_PER and bool(said)

    def _fill(
        self, column: str, pairs: pd.DataFrame, texts: pd.Series, about: str, stated: bool
    ) -> bool:
        given = pd.DataFrame({"scan": pairs["scan"], "text": texts.array[pairs["row"]]})
        given = given[given["text"] != MISSING].drop_duplicates()
        if len(twice := given[given["scan"].duplicated(keep=False)]):
            first = twice[twice["scan"] == twice["scan"].iloc[0]]
            person = self.scans["participant_id"].iloc[first["scan"].iloc[0]]
            cause = f"{person} has more than one {column} ({some(first['text'])})"
            raise UserError(about, cause, "Keep one, or tell them apart in a column session_id.")
        new = given.set_index("scan")["text"].reindex(self.scans.index, fill_value=MISSING)
        old = self.scans[column]
        self.scans[column] = filled(new, old) if stated else filled(old, new)
        return bool(len(given)) if stated else not self.scans[column].equals(old)

    def _join_dataset(self, dataset: Path) -> None:
        metadata = Metadata(dataset)
        homes = {bare(home.name): home for home in dataset.glob("sub-*")}
        found: dict[tuple[str, ...], Scan] = {}
        wanted: dict[str, list[tuple[str, ...]]] = {}
        for ids in self.scans[SCAN_IDS].drop_duplicates().itertuples(index=False, name=None):
            wanted.setdefault(bare(ids[0]), []).append(ids)
        if self.options.bids_dir and wanted.keys().isdisjoint(homes):
            raise UserError(dataset, "it has none of the inputs' people", "Check --bids-dir.")
        for person in wanted.keys() & homes.keys():
            scans = [_bids_scan(homes[person], *ids[1:]) for ids in wanted[person]]
            found |= dict(zip(wanted[person], metadata.describe(scans), strict=True))
        taken = []
        for role in ("date", "days", "age", "scanner"):
            column = COLUMN_OF_ROLE[role]
            keys = self.scans[SCAN_IDS].itertuples(index=False, name=None)
            field = "age" if role == "age" else column
            values = (getattr(found.get(ids), field, None) for ids in keys)
            texts = [MISSING if value is None else str(value) for value in values]
            if set(texts) - {MISSING} and self.options.columns.get(role) != NONE:
                new = pd.Series(texts, index=self.scans.index, dtype="str")
                self.scans[column] = filled(self.scans[column], new)
                taken.append(field)
        self.notes += dict.fromkeys(metadata.notes)
        if taken:
            self.notes.append(f"Taken from the dataset {dataset}: {', '.join(taken)}.")
        elif self.options.bids_dir:
            self.notes.append(f"The dataset {dataset} has no date or scanner for these scans.")

    def _share(self) -> None:
        """What one input says of a person or a scan holds in the others too."""
        scans = self.scans
        for column in FACTS:
            known = scans[column].mask(scans[column] == MISSING)
            if known.isna().any() and known.notna().any():
                owners = [scans[x] for x in (SCAN_IDS[:1] if column == "group" else SCAN_IDS)]
                elsewhere = known.groupby(owners).transform("first")
                scans[column] = known.fillna(elsewhere).fillna(MISSING)


def _is_by_person(rows: pd.DataFrame) -> bool:
    return bool((rows[["session_id", "run"]] == MISSING).all(axis=None))


def _dataset_above(paths: Sequence[Path]) -> Path | None:
    """The BIDS dataset in whose `derivatives` an input lies."""
    whole = (Path(os.path.abspath(path)) for path in paths)  # noqa: PTH100 (links are not followed)
    above = (up.parent for x in whole for up in (x, *x.parents) if up.name == "derivatives")
    datasets = (up for up in above if (up / "dataset_description.json").is_file())
    return next((dataset for dataset in datasets if any(dataset.glob("sub-*"))), None)


def _bids_scan(home: Path, session: str, run: str) -> Scan:
    """The dataset's T1w scan of this visit and run, if need be without its image."""
    visits = {bare(folder.name): folder for folder in home.glob("ses-*")}
    folder = home if session == MISSING else visits.get(bare(session), home / session)
    stems = sorted(path.name.partition(".")[0] for path in folder.glob("anat/sub-*_T1w.*"))
    if run.isdigit():
        stems = [stem for stem in stems if entities_of(stem).get("run") == unpadded(run)]
    stem = stems[0] if stems else "_".join((*folder.relative_to(home.parent).parts, "T1w"))
    source = (folder / "anat" / f"{stem}.nii.gz").relative_to(home.parent).as_posix()
    return Scan(home.parent, source, home.name, session if folder == home else folder.name, run)
