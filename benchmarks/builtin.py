"""The built-in method's accuracy, precision and sensitivity on oasis-retest.

    python -m benchmarks.builtin [accuracy] [rescans] [sensitivity] [consistency] [hardships]

All five take about eight CPU minutes. benchmarks/builtin_cost.py times the whole command.
"""

import argparse
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import ndimage
from threadpoolctl import threadpool_limits

from benchmarks.builtin_losses import KINDS, LEFT, poisson
from bids_scanrescan.builtin.placement import place
from bids_scanrescan.builtin.streams import segment_alone, segment_together
from bids_scanrescan.imaging.atrophy import resampled, true_change
from bids_scanrescan.imaging.overlap import dice
from bids_scanrescan.io.images import read_scan
from bids_scanrescan.study.image import Image
from bids_scanrescan.study.structures import BY_LABEL
from tests.builtin.oasis import RESCANNED, manual_labels, scan_path

# Their manual labels had no part in choosing any setting.
LEFT_OUT = ("0061", "0092", "0111", "0145", "0300", "0379")
LOSSES = (2, 4, 8)
NAMES = pd.Series({label: each.name for label, each in BY_LABEL.items()}, name="structure")
SIDES = pd.Series({label: each.hemisphere for label, each in BY_LABEL.items()})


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
    summary = {"all": scores.mean(axis=1), "left out": scores[list(LEFT_OUT)].mean(axis=1)}
    show("Dice with the manual labels, %", by_structure(scores.assign(**summary)), 1)


def rescans(dataset):
    streams = {
        "builtin-cross": lambda person: [alone(dataset, person, visit) for visit in (1, 2)],
        "builtin-long": lambda person: together(*visits(dataset, person)),
    }
    for name, segment in streams.items():
        errors = pd.DataFrame({person: change(*segment(person)).abs() for person in RESCANNED})
        errors["all"] = errors.mean(axis=1)
        show(f"Absolute rescan difference of {name}, %", by_structure(errors))


def sensitivity(dataset):
    """Each kind of loss meets each size once, each size in another person."""
    runs = []
    for turn, person in enumerate(RESCANNED):
        first, second = visits(dataset, person)
        control = together(first, resampled(second))
        outlines = {"own": control[1].labels, "manual": manual_labels(dataset, person, 2)}
        for offset, (kind, (deformation_of, outline, halves)) in enumerate(KINDS.items()):
            loss = LOSSES[(turn + offset) % len(LOSSES)]
            for chosen in halves:
                deformation = deformation_of(outlines[outline], chosen, loss)
                changed = together(first, resampled(second, deformation))
                ratios = [
                    pd.Series(b.volumes) / pd.Series(a.volumes) for a, b in (changed, control)
                ]
                run = {
                    "found": 100 * (ratios[0] / ratios[1] - 1),
                    "true": pd.Series(true_change(outlines[outline], deformation)),
                    "chosen": NAMES.index.isin(chosen),
                    "other_side": ~SIDES.isin([*SIDES[chosen], "n/a"]),
                }
                runs.append(pd.DataFrame(run, NAMES.index).join(NAMES).assign(kind=kind, loss=loss))
    table = pd.concat(runs)
    for keys in (["kind", "loss"], ["kind"]):
        sums = table[table.chosen].groupby(["structure", *keys])[["found", "true"]].sum()
        shares = (100 * sums.found / sums.true).rename("share").reset_index()
        show("Share of a loss found, %", shares.pivot_table("share", "structure", keys), 0)
    far = table[table.other_side].assign(leak=lambda rows: (rows.found - rows.true).abs())
    leaks = far.pivot_table("leak", "structure", ["kind", "loss"], aggfunc="max")
    show("Largest leak when all structures of the other side shrink, percentage points", leaks)


def consistency(dataset):
    person = RESCANNED[0]
    a, b = visits(dataset, person)
    c = resampled(b, poisson(manual_labels(dataset, person, 2), LEFT, 4))
    ab, three = change(*together(a, b)), together(a, b, c)
    gaps = {
        "two scans swapped": ab + change(*together(b, a)),
        "three scans reordered": change(*three[:2]) - change(*together(c, a, b)[1:]),
        "A-B plus B-C against A-C": ab + change(*together(b, c)) - change(*together(a, c)),
        "A-B with and without C": ab - change(*three[:2]),
    }
    show("Disagreement, percentage points", pd.DataFrame(gaps).abs().agg(["mean", "max"]).T, 3)


def hardships(dataset):
    """How far a worse second scan moves the change of a real pair."""
    gaps = {}
    for person in RESCANNED:
        first, second = visits(dataset, person)
        data, brain = second.data, second.data > 0
        x, _, z = np.ix_(*(np.linspace(-1, 1, size, dtype=np.float32) for size in data.shape))
        noise = np.random.default_rng(0).normal(0, 0.03 * data[brain].mean(), data.shape)
        worse = {
            "shading": data * np.exp(0.2 * x + 0.3 * z),
            "contrast": data**1.2,
            "blur": ndimage.gaussian_filter(data, 0.45),
            "noise": data + noise.astype(np.float32),
        }
        plain = change(*together(first, second))
        for name, values in worse.items():
            found = together(first, Image(values * brain, second.affine))
            gaps[person, name] = change(*found) - plain
    gaps = pd.DataFrame(gaps).abs().stack(0, future_stack=True)
    show("False change of builtin-long, percentage points", gaps.agg(["mean", "max"]).T)


def main():
    every = (accuracy, rescans, sensitivity, consistency, hardships)
    parts = {part.__name__: part for part in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="|".join(parts))
    parser.add_argument("--dataset", type=Path, default=Path("../shared/data/oasis-retest"))
    args = parser.parse_args()
    with threadpool_limits(1), np.errstate(all="raise", under="ignore"):
        for name in args.parts or parts:
            parts[name](args.dataset)


if __name__ == "__main__":
    main()
