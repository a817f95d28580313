"""The participant page: how much changed and where, then the checks, scans and outlines."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from bids_scanrescan.derivatives.participant_tables import quality_rows
from bids_scanrescan.derivatives.paths import Derivatives
from bids_scanrescan.io.atomic import write_text
from bids_scanrescan.io.columns import describe
from bids_scanrescan.reports import overlays, wording
from bids_scanrescan.reports.dated_labels import without_dated_labels
from bids_scanrescan.reports.pages import environment
from bids_scanrescan.reports.participant import close_ups
from bids_scanrescan.reports.participant.acquisition import Acquisition, acquisition_of
from bids_scanrescan.reports.participant.changes import changes_of, methods_in_order
from bids_scanrescan.reports.participant.pictures import Pictures, draw_scans
from bids_scanrescan.reports.participant.ratings import with_verdicts
from bids_scanrescan.reports.participant.volumes import (
    discrepancies,
    head_sizes,
    volume_chart,
    volume_tables,
)
from bids_scanrescan.study.design import in_time_order
from bids_scanrescan.study.participant_record import Failure, ParticipantRecord, Result, ScanRecord
from bids_scanrescan.study.structures import BY_LABEL, BY_NAME
from bids_scanrescan.study.tools import TOOLS

# Each column of the quality table that the page shows, with its heading, decimals and better end.
_MEASURES = {
    "template_fit": ("Template fit", 2, "higher"),
    "rescan_similarity": ("Rescan similarity", 2, "higher"),
    "displacement_mm": ("Moved, mm", 1, ""),
    "snr": ("Signal to noise", 0, "higher"),
    "cnr": ("Contrast to noise", 1, "higher"),
    "contrast_pct": ("Contrast, %", 1, ""),
    "cjv": ("Joint variation (CJV)", 2, "lower"),
    "edge_sharpness_pct": ("Sharpness, %/mm", 1, "higher"),
    "ripple_pct": ("Ripple, %/mm", 2, "lower"),
    "blur_mm": ("Blur, mm", 2, "lower"),
    "motion_ratio": ("Motion", 1, "lower"),
    "ghost_pct": ("Ghosting, %", 1, "lower"),
    "saturated_pct": ("Saturated, %", 1, "lower"),
}
_STREAMS = {
    "long": "through one template, an average of this person's scans",
    "pair": "through one template for each run, an average across visits",
}
_RATED_PARTS = re.compile("<!--rated-->.*?<!--/rated-->", re.DOTALL)


@dataclass(frozen=True)
class Finding:
    qc: str  # invalid, fail, look for what excludes nothing, or pass for what a rater overruled
    about: str
    text: str


def write_participant_page(
    derivatives: Derivatives, dataset: Path, record: ParticipantRecord
) -> Path:
    """Also leaves, in the participant's figures, the images that the review page loads."""
    pictures = draw_scans(derivatives, dataset, record, _in_order(dataset, record))
    path = derivatives.page(record.participant_id)
    write_text(path, _page(derivatives, dataset, record, pictures))
    return path


def show_verdicts(derivatives: Derivatives, dataset: Path, person: str) -> None:
    """Rewrite only the parts that ratings change, which needs no scan."""
    record, path = derivatives.load_participant(person), derivatives.page(person)
    if not (record and record.complete and path.is_file()):
        return  # the job that is at work on it will write the page
    page = path.read_text(encoding="utf-8")
    parts = _RATED_PARTS.findall(_page(derivatives, dataset, record, Pictures()))
    if len(_RATED_PARTS.findall(page)) == len(parts):
        write_text(path, _RATED_PARTS.sub(lambda _: parts.pop(0), page))
    else:  # another version wrote it
        write_participant_page(derivatives, dataset, record)


def _in_order(dataset: Path, record: ParticipantRecord) -> list[ScanRecord]:
    by_scan = {scan.scan(dataset): scan for scan in record.scans}
    return [by_scan[scan] for scan in in_time_order(list(by_scan))]


def _page(
    derivatives: Derivatives, dataset: Path, record: ParticipantRecord, pictures: Pictures
) -> str:
    record, verdicts = with_verdicts(derivatives, record)
    scans = _in_order(dataset, record)
    acquisition = acquisition_of(dataset, scans)
    names = {scan.source: _name(scan) for scan in scans}
    results = [result for source in names for result in record.results if result.source == source]
    quality = {row["source"]: row for row in quality_rows(record)}
    measured = [
        {"column": column, "title": title, "decimals": decimals, "better": better}
        | describe("quality", column)
        for column, (title, decimals, better) in _MEASURES.items()
        if any(column in row for row in quality.values())
    ]
    findings = [
        *_scan_findings(record, scans, acquisition),
        *(f for r in results for f in _result_findings(record, r, names[r.source])),
        *(Finding("look", about, text) for about, text in discrepancies(results, names)),
    ]
    methods = methods_in_order(results)
    page = (
        environment()
        .get_template("participant.html")
        .render(
            record=record,
            names=names,
            about_methods=dict(sorted((result.method.id, _about(result)) for result in results)),
            findings=sorted(
                findings, key=lambda each: ("invalid", "fail", "look", "pass").index(each.qc)
            ),
            quality=[quality[source] for source in names],
            measured=measured,
            pictures=pictures,
            chart=volume_chart(results, names),
            methods=[method.id for method in methods],
            changes=[changes_of(method, results) for method in methods],
            verdicts=[each for source in names for each in verdicts if each.source == source],
            acquisition=acquisition,
            scales={r.source: r.scale for r in results if r.scale and r.method == methods[0]},
            head_sizes=head_sizes(record),
            tables=volume_tables(results),
            logs=_logs(scans, results, names),
            structures=BY_LABEL,
            structures_by_name=BY_NAME,
            overlays=overlays,
            close_ups=close_ups,
            wording=wording,
            signed=_signed,
        )
    )
    return without_dated_labels(page, ((record.participant_id, x.session_id) for x in scans))


def _signed(value: float, decimals: int) -> str:
    if not round(value, decimals):
        return f"{0:.{decimals}f}"
    return f"{value:+,.{decimals}f}".replace("-", "−")


def _about(result: Result) -> str:
    if result.recipe.tool not in TOOLS:
        return "labels imported from elsewhere"
    how = _STREAMS.get(str(result.method.stream), "on each scan alone")
    return f"{TOOLS[result.recipe.tool].title}, version {result.recipe.version}, {how}"


def _name(scan: ScanRecord) -> str:
    return scan.stem.partition("_")[2].replace("_", " ") or scan.stem


def _scan_findings(
    record: ParticipantRecord, scans: Sequence[ScanRecord], acquisition: Acquisition
) -> Iterator[Finding]:
    for scan in scans:
        if rejection := record.rejection(scan):
            yield Finding("invalid", _name(scan), rejection.reason)
        elif scan.examination:
            yield from (Finding("fail", _name(scan), text) for text in scan.examination.problems)
        notes = record.comparison.notes.get(scan.stem, ()) if record.comparison else ()
        yield from (Finding("look", _name(scan), acquisition.reworded(text)) for text in notes)


def _result_findings(record: ParticipantRecord, result: Result, name: str) -> Iterator[Finding]:
    """What is wrong with one method's result, beyond what is wrong with its scan."""
    scan = next(scan for scan in record.scans if scan.source == result.source)
    about = f"{name}, {result.method.id}"
    if result.failure and not record.rejection(scan):
        yield Finding("invalid", about, result.failure.reason)
    yield from (Finding("look", about, text) for text in result.notes)
    told = {"", "; ".join(scan.examination.problems) if scan.examination else ""}
    judged = defaultdict(list)
    for measure in result.structures:
        if measure.qc_reason not in told:
            judged[measure.qc, measure.qc_reason].append(BY_LABEL[measure.label].title)
    for (qc, reason), titles in judged.items():
        which = "every structure" if len(titles) == len(BY_LABEL) else ", ".join(titles)
        yield Finding(qc, about, f"{which}: {reason}")


def _logs(
    scans: Sequence[ScanRecord], results: Sequence[Result], names: dict[str, str]
) -> dict[Failure, list[str]]:
    """Each distinct failure that left a log, and what it stopped."""
    stopped = {scan.failure: [names[scan.source]] for scan in scans if scan.failure}
    unread = set(stopped)
    for result in results:
        if result.failure and result.failure not in unread:
            about = f"{names[result.source]}, {result.method.id}"
            stopped.setdefault(result.failure, []).append(about)
    return {failure: about for failure, about in stopped.items() if failure.log}
