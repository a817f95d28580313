"""Which column of a table holds the person, the visit, the date and so on."""

import re

import pandas as pd

from bids_scanrescan.derivatives.timing import AGE, ELAPSED
from bids_scanrescan.existing.formats.known import GENERAL, Format
from bids_scanrescan.existing.names.visits import Cut, cut_visits
from bids_scanrescan.existing.reading import NONE, NeedsOptionError, ReadingOptions, recode
from bids_scanrescan.existing.tables.numbers import parse_numbers
from bids_scanrescan.existing.times import ASK_DATE_ORDER, INTERVAL_WORDS
from bids_scanrescan.io.dates import parse_dates
from bids_scanrescan.io.spreadsheets.personal_columns import OF_PERSON, named_columns
from bids_scanrescan.io.tsv import unguard_text
from bids_scanrescan.study.errors import UserError, some
from bids_scanrescan.study.options.measure_kinds import Kind
from bids_scanrescan.study.spellings import key, match_structure, parse_side, words
from bids_scanrescan.study.structures import MISSING
from bids_scanrescan.study.visit_words import DAYS_PER, is_later_visit, order_labels, unit_days

# The usual headers of each role, the surest first.
HEADERS = {
    "participant": """participant_id participant subject_id subject subjid subj sub_id sub ptid
        patient_id patient person_id person fsid_base id rid eid pid case_id case record_id study_id
        participant_label subject_name subject_no subject_number subject_code proband fsid scan_id
        image_id filename file name folder""",
    "session": """session_id session ses_id visit visit_id visit_no visit_number visit_name
        visit_label visit_code viscode timepoint time_point_id tp wave event_name occasion
        session_label session_number scan_session ses""",
    "run": "run run_id run_no run_number repeat repetition rep",
    "method": "method pipeline software tool algorithm rater",
    "structure": """structure structure_name struct_name region region_name roi roi_name label_name
        name""",
    "hemisphere": "hemisphere hemi side laterality",
    "group": """group diagnosis dx diagnostic_group research_group study_group arm cohort
        treatment_group treatment_arm study_arm trial_arm treatment""",
    "date": """acq_time acq_date acquisition_date acquisition_time acquisition_date_time scan_date
        date_of_scan mri_date exam_date study_date visit_date session_date date datum""",
    "scanner": """scanner scanner_id scanner_name scanner_model manufacturers_model_name
        station_name""",
    "site": "site site_id site_name centre center institution_name institution",
    "protocol": "protocol sequence orientation slice_orientation acq t1w_acq",
    "qc": "qc qc_status qc_result",
    "version": "",
    "reason": "qc_reason reason",
    "unit": "unit units",
    "measure": "measure metric measurement",
    **OF_PERSON,
    **dict.fromkeys(DAYS_PER, ""),  # known by `_time_role`
}
COLUMN_OF_ROLE = {
    "participant": "name",
    "session": "session_id",
    "run": "run",
    "method": "family",
    "group": "group",
    "date": "acq_time",
    **dict.fromkeys(DAYS_PER, ELAPSED),
    "age": AGE,
    "scanner": "scanner",
    "site": "site",
    "protocol": "protocol",
    "version": "tool_version",
}
# These may also have a column for each visit, such as `date_tp2`.
_BY_VISIT = ("date", *DAYS_PER, "age", "scanner", "site", "protocol", "qc")
# The words that may stand beside a unit in the header of a time from baseline.
_BASELINE = {
    "baseline",
    "bl",
    "base",
    "first",
    "entry",
    "start",
    "elapsed",
    "delay",
    *INTERVAL_WORDS,
}
_BESIDE_TIME = _BASELINE | set(
    "from since after in time scan scans mri mr visit visits study follow up followup fu".split()  # noqa: SIM905
)
_BESIDE_AGE = {"at", "in", "scan", "mri", "mr", "visit", "session", "imaging", "exam"}
_SAMPLE_ROWS = 300
_NO_SIDE = frozenset(("na", "none", "both", "bilateral", "midline", "mid", "m", "b", "total"))
_QC = {
    **dict.fromkeys(
        ("na", "pass", "passed", "ok", "good", "accept", "accepted", "include"), "pass"
    ),
    **dict.fromkeys(("fail", "failed", "bad", "poor", "reject", "rejected", "exclude"), "fail"),
    "invalid": "invalid",
}


def role_named(text: str) -> str:
    """The role that `--columns` means by `participant`, `subject`, `visit` and so on."""
    for role, headers in HEADERS.items():
        if key(text) in map(key, (role, *headers.split())):
            return role
    remedy = f"Give one of {', '.join(HEADERS)}. Name volumes with --measure-columns."
    raise UserError("--columns", f"{text!r} is no role", remedy)


def role_headers(role: str, options: ReadingOptions, known: Format = GENERAL) -> list[str]:
    stated = options.columns.get(role)
    usual = known.roles.get(role, HEADERS[role].split())
    return [] if stated == NONE else [*filter(None, [stated]), *usual]


def find_roles(
    table: pd.DataFrame, options: ReadingOptions, known: Format = GENERAL
) -> dict[str, str]:
    """The header of each role that the table has. Roles that the user named choose first."""
    roles: dict[str, str] = {}
    headers = {key(header): header for header in reversed(table.columns)}
    for role in sorted(HEADERS, key=lambda role: role not in options.columns):
        # One column may be both the visit and its scanner, say.
        shared = ("session", "date") if role in DAYS_PER else ("session",) * (role in _BY_VISIT)
        taken = {roles[each] for each in roles if each not in shared}
        found = [headers.get(key(name)) for name in role_headers(role, options, known)]
        free = [header for header in found if header is not None and header not in taken]
        if role == "participant" and role not in options.columns:
            free = sorted(free, key=lambda header: _holds_names(table.loc[:, header]))
        if free and (_is_stated(role, free[0], options) or _fits(role, free[0], table, roles)):
            roles[role] = free[0]
    if "age" not in options.columns and "age" not in known.roles:
        ages = [header for header in table.columns if _years_per_unit(header)]
        if ages:  # of an age at entry and an age at each scan, the second has more values
            roles["age"] = max(ages, key=lambda header: table[header].nunique())
    if "date" in roles and roles["date"] in map(roles.get, DAYS_PER):
        del roles["date"]
    elif "date" in roles and (unit := _time_role(roles["date"])):
        roles[unit] = roles.pop("date")
    elif not (roles.keys() | options.columns.keys()) & DAYS_PER.keys():
        roles |= _time_column(table, options.measure is Kind.CHANGE)
    return roles


def _is_stated(role: str, header: str, options: ReadingOptions) -> bool:
    if stated := key(header) == key(options.columns.get(role, "")):
        options.matched.add(("columns", role))
    return stated


def _holds_names(column: pd.Series) -> bool:
    """Where a table has both, people go by their codes and not by their names."""
    return bool(column.head(_SAMPLE_ROWS).str.fullmatch(r"[^\d_]+[ ,][^\d_]+").mean() > 0.5)


def _fits(role: str, header: str, table: pd.DataFrame, roles: dict[str, str]) -> bool:
    """Some usual headers have a second meaning, which their values show."""
    column = table[header]
    if role == "measure":  # a `Measurement` of 1 and 2 counts scans
        return not column.head(1).str.isdecimal().any()
    if key(header) == "name":  # of a person, or in one scan's table of a structure
        return any(map(match_structure, column.head(_SAMPLE_ROWS))) == (role == "structure")
    if key(header) == "ses" and "participant" in roles:  # socioeconomic status is a person's
        varies = column.groupby(table[roles["participant"]]).nunique().max() > 1
        return bool(varies or column.nunique() == 1 or column.str.startswith("ses").any())
    return True


def _time_role(header: str) -> str | None:
    """`months` for a header such as `Months_since_baseline` or `time (mo)`."""
    parts = [word for word in words(header) if word not in _BESIDE_TIME]
    days = unit_days(parts[0]) if len(parts) == 1 and len(parts[0]) > 1 else None
    return next((role for role in DAYS_PER if DAYS_PER[role] == days), None)


def _years_per_unit(header: str) -> float | None:
    """1 for `Age at scan`, a twelfth for `age_months`, and None for a header that is no age."""
    match [word for word in words(header) if word not in _BESIDE_AGE]:
        case ["age"]:
            return 1.0
        case ["age", unit] if days := unit_days(unit):
            return days / DAYS_PER["years"]
    return None


def _in_years(ages: pd.Series) -> pd.Series:
    """An age that is no number, such as 89+, stays as it is."""
    if (factor := _years_per_unit(str(ages.name)) or 1) == 1:
        return ages
    years = factor * pd.to_numeric(ages.str.replace(",", "."), errors="coerce")
    return years.round(4).astype("str").fillna(ages)


def _time_column(table: pd.DataFrame, is_follow_up: bool) -> dict[str, str]:
    """The most exact time from baseline. `Years` may be of schooling, and `Day` a mere counter."""
    found = {}
    for header in table.columns:
        if role := _time_role(header):
            counts = table[header].replace(MISSING, None).value_counts()
            texts = counts.index.astype("str")
            zeros = counts[texts.str.fullmatch(r"0+(?:[.,]0*)?")].sum()
            numbers = texts.str.fullmatch(r"[-+\d.,eE' ]+").mean() > 0.5 if len(counts) else False
            says_so = is_follow_up or INTERVAL_WORDS & set(words(header))
            runs = len(counts) > 1 and (_BASELINE & set(words(header)) or 2 * zeros >= counts.max())
            if numbers and (says_so or runs):
                found[role, header] = len(counts)
    return dict([max(found, key=lambda each: found[each])]) if found else {}


def roles_by_visit(table: pd.DataFrame, options: ReadingOptions) -> dict[str, dict[str, str]]:
    """For each role with a column per visit, the header of each visit."""
    cuts = cut_visits(table.columns)
    found: dict[str, dict[str, str]] = {}
    for role in _BY_VISIT:
        names = set(map(key, role_headers(role, options)))
        headers = {}
        for header, cut in cuts.items():
            numbered = re.fullmatch(r"(.*\D)(\d\d?)", key(header))
            if key(cut.rest) in names or (role not in options.columns and _is_time_at(cut, role)):
                headers[cut.session] = header
            elif numbered and numbered[1] in names:
                headers[numbered[2]] = header
        stated = key(options.columns.get(role, NONE))
        if headers.keys() - {MISSING} and any(stated in key(x) for x in headers.values()):
            options.matched.add(("columns", role))
        if (unmarked := headers.pop(MISSING, None)) and role != "age":  # which is of any visit
            first = options.visit_of_unmarked("a table", f"the column {unmarked!r}", headers)
            headers |= {first: unmarked} if first != MISSING else {}
        if headers and (role != "site" or len(headers) > 1):
            found[role] = headers
    return found


def _is_time_at(cut: Cut, role: str) -> bool:
    """True for `days_tp2`; but `Years_bl` is the time from baseline, and not at it."""
    return _time_role(cut.rest) == role and is_later_visit(cut.session)


def read_role(role: str, column: pd.Series, about: str, options: ReadingOptions) -> pd.Series:
    """A column in the form that the volumes table gives that role."""
    distinct = list(column.unique())
    if role == "date":
        about = f"{about}, column {column.name!r}"
        if "0" in distinct and "date" in options.columns:
            choices = (
                (
                    f"If they are {unit} from baseline",
                    ["--columns", f"{unit}={column.name}"],
                )
                for unit in DAYS_PER
            )
            raise NeedsOptionError(about, "it holds numbers, and no dates", *choices)
        return recode(column, parse_dates(distinct, about, options.date_order, ASK_DATE_ORDER))
    if role in DAYS_PER:
        days = DAYS_PER[role] * parse_numbers(
            column.to_numpy(),
            lambda row: f"{about}, row {column.index[row]}, column {column.name!r}",
            options,
            column.attrs.get("separator", ""),
            "time",
        )
        return pd.Series(days, column.index).astype("str").fillna(MISSING)
    if role == "age":  # one that is capped, as 89+ is, gives no time
        years = _in_years(column).str.replace(",", ".")
        numbers = years.str.fullmatch(r"\d+\.?\d*")
        if "age" in options.columns and not numbers.any():
            cause = f"the column {column.name!r} holds no ages"
            raise UserError(about, cause, "Give --columns age=HEADER a column of numbers.")
        return years.where(numbers, MISSING)
    if role == "hemisphere":
        new = {text: MISSING if key(text) in _NO_SIDE else parse_side(text) for text in distinct}
        return _checked(column, new, about, "Write L, R or n/a.")
    if role == "qc":
        remedy = "Write pass, fail or invalid, or ignore the column with --columns qc=none."
        return _checked(column, {text: _QC.get(key(text)) for text in distinct}, about, remedy)
    # A column of whole numbers with a gap in it is often saved as 1.0, 2.0.
    whole = all(text == MISSING or re.fullmatch(r"\d+(?:[.,]0)?", text) for text in distinct)
    labels = {
        text: re.sub(r"[.,]0$", "", text) if whole else unguard_text(text) for text in distinct
    }
    if role in ("group", "scanner", "site", "protocol", "method"):
        spelled = {label.casefold(): label for label in sorted(labels.values())}
        labels = {text: spelled[label.casefold()] for text, label in labels.items()}
    return recode(column, labels)


def people_in(
    table: pd.DataFrame, roles: dict[str, str], scans: pd.DataFrame, options: ReadingOptions
) -> pd.DataFrame:
    """The demographics in a table whose rows are of these scans, earliest first."""
    headers = {role: roles[role] for role in OF_PERSON if role in roles}
    named = named_columns(table.columns, options.personal_columns)
    headers |= {header: header for header in named if key(header) not in headers}
    columns = {name: table[header].array for name, header in headers.items()}
    people = pd.DataFrame(columns | {"participant_id": scans["participant_id"].array})
    if "age" in people:
        people["age"] = _in_years(people["age"].rename(headers["age"]))
    return people.iloc[_in_time(scans.reset_index(drop=True))].drop_duplicates()


def _in_time(scans: pd.DataFrame) -> list[int]:
    """By any clock that all of a person's scans have, and then by the visits' labels."""
    clocks = scans[[ELAPSED, AGE]].apply(pd.to_numeric, errors="coerce")
    clocks.insert(0, "day", scans["acq_time"].mask(scans["acq_time"] == MISSING).str[:10])
    clocks = clocks.mask(clocks.isna().groupby(scans["participant_id"]).transform("any"))
    labels = order_labels(scans["session_id"].unique())
    clocks["label"] = pd.Index(labels).get_indexer(pd.Index(scans["session_id"]))
    return list(clocks.sort_values(list(clocks.columns)).index)


def _checked(column: pd.Series, new: dict[str, str | None], about: str, remedy: str) -> pd.Series:
    if unknown := [text for text, value in new.items() if value is None]:
        row = column.index[column == unknown[0]][0]
        cause = f"{some(map(repr, unknown), 3)} is not understood"
        raise UserError(f"{about}, row {row}, column {column.name!r}", cause, remedy)
    return recode(column, {text: value for text, value in new.items() if value})
