"""Checking an output folder, and the files at its top that every job writes alike."""

import os
import tempfile
import uuid
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd

from bids_scanrescan import __version__
from bids_scanrescan.io.atomic import replacing, write_json, write_text
from bids_scanrescan.io.files import read_json
from bids_scanrescan.study.errors import UserError
from bids_scanrescan.study.options.settings import Settings
from bids_scanrescan.study.records import FORMAT_VERSION
from bids_scanrescan.study.structures import STRUCTURES

NAME = "bids_scanrescan"
# No trailing slashes: with one, the validator reports the folder itself.
_IGNORED = (
    *("*.html", "figures", "log", "/group", "/sensitivity"),
    *("*_record.json", "*_volumes.*", "*_overlap.*", "*_quality.*", "*_rated.*"),
    "*_change.*",
)
_README = f"""Subcortical segmentations of repeated T1w scans and their reliability, made by {NAME}.

group.html and sub-*.html are the reports. Every number in them is in a TSV file under group/ or
sub-*/, with a JSON data dictionary beside it. logs/ holds the settings of each run.
"""


def check_folders(settings: Settings) -> None:
    """Refuse an output or work folder that would touch the input or another dataset."""
    dataset, output, work = settings.bids_dir, settings.output_dir, settings.work_dir
    if output.is_relative_to(dataset) and dataset / "derivatives" not in output.parents:
        remedy = f"Choose a folder outside it, or {dataset / 'derivatives' / 'scanrescan'}."
        raise UserError(output, "the output folder is inside the input dataset", remedy)
    if work and work.is_relative_to(dataset) and not work.is_relative_to(output):
        raise UserError(work, "the work folder is inside the input dataset", "Choose another.")
    description = output / "dataset_description.json"
    if description.is_file() and not is_ours(output):
        raise UserError(output, "the folder holds another dataset", "Choose an empty folder.")


def is_ours(folder: Path, name: str = NAME) -> bool:
    """Whether the dataset in `folder` says that this command made it."""
    description = folder / "dataset_description.json"
    makers = read_json(description).get("GeneratedBy") if description.is_file() else None
    return isinstance(makers, list) and any(
        isinstance(maker, dict) and maker.get("Name") == name for maker in makers
    )


def require_writable(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder, prefix=".").close()
    except OSError as error:
        remedy = (
            "Choose a folder that you may write to; in a container, mount it writable "
            "and run as yourself (docker run --user)."
        )
        raise UserError(folder, f"cannot write here ({error.strerror})", remedy) from None


def start_run(settings: Settings, level: str) -> str:
    """Write the dataset's description and this run's settings; return the run's id."""
    root = settings.output_dir
    for folder in filter(None, (root, settings.work_dir)):
        require_writable(folder)
    maker: dict[str, object] = {"Name": NAME, "Version": __version__}
    if image := os.environ.get("APPTAINER_NAME") or os.environ.get("SINGULARITY_NAME"):
        maker["Container"] = {"Type": "apptainer", "Tag": image}
    description = {
        "Name": "Scan-rescan reliability of subcortical volumes",
        "BIDSVersion": "1.10.0",
        "DatasetType": "derivative",
        "GeneratedBy": [maker],
        "SourceDatasets": [{"URL": settings.bids_dir.as_uri()}],
        "DatasetLinks": {"raw": settings.bids_dir.as_uri()},
        "FormatVersion": FORMAT_VERSION,
    }
    _keep_users_fields(root / "dataset_description.json", description)
    if not (root / "README").exists():
        write_text(root / "README", _README)
    ignore = root / ".bidsignore"
    lines = ignore.read_text(encoding="utf-8").splitlines() if ignore.exists() else []
    write_text(ignore, "".join(f"{line}\n" for line in dict.fromkeys((*lines, *_IGNORED))))
    labels = sorted((structure.label, structure.freesurfer) for structure in STRUCTURES)
    with replacing(root / "dseg.tsv") as partial:
        pd.DataFrame(labels, columns=["index", "name"]).to_csv(partial, sep="\t", index=False)
    run_id = f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:6]}"
    run = {"version": __version__, "level": level, "settings": settings}
    write_json(root / "logs" / f"{run_id}_settings.json", run)
    return run_id


def _keep_users_fields(path: Path, ours: dict[str, object]) -> None:
    """Authors and a licence that were added for sharing outlive a rerun."""
    write_json(path, (read_json(path) if path.is_file() else {}) | ours)
