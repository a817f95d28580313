"""Which facts about a person may leave their table: those that are analysed, and those named.

A study's tables also hold names, birth dates and record numbers, under any header. So this lists
what is let through, and never what is held back.
"""

from collections.abc import Iterable, Sequence

import pandas as pd

from bids_scanrescan.io.spreadsheets.sheets import find_column
from bids_scanrescan.study.errors import UserError, some
from bids_scanrescan.study.spellings import key, words
from bids_scanrescan.study.structures import MISSING

# What the table of demographics describes, and the usual headers.
DEMOGRAPHICS = {
    "age": "age age_years age_at_scan age_at_visit age_at_mri age_at_baseline baseline_age age_bl",
    "sex": "sex gender",
}
# What is known once for each person: relatives are not independent of each other.
OF_PERSON = {**DEMOGRAPHICS, "family": "family family_id fam_id pedigree pedigree_id twin_pair_id"}
_NEEDED = {"participant_id": "participant_id", "group": "group", **OF_PERSON}
_AT_LEAST = r"^(?:>=?|≥)?\s*(\d+)\s*\+?$"  # BIDS caps ages at 89, and used to write 89+


def named_columns(headers: Iterable[str], named: Sequence[str]) -> list[str]:
    """The headers that --keep-columns names, whatever their case and punctuation."""
    wanted = set(map(key, named))
    return [header for header in headers if key(header) in wanted]


def shareable(people: pd.DataFrame, named: Sequence[str] = ()) -> pd.DataFrame:
    """Only participant_id, group, age, sex and family, under those names, and the `named` ones."""
    found = {name: find_column(people, *headers.split()) for name, headers in _NEEDED.items()}
    kept = {name: header for name, header in found.items() if header}
    taken = set(map(key, kept))
    kept |= {x: x for x in named_columns(people.columns, named) if key(x) not in taken}
    table = pd.DataFrame({name: people[header] for name, header in kept.items()})
    for name in (name for name in table if "age" in words(str(name))):
        table[name] = table[name].replace(_AT_LEAST, r"\1", regex=True)
    return table


def with_family_codes(people: pd.DataFrame) -> pd.DataFrame:
    """A family may go by its surname."""
    if "family" not in people:
        return people
    families = people["family"].unique()
    codes = {name: f"family-{n}" for n, name in enumerate(families, 1)} | {MISSING: MISSING}
    return people.assign(family=people["family"].map(codes))


def require_named(named: Sequence[str], headers: Iterable[str]) -> None:
    held = set(map(key, headers))
    if absent := [name for name in named if key(name) not in held]:
        remedy = "Spell it as in the participants table, or leave it out."
        raise UserError("--keep-columns", f"no table has a column {some(absent)}", remedy)
