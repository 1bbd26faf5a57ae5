"""Whether rivals that were scored on the same lines differ by more than chance."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from string import ascii_lowercase

import numpy as np
import pandas as pd
from scipy import special

from gsplatform.validation.scores import CONFIDENCE, Ability, critical_t

NEGLIGIBLE = 1e-9
COLUMNS = ["rival", "other_rival", "ability_difference", "difference_se", "least_significant_difference", "p_value"]


@dataclass(frozen=True)
class Difference:
    """One predictive ability less another."""

    difference: float
    se: float
    least_significant: float
    p_value: float


def paired_test(first: Ability, second: Ability) -> Difference:
    """Test on Fisher's z, two-sided. The unit is the line, however many repeats and trials scored it."""
    influence = first.influence.sub(second.influence, fill_value=0)
    gap, error = first.z - second.z, max(float(np.linalg.norm(influence)), NEGLIGIBLE)
    p_value = float(2 * special.stdtr(len(influence) - 3, -abs(gap) / error))
    difference = first.value - second.value
    se = error * (difference / gap if abs(gap) > NEGLIGIBLE else 1 - first.value**2)
    return Difference(difference, se, critical_t(len(influence)) * se, p_value)


def compare(abilities: Mapping[str, Ability]) -> pd.DataFrame:
    """Test every pair, the better of the two first."""
    pairs = combinations(_best_first(abilities), 2)
    rows = [(one, other, *vars(paired_test(abilities[one], abilities[other])).values()) for one, other in pairs]
    return pd.DataFrame(rows, columns=COLUMNS)


def lsd_groups(abilities: Mapping[str, Ability], comparisons: pd.DataFrame) -> dict[str, str]:
    """Give letters such that two rivals share one just if they do not differ."""
    names = _best_first(abilities)
    groups = {frozenset(names)}
    for pair in comparisons[comparisons["p_value"] < 1 - CONFIDENCE][["rival", "other_rival"]].to_numpy():
        groups = {group - {name} if group >= {*pair} else group for group in groups for name in pair}
        groups = {group for group in groups if not any(group < other for other in groups)}
    ordered = sorted(groups, key=lambda group: sorted(map(names.index, group)))
    letters = [ascii_lowercase[at % 26] + str(at // 26 or "") for at in range(len(ordered))]
    return {
        name: "".join(letter for letter, group in zip(letters, ordered, strict=True) if name in group) for name in names
    }


def _best_first(abilities: Mapping[str, Ability]) -> list[str]:
    return sorted(abilities, key=lambda name: -abilities[name].value)
