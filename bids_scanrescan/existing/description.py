"""Saying how each input was read."""

from collections.abc import Iterator
from itertools import islice

from bids_scanrescan.derivatives.ledger import completed, counted, entries
from bids_scanrescan.existing.joining import Study
from bids_scanrescan.existing.reading import FACTS
from bids_scanrescan.study.errors import some
from bids_scanrescan.study.scans import SCAN_IDS
from bids_scanrescan.study.structures import MISSING
from bids_scanrescan.study.visit_words import order_labels

_EXAMPLES = 4


def opening_lines(study: Study) -> list[str]:
    """For each reading, the scans that will be analysed."""
    lines = []
    for number, reading in enumerate(study.readings):
        scans = study.analysed[study.analysed["reading"] == number]
        people, count = scans["participant_id"].nunique(), len(scans.drop_duplicates(SCAN_IDS))
        unusable = len(reading.scans.drop_duplicates(SCAN_IDS)) - count
        if not len(scans) and not reading.problems and len(reading.values):
            lines.append(f"{reading.source}: {reading.kind}, with nothing that is analysed.")
            continue
        line = (
            f"{reading.source}: {reading.kind}, {count:,} scan{'s' * (count != 1)} of {people:,} "
            f"{'person' if people == 1 else 'people'}."
        )
        # A lone table's method is only named after its file.
        if len(study.readings) > 1 or not reading.names_no_method:
            line += f" Method: {some(reading.scans['method'])}."
        lines.append(f"{line} Nothing is usable in {unusable:,} more." if unusable else line)
    return lines


def describe(study: Study) -> Iterator[str]:
    for reading, line in zip(study.readings, opening_lines(study), strict=True):
        scans = reading.scans
        yield line
        for title, column in (("visits", "session_id"), ("runs", "run")):
            if labels := order_labels(set(scans[column]) - {MISSING}):
                yield f"  {title}: {some(labels, 10)}"
        structures = reading.values["structure"].unique()
        yield f"  structures ({len(structures):,}): {some(structures, 12)}"
        if reading.roles:
            yield f"  columns: {', '.join(f'{x}={header}' for x, header in reading.roles.items())}"
        split = scans[scans["name"] != scans["participant_id"]]
        examples = split.groupby("method", sort=False).head(_EXAMPLES // 2).head(_EXAMPLES)
        for name, person, visit, run, method in examples[["name", *SCAN_IDS, "method"]].to_numpy():
            yield f"  {name} -> person {person}, visit {visit}, run {run}, method {method}"
        yield from (f"  {note}" for note in reading.all_notes)
    volumes = study.inputs.volumes
    for column in (name for name in FACTS if name in volumes):
        yield f"{column}: {some(volumes[column].unique(), 6)}"
    yield from study.notes
    if len(left_out := completed(study.inputs.left_out, volumes)):
        yield f"Left out: {', '.join(counted(left_out))}"
        yield from (f"  {entry}" for entry in islice(entries(left_out), _EXAMPLES))
