"""Join batches typed on different panels, so that every marker counts one allele throughout."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import pandas as pd

from gsplatform.arrays import AnyArray, BoolArray, IntArray, blocks
from gsplatform.markers.alleles import COMPLEMENTS, SAME, SWAPPED, UNRESOLVED, orientation, reorient
from gsplatform.markers.genotypes import Genotypes, as_dosages, missing_value
from gsplatform.markers.quality import call_statistics

FEWEST_WITNESSES = 3
"""Shared lines that must agree on a marker. One or two could be mislabelled."""
FEWEST_INFORMATIVE_MARKERS = 20
FEWEST_LINES = 20
LOPSIDED = 0.2
"""How far from one half an allele frequency must be to say which allele is counted."""
DRIFT = 0.3
"""The share of lopsided markers that can change sides between two populations of a crop."""
MOST_WITNESSES = 200
SUMMED_AT_ONCE = 64_000_000
NO_EVIDENCE = "none"
Stated = Literal["same", "swapped"] | None


class UnknownAllelesError(Exception):
    """A batch may count other alleles than the earlier ones, and the data cannot tell at which markers."""


@dataclass(frozen=True)
class Junction:
    """How one batch met those before it."""

    shared_markers: int
    shared_lines: int
    swapped: int
    unresolved: list[str]
    concordance: float
    evidence: str
    """How the counted alleles were matched."""


@dataclass(frozen=True, eq=False)
class Part:
    """Some samples of a matrix and the markers at which they were typed, with no copy of their calls."""

    matrix: Genotypes
    rows: IntArray
    panel: pd.DataFrame

    @classmethod
    def all_of(cls, genotypes: Genotypes) -> Self:
        """Return every sample and marker."""
        return cls(genotypes, np.arange(len(genotypes.lines)), genotypes.panel)

    @property
    def lines(self) -> pd.Index:
        """The samples' lines, which can repeat."""
        return self.matrix.lines[self.rows]

    def at(self, markers: pd.Index) -> Self:
        """Keep to some of its markers."""
        return replace(self, panel=self.panel.loc[markers])

    def dosages(self, lines: pd.Index) -> AnyArray:
        """Return the first sample of each of some lines."""
        rows = pd.Series(self.rows, self.lines)[~self.lines.duplicated()].loc[lines].to_numpy()
        return as_dosages(self.matrix.take(rows).select(markers=self.panel.index).calls)

    def lean(self) -> AnyArray:
        """Return each marker's allele frequency less one half, and zero where it has no calls."""
        called, total = np.zeros((2, len(self.matrix.markers)))
        for part in blocks(len(self.rows), len(total), SUMMED_AT_ONCE):
            statistics = call_statistics(self.matrix.take(self.rows[part]), "markers")
            count = np.rint(statistics["call_rate"].to_numpy() * (part.stop - part.start))
            summed = statistics["mean"].to_numpy() * count
            called += count
            total += np.rint(summed) if self.matrix.calls.dtype == np.int8 else summed
        lean = (total / np.maximum(called, 1) / self.matrix.ploidy - 0.5) * (called > 0)
        return lean[self.matrix.markers.get_indexer(self.panel.index)]


def conformed(known: Genotypes, batch: Genotypes, stated: Stated = None) -> tuple[Genotypes, Junction]:
    """Return a batch counting the alleles that known genotypes count, over the union of their markers by name."""
    panel, signs, junction = _match(Part.all_of(known), Part.all_of(batch), stated)
    calls = np.empty((len(batch.lines), len(panel)), np.result_type(known.calls, batch.calls))
    result = replace(batch, panel=panel, calls=calls)
    place(batch, result, np.arange(len(calls)))
    _turn(Part.all_of(result), signs)
    return result, junction


def join(earlier: Part, batch: Part, stated: Stated = None) -> tuple[Part, Junction]:
    """Make a batch count the alleles that earlier samples of the same matrix count, in place, and return them all."""
    panel, signs, junction = _match(earlier, batch, stated)
    _turn(batch, signs)
    return Part(earlier.matrix, np.concatenate([earlier.rows, batch.rows]), panel), junction


def place(batch: Genotypes, matrix: Genotypes, rows: IntArray) -> None:
    """Copy samples into rows of a matrix that has all their markers. At its other markers they are missing."""
    columns = None if batch.markers.equals(matrix.markers) else batch.markers.get_indexer(matrix.markers)
    for part in blocks(len(rows), len(matrix.markers)):
        calls = batch.calls[part]
        if columns is not None:
            # The position of an absent marker, -1, finds the column that is added.
            calls = np.pad(calls, ((0, 0), (0, 1)), constant_values=missing_value(calls)).take(columns, axis=1)
        matrix.calls[rows[part]] = calls if calls.dtype == matrix.calls.dtype else as_dosages(calls)


def _turn(batch: Part, signs: pd.Series) -> None:
    calls, all_signs = batch.matrix.calls, signs.reindex(batch.matrix.markers, fill_value=SAME).to_numpy()
    if (all_signs != SAME).any():
        for part in blocks(len(batch.rows), len(all_signs)):
            calls[batch.rows[part]] = reorient(calls[batch.rows[part]], all_signs, batch.matrix.ploidy)


def _match(earlier: Part, batch: Part, stated: Stated) -> tuple[pd.DataFrame, pd.Series, Junction]:
    """Return the joined panel, and the batch's orientation at each shared marker."""
    shared, lines = earlier.panel.index.intersection(batch.panel.index), earlier.lines.intersection(batch.lines)
    ours, theirs = earlier.at(shared), batch.at(shared)
    signs = orientation(ours.panel, theirs.panel)
    unnamed = (_is_unnamed(ours.panel) | _is_unnamed(theirs.panel)).to_numpy()
    heard = lines.sort_values()[:MOST_WITNESSES]
    witnesses = ours.dosages(heard), theirs.dosages(heard)
    evidence = "named alleles"
    if stated:
        signs[unnamed], evidence = SAME if stated == "same" else SWAPPED, "the settings"
    elif unnamed.any():
        signs[unnamed], evidence = _infer(ours, theirs, witnesses, unnamed)

    panel = _joined_panel(earlier.panel, batch.panel, pd.Series(np.where(unnamed, UNRESOLVED, signs), shared))
    gaps = np.abs(witnesses[0] - reorient(witnesses[1], signs, batch.matrix.ploidy))
    concordance = float((gaps < 0.5).sum() / compared) if (compared := (~np.isnan(gaps)).sum()) else np.nan
    swapped, unresolved = int((signs == SWAPPED).sum()), list(shared[signs == UNRESOLVED])
    junction = Junction(len(shared), len(lines), swapped, unresolved, concordance, evidence)
    return panel, pd.Series(signs, shared), junction


def _joined_panel(earlier: pd.DataFrame, batch: pd.DataFrame, signs: pd.Series) -> pd.DataFrame:
    """Keep what is known of each marker, and add what the batch tells: a place, or an allele not seen before."""
    if earlier.equals(batch):
        return earlier.sort_index()
    alleles, panel = ["counted", "other"], batch.copy()
    turned = signs.index[signs == SWAPPED]
    panel.loc[turned, alleles] = panel.loc[turned, alleles[::-1]].to_numpy()
    ours, theirs = earlier.loc[signs.index, alleles], panel.loc[signs.index, alleles]
    other_strand = signs.index[((ours != theirs) & (ours != "") & (theirs != "")).any(axis=1)]
    panel.loc[other_strand, alleles] = panel.loc[other_strand, alleles].replace(COMPLEMENTS)
    panel.loc[signs.index[signs == UNRESOLVED], alleles] = ""
    joined = earlier.replace("", None).combine_first(panel).sort_index()
    return joined.fillna(dict.fromkeys([*alleles, "chromosome"], ""))


def _is_unnamed(panel: pd.DataFrame) -> pd.Series:
    return (panel["counted"] == "") & (panel["other"] == "")


def _infer(
    ours: Part, theirs: Part, witnesses: tuple[AnyArray, AnyArray], markers: BoolArray
) -> tuple[AnyArray | int, str]:
    """Find the orientation of markers whose alleles are not named, by shared lines or else by frequencies."""
    half = ours.matrix.ploidy / 2
    votes = np.sign(np.nan_to_num(np.rint(witnesses[0][:, markers] - half) * np.rint(witnesses[1][:, markers] - half)))
    voters, balance = np.abs(votes).sum(axis=0), votes.sum(axis=0)
    heard = voters >= FEWEST_WITNESSES
    unanimous = heard & (np.abs(balance) >= 0.75 * voters)
    if heard.any() and unanimous.sum() >= 0.9 * heard.sum():
        swapped = (balance[unanimous] < 0).mean()
        rest = SAME if swapped < 0.02 else SWAPPED if swapped > 0.98 else UNRESOLVED
        return np.where(unanimous, np.sign(balance), rest), "shared lines"

    first, second = (part.lean()[markers] for part in (ours, theirs))
    lopsided = np.minimum(np.abs(first), np.abs(second)) > LOPSIDED
    if lopsided.sum() < FEWEST_INFORMATIVE_MARKERS:
        if voters.sum() >= FEWEST_INFORMATIVE_MARKERS and balance.sum() < -0.8 * voters.sum():
            return SWAPPED, "shared lines"
        return SAME, NO_EVIDENCE
    opposite = (first * second < 0)[lopsided].mean()
    # In one population, frequencies match so closely that each marker shows its own orientation.
    scatter = np.sqrt(np.square(np.abs(first) - np.abs(second))[(first != 0) & (second != 0)].mean())
    clear = np.minimum(np.abs(first), np.abs(second)) > max(2 * scatter, 0.05)
    if scatter < LOPSIDED / 3 and min(len(ours.lines), len(theirs.lines)) >= FEWEST_LINES and 0.1 < opposite < 0.9:
        return np.where(clear, np.sign(first * second), UNRESOLVED), "allele frequencies"
    if DRIFT < opposite < 1 - DRIFT:
        raise UnknownAllelesError(f"{opposite:.0%} of its markers have the opposite common allele")
    return SAME if opposite <= DRIFT else SWAPPED, "allele frequencies"
