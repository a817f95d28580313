"""The ways in which a simulated structure loses volume."""

from enum import StrEnum

from bids_scanrescan.study.structures import Structure


class LossKind(StrEnum):
    MIXED = "mixed"
    WARP = "warp"
    SURFACE = "surface"
    EDGE = "edge"
    FLUID = "fluid"


MEANINGS = {
    LossKind.WARP: "the surroundings move in",
    LossKind.SURFACE: "the whole surface retreats and the interior stays still",
    LossKind.EDGE: "only the edges that face fluid retreat",
    LossKind.FLUID: "the structure settles and fluid takes its place",
    LossKind.MIXED: "each kind that the structure can have takes an equal part",
}
KINDS_HELP = "; ".join(f"{kind}: {text}" for kind, text in MEANINGS.items()) + " (default: mixed)"


def kind_in(kind: LossKind, structure: Structure) -> LossKind:
    """What a loss of this kind comes to in this structure."""
    only, *others = parts_of(kind, structure)
    return kind if others else only


def parts_of(kind: LossKind, structure: Structure) -> tuple[LossKind, ...]:
    """A structure that borders no fluid can lose volume only by a warp or at its surface."""
    possible = (*map(LossKind, structure.loss_kinds.split()), LossKind.SURFACE)
    if kind is LossKind.MIXED:
        return possible
    return (kind,) if kind in possible else (LossKind.WARP,)
