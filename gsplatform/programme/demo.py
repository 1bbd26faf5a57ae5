"""A simulated programme, written as a breeder's files would be, mistakes included."""

import tempfile
from pathlib import Path

import pandas as pd

from gsplatform.errors import InputError
from gsplatform.programme.programme import Programme
from gsplatform.simulate.programme import Simulation, simulate

BEST_CANDIDATES = """SELECT line, round(predicted) AS yield, round(reliability, 2) AS reliability
FROM predictions JOIN cycles USING (cycle)
WHERE trait = 'yield' AND NOT in_training AND cycle_number = (SELECT max(cycle_number) FROM cycles)
ORDER BY gebv DESC LIMIT 10"""


def create_demo(folder: Path, seed: int = 1) -> Programme:
    """Simulate a programme, and start it in an empty folder. The true values go beside it."""
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty. Choose a new folder for the demo.")
    simulation = simulate(seed=seed)
    plots, calls = _with_mistakes(simulation)
    with tempfile.TemporaryDirectory() as scratch:
        trials, genotypes = Path(scratch, "trials"), Path(scratch, "genotypes")
        trials.mkdir()
        for year, rows in plots.groupby("year"):
            rows.to_csv(trials / f"plots_{year}.csv", index=False)
        # Founders are typed with the first progeny, and the untested candidates after the last harvest.
        years = (
            pd.to_numeric(simulation.lines["cohort"], errors="coerce")
            .fillna(0)
            .clip(plots["year"].min(), plots["year"].max())
        )
        for year, rows in calls.groupby(years.astype(int).loc[calls.index].to_numpy()):
            (genotypes / str(year)).mkdir(parents=True)
            rows.to_csv(genotypes / str(year) / "calls.csv")
        programme = Programme.init(folder, trials=trials, genotypes=genotypes)
    simulation.lines[["cohort", "family"]].to_csv(folder / "inputs" / "lines.csv")
    simulation.true_values.round(3).to_csv(folder / "true_values.csv")
    return programme


def _with_mistakes(simulation: Simulation) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Plant a slipped decimal point, a stray minus, a misspelt name, a failed sample and a mislabelled one."""
    plots, calls = simulation.plots.copy(), simulation.genotypes.to_frame().astype("Int8")
    entries = plots.index[plots["check"] == 0]
    slipped, negative, misspelt = entries[[len(entries) // 4, len(entries) // 2, -10]]
    plots.loc[slipped, "yield"] = round(plots.loc[slipped, "yield"] * 10, 1)
    plots.loc[negative, "height"] *= -1
    plots.loc[misspelt, "line"] = plots.loc[misspelt, "line"].lower()
    calls.iloc[100, calls.shape[1] // 10 :] = None
    check = calls.iloc[[0]]
    return plots, pd.concat([calls, check, calls.iloc[[5]].set_axis(check.index)])
