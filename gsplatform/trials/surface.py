"""A smooth field trend: two-dimensional P-splines in their ANOVA form (Lee, Durban and Eilers 2013)."""

import numpy as np
from scipy import linalg
from scipy.interpolate import BSpline

from gsplatform.arrays import FloatArray

MOST_SEGMENTS = 20
MOST_CROSSED_WAVES = 9
"""Products use only the smoothest waves of each direction. The penalty leaves the others almost nothing."""
FEWEST_POSITIONS = 4


def surface_terms(rows: FloatArray, columns: FloatArray) -> dict[str, FloatArray]:
    """Return the columns of each smooth term, scaled so that their effects are independent."""
    down, across = _standardised(rows), _standardised(columns)
    (row_waves, row_roughness), (column_waves, column_roughness) = _waves(rows), _waves(columns)
    along_rows, along_columns = row_waves / np.sqrt(row_roughness), column_waves / np.sqrt(column_roughness)
    few = slice(MOST_CROSSED_WAVES)
    both = row_waves[:, few, None] * column_waves[:, None, few]
    both /= np.sqrt(row_roughness[few, None] + column_roughness[None, few])
    terms = {
        "trend:plane": np.column_stack([down, across, down * across]),
        "trend:rows": along_rows,
        "trend:columns": along_columns,
        "trend:rows by slope": along_rows[:, few] * across[:, None],
        "trend:columns by slope": along_columns[:, few] * down[:, None],
        "trend:rows by columns": both.reshape(len(rows), -1),
    }
    centred = {name: basis - basis.mean(axis=0) for name, basis in terms.items() if basis.shape[1]}
    return {name: basis / np.sqrt(np.square(basis).sum() / len(basis)) for name, basis in centred.items()}


def _standardised(positions: FloatArray) -> FloatArray:
    return (positions - positions.mean()) / positions.std()


def _waves(positions: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the penalised part of a cubic B-spline basis, smoothest first, and each wave's penalty."""
    distinct = len(np.unique(positions))
    if distinct < FEWEST_POSITIONS:
        return np.zeros((len(positions), 0)), np.zeros(0)
    segments = min(distinct // 2, MOST_SEGMENTS)
    unit = (positions - positions.min()) / np.ptp(positions)
    basis = BSpline.design_matrix(unit, np.arange(-3, segments + 4) / segments, 3).toarray()
    differences = np.diff(np.eye(segments + 3), 2, axis=0)
    roughness, vectors = linalg.eigh(differences.T @ differences)
    return basis @ vectors[:, 2:], roughness[2:]
