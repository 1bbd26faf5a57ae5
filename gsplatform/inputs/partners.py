"""Names that are probably one line. These are suggestions for aliases.csv, and are never applied."""

import re
from collections.abc import Collection, Iterator
from difflib import SequenceMatcher

import pandas as pd

from gsplatform.inputs.headers import plain

LEAST_LIKENESS = 0.8
MOST_COMPARISONS = 500


def likely_partners(unmatched: Collection[str], genotyped: Collection[str]) -> pd.DataFrame:
    """Return alias, line and why for each unmatched name; the line is empty where no partner was found."""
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
        return [
            (name, best, "they are spelt nearly alike")
            if likeness >= LEAST_LIKENESS
            else (name, "", "no likely partner")
        ]

    rows = [row for name in sorted(unmatched) for row in suggestions(name)]
    frame = pd.DataFrame(rows, columns=["alias", "line", "why"], dtype="str").drop_duplicates("alias")
    return frame.sort_values("line", key=lambda lines: lines == "", kind="stable", ignore_index=True)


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
