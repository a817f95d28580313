"""The options of the group analysis, shared by the BIDS App and `scanrescan stats`."""

import argparse
from collections.abc import Iterable
from dataclasses import replace

from bids_scanrescan.study.options.analysis_options import HEAD_SIZE_ADJUSTMENTS, AnalysisOptions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("group analysis")
    group.add_argument(
        "--retest-days",
        "--retest_days",
        type=float,
        default=AnalysisOptions.retest_days,
        metavar="DAYS",
        help="visits at most this far apart measure error (default: %(default)g)",
    )
    add_visits(group, "the two that most people have, furthest apart")
    group.add_argument(
        "--control-group",
        "--control_group",
        metavar="GROUP",
        help="the group whose change is normal ageing (default: one named like control or CTR)",
    )
    group.add_argument(
        "--primary-structure",
        "--primary_structure",
        metavar="NAME",
        help="the structure that the answers open with (default: the hippocampus)",
    )
    group.add_argument(
        "--covariates",
        nargs="+",
        action="extend",
        default=[],
        metavar="HEADER",
        help="columns, such as Age Sex, for which rates, their differences, scanners' shifts and "
        "plans are adjusted",
    )
    group.add_argument(
        "--adjust-head-size",
        "--adjust_head_size",
        choices=HEAD_SIZE_ADJUSTMENTS,
        help="analyse volumes as in a head of average size, by their ratio to the intracranial "
        "volume or by regression on it",
    )
    group.add_argument(
        "--margin",
        type=float,
        default=AnalysisOptions.margin_pct,
        metavar="PCT",
        help="the largest shift between scanners or methods that may be ignored "
        "(default: %(default)g)",
    )
    add_sums(group)
    group.add_argument(
        "--resamples",
        type=int,
        metavar="N",
        help="bootstrap resamples and permutations (default: 2000, or 500 for over 2000 people)",
    )
    group.add_argument(
        "--bootstrap-seed",
        "--bootstrap_seed",
        type=int,
        default=AnalysisOptions.seed,
        metavar="N",
        help="seed of the resampling (default: %(default)s)",
    )


def add_sums(group: argparse._ActionsContainer) -> None:
    group.add_argument(
        "--sum",
        type=_sum,
        nargs="+",
        action="extend",
        default=[],
        dest="sums",
        metavar="[NAME=]A+B",
        help="also analyse a sum of structures, such as striatum=caudate+putamen+accumbens",
    )


def add_visits(group: argparse._ArgumentGroup, usual: str) -> None:
    group.add_argument(
        "--days-between",
        "--days_between",
        type=_interval,
        nargs="+",
        action="extend",
        default=[],
        metavar="[GROUP=]DAYS",
        help="days from one visit to the next where scans have no dates, for everyone (7) or by "
        "group (control=7 patient=365)",
    )
    group.add_argument(
        "--session-order",
        "--session_order",
        nargs="+",
        default=[],
        metavar="LABEL",
        help="every session label, earliest first (default: by acquisition time, else by label)",
    )
    group.add_argument(
        "--change-visits",
        "--change_visits",
        type=int,
        nargs=2,
        metavar=("BASELINE", "FOLLOWUP"),
        help=f"the two visits, counted from 1, between which change is analysed (default: {usual})",
    )


def from_args(args: argparse.Namespace) -> AnalysisOptions:
    return replace(
        visits_from_args(args),
        retest_days=args.retest_days,
        control_group=args.control_group,
        resamples=args.resamples,
        seed=args.bootstrap_seed,
        primary_structure=args.primary_structure,
        covariates=listed(args.covariates),
        adjust_head_size=args.adjust_head_size,
        margin_pct=args.margin,
        sums=dict(args.sums),
    )


def visits_from_args(args: argparse.Namespace) -> AnalysisOptions:
    days = dict(args.days_between)
    return AnalysisOptions(
        session_order=listed(args.session_order),
        days_between=days.pop("", None),
        days_between_by_group=days,
        change_visits=tuple(args.change_visits) if args.change_visits else None,
    )


def listed(words: Iterable[str]) -> tuple[str, ...]:
    """Names may stand apart, or be joined by commas."""
    return tuple(name for word in words for name in word.split(",") if name)


def _sum(text: str) -> tuple[str, tuple[str, ...]]:
    name, _, added = text.rpartition("=")
    parts = tuple(part.strip() for part in added.split("+"))
    if len(parts) < 2 or not all(parts):
        raise argparse.ArgumentTypeError(f"{text!r} is not a sum, such as caudate+accumbens")
    return name or "_plus_".join(parts), parts


def _interval(text: str) -> tuple[str, float]:
    group, _, days = text.rpartition("=")
    try:
        return group, float(days)
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"{text!r} is neither a number of days, such as 7, nor GROUP=DAYS, such as patient=365"
        ) from None
