"""Scales on which a trait can be analysed, and the way back to its own."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import special

from gsplatform.arrays import FloatArray


@dataclass(frozen=True)
class Scale:
    """The `offset` is added first, and for the logit it widens the range from `low` to `high` at both ends."""

    name: Literal["plain", "log", "sqrt", "logit"] = "plain"
    offset: float = 0.0
    low: float = 0.0
    high: float = 1.0

    @property
    def _width(self) -> float:
        return self.high - self.low + 2 * self.offset

    def forward(self, values: FloatArray) -> FloatArray:
        """Return values on this scale: not finite where it has no place for them."""
        with np.errstate(all="ignore"):
            if self.name == "logit":
                return special.logit((values - self.low + self.offset) / self._width)
            return values if self.name == "plain" else {"log": np.log, "sqrt": np.sqrt}[self.name](values + self.offset)

    def back(self, values: FloatArray) -> FloatArray:
        """Return values on the trait's own scale. A mean comes back as a median."""
        if self.name == "logit":
            return special.expit(values) * self._width + self.low - self.offset
        if self.name == "sqrt":
            # The sign keeps the order of lines that are estimated below zero.
            return values * np.abs(values) - self.offset
        return values if self.name == "plain" else np.exp(values) - self.offset

    def slope(self, values: FloatArray) -> FloatArray:
        """Return what one unit of this scale is worth on the trait's own, which converts standard errors."""
        if self.name == "logit":
            return special.expit(values) * special.expit(-values) * self._width
        if self.name == "sqrt":
            return 2 * np.abs(values)
        return np.ones_like(values) if self.name == "plain" else np.exp(values)
