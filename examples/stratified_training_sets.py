"""Stratified training sets (Adeyemo et al.): python stratified_training_sets.py PROGRAMME TRAIT"""

import sys

import pandas as pd

import gsplatform as gs

REPEATS = 10
programme, trait = gs.Programme(sys.argv[1]), sys.argv[2]

# Take the largest tested cohort, and suppose that there was room in the field for a third of it.
tested = programme.sql(
    "SELECT line, cohort, blue FROM top_candidates WHERE trait = ? AND blue IS NOT NULL ORDER BY line", [trait]
).set_index("line")
cohort = tested["cohort"].mode().iloc[-1]
values = tested["blue"][tested["cohort"] == cohort]
genotypes, budget = programme.genotypes().select(values.index), len(values) // 3


def predictive_ability(method: str, seed: int) -> float:
    """Phenotype the lines that a method chooses, and predict the rest."""
    chosen = gs.choose_training_set(genotypes, budget, method=method, seed=seed)
    predicted = gs.fit(genotypes, values[chosen], model="gblup").predict(genotypes).set_index("line")["gebv"]
    rest = predicted.drop(chosen)
    return rest.corr(values) if rest.nunique() > 1 else 0.0


# stratified draws from clusters of related lines, in proportion to their sizes. cdmean searches for the best set.
methods = ["random", "stratified", "cdmean"]
abilities = pd.DataFrame({method: [predictive_ability(method, seed) for seed in range(REPEATS)] for method in methods})
print(f"Predictive ability in cohort {cohort}, training on {budget} of {len(values)} lines, over {REPEATS} seeds")
print(abilities.agg(["mean", "min", "max"]).T.round(2))
