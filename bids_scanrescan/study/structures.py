"""The 17 structures. Each row of structures.tsv gives a left and a right one, or a midline one."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from bids_scanrescan.study.errors import UserError

MISSING = "n/a"
ICV = "icv"  # the intracranial volume, which has no label and is not among the 17
SIDES = {"L": "left", "R": "right"}


@dataclass(frozen=True)
class Structure:
    name: str
    hemisphere: str
    label: int  # FreeSurfer's id
    freesurfer: str
    first: str
    enigma: str  # without its side
    spellings: str  # others, with spaces between them
    typical_mm3: float  # a round figure for an adult
    size_class: str  # in Morey's test of volume
    smallest: float  # plausible volume, as a share of the atlas's at the scan's head size
    largest: float
    farthest_mm: float  # plausible distance from the atlas's centre
    usual_edges: float  # `LabelFit.edges` of good labels in a sharp 1 mm scan
    least_own_fit: float  # its edges and evenness, added
    # One that scans of low contrast hardly show is held to its place beside a neighbour.
    neighbour: str
    neighbour_mm: float
    # Those of one set lie apart, and are shrunk together in a test of sensitivity. Neighbours that
    # shrank together would flatter a method that smears change over a region.
    loss_set: int
    loss_kinds: str  # the kinds of simulated loss that it can have, with spaces between them
    colour: str  # of its outline

    @property
    def title(self) -> str:
        return f"{SIDES.get(self.hemisphere, '')} {self.name.replace('_', ' ')}".strip()


def _read() -> Iterator[Structure]:
    types: dict[str, Any] = {field.name: field.type for field in fields(Structure)}
    lines = Path(__file__).with_suffix(".tsv").read_text(encoding="utf-8").splitlines()
    for row in csv.DictReader(lines, delimiter="\t"):
        labels = row.pop("labels").split()
        for side, label in zip(SIDES if labels[1:] else [MISSING], labels, strict=True):
            own = row | {"hemisphere": side, "label": label}
            if side in SIDES:
                own["freesurfer"] = f"{SIDES[side].title()}-{row['freesurfer']}"
                own["first"] = f"{side}_{row['first']}"
            yield Structure(**{name: types[name](text) for name, text in own.items()})


STRUCTURES = tuple(_read())
BY_LABEL = {structure.label: structure for structure in STRUCTURES}
BY_NAME = {structure.name: structure for structure in STRUCTURES}  # for what the sides share


def structures_named(name: str) -> tuple[Structure, ...]:
    """`hippocampus` is both sides, `hippocampus-L` is one, and `all` is all 17."""
    found = tuple(
        structure
        for structure in STRUCTURES
        if name.lower()
        in ("all", structure.name, f"{structure.name}-{structure.hemisphere.lower()}")
    )
    if not found:
        remedy = f"Choose from {', '.join(BY_NAME)} or all; add -L or -R for one side."
        raise UserError(name, "no such structure", remedy)
    return found
