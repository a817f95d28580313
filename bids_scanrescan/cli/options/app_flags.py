"""The options that choose scans, methods and resources, and the settings that they make."""

import argparse
from pathlib import Path

from bids_scanrescan.cli.options import analysis_flags, reading_flags, tool_flags
from bids_scanrescan.cli.options.argument_types import absolute_path, between, gigabytes
from bids_scanrescan.study.errors import UserError
from bids_scanrescan.study.options.settings import ANY, Selection, Settings
from bids_scanrescan.study.structures import MISSING
from bids_scanrescan.study.tools import RUNNABLE_TOOLS

_CPUS = between(1, 10_000)


def add_folders(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bids_dir", type=absolute_path, help="the BIDS dataset; it is only read")
    parser.add_argument("output_dir", type=absolute_path, help="the folder for the results")


def add_dry_run(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--dry-run",
        action="store_true",
        help="print the scans chosen, the files left out and the work planned; write nothing",
    )


def add_nprocs(parser: argparse.ArgumentParser) -> None:
    """For commands that take none of the other options for running."""
    parser.add_argument(
        "--nprocs", type=_CPUS, metavar="N", help="CPUs to use (all that are allowed)"
    )


def add_ratings(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--ratings",
        nargs="+",
        action="extend",
        type=absolute_path,
        metavar="TSV",
        help="visual ratings saved from review.html, for the group level",
    )


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _add_selection(parser.add_argument_group("choosing scans"))
    parser.add_argument_group("choosing methods").add_argument(
        "--methods",
        nargs="+",
        action="extend",
        metavar="METHOD",
        help=f"any of {', '.join(RUNNABLE_TOOLS)}. Add -cross, -long or -pair for one stream. "
        "Write NAME=TOOL to keep this run of a tool apart from others "
        "(default: builtin, and first and freesurfer where they can run)",
    )
    tool_flags.add_arguments(parser)
    analysis_flags.add_arguments(parser)
    reading_flags.add_keep_columns(parser)
    _add_running(parser.add_argument_group("running"))


def _add_selection(group: "argparse._ArgumentGroup") -> None:
    for entity, summary in (
        ("participant", "participants to process, with or without sub-"),
        ("session", "sessions to use, with or without ses-"),
        ("acquisition", "use only scans with this acq- label; n/a for those without one"),
        ("reconstruction", "use only scans with this rec- label; n/a for those without one"),
    ):
        flags = (f"--{entity}-label", f"--{entity}_label")
        group.add_argument(*flags, nargs="+", action="extend", metavar="LABEL", help=summary)
    group.add_argument(
        "--bids-filter-file",
        type=absolute_path,
        metavar="FILE",
        help='JSON with a PyBIDS query for the scans, such as {"t1w": {"echo": 1}}',
    )
    group.add_argument(
        "--same-person",
        nargs="+",
        action="extend",
        metavar="LABEL",
        help="state that each of these participants' present scans are of one person, whatever "
        "the identity check finds; later runs remember it",
    )
    group.add_argument(
        "--recheck-identity",
        nargs="+",
        action="extend",
        metavar="LABEL",
        help="take back --same-person for these participants",
    )
    group.add_argument(
        "--skip-bids-validator",
        "--skip_bids_validator",
        action="store_true",
        help="accept file names that BIDS does not, and a dataset without a description",
    )


def _add_running(group: "argparse._ArgumentGroup") -> None:
    group.add_argument(
        *("--nprocs", "--n_cpus", "--n-cpus", "--nthreads"),
        type=_CPUS,
        metavar="N",
        help="CPUs to use in all (default: those this job was given)",
    )
    group.add_argument(
        "--omp-nthreads",
        type=_CPUS,
        default=1,
        metavar="N",
        help="CPUs that one step of an external tool may use (default: 1)",
    )
    group.add_argument(
        *("--mem-gb", "--mem_gb"),
        type=gigabytes,
        metavar="GB",
        help="memory to stay within (default: what this job was given)",
    )
    group.add_argument(
        *("-w", "--work-dir"),
        type=absolute_path,
        metavar="DIR",
        help="keep scratch files here (default: inside the output, cleared after success)",
    )
    group.add_argument(
        "--use-plugin",
        type=absolute_path,
        metavar="FILE",
        help="YAML naming a Nipype `plugin` and its `plugin_args`",
    )
    for flag, summary in (
        ("--stop-on-first-crash", "end the run when any step fails"),
        ("--write-graph", "save each workflow's graph under logs/"),
    ):
        group.add_argument(flag, action="store_true", help=summary)
    group.add_argument("-v", "--verbose", action="count", default=0, help="show Nipype's log")


def _labels(given: list[str] | None, prefix: str) -> tuple[str, ...]:
    labels = (label.rstrip("/").removeprefix(prefix) for label in given or ())
    return tuple(sorted(set(labels)))


def _read_filters(path: Path) -> dict[str, tuple[str | None, ...]]:
    from bids_scanrescan.io.files import read_json

    content = read_json(path)
    queries = {name.lower(): query for name, query in content.items() if isinstance(query, dict)}
    if queries and "t1w" not in queries:
        raise UserError(path, 'it has no "t1w" query', 'Write {"t1w": {"acquisition": "..."}}.')
    filters = {}
    for entity, wanted in queries.get("t1w", content).items():
        values = wanted if isinstance(wanted, list) else [wanted]
        filters[entity] = tuple(None if value is None else str(value) for value in values)
    return filters


def _selection(args: argparse.Namespace) -> Selection:
    filters = _read_filters(args.bids_filter_file) if args.bids_filter_file else {}
    for entity, prefix in (("acquisition", "acq-"), ("reconstruction", "rec-")):
        if labels := _labels(getattr(args, f"{entity}_label"), prefix):
            filters[entity] = tuple(None if label == MISSING else label for label in labels)
    sessions = args.session_label
    # Plain labels act as --session-label, so they may have the prefix and yield to that option.
    if (wanted := filters.get("session")) and all(wanted) and ANY not in wanted:
        sessions = sessions or list(map(str, wanted))
        del filters["session"]
    return Selection(
        _labels(args.participant_label, "sub-"),
        _labels(sessions, "ses-"),
        filters,
        validate=not args.skip_bids_validator,
    )


def _vouching(args: argparse.Namespace) -> dict[str, bool]:
    vouching: dict[str, bool] = {}
    for flag, given, vouched in (
        ("--same-person", args.same_person, True),
        ("--recheck-identity", args.recheck_identity, False),
    ):
        for person in (f"sub-{label}" for label in _labels(given, "sub-")):
            if args.bids_dir.is_dir() and not (args.bids_dir / person).is_dir():
                raise UserError(args.bids_dir, f"no participant {person}", f"Check {flag}.")
            if vouching.setdefault(person, vouched) != vouched:
                raise UserError(flag, f"--same-person names {person} too", "Keep one of the two.")
    return vouching


def settings_from_args(args: argparse.Namespace) -> Settings:
    from bids_scanrescan.study.options.resources import allowed_resources

    return Settings(
        bids_dir=args.bids_dir,
        output_dir=args.output_dir,
        methods=tuple(args.methods or ()),
        selection=_selection(args),
        resources=allowed_resources(args.nprocs, args.omp_nthreads, args.mem_gb),
        tools=tool_flags.from_args(args),
        analysis=analysis_flags.from_args(args),
        ratings=tuple(getattr(args, "ratings", None) or ()),
        keep_columns=tuple(args.keep_columns),
        vouching=_vouching(args),
        work_dir=args.work_dir,
        plugin_file=args.use_plugin,
        stop_on_first_crash=args.stop_on_first_crash,
        write_graph=args.write_graph,
        verbose=bool(args.verbose),
    )
