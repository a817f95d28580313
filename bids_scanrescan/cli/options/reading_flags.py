"""The inputs of `scanrescan stats`, and the options that say how to read them."""

import argparse
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from bids_scanrescan.cli.options import analysis_flags, argument_types
from bids_scanrescan.study.errors import UserError
from bids_scanrescan.study.options.measure_kinds import Kind

if TYPE_CHECKING:
    from bids_scanrescan.existing.reading import ReadingOptions

_UNITS = {"mm3": "mm3", "ul": "mm3", "ml": "mL", "cm3": "mL", "cc": "mL", "auto": "auto"}


# Options that take a list: their names, the name of a value, and their help.
_NAMING = (
    (
        "columns",
        "ROLE=HEADER",
        "which column is which, such as participant=Code group=Arm. The roles are participant, "
        "session, run, method, structure, hemisphere, group, date, age, sex, family, scanner, "
        "site, protocol, qc and reason, and days, weeks, months or years from baseline. "
        "ROLE=none ignores one",
    ),
    ("ignore-columns", "HEADER", "read the tables as if they lacked these; * matches anything"),
    (
        "methods",
        "NAME",
        "the name of the method that made all inputs, or each in turn (auto: as found)",
    ),
    ("visits", "LABEL", "the visit of each input in turn (auto: as found)"),
    ("rename-visits", "OLD=NEW", "for inputs that label one visit differently: 1=test 2=retest"),
    (
        "structures",
        "NAME",
        "analyse only these, such as hippocampus; subcortical means the 17 subcortical structures "
        "(default: all)",
    ),
    ("sheets", "NAME", "read only these sheets of a workbook"),
    ("missing", "TEXT", "further spellings of a missing volume, such as failed or --missing=-99"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs", metavar="INPUT", type=argument_types.path, nargs="*", help="a table or a folder"
    )
    add_keep_columns(parser)
    group = parser.add_argument_group("reading the inputs")
    group.add_argument(
        "--pattern",
        help="how names split, such as '{participant}_tp{session}'; {run}, {method}, {scanner} "
        "and * may stand in it too, and {structure} in place of {participant} splits headers",
    )
    group.add_argument(
        "--measure",
        choices=[kind.value for kind in Kind],
        help="the kind of measure to analyse, in its own unit (default: volume; for assess, that "
        "of the reference)",
    )
    group.add_argument(
        "--measure-columns",
        "--volume-columns",
        nargs="+",
        action="extend",
        default=[],
        metavar="HEADER",
        help="further columns that hold this kind of measure; * matches anything",
    )
    for name, value, text in _NAMING:
        group.add_argument(
            f"--{name}", nargs="+", action="extend", default=[], metavar=value, help=text
        )
    group.add_argument(
        "--units",
        nargs="+",
        default=[],
        type=str.lower,
        choices=_UNITS,
        metavar="UNIT",
        help="mm3 or mL, for all tables or for each input in turn (auto: as the headers say)",
    )
    group.add_argument(
        "--first-visit",
        metavar="LABEL",
        help="a label for the first visit where it has none, as with P01 beside P01_retest; "
        "give none if such names are not visits",
    )
    group.add_argument(
        "--fill-ids", action="store_true", help="give an empty id the id in the row above"
    )
    group.add_argument(
        "--labels-as-written",
        action="store_true",
        help="keep labels apart that look alike, such as 01 and 1",
    )
    group.add_argument("--decimal", choices=".,", metavar="MARK", help="the decimal mark, . or ,")
    group.add_argument(
        "--date-order", choices=("dmy", "mdy", "ymd"), help="for dates like 01/02/2024 or 24-01-15"
    )
    group.add_argument(
        "--time-from-visits",
        action="store_true",
        help="visit labels such as bl, m06 and 2years give each scan's time from baseline",
    )
    group.add_argument(
        "--voxel-counts",
        action="store_true",
        help="in folders, count voxels in place of the tool's partial-volume figures",
    )

    group = parser.add_argument_group("joining other files")
    for flags, text in (
        (
            ("--metadata", "--participants", "--sessions"),
            "tables of groups, dates, scanners or sites, with a row for each person or visit "
            "(default: a participants.tsv or sessions.tsv beside the inputs, unless you give none)",
        ),
        (("--qc-failures",), "scans that failed quality control: a name on each line, or a table"),
    ):
        group.add_argument(
            *flags,
            nargs="+",
            action="extend",
            default=[],
            type=argument_types.path,
            metavar="FILE",
            help=text,
        )
    group.add_argument(
        "--bids-dir",
        type=argument_types.path,
        metavar="DIR",
        help="the dataset whose sidecars give dates and scanners (default: the one in whose "
        "derivatives/ an input lies)",
    )


def add_keep_columns(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--keep-columns",
        "--keep_columns",
        nargs="+",
        action="extend",
        default=[],
        metavar="HEADER",
        help="further columns about people to report; by default only group, age and sex are",
    )


def _pairs(option: str, words: list[str], example: str) -> dict[str, str]:
    pairs = [word.partition("=") for word in words]
    for left, equals, right in pairs:
        if not (left and right):
            raise UserError(option, f"{left + equals + right!r} is no pair", f"Write {example}.")
    return {left: right for left, _, right in pairs}


def from_args(args: argparse.Namespace) -> "ReadingOptions":
    from bids_scanrescan.existing.names.patterns import compile_pattern
    from bids_scanrescan.existing.reading import ReadingOptions
    from bids_scanrescan.existing.tables.roles import role_named

    if not args.inputs:
        remedy = "Give a table or a folder, before any option that takes a list."
        raise UserError("INPUT", "there is nothing to read", remedy)
    for name in ("methods", "visits", "units"):
        if (count := len(getattr(args, name))) not in (0, 1, len(args.inputs)):
            cause = f"{count} values for {len(args.inputs)} input(s)"
            raise UserError(f"--{name}", cause, "Give one for all, or one for each in turn.")
    if args.pattern:
        compile_pattern(args.pattern)
    columns = _pairs("--columns", args.columns, "participant=ID")
    return ReadingOptions(
        measure=Kind(args.measure or Kind.VOLUME),
        pattern=args.pattern,
        columns={role_named(role): header for role, header in columns.items()},
        volume_columns=args.measure_columns,
        ignore_columns=args.ignore_columns,
        methods=args.methods,
        visits=args.visits,
        units=[_UNITS[unit] for unit in args.units],
        rename_visits=_pairs("--rename-visits", args.rename_visits, "1=test"),
        first_visit=args.first_visit,
        fill_ids=args.fill_ids,
        structures=args.structures,
        sheets=args.sheets,
        missing=args.missing,
        decimal=args.decimal,
        date_order=args.date_order,
        labels_as_written=args.labels_as_written,
        time_from_visits=args.time_from_visits,
        interval_is_stated=bool(args.days_between),
        keep_columns=args.keep_columns,
        covariates=analysis_flags.listed(getattr(args, "covariates", ())),
        voxel_counts=args.voxel_counts,
        metadata=[path for path in args.metadata if path != Path("none")],
        find_metadata=Path("none") not in args.metadata,
        bids_dir=args.bids_dir,
        qc_failures=args.qc_failures,
    )


@contextmanager
def offering_commands(args: argparse.Namespace) -> Iterator[None]:
    """Where an input has several readings, give the whole command for each."""
    from bids_scanrescan.existing.reading import NeedsOptionError

    try:
        yield
    except NeedsOptionError as error:
        commands = "".join(
            f"\n{meaning}:\n  {shlex.join(['scanrescan', *args.argv, *added])}"
            for meaning, added in error.choices
        )
        raise UserError(error.about, error.cause, commands) from None
