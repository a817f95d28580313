"""The BIDS App: `bids_scanrescan BIDS_DIR OUTPUT_DIR {participant,group}`."""

import argparse
from collections.abc import Sequence

from bids_scanrescan import __version__
from bids_scanrescan.cli.exits import DONE, SOME_FAILED, exit_status
from bids_scanrescan.cli.options import app_flags
from bids_scanrescan.cli.options.help_layout import lay_out_help

_COMMON_OPTIONS = "--participant-label --methods --dry-run --nprocs --days-between --ratings"


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="bids_scanrescan",
        description="Segment repeated T1w scans and report how reliable their subcortical volumes "
        "are. `scanrescan --help` lists the other commands.",
        epilog="Exit status: 0 all done; 1 some scans failed and the rest were written; "
        "2 nothing could be run.",
    )
    app_flags.add_folders(parser)
    parser.add_argument(
        "analysis_level",
        choices=("participant", "group"),
        help="participant segments the scans; group analyses what is finished",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    app_flags.add_dry_run(parser)
    parser.add_argument("--reports-only", action="store_true", help="only redraw the pages")
    app_flags.add_ratings(parser)
    app_flags.add_arguments(parser)
    lay_out_help(parser, "BIDS_DIR OUTPUT_DIR {participant,group}", _COMMON_OPTIONS.split())
    return parser


def run(args: argparse.Namespace) -> int:
    settings = app_flags.settings_from_args(args)
    if args.dry_run:
        from bids_scanrescan.workflows.participant.run_plan import describe, make_plan

        print("\n".join(describe(make_plan(settings), every_file=True)))
    elif args.analysis_level == "group":
        from bids_scanrescan.workflows.group.level import redraw_group, run_group_level

        if args.reports_only:
            redraw_group(settings.output_dir, settings.bids_dir, settings.keep_columns)
        else:
            run_group_level(settings)
    else:
        from bids_scanrescan.workflows.participant.level import (
            redraw_participants,
            run_participants,
        )

        if args.reports_only:
            from bids_scanrescan.workflows.group.level import redraw_group_if_unsafe

            redraw_participants(settings)
            redraw_group_if_unsafe(settings)
        elif not run_participants(settings):
            return SOME_FAILED
    return DONE


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    return exit_status(lambda: run(args))
