"""Neighbour joining (Saitou and Nei 1987)."""

import numpy as np
import pandas as pd

from gsplatform.arrays import FloatArray


def neighbour_joining(distances: FloatArray) -> pd.DataFrame:
    """Return node, parent_node, branch_length, tree_x and tree_y. The tips come first, and the root last.

    The root halves the last branch, and has no meaning. Negative lengths are set to zero.
    """
    tips = len(distances)
    parents, lengths = np.full(2 * tips - 1, -1), np.zeros(2 * tips - 1)
    left, nodes, children = distances.astype(float), np.arange(tips), {}
    for fork in range(tips, 2 * tips - 1):
        remoteness = left.sum(axis=1) / max(len(left) - 2, 1)
        # Rounded, since the last joins tie exactly and noise should not decide them.
        criterion = (left - remoteness - remoteness[:, None]).round(10)
        np.fill_diagonal(criterion, np.inf)
        one, other = divmod(int(criterion.argmin()), len(left))
        near = (left[one, other] + remoteness[one] - remoteness[other]) / 2
        children[fork] = pair = nodes[[one, other]]
        parents[pair], lengths[pair] = fork, np.maximum([near, left[one, other] - near], 0)
        left[one] = left[:, one] = (left[one] + left[other] - left[one, other]) / 2
        nodes[one] = fork
        left, nodes = np.delete(np.delete(left, other, 0), other, 1), np.delete(nodes, other)

    widths, depths, starts = np.ones(len(parents)), np.zeros(len(parents)), np.zeros(len(parents))
    for fork, pair in children.items():
        widths[fork] = widths[pair].sum()
    for fork, pair in reversed(children.items()):
        depths[pair], starts[pair] = depths[fork] + lengths[pair], starts[fork] + np.array([0, widths[pair[0]]])
    for fork, pair in children.items():
        starts[fork] = starts[pair].mean()
    table = {"node": np.arange(len(parents)), "parent_node": pd.Series(parents, dtype="Int64").mask(parents < 0)}
    return pd.DataFrame(table | {"branch_length": lengths, "tree_x": depths, "tree_y": starts})
