"""Join batches typed on different panels, so that every marker counts one allele throughout."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from gsplatform.arrays import AnyArray, BoolArray
from gsplatform.markers.alleles import COMPLEMENTS, SAME, SWAPPED, UNRESOLVED, orientation, reorient
from gsplatform.markers.genotypes import Genotypes, as_dosages, missing_value, stack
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


def join(earlier: Genotypes, batch: Genotypes, stated: Stated = None) -> tuple[Genotypes, Junction]:
    """Append a batch's samples to earlier ones, over the union of their markers in order of name."""
    shared = earlier.markers.intersection(batch.markers)
    ours, theirs = earlier.select(markers=shared), batch.select(markers=shared)
    signs = orientation(ours.panel, theirs.panel)
    unnamed = (_is_unnamed(ours.panel) | _is_unnamed(theirs.panel)).to_numpy()
    witnesses = _shared_calls(ours, theirs)
    evidence = "named alleles"
    if stated:
        signs[unnamed], evidence = SAME if stated == "same" else SWAPPED, "the settings"
    elif unnamed.any():
        signs[unnamed], evidence = _infer(ours, theirs, witnesses, unnamed)

    panel = _joined_panel(earlier.panel, batch.panel, pd.Series(np.where(unnamed, UNRESOLVED, signs), shared))
    all_signs = pd.Series(signs, shared).reindex(batch.markers, fill_value=SAME).to_numpy()
    calls = [_widened(earlier.calls, earlier.markers, panel.index)]
    calls.append(_widened(reorient(batch.calls, all_signs, batch.ploidy), batch.markers, panel.index))

    gaps = np.abs(witnesses[0] - reorient(witnesses[1], signs, batch.ploidy))
    concordance = float((gaps < 0.5).sum() / compared) if (compared := (~np.isnan(gaps)).sum()) else np.nan
    lines = len(earlier.lines.intersection(batch.lines))
    junction = Junction(
        len(shared), lines, int((signs == SWAPPED).sum()), list(shared[signs == UNRESOLVED]), concordance, evidence
    )
    return Genotypes(earlier.lines.append(batch.lines), panel, stack(calls), batch.ploidy), junction


def _joined_panel(earlier: pd.DataFrame, batch: pd.DataFrame, signs: pd.Series) -> pd.DataFrame:
    """Keep what is known of each marker, and add what the batch tells: a place, or an allele not seen before."""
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


def _widened(calls: AnyArray, markers: pd.Index, union: pd.Index) -> AnyArray:
    if markers.equals(union):
        return calls
    columns = markers.get_indexer(union)
    wide = calls.take(columns, axis=1)
    wide[:, columns < 0] = missing_value(calls)
    return wide


def _shared_calls(ours: Genotypes, theirs: Genotypes) -> tuple[AnyArray, AnyArray]:
    names = ours.lines.intersection(theirs.lines).sort_values()[:MOST_WITNESSES]
    first, second = (part.take(~part.lines.duplicated()).select(names).calls for part in (ours, theirs))
    return as_dosages(first), as_dosages(second)


def _infer(
    ours: Genotypes, theirs: Genotypes, witnesses: tuple[AnyArray, AnyArray], markers: BoolArray
) -> tuple[AnyArray | int, str]:
    """Find the orientation of markers whose alleles are not named, by shared lines or else by frequencies."""
    half = ours.ploidy / 2
    votes = np.sign(np.nan_to_num(np.rint(witnesses[0][:, markers] - half) * np.rint(witnesses[1][:, markers] - half)))
    voters, balance = np.abs(votes).sum(axis=0), votes.sum(axis=0)
    heard = voters >= FEWEST_WITNESSES
    unanimous = heard & (np.abs(balance) >= 0.75 * voters)
    if heard.any() and unanimous.sum() >= 0.9 * heard.sum():
        swapped = (balance[unanimous] < 0).mean()
        rest = SAME if swapped < 0.02 else SWAPPED if swapped > 0.98 else UNRESOLVED
        return np.where(unanimous, np.sign(balance), rest), "shared lines"

    first, second = (_lean(part)[markers] for part in (ours, theirs))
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


def _lean(genotypes: Genotypes) -> AnyArray:
    """Return each marker's allele frequency less one half, and zero where it has no calls."""
    statistics = call_statistics(genotypes, "markers")
    return ((statistics["mean"] / genotypes.ploidy - 0.5) * (statistics["call_rate"] > 0)).to_numpy()
