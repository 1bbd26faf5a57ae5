"""Field trials: randomised layouts, and the soil under them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.random import Generator

from gsplatform.arrays import FloatArray

WAVES = 4


def randomised_blocks(rng: Generator, lines: Sequence[str], reps: int) -> pd.DataFrame:
    """Lay out complete replicates, one after the other, on a grid that is about square."""
    entries = np.concatenate([rng.permutation(lines) for _ in range(reps)])
    plots, columns = np.arange(len(entries)), int(np.ceil(np.sqrt(len(entries))))
    layout = {
        "plot": plots + 1,
        "rep": plots // len(lines) + 1,
        "row": plots // columns + 1,
        "col": plots % columns + 1,
    }
    return pd.DataFrame({"line": entries, **layout})


def soil_trend(rng: Generator, plots: pd.DataFrame) -> FloatArray:
    """Return a smooth surface with a variance of one: a few waves, each about as long as the field."""
    places = (plots[["row", "col"]] / plots[["row", "col"]].max()).to_numpy(float)
    surface = np.sin(places @ rng.normal(0, 4, (2, WAVES)) + rng.uniform(0, 2 * np.pi, WAVES)).sum(axis=1)
    return (surface - surface.mean()) / surface.std()
