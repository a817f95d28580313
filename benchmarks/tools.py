"""Our own CPU time around each external tool, and how well its runs share the CPUs.

    python -m benchmarks.tools [--data ../shared/data] [--only first samseg-long]

The tools are the tests' stand-ins, on two scans of a real whole head of 256³ voxels; their own CPU
time is taken off. Exits 1 if a method costs more than 5 CPU s a scan, or ignores a limit.
"""

import argparse
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import nibabel as nib
import numpy as np
from scipy.ndimage import shift

from tests.datasets import APP, named_files, scan_path
from tests.standins import Home, install_freesurfer, install_fsl

METHODS = (
    "first",
    "freesurfer-cross",
    "freesurfer-long",
    "samseg-cross",
    "samseg-long",
    "synthseg",
)
SCANS = ("sub-01_ses-1", "sub-01_ses-2")
MOST_CPU_S = 5.0
TOOL_SECONDS = 10


def write_pair(head: Path, dataset: Path) -> None:
    image, rng = nib.load(head), np.random.default_rng(0)
    named_files(dataset, *SCANS)
    for name, voxels in zip(SCANS, (0, 2.5), strict=True):
        data = shift(image.get_fdata(dtype=np.float32), voxels, order=1)
        data = np.abs(data + rng.normal(0, 3, data.shape)).astype(np.int16)
        nib.save(nib.Nifti1Image(data, image.affine), scan_path(dataset, name))


def cpu_seconds(*words: object) -> float:
    def used() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = used()
    done = subprocess.run([APP, *map(str, words)], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return used() - before


def take_calls(homes: list[Home]) -> list[dict]:
    calls = [call for home in homes for call in home.calls()]
    for home in homes:
        (home.path / "calls.jsonl").unlink(missing_ok=True)
    return calls


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--only", nargs="+", choices=(*METHODS, "parallel"))
    args = parser.parse_args()
    mri = args.data.resolve() / "heads" / "aomic-freesurfer" / "sub-0001" / "mri"
    known = {"scan": mri / "orig.mgz", "labels": mri / "aseg.mgz", "voxel_mm": 1}
    good = True
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        dataset, screened = folder / "bids", folder / "screened"
        write_pair(known["scan"], dataset)
        homes = [install_fsl(folder / "fsl", **known), install_freesurfer(folder / "fs", **known)]
        where = ("--tool-home", f"first={homes[0].path}", f"freesurfer={homes[1].path}")

        # Importing labels for nobody leaves the checks that all methods of a run share.
        nobody = named_files(folder / "nobody", "sub-none_dseg.nii.gz")
        (nobody / "dseg.tsv").write_text("index\tname\n1\tBrain-Stem\n")
        checks = (dataset, screened, "participant", "--methods", "nobody", "-d", nobody)
        shared, start_up = cpu_seconds(*checks), cpu_seconds(*checks)
        each = (shared - start_up) / len(SCANS)
        print(f"Start-up: {start_up:.1f} CPU s. Checks that all methods share: {each:.1f} a scan.")

        def run(method: str, *options: str) -> tuple[float, list[dict]]:
            output = shutil.copytree(screened, Path(tempfile.mkdtemp(dir=folder)) / "out")
            words = (dataset, output, "participant", "--methods", method, *where, *options)
            return cpu_seconds(*words), take_calls(homes)

        for method in (each for each in METHODS if each in (args.only or METHODS)):
            total, calls = run(method)
            ours = (total - start_up - sum(call["cpu"] for call in calls)) / len(SCANS)
            good &= ours <= MOST_CPU_S
            print(f"{method}: {ours:.1f} CPU s a scan", flush=True)

        homes[1].configure(seconds=TOOL_SECONDS, voxel_mm=3)
        limits = (("2", "8", True), ("1", "8", False), ("2", "6", False))
        for nprocs, mem_gb, together in limits if "parallel" in (args.only or ["parallel"]) else ():
            _, calls = run("freesurfer-cross", "--nprocs", nprocs, "--mem-gb", mem_gb)
            span = max(call["ended"] for call in calls) - min(call["started"] for call in calls)
            at_once = sum(call["ended"] - call["started"] for call in calls) / span
            good &= (at_once > 1.5) == together
            print(f"{nprocs} CPUs, {mem_gb} GB, runs of 4 GB: {at_once:.2f} at once", flush=True)
    return 0 if good else 1


if __name__ == "__main__":
    sys.exit(main())
