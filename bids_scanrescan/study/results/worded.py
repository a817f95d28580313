"""Answers with the sentences that go with them, as the Python API gives them."""

from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True)
class Plan:
    """The answer as a table, and the sentences that qualify it.

    A trial also has `paragraphs` for a grant, one for each row; empty if that row has no answer.
    """

    table: pd.DataFrame
    notes: tuple[str, ...]
    paragraphs: tuple[str, ...] = ()


@dataclass(frozen=True)
class Assessment:
    """`notes` are sentences for the reader. `refused` names methods that the reference lacks."""

    table: pd.DataFrame
    notes: tuple[str, ...]
    refused: tuple[str, ...]
