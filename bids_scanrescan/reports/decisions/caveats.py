"""What qualifies a trial's size. These sentences go wherever the size does."""

from bids_scanrescan.reports.wording import Row, absent, duration, number
from bids_scanrescan.study.results.reasons import Reason, reasons_in

_SENTENCES = {
    Reason.POOR_ICC: ("There is no size for a method that cannot tell people apart."),
    Reason.SINGULAR: (
        "The pilot could not estimate the SD of people's true rates, because its model's fit was "
        "singular. That SD may be larger, so the upper limit is the safer guide."
    ),
    Reason.CURVED: "The pilot's change was curved, so its rate depends on the length of follow-up.",
    Reason.DISCORDANT: (
        "The pilot holds discordant scans, which disagree with the same person's other scans. "
        "They were kept, and they enlarge the error."
    ),
    Reason.HEAVY_DROPOUT: (
        "The pilot had heavy dropout: {dropout}% of this group left early. "
        "Its rate may be biased if they were changing faster than their scans showed."
    ),
    Reason.LEAVERS_DIFFER: (
        "The people who left the pilot early were changing at another rate than those who stayed."
    ),
    Reason.ACROSS_SCANNERS: (
        "The pilot's rescans were on different scanners, so its error includes their shift. "
        "A trial on one scanner probably needs fewer people."
    ),
    Reason.LONGER_THAN_PILOT: "The trial is much longer than the pilot's follow-up of {pilot}.",
    Reason.TWO_VISITS: (
        "The pilot's two visits cannot tell the spread of true rates from error. "
        "The size is for whichever of the two needs more people."
    ),
    Reason.UNDATED: (
        "The pilot's visits have no dates. The size holds if they were as far apart as the trial's."
    ),
    Reason.UNDATED_RESCANS: (
        "The pilot's rescans have no dates, so their error includes any true change."
    ),
    Reason.SAME_VISIT: (
        "The error comes from scans of one visit, so it leaves out day-to-day variation. "
        "A real trial needs more people."
    ),
    Reason.BEST_CASE: (
        "The size for two scans a visit assumes that their errors are independent. "
        "The real saving may be smaller."
    ),
    Reason.HEAD_SIZE: "Volumes are adjusted for head size.",
}


def caveat_sentences(row: Row) -> list[str]:
    """For a row of a plan, or of trial_size.tsv, trial_scenarios.tsv or trial_lengths.tsv."""
    sentences = []
    for caveat in (x for x in reasons_in(row.get("caveats")) if x in _SENTENCES):
        pilot = "" if absent(row["days_median"]) else duration(row["days_median"])
        text = _SENTENCES[caveat].format(pilot=pilot, dropout=number(row["pilot_dropout_pct"], 0))
        if caveat is Reason.CURVED and not absent(row["pilot_months"]):
            text += f" The plan uses only the pilot's first {row['pilot_months']:g} months."
        sentences.append(text)
    return sentences
