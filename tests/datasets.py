"""Datasets of empty files, and the commands as a user runs them."""

import hashlib
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from tempfile import TemporaryFile

import nibabel as nib
import pandas as pd

from bids_scanrescan.cli.app import main

APP = str(Path(sys.executable).with_name("bids_scanrescan"))
TOOLBOX = str(Path(sys.executable).with_name("scanrescan"))


def named_files(root, *names):
    """`sub-01_ses-a_run-1` becomes an empty `sub-01/ses-a/anat/sub-01_ses-a_run-1_T1w.nii.gz`."""
    root.mkdir(parents=True, exist_ok=True)
    (root / "dataset_description.json").write_text('{"Name": "x", "BIDSVersion": "1.10.0"}')
    for name in names:
        path = scan_path(root, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    return root


def scan_path(root, name):
    folders = [part for part in name.split("_") if part.startswith(("sub-", "ses-"))]
    return root.joinpath(*folders, "anat", name if "." in name else f"{name}_T1w.nii.gz")


def app(*words):
    """The BIDS App in this process, which saves importing the package each time."""
    words = list(map(str, words))
    # Files, so that what forked workers print is caught too.
    with TemporaryFile("a+", encoding="utf-8") as out, TemporaryFile("a+", encoding="utf-8") as err:
        with redirect_stdout(out), redirect_stderr(err):
            status = main(words)
        out.seek(0)
        err.seek(0)
        return subprocess.CompletedProcess(words, status, out.read(), err.read())


def read_tsv(path):
    return pd.read_csv(path, sep="\t", dtype=str, keep_default_na=False)


def digests(root, pattern="*"):
    files = (path for path in root.rglob(pattern) if path.is_file())
    return {str(p.relative_to(root)): hashlib.sha256(p.read_bytes()).hexdigest() for p in files}


def assert_faceless(template):
    """Its lower front edge, where the eyes and nose would be, is blank, and its middle is not."""
    data = nib.as_closest_canonical(nib.load(template)).get_fdata()
    blank = data == data.min()
    assert blank[:, -2:, :2].all()
    assert blank[tuple(slice(3 * n // 8, 5 * n // 8) for n in data.shape)].mean() < 0.01
