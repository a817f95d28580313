"""The step after every method: a segmentation becomes files of the output and a `Result`."""

import hashlib
from dataclasses import replace
from pathlib import Path

import numpy as np

from bids_scanrescan.builtin.placement import place, rigid_part
from bids_scanrescan.derivatives.paths import Derivatives, sidecar
from bids_scanrescan.io.atomic import write_json
from bids_scanrescan.io.files import read_json
from bids_scanrescan.io.images import read_image, write_image
from bids_scanrescan.qc.faces import without_face
from bids_scanrescan.qc.measuring import measure_segmentation
from bids_scanrescan.study.errors import UserError
from bids_scanrescan.study.image import Image
from bids_scanrescan.study.methods import Job, Member
from bids_scanrescan.study.participant_record import ParticipantRecord, Result, now
from bids_scanrescan.study.records import Placement, Recipe
from bids_scanrescan.study.segmentation import Segmentation


def store_segmentation(
    derivatives: Derivatives, job: Job, member: Member, recipe: Recipe, segmentation: Segmentation
) -> Result:
    """Measure one scan's labels, and write them on its grid with their sidecar."""
    scan, method = member.scan, job.method
    recipe = replace(recipe, version=segmentation.version or recipe.version)
    labels, measures = measure_segmentation(segmentation, member)
    voxels = np.asfortranarray(labels.data, dtype=np.uint8)
    provenance = {
        "Sources": [f"bids:raw:{each.scan.source}" for each in job.inputs],
        "Method": method.id,
        "Tool": {"Name": recipe.tool, "Version": recipe.version, "Options": recipe.options},
        "Fingerprint": job.fingerprint,
    }
    path = derivatives.labels(scan, method)
    description = f"Subcortical structures labelled by {method.id}, with FreeSurfer's ids."
    write_json(sidecar(path), {"Description": description, "SpatialReference": "orig"} | provenance)
    write_image(path, Image(voxels, labels.affine), like=scan.path)
    template = None
    if segmentation.template and member == job.members[0]:
        template = derivatives.template(job)
        about = {
            "Description": f"The within-person template of {method.id}.",
            "SkullStripped": member.placement.skull_stripped,
            "Defaced": True,
            "SpatialReference": f"bids::{_inside(derivatives, template)}",
        }
        write_json(sidecar(template), about | provenance)
        placement = _placement_in_template(job, segmentation)
        write_image(template, without_face(read_image(segmentation.template), placement))
    change_map = None
    if segmentation.change_map:
        change_map = derivatives.change_map(scan, method)
        write_json(sidecar(change_map), _about_change(derivatives, job, segmentation) | provenance)
        write_image(change_map, read_image(segmentation.change_map))
    return Result(
        method,
        scan.source,
        recipe,
        made=now(),
        fingerprint=job.fingerprint,
        inputs={each.scan.source: each.sha256 for each in job.inputs},
        labels=_inside(derivatives, path),
        labels_sha256=hashlib.sha256(voxels.T.data).hexdigest(),
        template=_inside(derivatives, template) if template else None,
        structures=measures,
        change_map=_inside(derivatives, change_map) if change_map else None,
        scale=segmentation.scale,
        notes=segmentation.notes,
    )


def _about_change(
    derivatives: Derivatives, job: Job, segmentation: Segmentation
) -> dict[str, object]:
    about: dict[str, object] = {
        "Description": "How much larger each place is in this scan than in the person's template: "
        "100 times the logarithm of the ratio of volumes. It is 0 where nothing was measured.",
        "Units": "%",
        "SpatialReference": f"bids::{_inside(derivatives, derivatives.template(job))}",
    }
    if scale := segmentation.scale:
        about["SkullScale"] = {
            "MeasuredPercent": scale.measured_pct,
            "StandardErrorPercent": scale.error_pct,
            "RemovedPercent": scale.removed_pct,
        }
    return about


def _placement_in_template(job: Job, segmentation: Segmentation) -> Placement:
    """A template lies in the world of its labels if they have one, or else at the mean pose."""
    first = job.members[0].placement
    if segmentation.labels_to_scan is not None:
        matrix = np.linalg.inv(segmentation.labels_to_scan) @ first.template_to_scan
        return replace(first, template_to_scan=matrix.tolist())
    fits = [np.array(member.placement.template_to_scan) for member in job.members]
    size = np.mean([np.linalg.inv(rigid_part(fit)) @ fit for fit in fits], axis=0)
    matrix = rigid_part(np.mean(fits, axis=0)) @ size
    worst = min(member.placement.fit for member in job.members)
    return replace(first, template_to_scan=matrix.tolist(), fit=worst)


def deface_templates(derivatives: Derivatives, record: ParticipantRecord) -> None:
    """Version 0.1.0 stored them as the tool made them."""
    results = (*record.results, *record.shelved_results)
    for path in (derivatives.root / result.template for result in results if result.template):
        if derivatives.is_inside(path, record.participant_id) and path.is_file():
            about = read_json(sidecar(path)) if sidecar(path).is_file() else {}
            if not about.get("Defaced"):
                image = read_image(path)
                write_image(path, without_face(image, place(image)))
                write_json(sidecar(path), about | {"Defaced": True})


def made_by(image: Path) -> str | None:
    """The fingerprint of the last job that began to write this image, where that is known."""
    try:
        return read_json(sidecar(image)).get("Fingerprint")
    except UserError:
        return None


def _inside(derivatives: Derivatives, path: Path) -> str:
    return path.relative_to(derivatives.root).as_posix()
