import shutil
from dataclasses import dataclass
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest

from bids_scanrescan.derivatives.paths import Derivatives
from bids_scanrescan.reports.review.page import write_review_page
from bids_scanrescan.study.options.simulated_design import SimulatedDesign
from bids_scanrescan.workflows.simulate import simulate
from tests.datasets import app
from tests.reports.review.rater import sign, volumes_in


@dataclass(frozen=True)
class Study:
    dataset: Path
    output: Path


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """Two people seen twice, run through the participant level with two sets of labels.

    In `spoiled`, sub-01's second scan lacks its left hippocampus and has a third less right
    caudate. sub-02 also has a third visit, whose file is damaged.
    """
    root = tmp_path_factory.mktemp("qc")
    dataset, spoiled = root / "bids", root / "spoiled"
    simulate(dataset, SimulatedDesign(people=2, visits=2, runs=1, voxel_mm=2.0))
    truth = dataset / "derivatives" / "truth"
    shutil.copytree(truth, spoiled)
    path = spoiled / "sub-01/ses-2/anat/sub-01_ses-2_dseg.nii.gz"
    labels = nib.load(path)
    ids = np.asarray(labels.dataobj).copy()
    ids[ids == 17] = 0
    caudate = np.argwhere(ids == 50)
    ids[tuple(caudate[np.argsort(caudate[:, 1])[: len(caudate) // 3]].T)] = 0
    nib.save(nib.Nifti1Image(ids, labels.affine), path)
    damaged = dataset / "sub-02/ses-3/anat/sub-02_ses-3_T1w.nii.gz"
    damaged.parent.mkdir(parents=True)
    damaged.write_bytes(b"not an image")
    methods = ["--methods", "truth", "spoiled", "-d", f"truth={truth}", f"spoiled={spoiled}"]
    done = app(dataset, root / "out", "participant", *methods)
    assert done.returncode == 1, done.stderr
    return Study(dataset, root / "out")


@pytest.fixture
def output(study, tmp_path):
    return shutil.copytree(study.output, tmp_path / "a folder #1")


@pytest.fixture(scope="session")
def review(study, tmp_path_factory):
    """A review page that tests only read. Each test's browser has its own storage."""
    output = shutil.copytree(study.output, tmp_path_factory.mktemp("review") / "a folder #1")
    return write_review_page(Derivatives(output), volumes_in(output))


@pytest.fixture
def page(review, open_page):
    """The review page, with Ada rating."""
    page = open_page(review)
    sign(page)
    return page


@pytest.fixture
def own_page(output, open_page):
    """The same in `output`, which the test may change."""
    page = open_page(write_review_page(Derivatives(output), volumes_in(output)))
    sign(page)
    return page
