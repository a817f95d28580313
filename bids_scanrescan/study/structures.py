"""The 17 structures: names, sides, label ids and each tool's spellings."""

from dataclasses import dataclass

from bids_scanrescan.study.errors import UserError

MISSING = "n/a"


@dataclass(frozen=True)
class Structure:
    name: str
    hemisphere: str
    label: int
    freesurfer: str
    first: str
    enigma: str | None

    @property
    def title(self) -> str:
        side = {"L": "left ", "R": "right ", MISSING: ""}[self.hemisphere]
        return side + self.name.replace("_", " ")


def _both_sides(
    name: str, left: int, right: int, freesurfer: str, first: str, enigma: str
) -> tuple[Structure, Structure]:
    return (
        Structure(name, "L", left, f"Left-{freesurfer}", f"L_{first}", f"L{enigma}"),
        Structure(name, "R", right, f"Right-{freesurfer}", f"R_{first}", f"R{enigma}"),
    )


STRUCTURES: tuple[Structure, ...] = (
    *_both_sides("accumbens", 26, 58, "Accumbens-area", "Accu", "accumb"),
    *_both_sides("amygdala", 18, 54, "Amygdala", "Amyg", "amyg"),
    *_both_sides("caudate", 11, 50, "Caudate", "Caud", "caud"),
    *_both_sides("hippocampus", 17, 53, "Hippocampus", "Hipp", "hippo"),
    *_both_sides("lateral_ventricle", 4, 43, "Lateral-Ventricle", "Late", "LatVent"),
    *_both_sides("pallidum", 13, 52, "Pallidum", "Pall", "pal"),
    *_both_sides("putamen", 12, 51, "Putamen", "Puta", "put"),
    *_both_sides("thalamus", 10, 49, "Thalamus", "Thal", "thal"),
    Structure("brainstem", MISSING, 16, "Brain-Stem", "BrStem", None),
)
BY_LABEL = {structure.label: structure for structure in STRUCTURES}


def structures_named(name: str) -> tuple[Structure, ...]:
    """`hippocampus` is both sides, `hippocampus-L` is one, and `all` is all 17."""
    found = tuple(
        structure
        for structure in STRUCTURES
        if name.lower()
        in ("all", structure.name, f"{structure.name}-{structure.hemisphere.lower()}")
    )
    if not found:
        names = ", ".join(dict.fromkeys(structure.name for structure in STRUCTURES))
        remedy = f"Choose from {names} or all; add -L or -R for one side."
        raise UserError(name, "no such structure", remedy)
    return found
