"""A small dataset, stand-in installations and the app, in one folder."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import nibabel as nib
import numpy as np

from bids_scanrescan.study.structures import STRUCTURES
from tests import standins
from tests.datasets import app, named_files, read_tsv, scan_path

# The scans of the simulated study that all benches draw on.
A1, A2, B1, B2 = (f"sub-01_ses-{visit}_run-{run}" for visit in (1, 2) for run in (1, 2))
OTHER = "sub-02_ses-1_run-1"
LABEL_OF = {(each.name, each.hemisphere): each.label for each in STRUCTURES}


def true_labels(simulated, name):
    return scan_path(simulated / "derivatives" / "truth", f"{name}_dseg.nii.gz")


def dice(first, second):
    """Over all structures, of two files on one grid."""
    a, b = nib.load(first), nib.load(second)
    np.testing.assert_allclose(a.affine, b.affine, atol=1e-3)
    a, b = np.asarray(a.dataobj), np.asarray(b.dataobj)
    return 2 * np.sum((a == b) & (a > 0)) / (np.sum(a > 0) + np.sum(b > 0))


def stated(volumes, column=1):
    """A stand-in's note of the counts (0) or volumes (1) that it wrote, by label id."""
    return {int(label): values[column] for label, values in volumes.items()}


@dataclass
class Bench:
    simulated: Path
    folder: Path
    inside: str = "."  # where the dataset and the output lie

    @property
    def bids(self):
        return self.folder / self.inside / "bids"

    @property
    def out(self):
        return self.folder / self.inside / "out"

    @property
    def subjects(self):
        return self.out / "sourcedata" / "freesurfer"

    def add(self, source, name=None):
        named_files(self.bids, name or source)
        return shutil.copyfile(scan_path(self.simulated, source), self.scan(name or source))

    def add_moved(self, name):
        """Far enough from the others that a lost transform shows. Returns its true labels."""
        move = nib.affines.from_matvec(nib.eulerangles.euler2mat(0.15), [12, -9, 6])
        truth = shutil.copy(true_labels(self.simulated, name), self.folder)
        for path in (self.add(name), truth):
            image = nib.load(path)
            nib.save(nib.Nifti1Image(np.asarray(image.dataobj), move @ image.affine), path)
        return truth

    def scan(self, name):
        return scan_path(self.bids, name)

    def mark(self, name):
        """How the stand-ins know this scan."""
        return f"{nib.load(self.scan(name)).get_fdata().sum():.0f}"

    def install(self, tool, *arguments, folder=None, **settings):
        known = {"scan": scan_path(self.simulated, A1), "labels": true_labels(self.simulated, A1)}
        install = getattr(standins, f"install_{tool}")
        return install(self.folder / (folder or tool), *arguments, **known, **settings)

    def run(self, *options, level="participant", status=0):
        """Returns all that it printed."""
        done = app(self.bids, self.out, level, *options)
        printed = done.stdout + done.stderr
        assert done.returncode == status, printed
        assert "Traceback" not in printed
        return printed

    def rows(self, name, method):
        person = name.partition("_")[0]
        table = read_tsv(self.out / person / f"{person}_volumes.tsv")
        return table[(table.method == method) & table.source.str.contains(f"/{name}_T1w")]

    def volumes(self, name, method, column="volume_mm3"):
        rows = self.rows(name, method).set_index(["structure", "hemisphere"])
        return {LABEL_OF[key]: float(value) for key, value in rows[column].items()}

    def why_invalid(self, name, method):
        rows = self.rows(name, method)
        assert set(rows.qc) == {"invalid"}
        (reason,) = set(rows.qc_reason)
        return reason

    def labels(self, name, method):
        tool, _, stream = method.partition("-")
        entities = f"seg-{tool}" + (f"_desc-{stream}" if stream else "")
        return scan_path(self.out, f"{name}_{entities}_dseg.nii.gz")
