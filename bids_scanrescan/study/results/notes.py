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
    IMPOSSIBLE_ONE = "impossible {noun} (outside {low:g} to {high:.0f} {unit})"
    COPY = "a copy: every {noun} is that of {scan}"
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
    UNDATED = (
        "The visits have no dates, so they give no error between days and no yearly rate. Give "
        "the time between them with --days-between."
    )
    ONE_PERSON = (
        "To judge one person's change, measure the error in a study of rescans, and then run "
        "scanrescan assess."
    )
    OTHER_SPAN = (
        "The error rests on under half of the people who were rescanned. The others' scans are "
        "too few or too far apart."
    )
    CHANGED_SCANNER = (
        "Some people changed scanner or protocol. The error was measured only between scans with "
        "the same scanner and protocol."
    )
    PERSON_ABSENT = "There are no {plural} by {method} for {people}: see missing.tsv."
    UNDATED_SWITCH = (
        "Everyone changed scanner between the same two visits, which have no dates. To compare the "
        "scanners, give the time between those visits with --days-between."
    )
    CONFOUNDED = (
        "There is no rate of change and no plan{among}: scanner and time cannot be told apart. "
        "Bridging scans, of the same people on both scanners a few days apart, would settle it."
    )
    UNDATED_LEFT_OUT = "Visits that have no usable date are left out of the rates (people: {n:,})."
