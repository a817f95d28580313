"""Run the group analysis on tables of volumes or other measures, or on folders of results from
FreeSurfer, FastSurfer, FIRST, SAMSEG, SynthSeg or bids_scanrescan. No scan is needed."""

import argparse
from dataclasses import replace

from bids_scanrescan.cli.exits import DONE, SOME_FAILED
from bids_scanrescan.cli.options import analysis_flags, app_flags, argument_types, reading_flags
from bids_scanrescan.study.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output-dir",
        "--output",
        type=argument_types.path,
        metavar="DIR",
        help="the folder for the report and its tables",
    )
    parser.add_argument(
        "--dry-run", action="store_true", help="show how each input is read, and write nothing"
    )
    parser.add_argument(
        "--reports-only", action="store_true", help="draw the report again from the tables in DIR"
    )
    parser.add_argument("--no-dice", action="store_true", help="do not compare label images")

    reading_flags.add_arguments(parser)
    app_flags.add_ratings(parser)
    analysis_flags.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    if args.output_dir is None and (args.reports_only or not args.dry_run):
        raise UserError("-o", "no output folder is given", "Add -o DIR.")
    if args.reports_only and not args.dry_run:
        from bids_scanrescan.workflows.group.level import redraw_group

        redraw_group(args.output_dir, keep_columns=args.keep_columns)
        return DONE

    from bids_scanrescan.workflows.group.from_existing import analyse_existing, describe_reading

    reading, analysis = reading_flags.from_args(args), analysis_flags.from_args(args)
    analysis = replace(analysis, measure=reading.measure.value)
    with reading_flags.offering_commands(args):
        if args.dry_run:
            print(describe_reading(args.inputs, reading))
            return DONE
        chosen = (args.output_dir, args.ratings or (), not args.no_dice)
        return DONE if analyse_existing(args.inputs, reading, analysis, *chosen) else SOME_FAILED
