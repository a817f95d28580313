"""The table of tools. One that the app runs has a module of its name in `workflows/tools`."""

from dataclasses import dataclass, replace
from typing import Literal, get_args

Stream = Literal["cross", "long", "pair"]
STREAMS: tuple[Stream, ...] = get_args(Stream)
BUILTIN, IMPORTED = "builtin", "imported"
# What labels the structures in recon-all. A recipe has this option where it is not the default.
LABELLER_OPTION, ATLAS, SYNTHSEG = "labels", "atlas", "SynthSeg"


@dataclass(frozen=True)
class ToolRow:
    title: str
    papers: str  # keys of reports/group/data/references.toml
    streams: tuple[Stream, ...] = ()  # none if it only takes each scan on its own
    template_papers: str = ""  # cited as well for a stream with a within-person template
    described: str = ""  # in the methods text, where the title is not enough
    default: bool = False  # runs without --methods, wherever it can
    runs: bool = True  # or else only its existing results are read


TOOLS = {
    BUILTIN: ToolRow(
        "the built-in method",
        "rushmore2022 billot2023 fonov2011",
        STREAMS,
        described="a U-Net in the space of the ICBM 2009c template, which learnt from the "
        "Harvard-Oxford Atlas 2.0's labels of Human Connectome Project scans and from SynthSeg's "
        "label maps of young and old heads",
        default=True,
    ),
    "first": ToolRow("FSL FIRST", "patenaude2011", default=True),
    "freesurfer": ToolRow("FreeSurfer", "fischl2002", STREAMS, "reuter2012", default=True),
    "fastsurfer": ToolRow("FastSurfer", "henschel2020", STREAMS, "reuter2012", runs=False),
    "samseg": ToolRow("SAMSEG", "puonti2016", STREAMS, "cerri2023"),
    "synthseg": ToolRow("SynthSeg", "billot2023"),
}
RUNNABLE_TOOLS = tuple(name for name, row in TOOLS.items() if row.runs)
EXTERNAL_TOOLS = tuple(name for name in RUNNABLE_TOOLS if name != BUILTIN)


# Release 0.1.0 stored a digest for version 1 of the built-in method.
STORED_VERSIONS = {"097be6741849": "1"}
_EARLIER_BUILTIN = {
    "1": replace(
        TOOLS[BUILTIN],
        papers="frazier2005 makris2006 fonov2011",
        described="deformable registration of the Harvard-Oxford atlas on the ICBM 2009c template",
    ),
    "2": replace(
        TOOLS[BUILTIN],
        papers="rushmore2022 fonov2011",
        described="a U-Net that learnt the Harvard-Oxford Atlas 2.0's labels under simulated "
        "ageing, in the space of the ICBM 2009c template",
    ),
}


def tool_row(tool: str, version: str) -> ToolRow:
    """As it was for the results that this version stored."""
    earlier = _EARLIER_BUILTIN if tool == BUILTIN else {}
    return earlier.get(STORED_VERSIONS.get(version, version), TOOLS[tool])


def major_version(version: str) -> int | None:
    first = version.partition(".")[0]
    return int(first) if first.isdecimal() else None


def default_labeller(freesurfer_version: str) -> str:
    """Empty for a build that is no release."""
    major = major_version(freesurfer_version)
    return "" if major is None else SYNTHSEG if major >= 8 else ATLAS
