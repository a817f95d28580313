"""Everything that the copies hold, as a row per person, method, copy and structure."""

import math
from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from bids_scanrescan.derivatives.staleness import latest_recipes
from bids_scanrescan.study.options.loss_kinds import kind_in
from bids_scanrescan.study.participant_record import Result
from bids_scanrescan.study.records import Recipe
from bids_scanrescan.study.structures import STRUCTURES, Structure
from bids_scanrescan.workflows.sensitivity.altered_copies import Copy, Note

_VOLUMES = ("first_mm3", "second_mm3", "changed_first_mm3", "changed_second_mm3")
_AGAIN = "run the command again for this person, method and change"


def pairs_table(control: Copy, copies: Sequence[Copy]) -> pd.DataFrame:
    people = control.people()
    latest = latest_recipes(list(filter(None, map(control.derivatives.load_participant, people))))
    rows = [row for person in people for row in _person_rows(person, control, copies, latest)]
    return pd.DataFrame(rows)


def _person_rows(
    person: str, control: Copy, copies: Sequence[Copy], latest: Mapping[str, Recipe]
) -> Iterator[dict[str, object]]:
    if (unchanged := control.note(person)) is None:
        return
    before = control.results(person, unchanged)
    shared = {"span": unchanged.span}
    shared |= dict(zip(("first_source", "second_source"), unchanged.sources, strict=True))
    for copy in copies:
        if (note := copy.note(person)) is None:
            continue
        after = copy.results(person, note)
        current = note.is_made_from(unchanged)
        problem = note.failure if current else f"the scans have changed; {_AGAIN}"
        if note.is_outdated:
            problem = f"an earlier release mixed this loss differently; {_AGAIN}"
        for reported, method in sorted(note.methods.items()):
            four = [each.get((method, path)) for each in (before, after) for path in note.sources]
            keys = {"participant_id": person, "method": reported, "copy": copy.root.name}
            keys["tool_version"] = latest[method].version if method in latest else ""
            yield from (keys | row | shared for row in _structure_rows(note, four, problem, latest))


def _structure_rows(
    note: Note, four: Sequence[Result | None], problem: str, latest: Mapping[str, Recipe]
) -> Iterator[dict[str, object]]:
    results = [result for result in four if result]
    problem = problem or next((each.failure.reason for each in results if each.failure), "")
    true = note.true_change_pct.get(four[1].labels_sha256) if four[1] else None
    if len(results) < len(four) or (note.change and true is None):
        problem = problem or f"unfinished; {_AGAIN}"
    elif any(each.recipe != latest[each.method.id] for each in results):
        problem = problem or f"the method's version or options have changed; {_AGAIN}"
    for structure in STRUCTURES:
        measures = [m for each in results for m in each.structures if m.label == structure.label]
        # The control alone is judged: dropping a changed scan for its result would select on it.
        poor = next((f"qc {m.qc}: {m.qc_reason}" for m in measures[:2] if m.qc != "pass"), "")
        whole = not problem and len(measures) == len(_VOLUMES)
        volumes = [m.volume_mm3 or math.nan for m in measures] if whole else [math.nan] * 4
        yield {
            "structure": structure.name,
            "hemisphere": structure.hemisphere,
            **_what_changed(note, structure, true or {}),
            **dict(zip(_VOLUMES, volumes, strict=True)),
            "left_out": problem or poor,
        }


def _what_changed(note: Note, structure: Structure, true: Mapping[int, float]) -> dict[str, object]:
    if note.picture:
        return {"picture_change": note.picture.kind}
    assert note.change is not None
    return {
        "shrunk": structure.label in note.change.labels,
        "loss_pct": note.change.loss_pct,
        "kind": kind_in(note.change.kind, structure),
        "true_change_pct": true.get(structure.label, math.nan),
    }
