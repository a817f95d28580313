import shutil
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

from bids_scanrescan.study.options.simulated_design import SimulatedDesign
from bids_scanrescan.workflows.simulate import simulate
from tests.datasets import app, digests


@dataclass
class Study:
    """A simulated dataset, whose true labels are the cheapest method there is."""

    bids: Path
    out: Path
    seconds: float = 0.0

    def words(self, *options, level="participant"):
        truth = ("--methods", "truth", "--derivatives", f"truth={self.bids}/derivatives/truth")
        method = truth if level == "participant" and "--methods" not in options else ()
        return [str(word) for word in (self.bids, self.out, level, *method, *options)]

    def run(self, *options, level="participant", status=0):
        done = app(*self.words(*options, level=level))
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done

    def results(self, person="sub-"):
        return digests(self.out, f"{person}*_dseg.nii.gz") | digests(self.out, f"{person}*.tsv")

    def copy(self, folder):
        bids = shutil.copytree(self.bids, folder / "bids")
        if self.out.exists():
            shutil.copytree(self.out, folder / "out")
        return Study(bids, folder / "out", self.seconds)


@pytest.fixture(scope="session")
def simulated(tmp_path_factory, place_once):
    folder = tmp_path_factory.mktemp("simulated")
    simulate(folder / "bids", SimulatedDesign(people=3, visits=2, runs=1, voxel_mm=2.5))
    return Study(folder / "bids", folder / "out")


@pytest.fixture(scope="session")
def finished(simulated, tmp_path_factory):
    """All three people, run once. `seconds` is how long one of them took."""
    study = simulated.copy(tmp_path_factory.mktemp("finished"))
    start = time.monotonic()
    study.run("--participant-label", "01")
    study.seconds = time.monotonic() - start
    study.run()
    return study


@pytest.fixture
def fresh(simulated, tmp_path, no_slices):
    return simulated.copy(tmp_path)


@pytest.fixture
def done(finished, tmp_path, no_slices):
    return finished.copy(tmp_path)
