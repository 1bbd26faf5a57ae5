"""What several test modules need: small data sets, and the slow, obvious formulas."""

import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import optimize

import gsplatform as gs
from gsplatform.simulate.field import randomised_blocks, soil_trend
from gsplatform.simulate.programme import Scheme, simulate
from gsplatform.trials.observations import Observations
from gsplatform.trials.single import TrialOptions, analyse_trial

REPOSITORY = Path(__file__).parents[1]
SHARED = REPOSITORY.parent / "shared"
DATA = Path(__file__).parent / "data"
SMALL = Scheme(
    cycles=3, first_year=2020, lines_per_cycle=30, candidates=10, parents=6, markers=120, traits=1, locations=1
)


@cache
def small_simulation():
    return simulate(SMALL, seed=3)


def write_inputs(folder, plots, genotypes):
    folder.mkdir(parents=True, exist_ok=True)
    plots.to_csv(folder / "plots.csv", index=False)
    write_calls(genotypes.to_frame(), folder / "calls.csv")
    return {"trials": folder / "plots.csv", "genotypes": folder / "calls.csv"}


def write_calls(frame, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    frame.rename_axis(index="line", columns=None).to_csv(path, float_format="%g")


def edit_csv(path, change):
    """Rewrite a CSV file through a function of its cells as text."""
    frame = pd.read_csv(path, dtype=str, keep_default_na=False)
    changed = change(frame)
    (frame if changed is None else changed).to_csv(path, index=False)


def set_cell(path, row, column, text):
    """Change one cell, by the row number that a spreadsheet shows."""

    def change(frame):
        frame.loc[row - 2, column] = text

    edit_csv(path, change)


def add_settings(programme, text, under=None):
    path = programme.folder / "gsplatform.toml"
    old = path.read_text()
    path.write_text(old.replace(f"{under}\n", f"{under}\n{text}\n", 1) if under else f"{old}\n{text}\n")


def command(*words, **options):
    return subprocess.run(
        [sys.executable, "-m", "gsplatform", *map(str, words)], capture_output=True, text=True, **options
    )


def model_versions(programme):
    return dict(programme.sql("SELECT cycle, model_version FROM models WHERE trait = 'yield'").to_numpy())


def stored_versions(programme):
    return {path.name for path in (programme.folder / "store" / "versions").iterdir()}


def random_genotypes(seed, lines, markers, *, ploidy=2, missing=0.0):
    rng = np.random.default_rng(seed)
    dosages = rng.binomial(ploidy, rng.uniform(0.1, 0.9, markers), (lines, markers)).astype(float)
    dosages[rng.random(dosages.shape) < missing] = np.nan
    frame = pd.DataFrame(dosages, [f"L{n:03}" for n in range(lines)], [f"M{n:03}" for n in range(markers)])
    return gs.Genotypes.from_frame(frame, ploidy=ploidy)


def random_values(seed, genotypes, heritability=0.6):
    rng = np.random.default_rng(seed)
    frame = genotypes.to_frame().astype(float)
    genetic = frame.fillna(frame.mean()).fillna(0) @ rng.normal(size=frame.shape[1])
    return 10 + genetic / genetic.std() + rng.normal(0, np.sqrt(1 / heritability - 1), len(frame))


def as_plots(frame):
    """Fill in the columns that the trial analysis takes and a test does not care about."""
    absent = {name: np.nan for name in ("rep", "block", "row", "col", "se") if name not in frame}
    flags = {name: False for name in ("is_check", "is_kept") if name not in frame}
    covariates = {} if "covariates" in frame else {"covariates": [[]] * len(frame)}
    return frame.assign(**absent, **flags, **covariates)


def one_hot(labels):
    return pd.get_dummies(pd.Series(np.asarray(labels))).to_numpy(float)


def dense_projection(covariance, fixed):
    inverse = np.linalg.inv(covariance)
    return inverse - inverse @ fixed @ np.linalg.pinv(fixed.T @ inverse @ fixed, rcond=1e-10) @ fixed.T @ inverse


def dense_reml(response, fixed, covariances, known=0.0):
    """Maximise the likelihood of the error contrasts, written out in full."""
    left, singular, _ = np.linalg.svd(fixed)
    contrasts = left[:, (singular > 1e-9).sum() :]

    def deviance(roots):
        covariance = contrasts.T @ (known + sum(r**2 * c for r, c in zip(roots, covariances, strict=True))) @ contrasts
        errors = contrasts.T @ response
        return np.linalg.slogdet(covariance)[1] + errors @ np.linalg.solve(covariance, errors)

    start = np.full(len(covariances), np.std(contrasts.T @ response) / 2)
    return optimize.minimize(deviance, start, method="BFGS", jac="3-point", options={"gtol": 1e-8}).x ** 2


def observe(plots, **options):
    """Analyse each trial of a frame with cycle, trial and location, and join the results."""
    records, loadings = [], []
    for (cycle, trial, location), rows in as_plots(plots).groupby(["cycle", "trial", "location"]):
        if rows["value"].nunique() > 1:
            analysis = analyse_trial(rows, TrialOptions(**options))
            records.append(analysis.records().assign(cycle=cycle, trial=trial, location=location))
            loadings.append(analysis.loadings)
    return Observations.from_trials(records, loadings)


def field(seed, lines=40, reps=2, trend=0.0, error=1.0):
    rng = np.random.default_rng(seed)
    truth = pd.Series(rng.normal(size=lines), [f"G{number:03}" for number in range(lines)])
    plots = randomised_blocks(rng, list(truth.index), reps)
    soil = trend * soil_trend(rng, plots)
    return plots.assign(value=20 + plots["line"].map(truth) + soil + rng.normal(0, error, len(plots))), truth


def leave_memory(monkeypatch, size):
    monkeypatch.setattr("gsplatform.memory.ALWAYS_ALLOWED", 0)
    monkeypatch.setattr("gsplatform.memory.memory_left", lambda: size)
