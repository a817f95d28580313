import os

import pytest

from bids_scanrescan.study.options.simulated_design import SimulatedDesign
from bids_scanrescan.workflows.simulate import simulate
from tests.workflows.tools.bench import Bench

TOOL_VARIABLES = ("FSLDIR", "FREESURFER_HOME", "FS_LICENSE", "FSLOUTPUTTYPE", "SUBJECTS_DIR")
TOOL_VARIABLES += ("FREESURFER_FSPYTHON", "FREESURFER_HOME_FSPYTHON", "FS_V8_XOPTS")


@pytest.fixture(scope="session")
def coarse_study(tmp_path_factory, place_once):
    folder = tmp_path_factory.mktemp("coarse") / "bids"
    simulate(folder, SimulatedDesign(people=2, visits=2, runs=2, voxel_mm=3.0))
    return folder


@pytest.fixture
def bench(coarse_study, tmp_path, no_real_tools, no_slices):
    return Bench(coarse_study, tmp_path)


@pytest.fixture(scope="module")
def no_real_tools():
    """A developer's own FSL or FreeSurfer must not be found."""
    with pytest.MonkeyPatch.context() as patch:
        for name in TOOL_VARIABLES:
            patch.delenv(name, raising=False)
        patch.setenv("PATH", os.defpath)
        yield patch
