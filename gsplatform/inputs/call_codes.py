"""What the texts in a table of calls mean: dosages in some coding, or letters."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gsplatform.arrays import AnyArray, BoolArray, FloatArray, blocks
from gsplatform.inputs.numbers import is_blank, to_numbers
from gsplatform.markers.genotypes import MISSING, compact

NO_CALLS = {
    "n", "nn", "nnnn", "n/n", "n:n", "./.", "-/-", "----", "??", "nc", "nocall", "no call", "uncallable", "ntc",
    "bad", "fail", "unknown", "unused", "empty", "short", "dupe",
}  # fmt: skip
IUPAC = {"R": "AG", "Y": "CT", "S": "CG", "W": "AT", "K": "GT", "M": "AC"}
COMMON_SHARE = 0.005
"""A dosage this frequent belongs to the coding. A rarer one outside it is a stray code."""
LARGEST_OVERSHOOT = 2.0


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """The distinct texts of a table, how often each occurs, and what each says."""

    texts: pd.Series
    counts: FloatArray
    blank: BoolArray
    numbers: FloatArray

    @classmethod
    def of(cls, texts: list[str], codes: AnyArray, missing: Collection[str]) -> "Vocabulary":
        """Read each text once."""
        series = pd.Series(texts, dtype="str")
        counts = sum(np.bincount(codes[rows].ravel(), minlength=len(texts)) for rows in blocks(*codes.shape))
        blank = (is_blank(series, missing) | series.str.casefold().isin(NO_CALLS)).to_numpy()
        # A dosage is never in the thousands, so a comma in one is a decimal mark.
        numbers = to_numbers(series.str.replace(",", ".")).mask(blank).to_numpy()
        return cls(series, np.asarray(counts, float), blank, numbers)

    def share(self, which: BoolArray) -> float:
        """Return the share of the calls that are among some texts."""
        return float(self.counts[which].sum() / max(self.counts[~self.blank].sum(), 1))

    @property
    def is_numeric(self) -> bool:
        """Whether most calls are numbers."""
        return self.share(~np.isnan(self.numbers)) >= 0.5 or bool(self.blank.all())


def prove_coding(vocabulary: Vocabulary) -> str:
    """Return which of the codings the numbers are in."""
    numbers = vocabulary.numbers
    negative, high = (vocabulary.share(np.abs(numbers + 1) <= 0.5), vocabulary.share(np.abs(numbers - 3) <= 1.5))
    if negative > high:
        return "-1/0/1"
    up_to_one = not vocabulary.share((numbers > 1) & (numbers <= 2)) and high < COMMON_SHARE
    return "0/1" if up_to_one and vocabulary.share(numbers > 0) else "dosage"


def prove_ploidy(vocabulary: Vocabulary, coding: str) -> int:
    """Return the least even ploidy that holds the dosages that are common, with no gap below them."""
    ploidy = 2
    while coding == "dosage" and vocabulary.share(np.rint(vocabulary.numbers) == ploidy + 1) >= COMMON_SHARE:
        if not vocabulary.share(np.rint(vocabulary.numbers) == ploidy + 2):
            break
        ploidy += 2
    return ploidy


def dosage_of_texts(vocabulary: Vocabulary, coding: str, ploidy: int) -> AnyArray:
    """Return each text's dosage. A stray code keeps its own value where it can, so that an error can quote it."""
    numbers = vocabulary.numbers
    dosages = {"dosage": numbers, "-1/0/1": (numbers + 1) * ploidy / 2, "0/1": numbers * ploidy}[coding]
    inside, fractional = (dosages >= 0) & (dosages <= ploidy), numbers != np.rint(numbers)
    # Imputation by regression overshoots a little.
    if (fractional & inside).any():
        overshoot = fractional & (np.abs(dosages - ploidy / 2) <= ploidy / 2 + LARGEST_OVERSHOOT)
        dosages, inside = np.where(overshoot, np.clip(dosages, 0, ploidy), dosages), inside | overshoot
    dosages = np.where(~inside & ((numbers < 0) | (numbers > ploidy)), numbers, dosages)
    return compact(np.clip(dosages, -1e30, 1e30))


def alleles_of_texts(vocabulary: Vocabulary) -> list[tuple[str, ...] | None]:
    """Return each text's alleles: none for a missing call, one for a homozygote, and None if it is no call."""
    texts = vocabulary.texts.str.upper().str.replace(r"\|[0-9.]+$", "", regex=True)
    blank = vocabulary.blank | texts.isin(["--", "NC"]).to_numpy()
    a_and_b = vocabulary.share(~blank & texts.str.contains("[BH]").to_numpy()) > vocabulary.share(
        ~blank & texts.str.contains("[CGT]").to_numpy()
    )
    return [() if empty else _alleles(text, a_and_b) for text, empty in zip(texts, blank, strict=True)]


def _alleles(text: str, a_and_b: bool) -> tuple[str, ...] | None:
    separated = re.split(r"\s*[/:|]\s*", text)
    heterozygotes = {"H": "AB"} if a_and_b else IUPAC
    alleles = tuple(separated if len(separated) > 1 else heterozygotes.get(text, text))
    valid = "[ABN]" if a_and_b else r"[ACGT]+|[-+IDN]|INS|DEL"
    if not all(re.fullmatch(valid, allele) for allele in alleles):
        return None
    return () if "N" in alleles else alleles


def allele_presence(codes: AnyArray, alleles: list[tuple[str, ...]], names: list[str]) -> BoolArray:
    """Tell which of the named alleles occur in each column."""
    present = np.zeros((codes.shape[1], len(names)), bool)
    for code, held in enumerate(alleles):
        if held:
            present |= (codes == code).any(axis=0)[:, None] & np.isin(names, held)
    return present


def letter_dosages(
    codes: AnyArray, alleles: list[tuple[str, ...]], declared: list[str], ploidy: int
) -> tuple[AnyArray, pd.DataFrame]:
    """Count the second `declared` allele, as in A/G, or else the later in the alphabet. Markers are columns.

    Return the calls, and for each marker `counted`, `other` and any `problem`.
    """
    names = sorted({allele for held in alleles for allele in held})
    present = allele_presence(codes, alleles, names)
    patterns, pattern_of = np.unique(present, axis=0, return_inverse=True)
    cases = pd.MultiIndex.from_arrays([pattern_of, declared])
    case_of, distinct = cases.factorize()
    pairs = [
        _pair([name for name, seen in zip(names, patterns[at], strict=True) if seen], text) for at, text in distinct
    ]
    lookup = np.array(
        [
            [held.count(counted) * ploidy // len(held) if held else MISSING for held in alleles]
            for counted, _, _ in pairs
        ],
        np.int8,
    )
    calls = np.concatenate([lookup[case_of, codes[rows]] for rows in blocks(*codes.shape)])
    markers = pd.DataFrame(pairs, columns=["counted", "other", "problem"]).iloc[case_of].reset_index(drop=True)
    # A and B are an array's own labels. They say nothing about the bases that another file names.
    return calls, markers.assign(counted="", other="") if "B" in names else markers


def _pair(seen: list[str], declared: str) -> tuple[str, str, str | None]:
    stated = re.split(r"[/;:>]", declared.upper())
    if len(seen) > 2:
        return "", "", "it has more than two alleles"
    if len(stated) == 2 and stated[0] != stated[1] and set(seen) <= set(stated):
        # In one-letter HapMap, - is both the deletion and a missing call.
        return (
            stated[1],
            stated[0],
            "its deletion cannot be told from a missing call" if "-" in set(stated) - set(seen) else None,
        )
    if seen == ["B"]:
        return "B", "A", None
    other, counted = [*seen, "", ""][:2]
    return counted, other, None
