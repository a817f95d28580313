"""What a format's file may say, and which format a table has.

Every pattern must match a whole header, in any letter case.
"""

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from importlib.resources import files

import msgspec

from bids_scanrescan.study.options.measure_kinds import Kind
from bids_scanrescan.study.spellings import key
from bids_scanrescan.study.structures import MISSING


class ColumnRule(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    header: str  # with a group `name` or `code`, and perhaps `side` and `visit`
    kind: Kind = Kind.VOLUME
    unit: str = MISSING
    method: str = MISSING
    grey_matter: bool = False  # it is the grey matter in that structure, and not the whole of it
    read: bool = True


class Part(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A column that is cut out of another."""

    column: str
    pattern: str  # its one group is the part


class Format(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    title: str = ""
    needs: list[str] = []  # each matches some header, without its spaces and punctuation
    tool: str = MISSING
    note: str = ""
    roles: dict[str, list[str]] = {}  # these headers in place of the usual ones
    renames: dict[str, str] = {}  # to headers that the general rules know
    parts: dict[str, Part] = {}  # further columns, by their new headers
    columns: list[ColumnRule] = []  # the first that fits decides; else the general rules do
    codes: dict[str, list[int]] = {}
    aliases: dict[str, str] = {}
    missing: list[str] = []
    verdicts: dict[str, str] = {}  # pass, fail, `by region`, or `only` and a structure
    regions: dict[str, str] = {}
    acquisition: list[str] = []  # the columns that tell two scans from one that was run twice
    processed: str = ""  # the column that tells which run of the tool was the last
    longitudinal_if: str = ""  # a column that only results from a template have
    scan_names: dict[str, str] = {}
    file: str = ""  # the end of the path of one scan's file, with the scan's `name`
    file_ending: str = ""  # of a file's name; rules see it after each header and a space
    rival_names: dict[str, str] = {}  # from a file's name to its method, where files overlap
    gathered_file: str = ""  # the name of a table that only repeats the scans' own files


GENERAL = Format()


@cache
def formats() -> list[Format]:
    found = sorted(files(__package__).iterdir(), key=lambda file: file.name)
    texts = (file.read_bytes() for file in found if file.name.endswith(".toml"))
    return [msgspec.toml.decode(text, type=Format) for text in texts]


def is_gathered(name: str) -> bool:
    return any(re.fullmatch(known.gathered_file, name) for known in formats())


def format_of(headers: Iterable[str]) -> Format:
    return _format_of(tuple(headers))


@lru_cache(maxsize=16)
def _format_of(headers: tuple[str, ...]) -> Format:
    lines = "\n".join(map(key, headers))
    for known in formats():
        if all(re.search(f"(?m)^(?:{need})$", lines) for need in known.needs):
            return known
    return GENERAL


def rewritten(text: str, patterns: dict[str, str]) -> str:
    for pattern, new in patterns.items():
        if match := re.fullmatch(pattern, text, re.IGNORECASE):
            return match.expand(new)
    return text
