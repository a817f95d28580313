"""One participant's volumes over time, and the rescans that disagree."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from bids_scanrescan.reports.charts.axes import category_axis, linear_axis
from bids_scanrescan.reports.charts.figure import Figure
from bids_scanrescan.reports.charts.marks import Style, series_style
from bids_scanrescan.reports.charts.panel import Panel
from bids_scanrescan.reports.participant.changes import SMALL_STRUCTURES
from bids_scanrescan.study.participant_record import HeadSize, ParticipantRecord, Result
from bids_scanrescan.study.records import StructureMeasure
from bids_scanrescan.study.structures import STRUCTURES, Structure

# A jump from one scan to the next, in percent, that is worth a look.
_JUMP_PCT, _JUMP_IF_SMALL_PCT = 10.0, 20.0
_MOST_TICKS = 8

Series = dict[str, StructureMeasure]  # by source, in the scans' order


@dataclass(frozen=True)
class VolumeRow:
    structure: Structure
    measures: Series
    baseline_mm3: float | None


def _series(results: Sequence[Result]) -> dict[str, dict[int, Series]]:
    """By method and label."""
    series: dict[str, dict[int, Series]] = defaultdict(lambda: defaultdict(dict))
    for result in results:
        for measure in result.structures:
            series[result.method.id][measure.label][result.source] = measure
    return dict(sorted(series.items()))


def _volumes(series: Series) -> dict[str, float]:
    return {source: each.volume_mm3 for source, each in series.items() if each.volume_mm3}


def head_sizes(record: ParticipantRecord) -> dict[str, HeadSize]:
    """By source."""
    return {result.source: result.head_size for result in record.results if result.head_size}


def volume_tables(results: Sequence[Result]) -> dict[str, list[VolumeRow]]:
    def row(structure: Structure, series: Series) -> VolumeRow:
        passing = _volumes({source: each for source, each in series.items() if each.qc == "pass"})
        return VolumeRow(
            structure, series, next(iter((passing or _volumes(series)).values()), None)
        )

    return {
        method: [row(each, by_label[each.label]) for each in STRUCTURES if each.label in by_label]
        for method, by_label in _series(results).items()
    }


def discrepancies(results: Sequence[Result], names: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """What each is about, and the changes. They are never a reason to fail a scan."""
    for method, by_label in _series(results).items():
        changes = defaultdict(list)
        for structure in STRUCTURES:
            limit = _JUMP_IF_SMALL_PCT if structure.name in SMALL_STRUCTURES else _JUMP_PCT
            series = by_label.get(structure.label, {})
            volumes = _volumes({source: m for source, m in series.items() if m.qc == "pass"})
            for a, b in itertools.pairwise(volumes):
                pct = 100 * (volumes[b] / volumes[a] - 1)
                if abs(pct) > limit:
                    changes[a, b].append(f"{structure.title} {pct:+.0f}%".replace("-", "−"))
        for (a, b), texts in changes.items():
            yield (
                f"{names[a]} to {names[b]}, {method}",
                f"Volumes jump between these two scans: {', '.join(texts)}.",
            )


def volume_chart(results: Sequence[Result], names: Mapping[str, str]) -> Figure | None:
    series = _series(results)
    place = {source: number for number, source in enumerate(names)}
    across = category_axis([str(number + 1) for number in place.values()])
    across = replace(
        across, label="Scan", ticks=across.ticks[:: -(-len(names) // _MOST_TICKS) or 1]
    )
    styles = {method: series_style(number) for number, method in enumerate(series)}
    failed = Style(shape="cross")
    panels = []
    for structure in STRUCTURES:
        own = {method: by_label.get(structure.label, {}) for method, by_label in series.items()}
        mm3 = [volume for each in own.values() for volume in _volumes(each).values()]
        if not mm3:
            continue
        # At least a tenth of the volume is in view, so that a small change looks small.
        middle = (min(mm3) + max(mm3)) / 2
        up = linear_axis("", mm3, [0.95 * middle, 1.05 * middle], most_ticks=4)
        title = f"{structure.hemisphere} {structure.name}".removeprefix("n/a ").replace("_", " ")
        panel = Panel(title, across, up, plot_width=106, plot_height=90)
        for method, measures in own.items():
            volumes = _volumes(measures)
            panel.line([place[source] for source in volumes], [*volumes.values()], styles[method])
            for source, volume in volumes.items():
                style = styles[method]
                if measures[source].qc != "pass":
                    style = replace(failed, colour=style.colour)
                panel.points([place[source]], [volume], style)
                label = f"{names[source]}, {method}: {volume:,.0f} mm³"
                panel.name_point(*panel.pixels([place[source]], [volume])[0], label, None)
        panels.append(panel)
    legend = styles | {"fails QC": failed}
    return Figure("volumes", "Volume (mm³) by scan", "", panels, legend) if panels else None
