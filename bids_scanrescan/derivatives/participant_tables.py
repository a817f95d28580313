"""One participant's record as tables."""

import pandas as pd

from bids_scanrescan.study.participant_record import ParticipantRecord, Result, ScanRecord
from bids_scanrescan.study.scans import SCAN_IDS
from bids_scanrescan.study.structures import BY_LABEL, STRUCTURES

VOLUME_COLUMNS = [
    *SCAN_IDS,
    *("method", "structure", "hemisphere", "volume_mm3", "qc", "qc_reason"),
    *("group", "acq_time", "scanner", "voxel_count", "voxel_volume_mm3", "surface_mm2"),
    *("tool", "tool_version", "labels_sha256", "source"),
]


def _identity(record: ParticipantRecord, scan: ScanRecord) -> dict[str, object]:
    return {
        "participant_id": record.participant_id,
        "session_id": scan.session_id,
        "run": scan.run,
        "acq_time": scan.acq_time,
        "scanner": scan.scanner,
        "source": scan.source,
    }


def _outcomes(result: Result) -> dict[int, dict[str, object]]:
    """By label. A structure that the method does not offer has none."""
    if result.failure:
        return {label: {"qc": "invalid", "qc_reason": result.failure.reason} for label in BY_LABEL}
    return {measure.label: vars(measure) for measure in result.structures}


def volumes_table(record: ParticipantRecord, group: str | None = None) -> pd.DataFrame:
    rows = []
    for scan in record.scans:
        results = (result for result in record.results if result.source == scan.source)
        for result in sorted(results, key=lambda result: result.method.id):
            outcomes = _outcomes(result)
            shared = _identity(record, scan) | {
                "method": result.method.id,
                "group": group,
                "tool": result.recipe.tool,
                "tool_version": result.recipe.version,
                "labels_sha256": result.labels_sha256,
            }
            rows += [
                shared
                | {"structure": structure.name, "hemisphere": structure.hemisphere}
                | outcomes[structure.label]
                for structure in STRUCTURES
                if structure.label in outcomes
            ]
    return pd.DataFrame(rows, columns=VOLUME_COLUMNS).astype({"voxel_count": "Int64"})


def quality_rows(record: ParticipantRecord) -> list[dict[str, object]]:
    """A row per scan: whether it was accepted, and what screening measured."""
    rows = []
    for scan in record.scans:
        rejection, seen, compared = record.rejection(scan), scan.examination, record.comparison
        problems = (rejection.reason,) if rejection else seen.problems if seen else ()
        notes = list(compared.notes.get(scan.stem, ())) if compared else []
        for result in record.results:
            if result.source == scan.source:
                notes += [f"{result.method.id}: {note}" for note in result.notes]
        row = _identity(record, scan) | {
            "qc": "invalid" if rejection else "fail" if problems else "pass",
            "qc_reason": "; ".join(problems),
            "notes": "; ".join(notes),
        }
        if seen:
            row["voxel_size"] = " x ".join(f"{side:.3g}" for side in seen.voxel_size)
            row["template_fit"] = seen.placement.fit
            row |= seen.measures
        row |= compared.measures.get(scan.stem, {}) if compared else {}
        rows.append(row)
    return rows
