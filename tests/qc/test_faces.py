from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from nibabel.affines import apply_affine
from scipy import ndimage

from bids_scanrescan.builtin.placement import place
from bids_scanrescan.derivatives.paths import Derivatives
from bids_scanrescan.imaging.geometry import resample_labels, shrink
from bids_scanrescan.io.images import read_labels, read_scan, write_image
from bids_scanrescan.qc.faces import without_face
from bids_scanrescan.reports.participant.page import write_participant_page
from bids_scanrescan.study.image import Image
from bids_scanrescan.study.methods import Method
from bids_scanrescan.study.participant_record import Content, ParticipantRecord, Result, ScanRecord
from bids_scanrescan.study.records import Examination, Recipe, StructureMeasure
from bids_scanrescan.study.structures import BY_LABEL

LABELS = "oasis-ageing/derivatives/fastsurfer/sub-0002/anat/sub-0002_dseg.nii.gz"


@pytest.fixture(scope="module")
def head(shared_data):
    """A head with its face, and how deep under the skin each voxel lies."""
    image = shrink(read_scan(shared_data / "oasis-ageing/sub-0002/anat/sub-0002_T1w.nii.gz"), 2)
    solid = ndimage.binary_fill_holes(ndimage.binary_closing(image.data > 15, iterations=3))
    return image, place(image), 2 * ndimage.distance_transform_edt(solid)


@pytest.mark.parametrize("is_found", [True, False])
def test_no_skin_is_left_and_the_structures_are(shared_data, head, is_found):
    image, placement, depth = head
    shown = without_face(image, placement if is_found else replace(placement, fit=0.0))
    skin = (depth > 0) & (depth <= 2) & (image.data > 15)
    assert np.mean(shown.data[skin] > 0) < 0.02
    labels = read_labels(shared_data / LABELS)
    ids = resample_labels(labels, image.data.shape, image.affine).data
    inside = np.isin(ids, list(BY_LABEL))
    assert np.mean(shown.data[inside] == image.data[inside]) >= (1 if is_found else 0.9)


def drawn(folder, image, placement, labels):
    """Every file that is drawn from a scan: the person's page and the review page's images."""
    source, out = "sub-1/anat/sub-1_T1w.nii", Derivatives(folder / "out")
    write_image(folder / source, image)
    seen = Examination(placement, "", image.data.shape, (2, 2, 2), {})
    scan = ScanRecord(source, "n/a", "n/a", Content("", ""), examination=seen)
    measures = (StructureMeasure(17, 1, 1, 1, 1, "pass"),)
    result = Result(Method("a", "a"), source, Recipe("a", "1"), "", structures=measures)
    result = replace(result, labels=str(labels), labels_sha256="abc")
    record = ParticipantRecord("sub-1", 2, "", scans=(scan,), results=(result,))
    files = [write_participant_page(out, folder, record), *sorted(out.figures("sub-1").iterdir())]
    assert len(files) == 3
    return list(map(Path.read_text, files))


def test_nothing_on_a_page_depends_on_the_face(shared_data, head, tmp_path):
    image, placement, depth = head
    labels = read_labels(shared_data / LABELS)
    ids = resample_labels(labels, image.data.shape, image.affine).data
    voxels = np.moveaxis(np.indices(ids.shape), 0, -1)
    world = apply_affine(image.affine, voxels)
    ahead, above = np.moveaxis(world - world[np.isin(ids, (26, 58))].mean(axis=0), -1, 0)[1:]
    # Measured from the accumbens: the eyes, nose and cheeks, and the skin of the brow.
    face = (ahead > 35) & (above < -35) | (ahead > 0) & (above < 20) & (depth <= 2)
    assert np.count_nonzero(image.data[face] > 15) * 8 > 50_000  # mm3

    def drawn_with_other(part):
        data = np.where(part, image.data[::-1, ::-1], image.data)
        return drawn(tmp_path, Image(data, image.affine), placement, shared_data / LABELS)

    as_it_is = drawn_with_other(False)
    assert drawn_with_other(face) == as_it_is
    assert drawn_with_other(ids == 17) != as_it_is
