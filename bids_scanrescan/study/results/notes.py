"""What a reader must know about how a study's values were handled, in sentences."""

from enum import StrEnum


class Note(StrEnum):
    """Each is a template, whose fields `format` fills."""

    ZEROS = "Any {noun} of zero counts as missing ({n} rows)."
    SIGNED = (
        "Values of {names} reach zero, so they have an ICC and an error in their own unit, but no "
        "percentages, rates or trial sizes."
    )
    VERSIONS = "{method} holds versions {versions}; each is a method of its own."
    CHANGED_GROUP = "People who change group ({n}) count in the group of their first scan."
    IMPOSSIBLE = "Some {plural} that no brain has are failed ({n:,}): {listed}."
    NO_RESCAN_GIVES = "Any {noun} that no rescan could give is failed ({n:,}): {listed}."
    NO_RESCAN_GIVES_ONE = "no rescan could give this {noun} ({off:+.0f}% from the person's others)"
    COPIES = (
        "Scans whose {plural} are copies of an earlier scan's are not rescans, and are left out "
        "({n:,}): {listed}."
    )
    NOT_HUMAN = "Most {plural} of {names} are not those of a human in {unit}: check the unit."
    HEAD_SIZE = (
        "Every analysis is of volumes adjusted for head size ({names}) by the {how}; "
        "volumes_adjusted.tsv has them. Their error includes that of the head size."
    )
    HEAD_SIZE_AS_REFERENCE = "Volumes were adjusted for head size, as the reference's were."
    HEAD_SIZE_LENT = "Head sizes for {methods} are those of {lender}."
    HEAD_SIZE_FILLED = "Scans without a head size ({n:,}) take the mean of that person's."
    NO_HEAD_SIZE = "Left out for want of a head size ({n:,}): {people}."
    NO_COVARIATE = (
        "People whose {name} is missing ({n:,}) are left out of the rates, the scanners' shifts "
        "and the plans: {people}."
    )
    VISIT_ORDER = "Visit order: {order}."
    CHANGE_VISITS = "Two-visit change is from visit {} to visit {}; --change-visits picks others."
    UNDATED = (
        "Visits without dates may differ by true change as well as by error; --days-between "
        "states the interval."
    )
    NO_ERROR = "No two scans are close in time, so this study does not measure error."
    ONE_PERSON = (
        "To judge one person's change, measure the error in a study of rescans, and then run "
        "scanrescan assess."
    )
    OTHER_SPAN = "Most people were rescanned at another span than the headline's: see summary.tsv."
    CHANGED_SCANNER = (
        "Some people changed scanner or protocol. The summary compares scans from one scanner "
        "unless its scanners column says otherwise; summary_by_scanner.tsv has both kinds. The "
        "tables of the two papers hold everyone."
    )
    PAIR_FOR_LONG = "The change model uses -pair results in place of {names}."
    MODEL_DISAGREES = (
        "Mulder's model and the model-free limits differ by over 10% for {names}. Trust the "
        "model-free limits."
    )
    PERSON_ABSENT = "There are no {plural} by {method} for {people}: see missing.tsv."
    CONFOUNDED = (
        "There is no rate of change and no plan{among}: scanner and time cannot be told apart. "
        "Bridging scans, of the same people on both scanners a few days apart, would settle it."
    )
    UNDATED_LEFT_OUT = (
        "Rates of change leave out the undated visits of {n:,} of the people; --days-between "
        "states their interval."
    )
