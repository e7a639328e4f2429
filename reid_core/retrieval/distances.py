"""Squared Euclidean distances that are the same, bit for bit, however they are computed.

A matrix library rounds the same product differently in different places, which would rank
identical images by chance and let the block size change a score. So each vector is rounded to
26 bits below its own length, finer than float32 arithmetic resolves. Every partial sum of a dot
product is then a whole number of units below 2^53, which float64 holds exactly in any order.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

GRID_BITS = 26
MAX_BLOCK_CELLS = 2**24


class Points:
    """Queries, then gallery images, in one numbering. If all are queries, all are the gallery."""

    def __init__(self, vectors: NDArray[np.floating], queries: int, normalize: bool) -> None:
        self.queries, self.count = queries, len(vectors)
        self.gallery = slice(queries % self.count, None)
        self._vectors = values = np.array(vectors, dtype=np.float64)
        if normalize:
            values /= np.sqrt(_squared_lengths(values))[:, None]
        _, exponents = np.frexp(np.sqrt(_squared_lengths(values)))
        units = np.ldexp(1.0, exponents - GRID_BITS)[:, None]
        values /= units
        np.rint(values, out=values)
        values *= units
        self._squares = _squared_lengths(values)

    def squared_distances(self, rows: slice, columns: slice | Indices) -> Floats:
        distances: Floats = (-2 * self._vectors[rows]) @ self._vectors[columns].T
        distances += self._squares[columns]
        distances += self._squares[rows, None]
        return np.maximum(distances, 0, out=distances)

    def query_to_gallery(self, rows: slice) -> Floats:
        return self.squared_distances(rows, self.gallery)

    def blocks(self, rows: int, block_size: int) -> Iterator[slice]:
        """The first `rows` points, in runs short enough to hold their distances to all points."""
        size = max(1, min(block_size, MAX_BLOCK_CELLS // self.count))
        for start in range(0, rows, size):
            yield slice(start, min(start + size, rows))


def nearest_first(distances: Floats, count: int, reach: float = -np.inf) -> Indices:
    """The head of the stable ordering: at least `count` entries, and all within `reach`."""
    limit = max(reach, np.partition(distances, count - 1)[count - 1])
    within = np.flatnonzero(distances <= limit)
    return within[np.argsort(distances[within], kind="stable")]


def _squared_lengths(vectors: Floats) -> Floats:
    squares: Floats = np.einsum("ij,ij->i", vectors, vectors)
    return squares
