"""One trait's, or one environment's, part of a problem that has several."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from gsplatform.arrays import AnyArray, FloatArray, IntArray
from gsplatform.mixed.whitening import PlainProblem, Whitening


@dataclass(frozen=True, eq=False)
class Margin:
    """A plain problem, and which of all the lines its rows are."""

    rows: IntArray
    """In ascending order."""
    problem: PlainProblem

    @property
    def whitening(self) -> Whitening:
        return self.problem.whitening

    @property
    def noise_unit(self) -> float:
        """The standard deviation of the noise, if there were nothing else."""
        problem = self.problem
        squares = problem.response @ problem.response + problem.other_squares
        return float(np.sqrt(squares / problem.degrees_of_freedom))

    def genetic_unit(self, own_kinship: float) -> float:
        """Return the genetic standard deviation, if there were nothing else and the lines were unrelated."""
        return self.noise_unit / float(np.sqrt((own_kinship or 1.0) * np.square(self.whitening.weights).mean()))

    def reach(self, kinship: FloatArray) -> float:
        """Return the variance that one unit of genetic variance adds to the average contrast."""
        weights, removed = self.whitening.weights, np.zeros((len(kinship), len(self.whitening.kept)))
        removed[self.rows] = self.whitening.directions * np.outer(weights, np.sqrt(1 - np.square(self.whitening.kept)))
        trace = np.square(weights) @ kinship.diagonal()[self.rows] - np.vdot(removed, kinship @ removed)
        return max(float(trace), 0.0) / (len(self.rows) - 1)

    def gram(self, kinship: FloatArray) -> FloatArray:
        """Return H K H' for this margin's rows."""
        gram = kinship.copy() if len(self.rows) == len(kinship) else kinship[np.ix_(self.rows, self.rows)]
        self.whitening.sandwich(gram)
        return gram

    def between(self, other: Self, kinship: FloatArray) -> FloatArray:
        """Return H K H' for this margin's rows and the other's."""
        return self.whitening.apply(other.whitening.apply(kinship[np.ix_(other.rows, self.rows)]).T)

    def spread(self, solution: FloatArray, lines: int) -> FloatArray:
        """Return H' times a vector or matrix, with a zero for each line that has no record."""
        spread = np.zeros((lines, *solution.shape[1:]))
        spread[self.rows] = self.whitening.apply_transposed(solution)
        return spread

    def beyond_rows(self, variance: float) -> tuple[float, float, float]:
        """Return the log-likelihood, slope and information of the noise variance that the rows do not account for.

        That is the contrasts within lines, less the rows that fixed effects have used up.
        """
        extra, squares = self.problem.degrees_of_freedom - len(self.rows), self.problem.other_squares
        return (
            -0.5 * (extra * np.log(variance) + squares / variance),
            -0.5 * (extra / variance - squares / variance**2),
            0.5 * squares / variance**3,
        )


def shared_lines(margins: Sequence[Margin], lines: int) -> FloatArray:
    """Count the lines that each two margins have in common."""
    present = np.zeros((lines, len(margins)))
    for column, margin in zip(present.T, margins, strict=True):
        column[margin.rows] = 1
    return present.T @ present


def response_correlations(margins: Sequence[Margin], lines: int) -> FloatArray:
    """Return rough correlations of the responses, to start from. They may not be positive definite."""
    responses = np.zeros((lines, len(margins)))
    for column, margin in zip(responses.T, margins, strict=True):
        column[margin.rows] = margin.problem.response / (margin.problem.response.std() or 1.0)
    return np.clip(responses.T @ responses / np.maximum(shared_lines(margins, lines), 10), -1, 1)


def margin_arrays(margins: Sequence[Margin]) -> dict[str, AnyArray]:
    """Return margins as arrays of numbers."""
    arrays: dict[str, AnyArray] = {}
    for number, margin in enumerate(margins):
        problem = margin.problem
        parts = {"rows": margin.rows, "response": problem.response, "level_weights": problem.level_weights}
        parts["rest"] = np.array([problem.other_squares, problem.degrees_of_freedom, problem.base_level])
        arrays |= {f"{name} {number}": part for name, part in (parts | vars(margin.whitening)).items()}
    return arrays


def restore_margins(arrays: Mapping[str, AnyArray], count: int) -> list[Margin]:
    """Make margins again from their arrays."""
    margins = []
    for number in range(count):
        whitening = Whitening(*(arrays[f"{name} {number}"] for name in ("weights", "directions", "kept")))
        squares, freedom, level = map(float, arrays[f"rest {number}"])
        response, weights = arrays[f"response {number}"], arrays[f"level_weights {number}"]
        problem = PlainProblem(whitening, response, squares, int(freedom), weights, level)
        margins.append(Margin(arrays[f"rows {number}"].astype(np.intp), problem))
    return margins
