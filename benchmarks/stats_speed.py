"""CPU seconds of the statistics, beside glmmTMB, psych and pingouin where those are installed."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT))

import numpy as np  # noqa: E402
import pandas as pd  # noqa: E402

from bids_scanrescan.stats import fit_change_model, icc_table  # noqa: E402
from bids_scanrescan.study.structures import STRUCTURES  # noqa: E402
from tests.stats.studies import ORACLE, oracle_analysis, study, where  # noqa: E402

ANALYSE = """
import sys, pandas, bids_scanrescan.stats
bids_scanrescan.stats.analyse(pandas.read_csv(sys.argv[1], sep="\\t"))
"""
COMMAND = "from bids_scanrescan.cli.toolbox import main; raise SystemExit(main())"


def seconds(work, repeats=5):
    times = []
    for _ in range(repeats):
        start, result = time.process_time(), work()
        times.append(time.process_time() - start)
    return np.median(times), result


def in_r(task, table, folder):
    if not shutil.which("Rscript"):
        return np.nan, np.nan
    table.to_csv(folder / "peer.tsv", sep="\t", index=False)
    script = Path(__file__).with_name("stats_peers.R")
    return map(
        float, subprocess.check_output(["Rscript", script, task, folder / "peer.tsv"]).split()
    )


def beside(name, ours, value, peer, theirs, their_value):
    print(
        f"{name}: {ours:.4f} s; {peer} {theirs:.2f} s; {theirs / ours:.0f} times faster; "
        f"results differ by {abs(value - their_value):.1g}"
    )


def model(folder):
    scores = where(oracle_analysis("mulder").tables["change_scores"], qc="pass")
    copies = pd.concat(
        scores.assign(participant_id=scores["participant_id"] + f"x{n}") for n in range(10)
    )
    copies["change_ul"] += np.random.default_rng(0).normal(0, 20, len(copies))
    for people, table in ((80, scores), (800, copies)):
        ours, fit = seconds(lambda table=table: fit_change_model(table))
        theirs = in_r("model", table, folder)
        beside(f"by_method, {people} people", ours, fit["reml_loglik"][0], "glmmTMB", *theirs)


def iccs(folder):
    rng = np.random.default_rng(0)
    volumes = 100 + 3 * rng.normal(size=(23, 1, 1000)) + rng.normal(size=(23, 4, 1000))
    index = pd.MultiIndex.from_product([range(23), list("abcd")], names=["participant_id", "scan"])
    table = pd.DataFrame(volumes.reshape(92, -1), index).add_prefix("m").reset_index()
    ours, found = seconds(lambda: icc_table(table))
    name, value = "ICCs of 1,000 measures", found["icc_a1"][0]
    beside(name, ours, value, "psych", *in_r("icc", table, folder))
    if find_spec("pingouin"):
        from pingouin import intraclass_corr

        ids = ["participant_id", "scan"]
        theirs, found = seconds(
            lambda: [intraclass_corr(table[[*ids, m]], *ids, m) for m in table.columns[2:]], 1
        )
        beside(name, ours, value, "pingouin", theirs, found[0]["ICC"][1])


def timed(name, *words):
    """In a fresh process, with its imports and the reading of the table."""
    child = subprocess.Popen([sys.executable, "-c", *words], stdout=subprocess.DEVNULL)
    _, status, used = os.wait4(child.pid, 0)
    outcome = f"{used.ru_utime + used.ru_stime:.1f} s, {used.ru_maxrss / 2**20:.2f} GB"
    print(f"{name}: {'FAILED' if status else outcome}")


def whole(name, table, folder):
    timed(f"analyse, {name}", ANALYSE, table)
    timed(f"scanrescan stats, {name}", COMMAND, "stats", table, "-o", folder / name)


def oracles(folder):
    for paper in ("morey", "mulder"):
        whole(paper, ORACLE / f"{paper}_volumes.tsv", folder)


def large(folder):
    measures = [(each.name, each.hemisphere) for each in STRUCTURES]
    volumes = study(
        10_000, 2, 2, {"a": 1, "b": 2}, measures, [0, 365], ["control", "patient"], 1, -2, 1
    )
    volumes.loc[np.random.default_rng(0).random(len(volumes)) < 0.02, "qc"] = "fail"
    volumes.to_csv(folder / "large.tsv", sep="\t", index=False, float_format="%.1f")
    del volumes
    whole("10,000 people", folder / "large.tsv", folder)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (model, iccs, oracles, large)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    with tempfile.TemporaryDirectory() as temporary:
        for part in parser.parse_args().parts:
            parts[part](Path(temporary))
