"""Volumes tables of any design, and the group page of each."""

from unittest.mock import patch

import numpy as np
import pandas as pd

from bids_scanrescan.derivatives import ledger
from bids_scanrescan.reports.group.page import write_group_page
from bids_scanrescan.stats import AnalysisOptions, analyse

HOSTILE = (
    "<script>alert(1)</script>",
    '"><img src=x onerror=alert(2)>',
    "'></title></svg><a href=//example.invalid>{{7*7}}",
    "../../a b&amp;\\*]]>\x01é",
)


def simulated_volumes(
    people=8,
    visits=2,
    runs=2,
    methods=("steady", "noisy"),
    structures=("hippocampus", "brainstem"),
    groups=("control", "patient"),
    failing=0.0,
    seed=0,
):
    """Each method has twice the error of the one before, and the last group loses 4% a visit."""
    rng = np.random.default_rng(seed)
    ids = [f"sub-{at:02}" for at in range(1, people + 1)] if isinstance(people, int) else people
    sides = [(s, side) for s in structures for side in (["n/a"] if s == "brainstem" else "LR")]
    shape = (len(ids), visits, runs, len(methods), len(sides))
    person, visit, run, method, side = np.indices(shape).reshape(5, -1)
    group = person % len(groups)
    size = rng.normal(4000, 400, (len(ids), len(sides)))[person, side]
    loss = 0.04 * visit * ((group == len(groups) - 1) & (group > 0))
    error = rng.normal(0, 0.005 * 2.0 ** np.minimum(method, 3))

    def labels(names, index):
        return pd.array(list(names), dtype="str")[index]

    return pd.DataFrame(
        {
            "participant_id": labels(ids, person),
            "session_id": labels((f"ses-{at + 1}" for at in range(visits)), visit),
            "run": labels((str(at + 1) for at in range(runs)), run),
            "group": labels(groups, group),
            "method": labels(methods, method),
            "structure": labels((name for name, _ in sides), side),
            "hemisphere": labels((name for _, name in sides), side),
            "volume_mm3": size * (1 - loss + error),
            "qc": labels(("pass", "fail"), (rng.random(len(person)) < failing).astype(int)),
        }
    )


# Further starts may find a small study a better fit of Mulder's model, but they double its time.
@patch("bids_scanrescan.stats.change.model._FURTHER_STARTS", 0)
def analysed(volumes, *, days=None, overlaps=None, participants=None, **given):
    """The tables and notes that the group level hands to the page."""
    analysis = analyse(
        volumes,
        AnalysisOptions(days_between=days, resamples=200),
        overlaps=overlaps,
        participants=participants,
        sensitivity=given.get("sensitivity"),
    )
    tables = {"volumes": volumes, **given, **analysis.tables}
    if len(left_out := ledger.completed(given.get("left_out"), tables["volumes"])):
        tables["left_out"] = left_out
    return tables, analysis.notes


def group_page(folder, volumes, **given):
    tables, notes = analysed(volumes, **given)
    return write_group_page(folder, tables, notes=notes)


def papers_page(folder, volumes, **given):
    return group_page(folder, volumes, **given).with_name("papers.html")


def eventful_page(folder):
    """Four methods, two scanners, sensitivity, an invalid scan and failures with reasons.

    FSL FIRST is the steadiest but in the amygdala, and SynthSeg has no brainstem.
    """
    methods = ("first", "freesurfer-cross", "builtin-long", "synthseg")
    volumes = simulated_volumes(16, 2, 2, methods, ("hippocampus", "amygdala", "brainstem"))
    amygdala = volumes.eval("method == 'first' and structure == 'amygdala'")
    volumes.loc[amygdala, "volume_mm3"] *= np.random.default_rng(1).normal(1, 0.03, amygdala.sum())
    sizes = volumes["structure"].map({"hippocampus": 1, "amygdala": 0.4, "brainstem": 5})
    moved = volumes.eval("session_id == 'ses-2' and participant_id > 'sub-10'")
    volumes = volumes.assign(
        volume_mm3=volumes["volume_mm3"] * sizes,
        scanner=np.where(moved, "Prisma", "Trio"),
        qc_reason="n/a",
    )
    for rows, *verdict in (
        ("participant_id == 'sub-02' and run == '1' and session_id == 'ses-1'", "invalid", "twice"),
        ("participant_id == 'sub-03' and method == 'first' and hemisphere == 'L'", "fail", "cut"),
        ("participant_id == 'sub-04' and method == 'first' and hemisphere == 'n/a'", "fail", "low"),
    ):
        volumes.loc[volumes.eval(rows), ["qc", "qc_reason"]] = verdict
    volumes = volumes.query("method != 'synthseg' or structure != 'brainstem'")
    (folder / "sub-03.html").write_text("<h1>their page</h1>")
    shares = sensitivity_table({"first": 20, "freesurfer-cross": 70, "builtin-long": 98})
    return group_page(folder, volumes.reset_index(drop=True), days=7, sensitivity=shares)


def sensitivity_table(shares):
    """Each method finds its share of a 4% loss of either hippocampus."""
    rows = []
    for method, share in shares.items():
        figures = {
            "share_found_pct": share,
            "rescan_error_pct": 1.0,
            "error_over_share_pct": 100 / share,
            "leak_pct": 0.1,
        }
        ends = {"": 1, "_low": 0.9, "_high": 1.1}
        row = {
            name + end: x * factor for name, x in figures.items() for end, factor in ends.items()
        }
        row |= {"method": method, "structure": "hippocampus", "loss_pct": 4.0, "span": "short"}
        row |= {"n": 6, "n_error": 6, "n_left_out": 0, "shrunk_with": "n/a", "reason": "n/a"}
        row |= {"true_change_pct": -3.9, "worst_leak_pct": 0.3, "other_side_leak_pct": 0.1}
        rows += [row | {"hemisphere": side, "worst_leak_into": "amygdala"} for side in "LR"]
    return pd.DataFrame(rows)
