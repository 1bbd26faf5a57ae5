"""Accuracy over progeny cycles (Sallam et al.): python progeny_cycles.py PROGRAMME TRAIT"""

import sys

import gsplatform as gs

programme, trait = gs.Programme(sys.argv[1]), sys.argv[2]

# Predict each cohort from those before it: from the first alone, from all so far, and from the last alone.
result = programme.validate(trait, models="gblup", scheme="progeny", policies=["base", "all", "last 1"])
print("Predictive ability in each cohort, by training set")
print(result.by_fold.pivot(index="fold", columns="rival", values="predictive_ability").round(2))
print("\nOver all cohorts. Training sets that share a letter cannot be told apart")
print(result)

# Accuracy falls as cohorts drift from the training lines, and as the markers that matter become fixed.
drift = programme.sql(
    """SELECT cohort, fst, nei_distance, phase_persistence, associated_fixed_share
       FROM cohorts JOIN cohort_traits USING (cycle, cohort) JOIN cycles USING (cycle)
       WHERE trait = ? QUALIFY cycle_number = max(cycle_number) OVER () ORDER BY cohort_number""",
    [trait],
)
print("\nWhat could explain it")
print(drift.round(2).to_string(index=False))
