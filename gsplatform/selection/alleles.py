"""Named markers' calls, and whether they are the ones that a rule requires."""

import numpy as np
import pandas as pd

from gsplatform.errors import InputError
from gsplatform.markers.genotypes import Genotypes


def _dosages(genotypes: Genotypes, marker: str) -> tuple[pd.Series, str, str]:
    one = genotypes.select(markers=[marker])
    return one.to_frame()[marker].round(), *one.panel.loc[marker, ["counted", "other"]]


def spelt_calls(genotypes: Genotypes, marker: str) -> pd.Series:
    """Return each line's call as `A/G`, or as its dosage where the alleles have no names."""
    dosages, counted, other = _dosages(genotypes, marker)
    spellings = {
        copies: "/".join([counted] * copies + [other] * (genotypes.ploidy - copies)) if counted else str(copies)
        for copies in range(genotypes.ploidy + 1)
    }
    return dosages.map(spellings)


def carries(genotypes: Genotypes, marker: str, wanted: str) -> pd.Series:
    """Return 1 for the lines that have what is wanted, 0 for the others, and NaN for those with no call.

    `A` asks for at least one copy, `A/A` for two and `A/G` for one of each. `2` or `1,2` lists dosages.
    """
    dosages, counted, other = _dosages(genotypes, marker)
    copies, listed = wanted.upper().split("/"), wanted.replace(" ", "").split(",")
    named = [allele.upper() for allele in (counted, other) if allele]
    if set(copies) <= set(named) and len(copies) <= genotypes.ploidy:
        has = dosages.between(copies.count(counted.upper()), genotypes.ploidy - copies.count(other.upper()))
    elif not named and set(listed) <= {str(dosage) for dosage in range(genotypes.ploidy + 1)}:
        has = dosages.isin(map(int, listed))
    elif named:
        raise InputError(
            f"{marker} has the alleles {' and '.join(named)}, so it cannot be {wanted}. "
            f"Write {marker}={named[0]} for at least one copy, or {marker}={named[0]}/{named[0]} for two."
        )
    else:
        raise InputError(
            f"The genotype files do not name the alleles of {marker}. List the dosages to keep, "
            f"from 0 to {genotypes.ploidy}, as in {marker}={genotypes.ploidy} or {marker}=1,2."
        )
    return has.astype(np.float64).mask(dosages.isna())
