"""Scan markers for association with a trait."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from gsplatform.errors import InputError
from gsplatform.programme.folder import Folder

if TYPE_CHECKING:
    import pandas as pd


class Associating(Folder):
    """Part of `Programme`."""

    def associate(
        self,
        traits: str | Sequence[str] = (),
        *,
        method: str = "emma",
        components: int = 0,
        min_maf: float = 0.05,
        fdr: float = 0.1,
        cycle: str | None = None,
    ) -> "pd.DataFrame":
        """Test each marker for some traits, by default all, and return the rows that table associations gains."""
        from gsplatform.analyses.associate import ANALYSIS

        if not 0 < fdr <= 1:
            raise InputError(f"fdr is {fdr}, but a false discovery rate lies above 0 and up to 1. For 10%, give 0.1.")
        request = {"traits": [traits] if isinstance(traits, str) else sorted(set(traits)), "method": method}
        numbers = {"components": components, "min_maf": float(min_maf), "fdr": float(fdr)}
        version = ANALYSIS.run(self.store, request | numbers, cycle)
        return version.table("associations").assign(version=version.id)
