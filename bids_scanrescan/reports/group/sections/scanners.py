"""Each scanner's shift, drift and error, for every structure."""

from bids_scanrescan.reports.group import page_tables
from bids_scanrescan.reports.group.answers.pooling import SCANNER_COLUMNS
from bids_scanrescan.reports.group.blocks import Section, present
from bids_scanrescan.reports.group.page_tables import (
    METHOD,
    NOTE,
    PEOPLE,
    STRUCTURE,
    Column,
    count,
    number,
    optional,
    optional_estimate,
    stored_table,
    text,
)
from bids_scanrescan.reports.group.results import Results
from bids_scanrescan.reports.group.sections.errors import summary_columns
from bids_scanrescan.reports.wording import ALL, absent, p_value

_KINDS = {"same": "Same scanner", "different": "Different scanners"}
_VARIATIONS = {"within": "on one scanner", "between": "between scanners", ALL: "all scans"}
_EACH = (
    *(STRUCTURE, METHOD, SCANNER_COLUMNS[0], PEOPLE, count("n_scans", "Scans")),
    optional_estimate("error_sd_pct", "Error SD, %"),
    optional("run_sd_pct", "SD of runs, %"),
    optional_estimate("drift_pct_per_year", "Drift, % a year"),
    Column("p, Holm", lambda row: "" if absent(p := row["drift_p_holm"]) else p_value(p), True),
)


def scanners(results: Results) -> Section:
    shifts = [
        STRUCTURE,
        METHOD,
        *SCANNER_COLUMNS,
        optional("switch_sd_pct", "SD of a shift, %"),
        NOTE,
    ]
    corrected = ""
    if "scanner_corrected" in results.tables:
        corrected = "The corrected values are in scanner_corrected.tsv."
    by_kind = summary_columns(results)
    by_kind.insert(2, page_tables.named("scanners", "Scanner", _KINDS))
    people = [
        *(page_tables.person(results), STRUCTURE, METHOD, text("scanner", "Scanner")),
        page_tables.named("variation", "Variation", _VARIATIONS),
        *(count("n_values", "Values"), optional("days_max", "Days", 0), number("cv_pct", "CV, %")),
    ]
    blocks = present(
        stored_table(results, "scanner_effects", shifts, "Shift of each scanner", corrected),
        stored_table(results, "scanner_effects", _EACH, "Error and drift of each scanner"),
        stored_table(results, "summary_by_scanner", by_kind, "Error within and between scanners"),
        stored_table(results, "person_cvs", people, "Each person's variation between scans"),
    )
    return Section("scanners", "Scanners", "Scanners in detail", blocks)
