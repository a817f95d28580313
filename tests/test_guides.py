"""Each guide's commands run as written, and print what the guide shows."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

from bids_scanrescan.cli.toolbox import main

GUIDES = Path(__file__).parents[1] / "docs" / "guides"
SESSIONS = {
    page.name: "".join(re.findall(r"```console\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
    for page in sorted(GUIDES.glob("*.md"))
}


@pytest.mark.parametrize("name", [name for name, session in SESSIONS.items() if session])
def test_a_guide_shows_real_output(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(GUIDES / "make_tables.py"))
    for step in SESSIONS[name].replace("\\\n", "").split("$ ")[1:]:
        command, _, shown = step.partition("\n")
        program, *words = shlex.split(command)
        if program == "head":
            printed = Path(words[-1]).read_text()
        else:
            assert main(words) == 0
            printed = "".join(capsys.readouterr())
        for part in shown.split("[…]"):
            assert " ".join(part.split()) in " ".join(printed.split())
