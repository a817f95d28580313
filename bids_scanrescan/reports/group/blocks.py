"""What a section of a page is made of. templates/group_blocks.html lays each one out."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from bids_scanrescan.reports.charts.figure import Figure
from bids_scanrescan.reports.charts.owners import Names
from bids_scanrescan.reports.group.page_tables import Table


@dataclass(frozen=True)
class Text:
    text: str
    tone: Literal["", "muted", "note", "note warning"] = ""
    link: tuple[str, str] | None = None  # its words and its address, after the text
    structures: Names = None  # those it is about: see `owners`
    methods: Names = None


@dataclass(frozen=True)
class Heading:
    text: str
    level: Literal[2, 3] = 3


@dataclass(frozen=True)
class Picture:
    """Slices of one person's scans."""

    name: str
    title: str
    caption: str
    png: bytes
    participant_id: str
    link: str | None
    method: str
    structure: str


@dataclass(frozen=True)
class Fold:
    """It opens on a click, or when the reader chooses a structure that it holds."""

    title: str
    blocks: Sequence["Block"]
    structure: str | None = None
    open: bool = False


@dataclass(frozen=True)
class Answer:
    """Whole sentences. The terminal leaves out the details."""

    verdict: str
    reasons: Sequence[str] = ()
    warnings: Sequence[str] = ()
    details: Sequence[str] = ()


@dataclass(frozen=True)
class Alternatives:
    """Blocks for each structure, or for each method. The page shows those of one at a time."""

    kind: Literal["structure", "method"]
    blocks: Mapping[str, Sequence["Block"]]  # the first is shown until the reader chooses


@dataclass(frozen=True)
class Quotation:
    """Paragraphs for the reader to copy."""

    paragraphs: Sequence[str]


@dataclass(frozen=True)
class Items:
    entries: Sequence[str]
    style: Literal["note notes", "references"]


Block = Text | Heading | Table | Figure | Picture | Fold | Answer | Alternatives | Quotation | Items


@dataclass(frozen=True)
class Section:
    anchor: str
    short_title: str
    title: str
    blocks: Sequence[Block]


def present(*blocks: Block | None) -> list[Block]:
    return [block for block in blocks if block is not None]


def under(heading: str, introduction: str, *blocks: Block | None) -> list[Block]:
    """The blocks with their heading, or nothing if there are none."""
    shown = present(*blocks)
    return shown and present(Heading(heading), Text(introduction) if introduction else None, *shown)


def alternatives(
    kind: Literal["structure", "method"], blocks: Mapping[str, Sequence[Block]]
) -> list[Block]:
    """Nothing, if no structure or method has anything to show."""
    filled = {name: own for name, own in blocks.items() if own}
    return [Alternatives(kind, filled)] if filled else []


def flattened(blocks: Iterable[Block]) -> Iterator[Block]:
    for block in blocks:
        if isinstance(block, Fold):
            yield from flattened(block.blocks)
        elif isinstance(block, Alternatives):
            for own in block.blocks.values():
                yield from flattened(own)
        else:
            yield block
