"""How `--help` is laid out: the few common options first, and one name for each option."""

import argparse
from collections.abc import Sequence

from bids_scanrescan.cli.options.forwarding import long_flag


def lay_out_help(parser: argparse.ArgumentParser, usage: str, common: Sequence[str]) -> None:
    """Call it once every option is added. `usage` is the line's words before `[options]`."""
    # argparse's own usage line lists every option, and it is printed with each mistake.
    parser.usage = " ".join(filter(None, ("%(prog)s", usage, "[options]")))
    _keep_one_name(parser)
    if not common:
        return
    # argparse has no public way to move an option, or to put its groups in order.
    arguments, ungrouped, *topics = parser._action_groups
    first = parser.add_argument_group("common options")
    first._group_actions += [parser._option_string_actions[flag] for flag in common]
    for group in (ungrouped, *topics):
        group._group_actions[:] = [x for x in group._group_actions if x not in first._group_actions]
    ungrouped.title = "other options"
    parser._action_groups = [arguments, first, *topics, ungrouped]


def _keep_one_name(parser: argparse.ArgumentParser) -> None:
    """The other spellings still work, and only the end of the help lists them."""
    others = []
    for action in parser._actions:
        if isinstance(action, argparse.BooleanOptionalAction):  # its two names are opposites
            continue
        if aliases := [flag for flag in action.option_strings if flag.startswith("--")][1:]:
            action.option_strings = [x for x in action.option_strings if x not in aliases]
            name = long_flag(action)
            others += [x if x.replace("_", "-") == name else f"{x} for {name}" for x in aliases]
    if others:
        spellings = f"Other spellings: {', '.join(others)}."
        parser.epilog = " ".join(filter(None, (parser.epilog, spellings)))
