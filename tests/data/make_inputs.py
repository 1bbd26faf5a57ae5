"""Write the simulated inputs on which the peers are run."""

import numpy as np

from gsplatform.simulate.field import randomised_blocks
from gsplatform.simulate.programme import Scheme, simulate

simulation = simulate(Scheme(cycles=1, lines_per_cycle=60, candidates=20, markers=150, missing_calls=0), seed=7)
simulation.genotypes.to_frame().astype(int).to_csv("calls.csv")
simulation.plots.groupby("line")["height"].mean().round(3).rename("value").to_csv("values.csv")

rng = np.random.default_rng(7)
plots = randomised_blocks(rng, [f"G{number:02}" for number in range(30)], 3)
blocks = (plots["plot"] - 1) // 5
value = 50 + rng.normal(0, 2, 30)[plots["line"].str[1:].astype(int)] + plots["rep"] + rng.normal(0, 2, 18)[blocks]
plots = plots.assign(block=blocks % 6 + 1, value=(value + rng.normal(0, 1.5, 90)).round(2))
plots.drop([4, 17, 50, 81])[["line", "rep", "block", "value"]].to_csv("alpha.csv", index=False)
