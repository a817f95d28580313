"""The manual's page on rates runs as written, and gives what it quotes."""

import re
from pathlib import Path

import pandas as pd
import pytest

from bids_scanrescan.cli.toolbox import main

ROOT = Path(__file__).parents[3]
PAGE = (ROOT / "docs" / "rates.md").read_text(encoding="utf-8")


def test_oasis_from_the_file_to_the_paragraph(shared_data, tmp_path, monkeypatch, capsys):
    name = "oasis_longitudinal.csv"
    (tmp_path / name).symlink_to(shared_data / "tables" / "oasis2" / name)
    monkeypatch.chdir(tmp_path)
    (commands,) = re.findall(r"```sh\n(.*?)```", PAGE, re.S)
    for command in commands.replace("\\\n", "").splitlines():
        assert main(command.split()[1:]) == 0
    rates = pd.read_csv("oasis/group/slopes.tsv", sep="\t", index_col="group")["rate_pct_per_year"]
    by_lme4 = {"Nondemented": -0.4828, "Demented": -0.8648, "Converted": -0.8101}
    assert rates.to_dict() == pytest.approx(by_lme4, abs=1e-4)
    printed = " ".join(capsys.readouterr().out.split())
    for quoted in " ".join(re.findall(r"^> (.*)", PAGE, re.M)).split("[…]"):
        assert quoted.strip() in printed
