"""Each guide's commands run as written, and print what the guide shows.

`python -m tests.test_guides [GUIDE ...]` writes today's output into the guides. Then read the
difference, because the text around it may quote a figure.
"""

import io
import re
import runpy
import shlex
import sys
import tempfile
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path

import pytest

from bids_scanrescan.cli.toolbox import main

GUIDES = Path(__file__).parents[1] / "docs" / "guides"
SESSION = re.compile(r"(?<=```console\n).*?(?=```)", re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n", re.MULTILINE)
PAGES = [page for page in sorted(GUIDES.glob("*.md")) if SESSION.search(page.read_text("utf-8"))]
# Its tables cannot be in the repository, so it has a test of its own, which may skip.
QTIM_PAGE = GUIDES.parent / "qtim-example.md"
QTIM_TABLES = Path(__file__).parents[2] / "shared/data/tables/qtim"


def output_of(command):
    program, *words = shlex.split(command.replace("\\\n", ""))
    if program == "head":
        count, name = words
        return "".join(Path(name).read_text("utf-8").splitlines(keepends=True)[: -int(count)])
    assert program == "scanrescan"
    with redirect_stdout(io.StringIO()) as printed, redirect_stderr(printed):
        status = main(words)
    assert status == 0, printed.getvalue()
    return re.sub(r" +$", "", printed.getvalue(), flags=re.MULTILINE)


def with_real_output(page, folder):
    def rerun(session):
        return "".join(f"$ {each}\n{output_of(each)}" for each in COMMAND.findall(session[0]))

    with chdir(folder):
        runpy.run_path(str(GUIDES / "make_tables.py"))
        Path("qtim").symlink_to(QTIM_TABLES)
        text = SESSION.sub(rerun, page.read_text("utf-8"))
    return text.replace(str(Path(folder).resolve()), "/project")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_guide_shows_real_output(page, tmp_path):
    remedy = f"If the new output is right, run: python -m tests.test_guides {page.stem}"
    assert with_real_output(page, tmp_path) == page.read_text("utf-8"), remedy


if __name__ == "__main__":
    pages = {x.stem: x for x in ([*PAGES, QTIM_PAGE] if QTIM_TABLES.is_dir() else PAGES)}
    for guide in [pages[name] for name in sys.argv[1:] or pages]:
        with tempfile.TemporaryDirectory() as scratch:
            guide.write_text(with_real_output(guide, scratch), "utf-8")
