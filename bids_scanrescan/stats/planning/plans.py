"""A user's question about a trial: which estimates answer it, and on which schedule."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd

from bids_scanrescan.stats.answers.estimates import estimates_of
from bids_scanrescan.stats.planning.planner import size_trials
from bids_scanrescan.stats.sample.arranging import refuse_signed
from bids_scanrescan.stats.sample.cube import BOTH, MethodName
from bids_scanrescan.study.errors import UserError, some
from bids_scanrescan.study.options.trial import Trial
from bids_scanrescan.study.results.estimates import Estimates
from bids_scanrescan.study.spellings import is_head_size, key, match_structure, parse_side
from bids_scanrescan.study.structures import MISSING

Results = Mapping[str, pd.DataFrame]


def design_of(tables: Results) -> dict[str, str]:
    return {str(name): x.iloc[0] for name, x in tables.get("design", pd.DataFrame()).items()}


def chosen_rows(
    tables: Results, structure: str | None, hemisphere: str | None, method: str | None
) -> pd.DataFrame:
    """The rows of the summaries, or else of the rates, with names as people type them."""
    source = next((name for name in ("summary", "slopes") if name in tables), None)
    if source is None:
        raise UserError("the tables", "there is no summary", "Give the tables of `analyse`.")
    rows = pd.concat(tables[name] for name in (source, f"{source}_both_sides") if name in tables)
    known = list(rows["structure"])
    usual = "hippocampus" if "hippocampus" in known or not known else known[0]
    structure = structure or design_of(tables).get("primary_structure", usual)
    structure = structure if structure in known else structure.replace("+", "_plus_")
    if structure not in known and (found := match_structure(structure)):
        structure, hemisphere = found.name, hemisphere or found.hemisphere
    side = hemisphere and (parse_side(hemisphere) or hemisphere)
    for column, wanted in (("structure", structure), ("method", method), ("hemisphere", side)):
        if wanted is None:
            continue
        known = list(rows[column].unique())
        alike = [name for name in known if key(name) == key(wanted)]
        # A tool's bare name stands for all its streams.
        alike = alike or [x for x in known if MethodName(x, "").family[0] == wanted.lower()]
        if not (chosen := [wanted] if wanted in known else alike):
            cause = f"the results have no {column} {wanted}"
            raise UserError(f"--{column}", cause, f"Choose from {some(known, 30)}.")
        rows = rows[rows[column].isin(chosen)]
    return rows


def chosen_records(tables: Results, rows: pd.DataFrame, trial: Trial) -> list[Estimates]:
    """Those of `chosen_rows`, with the share of a loss as large as the trial's."""
    refuse_signed(rows, structure := rows["structure"].iloc[0])
    if is_head_size(structure):
        cause = f"{structure} is head size, which is no outcome"
        raise UserError("--structure", cause, "Name another.")
    loss = abs(trial.change_pct or 0) * (trial.months[-1] / 12 if trial.months else 1)
    wanted = set(zip(rows["method"], rows["hemisphere"], strict=True))
    records = estimates_of(tables, structure, loss)
    records = [x for x in records if (x.method, x.hemisphere) in wanted]
    groups = {record.group for record in records}
    for name in {"scan_labels", "change_spread"} & set(tables):
        groups |= set(tables[name]["group"])
    for option, group in (("--group", trial.group), ("--excess-over", trial.excess_over)):
        if group is not None and group not in groups:
            remedy = f"Choose from {some(sorted(groups), 12)}."
            raise UserError(option, f"there is no group {group}", remedy)
    return records


def on_schedule(trial: Trial, records: Sequence[Estimates]) -> Trial:
    """With the pilot's own visits, if it had three or more and the trial states none."""
    if trial.months:
        return trial
    months = next((x.months for x in records if x.course and len(x.months) > 2), ())
    for option, figure in (("--change", trial.change_pct), ("--true-change-sd", trial.stated_sd)):
        if months and figure is not None:
            cause = "the study has three or more visits, so this could be per year or in total"
            own = " ".join(f"{month:g}" for month in months)
            remedy = f"Give it per year, with the trial's visits. This study's are --months {own}."
            raise UserError(option, cause, remedy)
    if months:
        return replace(trial, months=months)
    for option, given in (
        ("--rate", trial.rate_pct_per_year),
        ("--switch-share", trial.switch_share),
    ):
        if given:
            raise UserError(option, "it needs the trial's visits", "Give --months, such as 0 6 12.")
    return trial


def plan_table(
    records: Sequence[Estimates], trials: Sequence[Trial], design: Mapping[str, str]
) -> pd.DataFrame:
    """The rows of each schedule. The headline is of the first, and without it there are none."""
    first, *others = (size_trials(records, trial) for trial in trials)
    if first.empty:
        return first
    first = with_headline(first, design.get("control_group"), design.get("untreated_group"))
    table = pd.concat([first, *(x.assign(headline=False) for x in others)], ignore_index=True)
    return table.sort_values(["method", "hemisphere"], kind="stable", ignore_index=True)


def with_headline(table: pd.DataFrame, control: str | None, untreated: str | None) -> pd.DataFrame:
    """Marks the row to quote for each method and structure.

    It has one scan a visit, and both sides if there are two. Untreated patients go first. Of the
    others, a small group may need few people only by chance, and so it goes after the large ones.
    """
    control, untreated = (None if name == MISSING else name for name in (control, untreated))
    size = table["detectable_change_pct" if "detectable_change_pct" in table else "n_enrol"]
    size, patients = size.astype(float), table["n_measured"].where(table["group"] != control)
    largest = patients.astype(float).groupby(table["structure"]).transform("max")
    ranks = table[["method", "structure", "scans_per_visit"]].assign(
        unsized=size.isna(),
        treated=table["group"] != untreated,
        healthy=table["group"] == control,
        small=patients.astype(float) < largest / 2,
        # Every method is quoted for the same group, so that their sizes can be compared.
        usual=size.groupby([table["structure"], table["group"]]).transform("median"),
        one_side=table["hemisphere"] != BOTH,
        size=size,
    )
    first = ranks.sort_values(list(ranks.columns), kind="stable")
    first = first.drop_duplicates(["method", "structure"])
    return table.assign(headline=table.index.isin(first.index))
