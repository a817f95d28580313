"""What was left out and why, how often each method failed, and what the raters found."""

import pandas as pd

from bids_scanrescan.derivatives import ledger
from bids_scanrescan.derivatives.paths import Derivatives
from bids_scanrescan.reports import wording
from bids_scanrescan.reports.group import page_tables
from bids_scanrescan.reports.group.blocks import Block, Section, Text, present, under
from bids_scanrescan.reports.group.figures.image_quality import image_quality
from bids_scanrescan.reports.group.page_tables import (
    METHOD,
    STRUCTURE,
    Cell,
    Column,
    Table,
    count,
    estimate,
    make_table,
    number,
    stored_table,
    text,
)
from bids_scanrescan.reports.group.results import Results
from bids_scanrescan.reports.review.page import has_review_page
from bids_scanrescan.reports.wording import counted, scan_name, words

NOT_APPLIED = {
    "stale": "the labels or values have been replaced",
    "unmatched": "no such result here",
    "unusable": "invalid, or no value",
}
RATED = Column("Rated", lambda row: row["rated"].replace("_", " "))
LISTING_BYTES = {"volumes": 5_000_000, "left_out": 2_000_000}
OTHER_LISTING_BYTES = 500_000
SCAN = Column("Scan", lambda row: scan_name(row["session_id"], row["run"], ""), names_row=True)
REASON = text("reason", "Reason")
LEVELS = {"date": "date only"}
KAPPA = "Kappa is agreement beyond chance: 0 is none, and 1 is perfect."


def left_out_sentences(results: Results) -> list[str]:
    """For the page and the terminal alike."""
    said = []
    if len(left_out := results.table("left_out")):
        said.append(f"Left out: {wording.listed(ledger.counted(left_out))}.")
    if results.has_failures:
        failed = counted(len(results.failed), results.measure.noun, results.measure.plural)
        said.append(f"{failed} failed quality control. The answers do not use failed results.")
    return said


def quality(results: Results) -> Section:
    listed = present(_left_out(results), _failed(results))
    blocks: list[Block] = [] if listed else [Text("Nothing was left out.")]
    if has_review_page(Derivatives(results.root), results.dataset):
        advice = "To judge the segmentations by eye, open"
        blocks.append(Text(advice, link=("the review page", "review.html")))
    blocks += [
        *listed,
        *present(_failures(results), _absent(results), _discordant(results)),
        *present(_worth_a_look(results), _people(results), image_quality(results)),
        *under("Visual ratings", "", *_raters(results), *_ratings(results)),
    ]
    return Section("quality", "Left out", "What was left out, and quality control", blocks)


def _listing(
    results: Results, frame: pd.DataFrame, columns: list[Column], title: str, source: str
) -> Table | None:
    columns = [page_tables.person(results), *columns]
    most_bytes = LISTING_BYTES.get(source, OTHER_LISTING_BYTES)
    return make_table(frame, columns, title, source=source, main=True, most_bytes=most_bytes)


def _left_out(results: Results) -> Table | None:
    if "left_out" not in results.tables:
        return None
    columns = [
        *(page_tables.named("level", "What", LEVELS), SCAN, METHOD, STRUCTURE),
        *(text("source", "File"), REASON),
    ]
    return _listing(
        results, ledger.upgraded(results.tables["left_out"]), columns, "Left out", "left_out"
    )


def _failed(results: Results) -> Table | None:
    columns = [SCAN, METHOD, STRUCTURE, Column("Reason", _reason)]
    return _listing(results, results.failed, columns, "Failed quality control", "volumes")


def _reason(row: wording.Row) -> str:
    return words(row["qc_reason"]) or "none given"


def _absent(results: Results) -> Table | None:
    frame = results.table("missing")
    if frame.empty:
        return None
    frame = frame[frame["reason"] != "invalid"]  # in the ledger, with the cause
    columns = [SCAN, METHOD, STRUCTURE, REASON]
    return _listing(results, frame, columns, "Results absent", "missing")


def _discordant(results: Results) -> Table | None:
    columns = [
        *(SCAN, METHOD, STRUCTURE),
        number("value", results.measure.heading(wording.capital(results.measure.noun))),
        number("difference_pct", "From their other scans, %", 1),
    ]
    title = "Far from the person's other scans, but counted"
    return _listing(results, results.table("discordant"), columns, title, "discordant")


def _worth_a_look(results: Results) -> Table | None:
    scans = results.table("scans")
    if "notes" not in scans:
        return None
    noted = scans[scans["notes"].map(words) != ""]
    title = "Scans kept in, but worth a look"
    return _listing(
        results,
        noted,
        [SCAN, Column("Why", lambda row: row["notes"].replace(".; ", ". "))],
        title,
        "scans",
    )


def _people(results: Results) -> Table | None:
    people = pd.DataFrame({"participant_id": results.people_with_pages})
    return make_table(people, [page_tables.person(results)], "Each person's page", source="")


def _failures(results: Results) -> Table | None:
    if not results.has_failures:
        return None
    columns = [
        *(STRUCTURE, METHOD, count("n_volumes", "Results"), count("failed_volumes", "Failed")),
        estimate("failure_pct", "Failed, %", 1),
        count("subjects_with_failure", "People with a failure"),
    ]
    return stored_table(results, "failures", columns, "How often each method failed")


def _raters(results: Results) -> list[Table | None]:
    agreement = results.ordered(results.table("rater_agreement"))
    if agreement.empty:
        return []
    columns = [
        Column("Raters", lambda row: f"{row['rater_a']} and {row['rater_b']}"),
        *(RATED, STRUCTURE, count("n_rated", "Rated by both"), count("n_agree", "Rated alike")),
        *(number("agreement_pct", "Agreement, %", 1), number("kappa", "Kappa")),
    ]

    def verdict(side: str) -> Column:
        def cell(row: wording.Row) -> Cell:
            given = f"{row[f'rater_{side}']}: {row[f'rating_{side}']}"
            return Cell(given, below=words(row[f"reason_{side}"]))

        return Column("One rater" if side == "a" else "The other", cell)

    differing = [SCAN, METHOD, RATED, STRUCTURE, verdict("a"), verdict("b")]
    differences, overall = results.table("rater_differences"), agreement["structure"] == wording.ALL
    source, title = "rater_agreement", "Agreement between raters"
    caption = f"All methods together. {KAPPA} A result that any rater fails counts as failed."
    return [
        make_table(agreement[overall], columns, title, caption, source=source, main=True),
        make_table(agreement[~overall], columns, f"{title}, by structure", source=source),
        _listing(results, differences, differing, "Where raters differ", "rater_differences"),
    ]


def _ratings(results: Results) -> list[Table | None]:
    against = [
        Column("Scans rated for", lambda row: row["feature"].replace("_", " ")),
        *(text("level", "Rating"), STRUCTURE, METHOD),
        *(count("n_scans", "Scans"), count("n_scans_failed", "Scans with a failure")),
        *(count("n_volumes", "Results"), count("n_volumes_failed", "Results failed")),
        number("failed_pct", "Failed, %", 1),
    ]
    rated = [
        *(SCAN, METHOD),
        STRUCTURE,
        *(text("rating", "Rating"), REASON, text("rater", "Rater")),
        page_tables.named("status", "Why not", NOT_APPLIED),
    ]
    ratings = results.table("ratings_applied")
    by_rating = results.ordered(results.table("failures_by_rating"))
    overall = by_rating["structure"] == wording.ALL if len(by_rating) else pd.Series(dtype=bool)
    unused = (
        ratings[~ratings["status"].isin(["applied", "superseded", "removed"])]
        if len(ratings)
        else ratings
    )
    source, title = "failures_by_rating", "Failures against the ratings of the scans"
    return [
        make_table(by_rating[overall], against, title, source=source, main=True),
        make_table(by_rating[~overall], against, f"{title}, by structure", source=source),
        _listing(results, unused, rated, "Ratings that are not applied", "ratings_applied"),
    ]
