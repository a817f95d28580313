"""How much of a true loss builtin-long finds, and how much false change it reports.

    python -m benchmarks.builtin_change [losses pictures skull consistency]

All four take about six CPU minutes. sub-0101 and sub-0111 chose the settings, and sub-0379 only
checked them.
"""

from functools import cache

import numpy as np
import pandas as pd

from benchmarks.builtin import NAMES, main, show, visits
from benchmarks.builtin_heads import aomic_head, revisited, with_smaller_brain
from benchmarks.builtin_losses import HIPPOCAMPI, KINDS, LEFT
from bids_scanrescan.builtin.placement import place
from bids_scanrescan.builtin.streams import segment_together
from bids_scanrescan.imaging.deformation import resampled, true_change
from bids_scanrescan.imaging.pictures import with_picture_change
from bids_scanrescan.study.options.picture_changes import PictureChange
from tests.builtin.oasis import RESCANNED, manual_labels

LOSS_PCT = 5
TISSUE = NAMES.index[NAMES != "lateral_ventricle"]


def log_volumes(images, placements):
    """Differences between these are close to percentages, and they add up."""
    results = segment_together(images, placements)[0]
    return [100 * np.log(pd.Series(each.volumes)) for each in results]


class Pair:
    """A real pair whose second scan can be replaced by an altered copy."""

    def __init__(self, first, second, labels):
        self.first, self.second, self.labels = first, second, labels
        self.placements = [place(first), place(second)]

    def change(self, second):
        before, after = log_volumes([self.first, second], self.placements)
        return after - before


@cache
def pair_of(dataset, person):
    return Pair(*visits(dataset, person), manual_labels(dataset, person, 2))


def losses(dataset):
    runs = []
    for person in RESCANNED:
        pair = pair_of(dataset, person)
        control = pair.change(resampled(pair.second))
        for kind, (deformation_of, groups) in KINDS.items():
            for chosen in groups:
                loss = deformation_of(pair.second, pair.labels, chosen, LOSS_PCT)
                true = 100 * np.log1p(pd.Series(true_change(pair.labels, loss)) / 100)
                share = 100 * (pair.change(resampled(pair.second, loss)) - control) / true
                run = NAMES.to_frame().assign(share=share, kind=kind, person=person)
                runs.append(run.loc[chosen])
    table = pd.concat(runs)
    for title, rows, index in (
        ("the hippocampus's loss", table[table["structure"] == "hippocampus"], "kind"),
        ("a warp", table[table["kind"] == "warp"], "structure"),
    ):
        shares = rows.pivot_table("share", index, "person", margins=True)
        show(f"Share of {title} that is found, %", shares, 0)


def pictures(dataset):
    found = {}
    for person in RESCANNED:
        pair = pair_of(dataset, person)
        plain = found[person, "the rescan itself"] = pair.change(pair.second)
        for kind in PictureChange:
            if kind is not PictureChange.SCALE:
                altered = with_picture_change(pair.second, pair.labels, kind)
                found[person, kind.value] = pair.change(altered) - plain
    table = pd.DataFrame(found)
    for title, values in {
        "Hippocampus, mean": table.loc[HIPPOCAMPI].mean(),
        "Hippocampus, root mean square": table.loc[HIPPOCAMPI].pow(2).mean().pow(0.5),
        "Tissue structures, mean absolute": table.loc[TISSUE].abs().mean(),
    }.items():
        show(f"False change, points. {title}", values.unstack(0))


def skull(dataset):
    found = {}
    for person in ("0001", "0002"):
        head, labels = aomic_head(dataset.parent, person)
        first = revisited(head, labels, 1)
        seconds = {
            "unscaled": revisited(head, labels, 2),
            "scaled by 3.97%": revisited(head, labels, 2, (1.02, 1.01, 1.01)),
            "brain smaller by 3.05%": revisited(with_smaller_brain(head, labels, 3), labels, 2),
        }
        for name, second in seconds.items():
            a, b = segment_together([first, second], [place(first), place(second)])[0]
            tissue = 100 * np.log(pd.Series(b.volumes) / pd.Series(a.volumes))[TISSUE].mean()
            found[person, name] = {
                "skull": b.scale.measured_pct - a.scale.measured_pct,
                "error": b.scale.error_pct + a.scale.error_pct,
                "removed": b.scale.removed_pct - a.scale.removed_pct,
                "tissue": tissue,
            }
    show("Change between two copies of a whole head, %", pd.DataFrame(found).T)


def consistency(dataset):
    pair = pair_of(dataset, RESCANNED[0])
    warp = KINDS["warp"][0](pair.second, pair.labels, LEFT, LOSS_PCT)
    later, (first, second) = resampled(pair.second, warp), pair.placements
    ab = pair.change(pair.second)
    bc = np.subtract(*log_volumes([later, pair.second], [second, second]))
    a, b, _ = log_volumes([pair.first, pair.second, later], [first, second, second])
    gaps = {
        "A-B plus B-C against A-C": ab + bc - pair.change(later),
        "A-B with and without C": ab - (b - a),
    }
    show("Disagreement, points", pd.DataFrame(gaps).abs().agg(["mean", "max"]).T)


if __name__ == "__main__":
    main(__doc__, losses, pictures, skull, consistency)
