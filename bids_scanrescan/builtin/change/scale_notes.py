"""What a reader should know of each scan's scale."""

from collections.abc import Mapping, Sequence

import numpy as np

from bids_scanrescan.builtin.grids import Floats
from bids_scanrescan.study.participant_record import Scale
from bids_scanrescan.study.structures import BY_LABEL

_TISSUE = [label for label, each in BY_LABEL.items() if each.name != "lateral_ventricle"]
_WORTH_A_NOTE_PCT = 1.0  # rescans on one scanner share about a third of this


def scale_notes(
    volumes: Sequence[Mapping[int, float]], scales: Sequence[Scale | None]
) -> list[tuple[str, ...]]:
    """Each scan is set beside the middle one of the others. Of two, both get the note."""
    sizes = 100 * np.log([[each[label] + 1e-6 for label in _TISSUE] for each in volumes])
    removed = np.array([scale.removed_pct if scale else 0.0 for scale in scales])
    return [
        _skull_note(_beside_others(removed, index))
        if scale
        else _shared_note(_beside_others(sizes, index))
        for index, scale in enumerate(scales)
    ]


def _beside_others(values: Floats, index: int) -> Floats:
    """From the nearer of two middle values, so one odd scan of three puts no note on the rest."""
    apart = values[index] - np.delete(values, index, axis=0)
    low, high = (np.percentile(apart, 50, axis=0, method=side) for side in ("lower", "higher"))
    return np.where(np.abs(low) < np.abs(high), low, high)


def _skull_note(percent: Floats) -> tuple[str, ...]:
    if abs(percent) < _WORTH_A_NOTE_PCT:
        return ()
    return (
        f"the skull is {_larger(float(percent))} than in the other scans. That was taken for the "
        "scanner's scale and removed from the volumes. In a child it may be true growth",
    )


def _shared_note(percents: Floats) -> tuple[str, ...]:
    """Four in five structures must share it, since the smallest are noisy."""
    middle = float(np.median(percents))
    if abs(middle) < _WORTH_A_NOTE_PCT or np.mean(percents / middle > 0.5) < 0.8:
        return ()
    return (
        f"nearly every structure is about {_larger(middle)} than in the other scans. Without a "
        "skull in every scan, the scanner's scale cannot be told from a change of the whole brain",
    )


def _larger(percent: float) -> str:
    return f"{abs(percent):.1f}% {'larger' if percent > 0 else 'smaller'}"
