"""How far apart a person's scans are: only those close in time measure error."""

import math
from enum import StrEnum


class Span(StrEnum):
    """In the order in which one becomes the headline."""

    SHORT = "short"
    TREND = "trend"
    SAME_VISIT = "same_visit"
    UNKNOWN = "unknown"
    LONG = "long"

    @classmethod
    def between_visits(cls, days: float, retest_days: float) -> "Span":
        """`days` are calendar days, or NaN if they are not known."""
        if math.isnan(days):
            return cls.UNKNOWN
        return cls.LONG if days > retest_days else cls.SHORT if days else cls.SAME_VISIT


# Visits further apart than this may differ by true change, or by a change of protocol.
STEADY_DAYS = 30
DAYS_IN_A_YEAR = 365.25
SPANS: tuple[str, ...] = tuple(Span)
# What a difference between scans of each span measures.
CALLED: dict[str, str] = {
    Span.SHORT: "measurement error",
    Span.TREND: "measurement error, with any curvature",
    Span.SAME_VISIT: "measurement error, without day-to-day variation",
    Span.UNKNOWN: "error plus any true change",
    Span.LONG: "error plus true change",
}
