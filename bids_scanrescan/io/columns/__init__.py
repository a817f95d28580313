"""The table of output columns, in a TOML file for each topic.

An entry is `name = [type, description, units]`, of type text, number or flag; units may be left
out. One outside any [table] holds for every table, and a name has one type everywhere. `name_low`
and `name_high` need no entry if they are the 95% limits of `name`.
"""

import re
import tomllib
from functools import cache
from importlib.resources import files

from bids_scanrescan.study.options.measure_kinds import Kind

USERS_COLUMN = {"Description": "Carried over from the input."}
_LIMITS = {"low": "Lower", "high": "Upper"}


@cache
def _tables() -> dict[str, dict[str, list[str]]]:
    """The entries of each table; under the empty name, those of every table."""
    tables: dict[str, dict[str, list[str]]] = {"": {}}
    for file in (file for file in files(__name__).iterdir() if file.name.endswith(".toml")):
        for name, entry in tomllib.loads(file.read_text(encoding="utf-8")).items():
            table, entries = (name, entry) if isinstance(entry, dict) else ("", {name: entry})
            tables.setdefault(table, {}).update(entries)
    return tables


@cache
def column_types() -> dict[str, str]:
    return {name: entry[0] for table in _tables().values() for name, entry in table.items()}


def describe(table: str, column: str, kind: Kind = Kind.VOLUME) -> dict[str, str]:
    """A table such as `summary_by_scanner` shares the columns of `summary`."""
    own, column = column, kind.name_as(Kind.VOLUME, column)
    figure, _, end = column.rpartition("_")
    names = (table.removesuffix("_both_sides"), table.split("_")[0], "")
    for entries in (_tables().get(name, {}) for name in names):
        entry = entries.get(column)
        if not entry and end in _LIMITS and figure in entries:
            entry = [
                "number",
                f"{_LIMITS[end]} 95% limit of {own.rpartition('_')[0]}.",
                *entries[figure][2:],
            ]
        if entry:
            texts = (_of_kind(text, kind) for text in entry[1:])
            return dict(zip(("Description", "Units"), texts, strict=False))
    return USERS_COLUMN


def _of_kind(text: str, kind: Kind) -> str:
    unit = re.sub(r"\d", r"^\g<0>", kind.code) if kind.unit else "the input's unit"
    for old, new in (("volumes", kind.plural), ("volume", kind.noun)):
        text = re.sub(rf"\b{old}\b(?!\.tsv)", new, text)
        text = re.sub(rf"^{old.capitalize()}\b", new.capitalize(), text)
    return text.replace("mm^3", unit)
