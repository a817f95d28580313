"""Checking that numbers are of their kind and unit, by their size."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from bids_scanrescan.existing.reading import NeedsOptionError, NotVolumesError
from bids_scanrescan.study.errors import UserError, some
from bids_scanrescan.study.options.measure_kinds import THICKNESS_MM, Kind
from bids_scanrescan.study.structures import BY_NAME, MISSING

# Round figures for one side of an adult's brain. Only the order of magnitude is used.
_TYPICAL_MM3 = {
    **{name: structure.typical_mm3 for name, structure in BY_NAME.items()},
    **dict.fromkeys(("icv", "tiv", "etiv", "total_intracranial"), 1_500_000),
    "brain_seg_vol": 1_200_000,
    "total_gray_vol": 650_000,
    "cerebellum_cortex": 55000,
    "cerebellum_white_matter": 14000,
    "ventral_dc": 4000,
    "whole_hippocampus": 3400,
    "ca1": 650,
    "subiculum": 430,
}
# A region's surface in mm2 is about a third of its volume in mm3.
_CORTEX_MM3 = {
    name: size
    for size, names in {
        1000: "frontalpole transversetemporal",
        2300: "bankssts caudalanteriorcingulate cuneus entorhinal isthmuscingulate parahippocampal "
        "parsorbitalis pericalcarine rostralanteriorcingulate temporalpole",
        4000: "medialorbitofrontal paracentral parsopercularis parstriangularis posteriorcingulate",
        6700: "caudalmiddlefrontal insula lateralorbitofrontal lingual",
        10000: "fusiform inferiortemporal middletemporal postcentral precuneus supramarginal",
        13000: "inferiorparietal lateraloccipital precentral rostralmiddlefrontal superiorparietal "
        "superiortemporal",
        23000: "superiorfrontal",
    }.items()
    for name in names.split()
}
_AREA_OVER_VOLUME = 0.55  # at most, in the median region
_LARGEST_CHANGE = 100  # percent, in the median person
_SMALLEST_MM3 = 20  # no table of brain volumes has every structure below this


def check_sizes(
    values: pd.DataFrame,
    about: str,
    where: Callable[[int], str],
    with_unit: Callable[[str], list[str]],
    says_mm3: bool,
) -> pd.Series:
    """Refuse what cannot be mm3, and return which rows are of a lesser column in another unit.

    `values` has `volume_mm3`, `structure`, `batch` (rows that were measured alike), `stated`
    (whether the table calls them volumes) and `qc`. `with_unit` gives the options for a unit.
    `says_mm3` is believed where no structure has a known size that could contradict it.
    """
    # A failed segmentation can be of any size.
    sound = values["volume_mm3"].where(values["qc"] == "pass")
    groups = values.assign(volume_mm3=sound).groupby(["batch", "structure"], sort=False)
    sizes = groups.agg(median=("volume_mm3", "median"), stated=("stated", "all")).reset_index()
    stems = sizes["structure"].str.lower()
    sizes["ratio"] = sizes["median"] / stems.map(_TYPICAL_MM3 | _CORTEX_MM3).astype(float)
    sizes["cortex"] = stems.isin(list(_CORTEX_MM3))
    if not says_mm3 or sizes["ratio"].notna().any():
        _check_table(sizes.dropna(subset="median"), about, with_unit)
    group = groups.ngroup().to_numpy()
    odd = ((sizes["ratio"] < 0.01) | ((sizes["ratio"] > 100) & ~sizes["stated"])).to_numpy()
    ours = sizes["structure"].isin(list(BY_NAME)).to_numpy()
    relative = sound.to_numpy() / sizes["median"].to_numpy()[group]
    off = np.abs(np.abs(np.log10(relative)) - 3) < 0.5
    wrong = (odd[group] & sound.notna().to_numpy() | off) & ours[group]
    if wrong.any():
        first = int(np.argmax(wrong))
        volume, structure = values.iloc[first][["volume_mm3", "structure"]]
        cause = f"{volume:g} for the {structure} is not in the unit of the other volumes, mm3"
        remedy = (
            "Convert it to mm3, or end the header of a column in mL with '(mL)'. "
            "If the column holds something else, name it in --ignore-columns."
        )
        raise UserError(where(first), cause, remedy)
    return pd.Series(odd[group], index=values.index)


def check_kind(values: pd.DataFrame, about: str, kind: Kind, is_assumed: bool) -> pd.Series:
    """Refuse what is not of this kind, and return which rows are of a column in another unit.

    The kind `is_assumed` where only --measure gives it.
    """
    medians = values["volume_mm3"].groupby(values["structure"]).median().dropna()
    ratios = medians / medians.index.str.lower().map(_TYPICAL_MM3 | _CORTEX_MM3).astype(float)
    if kind is Kind.CHANGE and (large := medians[medians.abs() > _LARGEST_CHANGE]).any():
        cause = f"the values of {some(large.index, 3)} are too large for percent changes"
        raise NotVolumesError(about, cause, "Leave out --measure, or use --ignore-columns.")
    if is_assumed and _AREA_OVER_VOLUME < ratios.median() < 3:
        cause = f"the values of {some(ratios.dropna().index, 3)} look like volumes in mm3"
        remedy = "Leave out --measure, or name the columns with --measure-columns."
        raise NotVolumesError(about, cause, remedy)
    odd = ~medians.between(*THICKNESS_MM) & (kind is Kind.THICKNESS)
    if len(odd) and odd.all():
        cause = f"the values are not thicknesses in mm: their median is {medians.median():.4g}"
        raise NotVolumesError(about, cause, "Convert them to mm, or give --measure other.")
    return values["structure"].isin(odd.index[odd])


def _check_table(sizes: pd.DataFrame, about: str, with_unit: Callable[[str], list[str]]) -> None:
    if sizes.empty:
        return
    known = sizes.dropna(subset="ratio")
    cortex = known[known["cortex"] & ~known["stated"]]
    keep = ("If they are mm3 all the same", with_unit("mm3"))
    if len(cortex) and 0.1 < cortex["ratio"].median() < _AREA_OVER_VOLUME:
        cause = f"the values of {some(cortex['structure'], 3)} look like surface areas in mm2"
        raise NeedsOptionError(about, cause, ("If they are", ["--measure", Kind.AREA]), keep)
    low, high = (0.01, np.inf) if sizes["stated"].all() else (0.1, 30)
    if (
        known["ratio"].between(low, high).any()
        if len(known)
        else sizes["median"].max() > _SMALLEST_MM3
    ) and (len(known) < 3 or known["ratio"].between(low, high).mean() > 0.25):
        return
    shown = (known if len(known) else sizes).iloc[0]
    name = "volume" if shown["structure"] == MISSING else shown["structure"]
    cause = f"the values are not volumes in mm3: the median {name} is {shown['median']:.3g}"
    if known.empty or 0.4 < 1000 * known["ratio"].median() < 2.5:
        thickness = ("If they are thicknesses", ["--measure", Kind.THICKNESS])
        choices = [("If they are mL (cm3)", with_unit("mL")), keep]
        raise NeedsOptionError(about, cause, *choices, *[thickness] * bool(known["cortex"].any()))
    remedy = "For other kinds of measure, give --measure; for very small brains, add --units mm3."
    raise NotVolumesError(about, cause, remedy)
