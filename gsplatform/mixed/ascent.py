"""Newton's method in a trust region, for likelihoods whose every evaluation is costly."""

from collections.abc import Callable
from typing import Protocol, TypeVar

import numpy as np
from scipy import linalg, optimize

from gsplatform.arrays import FloatArray

MOST_EVALUATIONS = 200
FLATTEST = 1e-3
"""The least curvature that is believed, for parameters of about unit size."""
SMALLEST_RADIUS = 1e-7


class Point(Protocol):
    """A likelihood at one value of its parameters."""

    @property
    def height(self) -> float:
        """The logarithm of the likelihood."""

    def slopes(self) -> tuple[FloatArray, FloatArray]:
        """Return the gradient, and a positive semi-definite stand-in for minus the Hessian."""


Reached = TypeVar("Reached", bound=Point)


def ascend(evaluate: Callable[[FloatArray], Reached], start: FloatArray, *, tolerance: float) -> tuple[Reached, bool]:
    """Climb until a full step promises less than `tolerance`. Return the top, and whether it was reached."""
    position, point, radius = start, evaluate(start), np.sqrt(len(start)) / 8
    gradient, information = point.slopes()
    for _ in range(MOST_EVALUATIONS):
        curvatures, axes = linalg.eigh(information)
        curvatures, pulls = np.maximum(curvatures, FLATTEST), gradient @ axes
        if pulls @ (pulls / curvatures) < 2 * tolerance:
            return point, True
        step = _within(radius, pulls, curvatures)
        promised, length = pulls @ step - 0.5 * curvatures @ np.square(step), float(np.linalg.norm(step))
        # A rejected point lets go of its matrices before the next one is made.
        trial = point
        try:
            trial = evaluate(position + axes @ step)
            gained = trial.height - point.height
        except linalg.LinAlgError:
            gained = -np.inf
        if gained > 0:
            position, point = position + axes @ step, trial
            gradient, information = point.slopes()
        radius = (
            max(radius, 2 * length) if gained > 0.6 * promised else radius if gained > 0.2 * promised else length / 3
        )
        if radius < SMALLEST_RADIUS or (0 <= gained < tolerance and promised < tolerance):
            return point, True
    return point, False


def _within(radius: float, pulls: FloatArray, curvatures: FloatArray) -> FloatArray:
    """Return the best step of at most `radius`, along the axes of the curvature."""

    def excess(damping: float) -> float:
        return float(np.linalg.norm(pulls / (curvatures + damping))) - radius

    damping = optimize.brentq(excess, 0, 2 * np.linalg.norm(pulls) / radius, rtol=1e-3) if excess(0) > 0 else 0.0
    return pulls / (curvatures + damping)
