"""Which method to use for a structure, and why."""

from collections.abc import Iterator

from bids_scanrescan.reports import wording
from bids_scanrescan.reports.group.answers.findings import Findings, having
from bids_scanrescan.reports.group.blocks import Answer, Block, present
from bids_scanrescan.reports.group.page_tables import (
    GROUP,
    METHODS,
    PEOPLE,
    Column,
    estimate,
    number,
    optional_estimate,
)
from bids_scanrescan.reports.wording import (
    ALL,
    Row,
    absent,
    method_name,
    method_titles,
    opening,
    people,
)
from bids_scanrescan.study.methods import Ground
from bids_scanrescan.study.results.reasons import Verdict, in_words

_MOST_GROUPS = 3
_UNKNOWN_SENSITIVITY = "Rescans cannot show which method best detects real change."
_HOW_TO_MEASURE = "If you have the images, “scanrescan sensitivity” tests that with a known loss."
_WHY: dict[str, str] = {
    Ground.SMALLEST_TRIAL: "It needs the fewest people to detect a slowing of the change that was "
    "measured here.",
    Ground.LESS_ERROR: "Its error is the smallest, once you allow for how much of a true change "
    "each method finds.",
    Ground.FINDS_MORE: "It finds more of a true change. Allowing for that, no other method has "
    "clearly less error.",
}


def which_method(found: Findings, _: str) -> list[Answer]:
    """The same whichever method the reader chooses."""
    choices = found.rows("recommendations")
    if not found.methods[1:] or (
        not having(found.headline, "wsd") and not having(choices, "recommended")
    ):
        return []
    if len({(row["recommended"], row["ground"]) for row in choices}) == 1:
        return [_choice(found, choices[0], "")]
    return [_choice(found, row, found.among(row["group"])) for row in choices[:_MOST_GROUPS]]


def _choice(found: Findings, row: Row, among: str) -> Answer:
    method, ground = row["recommended"], row["ground"]
    warnings = []
    if poor_icc := [each for each in found.methods if each in found.poor_icc]:
        warnings.append(f"Do not use {method_titles(poor_icc)}, which cannot tell people apart.")
    if absent(method):
        able = [x["method"] for x in having(found.headline, "wsd") if x["method"] not in poor_icc]
        if ground == Ground.ONE_METHOD and able:
            return Answer(f"Only {method_name(able[0])} can be judged{among}.", [], warnings)
        return Answer(f"These data cannot rank the methods{among}.", [], warnings)
    name = method_name(method)
    warnings += _failures(found, row)
    if ground == Ground.MOST_REPEATABLE:
        beaten = method_titles(_rival(win, method) for win in _wins(found, row))
        verdict = f"is more repeatable than {beaten}" if beaten else "is the most repeatable"
        verdict = opening(f"{name} {verdict}{among}.")
        return Answer(verdict, [_UNKNOWN_SENSITIVITY], warnings, [_HOW_TO_MEASURE])
    if ground == Ground.NO_CLEAR_DIFFERENCE:
        error = "error for each unit of true change" if row["shares_known"] else "error"
        reasons = [opening(f"{name} has the least {error}, but its lead may be chance.")]
        reasons += [] if row["shares_known"] else [_UNKNOWN_SENSITIVITY]
        details = [] if row["shares_known"] else [_HOW_TO_MEASURE]
        return Answer(f"No method is clearly the best{among}.", reasons, warnings, details)
    named = name if method in name.split() else f"{name} ({method})"
    return Answer(f"Use {named}{among}.", [_WHY[ground]], warnings)


def _claim(verdict: Row) -> str:
    return "better" if verdict["verdict"] == Verdict.BETTER else "more_repeatable"


def _wins(found: Findings, choice: Row) -> list[Row]:
    own = [row for row in found.rows("verdicts") if row["group"] in (choice["group"], ALL)]
    return [row for row in own if row[_claim(row)] == choice["recommended"]]


def _rival(verdict: Row, method: str) -> str:
    return str(verdict["method_a" if verdict["method_b"] == method else "method_b"])


def _failures(found: Findings, choice: Row) -> Iterator[str]:
    method = choice["recommended"]
    for row in found.rows("failures", method=method):
        if failed := row["subjects_with_failure"]:
            tried = people(row["subjects_tried"])
            yield opening(f"{method_name(method)} failed in {failed:,} of {tried}.")
    narrow = [win for win in _wins(found, choice) if win[f"{_claim(win)}_with_failures"] != method]
    if rivals := method_titles(_rival(win, method) for win in narrow):
        yield f"Its lead over {rivals} holds only when failed results are left out."


def _verdict(row: Row) -> str:
    if row["verdict"] == Verdict.BETTER:
        return f"{wording.method_label(row['better'])} is better"
    if row["verdict"] == Verdict.MORE_REPEATABLE:
        return f"{wording.method_label(row['more_repeatable'])} is more repeatable"
    if row["verdict"] == Verdict.NO_CLEAR_DIFFERENCE:
        return "No clear difference"
    return wording.capital("; ".join(in_words(row["reason"])) or "none")


RATIO = (
    *(number("error_a_pct", "Error of A, %"), number("error_b_pct", "Error of B, %")),
    estimate("ratio", "Ratio, A over B"),
)
VERDICT = (
    optional_estimate("corrected_ratio", "Ratio, allowing for change missed"),
    *(PEOPLE, Column("Verdict", _verdict)),
)


def verdict_table(found: Findings) -> list[Block]:
    """The first method against each of the others."""
    verdicts = having(found.rows("verdicts"), "ratio")
    rows = [row for row in verdicts if found.methods[0] in (row["method_a"], row["method_b"])]
    columns = [*METHODS, GROUP, *RATIO, *VERDICT]
    return present(found.table(rows, columns, "Errors on the same scans", "verdicts"))
