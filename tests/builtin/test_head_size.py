"""The intracranial volume, beside the published eTIV and in scans that cannot give one."""

import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

from bids_scanrescan.builtin.head_size import HeadSizeUnknown, intracranial
from bids_scanrescan.builtin.placement import place
from bids_scanrescan.cli.app import main
from bids_scanrescan.imaging.geometry import crop, to_ras
from bids_scanrescan.io.images import read_labels, read_scan
from bids_scanrescan.study.image import Image


def millilitres(image):
    return intracranial(image, place(image)).volume_mm3 / 1000


@pytest.fixture(scope="module")
def head(shared_data):
    folder = shared_data / "heads/aomic-freesurfer/sub-0002/mri"
    image = to_ras(read_scan(folder / "orig.mgz"))
    placement = place(image)
    return image, to_ras(read_labels(folder / "aseg.mgz")).data, placement


@pytest.mark.parametrize(("person", "etiv"), [("0001", 1344), ("0002", 1147), ("0003", 1454)])
def test_it_agrees_with_the_figures_that_oasis_publishes(shared_data, person, etiv):
    scan = shared_data / f"oasis-ageing/sub-{person}/anat/sub-{person}_T1w.nii.gz"
    assert millilitres(read_scan(scan)) == pytest.approx(etiv, rel=0.08)


def test_the_stored_outline_holds_the_volume_and_the_brain(head):
    image, aseg, placement = head
    found = intracranial(image, placement)
    fraction = found.fraction
    assert fraction.data.sum() * fraction.voxel_volume == pytest.approx(found.volume_mm3, rel=0.005)
    to_outline = np.linalg.inv(fraction.affine) @ image.affine
    voxels = to_outline[:3, :3] @ np.argwhere(aseg)[::50].T + to_outline[:3, 3:]
    assert ndimage.map_coordinates(fraction.data, voxels, order=1).mean() > 0.98


def test_a_stripped_scan_has_none(rescans):
    images, placements = rescans
    with pytest.raises(HeadSizeUnknown, match="stripped"):
        intracranial(images[0], placements[0])


def test_a_scan_without_the_top_of_the_head_has_none(head):
    image, aseg, placement = head
    top = np.flatnonzero(aseg.any(axis=(0, 1)))[-1]
    short = crop(image, np.s_[0:256, 0:256, 0 : top - 15])
    with pytest.raises(HeadSizeUnknown, match="outside this scan"):
        intracranial(short, placement)


def test_an_offset_and_a_gain_change_nothing(head):
    image, _, placement = head
    plain = intracranial(image, placement).volume_mm3
    other = intracranial(Image(3 * image.data + 500, image.affine), placement).volume_mm3
    assert other == pytest.approx(plain, rel=1e-3)


def test_two_scanners_agree_and_the_app_adjusts_for_it(shared_data, tmp_path):
    dataset, out = tmp_path / "in", tmp_path / "out"
    for visit in (1, 2):
        anat = dataset / f"sub-1/ses-{visit}/anat"
        anat.mkdir(parents=True)
        head = shared_data / f"heads/two-scanners_scanner{visit}_T1w.nii.gz"
        shutil.copy(head, anat / f"sub-1_ses-{visit}_T1w.nii.gz")
    (dataset / "dataset_description.json").write_text('{"Name": "x", "BIDSVersion": "1.10.0"}')
    command = [str(dataset), str(out), "--nprocs", "1"]
    assert main([*command, "participant", "--methods", "builtin-cross"]) == 0
    assert main([*command, "group", "--adjust-head-size", "ratio"]) == 0
    plain, adjusted = (
        pd.read_csv(out / f"group/{name}.tsv", sep="\t").pivot_table(
            "volume_mm3", "session_id", "structure"
        )
        for name in ("volumes", "volumes_adjusted")
    )
    assert plain.icv.max() / plain.icv.min() < 1.02
    expected = plain.hippocampus * plain.icv.mean() / plain.icv
    assert adjusted.hippocampus.tolist() == pytest.approx(expected.tolist())


def test_defacing_that_cuts_the_brain_moves_it_little(head):
    image, aseg, placement = head
    _, y, z = np.indices(aseg.shape, sparse=True)
    forwards = np.broadcast_to(y - z, aseg.shape)
    kept = forwards < np.percentile(forwards[aseg > 0], 98)
    plain = intracranial(image, placement).volume_mm3 / 1000
    assert millilitres(Image(image.data * kept, image.affine)) == pytest.approx(plain, rel=0.02)
