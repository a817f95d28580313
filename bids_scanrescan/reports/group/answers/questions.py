"""The questions that a study answers, with its own question first."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from bids_scanrescan.reports.group.answers import one_person, pooling, rates, which_method
from bids_scanrescan.reports.group.answers.findings import Findings, grouped, having
from bids_scanrescan.reports.group.blocks import Answer, Block
from bids_scanrescan.reports.group.results import Results
from bids_scanrescan.study.spans import Span


@dataclass(frozen=True)
class Question:
    words: str
    answers: Callable[[Findings, str], list[Answer]]  # for one method
    evidence: Callable[[Findings], list[Block]]  # for all methods


GOOD_ENOUGH = Question(
    "Is the protocol good enough?", one_person.one_person, one_person.error_table
)
WHICH_METHOD = Question(
    "Which method should I use?", which_method.which_method, which_method.verdict_table
)
RATES = Question("How fast is the change?", rates.rates, rates.rate_tables)
DRIFT = Question("Does a {scanner} drift?", rates.drifting_sites, rates.drift_figure)
POOL_SCANNERS = Question("May I pool the {scanner}s?", pooling.pool_scanners, pooling.scanner_steps)
POOL_VERSIONS = Question("May I pool the methods?", pooling.pool_versions, pooling.version_table)
TITLES = {
    GOOD_ENOUGH: "Scan-rescan reliability",
    RATES: "Rates of change",
    POOL_SCANNERS: "Agreement between scanners",
    POOL_VERSIONS: "Agreement between methods",
}
_AFTER_RESCANS = (GOOD_ENOUGH, WHICH_METHOD, POOL_SCANNERS, POOL_VERSIONS, RATES, DRIFT)
_AFTER_FOLLOW_UP = (RATES, DRIFT, POOL_SCANNERS, POOL_VERSIONS, WHICH_METHOD, GOOD_ENOUGH)


def own_question(results: Results) -> Question:
    found, design = Findings(results, results.featured[0]), results.design
    followed = having(found.rows("slopes"), rates.RATE)
    # Rescans a few months apart give a rate too, but only a trial is about that rate.
    is_trial = any(row["group"] == design["untreated_group"] for row in having(followed, "group"))
    if followed and (design["headline_span"] != Span.SHORT or is_trial):
        return RATES
    by_old = grouped(pooling.linked_scanners(found), "reference_scanner").values()
    if 2 * sum(max(row["n_linked"] for row in own) for own in by_old) > design["n_rescanned"]:
        return POOL_SCANNERS
    # Names that differ in a number may be raters', so with rescans only stated versions lead.
    compared = pooling.compared_versions(found)
    stated = any("@" in row["method_a"] for row in compared)
    return (
        POOL_VERSIONS if stated or (compared and pooling.has_few_rescans(results)) else GOOD_ENOUGH
    )


def in_order(results: Results) -> list[Question]:
    first = own_question(results)
    return list(dict.fromkeys([first, *(_AFTER_FOLLOW_UP if first is RATES else _AFTER_RESCANS)]))


def answered(
    found: Findings, method: str, questions: list[Question]
) -> dict[Question, list[Answer]]:
    """A warning, or the name of the method, stands with the first answer that it bears on."""
    said: set[str] = set()
    answers: dict[Question, list[Answer]] = {question: [] for question in questions}
    for question in questions:
        for answer in question.answers(found, method):
            warnings = [text for text in answer.warnings if text not in said]
            details = [text for text in answer.details if text not in said]
            said.update(warnings, details)
            answers[question].append(replace(answer, warnings=warnings, details=details))
    return answers
