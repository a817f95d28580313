"""References, cited in the text by author and year, and written out as Markdown and BibTeX."""

import re
import tomllib
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from bids_scanrescan.io.atomic import write_text

# What Markdown would take for markup in a user's names. An underscore inside a word is safe.
_MARKUP = re.compile(r"[\\`*\[\]<>&]|\b_|_\b")


@cache
def library() -> dict[str, dict[str, Any]]:
    source = files(__package__) / "data/references.toml"
    return tomllib.loads(source.read_text(encoding="utf-8"))


@dataclass
class Cited:
    """A text, and the works that it cites."""

    paragraphs: list[str] = field(default_factory=list)
    keys: set[str] = field(default_factory=set)

    def cite(self, *keys: str) -> str:
        self.keys.update(keys)
        return f"({'; '.join(map(_author_and_year, keys))})"

    def followed_by(self, other: "Cited") -> "Cited":
        return Cited([*self.paragraphs, *other.paragraphs], self.keys | other.keys)

    @property
    def references(self) -> list[str]:
        return [_reference(library()[key]) for key in sorted(self.keys)]

    def write(self, folder: Path) -> None:
        def plain(text: str) -> str:
            return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))

        listing = "\n".join(f"- {plain(entry)}" for entry in self.references)
        parts = ["# Methods", *map(plain, self.paragraphs), "## References", listing]
        write_text(folder / "CITATION.md", "\n\n".join(parts) + "\n")
        write_text(folder / "CITATION.bib", "\n".join(map(_bibtex, sorted(self.keys))))


def _author_and_year(key: str) -> str:
    entry = library()[key]
    names = [author.partition(",")[0] for author in entry["author"]]
    few = len(names) <= 2 and "others" not in names
    return f"{' and '.join(names) if few else f'{names[0]} et al.'}, {entry['year']}"


def _reference(entry: dict[str, Any]) -> str:
    authors = ", ".join("et al." if name == "others" else name for name in entry["author"])
    doi = f" doi:{entry['doi']}" if "doi" in entry else ""
    where = f"{entry['journal']} {entry['volume']}, {entry['pages']}"
    return f"{authors} ({entry['year']}). {entry['title']}. {where}.{doi}"


def _bibtex(key: str) -> str:
    entry = library()[key]
    # The second pair of braces keeps the title's capitals.
    fields = entry | {"author": " and ".join(entry["author"]), "title": f"{{{entry['title']}}}"}
    lines = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items())
    return f"@article{{{key},\n{lines}}}\n".replace("&", r"\&").replace("–", "--")
