"""Signs that a sample is not what its name says."""

import numpy as np
import pandas as pd

from gsplatform.arrays import AnyArray, blocks
from gsplatform.markers.consensus import call_gaps
from gsplatform.markers.genotypes import Genotypes, as_dosages, is_missing
from gsplatform.markers.quality import call_statistics

IDENTICAL = 0.01
"""The share of differing calls that genotyping errors explain."""
CONTRADICTION = 0.05
FEWEST_MARKERS = 30
BANDS, BAND_MARKERS = 40, 40


def identical_lines(genotypes: Genotypes) -> pd.DataFrame:
    """Return line, twin and the share of polymorphic calls at which they differ.

    Only lines that agree on a whole band of random markers are compared, so the cost is linear in lines.
    """
    statistics = call_statistics(genotypes, "markers")
    varies = ((statistics["variance"] > 0) & (statistics["call_rate"] > 0)).to_numpy()
    varying = np.flatnonzero(varies)
    if len(varying) < FEWEST_MARKERS:
        return pd.DataFrame({"line": [], "twin": [], "difference": []})
    rng, lines = np.random.default_rng(0), np.arange(len(genotypes.lines))
    chances = statistics["variance"].to_numpy()[varying] * statistics["call_rate"].to_numpy()[varying] ** 4 + 1e-12
    pairs = []
    for _ in range(BANDS):
        columns = rng.choice(varying, min(BAND_MARKERS, len(varying)), replace=False, p=chances / chances.sum())
        band = as_dosages(genotypes.calls.take(columns, axis=1))
        band = np.rint(np.where(np.isnan(band), statistics["mean"].to_numpy()[columns], band)).astype(np.int64)
        _, first, group = np.unique(
            band @ rng.integers(2**50, size=len(columns)), return_index=True, return_inverse=True
        )
        pairs.append(np.column_stack([lines, first[group]])[first[group] != lines])
    suspects = np.unique(np.concatenate(pairs), axis=0)
    difference = np.ones(len(suspects))
    for part in blocks(len(suspects), len(genotypes.markers)):
        gaps, shared = call_gaps(*(genotypes.calls[suspects[part, side]] for side in (0, 1)))
        difference[part] = _share(gaps > 0 if gaps.dtype == np.uint8 else gaps >= 0.5, shared & varies)
    found = pd.DataFrame(
        {"line": genotypes.lines[suspects[:, 0]], "twin": genotypes.lines[suspects[:, 1]], "difference": difference}
    )
    return found[difference <= IDENTICAL].drop_duplicates("line")


def contradicted_parents(genotypes: Genotypes, pedigree: pd.DataFrame) -> pd.DataFrame:
    """Return the pedigree's rows whose line has alleles that both parents lack, with the `share` of such markers.

    Only markers at which both parents have one and the same allele count, so inbreeding does not matter.
    """
    trios = np.column_stack([genotypes.lines.get_indexer(pedigree[name]) for name in ("line", "parent1", "parent2")])
    typed = (trios >= 0).all(axis=1)
    trios, share = trios[typed], np.zeros(typed.sum())
    for part in blocks(len(trios), len(genotypes.markers)):
        line, first, second = (_rounded(genotypes.calls[trios[part, at]]) for at in range(3))
        fixed = (first == second) & ((first == 0) | (first == genotypes.ploidy)) & ~is_missing(line)
        share[part] = _share(line != first, fixed)
    return pedigree[typed].assign(share=share)[share > CONTRADICTION]


def _rounded(calls: AnyArray) -> AnyArray:
    return calls if calls.dtype == np.int8 else np.rint(calls)


def _share(flagged: AnyArray, counted: AnyArray) -> AnyArray:
    """Return each row's share of flagged among counted cells, or NaN where too few are counted."""
    # Counting a row at a time is several times as fast as summing along an axis.
    found, counts = (np.array([np.count_nonzero(row) for row in each]) for each in (flagged & counted, counted))
    return found / np.where(counts >= FEWEST_MARKERS, counts, np.nan)
