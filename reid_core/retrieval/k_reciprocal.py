"""k-reciprocal re-ranking (Zhong et al., 2017), exactly, with no matrix of all pairs.

Neighbours are found in blocks, and the sets and their weights are sparse matrices. Where the
authors' code leaves ties to its sort, a point is its own nearest and ties go to the lower index.
"""

import numpy as np
from scipy import sparse

from reid_core.config.rerank import RerankSettings
from reid_core.progress import Progress
from reid_core.retrieval.distances import Floats, Indices, Points, nearest_first


class KReciprocal:
    def __init__(self, points: Points, settings: RerankSettings, block_size: int) -> None:
        self._lambda = settings.lambda_
        count = min(max(settings.k1 + 1, settings.k2), points.count)
        neighbours, self._farthest = _search(points, count, block_size)
        weights = _weights(points, _expanded_sets(neighbours, settings.k1), self._farthest)
        local = neighbours[:, : settings.k2]
        weights = (_membership(local) @ weights / local.shape[1]).sorted_indices()
        self._query_weights = weights[: points.queries]
        self._gallery_by_member = weights[points.gallery].T.tocsr()

    def distances(self, queries: slice, squared: Floats) -> Floats:
        """(1 - λ)·(1 - m/(2 - m)) + λ·d for a block of queries, with m = Σ min(V(q), V(g))."""
        result = squared * (self._lambda / self._farthest[queries, None])
        result += 1 - self._lambda
        own = self._query_weights[queries]
        # One row for each member of each query's set, holding the gallery's weights on it.
        shared = self._gallery_by_member[own.indices]
        shared.data = np.minimum(shared.data, np.repeat(own.data, np.diff(shared.indptr)))
        by_query = sparse.csr_array(
            (np.ones(own.nnz), np.arange(own.nnz), own.indptr), (own.shape[0], own.nnz)
        )
        overlap = (by_query @ shared).tocoo()
        m = overlap.data
        result[overlap.row, overlap.col] -= (1 - self._lambda) * m / (2 - m)
        # Rounded, so that equal distances tie whatever the order in which they were summed.
        return result.round(12, out=result)


def _search(points: Points, count: int, block_size: int) -> tuple[Indices, Floats]:
    """Each point's `count` nearest, and the squared distance to its farthest."""
    neighbours = np.empty((points.count, count), np.intp)
    farthest = np.empty(points.count)
    with Progress("neighbours", points.count) as progress:
        for rows in points.blocks(points.count, block_size):
            for point, row in enumerate(points.squared_distances(rows, slice(None)), rows.start):
                farthest[point] = row.max() or 1  # all points may coincide
                row[point] = -1
                neighbours[point] = nearest_first(row, count)[:count]
            progress.advance(rows.stop - rows.start)
    return neighbours, farthest


def _membership(neighbours: Indices) -> sparse.csr_array:
    points, count = neighbours.shape
    return sparse.csr_array(
        (
            np.ones(neighbours.size, np.int32),
            np.sort(neighbours).ravel(),
            np.arange(points + 1) * count,
        ),
        (points, points),
    )


def _reciprocal(neighbours: Indices, k: int) -> sparse.csr_array:
    """R(i, k): those among i's k + 1 nearest that also have i among theirs."""
    near = _membership(neighbours[:, : k + 1])
    return near.multiply(near.T).tocsr()


def _expanded_sets(neighbours: Indices, k1: int) -> sparse.csr_array:
    """R(i, k1), and each member's R(j, k1/2) of which more than two thirds lies in it."""
    full, half = _reciprocal(neighbours, k1), _reciprocal(neighbours, round(k1 / 2))
    accepted = (full @ half.T).multiply(full).tocsr()
    sizes = np.diff(half.indptr)
    accepted.data = (3 * accepted.data > 2 * sizes[accepted.indices]).astype(np.int32)
    accepted.eliminate_zeros()
    return (full + accepted @ half).sorted_indices()


def _weights(points: Points, sets: sparse.csr_array, farthest: Floats) -> sparse.csr_array:
    """V(i, ·) = exp(-d) on i's set, scaled to sum to 1."""
    values = np.empty(sets.nnz)
    for point in range(points.count):
        span = slice(sets.indptr[point], sets.indptr[point + 1])
        squared = points.squared_distances(slice(point, point + 1), sets.indices[span])[0]
        weights = np.exp(-squared / farthest[point])
        values[span] = weights / weights.sum()
    return sparse.csr_array((values, sets.indices, sets.indptr), sets.shape)
