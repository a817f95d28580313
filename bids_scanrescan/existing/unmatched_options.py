"""An option that applied to nothing was misspelled or misunderstood, so the run stops."""

from collections.abc import Sequence

from bids_scanrescan.existing.reading import AUTO, NONE, ReadingOptions
from bids_scanrescan.io.spreadsheets.personal_columns import require_named
from bids_scanrescan.study.errors import UserError, some

_LEAVE_OUT = "Correct it, or leave it out."


def refuse_unmatched(options: ReadingOptions, headers: Sequence[str]) -> None:
    def unmatched(option: str, values: Sequence[str]) -> list[str]:
        return [value for value in values if (option, value) not in options.matched]

    roles = [role for role, header in options.columns.items() if header != NONE]
    for option, absent in (
        ("--columns", [options.columns[role] for role in unmatched("columns", roles)]),
        ("--measure-columns", unmatched("volume_columns", options.volume_columns)),
    ):
        if absent:
            cause = f"no table has a column {absent[0]!r} that can serve as that"
            raise UserError(option, cause, f"Give some of: {some(headers, 12) or 'none'}.")
    require_named(options.keep_columns, headers)
    # One list of codes may serve several tables, so it is enough that one of them occurs.
    codes = unmatched("missing", options.missing)
    for option, cause, absent in (
        ("--missing", "no cell holds {}", codes if len(codes) == len(options.missing) else []),
        (
            "--ignore-columns",
            "no table has a column {}",
            unmatched("ignore_columns", options.ignore_columns),
        ),
        ("--sheets", "no workbook has a sheet {}", unmatched("sheets", options.sheets)),
        (
            "--units",
            "{} is for no table of volumes",
            unmatched("units", [x for x in options.units if x != AUTO]),
        ),
        (
            "--first-visit",
            "nothing lacks a visit, to be called {}",
            unmatched("first_visit", [*filter(None, [options.first_visit])]),
        ),
        (
            "--voxel-counts",
            "no volumes are read from a folder of {}",
            unmatched("voxel_counts", ["results"] * options.voxel_counts),
        ),
    ):
        if absent:
            raise UserError(option, cause.format(some(absent)), _LEAVE_OUT)
