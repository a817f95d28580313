"""How much each of a person's structures changed, from the first scan to the last."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from bids_scanrescan.study.methods import Method
from bids_scanrescan.study.participant_record import Result
from bids_scanrescan.study.structures import STRUCTURES, Structure

# A rule of thumb, in percent: the limit for most structures, and that for the small ones.
_LARGE_WITH_TEMPLATE, _LARGE_ALONE = (3, 5), (5, 10)
SMALL_STRUCTURES = ("accumbens", "amygdala", "pallidum")


@dataclass(frozen=True)
class Change:
    structure: Structure
    sources: tuple[str, str]
    baseline_mm3: float
    mm3: float
    passes: bool  # both volumes pass QC
    limit_pct: float

    @property
    def pct(self) -> float:
        return 100 * self.mm3 / self.baseline_mm3

    @property
    def is_large(self) -> bool:
        return self.passes and abs(self.pct) > self.limit_pct


@dataclass(frozen=True)
class MethodChanges:
    method: Method
    changes: list[Change]
    limits_pct: tuple[int, int]

    @property
    def by_size(self) -> list[Change]:
        """The large ones come first, and those that fail QC last."""
        return sorted(
            self.changes, key=lambda each: (not each.passes, not each.is_large, -abs(each.pct))
        )

    @property
    def sources(self) -> tuple[str, str]:
        """The two scans that most structures are compared on."""
        pairs = [change.sources for change in self.changes]
        return max(pairs, key=pairs.count)


def methods_in_order(results: Sequence[Result]) -> list[Method]:
    """Longitudinal methods lead: those that see each scan alone miss more of a real change."""
    methods = {result.method for result in results if result.structures}
    mapped = {result.method for result in results if result.change_map}
    return sorted(
        methods,
        key=lambda each: (
            each.stream != "long",
            not each.uses_template,
            each not in mapped,
            each.id,
        ),
    )


def changes_of(method: Method, results: Sequence[Result]) -> MethodChanges:
    """`results` are in time order."""
    own = [result for result in results if result.method == method and result.structures]
    if method.stream == "pair":  # each run has a template of its own, and volumes on its own level
        own = [result for result in own if result.fingerprint == own[0].fingerprint]
    measured, passing = defaultdict(list), defaultdict(list)
    for result in own:
        for measure in result.structures:
            if measure.volume_mm3:
                measured[measure.label].append((result.source, measure.volume_mm3))
                if measure.qc == "pass":
                    passing[measure.label].append((result.source, measure.volume_mm3))
    limits = _LARGE_WITH_TEMPLATE if method.uses_template else _LARGE_ALONE
    changes = []
    for structure in STRUCTURES:
        passes = len(passing[structure.label]) > 1
        volumes = (passing if passes else measured)[structure.label]
        if len(volumes) > 1:
            (first, before), (last, after) = volumes[0], volumes[-1]
            limit = limits[structure.name in SMALL_STRUCTURES]
            changes.append(Change(structure, (first, last), before, after - before, passes, limit))
    return MethodChanges(method, changes, limits)
