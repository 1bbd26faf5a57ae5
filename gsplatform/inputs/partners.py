"""Names that are probably one line. These are suggestions for aliases.csv, and are never applied."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from difflib import SequenceMatcher

import pandas as pd

from gsplatform.inputs.headers import plain

LEAST_LIKENESS = 0.8
MOST_COMPARISONS = 500
SHORTEST_SERIES = 10
LEAST_COVERAGE = 0.9
LEAST_LEAD = 0.1
"""The share of a series that its best new prefix must match beyond the second best."""
MOST_PREFIXES = 50
"""A serial number that follows more prefixes than this says nothing."""
NO_PARTNER = "no likely partner"


def likely_partners(
    unmatched: Collection[str], genotyped: Collection[str], untested: Collection[str] = ()
) -> pd.DataFrame:
    """Return alias, line and why for each unmatched name; the line is empty where no partner was found.

    `untested` are the genotyped names that have no plots. Only they can be a whole series under another prefix.
    """
    by_spelling: dict[str, list[str]] = {}
    by_part: dict[str, list[str]] = {}
    by_numbers: dict[tuple[str, ...], list[str]] = {}
    for name in sorted(genotyped):
        by_spelling.setdefault(_spelling(name), []).append(name)
        by_numbers.setdefault(_numbers(name), []).append(name)
        for part in _parts(name):
            by_part.setdefault(part, []).append(name)

    def suggestions(name: str) -> list[tuple[str, str, str]]:
        if found := by_spelling.get(_spelling(name)):
            return [(name, found[0], "they differ in case, punctuation or leading zeros")]
        if found := by_part.get(_spelling(name)):
            return [(sample, name, "the sample's name is the line's with an addition") for sample in found]
        if found := [each for part in _parts(name) for each in by_spelling.get(part, [])]:
            return [(name, found[0], "the trial's name is the line's with an addition")]
        # Sibs differ only in their numbers, so a likeness counts only where those are the same.
        others = by_numbers.get(_numbers(name), [])[:MOST_COMPARISONS]
        likeness, best = max(
            ((SequenceMatcher(None, _spelling(name), _spelling(each)).ratio(), each) for each in others),
            default=(0, ""),
        )
        return [(name, best, "they are spelt nearly alike") if likeness >= LEAST_LIKENESS else (name, "", NO_PARTNER)]

    rows = [row for name in sorted(unmatched) for row in suggestions(name)]
    renamed = _renamed_series([name for name, line, _ in rows if not line], genotyped, untested)
    rows = [(row[0], *renamed[row[0]]) if row[0] in renamed else row for row in rows]
    frame = pd.DataFrame(rows, columns=["alias", "line", "why"], dtype="str").drop_duplicates("alias")
    return frame.sort_values("line", key=lambda lines: lines == "", kind="stable", ignore_index=True)


def _renamed_series(
    unmatched: list[str], genotyped: Collection[str], untested: Collection[str]
) -> dict[str, tuple[str, str]]:
    """Find series whose serial numbers recur under another prefix, as A7-01 and A7-02 do in B7-001 and B7-002."""
    series: dict[str, dict[str, str]] = {}
    for name in unmatched:
        for prefix, serial in _splits(name):
            series.setdefault(prefix, {})[name] = serial
    series = {prefix: names for prefix, names in series.items() if len(names) >= SHORTEST_SERIES}
    if not (series and untested):
        return {}
    by_serial: dict[str, dict[str, str]] = {}
    for name in sorted(untested):
        for prefix, serial in _splits(name):
            by_serial.setdefault(serial, {})[prefix] = name
    # Where some of a series are genotyped under its own prefix, the others just have no sample.
    in_use = {prefix for name in genotyped for prefix, _ in _splits(name)}
    found: dict[str, tuple[str, str]] = {}
    for prefix in sorted(series.keys() - in_use, key=lambda prefix: (len(prefix), prefix)):
        options = {name: by_serial.get(serial, {}) for name, serial in series[prefix].items() if name not in found}
        counts = Counter(other for each in options.values() if len(each) <= MOST_PREFIXES for other in each)
        (best, matched), (second, runner_up) = [*counts.most_common(2), ("", 0), ("", 0)][:2]
        if matched < max(SHORTEST_SERIES, LEAST_COVERAGE * len(options)):
            continue
        why = f'"{prefix}" may be "{best}", which has {matched:,} of its {len(options):,} serial numbers'
        why += f' ("{second}" has {runner_up:,})' * (runner_up > 0)
        if matched - runner_up < LEAST_LEAD * len(options):
            found |= dict.fromkeys(options, ("", f"{why}: too close to suggest either"))
        else:
            why += ". Two cohorts can be numbered alike, so check your records"
            found |= {name: (each[best], why) if best in each else ("", NO_PARTNER) for name, each in options.items()}
    return found


def _splits(name: str) -> Iterator[tuple[str, str]]:
    """Yield each prefix that a serial number of three digits or more follows, with that number in one spelling."""
    for digit in list(re.finditer(r"[0-9]", name))[-12:-2]:
        yield name[: digit.start()], re.sub(r"(?<=[^0-9])0+(?=[0-9])", "", name[digit.start() :]).casefold()


def _numbers(name: str) -> tuple[str, ...]:
    return tuple(digits.lstrip("0") for digits in re.findall(r"[0-9]+", name))


def _spelling(name: str) -> str:
    """Drop case, punctuation and leading zeros, but keep numbers apart: 1-12 is not 11-2."""
    return " ".join(plain(word).lstrip("0") for word in re.findall(r"[0-9]+|[^0-9]+", name) if plain(word))


def _parts(name: str) -> Iterator[str]:
    """Yield the names within one such as M135(FEG141-20) or B73:flowcell:lane."""
    if brackets := re.fullmatch(r"(.+?)\s*\((.+)\)", name):
        yield from map(_spelling, brackets.groups())
    elif suffix := re.fullmatch(r"([^:|]+)[:|].*|(.+?)[_. ](?:rep|dup|plate|sample)\w*", name, re.IGNORECASE):
        yield _spelling(suffix[1] or suffix[2])
