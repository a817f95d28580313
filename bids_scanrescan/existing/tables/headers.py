"""What a column holds, from a header such as `Left-Hippocampus_tp1` or `L hippo retest (mL)`."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from bids_scanrescan.existing.names.anatomy import (
    freesurfer_spelling,
    grey_matter_of,
    has_anatomy,
    identify,
    is_anatomy,
    kind_of,
    without_kind,
)
from bids_scanrescan.existing.names.patterns import match_pattern
from bids_scanrescan.existing.names.visits import SEPARATORS, Cut, cut_visits
from bids_scanrescan.study.options.measure_kinds import Kind
from bids_scanrescan.study.spellings import key, match_name, parse_side
from bids_scanrescan.study.structures import BY_NAME, MISSING
from bids_scanrescan.study.tools import TOOLS
from bids_scanrescan.study.visit_words import is_later_visit

MM3_PER_UNIT = {"mm3": 1.0, "mL": 1000.0}

_UNITS = {
    "mm3": r"mm\W{0,2}3|cubic[ _]?m(?:m|illimet\w+)|[uμ]l|microlit\w+",
    "mL": r"ml|cm\W{0,2}3|cc|ccm|millilit\w+",
}
# A unit ends a header or stands in brackets: `CC_Central` and `GC-ML-DG` have none.
_UNIT = {
    unit: re.compile(rf"(?:in\W)?(?<![^\W_])(?:{spelling})(?=[)\]]|\W*$)", re.IGNORECASE)
    for unit, spelling in _UNITS.items()
}
_VOLUME = re.compile(r"(?<![^\W_])(?:gm|gray|grey)?vol(?:ume)?s?(?![^\W_])", re.IGNORECASE)
_GREY_VOLUME = re.compile(r"(?<![^\W_])(?:gm|gray|grey)vol", re.IGNORECASE)
_IMAGE_WORDS = re.compile(r"(?<![^\W_])(?:t1w?|mprage|mri|idp)(?![^\W_])", re.IGNORECASE)
METHOD_WORDS = re.compile(
    r"(?<![^\W_])(?:manual|auto(?:matic|mated)?|(?:fs|freesurfer)(?:\d(?:\.\d)*)?|fsl\W?first"
    rf"|fsl|{'|'.join(TOOLS)}|rater[ _]?\w)(?![^\W_])",
    re.IGNORECASE,
)
_NUMBERED = re.compile(r"(.*?)(?:(\d\d?)([A-Da-d])?|(?<![^\W_])([A-Da-d]))")


@dataclass(frozen=True)
class MeasureColumn:
    """Whatever is n/a here comes from the row, or from the name of the file."""

    structure: str = MISSING
    hemisphere: str = MISSING
    session_id: str = MISSING
    run: str = MISSING
    family: str = MISSING
    unit: str = MISSING  # mm3 or mL, mm, mm2
    kind: Kind = Kind.VOLUME
    says_volume: bool = False
    scanner: str = MISSING
    is_assumed: bool = False  # its kind comes from --measure, and not from its header


def unit_in(text: str) -> str:
    text = unicodedata.normalize("NFKC", text)
    return next((unit for unit, spelling in _UNIT.items() if spelling.search(text)), MISSING)


def read_headers(
    headers: Iterable[str], pattern: str | None = None, volumes: Collection[str] = ()
) -> dict[str, MeasureColumn]:
    """The headers that stand over measures. Those in `volumes` need not be known as anatomy."""
    plain = {header: without_unit(header) for header in headers}
    cuts = cut_visits(plain.values())
    measures = {}
    for header, text in plain.items():
        cut = cuts[text]
        if fields := match_pattern(pattern, text, "structure") or {}:
            cut = Cut(
                fields["structure"], fields.get("session", MISSING), fields.get("run", MISSING)
            )
        kind = Kind.OTHER if "%" in header else kind_of(without_unit(cut.rest))
        column = _read(cut, unit_in(header), kind)
        family, scanner = fields.get("method", column.family), fields.get("scanner", MISSING)
        measures[header] = replace(column, family=family, scanner=scanner)
    return {
        header: column
        for header, column in _with_numbered_visits(measures).items()
        if header in volumes or _is_measure(column)
    }


def _is_measure(column: MeasureColumn) -> bool:
    if column.kind is Kind.OTHER:
        return has_anatomy(column.structure)
    plain = column.kind is not Kind.VOLUME or column.says_volume or column.structure == MISSING
    return plain or is_anatomy(column.structure, column.hemisphere)


def without_unit(text: str) -> str:
    text = unicodedata.normalize("NFKC", text)
    for spelling in _UNIT.values():
        text = spelling.sub("", text)
    return text.strip(SEPARATORS)


def _read(cut: Cut, unit: str, kind: Kind) -> MeasureColumn:
    unit = unit_in(cut.rest) if unit == MISSING else unit
    text, said = _VOLUME.subn(" ", freesurfer_spelling(without_unit(cut.rest)))
    says_volume = bool(said) or unit != MISSING
    if kind in (Kind.THICKNESS, Kind.AREA):
        text, unit = without_kind(text, kind), kind.code
    if is_anatomy(*identify(METHOD_WORDS.sub(" ", _IMAGE_WORDS.sub(" ", text)))):
        text = _IMAGE_WORDS.sub(" ", text)
    method = METHOD_WORDS.search(text)
    text = METHOD_WORDS.sub(" ", text).strip(SEPARATORS)
    if side := parse_side(text):
        structure = MISSING
    elif key(text) in ("", "value"):
        structure, side = MISSING, MISSING
    else:
        structure, side = identify(text)
    # Cortex is grey matter throughout, but a deep structure is not.
    if structure in BY_NAME and _GREY_VOLUME.search(cut.rest):
        structure = grey_matter_of(structure)
    family = method[0].lower() if method else MISSING
    return MeasureColumn(structure, side, cut.session, cut.run, family, unit, kind, says_volume)


def _with_numbered_visits(measures: dict[str, MeasureColumn]) -> dict[str, MeasureColumn]:
    """`Lhippo_1` beside `Lhippo_2`, or `1A` beside `1B`; but never `CA1` beside `CA3`."""
    numbered: dict[tuple[str, str], dict[str, MeasureColumn]] = defaultdict(dict)
    for header, measure in measures.items():
        if not (match := _NUMBERED.fullmatch(measure.structure)):
            continue
        stem, number, letter, lone = match.groups()
        structure, side = identify(stem) if key(stem) else (MISSING, MISSING)
        if structure != MISSING and not match_name(structure):
            continue
        side = measure.hemisphere if side == MISSING else side
        found = replace(measure, structure=structure, hemisphere=side)
        if measure.session_id == MISSING:
            found = replace(found, session_id=number or lone, run=letter or measure.run)
        else:
            found = replace(found, run=number or lone)
        numbered[structure, side][header] = found
    plain = {(measure.structure, measure.hemisphere) for measure in measures.values()}
    for owner, found_by_header in numbered.items():
        later = all(is_later_visit(each.session_id) for each in found_by_header.values())
        if len(found_by_header) > 1 or (owner in plain and later):
            measures = measures | found_by_header
    return measures
