"""A recurrent-selection programme whose true values are known."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.random import Generator

from gsplatform.arrays import AnyArray, FloatArray
from gsplatform.markers.genotypes import MISSING, Genotypes, marker_panel
from gsplatform.simulate.field import randomised_blocks, soil_trend
from gsplatform.simulate.genome import Genome, correlated_effects

NAMED_TRAITS = {"yield": (6000.0, 400.0), "height": (90.0, 5.0), "protein": (12.0, 0.6)}
"""Mean and genetic standard deviation among the founders."""


@dataclass(frozen=True)
class Scheme:
    """The size and genetics of a programme. Variances are shares of the founders' genetic variance."""

    cycles: int = 5
    first_year: int = 2021
    founders: int = 24
    lines_per_cycle: int = 120
    candidates: int = 120
    """Lines of one more generation, genotyped but not yet in a trial."""
    parents: int = 10
    selfing_generations: int = 4
    checks: int = 3
    retested: int = 6
    chromosomes: int = 7
    markers: int = 700
    causal_loci: int = 100
    traits: int = 3
    trait_correlation: float = 0.4
    locations: int = 2
    reps: int = 2
    error_variance: float = 1.5
    interaction_variance: float = 0.2
    trend_variance: float = 0.8
    missing_calls: float = 0.01


@dataclass(frozen=True, eq=False)
class Simulation:
    """What a programme would record, and the truth behind it."""

    genotypes: Genotypes
    plots: pd.DataFrame
    """year, trial, location, line, plot, rep, row, col, check, and a column for each trait"""
    lines: pd.DataFrame
    """cohort, family, parent1 and parent2, by line"""
    true_values: pd.DataFrame
    """Genetic values as deviations from the founders' mean, by line and trait."""


def simulate(scheme: Scheme = Scheme(), *, seed: int = 1) -> Simulation:
    """Cross, inbreed, test and select for the first trait, cycle after cycle."""
    rng = np.random.default_rng(seed)
    genome = Genome.random(rng, scheme.markers + scheme.causal_loci, scheme.chromosomes)
    causal = rng.permutation(len(genome.chromosomes)) < scheme.causal_loci
    founders = genome.founders(rng, scheme.founders)
    scales = dict(list(NAMED_TRAITS.items())[: scheme.traits])
    scales |= {f"trait_{number + 1}": (100.0, 10.0) for number in range(len(scales), scheme.traits)}
    effects = correlated_effects(rng, scheme.causal_loci, scheme.traits, scheme.trait_correlation)
    base = founders[:, :, causal].sum(axis=1) @ effects

    def standard_values(plants: AnyArray) -> FloatArray:
        return (plants[:, :, causal].sum(axis=1) @ effects - base.mean(axis=0)) / base.std(axis=0)

    plants = {f"F{number + 1:02}": plant for number, plant in enumerate(founders)}
    values = pd.DataFrame(standard_values(founders), list(plants), list(scales))
    origins = [pd.DataFrame({"cohort": "founders"}, list(plants))]
    checks, parents, retested, trials = list(plants)[: scheme.checks], list(plants), list[str](), []
    for year in range(scheme.first_year, scheme.first_year + scheme.cycles + 1):
        tested = year < scheme.first_year + scheme.cycles
        if not (count := scheme.lines_per_cycle if tested else scheme.candidates):
            break
        crosses = _crosses(rng, parents, year, count)
        mothers, fathers = (np.array([plants[name] for name in crosses[side]]) for side in ("parent1", "parent2"))
        progeny = genome.inbreed(rng, genome.cross(rng, mothers, fathers), scheme.selfing_generations)
        plants |= dict(zip(crosses.index, progeny, strict=True))
        values = pd.concat([values, pd.DataFrame(standard_values(progeny), crosses.index, values.columns)])
        origins.append(crosses)
        if tested:
            entries = values.loc[[*checks, *retested, *crosses.index]]
            trials.append(pd.concat([_trial(rng, scheme, entries, year, site) for site in range(scheme.locations)]))
            ranked = trials[-1].groupby("line")[values.columns[0]].mean()[crosses.index].sort_values(ascending=False)
            parents, retested = list(ranked.index[: scheme.parents]), list(ranked.index[: scheme.retested])

    means, deviations = np.array(list(scales.values())).T
    plots = pd.concat(trials, ignore_index=True)
    plots[list(scales)] = (means + deviations * plots[list(scales)]).round(2)
    plots.insert(plots.columns.get_loc("col") + 1, "check", plots["line"].isin(checks).astype(int))
    genotypes = _genotype(rng, plants, genome, ~causal, scheme.missing_calls)
    return Simulation(
        genotypes, plots, pd.concat(origins).rename_axis("line"), (values * deviations).rename_axis("line")
    )


def _crosses(rng: Generator, parents: list[str], year: int, count: int) -> pd.DataFrame:
    """Cross each parent with the next in a random ring, and share the progeny among the families."""
    ring, family = rng.permutation(parents), np.arange(count) * len(parents) // count
    families = pd.Series([f"{year % 100:02}X{number + 1:02}" for number in family])
    names = families + "-" + (families.groupby(families).cumcount() + 1).map("{:02}".format)
    columns = {"family": families.to_numpy(), "parent1": ring[family], "parent2": np.roll(ring, 1)[family]}
    return pd.DataFrame({"cohort": str(year), **columns}, names.to_list())


def _trial(rng: Generator, scheme: Scheme, entries: pd.DataFrame, year: int, site: int) -> pd.DataFrame:
    plots = randomised_blocks(rng, list(entries.index), scheme.reps)
    here = (
        entries
        + rng.normal(0, np.sqrt(scheme.interaction_variance), entries.shape)
        + rng.normal(0, 1, entries.shape[1])
    )
    for trait in entries:
        soil = (
            np.sqrt(scheme.trend_variance) * soil_trend(rng, plots) + rng.normal(0, 0.3, scheme.reps)[plots["rep"] - 1]
        )
        plots[trait] = plots["line"].map(here[trait]) + soil + rng.normal(0, np.sqrt(scheme.error_variance), len(plots))
    location = ["North", "South", "East", "West"][site] if site < 4 else f"Site{site + 1}"
    return pd.DataFrame({"year": year, "trial": f"{location}-{year}", "location": location}, plots.index).join(plots)


def _genotype(
    rng: Generator, plants: dict[str, AnyArray], genome: Genome, typed: AnyArray, missing: float
) -> Genotypes:
    calls = np.array([plant[:, typed].sum(axis=0, dtype=np.int8) for plant in plants.values()])
    calls.reshape(-1)[rng.integers(calls.size, size=int(missing * calls.size))] = MISSING
    names = [f"M{number + 1:0{len(str(calls.shape[1]))}}" for number in range(calls.shape[1])]
    panel = marker_panel(
        names, chromosome=genome.chromosomes[typed].astype(str), position=genome.centimorgans[typed].round(2)
    )
    return Genotypes(pd.Index(list(plants), name="line"), panel, calls)
