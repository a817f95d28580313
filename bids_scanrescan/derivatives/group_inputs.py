"""What the group level starts from, whoever made the volumes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from bids_scanrescan.study.errors import UserError
from bids_scanrescan.study.structures import MISSING


@dataclass(frozen=True)
class GroupInputs:
    volumes: pd.DataFrame
    overlaps: pd.DataFrame | None = None
    scans: pd.DataFrame | None = None  # a row per scan, with its quality measures
    participants: pd.DataFrame | None = None  # demographics
    left_out: pd.DataFrame | None = None  # see `ledger`
    methods: pd.DataFrame | None = None  # method, tool, version, options
    sensitivity: pd.DataFrame | None = None
    notes: tuple[str, ...] = ()
    dataset: Path | None = None  # the BIDS dataset, where its scans can be drawn
    names_no_method: bool = False  # so that the one method is only called after its file

    def keeping(self, column: str, values: Sequence[str], option: str) -> "GroupInputs":
        """Only the rows with one of these values, as `option` asks."""
        present = sorted(self.volumes[column].unique())
        dropped = [value for value in present if value not in values]
        if len(dropped) == len(present):
            raise UserError(option, "it matches no results", f"Choose from {', '.join(present)}.")
        if not dropped:
            return self

        def kept(table: pd.DataFrame, unnamed: Sequence[str]) -> pd.DataFrame:
            named = table.filter(regex=f"^{column}(_[ab])?$")
            return table[named.isin([*values, *unnamed]).all(axis=1)].reset_index(drop=True)

        # In the ledger, n/a stands for any method or visit.
        tables = {
            name: kept(table, [MISSING] if name == "left_out" else [])
            for name, table in vars(self).items()
            if isinstance(table, pd.DataFrame)
        }
        note = f"{option} leaves out {', '.join(dropped)}."
        return replace(self, **tables, notes=(*self.notes, note))  # type: ignore[arg-type]
