"""Rows that cannot be what they claim: a volume that no brain has, or a copy of another scan."""

import numpy as np
import pandas as pd
from scipy import special

from bids_scanrescan.stats.numerics.arrays import Array, count, median, only, zeroed
from bids_scanrescan.study.errors import some
from bids_scanrescan.study.options.measure_kinds import THICKNESS_MM, Kind
from bids_scanrescan.study.results.notes import Note
from bids_scanrescan.study.scans import SCAN_IDS
from bids_scanrescan.study.structures import BY_NAME, MISSING, SIDES

# The limits of a structure are for a head of known size, and a table gives none.
_SMALLEST_HEAD, _LARGEST_HEAD = 0.75, 1.25
_LARGEST_SKULL_MM3 = 4e6  # twice that of a very large adult
_LIKE_THE_OTHERS = 2  # within this factor of their median
_BY_CHANCE = 0.01


def objections_to(
    table: pd.DataFrame,
    volumes: Array,
    places: tuple[Array, ...],
    measures: pd.DataFrame,
    kind: Kind,
    notes: list[str],
) -> pd.DataFrame:
    """The qc and qc_reason that some rows should have. `places` are the rows' in `volumes`.

    A row that passes with a reason has been vouched for. A volume from our own labels was checked
    against the size of that head.
    """
    passes = (table["qc"] == "pass").to_numpy()
    judged = ~(passes & table["has_reason"].to_numpy()) & ~np.isnan(volumes[places])
    judged &= kind is not Kind.CHANGE  # a change of zero is no copy
    limits = _possible(measures, kind)
    outside, foreign = _impossible(volumes, limits)
    original = _copies(volumes)[places[:3]]
    copied = judged & (original >= 0)
    wrong = judged & passes & outside[places] & ~table["has_labels"].to_numpy() & ~copied
    failures = [
        Note.IMPOSSIBLE_ONE.format(noun=kind.noun, low=low, high=high, unit=kind.code)
        for low, high in limits.T[places[3][wrong]]
    ]
    row_of = np.zeros(volumes.shape[:2], int)
    row_of[places[:2]] = np.arange(len(table))
    originals = _scan_names(table.iloc[row_of[places[0][copied], original[copied]]])
    repeats = [Note.COPY.format(noun=kind.noun, scan=name) for name in originals]
    if wrong.any():
        rows = table[wrong]
        sides = rows["hemisphere"].astype(str).map(SIDES).fillna("")
        named = zip(_scan_names(rows), sides, rows["structure"], rows["value"], strict=True)
        listed = some(
            (" ".join(filter(None, x)) + f" {size:,.6g} {kind.unit}" for *x, size in named), 3
        )
        notes.append(Note.IMPOSSIBLE.format(plural=kind.plural, n=wrong.sum(), listed=listed))
    if copied.any():
        scans = list(dict.fromkeys(_scan_names(table[copied])))
        notes.append(Note.COPIES.format(plural=kind.plural, n=len(scans), listed=some(scans, 3)))
    if foreign.any():
        names = some(measures["structure"].to_numpy()[foreign.any(axis=0)], 3)
        notes.append(Note.NOT_HUMAN.format(plural=kind.plural, names=names, unit=kind.unit))
    qc = ["fail"] * len(failures) + ["invalid"] * len(repeats)
    places_in_table = np.concatenate([np.flatnonzero(wrong), np.flatnonzero(copied)])
    return pd.DataFrame({"qc": qc, "qc_reason": failures + repeats}, places_in_table, dtype=object)


def with_objections(volumes: pd.DataFrame, objections: pd.DataFrame) -> pd.DataFrame:
    columns = {}
    for name, usual in (("qc", "pass"), ("qc_reason", MISSING)):
        texts = np.full(len(volumes), usual, dtype=object)
        texts[:] = volumes.get(name, usual)
        texts[objections.index] = objections[name]
        columns[name] = pd.array(texts, dtype="str")
    return volumes.assign(**columns)


def _scan_names(rows: pd.DataFrame) -> list[str]:
    return [
        " ".join(x for x in (person, session, f"run-{run}") if not x.endswith(MISSING))
        for person, session, run in rows[SCAN_IDS].to_numpy()
    ]


def _possible(measures: pd.DataFrame, kind: Kind) -> Array:
    """The least and the most of each structure and hemisphere; NaN where nothing is known."""
    limits = np.tile([[0.0], [_LARGEST_SKULL_MM3]], len(measures))
    if kind is not Kind.VOLUME:
        limits.T[:] = THICKNESS_MM if kind is Kind.THICKNESS else np.nan
        return limits
    for at, (name, side) in enumerate(measures[["structure", "hemisphere"]].to_numpy()):
        if known := BY_NAME.get(name):
            # With no side given, it may be the sum of both.
            sides = 2 if side == MISSING != known.hemisphere else 1
            shares = known.smallest * _SMALLEST_HEAD, known.largest * _LARGEST_HEAD * sides
            limits[:, at] = np.multiply(shares, known.typical_mm3).round()
    return limits


def _impossible(volumes: Array, limits: Array) -> tuple[Array, Array]:
    """Which of people by scans by methods by measures are, and which columns are not judged.

    Where most of a method's volumes of a structure are outside the limits, they are in another
    unit or of another species, and their reliability is still worth having. Nor does a volume fail
    that is like the study's others, as where all are of infants and lie near a limit.
    """
    outside = (volumes < limits[0]) | (volumes > limits[1])
    foreign = outside.sum(axis=(0, 1)) > count(volumes, (0, 1)) / 2
    judged = outside.any(axis=(0, 1)) & ~foreign
    logs = np.log(volumes[:, :, judged])
    wrong = np.zeros_like(outside)
    if judged.any():
        middle = median(logs.reshape(-1, judged.sum()))
        wrong[:, :, judged] = np.abs(logs - middle) > np.log(_LIKE_THE_OTHERS)
    return outside & wrong, foreign


def _copies(volumes: Array) -> Array:
    """Person by scan by method: the earlier scan whose every volume this one repeats, or -1.

    Rounded volumes can agree by chance, so a method's repeats are copies only if there are too
    many for that. A method that never varies is left alone: the summary says that its ICC is poor.
    """
    weights = np.random.default_rng(0).uniform(1, 2, volumes.shape[3])
    marks = only(count(volumes, 3) > 0, (zeroed(volumes) * weights).sum(axis=3))
    order = np.argsort(marks, axis=1, kind="stable")
    repeats = np.diff(np.take_along_axis(marks, order, axis=1), axis=1) == 0
    original = np.full(marks.shape, -1)
    np.put_along_axis(original, order[:, 1:], np.where(repeats, order[:, :-1], -1), axis=1)
    for m in np.flatnonzero(repeats.any(axis=(0, 1))):
        own, repeated = volumes[:, :, m], original[..., m] >= 0
        chances = _chance_of_a_tie(only(~repeated[..., None], own))
        chance = np.where(np.isnan(own[repeated]), 1, chances).prod(axis=1)
        scans = count(marks[..., m], 1)
        expected = (scans * (scans - 1) / 2).sum() * chance
        # Each repeat is judged by the number of those that are as unlikely as it is.
        as_unlikely = np.searchsorted(np.sort(chance), chance, side="right")
        likely = (chance == 1) | (special.pdtrc(as_unlikely - 1, expected) > _BY_CHANCE)
        original[(*(x[likely] for x in np.nonzero(repeated)), m)] = -1
    return original


def _chance_of_a_tie(volumes: Array) -> Array:
    """For each measure, that two real scans of a person give one number. It errs high."""
    first = np.take_along_axis(volumes, np.isnan(volumes).argmin(axis=1)[:, None], axis=1)
    later = np.cumsum(~np.isnan(volumes), axis=1) > 1
    differences = only(later, np.abs(volumes - first)).reshape(-1, volumes.shape[2])
    gaps = np.diff(np.sort(volumes.reshape(differences.shape), axis=0), axis=0)
    step = np.fmin.reduce(only(gaps > 0, gaps), axis=0)
    observed = (differences == 0).sum(axis=0) / np.maximum(count(differences), 1)
    return np.asarray(np.fmin(np.maximum(step / median(differences) / 2, observed), 1))
