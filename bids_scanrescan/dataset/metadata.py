"""What a BIDS dataset says about its scans and people: dates, scanners, protocols, groups."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

import pandas as pd

from bids_scanrescan.io.dates import parse_dates
from bids_scanrescan.io.files import read_json
from bids_scanrescan.io.spreadsheets.sheets import find_column, read_sheet
from bids_scanrescan.study.errors import UserError
from bids_scanrescan.study.ids import as_id, unprefixed
from bids_scanrescan.study.scans import SUFFIXES, Scan
from bids_scanrescan.study.structures import MISSING
from bids_scanrescan.study.visit_words import DAYS_PER, unit_days

PROTOCOL_KEYS = (
    "MagneticFieldStrength",
    "RepetitionTime",
    "EchoTime",
    "InversionTime",
    "FlipAngle",
    "ReceiveCoilName",
    "SoftwareVersions",
    "NonlinearGradientCorrection",
)
# Siemens states it among the words of ImageType, or since XA of ImageTypeText.
_DISTORTION_CORRECTIONS = {"DIS3D": "3D (DIS3D)", "DIS2D": "2D (DIS2D)", "ND": "none (ND)"}
_LISTED = {
    "acq_time": ("acq_time",),
    "scanner": ("scanner", "site"),
    "age": ("age", "age_at_scan"),
    **{unit: (f"{unit}_from_baseline", f"{unit}_since_baseline") for unit in DAYS_PER},
}
_MODEL_KEYS = ("Manufacturer", "ManufacturersModelName")
_MACHINE_KEYS = ("DeviceSerialNumber", "StationName", "InstitutionName")


def _is_filled(path: Path) -> bool:
    """True for a dangling link too, so that reading it says to fetch the content."""
    return path.stat().st_size > 0 if path.exists() else path.is_symlink()


def read_participants(dataset: Path) -> pd.DataFrame | None:
    """participants.tsv, with `participant_id` and any `group` under exactly those names."""
    path = dataset / "participants.tsv"
    if not _is_filled(path):
        return None
    table = read_sheet(path)
    ids = find_column(table, "participant_id")
    if ids is None:
        raise UserError(path, "it has no participant_id column", "Add it, as BIDS requires.")
    table = table.rename(columns={ids: "participant_id", find_column(table, "group"): "group"})
    table["participant_id"] = table["participant_id"].map(lambda label: as_id("sub-", label))
    table = table.drop_duplicates()
    if len(twice := table["participant_id"][table["participant_id"].duplicated()]):
        raise UserError(path, f"{twice.iloc[0]} has two different rows", "Keep one of them.")
    return table


class Metadata:
    """Reads each file that scans share once. What cannot be read is listed in `notes`."""

    def __init__(self, dataset: Path) -> None:
        self.dataset = dataset
        self.notes: list[str] = []
        self.former_names: dict[str, str] = {}  # of scanners, when those held the serial number
        self._top = self._sidecars(dataset)

    def describe(self, scans: Sequence[Scan]) -> tuple[Scan, ...]:
        """One participant's scans with their time, age, scanner and protocol filled in."""
        if not scans:
            return ()
        home = self.dataset / scans[0].participant_id
        folders = {home, *(scan.path.parent.parent for scan in scans)}
        visits = self._rows(home / f"{home.name}_sessions.tsv", "session_id")
        files: dict[str, dict[str, str]] = {}
        for folder in folders:
            name = "_".join(folder.relative_to(self.dataset).parts)
            files |= self._rows(folder / f"{name}_scans.tsv", "filename")
        folders |= {scan.path.parent for scan in scans}
        sidecars = {folder: self._sidecars(folder) for folder in folders} | {
            self.dataset: self._top
        }
        described = []
        for scan in scans:
            inherited = [one for up in reversed(scan.path.parents) for one in sidecars.get(up, ())]
            listed = visits.get(unprefixed(scan.session_id), {}) | files.get(
                _row_name(scan.source), {}
            )
            described.append(self._described(scan, inherited, listed))
        return tuple(described)

    def _described(
        self, scan: Scan, sidecars: list[tuple[set[str], dict[str, Any]]], listed: dict[str, str]
    ) -> Scan:
        entities = set(_row_name(scan.source).split("_"))
        values = {
            name: str(value)
            for needed, content in sidecars
            if needed <= entities
            for name, value in content.items()
            if value not in (None, "", MISSING)
        }
        time = listed.get("acq_time")
        if time is None and (written := values.get("AcquisitionDateTime")):
            try:
                time = parse_dates([written], scan.path)[written]
            except UserError as error:
                self.notes.append(f"AcquisitionDateTime is not used: {error}")
        scanner = listed.get("scanner") or self._scanner(values)
        protocol = {name: values[name] for name in PROTOCOL_KEYS if name in values}
        kinds = re.findall(r"\w+", f"{values.get('ImageType')} {values.get('ImageTypeText')}")
        if kind := next((kind for kind in _DISTORTION_CORRECTIONS if kind in kinds), None):
            protocol["Distortion correction"] = _DISTORTION_CORRECTIONS[kind]
        numbers = {
            name: float(text.replace(",", "."))
            for name, text in listed.items()
            if re.fullmatch(r"-?\d+[.,]?\d*", text)
        }
        return replace(
            scan,
            acq_time=time,
            scanner=scanner,
            protocol=protocol,
            age=numbers["age"] * self._years_per_age if "age" in numbers else None,
            days_from_baseline=next(
                (numbers[unit] * days for unit, days in DAYS_PER.items() if unit in numbers), None
            ),
        )

    def _scanner(self, values: dict[str, str]) -> str | None:
        """Its model, and a code that tells machines apart without naming one."""
        model = [values[name] for name in _MODEL_KEYS if name in values]
        machine = next((values[name] for name in _MACHINE_KEYS if name in values), None)
        if machine is None:
            return " ".join(model) or None
        code = hashlib.sha256(machine.encode()).hexdigest()[:5]
        name = " ".join((*(model or ["scanner"]), f"#{code}"))
        self.former_names[" ".join((*model, machine))] = name
        return name

    @cached_property
    def _years_per_age(self) -> float:
        """BIDS gives ages in years, unless the dictionary of the sessions files says otherwise."""
        paths = (self.dataset / "sessions.json", *self.dataset.glob("sub-*/sub-*_sessions.json"))
        path = next(filter(_is_filled, paths), None)
        described = read_json(path).get("age") if path else None
        unit = described.get("Units") if isinstance(described, dict) else None
        return (unit_days(str(unit).lower()) or DAYS_PER["years"]) / DAYS_PER["years"]

    def _sidecars(self, folder: Path) -> list[tuple[set[str], dict[str, Any]]]:
        """Each scan's sidecar with the entities and suffix it applies to, most specific last."""
        found = []
        for path in sorted(folder.glob("[!.]*.json"), key=lambda path: path.name.count("_")):
            if path.stem.endswith(SUFFIXES) and _is_filled(path):
                try:
                    found.append((set(path.stem.split("_")), read_json(path)))
                except UserError as error:
                    self.notes.append(f"A sidecar is not used: {error}")
        return found

    def _rows(self, path: Path, key: str) -> dict[str, dict[str, str]]:
        """What a sessions or scans file gives, by session label or scan name."""
        if not _is_filled(path):
            return {}
        table = read_sheet(path)
        keys = find_column(table, key)
        if keys is None:
            raise UserError(path, f"it has no {key} column", "Add it, as BIDS requires.")
        rows: dict[str, dict[str, str]] = {}
        names = [_row_name(text) if key == "filename" else unprefixed(text) for text in table[keys]]
        for field, headers in _LISTED.items():
            if column := find_column(table, *headers):
                texts = table[column].tolist()
                if field == "acq_time":
                    dates = parse_dates(texts, path)
                    texts = [dates[text] for text in texts]
                for name, text in zip(names, texts, strict=True):
                    if text != MISSING:
                        rows.setdefault(name, {})[field] = text
        return rows


def _row_name(filename: str) -> str:
    name = PurePosixPath(filename.replace("\\", "/")).name
    return name.removesuffix(".gz").removesuffix(".nii")
