"""The answers of `scanrescan plan` in words: a table, notes and a paragraph for a grant."""

import textwrap
from collections.abc import Iterator, Sequence

import pandas as pd

from bids_scanrescan.reports.decisions.caveats import caveat_sentences
from bids_scanrescan.reports.wording import (
    ALL,
    Row,
    absent,
    duration,
    estimate,
    listed,
    people,
    words,
)
from bids_scanrescan.study.methods import method_title
from bids_scanrescan.study.options.trial import Trial
from bids_scanrescan.study.results.estimates import Estimates
from bids_scanrescan.study.spellings import spelled

ICC_NOTE = "That width is reached if the study finds this ICC, in people as varied as these."
_LABELS = {"method": "method", "hemisphere": "side", "group": "group", "months": "months"}
# A heading, and the decimals if they are fixed.
_FIGURES = {
    "n_measured": ("pilot size", 0),
    "scans_per_visit": ("scans a visit", 0),
    "scans_each": ("scans each", 0),
    "icc_a1": ("ICC", 3),
    "share_found_pct": ("found %", 0),
    "effect_pct": ("difference %", None),
    "sd_pct": ("measured SD %", None),
    "n": ("people", 0),
    "n_per_arm": ("without dropout", 0),
    "n_enrol": ("enrol per arm", 0),
    "n_enrol_larger_arm": ("larger arm", 0),
    "n_enrol_no_switch": ("no switch", 0),
    "n_enrol_shift_per_arm": ("shift per arm", 0),
    "detectable_change_pct": ("change %", None),
    "detectable_slowing_pct": ("slowing %", None),
    "detectable_change_pct_no_switch": ("no switch", None),
    "detectable_change_pct_shift_per_arm": ("shift per arm", None),
    "n_bridge": ("bridging", 0),
}
_SWITCH = {
    2: "Both arms change scanner alike, so the mean shift cancels between them. The trial pays "
    "only for the shift's differing between people. If the arms may not change alike, the size "
    "with a shift per arm is safe. The bridging study measures the shift, which each arm's own "
    "rate needs.",
    1: "With one arm the shift is estimated beside the rate, from the trial's own scans. There is "
    "no size where those cannot tell it from time.",
}


def plan_notes(table: pd.DataFrame) -> Iterator[str]:
    """A caveat that holds for only some of the methods and groups names them."""
    rows = table.to_dict("records")
    cases: dict[str, dict[str, None]] = {}
    for row in rows:
        for sentence in caveat_sentences(row):
            cases.setdefault(sentence, {})[_case(row, table)] = None
    everyone = {_case(row, table) for row in rows}
    for sentence, own in cases.items():
        yield sentence if set(own) == everyone else f"{sentence} This concerns {listed(own, 4)}."
    if absent(rows[0]["slowing_pct"]) or table["share_found_pct"].notna().any():
        yield from dict.fromkeys(map(_about_share, rows))
    if (table.filter(like="_high").count(axis=1) < table.filter(like="_low").count(axis=1)).any():
        yield "There is no upper limit where the effect that the method sees may be nil."
    if "switch_share" in table:
        yield _SWITCH[rows[0]["arms"]]


def unanswered(records: Sequence[Estimates], table: pd.DataFrame, trial: Trial) -> Iterator[str]:
    """The groups and methods that were asked about, and have no row."""
    for record in records:
        why = record.no_course
        absent_group = not table["group"].isin([record.group, ALL]).any()
        if why and absent_group and trial.is_for(record.group):
            yield f"There is no plan for group {record.group}: {why.words}."
    if left := {record.method for record in records} - set(table["method"]):
        yield f"The results cannot answer this for {listed(sorted(left), 6)}."


def _case(row: Row, table: pd.DataFrame) -> str:
    names = {
        "method": method_title(row["method"]),
        "hemisphere": {"L": "the left side", "R": "the right side"}.get(
            row["hemisphere"], "both sides"
        ),
        "group": f"group {row['group']}",
    }
    return " / ".join(text for column, text in names.items() if table[column].nunique() > 1)


def _about_share(row: Row) -> str:
    if absent(row["share_found_pct"]):
        return (
            "The change is as the method measures it. If the method misses part of a true change, "
            "you need more people. scanrescan sensitivity tests that."
        )
    where = (
        "in this study" if row["share_source"] == "study" else "with this version on other scans"
    )
    return (
        f"The share of a true change that {method_title(row['method'])} finds was measured "
        f"{where}, in {people(row['n_share'])}. A share above 100% counts as 100%."
    )


def trial_text(table: pd.DataFrame, notes: Sequence[str], paragraphs: Sequence[str]) -> str:
    row = table.iloc[0].to_dict()
    legend = []
    if table.filter(like="_low").notna().any(axis=None):
        legend.append("In brackets: 95% intervals.")
    legend.append("The measured SD is that of change between people, with the scans' error.")
    if not absent(row["months"]):
        legend.append("Changes and their SDs are per year.")
    elif table["days_median"].notna().any():
        times = listed(dict.fromkeys(map(duration, table["days_median"].dropna())), 3, "or")
        legend.append(f"Changes and their SDs are over the {times} between the pilot's visits.")
    else:
        legend.append("Changes and their SDs are over the whole trial.")
    if "detectable_change_pct" in table:
        shown = table.drop(columns=["n_enrol", "n_per_arm"])
    elif table["n_enrol"].equals(table["n_per_arm"]):
        shown = table.drop(columns="n_per_arm")
    else:
        shown = table
        legend.append("Enrolment allows for dropout, and for any failed scans in the pilot.")
    text = _page(row, _title(row), shown, [" ".join(legend), *notes])
    size = "detectable_change_pct" if "detectable_change_pct" in table else "n_enrol"
    if (sizes := table.loc[table["headline"], size].dropna()).empty:
        return text
    others = (table["scans_per_visit"] == 1).sum() > table["months"].nunique()
    choice = " (--method, --hemisphere and --group choose another row)" if others else ""
    return f"{text}\n\nFor a grant{choice}:\n{wrapped(paragraphs[int(sizes.idxmin())])}"


def reliability_text(table: pd.DataFrame, width: float) -> str:
    title = f"people for a 95% interval of the ICC no wider than {width:g}"
    return _page(table.iloc[0].to_dict(), title, table, [ICC_NOTE])


def _title(row: Row) -> str:
    if "detectable_change_pct" in row:
        asked = f"the smallest effect that {row['n_enrol']:,} people per arm can detect"
    elif absent(row["slowing_pct"]):
        per = "" if absent(row["months"]) else " a year"
        asked = f"people to detect a change of {row['effect_pct']:g}%{per}"
    else:
        asked = f"people to detect {row['slowing_pct']:g}% slowing of the change"
        if not absent(row["excess_over"]):
            asked += f" in excess of {row['excess_over']}'s"
    design = ["Two arms" if row["arms"] == 2 else "One arm"]
    if row["allocation"] != 1:
        design.append(f"allocation {row['allocation']:g} to 1")
    design += [f"two-sided test at {row['alpha']:g}", f"{100 * row['power']:g}% power"]
    leaving = f"{100 * row['dropout']:.2g}% gone by the last visit"
    design.append(leaving if row["dropout"] else "no dropout")
    if "switch_share" in row:
        design.append(f"{100 * row['switch_share']:g}% change scanner")
    return f"{asked}\n{', '.join(design)}"


def _page(first: Row, title: str, table: pd.DataFrame, notes: Sequence[str]) -> str:
    rows, shown = table.to_dict("records"), {}
    for name, heading in _LABELS.items():
        if any(words(row.get(name)) for row in rows):
            shown[heading] = [str(row[name]) for row in rows]
    for name, (heading, decimals) in _FIGURES.items():
        if not all(absent(row.get(name)) for row in rows):
            shown[heading] = [estimate(row, name, decimals) for row in rows]
    heading = ": ".join(filter(None, [spelled(words(first["structure"])), title]))
    # Headings hold spaces, so one space would not tell them apart.
    columns = [[heading, *cells] for heading, cells in shown.items()]
    widths = [max(map(len, column)) for column in columns]
    cells = "\n".join("  ".join(map(str.rjust, x, widths)) for x in zip(*columns, strict=True))
    return "\n\n".join([heading, cells, "\n".join(map(wrapped, notes))])


def wrapped(text: str) -> str:
    return textwrap.fill(text, 100, break_on_hyphens=False)
