"""The built-in method's accuracy and precision on OASIS's scans.

    python -m benchmarks.builtin [accuracy ageing rescans]

benchmarks/builtin_change.py measures how well it finds change, and builtin_cost.py what it costs.
"""

import argparse
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from bids_scanrescan.builtin.placement import place
from bids_scanrescan.builtin.streams import segment_alone, segment_together
from bids_scanrescan.imaging.overlap import dice
from bids_scanrescan.io.images import read_labels, read_scan
from bids_scanrescan.study.structures import BY_LABEL
from tests.builtin.oasis import RESCANNED, manual_labels, scan_path

NAMES = pd.Series({label: each.name for label, each in BY_LABEL.items()}, name="structure")


@cache
def alone(dataset, person, visit):
    image = read_scan(scan_path(dataset, person, visit))
    return segment_alone(image, place(image))


def visits(dataset, person):
    return [read_scan(scan_path(dataset, person, visit)) for visit in (1, 2)]


def together(*images):
    return segment_together(images, [place(image) for image in images])[0]


def change(first, second):
    """In percent of the two volumes' mean."""
    a, b = pd.Series(first.volumes), pd.Series(second.volumes)
    return 200 * (b - a) / (a + b)


def show(title, table, digits=2):
    print(f"\n{title}\n{table.round(digits).to_string()}", flush=True)


def by_structure(table):
    return pd.concat([table.groupby(NAMES).mean(), table.mean().to_frame("mean").T])


def accuracy(dataset):
    people = sorted(path.name[4:] for path in dataset.glob("sub-*"))
    scores = pd.DataFrame(
        {p: dice(alone(dataset, p, 1).labels, manual_labels(dataset, p, 1)) for p in people}
    )
    show("Dice with the manual labels, %", by_structure(scores.assign(all=scores.mean(axis=1))), 1)
    ours = pd.DataFrame({p: alone(dataset, p, 1).volumes for p in people})
    manual = pd.DataFrame({p: counted(manual_labels(dataset, p, 1)) for p in people})
    ours, manual = (each.groupby(NAMES).sum().T for each in (ours, manual))
    brains = [read_scan(scan_path(dataset, p, 1)) for p in people]
    size = np.c_[[np.count_nonzero(b.data) * b.voxel_volume for b in brains], np.ones(len(people))]
    ours_left, manual_left = (x - size @ np.linalg.lstsq(size, x)[0] for x in (ours, manual))
    agreement = {"r": ours.corrwith(manual), "r given brain size": ours_left.corrwith(manual_left)}
    show("Volumes against manual", pd.DataFrame(agreement).assign(ratio=(ours / manual).mean()))


def counted(labels):
    return pd.Series({n: np.sum(labels.data == n) * labels.voxel_volume for n in BY_LABEL})


def ageing(dataset):
    """Beside FastSurfer, from 18 years (sub-0005) to 73 with dementia (sub-0003)."""
    root, over, overlap = dataset.with_name("oasis-ageing"), {}, {}
    for path in sorted(root.glob("derivatives/fastsurfer/sub-*/anat/*_dseg.nii.gz")):
        person = path.parts[-3]
        image = read_scan(root / person / f"anat/{person}_T1w.nii.gz")
        ours, theirs = segment_alone(image, place(image)), read_labels(path)
        sums = [x.groupby(NAMES).sum() for x in (pd.Series(ours.volumes), counted(theirs))]
        over[person], overlap[person] = sums[0] / sums[1], pd.Series(dice(ours.labels, theirs))
    over = pd.DataFrame(over).assign(relative=lambda x: x["sub-0003"] / x["sub-0005"])
    show("Volume over FastSurfer's", over)
    show("Dice with FastSurfer, %", pd.DataFrame(overlap).groupby(NAMES).mean(), 1)


def rescans(dataset):
    streams = {
        "builtin-cross": lambda person: [alone(dataset, person, visit) for visit in (1, 2)],
        "builtin-long": lambda person: together(*visits(dataset, person)),
    }
    for name, segment in streams.items():
        errors = pd.DataFrame({person: change(*segment(person)).abs() for person in RESCANNED})
        errors["all"] = errors.mean(axis=1)
        table = by_structure(errors)
        table.loc["tissue"] = errors[NAMES != "lateral_ventricle"].mean()
        show(f"Absolute rescan difference of {name}, %", table)


def main(description, *every):
    parts = {part.__name__: part for part in every}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", metavar="|".join(parts))
    parser.add_argument("--dataset", type=Path, default=Path("../shared/data/oasis-retest"))
    args = parser.parse_args()
    with threadpool_limits(1), np.errstate(all="raise", under="ignore"):
        for name in args.parts or parts:
            parts[name](args.dataset)


if __name__ == "__main__":
    main(__doc__, accuracy, ageing, rescans)
