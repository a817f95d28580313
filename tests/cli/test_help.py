"""The help opens with the common options, and each option goes by one name."""

import re
from pathlib import Path

import pytest

from bids_scanrescan.cli import app, toolbox

ROOT = Path(__file__).parents[2]


def printed_help(capsys, command):
    with pytest.raises(SystemExit):
        app.main(["--help"]) if command == "app" else toolbox.main([command, "--help"])
    return capsys.readouterr().out


@pytest.mark.parametrize(
    ("command", "option"),
    [("app", "--participant-label"), ("stats", "--output-dir"), ("plan", "--slowing")],
)
def test_a_few_common_options_come_first(capsys, command, option):
    text = printed_help(capsys, command)
    common = text.partition("common options:\n")[2].partition("\n\n")[0]
    flags = re.findall(r"^  (?:-\w[^,]*, )?(--[\w-]+)", text, re.MULTILINE)
    assert flags[0] == option
    assert len(flags) == len(set(flags))
    assert 3 <= len(re.findall(r"^  -", common, re.MULTILINE)) <= 8


def test_another_spelling_works_and_a_message_gives_the_first(capsys):
    words = ["in", "out", "participant", "--n_cpus"]
    assert app.build_parser().parse_args([*words, "2"]).nprocs == 2
    with pytest.raises(SystemExit):
        app.main([*words, "0"])
    usage, message = capsys.readouterr().err.splitlines()
    assert usage.endswith("{participant,group} [options]")
    assert "argument --nprocs: " in message


def test_no_message_or_page_of_the_manual_uses_another_spelling(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "10000")
    helps = (printed_help(capsys, command) for command in ("app", *toolbox.COMMANDS))
    lists = " ".join(text.partition("Other spellings:")[2] for text in helps)
    aliases = set(re.findall(r"(?<!for )(--[\w-]+)", lists))
    assert {"--n_cpus", "--volume-columns"} <= aliases
    package = [x for x in ROOT.glob("bids_scanrescan/**/*.py") if "cli" not in x.parts[-3:]]
    for path in (*package, *ROOT.glob("docs/**/*.md"), ROOT / "README.md"):
        assert not aliases & set(re.findall(r"--[\w-]+", path.read_text("utf-8"))), path
