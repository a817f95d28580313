"""A method is a tool and a stream; a job is a method and the scans it takes together."""

from dataclasses import dataclass
from enum import StrEnum

from bids_scanrescan.study.records import Placement
from bids_scanrescan.study.scans import Scan
from bids_scanrescan.study.tools import STREAMS, TOOLS, Stream

_STREAM_TITLES = {"cross": "cross-sectional", "long": "longitudinal", "pair": "pairwise"}


class Ground(StrEnum):
    """Why a method is recommended for a structure, or why none is."""

    SMALLEST_TRIAL = "smallest_trial"  # in a follow-up that measured real change
    LESS_ERROR = "less_error"  # per unit of true change, than every other whose share is known
    FINDS_MORE = "finds_more"  # of a true change, with no more error that could be shown
    NO_CLEAR_DIFFERENCE = "no_clear_difference"  # it has the least error, perhaps by chance
    MOST_REPEATABLE = "most_repeatable"  # but how much of a true change it finds is not known
    NO_ERROR = "no_error"  # was measured
    ONE_METHOD = "one_method"  # can tell people apart
    NO_METHOD = "no_method"  # can


def split_stream(method_id: str) -> tuple[str, str]:
    """`freesurfer` and `long` from `freesurfer-long`; the stream is empty if the id has none."""
    name, _, stream = method_id.rpartition("-")
    return (name, stream) if name and stream in STREAMS else (method_id, "")


def method_title(method: str) -> str:
    """For a sentence: "FreeSurfer 7.4 longitudinal". A name that the user gave stays as it is."""
    method_id, _, version = method.partition("@")
    name, stream = split_stream(method_id)
    if name not in TOOLS:
        return method
    title, noun, _ = TOOLS[name].title.partition(" method")
    return " ".join(filter(None, [title, version, _STREAM_TITLES.get(stream)])) + noun


@dataclass(frozen=True)
class Method:
    name: str  # the `seg-` entity: the tool, unless the user named this run of it
    tool: str
    stream: Stream | None = None

    @property
    def id(self) -> str:
        return f"{self.name}-{self.stream}" if self.stream else self.name

    @property
    def uses_template(self) -> bool:
        return self.stream in ("long", "pair")


@dataclass(frozen=True)
class MethodRequest:
    """A word of `--methods`, `[NAME=]TOOL[-STREAM]`, taken apart but not checked."""

    name: str
    tool: str
    stream: str | None  # None asks for all

    @classmethod
    def parse(cls, word: str) -> "MethodRequest":
        name, equals, method = word.rpartition("=")
        tool, dash, stream = method.lower().partition("-")
        return cls(name if equals else tool, tool, stream if dash else None)

    def covers(self, method_id: str) -> bool:
        name, _, stream = method_id.lower().partition("-")
        return name == self.name.lower() and self.stream in (None, stream)


@dataclass(frozen=True)
class Member:
    """A scan that passed screening, as a job receives it."""

    scan: Scan
    sha256: str
    placement: Placement


@dataclass(frozen=True)
class Job:
    """One scan for a method without a template; two or more of one person otherwise."""

    method: Method
    members: tuple[Member, ...]
    # Changes with the scans' content, the tool's version and its options, and with nothing else.
    fingerprint: str
    reference: Member | None = None  # the person's first usable scan, if the recipe needs it

    @property
    def scans(self) -> tuple[Scan, ...]:
        return tuple(member.scan for member in self.members)

    @property
    def inputs(self) -> tuple[Member, ...]:
        """Every scan that the result depends on."""
        if self.reference is None or self.reference in self.members:
            return self.members
        return (*self.members, self.reference)

    @property
    def key(self) -> str:
        """A short name that is safe for nodes and folders."""
        return f"{self.method.stream or 'scan'}_{self.fingerprint[:12]}"

    def slot(self, scan: Scan) -> str:
        """The field of a tool's `outputnode` that carries this scan's `Segmentation`."""
        return f"{self.key}_{self.scans.index(scan)}"
