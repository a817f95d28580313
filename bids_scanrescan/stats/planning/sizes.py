"""The plans that every analysis stores. Each is what `scanrescan plan` gives for that design."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from bids_scanrescan.stats.answers.estimates import estimates_of
from bids_scanrescan.stats.numerics.rows import Tables
from bids_scanrescan.stats.planning.planner import size_trials
from bids_scanrescan.stats.planning.plans import design_of, on_schedule, with_headline
from bids_scanrescan.stats.sample.cube import BOTH
from bids_scanrescan.study.options.trial import USUAL_CHANGE_PCT, USUAL_SLOWING_PCT, Trial
from bids_scanrescan.study.results.estimates import Estimates
from bids_scanrescan.study.spellings import is_head_size
from bids_scanrescan.study.structures import MISSING

# Rescans cannot show how much true change differs between people, so sizes are given at several.
_SCENARIOS = [Trial(change_pct=USUAL_CHANGE_PCT, true_change_sd_pct=sd) for sd in (1.0, 2.0, 3.0)]
LENGTHS_MONTHS = range(6, 49, 6)
_SLOWING = Trial(slowing_pct=USUAL_SLOWING_PCT)


def trial_tables(tables: Tables) -> Tables:
    """From the other tables of an analysis."""
    records = estimates_of(tables, loss_pct=USUAL_CHANGE_PCT)
    records = [x for x in records if not is_head_size(x.structure)]
    design = design_of(tables)
    sizes = _sizes(records, design["control_group"], design.get("untreated_group", MISSING))
    scenarios = _scenarios(records)
    primary = [x for x in records if x.structure == design["primary_structure"]]
    assumed = [_lengths(primary, scenarios, trial) for trial in _SCENARIOS]
    lengths = pd.concat([_lengths(primary, sizes, _SLOWING), *assumed], ignore_index=True)
    return {"trial_size": sizes, "trial_scenarios": scenarios, "trial_lengths": lengths}


def _sizes(records: Sequence[Estimates], control: str, untreated: str) -> pd.DataFrame:
    """A trial that slows each group's change, or its excess over the controls'."""
    trial = on_schedule(_SLOWING, records)
    if (table := size_trials(records, trial)).empty:
        return table
    plans = [with_headline(table, control, untreated).assign(target="change")]
    of_excess = replace(trial, excess_over=control)
    if control != MISSING and len(excess := size_trials(records, of_excess)):
        plans.append(excess.assign(headline=False, target="excess"))
    table = pd.concat(plans, ignore_index=True)
    return table.assign(failed="excluded", sides=1 + (table["hemisphere"] == BOTH))


def _scenarios(records: Sequence[Estimates]) -> pd.DataFrame:
    """A trial of two visits, from the error alone and each of several spreads of true change."""
    plans = []
    for trial in _SCENARIOS:
        if (table := size_trials(records, trial)).empty:
            return table
        plans.append(with_headline(table[table["scans_per_visit"] == 1], None, None))
    return pd.concat(plans, ignore_index=True)


def _lengths(records: Sequence[Estimates], quoted: pd.DataFrame, trial: Trial) -> pd.DataFrame:
    """The trials that are quoted, at other lengths and with a visit every six months."""
    if quoted.empty:
        return quoted
    keys = ["method", "hemisphere", "structure", "group"]
    quoted = quoted.loc[quoted["headline"], keys].drop_duplicates()
    sides = set(zip(quoted["method"], quoted["hemisphere"], strict=True))
    records = [x for x in records if (x.method, x.hemisphere) in sides]
    schedules = (tuple(range(0, end + 1, LENGTHS_MONTHS.step)) for end in LENGTHS_MONTHS)
    if (table := size_trials(records, *(replace(trial, months=x) for x in schedules))).empty:
        return table
    table = table[table["scans_per_visit"] == 1].merge(quoted)
    return table.assign(length_months=[int(months.split()[-1]) for months in table["months"]])
