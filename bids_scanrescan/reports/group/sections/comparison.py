"""One method against another."""

from bids_scanrescan.reports.group import page_tables
from bids_scanrescan.reports.group.answers.pooling import AGREEMENT_COLUMNS
from bids_scanrescan.reports.group.answers.which_method import RATIO, VERDICT
from bids_scanrescan.reports.group.blocks import Section, present
from bids_scanrescan.reports.group.figures.error_ratios import error_ratios
from bids_scanrescan.reports.group.page_tables import (
    GROUP,
    METHODS,
    NOTE,
    PEOPLE,
    SPAN,
    STRUCTURE,
    estimate,
    number,
    p_value,
    stored_table,
    text,
)
from bids_scanrescan.reports.group.results import Results

_BASES = {"loa": "LoA of change", "wcv": "CV"}


def comparison(results: Results) -> Section:
    pair, p_values = (STRUCTURE, *METHODS), (p_value("p"), p_value("p_adjusted", "p, adjusted"))
    verdicts = [*pair, GROUP, *RATIO, *p_values, *VERDICT]
    others = [
        *(*pair, GROUP, SPAN, text("failed", "Failures")),
        *(page_tables.named("basis", "Error", _BASES), PEOPLE, *RATIO, *p_values, NOTE),
    ]
    agreement = [
        *(*pair, *AGREEMENT_COLUMNS, estimate("bias_value", results.measure.heading("B minus A"))),
        *(number("icc_a1", "ICC(A,1)", 3), number("icc_c1", "ICC(C,1)", 3)),
        page_tables.optional("dice_pct", "Dice, %"),
    ]
    adjusted = "The adjusted p decides the verdict. It allows for every pair and every structure."
    blocks = present(
        *(error_ratios(results) if results.structures[1:] else ()),
        stored_table(results, "verdicts", verdicts, "Verdicts on each pair of methods", adjusted),
        stored_table(results, "error_comparisons", others, "Other comparisons of their errors"),
        stored_table(
            results, "method_agreement", agreement, "Agreement on the same scan", failed="excluded"
        ),
    )
    return Section("comparison", "Methods compared", "Methods compared", blocks)
