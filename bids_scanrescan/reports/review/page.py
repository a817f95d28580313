"""The page on which a person rates each segmentation by eye."""

import hashlib
from pathlib import Path

import pandas as pd

from bids_scanrescan.derivatives.paths import Derivatives
from bids_scanrescan.qc.ratings.files import COLUMNS, FEATURES, LEVELS
from bids_scanrescan.qc.ratings.removals import REMOVED
from bids_scanrescan.reports.pages import write_page
from bids_scanrescan.study.ids import stem_of
from bids_scanrescan.study.scans import SCAN_IDS
from bids_scanrescan.study.structures import MISSING, STRUCTURES

DIGEST_LETTERS = 12  # of the labels' digest, in the name of their review image
REASONS = (
    "takes in neighbouring tissue",
    "leaves out part of the structure",
    "takes in fluid",
    "lies in the wrong place",
    "image too poor to judge",
)
_SEGMENTATION = [*SCAN_IDS, "source", "method", "labels_sha256", "source_sha256"]


def has_review_page(derivatives: Derivatives, dataset: Path | None) -> bool:
    return bool(dataset and derivatives.participants())


def write_review_page(derivatives: Derivatives, volumes: pd.DataFrame) -> Path:
    """The page holds no volumes and no automatic verdicts, and its order gives no method away."""
    rows = volumes.reindex(columns=[*_SEGMENTATION, "structure", "hemisphere", "qc"])
    rows["source_sha256"] = rows["source_sha256"].astype("str").fillna(MISSING)
    rows = rows[(rows["qc"] != "invalid") & ~rows["labels_sha256"].isin(("", MISSING))].dropna()
    offered = pd.Series(0, index=rows.index)
    for bit, structure in enumerate(STRUCTURES):
        is_it = (rows["structure"] == structure.name) & (rows["hemisphere"] == structure.hemisphere)
        offered += is_it * (1 << bit)
    grouped = rows.assign(offered=offered).groupby(_SEGMENTATION, sort=False, observed=True)
    listed = grouped["offered"].sum().reset_index().itertuples(index=False, name=None)
    segmentations = [
        (person, session, run, stem_of(source), *rest)
        for person, session, run, source, *rest in listed
    ]
    # By who and how, not by the digest, so that a rerun leaves the rater's place where it was.
    segmentations.sort(key=lambda each: hashlib.sha256(repr(each[:5]).encode()).digest())
    study = {
        "segmentations": segmentations,
        "structures": [(s.name, s.hemisphere, s.label, s.title) for s in STRUCTURES],
        "absent": _absent(derivatives, volumes, set(rows["participant_id"])),
        "columns": COLUMNS,
        "features": FEATURES,
        "levels": LEVELS,
        "removed": REMOVED,
        "reasons": REASONS,
        "digestLetters": DIGEST_LETTERS,
    }
    return write_page(derivatives.root / "review.html", "review.html", study=study)


def _absent(derivatives: Derivatives, volumes: pd.DataFrame, shown: set[str]) -> dict[str, str]:
    """Why each other participant has nothing to review, as the rest of a sentence about them."""
    analysed = set(volumes["participant_id"])
    causes = {}
    for person in sorted({*derivatives.participants(), *analysed} - shown):
        if person in analysed:
            causes[person] = "has no usable outlines. The group report says what was left out."
        elif derivatives.table(person, "volumes").is_file():
            causes[person] = (
                "was not in the last group analysis, which made this page. "
                "Run the group level again without --participant-label or other filters."
            )
        else:
            causes[person] = "has no results yet. Run the participant level, then the group level."
    return causes
