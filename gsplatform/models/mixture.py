"""A set of kernels on the training lines, on one scale, with the interactions that are fitted beside them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from gsplatform.arrays import BLOCK_CELLS, FloatArray, blocks
from gsplatform.markers.relationship import Relationship
from gsplatform.models.similarity import OF_HETEROZYGOSITY, Kernel, Lines, Pairs
from gsplatform.trials.environments import environment_names


def exposures(records: pd.DataFrame, lines: pd.Index) -> dict[str, sparse.csr_array]:
    """Return the share of each line's records that is from each environment, and from each trial if those differ.

    Where all lines have the same shares, an interaction cannot be told from the main effect, and is left out.
    """
    records = records[records["line"].isin(lines)]
    rows, found = lines.get_indexer(records["line"]), dict[str, sparse.csr_array]()
    weights = 1 / (records["variance"] + records["genetic_variance"])
    shares = (weights / weights.groupby(rows).transform("sum")).to_numpy()
    groups = {
        "environment": pd.factorize(environment_names(records), sort=True)[0],
        "trial": records.groupby(["cycle", "trial"]).ngroup().to_numpy(),
    }
    for name, columns in groups.items():
        matrix = sparse.csr_array((shares, (rows, columns)), (len(lines), columns.max() + 1))
        if matrix.nnz < np.prod(matrix.shape) and all(each.shape != matrix.shape for each in found.values()):
            found[name] = matrix
    return found


@dataclass(frozen=True, eq=False)
class Mixture:
    """The genetic kernels come first, and then markers by each kind of exposure."""

    kernels: Sequence[Kernel]
    relationship: Relationship
    exposures: Sequence[sparse.csr_array] = ()

    @cached_property
    def lines(self) -> Lines:
        """The training lines."""
        wanted = any(kernel.kind in OF_HETEROZYGOSITY for kernel in self.kernels)
        return Lines.training(self.relationship, with_dominance=wanted)

    @cached_property
    def mean_distance(self) -> float:
        """The mean squared distance between training lines, which are centred."""
        return 2 * float(self.lines.own.mean()) or 1.0

    @cached_property
    def pairs(self) -> Pairs:
        """Training lines by training lines."""
        return Pairs.between(self.lines, self.lines, self.relationship.within)

    def with_others(self, lines: Lines) -> Pairs:
        """Return training lines by other lines."""
        return Pairs.between(self.lines, lines, self.relationship.across(lines.calls))

    def row_blocks(self) -> list[slice]:
        """Cut the training lines into blocks."""
        return list(blocks(len(self.lines.calls), len(self.lines.calls)))

    def _rows(self, rows: slice) -> list[FloatArray]:
        pairs = self.pairs.take(rows)
        genetic = [kernel.of(pairs, self.mean_distance) for kernel in self.kernels]
        return genetic + [pairs.kinship * (each[rows].toarray() @ each.T) for each in self.exposures]

    @cached_property
    def _whole(self) -> list[FloatArray]:
        return self._rows(slice(None))

    def rows(self, rows: slice) -> list[FloatArray]:
        """Return some rows of each kernel. Small ones are kept, and large ones made afresh."""
        return self._whole if len(self.lines.calls) ** 2 <= BLOCK_CELLS else self._rows(rows)

    @cached_property
    def row_means(self) -> FloatArray:
        """For each genetic kernel, each training line's mean with all of them."""
        parts = [[each.mean(axis=1) for each in self.rows(rows)[: len(self.kernels)]] for rows in self.row_blocks()]
        return np.concatenate(parts, axis=1)

    @cached_property
    def units(self) -> FloatArray:
        """What to multiply each kernel by, so that it spreads the training lines as widely as the additive does."""
        alone = Pairs.with_self(self.lines)
        own = np.array([kernel.of(alone, self.mean_distance).mean() for kernel in self.kernels])
        spread = own - self.row_means.mean(axis=1)
        units = np.divide(self.mean_distance / 2, spread, out=np.zeros_like(spread), where=spread > 1e-12)
        return np.concatenate([units, np.ones(len(self.exposures))])

    def on_one_scale(self, ratios: FloatArray) -> FloatArray:
        """Return the ratios that the kernels would have if they were multiplied by their `units`."""
        return np.divide(ratios, self.units, out=np.zeros_like(ratios), where=self.units > 0)

    def spread(self, ratios: FloatArray) -> float:
        """Return the variance among training lines that the genetic kernels give at these ratios."""
        return float(self.on_one_scale(ratios)[: len(self.kernels)].sum()) * self.mean_distance / 2

    def covariance(self, pairs: Pairs, weights: FloatArray) -> FloatArray:
        """Return the weighted sum of the genetic kernels for some pairs."""
        total = np.zeros(pairs.kinship.shape)
        for rows in blocks(len(total), total[:1].size) if total.ndim > 1 else [slice(None)]:
            part = pairs.take(rows)
            for kernel, weight in zip(self.kernels, weights, strict=False):
                if weight:
                    total[rows] += weight * kernel.of(part, self.mean_distance)
        return total

    def average_effects(self, weights: FloatArray, solution: FloatArray) -> FloatArray:
        """Return the effect of one more copy of each allele on Σ weight K solution, averaged over training lines.

        An epistatic kernel of centred markers adds nothing to it.
        """
        recipe, pull = self.relationship.recipe, np.zeros(len(solution))
        effects = np.zeros(len(recipe.means))
        for kernel, weight in zip(self.kernels, weights, strict=False):
            if kernel.kind == "additive":
                pull += weight * solution
            elif kernel.bandwidth:
                for rows in self.row_blocks():
                    slope = kernel.slope(self.pairs.take(rows), self.mean_distance)
                    pull[rows] += 2 * weight * (slope @ solution - solution[rows] * slope.sum(axis=1)) / len(pull)
            elif kernel.kind in OF_HETEROZYGOSITY and (coded := self.lines.dominance):
                if kernel.kind == "dominance":
                    of_pair = Relationship(coded.recipe, coded.calls).spread(solution) / coded.recipe.scale
                else:
                    of_pair = np.full(len(effects), coded.excess @ solution / len(effects))
                effects += weight * of_pair * self._pairs_per_copy
        return effects + self.relationship.spread(pull) / recipe.scale

    @cached_property
    def _pairs_per_copy(self) -> FloatArray:
        """The slope of each marker's heterozygosity on its dosage."""
        lines, coded = self.lines, self.lines.dominance
        assert coded is not None
        products, squares = np.zeros((2, lines.calls.shape[1]))
        for rows in blocks(*lines.calls.shape):
            dosages = lines.recipe.centre(lines.calls[rows])
            products += (dosages * coded.recipe.centre(coded.calls[rows])).sum(axis=0)
            squares += np.square(dosages).sum(axis=0)
        return np.divide(products, squares, out=np.zeros_like(products), where=squares > 0)
