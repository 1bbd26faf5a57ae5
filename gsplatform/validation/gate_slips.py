"""Spreadsheet slips that leave relatives' values side by side, and so still look like genetics.

The order of a file's rows must change no result, so the usual orders of a field book are tried in its place.
"""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from natsort import natsorted
from scipy import special

from gsplatform.arrays import IntArray
from gsplatform.validation.gate_evidence import SHARES, plot_scores, replicate_log_ratios

SHIFT_MARGIN = 5.0
"""The log Bayes factor by which shifted values must beat those given, and beat chance."""
SORTED_CORRELATION = 0.98
ORDERS = {
    "plot number": ["plot"],
    "rep and plot number": ["rep", "plot"],
    "row and column": ["row", "col"],
    "column and row": ["col", "row"],
    "rep and name": ["rep", "line"],
    "name": ["line", "rep"],
}


def find_slip(plots: pd.DataFrame, evidence: Callable[[pd.Series], float]) -> str | None:
    """Say how a trial's values were sorted or shifted, if they were.

    `plots` has line, value, plot, rep, row and col. `evidence` gives the log Bayes factor of line means.
    """
    plots = plots.reset_index(drop=True)
    ranks = pd.DataFrame({name: _natural_ranks(plots[name]) for name in ("line", "plot", "rep", "row", "col")})
    orders = dict(_orders(ranks))
    for name, order in orders.items():
        values = plots["value"].iloc[order].rank().to_numpy()
        if np.ptp(values) and abs(np.corrcoef(values, np.arange(len(values)))[0, 1]) > SORTED_CORRELATION:
            return f"its values run from one extreme to the other in order of {name}, as if sorted on their own"

    scores, (codes, lines) = plot_scores(plots), pd.factorize(plots["line"])

    def fit(rows: IntArray) -> float:
        moved = pd.Series(scores.to_numpy()[rows])
        alike = special.logsumexp(replicate_log_ratios(moved, ranks["line"], SHARES), b=1 / len(SHARES))
        return evidence(pd.Series(np.bincount(codes, moved) / np.bincount(codes), lines)) + float(alike)

    to_beat = max(fit(np.arange(len(plots))), 0) + SHIFT_MARGIN
    best, name = max(((fit(rows), name) for name, rows in _shifts(orders, ranks)), default=(0, ""))
    return f"its values fit the names far better when moved {name}" if best > to_beat else None


def _natural_ranks(labels: pd.Series) -> pd.Series:
    """Number the labels in natural order. A missing one comes first."""
    known = natsorted(labels.dropna().unique())
    return labels.map(dict(zip(known, range(len(known)), strict=True))).astype("float64").fillna(-1)


def _orders(ranks: pd.DataFrame) -> Iterator[tuple[str, IntArray]]:
    seen = set()
    for name, keys in ORDERS.items():
        name = "name" if name == "rep and name" and ranks["rep"].nunique() == 1 else name
        # Ties would fall in order of value, as the store keeps them. A few, as of checks in name order, do no harm.
        if ranks.duplicated(keys).mean() <= (0.5 if "line" in keys else 0.05):
            order = ranks.sort_values([*keys, "plot", "row", "col"], kind="stable").index.to_numpy()
            if order.tobytes() not in seen:
                seen.add(order.tobytes())
                yield name, order


def _shifts(orders: dict[str, IntArray], ranks: pd.DataFrame) -> Iterator[tuple[str, IntArray]]:
    """Yield, for each way to undo a shift, the row whose value each row should have had."""
    runs = list(orders.items())
    if "name" in orders and ranks["rep"].nunique() > 1:
        # With a line's reps together, a shift of the names moves only its first or its last rep to another line.
        reps = ranks["rep"].to_numpy()[orders["name"]]
        runs += [("name", orders["name"][reps == rep]) for rep in (reps.min(), reps.max())]
    for name, order in runs:
        for step in (1, -1):
            rows = np.arange(len(ranks))
            rows[order] = np.roll(order, step)
            yield f"{'down' if step > 0 else 'up'} one row, in order of {name}", rows
