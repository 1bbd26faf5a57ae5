"""The covariance of a cross's progeny, in closed form.

In inbred progeny of an F1, the parental origins of two loci have a correlation that is a polynomial in
rho = exp(-2 Morgans), Haldane's 1 - 2r. So the variance of any cross is a quadratic form in its parents, and one
matrix of parents by parents serves all crosses.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from gsplatform.arrays import FloatArray, IntArray, blocks
from gsplatform.errors import count_of

ASSUMED_LENGTH = 150.0
SELFINGS = 20
"""Generations that stand for endless selfing. The correlations are then within a millionth of the limit."""
ORIGIN_CORRELATION = {"dh": np.array([0.0, 1.0]), "ril": np.r_[0, 0.5 ** np.arange(1, SELFINGS), 0.5 ** (SELFINGS - 1)]}
"""Coefficients by power of rho. That of recombinant inbred lines sums to (1 - 2r) / (1 + 2r)."""
PROGENY = (*ORIGIN_CORRELATION, "f1")


@dataclass(frozen=True)
class Linkage:
    """Markers in map order."""

    order: IntArray
    with_previous: FloatArray
    """Each one's rho with the one before; 0 where a chromosome starts."""
    assumed: list[str]
    """What the map did not say, in sentences."""

    @classmethod
    def of(cls, places: pd.DataFrame) -> Self:
        """Take centimorgans where they are given, interpolate between them by position, and guess the rest."""
        places = places.reset_index(drop=True)
        centimorgans, stretched = places["centimorgans"].where(places["chromosome"].notna()), 0
        for _, own in places.dropna(subset="position").sort_values("position").groupby("chromosome"):
            anchors, position = own.dropna(subset="centimorgans"), own["position"]
            if len(anchors) > 1:
                guess = np.interp(position, anchors["position"], anchors["centimorgans"])
                centimorgans[own.index] = own["centimorgans"].fillna(pd.Series(guess, own.index))
            elif np.ptp(position) > 0 and centimorgans[places["chromosome"] == own["chromosome"].iloc[0]].count() < 2:
                centimorgans[own.index] = (position - position.min()) / np.ptp(position) * ASSUMED_LENGTH
                stretched += 1
        ordered = places.assign(centimorgans=centimorgans).sort_values(["chromosome", "centimorgans"], kind="stable")
        gaps = ordered["centimorgans"].diff().where(ordered["chromosome"] == ordered["chromosome"].shift())
        assumed = [
            f"There is no genetic map of {count_of(stretched, 'chromosome')}, so each is taken as "
            f"{ASSUMED_LENGTH:g} cM long, with even recombination along its positions. If you have a genetic map, "
            "call its column cM."
        ] * bool(stretched)
        if unplaced := int(centimorgans.isna().sum()):
            assumed.append(
                f"{unplaced:,} of the {len(places):,} markers have no place on a map, and are taken as unlinked. "
                "That tends to understate the variance of crosses, and leaves their means as they are."
            )
        return cls(ordered.index.to_numpy(), np.exp(-gaps.fillna(np.inf).to_numpy() / 50), assumed)

    def correlate(self, values: FloatArray, coefficients: FloatArray) -> FloatArray:
        """Multiply markers by parents, in map order, by the markers' correlations. It takes a sweep each way."""
        powers = np.flatnonzero(coefficients)
        decay, weights = self.with_previous[:, None, None] ** powers[:, None], coefficients[powers]
        result, carried = -weights.sum() * values, np.zeros((len(powers), values.shape[1]))
        for marker in range(len(values)):
            carried *= decay[marker]
            carried += values[marker]
            result[marker] += weights @ carried
        carried[:] = 0
        for marker in reversed(range(len(values))):
            carried += values[marker]
            result[marker] += weights @ carried
            carried *= decay[marker]
        return result


def shares(crosses: IntArray) -> FloatArray:
    """Return what each of a cross's three parents gives. A third parent of -1 makes it a two-way cross."""
    return np.where(crosses[:, 2:] < 0, [0.5, 0.5, 0.0], [0.25, 0.25, 0.5])


def parent_contributions(crosses: pd.DataFrame) -> pd.DataFrame:
    """Return parent, contribution and n_crosses, the largest first, for three columns of parents' names."""
    given = shares(np.where(crosses.isna(), -1, 0)).ravel() / max(len(crosses), 1)
    links = pd.DataFrame({"parent": crosses.to_numpy().ravel(), "share": given, "cross": np.arange(len(given)) // 3})
    found = links.astype({"parent": "str"}).groupby("parent", as_index=False)
    table = found.agg(contribution=("share", "sum"), n_crosses=("cross", "nunique")).round(12)
    return table.sort_values("contribution", ascending=False, kind="stable", ignore_index=True)


def covariances(
    dosages: FloatArray, effects: FloatArray, crosses: IntArray, linkage: Linkage, progeny: str, ploidy: int = 2
) -> FloatArray:
    """Return crosses by traits: the covariance among progeny of each trait with the first.

    `dosages` are parents by markers, and `effects` markers by traits. A row of `crosses` is (A, B, -1) for A/B, and
    (A, B, C) for A/B//C. Phase is unknown, so a parent's heterozygous markers segregate independently.
    """
    own = (dosages * (ploidy - dosages)) @ (effects * effects[:, :1])
    within_parents = np.einsum("cp,cpt->ct", shares(crosses), own[crosses])
    if progeny == "f1":
        return within_parents / (2 * (ploidy - 1))
    by_marker, effects = (dosages - dosages.mean(axis=0)).T[linkage.order], effects[linkage.order]
    inbreeding, (a, b, c) = ORIGIN_CORRELATION[progeny], crosses.T

    def products(coefficients: FloatArray) -> FloatArray:
        linked, found = linkage.correlate(by_marker * effects[:, :1], coefficients), []
        for effect in effects.T:
            parts = blocks(*by_marker.shape)
            found.append(sum((by_marker[part] * effect[part, None]).T @ linked[part] for part in parts))
        both_ways = np.stack(found, axis=-1)
        return (both_ways + both_ways.swapaxes(0, 1)) / 2

    def apart(gram: FloatArray, one: IntArray, other: IntArray) -> FloatArray:
        return (gram[one, one] + gram[other, other] - 2 * gram[one, other]) / 4

    gram = products(inbreeding)
    between = apart(gram, a, b)
    if (three := c >= 0).any():
        # The F1's gamete varies by rho, and segregates again against the third parent: rho (1 + inbreeding) in all.
        first = products(np.r_[0, 1, inbreeding[1:]])
        a, b, c = a[three], b[three], c[three]
        between[three] = (apart(gram, a, c) + apart(gram, b, c)) / 2 + (apart(first, a, b) - between[three]) / 4
    return between + within_parents
