"""Which measures can be a study's outcome, and which methods can measure them."""

import numpy as np
import pandas as pd

from bids_scanrescan.stats.numerics.arrays import Array, mean, zeroed
from bids_scanrescan.stats.sample.cube import Sample
from bids_scanrescan.study.errors import UserError, some
from bids_scanrescan.study.options.measure_kinds import Kind
from bids_scanrescan.study.spellings import is_head_size, key, match_name
from bids_scanrescan.study.structures import BY_NAME, MISSING

# A method cannot tell people apart if its ICC of consistency is poor, and may be nearly nil.
_POOR, _NEARLY_NIL = 0.5, 0.1
PoorIcc = set[tuple[str, str]]  # methods, each with a structure


def primary_structure(sample: Sample) -> str:
    """The one asked for, else the hippocampus, else the largest of the nuclei or of the rest.

    Of thicknesses and areas, the whole cortex goes first.
    """
    outcomes = [name for name in sample.sides if not is_head_size(name)]
    if asked := sample.options.primary_structure:
        spellings = key(asked), key(match_name(asked) or "")
        alike = [name for name in outcomes if key(name) in spellings]
        if not alike:
            cause = "head size is no outcome" if is_head_size(asked) else f"there is no {asked}"
            raise UserError("--primary-structure", cause, f"Choose from {some(outcomes, 30)}.")
        return alike[0]
    sizes = dict(zip(sample.structure, zeroed(mean(sample.volumes, (0, 1, 2))), strict=True))

    def merit(name: str) -> tuple[bool, ...]:
        nucleus = name in BY_NAME and name not in ("brainstem", "lateral_ventricle")
        whole = name == "cortex" and sample.measure is not Kind.VOLUME
        return whole, name == "hippocampus", "hippocampus" in name, nucleus, sizes[name]

    return max(outcomes, key=merit, default=MISSING)


def with_poor_icc(summary: pd.DataFrame, without_discordant: pd.DataFrame | None) -> PoorIcc:
    """Judged over sides and groups, and without any broken scan, which would hide people too."""
    keys = ["method", "structure"]
    rows = pd.concat([without_discordant, summary[summary["headline"]]], ignore_index=True)
    rows = rows.drop_duplicates([*keys, "hemisphere", "group"])
    figures = rows[["icc_c1", "icc_c1_low"]].mask(rows["wsd"] == 0, 0).dropna()
    weights, by = rows["n"].astype(float)[figures.index], [rows[name] for name in keys]
    means = figures.mul(weights, axis=0).groupby(by).sum().div(weights.groupby(by).sum(), axis=0)
    return set(means.index[(means["icc_c1"] < _POOR) & (means["icc_c1_low"] < _NEARLY_NIL)])


def have_poor_icc(table: pd.DataFrame, poor_icc: PoorIcc, method: str = "method") -> Array:
    return np.array(
        [x in poor_icc for x in zip(table[method], table["structure"], strict=True)], bool
    )


def are_head_size(table: pd.DataFrame) -> Array:
    heads = list(filter(is_head_size, table["structure"].unique()))
    return table["structure"].isin(heads).to_numpy()


def comparable(sample: Sample, poor_icc: PoorIcc) -> Array:
    """Method by structure: whether it may count towards a verdict over all structures."""
    outcomes = [not is_head_size(x) and x not in sample.options.sums for x in sample.sides]
    poor = [[(str(method), x) in poor_icc for x in sample.sides] for method in sample.methods]
    return np.asarray(np.array(outcomes) & ~np.array(poor))
