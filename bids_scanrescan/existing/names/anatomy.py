"""Telling the name of a part of the brain from that of an age, a score or a thickness."""

import re

from bids_scanrescan.study.options.measure_kinds import Kind
from bids_scanrescan.study.spellings import key, match_name, match_structure, split_side, words
from bids_scanrescan.study.structures import MISSING

_PARTS = """
accumbens amygdala amygdaloid bankssts brain brainstem ca1 ca2 ca3 ca4 ca23 calcarine callosum
caudate cc cerebellar cerebellum cerebral cerebrum chiasm cingulate claustrum cortex cortical csf
cuneus dc dentate dg diencephalon entorhinal erc etiv fimbria fissure forebrain fornix frontal
fusiform gm gray grey gyrus habenula hata hippo hippocampal hippocampus hyperintensities
hypointensities hypothalamus icv insula intracranial lesion lesions lgn lingual lobe lobule
mammillary marginal matter medulla mgn midbrain molecularlayer nigra nuclei nucleus occipital
opercularis orbitalis pallidum paracentral parietal perirhinal pituitary plexus pons postcentral
precentral pulvinar putamen scp sbtiv stiv striatum subiculum subthalamic sulcus temporal tentorial
thalamus tiv triangularis vent ventricle ventricles vermis vessel wm wmh maskvol
""".split()  # noqa: SIM905
_QUALIFIERS = """
3rd 4th 5th accessory and anterior area basal bilateral body both caudal central choroid corpus
cortico ctx dorsal estimated fifth fourth gc head hp inf inferior isthmus lat lateral layer medial
mid middle ml non not optic orbito para paralaminar pars peri pole posterior pre red rostral seg sub
subcort substantia superior supra surf tail third tot total transitio transition transverse ventral
vol vox white whole
""".split()  # noqa: SIM905
# The short names of FreeSurfer's thalamic nuclei, which count only with a side.
_NUCLEI = "av cem cl cm ld lp lsg mdl mdm mvre pc pf pt pua pui pul pum va vamc vla vlp vm vpl"
_ANATOMY = re.compile("(?:{1})*(?:{0})(?:{0}|{1})*".format("|".join(_PARTS), "|".join(_QUALIFIERS)))
_LONGEST_NAME = 60

# What a name is a measure of, whatever stands around it.
_SURE_KINDS = {
    Kind.OTHER: re.compile(
        r"thick\w*(?:std|sd|norm|asym)|surfaceholes|curv(?!e)|foldind|to(?:etiv|icv)|numvert|nvox"
    ),
    Kind.THICKNESS: re.compile("thick"),
    Kind.AREA: re.compile("surf(?:ace)?a(?:rea|vg)"),
}
_OTHER_WORDS = frozenset(
    """
    adj adjusted ai apc asym asymmetry average avg change corrected count cv delta dice diff
    difference fa flag fraction icc index intensity max md mean median min norm normalised
    normalized pct per percent percentile qc rating ratio rel relative resid residual score sd std
    suvr vertices voxel voxels x1000 z zscore
    """.split()  # noqa: SIM905
)
_HEAD_SIZES = frozenset({"icv", "tiv", "etiv"})
# FreeSurfer's names whose words only their capitals divide, for tables that lost those.
_FREESURFER_NAMES = {
    key(name): name
    for name in """
    Left-VentralDC Right-VentralDC BrainSeg BrainSegVol BrainSegVolNotVent BrainSegVolNotVentSurf
    VentricleChoroidVol CortexVol lhCortexVol rhCortexVol SubCortGrayVol TotalGrayVol MaskVol
    CorticalWhiteMatterVol lhCorticalWhiteMatterVol rhCorticalWhiteMatterVol SupraTentorialVol
    CerebralWhiteMatterVol lhCerebralWhiteMatterVol rhCerebralWhiteMatterVol
    SupraTentorialVolNotVent SupraTentorialVolNotVentVox
    """.split()  # noqa: SIM905
}
_SAME_AS = {
    "estimatedtotalintracranialvol": "etiv",
    "estimatedtotalintracranial": "etiv",  # where "Vol" stood apart
    "etiv": "etiv",
    "stiv": "stiv",
    "nwbv": "nwbv",
}
CORTEX, BRAIN = "cortex", "brain"
# SIENA's and VIENA's percent change of the brain and the ventricles, and boundary shift integrals.
_CHANGE_OF = {
    "pbvc": BRAIN,
    "pvvc": "ventricles",
    "bsi": "",
    "kbsi": "",
    "knbsi": "",
    "bbsi": BRAIN,
}
_CHANGE_OF |= {"vbsi": "ventricles", "hbsi": "hippocampus", "change": "", "delta": "", "pvc": ""}
_PERCENT_WORDS = frozenset(
    {"pct", "percent", "percentage", "volume", "vol", "in", "of", "from", "baseline"}
)
# The words of a name that give its kind, and those of the whole cortex's thickness or area.
_KIND_WORDS = {
    Kind.THICKNESS: r"(?:mean|avg|cortical)?\W?thick(?:ness|avg)?|mm",
    Kind.AREA: r"(?:white|t)?surf(?:ace)?[\W_]?(?:area|avg)|surface|area(?![\W_]+area)|mm\W?2",
}


def is_anatomy(name: str, hemisphere: str) -> bool:
    """Whether every word of a name, as `identify` gives it, belongs to anatomy."""
    stem = key(name)
    if match_name(name) or (hemisphere != MISSING and stem in _NUCLEI.split()):
        return True
    return len(stem) <= _LONGEST_NAME and bool(_ANATOMY.fullmatch(stem))


def sure_kind(text: str) -> Kind:
    """The kind of a name that is taken for a volume unless it plainly says otherwise."""
    stem = key(text)
    return next((kind for kind, word in _SURE_KINDS.items() if word.search(stem)), Kind.VOLUME)


def kind_of(text: str) -> Kind:
    """The kind of measure that a header speaks of."""
    parts = set(words(text))
    if "%" in text:
        return Kind.OTHER
    if (kind := sure_kind(text)) is not Kind.VOLUME:
        return kind
    beside_head = parts & _HEAD_SIZES and any(map(match_structure, _neighbours(words(text))))
    if beside_head or parts & _OTHER_WORDS:
        return Kind.OTHER
    is_region = re.search("acc|amygdaloid|vol", key(text))  # as the accumbens area is
    if (
        key(text).endswith("mm2")
        or parts & {"mm2", "surface"}
        or ("area" in parts and not is_region)
    ):
        return Kind.AREA
    return Kind.THICKNESS if "mm" in parts and "3" not in parts else Kind.VOLUME


def without_kind(text: str, kind: Kind) -> str:
    """`lh_cuneus_thickness` or `LThickness`, less the words that say what is measured."""
    if kind not in _KIND_WORDS:
        return text
    # ENIGMA runs the side into the word.
    spelling = rf"(?i)(?<![^\W_])([lr]h?)?(?:{_KIND_WORDS[kind]})(?![^\W_])"
    return re.sub(spelling, r" \1 ", text)


def has_anatomy(name: str) -> bool:
    return any(is_anatomy(word, MISSING) for word in words(name))


def _neighbours(parts: list[str]) -> list[str]:
    return [*parts, *(f"L {part}" for part in parts)]


def freesurfer_spelling(text: str) -> str:
    return _FREESURFER_NAMES.get(key(text), text)


def identify(text: str) -> tuple[str, str]:
    """The structure and side in a name: ours for the 17, else its own words in lower case."""
    if structure := match_structure(text):
        return structure.name, structure.hemisphere
    # R puts an X before a name that starts with a digit.
    text = re.sub(r"^[Xx](?=\d)", "", freesurfer_spelling(text))
    parts, side = split_side(words(text))
    name = "_".join(parts).removeprefix("ctx_")
    return match_name(name) or _SAME_AS.get(key(name), name), side


def names_a_change(text: str) -> bool:
    return not _CHANGE_OF.keys().isdisjoint(words(text))


def changed_structure(text: str) -> tuple[str, str]:
    """The structure and side, or n/a, in a header such as `PBVC` or `L hippo % change`."""
    parts = (_CHANGE_OF.get(word, word) for word in words(text) if word not in _PERCENT_WORDS)
    name = " ".join(dict.fromkeys(filter(None, parts)))
    return identify(name) if name else (MISSING, MISSING)


def grey_matter_of(structure: str) -> str:
    return f"{structure}_grey_matter"
