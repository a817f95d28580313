"""The kinds of measure that can be analysed, with their units and names.

The statistics and the group's pages know every kind by the column names of the kind `other`, such
as `value` and `sdc_value`. Tables take their own names, such as `thickness_mm` and `sdc_mm`, where
they leave the statistics. The volumes table is an input, and keeps its names. It has its values
under `volume_mm3` too, so that one program reads it for every kind.
"""

from collections.abc import Mapping
from enum import StrEnum
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pandas import DataFrame

VOLUME_COLUMN = "volume_mm3"
THICKNESS_MM = (0.3, 10.0)  # wide of every cortical region in every primate


class Kind(StrEnum):
    noun: str
    plural: str
    unit: str  # as it is printed
    code: str  # as it ends the name of a column

    VOLUME = "volume", "volume", "volumes", "mm³", "mm3"
    THICKNESS = "thickness", "thickness", "thicknesses", "mm", "mm"
    AREA = "area", "area", "areas", "mm²", "mm2"
    OTHER = "other", "value", "values", "", "value"  # a ratio, a count, an intensity, a spread
    CHANGE = "change", "change", "changes", "", "percent_change"  # from baseline, as SIENA's PBVC

    def __new__(cls, value: str, *names: str) -> "Kind":
        kind = str.__new__(cls, value)
        kind._value_ = value
        kind.noun, kind.plural, kind.unit, kind.code = names
        return kind

    @classmethod
    def of(cls, tables: "Mapping[str, DataFrame]") -> "Kind":
        """Of an analysis. Release 0.1.0 analysed only volumes, and did not say so."""
        stated = "design" in tables and "measure" in tables["design"]
        return cls(tables["design"]["measure"].iloc[0]) if stated else cls.VOLUME

    @property
    def column(self) -> str:
        """Of the measurements themselves."""
        return f"{self.noun}_{self.code}" if self.unit else self.code

    @property
    def adds_up(self) -> bool:
        """Whether both sides together are the sum of the two, and not their mean."""
        return self in (Kind.VOLUME, Kind.AREA)

    @property
    def both_sides(self) -> str:
        return "left plus right" if self.adds_up else "the mean of left and right"

    def heading(self, text: str) -> str:
        return f"{text}, {self.unit}" if self.unit else text

    def amount(self, number: str) -> str:
        return f"{number} {self.unit}".strip()

    def name_as(self, kind: "Kind", column: str) -> str:
        """What another kind calls one of this kind's columns."""
        return kind.column if column == self.column else _ending(column, self.code, kind.code)

    def table_as(self, kind: "Kind", table: "DataFrame") -> "DataFrame":
        if kind is self:
            return table
        names = {column: self.name_as(kind, column) for column in table.columns}
        return table.rename(columns={old: new for old, new in names.items() if new not in table})

    def with_inner_names(self, tables: "Mapping[str, DataFrame]") -> "dict[str, DataFrame]":
        return {
            name: table if name == "volumes" else self.table_as(Kind.OTHER, table)
            for name, table in tables.items()
        }

    def with_own_names(self, tables: "Mapping[str, DataFrame]") -> "dict[str, DataFrame]":
        return {
            name: self.with_both_names(x) if name == "volumes" else Kind.OTHER.table_as(self, x)
            for name, x in tables.items()
        }

    def with_both_names(self, volumes: "DataFrame") -> "DataFrame":
        """The table's other columns may be the user's, and keep their names."""
        if self.column not in volumes:
            volumes = volumes.rename(columns={VOLUME_COLUMN: self.column})
        if VOLUME_COLUMN not in volumes:
            volumes = volumes.copy(deep=False)
            volumes.insert(list(volumes).index(self.column), VOLUME_COLUMN, volumes[self.column])
        return volumes


def without_second_name(table: "DataFrame") -> "DataFrame":
    """A table of thicknesses that we wrote holds no volumes, though it has their column."""
    copies = (kind.column for kind in Kind if kind is not Kind.VOLUME and kind.column in table)
    if VOLUME_COLUMN in table and any(table[x].equals(table[VOLUME_COLUMN]) for x in copies):
        return table.drop(columns=VOLUME_COLUMN)
    return table


def _ending(column: str, old: str, new: str) -> str:
    for limit in ("", "_low", "_high"):
        if column.endswith(f"_{old}{limit}") and not column.startswith(("voxel_", "surface_")):
            return column.removesuffix(old + limit) + new + limit
    return column
