"""Running another package's program: its environment, its input, its log and its failure."""

import os
import re
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bids_scanrescan.io.images import open_image, write_image
from bids_scanrescan.io.intensities import with_true_zero
from bids_scanrescan.study.errors import ScanError, UserError
from bids_scanrescan.study.image import Image

# A variable set to None is removed from the program's environment.
Environment = Mapping[str, str | None]

LOG_TAIL_BYTES = 64_000
TELLING_LINES = 4
LINE_CHARACTERS = 200
_TELLING = re.compile(
    r"error|exception|fatal|fail|abort|killed|segmentation fault|cannot|could not|not found"
    r"|no such|no space|denied|out of memory|bad_alloc|no interior voxels|terminated by signal"
    # How tcsh says that it has given up on a script.
    r"|expression syntax|undefined variable|no match\.|subscript out of range|ambiguous\."
    r"|too many (?:arguments|\S's)|unmatched '|badly formed|missing file name|variable name must",
    re.IGNORECASE,
)
_ROUTINE = re.compile(
    r"to report a problem|for more details|pagefaults|0 errors"
    # recon-all's headings, timings and farewell.
    r"|^#[-@]|^@#@|^Command exited with|^Linux .* GNU/Linux$|exited with ERRORS|^ERROR:$"
    # What follows any failure in FIRST: its next job has no id to wait for.
    r"|fsl_sub: error: argument -j"
    # What containers and module systems make every shell print.
    r"|cannot be preloaded|cannot change locale|error importing function definition"
    r"|: module: line \d+: syntax error",
    re.IGNORECASE,
)
# How a shell and `time` report that a script's program got SIGKILL.
_KILLED = re.compile(r"\bKilled\b|terminated by signal 9\b")


@contextmanager
def without_variable(name: str) -> Iterator[None]:
    """For importing Nipype's tool modules, which parse the version that the variable leads to.

    They raise on a form that they do not expect, and we may be running another installation.
    """
    value = os.environ.pop(name, None)
    try:
        yield
    finally:
        if value is not None:
            os.environ[name] = value


def log_tail(path: Path, start: int = 0) -> str:
    """The end of a log, from byte `start` at the earliest."""
    if not path.is_file():
        return ""
    with path.open("rb") as log:
        log.seek(max(start, path.stat().st_size - LOG_TAIL_BYTES))
        return log.read().decode(errors="replace")


def _notable_lines(log: str) -> list[str]:
    lines = dict.fromkeys(" ".join(line.split()) for line in log.splitlines())
    return [line for line in lines if line and not _ROUTINE.search(line)]


def tells_of_a_fault(log: str) -> bool:
    return any(map(_TELLING.search, _notable_lines(log)))


def telling_lines(log: str) -> str:
    """The last lines that speak of a fault, or else the last lines."""
    lines = _notable_lines(log)
    telling = [line for line in lines if _TELLING.search(line)]
    return " | ".join(line[:LINE_CHARACTERS] for line in (telling or lines)[-TELLING_LINES:])


@dataclass(frozen=True)
class Outcome:
    """How a program ended."""

    program: str
    status: int
    log: str
    excerpt: str = ""  # what the step that failed wrote, where the log holds other steps too
    step: str = ""  # that step's program, if known

    def failure(self, about: Path | str, finding: str = "") -> ScanError:
        said = telling_lines(self.excerpt) or telling_lines(self.log)
        killed = self.status in (-signal.SIGKILL, 128 + signal.SIGKILL)
        ending = "was killed" if killed else f"ended with status {self.status}"
        if killed or _KILLED.search(said):
            remedy = "It may have run out of memory: allow more, or run fewer steps at once."
        else:
            remedy = "Look at the scan and the log; the same command tries it again."
        cause = f"{self.program} {ending}" + (f" in {self.step}" if self.step else "")
        cause += f" and {finding}" if finding else ""
        return ScanError(about, f"{cause}: {said}" if said else cause, remedy, log=self.log)

    @contextmanager
    def reading_results(self, about: Path | str) -> Iterator[None]:
        """Blame the program, with its log, for results that are absent or cannot be read."""
        try:
            yield
        except (UserError, FileNotFoundError) as error:
            name = error.about if isinstance(error, UserError) else error.filename
            raise self.failure(about, f"left no usable {Path(name).name}") from None


def run_program(
    command: Sequence[str | Path], *, folder: Path, environment: Environment, threads: int = 1
) -> Outcome:
    """Run to the end in `folder`, without a shell, and keep the output in a log there."""
    program = Path(command[0]).name
    limits = dict.fromkeys(
        ("OMP_NUM_THREADS", "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"), f"{threads}"
    )
    # Our Python's search paths would break the Python that the tool brings with it.
    merged = {**os.environ, "PYTHONPATH": None, "PYTHONHOME": None, "PWD": str(folder)}
    merged |= {**limits, **environment}
    path = folder / f"{program}.log"
    with path.open("wb") as log:
        try:
            status = subprocess.run(
                command,
                cwd=folder,
                env={name: value for name, value in merged.items() if value is not None},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                check=False,
            ).returncode
        except OSError as error:
            raise ScanError(
                command[0],
                f"the program, or the interpreter on its first line, cannot be started ({error})",
                "Check the installation with `scanrescan doctor`.",
            ) from None
    return Outcome(program, status, log_tail(path))


def stage_scan(source: Path, target: Path) -> None:
    """A private 3D copy with the stored values, whose qform and sform say the same.

    Tools write beside their input, and differ in which of the two forms they believe. They
    expect no negative intensities.
    """
    image = open_image(source)
    data: Any = np.asanyarray(image.dataobj).reshape(image.shape[:3], order="F")
    if data.min() < 0:
        data = with_true_zero(Image(data.astype(np.float32), np.asarray(image.affine)), source).data
    if data.dtype not in (np.uint8, np.int16):
        data = data.astype(np.float32)
    write_image(target, Image(data, np.asarray(image.affine)))
