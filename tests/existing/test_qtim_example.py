import pandas as pd
import pytest

from bids_scanrescan.io.tsv import read_table
from tests.existing.making import read
from tests.test_guides import QTIM_PAGE, with_real_output

# Calculated apart from this package, on the complete pairs of group 1 that kept their protocol.
ICCS = {"hippocampus": [0.867, 0.929], "accumbens": [0.431, 0.741]}


def test_the_page_shows_what_its_commands_print(shared_data, tmp_path):
    assert with_real_output(QTIM_PAGE, tmp_path) == QTIM_PAGE.read_text("utf-8")
    summary = read_table(tmp_path / "results/group/summary.tsv").query("span == 'short'")
    for name, expected in ICCS.items():
        rows = summary[summary["structure"] == name].sort_values("hemisphere")
        assert rows["icc_a1"].tolist() == pytest.approx(expected, abs=5e-4)


def test_every_volume_and_nothing_else_is_read(shared_data):
    path = shared_data / "tables/qtim/fs5.3_ses-02.tsv"
    table = pd.read_csv(path, sep="\t", index_col=0)
    others = table.filter(regex="thickavg|surfarea|SurfArea|Thickness|_to_eTIV|SurfaceHoles")
    cells = table.drop(columns=others.columns).stack()
    assert sorted(read(path)["volume_mm3"]) == pytest.approx(sorted(cells[cells > 0]), rel=1e-12)
