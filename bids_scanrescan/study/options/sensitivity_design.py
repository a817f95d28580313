"""Which two scans of a person, and which losses together, a test of sensitivity uses."""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date

from bids_scanrescan.study.design import in_time_order
from bids_scanrescan.study.options.analysis_options import AnalysisOptions
from bids_scanrescan.study.options.loss_kinds import LossKind
from bids_scanrescan.study.options.picture_changes import MEANINGS, PictureChange
from bids_scanrescan.study.scans import Scan
from bids_scanrescan.study.spans import SPANS, Span
from bids_scanrescan.study.structures import BY_LABEL, Structure

DEFAULT_LOSS_PCT = 4.0


@dataclass(frozen=True)
class Change:
    """The loss that one changed copy of the scans holds."""

    labels: tuple[int, ...]
    loss_pct: float
    kind: LossKind = LossKind.WARP  # what a stored copy without one holds

    @property
    def structures(self) -> tuple[Structure, ...]:
        return tuple(BY_LABEL[label] for label in self.labels)

    @property
    def name(self) -> str:
        names = "-".join(structure.first.replace("_", "") for structure in self.structures)
        return f"{names}_{self.loss_pct:g}" + (self.kind != LossKind.WARP) * f"_{self.kind}"

    def __str__(self) -> str:
        titles = ", ".join(each.title for each in self.structures)
        return f"{self.loss_pct:g}% off {titles} ({self.kind} loss)"


@dataclass(frozen=True)
class Picture:
    """The change of picture that one changed copy holds. Its anatomy is the control's."""

    kind: PictureChange

    @property
    def name(self) -> str:
        return f"picture_{self.kind}"

    def __str__(self) -> str:
        return f"no loss, but {MEANINGS[self.kind]}"


@dataclass(frozen=True)
class Pair:
    first: Scan
    second: Scan  # the one that is changed
    span: str


def changes_for(
    structures: Iterable[Structure], losses_pct: Iterable[float], kinds: Iterable[LossKind]
) -> list[Change]:
    """Few copies, each of which leaves one hemisphere alone to show any leak into it."""
    chosen = sorted(set(structures), key=lambda structure: structure.label)
    sets = [
        tuple(s.label for s in chosen if s.loss_set == number and (s.hemisphere == "R") == right)
        for number in sorted({s.loss_set for s in chosen})
        for right in (False, True)
    ]
    choices = itertools.product(dict.fromkeys(kinds), sorted(set(losses_pct)), filter(None, sets))
    return [Change(labels, loss, kind) for kind, loss, labels in choices]


def choose_pair(scans: Sequence[Scan], options: AnalysisOptions, group: str | None) -> Pair:
    """The earliest two scans of the best span, of one run index if possible."""
    ordered = in_time_order(scans, options.session_order)
    visits = list(dict.fromkeys(scan.session_id for scan in ordered))
    stated_days = options.days_between_by_group.get(str(group), options.days_between)

    def span(first: Scan, second: Scan) -> str:
        steps = abs(visits.index(second.session_id) - visits.index(first.session_id))
        if not steps:
            return Span.SAME_VISIT
        days = math.nan if stated_days is None else steps * stated_days
        if first.acq_time and second.acq_time:
            start, end = (date.fromisoformat(x[:10]) for x in (first.acq_time, second.acq_time))
            days = abs((end - start).days)
        return Span.between_visits(days, options.retest_days)

    pairs = (Pair(*two, span(*two)) for two in itertools.combinations(ordered, 2))
    return min(pairs, key=lambda pair: (SPANS.index(pair.span), pair.first.run != pair.second.run))
