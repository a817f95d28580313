"""A visit's label can be its date, which no page may show."""

import re
from collections import defaultdict
from collections.abc import Iterable

_DATED = r"ses-[A-Za-z]*(?:19|20)\d\d-?(?:0[1-9]|1[0-2])-?[0-3]\d[A-Za-z0-9]*"
_PERSON_OR_DATE = re.compile(rf"(?P<person>sub-[A-Za-z0-9]+)|{_DATED}")


def without_dated_labels(page: str, visits: Iterable[tuple[str, str]]) -> str:
    """Put the visit's number in place of each such label. `visits` are people and their labels.

    A label is taken to be that of the person who was last named before it.
    """
    dated: dict[str, list[str]] = defaultdict(list)
    for person, label in sorted(visit for visit in visits if re.fullmatch(_DATED, visit[1])):
        if label not in dated[person]:
            dated[person].append(label)
    if not dated:
        return page
    own: list[str] = []

    def shown(match: re.Match[str]) -> str:
        nonlocal own
        if match["person"]:
            own = dated[match["person"]]
            return match[0]
        return f"ses-[visit {own.index(match[0]) + 1}]" if match[0] in own else "ses-[date]"

    return _PERSON_OR_DATE.sub(shown, page)
