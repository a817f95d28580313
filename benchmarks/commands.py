"""Every command as users call it, on small and large inputs.

    python -m benchmarks.commands [heads] [methods] [people] [others]

All four take about ten CPU minutes.
"""

import argparse
import re
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.app import timed
from benchmarks.builtin_cost import write_study
from bids_scanrescan.io.images import read_scan
from tests.datasets import APP, TOOLBOX, read_tsv

HEAD = Path("../shared/data/heads/studyforrest_T1w.nii.gz")
TWO_CPUS = ("--nprocs", 2)


def simulated(folder, people, *options):
    study = folder / "study"
    title = f"simulate, {people} people of 4 scans"
    timed(title, TOOLBOX, "simulate", study, "--people", people, *options)
    return study


def imported(study, count):
    """Options that run the study's true labels under `count` names."""
    names = [f"m{number}" for number in range(count)]
    folders = [f"{name}={study}/derivatives/truth" for name in names]
    return ("--methods", *names, "--derivatives", *folders, *TWO_CPUS)


def write_heads(study):
    return write_study(study, [read_scan(HEAD)], 2)


def heads(folder):
    with ProcessPoolExecutor(1) as pool:  # or every later command would inherit its peak memory
        study = pool.submit(write_heads, folder / "study").result()
    builtin = ("--methods", "builtin", *TWO_CPUS)
    timed("participant, two heads at 0.7 mm", APP, study, folder / "out", "participant", *builtin)
    change = ("--structures", "hippocampus-L", "--picture-change", "none", *builtin)
    timed("sensitivity, the same, one copy", TOOLBOX, "sensitivity", study, folder / "out", *change)


def methods(folder):
    study = simulated(folder, 3)
    for count in (2, 10):
        for level in ("participant", "group"):
            title = f"{level}, {count} imported methods"
            timed(title, APP, study, folder / f"out{count}", level, *imported(study, count))


def write_copy(model, study, output, name, rng):
    """Another participant with the files and results of `model`, and slightly other volumes."""
    for scan in (study / model).rglob("*_T1w.*"):
        link = study / str(scan.relative_to(study)).replace(model, name)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(scan)
    for dates in (study / model).rglob("*.tsv"):
        copy = study / str(dates.relative_to(study)).replace(model, name)
        copy.write_text(dates.read_text().replace(model, name))
    (output / name).mkdir()
    for path in (output / model).glob("*.*"):
        text = re.sub(r'("voxel_digest": ")', rf"\1{name}", path.read_text().replace(model, name))
        (output / name / path.name.replace(model, name)).write_text(text)
    path = output / name / f"{name}_volumes.tsv"
    table = read_tsv(path)
    sizes = rng.normal(1, 0.08) + rng.normal(0, 0.01, len(table))
    table["volume_mm3"] = pd.to_numeric(table["volume_mm3"], errors="coerce") * sizes
    table.to_csv(path, sep="\t", index=False, na_rep="n/a")


def people(folder):
    study, output = simulated(folder, 2, "--voxel-mm", 2), folder / "out"
    options, rng, made = imported(study, 2), np.random.default_rng(0), 2
    timed("participant, those two, 2 methods", APP, study, output, "participant", *options)
    for count in (30, 1000):
        for number in range(made, count):
            write_copy("sub-01", study, output, f"sub-x{number}", rng)
        made = count
        timed(f"group, {count} people", APP, study, output, "group", *options)
        timed("  with --reports-only", APP, study, output, "group", "--reports-only")
        timed("  stats", TOOLBOX, "stats", output, "-o", folder / f"stats{count}")
        change = ("--change", 2, "--true-change-sd", 1)
        timed("  plan", TOOLBOX, "plan", output, *change)
        timed("  assess", TOOLBOX, "assess", output, output, "--tsv")
        timed("  slurm", TOOLBOX, "slurm", study, folder / f"jobs{count}")


def others(folder):
    timed("doctor", TOOLBOX, "doctor")
    timed("demo", TOOLBOX, "demo", folder / "demo")


def main():
    parts = {part.__name__: part for part in (heads, methods, people, others)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="|".join(parts))
    for name in parser.parse_args().parts or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
