"""Alter your own rescans, to see what each method finds of a loss and what change it invents."""

import argparse
import math
from typing import TYPE_CHECKING

from bids_scanrescan.cli.exits import DONE, SOME_FAILED
from bids_scanrescan.cli.options import app_flags
from bids_scanrescan.cli.options.argument_types import between
from bids_scanrescan.study.errors import UserError
from bids_scanrescan.study.options.loss_kinds import KINDS_HELP, LossKind
from bids_scanrescan.study.options.picture_changes import DEFAULT_PICTURE_CHANGES, PictureChange
from bids_scanrescan.study.options.sensitivity_design import DEFAULT_LOSS_PCT, Picture, changes_for
from bids_scanrescan.study.options.simulated_design import MAX_LOSS_PCT
from bids_scanrescan.study.structures import structures_named

if TYPE_CHECKING:
    import pandas as pd

_NONE = "none"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    app_flags.add_folders(parser)
    parser.add_argument(
        "--structures",
        nargs="+",
        action="extend",
        metavar="NAME",
        help="such as hippocampus for both sides or hippocampus-L for one (default: all)",
    )
    parser.add_argument(
        *("--loss", "--losses"),
        nargs="+",
        action="extend",
        type=between(0.5, MAX_LOSS_PCT),
        metavar="PCT",
        help=f"percentages of volume to take away, each in turn (default: {DEFAULT_LOSS_PCT:g})",
    )
    parser.add_argument(
        *("--loss-kind", "--kind"),
        nargs="+",
        action="extend",
        type=LossKind,
        choices=list(LossKind),
        help=f"each in turn. {KINDS_HELP}",
    )
    parser.add_argument(
        "--picture-change",
        nargs="+",
        action="extend",
        choices=[*map(str, PictureChange), _NONE],
        help="changes of the picture alone, each in turn, which show false change "
        f"(default: {' '.join(DEFAULT_PICTURE_CHANGES)})",
    )
    parser.add_argument(
        "--dry-run", action="store_true", help="print the pairs and the work; write nothing"
    )
    app_flags.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    structures = [each for name in args.structures or ["all"] for each in structures_named(name)]
    changes = changes_for(
        structures, args.loss or [DEFAULT_LOSS_PCT], args.loss_kind or [LossKind.MIXED]
    )
    asked = args.picture_change or DEFAULT_PICTURE_CHANGES
    pictures = [Picture(kind) for kind in PictureChange if kind in asked]
    if pictures and _NONE in asked:
        raise UserError(
            "--picture-change", "none is given beside a change", "Give one or the other."
        )

    from bids_scanrescan.workflows.sensitivity.experiment import (
        describe,
        plan_experiment,
        run_experiment,
    )

    experiment = plan_experiment(app_flags.settings_from_args(args), [*changes, *pictures])
    print("\n".join(describe(experiment)), flush=True)
    if args.dry_run:
        return DONE
    summary, succeeded = run_experiment(experiment)
    if not succeeded and not summary["n"].any():
        remedy = "The errors above and sensitivity_pairs.tsv say why."
        raise UserError(experiment.table.parent, "no pair could be measured", remedy)
    print(f"\n{_short_table(summary)}\n\nThe results are in {experiment.table}")
    print("Run the group level on this output folder to add them to its page.")
    return DONE if succeeded else SOME_FAILED


def _short_table(summary: "pd.DataFrame") -> str:
    def with_limits(name: str, digits: int) -> list[str]:
        def text(value: float) -> str:
            return "n/a" if math.isnan(value) else f"{value:.{digits}f}"

        return [
            text(value) + ("" if math.isnan(low) else f" ({text(low)} to {text(high)})")
            for value, low, high in summary[[name, f"{name}_low", f"{name}_high"]].to_numpy()
        ]

    shown = summary[["method", "structure"]].copy()
    shown["side"] = summary["hemisphere"]
    shown["loss %"] = summary["loss_pct"].map("{:g}".format)
    shown["kind"] = summary["kind"]
    shown["n"] = summary["n"]
    shown["found %"] = with_limits("share_found_pct", 0)
    shown["error %"] = summary["rescan_error_pct"]
    shown["error / found %"] = with_limits("error_over_share_pct", 2)
    shown["leak %"] = summary["leak_pct"]
    if summary["false_change_pct"].notna().any():
        shown["false change %"] = summary["false_change_pct"]
        shown["from"] = summary["false_change_from"]
    notes = (f"\nNote: {reason}." for reason in summary["reason"].unique() if reason)
    return shown.to_string(index=False, na_rep="n/a", float_format="{:.2f}".format) + "".join(notes)
