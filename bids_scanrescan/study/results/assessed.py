"""People's changes beside a reference study's error, before they are put into words."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from bids_scanrescan.study.options.measure_kinds import Kind

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True)
class Assessed:
    table: "DataFrame"
    kind: Kind
    reading_notes: tuple[str, ...]
    known_methods: tuple[str, ...]  # of the reference, with their versions
    refused: tuple[str, ...]  # methods that the reference lacks
    taken_for: str | None  # the reference's only method, if the input names none
    lacking: tuple[str, ...]  # measures that the reference lacks
    seen_once: tuple[str, ...]  # people
    known_scanners: frozenset[str]
    control_group: str
    failed: int
    runs_averaged: bool
    # By person: the two visits whose dates run against their labels, as the labels order them.
    contradictions: dict[str, tuple[str, str]]
