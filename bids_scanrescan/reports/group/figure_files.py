"""The page's figures as files under group/figures, with their captions."""

from collections.abc import Iterable
from pathlib import Path

import msgspec

from bids_scanrescan.io.atomic import remove, replacing, write_json, write_text
from bids_scanrescan.reports.charts.figure import Figure
from bids_scanrescan.reports.group.blocks import Block, Picture

CAPTIONS = "captions.json"


def figure_file(figure: Figure | Picture) -> str:
    return f"{figure.name}.{'png' if isinstance(figure, Picture) else 'svg'}"


def save_figures(folder: Path, blocks: Iterable[Block]) -> None:
    """Figures of an earlier analysis are removed; other files in the folder are the user's."""
    by_file = {figure_file(each): each for each in blocks if isinstance(each, Figure | Picture)}
    stale = _saved_before(folder) - set(by_file)
    for path in list(folder.glob("*")):
        if path.name in stale:
            remove(path)
    captions = {name: f"{each.title}. {each.caption}" for name, each in by_file.items()}
    write_json(folder / CAPTIONS, captions)
    for name, figure in by_file.items():
        if isinstance(figure, Picture):
            with replacing(folder / name) as partial:
                partial.write_bytes(figure.png)
        else:
            write_text(folder / name, figure.as_file())


def _saved_before(folder: Path) -> set[str]:
    try:
        return set(msgspec.json.decode((folder / CAPTIONS).read_bytes(), type=dict[str, str]))
    except (FileNotFoundError, msgspec.DecodeError):
        return set()
