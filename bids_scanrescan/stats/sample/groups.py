"""What is known of each person: their group, their family and their covariates."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bids_scanrescan.stats.numerics.arrays import Array
from bids_scanrescan.study.errors import UserError, some
from bids_scanrescan.study.options.analysis_options import AnalysisOptions
from bids_scanrescan.study.results.notes import Note
from bids_scanrescan.study.spellings import key
from bids_scanrescan.study.structures import MISSING
from bids_scanrescan.study.table.validation import labels

_CONTROL = re.compile(
    r"(healthy[ _-]?)?(controls?|ctrl?|ctl|con)|healthy|normal|non[ _-]?demented|hc|nc|cn", re.I
)
_UNTREATED = re.compile(r"(.*[^a-z])?(placebo|pbo|sham|vehicle|untreated)([^a-z].*)?", re.I)
_TREATED = re.compile(r"(?<![a-z])(treat|active|drug|intervention|verum|dose|mg\b)", re.I)
_CONTROL_ARM = re.compile(r"(controls?|ctrl?|ctl|con)([ _-]?(arm|group))?", re.I)
_OPTION = "--covariates"
_MOST_LEVELS = 60
_ALL_BUT = 1e-3  # of a covariate's variance, if other terms account for it


def _only_match(groups: Array, pattern: re.Pattern[str]) -> str | None:
    likely = [name for name in set(groups) if pattern.fullmatch(name)]
    return likely[0] if len(likely) == 1 else None


def control_group(groups: Array, options: AnalysisOptions) -> str | None:
    """The group whose change is normal."""
    if (stated := options.control_group) and stated not in groups:
        remedy = f"The groups are: {some(sorted(set(groups) - {MISSING}), 12) or 'none'}."
        raise UserError("--control-group", f"there is no group {stated}", remedy)
    return stated or _only_match(groups, _CONTROL)


def untreated_group(groups: Array, options: AnalysisOptions) -> str | None:
    """The arm of a trial with which the others are compared.

    Controls are that arm if every other group is named as a treatment.
    """
    control = options.control_group or _only_match(groups, _CONTROL_ARM)
    others = set(groups) - {control, MISSING}
    is_trial = others and all(map(_TREATED.search, others))
    return _only_match(groups, _UNTREATED) or (control if is_trial else None)


@dataclass(frozen=True)
class Facts:
    people: Array
    participants: pd.DataFrame | None
    volumes: pd.DataFrame
    scan: Array  # of each row of `volumes`, in order of time

    def column(self, name: str) -> Array | None:
        """Each person's first value, as text."""
        for table in (x for x in (self.participants, self.volumes) if x is not None):
            if headers := [header for header in table if key(str(header)) == key(name)]:
                in_time = np.argsort(self.scan, kind="stable") if table is self.volumes else None
                texts = pd.Series(labels(table[headers[0]]), labels(table["participant_id"]))
                texts = texts if in_time is None else texts.iloc[in_time]
                texts = texts[texts != MISSING].astype(object)
                firsts = texts[~texts.index.duplicated()].to_dict()
                return np.array([firsts.get(person, MISSING) for person in self.people], object)
        return None

    def families(self) -> Array:
        """Counted from 0. A person whose family is not known is a family of one."""
        names, alone = self.column("family"), np.arange(len(self.people))
        if names is None:
            return alone
        codes = np.where(names == MISSING, -1 - alone, pd.factorize(names)[0])
        return pd.factorize(codes)[0]

    def covariates(self, named: tuple[str, ...], groups: Array, notes: list[str]) -> pd.DataFrame:
        """A row a person, and a centred column for each number or level but the first."""
        found = [self._numbers(name, notes) for name in {key(x): x for x in named}.values()]
        if not found:
            return pd.DataFrame(index=range(len(self.people)))
        complete = pd.concat(found, axis=1).notna().all(axis=1)
        earlier = pd.get_dummies(groups[complete]).to_numpy(float)
        for own in found:
            earlier = _with_new(earlier, own[complete])
        table = pd.concat(found, axis=1)[complete]
        return ((table - table.mean()) / table.std()).reindex(complete.index)

    def _numbers(self, name: str, notes: list[str]) -> pd.DataFrame:
        if (texts := self.column(name)) is None:
            remedy = "Spell it as in the table, or give its table with --metadata."
            raise UserError(_OPTION, f"no table has a column {name}", remedy)
        if (known := pd.Series([x.casefold() for x in texts]).mask(texts == MISSING)).isna().all():
            raise UserError(_OPTION, f"{name} has no value for anyone", "Leave it out.")
        if len(absent := sorted(self.people[known.isna()])):
            notes.append(Note.NO_COVARIATE.format(name=name, n=len(absent), people=some(absent)))
        numbers = pd.to_numeric(known, errors="coerce")
        words = pd.Series(texts)[known.notna() & ~np.isfinite(numbers)]
        if len(words) and (words.nunique() > _MOST_LEVELS or len(words) < known.count() / 2):
            cause = f"{name} holds neither numbers nor a few categories: {some(words.unique(), 3)}"
            raise UserError(_OPTION, cause, "Correct those cells, or write n/a.")
        if known.nunique() < 2 or words.empty:
            return numbers.to_frame(name)
        levels = pd.get_dummies(known, drop_first=True, dtype=float).mask(known.isna(), axis=0)
        return levels.set_axis([name] * levels.shape[1], axis=1)


def _with_new(earlier: Array, own: pd.DataFrame) -> Array:
    """The terms so far, with those of one more covariate, which must add something to them."""
    values, name = own.to_numpy(float), own.columns[0]
    if not (own.nunique() > 1).any():
        raise UserError(_OPTION, f"{name} is the same for everyone", "Leave it out.")
    varied = values[:, own.nunique() > 1]
    both = np.column_stack([earlier, (varied - varied.mean(axis=0)) / varied.std(axis=0)])
    if np.linalg.matrix_rank(both, (_ALL_BUT * len(both)) ** 0.5) < both.shape[1]:
        cause = f"{name} cannot be told from the group, or from the covariates before it"
        raise UserError(_OPTION, cause, "Leave it out.")
    return both
