"""Say whether each person's change exceeds the error that a reference study measured. The inputs
and their options are those of scanrescan stats."""

import argparse
import sys
from dataclasses import replace

from bids_scanrescan.cli.exits import DONE, SOME_FAILED
from bids_scanrescan.cli.options import analysis_flags, app_flags, argument_types, reading_flags
from bids_scanrescan.study.errors import UserError
from bids_scanrescan.study.options.measure_kinds import Kind


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "results", type=argument_types.path, metavar="RESULTS_DIR", help="the reference's output"
    )
    parser.add_argument("--tsv", action="store_true", help="print a table in full precision")
    parser.add_argument("--dry-run", action="store_true", help="show how each input is read")
    reading_flags.add_arguments(parser)
    app_flags.add_ratings(parser)
    analysis_flags.add_sums(parser)
    analysis_flags.add_visits(
        parser.add_argument_group("the visits"), "each person's first and last"
    )


def run(args: argparse.Namespace) -> int:
    from bids_scanrescan.io.tsv import as_tsv
    from bids_scanrescan.reports.decisions.assessment import assessment_text
    from bids_scanrescan.workflows.group.assessing import assess_existing
    from bids_scanrescan.workflows.group.from_existing import describe_reading
    from bids_scanrescan.workflows.group.stored import read_results

    reference = read_results(args.results)
    kind = Kind.of(reference)
    if args.measure not in (None, kind):
        cause = f"the reference measured the error of {kind}, and not of {args.measure}"
        raise UserError("--measure", cause, f"Run scanrescan stats with --measure {args.measure}.")
    reading = replace(reading_flags.from_args(args), measure=kind)
    with reading_flags.offering_commands(args):
        if args.dry_run:
            print(describe_reading(args.inputs, reading))
            return DONE
        visits = replace(analysis_flags.visits_from_args(args), sums=dict(args.sums))
        found, whole = assess_existing(reference, args.inputs, reading, visits, args.ratings or ())
    print(as_tsv(found.table) if args.tsv else assessment_text(found.table) + "\n", flush=True)
    print(*found.notes, sep="\n", file=sys.stderr if args.tsv else sys.stdout)
    return DONE if whole else SOME_FAILED
