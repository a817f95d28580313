"""What every page shares: the templates, the palette, and how a page is written."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from urllib.parse import quote

import jinja2
from markupsafe import Markup

from bids_scanrescan import __version__
from bids_scanrescan.io.atomic import write_text
from bids_scanrescan.reports.dated_labels import without_dated_labels

# Okabe and Ito's colours, which stay distinct in the common kinds of colour blindness.
BLUE = "#0072b2"
VERMILION = "#d55e00"
GREEN = "#009e73"
PINK = "#cc79a7"
ORANGE = "#e69f00"
SKY = "#56b4e9"
BLACK = "#000000"
YELLOW = "#f0e442"
PALETTE = (BLUE, VERMILION, GREEN, PINK, ORANGE, SKY, BLACK, YELLOW)
_WITH_TEMPLATES = [f"{__package__}{page}" for page in ("", ".group", ".participant", ".review")]
_FOLDER = r"""[^\s/\\<>"':;,]+|[^\s/\\<>"':;,.]+(?: [^\s/\\<>"':;,=]+){1,3}"""
# The folders of an absolute path. A JPEG in base 64 also starts with a slash.
_FOLDERS = re.compile(
    rf"""/(?<![^\s"'`(\[=>:;,]/)(?<!base64,/)(?:(?<=file:/)//)?(?:(?:{_FOLDER})/)+"""
)
_WINDOWS_FOLDERS = re.compile(rf"""\b[A-Z]:\\(?:(?:{_FOLDER})\\)+""")


def without_folders(value: object) -> object:
    """Paths name people and machines, and pages are shared. The tables and logs keep them."""
    if not isinstance(value, str):
        return value
    shortened = _FOLDERS.sub("…/", value)
    if ":\\" in shortened:  # the search is slow, and figures are long
        shortened = _WINDOWS_FOLDERS.sub("…/", shortened)
    return Markup(shortened) if isinstance(value, Markup) else shortened


def participant_link(participant_id: str) -> str:
    """The address of a person's page from a page beside it. No id can make it a remote one."""
    return quote(f"{participant_id}.html", safe="")


@cache
def environment() -> jinja2.Environment:
    """Escapes every value, and shortens paths. Hand data to a script with the `tojson` filter."""
    templates = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(package) for package in _WITH_TEMPLATES]),
        autoescape=True,
        finalize=without_folders,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals["version"] = __version__
    templates.filters["participant_link"] = participant_link
    return templates


def write_page(
    path: Path, template: str, visits: Iterable[tuple[str, str]] = (), **context: object
) -> Path:
    """Fill `templates/<template>`, which extends `base.html`.

    `visits` are people and their visits' labels, of which the page hides any that are dates.
    """
    page = environment().get_template(template).render(context)
    write_text(path, without_dated_labels(page, visits))
    return path
