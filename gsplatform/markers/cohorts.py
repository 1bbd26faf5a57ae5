"""Cohorts against each other and against the training set."""

from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import combinations_with_replacement
from operator import add

import numpy as np
import pandas as pd

from gsplatform.arrays import BoolArray, FloatArray
from gsplatform.markers import linkage
from gsplatform.markers.differentiation import AlleleCounts, nei_distance, ratio, weir_cockerham
from gsplatform.markers.genotypes import Genotypes
from gsplatform.markers.recipe import MarkerRecipe
from gsplatform.markers.sampling import shuffled
from gsplatform.markers.tree import neighbour_joining

LINES_FOR_LD = 300
ADJACENT_PAIRS = 3000
DECAY_PAIRS = 10_000
TIPS = 100


@dataclass(frozen=True, eq=False)
class _Group:
    counts: AlleleCounts
    adjacent: FloatArray

    def against(self, other: "_Group") -> dict[str, float]:
        return {
            "fst": weir_cockerham([self.counts, other.counts]),
            "nei_distance": nei_distance(self.counts, other.counts),
            "phase_persistence": linkage.phase_persistence(self.adjacent, other.adjacent),
        }


class Cohorts:
    """Genotyped lines in groups. Allele frequencies use every line, and LD a sample of each group.

    `lines` has cohort (an ordered category), in_training and is_candidate, in the order of the genotypes.
    """

    def __init__(self, genotypes: Genotypes, lines: pd.DataFrame, places: pd.DataFrame) -> None:
        self.genotypes, self._order = genotypes, shuffled(genotypes.lines)
        self.members = {name: (lines["cohort"] == name).to_numpy() for name in lines["cohort"].cat.categories}
        self._training, self._candidate = lines["in_training"].to_numpy(), lines["is_candidate"].to_numpy()
        self._trained = {name: self._count(each & self._training) for name, each in self.members.items()}
        self._waiting = {name: self._count(each & self._candidate) for name, each in self.members.items()}
        rest = ~self._training & ~self._candidate
        self.counts = {
            name: self._trained[name] + self._waiting[name] + self._count(each & rest)
            for name, each in self.members.items()
        }
        self.everyone, self._all_trained = (reduce(add, each.values()) for each in (self.counts, self._trained))
        ordered, self._unit = linkage.along_chromosomes(places)
        self._ordered = ordered[self.everyone.varies(linkage.MIN_MAF)[ordered["column"]]]
        self._adjacent = linkage.marker_pairs(self._ordered, ADJACENT_PAIRS, adjacent=True)

    def _count(self, lines: BoolArray) -> AlleleCounts:
        return AlleleCounts.of(self.genotypes, np.flatnonzero(lines))

    def _correlations(self, lines: BoolArray, pairs: pd.DataFrame) -> FloatArray:
        calls = self.genotypes.calls[self._order[lines[self._order]][: LINES_FOR_LD if len(pairs) else 0]]
        return linkage.correlations(calls, pairs["first"].to_numpy(), pairs["second"].to_numpy(), self.genotypes.ploidy)

    def _group(self, counts: AlleleCounts, lines: BoolArray) -> _Group:
        return _Group(counts, self._correlations(lines, self._adjacent))

    @cached_property
    def _groups(self) -> dict[str, _Group]:
        return {name: self._group(self.counts[name], each) for name, each in self.members.items()}

    def summary(self) -> pd.DataFrame:
        """Describe each cohort. Its own lines are taken out of the training set before the two are compared."""
        rows = []
        for number, (name, members) in enumerate(self.members.items(), 1):
            own, counts = self._groups[name], self.counts[name]
            training = self._group(self._all_trained - self._trained[name], self._training & ~members)
            sizes = {"cohort_number": number, "n_lines": members.sum(), "n_untested": self._candidate[members].sum()}
            diversity = {
                "heterozygosity": ratio(counts.sums[3].sum(), counts.sums[0].sum()),
                "gene_diversity": ratio(2 * counts.frequency @ (1 - counts.frequency), counts.called.sum()),
                "fixed_share": counts.fixed_share(self.everyone.varies()),
                "adjacent_r2": ratio(np.nansum(np.square(own.adjacent)), np.isfinite(own.adjacent).sum()),
            }
            rows.append({"cohort": name} | sizes | diversity | own.against(training))
        return pd.DataFrame(rows)

    def pairs(self) -> pd.DataFrame:
        """Compare each cohort with each."""
        centre = self.everyone.frequency
        away = {name: (each.frequency - centre) * each.called for name, each in self.counts.items()}
        scale, rows = centre @ (1 - centre) / self.genotypes.ploidy, []
        for one, other in combinations_with_replacement(self.members, 2):
            found = self._groups[one].against(self._groups[other]) | ({"fst": 0.0} if one == other else {})
            found["kinship"] = ratio(away[one] @ away[other], scale)
            rows += [{"cohort": a, "other_cohort": b, **found} for a, b in dict.fromkeys([(one, other), (other, one)])]
        return pd.DataFrame(rows)

    def drift(self) -> pd.DataFrame:
        """Compare each cohort's candidates with the training set, if there are both."""
        training, rows = self._group(self._all_trained, self._training), []
        for name, members in self.members.items():
            if (candidates := members & self._candidate).any() and self._training.any():
                counts, trained = self._waiting[name], training.counts
                shift = (counts.frequency - trained.frequency) * counts.ploidy * counts.called * trained.called
                variation = counts.variance + np.square(shift)
                unseen = ratio(variation[~trained.varies()].sum(), variation.sum())
                found = self._group(counts, candidates).against(training)
                rows.append({"cohort": name, "n_untested": candidates.sum(), **found, "unseen_share": unseen})
        return pd.DataFrame(rows)

    def decay(self) -> pd.DataFrame:
        """Return each cohort's LD by region and distance."""
        pairs = linkage.marker_pairs(self._ordered, DECAY_PAIRS, adjacent=False)
        by_cohort = {name: self._correlations(each, pairs) for name, each in self.members.items()}
        return linkage.decay(pairs, by_cohort).assign(distance_unit=self._unit)

    def tree(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return the tree of lines drawn in turn from each cohort, and their kinship."""
        turns = np.zeros(len(self._order))
        for members in self.members.values():
            turns[members[self._order]] = np.arange(members.sum())
        tips = self.genotypes.take(self._order[np.argsort(turns, kind="stable")[:TIPS]])
        recipe = MarkerRecipe(tips.panel, self.everyone.frequency * tips.ploidy, self.everyone.variance, tips.ploidy)
        centred = recipe.centre(tips.calls)
        products = centred @ centred.T
        squared = products.diagonal() + products.diagonal()[:, None] - 2 * products
        nodes = neighbour_joining(squared / (len(tips.markers) * tips.ploidy**2))
        both = pd.MultiIndex.from_product([tips.lines] * 2, names=["line", "other_line"]).to_frame(index=False)
        return nodes.assign(line=pd.Series(tips.lines)), both.assign(kinship=products.ravel() / recipe.scale)
