"""The files of the last group analysis, and telling them from other people's."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd

from bids_scanrescan import __version__
from bids_scanrescan.derivatives.output_folder import NAME
from bids_scanrescan.derivatives.paths import Derivatives
from bids_scanrescan.io.atomic import all_or_nothing, clear_orphans, remove, write_json
from bids_scanrescan.io.files import read_json, read_start
from bids_scanrescan.io.tsv import write_table
from bids_scanrescan.study.errors import UserError, some
from bids_scanrescan.study.options.measure_kinds import Kind

RATINGS = "ratings_applied"
_MANIFEST = "analysis.json"
_UNFINISHED = ".replacing"  # there while one analysis takes the place of another
_SIGNATURE = f"<footer>Made by {NAME} ".encode()  # on every page
_LONGEST_HEADER = 100_000


@dataclass(frozen=True)
class Manifest:
    """Which tables of `group/` belong to the last analysis."""

    version: str
    options: Any  # for the reader; they differ between releases
    tables: tuple[str, ...]
    notes: tuple[str, ...]

    @property
    def let_every_column_through(self) -> bool:
        """Release 0.1.0 reported all of a person's columns, names and birth dates included."""
        return self.version.startswith("0.1.")


@contextmanager
def one_analysis(folder: Path) -> Iterator[None]:
    """For reading the tables in `group/`, which must not be of two analyses."""

    def state() -> int | None:
        if (folder / _UNFINISHED).exists():
            cause = "a group run stopped while it was replacing these tables, or is at it now"
            raise UserError(folder, cause, "Run the group level or scanrescan stats again.")
        return (folder / _MANIFEST).stat().st_ino if (folder / _MANIFEST).exists() else None

    before = state()
    yield
    if state() != before:
        raise UserError(folder, "its tables were replaced as they were read", "Try again.")


class GroupFolder:
    """As it was when this was made."""

    def __init__(self, root: Path) -> None:
        self.root, self.path = root, Derivatives(root).group
        try:
            stored = (self.path / _MANIFEST).read_bytes()
            self.manifest: Manifest | None = msgspec.json.decode(stored, type=Manifest)
        except (FileNotFoundError, NotADirectoryError, msgspec.DecodeError):
            self.manifest = None

    def table(self, name: str) -> Path:
        return self.path / f"{name}.tsv"

    def has(self, name: str) -> bool:
        return bool(self.manifest and name in self.manifest.tables) and self.table(name).is_file()

    def store(
        self, tables: Mapping[str, pd.DataFrame], options: object, notes: Sequence[str]
    ) -> None:
        for name in self.manifest.tables if self.manifest else ():
            path = self.table(name)
            if name not in tables and path.parent == self.path and self._is_ours(path):
                remove(path)
                remove(path.with_suffix(".json"))
        manifest = Manifest(__version__, options, tuple(tables), tuple(notes))
        write_json(self.path / _MANIFEST, manifest)
        for name, table in tables.items():
            write_table(table, self.table(name), Kind.of(tables))

    @contextmanager
    def replacing(self) -> Iterator[None]:
        """The last analysis stays whole until the whole of the next is ready.

        The files then change one by one. A mark stays if the run is killed in that moment.
        """
        for shared in (self.root, self.root / "logs"):
            clear_orphans(shared)

        def begin(paths: list[Path]) -> None:
            self.refuse_foreign(paths)
            if self.path / _MANIFEST in paths:
                (self.path / _UNFINISHED).touch()

        with all_or_nothing(begin):
            yield
        (self.path / _UNFINISHED).unlink(missing_ok=True)

    def check_early(self) -> None:
        """The files that every analysis writes, so that a refusal does not wait for it."""
        self.refuse_foreign(
            [
                self.root / "group.html",
                self.root / "papers.html",
                self.path / _MANIFEST,
                self.table("volumes"),
            ]
        )

    def refuse_foreign(self, paths: Iterable[Path]) -> None:
        if foreign := [path for path in paths if path.exists() and not self._is_ours(path)]:
            names = some(path.relative_to(self.root) for path in foreign)
            cause = f"the analysis would write over {names}, which it did not write"
            raise UserError(self.root, cause, "Move that away, or choose another output folder.")

    def _is_ours(self, path: Path) -> bool:
        if not path.is_file():
            return False
        if path.suffix == ".html":
            return _SIGNATURE in path.read_bytes()
        if self.manifest is None:
            return False
        if path.parent != self.path or path.name == _MANIFEST:
            return True
        if path.stem not in self.manifest.tables:
            return False
        # Stored ratings are read before they are written again, so they may have been edited.
        unchecked = path.stem == RATINGS or (self.path / _UNFINISHED).exists()
        return path.suffix != ".tsv" or unchecked or _fits_its_dictionary(path)


def _fits_its_dictionary(table: Path) -> bool:
    dictionary = table.with_suffix(".json")
    if not dictionary.is_file():
        return True
    header = read_start(table, _LONGEST_HEADER).decode(errors="replace").partition("\n")[0]
    return header.split("\t")[0].strip('"\r') == next(iter(read_json(dictionary)), "").strip('"')
