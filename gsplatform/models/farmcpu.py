"""FarmCPU (Liu et al. 2016): test each marker given a few others, and choose those in a random model, in turns.

As published, the tests have no kinship, and among related lines a real hit brings dozens of false ones with it.
So the turns here only propose markers: the scan starts and ends in the mixed model.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from gsplatform.arrays import BoolArray, FloatArray, IntArray
from gsplatform.markers.linkage import along_chromosomes, marker_places
from gsplatform.mixed.ridge import fit_ridge
from gsplatform.mixed.scan import TINY
from gsplatform.models.marker_tests import Adjusted, MarkerTests

ROUNDS = 10
BIN_COUNTS = (50, 500, 5000)
"""The published bins of 50, 5 and 0.5 Mb, as shares of a maize genome, so that any map unit serves."""
ENTRY_LEVEL = 0.01
GENOME_WIDE_LEVEL = 0.05
LARGEST_CORRELATION = 0.7


def farmcpu(base: Adjusted, eligible: BoolArray) -> MarkerTests:
    """Test each marker given the proposed ones that are significant across the genome."""
    tests, level = base.mixed_model(), GENOME_WIDE_LEVEL / max(eligible.sum(), 1)
    chosen = _proposed(base, tests, eligible)
    while len(chosen):
        joint = base.joint_mixed_model(chosen)
        if joint.p_values.max() < level:
            return base.given(chosen).mixed_model().with_rows(chosen, joint)
        chosen = np.delete(chosen, joint.statistics.argmin())
    return tests


def _proposed(base: Adjusted, tests: MarkerTests, eligible: BoolArray) -> IntArray:
    """Return the pseudo-QTNs, once they repeat."""
    panel, lines = base.relationship.recipe.panel, len(base.relationship.calls)
    bins = [_bins(panel, count) for count in BIN_COUNTS]
    most = max(1, min(round(np.sqrt(lines / np.log10(lines))), base.freedom - 3))
    chosen, seen = np.zeros(0, np.intp), []
    for _ in range(ROUNDS):
        candidates = np.flatnonzero(eligible & (tests.p_values < ENTRY_LEVEL))
        ranked = strongest_first(candidates, tests.statistics, panel.index)
        leaders = [_unlinked(base, ranked[~pd.Index(labels[ranked]).duplicated()], most) for labels in bins]
        sets = {tuple(each[:count]): each[:count] for each in leaders for count in range(1, len(each) + 1)}
        if not sets or set(chosen := min(sets.values(), key=lambda each: _deviance(base, each))) in seen:
            break
        seen.append(set(chosen))
        tests = _fixed_model(base, chosen)
    return chosen


def strongest_first(markers: IntArray, statistics: FloatArray, names: pd.Index) -> IntArray:
    """Sort markers by their tests. Copies of one marker go by name, not by rounding or by their place in a file."""
    return markers[np.lexsort((names[markers].to_numpy(str), -statistics[markers].round(6)))]


def _bins(panel: pd.DataFrame, count: int) -> IntArray:
    """Cut the map into about `count` bins of one length. A marker with no place is a bin of its own."""
    placed = along_chromosomes(marker_places(panel))[0]
    chromosomes = placed.groupby("chromosome")["place"]
    width = (chromosomes.max() - chromosomes.min()).sum() / count or 1.0
    steps = (placed["place"] - chromosomes.transform("min")) // width
    labels = -1 - np.arange(len(panel))
    labels[placed["column"].to_numpy()] = placed.groupby(["chromosome", steps]).ngroup()
    return labels


def _unlinked(base: Adjusted, ranked: IntArray, most: int) -> IntArray:
    """Take markers in order, passing over those that nearly repeat the ones already taken."""
    taken: list[int] = []
    directions = np.zeros((len(base.relationship.calls), 0))
    for marker in ranked:
        column = base.markers(np.array([marker]))
        column /= np.linalg.norm(column)
        if not (np.abs(column.T @ directions) > LARGEST_CORRELATION).any():
            wider = np.hstack([directions, column])
            if np.linalg.eigvalsh(wider.T @ wider)[0] > 1e-3:
                taken, directions = [*taken, marker], wider
        if len(taken) == most:
            break
    return np.array(taken, np.intp)


def _deviance(base: Adjusted, chosen: IntArray) -> float:
    """Return the REML deviance of the model whose kinship comes from the chosen markers alone."""
    markers, response = base.markers(chosen), base.response
    problem = replace(base.problem, response=response, degrees_of_freedom=base.freedom)
    gram = markers.T @ markers
    fit = fit_ridge(problem, gram, response @ markers, in_lines=False)
    return float(np.log1p(fit.ratio * np.linalg.eigvalsh(gram)).sum() + base.freedom * np.log(fit.residual_variance))


def _fixed_model(base: Adjusted, chosen: IntArray) -> MarkerTests:
    """Test by least squares each marker given the chosen ones, and each of those given the others."""
    full, markers = base.given(chosen), base.markers(chosen)
    inverse = np.linalg.inv(markers.T @ markers)
    variance = (full.response @ full.response + base.problem.other_squares + TINY) / full.freedom
    effects, errors = inverse @ (base.response @ markers), np.sqrt(variance * inverse.diagonal())
    return full.least_squares().with_rows(chosen, MarkerTests(effects, errors, np.array(full.freedom)))
