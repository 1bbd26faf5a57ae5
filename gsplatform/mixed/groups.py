"""Covariance matrices that are block-diagonal by group, such as the records of each line."""

import numpy as np
from scipy import sparse

from gsplatform.arrays import BoolArray, FloatArray, IntArray, Matrix, blocks


class Groups:
    """The pairs of records that share a group. A block-diagonal matrix is one value for each pair."""

    def __init__(self, codes: IntArray) -> None:
        self.codes = codes
        self.count = int(codes.max()) + 1
        sizes = np.bincount(codes)
        order = np.argsort(codes, kind="stable")
        starts = np.cumsum(sizes) - sizes
        # Groups of one size are inverted together.
        self._batches: list[tuple[IntArray, slice]] = []
        rows, columns, filled = [], [], 0
        for size in np.unique(sizes):
            members = np.flatnonzero(sizes == size)
            records = order[starts[members, None] + np.arange(size)]
            rows.append(np.repeat(records, size, axis=1).ravel())
            columns.append(np.tile(records, size).ravel())
            self._batches.append((records, slice(filled, filled + len(rows[-1]))))
            filled += len(rows[-1])
        self.rows, self.columns = np.concatenate(rows), np.concatenate(columns)
        self._by_row = np.lexsort((self.columns, self.rows))
        self._pattern = (self.columns[self._by_row], np.concatenate([[0], np.cumsum(sizes[codes])]))

    def sharing(self, levels: IntArray) -> FloatArray:
        """Return 1 for the pairs that share a level of a factor. Negative levels match nothing."""
        left = levels[self.rows]
        return ((left == levels[self.columns]) & (left >= 0)).astype(float)

    def diagonal(self, values: FloatArray) -> FloatArray:
        """Return the pair values of a diagonal matrix."""
        return np.where(self.rows == self.columns, values[self.rows], 0.0)

    def matrix(self, pairs: FloatArray) -> sparse.csr_array:
        """Return pair values as a sparse matrix."""
        return sparse.csr_array((pairs[self._by_row], *self._pattern), shape=(len(self.codes),) * 2)

    def invert(self, pairs: FloatArray) -> tuple[FloatArray, float]:
        """Return the inverse, as pair values, and the log-determinant."""
        inverse, log_determinant = np.empty_like(pairs), 0.0
        for records, place in self._batches:
            if (size := records.shape[1]) == 1:
                inverse[place] = 1 / pairs[place]
                log_determinant += np.log(pairs[place]).sum()
            else:
                stack = pairs[place].reshape(-1, size, size)
                inverse[place] = np.linalg.inv(stack).ravel()
                log_determinant += np.linalg.slogdet(stack)[1].sum()
        return inverse, float(log_determinant)

    def sandwich(self, outer: FloatArray, design: Matrix, root: FloatArray) -> FloatArray:
        """Return the pair values of (A W R)(A W R)', given those of A, without forming the rest of it."""
        products = []
        for records, place in self._batches:
            size = records.shape[1]
            bread = outer[place].reshape(-1, size, size)
            for part in blocks(len(records), size * root.shape[1]):
                rows = (design[records[part].ravel()] @ root).reshape(*records[part].shape, root.shape[1])
                products.append((bread[part] @ (rows @ rows.transpose(0, 2, 1)) @ bread[part]).ravel())
        return np.concatenate(products)

    def weights(self, inverse: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return each record's weight in its group's mean, and the precision of each mean."""
        weights = np.bincount(self.rows, inverse, len(self.codes))
        precision = np.asarray(np.bincount(self.codes, weights, self.count), float)
        return weights / precision[self.codes], precision

    def absorb_means(self, inverse: FloatArray, fixed: BoolArray) -> tuple[FloatArray, float]:
        """Give the `fixed` groups a free mean: return the REML projection, and its log-determinant term."""
        shares, precision = self.weights(inverse)
        lost = shares[self.rows] * shares[self.columns] * (precision * fixed)[self.codes[self.rows]]
        return inverse - lost, float(np.log(precision[fixed]).sum())
