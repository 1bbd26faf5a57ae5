"""What lines are ranked on: one trait, or an index of several by weights or by desired gains."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from gsplatform.errors import InputError, some_of

SIGNS = {"higher": 1.0, "lower": -1.0}
SMALLEST_EIGENVALUE = 1e-8
"""Of the traits' correlations. Below it, their gains cannot be set apart."""
Better = str | Mapping[str, str] | None


class Statement(BaseModel):
    """Part of a rule, as plain JSON."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)

    @classmethod
    def checked(cls, **values: Any) -> Self:
        """Make it from what a user gave."""
        try:
            return cls(**values)
        except ValidationError as error:
            problems = (f"{' '.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
            raise InputError(f"The rule is wrong. {'; '.join(problems)}.") from None


def direction(trait: str, better: Better, directions: Mapping[str, str | None]) -> str:
    """Return whether higher or lower is better: as given, or else as in the settings' `directions`."""
    found = (better if isinstance(better, str) else (better or {}).get(trait)) or directions.get(trait)
    if found is None:
        raise InputError(
            f"Say whether higher or lower {trait} is better: --better {trait}=higher or --better {trait}=lower. "
            f'Or add better = "higher" or "lower" under [traits.{trait}] in gsplatform.toml, and run.'
        )
    if found.lower() not in SIGNS:
        raise InputError(f'--better takes higher or lower, not "{found}".')
    return found.lower()


class Goal(Statement):
    """Sizes are never negative, so that only `better` can say which way a trait counts."""

    kind: Literal["trait", "weights", "weights per unit", "gains"]
    sizes: dict[str, Annotated[float, Field(ge=0)]]
    better: dict[str, Literal["higher", "lower"]]

    @classmethod
    def stated(
        cls,
        *,
        trait: str | None = None,
        better: Better = None,
        weights: Mapping[str, float] | None = None,
        gains: Mapping[str, float] | None = None,
        per_unit: bool = False,
        directions: Mapping[str, str | None],
    ) -> Self:
        """Make it from a user's words. `directions` has every trait of the settings, with its `better` if any."""
        if sum(map(bool, (trait, weights, gains))) != 1:
            raise InputError("Say what to rank on, with just one of --trait T, --weight T=W and --gain T=G.")
        if per_unit and not weights:
            raise InputError("--per-unit goes with --weight. Gains are in the traits' units already.")
        sizes = {trait: 1.0} if trait else dict(weights or gains or {})
        named = [*sizes, *(better if isinstance(better, Mapping) else ())]
        if unknown := [name for name in named if name not in directions]:
            raise InputError(f"There is no trait {unknown[0]}. There are: {some_of(directions, 30)}.")
        if any(size < 0 for size in sizes.values()) or not any(sizes.values()):
            raise InputError("Give weights and gains as positive sizes, and the direction with --better T=lower.")
        if isinstance(better, str) and len(sizes) > 1:
            raise InputError(f"With several traits, name each direction, as in --better {next(iter(sizes))}={better}.")
        kind = "trait" if trait else "gains" if gains else "weights per unit" if per_unit else "weights"
        ways = {name: direction(name, better, directions) for name, size in sizes.items() if size}
        return cls.checked(kind=kind, sizes=sizes, better=ways)

    @property
    def traits(self) -> list[str]:
        """The traits that it needs."""
        return list(self.sizes)

    def coefficients(self, values: pd.DataFrame, spreads: pd.Series) -> pd.Series:
        """Return what one unit of each trait adds to an index in which higher is better.

        `values` are the candidates' predictions by trait, and `spreads` the traits' genetic standard deviations.
        """
        signed = pd.Series(
            {name: size * SIGNS[self.better[name]] if size else 0.0 for name, size in self.sizes.items()}
        )
        if self.kind == "gains":
            return _for_gains(values[self.traits].dropna(), signed)
        if self.kind == "weights":
            return (signed / spreads[self.traits].where(spreads > 0)).fillna(0.0)
        return signed

    def __str__(self) -> str:
        if self.kind == "trait":
            return f"{self.traits[0]}, {self.better[self.traits[0]]} is better"
        parts = ", ".join(f"{name} {size:g} ({self.better.get(name, 'held')})" for name, size in self.sizes.items())
        units = {"weights": "weights per genetic standard deviation", "gains": "desired gains"}
        return f"an index with {units.get(self.kind, self.kind)}: {parts}"


def _for_gains(values: pd.DataFrame, gains: pd.Series) -> pd.Series:
    """Selection on b moves the true values by Var(predictions) b, so solve that for b (Pesek and Baker 1969)."""
    correlation = values.corr().to_numpy()
    if not np.isfinite(correlation).all() or np.linalg.eigvalsh(correlation)[0] < SMALLEST_EIGENVALUE:
        raise InputError(
            f"The candidates' predictions of {some_of(gains.index)} do not vary apart from each other, so no index "
            "gives those gains. Take a larger pool or fewer traits, or use --weight."
        )
    spread = values.std()
    standard = np.linalg.solve(correlation, gains / spread)
    return standard / np.sqrt(standard @ correlation @ standard) / spread


def index_reliability(reliabilities: pd.DataFrame, coefficients: pd.Series, spreads: pd.Series) -> pd.Series:
    """Return each line's reliability for an index, taking the traits as uncorrelated."""
    shares = np.square(coefficients * spreads[coefficients.index])
    shares = shares / shares.sum() if shares.any() else shares + 1 / len(shares)
    return reliabilities[shares.index] @ shares
