"""The `scanrescan` command: everything that is not the BIDS App itself."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NamedTuple

from bids_scanrescan import __version__
from bids_scanrescan.cli.exits import exit_status
from bids_scanrescan.cli.options.help_layout import lay_out_help


class Command(NamedTuple):
    summary: str
    usage: str
    common_options: str = ""  # which --help lists first


# Each is a module of `commands` with `add_arguments(parser)` and `run(args) -> int`.
COMMANDS = {
    "demo": Command("simulate a small study and analyse it, to see a report", "DIR"),
    "stats": Command(
        "analyse tables or folders of results that you already have",
        "INPUT [INPUT ...] -o DIR",
        "--output-dir --dry-run --metadata --days-between --columns --measure --covariates",
    ),
    "plan": Command(
        "say how many people a trial needs",
        "[RESULTS_DIR]",
        "--slowing --change --months --true-change-sd --dropout-per-year --group --structure",
    ),
    "assess": Command(
        "say whether each person's change exceeds the measured error",
        "RESULTS_DIR INPUT [INPUT ...]",
        "--structures --methods --days-between --dry-run --tsv",
    ),
    "simulate": Command(
        "write a BIDS study with known true change",
        "OUT",
        "--design --people --visits --runs --days-between --atrophy --voxel-mm",
    ),
    "sensitivity": Command(
        "measure how much of a known change each method finds",
        "BIDS_DIR OUTPUT_DIR",
        "--methods --structures --participant-label --dry-run --nprocs",
    ),
    "slurm": Command(
        "write or submit a Slurm job array and its group job",
        "BIDS_DIR OUTPUT_DIR",
        "--submit --methods --partition --account --container --participant-label --dry-run",
    ),
    "doctor": Command("list the tools, licences and resources found here", ""),
}


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="scanrescan",
        description="Measure how reliable brain volumes are, and plan or analyse a study.",
        epilog="`scanrescan COMMAND --help` lists a command's options. To segment scans, run "
        "`bids_scanrescan`.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, (summary, usage, common_options) in COMMANDS.items():
        module = import_module(f"bids_scanrescan.cli.commands.{name}")
        command = commands.add_parser(name, help=summary, description=module.__doc__)
        module.add_arguments(command)
        lay_out_help(command, usage, common_options.split())
        command.set_defaults(command=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    args.argv = list(sys.argv[1:] if argv is None else argv)
    return exit_status(lambda: args.command(args))
