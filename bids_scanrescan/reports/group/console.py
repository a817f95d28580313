"""The page's first answers and its notes, for the terminal."""

import textwrap
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path

import pandas as pd

from bids_scanrescan.derivatives import ledger
from bids_scanrescan.reports import wording
from bids_scanrescan.reports.group.answers.findings import Findings, having
from bids_scanrescan.reports.group.answers.questions import (
    answered,
    in_order,
)
from bids_scanrescan.reports.group.answers.rates import RATE
from bids_scanrescan.reports.group.answers.trial import trial
from bids_scanrescan.reports.group.blocks import Answer
from bids_scanrescan.reports.group.results import Results
from bids_scanrescan.reports.group.sections.quality import left_out_sentences

MOST_LINES = 21  # which leaves room for the lines that name the inputs and the report
_WIDTH = 120
_MOST_LEFT_OUT, _FEWEST_NOTES = 5, 3


def summary_lines(tables: Mapping[str, pd.DataFrame], notes: Sequence[str]) -> list[str]:
    """The notes come first, so that the answers stay on the screen."""
    results = Results(Path(), tables)
    found = Findings(results, results.featured[0])
    title = [found.title, *results.what_is_measured]
    has_figures = having(found.headline, "wsd") or having(found.rows("slopes"), RATE)
    if found.methods[1:] and has_figures:
        title.append(f"as measured by {wording.method_name(found.methods[0])}")
    lines = [f"{', '.join(title)}:", *(line for each in _answers(found) for line in _lines(each))]
    counts = [" ".join(said)] if (said := left_out_sentences(results)) else []
    room = MOST_LINES - len(lines) - len(counts)
    noted = [f"Note: {note}" for note in notes]
    if (over := len(noted) - max(room, _FEWEST_NOTES)) > 0:
        # The first are on how the input was read, and the last on what was found in it.
        noted = [*noted[over + 1 :], f"The report has {over + 1} more notes."]
    left_out = ledger.entries(tables["left_out"]) if "left_out" in tables else ()
    listed = islice(left_out, max(min(room - len(noted), _MOST_LEFT_OUT), 0))
    return [*noted, *counts, *(f"  {entry}" for entry in listed), *lines]


def _answers(found: Findings) -> list[Answer]:
    if not found.methods:
        return []
    method = found.methods[0]
    by_question = answered(found, method, in_order(found.results))
    return [*(each for own in by_question.values() for each in own), *trial(found, method)]


def _lines(answer: Answer) -> list[str]:
    return textwrap.wrap(
        " ".join([answer.verdict, *answer.reasons, *answer.warnings]),
        _WIDTH,
        initial_indent="- ",
        subsequent_indent="  ",
        break_long_words=False,
        break_on_hyphens=False,
    )
