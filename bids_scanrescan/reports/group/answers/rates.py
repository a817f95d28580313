"""How fast a structure changes, whether the groups differ, and whether a site drifts."""

from collections.abc import Iterator, Sequence

import pandas as pd

from bids_scanrescan.reports import wording
from bids_scanrescan.reports.charts.axes import linear_axis
from bids_scanrescan.reports.group.answers.findings import (
    Findings,
    cautions,
    having,
    percent,
    with_interval,
)
from bids_scanrescan.reports.group.blocks import Answer, Block, present
from bids_scanrescan.reports.group.figures.common import file_name, floats
from bids_scanrescan.reports.group.figures.forest_plots import Quantity, rows_figure
from bids_scanrescan.reports.group.page_tables import (
    GROUP,
    METHOD,
    SIDE,
    Column,
    count,
    estimate,
    optional,
    optional_estimate,
    p_value,
)
from bids_scanrescan.reports.group.results import Results
from bids_scanrescan.reports.wording import (
    Row,
    absent,
    capital,
    group_name,
    listed,
    opening,
    unsigned,
    words,
)
from bids_scanrescan.study.options.measure_kinds import Kind
from bids_scanrescan.study.results.reasons import Reason, reasons_in

RATE, DIFFERENCE, DRIFT = "rate_pct_per_year", "difference_pct_per_year", "drift_pct_per_year"
_LEAVERS = "leavers_difference_pct_per_year"
_MOST_SITES = 3
_CAUTIONS = (
    *(Reason.CURVED, Reason.SHARED_FOLLOW_UP, Reason.DISCORDANT, Reason.SINGULAR),
    *(Reason.FEW_FOLLOWED, Reason.CONFOUNDED),
)


GROUPS = Column(
    "Groups",
    lambda row: " minus ".join(words(row[f"group_{x}"]) or "none" for x in "ab"),
    names_row=True,
)
RATE_COLUMNS = (
    *(GROUP, estimate(RATE, "Rate, % a year"), count("n_followed", "People followed")),
    optional("dropout_pct", "Not followed to the end, %", 0),
)
DIFFERENCE_COLUMNS = (
    GROUPS,
    estimate(DIFFERENCE, "Difference, % a year"),
    p_value("p_holm", "p, Holm"),
)
SLOWING = optional_estimate("slowing_pct", "Slowing, %", 0)


def covariates(results: Results) -> str:
    return listed(filter(None, words(results.design.get("covariates")).split("; ")))


def followed_up(results: Results) -> str:
    known = " and had every covariate" if covariates(results) else ""
    return f"who were followed up{known}"


def rates(found: Findings, method: str) -> list[Answer]:
    own = found.rows(found.whole("slopes"), method=method)
    measured = having(own, RATE)
    if not measured:
        if why := cautions(own, [Reason.CONFOUNDED]):
            advice = "Scan some people on both scanners within a few weeks, to separate the two."
            return [Answer("These data cannot give a rate of change.", [*why, advice])]
        return []
    pairs = having(found.rows(found.whole("slope_differences"), method=method), DIFFERENCE)
    if pairs:
        row = _main_pair(found.results, pairs)
        by_group = {each["group"]: each for each in own}
        used = [by_group[row["group_a"]], by_group[row["group_b"]]]
        verdict, reasons = _difference(found, row, used)
    else:
        row = max(measured, key=lambda each: each["n_followed"])
        verdict, reasons, used = _rate(found, row), [], [row]
    if names := covariates(found.results):
        reasons.append(f"These figures are adjusted for {names}.")
    followed = wording.people(sum(each["n_followed"] for each in used))
    details = [*found.by(method), f"This rests on the {followed} {followed_up(found.results)}."]
    if pairs[1:]:
        details.append("The table compares the other groups.")
    warnings, dropout = cautions([row, *used], _CAUTIONS), list(_dropout(found, used))
    if cautions(used, [Reason.HEAVY_DROPOUT, Reason.LEAVERS_DIFFER]):
        return [Answer(verdict, reasons, [*warnings, *dropout], details)]
    return [Answer(verdict, reasons, warnings, [*details, *dropout])]


def _dropout(found: Findings, rows: Sequence[Row]) -> Iterator[str]:
    leaving = [row for row in having(rows, "dropout_pct") if row["dropout_pct"] > 0]
    if not leaving:
        return
    sizes = (f"{x['dropout_pct']:.0f}% of the people{found.among(x['group'])}" for x in leaving)
    yield f"{listed(sizes)} were not followed to the end."
    differing = [row for row in rows if Reason.LEAVERS_DIFFER in reasons_in(row["reason"])]
    for row in having(differing, _LEAVERS):
        pace = "faster" if row[_LEAVERS] * row[RATE] > 0 else "more slowly"
        size = percent(unsigned(row, _LEAVERS), _LEAVERS)
        yield f"Those who left{found.among(row['group'])} were changing {size} a year {pace}."
    yield "The rates may be biased if leaving depended on how fast a person was changing."


def _verb(found: Findings, rate: float) -> str:
    is_size = found.results.measure in (Kind.VOLUME, Kind.CHANGE)
    falls, rises = ("shrank", "grew") if is_size else ("fell", "rose")
    return falls if rate < 0 else rises


def _rate(found: Findings, row: Row) -> str:
    subject, among = capital(found.subject(row)), found.among(row["group"])
    if absent(row[f"{RATE}_low"]) or wording.excludes_zero(row, RATE):
        size = unsigned(row, RATE)
        said = f"{subject} {_verb(found, row[RATE])} by {percent(size, RATE)} a year{among}"
        return with_interval(said, size, RATE) + "."
    said = f"{subject} shows no clear change{among}: {percent(row, RATE)} a year"
    return with_interval(said, row, RATE) + "."


def _main_pair(results: Results, pairs: Sequence[Row]) -> Row:
    """The largest clear difference from the untreated group, else from the controls, else of all.

    Healthy controls and people with no group are no arm of a trial.
    """
    untreated, control = results.design["untreated_group"], results.design["control_group"]

    def merit(row: Row) -> tuple[float, ...]:
        a, b = row["group_a"], row["group_b"]
        named = not (absent(a) or absent(b))
        return (
            named,
            b == untreated,
            a != control,
            b == control,
            _is_clear(row),
            abs(row[DIFFERENCE]),
        )

    return max(pairs, key=merit)


def _is_clear(row: Row) -> bool:
    return not absent(row["p_holm"]) and bool(row["p_holm"] < 0.05)


def _difference(found: Findings, row: Row, groups: Sequence[Row]) -> tuple[str, list[str]]:
    subject = found.subject(row)
    a, b = group_name(row["group_a"]), group_name(row["group_b"])
    rate_a, rate_b = (row[f"rate_{x}_pct_per_year"] for x in "ab")
    size = unsigned(row, DIFFERENCE)
    amount = f"{percent(size, DIFFERENCE)} a year"
    if rate_a * rate_b > 0:
        pace = "faster" if abs(rate_a) > abs(rate_b) else "more slowly"
        said = f"{subject} {_verb(found, rate_b)} {amount} {pace}"
    else:
        way = "higher" if row[DIFFERENCE] > 0 else "lower"
        said = f"the rate of change of {subject} was {amount} {way}"
    said = with_interval(f"{said} in {a} than in {b}", size, DIFFERENCE) + "."
    # Each group's own rate is the one in the table, unless less than its whole follow-up counts.
    is_cut = Reason.SHARED_FOLLOW_UP in reasons_in(row["reason"]) or having(groups, RATE) != groups
    own = (rate_a, rate_b) if is_cut else [each[RATE] for each in groups]
    of_a, of_b = (percent({RATE: rate}, RATE) for rate in own)
    reasons = [f"The yearly change was {of_a} in {a}, and {of_b} in {b}."]
    if row["group_b"] == found.results.design["untreated_group"] or _is_clear(row):
        reasons += _slowing(row)
    if _is_clear(row):
        return capital(said), reasons
    verdict = opening(f"{a} and {b} do not clearly differ in their rate of change.")
    return verdict, [f"In this sample, {said}", *reasons]


def _slowing(row: Row) -> Iterator[str]:
    if absent(row["slowing_pct"]):
        return
    if row["slowing_pct"] > 0:
        limits = wording.interval(row, "slowing_pct", 0, named=True)
        yield (
            f"In relative terms, that is {row['slowing_pct']:.0f}% slowing {limits}".strip() + "."
        )
        return
    ends = {"": "", "_low": "_high", "_high": "_low"}
    times = {f"times{end}": 1 - row[f"slowing_pct{other}"] / 100 for end, other in ends.items()}
    said = f"That is {wording.number(times['times'], 1)} times as fast"
    yield with_interval(said, times, "times") + "."


def rate_tables(found: Findings) -> list[Block]:
    slopes, differences = found.whole("slopes"), found.whole("slope_differences")
    rows = having(found.rows(slopes), RATE)
    columns = (METHOD, SIDE) if len({row["hemisphere"] for row in rows}) > 1 else (METHOD,)
    is_trial = not absent(found.results.design["untreated_group"])
    both = f" ({found.results.measure.both_sides})" if slopes != "slopes" else ""
    return present(
        found.table(rows, [*columns, *RATE_COLUMNS], f"Rates{both}, with 95% intervals", slopes),
        found.table(
            having(found.rows(differences), DIFFERENCE),
            [*columns, *DIFFERENCE_COLUMNS, *([SLOWING] if is_trial else [])],
            "Differences, from one model of all groups",
            differences,
        ),
    )


def _drifting(found: Findings, **values: str) -> tuple[str, list[Row]]:
    """The table that names a drifting site, and those rows. One side may drift alone."""
    for table in (found.whole("scanner_effects"), "scanner_effects"):
        if rows := [row for row in having(found.rows(table, **values), DRIFT) if row["drifting"]]:
            return table, rows
    return "", []


def drifting_sites(found: Findings, method: str) -> list[Answer]:
    table, rows = _drifting(found, method=method)
    tested = {row["scanner"] for row in having(found.rows(table, method=method), DRIFT)}
    of_two = ["Only two were compared, so the other may be the one that drifts."]
    by_site = {row["scanner"]: row for row in sorted(rows, key=lambda row: abs(row[DRIFT]))}
    overall, answers = having(found.rows("slopes", method=method), RATE), []
    for site, row in list(by_site.items())[::-1][:_MOST_SITES]:
        size, subject = unsigned(row, DRIFT), found.subject(row)
        amount, way = f"{percent(size, DRIFT)} a year", "lower" if row[DRIFT] < 0 else "higher"
        said = f"the rate of change of {subject} is {amount} {way}"
        if all(each[RATE] * row[DRIFT] > 0 for each in overall):
            said = f"{subject} {_verb(found, row[DRIFT])} {amount} faster"
        reason = with_interval(f"There, {said} than elsewhere", size, DRIFT) + "."
        warnings = of_two if len(tested) == 2 else []
        answers.append(Answer(opening(f"{found.scanner(site)} drifts."), [reason], warnings))
    return answers


def drift_figure(found: Findings) -> list[Block]:
    table, drifting = _drifting(found)
    if not drifting:
        return []
    rows = having(found.rows(table, hemisphere=drifting[0]["hemisphere"]), DRIFT)
    frame = pd.DataFrame(rows).assign(row_name=lambda each: each["scanner"])
    axis = linear_axis("% a year", floats(frame, f"{DRIFT}_low", f"{DRIFT}_high"), [0])
    return rows_figure(
        found.results,
        file_name("drift", found.structure),
        f"{capital(wording.structure_name(rows[0]))}: each rate minus that of the others",
        "With 95% intervals. Where there is drift, check the scanner and its protocol.",
        [Quantity("", frame, DRIFT, axis, 0)],
    )
