"""A simulated programme, written as a breeder's files would be, mistakes included."""

import re
import tempfile
from pathlib import Path

import pandas as pd

from gsplatform.errors import InputError
from gsplatform.inputs.settings import SETTINGS_FILE
from gsplatform.programme.programme import Programme
from gsplatform.simulate.programme import Simulation, simulate

TRAITS = {"yield": ("higher", "kg/ha"), "height": ("lower", "cm"), "protein": ("higher", "%")}
BEST_CANDIDATES = """SELECT line, round(predicted) AS yield, round(reliability, 2) AS reliability
FROM top_candidates WHERE trait = 'yield' AND NOT in_training ORDER BY rank_from_best LIMIT 10"""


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
        marker_map, pedigree = Path(scratch, "map.csv"), Path(scratch, "pedigree.csv")
        places = simulation.genotypes.panel[["chromosome", "position"]].rename_axis("marker")
        places.assign(cM=places["position"]).to_csv(marker_map)
        simulation.lines[["parent1", "parent2"]].dropna().to_csv(pedigree)
        programme = Programme.init(folder, trials=trials, genotypes=genotypes, maps=marker_map, pedigree=pedigree)
    _describe_traits(folder / SETTINGS_FILE)
    simulation.lines[["cohort", "family"]].to_csv(folder / "inputs" / "lines.csv")
    simulation.true_values.round(3).to_csv(folder / "true_values.csv")
    return programme


def _describe_traits(path: Path) -> None:
    """Fill in the two lines that `init` leaves to the breeder under each trait."""
    text = path.read_text(encoding="utf-8")
    for trait, (better, unit) in TRAITS.items():
        text = re.sub(rf"(\[traits.{trait}]\n.*\n)#.*\n#.*", rf'\1better = "{better}"\nunit = "{unit}"', text)
    path.write_text(text, encoding="utf-8")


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
