"""The end of a page: the methods text, the terms, what was not run, and the tables' files."""

from collections.abc import Sequence

import pandas as pd

from bids_scanrescan.reports.charts.figure import Figure
from bids_scanrescan.reports.group.blocks import (
    Block,
    Items,
    Quotation,
    Section,
    Text,
    flattened,
    present,
)
from bids_scanrescan.reports.group.citations import Cited
from bids_scanrescan.reports.group.page_tables import (
    Cell,
    Column,
    Table,
    count,
    make_table,
    stored_table,
    text,
)
from bids_scanrescan.reports.group.results import Results
from bids_scanrescan.reports.group.terms import terms_in


def methods(cited: Cited) -> Section:
    saved = ("logs/CITATION.md", "logs/CITATION.md")
    advice = "This text and its references are saved in"
    blocks: list[Block] = [Quotation(cited.paragraphs), Text(advice, "muted", saved)]
    return Section("methods", "Methods text", "Methods text", blocks if cited.paragraphs else [])


def references(cited: Cited) -> Section:
    """Those of both pages."""
    listed = [Items(cited.references, "references")] if cited.keys else []
    return Section("references", "References", "References", listed)


def _not_run(results: Results, main: bool) -> Table | None:
    columns = [text("analysis", "Analysis"), text("needs", "It needs")]
    return stored_table(results, "not_run", columns, "Analyses that need other data", main=main)


def not_run(results: Results) -> Section:
    return Section("not-run", "Not run", "Analyses not run", present(_not_run(results, True)))


def files(results: Results, sections: Sequence[Section]) -> Section:
    blocks = flattened(block for section in sections for block in section.blocks)
    used = {word for block in blocks if isinstance(block, Table | Figure) for word in block.words}
    terms = pd.DataFrame(terms_in(*used).items(), columns=["term", "meaning"])
    stored = pd.DataFrame(
        [(name, len(table)) for name, table in sorted(results.tables.items())],
        columns=["name", "n"],
    )
    columns = [
        Column("Table", lambda row: Cell(f"{row['name']}.tsv", link=f"group/{row['name']}.tsv")),
        Column("Its columns", lambda row: Cell("explained", link=f"group/{row['name']}.json")),
        count("n", "Rows"),
    ]
    meanings = [text("term", "Term"), text("meaning", "Meaning")]
    shown = present(
        make_table(terms, meanings, "Terms", source="", main=True),
        _not_run(results, False),
        make_table(stored, columns, "Every table, as a file", source=""),
    )
    return Section("files", "Terms and files", "Terms and files", shown)
