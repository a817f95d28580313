"""Why a figure is missing, or what qualifies it. Tables hold the codes, and readers get words."""

from enum import StrEnum

from bids_scanrescan.study.structures import MISSING

SEPARATOR = "; "


class Reason(StrEnum):
    words: str

    def __new__(cls, code: str, words: str = "") -> "Reason":
        reason = str.__new__(cls, code)
        reason._value_, reason.words = code, words
        return reason

    # Of an error.
    NO_RESCANS = "no_rescans", "nobody has two usable scans"
    ONE_DIFFERENCE = "one_difference", "one difference between scans cannot tell error from change"
    IDENTICAL = "identical_values", "each person's values are identical, which rescans never are"
    TOO_FAR_APART = "too_far_apart", "visits this far apart give no detectable change"
    NO_RUNS = "one_scan_a_visit", "no visit had two scans"
    POOR_ICC = "cannot_tell_people_apart", "the method cannot tell people apart"
    DISCORDANT = "discordant_scan", "a scan that is far from that person's others is included"
    ACROSS_SCANNERS = "across_scanners", "the scans compared are from different scanners"
    # Of an ICC.
    ICC_FEW_PEOPLE = "icc_too_few_people", "an ICC needs 3 people"
    ICC_CONSTANT = "icc_constant", "there is no ICC, since every value is the same"
    ICC_FEW_SHARED = "icc_too_few_shared", "too few people share the same scans for an ICC"
    # Of the limits of agreement of change.
    LOA_NO_RUNS = "loa_needs_runs", "an LoA of change needs two runs at two visits"
    LOA_ONE_PERSON = "loa_one_person", "an LoA of change needs two people"
    SHARED_TEMPLATE = "shared_template", "change scores from a shared template are not independent"
    FEW_DIFFERENCES = "few_differences", "percentiles need 40 differences, and their intervals 120"
    MODEL_DISAGREES = "model_disagrees", "the model's limit is over 10% from this model-free one"
    # Of Mulder's model.
    NO_ERROR = "no_error", "no two measurements of a change differ, so there is no error to model"
    MODEL_FEW_PEOPLE = "model_too_few_people", "the model needs two more people than groups"
    MANY_METHODS = "too_many_methods", "a model takes 24 methods, or 8 if it is unstructured"
    NO_MAXIMUM = "no_maximum", "the likelihood has no maximum: people are few, or errors coincide"
    FIRST_PAIRS = "first_pairs_only", "only each person's first 48 change scores are modelled"
    # Of an interval or a comparison.
    TOO_FEW = "too_few_people", "a bootstrap interval needs 6 people"
    SAME_RATIO = "same_ratio", "the ratio is the same in nearly every person"
    CHANGE_COUNTS = "true_change_counts", "over so long a time, true change counts as error"
    MAY_BE_NIL = "may_be_nil", "the change may be zero, so no trial is sure to be large enough"
    UNDATED = "undated_visits", "the visits have no dates"
    # Of a rate.
    NOT_FOLLOWED = "not_followed", "nobody has visits over 30 days apart"
    TOO_BRIEF = "follow_up_too_brief", "the follow-up is too brief to measure a rate"
    FEW_FOLLOWED = "few_followed", "under three people were followed, so the rate is only theirs"
    FEW_SCANS = "too_few_scans", "there are too few scans for the model"
    NO_SCATTER = "no_scatter", "the values do not scatter at all"
    NOT_CONVERGED = "not_converged", "the fit did not converge"
    TOO_MANY_TERMS = "too_many_terms", "the model would have over 400 terms"
    CONFOUNDED = "scanner_confounded_with_time", "scanner and time cannot be told apart"
    TWO_VISITS = "two_visits", "two visits cannot tell the spread of true rates from error"
    SINGULAR = "singular_fit", "the fit is singular, so the SD of true rates could not be estimated"
    BORROWED = "scanner_shifts_borrowed", "the scanners' shifts come from the model of all groups"
    SOME_UNDATED = "undated_visits_left_out", "visits without dates are left out"
    CURVED = "curved", "the change curves, so a rate depends on the time over which it is taken"
    HEAVY_DROPOUT = "heavy_dropout", "over 30% of the people were not followed to the end"
    LEAVERS_DIFFER = "leavers_differ", "the people who left early were changing at another rate"
    SHARED_FOLLOW_UP = "shared_follow_up", "the groups are compared over the time that they share"
    UNEQUAL_SPREAD = "unequal_spread", "the interval allows for the groups' unequal spread of rates"
    # Of a trial's size.
    LONGER_THAN_PILOT = "longer_than_pilot", "the trial is much longer than the pilot's follow-up"
    UNDATED_RESCANS = "undated_rescans", "the error includes any true change between undated visits"
    SAME_VISIT = "same_visit", "the error leaves out day-to-day variation"
    BEST_CASE = "best_case", "the gain from a second scan was not measured"
    HEAD_SIZE = "head_size", "volumes are adjusted for head size"
    STATED_RATE = "stated_rate", "the rate is as stated"
    STATED_ERROR = "stated_error", "the error is as stated"
    # Of one person's change.
    ONE_VISIT = "one_visit", "there are not two usable visits"
    DATES_AGAINST_LABELS = "dates_against_labels", "the visits' dates contradict their labels"
    NO_REFERENCE = "no_reference_error", "the reference measured no error for it"
    OTHER_SCANNER = (
        "other_scanner",
        "the scanner or protocol changed, and the error between the two is not known",
    )
    BRIDGED = "bridged", "the scanner or protocol changed, so the error is that between the two"
    SWITCH_MIDWAY = "switch_midway", "a visit in between had another scanner or protocol"
    # Of a scanner's shift.
    NOT_LINKED = (
        "not_linked",
        "nobody was scanned on both scanners, so the shift includes how their people differ",
    )
    LIKE_GROUPS = "scanner_confounded_with_group", "the shift cannot be told from that of a group"
    LIKE_A_CURVE = (
        "shift_or_curve",
        "the shift holds only if change is steady, since these visits cannot tell it from a curve",
    )
    UNDATED_SWITCH = "undated_switch", "everyone changed scanner between the same undated visits"
    UNDATED_SHIFT = "undated_shift", "the shift includes any true change between undated visits"
    NO_OWN_ERROR = "no_own_error", "too few visits repeat to give this scanner's error"


class NoFitError(Exception):
    def __init__(self, reason: Reason) -> None:
        self.reason = reason


_BY_CODE = {reason.value: reason for reason in Reason}


def reasons_in(cell: object) -> tuple[Reason, ...]:
    """Those of a cell of a `reason` column."""
    return tuple(_BY_CODE[code] for code in str(cell).split(SEPARATOR) if code in _BY_CODE)


def as_cell(reasons: "tuple[Reason, ...] | list[Reason]") -> str:
    return SEPARATOR.join(dict.fromkeys(reasons)) or MISSING


def in_words(cell: object) -> list[str]:
    """A phrase for each reason of a cell. Earlier releases stored the phrases themselves."""
    codes = cell.split(SEPARATOR) if isinstance(cell, str) and cell != MISSING else []
    return [_BY_CODE[code].words if code in _BY_CODE else code for code in codes]


class Absence(StrEnum):
    """Why a method has no values for a scan."""

    INVALID = "invalid"
    PERSON = "person absent"
    SCAN = "scan absent"


class Pooling(StrEnum):
    """Whether two scanners, protocols or methods give the same values, to within a margin."""

    POOL = "pool"  # the shift's 90% interval lies within the margin
    CORRECT = "correct"  # it does not, and the 95% interval excludes zero
    UNDECIDED = "undecided"


class Verdict(StrEnum):
    """What a comparison of two methods shows."""

    BETTER = "better"  # less error per unit of true change
    MORE_REPEATABLE = "more_repeatable"
    NO_CLEAR_DIFFERENCE = "no_clear_difference"
    NONE = "no_verdict"
