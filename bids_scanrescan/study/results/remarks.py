"""The notes that a study's tables call for."""

from collections.abc import Iterator, Mapping

import pandas as pd

from bids_scanrescan.study.errors import some
from bids_scanrescan.study.methods import method_title
from bids_scanrescan.study.options.measure_kinds import Kind
from bids_scanrescan.study.results.notes import Note
from bids_scanrescan.study.results.reasons import Absence, Reason, reasons_in
from bids_scanrescan.study.spans import Span
from bids_scanrescan.study.structures import MISSING


def _with(table: pd.DataFrame, reason: Reason) -> pd.DataFrame:
    return table.loc[[reason in reasons_in(cell) for cell in table["reason"]]]


def remarks(tables: Mapping[str, pd.DataFrame]) -> Iterator[str]:
    summary, design = tables["summary"], tables["design"].iloc[0]
    headline = summary[summary["headline"]]
    if design["n_visits"] > 1:
        yield Note.VISIT_ORDER.format(order=design["visit_order"])
    spans = set(summary["span"])
    if (
        Span.UNKNOWN in spans
        and spans <= {Span.UNKNOWN, Span.SAME_VISIT}
        and Span.UNKNOWN not in set(headline["span"])
    ):
        yield Note.UNDATED
    if headline["wsd"].isna().all() and len(_with(headline, Reason.ONE_DIFFERENCE)):
        yield Note.ONE_PERSON
    if (summary["n"].max() > 2 * headline["n"].max()) and headline["n"].max():
        yield Note.OTHER_SPAN
    if "summary_by_scanner" in tables and (headline["scanners"] == "same").any():
        yield Note.CHANGED_SCANNER
    if "missing" in tables and design["n_methods"] > 1:
        absent = tables["missing"][tables["missing"]["reason"] == Absence.PERSON]
        for method, people in absent.groupby("method")["participant_id"].unique().items():
            title, plural = method_title(str(method)), Kind.of(tables).plural
            yield Note.PERSON_ABSENT.format(plural=plural, method=title, people=some(people))


def rate_notes(tables: Mapping[str, pd.DataFrame], undated: int) -> Iterator[str]:
    if "scanner_effects" in tables and len(_with(tables["scanner_effects"], Reason.UNDATED_SWITCH)):
        yield Note.UNDATED_SWITCH
    if "slopes" not in tables:
        return
    if groups := set(_with(tables["slopes"], Reason.CONFOUNDED)["group"]):
        among = "" if groups == {MISSING} else f" in {some(sorted(groups))}"
        yield Note.CONFOUNDED.format(among=among)
    if undated:
        yield Note.UNDATED_LEFT_OUT.format(n=undated)
