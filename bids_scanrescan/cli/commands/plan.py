"""Size a study, from what a pilot measured or from a paper's figures."""

import argparse
from typing import TYPE_CHECKING, Literal

from bids_scanrescan.cli.exits import DONE
from bids_scanrescan.cli.options import argument_types
from bids_scanrescan.study.errors import UserError
from bids_scanrescan.study.options.trial import USUAL_CHANGE_PCT, USUAL_SLOWING_PCT, Trial

if TYPE_CHECKING:
    from bids_scanrescan.stats.numerics.rows import Tables

_USUAL_WIDTH = 0.1
_QUESTIONS = "--change PCT, --slowing PCT, --people N or --icc-width WIDTH"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "results",
        type=argument_types.path,
        nargs="?",
        metavar="RESULTS_DIR",
        help="a pilot's output, from the group level or scanrescan stats",
    )
    parser.add_argument(
        "--structure",
        metavar="NAME",
        help="the structure (default: the one that the report opens with)",
    )
    parser.add_argument(
        "--hemisphere", metavar="{L,R,both}", help="the side (default: each of them)"
    )
    parser.add_argument("--method", help="the method to plan for (default: each of them)")
    parser.add_argument("--tsv", action="store_true", help="print a table in full precision")

    question = parser.add_argument_group(
        "other questions",
        f"With no question, it answers --change {USUAL_CHANGE_PCT:g}. If you give --rate, or the "
        f"pilot has three or more visits, it answers --slowing {USUAL_SLOWING_PCT:g} instead.",
    )
    add = question.add_mutually_exclusive_group().add_argument
    add(
        "--change",
        type=float,
        metavar="PCT",
        help="how many people detect this difference in true change, which is per year if you give "
        "--months",
    )
    add(
        "--slowing",
        type=float,
        metavar="PCT",
        help="how many people detect a treatment that slows the change by this much",
    )
    add(
        "--people",
        type=int,
        metavar="N",
        help="the change that this many people per arm can detect",
    )
    add = question.add_argument
    add(
        "--icc-width",
        type=float,
        metavar="WIDTH",
        help="how many people give the ICC a 95%% interval this wide",
    )

    add = parser.add_argument_group("the design").add_argument
    add(
        "--true-change-sd",
        type=_spread,
        metavar="PCT",
        help="the SD of true change between people, which is per year if you give --months. "
        "Rescans cannot give it. Write 'measured' to take undated visits as a follow-up "
        "(default: from the pilot's follow-up)",
    )
    add("--group", help="the group to plan for (default: each of them)")
    add("--excess-over", metavar="GROUP", help="slow only the change in excess of this group's")
    add(
        "--arms",
        type=int,
        default=Trial.arms,
        help="2, or 1 to test one group's change (default: 2)",
    )
    add(
        "--allocation",
        type=float,
        default=Trial.allocation,
        metavar="RATIO",
        help="people in one arm for each in the other; sizes are of the smaller arm (default: 1)",
    )
    add("--power", type=float, default=Trial.power, help="the power (default: %(default)g)")
    add(
        "--alpha",
        type=float,
        default=Trial.alpha,
        help="the two-sided significance level (default: %(default)g)",
    )
    add(
        "--dropout",
        type=float,
        default=0.0,
        metavar="FRACTION",
        help="the fraction who leave by the last visit",
    )
    add("--icc", type=float, help="the ICC to expect, with --icc-width (default: the measured one)")

    add = parser.add_argument_group(
        "figures from a paper", "With --true-change-sd, these need no RESULTS_DIR."
    ).add_argument
    add(
        "--rate",
        type=float,
        metavar="PCT",
        help="mean change a year without treatment, such as -3 for a loss",
    )
    add("--error-sd", type=float, metavar="PCT", help="SD of one scan's error, in percent")

    add = parser.add_argument_group("the visits and scanners").add_argument
    add(
        "--months",
        type=float,
        nargs="+",
        action="append",
        metavar="M",
        help="the trial's visits, such as 0 12 24. Give it again to compare schedules "
        "(default: the pilot's, if it has three or more)",
    )
    add(
        "--dropout-per-year",
        type=float,
        default=0.0,
        metavar="FRACTION",
        help="the fraction of the remaining people who leave each year",
    )
    add("--scanner", help="assume this scanner's error (default: that of all scans)")
    add(
        "--switch-share",
        type=float,
        default=0.0,
        metavar="FRACTION",
        help="the fraction of each arm who change scanner",
    )
    add("--switch-month", type=float, metavar="M", help="when they do (default: halfway)")
    add(
        "--switch-sd",
        type=float,
        metavar="PCT",
        help="SD of the shift between people (default: as measured)",
    )
    add(
        "--shift-within",
        type=float,
        default=Trial.shift_within_pct,
        metavar="PCT",
        help="size the bridging study to give the shift this closely (default: %(default)g)",
    )


def _spread(text: str) -> float | Literal["measured"]:
    try:
        return "measured" if text == "measured" else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is neither a number nor 'measured'") from None


def run(args: argparse.Namespace) -> int:
    from bids_scanrescan.reports.decisions.plans import wrapped
    from bids_scanrescan.workflows.group.stored import read_results

    of_trial = [args.change, args.slowing, args.people] != [None] * 3
    if args.tsv and of_trial and args.icc_width is not None:
        raise UserError("--tsv", "a table answers one question", f"Give one of {_QUESTIONS}.")
    if (
        args.icc is not None
        and args.icc_width is None
        and (of_trial or args.tsv or not args.results)
    ):
        raise UserError("--icc", "it applies to a study of reliability", "Give --icc-width too.")
    tables = read_results(args.results) if args.results else None
    if of_trial or args.icc_width is not None:
        answers = [_trial_answer(tables, args)] if of_trial else []
        if args.icc_width is not None:
            answers.append(_icc_answer(tables, args))
    elif args.tsv or tables is None:
        answers = [_trial_answer(tables, args)]
    else:
        answers, refusals = [], []
        for answer in (_trial_answer, _icc_answer):
            try:
                answers.append(answer(tables, args))
            except UserError as error:
                refusals.append(error)
        if not answers:
            raise refusals[0]
        answers += [wrapped(f"Not answered: {x.cause}. {x.remedy}") for x in refusals]
        answers.append(wrapped(f"For your own question, give {_QUESTIONS}."))
    print("\n\n".join(answers))
    return DONE


def _trial(tables: "Tables | None", args: argparse.Namespace) -> Trial:
    from bids_scanrescan.stats.planning.plans import design_of

    change, slowing = args.change, args.slowing
    if [change, slowing, args.people] == [None] * 3:
        several = len(design_of(tables or {}).get("months", "").split()) > 2
        if args.rate is not None or (several and not args.months):
            slowing = USUAL_SLOWING_PCT
        else:
            change = USUAL_CHANGE_PCT
    return Trial(
        change_pct=change,
        slowing_pct=slowing,
        people=args.people,
        true_change_sd_pct=args.true_change_sd,
        group=args.group,
        excess_over=args.excess_over,
        arms=args.arms,
        power=args.power,
        alpha=args.alpha,
        dropout=args.dropout,
        months=tuple(args.months[0]) if args.months else (),
        dropout_per_year=args.dropout_per_year,
        scanner=args.scanner,
        switch_share=args.switch_share,
        switch_month=args.switch_month,
        switch_sd_pct=args.switch_sd,
        shift_within_pct=args.shift_within,
        allocation=args.allocation,
        rate_pct_per_year=args.rate,
        error_sd_pct=args.error_sd,
    )


def _trial_answer(tables: "Tables | None", args: argparse.Namespace) -> str:
    from bids_scanrescan.io.tsv import as_tsv
    from bids_scanrescan.reports.decisions.plans import trial_text
    from bids_scanrescan.stats import plan_trial

    chosen = args.structure, args.hemisphere, args.method
    plan = plan_trial(tables, _trial(tables, args), *chosen, beside=(args.months or [])[1:])
    return as_tsv(plan.table) if args.tsv else trial_text(plan.table, plan.notes, plan.paragraphs)


def _icc_answer(tables: "Tables | None", args: argparse.Namespace) -> str:
    from bids_scanrescan.io.tsv import as_tsv
    from bids_scanrescan.reports.decisions.plans import reliability_text
    from bids_scanrescan.stats import plan_reliability_study

    width = _USUAL_WIDTH if args.icc_width is None else args.icc_width
    chosen = args.structure, args.hemisphere, args.method
    table = plan_reliability_study(tables, width, *chosen, args.icc).table
    return as_tsv(table) if args.tsv else reliability_text(table, width)
