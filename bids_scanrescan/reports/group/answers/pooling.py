"""Whether two scanners, protocols or versions may be pooled."""

import re
from collections.abc import Callable, Sequence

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
from bids_scanrescan.reports.group.answers.rates import RATE
from bids_scanrescan.reports.group.blocks import Answer, Block, present
from bids_scanrescan.reports.group.figures.common import file_name, floats
from bids_scanrescan.reports.group.figures.forest_plots import Quantity, rows_figure
from bids_scanrescan.reports.group.page_tables import (
    METHOD,
    METHODS,
    PEOPLE,
    SIDE,
    Column,
    count,
    estimate,
    optional,
    optional_estimate,
    text,
)
from bids_scanrescan.reports.group.results import Results
from bids_scanrescan.reports.wording import Row, absent, listed, number, unsigned, words
from bids_scanrescan.study.methods import split_stream
from bids_scanrescan.study.options.measure_kinds import Kind
from bids_scanrescan.study.results.reasons import Pooling, Reason

_VERDICTS: dict[str, str] = {
    Pooling.CORRECT: "Correct before you pool {}.",
    Pooling.UNDECIDED: "These data cannot yet say whether you may pool {}.",
    Pooling.POOL: "You may pool {}.",
}
_LABELS: dict[str, str] = {
    Pooling.CORRECT: "correct\N{NO-BREAK SPACE}first",
    Pooling.UNDECIDED: "undecided",
    Pooling.POOL: "yes",
}
_VERSION = re.compile(r"@.*|[ _-]?v?\d+(?:[._]\d+)*", re.I)
_MOST_VERDICTS, _FEW = 4, 6
_MARGIN = "The margin (--margin) is the largest shift that you would ignore."
_CAUTIONS = (Reason.UNDATED_SHIFT, Reason.LIKE_A_CURVE, Reason.CURVED, Reason.DISCORDANT)
_POOLING = (
    Column("Pool?", lambda row: _LABELS.get(words(row.get("pooling")), "")),
    optional("lower_limit_pct", "Lower limit of agreement, %"),
    optional("upper_limit_pct", "Upper limit, %"),
    optional_estimate("error_ratio", "Its error over the other's"),
    optional("n_to_settle", "People to settle it", 0),
)
SCANNER_COLUMNS = (
    Column("Scanner", lambda row: words(row["scanner"]), names_row=True),
    *(text("reference_scanner", "Compared with"), optional_estimate("shift_pct", "Shift, %")),
    *(*_POOLING, count("n_linked", "People on both")),
)
AGREEMENT_COLUMNS = (estimate("bias_pct", "B minus A, %"), *_POOLING, PEOPLE)


def linked_scanners(found: Findings, **values: str) -> list[Row]:
    """The scanners that some people link to another."""
    rows = having(found.rows(found.whole("scanner_effects"), **values), "pooling")
    return [row for row in having(rows, "shift_pct") if row["n_linked"]]


def compared_versions(found: Findings) -> list[Row]:
    """Pooling is the question for versions of one method, or where few people were rescanned.

    A tool's streams are never alternatives to pool.
    """
    rows = having(found.rows("method_agreement", failed="excluded"), "pooling")

    def is_asked(a: str, b: str) -> bool:
        stems = {_VERSION.sub("", x) for x in (a, b)}
        streams = {split_stream(x)[1] for x in stems} - {""}
        return len(stems) == 1 or (len(streams) < 2 and has_few_rescans(found.results))

    return [row for row in rows if is_asked(row["method_a"], row["method_b"])]


def has_few_rescans(results: Results) -> bool:
    """Too few for the study to be about error."""
    return bool(results.design["n_rescanned"] < min(_FEW, results.design["n_people"] / 2))


def _verdicts(
    rows: Sequence[Row], shift: str, columns: tuple[str, str], name: Callable[[str], str]
) -> tuple[Row, list[str]]:
    """The worst row, and the verdicts from it on. `columns` hold the new and the old one."""
    order, pairs = list(_VERDICTS), dict[tuple[str, ...], Row]()
    for row in sorted(rows, key=lambda row: (order.index(row["pooling"]), -abs(row[shift]))):
        pairs.setdefault(tuple(name(row[x]) for x in columns), row)
    alike: dict[tuple[str, str], list[str]] = {}
    for (new, old), row in pairs.items():
        alike.setdefault((row["pooling"], old), []).append(new)
    said = [
        _VERDICTS[pooling].format(f"{listed(sorted(new), 3)} with {old}")
        for (pooling, old), new in alike.items()
    ]
    return next(iter(pairs.values())), said[:_MOST_VERDICTS]


def pool_scanners(found: Findings, method: str) -> list[Answer]:
    rows = linked_scanners(found, method=method)
    if not rows:
        unlinked = found.rows("scanner_effects", method=method)
        if found.results.measure is Kind.CHANGE or not cautions(unlinked, [Reason.NOT_LINKED]):
            return []
        noun = found.results.scanner_noun
        verdict = f"These data cannot say whether one {noun} always reads higher than another."
        why = f"Nobody has scans from more than one {noun}, so no value is corrected."
        return [Answer(verdict, [why])]
    columns = "scanner", "reference_scanner"
    row, (verdict, *others) = _verdicts(rows, "shift_pct", columns, found.scanner)
    new, old = (found.scanner(row[x]) for x in columns)
    reasons, details = _reasons(found, row, "shift_pct", new, old)
    if any(each["n_switched"] for each in having(found.rows("slopes", method=method), RATE)):
        reasons.append("The rates in this report already allow for the shift.")
    if len(rows) == 1 and having(rows, "upper_limit_pct") and row["pooling"] == Pooling.CORRECT:
        left = {"left": (row["upper_limit_pct"] - row["lower_limit_pct"]) / 2}
        details.insert(
            0, f"After correction, 95% of people differ by under {percent(left, 'left')}."
        )
    reasons += others
    if row["pooling"] == Pooling.CORRECT and "scanner_corrected" in found.results.tables:
        details.append("The corrected values are in scanner_corrected.tsv.")
    return [Answer(verdict, reasons, cautions([row], _CAUTIONS), [*found.by(method), *details])]


def pool_versions(found: Findings, _: str) -> list[Answer]:
    rows = compared_versions(found)
    if not rows:
        return []
    columns = "method_b", "method_a"
    row, (verdict, *others) = _verdicts(rows, "bias_pct", columns, wording.method_name)
    new, old = (wording.method_name(row[x]) for x in columns)
    reasons, details = _reasons(found, row, "bias_pct", new, old)
    low, high = (percent(row, f"{end}_limit_pct") for end in ("lower", "upper"))
    reasons.append(f"The limits of agreement for one scan are {low} and {high}.")
    return [Answer(verdict, reasons + others, details=details)]


def _reasons(
    found: Findings, row: Row, shift: str, new: str, old: str
) -> tuple[list[str], list[str]]:
    """The reasons for the verdict, and its details."""
    size, way = unsigned(row, shift), "higher" if row[shift] > 0 else "lower"
    said = wording.opening(f"{new} reads {percent(size, shift)} {way}")
    if len({each["hemisphere"] for each in found.headline}) > 1 and row["hemisphere"] != "both":
        said += f" in {found.subject(row)}"
    margin = found.results.design["margin_pct"]
    if row["pooling"] == Pooling.POOL:
        against = "The 90% interval, which decides, is within"
    elif row["pooling"] == Pooling.CORRECT and size[shift] > margin:
        against = "That is more than"
    else:
        against = "The true shift may be more than"
    reasons = [with_interval(said, size, shift) + ".", f"{against} the margin of {margin:g}%."]
    if not absent(row["n_to_settle"]):
        reasons.append(
            f"About {wording.people(row['n_to_settle'])} measured both ways would settle it."
        )
    if not absent(low := row["error_ratio_low"]):
        if low <= 1 <= row["error_ratio_high"]:
            reasons.append("Neither of the two is clearly noisier.")
        else:
            reasons.append(f"Its error is {number(row['error_ratio'], 1)} times that of {old}.")
    return reasons, [_MARGIN]


def scanner_steps(found: Findings) -> list[Block]:
    rows = linked_scanners(found)
    if not rows:
        return []
    frame, margin = pd.DataFrame(rows), found.results.design["margin_pct"]
    frame = frame[frame["hemisphere"] == rows[0]["hemisphere"]]
    frame = frame.assign(row_name=frame["scanner"] + " minus " + frame["reference_scanner"])
    ends = floats(frame, "shift_pct_low", "shift_pct_high")
    nouns = f"{found.results.scanner_noun}s"
    axis = linear_axis("Shift, %", ends, [-margin, margin])
    figure = rows_figure(
        found.results,
        file_name("scanner-step", found.structure),
        f"{wording.capital(wording.structure_name(rows[0]))}: the shift between {nouns}",
        "Bars are 95% intervals, and dashed lines the margin. The verdict uses 90% intervals.",
        [Quantity("", frame, "shift_pct", axis, 0, margins=(-margin, margin))],
    )
    sides = [SIDE] if len({row["hemisphere"] for row in rows}) > 1 else []
    columns, source = [METHOD, *sides, *SCANNER_COLUMNS], found.whole("scanner_effects")
    title = f"Agreement between {nouns}"
    return present(*figure, found.table(rows, columns, title, source))


def version_table(found: Findings) -> list[Block]:
    columns = [SIDE, *METHODS, *AGREEMENT_COLUMNS]
    title = "Agreement on the same scans"
    return present(found.table(compared_versions(found), columns, title, "method_agreement"))
