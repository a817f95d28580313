"""The opening of the page: one structure's answers, and the trial that it would need."""

from collections.abc import Callable, Mapping, Sequence

from bids_scanrescan.reports.group.answers import trial
from bids_scanrescan.reports.group.answers.findings import Findings
from bids_scanrescan.reports.group.answers.questions import Question, answered, in_order
from bids_scanrescan.reports.group.blocks import (
    Block,
    Fold,
    Heading,
    Items,
    Section,
    Text,
    alternatives,
)
from bids_scanrescan.reports.group.results import Results
from bids_scanrescan.reports.group.sections.quality import left_out_sentences
from bids_scanrescan.reports.wording import counted

_OWN_PLAN = "To choose the effect, visits, power and dropout, run “scanrescan plan” on this folder."
_MOST_NOTES_OPEN = 6


def _by_structure(results: Results, blocks: Callable[[Findings], list[Block]]) -> list[Block]:
    each = {name: blocks(Findings(results, name)) for name in results.answered}
    return alternatives("structure", each)


def _by_method(blocks: Mapping[str, Sequence[Block]]) -> list[Block]:
    first, *others = blocks.values()
    return list(first) if all(own == first for own in others) else alternatives("method", blocks)


def answers(results: Results) -> Section:
    questions = in_order(results)
    blocks = _by_structure(results, lambda found: _answers(found, questions))
    if results.structures[1:]:
        advice = "For another structure's answers, choose it in the menu at the top."
        blocks.append(Text(advice, "muted", structures=()))
    if said := left_out_sentences(results):
        blocks.append(Text(f"{' '.join(said)} See", "note", ("which, and why", "#quality")))
    if notes := results.notes:
        title = f"{counted(len(notes), 'note')} on these data"
        blocks.append(
            Fold(title, [Items(notes, "note notes")], open=len(notes) <= _MOST_NOTES_OPEN)
        )
    return Section("answers", "Answers", "", blocks)


def _answers(found: Findings, questions: list[Question]) -> list[Block]:
    if not found.methods:
        return []
    each = {method: answered(found, method, questions) for method in found.methods}
    blocks: list[Block] = []
    for question in questions:
        if said := _by_method({method: own[question] for method, own in each.items()}):
            blocks += [
                Heading(question.words.format(scanner=found.results.scanner_noun)),
                *said,
                *question.evidence(found),
            ]
    return [Heading(found.title, level=2), *blocks]


def trial_size(results: Results) -> Section:
    blocks = _by_structure(results, _trial)
    title = "How many people does a trial need?"
    return Section("planning", "Trial size", title, blocks and [*blocks, Text(_OWN_PLAN)])


def _trial(found: Findings) -> list[Block]:
    if not (table := trial.sizes_table(found)):
        return []
    return [
        *_by_method({method: trial.trial(found, method) for method in found.methods}),
        *table,
        *_by_method({method: trial.chart_and_grant(found, method) for method in found.methods}),
    ]
