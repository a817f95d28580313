"""Choosing the columns and rows of a table that hold the kind of measure asked for."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from bids_scanrescan.existing.names.anatomy import kind_of, sure_kind
from bids_scanrescan.existing.tables.headers import MeasureColumn, unit_in
from bids_scanrescan.study.options.measure_kinds import Kind
from bids_scanrescan.study.spellings import is_head_size, key
from bids_scanrescan.study.structures import MISSING

Columns = dict[str, MeasureColumn]


def split_by_kind(columns: Columns, kind: Kind) -> tuple[Columns, Columns]:
    """Those of this kind, and the rest.

    A header such as `lh_cuneus` or `Value` gives no kind. It is a volume, unless another kind is
    asked for that no header gives. Our own `volume_mm3` is filled with whatever people have.
    """
    wanted = {name: each for name, each in columns.items() if each.kind is kind} or {
        name: replace(each, kind=kind, unit=MISSING, is_assumed=True)
        for name, each in columns.items()
        if each.kind is Kind.VOLUME and (_gives_no_kind(each) or key(name) == "volumemm3")
    }
    return wanted, {name: each for name, each in columns.items() if name not in wanted}


def _gives_no_kind(column: MeasureColumn) -> bool:
    named = "vol" in column.structure.split("_") or is_head_size(column.structure)
    return not (named or column.says_volume or column.unit != MISSING)


def rows_of_other_kinds(
    table: pd.DataFrame, roles: dict[str, str], kind: Kind, is_ours: bool
) -> Iterator[tuple[str, dict[str, Kind]]]:
    """For each column that tells the kind of a row, its cells that tell another, with that kind."""
    if kind is Kind.CHANGE:  # a row's name and unit say what changed
        return
    of_name = sure_kind if is_ours else kind_of
    for role, read in (("measure", _of_measure), ("unit", _of_unit), ("structure", of_name)):
        if role not in roles:
            continue
        kinds = {text: read(text) for text in table[roles[role]].unique()}
        # The bare name of a structure gives no kind, unless others beside it give this one.
        silent = Kind.VOLUME if role == "structure" and kind not in kinds.values() else None
        yield roles[role], {x: own for x, own in kinds.items() if own and own not in (kind, silent)}


def _of_measure(text: str) -> Kind:
    kind = kind_of(text)
    return Kind.OTHER if kind is Kind.VOLUME and "vol" not in key(text) else kind


def _of_unit(text: str) -> Kind | None:
    if text == MISSING:
        return None
    by_code = {kind.code: kind for kind in Kind}
    return Kind.VOLUME if unit_in(text) != MISSING else by_code.get(key(text), Kind.OTHER)
