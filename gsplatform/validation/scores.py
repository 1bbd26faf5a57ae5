"""Scores of held-out predictions.

`pairs` has a row for each line, gebv and observed value. Lines are compared only within a cell, such as one trial in
one fold: differences between fields, or between the means of training sets, would swamp those between lines.

Where a cell must hold the predictions of several fits, the column `spread` puts them on one scale. A fit shrinks less
just when the lines that contradict it are held out, so their errors would otherwise count the most.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd
from scipy import special

from gsplatform.arrays import FloatArray, IntArray
from gsplatform.errors import InputError

FEWEST_LINES = 5
LEAST_HERITABILITY = 0.1
CONFIDENCE = 0.95
LARGEST_CORRELATION = 1 - 1e-9
Better: TypeAlias = Literal["higher", "lower"]


@dataclass(frozen=True)
class Selection:
    """The direction of selection, and the shares of the lines that are selected and discarded."""

    better: Better | None = None
    selected: float = 0.2
    discarded: float = 0.25

    def __post_init__(self) -> None:
        if self.better not in ("higher", "lower", None):
            raise InputError(f"`better` is higher or lower, not {self.better!r}.")
        if not (0 < self.selected < 1 and 0 < self.discarded < 1):
            raise InputError("The shares that are selected and discarded must lie between 0 and 1, such as 0.2.")


@dataclass(frozen=True, eq=False)
class Ability:
    """Correlations within cells, averaged by their numbers of lines."""

    value: float
    influence: pd.Series
    """What each line adds to the error of Fisher's z, over all its trials and repeats."""
    sharing: float = 1.0

    @property
    def n_lines(self) -> int:
        """The lines that were scored."""
        return len(self.influence)

    @property
    def z(self) -> float:
        """Fisher's z."""
        return float(np.arctanh(np.clip(self.value, -LARGEST_CORRELATION, LARGEST_CORRELATION)))

    @property
    def se(self) -> float:
        """The standard error of the value."""
        return float(np.linalg.norm(self.influence)) * (1 - self.value**2)

    @property
    def interval(self) -> tuple[float, float]:
        """Its 95% confidence interval.

        Where lines train each other's models, a pair's errors count twice, but a line's error times the others' signal
        counts four times. The upper limit supposes more signal than was seen, so it takes a variance between the two.
        """
        margin = critical_t(self.n_lines) * np.linalg.norm(self.influence)
        return float(np.tanh(self.z - margin)), float(np.tanh(self.z + margin * np.sqrt(2 - 1 / self.sharing)))


def critical_t(lines: int) -> float:
    """Return how many standard errors a confidence interval reaches to either side."""
    return float(special.stdtrit(lines - 3, (1 + CONFIDENCE) / 2))


def cells_of(pairs: pd.DataFrame, by: Sequence[str]) -> IntArray:
    """Number the cells that some columns form."""
    return pairs.groupby(list(by), sort=False).ngroup().to_numpy() if by else np.zeros(len(pairs), np.intp)


def ability(pairs: pd.DataFrame, by: Sequence[str] = ("trial",), *, sharing: float = 1.0) -> Ability | None:
    """Return the predictive ability, or None if no cell has five lines that differ.

    `sharing` multiplies its variance where the scored lines also train each other's models.
    """
    cells = cells_of(pairs, by)
    return _ability(pairs, cells, cells, sharing)


def ability_within_families(pairs: pd.DataFrame, by: Sequence[str], *, sharing: float = 1.0) -> Ability | None:
    """Return the same for deviations from the mean of each line's `family` in its cell."""
    pairs = pairs[pairs["family"].notna()]
    pairs = pairs[pairs.duplicated([*by, "family"], keep=False)]
    return _ability(pairs, cells_of(pairs, by), cells_of(pairs, [*by, "family"]), sharing)


def _deviations(values: pd.Series, groups: IntArray) -> FloatArray:
    # Taking one of each group's values off first leaves exact zeros where all are equal.
    numbers, member = values.to_numpy(float), np.zeros(groups.max(initial=0) + 1)
    member[groups] = numbers
    numbers = numbers - member[groups]
    return numbers - (np.bincount(groups, numbers) / np.bincount(groups))[groups]


def _ability(pairs: pd.DataFrame, cells: IntArray, groups: IntArray, sharing: float) -> Ability | None:
    if pairs.empty:
        return None
    gebv, speaks = pairs["gebv"], np.ones(len(pairs), bool)
    if "spread" in pairs:
        speaks = pairs["spread"].to_numpy() > 0
        gebv = (gebv / pairs["spread"]).where(speaks, 0)
    x, y = _deviations(gebv, groups), _deviations(pairs["observed"], groups)
    sizes = np.bincount(cells)
    freedom = np.rint(sizes - np.bincount(cells, 1 / np.bincount(groups)[groups]))
    x_spread, y_spread = (np.sqrt(np.bincount(cells, np.square(each)) / sizes) for each in (x, y))
    counted = ((freedom >= FEWEST_LINES - 1) & (y_spread > 0))[cells]
    if not counted.any():
        return None
    # A model that tells no lines apart scores zero.
    x, y = x / np.where(x_spread, x_spread, 1)[cells], y / np.where(y_spread, y_spread, 1)[cells]
    x *= np.sqrt(np.bincount(cells, speaks) / sizes)[cells]
    correlations = (np.bincount(cells, x * y) / sizes)[cells]
    value = float(np.clip(correlations[counted].mean(), -1, 1))
    small_sample = np.sqrt(sharing * sizes / np.maximum(freedom - 2, 1))[cells]
    # That zero is as unsure as any other correlation near zero.
    products = np.where(speaks & (x_spread[cells] > 0), x * y, y)
    parts = small_sample * (products - correlations * (x * x + y * y) / 2) / counted.sum()
    lines, names = pd.factorize(pairs["line"][counted])
    return Ability(value, pd.Series(np.bincount(lines, parts[counted]) / max(1 - value**2, 1e-9), names), sharing)


def score(
    pairs: pd.DataFrame, by: Sequence[str] = ("trial",), *, sharing: float = 1.0, selection: Selection | None = None
) -> dict[str, float] | None:
    """Return every score, or None if there is too little to score. One that cannot be known is NaN.

    Some need a further column: family; heritability (of the observed values, NaN where borrowed); reliability; pev;
    prediction_error (predicted less observed, at the level of the trial).
    """
    if (overall := ability(pairs, by, sharing=sharing)) is None:
        return None
    observed = pairs["observed"].groupby(cells_of(pairs, by))
    pairs = pairs[(observed.transform("size") >= FEWEST_LINES) & (observed.transform("nunique") > 1)]
    absent = [name for name in ("family", "heritability", "prediction_error") if name not in pairs]
    pairs = pairs.assign(**dict.fromkeys(absent, np.nan))
    cells = cells_of(pairs, by)
    x, y = _deviations(pairs["gebv"], cells), _deviations(pairs["observed"], cells)
    root = np.sqrt(pairs["heritability"].to_numpy(float)).mean()
    within = ability_within_families(pairs, by, sharing=sharing)
    within_low, within_high = within.interval if within else (np.nan, np.nan)
    found = {
        "n_lines": overall.n_lines,
        "n_trials": len(pairs.filter(["cycle", "trial"]).drop_duplicates()) if "trial" in pairs else 1,
        "predictive_ability": overall.value,
        "ability_se": overall.se,
        "ability_low": overall.interval[0],
        "ability_high": overall.interval[1],
        "within_family_ability": within.value if within else np.nan,
        "within_family_low": within_low,
        "within_family_high": within_high,
        "accuracy": overall.value / root if root**2 >= LEAST_HERITABILITY - 1e-12 else np.nan,
        "bias": pairs["prediction_error"].mean(),
        "calibration_slope": x @ y / (x @ x) if x.any() else np.nan,
    }
    if "reliability" in pairs:
        found["stated_accuracy"] = np.sqrt(pairs["reliability"].mean())
    if "pev" in pairs:
        found["expected_accuracy"] = np.sqrt(x @ x / (x @ x + pairs["pev"].sum())) if x.any() else 0.0
    return found | (_decisions(x, y, pairs["heritability"].to_numpy(float), cells, selection) if selection else {})


def _decisions(
    gebv: FloatArray, observed: FloatArray, heritability: FloatArray, cells: IntArray, selection: Selection
) -> dict[str, float]:
    """Compare selecting on the predictions with selecting on the observed values, both centred in their cells."""
    names = ["correct_decision_index", "selected_overlap", "genomic_response", "phenotypic_response"]
    if selection.better is None:
        return dict.fromkeys(names, np.nan)
    sign, sizes = 1 if selection.better == "higher" else -1, np.bincount(cells)[cells]
    grouped = pd.DataFrame({"gebv": -sign * gebv, "observed": -sign * observed}).groupby(cells)
    first, last = (grouped.rank(method=method).to_numpy().T for method in ("min", "max"))

    def chances(count: FloatArray) -> FloatArray:
        """Return whether each line is among the best by either value. Ties share the places that are left."""
        return np.clip((count - first + 1) / (last - first + 1), 0, 1)

    def count_of(share: float) -> FloatArray:
        return np.clip(np.floor(share * sizes + 0.5), 1, sizes - 1)

    kept, truly_kept = chances(sizes - count_of(selection.discarded))
    chosen, truly_chosen = chances(count_of(selection.selected))
    found = [
        np.mean(kept * truly_kept + (1 - kept) * (1 - truly_kept)),
        chosen @ truly_chosen / chosen.sum(),
        chosen @ observed / chosen.sum(),
        truly_chosen @ (heritability * observed) / chosen.sum(),
    ]
    return dict(zip(names, map(float, found), strict=True))


def prediction_errors(rows: pd.DataFrame, reference: pd.Series) -> pd.Series:
    """Return predicted less observed, with each trial's level taken from its `reference` rows. NaN if it has none.

    No model knows the level of a new field, but it does claim how new lines stand against the known ones there.
    """
    errors = rows["predicted"] - rows["observed"]
    return errors - errors.where(reference).groupby(cells_of(rows, ["cycle", "trial"])).transform("mean")
