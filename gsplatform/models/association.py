"""Scan markers for association with a trait."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy import linalg

from gsplatform.arrays import FloatArray, blas_threads
from gsplatform.errors import InputError
from gsplatform.markers.genotypes import Genotypes
from gsplatform.markers.imputation import Method
from gsplatform.markers.linkage import correlations
from gsplatform.markers.relationship import Relationship
from gsplatform.models.farmcpu import farmcpu, strongest_first
from gsplatform.models.fitting import Values, prepare
from gsplatform.models.marker_tests import Adjusted, varies
from gsplatform.models.training import Training

METHODS = ("emma", "farmcpu")
FEWEST_FREEDOM = 3


def associate(
    genotypes: Genotypes,
    values: Values,
    *,
    method: str = "emma",
    components: int = 0,
    min_maf: float = 0.0,
    imputation: Method = "mean",
) -> pd.DataFrame:
    """Test each marker, in the lines that have both a genotype and a value.

    Returns marker, chromosome, position, counted, other, maf, effect, se, p_value, q_value and marker_r2, in the
    order of the genotypes. The effect is of one more counted allele. Markers that cannot be tested have NaN.
    `components` is the number of principal components to fit as fixed effects, beside the kinship.
    """
    found = scan(prepare(genotypes, values, imputation=imputation), method, components=components, min_maf=min_maf)
    return genotypes.panel.join(found.set_index("marker").drop(columns=genotypes.panel.columns)).reset_index()


def scan(training: Training, method: str = "emma", *, components: int = 0, min_maf: float = 0.0) -> pd.DataFrame:
    """Return what `associate` does, with one row for each marker of the training set's recipe, in its order."""
    relationship, problem, recipe = training.relationship, training.problem, training.relationship.recipe
    _check(training, method, components, min_maf)
    frequency = recipe.means / recipe.ploidy
    maf = np.minimum(frequency, 1 - frequency).round(12)
    common = (maf >= min_maf) & varies(problem)
    with blas_threads(relationship.work):
        adjusted = Adjusted.of(relationship, problem, _principal_components(relationship, int(components)))
        tests = farmcpu(adjusted, common) if method == "farmcpu" else adjusted.mixed_model()
    squared = np.square(tests.statistics)
    found = {"effect": tests.effects, "se": tests.errors, "p_value": tests.p_values}
    found |= {"q_value": q_values(np.where(common, found["p_value"], np.nan))}
    found |= {"marker_r2": squared / (squared + tests.freedom)}
    shown = {name: np.where(common, column, np.nan) for name, column in found.items()}
    return recipe.panel.assign(maf=maf, **shown).reset_index()


def _check(training: Training, method: str, components: int, min_maf: float) -> None:
    if method not in METHODS:
        raise InputError(f"There is no scan called {method!r}. Choose from: {', '.join(METHODS)}.")
    if not 0 <= min_maf <= 0.5:
        raise InputError(f"min_maf is {min_maf}, but a minor allele frequency lies between 0 and 0.5.")
    lines, markers = training.relationship.calls.shape
    most = min(min(training.problem.degrees_of_freedom, lines - 1) - FEWEST_FREEDOM, markers - 1)
    if most < 0:
        raise InputError(f"The values of {lines} lines leave too few degrees of freedom to test a marker.")
    if components not in range(most + 1):
        raise InputError(
            f"components is {components}. With {lines:,} lines and {markers:,} markers, give a whole number from 0 "
            f"to {most:,}."
        )


def _principal_components(relationship: Relationship, count: int) -> FloatArray:
    lines, markers = relationship.calls.shape
    if not count:
        return np.zeros((lines, 0))
    if lines <= markers:
        return linalg.eigh(relationship.within, subset_by_index=(lines - count, lines - 1))[1]
    centred = relationship.recipe.centre(relationship.calls)
    return centred @ linalg.eigh(centred.T @ centred, subset_by_index=(markers - count, markers - 1))[1]


def q_values(p_values: FloatArray) -> FloatArray:
    """Return the least false discovery rate at which each test is a hit (Benjamini and Hochberg 1995)."""
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    scaled = p_values[order] * len(order) / np.arange(1, len(order) + 1)
    rates = np.full(len(p_values), np.nan)
    rates[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return rates


def hits(associations: pd.DataFrame, fdr: float = 0.1) -> pd.DataFrame:
    """Return the rows of a scan that pass a false discovery rate, strongest first."""
    statistics = (associations["effect"] / associations["se"]).abs().to_numpy()
    passed = np.flatnonzero(associations["q_value"] <= fdr)
    return associations.iloc[strongest_first(passed, statistics, pd.Index(associations["marker"]))]


def linkage_among(genotypes: Genotypes, markers: Iterable[str]) -> pd.DataFrame:
    """Return marker, other_marker and r2 for each pair of a few markers, over the lines with calls at both."""
    chosen = genotypes.select(markers=markers)
    first, second = np.triu_indices(len(chosen.markers), 1)
    r2 = np.square(correlations(chosen.calls, first, second, chosen.ploidy, min_maf=0))
    return pd.DataFrame({"marker": chosen.markers[first], "other_marker": chosen.markers[second], "r2": r2})
