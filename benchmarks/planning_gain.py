"""Ten cycles of crossing by plan, against crossing the best lines. Usage: python planning_gain.py [SEEDS]"""

import sys

import pandas as pd
from scipy import stats

from gsplatform.simulate.crossing import best_lines, breed, crossing_plan

RULES = {"plan": crossing_plan, "best 10": best_lines(10), "best 20": best_lines(20)}

if __name__ == "__main__":
    seeds = range(1, 1 + int(sys.argv[1] if sys.argv[1:] else 30))
    runs = {(name, seed): breed(rule, seed=seed) for name, rule in RULES.items() for seed in seeds}
    table = pd.concat(runs, names=["rule", "seed"]).reset_index()
    print(table.pivot_table(["gain", "variance"], "cycle", "rule").round(3))
    for measure in ("gain", "variance"):
        last = table[table["cycle"] == 10].pivot(index="seed", columns="rule", values=measure)
        for other in list(RULES)[1:]:
            low, high = stats.ttest_rel(last["plan"], last[other]).confidence_interval()
            lead = last["plan"] - last[other]
            print(
                f"{measure}, against {other}: {lead.mean():+.3f} ({low:+.3f} to {high:+.3f}), ahead in {sum(lead > 0)}"
            )
