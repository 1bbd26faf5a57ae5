"""Which cycle a trial belongs to, and the order of cycles."""

import re
from collections.abc import Iterable

from natsort import natsorted

from gsplatform.errors import InputError, some_of
from gsplatform.inputs.settings import SETTINGS_FILE, Settings

YEAR = re.compile(r"(?<!\d)((?:19|20)\d\d)(?!\d)")
SHORT_YEAR = re.compile(r"(?<!\d)(\d\d)(?!\d)")
ONLY_CYCLE = "1"
CENTURY_TURNS_AT = 70


def cycle_in(names: Iterable[str], pattern: re.Pattern[str] | None) -> str:
    """Return the cycle in the first name that shows just one, or an empty text. Two digits are a year."""
    for name in names:
        for expression in (YEAR,) if pattern is None else (pattern, YEAR):
            found = {match.group(match.lastindex or 0) for match in expression.finditer(name)}
            if len(found) == 1:
                label = found.pop()
                short_year = len(label) == 2 and label.isdecimal()
                return f"{20 if int(label) < CENTURY_TURNS_AT else 19}{label}" if short_year else label
    return ""


def in_order(labels: Iterable[str], settings: Settings) -> list[str]:
    """Put cycles in the order of the settings, or else in natural order."""
    present = set(labels)
    if not settings.cycles:
        return natsorted(sorted(present))
    if unlisted := present - set(settings.cycles):
        raise InputError(
            f"The list `cycles` in {SETTINGS_FILE} lacks {some_of(sorted(unlisted))}. Add each in its place."
        )
    return [label for label in dict.fromkeys(settings.cycles) if label in present]
